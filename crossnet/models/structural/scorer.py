"""What the structural decoder leaves for one graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.sparse import csr_array, eye_array
from torch import Tensor
from torch.nn.functional import cosine_similarity, silu

from crossnet.data.matrices import indicator
from crossnet.models.scorer import Scorer
from crossnet.models.structural.structure import Structure
from crossnet.ops.pairs import pair_dot
from crossnet.ops.ranking import top_k
from crossnet.ops.sparse import top_of_rows

PAIRS_PER_CHUNK, PAIRS_PER_PRODUCT = 2**17, 2**12
QUERIES_PER_CHUNK = 2**10
BEHIND = 1000.0  # how far below their logits the pairs that were not rescored are put


@dataclass(frozen=True, eq=False, kw_only=True)
class StructuralScorer(Scorer):
    """The log odds of a link, from the layers that `judge` takes. The rest of a Scorer is its embedding.

    Attributes:
        features: (n, f) or None.
        candidates: how many of a node's nearest by paths are rescored; a quarter as many come by embedding.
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
        """The ranking that `predict` gives: the candidates by their scores, then the rest by embedding."""
        ids, size = self.structure.ids, len(self.vectors)
        known = self.structure.own.outgoing(ids[nodes], self.backwards is not None)[:, ids]
        known = known + eye_array(size, format="csr")[nodes]
        row, column = self._shortlist(nodes, np.arange(size), known, 0).nonzero()
        pairs = np.column_stack([nodes[row], column][:: 1 if self.backwards is None else -1])
        rows = super().rows(nodes).sub_(BEHIND).float()
        rows[row, column] = torch.from_numpy(self._judged(pairs, torch.float32)).to(rows.device)
        return rows

    def best(
        self, nodes: np.ndarray, allowed: np.ndarray, known: csr_array, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        found = []
        for some in np.array_split(np.arange(len(nodes)), 1 + len(nodes) // QUERIES_PER_CHUNK):
            row, column = self._shortlist(nodes[some], allowed, known[some], top).nonzero()
            scores = self._judged(np.column_stack([nodes[some[row]], allowed[column]]), torch.float32)
            order = np.lexsort([-scores, row])
            order = order[np.arange(len(row)) - np.searchsorted(row, row) < top]
            found.append(np.stack([some[row[order]], column[order]]))
        return tuple(np.concatenate(found, axis=1))

    def reversed(self) -> StructuralScorer:
        return self if self.direction is None else replace(self, backwards=torch.tensor(True))

    def queries(self, nodes: np.ndarray) -> Tensor:
        if self.backwards is None or self.direction is None:
            return super().queries(nodes)
        return self.vectors[torch.as_tensor(nodes, device=self.vectors.device)] @ self.direction.T

    def _shortlist(self, nodes: np.ndarray, allowed: np.ndarray, known: csr_array, top: int) -> csr_array:
        """(q, c) the pairs of `nodes` and `allowed` that are worth rescoring, less the (q, c) `known`."""
        count, ids = max(int(self.candidates), 3 * top), self.structure.ids
        if len(allowed) <= 2 * count:
            return csr_array(known.toarray() == 0)
        near = self.structure.widest.near(ids[nodes])[:, ids[allowed]]
        near = top_of_rows(near - near * known.sign(), count)
        vectors = self.vectors if len(allowed) == len(self.vectors) else self.vectors[allowed]
        scores, columns = top_k(self.queries(nodes), vectors, max(count // 4, top), known)
        row, place = np.nonzero(np.isfinite(scores))
        return (near + indicator(np.column_stack([row, columns[row, place]]), *known.shape)).sorted_indices()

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
