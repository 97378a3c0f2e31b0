"""One graph, or several merged, laid out for counting the paths between pairs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array

from crossnet.data.matrices import indicator, spans
from crossnet.ops import cpu_kernels
from crossnet.ops.sparse import compressed, top_of_product

HUB = 1000  # no path is followed through a node with more neighbours than this
TRIANGLE_SAMPLES = 8  # of a node's links, from which its clustering is estimated
MIDDLES = 50  # of the nodes two steps away, those from which a third step is taken
LINK, BACK, SHARED, ALLOCATION, WEIGHTED, THREE_STEPS, *BY_WAYS = range(10)
SWAPPED = [BACK, LINK, SHARED, ALLOCATION, WEIGHTED, THREE_STEPS, 6, 8, 7, 9]


@dataclass(frozen=True, eq=False)
class View:
    """The symmetric compressed rows of `ops.cpu.paths`, over all N things of a study.

    Attributes:
        traits: (N, 7) log degree, having no link, log strength, log mean degree of the neighbours, log sum of
            their inverse degrees, clustering, and the share of links that lead out.
    """

    starts: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    ways: np.ndarray
    traits: np.ndarray

    @staticmethod
    def of(links: csr_array) -> View:
        """From (N, N) weights, where an undirected link stands both ways."""
        starts, columns, weights = compressed(links.maximum(links.T).sorted_indices())
        ways = (links.sign() + 2 * links.T.sign()).sorted_indices().data.astype(np.int8)
        view = View(starts, columns, weights, ways, np.empty(0))
        return replace(view, traits=view._traits())

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def passes(self) -> np.ndarray:
        """(N,) what a path through each node counts for."""
        return (self.degrees <= HUB) / self.degrees.clip(min=1)

    @cached_property
    def matrix(self) -> csr_array:
        """(N, N) with a 1 for each link, both ways."""
        size = len(self.degrees)
        return csr_array((np.ones(len(self.columns), np.float32), self.columns, self.starts), (size, size))

    def paths(self, pairs: np.ndarray) -> np.ndarray:
        """(m, 2) → (m, 10), the columns named above. A hub's links are walked once for all its pairs."""
        near, far = self.degrees[pairs.T]
        swap = far > np.maximum(near, HUB)
        rows = np.flatnonzero((near > 0) & (far > 0))
        sources, targets = np.where(swap[rows], pairs[rows].T[::-1], pairs[rows].T)
        order = np.argsort(sources, kind="stable")
        graph = (self.starts, self.columns, self.weights, self.ways)
        counts = np.zeros((len(pairs), len(SWAPPED)), np.float32)
        counts[rows[order]] = cpu_kernels().count_paths(
            graph, self.passes, sources[order], targets[order], torch.get_num_threads()
        )
        counts[swap] = counts[swap][:, SWAPPED]
        return counts

    def without(self, nodes: np.ndarray) -> View:
        """Less the links of the (N,) marked `nodes`, for counting paths."""
        kept = ~nodes[self.columns] & ~nodes.repeat(self.degrees)
        starts = np.append(0, kept.cumsum())[self.starts]
        return View(starts, self.columns[kept], self.weights[kept], self.ways[kept], self.traits)

    def outgoing(self, nodes: np.ndarray, backwards: bool) -> csr_array:
        """(q, N) the links out of `nodes`, or into them."""
        row, entries = spans(self.starts, nodes % len(self.degrees))
        kept = self.ways[entries] & (1 + backwards) > 0
        return indicator(np.column_stack([row, self.columns[entries]])[kept], len(nodes), len(self.degrees))

    def near(self, nodes: np.ndarray) -> csr_array:
        """(q, N) roughly, a link plus resource allocation plus three-step paths."""
        first = self.matrix[nodes]
        middles = top_of_product(first, self._onward, MIDDLES)
        return 10 * first + (first + 0.3 * middles) @ self._onward

    def step(self, nodes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A random neighbour of each of `nodes`, which must have one."""
        return self.columns[self.starts[nodes] + random.integers(self.degrees[nodes])]

    @cached_property
    def _onward(self) -> csr_array:
        onward = diags_array(self.passes.astype(np.float32)) @ self.matrix
        onward.eliminate_zeros()
        return onward

    def _traits(self) -> np.ndarray:
        degrees, size = self.degrees, len(self.degrees)
        some = degrees.clip(min=1)
        owner = np.repeat(np.arange(size), degrees)
        counts = np.where(degrees > 1, degrees.clip(max=TRIANGLE_SAMPLES), 0)
        nodes = np.repeat(np.arange(size), counts)
        place = (np.arange(len(nodes)) - (counts.cumsum() - counts)[nodes]) * degrees[nodes] // counts[nodes]
        sampled = np.column_stack([nodes, self.columns[self.starts[nodes] + place]])
        shared = [self.paths(part)[:, SHARED] for part in np.array_split(sampled, 1 + len(nodes) // 2**20)]
        traits = [
            np.log1p(degrees),
            degrees == 0,
            np.log1p(np.bincount(owner, self.weights, size)),
            np.log1p(self.matrix @ degrees / some),
            np.log1p(self.matrix @ (1 / some)),
            np.bincount(nodes, np.concatenate(shared), size) / (counts * (degrees - 1)).clip(min=1),
            np.bincount(owner, self.ways & 1, size) / some,
        ]
        return np.column_stack(traits).astype(np.float32)
