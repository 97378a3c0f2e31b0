"""One fit of one network to one split, phase by phase."""

import gc
import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np
import torch

from crossnet.alignment.aligners import AS_GIVEN, AnchorUse
from crossnet.data.core import Core, training_core
from crossnet.data.side_graphs import with_side_graphs
from crossnet.data.split import Split
from crossnet.errors import CrossnetError
from crossnet.evaluation.evaluator import Evaluator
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
from crossnet.training.data import MultiGraphData
from crossnet.training.hedging import Hedges, choose_hedges
from crossnet.training.learner import Fitted, Journal, check_stopping_metric, progress_bar
from crossnet.training.module import LinkModule, Progress
from crossnet.training.plan import Plan
from crossnet.training.preparation import training_data
from crossnet.training.trainer import check_trainer, run_trainer


@dataclass(frozen=True)
class Choice:
    """Attributes: lengths, each phase's steps up to the weights that it kept."""

    lengths: list[int]
    use: AnchorUse
    hedges: Hedges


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
            plan = replace(plan, most_seconds=math.inf)
        graphs = with_side_graphs(split)
        self.plan, self.split, self.earlier, self.phases = plan, split, earlier, plan.phases(graphs)
        sampled, core = plan.sampled(graphs), training_core(graphs, plan.recipe.trains_newcomers)
        validates = earlier is None and plan.validates
        self.evaluators = evaluators(split, "valid", plan.evaluation) if validates else {}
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
        # The step by which each phase must be over.
        self.ends = [int(phase.until * self.batching.most_steps(plan)) for phase in self.phases]
        if earlier is not None:
            self.ends = list(accumulate(earlier.choice.lengths))
        check_trainer(plan)

    def run(self, stage: str, journal: Journal) -> Fitted:
        """Train, going on from the stage's newest checkpoints if there are any."""
        progress, lengths = Progress(), []
        for number in range(len(self.phases)):
            progress, length = self._train(number, progress, stage, journal)
            lengths.append(length)
            if self.batching.sampled:  # the Trainer's cycles hold gigabytes of the optimiser's state
                gc.collect()
        # Side graphs are trained too, but are not the user's to ask about.
        names = [name for name in self.phases[-1].trained if name in self.split.graphs]
        hedges = (
            self.earlier.choice.hedges if self.earlier else choose_hedges(self.model, names, self.evaluators)
        )
        trusts: dict[str, float] = {}
        for peers in self.model.rankers:
            if hedge := hedges.get(peers):
                self.model.calibrate(peers, hedge)
            trusts |= {
                f"train/{name}/trust": hedge.trust if hedge else 1.0 for name in peers if name in names
            }
        entities = self.model.data.entities
        return Fitted(
            self._scorers(names),
            Choice(lengths, self.use, hedges),
            progress.step_seconds,
            progress.curves,
            entities and entities.spread(self.model.data.core.kept),
            figures={"train/best_step": sum(lengths)} | trusts,
            dropped=sorted(self.use.dropped),
        )

    def phase(self, number: int) -> tuple[LinkModule, MultiGraphData]:
        """What Lightning fits in one phase, from the weights as they are now."""
        phase, model = self.phases[number], self.model.to(self.plan.device)
        frozen = model.embed(phase.frozen) if phase.frozen else {}
        draw = Drawer(model, self.batching, phase.trained, phase.frozen)
        data = MultiGraphData(draw, self._watched(number), [self.plan.seed, number])
        return LinkModule(model, self.plan, frozen, self.ends[number]), data

    def clearly_prefers(self, one: Fitted, other: Fitted) -> bool:
        """Whether the validation links of the watched graphs rank clearly better under `one`."""

        def reciprocal_ranks(fitted: Fitted) -> np.ndarray:
            ranks = [each.headline_ranks(fitted.scorers[name]) for name, each in self._watched(-1).items()]
            return np.nanmean(1 / np.hstack(ranks), axis=0)

        return self.plan.ranks.agreed(clearly_above(reciprocal_ranks(one), reciprocal_ranks(other)))

    def _train(self, number: int, before: Progress, stage: str, journal: Journal) -> tuple[Progress, int]:
        """Take the model through a phase. Returns the next one's start, and the steps to the kept weights."""
        # A refit is named by its lengths, so it never resumes from another's.
        name = stage if self.earlier is None else "_".join([stage, *map(str, self.ends)])
        checkpoints, *later = journal.checkpoints(name, len(self.phases))[number:]
        module, data = self.phase(number)
        module.progress = before
        module.restore(checkpoints.load_newest())
        # A larger trainer.max_steps does not reopen a phase that another has followed.
        followed = any(each.newest() for each in later)
        if not (followed or module.finished or module.out_of_time):
            label = self.phases[number].name if stage == "train" else stage
            with progress_bar(self.plan, label, module.total_step, module.last_step, "step") as bar:
                run_trainer(module, data, checkpoints, partial(journal.log, stage), bar)
        # trainer.max_time may shorten the last phase, but skip none.
        if not (followed or module.finished) and (later or not module.progress.step):
            advice = f"{journal.resume_command} trainer.max_time=null"
            raise CrossnetError(f"trainer.max_time ran out too early; to go on: {advice}")
        return module.progress.into_next_phase(), module.to(self.plan.device).keep_best(data.evaluators)

    def _watched(self, number: int) -> dict[str, Evaluator]:
        return {
            name: self.evaluators[name] for name in self.phases[number].watched if name in self.evaluators
        }

    def _scorers(self, names: list[str]) -> dict[str, Scorer]:
        scorers = {name: self._calibrated(name, it) for name, it in self.model.export(names, True).items()}
        if not all(each.finite for each in scorers.values()):
            raise CrossnetError("training diverged; lower optimizer.lr and optimizer.table_lr")
        return scorers

    def _calibrated(self, name: str, scorer: Scorer) -> Scorer:
        if type(scorer) is not TripleScorer or not scorer.weights:
            return as_ratings(scorer, self.split.graphs[name])
        if self.earlier and isinstance(earlier := self.earlier.scorers[name], TripleScorer):
            return replace(scorer, weights=earlier.weights)
        evaluator = self.evaluators.get(name)
        return calibrated(scorer, evaluator) if isinstance(evaluator, PairEvaluator) else scorer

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
        if self.evaluators and not self._watched(-1):
            raise CrossnetError(
                f"target: {self.phases[-1].watched[0]} has no validation links; see `crossnet inspect`, and "
                "in a split by time set an earlier split.valid_from and split.test_from"
            )
