"""Sampled estimates of a product with Â, from DGL's neighbour sampling. It runs on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from crossnet.ops.dgl import load_dgl
from crossnet.ops.messages import edge_sum
from crossnet.ops.propagate import Adjacency

NEEDED_BY = "training in mini-batches"
_prepared: WeakKeyDictionary[Adjacency, tuple[Any, Tensor, Tensor, Tensor]] = WeakKeyDictionary()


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
    dgl = load_dgl(NEEDED_BY, "set batch.sample=false")
    graph, values, diagonal, degrees = _prepare(dgl, adjacency)
    dgl.seed(int(torch.randint(2**31 - 1, ())))
    device, nodes = nodes.device, nodes.cpu()
    blocks = []
    for count in neighbours:
        drawn = dgl.sampling.sample_neighbors(graph, nodes.int(), count, copy_ndata=False)
        senders, receivers = (each.long() for each in drawn.edges())
        # A node's own entry is always taken, at its true value.
        weights = (
            values[drawn.edata[dgl.EID].long()]
            * (degrees[receivers] / count).clamp(min=1)
            * (senders != receivers)
        )
        senders, receivers = torch.cat([senders, nodes]), torch.cat([receivers, nodes])
        (sources, columns), (_, rows) = (_numbered(each, adjacency.size) for each in (senders, receivers))
        edges, weights = torch.stack([rows, columns]), torch.cat([weights, diagonal[nodes]])
        blocks.append(Block(sources.to(device), edges.to(device), weights.to(device), len(nodes)))
        nodes = sources
    return blocks[::-1]


def _numbered(nodes: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """`unique` with its inverse, without a sort."""
    present = torch.zeros(size, dtype=torch.bool).index_fill_(0, nodes, True)
    return present.nonzero()[:, 0], present.cumsum(0)[nodes] - 1


def _prepare(dgl: Any, adjacency: Adjacency) -> tuple[Any, Tensor, Tensor, Tensor]:
    if adjacency not in _prepared:
        here = adjacency.to(torch.device("cpu"))
        degrees = here.starts.diff()
        graph = dgl.graph(
            ("csc", (here.starts, here.columns, torch.empty(0, dtype=torch.int32))), num_nodes=here.size
        )
        diagonal = here.values[torch.repeat_interleave(degrees) == here.columns]
        _prepared[adjacency] = graph, here.values, diagonal, degrees
    return _prepared[adjacency]
