"""The methods for bipartite data. Each says which settings are open, and fits one choice of them."""

import math
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

from annotated_types import Interval, MinLen
from scipy.sparse import csr_array, eye_array

from crossnet.bounds import Count, NonNegative, Positive, Share
from crossnet.errors import CrossnetError, unknown
from crossnet.ops.propagate import Adjacency
from crossnet.ops.sparse import top_of_product
from crossnet.scoring.terms import Field, Spikes
from crossnet.solvers.exact import solve_complete, solve_labelled
from crossnet.solvers.kernel import KAPPAS, PRODUCTS, Transformed, spectral_weights
from crossnet.solvers.low_rank import FactorPrior, ProductPrior, solve_factors
from crossnet.solvers.problem import Problem
from crossnet.solvers.search import Axis
from crossnet.solvers.spectrum import DENSE_SIZE

# One value, values to choose among, or crossnet's own.
type Open[T] = Annotated[list[T], MinLen(1)] | T | None
Loss = Literal["squared", "logistic"]
Family = dict[str, Axis]

TABLE_CELLS = 2**24  # a table of this size may be formed whole
EXACT_CELLS = 2_000_000  # for larger tables, the most labelled cells that the exact solver takes by itself
PENALTIES = [0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 1000]
EMPHASES = [0, 1, 3]
NEAR_CELLS = 50  # for each row, in the local walk
BUILT_IN: dict[str, Mapping[str, Any]] = {"kappa": KAPPAS, "product": PRODUCTS}


@dataclass(frozen=True)
class Method:
    """See conf/method."""

    uses_graphs: ClassVar[bool] = True
    loss: Open[Loss] = "squared"
    penalty: Open[Positive] = None
    emphasis: Open[Annotated[float, Interval(ge=0, le=10)]] = None
    trials: Count | None = None

    def families(self, problem: Problem) -> list[Family]:
        """Each family is searched by itself, and their best are blended."""
        raise NotImplementedError

    def fit(self, problem: Problem, setting: Mapping[str, Any], final: bool) -> Field:
        """Args: final, whether to solve to full precision."""
        raise NotImplementedError

    def without_graphs(self) -> Method:
        """The nearest method that can do without the sides' graphs."""
        return self

    def budget(self, problem: Problem) -> int:
        """How many settings may be tried; the same for every method."""
        cells = len(problem.train)
        return self.trials or (120 if cells < 30_000 else 36 if cells < 300_000 else 24)

    def _emphasis(self, problem: Problem) -> Family:
        """Strengths may be counts or stars, so all links weigh the same until validation says otherwise."""
        if problem.train.graded:
            return {"emphasis": Axis(EMPHASES).unless(self.emphasis)}
        if self.emphasis:
            raise CrossnetError(
                "method.emphasis is for links whose values are strengths, and these have none"
            )
        return {}

    def _losses(self, problem: Problem) -> Axis:
        ratings = problem.feedback == "ratings"
        axis = Axis(["squared"] if ratings else ["squared", "logistic"], ordered=False).unless(self.loss)
        if ratings and "logistic" in axis.values:
            raise CrossnetError("method.loss=logistic needs labels of 0 and 1, or positives only")
        return axis


@dataclass(frozen=True)
class Top(Method):
    """Transduction over the product of the sides' graphs."""

    product: Open[str] = None
    kappa: Open[str] = None
    scale: Open[Positive] = None
    reach: Open[Share] = None
    links: Open[Share] = None
    neighbours: Open[Count | Literal["all"]] = None
    fill_in: Open[NonNegative] = None
    closeness: Open[NonNegative] = None
    solver: Literal["auto", "exact", "low_rank"] = "auto"
    rank: Count | None = None
    factors: Count = 32

    def families(self, problem: Problem) -> list[Family]:
        axes, shares = self._axes(problem), self._shares(problem)
        families = [{"links": Axis([share]), **axes} for share in shares]
        blurred = problem.size > TABLE_CELLS and problem.feedback == "positives" and len(problem.shape) == 2
        if blurred and self.solver == "auto" and self.kappa is None:
            # A truncated spectrum blurs what is near, which one step on the graphs themselves keeps.
            near = {
                name: axis
                for name, axis in axes.items()
                if name.startswith(("emphasis", "reach", "closeness"))
            }
            families += [{"links": Axis([share]), "solver": Axis(["local"]), **near} for share in shares]
        return families

    def fit(self, problem: Problem, setting: Mapping[str, Any], final: bool) -> Field:
        reach = [setting[f"reach {side}"] for side in problem.axes.graph.sides]
        guesses = setting.get("fill_in", 0), setting.get("closeness", 0)
        if setting["solver"] == "local":
            return _one_step(problem, problem.graphs(setting["links"]), reach, guesses)
        graphs = setting["links"], setting["neighbours"], self.eigenvectors(problem.shape)
        spectra = problem.spectra(*graphs)
        penalty = setting["penalty"]
        product, kappa = (_function(key, setting[key]) for key in ("product", "kappa"))
        weights = spectral_weights(spectra, product, kappa, setting["scale"], reach)
        target = problem.target(setting["loss"])
        if setting["solver"] == "low_rank":
            target = problem.filled(*guesses) if target.complete else target
            prior = ProductPrior(spectra, weights, penalty)
            steps = _steps(problem, final)
            field = solve_factors(problem.shape, self.factors, prior, target, steps, problem.seed)
        elif target.complete:

            def transformed() -> Transformed:
                filled = problem.filled(*guesses)
                return Transformed(spectra, filled.cells, filled.values)

            field = solve_complete(problem.latest((graphs, guesses), transformed), weights, penalty)
        else:
            field = solve_labelled(spectra, weights, penalty, target, 1e-4 if final else 1e-2)
        return problem.with_offset(field, setting["loss"])

    def without_graphs(self) -> Method:
        return replace(self, links=None, neighbours="all", fill_in=0, closeness=0)

    def eigenvectors(self, shape: Sequence[int]) -> int:
        """The most that a side keeps."""
        if self.rank:
            return self.rank
        longest = max(shape)
        rank = longest if longest <= DENSE_SIZE else 256 if longest <= 20_000 else 64
        # K has an axis for each side's eigenvalues, so on many sides it would be as large as the table.
        while rank > 1 and math.prod(min(rank, size) for size in shape) > TABLE_CELLS:
            rank //= 2
        return rank

    def _axes(self, problem: Problem) -> Family:
        """In the order in which the search changes them."""
        large, positives = problem.size > TABLE_CELLS, problem.feedback == "positives"
        reach = Axis([0, 0.25, 0.5, 0.75, 1], 3).unless(self.reach)
        # Each choice of neighbours needs spectra of its own, which only small sides can afford.
        counts = Axis(["all", 10, 5] if max(problem.shape) <= 1000 else ["all"], ordered=False)
        neighbours = [None if each == "all" else each for each in counts.unless(self.neighbours).values]
        axes = {
            "solver": Axis([self._solver(problem)]),
            **self._emphasis(problem),
            "scale": Axis([0.5, 1, 2, 4, 8, 16, 32], 2 + (not positives) + large).unless(self.scale),
            "penalty": Axis(PENALTIES, 8 if positives and self.loss == "squared" else 4).unless(self.penalty),
            **{f"reach {side}": reach for side in problem.axes.graph.sides},
            "kappa": Axis(list(KAPPAS), ordered=False).unless(self.kappa),
            "product": Axis(list(PRODUCTS), ordered=False).unless(self.product),
            "loss": self._losses(problem),
            "neighbours": Axis(neighbours, ordered=False),
        }
        for key in BUILT_IN:
            for name in axes[key].values:
                _function(key, name)  # refuses a wrong name before the search reaches it
        if positives:
            axes["fill_in"] = Axis([0, 0.1, 0.3, 1], 1).unless(self.fill_in)
        elif self.fill_in:
            raise CrossnetError("method.fill_in is for positives only, and these cells have labels")
        if positives and problem.one_set:
            axes["closeness"] = Axis([0, 0.1, 0.3, 1, 3], 2).unless(self.closeness)
        elif self.closeness:
            raise CrossnetError("method.closeness is for positives only in one set; see dataset.one_set")
        return axes

    def _shares(self, problem: Problem) -> Sequence[float]:
        """The values of `links`, each of which gets a family."""
        has_graph = any(graph.nnz for graph in problem.given)
        default = [1] if not has_graph else [0.5, 0] if problem.size > TABLE_CELLS else [0.5, 0, 1]
        shares = Axis(default, ordered=False).unless(self.links).values
        if not has_graph and not all(shares):
            raise CrossnetError("no side has a graph, so method.links must be above 0; or set model=top")
        return shares

    def _solver(self, problem: Problem) -> str:
        fits = problem.size <= TABLE_CELLS
        if self.solver == "exact" and not fits and len(problem.shape) > 2:
            raise CrossnetError(
                f"method.solver=exact: on more than two sides the limit is {TABLE_CELLS:,} cells, and this "
                f"table has {problem.size:,}; set it to low_rank"
            )
        if self.solver != "auto":
            return self.solver
        quick = problem.feedback == "positives" or len(problem.train) <= EXACT_CELLS
        return "exact" if fits or (quick and len(problem.shape) == 2) else "low_rank"


@dataclass(frozen=True)
class Completion(Method):
    """Matrix completion, F = A Bᵀ, with ½ λ (‖A‖² + ‖B‖²). It ignores the sides' graphs."""

    uses_graphs: ClassVar[bool] = False
    factors: Open[Count] = None

    def families(self, problem: Problem) -> list[Family]:
        start = 6 if problem.feedback == "ratings" else 3
        axes = {
            **self._emphasis(problem),
            "penalty": Axis([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 15, 30, 100], start).unless(self.penalty),
            "factors": Axis([2, 4, 8, 16, 32, 64, 128], 3).unless(self.factors),
        }
        # A loss has its own best penalty, so each gets a search.
        return [{"loss": Axis([loss]), **axes} for loss in self._losses(problem).values]

    def fit(self, problem: Problem, setting: Mapping[str, Any], final: bool) -> Field:
        graphs = [
            Adjacency.of(graph).to(problem.device) if graph.nnz and self.uses_graphs else None
            for graph in problem.graphs(0)
        ]
        prior = FactorPrior(graphs, setting["penalty"], setting.get("smoothness", 0))
        target, steps = problem.target(setting["loss"]), _steps(problem, final)
        field = solve_factors(problem.shape, setting["factors"], prior, target, steps, problem.seed)
        return problem.with_offset(field, setting["loss"])


@dataclass(frozen=True)
class GraphCompletion(Completion):
    """The same, with each factor held smooth on its side's graph."""

    uses_graphs: ClassVar[bool] = True
    smoothness: Open[Positive] = None

    def without_graphs(self) -> Method:
        return Completion(self.loss, self.penalty, self.emphasis, self.trials, self.factors)

    def families(self, problem: Problem) -> list[Family]:
        smoothness = Axis([0.03, 0.1, 0.3, 1, 3, 10, 30], 3).unless(self.smoothness)
        return [{"smoothness": smoothness, **family} for family in super().families(problem)]


def _one_step(
    problem: Problem, graphs: list[csr_array], reach: list[float], guesses: tuple[float, float]
) -> Field:
    """G Y H, the tensor product's walk of one step under a large λ, with each row's largest cells."""
    left, right = (
        (1 - w) * eye_array(graph.shape[0]) + w * graph for w, graph in zip(reach, graphs, strict=True)
    )
    filled = problem.filled(*guesses)
    links = csr_array((filled.values.cpu().numpy(), tuple(filled.cells.cpu().numpy())), problem.shape)
    near = top_of_product(top_of_product(left, links, NEAR_CELLS), right, NEAR_CELLS).tocoo()
    keys = near.row.astype("int64") * problem.shape[1] + near.col
    return Field([Spikes(problem.shape, problem.tensor(keys), problem.tensor(near.data))])


def _steps(problem: Problem, final: bool) -> int:
    return (60 if len(problem.train) < 300_000 else 25) * (2 if final else 1)


def _function(key: str, name: str) -> Any:
    """A built-in choice, or the user's own function by its import path."""
    if name in (built_in := BUILT_IN[key]):
        return built_in[name]
    if "." not in name:
        raise unknown(f"method.{key}", name, built_in)
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise CrossnetError(f"method.{key}: cannot import {name!r}: {error}") from error
    if not callable(function):
        raise CrossnetError(f"method.{key}: {name!r} is not a function")
    return function
