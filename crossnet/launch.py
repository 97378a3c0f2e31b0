"""Training as a Hydra application, which brings `-m`, launchers, `--cfg` and `--config-dir`."""

import logging
import os
import shlex
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from crossnet.config.compose import one_line_errors, plain
from crossnet.config.words import as_text, hydra_words, implies_sweep
from crossnet.console import say
from crossnet.errors import CrossnetError, Stopped, unknown
from crossnet.files import new_output_folder, removed_if_unused
from crossnet.jobs.job import run_job
from crossnet.sweeps.gpus import gpu_count
from crossnet.sweeps.ledger import Ledger, new_ledger
from crossnet.sweeps.outcome import conclude

# Hydra's options: those that are followed by a value, and the others.
_VALUED = ("--cfg", "-c", "--package", "-p", "--info", "-i", "--config-dir", "-cd")
_FLAGS = ("--multirun", "-m", "--resolve", "--hydra-help")


def launch(words: list[str]) -> None:
    options, settings = _separate(words)
    sweep = bool({"-m", "--multirun"} & set(options)) or implies_sweep(settings)
    if sweep and any(word.endswith("trainer.strategy=ddp") for word in settings):
        raise CrossnetError("trainer.strategy=ddp is for one run; a sweep gives each job a GPU of its own")
    if sweep and any(word.startswith("hydra.run.dir=") for word in settings):
        raise CrossnetError("hydra.run.dir: this is a sweep, whose folder is hydra.sweep.dir")
    # The folder is chosen here, so that it can be removed if Hydra makes it for a job that is refused.
    key = "hydra.sweep.dir=" if sweep else "hydra.run.dir="
    typed = [as_text(word.removeprefix(key)) for word in settings if word.startswith(key)]
    settings = hydra_words([word for word in settings if not word.startswith(key)], sweep)
    folder = Path(typed[-1]).expanduser() if typed else _default_folder(settings, sweep)
    # A cluster's workers do not start in the working folder.
    settings.append(hydra_words([f"{key}{folder.absolute() if sweep else folder}"], sweep)[-1])
    try:
        with removed_if_unused(folder, "multirun.yaml"):
            if sweep:
                _sweep(settings, options, folder)
            else:
                _single(settings, options)
    except OSError as error:  # Hydra makes the output folder itself
        if error.filename is None:
            raise
        raise CrossnetError(f"{error.filename}: {error.strerror}") from error


def _separate(words: list[str]) -> tuple[list[str], list[str]]:
    """Hydra's options, and the settings."""
    options: list[str] = []
    settings: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        name = word.partition("=")[0]
        if word.startswith("-") and name not in _VALUED + _FLAGS:
            raise unknown("option", name, _VALUED + _FLAGS, list_choices=False)
        (options if word.startswith("-") or before in _VALUED else settings).append(word)
    return options, settings


def _default_folder(settings: list[str], sweep: bool) -> Path:
    """An experiment always has the same one, so that its command, typed again, finishes it."""
    for word in reversed(settings):
        if word.startswith("experiment="):
            return Path("outputs", word.partition("=")[2].replace("/", "_"))
    return new_output_folder("sweep_" if sweep else "")


def _single(settings: list[str], options: list[str]) -> None:
    refusals: list[Exception] = []
    _hydra(_job, [*settings, *options], refusals=refusals)
    if refusals:
        raise refusals[0]


def _sweep(settings: list[str], options: list[str], folder: Path) -> None:
    OmegaConf.register_new_resolver(
        "gpus_or", lambda trainer, other: gpu_count(trainer) or other, replace=True
    )
    # Optuna's plugin would describe each failed job as a value that is not a number.
    logging.getLogger("hydra_plugins.hydra_optuna_sweeper").setLevel(logging.ERROR)
    fault = None
    with new_ledger(folder) as ledger:
        try:
            _hydra(_sweep_job, [*settings, "hydra.mode=MULTIRUN", *options], words=settings, ledger=ledger)
        except Stopped, KeyboardInterrupt:
            say(f"To finish the sweep, repeat its command with hydra.sweep.dir={shlex.quote(str(folder))}")
            raise
        except CrossnetError:
            raise
        except Exception as error:  # each plugin has errors of its own
            fault = error
        conclude(ledger.entries(), folder, fault)


def _hydra(job: Callable[..., Any], arguments: list[str], **given: Any) -> None:
    # Hydra reads its arguments from here, and would print errors in its own way.
    before, sys.argv = sys.argv, ["crossnet", *arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"
    # The help of one of Hydra 1.3's options is no string, which argparse refuses since Python 3.14.
    check_help, ArgumentParser._check_help = ArgumentParser._check_help, lambda *_: None  # type: ignore[attr-defined]
    try:
        with one_line_errors():
            application = hydra.main("pkg://crossnet.conf", "config", version_base="1.3")
            application(wraps(job)(partial(job, **given)))()
    finally:
        sys.argv, ArgumentParser._check_help = before, check_help  # type: ignore[attr-defined]


def _job(config: DictConfig, refusals: list[Exception]) -> None:
    runtime = HydraConfig.get().runtime
    try:
        settings = plain(config, runtime.choices)  # a typo is refused before the slow imports
        wrote = run_job(settings, Path(runtime.output_dir))
    except (CrossnetError, MemoryError, RuntimeError) as error:  # through Hydra, it would gain a line
        refusals.append(error)
        return
    if wrote:
        from crossnet.reports.summary import run_report
        from crossnet.runs.run import Run

        print(run_report(Run(runtime.output_dir)), flush=True)


def _sweep_job(config: DictConfig, words: list[str], ledger: Ledger) -> float | None:
    from crossnet.sweeps.job import SweepJob  # the process that only launches jobs needs no torch

    return SweepJob(words, ledger).run(config)
