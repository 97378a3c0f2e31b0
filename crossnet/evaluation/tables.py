"""Bipartite tables: a query is a node of each side but the last, which it ranks."""

from functools import cached_property, reduce
from statistics import fmean

import numpy as np
import pandas as pd

from crossnet.data.links import Links, row_keys
from crossnet.data.matrices import completions
from crossnet.data.split import Split
from crossnet.errors import CrossnetError
from crossnet.evaluation.evaluator import EvaluationSettings, Evaluator, Metrics, Ranking, by_value, prefixed
from crossnet.evaluation.lists import RankedLists
from crossnet.evaluation.metrics import DEGREES, auc_and_ap, binned, can_headline
from crossnet.scoring.scorer import Scorer

# The most scores in a ranking of validation links, and in one pooled ranking. These are the sizes of
# samples, so they must not follow the machine.
VALID_SCORES, POOLED_SCORES = 30_000_000, 2**25
STOPPING_METRICS = ("merit", "map", "auc", "ap", "ndcg@3", "ndcg@10")


class TableEvaluator(Evaluator):
    """Labelled rows are ranked among their query's held-out rows; positives among all unknown pairs.

    Attributes:
        groups: (m,) the links at seen nodes, and at each kind of new ones. The first is the headline.
        among_new: (m,) whether a link is ranked among the nodes of the last side that have no training link.
    """

    def __init__(self, split: Split, name: str, part: str, settings: EvaluationSettings) -> None:
        super().__init__(split, name, part, settings)
        self.feedback, self.links = self.graph.links.feedback, self.held_out.links
        self.stopping_metrics = STOPPING_METRICS + ("rmse",) * (self.feedback == "ratings")
        self.last = len(self.graph.sides) - 1
        self.query = np.unique(row_keys(self.links.pairs[:, :-1]), return_inverse=True)[1]
        self.columns = self.graph.node_set(self.last).nodes
        if self.links.label is None:
            most = (settings.ranked_cells if part == "test" else VALID_SCORES) // len(self.columns)
            some = np.isin(self.query, self.sample(int(self.query.max()) + 1, most))
            self.links, self.query = self.links[some], self.query[some]
            self.gain = self.links.percentiles(self.train)
        else:
            self.gain = self.links.label - min(0, self.links.label.min())
        self.is_link = self.links.are_positive(self.train)

        *first, columns = self.unseen_ends(self.links)
        rows = np.any(first, axis=0) if self.strict else first[0]
        new = {"new_rows_": rows & ~columns, "new_columns_": columns & ~rows, "new_both_": rows & columns}
        self.new = {prefix: members for prefix, members in new.items() if members.any()}
        self.groups = [np.ones(len(self.links), bool)]
        if self.strict:
            groups = [each for each in (~rows & ~columns, *self.new.values()) if each.any()]
            self.groups = [each for each in groups if self.is_link[each].any()] or groups
            if not can_headline(self.groups[0]):
                self.groups.sort(key=lambda members: -members.sum())
        self.headline, self.among_new = self.groups[0], columns & self.strict

    def quick(self, scorer: Scorer, metric: str, most: int | None = None) -> float:
        """Each group adds to it by its size."""
        results = self._results(scorer)
        found = [self._of_group(scorer, results, each, pooled=metric == "ap") for each in self.groups]
        values = [-each[metric] if metric == "rmse" else each.get(metric, 0.0) for each in found]
        return float(np.average(values, weights=[each.sum() for each in self.groups]))

    def metrics(self, scorer: Scorer, breakdown: bool = False) -> Metrics:
        results, held = self._results(scorer), self.held_out
        metrics = self._of_group(scorer, results, self.headline, pooled=True)
        if self.feedback != "ratings":
            is_link = held.links.are_positive(self.train)
            metrics |= self.given(scorer, held.links[is_link], held.non_links or held.links[~is_link])
        for prefix, members in self.new.items():
            metrics |= prefixed(prefix, self._measure(results, members) | {"links": float(members.sum())})
        pairs = self.links.pairs[self.headline & self.is_link]
        metrics |= self.own_metrics(pairs[:, 0], pairs[:, -1], self._link_ranks(results))
        metrics |= self.repeats(scorer) if self.feedback == "positives" else {}
        return metrics | (self._by_degree(results) if breakdown else {})

    def headline_ranks(self, scorer: Scorer, most: int | None = None) -> np.ndarray:
        return self._link_ranks(self._results(scorer))[None]

    def sizes(self) -> Metrics:
        share = {"unseen_share": float(sum(each.mean() for each in self.new.values()))} if self.strict else {}
        return super().sizes() | {"ranked_links": float(len(self.links))} | share

    def _by_degree(self, results: np.ndarray) -> Metrics:
        """By the number of training links in a link's row, among the headline's candidates."""
        alike, metrics = self.among_new == self.among_new[self.headline][0], Metrics()
        degrees = self.graph.degrees(self.train, 0)[self.links.pairs[:, 0]]
        for prefix, members in binned("degree", degrees, DEGREES):
            if (members := members & alike).any():
                found = self._measure(results, members) | {"links": float(members.sum())}
                metrics |= {prefix + name: found[name] for name in ("map", "rmse", "links") if name in found}
        return metrics

    def _results(self, scorer: Scorer) -> np.ndarray:
        """(m,) the scores of labelled rows, or (m, 2) the raw and filtered ranks of positives."""
        if self.feedback != "positives":
            if np.isnan(scores := scorer.scores(self.links.pairs)).any():
                raise CrossnetError("a score is NaN, so the links cannot be ranked")
            return scores
        ranks = np.empty((len(self.links), 2))
        for rows, ranking in self._rankings:
            ranks[rows] = np.column_stack(ranking.ranks(scorer)[:2])
        return ranks

    def _link_ranks(self, results: np.ndarray) -> np.ndarray:
        ranks = results[:, 1] if results.ndim == 2 else pd.Series(-results).groupby(self.query).rank()
        return np.asarray(ranks)[self.headline & self.is_link]

    def _measure(self, results: np.ndarray, members: np.ndarray, merit: bool = False) -> Metrics:
        """The metrics of the (m,) `members`, whose candidates must be alike."""
        results, query, gain = results[members], self.query[members], self.gain[members]
        if self.links.label is None:
            return RankedLists.by_ranks(query, results, gain, self._negatives[members]).metrics(merit)
        is_link = self.is_link[members]
        metrics = RankedLists.by_scores(query, results, gain, is_link).metrics()
        metrics |= _pooled(results[is_link], results[~is_link])
        if self.feedback == "ratings":
            metrics["rmse"] = float(np.sqrt(np.mean(np.square(results - self.links.label[members]))))
        return metrics

    def _of_group(self, scorer: Scorer, results: np.ndarray, members: np.ndarray, pooled: bool) -> Metrics:
        """Args: pooled, whether positives get their pooled metrics, which take a ranking of their own."""
        metrics = self._measure(results, members, merit=True)
        if self.feedback == "ratings":
            return metrics | {"merit": -metrics["rmse"]}
        if self.feedback == "binary":
            return metrics | {"merit": fmean(metrics.get(it, 0) for it in ("map", "pooled_auc", "ap"))}
        return metrics | self._in_one_ranking(scorer, np.flatnonzero(members)) if pooled else metrics

    def _in_one_ranking(self, scorer: Scorer, rows: np.ndarray) -> Metrics:
        """All the candidates of these links' queries; of a sample of the queries, if they are many."""
        ranking = self._ranking(rows)
        some = self.sample(len(ranking.queries), POOLED_SCORES // len(ranking.among))
        scores = scorer.ranking(self.last, ranking.among)(ranking.queries[some]).cpu().numpy()
        links = completions(ranking.queries[some], self.last, self.links.pairs[rows], self.graph.size)
        return _pooled(scores[links[:, ranking.among].nonzero()], scores[ranking.known[some].toarray() == 0])

    @cached_property
    def _rankings(self) -> list[tuple[np.ndarray, Ranking]]:
        """Among seen candidates, and among new ones."""
        groups = by_value(self.among_new, np.arange(len(self.links)))
        return [(rows, self._ranking(rows)) for _, rows in groups]

    @cached_property
    def _negatives(self) -> np.ndarray:
        """(m,) how many candidates each link is ranked against."""
        counts = np.empty(len(self.links), np.int64)
        for rows, ranking in self._rankings:
            counts[rows] = (len(ranking.among) - np.diff(ranking.known.indptr))[ranking.query]
        return counts

    def _ranking(self, rows: np.ndarray) -> Ranking:
        among = self.columns if self.held_out.candidates is None else self.held_out.candidates
        if self.strict:
            among = among[self.seen_at[-1][among] != self.among_new[rows[0]]]
        if self.strict and self.part == "valid":  # a node that only the test names must sway no choice
            among = among[self.graph.linked(self.own.known("valid"), self.last)[among]]
        return Ranking(self, self.links.pairs[rows], self.last, among, self._no_negatives)

    @cached_property
    def _no_negatives(self) -> Links:
        """The known links, and those of the user's non-links that are held out neither here nor later."""
        held = [self.own.held_out.get(part) for part in (self.part, "test")]
        denied = [each.non_links for each in held if each and each.non_links]
        settled = [reduce(Links.without, denied, each) for each in self.graph.non_links.values()]
        return Links.union([self.own.known(self.part), *settled]) if settled else self.own.known(self.part)


def _pooled(links: np.ndarray, negatives: np.ndarray) -> Metrics:
    if not (len(links) and len(negatives)):
        return {}
    pooled = auc_and_ap(links, negatives)
    return {"ap": pooled["ap"], "pooled_auc": pooled["auc"]}
