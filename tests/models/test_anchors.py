"""Which anchors are guessed and which are dropped, and what answers say of them."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import crossnet
from crossnet.reports.summary import run_report

TRAINED = {"trainer.max_steps": 20, "trainer.check_val_every_n_epoch": 20}
GUESS = " (by a guessed anchor)"


def frame(pairs):
    return pd.DataFrame(list(pairs), columns=["source", "target"]).astype(str)


def world(seed):
    return frame(nx.powerlaw_cluster_graph(600, 5, 0.5, seed=seed).edges)


def pair(a, b, anchored):
    return crossnet.make_study({"a": a, "b": b}, {("a", "b"): [(node, node) for node in anchored]})


@pytest.fixture(scope="module")
def tables():
    """Two samples of one world, where equal ids are the same person. A third of them are known to be."""
    return {name: world(0).sample(frac=0.8, random_state=seed) for seed, name in enumerate("ab")}


@pytest.fixture(scope="module")
def run(train, tables):
    return train(pair(*tables.values(), range(0, 600, 3)), refit=True, **TRAINED)


def test_guesses_that_earn_their_use_are_listed(run, command):
    guesses = run.align(by="inferred").table
    assert len(guesses) == run.guesses > 200 and (guesses.a == guesses.b).mean() > 0.9
    assert (guesses.a.astype(int) % 3 > 0).all() and guesses.score.is_monotonic_decreasing
    assert f"guessed {len(guesses)} further anchors" in run_report(run)
    assert len(command("align", f"run={run.path}", "by=inferred").out.splitlines()) == len(guesses) + 1


def test_every_reason_is_true_and_says_if_it_rests_on_a_guess(run, tables):
    graphs = {name: nx.from_pandas_edgelist(links) for name, links in tables.items()}
    guessed = dict(run.align(by="inferred").table[["a", "b"]].to_numpy().tolist())
    checked = set()
    for row in run.predict("a", top=3, why=True).itertuples():
        for fact in row.why.split("; "):
            if (graph := fact.removesuffix(GUESS).rpartition(" in ")[2]) in graphs and "three" not in fact:
                ends = [guessed.get(end, end) if graph == "b" else end for end in (row.source, row.target)]
                count = len(nx.common_neighbors(graphs[graph], *ends))
                assert (
                    graphs[graph].has_edge(*ends) if "linked" in fact else fact.startswith(f"{count} shared")
                )
                assert fact.endswith(GUESS) == (
                    graph == "b" and bool(guessed.keys() & {row.source, row.target})
                )
                checked.add((graph, "linked" in fact, fact.endswith(GUESS)))
    assert len(checked) == 5


def test_strangers_are_not_tied_even_where_anchors_can_be_found_again(train):
    """The anchored people have the same links in both graphs. The others are different people."""
    random = np.random.default_rng(0)
    graphs = []
    for name in "ab":
        strangers = [(f"{name}{i}", node) for i in range(400) for node in random.choice(100, 4)]
        graphs.append(pd.concat([world(0), frame(strangers)]))
    assert train(pair(*graphs, range(600)), **TRAINED).guesses == 0


def test_the_items_of_two_shops_are_not_tied(train):
    random, shops = np.random.default_rng(0), []
    for name in ("book", "film"):
        users = np.arange(300).repeat(6)
        items = users % 10 + 10 * random.integers(8, size=len(users))
        shops.append(frame(zip(users, (f"{name} {item}" for item in items), strict=True)))
    run = train(pair(*shops, range(300)), **TRAINED)
    assert not run.guesses and not run.dropped
    assert not run.predict("b", why=True).why.str.contains("linked in a").any()


def test_right_anchors_between_different_kinds_of_fact_are_kept(train):
    """Drugs of one family bind the same genes in one graph, and treat the same diseases in the other."""
    random, graphs = np.random.default_rng(0), {}
    for name, relation, count in (("lab", "binds", 8), ("clinic", "treats", 2)):
        drugs = np.arange(300).repeat(count)
        ends = drugs % 10 + 10 * random.integers(6, size=len(drugs))
        facts = [(f"drug {a}", relation, f"{relation} {b}") for a, b in zip(drugs, ends, strict=True)]
        facts += [
            (f"drug {a}", f"like in {name}", f"drug {b}") for a, b in random.integers(300, size=(80, 2))
        ]
        graphs[name] = pd.DataFrame(facts, columns=["head", "relation", "tail"])
    study, settings = (
        crossnet.make_study(graphs, align="names"),
        {"trainer.max_steps": 100, "encoder.width": 32},
    )
    ours, single = (train(study, target="clinic", model=model, **settings) for model in ("bridge", "single"))
    assert list(ours.path.glob("checkpoints/without_anchors*")) and not ours.dropped
    assert ours.metrics["test/clinic/mrr"] > single.metrics["test/clinic/mrr"]


def test_a_known_non_anchor_is_never_guessed(train, tables, run):
    study = pair(*tables.values(), range(0, 600, 3))
    first = run.align(by="inferred").table.iloc[0]
    places = [[list(study.graphs[name].nodes).index(first[name]) for name in "ab"]]
    study = replace(study, alignments=[replace(study.alignments[0], non_anchors=np.array(places))])
    guesses = train(study, refit=True, **TRAINED).align(by="inferred").table
    assert len(guesses) and not ((guesses.a == first.a) & (guesses.b == first.b)).any()
