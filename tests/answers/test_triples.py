"""Knowledge graphs through the verbs."""

import numpy as np
import pandas as pd
import pytest
import torch

import crossnet
from crossnet.config.keys import choices

SMALL = {"dataset": "demo_triples", "dataset.people": 120}
ON_EACH_DEVICE = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
]


def family():
    """Thirty couples in three towns. Marriage is stated both ways, but for the first couple."""
    rows = [(f"h{i}", "married to", f"w{i}") for i in range(30)]
    rows += [(f"w{i}", "married to", f"h{i}") for i in range(1, 30)]
    rows += [(f"{who}{i}", "lives in", f"town {i % 3}") for i in range(30) for who in "hw"]
    return pd.DataFrame(rows, columns=["head", "relation", "tail"])


@pytest.fixture(scope="module")
def run(train):
    test = pd.DataFrame([("h1", "knows", "stranger")], columns=["head", "relation", "tail"])
    return train({"people": {"train": family(), "test": test}}, **{"trainer.max_steps": 60})


def test_each_blank_is_filled_by_name(run):
    missing = ["w0", "married to", "h0"]
    for blank in ("head", "relation", "tail"):
        given = {
            role: name
            for role, name in zip(("head", "relation", "tail"), missing, strict=True)
            if role != blank
        }
        answer = run.predict(**given, top=2)
        assert list(answer.columns) == ["head", "relation", "tail", "score", "rank"]
        assert answer.iloc[0, :3].tolist() == missing
        assert answer["rank"].tolist() == [1, 2] and answer.score.is_monotonic_decreasing


def test_suggestions_leave_out_known_triples_and_obey_the_lists(run):
    every = run.predict(head="h1", relation="lives in", top=100)
    assert len(every) == 62 and not {"town 1", "stranger"} & set(every["tail"])
    some = run.predict(
        head="h1", relation="lives in", candidates=["town 0", "town 1", "town 2"], exclude=["town 2"]
    )
    assert some["tail"].tolist() == ["town 0"]
    assert some.score[0] == pytest.approx(every.set_index("tail").score["town 0"])


def test_a_file_of_mixed_queries_is_answered_in_order_and_no_evidence_is_flagged(run, command, here):
    (here / "q.csv").write_text(
        "Tail;Head;Relation\nh0;?;married to\n;stranger;lives in\nh0;w0;\n;h1;knows\n"
    )
    assert command("predict", f"run={run.path}", "queries=q.csv", "top=1", "out=a.csv").status == 0
    answer = pd.read_csv(here / "a.csv", keep_default_na=False)
    assert answer[["head", "relation", "tail", "note"]].to_numpy().tolist() == [
        ["w0", "married to", "h0", ""],
        ["stranger", "lives in", "", "no evidence"],
        ["w0", "married to", "h0", ""],
        ["h1", "knows", "", "no evidence"],
    ]


def test_given_triples_are_scored_in_order(run):
    triples = [("w0", "married to", "h5"), ("w0", "married to", "h0")]
    scored = run.predict(pairs=triples)
    assert list(scored.columns) == ["head", "relation", "tail", "score"]
    assert scored.score[0] < scored.score[1] == pytest.approx(run.predict(head="w0", tail="h0").score[0])
    assert run.evaluate(pairs=triples[1:])["test/people/mrr"] == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["head=w0", "relation=maried to"], "has no relation 'maried to'; nearest: 'married to'"),
        (["head=W0", "relation=married to"], "has no node 'W0'; nearest: 'w0'"),
        (["head=w0"], "give two of head, relation and tail"),
        (["node=w0"], "node: on a knowledge graph"),
    ],
)
def test_bad_questions_get_one_line(run, command, words, message):
    result = command("predict", f"run={run.path}", *words)
    assert result.status == 1 and message in result.err and result.err.count("\n") == 1


@pytest.mark.parametrize(
    "model",
    [name for name in choices("model") if name not in ("vgae", "ncn", "auto", "top", "tk", "mc", "grmc")],
)
def test_every_preset_trains_on_triples(train, model):
    trained = train(model=model, **SMALL)
    assert 0 < trained.metrics["test/overall/mrr"] <= 1
    assert trained.graphs == {"m3": ["ja"], "m4": ["en"]}.get(model, ["en", "fr", "ja"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (SMALL | {"model": "vgae"}, "encoder=vgae does not work on triples"),
        (SMALL | {"model": "ncn"}, "does not work on triples"),
        (SMALL | {"decoder": "dot"}, "decoder=dot does not work on triples"),
        (SMALL | {"model": "bridge", "sharing": "w2"}, "encoder=lookup has no layers"),
        (SMALL | {"stopping.metric": "auc"}, "stopping.metric"),
        ({"decoder": "complex"}, "knowledge graphs only"),
    ],
)
def test_impossible_combinations_are_refused(train, settings, message):
    with pytest.raises(crossnet.CrossnetError, match=message):
        train(**settings)


@pytest.mark.parametrize("model", ["bridge", "m13"])
def test_a_resumed_run_equals_an_unbroken_one_and_evaluates_the_same(train, results, model):
    settings = SMALL | {
        "model": model,
        "trainer.max_steps": -1,
        "trainer.check_val_every_n_epoch": 1,
        "refit": True,
    }
    whole, half = (train(**settings, **{"trainer.max_epochs": epochs}) for epochs in (4, 2))
    assert (whole.metrics["train/steps"], half.metrics["train/steps"]) == (40, 20)
    crossnet.resume(half.path, **{"trainer.max_epochs": 4})
    assert results(half.path) == results(whole.path)
    assert whole.evaluate().items() <= whole.metrics.items()
    assert whole.evaluate(filter="train")["test/overall/mrr"] < whole.metrics["test/overall/mrr"]


@pytest.mark.parametrize("device", ON_EACH_DEVICE)
def test_bridge_beats_single_on_new_triples_too_and_rgcn_learns(train, device):
    settings = {
        "dataset": "demo_triples",
        "dataset.people": 600,
        "trainer.max_steps": 60,
        "trainer.accelerator": device,
    }
    bridge, single, rgcn = (train(model=model, **settings).metrics for model in ("bridge", "single", "m12"))
    assert bridge["test/ja/new_mrr"] > single["test/ja/new_mrr"] + 0.02
    assert bridge["test/overall/mrr"] > single["test/overall/mrr"] > 0.5
    assert rgcn["test/overall/mrr"] > 0.2


def test_the_test_file_does_not_change_the_model(train):
    tests = [("h1", "lives in", "town 2")], [("w0", "married to", "h0"), ("h2", "lives in", "town 0")]
    runs = [
        train({"g": {"train": family(), "test": pd.DataFrame(test, columns=family().columns)}})
        for test in tests
    ]
    one, other = (each.predict(pairs=[*tests[0], *tests[1]]).score for each in runs)
    assert np.array_equal(one, other)


def test_sparse_gradients_can_be_clipped(train):
    clipped, free = (train(**SMALL, **{"trainer.gradient_clip_val": limit}) for limit in (1e-3, None))
    assert not clipped.embed("en").equals(free.embed("en"))


def test_a_refit_keeps_the_matches_that_were_validated(train):
    def matched(run):
        en, fr = (run.embed(name).set_index("node").v0 for name in ("en", "fr"))
        return set(en.index[en.isin(fr) & (en != 0)])

    plain, refitted = (train(**SMALL, refit=refit, **{"trainer.max_steps": 10}) for refit in (False, True))
    assert len(matched(refitted) - matched(plain)) <= 2  # but for entities with held-out triples alone
    assert matched(plain) <= matched(refitted)


def test_inspect_shows_relations():
    row = crossnet.inspect(family()).graphs.iloc[0]
    assert (row["relations"], row["first link"]) == (2, "h0 -[lives in]-> town 0")
