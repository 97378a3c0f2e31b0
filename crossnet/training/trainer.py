"""Running a module under Lightning's Trainer, with our checkpoints, progress bar and signals."""

import inspect
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from lightning_fabric.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from pytorch_lightning import Trainer
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.seed import isolate_rng
from tqdm import tqdm

from crossnet.errors import CrossnetError, unknown
from crossnet.training.callbacks import CheckpointFiles, Reporting, Saving, StepLogger
from crossnet.training.checkpoints import Checkpoints
from crossnet.training.data import MultiGraphData
from crossnet.training.module import LinkModule
from crossnet.training.plan import Plan

DEFAULTS: dict[str, Any] = {"num_sanity_val_steps": 0, "enable_model_summary": False, "log_every_n_steps": 1}


def check_trainer(plan: Plan) -> None:
    known = inspect.signature(Trainer).parameters
    for name in plan.trainer.keys() - known.keys():
        raise unknown("trainer", name, known, list_choices=False)
    with _quiet():
        _trainer(plan)


def run_trainer(
    module: LinkModule,
    data: MultiGraphData,
    checkpoints: Checkpoints,
    log: Callable[[int, Mapping[str, float]], None],
    bar: tqdm,
) -> None:
    """Fit one phase, going on from the newest of its `checkpoints`."""
    plan, saving = module.plan, Saving(module, checkpoints)
    devices = [plan.device] if plan.device.type == "cuda" else []
    with _quiet(), torch.random.fork_rng(devices), torch.enable_grad(), saving.deferring_signals():
        trainer = _trainer(
            plan,
            CheckpointFiles(checkpoints),
            max_steps=module.progress.step + module.steps_left,
            val_check_interval=data.draw.batching.steps_between_validations(plan),
            limit_val_batches=len(data.evaluators),
            callbacks=[Reporting(module, data, bar), saving],
            logger=StepLogger(module, log),
        )
        with isolate_rng(include_cuda=False):  # Lightning repeats a caller's `seed_everything`
            trainer.fit(module.train(), datamodule=data, ckpt_path=checkpoints.newest(), weights_only=True)


def _trainer(plan: Plan, *plugins: Any, **settings: Any) -> Trainer:
    ours: dict[str, Any] = {
        "accelerator": plan.device.type,
        "devices": 1 if plan.device.index is None else [plan.device.index],
        # The user's limits and the time between validations have been turned into steps.
        "max_epochs": -1,
        "check_val_every_n_epoch": None,
        "max_time": None,  # see Saving
        # Without its own environment, Lightning takes a Slurm job or an MPI install for a cluster run.
        "plugins": [*plugins, LightningEnvironment()],
        "strategy": "auto",
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
    }
    if (ranks := plan.ranks).count > 1:
        strategy = DDPStrategy(find_unused_parameters=True, broadcast_buffers=False)
        ours |= {"strategy": strategy, "plugins": [*plugins, TorchElasticEnvironment()]}
        ours |= {"devices": ranks.local_count, "num_nodes": ranks.count // ranks.local_count}
    try:
        return Trainer(**DEFAULTS | plan.trainer | ours | settings)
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
