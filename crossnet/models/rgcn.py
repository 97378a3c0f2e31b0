"""The relational GCN."""

import torch
from torch import nn

from crossnet.bounds import Count, PartialShare
from crossnet.models.encoders import Encoder, Encoding, Weight
from crossnet.models.inputs import Inputs
from crossnet.models.tensors import TripleTensors
from crossnet.ops.layer import convolve
from crossnet.ops.messages import edge_sum, live_edges


class RGCN(Encoder):
    """h′_i = h_i W₀ + the mean, over the triples (i, r, j) and their inverses, of h_j Σ_b a_rb V_b.

    A layer holds W₀ and the bases V_b, which graphs can share whatever their relations; the coefficients a
    stay with each graph. No matrix is formed per relation. In training, the triples of the step and a share
    `edge_dropout` of the others pass no message.
    """

    kinds = ("triples",)

    def __init__(
        self,
        input_width: int,
        width: Count = 64,
        depth: Count = 2,
        bases: Count = 2,
        edge_dropout: PartialShare = 0.2,
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            Weight(width if i else input_width, (bases + 1) * width) for i in range(depth)
        )
        self.width, self.bases, self.edge_dropout = width, bases, edge_dropout

    def prepare(self, graph: TripleTensors) -> None:
        self.coefficients = nn.Parameter(
            torch.randn(len(self.layers), 2 * graph.relations, self.bases) / self.bases**0.5
        )

    def forward(self, graph: TripleTensors, inputs: Inputs) -> Encoding:
        passing = graph.passing(self.edge_dropout) if self.training else None
        (receivers, senders, relations), live = live_edges(graph.edges[:3], passing)
        degrees = live.new_zeros(graph.size).index_add_(0, receivers, live)
        share = live[:, None] / degrees.clamp_(min=1)[receivers, None]
        # Row (bases + 1) · j + b of the transformed vectors is h_j V_b, and an edge draws on `bases` of them.
        sources = senders[:, None] * (self.bases + 1) + torch.arange(1, self.bases + 1, device=senders.device)
        edges = torch.stack([receivers[:, None].expand_as(sources), sources]).flatten(1)
        vectors = None
        for layer, coefficients in zip(self.layers, self.coefficients, strict=True):
            transformed = (
                inputs(graph.features, layer.weight)
                if vectors is None
                else convolve(None, vectors, layer.weight, relu=True)
            )
            weights = (coefficients.index_select(0, relations) * share).flatten()
            messages = edge_sum(transformed.view(-1, self.width), edges, weights, graph.size)
            vectors = transformed[:, : self.width] + messages
        assert vectors is not None
        return Encoding(vectors)
