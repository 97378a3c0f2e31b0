"""Scoring a pair by a small network on its pair features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import silu

from crossnet.data.matrices import indicator
from crossnet.features.csr_graph import IN, OUT
from crossnet.features.pairs import Columns, NodeStatistics, PairFeature, Similarity, describe, pair_features
from crossnet.features.reasons import reasons
from crossnet.features.structure import Structure
from crossnet.ops.pairs import pair_dot
from crossnet.ops.ranking import TIE, ScoreRows, best_of_rows
from crossnet.scoring.embedding import DotScorer
from crossnet.scoring.retriever import PROBES, Retriever
from crossnet.scoring.scorer import columns_among, finite

PAIRS_PER_CHUNK, PAIRS_PER_PRODUCT = 2**17, 2**12
EXACT_PAIRS = 2**22  # up to here, a question is answered by scoring every candidate
BEHIND = 1000.0  # how far back the pairs that were not rescored are put


@dataclass(frozen=True, eq=False, kw_only=True)
class StructuralScorer(DotScorer):
    """The log odds of a link, by `mlp`. The logit of the DotScorer is one of its inputs.

    Attributes:
        inputs: their names, in the order of the first layer's rows.
        own_feature: the section of the config that names the user's pair feature, if there is one.
        shortlist: how many of a node's best by the retriever are rescored; in an answer, twice that.
    """

    explains = True
    structure: Structure
    inputs: list[str]
    layers: list[Tensor]
    shortlist: int
    own_feature: dict[str, Any] | None = None

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        return self._scores(links, torch.float64).astype(np.float32).astype(np.float64)

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        """The shortlisted candidates by their scores, then the rest as the retriever orders them."""
        count, device = self.shortlist, self.vectors.device

        def rows(queries: np.ndarray) -> Tensor:
            nodes = queries[:, 1 - end]
            if len(among) <= 2 * count:
                scores = self.asked(nodes.repeat(len(among)), np.tile(among, len(nodes)), end)
                return torch.from_numpy(scores).view(len(nodes), -1).to(device)
            rough = columns_among(self._retriever(end).rows(nodes), among)
            linked = self.linked(nodes, end)[:, among]
            scores, best = best_of_rows(lambda _: rough.clone(), count + 1, linked, len(nodes))
            # Candidates that tie at the cut stay behind together, or their ids would order them.
            cut = np.nan_to_num(scores[:, -1:], neginf=-BEHIND)
            row, place = np.nonzero(scores > cut + TIE * np.abs(cut))
            exact = self.asked(nodes[row], among[best[row, place]], end)
            rough.sub_(BEHIND)[row, best[row, place]] = torch.from_numpy(exact).to(device)
            return rough

        return rows

    def best(
        self, queries: np.ndarray, end: int, among: np.ndarray, known: csr_array, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        nodes, count = queries[:, 1 - end], max(2 * self.shortlist, 4 * top)
        known = known + self._same_entity(nodes, among)
        # The retriever's fit costs as much as that many nodes' exact answers.
        if len(nodes) <= PROBES or len(nodes) * len(among) <= EXACT_PAIRS or len(among) <= 2 * count:
            count = len(among)
        found, step = [], max(1, 8 * PAIRS_PER_CHUNK // count)
        for some in np.split(np.arange(len(nodes)), range(step, len(nodes), step)):
            usable, columns = self._shortlisted(nodes[some], end, among, known[some], count)
            scores = torch.full(usable.shape, -torch.inf)
            row, place = usable.nonzero()
            scores[row, place] = torch.from_numpy(
                self.asked(nodes[some[row]], among[columns[row, place]], end)
            )
            row, place = finite(
                *(each[:, :top].numpy() for each in scores.sort(descending=True, stable=True))
            )
            found.append(np.stack([some[row], columns[row, place]]))
        return tuple(np.concatenate(found, axis=1))

    def columns(self, links: np.ndarray, end: int | None = None, why: bool = False) -> dict[str, np.ndarray]:
        columns = super().columns(links)
        odds = {"score": columns["score"], "probability": expit(columns["score"])}
        return odds | ({"why": reasons(self.structure, links)} if why else {}) | columns

    def hosting(
        self, places: np.ndarray, vectors: Tensor, lender: Self, nodes: np.ndarray, types: np.ndarray
    ) -> Self:
        structure = self.structure.hosting(places, lender.structure, nodes, types)
        return replace(super().hosting(places, vectors, lender, nodes, types), structure=structure)

    def asked(self, nodes: np.ndarray, candidates: np.ndarray, end: int) -> np.ndarray:
        """(m,) the scores that a ranking has for (m,) `nodes` and as many `candidates`."""
        return self._scores(_oriented(nodes, candidates, end), torch.float32)

    def appeal(self, node: int, end: int) -> Tensor:
        """(n,) its scores if no path joined it to any candidate, and all were equally like it."""
        size = len(self.vectors)
        alike = dict.fromkeys(self.inputs, np.zeros(1)) | Similarity()(
            self.structure, np.array([[node, node]])
        )
        alike |= _embedding_columns(self.offset[None] + 2)
        chunks = np.array_split(
            _oriented(np.full(size, node), np.arange(size), end), 1 + size // PAIRS_PER_CHUNK
        )
        return torch.cat([self._mlp(alike | NodeStatistics()(self.structure, it), len(it)) for it in chunks])

    def linked(self, nodes: np.ndarray, end: int) -> csr_array:
        """(q, n) each node itself and its training links, which would waste places on a shortlist."""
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

    def _retriever(self, end: int) -> Retriever:
        end = end if self.structure.directed else 1
        if end not in self._retrievers:
            self._retrievers[end] = Retriever.of(self, end)
        return self._retrievers[end]

    @cached_property
    def _retrievers(self) -> dict[int, Retriever]:
        return {}

    @cached_property
    def _features(self) -> list[PairFeature]:
        return pair_features(self.own_feature)

    def _shortlisted(
        self, nodes: np.ndarray, end: int, among: np.ndarray, known: csr_array, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(q, count) which places hold a candidate that is not (q, c) `known`, and its place in `among`."""
        if count == len(among):
            return known.toarray() == 0, np.broadcast_to(np.arange(count), known.shape)
        rough = self._retriever(end).rows
        scores, best = best_of_rows(lambda some: columns_among(rough(nodes[some]), among), count, known)
        return np.isfinite(scores), best

    def _scores(self, pairs: np.ndarray, precision: torch.dtype) -> np.ndarray:
        scores = []
        for chunk in np.array_split(pairs, 1 + len(pairs) // PAIRS_PER_CHUNK):
            if precision == torch.float64 or self.direction is not None:
                logits = torch.from_numpy(super().scores(chunk))
            else:
                ends = torch.tensor(chunk.T.copy(), device=self.vectors.device)
                logits = pair_dot(self.vectors, self.vectors, ends) + self.offset
            columns = describe(self._features, self.structure, chunk) | _embedding_columns(logits)
            scores.append(self._mlp(columns, len(chunk), precision))
        return torch.cat(scores).cpu().numpy()

    def _mlp(self, columns: Columns, count: int, precision: torch.dtype = torch.float32) -> Tensor:
        inputs = np.empty((len(self.inputs), count), np.float32)
        for row, name in zip(inputs, self.inputs, strict=True):
            row[:] = columns[name]
        layers = [layer.to(precision) for layer in self.layers]
        chunks = torch.from_numpy(inputs).to(self.vectors.device).T.split(PAIRS_PER_PRODUCT)
        return torch.cat([mlp(layers, chunk.to(precision)) for chunk in chunks])


def mlp(layers: Sequence[Tensor], inputs: Tensor) -> Tensor:
    """(m, f) → (m,): two hidden layers, plus the first's first column. A layer's last row is its bias."""
    first, second, last = layers
    mixed = torch.addmm(first[-1], inputs, first[:-1])
    hidden = silu(torch.addmm(second[-1], silu(mixed[:, 1:]), second[:-1]))
    return mixed[:, 0] + torch.addmm(last[-1], hidden, last[:-1])[:, 0]


def embedding_inputs(logits: Tensor, usable: Tensor) -> dict[str, Tensor]:
    """What the network is told of (m,) logits; nothing where they are not (m,) `usable`."""
    return {"embedding/logit": logits.clamp(-20, 20) / 4 * usable, "embedding/usable": usable.to(logits)}


def _embedding_columns(logits: Tensor) -> Columns:
    return {name: it.cpu().numpy() for name, it in embedding_inputs(logits, torch.ones_like(logits)).items()}


def _oriented(nodes: np.ndarray, candidates: np.ndarray, end: int) -> np.ndarray:
    return np.column_stack([nodes, candidates] if end else [candidates, nodes])
