"""However and wherever a job is stopped, it goes on to the result of an unbroken one, bit for bit."""

import signal
from contextlib import nullcontext
from itertools import count
from types import SimpleNamespace

import pytest

import crossnet
from crossnet import CrossnetError
from crossnet.errors import Stopped
from crossnet.jobs.tracking import Tracker
from crossnet.training.module import LinkModule

EVERY = "trainer.check_val_every_n_epoch"
SMALL = {"dataset.people": 60, "encoder.width": 8, "trainer.max_steps": 8}
TRIPLES = SMALL | {"dataset": "demo_triples", "batch.least_steps": 3}
TABLE = {"dataset": "demo_bipartite", "dataset.readers": 40}
CONTROLLED = {"evaluation.baselines": True, "trainer.max_steps": 3}
JOBS = {
    "whole graphs": SMALL | {"model": "m13", EVERY: 3, "trainer.max_steps": 5},
    # Epochs of three steps, with a validation after the second.
    "triples": TRIPLES | {"model": "m12"},
    # Epochs of more than five steps, so validations fall inside them.
    "mini-batches": SMALL | {"model": "m12", "batch.sample": True, "batch.links": 24, EVERY: 1},
    "two phases": TRIPLES | {"model": "m3", EVERY: 1},
    "early stop": SMALL | {"model": "m5", EVERY: 1, "stopping.patience": 2, "stopping.min_gain": 1},
    "folds and controls": SMALL | CONTROLLED | {"model": "m5", "split.folds": 2, "trainer.max_steps": 2},
    "a table": TABLE | {"model": "m12", "encoder.width": 8, "trainer.max_steps": 3},
}
SEARCH = TABLE | CONTROLLED | {"model": "grmc", "split.folds": 2, "split.valid": 0.4, "trainer.max_steps": 2}


@pytest.fixture(autouse=True)
def logged(monkeypatch):
    """All that goes to W&B: (stage, step, name, value)."""
    rows = []

    def log(self, stage, step, values):
        rows.extend((stage, step, name, value) for name, value in values.items())

    monkeypatch.setattr(Tracker, "log", log)
    monkeypatch.setattr("crossnet.api._signals_as_usual", nullcontext)  # or SIGTERM would end pytest
    return rows


@pytest.fixture
def clock(monkeypatch):
    """A step of a network takes a second, and so does a trial."""
    time, step, ticks = SimpleNamespace(now=0), LinkModule.count_step, count()

    def counted(*given):
        time.now += 1
        step(*given)

    monkeypatch.setattr(LinkModule, "count_step", counted)
    time.monotonic, time.perf_counter = lambda: time.now, lambda: next(ticks)
    for module in ("callbacks", "search"):
        monkeypatch.setattr(f"crossnet.training.{module}.time", time)


def signal_in(patch, owner, method, calls):
    """Sends SIGTERM inside those calls of the method."""
    work, numbers = getattr(owner, method), count(1)

    def signalled(*given, **named):
        if next(numbers) in calls:
            signal.raise_signal(signal.SIGTERM)
        return work(*given, **named)

    patch.setattr(owner, method, signalled)


def to_the_end(train, folder, settings):
    """Repeats the job until it is finished; returns how often it was stopped."""
    for stops in range(100):
        try:
            train(out=folder, **settings)
            return stops
        except Stopped:
            pass
    pytest.fail("the job makes no progress")


@pytest.mark.parametrize("job", JOBS)
def test_a_signal_in_every_step_changes_nothing(train, results, logged, tmp_path, monkeypatch, job):
    unbroken, expected = results(train(**JOBS[job]).path), logged.copy()
    assert len(expected) == len({row[:3] for row in expected})
    logged.clear()
    signal_in(monkeypatch, LinkModule, "on_after_backward", range(100))
    assert to_the_end(train, tmp_path, JOBS[job]) == sum(row[2] == "loss/total" for row in expected)
    assert results(tmp_path) == unbroken and logged == expected


@pytest.mark.parametrize("job", ["triples", "mini-batches"])
def test_several_steps_between_signals_change_nothing(train, results, logged, tmp_path, job):
    """Lightning then goes from a resumed epoch into the next."""
    settings = JOBS[job] | {"trainer.max_steps": 20, "trainer.log_every_n_steps": 2}
    unbroken, expected = results(train(**settings).path), logged.copy()
    logged.clear()
    with pytest.MonkeyPatch.context() as patch:
        signal_in(patch, LinkModule, "on_after_backward", [1, 9])
        signal_in(patch, LinkModule, "on_validation_epoch_end", [2])
        assert to_the_end(train, tmp_path, settings) == 3
    assert results(tmp_path) == unbroken and logged == expected


def test_a_signal_before_the_first_step_is_kept(train, results, tmp_path, monkeypatch):
    unbroken = results(train(**JOBS["whole graphs"]).path)
    signal_in(monkeypatch, LinkModule, "on_validation_start", [1])
    assert to_the_end(train, tmp_path, JOBS["whole graphs"] | {"trainer.num_sanity_val_steps": 1}) == 1
    assert results(tmp_path) == unbroken


@pytest.mark.parametrize(
    ("job", "lengths"),
    [("triples", [2, 3, 6, 7]), ("mini-batches", [4, 5, 6]), ("folds and controls", [1, 2, 3])],
)
def test_a_finished_run_is_extended_exactly(train, results, monkeypatch, job, lengths):
    monkeypatch.setattr("crossnet.jobs.work._how_worse", lambda *_: None)
    run = train(**JOBS[job] | {"trainer.max_steps": lengths[0]})
    for steps in lengths[1:]:
        crossnet.resume(run.path, trainer={"max_steps": steps})
    assert results(run.path) == results(train(**JOBS[job] | {"trainer.max_steps": lengths[-1]}).path)


def test_validation_comes_after_whole_epochs_in_each_phase(train, logged):
    run = train(**JOBS["two phases"] | {"trainer.max_steps": 14})
    assert [step for _, step, name, _ in logged if name == "loss/total"] == list(range(1, 15))
    steps = [step for _, step, name, _ in logged if name == "valid/overall/mrr"]
    assert steps == [3, 6, 10, 13]
    names = {file.name for file in run.path.glob("checkpoints/*")}
    assert names == {"train_phase1-0000007.ckpt", "train-0000014.ckpt"}


def test_a_search_goes_on_from_any_trial(train, results, logged, tmp_path, monkeypatch):
    unbroken, expected = results(train(**SEARCH).path), logged.copy()
    assert {row[0] for row in expected} == {"fold1", "fold1_single", "fold2", "fold2_single"}
    logged.clear()
    log = Tracker.log

    def log_then_stop(*given):
        log(*given)
        raise Stopped(signal.SIGTERM)

    monkeypatch.setattr(Tracker, "log", log_then_stop)
    assert to_the_end(train, tmp_path, SEARCH) == len(expected) == 8
    assert results(tmp_path) == unbroken and logged == expected


def test_a_finished_search_is_extended_exactly(train, results, monkeypatch):
    monkeypatch.setattr("crossnet.jobs.work._how_worse", lambda *_: None)
    settings = TABLE | {"model": "top", "split.valid": 0.4}
    short, long = (train(**settings, **{"trainer.max_steps": steps}) for steps in (2, 5))
    assert results(crossnet.resume(short, trainer={"max_steps": 5}).path) == results(long.path)
    with pytest.raises(CrossnetError, match="taken 5 steps already"):
        crossnet.resume(short, trainer={"max_steps": 4})


@pytest.mark.parametrize(
    "settings",
    [
        JOBS["triples"],
        JOBS["two phases"],
        TABLE | {"model": "tk", "split.valid": 0.4, "trainer.max_steps": 7},
    ],
    ids=["one phase", "two phases", "search"],
)
def test_a_time_limit_counts_over_phases_and_resumes(train, results, clock, monkeypatch, settings):
    monkeypatch.setattr("crossnet.jobs.work._how_worse", lambda *_: None)
    run = train(**settings, **{"trainer.max_time": "00:00:00:05"})
    assert run.metrics["train/steps"] == 5
    assert crossnet.resume(run, trainer={"max_time": "00:00:00:06"}).metrics["train/steps"] == 6
    assert results(crossnet.resume(run, trainer={"max_time": None}).path) == results(train(**settings).path)


def test_a_search_without_time_still_answers(train):
    assert train(**TABLE, model="tk", **{"trainer.max_time": "00:00:00:00"}).metrics["train/steps"] == 1


@pytest.mark.parametrize("settings", [{}, TABLE])
@pytest.mark.parametrize("limit", ["soon", 60])
def test_a_bad_time_limit_is_refused_before_anything_is_written(train, here, settings, limit):
    with pytest.raises(CrossnetError, match=r"trainer\.max_time: expected DD:HH:MM:SS"):
        train(out="run", **settings, **{"trainer.max_time": limit})
    assert not list(here.iterdir())
