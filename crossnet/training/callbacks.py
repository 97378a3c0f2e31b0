"""What happens beside Lightning's steps: the progress bar, the log, and saving."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import TorchCheckpointIO
from tqdm import tqdm

from crossnet.errors import Stopped
from crossnet.training.checkpoints import Checkpoints
from crossnet.training.data import MultiGraphData
from crossnet.training.module import LinkModule


class StepLogger(Logger):
    """Passes on what the module logs, under its step among all phases."""

    name, version = "crossnet", 0

    def __init__(self, module: LinkModule, log: Callable[[int, Mapping[str, float]], None]) -> None:
        super().__init__()
        self.module, self.log = module, log

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.log(self.module.total_step, {name: value for name, value in metrics.items() if name != "epoch"})

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The run's config has them."""


class Reporting(Callback):
    """Times each step, from the drawing of its batch, and moves the progress bar."""

    def __init__(self, module: LinkModule, data: MultiGraphData, stage: str, label: str, show: bool) -> None:
        self.module, self.data, self.stage = module, data, stage
        self.bar = tqdm(
            desc=label,
            total=module.steps,
            initial=module.progress.step,
            unit="step",
            disable=not show,
            mininterval=0.5,
        )

    def on_train_batch_end(self, trainer: Trainer, _: Any, outputs: Any, *__: Any) -> None:
        if self.module.device.type == "cuda":
            torch.cuda.synchronize()
        self.module.count_step(float(outputs["loss"]), time.perf_counter() - self.data.step_began)
        self.bar.update()

    def on_validation_end(self, *_: Any) -> None:
        metric, best = self.module.plan.stopping.metric, self.module.progress.best_value
        self.bar.set_postfix_str(f"best valid {metric} {-best if metric == 'rmse' else best:.4f}", False)

    def on_train_end(self, *_: Any) -> None:
        self.bar.total = self.bar.n  # an early stop is not an unfinished job
        self.bar.close()

    def on_exception(self, *_: Any) -> None:
        self.bar.close()


class CheckpointFiles(TorchCheckpointIO):
    def __init__(self, checkpoints: Checkpoints) -> None:
        self.checkpoints = checkpoints

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        self.checkpoints.save(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self.checkpoints.load_newest() or {}


class Saving(Callback):
    """Saves after a step and its validation: at intervals, at the end, and before stopping for a signal.

    Args:
        validate_every: the steps between validations; None for no validation.
    """

    def __init__(self, module: LinkModule, checkpoints: Checkpoints, validate_every: int | None) -> None:
        self.module, self.checkpoints, self.validate_every = module, checkpoints, validate_every
        self.saved_at, self.saved_step = time.monotonic(), module.progress.step
        self.signal: int | None = None

    @contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """Let the current step finish after Ctrl-C or SIGTERM. A second Ctrl-C does not wait."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = {number: signal.signal(number, self._receive) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if self.signal:
            raise Stopped(self.signal)

    def on_train_start(self, *_: Any) -> None:
        # Lightning has just added a handler, which could end the fit between two steps without saving.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._receive)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if not self.validate_every or self.module.progress.step % self.validate_every:
            self._between_steps(trainer)

    def on_validation_end(self, trainer: Trainer, *_: Any) -> None:
        if not trainer.sanity_checking:
            self._between_steps(trainer)

    def on_train_end(self, trainer: Trainer, *_: Any) -> None:
        if self.saved_step < self.module.progress.step:  # as after trainer.max_time
            self._save(trainer)

    def on_exception(self, trainer: Trainer, _: Any, exception: BaseException) -> None:
        # Lightning answers SIGTERM by exiting with status 0 at a point of its own, if it gets there first.
        if isinstance(exception, SystemExit) and self.signal:
            raise Stopped(self.signal) from None

    def _between_steps(self, trainer: Trainer) -> None:
        # Where there are several processes, all must save and stop together.
        due = time.monotonic() - self.saved_at >= self.module.plan.checkpoint_seconds
        stop, due = (
            trainer.strategy.reduce_boolean_decision(each, all=False) for each in (bool(self.signal), due)
        )
        if stop or due or self.module.finished:
            self._save(trainer)
        if stop:
            raise Stopped(self.signal or signal.SIGTERM)

    def _save(self, trainer: Trainer) -> None:
        self.module.check_finite()
        trainer.save_checkpoint(self.checkpoints.path(self.module.total_step), weights_only=False)
        self.saved_at, self.saved_step = time.monotonic(), self.module.progress.step

    def _receive(self, number: int, frame: Any) -> None:
        if self.signal and number == signal.SIGINT:
            raise Stopped(number)
        self.signal = number
