"""F as a few products of one factor from each side, fitted by L-BFGS. Nothing in it is n × n."""

from collections.abc import Callable, Sequence
from functools import reduce

import torch
from torch import Tensor

from crossnet.ops.propagate import Adjacency
from crossnet.scoring.terms import Factors, Field, along
from crossnet.solvers.loss import Target
from crossnet.solvers.spectrum import Spectrum

# Free parameters, (n, R) for each side → the factors, and their penalty.
Prior = Callable[[Sequence[Tensor]], tuple[Sequence[Tensor], Tensor]]


def solve_factors(
    shape: Sequence[int], rank: int, prior: Prior, target: Target, steps: int, seed: int
) -> Field:
    seeded, values = torch.Generator().manual_seed(seed), target.values
    spread = (0.1 * rank**-0.5) ** (1 / len(shape))
    if target.complete:  # where scores are to average the share of cells that are links
        spread *= (len(values) / torch.tensor(shape).double().prod().item()) ** (0.5 / len(shape))
    starts = (spread * torch.randn(size, rank, generator=seeded) for size in shape)
    free = [each.to(values).requires_grad_() for each in starts]
    optimizer = torch.optim.LBFGS(free, max_iter=steps, history_size=5, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        factors, penalty = prior(free)
        scores = Factors(factors).at(target.cells)
        loss = target.loss(scores)
        if target.complete:  # the squares of all other cells
            loss = loss + (_gram_product(factors).sum() - scores @ scores) / 2
        (total := loss + penalty).backward()
        return total.detach()

    optimizer.step(objective)
    with torch.no_grad():
        return Field([Factors([each.detach() for each in prior(free)[0]])])


class ProductPrior:
    """½ λ vec(F)ᵀ κ⁻¹ vec(F), from R × R matrices: one for each side and each term of Σ = 1 / K."""

    def __init__(self, spectra: Sequence[Spectrum], weights: Tensor, penalty: float) -> None:
        self.spectra, self.bases, self.spreads = spectra, [], []
        self.core = penalty / 2 / weights.double()
        for axis in range(weights.ndim):
            # Parameters are scaled by the prior's spread in each direction, which evens out the problem.
            variance = weights.movedim(axis, 0).reshape(weights.shape[axis], -1).mean(1)
            _, counts = spectra[axis].levels()
            variance = variance / (variance @ counts / counts.sum())
            self.spreads.append(variance.sqrt())
            self.core = (self.core.movedim(axis, -1) * variance).movedim(-1, axis)
        for axis in range(weights.ndim):
            self.bases.append(_leading_directions(self.core.movedim(axis, 0).flatten(1)))
            self.core = along(self.core, self.bases[-1].T, axis)

    def __call__(self, free: Sequence[Tensor]) -> tuple[Sequence[Tensor], Tensor]:
        factors, grams = [], []
        for each, spectrum, spread, basis in zip(free, self.spectra, self.spreads, self.bases, strict=True):
            inside, rank = spectrum.vectors.T @ each, spectrum.rank
            rest, outside = (0, 0 * basis[-1]) if spectrum.complete else (spread[-1], basis[-1])
            factors.append(rest * each + spectrum.vectors @ ((spread[:rank] - rest)[:, None] * inside))
            inside = inside.double()
            gram = torch.einsum("it,ia,ib->tab", basis[:rank] - outside, inside, inside)
            grams.append(gram + outside[:, None, None] * (each.T @ each))
        sides = len(free)
        operands = [item for side, gram in enumerate(grams) for item in (gram.flatten(1), [side, sides])]
        return factors, torch.einsum(self.core, list(range(sides)), *operands, []).to(free[0])


class FactorPrior:
    """½ Σₛ (λ ‖Aₛ‖² + μ tr(Aₛᵀ Lₛ Aₛ)), where Lₛ = I − Gₛ for each side that has a graph."""

    def __init__(self, graphs: Sequence[Adjacency | None], penalty: float, smoothness: float) -> None:
        self.graphs, self.penalty, self.smoothness = graphs, penalty, smoothness

    def __call__(self, free: Sequence[Tensor]) -> tuple[Sequence[Tensor], Tensor]:
        terms = [self.penalty * each.square().sum() for each in free]
        for each, graph in zip(free, self.graphs, strict=True):
            if graph is not None:
                terms.append(self.smoothness * (each * (each - graph @ each)).sum())
        return free, torch.stack(terms).sum() / 2


def _leading_directions(matrix: Tensor) -> Tensor:
    """(n, t) orthonormal columns that give every entry of a positive matrix to within a thousandth."""
    seeded, count = torch.Generator().manual_seed(0), 1
    while True:
        sketch = torch.randn(matrix.shape[1], count, generator=seeded, dtype=matrix.dtype).to(matrix.device)
        basis = torch.linalg.qr(matrix @ sketch).Q
        if count >= min(matrix.shape) or ((basis @ (basis.T @ matrix)) / matrix - 1).abs().max() < 1e-3:
            return basis
        count *= 2


def _gram_product(factors: Sequence[Tensor]) -> Tensor:
    return reduce(torch.mul, (each.T @ each for each in factors))
