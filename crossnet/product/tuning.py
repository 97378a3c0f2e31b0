"""Finding a method's settings on validation folds, one trial to a step, and blending the best."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import mean
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from crossnet.errors import CrossnetError
from crossnet.product.field import Field, Term
from crossnet.product.methods import Method
from crossnet.product.problem import Problem
from crossnet.product.scorer import CellScorer
from crossnet.product.search import Axis, Setting, best_of, climb

WEIGHTS = [0, 0.1, 0.3, 1, 3, 10]  # of a family in a blend
BLEND_TRIALS = 30
GAUGE_CELLS = 2**23  # the sample of scores that gives a fit its unit
Choice = list[dict[str, Any]]  # the settings of each part of a blend, with its "share"


class Judge(Protocol):
    def quick(self, scorer: Term, metric: str) -> float: ...
    def metrics(self, scorer: Term) -> dict[str, float]: ...


class Tuning(nn.Module):
    """A task without parameters: its state is the merit of each setting tried.

    Args:
        folds: a problem to fit and a judge of the fit, for each validation fold.
    """

    def __init__(
        self, method: Method, whole: Problem, folds: Sequence[tuple[Problem, Judge]], metric: str
    ) -> None:
        super().__init__()
        self.method, self.folds, self.metric = method, folds, metric
        self.families = method.families(whole)
        self.each = max(1, method.budget(whole) // len(self.families)) if folds else 1
        self._next: tuple[dict[Setting, float], Setting] | None = None
        self.set_extra_state([[] for _ in self.families])

    @property
    def most_steps(self) -> int:
        return self.each * len(self.families)

    @property
    def done(self) -> bool:
        return self._next is None

    def step(self) -> float:
        """Try the next setting, and return its merit."""
        assert self._next is not None
        merits, setting = self._next
        merits[setting] = self._merit(
            _fit(self.method, problem, dict(setting), False) for problem, _ in self.folds
        )
        self._next = next(self._pending, None)
        return merits[setting]

    def choose(self) -> tuple[Choice, list[dict[str, float]]]:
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
        judged = zip(fits, self.folds, strict=True)
        return choice, [judge.metrics(_blend(parts, shares)) for parts, (_, judge) in judged]

    def _merit(self, fields: Iterable[Field]) -> float:
        """The mean over the folds, each of which has one of the `fields`."""
        judged = zip(fields, self.folds, strict=True)
        merits = [judge.quick(each, self.metric) / self._unit(problem) for each, (problem, judge) in judged]
        return mean(merits or [0.0])

    def _unit(self, problem: Problem) -> float:
        """So that the least gain that counts does not depend on the scale of ratings."""
        return problem.unit if self.metric in ("merit", "rmse") else 1

    def get_extra_state(self) -> list[list[tuple[Setting, float]]]:
        return [list(merits.items()) for merits in self.merits]

    def set_extra_state(self, state: Any) -> None:
        self.merits: list[dict[Setting, float]] = [dict(trials) for trials in state]
        self._pending = (
            (merits, setting)
            for axes, merits in zip(self.families, self.merits, strict=True)
            for setting in climb(axes, merits, self.each)
        )
        self._next = next(self._pending, None)


def fit_choice(method: Method, problem: Problem, choice: Choice) -> CellScorer:
    parts = [_part(method, problem, setting, True).times(setting["share"]) for setting in choice]
    evidence = [
        problem.train.seen(side) | (method.uses_graphs & (graph.sum(1) > graph.diagonal()))
        for side, graph in enumerate(problem.given)
    ]
    tensors = [torch.tensor(each, device=problem.device) for each in evidence]
    if not (scorer := CellScorer.of(sum(parts, Field([])), tensors)).finite:
        raise CrossnetError("the solver diverged; raise method.penalty")
    return scorer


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
    if problem.labels != "positives" or setting.get("loss") == "logistic":
        return fit
    fixed = np.random.default_rng(0).permutation(np.unique(problem.train.index[:, :-1], axis=0))
    rows = fit.rows(fixed.shape[1], problem.tensor(fixed[: max(1, GAUGE_CELLS // problem.shape[-1])].T))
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
