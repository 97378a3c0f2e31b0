"""The best vectors of graph A, when those of graph B and the map R are fixed (Eqs. 25 and 26).

Both minimise (1 − β) α ‖U − Û√Σ‖² + β h(U), with sums and no sigmoid. Their arguments are
`targets` (n_A, d_A) Û√Σ, `other` (n_B, d_B) U_B, `mapping` (d_A, d_B) R, and `anchors` (a, 2).
"""

import numpy as np

from crossnet.data.matrices import indicator

type Array = np.ndarray


def soft_solution(
    targets: Array, other: Array, mapping: Array, anchors: Array, alpha: float, beta: float
) -> Array:
    """(n_A, d_A) for h = Σ ‖uᵢR − vⱼ‖² over the anchors.

    A row with k anchors is ((1 − β) α tᵢ + β Σ vⱼRᵀ) ((1 − β) α I + β k RRᵀ)⁻¹. That is Eq. 25 for k = 1,
    with its inverse on the right, and Û√Σ for k = 0.
    """
    aligned = indicator(anchors, len(targets), len(other))
    counts = aligned.sum(1, dtype=float)[:, None]
    return _minimum(targets, aligned @ other @ mapping.T, counts, mapping @ mapping.T, alpha, beta)


def reconstruction_solution(
    targets: Array, other: Array, mapping: Array, anchors: Array, alpha: float, beta: float
) -> Array:
    """(n_A, d_A) for h = ‖U R U_Bᵀ − A_AB‖² over all pairs, which are never formed.

    U = ((1 − β) α Û√Σ + β A_AB U_B Rᵀ) ((1 − β) α I + β R U_BᵀU_B Rᵀ)⁻¹.
    """
    aligned, mapped = indicator(anchors, len(targets), len(other)), other @ mapping.T
    return _minimum(targets, aligned @ mapped, 1, mapped.T @ mapped, alpha, beta)


def _minimum(
    targets: Array, pull: Array, weight: Array | float, gram: Array, alpha: float, beta: float
) -> Array:
    """Each row's solution for h = weight · u gram uᵀ − 2 u · pull. At β = 1, what h leaves free stays put."""
    values, basis = np.linalg.eigh(gram)
    curvature = (1 - beta) * alpha + beta * weight * np.where(values > 1e-12 * values.max(), values, 0)
    descent = beta * (pull - weight * (targets @ gram))
    return targets + descent @ basis / np.where(curvature > 0, curvature, np.inf) @ basis.T
