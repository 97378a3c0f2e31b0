"""Checkpoints that survive a crash, a full disk and a signal."""

import io
import signal
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins import TorchCheckpointIO

from crossnet.errors import CrossnetError, Stopped
from crossnet.files import atomic_write
from crossnet.runs.folder import RunFolder


class Checkpoints(TorchCheckpointIO):
    """The checkpoints of one fit: `<name>-<step>.ckpt`, of which the newest two are kept.

    An extension also reads those of the run that it extends, and leaves them as they are.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name = folder, name
        extended = RunFolder(folder.parent).extended
        self.inherited = self._in(extended.checkpoints) if extended and extended.continuable else []

    def path(self, step: int) -> Path:
        return self.folder / f"{self.name}-{step:07}.ckpt"

    def existing(self) -> list[Path]:
        return sorted([*self.inherited, *self._in(self.folder)], key=lambda path: path.name)

    def _in(self, folder: Path) -> list[Path]:
        return sorted(folder.glob(f"{self.name}-*.ckpt"))

    def newest(self) -> Path | None:
        return next(reversed(self.existing()), None)

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        # torch reports a full disk as an obscure RuntimeError, so it writes to memory and we to the disk.
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        with atomic_write(Path(path)) as file:
            file.write(buffer.getbuffer())
        for old in self._in(self.folder)[:-2]:
            old.unlink()

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():  # torch.load does not check the checksums
                    raise zipfile.BadZipFile
            return torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:
            earlier = self.existing()[:-1]
            start = earlier[-1].name if earlier else "the start"
            raise CrossnetError(
                f"{path}: this checkpoint is damaged; delete it to resume from {start}"
            ) from error


class Saving(Callback):
    """Saves between steps: at intervals, at the end, and before stopping for Ctrl-C or SIGTERM."""

    def __init__(self, checkpoints: Checkpoints, every_seconds: float) -> None:
        self.checkpoints, self.every_seconds = checkpoints, every_seconds
        self.saved_at = time.monotonic()
        self.signal: int | None = None

    @contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """Let the current step finish after a signal. A second Ctrl-C does not wait."""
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

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        # Lightning has just added a handler, which could end the fit between two steps without saving.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._receive)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        # Where there are several processes, all must save and stop together.
        due = time.monotonic() - self.saved_at >= self.every_seconds
        stop = trainer.strategy.reduce_boolean_decision(bool(self.signal), all=False)
        due = trainer.strategy.reduce_boolean_decision(due, all=False)
        if stop or due or module.finished or trainer.should_stop:
            module.check_finite()  # type: ignore[operator]
            trainer.save_checkpoint(self.checkpoints.path(trainer.current_epoch + 1), weights_only=False)
            self.saved_at = time.monotonic()
        if stop:
            raise Stopped(self.signal or signal.SIGTERM)

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        # Lightning answers SIGTERM by exiting with status 0 at a point of its own, if it gets there first.
        if isinstance(exception, SystemExit) and self.signal:
            raise Stopped(self.signal) from None

    def _receive(self, number: int, frame: Any) -> None:
        if self.signal and number == signal.SIGINT:
            raise Stopped(number)
        self.signal = number
