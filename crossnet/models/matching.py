"""Deciding which nodes and relations of different graphs are the same, from training links alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from crossnet.data.batch import AnchorTensors, Batch
from crossnet.data.core import Kept
from crossnet.data.matrices import both_ways, indicator, with_inverses
from crossnet.data.study import pair_keys
from crossnet.product.align import transduce

LINKS_TO_JUDGE = 50
MOST_HOLDERS = 50  # a clue that more things than this have tells none of them apart
RELATION_MARGIN = 3.0
RIVALRY = 1.5


@dataclass(frozen=True)
class AnchorUse:
    """By name: the alignments that are left out, and those from which further anchors are inferred."""

    dropped: frozenset[str] = frozenset()
    extended: frozenset[str] = frozenset()


AS_GIVEN = AnchorUse()


@dataclass(frozen=True, eq=False)
class Ties:
    """For each graph, (n,) ids of its nodes and (r,) of its relations. Equal ids are one entity.

    Attributes:
        given: the ids that the nodes have by the given anchors alone.
        confidence: (n,) of the inferred anchors of each node's entity, from 0 to 1; 0 without any.
        partners: for each graph, those that an alignment in use joins it to, the best anchored first.
    """

    nodes: dict[str, np.ndarray]
    relations: dict[str, np.ndarray]
    given: dict[str, np.ndarray]
    confidence: dict[str, np.ndarray]
    partners: dict[str, list[str]]

    def spread(self, kept: Mapping[str, Kept]) -> Ties:
        """From the graphs' cores to all of their nodes. Those outside get the id −1."""

        def whole(values: dict[str, np.ndarray], blank: int) -> dict[str, np.ndarray]:
            return {name: np.append(each, blank)[kept[name].places] for name, each in values.items()}

        return replace(
            self,
            nodes=whole(self.nodes, -1),
            given=whole(self.given, -1),
            confidence=whole(self.confidence, 0),
        )

    def anchored(self, left: str, right: str) -> np.ndarray:
        """(a, 2) the nodes of two graphs that are one entity by the given anchors, also through a third."""
        return _equal(self.given[left], self.given[right])

    def inferred(self, left: str, right: str) -> np.ndarray:
        """(k, 2) those that are one entity only by inference."""
        pairs = _equal(self.nodes[left], self.nodes[right])
        return pairs[self.given[left][pairs[:, 0]] != self.given[right][pairs[:, 1]]]

    @property
    def guesses(self) -> int:
        """How many anchors were inferred."""
        before, after = (len(np.unique(np.concatenate(list(it.values())))) for it in (self.given, self.nodes))
        return before - after

    def sureness(self, linked: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """(n,) 1 for a node with a given anchor to a `linked` one, less for an inferred anchor, and else 0.

        An anchor to a node without links says only that it is about to get some, which no model may use.
        """
        members = np.bincount(
            *(np.concatenate([it[name] for name in self.given]) for it in (self.given, linked))
        )
        return {
            name: np.maximum(members[ids] > linked[name], 0.8 * self.confidence[name]).astype(np.float32)
            for name, ids in self.given.items()
        }


def _equal(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    ids, *places = np.intersect1d(left, right, return_indices=True)
    return np.column_stack(places)[ids >= 0]


class Groups:
    """The items of all graphs, numbered one graph after another, in groups that grow.

    A group never takes two items of one graph, so many-to-many anchors cannot run together.
    """

    def __init__(self, sizes: dict[str, int]) -> None:
        self.start = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
        self.graph = np.repeat(np.arange(len(sizes)), list(sizes.values()))
        self.leader = np.arange(len(self.graph))
        self.confidence = np.zeros(len(self.graph), np.float32)  # of the guess that joined each item
        self._members: dict[int, list[int]] = {}  # of each group that has several

    def items(self, anchors: AnchorTensors, pairs: np.ndarray) -> np.ndarray:
        """The numbers of (k, 2) `pairs` of indices into two aligned graphs."""
        return pairs + np.array([self.start[anchors.left], self.start[anchors.right]])

    def join(self, pairs: np.ndarray, confidence: np.ndarray | None = None) -> int:
        """Join the groups of each of (k, 2) `pairs` where that is allowed, in order; count the joins made."""
        joins = 0
        # Among many graphs, most anchors follow from the earlier ones.
        apart = np.flatnonzero(self.leader[pairs[:, 0]] != self.leader[pairs[:, 1]])
        for place, pair in zip(apart.tolist(), pairs[apart].tolist(), strict=True):
            kept, gone = (int(self.leader[item]) for item in pair)
            stay, move = (self._members.get(leader, [leader]) for leader in (kept, gone))
            if {*self.graph[stay]}.isdisjoint(self.graph[move]):
                self.leader[move] = kept
                self._members[kept] = stay + move
                self._members.pop(gone, None)
                joins += 1
                if confidence is not None:
                    self.confidence[pair] = confidence[place]
        return joins

    def join_alike(self, items: np.ndarray, clues: np.ndarray, margin: float) -> int:
        """Join groups that share rare clues, where each leads RIVALRY times any rival by `margin`.

        Args:
            items, clues: (m,) each; items[i] has clue number clues[i].
        """
        count, graphs = len(self.leader), self.graph[-1] + 1
        _, clues = np.unique(clues, return_inverse=True)
        holds = indicator(np.column_stack([self.leader[items], clues]), count, len(items)).sign()
        holders = holds.sum(0)
        worth = np.where((holders > 1) & (holders <= MOST_HOLDERS), (holders - 1).clip(min=1) ** -0.5, 0)
        shared = (holds @ diags_array(worth) @ holds.T).tocoo()
        is_in = np.zeros((count, graphs), bool)
        is_in[self.leader, self.graph] = True
        apart = ~(is_in[shared.row] & is_in[shared.col]).any(axis=1)
        one, other, score = shared.row[apart], shared.col[apart], shared.data[apart]

        rival = np.zeros(len(score))
        for graph in range(graphs):
            rows = np.flatnonzero(is_in[other, graph])
            rival[rows] = np.maximum(rival[rows], _best_of_the_others(one[rows], score[rows]))
        leads = csr_array((score - RIVALRY * rival - margin, (one, other)), shape=(count, count))
        mutual = leads.minimum(leads.T).tocoo()
        sure = np.flatnonzero((mutual.data > 0) & (mutual.row < mutual.col))
        sure = sure[np.argsort(-mutual.data[sure], kind="stable")]
        lead = mutual.data[sure] + margin
        return self.join(np.column_stack(mutual.coords)[sure], lead / (1 + lead))

    def ids(self) -> dict[str, np.ndarray]:
        return self.by_graph(np.unique(self.leader, return_inverse=True)[1])

    def confidences(self) -> dict[str, np.ndarray]:
        """For each item, that of the best guess in its group."""
        best = np.zeros_like(self.confidence)
        np.maximum.at(best, self.leader, self.confidence)
        return self.by_graph(best[self.leader])

    def by_graph(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.start, np.split(values, list(self.start.values())[1:]), strict=True))


def find_ties(batch: Batch, use: AnchorUse, rounds: int, margin: float) -> Ties:
    """Tie the anchored nodes and namesake relations of aligned graphs, then what the links single out.

    Args:
        rounds, margin: how often, and on how clear a lead, further anchors are inferred.
    """
    nodes = Groups({name: graph.size for name, graph in batch.graphs.items()})
    relations = Groups({name: len(graph.relations) for name, graph in batch.graphs.items()})
    used = [each for name, each in batch.anchors.items() if name not in use.dropped]
    partners: dict[str, list[str]] = {name: [] for name in batch.graphs}
    for anchors in sorted(used, key=lambda each: -each.pairs.shape[1]):
        partners[anchors.left].append(anchors.right)
        partners[anchors.right].append(anchors.left)
    for anchors in used:
        relations.join(relations.items(anchors, _namesakes(batch, anchors)))
        # The least ambiguous anchors get the first claim.
        pairs = anchors.pairs.T.cpu().numpy()
        claims = sum(np.bincount(end)[end] for end in pairs.T)
        nodes.join(nodes.items(anchors, pairs[np.argsort(claims, kind="stable")]))
    given = nodes.ids()

    extended = [each for name, each in batch.anchors.items() if name in use.extended and rounds]
    if next(iter(batch.graphs.values())).kind == "graphs":
        for anchors in extended:
            _infer_by_transduction(batch, nodes, anchors, rounds, margin)
    elif used:
        _infer_by_clues(batch, nodes, relations, _components(list(batch.graphs), extended), rounds, margin)
    return Ties(nodes.ids(), relations.ids(), given, nodes.confidences(), partners)


def closest_alignments(batch: Batch, names: Iterable[str]) -> list[str]:
    """Of these alignments, the largest that connect their graphs without a cycle."""
    chosen: list[str] = []
    for name in sorted(names, key=lambda name: -batch.anchors[name].pairs.shape[1]):
        component = _components(list(batch.graphs), [batch.anchors[each] for each in chosen])
        if component[batch.anchors[name].left] != component[batch.anchors[name].right]:
            chosen.append(name)
    return chosen


def _components(graphs: list[str], alignments: list[AnchorTensors]) -> dict[str, int]:
    """For each graph, a number that it shares with those that the `alignments` connect it to."""
    component = {name: number for number, name in enumerate(graphs)}
    for anchors in alignments:
        kept, gone = component[anchors.left], component[anchors.right]
        component = {name: kept if number == gone else number for name, number in component.items()}
    return component


def _infer_by_transduction(
    batch: Batch, nodes: Groups, anchors: AnchorTensors, rounds: int, margin: float
) -> None:
    """Tie the pairs whose share is above `margin`, but for those that the user has ruled out."""
    left, right = (_undirected(batch.graphs[name]) for name in (anchors.left, anchors.right))
    shares = transduce(left, right, anchors.pairs.T.cpu().numpy(), rounds).tocoo()
    pairs = np.column_stack(shares.coords).astype(np.int64)
    open_pairs = ~_known_to_differ(anchors, pairs)
    for side, (name, other) in enumerate(permutations([anchors.left, anchors.right])):
        kept = batch.kept[name]  # a node's given counterpart may lie outside the other core
        theirs, ours = kept.anchors[other].T
        open_pairs &= ~np.isin(pairs[:, side], kept.places[ours[~batch.kept[other].nodes[theirs]]])
    likely = np.flatnonzero((shares.data > margin) & open_pairs)
    jitter = np.random.default_rng(0).uniform(0.999, 1, len(likely))  # so that ids break no ties
    likely = likely[np.argsort(-shares.data[likely] * jitter)]
    nodes.join(nodes.items(anchors, pairs[likely]), shares.data[likely])


def _known_to_differ(anchors: AnchorTensors, pairs: np.ndarray) -> np.ndarray:
    known = pairs[:0] if anchors.known_non_anchors is None else anchors.known_non_anchors.T.cpu().numpy()
    return np.isin(pair_keys(pairs), pair_keys(known))


def _undirected(graph: Any) -> csr_array:
    return both_ways(graph.facts()[:, ::2], graph.size)


def _infer_by_clues(
    batch: Batch, nodes: Groups, relations: Groups, component: dict[str, int], rounds: int, margin: float
) -> None:
    """Tie the relations of knowledge graphs that join the same pairs; and, within each `component` of
    graphs, the entities that share rare neighbours."""
    facts = [
        graph.facts() + np.array([nodes.start[name], relations.start[name], nodes.start[name]])
        for name, graph in batch.graphs.items()
    ]
    head, relation, tail = np.concatenate(facts).T
    components = np.array(list(component.values()))[nodes.graph[head]]
    several = [number for number, count in Counter(component.values()).items() if count > 1]
    for _ in range(rounds):
        ends = nodes.leader[np.column_stack([head, tail])]
        relations.join_alike(relation, pair_keys(ends), RELATION_MARGIN)
        # A node is known by its neighbours: once with the relation that leads to them, and once without.
        way = 2 * relations.leader[relation] + 1
        clues = [(ends[:, 1], way), (ends[:, 0], way + 1), (ends[:, 1], 0), (ends[:, 0], 0)]
        numbers = np.concatenate([neighbour << 32 | kind for neighbour, kind in clues])
        holders, inside = np.concatenate([head, tail, head, tail]), np.tile(components, 4)
        if not sum(nodes.join_alike(holders[inside == it], numbers[inside == it], margin) for it in several):
            break


def facts_seen_from(name: str, batch: Batch, ties: Ties | None) -> np.ndarray:
    """(f, 3) the training triples, of any graph, between nodes of graph `name`, as `Rules` takes them."""
    others = [] if ties is None else [other for other in batch.graphs if other != name]
    found, first_way = [], 0
    for source in (name, *others):
        graph = batch.graphs[source]
        facts = with_inverses(graph.facts(), len(graph.relations)) + np.array([0, first_way, 0])
        first_way += 2 * len(graph.relations)
        if ties is not None:
            here = np.full(sum(map(len, ties.nodes.values())), -1)
            here[ties.nodes[name]] = np.arange(len(ties.nodes[name]))
            facts[:, ::2] = here[ties.nodes[source][facts[:, ::2]]]
        found.append(facts[(facts >= 0).all(axis=1)])
    return np.concatenate(found)


def _namesakes(batch: Batch, anchors: AnchorTensors) -> np.ndarray:
    """(k, 2) relations of one name. A number is just a place in its own file, and does not count."""
    left, right = (batch.graphs[name].relations for name in (anchors.left, anchors.right))
    places = {label: place for place, label in enumerate(right) if not label.isdigit()}
    pairs = [(place, places[label]) for place, label in enumerate(left) if label in places]
    return np.array(pairs, int).reshape(-1, 2)


def agrees_with_links(batch: Batch, anchors: AnchorTensors) -> bool | None:
    """Do clearly more links recur across these anchors than across shuffled ones? None: too few to tell."""

    def among(name: str, ends: np.ndarray) -> csr_array:
        return _undirected(batch.graphs[name])[ends][:, ends].tocsr()

    random, pairs = np.random.default_rng(0), anchors.pairs.T.cpu().numpy()
    if not len(pairs):
        return None
    for side in range(2):  # one anchor for each node, so that many-to-many ones are not counted many times
        pairs = random.permutation(pairs)
        pairs = pairs[np.unique(pairs[:, side], return_index=True)[1]]
    left, right = among(anchors.left, pairs[:, 0]), among(anchors.right, pairs[:, 1])
    left.setdiag(0)  # a self-loop recurs under any anchors
    order = random.permutation(len(pairs))
    recurring, by_chance = ((left * each).sum() / 2 for each in (right, right[order][:, order]))
    possible = min(left.sum(), right.sum()) / 2
    # Well past chance, also where two hubs happen to meet; in a dense graph, half of what chance leaves.
    clear_lead = by_chance + 3 * (by_chance + 1) ** 0.5 + 0.02 * possible
    if recurring - by_chance > min(clear_lead, (possible - by_chance) / 2):
        return True
    return False if possible - by_chance >= LINKS_TO_JUDGE else None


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
