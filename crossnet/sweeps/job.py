"""One job of a sweep, in whichever process the launcher gives it."""

import shutil
import signal
import sys
from contextlib import chdir, nullcontext
from pathlib import Path
from typing import Any

from hydra.conf import HydraConf
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from crossnet.config.compose import plain, with_settings
from crossnet.config.keys import GROUPS, depends_on_data
from crossnet.config.unused import refuse_unused
from crossnet.console import printable, say
from crossnet.errors import CrossnetError, Stopped
from crossnet.jobs.source import shared_source
from crossnet.jobs.suiting import suited
from crossnet.jobs.tracking import track
from crossnet.jobs.work import train
from crossnet.reports.summary import run_report
from crossnet.runs.folder import RunFolder
from crossnet.runs.merit import headline_metric, merit
from crossnet.runs.run import Run
from crossnet.sweeps.gpus import free_gpu, gpu_count
from crossnet.sweeps.ledger import Entry, Ledger
from crossnet.sweeps.names import folder_name, unread_folder_name, varied_settings
from crossnet.training.plan import Plan


class SweepJob:
    """Args: words, the overrides of the whole command."""

    def __init__(self, words: list[str], ledger: Ledger) -> None:
        self.ledger = ledger
        self.hydra: HydraConf = HydraConfig.get()
        self.launcher = self.hydra.runtime.choices["hydra/launcher"]
        self.overrides = list(self.hydra.overrides.task)
        grid = [f"{key}={values}" for key, values in (self.hydra.sweeper.get("params") or {}).items()]
        self.varied = varied_settings([*grid, *words], self.overrides)
        # Unless the user names the jobs' folders, Hydra's output folder is the sweep's.
        self.names_itself = not self.hydra.sweep.subdir

    def run(self, composed: DictConfig) -> float | None:
        """The validation metric, higher being better. A failure is recorded, not raised, so others go on."""
        title = " ".join(f"{key}={value}" for key, value in self.varied.items()) or "the only job"
        unread = self._path(unread_folder_name(self.overrides))
        entry = Entry(title, str(unread), self.overrides, None)
        number = self.hydra.job.num
        say(f"Starting {title}")
        try:
            with chdir(self.hydra.runtime.cwd):  # a cluster's worker starts elsewhere
                config = entry.config = plain(composed, self.hydra.runtime.choices, sweep=True)
            if depends_on_data(config):
                config = entry.config = suited(config, shared_source(config, self.ledger).study)
            path = self._path(folder_name(config))
            entry.path = str(path)
            self.ledger.write(number, entry)
            self._finish(config, RunFolder(path))
            if self.names_itself:
                shutil.rmtree(unread, ignore_errors=True)
            run = Run(path)
            print(run_report(run), flush=True)
            objective = self._objective(run, config)
            entry.done = True
        except Exception as error:
            expected = isinstance(error, CrossnetError)
            if not expected:
                sys.excepthook(type(error), error, error.__traceback__)
            objective = None
            entry.error = printable(str(error) if expected else repr(error))
            say(f"{title} failed: {entry.error}")
            RunFolder(Path(entry.path)).fail(entry.error, entry.overrides, entry.config)
        self.ledger.write(number, entry)
        return objective

    def _path(self, name: str) -> Path:
        return Path(self.hydra.runtime.output_dir, name if self.names_itself else "")

    def _finish(self, config: dict[str, Any], folder: RunFolder) -> None:
        while True:
            try:
                return self._skip_or_train(config, folder)
            except Stopped as stop:
                # Slurm warns with SIGTERM. The job is saved, and must live on for Submitit to requeue it.
                if stop.signal != signal.SIGTERM or not self.launcher.startswith("submitit"):
                    raise

    def _skip_or_train(self, config: dict[str, Any], folder: RunFolder) -> None:
        with folder.locked(wait=True):  # for the same job, which a search may propose twice at once
            if folder.begun:
                same = folder.holds(config, shared_source(config, self.ledger).data)
                if same and folder.finished:
                    say(f"{folder.path} is finished already")
                    return
                if not same and self.names_itself:
                    say(f"Its data or settings have changed; the earlier run is now in {folder.set_aside()}")
            folder.check_config(config, resume=False)
            if self.varied.keys().isdisjoint(GROUPS):  # or a setting may be meant for some of the models
                refuse_unused(config)
            gpus = gpu_count(config["trainer"]) if self.launcher == "joblib" else 0
            group = Path(self.hydra.sweep.dir).resolve().name
            # W&B starts first, so that it shows even a job that is refused.
            with (
                folder.workplace().claimed(config),
                free_gpu(gpus, self.ledger.path) as gpu,
                track(config, folder.path, group, self.varied) as tracker,
            ):
                plan = Plan.of(config if gpu is None else with_settings(config, {"trainer.devices": [gpu]}))
                train(plan, config, shared_source(config, self.ledger), folder, nullcontext(tracker))

    def _objective(self, run: Run, config: dict[str, Any]) -> float | None:
        """One metric for all jobs, although each model may stop on its own."""
        metric = config["stopping"]["metric"]
        typed = any(word.lstrip("+").startswith("stopping.metric=") for word in self.overrides)
        if not self.varied.keys().isdisjoint(["stopping.metric", *(() if typed else GROUPS)]):
            metric = headline_metric(config["kind"], config["evaluation"]["protocol"])
        value = merit(run.metrics, metric)
        if value is None and self.hydra.runtime.choices["hydra/sweeper"] == "optuna":
            raise CrossnetError(f"Optuna needs valid/overall/{metric}, but nothing was validated")
        return value
