"""A finished model answers until a better one is complete, and a job is resumable from its start."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

import crossnet
from crossnet import CrossnetError
from crossnet.runs.folder import RunFolder
from crossnet.training.callbacks import Reporting

JOB = {"model": "m13", "refit": True}


@pytest.fixture(scope="module")
def short(train):
    return train(**JOB, trainer={"max_steps": 2})


@pytest.fixture(scope="module")
def long(train):
    return train(**JOB, trainer={"max_steps": 6})


@pytest.fixture
def run(short, here):
    return shutil.copytree(short.path, here / "run")


@pytest.fixture
def state(results):
    def read(path):
        run = crossnet.load(path)
        return results(path)[:2], run.config, run.evaluate()["test/overall/auc"]

    return read


@pytest.mark.parametrize("fault", [signal.SIGINT, signal.SIGTERM, "bug", "disk"])
def test_a_stopped_extension_spares_the_model_and_goes_on(command, run, short, long, state, fault):
    start = Reporting.on_train_batch_start

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def stop(self, *arguments):
        if self.module.progress.step == 3:
            if fault == "bug":
                raise MemoryError
            patch.setattr(os, "fsync", full) if fault == "disk" else signal.raise_signal(fault)
        start(self, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Reporting, "on_train_batch_start", stop)
        patch.setattr("crossnet.api._signals_as_usual", nullcontext)  # or SIGTERM would end pytest
        assert command("resume", "run=run", "trainer.max_steps=6").status != 0
    assert state(run) == state(short.path)
    assert command("resume", "run=run").status == 0
    assert state(run) == state(long.path)
    assert {file.name for file in run.iterdir()} == {file.name for file in long.path.iterdir()}


def test_a_kill_at_any_change_of_a_file_leaves_one_model_whole(run, here, short, long, state):
    """A copy of the folder before each renaming or deletion is what a kill then would leave."""
    copies = []

    def copying(change):
        def changed(*arguments, **options):
            copies.append(shutil.copytree(run, here / f"killed{len(copies)}"))
            return change(*arguments, **options)

        return changed

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", copying(os.replace))
        unlink = Path.unlink
        patch.setattr(Path, "unlink", lambda it, **how: it.exists() and copying(unlink)(it, **how))
        crossnet.resume(run, trainer={"max_steps": 6})
    old, new, states = state(short.path), state(long.path), list(map(state, copies))
    first = states.index(new)
    assert first > 5 and len(states) > first + 5
    assert states == [old] * first + [new] * (len(states) - first)
    for copy in (copies[1], copies[first - 1], copies[first], copies[first + 4], copies[-1]):
        crossnet.resume(copy)
        assert state(copy) == new and not list(copy.glob(".*/run.json"))


def test_a_finished_run_is_not_trained_again(command, run):
    shutil.rmtree(run / "checkpoints")
    assert "finished already" in command("resume", "run=run").err
    assert not (run / "checkpoints").exists()


def test_without_checkpoints_nothing_worse_comes_in(command, long, here, state):
    run = shutil.copytree(long.path, here / "run")
    shutil.rmtree(run / "checkpoints")
    for setting, refusal in (
        ("trainer.max_steps=5", "taken 6 steps"),
        ("evaluation.filter=train", "compared"),
    ):
        result = command("resume", "run=run", setting)
        assert result.status == 1 and refusal in result.err
    assert state(run) == state(long.path)
    best = {f"valid/overall/{long.config['stopping']['metric']}": 1.0}
    (run / "metrics.json").write_text(json.dumps(long.metrics | best))
    before = state(run)
    assert "earlier model is kept" in command("resume", "run=run", "trainer.max_steps=8").err
    assert state(run) == before and not (run / ".extension").exists()


@pytest.mark.parametrize("name", ["split.npz", "scorers/refit.npz", "scorers/train.npz"])
def test_a_lost_file_is_written_again_even_without_checkpoints(run, short, state, name):
    shutil.rmtree(run / "checkpoints")
    (run / name).write_bytes(b"PK")
    assert state(crossnet.resume(run).path) == state(short.path)


def test_the_protocol_cannot_change(run):
    with pytest.raises(CrossnetError, match=r"evaluation\.protocol was strict"):
        crossnet.resume(run, evaluation={"protocol": "paper"})


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_while_torch_is_imported_can_be_resumed(here, quick_words, train, results):
    script = """
import os, sys
sys.addaudithook(lambda event, given: event == "import" and given[0] == "torch" and os.kill(os.getpid(), 9))
from crossnet.cli import main
main()
"""
    words = [*quick_words, "dataset.people=100", "model=m13", "hydra.run.dir=run"]
    assert subprocess.run([sys.executable, "-c", script, *words]).returncode == -signal.SIGKILL
    with pytest.raises(CrossnetError, match="seed"):
        crossnet.resume("run", seed=-1)
    assert results(crossnet.resume("run")) == results(train(model="m13"))


@pytest.mark.parametrize("sweep", [False, True])
def test_ctrl_c_while_the_model_is_built_can_be_resumed(command, here, quick_words, sweep):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("crossnet.jobs.work.Stages", interrupt)
        assert command(*["-m"] * sweep, *quick_words, "dataset.people=100", "model=m13").status == 130
    (manifest,) = here.rglob("run.json")
    assert crossnet.resume(manifest.parent).metrics["train/steps"] == 4
    assert "config" not in RunFolder(manifest.parent).manifest()


def test_a_refused_job_leaves_nothing(command, here, quick_words):
    assert command(*quick_words, "dataset=graphs", "dataset.path=absent.csv").status == 1
    assert not list(here.iterdir())
