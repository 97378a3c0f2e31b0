"""Refusing a bipartite solver that cannot fit, before it starts.

The estimate counts what crossnet.solvers allocates. The numbers of copies were measured.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crossnet.data.links import Links, row_keys
from crossnet.evaluation.tables import POOLED_SCORES, VALID_SCORES
from crossnet.ops import memory
from crossnet.solvers.methods import NEAR_CELLS, Completion, Family, Method, Top
from crossnet.solvers.problem import FILL_NEIGHBOURS, LINK_NEIGHBOURS, NEGATIVES, Problem
from crossnet.solvers.spectrum import is_dense

FIXED = 300_000_000  # compiled kernels, the trainer, and one chunk of a ranking
FLOAT = 4
PER_ENTRY, PER_EDGE = 100, 16
# How many copies, counted in single precision, are alive at once:
LBFGS = 28  # of the factors
WEIGHTS, PRIOR = 4, 10  # of K, in making it, and in making the low-rank prior from it
CONTRACTION = 6  # of the prior, with its first axis replaced by R × R
EIGH, SUBSPACE = 6, 7  # of a graph that is decomposed whole; or else of its leading vectors
POOLED = 5  # of the scores in a pooled ranking


def check_solver_memory(
    method: Method, problem: Problem, valid: Sequence[Links], test: Sequence[Links]
) -> None:
    """Refuse with the mildest change that fits; or, if none does, with the one that saves most."""
    free = memory.free_bytes(problem.device)
    if (needed := estimate(method, problem, valid, test)) <= free:
        return
    options = {change: estimate(each, problem, valid, test) for change, each in _cheaper(method, problem)}
    fitting = (change for change, size in options.items() if size <= free)
    change = next(fitting, min(options, key=options.__getitem__))
    advice = f"set {change} (about {options[change] / 1e9:.1f} GB)"
    memory.require(needed, problem.device, advice if options[change] < needed else "give it fewer links")


def estimate(method: Method, problem: Problem, valid: Sequence[Links], test: Sequence[Links]) -> float:
    """The bytes beyond the data as read, at the largest settings that may be tried.

    Args:
        valid, test: the links that each fold holds out.
    """
    search = _Search(problem, method.families(problem), len(valid))
    kept, passing = search.top(method) if isinstance(method, Top) else search.completion()
    pooled = max((_scores(problem, links, POOLED_SCORES) for links in (*valid, *test)), default=0)
    # A blend remembers each family's scores on each validation fold.
    scores = sum(_scores(problem, links, most) for links in valid for most in (VALID_SCORES, POOLED_SCORES))
    blending = FLOAT * (len(search.families) * scores + POOLED * pooled)
    return FIXED + search.problems * search.labelled * PER_ENTRY + kept + max(passing, blending)


@dataclass(frozen=True)
class _Search:
    """Its methods return the bytes that are kept throughout, and the most that one fit adds for a while."""

    problem: Problem
    families: list[Family]
    folds: int

    @property
    def problems(self) -> int:
        """How many are held at once."""
        return max(1, self.folds) * self.emphases

    @property
    def emphases(self) -> int:
        """Each has labels, graphs and spectra of its own."""
        return max(1, len(self._values("emphasis")))

    @property
    def labelled(self) -> int:
        """The entries with a label, with the negatives that the logistic loss draws."""
        drawn = self.problem.feedback == "positives" and "logistic" in self._values("loss")
        return len(self.problem.train) * (1 + NEGATIVES * drawn)

    def completion(self) -> tuple[float, float]:
        factors = max(self._values("factors"))
        fields = len(self.families) * self.problems * FLOAT * factors * sum(self.problem.shape)
        return fields + self._graphs([0]), self._lbfgs(factors)

    def top(self, method: Top) -> tuple[float, float]:
        problem, shares = self.problem, self._values("links")
        most, solvers = method.eigenvectors(problem.shape), self._values("solver")
        graphs = zip(problem.shape, problem.given, strict=True)
        sides = [(size, min(most, size) if graph.nnz or any(shares) else 0) for size, graph in graphs]
        # Similarity by links differs for each fold, the tested fit and the refit; the given graphs do not.
        by_links = self.folds * self.emphases + 2
        spectra = sum(by_links if share else 1 for share in shares) * len(self._values("neighbours"))
        kept = self._graphs(shares) + spectra * FLOAT * sum(size * rank for size, rank in sides)
        levels = [rank + (rank < size) for size, rank in sides]
        weights = FLOAT * math.prod(levels)
        decomposing = max(
            FLOAT * size * (EIGH * size if is_dense(size, most) else SUBSPACE * rank) * bool(rank)
            for size, rank in sides
        )
        if "low_rank" in solvers:
            field = FLOAT * method.factors * sum(problem.shape)
            contracting = CONTRACTION * FLOAT * math.prod(levels[1:]) * method.factors**2
            solving = max(PRIOR * weights, 2 * weights + contracting + self._lbfgs(method.factors))
        else:
            # A core for each way to take a side's eigenvectors or, if they are not all kept, its nodes.
            cores = math.prod(rank + size * (rank < size) for size, rank in sides)
            field = FLOAT * (cores - problem.size * all(rank < size for size, rank in sides))
            solving = WEIGHTS * weights + 3 * field
        kept += (len(shares) + 1) * self.problems * field
        if "local" in solvers:
            kept += len(shares) * self.problems * PER_EDGE * NEAR_CELLS * problem.shape[0]
        return kept, max(decomposing, solving)

    def _lbfgs(self, factors: int) -> float:
        """On more than two sides, each entry's rows of the factors are gathered, and have gradients."""
        shape = self.problem.shape
        gathered = 2 * len(shape) * self.labelled if len(shape) > 2 else 0
        return FLOAT * factors * (LBFGS * sum(shape) + gathered)

    def _graphs(self, shares: Collection[float]) -> float:
        """They are SciPy's, and so take nothing from a GPU."""
        problem = self.problem
        if problem.device.type != "cpu":
            return 0
        given = sum(graph.nnz for graph in problem.given)
        by_links = sum(_edges_by_links(problem, side) for side in range(len(problem.shape))) * any(shares)
        # One graph for each share, and those that it is mixed from. Most similarities are mutual.
        return PER_EDGE * (len(shares) + 1) * self.problems * (given + by_links / 2)

    def _values(self, name: str) -> set[Any]:
        return {value for family in self.families if name in family for value in family[name].values}


def _edges_by_links(problem: Problem, side: int) -> float:
    """At most: nodes are similar only if they have a link with the same rest, or borrow one."""
    size, rests = problem.shape[side], row_keys(np.delete(problem.index, side, axis=1))
    sharing = np.unique(rests, return_counts=True)[1].astype(float)
    growth = (1 + problem.one_set) * (1 + FILL_NEIGHBOURS * (~problem.has_evidence(side, False)).mean())
    return min(float(np.square(growth * sharing).sum()), size * min(size, 2 * LINK_NEIGHBOURS))


def _scores(problem: Problem, held_out: Links, most: int) -> int:
    """The scores that one ranking of a fold holds. Labelled rows need only their own."""
    if problem.feedback != "positives":
        return len(held_out)
    return min(most, problem.shape[-1] * len(np.unique(row_keys(held_out.pairs[:, :-1]))))


def _cheaper(method: Method, problem: Problem) -> Iterator[tuple[str, Method]]:
    """Changes of settings that may save memory, the mildest first."""
    if isinstance(method, Top):
        most = min(method.eigenvectors(problem.shape), max(problem.shape))
        ranks = [rank for rank in (1024, 256, 128, 64, 32, 16) if rank < most]
        yield from ((f"method.rank={rank}", replace(method, rank=rank)) for rank in ranks)
    if isinstance(method, Top | Completion):
        yield from ((f"method.factors={count}", replace(method, factors=count)) for count in (64, 32, 16, 8))
    if isinstance(method, Top) and any(graph.nnz for graph in problem.given):
        yield "method.links=0", replace(method, links=0)
    yield "model=mc method.factors=8 method.loss=squared", Completion(factors=8, loss="squared")
