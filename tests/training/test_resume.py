import errno
import os
import signal
import subprocess
import sys

import pytest
import torch

import crossnet
from crossnet import CrossnetError, cli
from crossnet.training.callbacks import Saving

# Four steps of pretraining, four of fine-tuning, and a refit.
JOB = [
    "dataset.people=100",
    "model=m3",
    "encoder=vgae",
    "regularizer=soft",
    "refit=true",
    "trainer.max_steps=8",
]
# Runs a job once for each moment, in a fork that sends itself a signal just before that file is renamed.
KILLER = """
import os, signal, sys
import crossnet.jobs.work, crossnet.launch, crossnet.ops.cpu, crossnet.training.gradient, torch._dynamo, wandb
from crossnet.cli import run
from numba.core.registry import cpu_target
cpu_target.target_context.refresh()  # or each fork would import all that Numba can compile
rename, moment = os.replace, 0
def replace(*paths):
    global moment
    moment -= 1
    if moment < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    rename(*paths)
os.replace = replace
for moment in map(int, sys.argv[1].split(",")):
    if os.fork() == 0:
        os._exit(run([*sys.argv[2:], f"hydra.run.dir=killed{moment}"]))
    assert os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGKILL, moment
"""


@pytest.fixture(scope="module")
def job(quick_words):
    return [*quick_words, *JOB]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, job, results):
    folder = tmp_path_factory.mktemp("unbroken")
    assert cli.run([*job, f"hydra.run.dir={folder}"]) == 0
    return results(folder)


def signal_at(monkeypatch, number, stage, step):
    """Sends the signal as that step begins."""
    start = Saving.on_train_batch_start

    def send(self, *arguments):
        if self.checkpoints.name.startswith(stage) and self.module.total_step + 1 == step:
            signal.raise_signal(number)
        start(self, *arguments)

    monkeypatch.setattr(Saving, "on_train_batch_start", send)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    ("stage", "step"), [("train", 1), ("train", 4), ("train", 5), ("train", 8), ("refit", 3)]
)
def test_a_signal_saves_and_resume_ends_alike(command, here, job, unbroken, results, number, stage, step):
    with pytest.MonkeyPatch.context() as patch:
        signal_at(patch, number, stage, step)
        result = command(*job, "hydra.run.dir=run")
    assert result.status == 128 + number
    assert "crossnet resume run=" in result.err
    assert list(here.glob(f"run/checkpoints/{stage}*-{step:07}.ckpt"))
    assert "is not finished" in command("predict", "run=run").err
    assert command("resume", "run=run").status == 0
    assert results("run") == unbroken


@pytest.mark.skipif(sys.platform != "linux", reason="forks after importing torch")
def test_a_kill_at_any_kind_of_write_loses_nothing(command, job, unbroken, results):
    job = [*job, "checkpoint.every_seconds=0"]
    # Three files begin a run, each step saves one, and five end it.
    last = 3 + 8 + unbroken[0]["train/best_step"] + 4
    moments = [0, 1, 2, 5, 9, 13, last - 3, last]
    subprocess.run([sys.executable, "-c", KILLER, ",".join(map(str, moments)), *job], check=True)
    for moment in moments:
        assert command(*job, f"hydra.run.dir=killed{moment}").status == 0
        assert results(f"killed{moment}") == unbroken


def test_two_steps_and_two_more_equal_four(train, results):
    four, two = train(), train(trainer={"max_steps": 2})
    assert results(crossnet.resume(two, trainer={"max_steps": 4})) == results(four)
    ours, theirs = (
        torch.load(run.path / "checkpoints/train-0000004.ckpt", weights_only=True) for run in (two, four)
    )
    torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], rtol=0, atol=0)
    torch.testing.assert_close(ours["progress"]["best"], theirs["progress"]["best"], rtol=0, atol=0)


def test_a_refused_resume_names_the_change_and_spares_the_run(train, ring, here, results):
    ring().to_csv("links.csv", index=False)
    run = train("links.csv")
    before = results(run.path)
    refusals = [
        ({"seed": 1}, "seed was 0 and is 1"),
        ({"encoder": "gat"}, "was gcn and is gat"),
        ({"trainer.max_steps": 2}, "taken 4 steps already"),
    ]
    for settings, message in refusals:
        with pytest.raises(CrossnetError, match=message):
            crossnet.resume(run, **settings)
    ring()[1:].to_csv("links.csv", index=False)
    with pytest.raises(CrossnetError, match="what changed: links: "):
        crossnet.resume(run)
    assert results(run.path) == before


def test_data_in_memory_is_given_again(train, ring):
    run = train(ring())
    with pytest.raises(CrossnetError, match="held in memory"):
        crossnet.resume(run)
    assert crossnet.resume(run, ring(), trainer={"max_steps": 6}).metrics["train/steps"] == 6


def test_a_damaged_checkpoint_spares_the_one_before(train, results):
    run = train(checkpoint={"every_seconds": 0})
    before, newest = results(run.path), run.path / "checkpoints/train-0000004.ckpt"
    content = bytearray(newest.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 200] = b"x" * 200
    newest.write_bytes(content)
    (run.path / "curves.json").rename(run.path / "lost")  # so that there is something to resume
    with pytest.raises(CrossnetError, match=r"damaged; delete it to resume from train-0000003\.ckpt"):
        crossnet.resume(run)
    assert crossnet.load(run.path).embed("papers").to_csv() == before[1]["papers"]
    newest.unlink()
    assert results(crossnet.resume(run)) == before


def test_a_full_disk_spares_the_last_checkpoint(command, here, job, unbroken, results):
    last = here / "run/checkpoints/train_phase1-0000003.ckpt"

    def fsync(_):
        if last.exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        result = command(*job, "checkpoint.every_seconds=0", "hydra.run.dir=run")
    assert result.status == 1
    assert result.err.endswith("train_phase1-0000004.ckpt: cannot write: No space left on device\n")
    assert {file.name for file in last.parent.iterdir()} == {"train_phase1-0000002.ckpt", last.name}
    assert command("resume", "run=run").status == 0
    assert results("run") == unbroken
