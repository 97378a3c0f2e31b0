"""Learners turn a split into scorers: by gradient steps, or by a search over closed forms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from crossnet.alignment.entities import Entities
from crossnet.data.split import Split
from crossnet.errors import CrossnetError
from crossnet.evaluation.evaluator import Evaluator, Metrics
from crossnet.scoring.scorer import Scorer
from crossnet.training.checkpoints import Checkpoints
from crossnet.training.plan import Plan

Curves = dict[str, list[tuple[int, float]]]


@dataclass(frozen=True)
class Journal:
    """Where fits keep their checkpoints, and log their steps.

    Attributes:
        inherited: the checkpoints of a run that is being extended, which are only read.
        log: takes a stage, a step, and values by name.
    """

    folder: Path
    inherited: Path | None = None
    log: Callable[[str, int, Mapping[str, float]], None] = lambda *_: None
    resume_command: str = "crossnet resume"

    def checkpoints(self, stage: str, phases: int = 1) -> list[Checkpoints]:
        """For each phase of the stage. The last has its plain name."""
        names = [*(f"{stage}_phase{number}" for number in range(1, phases)), stage]
        return [Checkpoints(self.folder, name, self.inherited) for name in names]


@dataclass(frozen=True, eq=False)
class Fitted:
    """What one fit leaves.

    Attributes:
        choice: what validation chose, for `refit` to repeat.
        validation: `valid/…` metrics, from a learner that cross-validates and then fits all training links.
            The scorers of any other have not seen the validation links.
        figures: further metrics. chosen, dropped: settings and alignments, as `Run` has them.
    """

    scorers: dict[str, Scorer]
    choice: Any
    step_seconds: list[float] = field(default_factory=list)
    curves: Curves = field(default_factory=dict)
    entities: Entities | None = None
    validation: Metrics | None = None
    figures: Metrics = field(default_factory=dict)
    chosen: list[dict[str, Any]] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)


class Learner(ABC):
    """Built as `Learner(plan, split)`, which refuses an impossible job before anything is written.

    Attributes:
        headline: the graphs behind the overall metrics.
        most_steps, phases: those that `fit` may take, and how many series of checkpoints it leaves.
    """

    split: Split
    headline: tuple[str, ...]
    most_steps: int
    phases = 1
    notes: list[str]

    def check(self, stage: str, journal: Journal) -> None:
        """Refuse checkpoints from which `fit` could not go on."""
        for checkpoints in journal.checkpoints(stage, self.phases):
            if checkpoints.load_newest() and (taken := checkpoints.newest_step()) > self.most_steps:
                raise CrossnetError(f"trainer.max_steps: this run has taken {taken} steps already")

    @abstractmethod
    def fit(self, stage: str, journal: Journal) -> Fitted:
        """Make every choice on validation links, going on from the stage's checkpoints."""

    @abstractmethod
    def refit(self, split: Split, earlier: Fitted, stage: str, journal: Journal) -> Fitted:
        """Repeat an `earlier` fit's choices on other training links."""

    @abstractmethod
    def control(self, fitted: Fitted) -> Learner | None:
        """The same model without transfer; None if this one borrowed nothing."""


@contextmanager
def progress_bar(plan: Plan, label: str, done: int, total: int, unit: str) -> Iterator[tqdm]:
    hidden = not plan.trainer["enable_progress_bar"] or plan.ranks.rank > 0
    with tqdm(desc=label, total=total, initial=done, unit=unit, disable=hidden, mininterval=0.5) as bar:
        yield bar
        bar.total = bar.n  # an early stop is not an unfinished job


def show_best(bar: tqdm, metric: str, merit: float) -> None:
    bar.set_postfix_str(f"best valid {metric} {-merit if metric == 'rmse' else merit:.4f}", False)


def check_stopping_metric(metric: str, evaluator: Evaluator) -> None:
    if metric not in evaluator.stopping_metrics:
        advice = ", or give dataset.values=ratings" * (metric == "rmse" and evaluator.train.graded)
        choices = ", ".join(evaluator.stopping_metrics)
        raise CrossnetError(f"stopping.metric: this data has no {metric}; use {choices}{advice}")
