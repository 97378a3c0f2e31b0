"""A whole job: from a config to a finished run folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossnet.config.keys import depends_on_data, essence
from crossnet.config.unused import refuse_unused
from crossnet.console import say
from crossnet.errors import Stopped
from crossnet.runs.folder import RunFolder

if TYPE_CHECKING:
    from crossnet.data.study import Study

# Lightning, torch, DGL and W&B set these when they are first used, and do not need them afterwards.
SET_BY_LIBRARIES = ["PYTORCH_NVML_BASED_CUDA_CHECK", "USE_LIBUV", "TORCHINDUCTOR_CACHE_DIR"]
SET_BY_LIBRARIES += ["CUBLAS_WORKSPACE_CONFIG", "KMP_DUPLICATE_LIB_OK", "WANDB_SERVICE"]


@contextmanager
def environment_restored() -> Iterator[None]:
    before = {name: os.environ[name] for name in SET_BY_LIBRARIES if name in os.environ}
    try:
        yield
    finally:
        for name in set(SET_BY_LIBRARIES) - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)


@environment_restored()
def run_job(config: dict[str, Any], path: Path, study: Study | None = None, *, resume: bool = False) -> bool:
    """Train into the folder `path`, going on from what an unfinished run of the same job left there.

    The folder is claimed before torch is imported, so that a kill in those seconds can be resumed too.

    Args:
        study: data held in memory, in place of the config's data set.
        resume: the user asked for this run by name, so a finished one may be trained further.

    Returns:
        Whether this process wrote the run. Of several under torchrun, only the first does.
    """
    if depends_on_data(config):
        from crossnet.jobs.source import read_study
        from crossnet.jobs.suiting import suited

        config = suited(config, study := study or read_study(config))
    if not resume:
        refuse_unused(config)
    folder = RunFolder(path)
    if "LOCAL_WORLD_SIZE" in os.environ and os.environ.get("RANK", "0") != "0":
        from crossnet.jobs.work import assist

        if not _is_done(folder, config):
            assist(config, study, folder)
        return False
    with folder.locked():
        folder.check_config(config, resume)
        if _is_done(folder, config):
            if not folder.outdated:  # whose hashes would say little
                from crossnet.jobs.work import read

                folder.check_data(read(config, study).data)
            say(f"{path} is finished already; a larger trainer.max_steps trains it further")
            return True
        try:
            with folder.workplace().claimed(config):
                from crossnet.jobs.work import train_alone

                train_alone(config, study, folder)
        except Stopped, KeyboardInterrupt:
            say(f"Stopped. To go on: {folder.resume_command()}")
            raise
    return True


def _is_done(folder: RunFolder, config: dict[str, Any]) -> bool:
    """Watching a run in another way, as in W&B, is no reason to train it again from the start."""
    if not folder.finished:
        return False
    before = folder.config()
    same = before == config if folder.continuable else essence(before) == essence(config)
    return same and not folder.damaged()
