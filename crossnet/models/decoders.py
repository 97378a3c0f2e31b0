"""Decoders: from one graph's node vectors to the scores of its pairs."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from crossnet.bounds import NonNegative
from crossnet.models.offset import Offset
from crossnet.models.ranker import Ranker
from crossnet.models.samplers import Sampler
from crossnet.models.table import Table, whole
from crossnet.models.tensors import GraphBatch, GraphTensors, PairData, TrainingData
from crossnet.ops.pairs import contrast, pair_dot
from crossnet.scoring.decoder import DecoderScorer, PairModule
from crossnet.scoring.embedding import DotScorer, with_ones
from crossnet.scoring.scorer import Scorer, VectorScorer


class Decoder(PairModule):
    """One graph's decoder, built as `Decoder(width, ...)`. A subclass needs only `forward`.

    Attributes:
        hides_links: whether a step's links are taken out of the graph that the model sees.
        samples: whether it can train in mini-batches.
        uses_pair_features: whether its batches bring `examples` pairs with their features.
        ranker: what learns from those.
    """

    kinds: tuple[str, ...] = ("graphs",)
    hides_links = samples = uses_pair_features = False
    examples = 0
    ranker: Ranker

    def prepare(self, name: str, data: TrainingData) -> None:
        """Take what is needed of graph `name`."""
        self.split = data.core.graphs[name]

    def new_ranker(self, data: Mapping[str, PairData]) -> Ranker:
        """For all of these graphs."""
        raise NotImplementedError

    def logits(self, vectors: Tensor | Table, examples: Tensor) -> Tensor:
        """(m,) the embedding's, for the ranker's (2, m) pairs or (3, m) triples."""
        raise NotImplementedError

    def sampler(self, graph: Any, chosen: Callable[..., Sampler]) -> Callable[[Tensor], Any]:
        return chosen(graph)

    def loss(self, vectors: Tensor | Table, batch: GraphBatch) -> Tensor:
        """mean softplus(−s) over the batch's links + mean softplus(s) over its negatives."""
        scores = self(whole(vectors), torch.cat([batch.links, batch.negatives], dim=1), batch.graph.adjacency)
        return (
            softplus(-scores[: batch.links.shape[1]]).mean() + softplus(scores[batch.links.shape[1] :]).mean()
        )

    def export(self, vectors: Tensor, evidence: Tensor, section: dict[str, Any]) -> VectorScorer:
        """A scorer for the graph's core. Args: section, the decoder's own in the config."""
        state = {name: each.clone() for name, each in self.state_dict().items()}
        return DecoderScorer(vectors, evidence, section, state, self.split.train, self.split.graph.directed)

    def finish(self, scorer: Any, final: bool) -> Scorer:
        """Add to that scorer, once it has all of the graph's nodes."""
        return scorer


class Dot(Decoder):
    """The logit of link (i, j) is u_i · u_j + b, or u_i M u_jᵀ + b in a directed graph.

    With `weights` above zero, a weighted graph also learns its links' weights, and adds that multiple of
    their error to its loss.
    """

    samples = True

    def __init__(self, width: int, offset: bool = True, weights: NonNegative = 0.0) -> None:
        super().__init__()
        self.width, self.weight_share, self.offset = width, weights, Offset() if offset else None

    def prepare(self, name: str, data: TrainingData) -> None:
        graph = data.shown[name]
        self.direction = nn.Parameter(torch.eye(self.width)) if graph.directed else None
        self.weights = (
            WeightHead(graph, self.width) if self.weight_share and graph.weight is not None else None
        )

    def loss(self, vectors: Tensor | Table, batch: GraphBatch) -> Tensor:
        vectors = whole(vectors)
        loss = contrast(self.sources(vectors), vectors, self.bias(vectors), batch.links, batch.negatives)
        return loss if self.weights is None else loss + self.weight_share * self.weights(vectors, batch)

    def sources(self, vectors: Tensor) -> Tensor:
        return vectors if self.direction is None else vectors @ self.direction

    def bias(self, like: Tensor) -> Tensor:
        return self.offset() if self.offset else like.new_zeros(())

    def export(self, vectors: Tensor, evidence: Tensor, section: dict[str, Any]) -> DotScorer:
        direction = None if self.direction is None else self.direction.clone()
        return DotScorer(
            vectors,
            evidence,
            self.bias(vectors),
            direction,
            None if self.weights is None else self.weights.export(),
        )


class WeightHead(nn.Module):
    """log w(i, j) = ũ_i M ũ_jᵀ with ũ = [u, 1], fitted by squared error on standardised logarithms."""

    def __init__(self, graph: GraphTensors, width: int) -> None:
        super().__init__()
        assert graph.weight is not None
        logarithms = graph.weight.log()
        self.centre = float(logarithms.mean())
        self.spread = float(logarithms.std(correction=0).clamp(min=1e-6))
        self.form = nn.Parameter(torch.zeros(width + 1, width + 1))
        self.symmetric = not graph.directed

    def matrix(self) -> Tensor:
        # The vectors are several units long; dividing keeps a step of the optimiser from overshooting.
        return (self.form + self.form.T if self.symmetric else 2 * self.form) / len(self.form)

    def forward(self, vectors: Tensor, batch: GraphBatch) -> Tensor:
        assert batch.weight is not None
        vectors = with_ones(vectors)
        predicted = pair_dot(vectors @ self.matrix(), vectors, batch.links)
        return nn.functional.mse_loss(predicted, (batch.weight.log() - self.centre) / self.spread)

    def export(self) -> Tensor:
        """The form that gives logarithms of weights in the graph's own unit."""
        form = self.matrix() * self.spread
        form[-1, -1] += self.centre
        return form
