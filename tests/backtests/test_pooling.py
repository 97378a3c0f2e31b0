import numpy as np
import pandas as pd
import pytest
from scipy import stats

from crossnet.reports.backtest import Backtest
from crossnet.reports.dependence import Dependence
from crossnet.reports.pooling import pool_ranks

ROLES = {"ours": "model", "weak": "baseline", "strong": "baseline", "single": "control"}
# Four links that share no node, each asked from one end. The first is mirrored.
PLACES = [("2015", "a"), ("2015", "b"), ("2018", "a"), ("2018", "a")]
RANKS = {"ours": [1, 2, 4, 20], "weak": [1, 50, 50, 50], "strong": [1, 1, 2, 10], "single": [2, 4, 5, 20]}


def rows(method, ranks):
    frame = pd.DataFrame(PLACES, columns=["cut", "graph"]).assign(method=method, link=range(4), end=0)
    frame = frame.assign(one=range(4), other=range(4, 8), group=-1, rank=ranks)
    return frame.assign(new_rank=frame["rank"].where(frame["link"] > 0))


def pooled(*more, roles=ROLES):
    ranks = pd.concat([*(rows(*each) for each in RANKS.items()), *more], ignore_index=True)
    results, gains = pool_ranks(ranks, roles, {"ours": "single"})
    models = [method for method, role in roles.items() if role == "model"]
    return Backtest("toy", ["2015", "2018"], "3 years", ["a", "b"], models, [], results, gains, {})


def students(values):
    return pytest.approx((np.mean(values), *stats.ttest_1samp(values, 0).confidence_interval()))


def test_every_question_counts_once_and_gains_are_paired():
    result = pooled()

    def figures(name):
        return [result.metrics[f"test/pooled/{name}{end}"] for end in ("", "_low", "_high")]

    assert figures("mrr") == students([1, 0.5, 0.25, 0.05])
    assert figures("hits@10") == students([1, 1, 1, 0])
    assert figures("new_mrr") == students([0.5, 0.25, 0.05])
    assert figures("mrr_gain_over_baseline") == students([0, -0.5, -0.25, -0.05])
    assert figures("mrr_gain_over_control") == students([0.5, 0.25, 0.05, 0])
    ours = result.results.query("method == 'ours' and metric == 'mrr'").set_index(["graph", "cut"])
    assert ours["links"].tolist() == [4, 2, 2, 3, 1]
    assert ours["mean"].tolist() == pytest.approx([0.45, 0.75, 0.15, 1.3 / 3, 0.5])
    assert str(result).splitlines()[0] == (
        "A baseline wins: strong has MRR 0.6500, against ours 0.4500. The gap is within chance."
    )


def test_seeds_are_averaged_and_add_no_evidence():
    assert pooled(rows("ours", RANKS["ours"])).metrics == pooled().metrics
    result = pooled(rows("ours", [1, 1, 1, 1]))
    assert result.metrics["test/pooled/mrr"] == pytest.approx((0.45 + 1) / 2)
    assert str(result).startswith("Back-test on toy: 4 first-time links")


def test_a_model_that_lacks_a_graph_is_only_shown_for_the_others():
    result = pooled(rows("part", [1, 1, 1, 1]).query("graph == 'a'"), roles=ROLES | {"part": "model"})
    scopes = result.results.query("method == 'part'")[["graph", "cut"]].drop_duplicates()
    assert scopes.to_numpy().tolist() == [["overall", "2018"], ["a", "all"]]
    assert "Not pooled, for lack of some graph or cut: part." in str(result)


@pytest.mark.parametrize("shared", ["node", "group"])
def test_clusters_count_as_single_observations(shared):
    values, cluster = np.array([1, 0.9, 0.5, 0.4, 0.1, 0.3]), np.arange(6) // 2
    one, group = (cluster, np.full(6, -1)) if shared == "node" else (np.arange(6), cluster)
    assert Dependence(one, np.arange(10, 16), group).estimate(values) == students([0.95, 0.45, 0.2])
    assert np.isnan(Dependence(0 * one, np.arange(10, 16), group).estimate(values).low)


def test_the_variance_adds_up_all_pairs_that_share_a_node_or_a_group():
    random = np.random.default_rng(0)
    ends, group = random.integers(40, size=(2, 200)), random.integers(-1, 30, 200)
    values = random.normal(size=40)[ends].sum(0) + random.normal(size=31)[group]
    assert (ends[0] == ends[1]).any()
    share = (ends[:, None, :, None] == ends[None, :, None, :]).any((0, 1))
    share |= (group[:, None] == group) & (group >= 0)
    errors, count = values - values.mean(), 200**2 / share.sum()
    half = stats.t.ppf(0.975, count - 1) * (errors @ share @ errors * count / (count - 1)) ** 0.5 / 200
    assert Dependence(*ends, group).estimate(values).high == pytest.approx(values.mean() + half)
