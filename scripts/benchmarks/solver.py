"""The exact bipartite solver beside a dense primal Newton-CG on Cora.

Cartesian diffusion at rank 80, on Cora's citations and five sampled non-citations for each. Both
sides get the spectrum for nothing, and use float32. The baseline works on the dense table F, and is timed up
to the first iterate whose objective is within 0.1% of ours.
"""

import torch
from common import timed

from crossnet.readers.sets.bipartite import cora
from crossnet.solvers.axes import Axes
from crossnet.solvers.exact import solve_labelled
from crossnet.solvers.kernel import diffusion, spectral_weights
from crossnet.solvers.loss import Target
from crossnet.solvers.problem import Problem


def options(parser):
    parser.add_argument("--penalty", type=float, default=1.0)


def run(arguments):
    (graph,) = cora().graphs.values()
    problem = Problem(Axes.of(graph, graph.links, narrow=False), graph.links, torch.device("cpu"), 0, {})
    spectra, sampled, penalty = problem.spectra(0, None, 80), problem.target("logistic"), arguments.penalty
    target = Target(sampled.cells, sampled.values)
    weights = spectral_weights(spectra, torch.add, diffusion, 2, [1, 1])
    (left, right), cells, sigma = (each.vectors for each in spectra), tuple(target.cells), 1 / weights
    rest = float(sigma[-1, -1])
    rows, columns = sigma[:-1, -1:] - sigma[-1, -1], sigma[-1:, :-1] - sigma[-1, -1]
    both = sigma[:-1, :-1] - rows - columns - rest

    def hessian(table):
        """λ κ⁻¹ F, in four products of rank 80, plus the labelled cells of F."""
        above, beside = left.T @ table, table @ right
        factors = (
            torch.cat([left, beside * columns + left @ (both * (above @ right))], 1),
            torch.cat([rows * above, right.T]),
        )
        out = torch.addmm(table, *factors, beta=penalty * rest, alpha=penalty)
        return out.index_put_(cells, table[cells], accumulate=True)

    def objective(table):
        return float(
            (table.double() * hessian(table)).sum() / 2 + (target.values / 2 - table[cells]) @ target.values
        )

    def ours():
        return solve_labelled(spectra, weights, penalty, target, 1e-2)

    def newton_cg(goal):
        """The objective is quadratic, so one Newton step solves it, and CG tracks its value for nothing."""
        table = torch.zeros(problem.shape)
        residual = torch.zeros_like(table).index_put_(cells, target.values)
        direction, left_over = residual.clone(), residual.square().sum()
        value = target.values.square().sum() / 2
        for iteration in range(1, 1000):
            image = hessian(direction)
            step = float(left_over / (direction.view(-1) @ image.view(-1)))
            table.add_(direction, alpha=step), residual.sub_(image, alpha=step)
            if (value := value - step * left_over / 2) <= goal:
                return table, iteration
            before, left_over = left_over, residual.view(-1) @ residual.view(-1)
            torch.add(residual, direction, alpha=float(left_over / before), out=direction)
        raise RuntimeError("the baseline did not reach the objective")

    ours()  # loads the compiled kernels
    seconds, field = min((timed(ours) for _ in range(3)), key=lambda each: each[0])
    reached = objective(field.rows(1, torch.arange(len(left))[None]))
    theirs, (table, iterations) = min(
        (timed(newton_cg, reached * 1.001) for _ in range(3)), key=lambda each: each[0]
    )
    print(f"crossnet {seconds:.3f} s, objective {reached:.2f}")
    print(
        f"Newton-CG {theirs:.3f} s, {iterations} iterations, objective {objective(table):.2f}: "
        f"{theirs / seconds:.1f}x"
    )
