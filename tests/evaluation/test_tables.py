from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score, root_mean_squared_error

from crossnet.data.links import Links
from crossnet.data.split import SplitSettings, split_folds, split_study
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.metrics import STEADY_LINKS
from crossnet.evaluation.tables import TableEvaluator
from crossnet.readers.bipartite.study import Side, table_study
from crossnet.scoring.baselines import table_baselines
from crossnet.scoring.scorer import Scorer
from crossnet.training.search import _validation_folds


@dataclass
class Dense(Scorer):
    """Reads the scores from an array with an axis for each side, whose nodes are numbered from `first`."""

    table: np.ndarray
    first: np.ndarray

    def scores(self, links, end=None):
        return self.table[tuple((links - self.first).T)]

    def ranking(self, end, among):
        return lambda asked: torch.tensor(
            self.table[tuple((asked - self.first).T[:-1])][:, among - self.first[-1]]
        )


def marked(mask, **columns):
    return Links(np.argwhere(mask), **{name: values[mask] for name, values in columns.items()})


def study(shape, one_set=False, non_links=None, **parts):
    sides = [Side(str(place), np.arange(size).astype(str)) for place, size in enumerate(shape)]
    return table_study("study", sides, parts, one_set=one_set, non_links=non_links)


def first_nodes(graph):
    return np.array([graph.node_set(end).first for end in range(len(graph.sides))])


def as_mask(graph, links, shape):
    mask = np.zeros(shape, bool)
    mask[tuple((links.pairs - first_nodes(graph)).T)] = True
    return mask


def measure(data, scores, protocol="paper", **settings):
    split = split_study(data, SplitSettings(valid=0, **settings))
    evaluator = TableEvaluator(split, "links", "test", EvaluationSettings(protocol))
    return evaluator.metrics(Dense(scores, first_nodes(evaluator.graph)))


def by_sklearn(scores, gains, is_link, candidates):
    rows = [(s[c], g[c], y[c]) for s, g, y, c in zip(scores, gains, is_link, candidates, strict=True)]
    return {
        "map": np.mean([average_precision_score(y, s) for s, _, y in rows if y.any()]),
        "auc": np.mean([roc_auc_score(y, s) for s, _, y in rows if y.any() and not y.all()]),
        **{f"ndcg@{k}": np.mean([ndcg_score([g], [s], k=k) for s, g, _ in rows if g.any()]) for k in (3, 10)},
        "ap": average_precision_score(is_link[candidates], scores[candidates]),
        "pooled_auc": roc_auc_score(is_link[candidates], scores[candidates]),
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(9, 30), (3, 3, 30)])
@pytest.mark.parametrize("levels", [(0, 0, 0, 1), (1, 2, 3, 4, 5)])
def test_labelled_rows_with_ties_agree_with_sklearn(seed, shape, levels):
    random = np.random.default_rng(seed)
    values, scores = random.choice(levels, shape) * 1.0, random.integers(6, size=shape) * 1.0
    held = random.random(shape) < 0.5
    data = study(shape, train=marked(~held, label=values), test=marked(held, label=values))
    is_link = values > values[~held].mean()
    expected = by_sklearn(*(each.reshape(-1, 30) for each in (scores, values, is_link, held)))
    if max(levels) > 1:
        expected["rmse"] = root_mean_squared_error(values[held], scores[held])
    metrics = measure(data, scores)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("new", [None, "rows", "columns", "both"])
@pytest.mark.parametrize("one_set", [False, True])
def test_positives_are_ranked_against_all_unknown_pairs(new, one_set):
    random = np.random.default_rng(0)
    links, scores = (random.random((30, 30)) < 0.2) & ~np.eye(30, dtype=bool), random.random((30, 30))
    data = study((30, 30), one_set, links=marked(links))
    each = split_study(data, SplitSettings(valid=0, test=0.4, new=new)).graphs["links"]
    test = each.held_out["test"]
    held = as_mask(each.graph, test.links, (30, 30))
    candidates = (held | ~links) & held.any(1, keepdims=True) & ~(one_set * np.eye(30, dtype=bool))
    if new in ("columns", "both"):
        assert not each.graph.linked(each.train, 1)[test.candidates].any()
        candidates &= np.isin(each.graph.node_set(1).nodes, test.candidates)
    expected, metrics = (
        by_sklearn(scores, held * 1.0, held, candidates),
        measure(data, scores, test=0.4, new=new),
    )
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    if new:
        assert metrics[f"new_{new}_links"] >= 0.9 * len(test.links)


def test_equal_scores_take_the_middle_rank():
    data = study((1, 12), train=Links(np.array([[0, 0]])), test=Links(np.array([[0, 1]])))
    metrics = measure(data, np.zeros((1, 12)))
    assert (metrics["map"], metrics["auc"]) == pytest.approx((1 / 6, 0.5))


def test_folds_test_each_link_once_and_validate_inside_their_training_links():
    links = np.random.default_rng(0).random((20, 20)) < 0.2
    data = study((20, 20), one_set=True, links=marked(links | links.T))
    keys, folds = data.graphs["links"].links.keys, split_folds(data, SplitSettings(folds=3))
    tested = [split.graphs["links"].held_out["test"].links for split in folds]
    assert sorted(np.concatenate([test.keys for test in tested])) == list(keys)
    for split, test in zip(folds, tested, strict=True):
        each, train = split.graphs["links"], split.with_borrowed_links().graphs["links"].train
        assert len(train) + len(test) == len(keys)
        assert not np.isin(Links(test.pairs[:, ::-1]).keys, train.keys).any()
        valid = each.held_out["valid"].links
        inner = _validation_folds(SimpleNamespace(split=SplitSettings(folds=3), validates=True), split, 400)
        assert len(inner) == 10
        for fold in (it.graphs["links"] for it in inner):
            held = fold.held_out["valid"].links
            assert set(fold.known("valid").keys) == set(train.keys) == {*fold.train.keys, *held.keys}
        assert set(each.known("valid").keys) == set(train.keys) == {*each.train.keys, *valid.keys}


@pytest.mark.parametrize("graded", [False, True])
def test_links_at_new_nodes_are_apart_and_among_candidates_like_them(graded):
    random = np.random.default_rng(0)
    links, scores = random.random((30, 30)) < 0.3, random.random((30, 30))
    values = random.integers(0 if graded else 1, 5 if graded else 2, (30, 30)) * links * 1.0
    is_new = np.arange(30) < 10
    held = links & ((random.random((30, 30)) < 0.45) | is_new | is_new[:, None])
    trained, found = (values > 0) & ~held, (values > 0) & held
    parts = {"train": marked(trained, weight=values), "test": marked(found, weight=values)}
    denied = {"train": marked(links & ~held & ~trained), "test": marked(held & ~found)}
    metrics = measure(study((30, 30), non_links=denied, **parts), scores, "strict")
    below = np.searchsorted(np.sort(values[trained]), [values - 0.5, values + 0.5]).mean(0)
    gains, rows, columns = (below + 0.5) * found, ~trained.any(1, keepdims=True), ~trained.any(0)
    groups = {"": ~rows & ~columns, "new_rows_": rows & ~columns, "new_columns_": ~rows & columns}
    assert (found & groups[""]).sum() >= STEADY_LINKS  # or a larger group would be the headline
    for prefix, block in (groups | {"new_both_": rows & columns}).items():
        candidates = block & (held | ~links) & (found & block).any(1, keepdims=True)
        expected = by_sklearn(scores, gains * block, found & block, candidates)
        names = ("map", "auc", "ndcg@3", "ndcg@10") if prefix else expected
        assert [metrics[prefix + name] for name in names] == pytest.approx([expected[name] for name in names])


@pytest.mark.parametrize("one_set", [False, True])
def test_baselines_agree_with_dense_formulas(one_set):
    links = (np.random.default_rng(0).random((20, 20)) < 0.25) & ~np.eye(20, dtype=bool)
    split = split_study(study((20, 20), one_set, links=marked(links)), SplitSettings(valid=0))
    graph = split.graphs["links"].graph
    a = as_mask(graph, split.graphs["links"].train, (20, 20)) * 1.0
    rows, columns = (np.diag(a.sum(axis).clip(min=1) ** -0.5) for axis in (1, 0))
    root = np.diag(((a.sum(0) + a.sum(1)).clip(min=1) / 2) ** -0.5)
    paths = a + a @ root**2 @ a + 0.1 * a @ root @ a @ root @ a if one_set else a @ columns @ a.T @ rows @ a
    expected = {"popularity": np.tile(a.sum(0), (20, 1)), "paths": paths}
    pairs, baselines = np.argwhere(np.ones((20, 20))) + first_nodes(graph), table_baselines(split, "links")
    assert baselines.keys() == expected.keys()
    for name, baseline in baselines.items():
        np.testing.assert_allclose(baseline.scores(pairs), expected[name].ravel(), rtol=1e-5)
        ranking = baseline.ranking(1, graph.node_set(1).nodes)
        np.testing.assert_allclose(ranking(pairs[::20]), expected[name], rtol=1e-5)


def test_popularity_of_ratings_is_a_mean_with_one_average_rating_added():
    ratings = np.array([[5.0, 1, 0], [4, 0, 0], [0, 2, 3]])
    held = np.arange(9).reshape(3, 3) > 6
    data = study(
        (3, 3), train=marked((ratings > 0) & ~held, label=ratings), test=marked(held, label=ratings + 2)
    )
    ((name, baseline),) = table_baselines(split_study(data, SplitSettings(valid=0)), "links").items()
    assert name == "popularity"
    assert baseline.scores(np.array([[2, 3], [2, 4], [2, 5]])) == pytest.approx([37 / 9, 13 / 6, 10 / 3])
