"""Metrics of held-out links by degree and by distance to an anchor, as `by_<what>_<group>_<metric>`."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import dijkstra

from crossnet.data.matrices import indicator
from crossnet.evaluation.exam import Exam, prefixed
from crossnet.evaluation.metrics import auc_and_ap, rank_metrics

# Each group, and the least value in it.
DEGREES = {"0": 0, "1": 1, "2-3": 2, "4-7": 4, "8-15": 8, "16-31": 16, "32+": 32}
DISTANCES = {"0": 0, "1": 1, "2": 2, "3+": 3, "none": np.inf}

Groups = Iterator[tuple[str, np.ndarray]]


def by_group(exam: Exam, ranks: np.ndarray, scores: tuple[np.ndarray, np.ndarray] | None) -> dict[str, float]:
    """Each group's number of links, its MRR and, given scores, its AUC against the headline's negatives.

    Args:
        ranks: (2, r) of the links that `exam` ranks.
        scores: (m,) of its links, and (m,) of its negatives.
    """
    metrics = {}
    for prefix, members in _link_groups(exam):
        metrics[f"{prefix}links"] = float(members.sum())
        metrics |= prefixed(prefix, rank_metrics(ranks[:, members[exam.ranked]], ()))
        if scores is not None and (members & exam.headline).any():
            metrics[f"{prefix}auc"] = auc_and_ap(scores[0][members & exam.headline], scores[1])["auc"]
    return metrics


def degree_groups(degrees: np.ndarray) -> Groups:
    """(m,) → the prefix of each group that has members, and (m,) which they are."""
    return _groups("degree", degrees, DEGREES)


def _link_groups(exam: Exam) -> Groups:
    """A link counts as its worse end: the one with fewer training links, or farther from an anchor.

    Links that the headline sets apart have degree 0, and no distance.
    """
    name, size, ends = exam.graph.name, exam.graph.size, exam.links.pairs
    train = exam.split.graphs[name].train.pairs
    yield from degree_groups(np.bincount(train.ravel(), minlength=size)[ends].min(1))
    if partners := exam.split.partners(name):
        anchored = np.unique(np.concatenate([anchors[:, 1] for _, anchors in partners]))
        links = indicator(train.astype(np.int32), size, size)
        hops = dijkstra(links, directed=False, indices=anchored, unweighted=True, min_only=True)
        for prefix, members in _groups("distance", hops[ends].max(1), DISTANCES):
            if (members := members & exam.headline).any():
                yield prefix, members


def _groups(what: str, values: np.ndarray, least: dict) -> Groups:
    places = np.digitize(values, list(least.values())) - 1
    for place in np.unique(places):
        yield f"by_{what}_{list(least)[place]}_", places == place
