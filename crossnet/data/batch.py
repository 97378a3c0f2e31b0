"""The training side of a split, as tensors. Nothing held out is in here."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from crossnet.bounds import Count
from crossnet.data.core import Kept, training_core
from crossnet.data.matrices import as_facts, with_inverses
from crossnet.data.split import GraphSplit, Split
from crossnet.data.study import Alignment, Links
from crossnet.errors import CrossnetError
from crossnet.ops.propagate import Adjacency
from crossnet.ops.sampling import FreeCells


@dataclass(frozen=True, eq=False)
class _Tensors:
    def to(self, device: torch.device) -> Self:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(
            self, **{name: value.to(device) for name, value in values.items() if hasattr(value, "to")}
        )


@dataclass(frozen=True, eq=False)
class GraphTensors(_Tensors):
    """Attributes: links (2, m); weight (m,) or None; features (n, f) or None; history, as in a GraphSplit."""

    kind: ClassVar = "graphs"
    relations: ClassVar = ("",)
    nodes: ClassVar = None  # all of them are encoded
    links: Tensor
    weight: Tensor | None
    features: Tensor | None
    directed: bool
    adjacency: Adjacency
    non_links: FreeCells
    history: Links

    @staticmethod
    def of(split: GraphSplit) -> GraphTensors:
        graph, train = split.graph, split.train
        links = _columns(train.pairs)
        non_links = FreeCells.non_links(links, graph.size, graph.directed, graph.left)
        if not non_links.count:
            raise CrossnetError(
                f"{graph.name}: every pair of nodes is linked, so there is nothing to predict"
            )
        weight, features = (
            None if part is None else torch.tensor(part) for part in (train.weight, graph.features)
        )
        adjacency = Adjacency.normalised(train.pairs, train.weight, graph.size)
        return GraphTensors(links, weight, features, graph.directed, adjacency, non_links, split.history)

    @property
    def size(self) -> int:
        return self.adjacency.size

    def facts(self) -> np.ndarray:
        """(m, 3) the links as triples of one relation."""
        return np.insert(self.links.T.cpu().numpy(), 1, 0, axis=1)

    def blocks(self, depth: int) -> list[Adjacency]:
        """What each layer multiplies by."""
        return [self.adjacency] * depth

    def local(self, nodes: Tensor) -> Tensor:
        """The rows of these nodes among the vectors that an encoder gives."""
        return nodes

    def showing(self, shown: Links) -> GraphTensors:
        """With only some of its links. The others may then be drawn as non-links, like any unknown link."""
        links = _columns(shown.pairs)
        return replace(
            self,
            links=links,
            weight=None if shown.weight is None else torch.tensor(shown.weight),
            adjacency=Adjacency.normalised(shown.pairs, shown.weight, self.size),
            non_links=FreeCells.non_links(links, self.size, self.directed),
        ).to(self.links.device)

    def at(self, step: int) -> GraphTensors:
        """Every step trains on every link."""
        return self


@dataclass(frozen=True, eq=False)
class TripleTensors(_Tensors):
    """A knowledge graph. A step trains on `per_step` of its shuffled triples, from `start` on.

    Attributes:
        triples: (3, m) head, relation, tail.
        edges: (4, 2m) each triple both ways, by receiver: receiver, way, sender, and the triple's place.
    """

    kind: ClassVar = "triples"
    directed: ClassVar = True
    nodes: ClassVar = None
    relations: tuple[str, ...]
    triples: Tensor
    edges: Tensor
    features: Tensor | None
    size: int
    per_step: int
    start: int = 0

    @staticmethod
    def of(split: GraphSplit, steps_per_epoch: int) -> TripleTensors:
        graph, random = split.graph, np.random.default_rng(0)
        assert graph.relations is not None
        facts = random.permutation(as_facts(split.train))
        edges = np.column_stack(
            [with_inverses(facts, len(graph.relations)), np.tile(np.arange(len(facts)), 2)]
        )
        return TripleTensors(
            tuple(graph.relations),
            _columns(facts),
            _columns(edges[np.argsort(edges[:, 0], kind="stable")]),
            None if graph.features is None else torch.tensor(graph.features),
            graph.size,
            per_step=-(-len(facts) // steps_per_epoch),
        )

    @property
    def links(self) -> Tensor:
        return self.triples[::2]

    def facts(self) -> np.ndarray:
        return self.triples.T.cpu().numpy()

    def at(self, step: int) -> TripleTensors:
        return replace(self, start=step * self.per_step % self.triples.shape[1])

    @property
    def targets(self) -> Tensor:
        """(3, per_step) the triples of this step."""
        return self.triples[:, self._places()]

    def _places(self) -> Tensor:
        return (self.start + torch.arange(self.per_step, device=self.triples.device)) % self.triples.shape[1]

    def passing(self, dropout: float) -> Tensor:
        """(2m,) whether each edge passes a message: not those of the targets, nor a share `dropout`."""
        kept = torch.rand(self.triples.shape[1], device=self.triples.device) >= dropout
        return kept.index_fill_(0, self._places(), False)[self.edges[3]]


@dataclass(frozen=True, eq=False)
class AnchorTensors(_Tensors):
    """Attributes: pairs (2, a); known_non_anchors (2, b) or None."""

    left: str
    right: str
    pairs: Tensor
    known_non_anchors: Tensor | None
    non_anchors: FreeCells

    @staticmethod
    def of(alignment: Alignment, left_size: int, right_size: int) -> AnchorTensors:
        pairs = _columns(alignment.pairs)
        known = None if alignment.non_anchors is None else _columns(alignment.non_anchors)
        free = FreeCells.around(pairs, left_size, right_size)
        if not free.count:
            raise CrossnetError(
                f"{alignment.name}: every node is anchored to every other, which says nothing"
            )
        return AnchorTensors(alignment.left, alignment.right, pairs, known, free)


@dataclass(frozen=True)
class BatchSettings:
    """See conf/config.yaml."""

    triples: Count = 2000
    least_steps: Count = 10
    sample: bool | None = None
    links: Count = 4096
    neighbours: Count = 10
    most_steps: Count = 1000
    check_memory: bool = True


@dataclass(frozen=True, eq=False)
class Batch:
    """What steps train on: every graph, and every alignment by its name.

    Attributes:
        sampling: the links and neighbours of a mini-batch; None where steps take plain graphs whole.
        kept: the nodes of each graph that are here, numbered from 0 again.
    """

    graphs: dict[str, Any]  # all GraphTensors, or all TripleTensors
    anchors: dict[str, AnchorTensors]
    steps_per_epoch: int = 1
    sampling: tuple[int, int] | None = None
    kept: dict[str, Kept] = field(default_factory=dict)

    @staticmethod
    def of(
        split: Split,
        settings: BatchSettings,
        sampled: bool = False,
        processes: int = 1,
        anchored: bool = True,
    ) -> Batch:
        """Args: processes, among which each step is divided; anchored, as for `training_core`."""
        split, kept = training_core(split, anchored)
        triples = sum(len(each.train) for each in split.graphs.values() if each.graph.relations is not None)
        steps = max(settings.least_steps, -(-triples // settings.triples)) if triples else 1
        graphs: dict[str, Any] = {
            name: TripleTensors.of(each, steps * processes) if triples else GraphTensors.of(each)
            for name, each in split.graphs.items()
        }
        anchors = {
            alignment.name: AnchorTensors.of(
                alignment, graphs[alignment.left].size, graphs[alignment.right].size
            )
            for alignment in split.alignments
        }
        if not sampled:
            return Batch(graphs, anchors, steps, kept=kept)
        steps = -(-max(len(each.train) for each in split.graphs.values()) // settings.links)
        return Batch(graphs, anchors, steps, (-(-settings.links // processes), settings.neighbours), kept)

    def showing(self, shown: dict[str, Links]) -> Batch:
        return replace(self, graphs={name: graph.showing(shown[name]) for name, graph in self.graphs.items()})

    def to(self, device: torch.device) -> Batch:
        return replace(
            self,
            graphs={name: graph.to(device) for name, graph in self.graphs.items()},
            anchors={name: anchors.to(device) for name, anchors in self.anchors.items()},
        )


def _columns(pairs: np.ndarray) -> Tensor:
    return torch.from_numpy(pairs.T.copy())
