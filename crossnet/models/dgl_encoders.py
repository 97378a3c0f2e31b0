"""Encoders made of DGL's layers."""

import torch
from torch import nn

from crossnet.bounds import Count
from crossnet.errors import CrossnetError
from crossnet.models.encoders import Encoder, Encoding
from crossnet.models.inputs import Inputs
from crossnet.models.tensors import GraphTensors
from crossnet.ops.dgl import as_dgl_graph, check_device, load_dgl


class _DGLEncoder(Encoder):
    setting: str

    def forward(self, graph: GraphTensors, inputs: Inputs) -> Encoding:
        links = as_dgl_graph(graph.adjacency)
        vectors = inputs(graph.features)
        weight = links.edata["weight"].to(vectors.dtype)
        for depth, layer in enumerate(self.layers):
            vectors = layer(links, vectors.relu() if depth else vectors, edge_weight=weight).flatten(1)
        return Encoding(vectors)

    def check_device(self, device: torch.device) -> None:
        check_device(self.setting, device)


class SAGE(_DGLEncoder):
    """GraphSAGE: h′ = h·W_self + (weighted mean of h over a node and its neighbours)·W_neighbours."""

    setting = "encoder=sage"

    def __init__(self, input_width: int, width: Count = 64, depth: Count = 2) -> None:
        super().__init__()
        layer = load_dgl(self.setting).nn.SAGEConv
        self.layers = nn.ModuleList(layer(width if i else input_width, width, "mean") for i in range(depth))


class GAT(_DGLEncoder):
    """Graph attention. Each message is scaled by its link's weight, and the heads are concatenated."""

    setting = "encoder=gat"

    def __init__(self, input_width: int, width: Count = 64, depth: Count = 2, heads: Count = 4) -> None:
        super().__init__()
        if width % heads:
            raise CrossnetError(f"encoder.width ({width}) must be a multiple of encoder.heads ({heads})")
        layer = load_dgl(self.setting).nn.GATConv
        self.layers = nn.ModuleList(
            layer(width if i else input_width, width // heads, heads) for i in range(depth)
        )
