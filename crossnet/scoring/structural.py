"""The rerankers: of a plain graph's pairs, and of triples that have times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.data.matrices import completions, indicator
from crossnet.features.csr_graph import IN, OUT
from crossnet.features.fading import ACTIVITY, IDLE, OF_PATHS
from crossnet.features.pairs import NodeStatistics, Similarity
from crossnet.features.rules import Rules
from crossnet.ops.pairs import pair_dot
from crossnet.scoring.embedding import DotScorer
from crossnet.scoring.reranker import PAIRS_PER_CHUNK, Reranker, embedding_columns
from crossnet.scoring.retriever import Retriever
from crossnet.scoring.triples import HEAD, RELATION, TAIL, TripleScorer


@dataclass(frozen=True, eq=False, kw_only=True)
class StructuralScorer(Reranker, DotScorer):
    """Its shortlists come from a Retriever."""

    def logits(self, links: np.ndarray, precision: torch.dtype) -> Tensor:
        if precision == torch.float64 or self.direction is not None:
            return torch.from_numpy(DotScorer.scores(self, links))
        ends = torch.tensor(links.T.copy(), device=self.vectors.device)
        return pair_dot(self.vectors, self.vectors, ends) + self.offset

    def rough(self, queries: np.ndarray, end: int) -> Tensor:
        way = end if self.structure.directed else 1
        if way not in self._retrievers:
            self._retrievers[way] = Retriever.of(self, way)
        return self._retrievers[way].rows(queries[:, 1 - end])

    def taken(self, queries: np.ndarray, end: int) -> csr_array:
        return self.linked(queries[:, 1 - end], end)

    def best(
        self, queries: np.ndarray, end: int, among: np.ndarray, known: csr_array, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        return super().best(queries, end, among, known + self._same_entity(queries[:, 1 - end], among), top)

    def asked(self, nodes: np.ndarray, candidates: np.ndarray, end: int) -> np.ndarray:
        """(m,) the scores that a ranking has for (m,) `nodes` and as many `candidates`."""
        return self.quick_scores(_oriented(nodes, candidates, end))

    def appeal(self, node: int, end: int) -> Tensor:
        """(n,) its scores if no path joined it to any candidate, and all were equally like it."""
        size, structure = len(self.vectors), self.structure
        alike = dict.fromkeys(self.inputs, np.zeros(1)) | Similarity()(structure, np.array([[node, node]]))
        alike |= embedding_columns(self.offset[None] + 2)
        pairs = _oriented(np.full(size, node), np.arange(size), end)
        chunks = np.array_split(pairs, 1 + size // PAIRS_PER_CHUNK)
        return torch.cat([self.network(alike | NodeStatistics()(structure, it), len(it)) for it in chunks])

    def linked(self, nodes: np.ndarray, end: int) -> csr_array:
        """(q, n) each node itself and its training links."""
        ids = self.structure.own_entities
        links = self.structure.graphs[self.structure.own].links_of(ids[nodes], OUT if end else IN)[:, ids]
        return links + indicator(np.column_stack([np.arange(len(nodes)), nodes]), *links.shape)

    def _same_entity(self, nodes: np.ndarray, candidates: np.ndarray) -> csr_array:
        """(q, c) the pairs that share a counterpart, and so would seem to share all their neighbours."""
        ids, size = self.structure.entities, len(self.structure.widest.degrees)
        ours, theirs = (
            indicator(np.column_stack([np.arange(len(each)), ids[each]])[ids[each] >= 0], len(each), size)
            for each in (nodes, candidates)
        )
        return csr_array(ours @ theirs.T)

    @cached_property
    def _retrievers(self) -> dict[int, Retriever]:
        return {}


class DraftScorer(StructuralScorer):
    """For validation while a ranker with times is trained. Its shortlists need no fit, so come sooner."""

    def rough(self, queries: np.ndarray, end: int) -> Tensor:
        graph, ids = self.structure.widest, self.structure.entities
        near = (1000 * graph.near(ids[queries[:, 1 - end]])[:, ids]).log1p()
        return torch.from_numpy(near.toarray() + graph.statistics[ACTIVITY][ids]).to(self.vectors)


@dataclass(frozen=True, eq=False, kw_only=True)
class TripleReranker(Reranker, TripleScorer):
    """Its shortlists come from the TripleScorer, and from what is recent. A triple has one score."""

    def logits(self, links: np.ndarray, precision: torch.dtype) -> Tensor:
        return (self.products(links, HEAD) + self.products(links, TAIL)) / 2

    def rough(self, queries: np.ndarray, end: int) -> Tensor:
        structure, (heads, _, relations) = self.structure, self.towards(queries, end).T
        assert structure.facts is not None
        near = structure.widest.near(structure.entities[heads])[:, structure.entities]
        recent = (structure.facts.answers[OF_PATHS[0]][relations] / IDLE).log1p() + (100 * near).log1p()
        scores = self.entities(queries, end)
        return scores + torch.from_numpy(recent.toarray()).to(scores)

    def taken(self, queries: np.ndarray, end: int) -> csr_array:
        return completions(self.towards(queries, end), TAIL, self._own_facts, len(self.vectors))

    @cached_property
    def _rules(self) -> Rules:
        assert self.structure.facts is not None
        return self.structure.facts.rules

    @cached_property
    def _own_facts(self) -> np.ndarray:
        assert self.facts is not None
        return self.facts[self.facts[:, RELATION] < len(self.relations)].astype(np.int64)


def _oriented(nodes: np.ndarray, candidates: np.ndarray, end: int) -> np.ndarray:
    return np.column_stack([nodes, candidates] if end else [candidates, nodes])
