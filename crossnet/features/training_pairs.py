"""Examples for the structural decoder: links that were hidden before their features were counted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crossnet.data.links import is_among, row_keys
from crossnet.data.node_types import non_links_of
from crossnet.data.split import GraphSplit
from crossnet.data.splitters import Fold
from crossnet.features.pairs import Columns, PairFeature, describe
from crossnet.features.structure import Structure

# Non-links drawn for each link: anywhere, one step away in the merged graph, and two steps away.
ANYWHERE, ONE_STEP, TWO_STEPS = 2, 0.5, 2.5
MOST_TRIES = 50  # for each non-link from anywhere, where most pairs are of types that are never linked


@dataclass(frozen=True, eq=False)
class TrainingPairs:
    """(m, 2) pairs, their features, and (m,) whether each is a link.

    Attributes:
        correction: (m,) the logQ correction, a pair's log odds of being drawn. Near non-links are drawn far
            more often than others, since they decide a ranking. Added to a score, it undoes that, so that
            scores are fitted as true log odds.
    """

    pairs: np.ndarray
    features: Columns
    is_link: np.ndarray
    correction: np.ndarray


def training_pairs(
    features: Sequence[PairFeature],
    structure: Structure,
    split: GraphSplit,
    fold: Fold,
    most: int,
    random: np.random.Generator,
) -> TrainingPairs:
    """Args: split, with all training links; fold, whose hidden links `structure` has not seen."""
    graph, links, merged, ids = split.graph, split.train, structure.widest, structure.entities
    positives = random.permutation(fold.hidden.pairs)[:most]
    # A node without any training link could only be an example of a non-link, which says nothing true of it.
    nodes = np.flatnonzero(graph.linked(links))
    types = np.bincount(structure.types[nodes], minlength=len(structure.linkable)) / len(nodes)
    tries = min(MOST_TRIES, 1 / (types @ structure.linkable @ types or 1))
    shares = (ANYWHERE * tries, ONE_STEP, TWO_STEPS)
    anywhere, one, two = (int(np.ceil(share * max(len(positives), 20))) for share in shares)

    degrees = merged.degrees[ids[nodes]]
    starts = random.choice(nodes, one + two, p=degrees / degrees.sum())
    ends = merged.step(ids[starts], random)
    middles = ends[one:]
    ends[one:] = np.where(
        merged.inverse_degrees[middles] > 0, merged.step(middles, random), ids[starts[one:]]
    )
    node_of = np.full(len(merged.degrees), -1)
    node_of[ids[nodes]] = nodes
    drawn = np.concatenate(
        [random.choice(nodes, size=(anywhere, 2)), np.column_stack([starts, node_of[ends]])]
    )
    drawn = drawn[
        (drawn[:, 1] >= 0)
        & (drawn[:, 0] != drawn[:, 1])
        & structure.linkable[tuple(structure.types[drawn.T])]
    ]
    drawn = drawn[~is_among(row_keys(drawn if graph.directed else np.sort(drawn)), links.keys)]
    if not len(drawn):  # the linked nodes are all linked to each other
        drawn = non_links_of(graph, links.pairs).sample(anywhere).T.numpy()

    pairs = np.concatenate([positives, drawn])
    counts = merged.paths(ids[pairs])
    walked = (one * (counts.either > 0) + two * counts.allocation) / degrees.sum()
    draws = (anywhere / len(nodes) ** 2 + walked) * (1 if graph.directed else 2)
    correction = np.log(max(len(positives), 1) / max(len(fold.hidden), 1) / draws)
    correction += _giveaway(graph.degrees(fold.shown.merged()), graph.degrees(fold.hidden), nodes)[pairs].sum(
        axis=1
    )
    return TrainingPairs(
        pairs, describe(features, structure, pairs), np.arange(len(pairs)) < len(positives), correction
    )


def _giveaway(shown: np.ndarray, hidden: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """(n,) degrees → (n,) the log odds that a node's pairs gain merely because all of its links are hidden.

    Such a node must have a hidden link, but a node that users ask about need not. With this correction, the
    model takes a node without links to be as active as the least linked tenth of the others.
    """
    bare, others = nodes[shown[nodes] == 0], nodes[shown[nodes] > 0]
    least = others[shown[others] <= np.quantile(shown[others], 0.1)]
    rates = [(hidden[each].sum() + 1) / (len(each) + 1) for each in (bare, least)]
    return (shown == 0) * max(0, np.log(rates[0] / rates[1]))
