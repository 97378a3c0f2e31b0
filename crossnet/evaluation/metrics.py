"""Metrics from raw scores and ranks, and what people call them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from crossnet.errors import CrossnetError

if TYPE_CHECKING:
    import pandas as pd

STEADY_LINKS = 20  # the metric of fewer is noise
CONTROL = "single"  # the baseline that is the run's own model without transfer
BY_RELATION = "by_relation_"
CALIBRATION = "calibration_"
PROBABILITIES = (0, 0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3)  # where each range of its check begins
# Each bin of a breakdown, and the least value in it.
DEGREES = {"0": 0, "1": 1, "2-3": 2, "4-7": 4, "8-15": 8, "16-31": 16, "32+": 32}
DISTANCES = {"0": 0, "1": 1, "2": 2, "3+": 3, "none": np.inf}

# In the order in which they are shown.
LABELS = {
    "rmse": "RMSE",
    "map": "MAP",
    "auc": "AUC",
    "matched_auc": "AUC matched",
    "ap": "AP",
    "ndcg@3": "NDCG@3",
    "ndcg@10": "NDCG@10",
    "given_auc": "AUC given",
    "given_ap": "AP given",
    "new_rows_map": "MAP new rows",
    "new_columns_map": "MAP new columns",
    "new_both_map": "MAP both new",
    "mrr": "MRR",
    "tail_mrr": "tail MRR",
    "head_mrr": "head MRR",
    "relation_mrr": "MRR relation",
    "raw_mrr": "MRR raw",
    "hits@1": "Hits@1",
    "hits@10": "Hits@10",
    "mirrored_auc": "AUC mirrored",
    "new_auc": "AUC new",
    "mirrored_mrr": "MRR mirrored",
    "new_mrr": "MRR new",
    "unseen_mrr": "MRR unseen",
    "newcomer_mrr": "MRR newcomers",
    "repeat_auc": "AUC repeats",
    "weight_mae": "weight MAE",
    "log_weight_rmse": "log weight RMSE",
}


class Metric(ABC):
    """The user's own, which is reported beside the others for the model and for each baseline."""

    @abstractmethod
    def __call__(self, questions: pd.DataFrame) -> Mapping[str, float]:
        """From a row for each question of the headline: node, answer, rank, node_degree and answer_degree."""


def auc_and_ap(positives: np.ndarray, negatives: np.ndarray) -> dict[str, float]:
    """Area under the ROC curve, where a tie counts a half, and average precision."""
    if np.isnan(positives).any() or np.isnan(negatives).any():
        raise CrossnetError("a score is NaN, so the links cannot be evaluated")
    positives, negatives = np.sort(positives), np.sort(negatives)
    below, not_above = (np.searchsorted(negatives, positives, side) for side in ("left", "right"))
    found = len(positives) - np.searchsorted(positives, positives)
    return {
        "auc": float((below + not_above).mean() / (2 * len(negatives))),
        "ap": float((found / (found + len(negatives) - below)).mean()),
    }


def given_metrics(scores: np.ndarray, is_link: np.ndarray, unseen: np.ndarray) -> dict[str, float]:
    """For the user's (m,) labelled pairs. Those at `unseen` nodes go apart, if the others can be compared."""
    metrics: dict[str, float] = {}
    for prefix, members in (("given_", ~unseen), ("unseen_given_", unseen)):
        positives, negatives = scores[members & is_link], scores[members & ~is_link]
        if len(positives) and len(negatives):
            metrics |= {prefix + name: value for name, value in auc_and_ap(positives, negatives).items()}
        elif prefix == "given_" and unseen.any():
            return given_metrics(scores, is_link, np.zeros_like(unseen))
    return metrics


def can_headline(members: np.ndarray) -> bool:
    """Whether the (m,) marked links are enough to stand for all: not a handful among many."""
    return bool(members.sum() >= min(STEADY_LINKS, len(members) / 2))


def rank_metrics(ranks: np.ndarray, hits: Collection[int]) -> dict[str, float]:
    """NaN marks a question that was not asked. Without any other there are no metrics."""
    if not (ranks := ranks[~np.isnan(ranks)]).size:
        return {}
    return {"mrr": float((1 / ranks).mean()), **{f"hits@{k}": float((ranks <= k).mean()) for k in hits}}


def binned(what: str, values: np.ndarray, least: Mapping[str, float]) -> Iterator[tuple[str, np.ndarray]]:
    """(m,) → `by_<what>_<bin>_` for each bin that has members, and (m,) which they are."""
    places = np.digitize(values, list(least.values())) - 1
    for place in np.unique(places):
        yield f"by_{what}_{list(least)[place]}_", places == place


def harmonic_mean(values: Collection[float]) -> float:
    """Of a single value, that value, whatever its sign."""
    return len(values) / sum(1 / value for value in values) if all(values) else 0.0


def standard_score(ours: np.ndarray, theirs: np.ndarray) -> float:
    """By how many standard errors the mean of (m,) paired values is higher."""
    gains = ours - theirs
    return float(gains.mean() / (gains.std(ddof=1) + 1e-12) * len(gains) ** 0.5) if len(gains) > 1 else 0.0


def clearly_above(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return standard_score(ours, theirs) > 2
