"""bridge on plain graphs."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from crossnet.models.structural.training_pairs import lesson
from scipy.sparse import csr_array
from scipy.special import expit

import crossnet
from crossnet.config.compose import compose
from crossnet.data.build import make_alignment
from crossnet.data.split import split_study
from crossnet.data.splitters import Fold
from crossnet.data.study import row_keys
from crossnet.features.csr_graph import View
from crossnet.features.structure import structures
from crossnet.models.structural import view
from crossnet.readers.sets.demo import demo
from crossnet.reports.summary import run_report
from crossnet.runs.curves import load_curves
from crossnet.runs.store import load_scorer, load_split
from crossnet.training.fit import Fit
from crossnet.training.plan import Plan

LONGER = {"trainer.max_steps": 80, "trainer.check_val_every_n_epoch": 20}


def task_of(study, **settings):
    plan = Plan.of(compose({"trainer.accelerator": "cpu", **settings}))
    fit = Fit(plan, split_study(study, plan.split))
    return fit.module.task, fit.data.batch


@pytest.fixture(scope="module")
def run(train):
    return train(
        **{"dataset.people": 600, "dataset.anchors": 1, "split.test": 0.3, "evaluation.baselines": True},
        **LONGER,
    )


@pytest.mark.parametrize("hub", [1000, 6])
@pytest.mark.parametrize("directed", [False, True])
def test_paths_equal_their_dense_formulas(monkeypatch, directed, hub):
    monkeypatch.setattr(view, "HUB", hub)
    random, size = np.random.default_rng(0), 20
    weights = (random.random((size, size)) < 0.18) * random.uniform(1, 3, (size, size)) * (1 - np.eye(size))
    weights = weights if directed else np.maximum(weights, weights.T)
    out, both = np.sign(weights), np.maximum(weights, weights.T)
    links, pairs = np.sign(both), random.permutation(np.argwhere(np.eye(size) == 0))
    passes = np.diag((links.sum(1) <= hub) / links.sum(1).clip(min=1))
    expected = [
        out * both,
        out.T * both,
        links @ links,
        links @ passes @ links,
        both**0.5 @ passes @ both**0.5,
    ]
    expected.append(np.zeros((size, size)))
    for one, other in pairs:  # simple paths, which do not come back to an end
        inner = np.diag(np.where(np.isin(np.arange(size), [one, other]), 0, passes.diagonal() ** 0.5))
        expected[-1][one, other] = links[one] @ inner @ links @ inner @ links[other]
    expected += [first @ passes @ last.T for first in (out, out.T) for last in (out, out.T)]
    found = View.of(csr_array(weights)).paths(pairs)
    assert found == pytest.approx(np.stack(expected, axis=2)[tuple(pairs.T)], abs=1e-5)


def test_traits_agree_with_networkx():
    graph = nx.gnm_random_graph(30, 50, seed=1)
    assert max(degree for _, degree in graph.degree) <= view.TRIANGLE_SAMPLES
    traits = View.of(nx.to_scipy_sparse_array(graph, dtype=float)).traits
    assert traits[:, 5] == pytest.approx(list(nx.clustering(graph).values()), abs=1e-6)
    assert np.expm1(traits[:, 3]) == pytest.approx(list(nx.average_neighbor_degree(graph).values()), abs=1e-4)


def test_links_being_trained_on_are_hidden_from_structure_and_messages():
    task, batch = task_of(demo(people=200))
    for name, decoder in task.decoders.items():
        links, seen = (set(row_keys(each.graphs[name].links.T.numpy())) for each in (batch, task.seen))
        is_link = decoder.targets.numpy() == 1
        keys, with_embedding = row_keys(decoder.pairs.T.numpy()), np.arange(len(is_link)) < decoder.unseen
        assert set(keys[is_link]) == links and set(keys[is_link & with_embedding]) == links - seen
        assert not decoder.inputs[:, 0].any() and decoder.mean[0] == 0  # "linked in its own graph"


def test_the_shift_is_the_log_odds_of_being_drawn():
    """Weighting each drawn non-link by exp(shift) counts the non-links, near and far."""
    task, batch = task_of(demo(people=100))
    graph, structure = batch.graphs["papers"], structures(batch.graphs, task.answering_ties)["papers"]
    every = np.column_stack(np.triu_indices(graph.size, 1))
    every = every[np.isin(every, graph.links).all(axis=1)]
    every = every[~np.isin(row_keys(every), row_keys(graph.links.T.numpy()))]
    random, hidden = np.random.default_rng(0), Fold(graph.history, graph.history)
    drawn = [lesson(structure, graph, hidden, 10**6, random) for _ in range(30)]
    pairs, shift = (
        np.concatenate([getattr(each, name)[~each.is_link] for each in drawn]) for name in ("pairs", "shift")
    )

    def near(some):
        return structure.widest.paths(structure.ids[some])[:, :3].any(axis=1)

    assert np.bincount(near(pairs), np.exp(shift)) / 30 == pytest.approx(np.bincount(near(every)), rel=0.03)


def test_gates_pass_the_mean_of_the_counterparts():
    task, batch = task_of(demo(people=100), **{"sharing.rounds": 0, "sharing.gates": True})
    vectors = {name: torch.randn(graph.size, 64) for name, graph in batch.graphs.items()}
    (anchors,) = batch.anchors.values()
    expected = vectors[anchors.left].clone()
    expected[anchors.pairs[0]] += expit(-1) * vectors[anchors.right][anchors.pairs[1]]
    assert torch.allclose(task.gates(vectors, dict.fromkeys(vectors))[anchors.left], expected, atol=1e-6)
    task.losses(batch, [anchors.left], {})["total"].backward()
    assert task.encoders[anchors.right].layers[0].weight.grad.any() and task.gates.sides[0].weight.grad.any()


def test_it_beats_its_control_and_the_heuristics_and_says_so(run, command):
    metrics = run.metrics
    rivals = [
        value for key, value in metrics.items() if key.startswith("baselines") and key.endswith("grants/mrr")
    ]
    assert len(rivals) == 6 and metrics["test/grants/mrr"] > max(rivals)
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
        load_split(run.path / "split.npz").graphs["papers"],
        load_scorer(run.path / "scorers/train.npz", "papers"),
    )
    pairs = np.column_stack(np.triu_indices(each.graph.size, 1))
    pairs = pairs[~np.isin(row_keys(pairs), each.train.keys)]
    assert expit(scorer.pairs(pairs)).sum() == pytest.approx(len(each.train) / 9, rel=0.35)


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
    held = load_split(run.path / "split.npz").graphs["ours"]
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
    assert load_scorer(run.path / "scorers/single.npz", "papers").vectors.shape[1] == 8


def test_ranks_are_validated_under_mixed_precision(train):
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
def test_the_partners_columns_are_those_that_change_with_their_views(ring, directed):
    study = crossnet.make_study({name: ring() for name in "abc"}, align="names", directed=directed)
    structure = task_of(study)[0].structures["a"]
    pairs = np.column_stack(np.triu_indices(40, 1))
    empty = View.of(csr_array((41, 41)))
    blind = replace(structure, views=structure.views | {"b": empty, "c": empty})
    vars(blind)["_ranks"] = structure._ranks  # so that both put the same end first
    changed = (structure.describe(pairs) != blind.describe(pairs)).any(axis=0)
    assert changed.tolist() == structure.of_partners().tolist()
