"""Scoring triples by an embedding, and by rules."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.data.core import Kept
from crossnet.data.matrices import inverted, spans
from crossnet.features.pairs import Columns
from crossnet.features.rules import RULE_WEIGHTS, Rules
from crossnet.ops.ranking import ScoreRows
from crossnet.scoring.scorer import VectorScorer, columns_among, spread

HEAD, TAIL, RELATION = range(3)
TRIPLES_PER_CHUNK = 2**12


def product(a: Tensor, b: Tensor, parts: int) -> Tensor:
    """Elementwise: of reals if `parts` is 1, and of complex numbers kept as [real, imaginary] if it is 2."""
    if parts == 1:
        return a * b
    (p, q), (r, s) = a.chunk(2, -1), b.chunk(2, -1)
    return torch.cat([p * r - q * s, p * s + q * r], -1)


@dataclass(frozen=True, eq=False)
class TripleScorer(VectorScorer):
    """A tail scores (e_head ∘ w_relation) · e_tail, plus the rules. A head is the tail of the inverse.

    Attributes:
        relations: (2r, d) a vector for each relation, and then for each inverse.
        parts: as in `product`.
        facts: (f, 3) what `Rules` reads, or None for the embedding alone.
        weights: of each feature, when a head is asked for and when a tail is.
    """

    relations: Tensor
    parts: int
    facts: np.ndarray | None = None
    weights: dict[str, list[float]] | None = None

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        """As a ranking of heads or of tails has them; otherwise, the mean of the two."""
        if end not in (HEAD, TAIL):
            return (self.scores(links, HEAD) + self.scores(links, TAIL)) / 2
        return self._sum(self.features(links, end), end)

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        if end == RELATION:
            return lambda asked: columns_among(
                (self._relations(asked, HEAD) + self._relations(asked, TAIL)) / 2, among
            )
        return lambda asked: columns_among(self.entities(asked, end), among)

    def has_evidence(self, end: int) -> np.ndarray:
        return (
            self.relations.chunk(2)[0].any(dim=1).cpu().numpy()
            if end == RELATION
            else super().has_evidence(end)
        )

    def spread(self, kept: Kept) -> Self:
        """Relations outside the core get zeros, and so add no noise."""
        return replace(super().spread(kept), relations=spread(self.relations, np.tile(kept.relations, 2)))

    def with_rules(self, facts: np.ndarray) -> Self:
        weights = {name: [weight] * 2 for name, weight in RULE_WEIGHTS.items()}
        return replace(self, facts=facts.astype(np.int32, copy=False), weights=weights)

    def features(self, triples: np.ndarray, end: int) -> Columns:
        """(m, 3) → (m,) for each of the `weights`, when place `end` is asked for."""
        rules = {} if self.facts is None else self._rules(self.towards(triples, end))
        return {"embedding": self.products(triples, end).cpu().numpy()} | rules

    def products(self, triples: np.ndarray, end: int) -> Tensor:
        """(m,) the embedding's scores."""
        chunks = np.array_split(self.towards(triples, end), 1 + len(triples) // TRIPLES_PER_CHUNK)
        ends = ((self._queries(it).double(), self.rows_of(it[:, TAIL]).double()) for it in chunks)
        return torch.cat([torch.linalg.vecdot(*each) for each in ends])

    def entities(self, queries: np.ndarray, end: int) -> Tensor:
        """(q, n)"""
        queries = self.towards(queries, end)
        scores = (self._queries(queries) * self._weight("embedding", end)) @ self.vectors.T
        if self.facts is None:
            return scores
        rules, (heads, _, relations) = self._rules, queries.T
        place, pairs = spans(rules.starts, heads)
        shared, answers = rules.shared.sparse_rows(heads).tocoo(), self._answer_bonus[end][relations].tocoo()
        for rows, columns, values in (
            (place, rules.tails[pairs], self._sum(rules.of_links(pairs, relations[place]), end)),
            (np.arange(len(heads)), heads, np.full(len(heads), self._weight("itself", end))),
            (shared.row, shared.col, np.log1p(shared.data) * self._weight("shared neighbours", end)),
            (answers.row, answers.col, answers.data),
        ):
            places = torch.as_tensor(rows.astype(np.int64) * scores.shape[1] + columns, device=scores.device)
            scores.view(-1).index_add_(0, places, torch.as_tensor(values).to(scores))
        return scores

    def _relations(self, queries: np.ndarray, end: int) -> Tensor:
        """(q, r) each relation's score, as when place `end` is asked for."""
        heads, tails, count = queries[:, 1 - end], queries[:, end], len(self.relations) // 2
        relations = np.arange(count) + count * (end == HEAD)
        conjugate = self.rows_of(heads)
        conjugate[:, self.vectors.shape[1] // self.parts :] *= -1
        between = product(conjugate, self.rows_of(tails), self.parts)
        scores = between @ self.relations[relations].T * self._weight("embedding", end)
        if self.facts is None:
            return scores
        shared = np.log1p(self._rules.shared.pairs(np.column_stack([heads, tails])))
        of_pairs = self._sum({"shared neighbours": shared, "itself": heads == tails}, end)
        bonus = self._answer_bonus[end][relations][:, tails].T.toarray() + of_pairs[:, None]
        place, pairs = self._rules.find(heads, tails)
        of_links = self._rules.of_links(pairs.repeat(count), np.tile(relations, len(pairs)))
        bonus[place] += self._sum(of_links, end).reshape(len(pairs), count)
        return scores + torch.as_tensor(bonus).to(scores)

    def towards(self, triples: np.ndarray, end: int) -> np.ndarray:
        """The triples whose tail is place `end` of these."""
        return triples if end == TAIL else inverted(triples, len(self.relations) // 2)

    def _queries(self, triples: np.ndarray) -> Tensor:
        return product(
            self.rows_of(triples[:, HEAD]), self.relations[triples[:, RELATION].copy()], self.parts
        )

    def _weight(self, name: str, end: int) -> float:
        return self.weights[name][end] if self.weights else 1.0

    def _sum(self, columns: Columns, end: int) -> np.ndarray:
        return np.sum([self._weight(name, end) * values for name, values in columns.items()], axis=0)

    @cached_property
    def _rules(self) -> Rules:
        assert self.facts is not None
        return Rules(self.facts.astype(np.int64), len(self.vectors), len(self.relations))

    @cached_property
    def _answer_bonus(self) -> list[csr_array]:
        """(2r, n) for each end."""
        counts = self._rules.answers
        bonuses = (self._sum(Rules.of_answers(counts.data), end) for end in (HEAD, TAIL))
        return [csr_array((each, counts.indices, counts.indptr), counts.shape) for each in bonuses]
