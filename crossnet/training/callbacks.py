"""What happens beside Lightning's steps: the progress bar, the log, and saving."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import TorchCheckpointIO
from tqdm import tqdm

from crossnet.errors import Stopped
from crossnet.training.checkpoints import Checkpoints
from crossnet.training.data import MultiGraphData
from crossnet.training.learner import show_best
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


@dataclass(eq=False)
class Reporting(Callback):
    """Times each step, from the drawing of its batch, and moves the progress bar."""

    module: LinkModule
    data: MultiGraphData
    bar: tqdm

    def on_train_batch_end(self, trainer: Trainer, _: Any, outputs: Any, *__: Any) -> None:
        loss = float(outputs["loss"])  # which waits for a GPU to finish the step
        self.module.count_step(loss, time.perf_counter() - self.data.step_began)
        self.bar.update()

    def on_validation_end(self, *_: Any) -> None:
        show_best(self.bar, self.module.plan.stopping.metric, self.module.progress.best_value)


class CheckpointFiles(TorchCheckpointIO):
    def __init__(self, checkpoints: Checkpoints) -> None:
        self.checkpoints = checkpoints

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        self.checkpoints.save(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self.checkpoints.load_newest() or {}


class Saving(Callback):
    """Saves after a step and its validation: at intervals, at the end, and before a stop.

    It also keeps `trainer.max_time`. Lightning's own timer would start anew in each phase, and would add
    a validation that an unbroken run does not have.
    """

    def __init__(self, module: LinkModule, checkpoints: Checkpoints) -> None:
        self.module, self.checkpoints = module, checkpoints
        self.began, self.saved_at = 0.0, module.progress.seconds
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
        except SystemExit:  # Lightning's answer to a SIGTERM that came before the first step
            if not self.signal:
                raise
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if self.signal:
            raise Stopped(self.signal)

    def on_train_start(self, *_: Any) -> None:
        self.began = time.monotonic() - self.module.progress.seconds
        # Lightning has just added a handler, which could end the fit between two steps without saving.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._receive)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if not trainer.enable_validation or trainer.global_step % (trainer.val_check_batch or 1):
            self._between_steps(trainer)

    def on_validation_end(self, trainer: Trainer, *_: Any) -> None:
        if not trainer.sanity_checking:
            self._between_steps(trainer)

    def _between_steps(self, trainer: Trainer) -> None:
        module, progress = self.module, self.module.progress
        # Where there are several processes, all must save and stop together.
        progress.seconds = module.plan.ranks.agreed(time.monotonic() - self.began)
        if signalled := trainer.strategy.reduce_boolean_decision(bool(self.signal), all=False):
            self.signal = self.signal or signal.SIGTERM
        stop = signalled or module.out_of_time
        if stop or module.finished or progress.seconds - self.saved_at >= module.plan.checkpoint_seconds:
            module.check_finite()
            trainer.save_checkpoint(self.checkpoints.path(module.total_step), weights_only=False)
            self.saved_at = module.plan.ranks.agreed(time.monotonic() - self.began)
        if stop:  # unlike an exception, this lets the step be logged; unlike `should_stop`, not validated
            trainer.fit_loop.epoch_loop.max_steps = trainer.global_step

    def _receive(self, number: int, frame: Any) -> None:
        if self.signal and number == signal.SIGINT:
            raise Stopped(number)
        self.signal = number
