"""Scoring by a small network on named features, with a shortlist from something cheaper."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import silu

from crossnet.data.clock import Horizon
from crossnet.features.pairs import Columns, Fading, PairFeature, Paths, describe, is_known, pair_features
from crossnet.features.reasons import reasons
from crossnet.features.structure import Structure
from crossnet.ops.ranking import TIE, ScoreRows, best_of_rows
from crossnet.scoring.retriever import PROBES
from crossnet.scoring.scorer import VectorScorer, columns_among, filled, finite

PAIRS_PER_CHUNK, PAIRS_PER_PRODUCT = 2**17, 2**12
EXACT_PAIRS = 2**22  # up to here, a question is answered by scoring every candidate
BEHIND = 1000.0  # how far back the pairs that were not rescored are put
EMBEDDING = "embedding"
EMBEDDING_INPUTS = [f"{EMBEDDING}/logit", f"{EMBEDDING}/usable"]


@dataclass(frozen=True, eq=False)
class Calibration:
    """The log odds are `level`, plus a rising curve of `trust` · the network's score + `slope` · one feature.

    Attributes:
        knots, slopes: (k,) and (k + 1,), of the curve.
    """

    trust: float
    feature: str
    slope: float
    knots: Tensor
    slopes: Tensor
    level: float

    def __call__(self, scores: Tensor, feature: Tensor | np.ndarray) -> Tensor:
        mixed = self.trust * scores + self.slope * torch.as_tensor(feature).to(scores)
        return (hinges(mixed, self.knots.to(mixed)) * self.slopes.to(mixed)).sum(1) + self.level


@dataclass(frozen=True, eq=False, kw_only=True)
class Reranker(VectorScorer):
    """The log odds of a link, by `mlp`. The logit of an embedding is one of its inputs.

    Attributes:
        inputs: their names, in the order of the first layer's rows.
        own_feature: the section of the config that names the user's pair feature, if there is one.
        shortlist: how many of a query's best by `rough` are rescored; in an answer, twice that.
        horizon: within which the link would appear, if the model was trained for the future.
        repeats: then, weights and a bias for the log odds that a known link appears again.
    """

    explains = True
    structure: Structure
    inputs: list[str]
    layers: list[Tensor]
    shortlist: int
    own_feature: dict[str, Any] | None = None
    horizon: Horizon | None = None
    repeats: Tensor | None = None
    calibration: Calibration | None = None

    @abstractmethod
    def logits(self, links: np.ndarray, precision: torch.dtype) -> Tensor:
        """(m,) the embedding's."""

    @abstractmethod
    def rough(self, queries: np.ndarray, end: int) -> Tensor:
        """(q, n) cheap scores, by which candidates are shortlisted."""

    @abstractmethod
    def taken(self, queries: np.ndarray, end: int) -> csr_array:
        """(q, n) the answers that are known already, which would waste places on a shortlist."""

    @property
    def meaning(self) -> str:
        if self.horizon:
            return f"the chance that the link appears within the next {self.horizon}"
        return "no forecast, as no times were used, but the chance of being a link if a tenth were hidden"

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        return self.quick_scores(links, torch.float64).astype(np.float32).astype(np.float64)

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        """The shortlisted candidates by their scores, then the rest in their rough order."""
        count, device = self.shortlist, self.vectors.device

        def rows(queries: np.ndarray) -> Tensor:
            if len(among) <= 2 * count or end > 1:
                links = filled(queries.repeat(len(among), axis=0), end, np.tile(among, len(queries)))
                return torch.from_numpy(self.quick_scores(links)).view(len(queries), -1).to(device)
            rough, taken = columns_among(self.rough(queries, end), among), self.taken(queries, end)[:, among]
            scores, best = best_of_rows(lambda _: rough.clone(), count + 1, taken, len(queries))
            # Candidates that tie at the cut stay behind together, or their ids would order them.
            cut = np.nan_to_num(scores[:, -1:], neginf=-BEHIND)
            row, place = np.nonzero(scores > cut + TIE * np.abs(cut))
            column = best[row, place]
            if queries.shape[1] > 2:  # triples have raw metrics, in which known answers compete
                row, column = np.hstack([(row, column), taken.nonzero()])
            exact = self.quick_scores(filled(queries[row], end, among[column]))
            rough.sub_(BEHIND)[row, column] = torch.from_numpy(exact).to(device)
            return rough

        return rows

    def best(
        self, queries: np.ndarray, end: int, among: np.ndarray, known: csr_array, top: int
    ) -> tuple[np.ndarray, np.ndarray]:
        count = max(2 * self.shortlist, 4 * top)
        # The retriever's fit costs as much as that many exact answers.
        if (
            len(queries) <= PROBES
            or len(queries) * len(among) <= EXACT_PAIRS
            or len(among) <= 2 * count
            or end > 1
        ):
            count = len(among)
        found, step = [], max(1, 8 * PAIRS_PER_CHUNK // count)
        for some in np.split(np.arange(len(queries)), range(step, len(queries), step)):
            usable, columns = self._shortlisted(queries[some], end, among, known[some], count)
            scores = torch.full(usable.shape, -torch.inf)
            row, place = usable.nonzero()
            links = filled(queries[some[row]], end, among[columns[row, place]])
            scores[row, place] = torch.from_numpy(self.quick_scores(links))
            row, place = finite(
                *(each[:, :top].numpy() for each in scores.sort(descending=True, stable=True))
            )
            found.append(np.stack([some[row], columns[row, place]]))
        return tuple(np.concatenate(found, axis=1))

    def columns(self, links: np.ndarray, end: int | None = None, why: bool = False) -> dict[str, np.ndarray]:
        columns = super().columns(links)
        odds = {"score": columns["score"], "probability": expit(columns["score"])}
        return odds | ({"why": reasons(self.structure, links[:, :2])} if why else {}) | columns

    def hosting(
        self, places: np.ndarray, vectors: Tensor, lender: Self, nodes: np.ndarray, types: np.ndarray
    ) -> Self:
        structure = self.structure.hosting(places, getattr(lender, "structure", None), nodes, types)
        return replace(super().hosting(places, vectors, lender, nodes, types), structure=structure)

    def knows(self, links: np.ndarray) -> np.ndarray:
        """(m,) whether each was among the training links."""
        return is_known(self.structure, describe([Paths(), Fading()], self.structure, links))

    def quick_scores(self, links: np.ndarray, precision: torch.dtype = torch.float32) -> np.ndarray:
        """(m,) as a ranking has them."""
        scores = []
        for chunk in np.array_split(links, 1 + len(links) // PAIRS_PER_CHUNK):
            columns = describe(self._features, self.structure, chunk)
            if EMBEDDING_INPUTS[0] in (*self.inputs, self.calibration and self.calibration.feature):
                columns |= embedding_columns(self.logits(chunk, precision))
            scores.append(self.network(columns, len(chunk), precision))
        return torch.cat(scores).cpu().numpy()

    def network(self, columns: Columns, count: int, precision: torch.dtype = torch.float32) -> Tensor:
        """(count,) scores from the `inputs` by name."""
        table = np.empty((len(self.inputs), count), np.float32)
        for row, name in zip(table, self.inputs, strict=True):
            row[:] = columns[name]
        layers = [layer.to(precision) for layer in self.layers]
        inputs = torch.from_numpy(table).to(self.vectors.device).T
        scores = torch.cat([mlp(layers, chunk.to(precision)) for chunk in inputs.split(PAIRS_PER_PRODUCT)])
        scores = self.calibration(scores, columns[self.calibration.feature]) if self.calibration else scores
        if self.repeats is not None and len(known := np.flatnonzero(is_known(self.structure, columns))):
            line = self.repeats.to(precision)
            scores[known] = inputs[known].to(precision) @ line[:-1] + line[-1]
        return scores

    @cached_property
    def _features(self) -> list[PairFeature]:
        return pair_features(self.own_feature)

    def _shortlisted(
        self, queries: np.ndarray, end: int, among: np.ndarray, known: csr_array, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(q, count) which places hold a candidate that is not (q, c) `known`, and its place in `among`."""
        if count == len(among):
            return known.toarray() == 0, np.broadcast_to(np.arange(count), known.shape)
        scores, best = best_of_rows(
            lambda some: columns_among(self.rough(queries[some], end), among), count, known
        )
        return np.isfinite(scores), best


def mlp(layers: Sequence[Tensor], inputs: Tensor, levels: Tensor | None = None) -> Tensor:
    """(m, f) → (m,): two hidden layers, plus the first's first column. A layer's last row is its bias.

    A fourth layer is a second linear function, whose odds add to that column's. (m, 2) `levels` raise both.
    """
    first, second, last, *more = layers
    mixed = torch.addmm(first[-1], inputs, first[:-1])
    hidden = silu(torch.addmm(second[-1], silu(mixed[:, 1:]), second[:-1]))
    linear = mixed[:, 0]
    for far in more:
        causes = torch.stack([linear, inputs @ far[:-1] + far[-1]], dim=1)
        linear = torch.logaddexp(*(causes if levels is None else causes + levels).T)
    return linear + torch.addmm(last[-1], hidden, last[:-1])[:, 0]


def hinges(scores: Tensor, knots: Tensor) -> Tensor:
    """(m,) and (k,) sorted knots → (m, k + 1) how far past the first knot each score is, piece by piece."""
    endless = knots.new_full((1,), torch.inf)
    return scores[:, None].clamp(torch.cat([-endless, knots]), torch.cat([knots, endless])) - torch.cat(
        [knots[:1], knots]
    )


def embedding_inputs(logits: Tensor, usable: Tensor) -> dict[str, Tensor]:
    """What the network is told of (m,) logits; nothing where they are not (m,) `usable`."""
    return dict(zip(EMBEDDING_INPUTS, (logits.clamp(-20, 20) / 4 * usable, usable.to(logits)), strict=True))


def embedding_columns(logits: Tensor) -> Columns:
    return {name: it.cpu().numpy() for name, it in embedding_inputs(logits, torch.ones_like(logits)).items()}
