"""Metrics of one ranked list for each query, as information retrieval has them."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

NDCG = (3, 10)


@dataclass(frozen=True, eq=False)
class RankedLists:
    """Where held-out rows stand in their queries' rankings; (m,) each.

    Attributes:
        above, tied: the candidates with a higher score, and those with the same, the row included.
        links_above, links_tied: the same for the candidates that are links.
        negatives: the query's candidates that are not links.
    """

    query: np.ndarray
    gain: np.ndarray
    is_link: np.ndarray
    above: np.ndarray
    tied: np.ndarray
    links_above: np.ndarray
    links_tied: np.ndarray
    negatives: np.ndarray

    @staticmethod
    def by_scores(
        query: np.ndarray, scores: np.ndarray, gain: np.ndarray, is_link: np.ndarray
    ) -> RankedLists:
        order = np.lexsort([-scores, query])
        query, scores, gain, is_link = query[order], scores[order], gain[order], is_link[order]
        group = np.cumsum(np.append(True, (query[1:] != query[:-1]) | (scores[1:] != scores[:-1])))
        first = np.searchsorted(query, query)
        start, end = np.searchsorted(group, group), np.searchsorted(group, group, "right")
        links = np.append(0, is_link.cumsum())
        counts = start - first, end - start, links[start] - links[first], links[end] - links[start]
        return RankedLists(query, gain, is_link, *counts, np.bincount(query, ~is_link)[query])

    @staticmethod
    def by_ranks(
        query: np.ndarray, ranks: np.ndarray, gain: np.ndarray, negatives: np.ndarray
    ) -> RankedLists:
        """Links alone, from (m, 2) ranks: among all their query's candidates, and among its negatives."""
        order = np.lexsort([*ranks.T, query])
        query, ones = query[order], np.ones(len(query))
        before = _places(query)
        above = ranks[order, 1] - 1 + before
        return RankedLists(query, gain[order], ones > 0, above, ones, before, ones, negatives[order])

    def metrics(self, weighted: bool = False) -> dict[str, float]:
        """Means over the queries for which each is defined.

        Args:
            weighted: add `merit`, the mean of MAP and AUC with each link weighted by its gain.
        """
        precision = (self.links_above + self.links_tied) / (self.above + self.tied)
        ahead = self.above - self.links_above + (self.tied - self.links_tied) / 2
        contested = self.is_link & (self.negatives > 0)
        ratios = {
            "map": (precision * self.is_link, self.is_link),
            "auc": ((1 - ahead / self.negatives.clip(min=1)) * contested, contested),
        }
        ideal = np.empty(len(self.query))  # the rows above each one, were they in the order of their gains
        ideal[np.lexsort([-self.gain, self.query])] = _places(self.query)
        for k in NDCG:
            worth = _discounts(self.above + self.tied, k) - _discounts(self.above, k)
            best = _discounts(ideal + 1, k) - _discounts(ideal, k)
            ratios[f"ndcg@{k}"] = self.gain * worth / self.tied, self.gain * best
        sums = {name: [np.bincount(self.query, part) for part in parts] for name, parts in ratios.items()}
        metrics = {
            name: float(np.mean(top[bottom > 0] / bottom[bottom > 0]))
            for name, (top, bottom) in sums.items()
            if bottom.any()
        }
        if weighted:
            weights = self.gain / np.bincount(self.query)[self.query]
            parts = (ratios[name] for name in ("map", "auc"))
            metrics["merit"] = fmean(weights @ top / (weights @ counts or 1) for top, counts in parts)
        return metrics


def _places(query: np.ndarray) -> np.ndarray:
    """(m,) sorted queries → (m,) each entry's place among those of its query, from 0."""
    return np.arange(len(query)) - np.searchsorted(query, query)


def _discounts(count: np.ndarray, k: int) -> np.ndarray:
    """The sum of 1 / log₂(1 + place) over the first `count` places, up to place k."""
    return np.interp(count, np.arange(k + 1), np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2))))
