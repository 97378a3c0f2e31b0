import networkx as nx
import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.metrics import average_precision_score, roc_auc_score

from crossnet.data.build import clean_links, make_alignment
from crossnet.data.split import GraphSplit, HeldOut, Split, SplitSettings, split_study
from crossnet.data.study import Graph, Links, Study
from crossnet.errors import CrossnetError
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.links import LinkEvaluator
from crossnet.evaluation.metrics import auc_and_ap
from crossnet.evaluation.results import evaluate_part
from crossnet.ops import ranking, walks
from crossnet.readers.sets.demo import demo
from crossnet.scoring.baselines import path_baselines
from crossnet.scoring.embedding import DotScorer

PAPER = EvaluationSettings(protocol="paper")


def graph_split(name, size, train, test=(), negatives=(), directed=False):
    train, test = (
        clean_links(np.array(each), directed=directed, where=name, notes=[]) for each in (train, test)
    )
    graph = Graph(name, np.arange(size).astype(str).astype(object), Links.union([train, test]), directed)
    return GraphSplit(graph, train, {"test": HeldOut(test, np.array(negatives))} if test else {})


def scorer(vectors, direction=None):
    return DotScorer(
        torch.tensor(vectors), torch.ones(len(vectors), dtype=bool), torch.tensor(0.0), direction
    )


@pytest.mark.parametrize("seed", range(10))
def test_auc_and_ap_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    positives, negatives = random.integers(1, 7, size=23) * 1.0, random.integers(6, size=31) * 1.0
    labels, scores = np.arange(54) < 23, np.concatenate([positives, negatives])
    expected = {"auc": roc_auc_score(labels, scores), "ap": average_precision_score(labels, scores)}
    assert auc_and_ap(positives, negatives) == pytest.approx(expected)


def test_large_scores_stay_apart_and_nan_is_an_error():
    assert auc_and_ap(np.float32([99]), np.float32([98]))["auc"] == 1
    with pytest.raises(CrossnetError, match="NaN"):
        auc_and_ap(np.array([1.0]), np.array([np.nan]))


@pytest.mark.parametrize("dense_share", [0, 1])
def test_heuristics_agree_with_networkx_and_a_dense_formula(monkeypatch, dense_share):
    monkeypatch.setattr(walks, "DENSE_SHARE", dense_share)
    club = nx.karate_club_graph()
    baselines = path_baselines(Split({"g": graph_split("g", 34, list(club.edges))}, []), "g")
    pairs = np.array(list(nx.non_edges(club)))
    a = nx.to_numpy_array(club, weight=None)
    root = np.diag(a.sum(1) ** -0.5)
    allocation = np.array([score for *_, score in nx.resource_allocation_index(club, pairs.tolist())])
    expected = {
        "common_neighbours": [len(nx.common_neighbors(club, *pair)) for pair in pairs.tolist()],
        "resource_allocation": allocation,
        "paths": allocation + 0.1 * (a @ root @ a @ root @ a)[tuple(pairs.T)],
    }
    assert baselines.keys() == expected.keys()
    for name, baseline in baselines.items():
        np.testing.assert_allclose(baseline.scores(pairs), expected[name], rtol=1e-5)
        rows = baseline.ranking(1, np.arange(34))(np.indices((34, 1)).reshape(2, -1).T)
        np.testing.assert_allclose(rows[tuple(pairs.T)], expected[name], rtol=1e-5)


@pytest.fixture
def pair():
    """b's nodes 3, 2, 1, 0 are a's 0, 1, 2, 3. b trains on a's 0–2, and holds out a's 1–3."""
    a = graph_split("a", 5, [[0, 1]], [[0, 2], [1, 3]], [[2, 4], [3, 4]])
    b = graph_split("b", 6, [[3, 1], [2, 5], [5, 0]], [[2, 0]], [[1, 4]])
    return Split({"a": a, "b": b}, [make_alignment("a", "b", np.array([[0, 3], [1, 2], [2, 1], [3, 0]]))])


def test_other_graphs_lend_training_links_and_unaligned_nodes(pair):
    baselines, links = path_baselines(pair, "a"), np.array([[0, 2], [1, 3], [1, 2], [2, 4]])
    assert baselines["copy"].scores(links).tolist() == [1, 0, 0, 0]
    # 0–2 is a direct link, with walks there and back over nodes of degree (1, 2) and (2, 2).
    assert baselines["merged_paths"].scores(links) == pytest.approx([1 + 0.1 * (0.5**0.5 + 0.5), 0.5, 0.5, 0])


def test_the_papers_protocol_reports_mirrored_and_new_links_and_overall_is_harmonic(pair):
    scorers = {"a": scorer([[3.0], [1], [4], [0.5], [2]]), "b": scorer([[1.0], [0], [2], [0], [0], [0]])}
    metrics = evaluate_part(scorers, pair, "test", ["a", "b"], PAPER)
    # 0–2 scores 12 and 1–3 scores 0.5, against negatives of 8 and 1. Their ranks are 1, 1 and 3, 4.
    expected = {"mirrored_share": 0.5, "auc": 0.5, "mirrored_auc": 1, "new_auc": 0, "mirrored_mrr": 1}
    expected |= {"new_mrr": (1 / 3 + 1 / 4) / 2, "hits@1": 0.5, "hits@10": 1}
    assert {name: metrics[f"test/a/{name}"] for name in expected} == pytest.approx(expected)
    assert metrics["test/overall/auc"] == pytest.approx(2 / (1 / 0.5 + 1 / 1))
    assert metrics["baselines/copy/test/a/auc"] == 0.75
    assert evaluate_part(scorers, pair, "test", ["a"], PAPER)["test/overall/auc"] == 0.5


def test_directed_ranks_use_each_end_and_filter_one_direction():
    split = graph_split("g", 4, [[2, 0], [3, 1]], [[0, 1]], [[1, 0]], directed=True)
    scores = torch.tensor([[0, 5.0, 9, 1], [9, 0, 0, 0], [0, 1, 0, 0], [0, 9, 0, 0]])
    ranks = LinkEvaluator(Split({"g": split}, []), "g", "test", EvaluationSettings()).ranks(
        scorer(np.eye(4, dtype="f"), scores)
    )
    assert ranks.filtered.tolist() == [[2], [1]]  # 0→2 is a negative although 2→0 is known; 3→1 is not


def test_ranking_is_sampled_past_its_limit():
    split = split_study(demo(people=240), SplitSettings())
    size = split.graphs["papers"].graph.size
    settings = EvaluationSettings(baselines=False, ranked_links=7)
    metrics = evaluate_part({"papers": scorer(np.ones((size, 2), "f"))}, split, "test", ["papers"], settings)
    assert metrics["test/papers/ranked_links"] == 7 < metrics["test/papers/links"]


def dense_ranks(scores, pairs, negatives):
    """From both ends, by counting. `negatives(node, answer)` gives the mask of other candidates."""
    asked = [*pairs, *pairs[:, ::-1]]
    return np.array([1 + (scores[a, negatives(a, b)] > scores[a, b]).sum() for a, b in asked])


def test_each_kind_of_link_is_set_against_its_own_kind():
    split = split_study(demo(people=400, anchors=1), SplitSettings(test=0.3))
    each, evaluator = split.graphs["grants"], LinkEvaluator(split, "grants", "test", EvaluationSettings())
    size, pairs = each.graph.size, each.held_out["test"].links.pairs
    vectors = np.random.default_rng(0).normal(size=(size, 4)).astype("f")
    scores, metrics = vectors @ vectors.T, evaluator.metrics(scorer(vectors))

    known, seen = np.eye(size, dtype=bool), np.isin(np.arange(size), each.train.pairs)
    known[tuple(each.graph.links.pairs.T)] = True
    known |= known.T
    here = dict(split.partners("grants")[0][1].tolist())
    elsewhere = np.zeros_like(known)
    for a, b in split.graphs["papers"].train.pairs.tolist():
        if a in here and b in here:
            elsewhere[here[a], here[b]] = elsewhere[here[b], here[a]] = True

    warm, mirrored = seen[pairs].all(axis=1), elsewhere[tuple(pairs.T)]
    ranks = {"": dense_ranks(scores, pairs[warm], lambda a, b: seen & ~known[a])}
    for prefix, members in (("mirrored_", mirrored), ("new_", ~mirrored)):
        ranks[prefix] = dense_ranks(
            scores, pairs[warm & members], lambda a, b: seen & ~known[a] & (elsewhere[a] == elsewhere[a, b])
        )
    cold = dense_ranks(scores, pairs[~warm], lambda a, b: (seen == seen[b]) & ~known[a])
    ranks["unseen_"] = cold[~seen[pairs[~warm].T.ravel()]]
    for prefix, some in ranks.items():
        assert len(some) > 20 and metrics[f"{prefix}mrr"] == pytest.approx(np.mean(1 / some))

    negatives = evaluator.negatives
    assert not any(known[tuple(some.T)].any() for some in negatives.values())
    assert seen[negatives[""]].all() and len(negatives[""]) == warm.sum()
    assert sorted(seen[negatives["unseen_"]].sum(axis=1)) == sorted(seen[pairs[~warm]].sum(axis=1))
    assert (
        elsewhere[tuple(negatives["mirrored_"].T)].all() and not elsewhere[tuple(negatives["new_"].T)].any()
    )


def test_popularity_earns_nothing_against_degree_matched_negatives():
    links = clean_links(np.array(nx.barabasi_albert_graph(3000, 4, seed=0).edges), where="g", notes=[])
    graph = Graph("g", np.arange(3000).astype(str).astype(object), links)
    split = split_study(Study("", {"g": graph}), SplitSettings())
    degrees = np.bincount(split.graphs["g"].train.pairs.ravel(), minlength=3000)
    metrics = LinkEvaluator(split, "g", "test", EvaluationSettings()).metrics(
        scorer(degrees[:, None].astype("f"))
    )
    assert metrics["auc"] > 0.65 and metrics["matched_auc"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("rows_at_once", [1, 7, 2000])
@pytest.mark.parametrize("width", [7, 64, 256])
def test_identical_vectors_take_the_middle_rank(monkeypatch, rows_at_once, width):
    monkeypatch.setattr(ranking, "_rows_at_once", lambda *_: rows_at_once)
    vector = np.random.default_rng(0).normal(size=width).astype("f")
    nodes = np.arange(1003)
    rows, queries = scorer(np.tile(vector, (1003, 1))).ranking(1, nodes), np.column_stack([nodes, nodes])
    ranks = ranking.rank(lambda some: rows(queries[some]), nodes, nodes[::-1], csr_array((1003, 1003)))
    assert set(ranks.filtered) == {502}
