"""The solvers against the explicit Kronecker matrix."""

from functools import reduce

import numpy as np
import pytest
import torch
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.sparse import block_diag, csr_array, random_array
from scipy.special import expit

from crossnet import CrossnetError
from crossnet.ops.propagate import Adjacency
from crossnet.ops.sparse import top_of_product
from crossnet.scoring.table import TableScorer
from crossnet.scoring.terms import Factors, Field, Spikes
from crossnet.solvers.exact import solve_complete, solve_labelled
from crossnet.solvers.kernel import KAPPAS, PRODUCTS, Transformed, spectral_weights
from crossnet.solvers.loss import Target
from crossnet.solvers.low_rank import FactorPrior, ProductPrior, solve_factors
from crossnet.solvers.search import Axis, best_of, climb
from crossnet.solvers.spectrum import Spectrum, decompose, normalised

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
# Sizes, and the ranks kept: whole spectra, truncated ones, sides without a graph, and three sides.
CASES = [((5, 4), (5, 4)), ((6, 5), (3, 2)), ((5, 4), (5, 0)), ((5, 4), (0, 2)), ((3, 4, 3), (3, 4, 3))]
CASES += [((3, 4, 3), (2, 0, 3))]
each_case = pytest.mark.parametrize(("shape", "ranks"), CASES)


def sides(shape, ranks, device="cpu"):
    """Spectra in double precision, and the dense matrices that they stand for."""
    random, spectra = np.random.default_rng(0), []
    for size, rank in zip(shape, ranks, strict=True):
        weights = random.random((size, size)) ** 3
        values, vectors = np.linalg.eigh(normalised(csr_array(weights + weights.T)).toarray())
        kept = slice(size - rank, size)
        spectra.append(
            Spectrum(*(torch.tensor(it.copy(), device=device) for it in (values[kept], vectors[:, kept])))
        )
    return spectra, [(each.vectors * each.values @ each.vectors.T).cpu().numpy() for each in spectra]


def explicit(graphs, product, kappa, scale):
    """κ(G ∘ H) from matrix functions, with no use of the sides' spectra."""

    def cartesian(a, b):
        return np.kron(a, np.eye(len(b))) + np.kron(np.eye(len(a)), b)

    matrix = reduce({"tensor": np.kron, "cartesian": cartesian}[product], graphs)
    one = np.eye(len(matrix))
    kernel = {
        "walk": lambda: np.linalg.matrix_power(matrix, scale),
        "diffusion": lambda: expm(scale * matrix),
        "von_neumann": lambda: np.linalg.inv((np.linalg.eigvalsh(matrix).max() + scale**-2) * one - matrix),
        "sigmoid": lambda: np.linalg.inv(one + expm(-scale * matrix)),
    }[kappa]()
    return kernel / kernel.diagonal().mean()


def labelled(shape, device="cpu", **kind):
    random = np.random.default_rng(1)
    keys = np.flatnonzero(random.random(shape) < 0.6)
    values = (random.random(len(keys)) < 0.4) * 1.0
    cells = torch.tensor(np.array(np.unravel_index(keys, shape)), device=device)
    return keys, values, Target(cells, torch.tensor(values, device=device), **kind)


def stored_scorer(field, shape):
    sides = np.split(np.arange(sum(shape)), np.cumsum(shape)[:-1])
    evidence = [torch.ones(size, dtype=torch.bool) for size in shape]
    return TableScorer(field, np.concatenate(list(map(np.arange, shape))), sides, evidence).compact()


def table(field, shape, device="cpu"):
    return field.at(torch.tensor(np.indices(shape).reshape(len(shape), -1), device=device)).cpu().numpy()


@each_case
@pytest.mark.parametrize("kappa", KAPPAS)
@pytest.mark.parametrize("product", PRODUCTS)
def test_the_exact_solver_is_kernel_ridge_on_the_kronecker_matrix(shape, ranks, product, kappa):
    spectra, graphs = sides(shape, ranks)
    lazy = [0.6 * np.eye(len(graph)) + 0.4 * graph for graph in graphs]
    kernel, (keys, values, target) = explicit(lazy, product, kappa, 2), labelled(shape)
    expected = kernel[:, keys] @ np.linalg.solve(kernel[np.ix_(keys, keys)] + 0.3 * np.eye(len(keys)), values)
    weights = spectral_weights(spectra, PRODUCTS[product], KAPPAS[kappa], 2, [0.4] * len(shape))
    assert table(solve_labelled(spectra, weights, 0.3, target, 1e-10), shape) == pytest.approx(
        expected, abs=1e-4
    )


@each_case
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("solver", ["exact", "low_rank"])
@pytest.mark.parametrize("loss", ["squared", "complete", "logistic"])
def test_both_solvers_reach_the_minimum_of_the_printed_objective(shape, ranks, loss, solver, device):
    spectra, graphs = sides(shape, ranks, device)
    inverse, logistic = np.linalg.inv(explicit(graphs, "cartesian", "von_neumann", 1)), loss == "logistic"
    keys, values, target = labelled(
        shape, device, complete=loss == "complete", logistic=logistic, offset=-0.5 * logistic
    )

    def objective(scores):
        errors = scores.copy() if loss == "complete" else np.zeros_like(scores)
        errors[keys] = (expit(scores[keys] - 0.5) if logistic else scores[keys]) - values
        fit = (
            (np.logaddexp(0, scores[keys] - 0.5) - values * scores[keys]).sum()
            if logistic
            else errors @ errors / 2
        )
        return fit + 0.25 * scores @ inverse @ scores, errors + 0.5 * inverse @ scores

    expected = minimize(objective, np.zeros(len(inverse)), jac=True, tol=1e-12).x
    weights = spectral_weights(spectra, torch.add, KAPPAS["von_neumann"], 1, [1] * len(shape))
    if solver == "low_rank":
        field = solve_factors(shape, 12, ProductPrior(spectra, weights, 0.5), target, 2000, 0)
    elif target.complete:
        field = solve_complete(Transformed(spectra, target.cells, target.values), weights, 0.5)
    else:
        field = solve_labelled(spectra, weights, 0.5, target, 1e-8)
    assert table(field, shape, device) == pytest.approx(expected, abs=3e-3 if solver == "low_rank" else 1e-6)


@each_case
def test_rows_along_any_side_and_the_stored_scorer_agree_with_the_cells(shape, ranks):
    spectra, _ = sides(shape, ranks)
    weights = spectral_weights(spectra, torch.add, KAPPAS["diffusion"], 1, [1] * len(shape))
    field = solve_labelled(spectra, weights, 0.5, labelled(shape)[2], 1e-8)
    whole = table(field, shape).reshape(shape)
    stored = stored_scorer(field, shape).field
    for side in range(len(shape)):
        fixed = np.indices(np.delete(shape, side)).reshape(len(shape) - 1, -1)[:, [2, 0, 2]]
        for each in (field, stored):
            assert each.rows(side, torch.tensor(fixed)).numpy() == pytest.approx(
                np.moveaxis(whole, side, -1)[tuple(fixed)]
            )


def test_a_large_table_is_stored_as_factors_and_spikes():
    shape = (40, 30)
    spectra, _ = sides(shape, (2, 3))
    weights = spectral_weights(spectra, torch.add, KAPPAS["diffusion"], 1, [1, 1])
    field = solve_labelled(spectra, weights, 0.5, labelled(shape)[2], 1e-8)
    spikes = Spikes(shape, torch.tensor([3, 70]), torch.tensor([1.0, 2.0]).double())
    field += Field([Factors([torch.ones(size, 1).double() for size in shape]), spikes])
    scorer = stored_scorer(field, shape)
    assert [type(term) for term in scorer.field.terms] == [Factors, Spikes] and scorer.embed(
        0, scorer.sides[0]
    ).shape == (
        40,
        6,
    )
    assert scorer.scores(np.argwhere(np.ones(shape)) + np.array([0, 40])) == pytest.approx(
        table(field, shape)
    )


def test_matrix_completion_of_a_complete_table_shrinks_its_singular_values():
    keys, values, target = labelled((7, 6), complete=True)
    left, singular, right = np.linalg.svd(np.bincount(keys, values, 42).reshape(7, 6), full_matrices=False)
    field = solve_factors((7, 6), 6, FactorPrior([None, None], 0.7, 0), target, 500, 0)
    assert table(field, (7, 6)) == pytest.approx(
        (left * (singular - 0.7).clip(min=0) @ right).ravel(), abs=2e-3
    )


def test_the_graph_penalty_is_the_laplacian_form():
    _, (graph, _) = sides((5, 4), (5, 4))
    factors = [torch.randn(size, 2, generator=torch.Generator().manual_seed(0)) for size in (5, 4)]
    _, penalty = FactorPrior([Adjacency.of(csr_array(graph)), None], 0.2, 3)(factors)
    a, b = (each.numpy() for each in factors)
    expected = 0.1 * ((a**2).sum() + (b**2).sum()) + 1.5 * np.trace(a.T @ (np.eye(5) - graph) @ a)
    assert float(penalty) == pytest.approx(expected, rel=1e-5)


def test_a_kappa_is_floored_where_it_is_not_positive_and_refused_where_it_is_infinite():
    spectra, _ = sides((5, 4), (5, 4))
    weights = spectral_weights(spectra, torch.mul, lambda z, _: z, 1, [1, 1])
    assert float(weights.min() / weights.max()) == pytest.approx(1e-6)
    for kappa in (
        lambda z, _: -z.abs(),
        lambda z, _: 1 / (z.max() - z),
        lambda z, _: z.log(),
        lambda z, _: z.sum(),
    ):
        with pytest.raises(CrossnetError, match=r"method\.kappa"):
            spectral_weights(spectra, torch.mul, kappa, 1, [1, 1])


def test_a_large_graph_gets_its_leading_spectrum_even_with_repeated_eigenvalues():
    blocks = [random_array((400, 400), density=0.03, rng=seed) for seed in range(10)]
    graph = normalised(csr_array(block_diag([block + block.T for block in blocks])))
    spectrum = decompose(graph, 10, torch.device("cpu"))
    assert spectrum.values.numpy() == pytest.approx(np.ones(10), abs=1e-4)
    assert np.abs(graph @ spectrum.vectors.numpy() - spectrum.vectors.numpy()).max() < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_the_top_of_a_sparse_product(seed):
    left, right = (random_array(shape, density=0.3, rng=seed).tocsr() for shape in ((20, 15), (15, 30)))
    left.data -= 0.3
    dense = (left @ right).toarray()
    expected = np.where((dense >= np.sort(dense)[:, [-4]]) & (dense > 0), dense, 0)
    assert top_of_product(left, right, 4).toarray() == pytest.approx(expected, abs=1e-6)


def test_the_search_finds_a_peak_and_keeps_to_its_budget():
    axes = {"x": Axis(range(10), 1), "kind": Axis("abc", ordered=False)}
    for trials, best in ((99, {"x": 6, "kind": "c"}), (3, {"x": 3, "kind": "a"})):
        merits = {}
        for setting in climb(axes, merits, trials):
            merits[setting] = -abs(setting[0][1] - 6) + {"a": 0, "b": -1, "c": 1}[setting[1][1]]
        assert dict(best_of(merits)) == best and len(merits) <= trials
        assert not list(climb(axes, merits, trials))


def test_a_spectrum_that_fails_in_single_precision_is_found_in_double(monkeypatch):
    eigh = torch.linalg.eigh
    monkeypatch.setattr(torch.linalg, "eigh", lambda x: eigh(x) if x.itemsize == 8 else (x[0] * torch.nan, x))
    spectrum = decompose(csr_array(np.array([[0.0, 1], [1, 0]])), 2, torch.device("cpu"))
    assert spectrum.values.tolist() == pytest.approx([-1, 1])
