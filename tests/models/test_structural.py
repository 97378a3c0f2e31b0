"""bridge on plain graphs."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array
from scipy.special import expit

import crossnet
from crossnet.data.build import make_alignment
from crossnet.data.links import row_keys
from crossnet.data.split import split_study
from crossnet.data.splitters import Fold, SplitSettings
from crossnet.features import csr_graph
from crossnet.features.csr_graph import CSRGraph
from crossnet.features.pairs import describe, pair_features
from crossnet.features.structure import structures
from crossnet.features.training_pairs import training_pairs
from crossnet.readers.sets.demo import demo
from crossnet.reports.summary import run_report
from crossnet.runs.curves import load_curves
from crossnet.runs.folder import RunFolder
from crossnet.runs.store import Store

LONGER = {"trainer.max_steps": 80, "trainer.check_val_every_n_epoch": 20}


@pytest.fixture
def model_of(build):
    return lambda study, **settings: build(split_study(study, SplitSettings()), **settings)


def store(run):
    return Store(RunFolder(run.path))


@pytest.fixture(scope="module")
def run(train):
    return train(
        **{"dataset.people": 600, "dataset.anchors": 1, "split.test": 0.3, "evaluation.baselines": True},
        **LONGER,
    )


@pytest.mark.parametrize("hub", [1000, 6])
@pytest.mark.parametrize("directed", [False, True])
def test_paths_equal_their_dense_formulas(monkeypatch, directed, hub):
    monkeypatch.setattr(csr_graph, "HUB", hub)
    random, size = np.random.default_rng(0), 20
    weights = (random.random((size, size)) < 0.18) * random.uniform(1, 3, (size, size)) * (1 - np.eye(size))
    weights = weights if directed else np.maximum(weights, weights.T)
    out, both = np.sign(weights), np.maximum(weights, weights.T)
    links, pairs = np.sign(both), random.permutation(np.argwhere(np.eye(size) == 0))
    inverse = np.diag((links.sum(1) <= hub) / links.sum(1).clip(min=1))
    expected = [
        out * both,
        out.T * both,
        links @ links,
        links @ inverse @ links,
        both**0.5 @ inverse @ both**0.5,
    ]
    expected.append(np.zeros((size, size)))
    for one, other in pairs:  # simple paths, which do not come back to an end
        inner = np.diag(np.where(np.isin(np.arange(size), [one, other]), 0, inverse.diagonal() ** 0.5))
        expected[-1][one, other] = links[one] @ inner @ links @ inner @ links[other]
    expected += [first @ inverse @ last.T for first in (out, out.T) for last in (out, out.T)]
    found = np.column_stack(CSRGraph.of(csr_array(weights)).paths(pairs, third=True))
    assert found == pytest.approx(np.stack(expected, axis=2)[tuple(pairs.T)], abs=1e-5)


def test_node_statistics_agree_with_networkx():
    graph = nx.gnm_random_graph(30, 50, seed=1)
    assert max(degree for _, degree in graph.degree) <= csr_graph.TRIANGLE_SAMPLES
    found = CSRGraph.of(nx.to_scipy_sparse_array(graph, dtype=float)).statistics
    assert found["clustering"] == pytest.approx(list(nx.clustering(graph).values()), abs=1e-6)
    expected = list(nx.average_neighbor_degree(graph).values())
    assert np.expm1(found["log neighbour degree"]) == pytest.approx(expected, abs=1e-4)


def test_links_being_trained_on_are_hidden_from_features_and_messages(model_of):
    data = model_of(demo(people=200))[0].data
    for name, each in data.pairs.items():
        links, shown = (set(row_keys(graphs[name].links.T.numpy())) for graphs in (data.graphs, data.shown))
        examples, linked = each.examples, each.names.index(f"{name}/linked")
        keys, is_link = row_keys(examples.pairs.T.numpy()), examples.is_link.numpy() == 1
        assert set(keys[is_link]) == links and set(keys[is_link & examples.unseen.numpy()]) == links - shown
        assert not examples.inputs[:, linked].any() and each.mean[linked] == 0


@pytest.mark.parametrize("typed", [False, True])
def test_the_correction_is_the_log_odds_of_being_drawn(model_of, typed):
    """Weighting each drawn non-link by exp(correction) counts the non-links, near and far."""
    data = model_of(demo(people=100))[0].data
    split, structure = data.core.graphs["papers"], structures(data.core, data.entities, {})["papers"]
    if typed:
        linkable = np.array([[0, 1, 0], [1, 1, 0], [0, 0, 0]], bool)
        structure = replace(structure, types=np.arange(split.graph.size) % 3 // 2, linkable=linkable)
    every = np.column_stack(np.triu_indices(split.graph.size, 1))
    every = every[np.isin(every, split.train.pairs).all(axis=1) & ~np.isin(row_keys(every), split.train.keys)]
    every = every[structure.linkable[tuple(structure.types[every.T])]]
    random, hidden = np.random.default_rng(0), Fold(split.history, split.history)
    drawn = [training_pairs([], structure, split, hidden, 10**6, random) for _ in range(30)]
    pairs, correction = (
        np.concatenate([getattr(each, name)[~each.is_link] for each in drawn])
        for name in ("pairs", "correction")
    )

    def near(some):
        counts = structure.widest.paths(structure.entities[some])
        return counts.either + counts.shared > 0

    assert np.bincount(near(pairs), np.exp(correction)) / 30 == pytest.approx(
        np.bincount(near(every)), rel=0.03
    )


def test_gates_pass_the_mean_of_the_counterparts(model_of):
    model, steps = model_of(demo(people=100), **{"sharing.rounds": 0, "sharing.gates": True})
    vectors = {name: torch.randn(graph.size, 64) for name, graph in model.data.graphs.items()}
    (anchors,) = model.data.anchors.values()
    expected = vectors[anchors.left].clone()
    expected[anchors.pairs[0]] += expit(-1) * vectors[anchors.right][anchors.pairs[1]]
    assert torch.allclose(model.gates(vectors, dict.fromkeys(vectors))[anchors.left], expected, atol=1e-6)
    steps.losses([anchors.left])["total"].backward()
    assert (
        model.encoders[anchors.right].layers[0].weight.grad.any() and model.gates.sides[0].weight.grad.any()
    )


def test_it_beats_its_control_and_the_heuristics_and_says_so(run, command):
    metrics = run.metrics
    others = [
        value for key, value in metrics.items() if key.startswith("baselines") and key.endswith("grants/mrr")
    ]
    assert len(others) == 6 and metrics["test/grants/mrr"] > max(others)
    assert metrics["test/grants/newcomer_mrr"] > 0.1 > metrics["baselines/single/test/grants/newcomer_mrr"]
    assert f"grants goes from MRR {metrics['baselines/single/test/grants/mrr']:.3f} to" in run_report(run)


def test_the_control_is_the_model_single(run, train):
    single = train(
        model="single", **{"dataset.people": 600, "dataset.anchors": 1, "split.test": 0.3}, **LONGER
    )
    assert single.metrics["test/overall/mrr"] == run.metrics["baselines/single/test/overall/mrr"]


def test_shuffled_anchors_cost_nothing(train):
    study = demo(people=600)
    (anchors,) = study.alignments
    pairs = np.column_stack([anchors.pairs[:, 0], np.random.default_rng(0).permutation(anchors.pairs[:, 1])])
    shuffled = replace(study, alignments=[make_alignment(anchors.left, anchors.right, pairs)])
    ours, single = (train(shuffled, model=model, **LONGER) for model in ("bridge", "single"))
    assert ours.metrics["test/overall/auc"] == pytest.approx(single.metrics["test/overall/auc"], abs=0.01)
    assert not ours.guesses


def test_scores_are_symmetric_log_odds(run):
    found = run.predict("papers", nodes=run.embed("papers").node[:60], top=5)
    assert found.probability.tolist() == expit(found.score).tolist()
    backwards = run.predict("papers", pairs=found[["target", "source"]].to_numpy().tolist())
    assert backwards.score.to_numpy() == pytest.approx(found.score.to_numpy(), abs=1e-5)


def test_probabilities_add_up_to_the_links_that_are_missing(run):
    each, scorer = (
        store(run).splits()[0].graphs["papers"],
        store(run).scorer("train", "papers"),
    )
    pairs = np.column_stack(np.triu_indices(each.graph.size, 1))
    pairs = pairs[~np.isin(row_keys(pairs), each.train.keys)]
    assert expit(scorer.scores(pairs)).sum() == pytest.approx(len(each.train) / 9, rel=0.35)


def test_why_names_the_facts(train, ring):
    papers = ring()[lambda links: (links.source != "n0") | (links.target != "n3")]
    study = crossnet.make_study({"papers": papers, "grants": ring()}, align="names")
    run = train(study, split={"valid": 0, "test": 0})
    pairs = [("n0", "n3"), ("n10", "n16"), ("n10", "n19"), ("n0", "n20")]
    assert run.predict("papers", pairs=pairs, why=True).why.tolist() == [
        "linked in grants; 2 shared neighbours in papers; 2 shared neighbours in grants",
        "1 shared neighbour in papers; 1 shared neighbour in grants",
        "three steps apart in papers",
        "no short path",
    ]
    with pytest.raises(crossnet.CrossnetError, match="why: only"):
        train(study, model="m12").predict("papers", why=True)


def test_direction_is_borrowed_from_any_of_several_graphs(train):
    """Random links have no structure of their own; `mirror` holds them reversed, and `noise` is unrelated."""
    links, noise = (
        pd.DataFrame(each, columns=["source", "target"])
        for each in np.random.default_rng(0).integers(300, size=(2, 900, 2))
    )
    graphs = {"ours": links, "mirror": links.set_axis(["target", "source"], axis=1), "noise": noise}
    run = train(crossnet.make_study(graphs, align="names", directed=True), target="ours", **LONGER)
    assert run.metrics["test/ours/mrr"] > 0.6
    held = store(run).splits()[0].graphs["ours"]
    pairs = held.graph.nodes[held.held_out["test"].links.pairs]
    forward, backward = (run.predict(pairs=each.tolist()).score for each in (pairs, pairs[:, ::-1]))
    assert (forward > backward).mean() > 0.75


@pytest.mark.parametrize("encoder", ["lookup", "vgae"])
@pytest.mark.parametrize("strategy", ["joint", "pretrain_finetune"])
def test_the_decoder_composes_with_other_groups(train, encoder, strategy):
    run = train(
        model="bridge",
        encoder=encoder,
        strategy=strategy,
        target="papers",
        regularizer="soft",
        **{"trainer.max_steps": 20},
    )
    assert run.metrics["test/papers/auc"] > 0.8


def test_why_names_a_link_in_a_graph_that_is_tied_through_a_third(train, ring):
    far = pd.concat([ring(), pd.DataFrame({"source": ["n0"], "target": ["n20"]})])
    same = [(f"n{i}", f"n{i}") for i in range(40)]
    study = crossnet.make_study({"a": ring(), "b": ring(), "c": far}, {("a", "b"): same, ("b", "c"): same})
    run = train(study, split={"valid": 0, "test": 0})
    assert run.predict("a", pairs=[("n0", "n20")], why=True).why.tolist() == ["linked across the graphs"]


def test_the_summary_credits_no_graph_that_was_not_used(train, ring):
    study = crossnet.make_study({"a": ring(), "b": ring(), "apart": ring().map("x{}".format)}, align="names")
    baselines = {"evaluation.baselines": True}
    text = run_report(train(study, **baselines))
    assert "a goes from" in text and "apart goes from" not in text
    assert "goes from" not in run_report(train(study, target="apart", **baselines))


@pytest.mark.parametrize("widths", [[8, 8], {"papers": 8, "grants": 8}])
def test_a_target_s_control_has_its_width(train, widths):
    run = train(target="papers", **{"encoder.widths": widths, "evaluation.baselines": True})
    assert store(run).scorer("single", "papers").vectors.shape[1] == 8


def test_ranks_are_validated_under_mixed_precision(train, monkeypatch):
    monkeypatch.setattr("crossnet.training.hedging.SURE", 0)  # so that the ranker is tested as it was kept
    run = train(**{"trainer.precision": "bf16-mixed", "stopping.metric": "mrr"})
    kept = dict(load_curves(run.path)["valid/papers/mrr"].tolist())[run.metrics["train/best_step"]]
    assert kept == pytest.approx(run.metrics["valid/papers/mrr"], abs=1e-3)


def test_the_test_file_changes_no_score(train, ring):
    links, pairs = ring().sample(frac=1, random_state=0), [("n0", f"n{i}") for i in range(1, 40)]
    one, other = (
        train(crossnet.make_study({"a": {"train": links[:100], "test": test}, "b": ring()}, align="names"))
        for test in (links[100:110], links[110:])
    )
    assert one.predict("a", pairs=pairs).equals(other.predict("a", pairs=pairs))


@pytest.mark.parametrize("directed", [False, True])
def test_a_feature_bears_the_name_of_the_graph_that_it_comes_from(model_of, ring, directed):
    study = crossnet.make_study({name: ring() for name in "abc"}, align="names", directed=directed)
    structure = model_of(study)[0].data.pairs["a"].structure
    blind = replace(structure, graphs=structure.graphs | {"b": CSRGraph.of(csr_array((41, 41)))})
    vars(blind)["node_order"] = structure.node_order  # so that both put the same end first
    before, after = (
        describe(pair_features(None), it, np.column_stack(np.triu_indices(40, 1)))
        for it in (structure, blind)
    )
    changed = [name for name in before if (before[name] != after[name]).any()]
    assert len(changed) >= 7 and changed == [name for name in before if name.startswith("b/")]
