"""The exact minimum of ℓ(F) + ½ λ vec(F)ᵀ κ⁻¹ vec(F).

It is F = κ α for an α that is zero outside the labelled cells, so κ is never inverted.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from crossnet.scoring.terms import Field
from crossnet.solvers.kernel import Transformed
from crossnet.solvers.loss import Target
from crossnet.solvers.spectrum import Spectrum

MOST_ITERATIONS, MOST_NEWTON_STEPS = 300, 20


def solve_complete(labels: Transformed, weights: Tensor, penalty: float) -> Field:
    """With every cell labelled and the squared loss, each direction shrinks by K / (K + λ)."""
    return labels.weighted(weights / (weights + penalty))


def solve_labelled(
    spectra: Sequence[Spectrum], weights: Tensor, penalty: float, target: Target, tolerance: float
) -> Field:
    def field(dual: Tensor) -> Field:
        return Transformed(spectra, target.cells, dual).weighted(weights)

    def kernel(dual: Tensor) -> Tensor:
        return field(dual).at(target.cells)

    if target.logistic:
        return field(_newton(kernel, penalty, target, tolerance))
    return field(conjugate_gradients(lambda x: kernel(x).add(x, alpha=penalty), target.values, tolerance))


def conjugate_gradients(multiply: Callable[[Tensor], Tensor], goal: Tensor, tolerance: float) -> Tensor:
    """x with multiply(x) = goal, to a residual of `tolerance` times the goal's length."""
    solution, residual, direction = torch.zeros_like(goal), goal.clone(), goal.clone()
    left = float(residual @ residual)
    enough = left * tolerance**2
    for _ in range(MOST_ITERATIONS):
        if left <= enough:
            break
        image = multiply(direction)
        step = left / float(direction @ image)
        solution.add_(direction, alpha=step)
        residual.sub_(image, alpha=step)
        before, left = left, float(residual @ residual)
        direction = residual.add(direction, alpha=left / before)
    return solution


def _newton(kernel: Callable[[Tensor], Tensor], penalty: float, target: Target, tolerance: float) -> Tensor:
    """Damped Newton steps on α, whose optimum has λ α = y − p."""
    dual, scores = torch.zeros_like(target.values), torch.zeros_like(target.values)
    value, enough = target.loss(scores), None
    for _ in range(MOST_NEWTON_STEPS):
        chances = torch.sigmoid(scores + target.offset)
        gap = target.values - chances - penalty * dual
        enough = tolerance * gap.norm() if enough is None else enough
        if gap.norm() <= enough:
            break
        root = (chances * (1 - chances)).clamp(min=1e-6).sqrt()
        step = root * conjugate_gradients(
            lambda x, root=root: root * kernel(root * x) + penalty * x,  # type: ignore[misc]
            gap / root,
            0.1,
        )
        change = kernel(step)
        for length in (1, 0.5, 0.2, 0.05, 0.01):
            trial = dual + length * step, scores + length * change
            if (lower := target.loss(trial[1]) + penalty / 2 * trial[0] @ trial[1]) <= value:
                (dual, scores), value = trial, lower
                break
        else:
            break
    return dual
