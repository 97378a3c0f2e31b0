"""Multiplying by a graph's normalised adjacency matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, eye_array
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Â = D^−½ (A + I) D^−½, symmetric, in compressed rows.

    Attributes:
        starts: (n + 1,) where each row begins. columns, values: (entries,) each.
    """

    starts: Tensor
    columns: Tensor
    values: Tensor

    @staticmethod
    def normalised(pairs: np.ndarray, weight: np.ndarray | None, size: int) -> Adjacency:
        """From (m, 2) links, which pass messages both ways.

        Weights are divided by their mean, so that their unit does not decide what a self-loop is worth.
        """
        weight = np.ones(len(pairs)) if weight is None else weight / weight.mean(dtype=np.float64)
        links = csr_array((weight, tuple(pairs.T)), shape=(size, size))
        looped = links + links.T + eye_array(size)
        scale = diags_array(looped.sum(1) ** -0.5)
        return Adjacency.of(scale @ looped @ scale)

    @staticmethod
    def of(symmetric: csr_array) -> Adjacency:
        matrix = symmetric.tocsr().sorted_indices()
        starts, columns = (
            torch.tensor(index, dtype=torch.int32) for index in (matrix.indptr, matrix.indices)
        )
        return Adjacency(starts, columns, torch.tensor(matrix.data, dtype=torch.float32))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.starts.numpy(), self.columns.numpy(), self.values.float().numpy()

    def to(self, device: torch.device) -> Adjacency:
        return Adjacency(self.starts.to(device), self.columns.to(device), self.values.to(device))

    def common_neighbours(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """(2, m) pairs → (k,) places among them, in order, and (k,) a common neighbour of each."""
        degrees = self.starts.diff().long()
        near, far = torch.where(degrees[pairs[0]] <= degrees[pairs[1]], pairs, pairs.flip(0))
        counts = degrees[near]
        place = torch.repeat_interleave(counts)
        entries = (
            torch.arange(len(place), device=place.device)
            + (self.starts[near] - counts.cumsum(0) + counts)[place]
        )
        nodes, near, far = self.columns[entries].long(), near[place], far[place]
        wanted = far * self.size + nodes
        found = self._keys[torch.searchsorted(self._keys, wanted).clamp_(max=len(self._keys) - 1)] == wanted
        found &= (nodes != near) & (nodes != far)  # every node has a self-loop
        return place[found], nodes[found]

    @cached_property
    def diagonal(self) -> Tensor:
        """(n,) of a normalised graph, in which every node has a self-loop."""
        return self.values[torch.repeat_interleave(self.starts.diff()) == self.columns]

    @cached_property
    def _keys(self) -> Tensor:
        return torch.repeat_interleave(self.starts.diff().long()) * self.size + self.columns

    def __matmul__(self, vectors: Tensor) -> Tensor:
        """(n, d) → (n, d)"""
        return _Propagate.apply(self, vectors)


class _Propagate(torch.autograd.Function):
    """Â is symmetric, so the gradient is the same product and nothing needs saving."""

    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency, vectors: Tensor) -> Tensor:
        ctx.adjacency = adjacency
        # A weighted bag sum is a sparse product, and on a CPU twice as fast as torch.sparse.
        return torch.nn.functional.embedding_bag(
            adjacency.columns,
            vectors.detach().contiguous(),
            adjacency.starts,
            mode="sum",
            per_sample_weights=adjacency.values.to(vectors.dtype),
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, ctx.adjacency @ grad
