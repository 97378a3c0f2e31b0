"""Weighted counts of short paths."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

LEAST_PAIRS, PAIRS_PER_CHUNK = 32, 1024
CELLS_PER_CHUNK = 2**24  # a hub puts every node within reach of each source
DENSE_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Walks:
    """Scores of the form start · turn · endᵀ, never formed for more than a chunk of nodes.

    Attributes:
        start, end: (n, N) a node's first and last step, among N nodes that paths may pass through.
        turn: (N, N) what happens in between.
    """

    start: csr_array
    turn: csr_array
    end: csr_array

    def pairs(self, pairs: np.ndarray) -> np.ndarray:
        scores = np.empty(len(pairs))
        at_once = max(LEAST_PAIRS, min(PAIRS_PER_CHUNK, CELLS_PER_CHUNK // self.turn.shape[1]))
        # In order of source, pairs of one chunk share much of their work.
        for chunk in np.array_split(np.argsort(pairs[:, 0]), 1 + len(pairs) // at_once):
            sources, row = np.unique(pairs[chunk, 0], return_inverse=True)
            reach, last = self._reach(sources), self.end[pairs[chunk, 1]]
            if isinstance(reach, np.ndarray):
                last.data = last.data * reach[np.repeat(row, np.diff(last.indptr)), last.indices]
            scores[chunk] = (last if isinstance(reach, np.ndarray) else reach[row] * last).sum(1)
        return scores

    def rows(self, nodes: np.ndarray) -> Tensor:
        reach = self._reach(nodes)
        if isinstance(reach, np.ndarray):
            return torch.from_numpy(np.ascontiguousarray((self.end @ reach.T).T))
        return torch.from_numpy((reach @ self._arrivals).toarray())

    def sparse_rows(self, nodes: np.ndarray) -> csr_array:
        return self.start[nodes] @ self.turn @ self._arrivals

    @cached_property
    def _arrivals(self) -> csr_array:
        return self.end.T.tocsr()

    def _reach(self, nodes: np.ndarray) -> csr_array | np.ndarray:
        """(q, N) all but the last step; dense where hubs have filled it so far that this is faster."""
        reach = self.start[nodes] @ self.turn
        return reach.toarray() if reach.nnz > DENSE_SHARE * reach.shape[0] * reach.shape[1] else reach

    def reversed(self) -> Walks:
        return Walks(self.end, self.turn.T.tocsr(), self.start)
