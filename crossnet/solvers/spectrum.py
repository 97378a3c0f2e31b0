"""The eigenvalues and eigenvectors of a side's normalised graph."""

from contextlib import suppress
from dataclasses import dataclass

import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor
from torch.nn.functional import pad

from crossnet.ops.propagate import Adjacency

DENSE_SIZE = 3000  # up to here a whole spectrum takes seconds
SWEEPS, DEGREE = 4, 8


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The r largest eigenvalues and their (n, r) vectors. All other directions have eigenvalue 0."""

    values: Tensor
    vectors: Tensor

    @property
    def rank(self) -> int:
        return len(self.values)

    @property
    def size(self) -> int:
        return len(self.vectors)

    @property
    def complete(self) -> bool:
        return self.rank == self.size

    def levels(self) -> tuple[Tensor, Tensor]:
        """The eigenvalues, then one 0 for any other directions; and how many directions each stands for."""
        if self.complete:
            return self.values, torch.ones_like(self.values)
        counts = pad(torch.ones_like(self.values), (0, 1), value=self.size - self.rank)
        return pad(self.values, (0, 1)), counts


def normalised(graph: csr_array) -> csr_array:
    """D^−½ A D^−½, whose eigenvalues lie in [−1, 1]."""
    scale = diags_array(graph.sum(1).astype(float).clip(min=1e-30) ** -0.5)
    return csr_array(scale @ graph @ scale)


def is_dense(size: int, rank: int) -> bool:
    """Whether the graph is decomposed as a whole (n, n) matrix."""
    return size <= max(DENSE_SIZE, 2 * rank)


def decompose(graph: csr_array, rank: int, device: torch.device) -> Spectrum:
    """The spectrum of a symmetric matrix with eigenvalues in [−1, 1]. An empty graph has rank 0."""
    size = graph.shape[0]
    if not graph.nnz:
        return Spectrum(torch.empty(0, device=device), torch.empty(size, 0, device=device))
    if is_dense(size, rank):
        values, vectors = _whole(torch.tensor(graph.toarray(), device=device))
    else:
        values, vectors = _leading(Adjacency.of(graph).to(device), rank + max(8, rank // 4))
    return Spectrum(values[-rank:], vectors[:, -rank:].contiguous())


def _whole(graph: Tensor) -> tuple[Tensor, Tensor]:
    """Single precision is twice as fast, but LAPACK can fail in it where many eigenvalues are equal."""
    with suppress(torch.linalg.LinAlgError):
        values, vectors = torch.linalg.eigh(graph.float())
        if vectors.isfinite().all() and values.isfinite().all():
            return values, vectors
    values, vectors = torch.linalg.eigh(graph.double())
    return values.float(), vectors.float()


def _leading(graph: Adjacency, count: int) -> tuple[Tensor, Tensor]:
    """Subspace iteration under a Chebyshev filter.

    Its cost is fixed, where Lanczos stalls on the clusters of equal eigenvalues that real graphs have.
    """
    seeded = torch.Generator().manual_seed(0)
    vectors = torch.randn(graph.size, count, generator=seeded).to(graph.values.device)
    cut = 0.3
    for _ in range(SWEEPS):
        centre, radius = (cut - 1) / 2, (cut + 1) / 2  # of the eigenvalues that the filter damps
        before, vectors = vectors, (graph @ vectors - centre * vectors) / radius
        for _ in range(DEGREE - 1):
            after = (graph @ vectors).sub_(vectors, alpha=centre).mul_(2 / radius).sub_(before)
            before, vectors = vectors, after
        basis = torch.linalg.qr(vectors).Q.contiguous()
        values, rotation = torch.linalg.eigh(basis.T @ (graph @ basis))
        vectors = basis @ rotation
        cut = min(max(float(values[0]), 0.3), 0.95)
    return values, vectors
