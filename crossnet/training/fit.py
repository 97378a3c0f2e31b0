"""One fit of one network to one split, phase by phase."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
import torch

from crossnet.alignment.aligners import AS_GIVEN, AnchorUse
from crossnet.data.core import Core, training_core
from crossnet.data.side_graphs import with_side_graphs
from crossnet.data.split import Split
from crossnet.errors import CrossnetError
from crossnet.evaluation.evaluator import Metrics
from crossnet.evaluation.metrics import clearly_above
from crossnet.evaluation.pairs import PairEvaluator
from crossnet.evaluation.results import evaluators
from crossnet.models.model import LinkModel
from crossnet.models.sharing import Anchors
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.triples import TripleScorer
from crossnet.training.anchors import doubtful_alignments, earned_inference
from crossnet.training.batches import Batching, Drawer
from crossnet.training.calibration import as_ratings, calibrated
from crossnet.training.checkpoints import Checkpoints
from crossnet.training.data import MultiGraphData
from crossnet.training.learner import Curves, Fitted, Journal, check_stopping_metric
from crossnet.training.module import LinkModule
from crossnet.training.plan import Plan
from crossnet.training.preparation import training_data
from crossnet.training.trainer import check_trainer, run_trainer

SAMPLED_EPOCH = 5  # between validations, an epoch of mini-batches counts as at most this many steps


@dataclass(frozen=True)
class Choice:
    """Attributes: lengths, each phase's steps up to the weights that it kept."""

    lengths: list[int]
    use: AnchorUse


class Fit:
    """Builds the model at once, so that an impossible one is refused before anything is written.

    Args:
        earlier: a fit whose choices are repeated on these links, without validation.
        use: of the anchors; by default, that of `earlier`, or else what validation supports.
    """

    def __init__(
        self, plan: Plan, split: Split, earlier: Fitted | None = None, use: AnchorUse | None = None
    ) -> None:
        if earlier is not None:  # it has a fixed length, and to cut it short would leave no model
            plan = replace(plan, trainer=plan.trainer | {"max_time": None})
        graphs = with_side_graphs(split)
        self.plan, self.split, self.earlier, self.phases = plan, split, earlier, plan.phases(graphs)
        sampled, core = plan.sampled(graphs), training_core(graphs, plan.recipe.trains_newcomers)
        self.evaluators = (
            evaluators(split, "valid", plan.evaluation) if earlier is None and plan.validates else {}
        )
        self._check_evaluators()
        self.doubtful: frozenset[str] = frozenset()
        self.use = use or (earlier.choice.use if earlier else self._vet_anchors(core))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(plan.seed)
            self.model = LinkModel(training_data(core, plan.recipe, self.use, plan.device), plan.recipe)
        for phase in self.phases:
            self.model.check(plan.device, phase.trained)
        sizes = [len(each.train) for each in core.graphs.values()]
        triples = any(each.graph.relations is not None for each in core.graphs.values())
        self.batching = Batching(plan.batch, sizes, triples, sampled, plan.ranks.count)
        steps = plan.steps(self.batching.steps_per_epoch, sampled)
        # The step by which each phase must be over.
        self.ends = (
            [*accumulate(earlier.choice.lengths)]
            if earlier
            else [int(it.until * steps) for it in self.phases]
        )
        check_trainer(plan)

    def check(self, stage: str, journal: Journal) -> None:
        for checkpoints in self._checkpoints(stage, journal):
            if checkpoints.load_newest() and (taken := checkpoints.newest_step()) > self.ends[-1]:
                raise CrossnetError(f"trainer.max_steps: this run has taken {taken} steps already")

    def run(self, stage: str, journal: Journal) -> Fitted:
        """Train, going on from the stage's newest checkpoints if there are any."""
        lengths, seconds, curves = [], list[float](), Curves()
        series, epoch = self._checkpoints(stage, journal), self.batching.steps_per_epoch
        every = self.plan.trainer["check_val_every_n_epoch"] * (
            min(epoch, SAMPLED_EPOCH) if self.batching.sampled else epoch
        )
        for number, phase in enumerate(self.phases):
            module, data = self.phase(number, first_step=len(seconds))
            if checkpoint := series[number].load_newest():
                module.load_state_dict(checkpoint["state_dict"])
                module.on_load_checkpoint(checkpoint)
            del checkpoint
            # A larger trainer.max_steps does not reopen a phase that another has followed.
            if not module.finished and not any(later.newest() for later in series[number + 1 :]):
                run_trainer(module, data, every, series[number], journal, stage, phase.name)
                # Only trainer.max_time ends a fit like this. It may shorten the last phase, but skip none.
                if not module.finished and (phase is not self.phases[-1] or not module.progress.step):
                    advice = f"{journal.resume_command} trainer.max_time=null"
                    raise CrossnetError(f"trainer.max_time ran out too early; to go on: {advice}")
            lengths.append(module.to(self.plan.device).keep_best())
            seconds += module.progress.step_seconds
            for name, points in module.progress.curves.items():
                curves.setdefault(name, []).extend(points)
        scorers = {
            name: self._calibrated(name, it)
            for name, it in self._export(self.phases[-1].trained, True).items()
        }
        if not all(each.finite for each in scorers.values()):
            raise CrossnetError("training diverged; lower optimizer.lr and optimizer.table_lr")
        entities = self.model.data.entities and self.model.data.entities.spread(self.model.data.core.kept)
        figures: Metrics = {"train/best_step": sum(lengths)}
        return Fitted(
            scorers,
            Choice(lengths, self.use),
            seconds,
            curves,
            entities,
            figures=figures,
            dropped=sorted(self.use.dropped),
        )

    def phase(self, number: int, first_step: int = 0) -> tuple[LinkModule, MultiGraphData]:
        """What Lightning fits in one phase, from the weights as they are now."""
        phase, model, batching = self.phases[number], self.model.to(self.plan.device), self.batching
        watched = {name: self.evaluators[name] for name in phase.watched if name in self.evaluators}
        frozen, steps = model.embed(phase.frozen) if phase.frozen else {}, self.ends[number] - first_step
        module = LinkModule(
            model,
            self.plan,
            lambda: self._export(watched),
            watched,
            frozen,
            steps,
            first_step,
            batching.sampled,
        )
        draw = Drawer(model, batching, phase.trained, phase.frozen)
        return module, MultiGraphData(draw, batching.steps_per_epoch, watched, [self.plan.seed, number])

    def clearly_prefers(self, one: Fitted, other: Fitted) -> bool:
        """Whether the validation links of the watched graphs rank clearly better under `one`."""
        watched = {name: self.evaluators[name] for name in self.phases[-1].watched if name in self.evaluators}

        def reciprocal_ranks(fitted: Fitted) -> np.ndarray:
            ranks = [evaluator.headline_ranks(fitted.scorers[name]) for name, evaluator in watched.items()]
            return np.nanmean(1 / np.hstack(ranks), axis=0)

        return self.plan.ranks.agreed(clearly_above(reciprocal_ranks(one), reciprocal_ranks(other)))

    def _export(self, names: Collection[str], final: bool = False) -> dict[str, Scorer]:
        """Those of the graphs that are the user's, and no side graphs."""
        scorers = self.model.export([name for name in names if name in self.split.graphs], final)
        return {name: as_ratings(each, self.split.graphs[name]) for name, each in scorers.items()}

    def _calibrated(self, name: str, scorer: Scorer) -> Scorer:
        if not (isinstance(scorer, TripleScorer) and scorer.weights):
            return scorer
        if self.earlier and isinstance(earlier := self.earlier.scorers[name], TripleScorer):
            return replace(scorer, weights=earlier.weights)
        return (
            calibrated(scorer, it) if isinstance(it := self.evaluators.get(name), PairEvaluator) else scorer
        )

    def _checkpoints(self, stage: str, journal: Journal) -> list[Checkpoints]:
        """For each phase. A refit is named by its lengths, so it never resumes from another's."""
        name = stage if self.earlier is None else "_".join([stage, *map(str, self.ends)])
        return [
            journal.checkpoints(it)
            for it in (*(f"{name}_phase{n}" for n in range(1, len(self.phases))), name)
        ]

    def _vet_anchors(self, core: Core) -> AnchorUse:
        sharing = self.plan.recipe.sharing
        validators = {name: each for name, each in self.evaluators.items() if isinstance(each, PairEvaluator)}
        if not (isinstance(sharing, Anchors) and validators):
            return AS_GIVEN
        if sharing.check:
            self.doubtful = doubtful_alignments(core)
        return earned_inference(sharing, core, validators, self.doubtful)

    def _check_evaluators(self) -> None:
        for evaluator in self.evaluators.values():
            check_stopping_metric(self.plan.stopping.metric, evaluator)
        if self.evaluators and self.evaluators.keys().isdisjoint(watched := self.phases[-1].watched):
            raise CrossnetError(
                f"target: {watched[0]} has no validation links; see `crossnet inspect`, and in a split by "
                "time set an earlier split.valid_from and split.test_from"
            )
