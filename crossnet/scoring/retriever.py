"""A linear stand-in for the structural scorer, cheap enough to score every candidate."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.features.structure import Structure
from crossnet.ops.ranking import best_of_rows

PROBES = 16
PROBE_POOL = 5000
BEST_ROWS, RANDOM_ROWS = 400, 400  # candidates of each probe, in one round of the fit
ROUNDS = 2
TYPE_DISTANCE = 100  # so that each type gets probes, and a node is treated like one of its own type
# The terms, and the weights that the fit starts from.
TERMS = {"appeal": 1.0, "embedding": 0.3, "features": 0.0, "feature size": 0.0, "near": 2.0, "nearness": 1.0}


class Exact(Protocol):
    """What the retriever needs of a StructuralScorer."""

    @property
    def vectors(self) -> Tensor: ...
    @property
    def structure(self) -> Structure: ...
    def has_evidence(self, end: int) -> np.ndarray: ...
    def queries(self, nodes: np.ndarray, end: int) -> Tensor: ...
    def asked(self, nodes: np.ndarray, candidates: np.ndarray, end: int) -> np.ndarray: ...
    def appeal(self, node: int, end: int) -> Tensor: ...
    def linked(self, nodes: np.ndarray, end: int) -> csr_array: ...


@dataclass(frozen=True, eq=False)
class Retriever:
    """Weighs TERMS, so whatever drives the scorer (paths, features or popularity) drives its shortlist too.

    Attributes:
        points: (n, s) the nodes' standardised statistics. features: (n, f), where f may be 0.
        probes: (p,) nodes of different kinds. A node is treated like the probe with the nearest point.
        appeal: (p, n) each probe's score for each candidate, were there nothing between the two.
        weights: of the TERMS, fitted to the scores of the probes' best candidates.
    """

    scorer: Exact
    end: int
    points: np.ndarray
    features: Tensor
    probes: np.ndarray
    appeal: Tensor
    weights: dict[str, float]

    @staticmethod
    def of(scorer: Exact, end: int) -> Retriever:
        random, structure, vectors = np.random.default_rng(0), scorer.structure, scorer.vectors
        evidence = scorer.has_evidence(end)
        pool = random.permutation(np.flatnonzero(evidence) if evidence.any() else len(vectors))
        points = structure.node_statistics[1]
        points = np.column_stack([points / points.std(axis=0).clip(min=0.1), TYPE_DISTANCE * structure.types])
        probes = pool[_far_apart(points[pool[:PROBE_POOL]], random)]
        features = (
            vectors[:, :0] if structure.features is None else torch.tensor(structure.features).to(vectors)
        )
        appeal = torch.stack([scorer.appeal(probe, end) for probe in probes])
        retriever = Retriever(scorer, end, points, features, probes, appeal, TERMS)

        linkable = (structure.linkable if end else structure.linkable.T)[structure.types[probes]]
        known = scorer.linked(probes, end) + csr_array(~(linkable[:, structure.types] & evidence))
        drawn = random.choice(np.sort(pool), (len(probes), RANDOM_ROWS))
        for _ in range(ROUNDS):
            best = best_of_rows(lambda some, rows=retriever.rows: rows(probes[some]), BEST_ROWS, known)[1]  # type: ignore[misc]
            retriever = retriever._fitted(np.hstack([best, drawn]), known)
        return retriever

    def rows(self, nodes: np.ndarray) -> Tensor:
        """(q,) → (q, n)"""
        weights, features = self.weights, self.features
        nearest = np.square(self.points[nodes, None] - self.points[self.probes]).sum(2).argmin(1)
        queries = self.scorer.queries(nodes, self.end)
        rows = self.appeal[nearest].addmm_(
            queries, self.scorer.vectors.T, beta=weights["appeal"], alpha=weights["embedding"]
        )
        if features.shape[1]:
            rows.addmm_(features[nodes], features.T, alpha=weights["features"])
            rows.add_(features.square().sum(1), alpha=weights["feature size"])
        paths = self._paths(nodes).tocoo()
        places = torch.as_tensor(paths.row.astype(np.int64) * rows.shape[1] + paths.col, device=rows.device)
        rows.view(-1).index_add_(
            0, places, torch.as_tensor(weights["near"] + weights["nearness"] * paths.data).to(rows)
        )
        return rows

    def _paths(self, nodes: np.ndarray) -> csr_array:
        ids = self.scorer.structure.entities
        paths = self.scorer.structure.widest.near(ids[nodes])[:, ids]
        paths.data = np.log1p(100 * paths.data)
        return paths

    def _fitted(self, candidates: np.ndarray, known: csr_array) -> Retriever:
        """By least squares on each probe's (p, k) `candidates`, of which the best count most."""
        scorer, features, count = self.scorer, self.features, candidates.shape[1]
        row, column = np.arange(len(self.probes)).repeat(count), candidates.ravel()
        scores = scorer.asked(self.probes[row], column, self.end).reshape(-1, count)
        usable = (known[row, column] == 0).reshape(-1, count)
        places = np.where(usable, -scores, np.inf).argsort(axis=1).argsort(axis=1)
        weight = (usable / (places + 10))[..., None]

        paths = torch.from_numpy(self._paths(self.probes)[row, column])
        terms = {
            "appeal": self.appeal[row, column],
            "embedding": torch.linalg.vecdot(
                scorer.queries(self.probes[row], self.end), scorer.vectors[column]
            ),
            "features": torch.linalg.vecdot(features[self.probes[row]], features[column]),
            "feature size": features[column].square().sum(1),
            "near": paths > 0,
            "nearness": paths,
        }
        table = np.column_stack([*(each.cpu().numpy() for each in terms.values()), scores.ravel()])
        table = table.astype(float).reshape(len(self.probes), count, -1)
        # Only the order within a row matters, so each probe has a level of its own.
        table -= (table * weight).sum(1, keepdims=True) / weight.sum(1, keepdims=True).clip(min=1e-9)
        table = np.nan_to_num(table * np.sqrt(weight)).reshape(len(row), -1)
        start = np.array([self.weights[name] for name in terms])
        change = np.linalg.lstsq(table[:, :-1], table[:, -1] - table[:, :-1] @ start, rcond=1e-6)[0]
        return replace(self, weights=dict(zip(terms, (start + change).tolist(), strict=True)))


def _far_apart(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Up to PROBES rows of (k, s) `points`, drawn as k-means++ draws its centres."""
    chosen, distances = [0], np.full(len(points), np.inf)
    while len(chosen) < PROBES:
        distances = np.minimum(distances, np.square(points - points[chosen[-1]]).sum(1))
        if not distances.any():
            break
        chosen.append(int(random.choice(len(points), p=distances / distances.sum())))
    return np.array(chosen)
