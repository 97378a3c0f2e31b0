"""One fit of one model to one split."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crossnet.data.batch import Batch
from crossnet.data.module import MultiGraphData
from crossnet.data.split import Split
from crossnet.errors import CrossnetError
from crossnet.evaluation.calibration import calibrated
from crossnet.evaluation.metrics import STEADY_LINKS, clearly_above, harmonic_mean
from crossnet.evaluation.results import exams
from crossnet.evaluation.triples import TripleExam
from crossnet.models.matching import AS_GIVEN, AnchorUse, Ties
from crossnet.models.sharing import Anchors
from crossnet.ops.dgl import load_dgl
from crossnet.ops.neighbours import NEEDED_BY
from crossnet.runs.folder import RunFolder
from crossnet.training.anchors import doubtful_alignments, earned_inference
from crossnet.training.checkpoints import Checkpoints
from crossnet.training.module import CrossnetModule
from crossnet.training.plan import Plan
from crossnet.training.tracking import Tracker
from crossnet.training.trainer import Driver

RESCORED_LINKS = 500  # of each graph, in a validation by a scorer that takes one pair at a time
SAMPLED_EPOCH = 5  # between validations, an epoch of mini-batches counts as at most this many steps


@dataclass(frozen=True)
class Outcome:
    """Attributes: lengths, each phase's steps up to the weights kept; steps, all that were taken."""

    scorers: dict[str, Any]
    lengths: list[int]
    steps: int
    step_seconds: list[float]
    use: AnchorUse
    ties: Ties | None


class Fit:
    """Builds the model at once, so that an impossible one is refused before anything is written.

    Args:
        earlier: a fit whose choices are repeated on these links, without validation.
        use: of the anchors; by default, that of `earlier`, or else what validation supports.
    """

    def __init__(
        self, plan: Plan, split: Split, earlier: Outcome | None = None, use: AnchorUse | None = None
    ) -> None:
        if earlier is not None:  # it has a fixed length, and to cut it short would leave no model
            plan = replace(plan, trainer=plan.trainer | {"max_time": None})
        self.plan, self.phases, self.earlier = plan, plan.phases(split), earlier
        if sampled := plan.sampled(split):
            load_dgl(NEEDED_BY, "set batch.sample=false")
        batch = Batch.of(split, plan.batch, sampled, plan.ranks.count, plan.recipe.trains_newcomers)
        self.data = MultiGraphData(batch.to(plan.device))
        self.exams = exams(split, "valid", plan.evaluation) if earlier is None and plan.validates else {}
        self._check_exams()
        self.doubtful: frozenset[str] = frozenset()
        self.use = use or (earlier.use if earlier else self._vet_anchors())
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(plan.seed)
            task = plan.recipe.task(self.data.batch, plan.recipe, self.use)
        for phase in self.phases:
            task.check(plan.device, phase.trained)
        self.notes: list[str] = []
        if sampled:
            self.notes.append(f"training in mini-batches of {plan.batch.links:,} links for each graph")
        epoch = self.data.batch.steps_per_epoch
        steps = plan.steps(epoch, sampled)
        ends = list(
            accumulate(earlier.lengths) if earlier else (int(phase.until * steps) for phase in self.phases)
        )
        self.module = CrossnetModule(
            task, self.phases, ends, self._validate, plan.optimizer, plan.stopping, plan.seed, plan.ranks
        )
        every = plan.trainer["check_val_every_n_epoch"] * (min(epoch, SAMPLED_EPOCH) if sampled else epoch)
        self.driver = Driver(plan, self.module, self.data, every if self.exams else None)

    def restore(self, stage: str, folder: Path) -> Checkpoints:
        # A refit is named by its lengths, so that it never resumes from a refit of other lengths.
        name = stage if self.earlier is None else "_".join([stage, *map(str, self.module.ends)])
        return self.driver.restore(name, folder)

    def run(self, stage: str, folder: Path, tracker: Tracker) -> Outcome:
        """Train, going on from the newest checkpoint in `folder` if there is one."""
        module, plan = self.module, self.plan
        self.driver.run(stage, self.restore(stage, folder), tracker)
        # Only trainer.max_time ends a fit early like this. It may shorten a search, but not skip a part.
        if not module.finished and (module.phase is not self.phases[-1] or not module.progress.step):
            raise CrossnetError(
                "trainer.max_time ran out too early; to go on: "
                f"{RunFolder(folder.parent).resume_command()} trainer.max_time=null"
            )
        lengths = [*module.progress.lengths, module.to(plan.device).keep_best(self.data.batch)]
        scorers = module.task.export(self.data.batch, self.phases[-1].trained)
        for name, scorer in module.task.with_rules(self.data.batch, scorers).items():
            if self.earlier is not None:
                scorer = replace(scorer, mix=self.earlier.scorers[name].mix)
            elif isinstance(exam := self.exams.get(name), TripleExam):
                scorer = calibrated(scorer, exam)
            scorers[name] = scorer
        if ties := module.task.answering_ties:
            ties = ties.spread(self.data.batch.kept)
        return Outcome(scorers, lengths, module.progress.step, module.progress.step_seconds, self.use, ties)

    def clearly_prefers(self, one: Outcome, other: Outcome) -> bool:
        """Whether the validation links of the watched graphs rank clearly better under `one`."""
        judges = {name: self.exams[name] for name in self.phases[-1].watched if name in self.exams}

        def reciprocal_ranks(outcome: Outcome) -> np.ndarray:
            ranks = [exam.headline_ranks(outcome.scorers[name]) for name, exam in judges.items()]
            return np.nanmean(1 / np.hstack(ranks), axis=0)

        return self.plan.ranks.agreed(clearly_above(reciprocal_ranks(one), reciprocal_ranks(other)))

    def _vet_anchors(self) -> AnchorUse:
        sharing, batch = self.plan.recipe.sharing, self.data.batch
        if not (isinstance(sharing, Anchors) and self.exams):
            return AS_GIVEN
        if sharing.check:
            self.doubtful = doubtful_alignments(batch)
        return earned_inference(sharing, batch, self.exams, self.doubtful)

    def _check_exams(self) -> None:
        metric, watched = self.plan.stopping.metric, self.phases[-1].watched
        if metric != "mrr" and any(isinstance(exam, TripleExam) for exam in self.exams.values()):
            raise CrossnetError(f"stopping.metric: triples have no {metric}; use mrr")
        if metric not in ("auc", "ap", "mrr"):
            raise CrossnetError(f"stopping.metric: {metric} is for bipartite data; use auc, ap or mrr")
        if self.exams and self.exams.keys().isdisjoint(watched):
            raise CrossnetError(
                f"target: {watched[0]} has no validation links; see `crossnet inspect`, and in a split by "
                "time set an earlier split.valid_from and split.test_from"
            )

    def _validate(self, scorers: dict[str, Any]) -> dict[str, float]:
        metric, most = self.plan.stopping.metric, RESCORED_LINKS if self.plan.recipe.structural else None
        values = {
            name: self.exams[name].quick(scorer, metric, most)
            for name, scorer in scorers.items()
            if name in self.exams
        }
        # The metric of a handful of links is noise, which must not choose the other graphs' checkpoint.
        steady = [value for name, value in values.items() if self.exams[name].headline.sum() >= STEADY_LINKS]
        return self.plan.ranks.agreed(
            values and {**values, "overall": harmonic_mean(steady or values.values())}
        )
