"""Deciding which nodes and relations of different graphs are the same, from training links alone."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from crossnet.data.batch import AnchorTensors, Batch
from crossnet.data.build import note
from crossnet.data.matrices import both_ways, indicator, with_inverses
from crossnet.data.study import pair_keys
from crossnet.product.align import transduce

LINKS_TO_JUDGE = 50
MOST_HOLDERS = 50  # a clue that more things than this have tells none of them apart
RELATION_MARGIN = 3.0
RIVALRY = 1.5


@dataclass(frozen=True, eq=False)
class Ties:
    """For each graph, (n,) ids of its nodes and (r,) of its relations. Equal ids are one thing.

    Attributes:
        used: the alignments that were not left out. partners: for each graph, those that they join it to.
        sure: (n,) for each plain graph: 1 for a node with a given anchor, its share for an inferred one.
    """

    nodes: dict[str, np.ndarray]
    relations: dict[str, np.ndarray]
    notes: list[str] = field(default_factory=list)
    used: list[str] = field(default_factory=list)
    partners: dict[str, list[str]] = field(default_factory=dict)
    sure: dict[str, np.ndarray] = field(default_factory=dict)


class Groups:
    """The items of all graphs, numbered one graph after another, in groups that grow.

    A group never takes two items of one graph, so many-to-many anchors cannot run together.
    """

    def __init__(self, sizes: dict[str, int]) -> None:
        self.start = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
        self.graph = np.repeat(np.arange(len(sizes)), list(sizes.values()))
        self.leader = np.arange(len(self.graph))
        self._members: dict[int, list[int]] = {}  # of each group that has several

    def items(self, anchors: AnchorTensors, pairs: np.ndarray) -> np.ndarray:
        """The numbers of (k, 2) `pairs` of indices into two aligned graphs."""
        return pairs + np.array([self.start[anchors.left], self.start[anchors.right]])

    def join(self, pairs: Iterable[Iterable[int]]) -> int:
        """Join each pair's groups where that is allowed, in order; return how many joins were made."""
        joins = 0
        for pair in pairs:
            kept, gone = (int(self.leader[item]) for item in pair)
            stay, move = (self._members.get(leader, [leader]) for leader in (kept, gone))
            if {*self.graph[stay]}.isdisjoint(self.graph[move]):
                self.leader[move] = kept
                self._members[kept] = stay + move
                self._members.pop(gone, None)
                joins += 1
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
        return self.join(zip(mutual.row[sure], mutual.col[sure], strict=True))

    def ids(self) -> dict[str, np.ndarray]:
        ids = np.unique(self.leader, return_inverse=True)[1]
        return dict(zip(self.start, np.split(ids, list(self.start.values())[1:]), strict=True))


def find_ties(batch: Batch, check: bool, rounds: int, margin: float, like: Ties | None = None) -> Ties:
    """Tie the anchored nodes and namesake relations of aligned graphs, then what the links single out.

    Args:
        check: leave out an alignment whose anchors agree with the links no better than chance.
        rounds, margin: how often, and on how clear a lead, further anchors are inferred.
        like: ties whose choice of alignments is kept.
    """
    nodes = Groups({name: graph.size for name, graph in batch.graphs.items()})
    relations = Groups({name: len(graph.relations) for name, graph in batch.graphs.items()})
    notes: list[str] = []
    confirmed = not check
    used = []
    for name, anchors in batch.anchors.items():
        pairs = anchors.pairs.T.cpu().numpy()
        verdict = name in like.used if like else _agrees_with_links(batch, anchors, pairs) if check else None
        if verdict is False:
            note(
                notes, name, "anchors left out (sharing.check), as they fit no better than chance", len(pairs)
            )
            continue
        confirmed = confirmed or bool(verdict)
        used.append(name)
        relations.join(relations.items(anchors, _namesakes(batch, anchors)))
        # The least ambiguous anchors get the first claim.
        claims = sum(np.bincount(end)[end] for end in pairs.T)
        nodes.join(nodes.items(anchors, pairs[np.argsort(claims, kind="stable")]))

    ends = [(batch.anchors[name].left, batch.anchors[name].right) for name in used]
    partners = {
        name: [b for pair in ends for a, b in (pair, pair[::-1]) if a == name] for name in batch.graphs
    }
    sure = {}
    if next(iter(batch.graphs.values())).kind == "graphs":
        sure = _infer_by_transduction(
            batch, nodes, [batch.anchors[name] for name in used], rounds, margin, notes
        )
    elif confirmed:
        _infer_by_clues(batch, nodes, relations, rounds, margin, notes)
    return Ties(nodes.ids(), relations.ids(), notes, used, partners, sure)


def _infer_by_transduction(
    batch: Batch, nodes: Groups, alignments: list[AnchorTensors], rounds: int, margin: float, notes: list[str]
) -> dict[str, np.ndarray]:
    """Tie the pairs whose share is above `margin`, between each graph and its best-anchored partner."""
    sure = (np.bincount(nodes.leader)[nodes.leader] > 1).astype(np.float32)
    by_size = sorted(alignments, key=lambda anchors: anchors.pairs.shape[1])
    inferred = 0
    closest = {name: anchors for anchors in by_size for name in (anchors.left, anchors.right)}
    for anchors in dict.fromkeys(closest.values()) if rounds else ():
        left, right = (_undirected(batch.graphs[name]) for name in (anchors.left, anchors.right))
        shares = transduce(left, right, anchors.pairs.T.cpu().numpy(), rounds).tocoo()
        likely = np.flatnonzero(shares.data > margin)
        jitter = np.random.default_rng(0).uniform(0.999, 1, len(likely))  # so that ids break no ties
        likely = likely[np.argsort(-shares.data[likely] * jitter)]
        pairs = nodes.items(anchors, np.column_stack(shares.coords)[likely])
        for pair, share in zip(pairs, shares.data[likely], strict=True):
            if nodes.join([pair]):
                sure[pair] = np.maximum(sure[pair], 0.8 * share)
                inferred += 1
    note(notes, "sharing", "further anchors inferred from the links", inferred)
    return dict(zip(nodes.start, np.split(sure, list(nodes.start.values())[1:]), strict=True))


def _undirected(graph: Any) -> csr_array:
    return both_ways(graph.facts()[:, ::2], graph.size)


def _infer_by_clues(
    batch: Batch, nodes: Groups, relations: Groups, rounds: int, margin: float, notes: list[str]
) -> None:
    """Tie the entities and relations of knowledge graphs that share rare neighbours."""
    facts = [
        graph.facts() + np.array([nodes.start[name], relations.start[name], nodes.start[name]])
        for name, graph in batch.graphs.items()
    ]
    head, relation, tail = np.concatenate(facts).T
    matched = inferred = 0
    for _ in range(rounds):
        ends = nodes.leader[np.column_stack([head, tail])]
        matched += relations.join_alike(relation, pair_keys(ends), RELATION_MARGIN)
        # A node is known by its neighbours: once with the relation that leads to them, and once without.
        way = 2 * relations.leader[relation] + 1
        clues = [(ends[:, 1], way), (ends[:, 0], way + 1), (ends[:, 1], 0), (ends[:, 0], 0)]
        numbers = np.concatenate([neighbour << 32 | kind for neighbour, kind in clues])
        inferred += (new := nodes.join_alike(np.concatenate([head, tail, head, tail]), numbers, margin))
        if not new:
            break
    note(notes, "sharing", "further anchors inferred from the links", inferred)
    note(notes, "sharing", "relations matched by their links", matched)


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


def _agrees_with_links(batch: Batch, anchors: AnchorTensors, pairs: np.ndarray) -> bool | None:
    """Do clearly more links recur across these anchors than across shuffled ones? None: too few to tell."""

    def among(name: str, ends: np.ndarray) -> csr_array:
        return _undirected(batch.graphs[name])[ends][:, ends].tocsr()

    random = np.random.default_rng(0)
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
