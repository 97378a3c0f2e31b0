"""The structural decoder: a ranker on pair features, and on the dot product."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from crossnet.bounds import Count, NonNegative
from crossnet.models.decoders import Dot
from crossnet.models.ranker import Ranker
from crossnet.models.table import Table, whole
from crossnet.models.tensors import GraphBatch, PairData, TrainingData
from crossnet.ops.pairs import pair_dot
from crossnet.scoring.structural import DraftScorer, StructuralScorer

PACE = 4


class Structural(Dot):
    """The embedding is trained by `Dot`'s loss alone.

    It never sees the first fold of the examples, so the ranker learns there how far to trust it.
    """

    uses_pair_features = True

    def __init__(
        self,
        width: int,
        hidden: Count = 48,
        examples: Count = 2048,
        candidates: Count = 100,
        prior: NonNegative = 10.0,
        embedding: bool = True,
        weights: NonNegative = 0.0,
    ) -> None:
        super().__init__(width, weights=weights)
        self.hidden, self.examples, self.candidates = hidden, examples, candidates
        self.prior, self.embedding = prior, embedding

    def prepare(self, name: str, data: TrainingData) -> None:
        super().prepare(name, data)
        self.name = name

    def new_ranker(self, data: Mapping[str, PairData]) -> Ranker:
        return Ranker(data, self.embedding, self.hidden, self.prior, PACE)

    @torch.no_grad()
    def logits(self, vectors: Tensor | Table, examples: Tensor) -> Tensor:
        vectors = whole(vectors)
        return pair_dot(self.sources(vectors), vectors, examples) + self.bias(vectors)

    def loss(self, vectors: Tensor | Table, batch: GraphBatch) -> Tensor:
        assert batch.examples is not None
        vectors = whole(vectors)
        logits = self.logits(vectors, batch.examples.pairs) if self.embedding else None
        loss = self.ranker.loss(self.name, batch.examples, logits)
        return loss + super().loss(vectors, batch) if self.embedding or self.weights else loss

    def finish(self, scorer: Any, final: bool) -> StructuralScorer:
        parts = self.ranker.export(self.name, final)
        structure = parts["structure"]
        has_link = torch.from_numpy(structure.widest.degrees[structure.entities] > 0)
        own = vars(scorer) | {"evidence": scorer.evidence | has_link.to(scorer.evidence)}
        # Features that are not paths or activity would escape a draft's shortlist.
        plain = structure.timed and structure.features is None and not parts["own_feature"]
        return (DraftScorer if plain and not final else StructuralScorer)(
            **own, **parts, shortlist=self.candidates
        )
