import numpy as np
import pytest
import torch
from crossnet.data.partite.split import CellSplitSettings, Fold, split_cells
from crossnet.data.partite.study import Cells, Partite, Side
from sklearn.metrics import average_precision_score, ndcg_score, roc_auc_score, root_mean_squared_error

from crossnet.evaluation.tables import CellExam
from crossnet.scoring.terms import Tucker


def study(cells, one_set=False):
    sides = tuple(Side(str(place), np.arange(size)) for place, size in enumerate(cells.shape))
    return Partite("study", sides, cells, one_set=one_set)


def measure(data, fold, scores, protocol="paper"):
    return CellExam(data, fold, 10**9, torch.device("cpu"), protocol).metrics(
        Tucker(torch.tensor(scores), [None] * scores.ndim)
    )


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
def test_labelled_cells_with_ties_agree_with_sklearn(seed, shape, levels):
    random = np.random.default_rng(seed)
    values, scores = random.choice(levels, shape) * 1.0, random.integers(6, size=shape) * 1.0
    cells, held = Cells(shape, np.arange(values.size), values.ravel()), random.random(shape) < 0.5
    fold = Fold(cells[~held.ravel()], cells[held.ravel()], cells)
    is_link = values > values[~held].mean()
    expected = by_sklearn(*(each.reshape(-1, 30) for each in (scores, values, is_link, held)))
    if max(levels) > 1:
        expected["rmse"] = root_mean_squared_error(values[held], scores[held])
    metrics = measure(study(cells), fold, scores)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("new", [None, "rows", "columns", "both"])
@pytest.mark.parametrize("one_set", [False, True])
def test_positives_are_ranked_against_all_unknown_cells(new, one_set):
    random = np.random.default_rng(0)
    links, scores = (random.random((30, 30)) < 0.2) & ~np.eye(30, dtype=bool), random.random((30, 30))
    data = study(Cells((30, 30), np.flatnonzero(links)), one_set)
    fold = split_cells(data, CellSplitSettings(test=0.4, new=new))[0].test
    held = np.isin(np.arange(900), fold.held.keys).reshape(30, 30)
    candidates = (held | ~links) & held.any(1, keepdims=True) & ~(one_set * np.eye(30, dtype=bool))
    if new in ("columns", "both"):
        assert not fold.train.seen(1)[fold.candidates].any()
        candidates &= np.isin(np.arange(30), fold.candidates)
    expected, metrics = by_sklearn(scores, held * 1.0, held, candidates), measure(data, fold, scores)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    if new:
        assert metrics[f"new_{new}_links"] >= 0.9 * len(fold.held)


def test_equal_scores_take_the_middle_rank():
    cells = Cells((1, 12), np.array([0, 1]))
    metrics = measure(study(cells), Fold(cells[:1], cells[1:], cells), np.zeros((1, 12)))
    assert (metrics["map"], metrics["auc"]) == pytest.approx((1 / 6, 0.5))


def test_folds_test_each_cell_once_and_validate_inside_their_training_cells():
    links = np.random.default_rng(0).random((20, 20)) < 0.2
    data = study(Cells((20, 20), np.flatnonzero((links | links.T) & ~np.eye(20, dtype=bool))), one_set=True)
    rounds = split_cells(data, CellSplitSettings(folds=3))
    assert sorted(np.concatenate([each.test.held.keys for each in rounds])) == list(data.cells.keys)
    for each in rounds:
        assert len(each.train) + len(each.test.held) == len(data.cells) and len(each.valid) == 10
        reverses = Cells.of((20, 20), each.test.held.index[:, ::-1])
        assert not np.isin(reverses.keys, each.train.keys).any()
        assert all(
            set(fold.known.keys) == set(each.train.keys) == {*fold.train.keys, *fold.held.keys}
            for fold in each.valid
        )


@pytest.mark.parametrize("graded", [False, True])
def test_links_at_new_vertices_are_apart_and_among_candidates_like_them(graded):
    random = np.random.default_rng(0)
    links, scores = random.random((30, 30)) < 0.3, random.random((30, 30))
    values = random.integers(0 if graded else 1, 5 if graded else 2, (30, 30)) * links * 1.0
    is_new = np.arange(30) < 10
    held = links & ((random.random((30, 30)) < 0.3) | is_new | is_new[:, None])
    cells = Cells((30, 30), np.flatnonzero(links), values[links], implicit=True)
    metrics = measure(study(cells), Fold(cells[~held[links]], cells[held[links]], cells), scores, "strict")
    trained, found = (values > 0) & ~held, (values > 0) & held
    below = np.searchsorted(np.sort(values[trained]), [values - 0.5, values + 0.5]).mean(0)
    gains, rows, columns = (below + 0.5) * found, ~trained.any(1, keepdims=True), ~trained.any(0)
    groups = {"": ~rows & ~columns, "new_rows_": rows & ~columns, "new_columns_": ~rows & columns}
    for prefix, block in (groups | {"new_both_": rows & columns}).items():
        candidates = block & (held | ~links) & (found & block).any(1, keepdims=True)
        expected = by_sklearn(scores, gains * block, found & block, candidates)
        names = ("map", "auc", "ndcg@3", "ndcg@10") if prefix else expected
        assert [metrics[prefix + name] for name in names] == pytest.approx([expected[name] for name in names])
