"""Theorem 4.2: how alike two one-layer GCNs of width 1 are, and how many nodes sharing them needs."""

from dataclasses import dataclass
from math import inf, log, sqrt
from typing import Any

import numpy as np
from scipy.optimize import minimize

from crossnet.theory.linear import explained

LEAST_FIT = 0.9  # the theorem supposes an exact fit


@dataclass(frozen=True, eq=False)
class Neuron:
    """The θ for which ReLU(ÂXθ) comes nearest to û√λ₁.

    Attributes:
        theta: (m,). fit: the share of the target that it explains.
        condition: κ(ÂX); infinite if its columns are dependent.
        energy: ‖û√λ₁‖².
    """

    theta: np.ndarray
    fit: float
    condition: float
    energy: float
    nodes: int

    @staticmethod
    def of(inputs: np.ndarray, target: np.ndarray) -> Neuron:
        """From (n, m) ÂX and the (n,) target."""
        # In an orthonormal basis the search is well conditioned, and starts at the linear solution.
        basis, singular, back = np.linalg.svd(inputs, full_matrices=False)
        rank = int((singular > 1e-6 * singular[0]).sum())
        basis = basis[:, :rank]

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            output = (basis @ weights).clip(min=0)
            return np.square(output - target).sum() / 2, (output - target) * (output > 0) @ basis

        weights = minimize(loss, target @ basis, jac=True, method="L-BFGS-B").x if rank else np.empty(0)
        return Neuron(
            weights / singular[:rank] @ back[:rank],
            explained((basis @ weights).clip(min=0), target),
            float(singular[0] / singular[-1]) if rank == inputs.shape[1] else inf,
            float(target @ target),
            len(target),
        )


def sample_bound(features: int, c: float, energy: float) -> float:
    """Eq. 23."""
    return max(features * log(features) * (c**-2 + log(features)), energy) / c**2 if c else inf


def compare(target: Neuron, source: Neuron) -> dict[str, Any]:
    """The theorem's figures for graph A = `target` and B = `source`, as far as its assumptions hold."""
    if len(target.theta) != len(source.theta):
        return {"assumptions": "fail: the numbers of features differ"}
    if inf in (target.condition, source.condition):
        return {"assumptions": "fail: ÂX has dependent columns, so θ is not unique"}
    if (fit := min(target.fit, source.fit)) < LEAST_FIT:
        return {"condition": source.condition, "assumptions": f"fail: ReLU(ÂXθ) explains only {fit:.0%}"}
    cosine = float(target.theta @ source.theta / np.linalg.norm(target.theta) / np.linalg.norm(source.theta))
    c = sqrt(max(0, 1 - cosine**2)) / source.condition  # the least allowed, which gives the least error
    needed = sample_bound(len(source.theta), c, source.energy)
    enough = min(target.nodes, source.nodes) >= needed
    return {
        "similarity": cosine,
        "condition": source.condition,
        "nodes needed": needed,
        "assumptions": "hold" if enough else "hold, but the graphs are smaller than the bound",
    }
