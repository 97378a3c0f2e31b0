"""Examples for the structural decoder: links that were hidden before their structure was counted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from crossnet.data.batch import GraphTensors
from crossnet.data.hiding import Fold
from crossnet.data.study import pair_keys
from crossnet.models.structural.structure import Structure
from crossnet.models.structural.view import ALLOCATION, SHARED

# Non-links drawn for each link: anywhere, one step away in the merged graph, and two steps away.
ANYWHERE, ONE_STEP, TWO_STEPS = 2, 0.5, 2.5


@dataclass(frozen=True, eq=False)
class Lesson:
    """(m, 2) pairs, their (m, f) structure, whether each is a link, and its log odds of being drawn.

    Near non-links are drawn far more often than others, since they decide a ranking. Adding `shift` to a
    score undoes that, so that scores are fitted as true log odds.
    """

    pairs: np.ndarray
    structure: np.ndarray
    is_link: np.ndarray
    shift: np.ndarray


def lesson(
    structure: Structure, graph: GraphTensors, fold: Fold, most: int, random: np.random.Generator
) -> Lesson:
    """Args: graph, with all its training links; fold, whose hidden links `structure` has not seen."""
    links, view = graph.links.T.cpu().numpy(), structure.widest
    positives = random.permutation(fold.hidden.pairs)[:most]
    anywhere, one, two = (
        int(np.ceil(share * max(len(positives), 20))) for share in (ANYWHERE, ONE_STEP, TWO_STEPS)
    )
    # A node without any training link could only be an example of a non-link, which says nothing true of it.
    nodes = np.flatnonzero(np.bincount(links.ravel()))
    degrees = view.degrees[structure.ids[nodes]]
    starts = random.choice(nodes, one + two, p=degrees / degrees.sum())
    ends = view.step(structure.ids[starts], random)
    middles = ends[one:]
    ends[one:] = np.where(view.passes[middles] > 0, view.step(middles, random), structure.ids[starts[one:]])
    node_of = np.full(len(view.degrees), -1)
    node_of[structure.ids[nodes]] = nodes
    nearby = np.column_stack([starts, node_of[ends]])
    drawn = np.concatenate([random.choice(nodes, size=(anywhere, 2)), nearby])
    drawn = drawn[(drawn[:, 1] >= 0) & (drawn[:, 0] != drawn[:, 1])]
    drawn = drawn[~np.isin(pair_keys(drawn if graph.directed else np.sort(drawn)), pair_keys(links))]

    if not len(drawn):  # the linked nodes are all linked to each other
        drawn = graph.non_links.sample(anywhere).T.cpu().numpy()

    pairs = np.concatenate([positives, drawn])
    counts = view.paths(structure.ids[pairs])
    walked = (one * counts[:, :SHARED].any(axis=1) + two * counts[:, ALLOCATION]) / degrees.sum()
    draws = (anywhere / len(nodes) ** 2 + walked) * (1 if graph.directed else 2)
    shift = np.log(max(len(positives), 1) / max(len(fold.hidden), 1) / draws)
    shift += _giveaway(fold, nodes, graph.size)[pairs].sum(axis=1)
    return Lesson(pairs, structure.describe(pairs), np.arange(len(pairs)) < len(positives), shift)


def _giveaway(fold: Fold, nodes: np.ndarray, size: int) -> np.ndarray:
    """(n,) the log odds that each node's pairs gain merely because all of its links are hidden.

    Such a node must have a hidden link, but a node that users ask about need not. With this shift, the model
    takes a node without links to be as active as the least linked tenth of the others.
    """
    shown, hidden = (np.bincount(each.pairs.ravel(), minlength=size) for each in (fold.shown, fold.hidden))
    bare, others = nodes[shown[nodes] == 0], nodes[shown[nodes] > 0]
    least = others[shown[others] <= np.quantile(shown[others], 0.1)]
    rates = [(hidden[each].sum() + 1) / (len(each) + 1) for each in (bare, least)]
    return (shown == 0) * max(0, np.log(rates[0] / rates[1]))
