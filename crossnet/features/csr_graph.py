"""One graph, or several merged, laid out for counting the paths between pairs."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array

from crossnet.data.matrices import indicator, spans
from crossnet.features.fading import OF_PATHS, Events
from crossnet.ops import cpu_kernels
from crossnet.ops.paths import PathCounts
from crossnet.ops.sparse import compressed, top_of_product

HUB = 1000  # no path is followed through a node with more neighbours than this
TRIANGLE_SAMPLES = 8  # of a node's links, from which its clustering is estimated
MIDDLES = 50  # of the nodes two steps away, those from which a third step is taken
OUT, IN = 1, 2


@dataclass(frozen=True, eq=False)
class CSRGraph:
    """Symmetric compressed rows over all N entities of a study.

    Attributes:
        directions: for each entry, OUT if the link leads out of the row's node, plus IN if into it.
        statistics: (N,) each, by name.
        faded: if the links have times, each entry's faded weight for each half-life.
    """

    starts: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    directions: np.ndarray
    statistics: dict[str, np.ndarray]
    faded: dict[str, np.ndarray] = field(default_factory=dict)

    @staticmethod
    def of(links: csr_array) -> CSRGraph:
        """From (N, N) weights, where an undirected link stands both ways."""
        starts, columns, weights = compressed(links.maximum(links.T).sorted_indices())
        directions = (OUT * links.sign() + IN * links.T.sign()).sorted_indices().data.astype(np.int8)
        graph = CSRGraph(starts, columns, weights, directions, {})
        return replace(graph, statistics=graph._statistics())

    def with_times(self, events: Events, directed: bool) -> CSRGraph:
        """Args: events, of just the pairs that the graph links."""
        size = len(self.degrees)
        faded = {name: events.links(name, size).data for name in OF_PATHS}
        return replace(self, statistics=self.statistics | events.statistics(size, directed), faded=faded)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def inverse_degrees(self) -> np.ndarray:
        """(N,) what a path through each node counts for; 0 for a hub."""
        return (self.degrees <= HUB) / self.degrees.clip(min=1)

    @cached_property
    def matrix(self) -> csr_array:
        """(N, N) with a 1 for each link, both ways."""
        size = len(self.degrees)
        return csr_array((np.ones(len(self.columns), np.float32), self.columns, self.starts), (size, size))

    def paths(self, pairs: np.ndarray, half_life: str | None = None, third: bool = False) -> PathCounts:
        """For (m, 2) pairs. A hub's links are walked once for all its pairs.

        With a `half_life`, links and degrees are faded. Three steps are counted only if `third`.
        """
        near, far = self.degrees[pairs.T]
        swap = far > np.maximum(near, HUB)
        rows = np.flatnonzero((near > 0) & (far > 0))
        sources, targets = np.where(swap[rows], pairs[rows].T[::-1], pairs[rows].T)
        order = np.argsort(sources, kind="stable")
        graph = (
            self.starts,
            self.columns,
            self.faded[half_life] if half_life else self.weights,
            self.directions,
        )
        inverse = self._inverse_strengths[half_life] if half_life else self.inverse_degrees
        counts = np.zeros((len(PathCounts._fields), len(pairs)), np.float32)
        asked = sources[order], targets[order], bool(half_life), third, torch.get_num_threads()
        counts[:, rows[order]] = cpu_kernels().count_paths(graph, inverse, *asked).T
        counts[:, swap] = PathCounts(*counts[:, swap]).reversed()
        return PathCounts(*counts)

    def without(self, nodes: np.ndarray) -> CSRGraph:
        """Less the links of the (N,) marked `nodes`, for counting paths."""
        kept = ~nodes[self.columns] & ~nodes.repeat(self.degrees)
        starts = np.append(0, kept.cumsum())[self.starts]
        return CSRGraph(starts, self.columns[kept], self.weights[kept], self.directions[kept], {})

    def links_of(self, nodes: np.ndarray, direction: int) -> csr_array:
        """(q, N) the links OUT of `nodes`, or IN to them."""
        row, entries = spans(self.starts, nodes % len(self.degrees))
        kept = self.directions[entries] & direction > 0
        return indicator(np.column_stack([row, self.columns[entries]])[kept], len(nodes), len(self.degrees))

    def near(self, nodes: np.ndarray) -> csr_array:
        """(q, N) roughly, a link plus resource allocation plus three-step paths."""
        first = self._steps[nodes]
        middles = top_of_product(first, self._onward, MIDDLES)
        return 10 * first + (first + 0.3 * middles) @ self._onward

    def step(self, nodes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A random neighbour of each of `nodes`, which must have one."""
        return self.columns[self.starts[nodes] + random.integers(self.degrees[nodes])]

    @cached_property
    def _inverse_strengths(self) -> dict[str, np.ndarray]:
        owner, size = np.repeat(np.arange(len(self.degrees)), self.degrees), len(self.degrees)
        strengths = {name: np.bincount(owner, weights, size) for name, weights in self.faded.items()}
        return {name: (self.degrees <= HUB) / each.clip(min=0.5) for name, each in strengths.items()}

    @cached_property
    def _steps(self) -> csr_array:
        if not self.faded:
            return self.matrix
        return csr_array((self.faded[OF_PATHS[0]], self.columns, self.starts), self.matrix.shape)

    @cached_property
    def _onward(self) -> csr_array:
        inverse = self._inverse_strengths[OF_PATHS[0]] if self.faded else self.inverse_degrees
        onward = diags_array(inverse.astype(np.float32)) @ self._steps
        onward.eliminate_zeros()
        return onward

    def _statistics(self) -> dict[str, np.ndarray]:
        degrees, size = self.degrees, len(self.degrees)
        some = degrees.clip(min=1)
        owner = np.repeat(np.arange(size), degrees)
        counts = np.where(degrees > 1, degrees.clip(max=TRIANGLE_SAMPLES), 0)
        nodes = np.repeat(np.arange(size), counts)
        place = (np.arange(len(nodes)) - (counts.cumsum() - counts)[nodes]) * degrees[nodes] // counts[nodes]
        sampled = np.column_stack([nodes, self.columns[self.starts[nodes] + place]])
        shared = [self.paths(part).shared.copy() for part in np.array_split(sampled, 1 + len(nodes) // 2**20)]
        statistics = {
            "log degree": np.log1p(degrees),
            "isolated": degrees == 0,
            "log strength": np.log1p(np.bincount(owner, self.weights, size)),
            "log neighbour degree": np.log1p(self.matrix @ degrees / some),
            "log neighbour attention": np.log1p(self.matrix @ (1 / some)),
            "clustering": np.bincount(nodes, np.concatenate(shared), size)
            / (counts * (degrees - 1)).clip(min=1),
            "share outgoing": np.bincount(owner, self.directions & OUT, size) / some,
        }
        return {name: values.astype(np.float32) for name, values in statistics.items()}
