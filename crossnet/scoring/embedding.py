"""Scoring a pair by the product of its nodes' vectors."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.ops.ranking import ScoreRows, top_k
from crossnet.scoring.scorer import VectorScorer, finite

PAIRS_PER_CHUNK = 2**13


@dataclass(frozen=True, eq=False)
class DotScorer(VectorScorer):
    """The logit of link (i, j) is u_i M u_jᵀ + offset.

    Attributes:
        direction: (d, d) M, or None for the identity.
        weight_form: (d + 1, d + 1) W, such that log weight = [u_i, 1] W [u_j, 1]ᵀ; or None.
    """

    offset: Tensor
    direction: Tensor | None = None
    weight_form: Tensor | None = None

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        return _bilinear(self.vectors, self.direction, links) + float(self.offset)

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        candidates = self.candidates(among)
        return lambda queries: self.queries(queries[:, 1 - end], end) @ candidates.T

    def best(
        self, queries: np.ndarray, end: int, among: np.ndarray, known: csr_array, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        return finite(*top_k(self.queries(queries[:, 1 - end], end), self.candidates(among), top, known))

    def columns(self, links: np.ndarray, end: int | None = None, why: bool = False) -> dict[str, np.ndarray]:
        weights = {} if self.weight_form is None else {"predicted_weight": self.weights(links)}
        return super().columns(links) | weights

    def queries(self, nodes: np.ndarray, end: int) -> Tensor:
        """(q, d) vectors whose dot products with `vectors` order each node's candidates."""
        vectors = self.rows_of(nodes)
        return vectors if self.direction is None else vectors @ (self.direction if end else self.direction.T)

    def weights(self, pairs: np.ndarray) -> np.ndarray:
        """(m, 2) → (m,) the weight that each pair would have if it were linked."""
        return np.exp(_bilinear(with_ones(self.vectors), self.weight_form, pairs))


def with_ones(vectors: Tensor) -> Tensor:
    """(n, d) → (n, d + 1), so that a bilinear form has linear and constant terms."""
    return torch.nn.functional.pad(vectors, (0, 1), value=1.0)


def _bilinear(vectors: Tensor, form: Tensor | None, pairs: np.ndarray) -> np.ndarray:
    """In double precision, so that a pair's score does not depend on which others are scored with it."""
    scores = []
    for chunk in torch.tensor(pairs, device=vectors.device).split(PAIRS_PER_CHUNK):
        left, right = (vectors.index_select(0, ends).double() for ends in chunk.T)
        scores.append(torch.linalg.vecdot(left if form is None else left @ form.double(), right))
    return torch.cat(scores).cpu().numpy()
