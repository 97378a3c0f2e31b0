"""What training may learn from, and what answers are based on."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import crossnet
from crossnet.config.compose import compose

QUIET = {"wandb.mode": "disabled", "trainer.enable_progress_bar": False, "trainer.max_steps": 4}


def as_triples(links):
    return links.set_axis(["head", "tail"], axis=1).assign(relation=np.resize(["p", "q"], len(links)))


@pytest.mark.parametrize(
    ("model", "form"), [("bridge", pd.DataFrame), ("separated", pd.DataFrame), ("bridge", as_triples)]
)
def test_a_name_that_only_the_test_file_has_changes_no_score(train, ring, model, form):
    links = form(ring().sample(frac=1, random_state=0))
    stranger = pd.DataFrame(
        [["a stranger", "n3", "another relation"][: links.shape[1]]], columns=links.columns
    )
    one, other = (
        train({"train": links[:100], "test": test}, model=model).predict(pairs=links).score
        for test in (links[100:], pd.concat([links[100:], stranger]))
    )
    assert one.equals(other)


def test_the_future_changes_nothing_in_training(train):
    random = np.random.default_rng(0)
    past = pd.DataFrame({"group": np.arange(300).repeat(3), "member": random.integers(200, size=900)})
    past = pd.concat(
        [past.assign(time=past.group), pd.DataFrame({"group": -1, "member": range(40), "time": 5})]
    )
    crowd = pd.DataFrame({"group": -1, "member": range(40, 640), "time": 290})
    pairs, dates = (
        [(0, node) for node in range(1, 60) if node in set(past.member)],
        {"valid_from": 240, "test_from": 270},
    )
    one, other = (
        train(rows, split=dates).predict(pairs=pairs).score for rows in (past, pd.concat([past, crowd]))
    )
    assert one.equals(other)


def test_a_default_run_answers_from_every_known_link(ring, tmp_path):
    links = pd.concat([ring(), pd.DataFrame({"source": ["newest"], "target": ["n0"]})])
    run = crossnet.train(links.assign(time=range(len(links))), out=tmp_path, **QUIET)
    graph, found = nx.from_pandas_edgelist(links), run.predict(top=3, why=True)
    assert "note" not in found and "newest" in set(found.source)
    stated = found.why.str.extract(r"^(\d+) shared")[0].fillna(0).astype(int)
    assert list(stated) == [
        len(nx.common_neighbors(graph, *ends)) for ends in zip(found.source, found.target, strict=True)
    ]


def test_sweeps_and_public_sets_do_not_pay_for_a_refit(command, here):
    assert compose({"dataset": "graphs"})["refit"] and not compose({"dataset": "acm_dblp"})["refit"]
    words = [f"{key}={value}" for key, value in QUIET.items()]
    assert command("-m", "seed=0", "dataset.people=60", "hydra.sweep.dir=all", *words).status == 0
    assert [file.name for file in sorted(here.glob("all/*/scorers/*"))] == ["single.npz", "train.npz"]


@pytest.mark.parametrize("form", [pd.DataFrame, as_triples])
def test_the_users_own_negatives_are_evaluated_and_never_suggested(train, ring, form):
    links = ring().sample(frac=1, random_state=0)
    others = pd.DataFrame(
        {"source": [f"n{i}" for i in range(20)], "target": [f"n{i + 4}" for i in range(20)]}
    )
    test = pd.concat([form(links[100:]).assign(label=1), form(others).assign(label=0)])
    run = train({"train": form(links[:100]), "test": test})
    refitted = train({"train": form(links[:100]), "test": test}, refit=True)
    assert refitted.evaluate(pairs=test) == run.evaluate(pairs=test)
    scores = run.predict(pairs=test).score
    expected = [roc_auc_score(test.label, scores), average_precision_score(test.label, scores)]
    stranger = test[:1].assign(**{test.columns[0]: "unknown"})
    for metrics in (run.metrics, run.evaluate(), run.evaluate(pairs=pd.concat([test, stranger]))):
        assert [metrics["test/graph/given_auc"], metrics["test/graph/given_ap"]] == pytest.approx(expected)
        assert metrics["test/graph/links"] == 20

    question = {"queries": test[["head", "relation"]]} if form is as_triples else {}
    assert run.predict(top=100, **question).merge(test, on=list(test.columns[:-1])).empty


def test_nor_does_it_if_another_graph_has_that_name(train, ring):
    links, stranger = (
        ring().sample(frac=1, random_state=0),
        pd.DataFrame({"source": ["n44"], "target": ["n3"]}),
    )
    one, other = (
        train(crossnet.make_study({"a": {"train": links[:100], "test": test}, "b": ring(50)}, align="names"))
        for test in (links[100:], pd.concat([links[100:], stranger]))
    )
    assert one.predict("a", pairs=links).equals(other.predict("a", pairs=links))
    assert "note" not in other.predict("a", node="n44")
