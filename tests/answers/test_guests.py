"""Nodes that a model knows only through another graph."""

import pandas as pd
import pytest

import crossnet

TRAINED = {"trainer.max_steps": 60, "trainer.check_val_every_n_epoch": 60, "refit": True}
TEAM = {f"n{i}" for i in range(7, 17)}


@pytest.fixture(scope="module")
def study(ring):
    """Only grants has `guest`, and calls n30 `thirty`. `second` and n12 have one counterpart."""
    visits = pd.DataFrame({"source": "guest", "target": ["n10", "n11", "n12", "n13"]})
    grants = pd.concat([ring(100), visits]).replace("n30", "thirty")
    anchors = [(f"n{i}", f"n{i}") for i in range(100) if i != 30] + [("n30", "thirty"), ("second", "n12")]
    papers = {"edges": ring(100).sample(frac=0.8, random_state=0), "nodes": ["second", "n0"]}
    return crossnet.make_study({"papers": papers, "grants": grants}, {("papers", "grants"): anchors})


@pytest.fixture(scope="module", params=["bridge", "m12"])
def run(request, train, study):
    return train(study, model=request.param, **TRAINED)


def test_a_node_of_another_graph_is_scored_through_it(run, capsys):
    found = run.predict("papers", node="guest", exclude=["second"], top=4)
    assert set(found.source) == {"guest"} and set(found.target) <= TEAM
    assert "only grants has" in capsys.readouterr().err
    near, far = run.predict("papers", pairs=[("guest", "n11"), ("n60", "guest")]).score
    assert near > far and len(run.embed("papers", nodes=["guest"])) == 1


def test_guests_change_no_other_answer(run):
    alone = run.predict("papers", node="n50")
    together = run.predict("papers", nodes=["n50", "guest"])
    pd.testing.assert_frame_equal(alone, together[:10])
    everyone = run.predict("papers")
    assert "guest" not in {*everyone.source, *everyone.target}


def test_another_graphs_name_stands_for_its_counterpart(run):
    assert run.predict("papers", node="thirty").equals(run.predict("papers", node="n30"))
    with pytest.raises(crossnet.CrossnetError, match="papers has no node 'nobody'"):
        run.predict("papers", node="nobody")


def test_the_second_node_of_an_anchor_is_scored_through_it(run):
    found = run.predict("papers", node="second", exclude=["n12"], top=4)
    assert "note" not in found and set(found.target) <= TEAM


def test_a_guests_reasons_claim_no_link_here(train, study):
    run = train(study, **TRAINED)
    why = run.predict("papers", pairs=[("guest", "n11"), ("second", "n11")], why=True).why
    assert "n12" not in set(run.predict("papers", node="second").target)
    assert list(why) == [
        "linked in grants; 3 shared neighbours in grants",
        "linked in grants; 5 shared neighbours in grants",
    ]


def test_an_entity_of_another_knowledge_graph_is_scored_through_it(train):
    people = [(f"person {i}", i % 5) for i in range(60)]
    facts = [(name, "lives in", f"town {team}") for name, team in people]
    facts += [(name, "works at", f"firm {team}") for name, team in people]
    full = pd.DataFrame(facts, columns=["head", "relation", "tail"])
    graphs = {"ours": full[full["head"] != "person 7"], "theirs": full}
    run = train(crossnet.make_study(graphs, align="names"), **TRAINED | {"encoder.width": 32})
    assert run.predict("ours", head="person 7", relation="lives in", top=1)["tail"][0] == "town 2"
