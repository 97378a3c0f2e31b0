import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import crossnet
from crossnet.evaluation import metrics
from crossnet.jobs import backtest as job
from crossnet.jobs import tracking
from crossnet.readers.sets.demo_timed import demo_timed
from crossnet.reports import build
from crossnet.runs.folder import RunFolder
from crossnet.runs.ranks import stored_ranks

QUICK = {"trainer.max_steps": 1, "trainer.enable_progress_bar": False, "wandb.mode": "disabled"}
WORDS = [f"{key}={value}" for key, value in QUICK.items()]
WORDS += ["dataset=demo_timed", "dataset.people=120", "split.horizon=4", "model=m5"]
COMMAND = ["backtest", *WORDS, "cuts=[2013,2017]", "graphs=[papers]", "out=test"]


class OwnMRR(metrics.Metric):
    """A table's run stores no MRR."""

    def __call__(self, questions):
        return {"own_mrr": (1 / questions["rank"]).mean()}


def mean_of_runs(runs, key, weights):
    return np.average([run.metrics[key] for run in runs], weights=weights)


def test_the_command_pools_its_runs_goes_on_after_a_break_and_is_reported(command, here, monkeypatch):
    reads, read = [], job.read_study
    monkeypatch.setattr(job, "read_study", lambda config: reads.append(1) or read(config))
    first = command(*COMMAND)
    assert first.status == 0, first.err
    assert len(reads) == 1
    assert first.out.startswith("A baseline wins")  # over one step of a GCN

    saved = json.loads((here / "test/backtest.json").read_text())
    runs = [crossnet.load(here / "test" / name) for name in saved["runs"]]
    assert [(run.config["split"]["test_from"], run.config["refit"]) for run in runs] == [
        ("2013", False),
        ("2017", False),
    ]
    results = pd.DataFrame(saved["results"]).set_index(["cut", "metric", "method"])
    links = np.array(
        [it.metrics["test/papers/links"] * (1 - it.metrics["test/papers/unseen_share"]) for it in runs]
    )
    new = links * [1 - run.metrics["test/papers/mirrored_share"] for run in runs]
    for method, prefix in (("m5", ""), ("paths", "baselines/paths/"), ("single", "baselines/single/")):
        for metric, sizes in (("mrr", links), ("hits@10", links), ("new_mrr", new)):
            expected = mean_of_runs(runs, f"{prefix}test/papers/{metric}", sizes), sizes.sum()
            assert tuple(results.loc[("all", metric, method), ["mean", "links"]]) == pytest.approx(expected)

    (here / "test/from_2017").rename(here / "test/from_2016")  # also a run of other cuts, for the report
    second = command(*COMMAND)
    assert (second.out, second.err.count("is finished already")) == (first.out, 1)
    earlier = here / "test/from_2016/config.yaml"
    earlier.write_text(earlier.read_text().replace("'2017'", "'2016'"))

    monkeypatch.setattr(build, "CHARTS", ())  # which are slow, and not a back-test's
    report = command("report", "runs=test")
    assert report.out.startswith(first.out.partition("Back-test folder")[0])
    assert first.out.partition("\n")[0] in (here / "test/report.html").read_text()
    assert "links of grants," in command("report", "runs=test", "graphs=grants").out

    # Without the back-test's file, its runs are those of any sweep over split.test_from.
    (here / "test/backtest.json").unlink()
    assert not crossnet.report("test").backtests  # 2016 overlaps the others
    shutil.rmtree(here / "test/from_2016")
    (pooled,) = crossnet.report("test", graphs=["papers"]).backtests
    assert json.loads(pooled.json()) == saved

    key = f"{metrics.CALIBRATION}{metrics.PROBABILITIES[-1]:g}"
    for run, predicted in zip(runs, (1000.5, 2000.0), strict=True):
        counts = {f"test/{graph}/{key}_predicted": predicted for graph in run.graphs}
        counts |= {f"test/{graph}/{key}_observed": 700.0 for graph in run.graphs}
        (run.path / "metrics.json").write_text(json.dumps(run.metrics | counts))
    assert re.search(r"3,000\.5 +1,?400", command("report", "runs=test", "graphs=papers").out)


def test_questions_name_their_people_across_graphs_and_their_papers(here):
    study = demo_timed(80)
    result = crossnet.backtest(study, cuts=[2014], model="separated", **QUICK)
    ranks = stored_ranks(RunFolder(result.runs[0]), baselines=False)
    names, test = set(), crossnet.load(result.runs[0])._store.splits()[0]
    for row in ranks.itertuples():
        graph, pair = study.graphs[row.graph], test.graphs[row.graph].held_out["test"].links.pairs[row.link]
        names |= set(zip(graph.nodes[pair], (row.one, row.other), strict=True))
        history = graph.links[(graph.links.pairs == pair).all(1)]
        assert row.group in history.group[history.time == history.time.min()]
    assert set(ranks["graph"]) == {"papers", "grants"}
    assert len(names) == len(dict(names)) == len({number for _, number in names})


@pytest.mark.parametrize("kind", ["bipartite", "triples"])
def test_tables_and_triples_with_dates(here, monkeypatch, kind):
    random = np.random.default_rng(0)
    one, other, relation = (random.integers(size, size=400).astype(str) for size in (30, 40, 2))
    time = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(366, size=400), "D")
    if kind == "triples":
        data, model = pd.DataFrame({"head": one, "relation": relation, "tail": other, "time": time}), "single"
    else:
        data, model = crossnet.make_bipartite(pd.DataFrame({"left": one, "right": other, "time": time})), "mc"
    monkeypatch.setattr(metrics, "OwnMRR", OwnMRR, raising=False)
    settings = {"model": model, "metric": {"_target_": "crossnet.evaluation.metrics.OwnMRR"}, **QUICK}
    result = crossnet.backtest(data, periods=2, split={"horizon": "2 months"}, **settings)
    assert result.cuts == ["2020-09-01", "2020-11-01"]
    assert list(result.results["metric"].unique()) == ["mrr", "hits@10"]
    last = result.results.query("cut == '2020-11-01' and metric == 'mrr'").set_index("method")
    run, place = crossnet.load(result.runs[1]), f"test/{result.graphs[0]}"
    assert set(last["links"]) == {run.metrics[f"{place}/links"]}
    for method, prefix in ((model, ""), ("popularity", "baselines/popularity/")):
        assert last["mean"][method] == pytest.approx(run.metrics[f"{prefix}{place}/own_mrr"])


def test_wandb_gets_one_group_with_the_pooled_figures(here, monkeypatch):
    class Run:
        def __init__(self, settings, description):
            self.about, self.summary = description, {}
            runs.append(self)

        def __getattr__(self, name):
            return lambda *arguments, **named: None

    runs = []
    monkeypatch.setattr(tracking, "_start", Run)
    monkeypatch.setattr("wandb.Table.bind_to_run", lambda *_: None)
    settings = QUICK | {"model": "separated", "wandb.mode": "offline", "split.horizon": 4}
    for _ in range(2):
        result = crossnet.backtest(demo_timed(80), cuts=[2013, 2017], out="mine", **settings)
    assert [(run.about["group"], run.about["name"].split()[2]) for run in runs] == [
        ("mine", "split.test_from=2013"),
        ("mine", "split.test_from=2017"),
        ("mine", "cuts=[2013,2017]"),
    ]
    assert runs[-1].summary["test/pooled/mrr_low"] == result.metrics["test/pooled/mrr_low"]


@pytest.mark.parametrize(
    ("word", "problem"),
    [
        ("graphs=[paper]", "Did you mean 'papers'"),
        ("periods=2", "give cuts or periods"),
        ("cuts=[]", "cuts: the list is empty"),
        ("-m", "to compare several, sweep and report"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, here, word, problem):
    result = command(*COMMAND, word)
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert problem in result.err
    assert not list(here.iterdir())
