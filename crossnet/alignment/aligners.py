"""Aligners: from training links and given anchors to the entities that graphs have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.sparse import csr_array, diags_array

from crossnet.alignment.entities import DisjointSets, Entities
from crossnet.alignment.transduction import transduce
from crossnet.data.core import Core
from crossnet.data.links import row_keys
from crossnet.data.matrices import both_ways, indicator
from crossnet.data.node_types import type_classes
from crossnet.data.study import Alignment, Graph

MOST_HOLDERS = 50  # a clue that more items than this have tells none of them apart
RELATION_MARGIN = 3.0
RUNNER_UP = 1.5  # a match must lead this many times the next best


@dataclass(frozen=True)
class AnchorUse:
    """By name: the alignments that are left out, and those from which further anchors are inferred."""

    dropped: frozenset[str] = frozenset()
    extended: frozenset[str] = frozenset()


AS_GIVEN = AnchorUse()


@dataclass(frozen=True)
class Aligner(ABC):
    """Matches the anchored nodes and the namesake relations, and then what a subclass infers.

    Attributes:
        rounds, margin: how often, and on how clear a lead, further anchors are inferred.
    """

    rounds: int
    margin: float

    def __call__(self, core: Core, use: AnchorUse = AS_GIVEN) -> Entities:
        graphs = {name: each.graph for name, each in core.graphs.items()}
        used = [each for each in core.alignments if each.name not in use.dropped]
        classes = type_classes(graphs, used)
        nodes = DisjointSets({name: classes[name][graph.node_types] for name, graph in graphs.items()})
        relations = DisjointSets({name: np.zeros(len(_relations(graph))) for name, graph in graphs.items()})
        partners: dict[str, list[str]] = {name: [] for name in graphs}
        for each in sorted(used, key=lambda each: -len(each.pairs)):
            partners[each.left].append(each.right)
            partners[each.right].append(each.left)
        for each in used:
            relations.join(relations.items(each, _namesakes(graphs[each.left], graphs[each.right])))
            # The least ambiguous anchors get the first claim.
            claims = sum(np.bincount(end)[end] for end in each.pairs.T)
            nodes.join(nodes.items(each, each.pairs[np.argsort(claims, kind="stable")]))
        given = nodes.ids()
        if used and self.rounds:
            self.infer(core, [each for each in used if each.name in use.extended], nodes, relations)
        return Entities(nodes.ids(), relations.ids(), given, nodes.confidences(), partners)

    @abstractmethod
    def infer(
        self, core: Core, extended: Sequence[Alignment], nodes: DisjointSets, relations: DisjointSets
    ) -> None:
        """Join further nodes of the graphs that the `extended` alignments connect, each with a confidence."""


class ByTransduction(Aligner):
    """For plain graphs: the pairs whose share is above `margin`, unless the user has ruled them out."""

    def infer(
        self, core: Core, extended: Sequence[Alignment], nodes: DisjointSets, relations: DisjointSets
    ) -> None:
        classes = nodes.by_graph(nodes.classes)
        for each in extended:
            names = each.left, each.right
            left, right = (both_ways(core.graphs[it].train.pairs, core.graphs[it].graph.size) for it in names)
            shares = transduce(left, right, each.pairs, [classes[it] for it in names], self.rounds).tocoo()
            pairs = np.column_stack(shares.coords).astype(np.int64)
            free = ~np.isin(row_keys(pairs), [] if each.non_anchors is None else row_keys(each.non_anchors))
            for side, (name, other) in enumerate(permutations(names)):
                kept = core.kept[name]  # a node's given counterpart may lie outside the other core
                theirs, ours = kept.anchors[other].T
                free &= ~np.isin(pairs[:, side], kept.places[ours[~core.kept[other].nodes[theirs]]])
            likely = np.flatnonzero((shares.data > self.margin) & free)
            jitter = np.random.default_rng(0).uniform(0.999, 1, len(likely))  # so that ids break no ties
            likely = likely[np.argsort(-shares.data[likely] * jitter)]
            nodes.join(nodes.items(each, pairs[likely]), shares.data[likely])


class ByRareNeighbours(Aligner):
    """For knowledge graphs: relations that join the same pairs, and entities that share rare neighbours."""

    def infer(
        self, core: Core, extended: Sequence[Alignment], nodes: DisjointSets, relations: DisjointSets
    ) -> None:
        triples = [
            each.train.tuples + np.array([nodes.start[name], nodes.start[name], relations.start[name]])
            for name, each in core.graphs.items()
        ]
        head, tail, relation = np.concatenate(triples).T
        component = _components(core.graphs, extended)
        inside = np.tile(np.array(list(component.values()))[nodes.graph[head]], 4)
        several = [inside == number for number, count in Counter(component.values()).items() if count > 1]
        for _ in range(self.rounds):
            ends = nodes.leader[np.column_stack([head, tail])]
            _join_alike(relations, relation, row_keys(ends), RELATION_MARGIN)
            # A node is known by its neighbours: once with the relation that leads to them, and once without.
            step = 2 * relations.leader[relation] + 1
            clues = [(ends[:, 1], step), (ends[:, 0], step + 1), (ends[:, 1], 0), (ends[:, 0], 0)]
            numbers = np.concatenate([neighbour << 32 | kind for neighbour, kind in clues])
            holders = np.concatenate([head, tail, head, tail])
            if not sum(_join_alike(nodes, holders[rows], numbers[rows], self.margin) for rows in several):
                break


def spanning_alignments(graphs: Iterable[str], alignments: Iterable[Alignment]) -> list[Alignment]:
    """The largest of the `alignments` that connect their graphs without a cycle."""
    chosen: list[Alignment] = []
    for each in sorted(alignments, key=lambda each: -len(each.pairs)):
        component = _components(graphs, chosen)
        if component[each.left] != component[each.right]:
            chosen.append(each)
    return chosen


def _components(graphs: Iterable[str], alignments: Iterable[Alignment]) -> dict[str, int]:
    """For each graph, a number that it shares with those that the `alignments` connect it to."""
    component = {name: number for number, name in enumerate(graphs)}
    for each in alignments:
        kept, gone = component[each.left], component[each.right]
        component = {name: kept if number == gone else number for name, number in component.items()}
    return component


def _relations(graph: Graph) -> Sequence[str]:
    return [] if graph.relations is None else graph.relations.tolist()


def _namesakes(left: Graph, right: Graph) -> np.ndarray:
    """(k, 2) relations of one name. A number is just a place in its own file, and does not count."""
    places = {label: place for place, label in enumerate(_relations(right)) if not label.isdigit()}
    pairs = [(place, places[label]) for place, label in enumerate(_relations(left)) if label in places]
    return np.array(pairs, int).reshape(-1, 2)


def _join_alike(sets: DisjointSets, items: np.ndarray, clues: np.ndarray, margin: float) -> int:
    """Join sets that share rare clues, where each leads the other's runner-up by `margin`.

    Args:
        items, clues: (m,) each; items[i] has clue number clues[i].
    """
    count, graphs = len(sets.leader), sets.graph[-1] + 1
    _, clues = np.unique(clues, return_inverse=True)
    holds = indicator(np.column_stack([sets.leader[items], clues]), count, len(items)).sign()
    holders = holds.sum(0)
    worth = np.where((holders > 1) & (holders <= MOST_HOLDERS), (holders - 1).clip(min=1) ** -0.5, 0)
    shared = (holds @ diags_array(worth) @ holds.T).tocoo()
    is_in = np.zeros((count, graphs), bool)
    is_in[sets.leader, sets.graph] = True
    apart = ~(is_in[shared.row] & is_in[shared.col]).any(axis=1)
    apart &= sets.classes[shared.row] == sets.classes[shared.col]
    one, other, score = shared.row[apart], shared.col[apart], shared.data[apart]

    runner_up = np.zeros(len(score))
    for graph in range(graphs):
        rows = np.flatnonzero(is_in[other, graph])
        runner_up[rows] = np.maximum(runner_up[rows], _best_of_the_others(one[rows], score[rows]))
    leads = csr_array((score - RUNNER_UP * runner_up - margin, (one, other)), shape=(count, count))
    mutual = leads.minimum(leads.T).tocoo()
    clear = np.flatnonzero((mutual.data > 0) & (mutual.row < mutual.col))
    clear = clear[np.argsort(-mutual.data[clear], kind="stable")]
    lead = mutual.data[clear] + margin
    return sets.join(np.column_stack(mutual.coords)[clear], lead / (1 + lead))


def _best_of_the_others(owner: np.ndarray, score: np.ndarray) -> np.ndarray:
    """(m,) for each row, the best score among the other rows of the same owner, or 0."""
    order = np.lexsort([-score, owner])
    _, first, group, sizes = np.unique(
        owner[order], return_index=True, return_inverse=True, return_counts=True
    )
    best = np.empty(len(score))
    best[order] = score[order[first]][group]
    best[order[first]] = np.where(sizes > 1, score[order[(first + 1).clip(max=len(order) - 1)]], 0)
    return best
