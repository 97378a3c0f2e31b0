"""Suggestions and anchors pair nodes only as the links pair their types."""

import numpy as np
import pandas as pd
import pytest

import crossnet

STEPS = {"trainer.max_steps": 10, "trainer.check_val_every_n_epoch": 10}


def loans(item, users=range(40)):
    """Each user has five of the eight items of their own group. Books and films have the same links."""
    chosen = {user: np.random.default_rng(user).permutation(8)[:5] * 3 + user % 3 for user in users}
    rows = [(f"user {user}", f"{item} {number}") for user in users for number in chosen[user]]
    return pd.DataFrame(rows, columns=["source", "target"])


def typed(links, *columns):
    nodes = pd.unique(links[list(columns or links)].to_numpy().ravel())
    return {"edges": links, "nodes": pd.DataFrame({"node": nodes, "type": kinds(pd.Series(nodes))})}


def kinds(names):
    return names.str.split().str[0]


def pairings(answers, one="source", other="target"):
    answers = answers.dropna(subset="score")
    return set(zip(kinds(answers[one]), kinds(answers[other]), strict=True))


@pytest.mark.parametrize("model", ["bridge", "separated", "ncn"])
@pytest.mark.parametrize("given", [typed, lambda links: links], ids=["typed", "two modes"])
def test_a_user_is_never_offered_a_user(train, given, model):
    run = train(given(loans("book")), model=model)
    assert pairings(run.predict(top=100)) == {("user", "book"), ("book", "user")}
    assert len(run.predict(node="user 0", top=100)) == 24 - 5
    offered = run.predict(node="user 0", candidates=["user 1", "book 1", "book 2"])
    assert set(offered.target) == {"book 1", "book 2"}
    assert run.predict(node="user 0", candidates=["user 1"]).empty


def test_each_blank_of_a_triple_takes_the_types_that_its_relation_has(train):
    rows = [(f"person {i}", "lives in", f"town {i % 4}") for i in range(30)]
    rows += [(f"person {i}", "works at", f"firm {i % 5}") for i in range(30)]
    rows += [(f"person {i}", "owns", f"firm {i}") for i in range(5)]
    rows += [(f"firm {i}", "sits in", f"town {i % 4}") for i in range(5)]
    facts = pd.DataFrame(rows, columns=["head", "relation", "tail"])
    run = train(typed(facts, "head", "tail"), split={"valid": 0, "test": 0})
    tails = run.predict(head="person 0", relation="lives in", top=99)["tail"]
    assert set(tails) == {"town 1", "town 2", "town 3"}
    assert set(kinds(run.predict(relation="sits in", tail="town 0", top=99)["head"])) == {"firm"}
    assert set(run.predict(head="person 0", tail="firm 3", top=99).relation) == {"works at", "owns"}
    offered = run.predict(head="person 0", relation="lives in", candidates=["firm 1", "town 1"])
    assert offered["tail"].tolist() == ["town 1"]
    assert run.predict(head="town 0", relation="works at").note.tolist() == ["no evidence"]


@pytest.fixture(scope="module", params=[typed, lambda links: links], ids=["typed", "two modes"])
def shops(request):
    """Users 0 to 29 are anchored; 30 to 39 are in both shops, unanchored; 40 to 44 know only films."""
    graphs = {
        "books": loans("book"),
        "films": loans("film", range(45)).replace("user 3(\\d)", "user x\\1", regex=True),
    }
    anchors = [(f"user {i}",) * 2 for i in range(30)]
    graphs = {name: request.param(links) for name, links in graphs.items()}
    return crossnet.make_study(graphs, {("books", "films"): anchors})


@pytest.fixture(scope="module")
def bridge(train, shops):
    return train(shops, **STEPS)


@pytest.mark.parametrize("model", ["bridge", "m12"])
def test_a_guest_is_answered_by_its_type(train, shops, bridge, model):
    run = bridge if model == "bridge" else train(shops, model=model)
    answers = run.predict("books", nodes=["film 3", "user 42"], top=100)
    film, user = (answers[answers.source == name] for name in ("film 3", "user 42"))
    assert film.note.tolist() == ["no evidence"] and film.target.isna().all()
    assert len(user) == 24 and pairings(user) == {("user", "book")}


def test_books_are_never_matched_with_films(shops, bridge):
    found = [crossnet.align(shops), *(bridge.align(by=by) for by in ("transduction", "vectors", "inferred"))]
    for anchors in found:
        assert pairings(anchors.table, "books", "films") <= {("user", "user")}
    assert len(found[2].table) == 10 * 3


def test_without_types_the_same_books_and_films_would_be_matched():
    graphs = {"books": loans("book"), "films": loans("film")}
    study = crossnet.make_study(graphs, align="names", columns={"type": False})
    assert pairings(crossnet.align(study).table, "books", "films") == {("book", "film")}
