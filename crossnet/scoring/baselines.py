"""Baselines that count in the training links, and learn nothing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, eye_array, hstack

from crossnet.data.build import positions
from crossnet.data.matrices import completions, entries_at, indicator, link_matrix, spans, with_inverses
from crossnet.data.split import GraphSplit, Split
from crossnet.features.fading import IDLE, OF_PATHS, Events, Present, faded
from crossnet.features.pairs import THREE_STEP_WEIGHT
from crossnet.ops.ranking import ScoreRows
from crossnet.ops.walks import Walks
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.triples import RELATION, TripleScorer

type Baselines = Callable[[Split, str], dict[str, Scorer]]


@dataclass(frozen=True, eq=False)
class WalkScorer(Scorer):
    walks: Walks

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        return self.walks.pairs(links[:, :2])

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        walks = self.walks if end else self.walks.reversed()
        walks = Walks(walks.start, walks.turn, walks.end[among])
        return lambda queries: walks.rows(queries[:, 1 - end])


@dataclass(frozen=True, eq=False)
class Popularity(Scorer):
    """An answer scores by how often it was one (to the same relation), or by its mean label."""

    split: GraphSplit

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        last = self.split.train.pairs.shape[1] - 1
        return self._table(last)[self._relations(links), links[:, last]].astype(float)

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        table = self._table(end)[:, among]
        return lambda queries: torch.from_numpy(table[self._relations(queries)].toarray())

    def _table(self, end: int) -> csr_array:
        """(r, n)"""
        graph, train = self.split.graph, self.split.train
        if train.label is not None:
            sums = np.bincount(train.pairs[:, end], train.label, graph.size) + train.label.mean()
            return csr_array((sums / (graph.degrees(train, end) + 1)).astype(np.float32)[None])
        rows = np.column_stack([self._relations(train.tuples), train.pairs[:, end]])
        return indicator(rows, 1 if graph.relations is None else len(graph.relations), graph.size)

    def _relations(self, tuples: np.ndarray) -> np.ndarray:
        return tuples[:, -1] * (self.split.graph.relations is not None)


@dataclass(frozen=True, eq=False)
class Active(Scorer):
    """The product of the ends' recent activities; or its root, times the score of `paths`.

    Attributes:
        activities: for each end, (r, n) a node's activity there under each relation, less IDLE.
    """

    activities: list[csr_array]
    paths: Scorer | None = None

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        relations, ends = self._relations(links), zip(self.activities, links.T, strict=False)
        product = np.prod([IDLE + entries_at(table, relations, nodes) for table, nodes in ends], axis=0)
        return product if self.paths is None else np.sqrt(product) * self.paths.scores(links[:, :2])

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        tables, paths = self.activities, None if self.paths is None else self.paths.ranking(end, among)
        candidates = tables[end][:, among]

        def rows(queries: np.ndarray) -> torch.Tensor:
            relations = self._relations(queries)
            ends = [
                IDLE + entries_at(tables[it], relations, queries[:, it])
                for it in range(len(tables))
                if it != end
            ]
            product = torch.from_numpy(
                (IDLE + candidates[relations].toarray()) * np.prod(ends, axis=0)[:, None]
            )
            return (product if paths is None else product.sqrt_() * paths(queries)).float()

        return rows

    def _relations(self, tuples: np.ndarray) -> np.ndarray:
        return tuples[:, -1] * (tuples.shape[1] > len(self.activities))


@dataclass(frozen=True, eq=False)
class LookUp(Scorer):
    """A point for each other graph that trains on the triple, and a little if any links the two at all."""

    triples: np.ndarray
    linked: csr_array

    @staticmethod
    def of(split: Split, name: str) -> LookUp:
        graph = split.graphs[name].graph
        own, found = graph.node_set(RELATION).ids, []
        for other, anchors in split.partners(name):
            counterparts, triples = indicator(anchors, other.graph.size, graph.size), other.train.tuples
            triples[:, RELATION] = positions(other.graph.node_set(RELATION).ids, own)[triples[:, RELATION]]
            triples = triples[triples[:, RELATION] >= 0]
            for end in (0, 1):
                row, entry = spans(counterparts.indptr, triples[:, end])
                triples = triples[row]
                triples[:, end] = counterparts.indices[entry]
            found.append(np.unique(triples, axis=0))
        return LookUp(np.concatenate(found), other_links(split, name)[: graph.size, : graph.size].sign())

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        return self._rows(links, 1)[np.arange(len(links)), links[:, 1]]

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        return lambda queries: torch.from_numpy(self._rows(queries, end)[:, among].toarray())

    def _rows(self, queries: np.ndarray, end: int) -> csr_array:
        stated = completions(queries, end, self.triples, self.linked.shape[1])
        return stated + 0.1 * self.linked[queries[:, 1 - end]]


def path_baselines(split: Split, name: str) -> dict[str, Scorer]:
    """Those for a plain graph; the ones that use other graphs only if it is aligned with any."""
    graph = split.graphs[name].graph
    own = link_matrix(graph, split.graphs[name].train.pairs)
    identity = eye_array(graph.size, dtype=np.float32, format="csr")
    arrivals = own.T.tocsr()
    baselines = {
        "common_neighbours": Walks(own, identity, arrivals),
        "resource_allocation": Walks(own, _inverse_degrees(own), arrivals),
        "paths": _paths(own, graph.size),
    }
    if split.partners(name):
        others = other_links(split, name)
        baselines["copy"] = Walks(others[: graph.size, : graph.size], identity, identity)
        own = own.copy()
        own.resize(others.shape)
        baselines["merged_paths"] = _paths((own + others).sign(), graph.size)
    return {label: WalkScorer(walks) for label, walks in baselines.items()}


def triple_baselines(split: Split, name: str) -> dict[str, Scorer]:
    """`rules` is the default model's, on this graph alone, with no embedding and their starting weights."""
    each = split.graphs[name]
    size, count = each.graph.size, len(each.graph.node_set(RELATION).ids)
    blank = TripleScorer(torch.zeros(size, 1), torch.ones(size).bool(), torch.zeros(2 * count, 1), 1)
    rules = blank.with_rules(with_inverses(each.train.tuples, count))
    baselines = {"popularity": Popularity(each), "rules": rules}
    return baselines | ({"look_up": LookUp.of(split, name)} if split.partners(name) else {})


def table_baselines(split: Split, name: str) -> dict[str, Scorer]:
    """`paths`, which on two sides is a neighbourhood recommender, needs links and not labels."""
    each = split.graphs[name]
    baselines: dict[str, Scorer] = {"popularity": Popularity(each)}
    if each.train.label is None and len(each.graph.sides) == 2:
        links = link_matrix(each.graph, each.train.pairs)
        step = links @ _inverse_degrees(links).sqrt()
        # Between two sets, only paths of three steps lead from one to the other.
        walks = _paths(links, each.graph.size) if each.graph.directed else Walks(step, links, step)
        baselines["paths"] = WalkScorer(walks)
    return baselines


def timed_baselines(split: Split, name: str) -> dict[str, Scorer]:
    """Those that prefer what is recent, for links of any kind that have times and no labels."""
    graph, history, half_life = split.graphs[name].graph, split.graphs[name].history, OF_PATHS[0]
    if history.time is None or history.label is not None or not (present := Present.of(split)):
        return {}
    events, size = Events.of(history, present), graph.size
    if history.relation is None:
        own = [csr_array(events.activity(half_life, size)[None] - IDLE)] * history.pairs.shape[1]
    else:
        weights, shape = faded(events.ages, half_life), (len(graph.node_set(RELATION).ids), size)
        own = [csr_array((weights, (history.relation, nodes)), shape) for nodes in history.pairs.T]
    if len(own) > 2:
        return {"activity": Active(own)}

    def links_of(each: GraphSplit) -> csr_array:
        return Events.of(each.history, present).links(half_life, each.graph.size)

    links, activity = links_of(split.graphs[name]), events.activity(half_life, size)
    for other, anchors in split.partners(name):
        theirs = Events.of(other.history, present).activity(half_life, other.graph.size) - IDLE
        activity += np.bincount(anchors[:, 1], theirs[anchors[:, 0]], size)
    others = other_links(split, name, links_of)
    links.resize(others.shape)
    paths, anywhere = WalkScorer(_paths(links + others, size)), [csr_array(activity[None] - IDLE)] * 2
    active = Active(anywhere if history.relation is None else own, paths)
    return {"activity": Active(own), "fading_paths": paths, "active_paths": active}


def _with_timed(untimed: Baselines) -> Baselines:
    return lambda split, name: untimed(split, name) | timed_baselines(split, name)


BASELINES = {
    "graphs": _with_timed(path_baselines),
    "triples": _with_timed(triple_baselines),
    "bipartite": _with_timed(table_baselines),
}


def other_links(
    split: Split, name: str, weighed: Callable[[GraphSplit], csr_array] | None = None
) -> csr_array:
    """(N, N) how many other graphs' training links join two nodes, as seen through the anchors.

    The first n nodes are those of graph `name`. The rest are the other graphs' unaligned nodes.
    A triple joins its ends both ways, since another graph may state its inverse.

    Args:
        weighed: gives a graph's links, where they are not to count 1 each.
    """
    graph = split.graphs[name].graph
    total = csr_array((graph.size, graph.size), dtype=np.float32)
    for other, anchors in split.partners(name):
        unaligned = np.setdiff1d(np.arange(other.graph.size), anchors[:, 0])
        size = total.shape[0] + len(unaligned)
        new = np.column_stack([unaligned, np.arange(total.shape[0], size)])
        place = indicator(np.concatenate([anchors, new]), other.graph.size, size)
        links = place.T @ (weighed(other) if weighed else link_matrix(other.graph, other.train.pairs)) @ place
        if not weighed:
            links = (links if graph.directed and graph.relations is None else links + links.T).sign()
        total.resize(size, size)
        total = total + links
    total = (total - diags_array(total.diagonal())).tocsr()
    total.eliminate_zeros()
    return total


def _paths(links: csr_array, size: int) -> Walks:
    """A direct link, plus resource allocation, plus three-step paths divided by √(their inner degrees)."""
    share = _inverse_degrees(links)
    turn = share + THREE_STEP_WEIGHT * (share.sqrt() @ links @ share.sqrt())
    # A direct link is a first step that stays where it is.
    stay = eye_array(links.shape[0], dtype=np.float32, format="csr")
    return Walks(links[:size], hstack([turn, stay], "csr"), hstack([links.T, stay], "csr")[:size])


def _inverse_degrees(links: csr_array) -> csr_array:
    return diags_array(2 / (links.sum(0) + links.sum(1)).clip(min=1), format="csr")
