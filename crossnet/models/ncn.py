"""Neural Common Neighbour (Wang, Yang and Zhang, 2024), from nothing but the documented extension points."""

import torch
from torch import Tensor, nn

from crossnet.bounds import Count, PartialShare
from crossnet.models.decoders import Decoder
from crossnet.models.encoders import Encoder, Encoding
from crossnet.models.inputs import Inputs
from crossnet.models.tensors import GraphTensors
from crossnet.ops.propagate import Adjacency


class Residual(Encoder):
    """U = LayerNorm(H + Â H W), where H is the inputs after one linear layer and dropout."""

    def __init__(self, input_width: int, width: Count = 32, dropout: PartialShare = 0.3) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(input_width, width), nn.Linear(width, width)])
        self.dropout, self.norm = nn.Dropout(dropout), nn.LayerNorm(width)

    def forward(self, graph: GraphTensors, inputs: Inputs) -> Encoding:
        vectors = self.dropout(inputs(graph.features, self.layers[0].weight.T) + self.layers[0].bias)
        return Encoding(self.norm(vectors + self.layers[1](graph.adjacency @ vectors)))


class NCN(Decoder):
    """MLP(MLP(uᵢ ⊙ uⱼ) + MLP(Σ u over the common neighbours of i and j))."""

    hides_links = True

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ends, self.common, self.out = (
            nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs))
            for outputs in (width, width, 1)
        )

    def forward(self, vectors: Tensor, pairs: Tensor, adjacency: Adjacency) -> Tensor:
        pair, neighbour = adjacency.common_neighbours(pairs)
        # Most pairs have no common neighbour, so the sums are formed only for those that have.
        pair, row = torch.unique_consecutive(pair, return_inverse=True)
        sums = vectors.new_zeros(len(pair) + 1, vectors.shape[1]).index_add(0, row, vectors[neighbour])
        common = self.common(sums)
        hidden = self.ends(vectors.index_select(0, pairs[0]) * vectors.index_select(0, pairs[1])) + common[-1]
        return self.out(hidden.index_add(0, pair, common[:-1] - common[-1]))[:, 0]
