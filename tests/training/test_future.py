"""Training for links to come, on every kind of data."""

import numpy as np
import pandas as pd
import pytest
import torch

import crossnet
from crossnet import CrossnetError
from crossnet.data.split import SplitSettings, split_study
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.results import evaluators
from crossnet.features.pairs import describe, pair_features
from crossnet.features.rules import BASELINE
from crossnet.models.hedge import Hedge
from crossnet.models.odds import Outcomes
from crossnet.reports.calibration import calibration_rows
from crossnet.reports.summary import run_report
from crossnet.runs.folder import RunFolder
from crossnet.runs.store import Store
from crossnet.scoring.recent import timed_baselines

QUICK = {"trainer.max_steps": 30, "evaluation.control": False, "split.horizon": 8}
QUICK |= {"trainer.enable_progress_bar": False, "wandb.mode": "disabled", "trainer.accelerator": "cpu"}
BRIEF = QUICK | {"trainer.max_steps": 4, "refit": False, "evaluation.baselines": False}


def events(seed=0, nodes=240, count=6000, times=60):
    """Nodes come and go, and link within teams of 12, to whoever is active."""
    random = np.random.default_rng(seed)
    peak, rows = random.uniform(0, times, nodes), []
    for time in range(times):
        activity = np.exp(-np.square((time - peak) / 12)) + 0.01
        odds = np.outer(activity, activity) * np.where(np.equal.outer(*[np.arange(nodes) // 12] * 2), 30, 1)
        np.fill_diagonal(odds, 0)
        drawn = random.choice(nodes**2, count // times, p=odds.ravel() / odds.sum())
        rows.append(np.column_stack([*np.divmod(drawn, nodes), np.full(len(drawn), time)]))
    return pd.DataFrame(np.concatenate(rows), columns=["source", "target", "time"])


def study_of(kind, frame):
    if kind == "bipartite":
        return crossnet.make_bipartite(frame.set_axis(["left", "right", "time"], axis=1))
    if kind == "triples":
        frame = frame.set_axis(["head", "tail", "time"], axis=1)
        return crossnet.make_study(frame.assign(relation=frame["tail"] % 3))
    return crossnet.make_study(frame, directed=kind == "directed")


@pytest.fixture(scope="module", params=["graphs", "bipartite", "triples"])
def timed(request, tmp_path_factory):
    """The kind, the events, and a run on them with the default model."""
    study, out = study_of(request.param, frame := events()), tmp_path_factory.mktemp("timed") / "run"
    narrow = {"encoder.width": 32} if request.param == "triples" else {}
    return request.param, frame, crossnet.train(study, out=out, **QUICK | narrow)


def under_test(run, name=None):
    """The evaluator of the test links, and the scorer that they tested."""
    store = Store(RunFolder(run.path))
    found = evaluators(store.splits()[0].with_borrowed_links(), "test", EvaluationSettings())
    name = name or next(iter(found))
    return found[name], store.scorer("whole_train", name)


def test_the_default_beats_every_baseline_on_links_to_come(timed):
    kind, _, run = timed
    key = "test/overall/" + ("map" if kind == "bipartite" else "mrr")
    rivals = {name.split("/")[1]: it for name, it in run.metrics.items() if name.endswith(f"/{key}")}
    assert {"activity", "fading_paths", "active_paths"} <= rivals.keys() and run.config["model"] == "bridge"
    assert run.metrics[key] > 1.05 * max(rivals.values()) and "A baseline beat" not in run_report(run)


def test_probabilities_hold_in_the_test_period_and_are_shown(timed):
    *_, run = timed
    rows = [row for row in calibration_rows(run.metrics) if row[3] >= 50]
    assert len(rows) >= 2 and all(1 / 1.6 < predicted / observed < 1.6 for *_, predicted, observed in rows)
    assert "within the next 8 time units" in run_report(run) and "links observed" in run_report(run)


def test_the_sampled_check_of_probabilities_agrees_with_a_sum_over_all_pairs(timed):
    kind, _, run = timed
    evaluator, scorer = under_test(run)
    graph, seen = evaluator.graph, evaluator.graph.linked(evaluator.train)
    ends = [graph.node_set(end).nodes for end in range(len(graph.roles))]
    every = np.stack(np.meshgrid(*ends, indexing="ij"), axis=-1).reshape(-1, len(ends))
    every = every[seen[every[:, :2]].all(axis=1) & ((every[:, 0] < every[:, 1]) | (kind == "triples"))]
    known = set(map(tuple, evaluator.train.tuples.tolist()))
    chances = scorer.columns(every[[it not in known for it in map(tuple, every.tolist())]])["probability"]
    for low, high, predicted, _ in calibration_rows(run.metrics):
        exact = chances[(low <= chances) & (chances < high)].sum()
        assert predicted == pytest.approx(exact, rel=0.15, abs=3)


def test_a_stored_run_gives_its_metrics_again(timed):
    *_, run = timed
    again = crossnet.load(run.path).evaluate()
    assert again == pytest.approx({key: run.metrics[key] for key in again}, rel=1e-3)
    assert any("calibration" in key for key in again) and any("fading_paths" in key for key in again)


def test_repeats_are_a_question_of_their_own(timed):
    kind, frame, run = timed
    node = frame.source[frame.time > 55].mode()[0]
    question = {"head": node, "relation": 1} if kind == "triples" else {"node": node}
    partners = set(frame.target[frame.source == node])
    partners |= set(frame.source[frame.target == node]) if kind == "graphs" else set()
    column = {"graphs": "target", "bipartite": "right", "triples": "tail"}[kind]
    new, again = (run.predict(**question, top=3, repeats=it) for it in (False, True))
    assert set(again[column].astype(int)) <= partners and again.probability.is_monotonic_decreasing
    assert len(again) == 3 and partners.isdisjoint(new[column].astype(int))
    assert run.metrics["test/overall/repeat_auc"] > 0.9


def test_the_inputs_named_after_baselines_order_pairs_as_those_do(timed):
    evaluator, scorer = under_test(timed[2])
    links = evaluator.links[evaluator.headline].tuples
    links = links[~scorer.knows(links) & (scorer.structure.widest.paths(links[:, :2]).either == 0)]
    columns = describe(pair_features(None), scorer.structure, links)
    for name, baseline in timed_baselines(evaluator.split, evaluator.graph.name).items():
        scores = baseline.scores(links)
        expected = np.log(scores) if name == "activity" else np.log1p(1e4 * scores)
        assert columns[BASELINE + name] == pytest.approx(expected, abs=2e-3), name


def test_the_timed_baselines_by_hand():
    """The links' median age is 2 and a step 2, so a link's weight halves in each unit of time."""
    rows = [("a", "b", 0), ("b", "c", 2), ("c", "d", 4)]
    study = crossnet.make_study(pd.DataFrame(rows, columns=["source", "target", "time"]))
    baselines = timed_baselines(split_study(study, SplitSettings(valid=0, test=0)), "graph")
    ab, bc, cd = 1 / 16, 1 / 4, 1
    # b's links weigh under a half, which is the least that a path is divided by.
    paths = [ab * bc / 0.5, bc * cd / (bc + cd), 0.1 * ab * bc * cd / (0.5 * (bc + cd)) ** 0.5]
    a, b, c, d = np.array([ab, ab + bc, bc + cd, cd]) + 0.01
    activity, pairs = np.array([a * c, b * d, a * d]), np.array([[0, 2], [1, 3], [0, 3]])
    expected = {"activity": activity, "fading_paths": paths, "active_paths": paths * activity**0.5}
    for name, baseline in baselines.items():
        assert baseline.scores(pairs) == pytest.approx(expected[name], rel=1e-5)
        rows = baseline.ranking(1, np.arange(4))(pairs).numpy()
        assert rows[np.arange(3), pairs[:, 1]] == pytest.approx(expected[name], rel=1e-5)


def test_neither_the_unit_of_time_nor_what_follows_the_cut_changes_a_score(tmp_path):
    frame, pairs = events(nodes=96, count=1800), [(1, 2), (3, 40), (14, 20), (50, 55)]
    later = frame.assign(target=np.where(frame.time >= 50, (frame.source + 7) % 96, frame.target))
    days = frame.assign(time=pd.Timestamp("2020-01-01") + pd.to_timedelta(7 * frame.time, "D"))
    cases = [(frame, 50, 8), (later, 50, 8), (days, "2020-12-16", "8 weeks")]
    scores = [
        crossnet.train(
            links, out=tmp_path / str(number), **BRIEF | {"split.test_from": cut, "split.horizon": horizon}
        )
        .predict(pairs=pairs)
        .score.to_numpy()
        for number, (links, cut, horizon) in enumerate(cases)
    ]
    assert (scores[1] == scores[0]).all() and scores[2] == pytest.approx(scores[0], abs=0.02)


@pytest.mark.parametrize("kind", ["bipartite", "triples"])
def test_what_follows_the_cut_changes_no_score_of_a_table_or_of_triples(tmp_path, kind):
    frame = events(nodes=48, count=600)
    later = frame.assign(target=np.where(frame.time >= 50, (frame.source + 7) % 48, frame.target))
    pairs = [(1, 2), (3, 40)] if kind == "bipartite" else [(1, 2, 2), (3, 1, 40)]
    one, other = (
        crossnet.train(study_of(kind, links), out=tmp_path / name, **BRIEF | {"split.test_from": 50}).predict(
            pairs=pairs
        )
        for name, links in (("one", frame), ("other", later))
    )
    assert one.score.tolist() == other.score.tolist()


def test_a_sparse_graph_borrows_the_ranker_of_a_graph_that_it_shares_no_node_with(tmp_path):
    graphs = {"large": events(nodes=120, count=3000), "small": events(1, nodes=48, count=120)}
    run = crossnet.train(graphs, out=tmp_path / "joint", **BRIEF)
    large, small = (under_test(run, name)[1] for name in graphs)
    assert all((large.layers[it] == small.layers[it]).all() for it in (1, 2))
    alone = crossnet.train(graphs, out=tmp_path / "alone", model="single", **BRIEF)
    assert not (under_test(alone, "large")[1].layers[1] == under_test(alone, "small")[1].layers[1]).all()
    settings = QUICK | {
        "strategy": "pretrain_finetune",
        "evaluation.control": True,
        "refit": False,
    }
    tuned = crossnet.train(graphs, out=tmp_path / "tuned", **settings)
    assert tuned.graphs == ["small"] and "baselines/single/test/small/mrr" in tuned.metrics
    assert tuned.metrics["test/small/mrr"] > tuned.metrics["baselines/paths/test/small/mrr"]


def test_without_trust_the_model_ranks_as_its_baseline_and_the_summary_leads_with_a_loss(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("crossnet.training.hedging._hedge", lambda *_: Hedge("activity", 0.0))
    settings = BRIEF | {"evaluation.baselines": True}
    run = crossnet.train(events(nodes=96, count=1800), out=tmp_path / "run", **settings)
    assert run.metrics["test/graph/mrr"] == pytest.approx(
        run.metrics["baselines/activity/test/graph/mrr"], rel=0.01
    )
    assert run_report(run).strip().startswith("A baseline beat bridge on the test links: on graph, ")


def test_without_times_an_answer_says_what_its_probability_is_not(command, quick_words):
    command("dataset.people=100", "hydra.run.dir=run", *quick_words)
    assert "probability: no forecast" in command("predict", "run=run", "graph=papers", "top=1").err
    with pytest.raises(CrossnetError, match="repeats: this needs"):
        crossnet.predict("run", "papers", repeats=True)


@pytest.mark.parametrize(
    ("settings", "model"),
    [({"split.by": "random"}, "top"), ({"model": "top"}, "top"), ({"seed": 1}, "bridge")],
)
def test_a_table_gets_bridge_only_for_links_to_come(tmp_path, settings, model):
    study, brief = study_of("bipartite", events(nodes=48, count=600)), BRIEF | {"split.horizon": None}
    config = crossnet.train(study, out=tmp_path / "run", **brief | settings).config
    assert config["model"] == model and (config["method"]["name"] == "top") == (model == "top")
    assert config["trainer"]["max_steps"] == 4 and config["seed"] == settings.get("seed", 0)


@pytest.mark.parametrize("times", [2, 3, 4])
@pytest.mark.parametrize("kind", ["graphs", "triples"])
def test_a_history_of_a_few_dates_still_trains(tmp_path, kind, times):
    frame = events(nodes=48, count=600)
    study = study_of(kind, frame.assign(time=frame.time * times // 60))
    settings = BRIEF | {"split.horizon": None, "split.valid": 0.1 * (times > 2)}
    assert 0 < crossnet.train(study, out=tmp_path / "run", **settings).metrics["test/overall/mrr"] <= 1


def test_a_horizon_bounds_the_test_and_what_is_filtered():
    study = crossnet.make_study(frame := events(nodes=96, count=900))
    each = split_study(study, SplitSettings(test_from=40, horizon=5)).graphs["graph"]
    first = frame.groupby(
        [np.minimum(frame.source, frame.target), np.maximum(frame.source, frame.target)]
    ).time.min()
    counts = [len(each.train), each.count("valid"), each.count("test"), len(each.known("test"))]
    assert counts == [
        (first < 35).sum(),
        first.between(35, 39).sum(),
        first.between(40, 44).sum(),
        (first < 45).sum(),
    ]
    assert len(each.whole_train.merged()) == (first < 40).sum()


@pytest.mark.parametrize("horizon", [0, -1, "3 years", "soon", 1000])
def test_a_bad_horizon_is_refused_by_name(horizon):
    with pytest.raises(CrossnetError, match=r"split\.horizon"):
        split_study(crossnet.make_study(events(nodes=48, count=120)), SplitSettings(horizon=horizon))


def test_a_steady_drift_is_carried_forward_and_mere_scatter_is_not():
    def drift(levels):
        window = torch.arange(6).repeat_interleave(20_000)
        is_link = torch.bernoulli(
            torch.tensor(levels).sigmoid()[window], generator=torch.Generator().manual_seed(0)
        )
        zeros = torch.zeros(len(window))
        return Outcomes(is_link, zeros, window, 0 * window, 6).drift(zeros, [1, 1.5, 2, 2.5, 3, 3.5])

    assert drift([-3.0, -2.8, -2.6, -2.4, -2.2, -2.0]) == pytest.approx(-0.4, abs=0.04)
    assert drift([-3.0, -2.0, -3.0, -2.0, -3.0, -2.0]) == pytest.approx(0, abs=0.04)


def test_own_files_keep_the_repeats_that_one_table_has():
    frame = events(nodes=48, count=900)
    parts = {"train": frame[frame.time < 50], "test": frame[frame.time >= 50]}
    files, table = (
        split_study(crossnet.make_study({"g": links}), settings).graphs["g"]
        for links, settings in ((parts, SplitSettings()), (frame, SplitSettings(test_from=50)))
    )
    assert (files.whole.keys == table.whole.keys).all() and (files.whole.time == table.whole.time).all()
    for name in ("links", "repeats"):
        ours, theirs = (getattr(each.held_out["test"], name).keys.tolist() for each in (files, table))
        assert ours == theirs and ours


def test_the_horizon_and_its_tested_share():
    def horizon(links, **settings):
        return split_study(crossnet.make_study({"g": links}), SplitSettings(**settings)).horizon

    frame = events(nodes=96, count=900)
    typo = pd.concat([frame, pd.DataFrame({"source": [1], "target": [90], "time": [9999]})])
    assert horizon(typo, test_from=50).length == horizon(frame, test_from=50).length == 10
    assert [horizon(frame, test_from=it, horizon=3).tested for it in (40, 57, 58, 59)] == pytest.approx(
        [1, 1, 2 / 3, 1 / 3]
    )
    assert horizon({"train": frame[frame.time < 50], "test": frame[frame.time >= 50]}, horizon=5).tested == 2
    assert horizon({"train": frame[:800], "test": frame[800:].drop(columns="time")}).tested == 0
    assert horizon({"train": frame[::2], "test": frame[1::2]}) is None  # these files were split at random


def test_validation_waits_for_a_young_graph():
    graphs = {"old": events(nodes=96, count=900), "young": events(1, nodes=96, count=900).query("time > 44")}
    young = split_study(crossnet.make_study(graphs), SplitSettings(test_from=50, horizon=10)).graphs["young"]
    assert young.train and young.count("valid") and young.count("test")


def test_one_large_group_does_not_inflate_the_forecast(tmp_path):
    random = np.random.default_rng(0)
    rows = [(it, member, it // 30) for it in range(600) for member in random.choice(200, 3, replace=False)]
    rows += [(600, member, 17) for member in range(40)]
    frame = pd.DataFrame(rows, columns=["group", "member", "time"])
    run = crossnet.train(frame, out=tmp_path / "run", **BRIEF | {"split.horizon": 2})
    predicted, observed = np.sum(calibration_rows(run.metrics), axis=0)[2:]
    assert predicted == pytest.approx(observed, rel=0.4)


def test_features_foretell_links_that_come_with_new_nodes(tmp_path):
    random = np.random.default_rng(0)
    topics = random.integers(10, size=400)
    features = pd.DataFrame(np.eye(10)[topics] + random.normal(0, 0.2, (400, 10))).add_prefix("f")
    rows = [
        (it, old, it // 20)
        for it in range(100, 400)
        for old in random.choice(np.flatnonzero(topics[:it] == topics[it]), 4)
    ]
    links = pd.DataFrame(rows, columns=["source", "target", "time"])
    study = crossnet.make_study(links, features=features.assign(node=range(400)), directed=True)
    run = crossnet.train(study, out=tmp_path / "run", **QUICK | {"split.horizon": 2, "refit": False})
    rivals = [it for key, it in run.metrics.items() if key.endswith("/test/overall/mrr")]
    assert run.metrics["test/overall/mrr"] > 1.5 * max(rivals)


def test_a_table_of_three_sides_has_the_activity_baseline():
    frame = events(nodes=48, count=600).set_axis(["user", "item", "time"], axis=1)
    study = crossnet.make_bipartite(frame.assign(place=frame.user % 3), sides=["user", "item", "place"])
    split = split_study(study, SplitSettings())
    (activity,) = timed_baselines(split, "links").values()
    tuples = split.graphs["links"].train.tuples
    rows = activity.ranking(2, np.arange(split.graphs["links"].graph.size))(tuples).numpy()
    assert rows[np.arange(len(tuples)), tuples[:, 2]] == pytest.approx(activity.scores(tuples), rel=1e-5)
