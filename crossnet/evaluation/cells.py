"""Ranking held-out cells. A query is a vertex of each side but the last, which it ranks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.data.partite.split import Fold
from crossnet.data.partite.study import Partite
from crossnet.errors import CrossnetError
from crossnet.evaluation.breakdown import degree_groups
from crossnet.evaluation.exam import prefixed
from crossnet.evaluation.metrics import auc_and_ap
from crossnet.ops.ranking import rank
from crossnet.product.field import Term

NDCG = (3, 10)
# These are the sizes of samples, so they must not follow the machine.
VALID_CELLS = 30_000_000  # ranked in each trial, for each fold
POOLED_CELLS = 2**25
Measure = Callable[[np.ndarray], dict[str, float]]  # (m,) which held-out cells count → their metrics


@dataclass(frozen=True, eq=False)
class Placed:
    """Where held-out cells stand in their queries' rankings; (m,) each.

    Attributes:
        above, tied: the candidates with a higher score, and those with the same, the cell included.
        links_above, links_tied: the same for the candidates that are links.
        rivals: the query's candidates that are not links.
    """

    query: np.ndarray
    gain: np.ndarray
    is_link: np.ndarray
    above: np.ndarray
    tied: np.ndarray
    links_above: np.ndarray
    links_tied: np.ndarray
    rivals: np.ndarray

    @staticmethod
    def by_scores(query: np.ndarray, scores: np.ndarray, gain: np.ndarray, is_link: np.ndarray) -> Placed:
        order = np.lexsort([-scores, query])
        query, scores, gain, is_link = query[order], scores[order], gain[order], is_link[order]
        group = np.cumsum(np.append(True, (query[1:] != query[:-1]) | (scores[1:] != scores[:-1])))
        first = np.searchsorted(query, query)
        start, end = np.searchsorted(group, group), np.searchsorted(group, group, "right")
        links = np.append(0, is_link.cumsum())
        counts = start - first, end - start, links[start] - links[first], links[end] - links[start]
        return Placed(query, gain, is_link, *counts, np.bincount(query, ~is_link)[query])

    @staticmethod
    def by_ranks(query: np.ndarray, ranks: np.ndarray, rivals: np.ndarray) -> Placed:
        """Links alone, from each one's rank among its query's rivals."""
        order = np.lexsort([ranks, query])
        query, ones = query[order], np.ones(len(query))
        before = _places(query)
        return Placed(query, ones, ones > 0, ranks[order] - 1 + before, ones, before, ones, rivals[order])

    def metrics(self) -> dict[str, float]:
        """Means over the queries for which each is defined."""
        precision = (self.links_above + self.links_tied) / (self.above + self.tied)
        ahead = self.above - self.links_above + (self.tied - self.links_tied) / 2
        contested = self.is_link & (self.rivals > 0)
        ratios = {
            "map": (precision * self.is_link, self.is_link),
            "auc": ((1 - ahead / self.rivals.clip(min=1)) * contested, contested),
        }
        ideal = np.empty(len(self.query))  # the cells above each one, were they in the order of their gains
        ideal[np.lexsort([-self.gain, self.query])] = _places(self.query)
        for k in NDCG:
            worth = _discounts(self.above + self.tied, k) - _discounts(self.above, k)
            best = _discounts(ideal + 1, k) - _discounts(ideal, k)
            ratios[f"ndcg@{k}"] = self.gain * worth / self.tied, self.gain * best
        sums = {name: [np.bincount(self.query, part) for part in parts] for name, parts in ratios.items()}
        return {
            name: float(np.mean(top[bottom > 0] / bottom[bottom > 0]))
            for name, (top, bottom) in sums.items()
            if bottom.any()
        }


def _places(query: np.ndarray) -> np.ndarray:
    """(m,) sorted queries → (m,) each entry's place among those of its query, from 0."""
    return np.arange(len(query)) - np.searchsorted(query, query)


def _discounts(count: np.ndarray, k: int) -> np.ndarray:
    """The sum of 1 / log₂(1 + place) over the first `count` places, up to place k."""
    return np.interp(count, np.arange(k + 1), np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2))))


def _in_one_ranking(links: np.ndarray, rivals: np.ndarray) -> dict[str, float]:
    pooled = auc_and_ap(links, rivals)
    return {"ap": pooled["ap"], "pooled_auc": pooled["auc"]}


class CellExam:
    """Labelled cells are ranked among their query's held-out cells; positives among all unknown cells.

    Args:
        most_cells: queries are sampled where ranking them all would score more cells than this.
    """

    def __init__(self, data: Partite, fold: Fold, most_cells: int, device: torch.device) -> None:
        self.data, self.fold, self.device, self.held = data, fold, device, fold.held
        self.labels, width = data.cells.labels, fold.held.shape[-1]
        if self.labels == "positives":
            queries = np.random.default_rng(0).permutation(np.unique(self.held.keys // width))
            self.held = self.held[np.isin(self.held.keys // width, queries[: max(1, most_cells // width)])]
        self.index = self.held.index
        self.is_link = self.held.above(fold.train.threshold)
        _, first, self.query = np.unique(self.held.keys // width, return_index=True, return_inverse=True)
        self.fixed = self.index[first, :-1]

    def quick(self, scorer: Term, metric: str) -> float:
        """One figure to choose settings by; larger is better."""
        metrics = self._of_all(scorer, self._measure(scorer), pooled=metric == "ap")
        return -metrics[metric] if metric == "rmse" else metrics.get(metric, 0.0)

    def metrics(self, scorer: Term, breakdown: bool = False) -> dict[str, float]:
        """Also at new vertices and, with `breakdown`, by the training degree of a cell's row."""
        measure, train = self._measure(scorer), self.fold.train
        metrics = {"links": float(len(self.fold.held)), "ranked_links": float(len(self.held))}
        metrics |= self._of_all(scorer, measure, pooled=True)
        rows, columns = (~train.seen(side)[self.index[:, side]] for side in (0, -1))
        new = {"new_rows_": rows & ~columns, "new_columns_": columns & ~rows, "new_both_": rows & columns}
        for prefix, members in new.items():
            if members.any():
                metrics |= prefixed(prefix, measure(members) | {"links": float(members.sum())})
        if breakdown:
            degrees = np.bincount(train.index[:, 0], minlength=self.held.shape[0])
            for prefix, members in degree_groups(degrees[self.index[:, 0]]):
                kept = {name: value for name, value in measure(members).items() if name in ("map", "rmse")}
                metrics |= prefixed(prefix, kept | {"links": float(members.sum())})
        return metrics

    def _measure(self, scorer: Term) -> Measure:
        if self.labels == "positives":
            return partial(self._from_ranks, self._ranks(scorer))
        return partial(self._from_scores, self._scores(scorer))

    def _of_all(self, scorer: Term, measure: Measure, pooled: bool) -> dict[str, float]:
        """Args: pooled, whether positives get their pooled metrics, which take a ranking of their own."""
        metrics = measure(np.ones(len(self.held), bool))
        if self.labels == "ratings":
            return metrics | {"merit": -metrics["rmse"]}
        if pooled and self.labels == "positives":
            metrics |= self._pooled(scorer)
        parts = ("map", "auc") if self.labels == "positives" else ("map", "pooled_auc", "ap")
        return metrics | {"merit": np.mean([metrics.get(each, 0) for each in parts]).item()}

    def _scores(self, scorer: Term) -> np.ndarray:
        scores = scorer.at(self._tensor(self.index.T)).double().cpu().numpy()
        if np.isnan(scores).any():
            raise CrossnetError("a score is NaN, so the cells cannot be ranked")
        return scores

    def _from_scores(self, scores: np.ndarray, members: np.ndarray) -> dict[str, float]:
        scores, is_link, values = scores[members], self.is_link[members], np.asarray(self.held.value)[members]
        gain = values - min(0, np.asarray(self.held.value).min())
        metrics = Placed.by_scores(self.query[members], scores, gain, is_link).metrics()
        if is_link.any() and not is_link.all():
            metrics |= _in_one_ranking(scores[is_link], scores[~is_link])
        if self.labels == "ratings":
            metrics["rmse"] = float(np.sqrt(np.mean(np.square(scores - values))))
        return metrics

    def _ranks(self, scorer: Term) -> np.ndarray:
        answers = np.searchsorted(self._candidates, self.index[:, -1])
        return rank(lambda queries: self._rows(scorer, queries), self.query, answers, self._known).filtered

    def _from_ranks(self, ranks: np.ndarray, members: np.ndarray) -> dict[str, float]:
        rivals = len(self._candidates) - np.diff(self._known.indptr)
        return Placed.by_ranks(self.query[members], ranks[members], rivals[self.query[members]]).metrics()

    def _pooled(self, scorer: Term) -> dict[str, float]:
        """All the candidates of the queries in one ranking; of a sample of the queries, if they are many."""
        queries = np.random.default_rng(0).permutation(len(self.fixed))
        queries = np.sort(queries[: max(1, POOLED_CELLS // len(self._candidates))])
        scores = self._rows(scorer, queries).cpu().numpy()
        links = self.held.along(len(self.held.shape) - 1, self.fixed[queries])[:, self._candidates]
        rivals = scores[self._known[queries].toarray() == 0]
        return _in_one_ranking(scores[links.nonzero()], rivals) if len(rivals) else {}

    def _rows(self, scorer: Term, queries: np.ndarray) -> Tensor:
        rows = scorer.rows(self.fixed.shape[1], self._tensor(self.fixed[queries].T))
        return rows if self.fold.candidates is None else rows[:, self._tensor(self._candidates)].contiguous()

    @cached_property
    def _candidates(self) -> np.ndarray:
        return np.arange(self.held.shape[-1]) if self.fold.candidates is None else self.fold.candidates

    @cached_property
    def _known(self) -> csr_array:
        known = self.data.never_suggested(self.fold.known)
        return known.along(self.fixed.shape[1], self.fixed)[:, self._candidates]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), device=self.device)
