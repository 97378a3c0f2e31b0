"""Baselines that count in the training links, and learn nothing."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array, eye_array

from crossnet.data.build import positions
from crossnet.data.matrices import completions, indicator, link_matrix, spans, with_inverses
from crossnet.data.split import GraphSplit, Split
from crossnet.ops.ranking import ScoreRows
from crossnet.ops.walks import Walks
from crossnet.scoring.recent import timed_baselines
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.triples import RELATION, TripleScorer
from crossnet.scoring.walks import WalkScorer, inverse_degrees, other_links, short_paths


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
        "resource_allocation": Walks(own, inverse_degrees(own), arrivals),
        "paths": short_paths(own, graph.size),
    }
    if split.partners(name):
        others = other_links(split, name)
        baselines["copy"] = Walks(others[: graph.size, : graph.size], identity, identity)
        own = own.copy()
        own.resize(others.shape)
        baselines["merged_paths"] = short_paths((own + others).sign(), graph.size)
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
        step = links @ inverse_degrees(links).sqrt()
        # Between two sets, only paths of three steps lead from one to the other.
        walks = short_paths(links, each.graph.size) if each.graph.directed else Walks(step, links, step)
        baselines["paths"] = WalkScorer(walks)
    return baselines


def baselines_of(split: Split, name: str) -> dict[str, Scorer]:
    """All that apply to graph `name`."""
    by_kind = {"graphs": path_baselines, "triples": triple_baselines, "bipartite": table_baselines}
    return by_kind[split.graphs[name].graph.kind](split, name) | timed_baselines(split, name)
