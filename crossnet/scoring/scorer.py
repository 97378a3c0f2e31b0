"""What every fit leaves for one graph, and what every baseline is: something that scores links.

Links and queries are rows of `Links.tuples`. A query's place `end` is the one that is asked for.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.data.core import Kept
from crossnet.ops.ranking import ScoreRows, best_of_rows


class Scorer(ABC):
    explains: ClassVar[bool] = False

    @abstractmethod
    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        """(m, k) → (m,) scores that do not depend on which other links are scored with them."""

    @abstractmethod
    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        """A function from (q, k) queries to (q, c) fresh scores that order the (c,) sorted candidates."""

    def best(
        self, queries: np.ndarray, end: int, among: np.ndarray, known: csr_array, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Places in `queries` and in `among` of each query's `top` answers, less the (q, c) `known`."""
        ranking = self.ranking(end, among)
        return finite(*best_of_rows(lambda rows: ranking(queries[rows]), top, known))

    def columns(self, links: np.ndarray, end: int | None = None, why: bool = False) -> dict[str, np.ndarray]:
        """(m,) the "score" of each link, and whatever else an answer can say of it."""
        return {"score": self.scores(links, end)}

    def has_evidence(self, end: int) -> np.ndarray:
        """(n,) whether the fit knew anything about each node, or relation, at place `end`."""
        raise NotImplementedError

    def embed(self, end: int, nodes: np.ndarray | slice) -> Tensor:
        """(q, d) the vectors of (q,) nodes that may stand at `end`."""
        raise NotImplementedError

    @property
    def meaning(self) -> str | None:
        """Of the "probability" among its columns, if there is one."""
        return None

    @property
    def finite(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class VectorScorer(Scorer):
    """One that has a vector for each node.

    Attributes:
        vectors: (n, d), zero for a node without evidence.
        evidence: (n,) whether training saw a link, a feature or an anchor of the node.
    """

    vectors: Tensor
    evidence: Tensor

    def has_evidence(self, end: int) -> np.ndarray:
        return self.evidence.cpu().numpy()

    def embed(self, end: int, nodes: np.ndarray | slice) -> Tensor:
        return self.vectors[nodes]

    @property
    def finite(self) -> bool:
        return bool(self.vectors.isfinite().all())

    def spread(self, kept: Kept) -> Self:
        """From a graph's core to all of its nodes."""
        return replace(
            self, vectors=spread(self.vectors, kept.nodes), evidence=spread(self.evidence, kept.nodes)
        )

    def hosting(
        self, places: np.ndarray, vectors: Tensor, lender: Self, nodes: np.ndarray, types: np.ndarray
    ) -> Self:
        """With the (k,) `nodes` of another graph at `places`, which may lie past the end of this one.

        Args:
            vectors, types: (k, d) and (k,), what the nodes have here.
        """
        evidence = _with_rows(self.evidence, places, lender.evidence[nodes])
        return replace(self, vectors=_with_rows(self.vectors, places, vectors), evidence=evidence)

    def rows_of(self, nodes: np.ndarray) -> Tensor:
        """(m, d)"""
        return self.vectors.index_select(0, torch.tensor(nodes, device=self.vectors.device))

    def candidates(self, among: np.ndarray) -> Tensor:
        """The same for sorted, different nodes; without a copy if they are all."""
        return self.vectors if len(among) == len(self.vectors) else self.rows_of(among)


def finite(scores: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the entries of (q, k) `found` where `scores` is not −inf."""
    row, column = np.nonzero(np.isfinite(scores))
    return row, found[row, column]


def filled(queries: np.ndarray, end: int, answers: np.ndarray) -> np.ndarray:
    """(m, k) `queries` with the (m,) `answers` at place `end`."""
    links = queries.copy()
    links[:, end] = answers
    return links


def columns_among(scores: Tensor, among: np.ndarray) -> Tensor:
    """(q, n) → (q, c)"""
    return (
        scores
        if len(among) == scores.shape[1]
        else scores.index_select(1, torch.tensor(among, device=scores.device))
    )


def spread(rows: Tensor, kept: np.ndarray) -> Tensor:
    """(k, …) → (n, …) with the `rows` where the (n,) mask `kept` is true, and zeros elsewhere."""
    if kept.all():
        return rows
    whole = rows.new_zeros(len(kept), *rows.shape[1:])
    whole[np.flatnonzero(kept)] = rows
    return whole


def _with_rows(table: Tensor, places: np.ndarray, rows: Tensor) -> Tensor:
    more = max(0, int(places.max()) + 1 - len(table))
    grown = torch.cat([table, table.new_zeros(more, *table.shape[1:])])
    grown[places] = rows
    return grown
