"""Running a module under Lightning's Trainer, with our checkpoints, progress bar and signals."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning_fabric.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from pytorch_lightning import Trainer
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.seed import isolate_rng

from crossnet.data.module import MultiGraphData
from crossnet.errors import CrossnetError
from crossnet.training.checkpoints import Checkpoints, Saving
from crossnet.training.module import CrossnetModule
from crossnet.training.plan import Plan
from crossnet.training.reporting import Reporting
from crossnet.training.tracking import Tracker


class Driver:
    """Checks the Trainer's arguments at once.

    Args:
        validate_every: the steps between validations; None for no validation.
    """

    def __init__(
        self, plan: Plan, module: CrossnetModule, data: MultiGraphData, validate_every: int | None
    ) -> None:
        self.plan, self.module, self.data, self.validate_every = plan, module, data, validate_every
        with _quiet():
            self._trainer()

    def restore(self, name: str, folder: Path) -> Checkpoints:
        """Take up the newest of the checkpoints called `name` in `folder`, if there is one."""
        module = self.module
        checkpoints = Checkpoints(folder, name)
        if newest := checkpoints.newest():
            checkpoint = checkpoints.load_checkpoint(newest)
            module.load_state_dict(checkpoint["state_dict"])
            module.on_load_checkpoint(checkpoint)
        if module.progress.step > module.ends[-1]:
            raise CrossnetError(f"trainer.max_steps: this run has taken {module.progress.step} steps already")
        return checkpoints

    def run(self, stage: str, checkpoints: Checkpoints, tracker: Tracker) -> None:
        module, plan = self.module, self.plan
        if module.finished:
            return
        saving = Saving(checkpoints, plan.checkpoint_seconds)
        every = plan.trainer.get("log_every_n_steps", 1)
        show = plan.trainer["enable_progress_bar"] and not plan.ranks.rank
        devices = [plan.device] if plan.device.type == "cuda" else []
        with _quiet(), torch.random.fork_rng(devices), torch.enable_grad(), saving.deferring_signals():
            trainer = self._trainer([Reporting(module, tracker, stage, every, show), saving], checkpoints)
            with isolate_rng(include_cuda=False):  # Lightning repeats a caller's `seed_everything`
                trainer.fit(module, datamodule=self.data, ckpt_path=checkpoints.newest(), weights_only=True)

    def _trainer(self, callbacks: Sequence[Any] = (), *plugins: Any) -> Trainer:
        device = self.plan.device
        ours = {
            "accelerator": device.type,
            "devices": 1 if device.index is None else [device.index],
            "max_epochs": self.module.ends[-1],
            "max_steps": -1,
            "check_val_every_n_epoch": self.validate_every or 1,
            "callbacks": list(callbacks),
            # Without its own environment, Lightning takes a Slurm job or an MPI install for a cluster run.
            "plugins": [*plugins, LightningEnvironment()],
            "strategy": "auto",
            "logger": False,
            "enable_checkpointing": False,
            "enable_progress_bar": False,
            **({} if self.validate_every else {"limit_val_batches": 0}),
        }
        if (ranks := self.plan.ranks).count > 1:
            strategy = DDPStrategy(find_unused_parameters=True, broadcast_buffers=False)
            ours |= {"strategy": strategy, "plugins": [*plugins, TorchElasticEnvironment()]}
            ours |= {"devices": ranks.local_count, "num_nodes": ranks.count // ranks.local_count}
        try:
            return Trainer(
                **{"num_sanity_val_steps": 0, "enable_model_summary": False, **self.plan.trainer, **ours}
            )
        except (MisconfigurationException, TypeError, ValueError) as error:
            raise CrossnetError(f"trainer: {error}") from error


@contextmanager
def _quiet() -> Iterator[None]:
    """Lightning's banners, tips and hints about data loaders concern nothing that our users can change."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"pytorch_lightning|lightning_fabric")
        try:
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
