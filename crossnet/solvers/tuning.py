"""Finding a method's settings on validation folds, one trial at a time, and blending the best."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import mean
from typing import Any

import numpy as np
from torch import Tensor

from crossnet.evaluation.evaluator import Evaluator, Metrics
from crossnet.scoring.table import TableScorer
from crossnet.scoring.terms import Field, Term
from crossnet.solvers.methods import Method
from crossnet.solvers.problem import Problem
from crossnet.solvers.search import Axis, Setting, best_of, climb

WEIGHTS = [0, 0.1, 0.3, 1, 3, 10]  # of a family in a blend
BLEND_TRIALS = 30
GAUGE_SCORES = 2**23  # the sample that gives a fit its unit
Choice = list[dict[str, Any]]  # the settings of each part of a blend, with its "share"


class Tuning:
    """Args: folds, a problem to fit and an evaluator of the fit, for each validation fold.

    Attributes:
        merits: for each family, the merit of each setting that was tried. It is all the state there is.
    """

    def __init__(
        self, method: Method, whole: Problem, folds: Sequence[tuple[Problem, Evaluator]], metric: str
    ) -> None:
        self.method, self.folds, self.metric = method, folds, metric
        self.families = method.families(whole)
        self.each = max(1, method.budget(whole) // len(self.families)) if folds else 1
        self.merits: list[dict[Setting, float]] = [{} for _ in self.families]

    @property
    def most_trials(self) -> int:
        return self.each * len(self.families)

    def trials(self) -> Iterator[float]:
        """Try one setting after another, and yield its merit."""
        for axes, merits in zip(self.families, self.merits, strict=True):
            for setting in climb(axes, merits, self.each):
                merits[setting] = self._merit(
                    _fit(self.method, it, dict(setting), False) for it, _ in self.folds
                )
                yield merits[setting]

    def choose(self) -> tuple[Choice, list[Metrics]]:
        """The best blend of the families' best settings, and its metrics on each fold."""
        settings = [dict(best_of(merits)) for merits in self.merits if merits]
        fits = [
            [_Remembered(_part(self.method, problem, setting, False)) for setting in settings]
            for problem, _ in self.folds
        ]
        # The best family keeps a weight of 1, and the others' are searched.
        first = int(np.argmax([max(merits.values()) for merits in self.merits if merits]))
        axes = {str(i): Axis([1]) if i == first else Axis(WEIGHTS, 2, False) for i in range(len(settings))}
        blends: dict[Setting, float] = {}
        for weights in climb(axes, blends, BLEND_TRIALS):
            blends[weights] = self._merit(_blend(parts, _shares(weights)) for parts in fits)
        shares = _shares(best_of(blends))
        choice = [{"share": share, **each} for each, share in zip(settings, shares, strict=True) if share]
        return choice, [
            evaluator.sizes() | evaluator.metrics(problem.scorer(_blend(parts, shares), False))
            for parts, (problem, evaluator) in zip(fits, self.folds, strict=True)
        ]

    def _merit(self, fields: Iterable[Field]) -> float:
        """The mean over the folds, each of which has one of the `fields`."""
        merits = [
            evaluator.quick(problem.scorer(each, False), self.metric) / self._unit(problem)
            for each, (problem, evaluator) in zip(fields, self.folds, strict=True)
        ]
        return mean(merits or [0.0])

    def _unit(self, problem: Problem) -> float:
        """So that the least gain that counts does not depend on the scale of ratings."""
        return problem.unit if self.metric in ("merit", "rmse") else 1


def fit_choice(method: Method, problem: Problem, choice: Choice) -> TableScorer:
    parts = [_part(method, problem, setting, True).times(setting["share"]) for setting in choice]
    return problem.scorer(sum(parts, Field([])), method.uses_graphs).compact()


def _shares(weights: Setting) -> list[float]:
    total = sum(weight for _, weight in weights)
    return [weight / total for _, weight in weights]


def _blend(parts: Sequence[Term], shares: Sequence[float]) -> Field:
    return Field([part.times(share) for part, share in zip(parts, shares, strict=True) if share])


def _fit(method: Method, problem: Problem, setting: dict[str, Any], final: bool) -> Field:
    return method.fit(problem.emphasised(setting.get("emphasis", 0)), setting, final)


def _part(method: Method, problem: Problem, setting: dict[str, Any], final: bool) -> Field:
    """Scores from positives alone have no unit, so they are given one: a root mean square of 1."""
    fit = _fit(method, problem, setting, final)
    if problem.feedback != "positives" or setting.get("loss") == "logistic":
        return fit
    fixed = np.random.default_rng(0).permutation(np.unique(problem.index[:, :-1], axis=0))
    rows = fit.rows(fixed.shape[1], problem.tensor(fixed[: max(1, GAUGE_SCORES // problem.shape[-1])].T))
    return fit.times(1 / (float(rows.double().square().mean().sqrt()) or 1))


@dataclass(frozen=True, eq=False)
class _Remembered:
    """A field that answers each question once, however many blends ask it."""

    inner: Field
    factor: float = 1.0
    answers: dict[bytes, Tensor] = field(default_factory=dict)

    def at(self, cells: Tensor) -> Tensor:
        return self._answer(cells, lambda: self.inner.at(cells))

    def rows(self, side: int, fixed: Tensor) -> Tensor:
        return self._answer(fixed, lambda: self.inner.rows(side, fixed))

    def times(self, factor: float) -> _Remembered:
        return _Remembered(self.inner, self.factor * factor, self.answers)

    def _answer(self, question: Tensor, work: Callable[[], Tensor]) -> Tensor:
        if (key := question.cpu().numpy().tobytes()) not in self.answers:
            self.answers[key] = work()
        return self.answers[key] * self.factor
