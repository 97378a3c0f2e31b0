"""What training leaves for one graph: arrays that score any pair, with no model code behind them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.data.core import Kept, spread
from crossnet.ops.ranking import top_k

PAIRS_PER_CHUNK = 2**13


@dataclass(frozen=True, eq=False)
class Scorer:
    """The logit of link (i, j) is u_i M u_jᵀ + offset.

    Attributes:
        vectors: (n, d), zero for a node without evidence, whose pairs thus all score `offset`.
        evidence: (n,) whether training saw a link, a feature or an anchor of the node.
        direction: (d, d) M, or None for the identity.
        weight_form: (d + 1, d + 1) W, such that log weight = [u_i, 1] W [u_j, 1]ᵀ; or None.
    """

    vectors: Tensor
    evidence: Tensor
    offset: Tensor
    direction: Tensor | None = None
    weight_form: Tensor | None = None

    def queries(self, nodes: np.ndarray) -> Tensor:
        """(q, d) vectors whose dot products with `vectors` order each node's candidates."""
        vectors = self.vectors[torch.as_tensor(nodes, device=self.vectors.device)]
        return vectors if self.direction is None else vectors @ self.direction

    def rows(self, nodes: np.ndarray) -> Tensor:
        """(q, n) the scores of all candidates, but for the offset."""
        return self.queries(nodes) @ self.vectors.T

    def pairs(self, pairs: np.ndarray) -> np.ndarray:
        """(m, 2) → (m,) logits."""
        return _bilinear(self.vectors, self.direction, pairs) + float(self.offset)

    def weights(self, pairs: np.ndarray) -> np.ndarray:
        """(m, 2) → (m,) the weight that each pair would have if it were linked."""
        return np.exp(_bilinear(with_ones(self.vectors), self.weight_form, pairs))

    def best(
        self, nodes: np.ndarray, allowed: np.ndarray, known: csr_array, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Places in (q,) `nodes` and (c,) `allowed` of each node's `top` pairs, less the (q, c) `known`."""
        scores, found = top_k(self.queries(nodes), self.vectors[allowed], top, known)
        row, column = np.nonzero(np.isfinite(scores))
        return row, found[row, column]

    def spread(self, kept: Kept) -> Scorer:
        """From a graph's core to all of its nodes."""
        return replace(
            self, vectors=spread(self.vectors, kept.nodes), evidence=spread(self.evidence, kept.nodes)
        )

    def hosting(self, places: np.ndarray, vectors: Tensor, lender: Any, nodes: np.ndarray) -> Scorer:
        """With the (k,) `nodes` of another graph's scorer at `places`, and (k, d) `vectors` for them."""
        return hosted(self, places, vectors, lender.evidence[nodes])

    def reversed(self) -> Scorer:
        """The scorer that ranks sources for a target."""
        return self if self.direction is None else replace(self, direction=self.direction.T)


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


def with_rows(table: Tensor, places: np.ndarray, rows: Tensor | float) -> Tensor:
    """A copy of (n, …) `table` with `rows` at the (k,) `places`, which may lie past its end."""
    more = max(0, int(places.max()) + 1 - len(table))
    grown = torch.cat([table, table.new_zeros(more, *table.shape[1:])])
    grown[places] = rows
    return grown


def hosted(scorer: Any, places: np.ndarray, vectors: Tensor, evidence: Tensor) -> Any:
    """The scorer with (k, d) `vectors` for the nodes at the (k,) `places`."""
    return replace(
        scorer,
        vectors=with_rows(scorer.vectors, places, vectors),
        evidence=with_rows(scorer.evidence, places, evidence),
    )
