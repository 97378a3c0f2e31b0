"""The leading eigenpairs of an adjacency matrix, and its ε-rank (Appendix A.1)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import eigsh

from crossnet.data.links import Links
from crossnet.data.matrices import symmetric

MOMENTS, PROBES = 300, 16


def adjacency(links: Links, size: int) -> csr_array:
    """(n, n) A as an encoder sees it: symmetric, with weights divided by their mean."""
    return symmetric(links, size) / (1 if links.weight is None else links.weight.mean(dtype=float))


def normalised(matrix: csr_array) -> csr_array:
    """Â = D^−½ (A + I) D^−½."""
    looped = matrix + eye_array(matrix.shape[0])
    scale = diags_array(looped.sum(1) ** -0.5)
    return csr_array(scale @ looped @ scale)


@dataclass(frozen=True, eq=False)
class Leading:
    """The (r,) eigenvalues of largest magnitude, largest first, and their (n, r) vectors."""

    values: np.ndarray
    vectors: np.ndarray

    @staticmethod
    def of(matrix: csr_array, rank: int) -> Leading:
        size = matrix.shape[0]
        if size <= 2 * rank + 1:  # no larger than the basis that Lanczos would build
            values, vectors = np.linalg.eigh(matrix.toarray())
        else:
            values, vectors = eigsh(matrix, rank, v0=np.random.default_rng(0).random(size), tol=1e-3)
        order = np.argsort(-np.abs(values), kind="stable")[:rank]
        return Leading(values[order], vectors[:, order])

    @property
    def targets(self) -> np.ndarray:
        """(n, r) Û√Σ, which Eq. 20 regresses on."""
        return self.vectors * np.sqrt(np.abs(self.values))

    @property
    def first_target(self) -> np.ndarray:
        """(n,) û√λ₁, with the sign that makes it non-negative."""
        return np.abs(self.targets[:, self.values.argmax()])


def epsilon_ranks(matrix: csr_array, leading: Leading, shares: tuple[float, ...]) -> list[int]:
    """How many singular values reach each share of the largest: counted in `leading`, estimated past it."""
    singular = np.abs(leading.values)
    counts = [int((singular >= share * singular[0] * (1 - 1e-9)).sum()) for share in shares]
    if len(singular) not in counts or len(singular) == matrix.shape[0]:
        return counts
    margin = 1.01  # keeps the spectrum inside [−1, 1], although σ₁ is approximate
    moments = _chebyshev_moments(matrix / (margin * singular[0]))
    return [
        count if count < len(singular) else max(count, round(_mass_beyond(moments, share / margin)))
        for count, share in zip(counts, shares, strict=True)
    ]


def _chebyshev_moments(matrix: csr_array) -> np.ndarray:
    """(MOMENTS,) the traces of T₀, T₂, T₄, … of the matrix, from random signs: T₂ₖ = 2 Tₖ² − 1."""
    size, matrix = matrix.shape[0], matrix.astype(np.float32)
    before = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (size, PROBES))
    now, moments = matrix @ before, [float(size)]
    for _ in range(MOMENTS - 1):
        moments.append(2 * np.square(now).sum(dtype=float) / PROBES - size)
        before, now = now, 2 * (matrix @ now) - before
    return np.array(moments)


def _mass_beyond(moments: np.ndarray, cut: float) -> float:
    """The trace of the step 1[|x| ≥ cut], as a Chebyshev series whose ringing Lanczos's σ-factors damp."""
    order, angle = np.arange(len(moments)), np.arccos(cut)
    series = np.where(order, 4, 2) * angle / np.pi * np.sinc(2 * order * angle / np.pi)
    return float(series * np.sinc(order / len(moments)) @ moments)
