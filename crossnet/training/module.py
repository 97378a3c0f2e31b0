"""The one LightningModule: it takes a task through the phases of a strategy."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from crossnet.bounds import Count, NonNegative, Positive
from crossnet.data.batch import Batch
from crossnet.errors import CrossnetError
from crossnet.models.table import Table
from crossnet.models.task import LinkTask
from crossnet.runs.curves import Curves
from crossnet.training.optimizers import Adagrad, RowAdam, clip_gradients
from crossnet.training.ranks import Ranks
from crossnet.training.strategies import Phase

ALONE = Ranks()


@dataclass(frozen=True)
class OptimizerSettings:
    """See conf/config.yaml."""

    method: Literal["adam", "adagrad"]
    lr: Positive
    table_lr: Positive
    table_decay: NonNegative

    def __post_init__(self) -> None:
        if self.table_decay and self.method != "adam":
            raise CrossnetError("optimizer.table_decay needs optimizer.method=adam")


@dataclass(frozen=True)
class StoppingSettings:
    """See conf/config.yaml."""

    metric: Literal["auc", "ap", "mrr", "merit", "map", "ndcg@3", "ndcg@10", "rmse"]
    patience: Count | None
    min_gain: NonNegative
    epochs: Count


@dataclass
class Progress:
    """All that a resumed run needs besides weights and optimiser state, as plain values and tensors.

    Attributes:
        lengths: for each finished phase, the steps up to the weights that it kept.
        stale: validations since the last real gain, which set `mark`.
    """

    step: int = 0
    phase_start: int = 0
    lengths: list[int] = field(default_factory=list)
    frozen: dict[str, Tensor] = field(default_factory=dict)
    best: dict[str, Tensor] | None = None
    best_step: int = 0
    validated_step: int = 0
    best_value: float = -1.0
    mark: float = -1.0
    stale: int = 0
    stopped_early: bool = False
    step_seconds: list[float] = field(default_factory=list)
    curves: Curves = field(default_factory=dict)


class CrossnetModule(LightningModule):
    """Fits a task, keeps each phase's best weights, and moves on when validation stops improving.

    A solver's `Tuning` has no parameters: each step is one of its trials, under manual optimisation.

    Args:
        ends: for each phase, the step by which it must be over.
        validate: scorers → each graph's validation metric, and "overall". Empty if there are no such links.
    """

    def __init__(
        self,
        task: Any,  # a LinkTask or a Tuning
        phases: Sequence[Phase],
        ends: Sequence[int],
        validate: Callable[[dict[str, Any]], dict[str, float]],
        optimizer: OptimizerSettings,
        stopping: StoppingSettings,
        seed: int,
        ranks: Ranks = ALONE,
    ) -> None:
        super().__init__()
        self.task, self.phases, self.ends, self.validate = task, phases, ends, validate
        self.optimizer_settings, self.stopping, self.seed = optimizer, stopping, seed
        self.automatic_optimization = isinstance(task, LinkTask)
        self.ranks, self.sampled = ranks, False
        self.tables = list(dict.fromkeys(each.weight for each in task.modules() if isinstance(each, Table)))
        names = self.named_parameters(remove_duplicate=False)
        # `Ranks.average` sees to the tables, and DDP refuses a model that leaves it no other weight.
        self.token = torch.nn.Parameter(torch.zeros(()), requires_grad=ranks.count > 1)
        self._ddp_params_and_buffers_to_ignore = [
            name for name, each in names if any(each is it for it in self.tables)
        ]
        self.progress = Progress()
        self.latest: dict[str, Any] = {}

    @property
    def phase(self) -> Phase:
        return self.phases[len(self.progress.lengths)]

    @property
    def finished(self) -> bool:
        return self.progress.stopped_early or self.progress.step >= self.ends[-1]

    def configure_optimizers(self) -> torch.optim.Optimizer | None:
        if not self.automatic_optimization:
            return None
        settings = self.optimizer_settings
        tables = list(dict.fromkeys(inputs.table.weight for inputs in self.task.inputs.values()))
        rest = [weight for weight in self.task.parameters() if all(weight is not table for table in tables)]
        groups = [
            {"params": tables, "lr": settings.table_lr, "weight_decay": settings.table_decay},
            {"params": rest, "lr": settings.lr, "weight_decay": 0.0},
        ]
        if settings.method == "adam":
            return RowAdam(groups)
        return Adagrad(groups)

    def on_after_backward(self) -> None:
        self.ranks.average(self.tables)  # before float16's check for overflow, so that all skip alike
        if self.optimizer_settings.method == "adam" and not self.sampled:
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
            clip_gradients(self.task.parameters(), gradient_clip_val, gradient_clip_algorithm == "value")

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        while self.phase is not self.phases[-1] and self._phase_is_over():
            self._begin_next_phase(batch)
        # A step's randomness depends on its number alone, so a resumed run needs no saved generator.
        place = [self.seed, len(self.progress.lengths), self.progress.step - self.progress.phase_start]
        self.sampled = batch.sampling is not None
        seed = int(np.random.SeedSequence([*place, self.ranks.rank]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor | None:
        progress = self.progress
        if not self.automatic_optimization:
            self.latest = {f"valid/overall/{self.stopping.metric}": (merit := self.task.step())}
            progress.best_value = max(progress.best_value, merit) if progress.step else merit
            progress.stopped_early = self.trainer.should_stop = self.task.done
            return None
        turn = (progress.step - progress.phase_start) * self.ranks.count + self.ranks.rank
        losses = self.task.losses(batch, self.phase.trained, progress.frozen, turn)
        self.latest = {f"loss/{name}": loss.detach() for name, loss in losses.items()}
        return losses["total"] + 0 * self.token if self.ranks.count > 1 else losses["total"]

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        self.progress.step += 1
        self._record("loss/total" if self.automatic_optimization else "valid/")

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        progress = self.progress
        self.check_finite()
        if self.trainer.sanity_checking or not (values := self._keep_if_best(batch)):
            return
        self.latest |= {f"valid/{name}/{self.stopping.metric}": value for name, value in values.items()}
        self._record("valid/")
        value = values["overall"]
        progress.stale += 1
        if value > progress.mark + self.stopping.min_gain:
            progress.mark, progress.stale = value, 0
        if self._is_stale() and self.phase is self.phases[-1]:
            progress.stopped_early = self.trainer.should_stop = True

    def check_finite(self) -> None:
        if not torch.as_tensor(self.latest.get("loss/total", 0.0)).isfinite():
            raise CrossnetError(
                f"training diverged by step {self.progress.step}; lower optimizer.lr and optimizer.table_lr"
            )

    def keep_best(self, batch: Batch) -> int:
        """Go back to the phase's best weights, if it was ever validated; return the steps they took."""
        progress = self.progress
        if progress.best is None:
            return progress.step - progress.phase_start
        if progress.step > progress.validated_step:
            self._keep_if_best(batch)
        self.task.load_state_dict(progress.best)
        return progress.best_step - progress.phase_start

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["progress"] = vars(self.progress)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.progress = Progress(**checkpoint["progress"])

    def on_train_start(self) -> None:
        self.progress.frozen = {name: each.to(self.device) for name, each in self.progress.frozen.items()}

    def _keep_if_best(self, batch: Batch) -> dict[str, float]:
        with torch.autocast(self.device.type, enabled=False):  # as the final scorers are judged
            progress, values = self.progress, self.validate(self.task.export(batch, self.phase.watched))
        progress.validated_step = progress.step
        if values and values["overall"] >= progress.best_value:  # of equals, the longer trained
            progress.best = None  # so that two copies never stand side by side
            progress.best = copy.deepcopy(self.task.state_dict())  # which copies a shared weight once
            progress.best_step, progress.best_value = progress.step, values["overall"]
        return values

    def _record(self, prefix: str) -> None:
        for name, value in self.latest.items():
            if name.startswith(prefix):
                self.progress.curves.setdefault(name, []).append((self.progress.step, float(value)))

    def _is_stale(self) -> bool:
        return self.stopping.patience is not None and self.progress.stale >= self.stopping.patience

    def _phase_is_over(self) -> bool:
        return self._is_stale() or self.progress.step >= self.ends[len(self.progress.lengths)]

    def _begin_next_phase(self, batch: Batch) -> None:
        old = self.progress
        lengths = [*old.lengths, self.keep_best(batch)]
        self.progress = Progress(
            old.step, old.step, lengths, step_seconds=old.step_seconds, curves=old.curves
        )
        self.progress.frozen = self.task.embed(batch, self.phase.frozen)
        self.trainer.optimizers[0].state.clear()
