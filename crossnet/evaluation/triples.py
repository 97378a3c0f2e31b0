"""Ranking held-out triples: their tails, their heads and their relations."""

from __future__ import annotations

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
from crossnet.evaluation.exam import Exam, prefixed, without
from crossnet.evaluation.heuristics import other_links
from crossnet.evaluation.metrics import rank_metrics
from crossnet.models.triples.scorer import TripleScorer
from crossnet.ops.ranking import Ranks, rank

HITS = (1, 3, 10)


class TripleScores(Protocol):
    def rows(self, queries: np.ndarray) -> Tensor: ...


class TripleExam(Exam):
    """`mrr` and `hits@k` are filtered, over both directions; prefixes name the other views."""

    @property
    def sets_unseen_apart(self) -> bool:
        """A given split is ranked whole, as the field does, so that its figures compare with others."""
        return self.strict and self.held_out.by != "given"

    def metrics(self, scorer: TripleScores, breakdown: bool = False) -> dict[str, float]:
        ranks, headline = self.ranks(scorer), self.headline[self.ranked]
        groups = self.ranks_by_group(ranks)
        views = {
            f"{group}{end}": each[rows]
            for group, each in {"": groups.pop(""), "raw_": ranks.raw[:, headline], **groups}.items()
            for end, rows in (("", slice(None)), ("tail_", 0), ("head_", 1))
        }
        metrics: dict[str, float] = {}
        if isinstance(scorer, TripleScorer):
            asked, known = (
                as_facts(it)[:, [0, 2, 1]] for it in (self.links[self.ranked[headline]], self.known)
            )
            queries, query = _distinct(asked)
            known_relations = answers_to(queries, known, scorer.relations)
            views["raw_relation_"], views["relation_"], _ = rank(
                lambda some: scorer.relation_rows(queries[some]), query, asked[:, 2], known_relations
            )
            metrics |= self.given(lambda links: scorer.triples(as_facts(links)))
        for view, each in views.items():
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

    def _rank(self, scorer: TripleScores, links: Links, asked: np.ndarray, barred: np.ndarray) -> Ranks:
        questions = self.questions(links)[asked.ravel()]
        queries, query = _distinct(questions)
        marked = self.elsewhere[queries[:, 0]] if self.strict and self.elsewhere is not None else None
        rows = without(lambda some: scorer.rows(queries[some]), barred)
        return rank(
            rows,
            query,
            questions[:, 2],
            answers_to(queries, self.questions(self.known), self.graph.size),
            marked,
        )


def _distinct(asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(q, 2) the different starts of (m, 3) questions, and (m,) which of them each has."""
    _, first, query = np.unique(pair_keys(asked), return_index=True, return_inverse=True)
    return asked[first, :2], query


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
