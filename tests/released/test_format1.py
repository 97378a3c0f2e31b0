"""Runs that released code wrote (see write*.py) open with the same scores, metrics and report."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import crossnet

GRAPHS = ["dot", "dot_directed", "structural", "structural_directed"]
TRIPLES = ["complex", "distmult"]
BIPARTITE = ["table", "factors", "spikes"]
TABLES = ["ratings", "binary", "one_set", "names", "own_split", "three_sides", "new_rows", "new_columns"]
each_run = pytest.mark.parametrize("name", [*GRAPHS, *TRIPLES, *BIPARTITE])


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), folder)
    shutil.unpack_archive(Path(__file__).with_name("format1_tables.zip"), folder / "tables")
    return folder


@each_run
def test_scores_and_vectors_stay(released, name):
    run, expected = crossnet.load(released / "runs" / name), released / "expected" / name
    graph, answers = run.graphs[0], pd.read_parquet(expected / "predict.parquet")
    vectors = pd.read_parquet(expected / "embed.parquet")
    question = {}
    if name in TRIPLES:
        question = {"queries": [(node, "lives_in", None) for node in vectors.node[-20:]]}
    found = run.predict(graph, top=3, **question)
    assert found.score.notna().sum() > 40
    pd.testing.assert_frame_equal(found, answers.drop(columns="why", errors="ignore"), atol=1e-5)
    if name != "table":  # whose vectors are a randomised decomposition, made when they are asked for
        pd.testing.assert_frame_equal(run.embed(graph), vectors)


@pytest.mark.parametrize("name", ["structural", "structural_directed"])
def test_reasons_state_the_same_facts(released, name):
    run = crossnet.load(released / "runs" / name)
    answers = pd.read_parquet(released / "expected" / name / "predict.parquet").dropna(subset="score")
    found = run.predict(run.graphs[0], pairs=answers[["source", "target"]], why=True)
    assert list(found.why.str.replace(" (by a guessed anchor)", "")) == list(answers.why)


@each_run
def test_metrics_stay(released, name):
    run, expected = crossnet.load(released / "runs" / name), released / "expected" / name
    assert run.metrics == json.loads((expected / "metrics.json").read_text())
    before, now = json.loads((expected / "evaluate.json").read_text()), run.evaluate()
    assert len(before) > 10
    assert {key: now.get(key) for key in before} == pytest.approx(before, abs=1e-4)


@pytest.mark.parametrize("name", [*TABLES, "network"])
def test_tables_of_other_shapes_stay(released, name):
    run = crossnet.load(path := released / "tables" / name)
    if name == "three_sides":
        answers = run.predict(queries=pd.DataFrame({"drug": range(6), "tissue": 3}), top=2)
    else:
        answers = pd.concat([run.predict(side, top=2) for side in run.graphs])
    found = pd.read_csv(io.StringIO(answers.to_csv(index=False)))
    pd.testing.assert_frame_equal(found, pd.read_csv(path.with_suffix(".csv")), atol=1e-5)
    before, now = json.loads(path.with_suffix(".json").read_text()), run.evaluate()
    assert len(before) > 10
    assert {key: now.get(key) for key in before} == pytest.approx(before, abs=1e-4)


def test_a_sweep_gives_the_same_report(released, tmp_path):
    report = crossnet.report(released / "sweep", out=tmp_path)
    assert not report.failures
    tables = sorted((released / "expected" / "sweep").iterdir())
    assert len(tables) > 3
    for table in tables:
        written = (tmp_path / "report" / table.name).read_text("utf-8-sig")
        assert written.replace(f"{released}/", "") == table.read_text("utf-8-sig"), table.name
