"""What training leaves for one knowledge graph: arrays that score any triple."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.data.core import Kept, spread
from crossnet.models.scorer import hosted
from crossnet.models.triples.rules import ANSWER_TERMS, ITSELF, LINK_TERMS, SHARED, TERMS, Rules

FACTS_PER_CHUNK = 2**12


def product(a: Tensor, b: Tensor, parts: int) -> Tensor:
    """Elementwise: of reals if `parts` is 1, and of complex numbers kept as [real, imaginary] if it is 2."""
    if parts == 1:
        return a * b
    (p, q), (r, s) = a.chunk(2, -1), b.chunk(2, -1)
    return torch.cat([p * r - q * s, p * s + q * r], -1)


@dataclass(frozen=True, eq=False)
class TripleScorer:
    """The score of answering (head, way, ?) with a tail is (e_head ∘ w_way) · e_tail, mixed with the rules.

    Attributes:
        vectors: (n, d), zero for an entity without evidence. evidence: (n,).
        ways: (2r, d) a vector for each relation, and then for each inverse.
        parts: as in `product`.
        facts: (f, 3) what `Rules` reads, or None for the embedding alone.
        mix: (2, terms) the weights of TERMS, when a tail is asked for and when a head is.
    """

    vectors: Tensor
    evidence: Tensor
    ways: Tensor
    parts: Tensor
    facts: Tensor | None = None
    mix: Tensor | None = None

    @property
    def relations(self) -> int:
        return len(self.ways) // 2

    def spread(self, kept: Kept) -> TripleScorer:
        """From a graph's core to all of its entities and relations. The others get zeros, and so no noise."""
        vectors, evidence = (spread(each, kept.nodes) for each in (self.vectors, self.evidence))
        return replace(self, vectors=vectors, evidence=evidence, ways=spread(self.ways, kept.ways))

    def hosting(
        self, places: np.ndarray, vectors: Tensor, lender: TripleScorer, nodes: np.ndarray
    ) -> TripleScorer:
        """As for a Scorer. The rules know no fact of these entities."""
        return hosted(self, places, vectors, lender.evidence[nodes])

    def with_rules(self, facts: np.ndarray) -> TripleScorer:
        return replace(
            self, facts=torch.tensor(facts, dtype=torch.int32), mix=torch.tensor([[*TERMS.values()]] * 2)
        )

    def rows(self, queries: np.ndarray) -> Tensor:
        """(q, 2) head and way → (q, n) the scores of all tails."""
        heads, ways = queries.T
        if self.facts is None:
            return self._queries(heads, ways) @ self.vectors.T
        mix = self._mix[ways]
        scores = (self._queries(heads, ways) * self._tensor(mix[:, :1])) @ self.vectors.T
        place, pairs = self._rules.pairs_from(heads)
        bonus = (self._rules.link_terms(pairs, ways[place]) * mix[place, LINK_TERMS]).sum(1)
        self._add(scores, place, self._rules.tails[pairs], bonus)
        self._add(scores, np.arange(len(heads)), heads, mix[:, ITSELF])
        shared = self._rules.shared.sparse_rows(heads).tocoo()
        self._add(scores, shared.row, shared.col, np.log1p(shared.data) * mix[shared.row, SHARED])
        answers = self._answer_bonus[ways].tocoo()
        self._add(scores, answers.row, answers.col, answers.data)
        return scores

    def relation_rows(self, pairs: np.ndarray) -> Tensor:
        """(q, 2) head and tail → (q, r) each relation's score, as in `triples`."""
        count, (heads, tails) = self.relations, pairs.T
        return (
            self._way_rows(heads, tails, slice(count)) + self._way_rows(tails, heads, slice(count, None))
        ) / 2

    def terms(self, facts: np.ndarray) -> np.ndarray:
        """(m, 3) head, way and tail → (m, terms) the values that `mix` weighs."""
        heads, ways, tails = facts.T
        terms = np.zeros((len(facts), len(TERMS)))
        for start in range(0, len(facts), FACTS_PER_CHUNK):
            some = slice(start, start + FACTS_PER_CHUNK)
            queries, answers = self._queries(heads[some], ways[some]), self.vectors[tails[some]]
            terms[some, 0] = torch.linalg.vecdot(queries.double(), answers.double()).cpu()
        if self.facts is not None and len(facts):
            place, pairs = self._rules.find(heads, tails)
            terms[place, LINK_TERMS] = self._rules.link_terms(pairs, ways[place])
            terms[:, ANSWER_TERMS] = Rules.answer_terms(self._rules.answers[ways, tails])
            terms[:, SHARED] = np.log1p(self._rules.shared.pairs(facts[:, ::2]))
            terms[:, ITSELF] = heads == tails
        return terms

    def answers(self, facts: np.ndarray) -> np.ndarray:
        """(m, 3) head, way and tail → (m,) the same scores as `rows` gives."""
        return (self.terms(facts) * self._mix[facts[:, 1]]).sum(1)

    def triples(self, facts: np.ndarray) -> np.ndarray:
        """(m, 3) head, relation and tail → (m,) the mean of the scores from both ends."""
        return (self.answers(facts) + self.answers(facts[:, ::-1] + [0, self.relations, 0])) / 2

    def _way_rows(self, heads: np.ndarray, tails: np.ndarray, some: slice) -> Tensor:
        ways, mix = np.arange(len(self.ways))[some], self._mix[some]
        conjugate = self.vectors[heads.copy()]
        conjugate[:, self.vectors.shape[1] // int(self.parts) :] *= -1
        between = product(conjugate, self.vectors[tails.copy()], int(self.parts))
        scores = between @ (self.ways[some] * self._tensor(mix[:, :1])).T
        if self.facts is None:
            return scores
        bonus = self._answer_bonus[some][:, tails].T.toarray() + np.outer(heads == tails, mix[:, ITSELF])
        bonus += np.outer(np.log1p(self._rules.shared.pairs(np.column_stack([heads, tails]))), mix[:, SHARED])
        place, pairs = self._rules.find(heads, tails)
        terms = self._rules.link_terms(np.repeat(pairs, len(ways)), np.tile(ways, len(pairs)))
        bonus[place] += (terms @ mix[0, LINK_TERMS]).reshape(len(pairs), len(ways))
        return scores + self._tensor(bonus)

    def _queries(self, heads: np.ndarray, ways: np.ndarray) -> Tensor:
        return product(self.vectors[heads], self.ways[ways], int(self.parts))

    @cached_property
    def _rules(self) -> Rules:
        assert self.facts is not None
        return Rules(self.facts.cpu().numpy().astype(np.int64), len(self.vectors), len(self.ways))

    @cached_property
    def _mix(self) -> np.ndarray:
        """(2r, terms)"""
        mix = np.eye(1, len(TERMS)).repeat(2, 0) if self.mix is None else self.mix.cpu().numpy()
        return mix.astype(np.float32).repeat(self.relations, axis=0)

    @cached_property
    def _answer_bonus(self) -> csr_array:
        counts = self._rules.answers.tocoo()
        bonus = (Rules.answer_terms(counts.data) * self._mix[counts.row, ANSWER_TERMS]).sum(1)
        return csr_array((bonus, (counts.row, counts.col)), shape=counts.shape)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values).to(self.vectors)

    def _add(self, scores: Tensor, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
        cells = torch.as_tensor(rows.astype(np.int64) * scores.shape[1] + columns, device=scores.device)
        scores.view(-1).index_add_(0, cells, self._tensor(values))
