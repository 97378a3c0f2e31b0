"""A whole job: from a config to a finished run folder."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from crossnet.config.data import read_study
from crossnet.console import say
from crossnet.data.partite.study import Partite
from crossnet.data.study import Study
from crossnet.errors import Stopped
from crossnet.ops.memory import keep_freed_memory
from crossnet.runs.folder import RunFolder
from crossnet.training.cell_work import CellWork
from crossnet.training.link_work import LinkWork
from crossnet.training.plan import Plan
from crossnet.training.source import Source
from crossnet.training.tracking import Tracker, track


def run_job(
    config: dict[str, Any], path: Path, study: Study | Partite | None = None, *, resume: bool = False
) -> bool:
    """Train into the folder `path`, going on from what an unfinished run of the same job left there.

    Args:
        study: data held in memory, in place of the config's data set.
        resume: the user asked for this run by name, so a finished one may be trained further.

    Returns:
        Whether this process wrote the run. Of several under torchrun, only the first does.
    """
    folder, plan = RunFolder(path), Plan.of(config)
    if plan.ranks.rank:  # it only takes its part in the fits; the first process checks, evaluates and writes
        if isinstance(study := study or read_study(config), Study):
            LinkWork(plan, Source(study).split(plan.split)).fit_all(folder, Tracker())
        return False
    with folder.locked():
        folder.check_config(config, resume)
        train(plan, config, Source(study or read_study(config)), folder, track(config, path))
    return True


def train(
    plan: Plan,
    config: dict[str, Any],
    source: Source,
    folder: RunFolder,
    tracking: AbstractContextManager[Tracker],
) -> None:
    """In a locked folder. `tracking` starts only once the job is accepted, so a mistake leaves nothing."""
    keep_freed_memory()
    folder.check_data(source.data)
    study, split = source.study, source.split(plan.split)
    work = CellWork(plan, study, split) if isinstance(study, Partite) else LinkWork(plan, split)
    # Whatever can be refused comes before `begin`, which takes a finished run out of use.
    work.restore(folder)
    with tracking as tracker:
        for note in (notes := [*study.notes, *work.notes]):
            say(note)
        folder.begin(config, source.data, study.name, notes)
        try:
            metrics = work.run(folder, tracker)
        except (Stopped, KeyboardInterrupt):
            say(f"Stopped. To go on: {folder.resume_command()}")
            raise
        tracker.summarise(metrics)
        tracker.save_model(folder)
