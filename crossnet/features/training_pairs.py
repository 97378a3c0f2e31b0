"""Examples for the ranker: links that were hidden before their features were counted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossnet.data.links import Links, is_among
from crossnet.data.node_types import non_links_of
from crossnet.data.split import GraphSplit
from crossnet.data.splitters import Fold
from crossnet.features.pair_sampler import PairSampler
from crossnet.features.pairs import Columns, PairFeature, describe
from crossnet.features.structure import Structure

LEAST_LINKS, LEAST_TIMED_LINKS = 20, 200  # non-links are drawn as if there were this many links
FEW = 0.05  # of a window's links
GROUP_LINKS = 21  # those of seven members, which are never too many
REPEATS = 1000  # known links of each outcome, in one window


@dataclass(frozen=True, eq=False)
class TrainingPairs:
    """(m, 2) pairs or (m, 3) triples, their features, and (m,) whether each is a link.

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
    graph, by_time = split.graph, fold.repeats is not None
    shown = graph.degrees(fold.shown.merged())
    # A node without any training link could only be an example of a non-link, which says nothing true of it.
    known = (
        _known_then(shown > 0, graph.linked(fold.hidden), fold, structure)
        if by_time
        else graph.linked(split.train)
    )
    nodes, hidden = np.flatnonzero(known), fold.hidden[known[fold.hidden.pairs].all(axis=1)]
    usual = _without_bursts(hidden, split.history, random) if by_time else hidden
    positives = random.permutation(usual.tuples)[:most]
    sampler = PairSampler(
        structure, nodes, max(len(positives), LEAST_TIMED_LINKS if by_time else LEAST_LINKS)
    )
    # A link that comes after its window is a non-link there.
    links = Links.union([fold.shown, hidden]) if by_time else split.train
    drawn = non_links_among(sampler.draw(random), links, graph.directed)
    if not (len(drawn) or by_time or structure.facts):  # the linked nodes are all linked to each other
        drawn = non_links_of(graph, links.pairs).sample(2 * sampler.links).T.numpy()

    tuples = np.concatenate([positives, drawn])
    correction = np.log(max(len(positives), 1) / max(len(usual), 1) / sampler.density(tuples))
    correction += _giveaway(shown, graph.degrees(hidden), nodes)[tuples[:, :2]].sum(axis=1)
    is_link = np.arange(len(tuples)) < len(positives)
    return TrainingPairs(tuples, describe(features, structure, tuples), is_link, correction)


def repeat_pairs(
    features: Sequence[PairFeature], structure: Structure, fold: Fold, random: np.random.Generator
) -> TrainingPairs:
    """Links that a window knows already. Those count as links that are seen again in it."""
    assert fold.repeats is not None
    outcomes = fold.repeats, fold.shown.merged().without(fold.repeats)
    again, rest = (random.permutation(each.tuples)[:REPEATS] for each in outcomes)
    tuples, shares = np.concatenate([again, rest]), [min(1, REPEATS / max(1, len(it))) for it in outcomes]
    ones, is_link = np.ones(len(tuples)), np.arange(len(tuples)) < len(again)
    correction = ones * np.log(shares[0] / shares[1])
    return TrainingPairs(tuples, describe(features, structure, tuples), is_link, correction)


def non_links_among(tuples: np.ndarray, links: Links, directed: bool) -> np.ndarray:
    return tuples[~is_among(Links.of(tuples if directed else np.sort(tuples)).keys, links.keys)]


def _known_then(seen: np.ndarray, arriving: np.ndarray, fold: Fold, structure: Structure) -> np.ndarray:
    """(n,) the nodes that a window's examples are among. Those that have yet to appear mislead the ranker.

    But where nearly every link comes with a new node, as citations do, only their features can foretell one.
    """
    among_seen = seen[fold.hidden.pairs].all(axis=1)
    return (
        seen | arriving
        if structure.features is not None and among_seen.sum() < FEW * len(among_seen)
        else seen
    )


def _without_bursts(links: Links, history: Links, random: np.random.Generator) -> Links:
    """Less most of the links of a group that dwarfs the others, since the next window will not have it."""
    if history.group is None or not links:
        return links
    order = random.permutation(len(links))
    groups = pd.Series(history.group[np.searchsorted(history.keys, links.keys[order])])
    most = max(GROUP_LINKS, 2 * FEW * (len(links) - groups.value_counts().max()))
    return links[np.sort(order[groups.groupby(groups).cumcount() < most])]


def _giveaway(shown: np.ndarray, hidden: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """(n,) degrees → (n,) the log odds that a node's pairs gain merely because all of its links are hidden.

    Such a node must have a hidden link, but a node that users ask about need not. With this correction, the
    model takes a node without links to be as active as the least linked tenth of the others.
    """
    bare, others = nodes[shown[nodes] == 0], nodes[shown[nodes] > 0]
    least = others[shown[others] <= np.quantile(shown[others], 0.1)]
    rates = [(hidden[each].sum() + 1) / (len(each) + 1) for each in (bare, least)]
    return (shown == 0) * max(0, np.log(rates[0] / rates[1]))
