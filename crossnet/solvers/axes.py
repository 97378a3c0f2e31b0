"""A table's links as the solvers see them: entries of a matrix, or of a tensor with an axis for each side."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from crossnet.data.links import Links
from crossnet.data.matrices import side_graph
from crossnet.data.study import Graph
from crossnet.errors import CrossnetError


@dataclass(frozen=True, eq=False)
class Axes:
    """Where a graph's nodes stand along the axes.

    Attributes:
        sides: for each side, (c,) its nodes. kept: (k,) those of them that have a place of their own.
        places: (n,).
    """

    graph: Graph
    sides: list[np.ndarray]
    kept: list[np.ndarray]
    places: np.ndarray
    shape: tuple[int, ...]

    @staticmethod
    def of(graph: Graph, train: Links, narrow: bool) -> Axes:
        """Args: narrow, whether the nodes of which `train` knows nothing share one last place.

        Their number would otherwise move every score, through the size of the matrix.
        """
        described = graph.linked(train) | (side_graph(graph, train).sum(1) > 0) | (not narrow)
        sides = [graph.node_set(end).nodes for end in range(len(graph.sides))]
        kept, places = [nodes[described[nodes]] for nodes in sides], np.empty(graph.size, np.int64)
        for nodes, own in zip(sides, kept, strict=True):
            places[nodes], places[own] = len(own), np.arange(len(own))
        shape = tuple(len(own) + narrow for own in kept)
        if math.prod(shape) >= 2**63:
            sizes = " × ".join(f"{size:,}" for size in shape)
            raise CrossnetError(f"sides of {sizes} nodes have over 2^63 combinations, which is the limit")
        return Axes(graph, sides, kept, places, shape)

    def side_graphs(self, train: Links) -> list[csr_array]:
        """Each side's own graph."""
        whole, graphs = side_graph(self.graph, train), []
        for own, size in zip(self.kept, self.shape, strict=True):
            graphs.append(whole[own][:, own])
            graphs[-1].resize(size, size)
        return graphs
