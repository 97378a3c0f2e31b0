"""Sampled estimates of a product with Â, from a sample of each node's neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from crossnet.ops.messages import edge_sum
from crossnet.ops.propagate import Adjacency


@dataclass(frozen=True, eq=False)
class Block:
    """`size` rows of Â, on the columns `sources`. `edges`, (2, e), has places among them."""

    sources: Tensor
    edges: Tensor
    weights: Tensor
    size: int

    def __matmul__(self, vectors: Tensor) -> Tensor:
        return edge_sum(vectors, self.edges, self.weights, self.size)


def sample_blocks(adjacency: Adjacency, nodes: Tensor, neighbours: Sequence[int]) -> list[Block]:
    """A block for each layer, first to last, that ends in the sorted `nodes`. Each is Â on average.

    Args:
        neighbours: how many are drawn for each node, from the last layer back.
    """
    blocks = []
    for count in neighbours:
        starts, degrees = (
            adjacency.starts[nodes],
            (adjacency.starts[nodes + 1] - adjacency.starts[nodes])[:, None],
        )
        # Evenly spaced from a random start, so that a node's entries are different and equally likely.
        stride, steps = (degrees / count).clamp(min=1), torch.arange(count, device=nodes.device)
        places = (
            (steps + torch.rand(degrees.shape, dtype=torch.float64, device=nodes.device)) * stride
        ).long()
        rows, drawn = (steps < degrees).nonzero().T
        entries = starts[rows] + places.minimum(degrees - 1)[rows, drawn]
        senders = adjacency.columns[entries].long()
        # A node's own entry is always taken, at its true value.
        weights = adjacency.values[entries] * stride[rows, 0] * (senders != nodes[rows])
        sources, columns = _numbered(torch.cat([senders, nodes]), adjacency.size)
        edges = torch.stack([torch.cat([rows, torch.arange(len(nodes), device=nodes.device)]), columns])
        blocks.append(Block(sources, edges, torch.cat([weights, adjacency.diagonal[nodes]]), len(nodes)))
        nodes = sources
    return blocks[::-1]


def _numbered(nodes: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """`unique` with its inverse, without a sort."""
    present = torch.zeros(size, dtype=torch.bool, device=nodes.device).index_fill_(0, nodes, True)
    return present.nonzero()[:, 0], present.cumsum(0)[nodes] - 1
