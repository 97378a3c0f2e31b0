"""Decoders: from one graph's node vectors to the scores of its pairs."""

import torch
from torch import Tensor, nn

from crossnet.bounds import NonNegative
from crossnet.data.batch import GraphTensors
from crossnet.models.offset import Offset
from crossnet.models.scorer import Scorer, with_ones
from crossnet.models.table import Table, whole
from crossnet.ops.pairs import contrast, pair_dot


class Dot(nn.Module):
    """The logit of link (i, j) is u_i · u_j + b, or u_i M u_jᵀ + b in a directed graph.

    With `weights` above zero, a weighted graph also learns its links' weights, and adds that multiple of
    their error to its loss.
    """

    kinds = ("graphs",)

    def __init__(
        self, graph: GraphTensors, width: int, offset: bool = True, weights: NonNegative = 0.0
    ) -> None:
        super().__init__()
        self.direction = nn.Parameter(torch.eye(width)) if graph.directed else None
        self.offset = Offset() if offset else None
        self.weights = WeightHead(graph, width) if weights and graph.weight is not None else None
        self.weight_share = weights

    def forward(self, vectors: Tensor | Table, graph: GraphTensors) -> Tensor:
        """The loss on every training link, with one fresh negative each."""
        vectors = whole(vectors)
        negatives = graph.non_links.sample(graph.links.shape[1])
        sources = vectors if self.direction is None else vectors @ self.direction
        loss = contrast(sources, vectors, self.bias(vectors), graph.links, negatives)
        if self.weights is not None:
            loss = loss + self.weight_share * self.weights(vectors, graph)
        return loss

    def bias(self, like: Tensor) -> Tensor:
        return self.offset() if self.offset else like.new_zeros(())

    def export(self, vectors: Tensor, evidence: Tensor) -> Scorer:
        return Scorer(
            vectors * evidence[:, None],
            evidence,
            self.bias(vectors),
            None if self.direction is None else self.direction.clone(),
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

    def forward(self, vectors: Tensor, graph: GraphTensors) -> Tensor:
        assert graph.weight is not None
        vectors = with_ones(vectors)
        predicted = pair_dot(vectors @ self.matrix(), vectors, graph.links)
        return nn.functional.mse_loss(predicted, (graph.weight.log() - self.centre) / self.spread)

    def export(self) -> Tensor:
        """The form that gives logarithms of weights in the graph's own unit."""
        form = self.matrix() * self.spread
        form[-1, -1] += self.centre
        return form
