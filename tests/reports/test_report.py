"""The command, and the files that it writes."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from scipy.stats import ortho_group

import crossnet
from crossnet.reports.comparison import comparisons
from crossnet.reports.embedding import _of_table, overlay
from crossnet.reports.records import read_runs
from crossnet.reports.sensitivity import sensitivity


def page(folder="sweep"):
    return BeautifulSoup(Path(folder, "report.html").read_text("utf-8"), "html.parser")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("dataset", "models", "key", "more"),
    [
        ({"dataset.people": 400}, ("bridge", "single"), "grants/auc", {"by_kind", "by_distance"}),
        ({"dataset": "demo_triples", "dataset.people": 200}, ("bridge", "single"), "ja/mrr", {"by_distance"}),
        ({"dataset": "demo_bipartite", "dataset.readers": 150}, ("top", "mc"), "links/map", set()),
    ],
)
def test_a_real_sweep_of_each_kind(here, quick_words, solver_words, command, dataset, models, key, more):
    words = [
        *(solver_words if "top" in models else quick_words),
        *(f"{name}={value}" for name, value in dataset.items()),
    ]
    assert command("-m", f"model={','.join(models)}", *words, "hydra.sweep.dir=sweep").status == 0
    code = "import sys, crossnet; crossnet.report('sweep'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)
    ours, theirs = (crossnet.load(*here.glob(f"sweep/*-{it}-*")).metrics[f"test/{key}"] for it in models)
    gains = pd.read_csv("sweep/report/gains.csv").set_index(["graph", "metric"])
    assert gains.gain[*key.split("/")] == pytest.approx(ours - theirs)
    figures = {path.stem for path in here.glob("sweep/report/*.png")}
    assert figures >= {"gain", "by_degree", "learning", "time", "embedding", *more}
    assert figures == {path.stem for path in here.glob("sweep/report/*.pdf")}
    assert [each["src"][:15] for each in page().select("[src]")] == ["data:image/png;"] * len(figures)


def test_a_run_without_held_out_links_has_times_only(train, ring):
    run = train(ring(), model="separated", split={"valid": 0, "test": 0})
    (section,) = crossnet.report(run).sections
    assert section.frames["results"].empty and section.frames["time"].steps.tolist() == [4]
    assert "No links were held out" in page(run.path).text


def test_users_text_stays_text(fake):
    name = r"=A1 <script>$\frac$ & 5%_[名]"
    for model in ("separated", "m12"):
        fake(model, 0, 0.5, graphs=(name, "b"), **{f"loss.alpha.{name}": len(model)})
    crossnet.report("sweep")
    assert not page().select("script") and name in [each.text for each in page().select(".answer b")]
    assert f"'{name}" in set(pd.read_csv("sweep/report/results.csv").graph)
    escaped = r"=A1 \textless{}script\textgreater{}\$\textbackslash{}frac\$ \& 5\%\_{[}名{]}"
    assert escaped in Path("sweep/report/results.tex").read_text("utf-8")


def test_failed_unfinished_and_damaged_runs_are_listed(fake, command):
    failure = json.dumps({"error": "it <b>diverged", "overrides": ["model=m13", "seed=1"], "config": None})
    mended, failed, unfinished, damaged = (fake("m12", seed, 0.5) for seed in range(4))
    for path in (mended, failed):
        (path / "failure.json").write_text(failure)
    (failed / "run.json").unlink()
    manifest = json.loads((unfinished / "run.json").read_text())
    (unfinished / "run.json").write_text(json.dumps(manifest | {"finished": False}))
    (damaged / "config.yaml").write_text("{")
    assert "listed on the page: 3" in command("report", "runs=sweep").out
    rows = [row.text for row in page().select("#failures tbody tr")]
    assert "model=m13 seed=1it <b>diverged" in rows[0] and "resume" in rows[1] and "damaged" in rows[2]
    assert pd.read_csv("sweep/report/runs.csv").seed.tolist() == [0]


def test_a_report_replaces_only_its_own_files(fake, command):
    fake("separated", 0, 0.5)
    broken = fake("separated", 1, 0.5) / "metrics.json"
    metrics = broken.read_bytes()
    broken.unlink()
    assert command("report", "runs=sweep").status == 0 and Path("sweep/report/failures.csv").exists()
    broken.write_bytes(metrics)
    Path("sweep/report/notes.txt").write_text("mine")
    assert command("report", "runs=sweep").status == 0
    assert Path("sweep/report/notes.txt").exists() and not Path("sweep/report/failures.csv").exists()

    Path("sweep/report/results.tex").write_text("edited")
    Path("mine").mkdir()
    Path("mine/report.html").write_text("mine")
    before = contents(".")
    for out, name in (("sweep", "results.tex"), ("mine", "report.html")):
        result = command("report", "runs=[sweep/0,sweep/1]", f"out={out}")
        assert result.status == 1 and name in result.err
    assert contents(".") == before


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], "runs=… is missing"),
        (["run=sweep"], "Did you mean 'runs'"),
        (["runs=nowhere"], "nowhere is not a folder"),
        (["runs=empty"], "there is no run"),
        (["runs=sweep", "metric=acu"], "Choose from: auc"),
        (["runs=sweep", "out=sweep/0/run.json"], "cannot write"),
    ],
)
def test_bad_input_gets_one_line(fake, command, words, expected):
    fake("separated", 0, 0.5)
    Path("empty").mkdir()
    result = command("report", *words)
    assert result.status == 1 and expected in result.err and result.err.count("\n") == 1
    assert not list(Path().rglob("report*"))


def test_a_sensitivity_curve_tunes_the_other_settings_on_validation(fake, monkeypatch):
    fake("separated", 0, 0.55)
    for beta, width, test, valid in [
        (0.1, 8, 0.6, 0.9),
        (0.1, 16, 0.9, 0.1),
        (0.9, 8, 0.8, 0.1),
        (0.9, 16, 0.7, 0.9),
    ]:
        fake("m12", 0, test, valid, **{"loss.beta": beta, "encoder.width": width})
    drawn = {}
    monkeypatch.setattr(Figure, "savefig", lambda it, *_, **__: drawn.update({it.axes[0].get_xlabel(): it}))
    (comparison,) = comparisons(read_runs([Path("sweep")])[0], None)
    list(sensitivity(comparison, {"separated": "grey", "m12": "blue"}))
    control, curve = drawn["loss.beta"].axes[0].lines
    assert curve.get_xydata().tolist() == [[0.1, 0.6], [0.9, 0.7]] and set(control.get_ydata()) == {0.55}


def test_a_list_s_curve_follows_its_first_entry_that_varies(fake, monkeypatch):
    for weight, test in [(10, 0.6), (2, 0.7)]:
        fake("m12", 0, test, **{"loss.alpha": [1, weight]})
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda it, *_, **__: drawn.append(it.axes[0]))
    (comparison,) = comparisons(read_runs([Path("sweep")])[0], None)
    list(sensitivity(comparison, {"m12": "blue"}))
    assert drawn[0].get_xlabel() == "loss.alpha[1]"
    assert drawn[0].lines[0].get_xydata().tolist() == [[2, 0.7], [10, 0.6]]


@pytest.mark.parametrize("settings", [{"model": "top"}, {"model": "mc", "method.factors": 4}])
def test_the_map_of_a_table_has_both_sides_in_one_space(train, settings):
    rows = np.argwhere(np.arange(30)[:, None] % 3 == np.arange(24) % 3)
    run = train(crossnet.make_bipartite(pd.DataFrame(rows, columns=["left", "right"])), **settings)
    (scene,) = _of_table(read_runs([run.path])[0][0])
    left, right = scene.vectors.values()
    assert (left[scene.lines[:, 0]] * right[scene.lines[:, 1]]).sum(axis=1).mean() > 0.7


def test_the_map_brings_anchors_together_only_if_the_spaces_agree():
    random, anchors = np.random.default_rng(0), np.column_stack([np.arange(20), np.arange(20)[::-1]])
    vectors = random.normal(size=(20, 8))

    def gap(other):
        left, right, lines = overlay(vectors, other, anchors)
        return np.linalg.norm(left[lines[:, 0]] - right[lines[:, 1]], axis=1).mean()

    assert gap(3 * vectors[::-1] @ ortho_group.rvs(8, random_state=0)) < 0.05
    assert gap(random.normal(size=(20, 12))) > 1.1
