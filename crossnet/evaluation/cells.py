"""Ranking held-out cells. A query is a vertex of each side but the last, which it ranks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.data.partite.split import Fold
from crossnet.data.partite.study import Cells, Partite
from crossnet.errors import CrossnetError
from crossnet.evaluation.breakdown import degree_groups
from crossnet.evaluation.exam import prefixed
from crossnet.evaluation.metrics import auc_and_ap, can_headline, given_metrics
from crossnet.ops.ranking import rank
from crossnet.product.field import Term

NDCG = (3, 10)
# These are the sizes of samples, so they must not follow the machine.
VALID_CELLS = 30_000_000  # ranked in each trial, for each fold
POOLED_CELLS = 2**25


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
    def by_ranks(query: np.ndarray, ranks: np.ndarray, gain: np.ndarray, rivals: np.ndarray) -> Placed:
        """Links alone, from (m, 2) ranks: among all their query's candidates, and among its rivals."""
        order = np.lexsort([*ranks.T, query])
        query, ones = query[order], np.ones(len(query))
        before = _places(query)
        above = ranks[order, 1] - 1 + before
        return Placed(query, gain[order], ones > 0, above, ones, before, ones, rivals[order])

    def metrics(self, weighted: bool = False) -> dict[str, float]:
        """Means over the queries for which each is defined.

        Args:
            weighted: add `merit`, the mean of MAP and AUC with each link weighted by its gain.
        """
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
        metrics = {
            name: float(np.mean(top[bottom > 0] / bottom[bottom > 0]))
            for name, (top, bottom) in sums.items()
            if bottom.any()
        }
        if weighted:
            weights = self.gain / np.bincount(self.query)[self.query]
            parts = (ratios[name] for name in ("map", "auc"))
            metrics["merit"] = (
                sum(float(weights @ top / (weights @ counts or 1)) for top, counts in parts) / 2
            )
        return metrics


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

    A vertex without a training cell is there only because it has a held-out one, which is no prediction.
    So the strict protocol keeps apart the cells at such new vertices, and ranks a link among candidates
    that are new if its own is, and seen if its own is.

    Args:
        most_cells: queries are sampled where ranking them all would score more cells than this.
    """

    def __init__(
        self,
        data: Partite,
        fold: Fold,
        most_cells: int,
        device: torch.device,
        protocol: Literal["strict", "paper"],
    ) -> None:
        self.data, self.fold, self.device, self.strict = data, fold, device, protocol == "strict"
        self.labels, self.train, self.held = data.cells.labels, fold.train.links(), fold.held.links()
        width = self.held.shape[-1]
        if self.labels == "positives":
            queries = np.random.default_rng(0).permutation(np.unique(self.held.keys // width))
            self.held = self.held[np.isin(self.held.keys // width, queries[: max(1, most_cells // width)])]
            self.gain = self.train.percentiles(self.held)
        else:
            self.gain = np.asarray(self.held.value) - min(0, np.asarray(self.held.value).min())
        self.index = self.held.index
        self.is_link = self.held.above(self.train.threshold)
        self.query = np.unique(self.held.keys // width, return_inverse=True)[1]

        *first, columns = (~self.train.seen(side)[each] for side, each in enumerate(self.index.T))
        rows = np.any(first, axis=0) if self.strict else first[0]
        new = {"new_rows_": rows & ~columns, "new_columns_": columns & ~rows, "new_both_": rows & columns}
        self.new = {prefix: members for prefix, members in new.items() if members.any()}
        self.groups = [np.ones(len(self.held), bool)]  # the first is the headline
        if self.strict:
            groups = [each for each in (~rows & ~columns, *self.new.values()) if each.any()]
            self.groups = [each for each in groups if self.is_link[each].any()] or groups
            if not can_headline(self.groups[0]):
                self.groups.sort(key=lambda members: -members.sum())
        self.among_new = columns & self.strict

    def quick(self, scorer: Term, metric: str) -> float:
        """One figure to choose settings by, to which each group adds by its size; larger is better."""
        results = self._results(scorer)
        found = [self._of_group(scorer, results, each, pooled=metric == "ap") for each in self.groups]
        values = [-each[metric] if metric == "rmse" else each.get(metric, 0.0) for each in found]
        return float(np.average(values, weights=[each.sum() for each in self.groups]))

    def metrics(self, scorer: Term, breakdown: bool = False) -> dict[str, float]:
        """Also at new vertices and, with `breakdown`, by the training degree of a cell's row."""
        results, headline = self._results(scorer), self.groups[0]
        metrics = {"links": float(len(self.fold.held.links())), "ranked_links": float(len(self.held))}
        metrics |= self._of_group(scorer, results, headline, pooled=True) | self._given(scorer)
        if self.strict:
            metrics["unseen_share"] = float(sum(each.mean() for each in self.new.values()))
        for prefix, members in self.new.items():
            metrics |= prefixed(prefix, self._measure(results, members) | {"links": float(members.sum())})
        if breakdown:
            degrees = np.bincount(self.train.index[:, 0], minlength=self.held.shape[0])
            for prefix, members in degree_groups(degrees[self.index[:, 0]]):
                if (members := members & (self.among_new == self.among_new[headline][0])).any():
                    found = self._measure(results, members)
                    kept = {name: value for name, value in found.items() if name in ("map", "rmse")}
                    metrics |= prefixed(prefix, kept | {"links": float(members.sum())})
        return metrics

    def _results(self, scorer: Term) -> np.ndarray:
        """(m,) the scores of labelled cells, or (m, 2) the raw and filtered ranks of positives."""
        if self.labels != "positives":
            return self._scores(scorer, self.index)
        ranks = np.empty((len(self.held), 2))
        for members, ranking in self._rankings.values():
            ranks[members] = ranking.ranks(scorer)
        return ranks

    def _measure(self, results: np.ndarray, members: np.ndarray, merit: bool = False) -> dict[str, float]:
        """The metrics of the (m,) `members`, whose candidates must be alike."""
        results, query, gain = results[members], self.query[members], self.gain[members]
        if self.labels == "positives":
            ranked, ranking = self._rankings[self.among_new[members][0]]
            return Placed.by_ranks(query, results, gain, ranking.rivals[members[ranked]]).metrics(merit)
        is_link = self.is_link[members]
        metrics = Placed.by_scores(query, results, gain, is_link).metrics()
        if is_link.any() and not is_link.all():
            metrics |= _in_one_ranking(results[is_link], results[~is_link])
        if self.labels == "ratings":
            errors = results - np.asarray(self.held.value)[members]
            metrics["rmse"] = float(np.sqrt(np.mean(np.square(errors))))
        return metrics

    def _of_group(
        self, scorer: Term, results: np.ndarray, members: np.ndarray, pooled: bool
    ) -> dict[str, float]:
        """Args: pooled, whether positives get their pooled metrics, which take a ranking of their own."""
        metrics = self._measure(results, members, merit=True)
        if self.labels == "ratings":
            return metrics | {"merit": -metrics["rmse"]}
        if self.labels == "binary":
            parts = [metrics.get(each, 0) for each in ("map", "pooled_auc", "ap")]
            return metrics | {"merit": np.mean(parts).item()}
        return metrics | self._ranking(members).pooled(scorer) if pooled else metrics

    def _given(self, scorer: Term) -> dict[str, float]:
        """The links that were held out against the non-links, in one ranking."""
        is_link = self.fold.held.above(self.train.threshold)
        if self.labels == "ratings" or is_link.all() or not is_link.any():
            return {}
        index = self.fold.held.index
        unseen = np.any([~self.train.seen(side)[each] for side, each in enumerate(index.T)], axis=0)
        return given_metrics(self._scores(scorer, index), is_link, unseen & self.strict)

    def _scores(self, scorer: Term, index: np.ndarray) -> np.ndarray:
        scores = scorer.at(_tensor(index.T, self.device)).double().cpu().numpy()
        if np.isnan(scores).any():
            raise CrossnetError("a score is NaN, so the cells cannot be ranked")
        return scores

    @cached_property
    def _rankings(self) -> dict[bool, tuple[np.ndarray, _Ranking]]:
        """Among seen candidates and among new ones: (m,) which links are ranked there, and their ranking."""
        parts = {new: self.among_new == new for new in np.unique(self.among_new).tolist()}
        return {new: (members, self._ranking(members)) for new, members in parts.items()}

    def _ranking(self, members: np.ndarray) -> _Ranking:
        candidates = np.arange(self.held.shape[-1]) if self.fold.candidates is None else self.fold.candidates
        if self.strict:
            candidates = candidates[self.train.seen(-1)[candidates] != self.among_new[members][0]]
        return _Ranking(self.held[members], self._known, candidates, self.device)

    @cached_property
    def _known(self) -> Cells:
        """A held-out non-link stays a rival: the model knows no more of it than of any other cell."""
        held = self.fold.held
        return self.data.never_suggested(self.fold.known.without(held[~held.above(0)]))


class _Ranking:
    """Links among the (c,) `candidates` of the last side that are not `known`.

    Attributes:
        rivals: (m,) how many candidates each link is ranked against.
    """

    def __init__(self, links: Cells, known: Cells, candidates: np.ndarray, device: torch.device) -> None:
        self.links, self.candidates, self.device = links, candidates, device
        index, width = links.index, links.shape[-1]
        _, first, self.query = np.unique(links.keys // width, return_index=True, return_inverse=True)
        self.fixed, self.answers = index[first, :-1], np.searchsorted(candidates, index[:, -1])
        self.known = self._along(known, self.fixed)
        self.rivals = (len(candidates) - np.diff(self.known.indptr))[self.query]

    def ranks(self, scorer: Term) -> np.ndarray:
        ranks = rank(lambda some: self._rows(scorer, some), self.query, self.answers, self.known)
        return np.column_stack([ranks.raw, ranks.filtered])

    def pooled(self, scorer: Term) -> dict[str, float]:
        """All the candidates of the queries in one ranking; of a sample of the queries, if they are many."""
        queries = np.random.default_rng(0).permutation(len(self.fixed))
        queries = np.sort(queries[: max(1, POOLED_CELLS // len(self.candidates))])
        scores = self._rows(scorer, queries).cpu().numpy()
        links = scores[self._along(self.links, self.fixed[queries]).nonzero()]
        rivals = scores[self.known[queries].toarray() == 0]
        return _in_one_ranking(links, rivals) if len(rivals) else {}

    def _rows(self, scorer: Term, queries: np.ndarray) -> Tensor:
        rows = scorer.rows(self.fixed.shape[1], _tensor(self.fixed[queries].T, self.device))
        if len(self.candidates) == rows.shape[1]:
            return rows
        return rows.index_select(1, _tensor(self.candidates, self.device))

    def _along(self, cells: Cells, fixed: np.ndarray) -> csr_array:
        return cells.along(fixed.shape[1], fixed)[:, self.candidates]


def _tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.tensor(np.ascontiguousarray(array), device=device)
