"""On data without any pattern, every score is near chance."""

import numpy as np
import pandas as pd
import pytest

import crossnet

TRAINED = {"trainer.max_steps": 40, "trainer.check_val_every_n_epoch": 20, "encoder.width": 16}


def sparse_links(random, count=5000):
    """Most nodes have one link, so a node without a training link must have a held-out one."""
    return pd.DataFrame(random.integers(2 * count, size=(count, 2)), columns=["source", "target"])


def groups(random):
    return pd.DataFrame({"group": np.arange(1500).repeat(5), "member": random.integers(2000, size=7500)})


def triples(random, entities=1000):
    return pd.DataFrame(
        random.integers([entities, 4, entities], size=(4000, 3)), columns=["head", "relation", "tail"]
    )


def both_ways(frame, ends, **changed):
    return pd.concat(
        [frame, frame.rename(columns=dict(zip(ends, ends[::-1], strict=True))).assign(**changed)]
    )


def timed(frame):
    return frame.assign(time=frame.group if "group" in frame else np.arange(len(frame)))


def given(frame, valid=True):
    test, rest = frame[: len(frame) // 10], frame[len(frame) // 10 :]
    return {
        "test": test,
        **({"valid": rest[: len(test)], "train": rest[len(test) :]} if valid else {"train": rest}),
    }


def aligned(random):
    return crossnet.make_study({name: sparse_links(random) for name in "ab"}, align="names")


PLAIN = {
    "sparse": sparse_links,
    "sparse, by time": lambda random: timed(sparse_links(random)),
    "sparse, given": lambda random: given(sparse_links(random)),
    "sparse, given without validation": lambda random: given(sparse_links(random), valid=False),
    "sparse, aligned": aligned,
    "groups": groups,
    "groups, by time": lambda random: timed(groups(random)),
    "groups, given": lambda random: given(groups(random), valid=False),
    "directed, both ways": lambda random: crossnet.make_study(
        both_ways(sparse_links(random) // 5, ["source", "target"]), directed=True
    ),
}
TRIPLES = {
    "both ways": lambda random: both_ways(triples(random), ["head", "tail"]),
    "with inverses": lambda random: both_ways(
        triples(random), ["head", "tail"], relation=lambda it: it.relation + 4
    ),
    "sparse": lambda random: triples(random, 8000),
    "sparse, by time": lambda random: timed(triples(random, 8000)),
    "sparse, given": lambda random: given(triples(random, 8000)),
}


@pytest.mark.parametrize(
    ("model", "data"),
    [*(("bridge", data) for data in PLAIN), ("m13", "sparse, aligned"), ("separated", "groups")],
)
def test_plain_graphs(train, model, data):
    metrics = train(PLAIN[data](np.random.default_rng(0)), model=model, **TRAINED).metrics
    assert metrics["test/overall/mrr"] < 0.02
    for name in ("auc", "matched_auc", "unseen_auc", "newcomer_auc"):
        assert metrics.get(f"test/overall/{name}", 0.5) == pytest.approx(0.5, abs=0.09), name
    assert "test/overall/auc" in metrics and metrics.get("test/overall/unseen_mrr", 0) < 0.1


@pytest.mark.parametrize("data", TRIPLES)
def test_triples(train, data):
    metrics = train(TRIPLES[data](np.random.default_rng(0)), **TRAINED).metrics
    assert metrics["test/overall/mrr"] < 0.02 and metrics.get("test/overall/unseen_mrr", 0) < 0.05


@pytest.mark.parametrize("split", [{"folds": 2}, {"new": "nodes"}, {"new": "columns"}], ids=str)
@pytest.mark.parametrize("kind", ["directed", "triples"])
def test_folds_and_new_nodes(train, kind, split):
    rows = triples(np.random.default_rng(0))
    data = rows if kind == "triples" else rows[["head", "tail"]].set_axis(["source", "target"], axis=1)
    metrics = train(crossnet.make_study(data, directed=True), split=split | {"test": 0.3}).metrics
    assert metrics["test/overall/mrr"] < 0.04
    assert metrics.get("test/overall/auc", 0.5) == pytest.approx(0.5, abs=0.06)


def test_the_model_does_not_favour_nodes_without_links(train):
    """Their links would otherwise get ten times the odds, and the paper's protocol an AUC of .75."""
    run = train(sparse_links(np.random.default_rng(0)), **TRAINED)
    assert run.evaluate(protocol="paper")["test/overall/auc"] < 0.55
    nodes = run.embed().sample(frac=1, random_state=0)
    bare, linked = (nodes.node[(nodes.note != "") == flagged][:300] for flagged in (True, False))
    levels = [run.predict(pairs=zip(some, linked[::-1], strict=True)).score.mean() for some in (bare, linked)]
    assert levels[0] == pytest.approx(levels[1], abs=0.5)


def test_hiding_links_of_groups_at_random_is_easy_and_says_so(train):
    run = train(groups(np.random.default_rng(0)), **TRAINED, split={"by": "random"})
    assert run.metrics["test/overall/auc"] > 0.9 and any("split.by=random is easy" in it for it in run.notes)


def test_an_anchor_does_not_tell_who_is_about_to_be_active(train):
    """In each period, 50 people chosen at random get links in both graphs. Only then does `a` name them."""
    random = np.random.default_rng(0)
    cohorts = random.permutation(1500)[:500].reshape(10, 50)
    a, b = (
        pd.DataFrame(
            [(*random.choice(cohort, 2), time) for time, cohort in enumerate(cohorts, 1) for _ in range(150)],
            columns=["source", "target", "time"],
        )
        for _ in "ab"
    )
    b = pd.concat([b, pd.DataFrame({"source": range(1500), "target": random.permutation(1500), "time": 0})])
    settings = TRAINED | {"target": "b", "split": {"valid_from": 9, "test_from": 10}}
    whole, past = (
        train(crossnet.make_study({"a": rows, "b": b}, align="names"), **settings).metrics[
            "test/b/matched_auc"
        ]
        for rows in (a, a[a.time < 10])
    )
    assert whole == past == pytest.approx(0.5, abs=0.15)


def test_the_users_own_negatives(train):
    random = np.random.default_rng(0)
    links = sparse_links(random)
    others = pd.DataFrame(random.choice(np.unique(links), links.shape), columns=links.columns)
    linked = set(map(frozenset, links.to_numpy()))
    others = others[[frozenset(pair) not in linked for pair in others.to_numpy()]]
    metrics = train(pd.concat([links.assign(label=1), others.assign(label=0)]), **TRAINED).metrics
    assert metrics["test/graph/given_auc"] == pytest.approx(0.5, abs=0.09)


def test_a_handful_of_links_is_not_the_headline(train):
    """Each paper cites three older ones, so only the last link joins two papers that training has seen."""
    random = np.random.default_rng(0)
    rows = [(paper, older, paper) for paper in range(3, 600) for older in random.choice(paper, 3, False)]
    metrics = train(pd.DataFrame([*rows, (300, 301, 599)], columns=["source", "target", "time"])).metrics
    assert metrics["test/graph/mrr"] == pytest.approx(metrics["test/graph/unseen_mrr"], rel=0.5)
    assert 0.2 < metrics["test/graph/auc"] < 0.8
