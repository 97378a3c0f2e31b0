"""A linear stand-in for the structural scorer, cheap enough to score every candidate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.ops.ranking import best_of_rows

if TYPE_CHECKING:
    from crossnet.models.structural.scorer import StructuralScorer

PROBES = 16
PROBE_POOL = 5000
BEST_ROWS, RANDOM_ROWS = 400, 400  # candidates of each probe, in one round of the fit
ROUNDS = 2
# The terms, and the weights that the fit starts from.
TERMS = {"appeal": 1.0, "embedding": 0.3, "features": 0.0, "feature size": 0.0, "near": 2.0, "nearness": 1.0}


@dataclass(frozen=True, eq=False)
class Retriever:
    """Weighs TERMS, so whatever drives the scorer (paths, features or popularity) drives its shortlist too.

    Attributes:
        probes: (p,) nodes of different kinds. A node is treated like the probe with the nearest statistics.
        appeal: (p, n) each probe's score for each candidate, were there nothing between the two.
        weights: (terms,) fitted to the scores of the probes' best candidates.
    """

    scorer: StructuralScorer
    probes: np.ndarray
    appeal: Tensor
    weights: np.ndarray

    @staticmethod
    def of(scorer: StructuralScorer) -> Retriever:
        random, size = np.random.default_rng(0), len(scorer.vectors)
        usable = np.flatnonzero(scorer.evidence.cpu().numpy())
        usable = usable if len(usable) else np.arange(size)
        pool = random.permutation(usable)[:PROBE_POOL]
        probes = pool[_far_apart(scorer.structure.standard_traits[pool], random)]
        appeal = torch.stack([scorer.appeal(probe) for probe in probes])
        retriever, known = (
            Retriever(scorer, probes, appeal, np.array([*TERMS.values()])),
            scorer.linked(probes),
        )
        drawn = random.choice(usable, (len(probes), RANDOM_ROWS))
        for _ in range(ROUNDS):
            best = best_of_rows(lambda some, rows=retriever.rows: rows(probes[some]), BEST_ROWS, known)[1]  # type: ignore[misc]
            retriever = retriever._fitted(np.hstack([best, drawn]), known)
        return retriever

    def rows(self, nodes: np.ndarray) -> Tensor:
        """(q,) → (q, n)"""
        scorer, (appeal, embedding, features, size, near, nearness) = self.scorer, self.weights.tolist()
        traits = scorer.structure.standard_traits
        nearest = np.square(traits[nodes, None] - traits[self.probes]).sum(2).argmin(1)
        rows = self.appeal[nearest].addmm_(
            scorer.queries(nodes), scorer.vectors.T, beta=appeal, alpha=embedding
        )
        if scorer.features is not None:
            rows.addmm_(scorer.features[nodes], scorer.features.T, alpha=features)
            rows.add_(scorer.features.square().sum(1), alpha=size)
        paths = self._paths(nodes).tocoo()
        cells = torch.as_tensor(paths.row.astype(np.int64) * rows.shape[1] + paths.col, device=rows.device)
        rows.view(-1).index_add_(0, cells, torch.as_tensor(near + nearness * paths.data).to(rows))
        return rows

    def _paths(self, nodes: np.ndarray) -> csr_array:
        ids = self.scorer.structure.ids
        paths = self.scorer.structure.widest.near(ids[nodes])[:, ids]
        paths.data = np.log1p(100 * paths.data)
        return paths

    def _fitted(self, candidates: np.ndarray, known: csr_array) -> Retriever:
        """By least squares on each probe's (p, k) `candidates`, of which the best count most."""
        scorer, count = self.scorer, candidates.shape[1]
        row, column = np.arange(len(self.probes)).repeat(count), candidates.ravel()
        scores = scorer.asked(self.probes[row], column).reshape(-1, count)
        usable = ((known[row, column] == 0) & scorer.evidence.cpu().numpy()[column]).reshape(-1, count)
        places = np.where(usable, -scores, np.inf).argsort(axis=1).argsort(axis=1)
        weight = (usable / (places + 10))[..., None]

        features = scorer.vectors[:, :0] if scorer.features is None else scorer.features
        dense = [
            self.appeal[row, column],
            torch.linalg.vecdot(scorer.queries(self.probes[row]), scorer.vectors[column]),
            torch.linalg.vecdot(features[self.probes[row]], features[column]),
            features[column].square().sum(1),
        ]
        paths = self._paths(self.probes)[row, column]
        table = np.column_stack([*torch.stack(dense).cpu().numpy(), paths > 0, paths, scores.ravel()])
        table = table.astype(float).reshape(len(self.probes), count, -1)
        # Only the order within a row matters, so each probe has a level of its own.
        table -= (table * weight).sum(1, keepdims=True) / weight.sum(1, keepdims=True).clip(min=1e-9)
        table = np.nan_to_num(table * np.sqrt(weight)).reshape(len(row), -1)
        change = np.linalg.lstsq(table[:, :-1], table[:, -1] - table[:, :-1] @ self.weights, rcond=1e-6)[0]
        return replace(self, weights=self.weights + change)


def _far_apart(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Up to PROBES rows of (k, t) `points`, drawn as k-means++ draws its centres."""
    chosen, distances = [0], np.full(len(points), np.inf)
    while len(chosen) < PROBES:
        distances = np.minimum(distances, np.square(points - points[chosen[-1]]).sum(1))
        if not distances.any():
            break
        chosen.append(int(random.choice(len(points), p=distances / distances.sum())))
    return np.array(chosen)
