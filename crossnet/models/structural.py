"""The structural decoder: a small network on pair features."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from crossnet.bounds import Count, NonNegative
from crossnet.models.decoders import Dot
from crossnet.models.table import Table, whole
from crossnet.models.tensors import GraphBatch, TrainingData
from crossnet.ops.pairs import pair_dot
from crossnet.scoring.structural import StructuralScorer, embedding_inputs, mlp

PACE = 4  # of the network, against the optimiser's rate for the encoder's weights
MEMORY = 0.9  # of the running mean of its weights, which is what gets exported


class Structural(Dot):
    """A small network scores a pair from its pair features and its `Dot` logit.

    The embedding is trained by `Dot`'s loss alone. It never sees the first fold of the examples, so the
    network learns there how far to trust it.
    """

    uses_pair_features = True
    average: Tensor
    centre: Tensor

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
        self.data = data.pairs[name]
        examples = self.data.examples
        self.of_embedding = (
            list(embedding_inputs(examples.correction, examples.unseen)) if self.embedding else []
        )
        count = len(self.data.names) + len(self.of_embedding)
        # The weights are one vector, which `_layers` cuts into the layers that `mlp` takes.
        self.shapes = [(count + 1, self.hidden + 1), (self.hidden + 1, self.hidden), (self.hidden + 1, 1)]
        first, second, last = (torch.randn(shape) / (2 * shape[0]) ** 0.5 for shape in self.shapes)
        # The linear part starts as, and is held towards, a path heuristic: a least-squares fit to the odds
        # with which the examples were drawn.
        inputs = nn.functional.pad(examples.inputs, (0, len(self.of_embedding)))
        inputs = nn.functional.pad(inputs, (0, 1), value=1.0).double()
        gram = (inputs.T @ inputs).cpu() + torch.eye(count + 1)
        centre = torch.zeros_like(first)
        first[:, 0] = centre[:, 0] = torch.linalg.solve(
            gram, (inputs.T @ -(examples.correction.double() + 1.5)).cpu()
        )
        self.network = nn.Parameter(
            torch.cat([layer.flatten() for layer in (first, second, last / 10)]) / PACE
        )
        self.register_buffer("average", self.network.detach().clone())
        centre = nn.functional.pad(centre.flatten(), (0, second.numel() + last.numel()))
        self.register_buffer("centre", centre, persistent=False)

    def loss(self, vectors: Tensor | Table, batch: GraphBatch) -> Tensor:
        assert batch.examples is not None
        vectors, examples, inputs = whole(vectors), batch.examples, batch.examples.inputs
        with torch.no_grad():
            self.average.lerp_(self.network, 1 - MEMORY)
            if self.embedding:
                logits = pair_dot(self.sources(vectors), vectors, examples.pairs) + self.bias(vectors)
                inputs = torch.column_stack([inputs, *embedding_inputs(logits, examples.unseen).values()])
        scores = mlp(self._layers(self.network), inputs) + examples.correction
        loss = nn.functional.binary_cross_entropy_with_logits(scores, examples.is_link)
        distance = (PACE * self.network - self.centre).square().sum()
        loss = loss + self.prior / 2 / len(self.data.examples.inputs) * distance
        return loss + super().loss(vectors, batch) if self.embedding or self.weights else loss

    def finish(self, scorer: Any, final: bool) -> StructuralScorer:
        data, structure = self.data, self.data.structure
        first, second, last = self._layers(self.average)
        # The scorer takes its inputs as they come, so the standardising goes into the first layer.
        standardised = first[: len(data.names)].div_(data.scale[:, None])
        first[-1] -= data.mean @ standardised
        has_link = torch.from_numpy(structure.widest.degrees[structure.entities] > 0)
        return StructuralScorer(
            **vars(scorer) | {"evidence": scorer.evidence | has_link.to(scorer.evidence)},
            structure=structure,
            inputs=[*data.names, *self.of_embedding],
            layers=[first, second, last],
            shortlist=self.candidates,
            own_feature=data.own_feature,
        )

    def _layers(self, network: Tensor) -> list[Tensor]:
        parts = (PACE * network).split([math.prod(shape) for shape in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]
