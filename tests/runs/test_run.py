import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import crossnet
from crossnet import CrossnetError
from crossnet.reports.summary import run_report
from crossnet.runs.folder import RunFolder


@pytest.fixture(scope="module")
def original(train):
    return train(wandb={"tags": ["a", "b"]}, evaluation={"baselines": True})


@pytest.fixture
def copy(original, here):
    return shutil.copytree(original.path, here / "copy")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("settings", [{}, {"refit": True}, {"model": "m3"}, {"target": "papers"}])
def test_evaluate_equals_the_recorded_metrics(train, settings):
    run = train(evaluation={"baselines": True}, **settings)
    recorded = json.loads((run.path / "metrics.json").read_text())
    assert run.evaluate() == {k: v for k, v in recorded.items() if not k.startswith(("train/", "time/"))}


@pytest.mark.parametrize(
    "settings",
    [
        {"dataset.people": 100},
        {"dataset": "demo_triples", "dataset.people": 60, "encoder.width": 8},
        {"dataset": "demo_bipartite", "dataset.readers": 40},
        {"dataset": "demo_bipartite", "dataset.readers": 40, "model": "m13"},
    ],
    ids=["graphs", "triples", "solver", "network on a table"],
)
def test_evaluate_equals_the_recorded_means_over_folds(settings, here):
    quiet = {"wandb.mode": "disabled", "trainer.enable_progress_bar": False, "trainer.accelerator": "cpu"}
    run = crossnet.train(**settings, **quiet, **{"trainer.max_steps": 2, "split.folds": 2})
    recorded = {key: it for key, it in run.metrics.items() if not key.startswith(("train/", "time/"))}
    assert any(key.startswith("baselines/single/") and key.endswith("_sd") for key in recorded)
    assert run.evaluate() == pytest.approx(recorded)
    assert "Means over 2 folds" in run_report(run)
    assert len(crossnet.report(run).sections[0].frames["gains"])


def test_evaluate_on_later_links(train, ring, command):
    test = pd.DataFrame({"source": ["n0", "n10", "n20"], "target": ["n4", "n14", "n30"]})
    run = train({"train": ring(), "test": test})
    pd.concat([test, ring()[:2]]).to_csv("later.csv", index=False)
    metrics = run.evaluate(pairs="later.csv")
    assert metrics["test/graph/links"] == 3
    assert metrics["test/graph/mrr"] == run.metrics["test/graph/mrr"]
    result = command("evaluate", f"run={run.path}", "pairs=later.csv")
    assert f"{metrics['test/graph/mrr']:.4f}" in result.out
    assert "left out: 2" in result.err


def test_inspect_counts_and_writes_nothing(ring, command, here):
    ring().to_csv("links.csv", index=False)
    facts = crossnet.inspect("links.csv").graphs.iloc[0]
    assert facts[["nodes", "links", "train", "valid", "test"]].tolist() == [40, 120, 96, 12, 12]
    assert (
        command("inspect", "dataset=graphs", "dataset.path=links.csv").out
        == f"{crossnet.inspect('links.csv')}\n"
    )
    assert [file.name for file in here.iterdir()] == ["links.csv"]


def test_a_moved_folder_needs_no_inputs(train, ring, here):
    ring().to_csv("links.csv", index=False)
    run = train("links.csv", out="before")
    answers, metrics = run.predict(), run.evaluate()
    (here / "links.csv").unlink()
    (here / "before").rename("after")
    assert crossnet.predict("after").equals(answers)
    assert crossnet.evaluate("after") == metrics


def test_nothing_is_pickled(original):
    script = """
import pathlib, sys, numpy, torch, crossnet
folder = pathlib.Path(sys.argv[1])
assert [torch.load(file, weights_only=True) for file in folder.rglob("*.ckpt")]
assert [dict(numpy.load(file, allow_pickle=False)) for file in folder.rglob("*.npz")]
print(crossnet.predict(folder, "papers", top=1).score.tolist())
"""
    printed = subprocess.check_output([sys.executable, "-c", script, original.path])
    assert json.loads(printed) == original.predict("papers", top=1).score.tolist()


def test_a_finished_run_is_never_overwritten(copy, train, command, quick_words):
    before = contents(copy)
    with pytest.raises(CrossnetError, match="holds a finished run"):
        train(out=copy)
    for words in (["hydra.run.dir=copy"], ["-m", "hydra.sweep.dir=.", "hydra.sweep.subdir=copy"]):
        assert "holds a finished run" in command(*quick_words, *words).err
    assert contents(copy) == before


def test_other_files_and_busy_folders_are_spared(train, here):
    (here / "config.yaml").write_text("mine")
    with pytest.raises(CrossnetError, match="is not a run"):
        train(out=here)
    assert contents(here) == {here / "config.yaml": b"mine"}
    with RunFolder(here / "busy").locked(), pytest.raises(CrossnetError, match="another crossnet"):
        train(out="busy")


@pytest.mark.parametrize("name", ["run.json", "config.yaml", "split.npz", "scorers/train.npz"])
@pytest.mark.parametrize("damage", [lambda old: old[: len(old) // 2], lambda old: b"{}"])
def test_damage_is_named(copy, command, name, damage):
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    result = command("evaluate", "run=copy")
    assert result.status == 1
    assert f"{copy / name}: missing or damaged" in result.err


def test_resume_writes_a_lost_scorer_again(copy, original, results):
    (copy / "scorers/train.npz").unlink()
    assert results(crossnet.resume(copy)) == results(original)


def test_a_newer_format_is_refused(copy):
    (copy / "run.json").write_text('{"format": 3}')
    with pytest.raises(CrossnetError, match="needs a newer crossnet"):
        crossnet.load(copy)
