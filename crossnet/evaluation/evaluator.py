"""One graph's held-out links, ready to be put to any scorer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from crossnet.bounds import Count
from crossnet.config.binding import bind, bind_target
from crossnet.data.links import Links, row_keys
from crossnet.data.matrices import known_answers
from crossnet.data.split import Split
from crossnet.evaluation.metrics import STEADY_LINKS, Metric, auc_and_ap, given_metrics
from crossnet.ops.ranking import Ranks, rank
from crossnet.scoring.baselines import baselines_of
from crossnet.scoring.scorer import Scorer

Metrics = dict[str, float]
REPEATS = 1000  # training links of each outcome, on which repeats are evaluated


@dataclass(frozen=True)
class EvaluationSettings:
    """See conf/config.yaml. `metric` is the choice from its own group."""

    protocol: Literal["strict", "paper"] = "strict"
    baselines: bool = True
    control: bool = True
    filter: Literal["all", "train_valid", "train"] = "all"
    scored_links: Count = 50_000
    ranked_links: Count = 50_000
    ranked_valid_links: Count = 2_000
    ranked_cells: Count = 2 * 10**9
    metric: Metric | None = None

    @staticmethod
    def of(config: Mapping[str, Any]) -> EvaluationSettings:
        metric = bind_target(config["metric"], "metric", Metric)() if config["metric"]["_target_"] else None
        return bind(EvaluationSettings, config["evaluation"], "evaluation")(metric=metric)


class Evaluator(ABC):
    """Most data names only linked nodes, so one without a training link must have a held-out one.

    The strict protocol therefore sets its links apart, and compares them with pairs like them.

    Attributes:
        links: those that are evaluated. headline: (m,) which of them the unprefixed metrics are on.
        seen_at: for each end, (n,) whether a node has a training link. In a table, and where rows or columns
            are held out, only a link at that end counts.
    """

    stopping_metrics: tuple[str, ...]
    links: Links
    headline: np.ndarray

    def __init__(self, split: Split, name: str, part: str, settings: EvaluationSettings) -> None:
        self.split, self.part, self.settings = split, part, settings
        self.own = split.graphs[name]
        self.graph, self.train, self.held_out = self.own.graph, self.own.train, self.own.held_out[part]
        self.strict = settings.protocol == "strict"
        by_end = self.graph.sides or self.held_out.by in ("rows", "columns", "both")
        ends = range(self.train.pairs.shape[1])
        self.seen_at = [self.graph.linked(self.train, end if by_end else None) for end in ends]

    @abstractmethod
    def quick(self, scorer: Scorer, metric: str, most: int | None = None) -> float:
        """One of the `stopping_metrics`, larger being better; if it is costly, on at `most` links."""

    @abstractmethod
    def metrics(self, scorer: Scorer, breakdown: bool = False) -> Metrics:
        """Args: breakdown, whether to add those by degree and the like."""

    @abstractmethod
    def headline_ranks(self, scorer: Scorer, most: int | None = None) -> np.ndarray:
        """(e, r) of the headline's links, from each end that they are asked from; NaN where they are not."""

    @property
    def steady(self) -> bool:
        """Whether its metric is more than noise, which must not choose for other graphs."""
        return bool(self.headline.sum() >= STEADY_LINKS)

    def baselines(self, scorer: Scorer) -> dict[str, Metrics]:
        """The metrics of each baseline, for what `scorer` predicts."""
        scorers = baselines_of(self.split, self.graph.name)
        return {label: self.metrics(each) for label, each in scorers.items()}

    def sizes(self) -> Metrics:
        """What is counted of the links, whichever scorer ranks them."""
        return {"links": float(len(self.held_out.links))}

    @staticmethod
    def sample(count: int, most: int) -> np.ndarray:
        """Sorted places among `count`: no more than `most`, but at least one, and the same each time."""
        return np.sort(np.random.default_rng(0).permutation(count)[: max(1, most)])

    def unseen_ends(self, links: Links) -> np.ndarray:
        """(k, m) whether the node at each end has no training link."""
        return ~np.array([seen[nodes] for seen, nodes in zip(self.seen_at, links.pairs.T, strict=True)])

    def given(self, scorer: Scorer, links: Links, non_links: Links | None) -> Metrics:
        """The metrics against the user's own non-links, if there are any."""
        if not (links and non_links):
            return {}
        scores = np.concatenate([scorer.scores(each.tuples) for each in (links, non_links)])
        unseen = np.hstack([self.unseen_ends(each) for each in (links, non_links)]).any(axis=0) & self.strict
        return given_metrics(scores, np.arange(len(scores)) < len(links), unseen)

    def repeats(self, scorer: Scorer) -> Metrics:
        """How well the training links that were seen again in the test period are told from the others."""
        if not self._repeats:
            return {}
        scores = scorer.scores(np.concatenate(self._repeats))
        return {"repeat_auc": auc_and_ap(*np.split(scores, [len(self._repeats[0])]))["auc"]}

    @cached_property
    def _repeats(self) -> list[np.ndarray]:
        again = self.held_out.repeats if self.part == "test" else None
        if not (again and (others := self.train.without(again))):
            return []
        return [each.tuples[self.sample(len(each), REPEATS)] for each in (again, others)]

    def own_metrics(self, nodes: np.ndarray, answers: np.ndarray, ranks: np.ndarray) -> Metrics:
        """Those of the user's Metric, from (q,) questions. NaN marks one that was not asked."""
        if self.settings.metric is None:
            return {}
        ids, degrees = self.graph.nodes, self.graph.degrees(self.train)
        columns = {"node": ids[nodes], "answer": ids[answers], "rank": ranks}
        columns |= {"node_degree": degrees[nodes], "answer_degree": degrees[answers]}
        found = self.settings.metric(pd.DataFrame(columns).dropna(subset="rank", ignore_index=True))
        return {str(name).replace("/", "_"): float(it) for name, it in found.items() if np.isfinite(it)}


class Ranking:
    """(m, k) `links`, each with what stands at its place `end` ranked among the (c,) candidates.

    Args:
        known: the links that are no negatives in a filtered ranking.
        marked: (n, n) pairs of another kind, as `rank` takes them.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        links: np.ndarray,
        end: int,
        among: np.ndarray,
        known: Links,
        marked: csr_array | None = None,
    ) -> None:
        keys = row_keys(np.delete(links, end, 1))
        _, first, self.query = np.unique(keys, return_index=True, return_inverse=True)
        self.queries, self.end, self.among = links[first], end, among
        self.answers = np.searchsorted(among, links[:, end])
        self.known = known_answers(evaluator.graph, known, self.queries, end)[:, among]
        if marked is not None:
            marked = (marked if end else marked.T.tocsr())[self.queries[:, 1 - end]][:, among]
        self.marked = marked

    def ranks(self, scorer: Scorer) -> Ranks:
        rows = scorer.ranking(self.end, self.among)
        return rank(lambda some: rows(self.queries[some]), self.query, self.answers, self.known, self.marked)


def by_value(values: np.ndarray, rows: np.ndarray) -> Iterator[tuple[bool, np.ndarray]]:
    """False and True, each with those of `rows` where the mask `values` is so, if there are any."""
    return ((value, some) for value in (False, True) if len(some := rows[values[rows] == value]))


def prefixed(prefix: str, metrics: Metrics) -> Metrics:
    return {prefix + name: value for name, value in metrics.items()}
