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
