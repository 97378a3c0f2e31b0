"""Runs that released code wrote are read through the migration, and resumed from their configs."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

import crossnet
from crossnet import CrossnetError
from crossnet.config.compose import with_settings
from crossnet.runs import migration
from crossnet.runs.npz import save_arrays
from crossnet.training.callbacks import Reporting

NAMES = ["dot", "dot_directed", "structural", "complex", "table", "factors"]


@pytest.fixture
def runs(here):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), here)
    return here / "runs"


@pytest.fixture
def steps(monkeypatch):
    taken, end = [], Reporting.on_train_batch_end

    def record(self, *arguments):
        taken.append(self.module.progress.step + 1)
        end(self, *arguments)

    monkeypatch.setattr(Reporting, "on_train_batch_end", record)
    return taken


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("[!.]*") if file.is_file()}


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize("name", NAMES)
def test_opening_and_resuming_a_finished_run_change_nothing(runs, steps, name):
    before = contents(runs / name)
    config = crossnet.load(runs / name).config
    assert config["evaluation"]["protocol"] == "paper"
    assert with_settings(config, {}) == config  # which refuses a config that lacks a key
    crossnet.resume(runs / name)
    crossnet.resume(runs / name, trainer={"enable_progress_bar": True})
    assert not steps and contents(runs / name) == before


def test_a_later_setting_gets_its_default_and_a_stored_one_stays(runs):
    stored = yaml.safe_load((runs / "dot/config.yaml").read_text())
    del stored["batch"]["links"]
    config = migration.migrated_config(stored, runs / "dot")
    assert (config["batch"]["links"], config["inputs"]["table_width"]) == (4096, 8)


@pytest.mark.parametrize(("values", "expected"), [([1, 4, 5], "ratings"), ([0, 1, 1], None)])
def test_stored_ratings_stay_ratings(runs, values, expected):
    stored = yaml.safe_load((runs / "table/config.yaml").read_text())
    stored["dataset"] = {"name": "bipartite", "_target_": "crossnet.readers.bipartite.folder.read_bipartite"}
    save_arrays(runs / "table/split.npz", {"value": values})
    assert migration.migrated_config(stored, runs / "table")["dataset"].get("values") == expected


@pytest.mark.parametrize("finished", [False, True])
def test_training_starts_again_and_says_so(runs, command, steps, finished):
    run = runs / "dot"
    data = json.loads((run / "run.json").read_text())["data"] | {"papers: links": "by older rules"}
    edit(run / "run.json", finished=finished, data=data)
    edit(run / "metrics.json", **{"valid/overall/auc": 0.1})
    result = command("resume", f"run={run}", "trainer.max_steps=12")
    assert result.status == 0 and "starts again from its config" in result.err
    assert steps == list(range(1, 13)) * 2  # the model, and then its control
    assert json.loads((run / "run.json").read_text())["format"] == 2
    assert crossnet.load(run).config["evaluation"]["protocol"] == "paper"
    assert {file.name for file in run.glob("checkpoints/*")} == {"train-0000012.ckpt", "single-0000012.ckpt"}


def test_a_worse_model_or_other_nodes_leave_the_run_as_it_was(runs, command):
    run = runs / "dot"
    edit(run / "metrics.json", **{"valid/overall/auc": 1.0})
    before = contents(run)
    assert "earlier model is kept" in command("resume", f"run={run}", "trainer.max_steps=11").err
    assert "taken 10 steps" in command("resume", f"run={run}", "trainer.max_steps=9").err
    assert contents(run) == before
    edit(run / "run.json", data={"papers: nodes": "others"})
    with pytest.raises(CrossnetError, match="what changed: papers: nodes"):
        crossnet.resume(run, trainer={"max_steps": 11})


def test_a_report_keeps_the_formats_apart(runs, here):
    old = next(here.glob("sweep/demo-m13-seed0-*"))
    new = shutil.copytree(next(here.glob("sweep/demo-m13-seed1-*")), here / "new")
    (new / "config.yaml").write_text(yaml.safe_dump(crossnet.load(new).config))
    edit(new / "run.json", format=2)
    titles = [section.title for section in crossnet.report([old, new], out="out").sections]
    assert titles == ["demo (generated), format=1", "demo (generated), format=2"]
