"""What the structural decoder leaves for one graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import cosine_similarity, pad, silu

from crossnet.data.matrices import indicator
from crossnet.models.scorer import Scorer, hosted
from crossnet.models.structural.retriever import PROBES, Retriever
from crossnet.models.structural.structure import Structure
from crossnet.ops.pairs import pair_dot
from crossnet.ops.ranking import TIE, best_of_rows

PAIRS_PER_CHUNK, PAIRS_PER_PRODUCT = 2**17, 2**12
EXACT_PAIRS = 2**22  # up to here, a question is answered by scoring every candidate
BEHIND = 1000.0  # how far back the pairs that were not rescored are put


@dataclass(frozen=True, eq=False, kw_only=True)
class StructuralScorer(Scorer):
    """The log odds of a link, from the layers that `judge` takes. The rest of a Scorer is its embedding.

    Attributes:
        features: (n, f) or None.
        candidates: how many of a node's best by the retriever are rescored; in an answer, twice that.
        backwards: rows rank the sources of a target.
    """

    first: Tensor
    second: Tensor
    last: Tensor
    candidates: Tensor
    structure: Structure
    features: Tensor | None = None
    backwards: Tensor | None = None

    def pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Rounded from double precision, so that a score does not depend on which others are scored."""
        return self._judged(pairs, torch.float64).astype(np.float32).astype(np.float64)

    def rows(self, nodes: np.ndarray) -> Tensor:
        """The shortlisted candidates by their scores, then the rest as the retriever orders them."""
        count, size, device = int(self.candidates), len(self.vectors), self.vectors.device
        if size <= 2 * count:
            scores = self.asked(nodes.repeat(size), np.tile(np.arange(size), len(nodes)))
            return torch.from_numpy(scores).view(-1, size).to(device)
        rows = self._retriever.rows(nodes)
        scores, best = best_of_rows(lambda _: rows.clone(), count + 1, self.linked(nodes), len(nodes))
        # Candidates that tie at the cut stay behind together, or their ids would order them.
        cut = np.nan_to_num(scores[:, -1:], neginf=-BEHIND)
        row, place = np.nonzero(scores > cut + TIE * np.abs(cut))
        column = best[row, place]
        rows.sub_(BEHIND)[row, column] = torch.from_numpy(self.asked(nodes[row], column)).to(device)
        return rows

    def best(
        self, nodes: np.ndarray, allowed: np.ndarray, known: csr_array, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        count = max(2 * int(self.candidates), 4 * top)
        # The retriever's fit costs as much as that many nodes' exact answers.
        if len(nodes) <= PROBES or len(nodes) * len(allowed) <= EXACT_PAIRS or len(allowed) <= 2 * count:
            count = len(allowed)
        found, step = [], max(1, 8 * PAIRS_PER_CHUNK // count)
        for some in np.split(np.arange(len(nodes)), range(step, len(nodes), step)):
            usable, columns = self._shortlist(nodes[some], allowed, known[some], count)
            scores = torch.full(usable.shape, -torch.inf)
            row, place = usable.nonzero()
            scores[row, place] = torch.from_numpy(self.asked(nodes[some[row]], allowed[columns[row, place]]))
            best, places = (each[:, :top].numpy() for each in scores.sort(descending=True, stable=True))
            row, place = np.isfinite(best).nonzero()
            found.append(np.stack([some[row], columns[row, places[row, place]]]))
        return tuple(np.concatenate(found, axis=1))

    def asked(self, nodes: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """(m,) the scores that `rows` has for (m,) `nodes` and as many `candidates`."""
        return self._judged(self._oriented(nodes, candidates), torch.float32)

    def appeal(self, node: int) -> Tensor:
        """(n,) its scores if no path joined it to any candidate, and all were equally like it."""
        size, device = len(self.vectors), self.vectors.device
        alike = compare(self.features, torch.tensor([[node, node]], device=device))
        scores = []
        for pairs in np.array_split(
            self._oriented(np.full(size, node), np.arange(size)), 1 + size // PAIRS_PER_PRODUCT
        ):
            inputs = torch.from_numpy(self.structure.describe(pairs, apart=True)).to(device)
            inputs, logits = (
                torch.cat([inputs, alike.expand(len(pairs), -1)], 1),
                (self.offset + 2).expand(len(pairs)),
            )
            scores.append(
                judge([self.first, self.second, self.last], inputs, logits, torch.ones_like(logits))
            )
        return torch.cat(scores)

    def linked(self, nodes: np.ndarray) -> csr_array:
        """(q, n) each node itself and its training links, which would waste places on a shortlist."""
        ids = self.structure.ids_in(self.structure.own)
        links = self.structure.own.outgoing(ids[nodes], self.backwards is not None)[:, ids]
        return links + indicator(np.column_stack([np.arange(len(nodes)), nodes]), *links.shape)

    def same_entity(self, nodes: np.ndarray, candidates: np.ndarray) -> csr_array:
        """(q, c) the pairs that share a counterpart, and so would seem to share all their neighbours."""
        ids, size = self.structure.ids, len(self.structure.own.degrees)
        ours, theirs = (
            indicator(np.column_stack([np.arange(len(each)), ids[each]])[ids[each] >= 0], len(each), size)
            for each in (nodes, candidates)
        )
        return csr_array(ours @ theirs.T)

    def hosting(
        self, places: np.ndarray, vectors: Tensor, lender: Any, nodes: np.ndarray
    ) -> StructuralScorer:
        scorer = hosted(self, places, vectors, lender.evidence[nodes])
        features = self.features
        if features is not None:  # a new node gets zeros, as does any node without a row of features
            features = pad(features, (0, 0, 0, len(scorer.vectors) - len(features)))
        return replace(
            scorer, features=features, structure=self.structure.hosting(places, lender.structure, nodes)
        )

    def reversed(self) -> StructuralScorer:
        return self if self.direction is None else self._reversed

    def queries(self, nodes: np.ndarray) -> Tensor:
        if self.backwards is None or self.direction is None:
            return super().queries(nodes)
        return self.vectors[torch.as_tensor(nodes, device=self.vectors.device)] @ self.direction.T

    @cached_property
    def _reversed(self) -> StructuralScorer:
        return replace(self, backwards=torch.tensor(True))

    @cached_property
    def _retriever(self) -> Retriever:
        return Retriever.of(self)

    def _oriented(self, nodes: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        return np.column_stack([nodes, candidates][:: 1 if self.backwards is None else -1])

    def _shortlist(
        self, nodes: np.ndarray, allowed: np.ndarray, known: csr_array, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(q, count) which places hold a candidate that is not (q, c) `known`, and its place in `allowed`."""
        if count == len(allowed):
            return known.toarray() == 0, np.broadcast_to(np.arange(count), known.shape)
        columns = slice(None) if len(allowed) == len(self.vectors) else allowed
        scores, best = best_of_rows(lambda some: self._retriever.rows(nodes[some])[:, columns], count, known)
        return np.isfinite(scores), best

    def _judged(self, pairs: np.ndarray, precision: torch.dtype) -> np.ndarray:
        device = self.vectors.device
        scores = []
        layers = [layer.to(precision) for layer in (self.first, self.second, self.last)]
        for chunk in np.array_split(pairs, 1 + len(pairs) // PAIRS_PER_CHUNK):
            ends = torch.from_numpy(np.ascontiguousarray(chunk)).to(device)
            structure = torch.from_numpy(self.structure.describe(chunk)).to(device)
            if precision == torch.float64 or self.direction is not None:
                logits = torch.from_numpy(super().pairs(chunk)).to(device)
            else:
                logits = pair_dot(self.vectors, self.vectors, ends.T) + self.offset
            for inputs, some, logit in zip(
                *(each.split(PAIRS_PER_PRODUCT) for each in (structure, ends, logits)), strict=True
            ):
                inputs = torch.cat([inputs, compare(self.features, some)], dim=1).to(precision)
                scores.append(
                    judge(layers, inputs, logit.to(precision), torch.ones_like(logit, dtype=torch.bool))
                )
        return torch.cat(scores).cpu().numpy()


def judge(layers: Sequence[Tensor], inputs: Tensor, logits: Tensor, has_logit: Tensor) -> Tensor:
    """(m,) scores: two hidden layers, plus the first layer's first column. A layer's last row is its bias."""
    first, second, last = layers
    embedding = torch.stack([logits.clamp(-20, 20) / 4, torch.ones_like(logits)], dim=1) * has_logit[:, None]
    mixed = torch.addmm(first[-1], torch.cat([inputs, embedding], dim=1), first[:-1])
    hidden = silu(torch.addmm(second[-1], silu(mixed[:, 1:]), second[:-1]))
    return mixed[:, 0] + torch.addmm(last[-1], hidden, last[:-1])[:, 0]


def compare(features: Tensor | None, pairs: Tensor) -> Tensor:
    """(m, 5) how alike the features of each of (m, 2) pairs are, and their sizes; (m, 0) without features."""
    if features is None:
        return torch.empty(len(pairs), 0, device=pairs.device)
    one, other = (features.index_select(0, ends).double() for ends in pairs.T)
    sizes = one.abs().mean(1), other.abs().mean(1)
    alike = [(one * other).mean(1).asinh(), (one - other).abs().mean(1), cosine_similarity(one, other)]
    return torch.stack([*alike, torch.minimum(*sizes), torch.maximum(*sizes)], dim=1).float()
