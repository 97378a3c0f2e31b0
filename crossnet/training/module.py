"""The one LightningModule: it takes a model through one phase of a strategy."""

import copy
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from crossnet.errors import CrossnetError
from crossnet.evaluation.evaluator import Evaluator
from crossnet.evaluation.metrics import harmonic_mean
from crossnet.models.model import LinkModel
from crossnet.models.table import Table
from crossnet.models.tensors import Batch
from crossnet.scoring.scorer import Scorer
from crossnet.training.calibration import as_ratings
from crossnet.training.learner import Curves
from crossnet.training.optimizers import Adagrad, RowAdam, clip_gradients
from crossnet.training.plan import Plan

PASSES = 5  # over its examples, before which a ranker with times is not judged
NOISE = 0.1  # roughly, of the change in one link's merit between two validations
RESCORED_LINKS = 500  # of each graph, in a validation by a scorer that takes one pair at a time


@dataclass
class Progress:
    """All that a resumed phase needs besides weights and optimiser state, as plain values and tensors.

    Attributes:
        stale: validations since the last real gain, which set `mark`.
        seconds, step_seconds, curves: of the earlier phases too.
    """

    step: int = 0
    best: dict[str, Tensor] | None = None
    best_step: int = 0
    validated_step: int = 0
    best_value: float = -math.inf
    mark: float = -math.inf
    stale: int = 0
    stopped_early: bool = False
    seconds: float = 0.0
    step_seconds: list[float] = field(default_factory=list)
    curves: Curves = field(default_factory=dict)

    def into_next_phase(self) -> Progress:
        return Progress(seconds=self.seconds, step_seconds=self.step_seconds, curves=self.curves)


class LinkModule(LightningModule):
    """Trains on batches, keeps the best weights, and stops when validation no longer improves.

    Args:
        frozen: fixed (n, d) vectors of other graphs, to which the trained ones are still aligned.
        last_step: by which the phase must be over, among the steps of all phases.
    """

    def __init__(self, model: LinkModel, plan: Plan, frozen: Mapping[str, Tensor], last_step: int) -> None:
        super().__init__()
        self.model, self.plan, self.frozen, self.last_step = model, plan, frozen, last_step
        self.tables = list(dict.fromkeys(each.weight for each in model.modules() if isinstance(each, Table)))
        names = self.named_parameters(remove_duplicate=False)
        # `Ranks.average` sees to the tables, and DDP refuses a model that leaves it no other weight.
        self.token = torch.nn.Parameter(torch.zeros(()), requires_grad=plan.ranks.count > 1)
        self._ddp_params_and_buffers_to_ignore = [name for name, it in names if it in set(self.tables)]
        self.progress, self._sampled = Progress(), False
        self._scorers: Mapping[str, Scorer] = {}
        self._values: dict[Evaluator, float] = {}

    @property
    def total_step(self) -> int:
        return len(self.progress.step_seconds)

    @property
    def steps_left(self) -> int:
        return self.last_step - self.total_step

    @property
    def finished(self) -> bool:
        return self.progress.stopped_early or self.steps_left <= 0

    @property
    def out_of_time(self) -> bool:
        return self.progress.seconds >= self.plan.most_seconds

    def restore(self, checkpoint: dict[str, Any] | None) -> None:
        """Without a Trainer, which a finished phase does not need."""
        if checkpoint:
            self.load_state_dict(checkpoint["state_dict"])
            self.on_load_checkpoint(checkpoint)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings = self.plan.optimizer
        tables = list(dict.fromkeys(inputs.table.weight for inputs in self.model.inputs.values()))
        rest = [weight for weight in self.model.parameters() if all(weight is not table for table in tables)]
        groups = [
            {"params": tables, "lr": settings.table_lr, "weight_decay": settings.table_decay},
            {"params": rest, "lr": settings.lr, "weight_decay": 0.0},
        ]
        return RowAdam(groups) if settings.method == "adam" else Adagrad(groups)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        self._sampled = any(graph.nodes is not None for graph in batch.encoded.values())
        losses = self.model.losses(batch, self.frozen)
        self.log_dict({f"loss/{name}": loss for name, loss in losses.items()}, batch_size=1)
        return losses["total"] + 0 * self.token if self.plan.ranks.count > 1 else losses["total"]

    def on_after_backward(self) -> None:
        self.plan.ranks.average(self.tables)  # before float16's check for overflow, so that all skip alike
        if self.plan.optimizer.method == "adam" and not self._sampled:  # or only the used rows move
            for weight in self.tables:
                if weight.grad is not None and weight.grad.is_sparse:
                    weight.grad = weight.grad.to_dense()

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        if gradient_clip_val and gradient_clip_val > 0:
            clip_gradients(self.model.parameters(), gradient_clip_val, gradient_clip_algorithm == "value")

    def count_step(self, loss: float, seconds: float) -> None:
        self.progress.step += 1
        self.progress.step_seconds.append(seconds)
        self._record({"loss/total": loss})

    def on_validation_epoch_start(self) -> None:
        self._begin_validation(self.trainer.datamodule.evaluators)  # type: ignore[attr-defined]

    def validation_step(self, evaluator: Evaluator, batch_idx: int = 0) -> None:
        most = RESCORED_LINKS if self.plan.recipe.scores_pair_by_pair or self.model.rankers else None
        with torch.autocast(self.device.type, enabled=False):
            scorer = as_ratings(self._scorers[evaluator.graph.name], evaluator.own)
            self._values[evaluator] = evaluator.quick(scorer, self.plan.stopping.metric, most)

    def on_validation_epoch_end(self) -> None:
        if self.trainer.sanity_checking:
            return
        progress, stopping, values = self.progress, self.plan.stopping, self._keep_if_best()
        sign = -1 if stopping.metric == "rmse" else 1
        logged = {f"valid/{name}/{stopping.metric}": sign * value for name, value in values.items()}
        self.log_dict(logged)
        self._record(logged)
        progress.stale += 1
        if values["overall"] > progress.mark + self._least_gain(stopping.min_gain):
            progress.mark, progress.stale = values["overall"], 0
        if stopping.patience is not None and progress.stale >= stopping.patience:
            progress.stopped_early = self.trainer.should_stop = True

    def check_finite(self) -> None:
        losses = self.progress.curves.get("loss/total")
        if losses and not math.isfinite(losses[-1][1]):
            raise CrossnetError(
                f"training diverged by step {self.total_step}; lower optimizer.lr and optimizer.table_lr"
            )

    def keep_best(self, evaluators: Mapping[str, Evaluator]) -> int:
        """Go back to the best weights, if the phase was ever validated; return the steps that they took."""
        progress = self.progress
        if progress.best is None:
            return progress.step
        if progress.step > progress.validated_step:
            self._begin_validation(evaluators)
            for evaluator in evaluators.values():
                self.validation_step(evaluator)
            self._keep_if_best()
        self.model.load_state_dict(progress.best)
        return progress.best_step

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["progress"] = vars(self.progress)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.progress = Progress(**checkpoint["progress"])

    def _begin_validation(self, graphs: Collection[str]) -> None:
        self.check_finite()
        with torch.autocast(self.device.type, enabled=False):  # as the final scorers are evaluated
            self._scorers, self._values = self.model.export(graphs, False), {}

    def _least_gain(self, usual: float) -> float:
        """A ranker with times gains too slowly for validation to see, and must not chase its noise."""
        if not (timed := [peers for peers, ranker in self.model.rankers.items() if ranker.timed]):
            return usual
        for peers in timed:
            drawn = len(peers) * self.model.examples_per_step(peers[0])
            if self.progress.step * drawn <= PASSES * self.model.rankers[peers].size:
                return -math.inf
        return max(usual, NOISE / sum(int(each.headline.sum()) for each in self._values) ** 0.5)

    def _keep_if_best(self) -> dict[str, float]:
        """Returns each graph's value, and "overall"."""
        steady = [value for it, value in self._values.items() if it.steady]
        values = {it.graph.name: value for it, value in self._values.items()}
        values = self.plan.ranks.agreed(values | {"overall": harmonic_mean(steady or values.values())})
        progress, self._scorers = self.progress, {}
        progress.validated_step = progress.step
        if values["overall"] >= progress.best_value + self._least_gain(0):  # of equals, the longer trained
            progress.best = None  # so that two copies never stand side by side
            progress.best = copy.deepcopy(self.model.state_dict())  # which copies a shared weight once
            progress.best_step, progress.best_value = progress.step, values["overall"]
        return values

    def _record(self, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self.progress.curves.setdefault(name, []).append((self.total_step, value))
