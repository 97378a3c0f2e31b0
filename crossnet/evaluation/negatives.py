"""Non-links that resemble the links which they are set against."""

import numpy as np

from crossnet.data.links import Links, row_keys
from crossnet.data.study import Graph

TRIES = 50
BINS_PER_DOUBLING = 4  # so that degrees up to 7 are matched exactly, and others to within a fifth


def degree_classes(graph: Graph, train: Links) -> np.ndarray:
    """(n,) equal for nodes with about as many training links; in a directed graph, out and in."""
    degrees = np.column_stack([graph.degrees(train, end if graph.directed else None) for end in (0, 1)])
    return row_keys((BINS_PER_DOUBLING * np.log2(degrees + 0.5) + BINS_PER_DOUBLING).astype(np.int64))


def lookalikes(graph: Graph, pairs: np.ndarray, classes: np.ndarray, known: Links) -> np.ndarray:
    """(m, 2) for each of `pairs`, a random non-link whose ends have the same (n,) `classes`; −1 if none."""
    random, keys = np.random.default_rng(0), np.append(known.keys, -1)
    order = np.argsort(classes, kind="stable")
    first, last = (np.searchsorted(classes[order], classes[pairs], side) for side in ("left", "right"))
    found, left = np.full(pairs.shape, -1), np.arange(len(pairs))
    for _ in range(TRIES):
        drawn = order[random.integers(first[left], last[left])]
        drawn = drawn if graph.directed else np.sort(drawn)
        is_known = keys[np.searchsorted(keys[:-1], row_keys(drawn))] == row_keys(drawn)
        usable = ~is_known & (drawn[:, 0] != drawn[:, 1])
        found[left[usable]], left = drawn[usable], left[~usable]
    return found
