"""A side's graph from its features or from a table of similarities."""

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, eye_array, issparse

from crossnet.data.build import scale_features
from crossnet.ops.ranking import top_k
from crossnet.ops.sparse import top_of_product

SPARSE_SHARE = 0.5
MOST_PRODUCTS = 2e9  # in one search for neighbours


def from_features(features: np.ndarray | csr_array, neighbours: int, tfidf: bool | None = None) -> csr_array:
    """Each node joined to its nearest, symmetrised by the maximum. An empty or NaN row has none.

    Args:
        tfidf: compare by the cosine of TF-IDF rows, not by distance. By default, for sparse counts.
    """
    if tfidf is None:
        tfidf = are_counts(features)
    if tfidf:
        rows = csr_array(features if issparse(features) else np.nan_to_num(features))
        return nearest_by_cosine(tf_idf(rows), neighbours)
    if isinstance(features, csr_array):
        features = np.where(np.diff(features.indptr)[:, None] > 0, features.toarray(), np.nan)
    return _nearest_by_distance(features, neighbours)


def are_counts(features: np.ndarray | csr_array) -> bool:
    """Are the features never negative, and sparse or mostly zero?"""
    if isinstance(features, csr_array):
        return bool(features.data.min(initial=0) >= 0)
    values = features[~np.isnan(features)]
    return bool(values.min(initial=0) >= 0 and np.count_nonzero(values) < SPARSE_SHARE * len(values))


def tf_idf(counts: csr_array) -> csr_array:
    """log(1 + count) × (1 + log((1 + rows that have any feature) / (1 + rows that have this one)))"""
    holders = (counts != 0).sum(0)
    rarity = 1 + np.log((1 + np.count_nonzero((counts != 0).sum(1))) / (1 + holders))
    return (counts.sign() * abs(counts).log1p()) @ diags_array(rarity)


def nearest_by_cosine(rows: csr_array, neighbours: int) -> csr_array:
    """Where the search would be too slow, it goes without the commonest columns."""
    rows = csr_array(diags_array((rows * rows).sum(1).clip(min=1e-30) ** -0.5) @ rows)
    holders = np.bincount(rows.indices, minlength=rows.shape[1]).astype(float)
    order = np.argsort(holders, kind="stable")
    rows = rows[:, order[np.square(holders[order]).cumsum() <= MOST_PRODUCTS]]
    nearest = top_of_product(rows, rows.T, neighbours + 1)
    nearest = csr_array(nearest - diags_array(nearest.diagonal()))
    return nearest.maximum(nearest.T)


def _nearest_by_distance(features: np.ndarray, neighbours: int) -> csr_array:
    """Weights exp(−d² / the mean d² to the node's neighbours), on standardised columns."""
    listed = np.flatnonzero(~np.isnan(features).all(axis=1))
    points = torch.from_numpy(scale_features(features[listed]))
    if not points.any():  # all are equally near, and the order of the ids must not decide
        return csr_array((len(features),) * 2)
    squares = points.square().sum(1, keepdim=True)
    queries = torch.cat([2 * points, -squares, -torch.ones_like(squares)], dim=1)
    candidates = torch.cat([points, torch.ones_like(squares), squares], dim=1)
    count = max(1, min(neighbours, len(listed) - 1))
    scores, found = top_k(queries, candidates, count, eye_array(len(listed), format="csr"))
    distances = (-scores).clip(0, 1e30)
    weights = np.exp(-distances / distances.mean(axis=1, keepdims=True).clip(min=1e-4))
    pairs = listed.repeat(count), listed[found.ravel()]
    nearest = csr_array((weights.ravel(), pairs), shape=(len(features),) * 2)
    return nearest.maximum(nearest.T)


def from_table(similarity: np.ndarray | csr_array) -> csr_array:
    """Symmetrised by the mean, with negative similarities as none."""
    table = csr_array(similarity)
    return ((table + table.T) / 2).maximum(0)
