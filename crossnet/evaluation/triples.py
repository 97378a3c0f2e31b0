"""Ranking held-out triples: their tails, their heads and their relations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.data.matrices import answers_to, as_facts, indicator, spans, with_inverses
from crossnet.data.split import Split
from crossnet.data.study import Links, pair_keys
from crossnet.evaluation.breakdown import by_group
from crossnet.evaluation.exam import Exam, prefixed
from crossnet.evaluation.heuristics import other_links
from crossnet.evaluation.metrics import rank_metrics
from crossnet.models.triples.scorer import TripleScorer
from crossnet.ops.ranking import Ranks, rank

HITS = (1, 3, 10)


class TripleScores(Protocol):
    def rows(self, queries: np.ndarray) -> Tensor: ...


class TripleExam(Exam):
    """`mrr` and `hits@k` are filtered, over both directions; prefixes name the other views."""

    def quick(self, scorer: TripleScorer, metric: str) -> float:
        return rank_metrics(self.entity_ranks(scorer).filtered, HITS)[metric]

    def metrics(self, scorer: TripleScores, breakdown: bool = False) -> dict[str, float]:
        ranks = self.entity_ranks(scorer)
        groups = {"": ranks.filtered, "raw_": ranks.raw}
        if self.mirrored is not None:
            mirrored = self.mirrored[self.ranked]
            groups |= {"mirrored_": ranks.filtered[:, mirrored], "new_": ranks.filtered[:, ~mirrored]}
        views = {
            f"{group}{end}": each[rows]
            for group, each in groups.items()
            for end, rows in (("", slice(None)), ("tail_", 0), ("head_", 1))
        }
        if isinstance(scorer, TripleScorer):
            asked, known = (as_facts(links)[:, [0, 2, 1]] for links in (self.links[self.ranked], self.known))
            views["raw_relation_"], views["relation_"] = _ranks(
                scorer.relation_rows, asked, known, scorer.relations
            )
        metrics: dict[str, float] = {}
        for view, each in views.items():
            if each.size:
                metrics |= prefixed(view, rank_metrics(each, HITS))
        return metrics | (by_group(self, ranks.filtered, None) if breakdown else {})

    def baselines(self, scorer: TripleScorer) -> dict[str, dict[str, float]]:
        if self.mirrored is None:
            return {}
        return {"look_up": self.metrics(LookUp.of(self.split, self.graph.name))}

    def questions(self, links: Links) -> np.ndarray:
        """(2m, 3) each triple asked from its head, and then each from its tail."""
        assert self.graph.relations is not None
        return with_inverses(as_facts(links), len(self.graph.relations))

    def entity_ranks(self, scorer: TripleScores) -> Ranks:
        """(2, m) each: tails, then heads."""
        asked, known = self.questions(self.links[self.ranked]), self.questions(self.known)
        ranks = _ranks(scorer.rows, asked, known, self.graph.size)
        return Ranks(*(each.reshape(2, -1) for each in ranks))


def _ranks(
    score_rows: Callable[[np.ndarray], Tensor], asked: np.ndarray, known: np.ndarray, size: int
) -> Ranks:
    """The rank of the last column of (m, 3) `asked`, given the first two."""
    _, first, query = np.unique(pair_keys(asked), return_index=True, return_inverse=True)
    queries = asked[first, :2]
    return rank(lambda some: score_rows(queries[some]), query, asked[:, 2], answers_to(queries, known, size))


@dataclass(frozen=True, eq=False)
class LookUp:
    """A point for each other graph that trains on the triple, and a little if any links the two at all."""

    facts: np.ndarray
    linked: csr_array

    @staticmethod
    def of(split: Split, name: str) -> LookUp:
        graph = split.graphs[name].graph
        assert graph.relations is not None
        own, found = {label: index for index, label in enumerate(graph.relations)}, []
        for other, anchors in split.partners(name):
            assert other.graph.relations is not None
            counterparts = indicator(anchors, other.graph.size, graph.size)
            facts = as_facts(other.train)
            facts[:, 1] = np.array([own.get(label, -1) for label in other.graph.relations])[facts[:, 1]]
            facts = facts[facts[:, 1] >= 0]
            for end in (0, 2):
                row, entry = spans(counterparts.indptr, facts[:, end])
                facts = facts[row]
                facts[:, end] = counterparts.indices[entry]
            found.append(np.unique(facts, axis=0))
        facts = with_inverses(np.concatenate(found), len(own))
        return LookUp(facts, other_links(split, name)[: graph.size, : graph.size].sign())

    def rows(self, queries: np.ndarray) -> Tensor:
        counts = answers_to(queries, self.facts, self.linked.shape[1])
        return torch.from_numpy((counts + 0.1 * self.linked[queries[:, 0]]).toarray())
