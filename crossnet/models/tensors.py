"""The training side of a split as tensors, and the batches drawn from it. Nothing held out is here."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from crossnet.alignment.entities import Entities
from crossnet.data.clock import Horizon
from crossnet.data.core import Core
from crossnet.data.matrices import with_inverses
from crossnet.data.node_types import non_links_of
from crossnet.data.split import GraphSplit
from crossnet.data.study import Alignment
from crossnet.errors import CrossnetError
from crossnet.features.structure import Structure
from crossnet.ops.neighbours import Block
from crossnet.ops.propagate import Adjacency
from crossnet.ops.sampling import NonLinks

MOST_FITTED = 60_000


@dataclass(frozen=True, eq=False)
class _Tensors:
    def to(self, device: torch.device) -> Self:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(self, **{name: it.to(device) for name, it in values.items() if hasattr(it, "to")})


@dataclass(frozen=True, eq=False)
class GraphTensors(_Tensors):
    """Attributes: links (2, m); weight (m,) or None; features (n, f) or None; types (n,)."""

    kind: ClassVar = "graphs"
    nodes: ClassVar = None  # all of them are encoded
    links: Tensor
    weight: Tensor | None
    features: Tensor | None
    types: Tensor
    directed: bool
    adjacency: Adjacency
    non_links: NonLinks

    @staticmethod
    def of(split: GraphSplit) -> GraphTensors:
        graph, train = split.graph, split.train
        if not (non_links := non_links_of(graph, train.pairs)).count:
            raise CrossnetError(
                f"{graph.name}: every pair of nodes is linked, so there is nothing to predict"
            )
        weight, features = (
            None if part is None else torch.tensor(part) for part in (train.weight, graph.features)
        )
        adjacency = Adjacency.normalised(train.pairs, train.weight, graph.size)
        types = torch.tensor(graph.node_types)
        return GraphTensors(
            columns(train.pairs), weight, features, types, graph.directed, adjacency, non_links
        )

    @property
    def size(self) -> int:
        return self.adjacency.size

    def blocks(self, depth: int) -> list[Adjacency]:
        """What each layer multiplies by."""
        return [self.adjacency] * depth


@dataclass(frozen=True, eq=False)
class SampledGraph:
    """Stands in for GraphTensors in a mini-batch. Encoders give vectors for the sorted `nodes`."""

    nodes: Tensor
    sampled: list[Block]
    features: Tensor | None
    size: int

    def blocks(self, depth: int) -> list[Block]:
        return self.sampled


@dataclass(frozen=True, eq=False)
class TripleTensors(_Tensors):
    """A knowledge graph.

    Attributes:
        triples: (3, m) head, tail and relation, shuffled.
        edges: (4, 2m) each triple and its inverse, by receiver: receiver, sender, relation, and its place.
        asked: the places of the triples that a step trains on, which pass no message.
    """

    kind: ClassVar = "triples"
    nodes: ClassVar = None
    triples: Tensor
    edges: Tensor
    features: Tensor | None
    size: int
    relations: int
    asked: Tensor | None = None

    @staticmethod
    def of(split: GraphSplit) -> TripleTensors:
        graph, triples = split.graph, np.random.default_rng(0).permutation(split.train.tuples)
        count = len(graph.node_set(2).ids)
        edges = np.column_stack([with_inverses(triples, count), np.tile(np.arange(len(triples)), 2)])
        features = None if graph.features is None else torch.tensor(graph.features)
        edges = edges[np.argsort(edges[:, 0], kind="stable")]
        return TripleTensors(columns(triples), columns(edges), features, graph.size, count)

    @property
    def links(self) -> Tensor:
        return self.triples[:2]

    def passing(self, dropout: float) -> Tensor:
        """(2m,) whether each edge passes a message: not those that are asked, nor a share `dropout`."""
        kept = torch.rand(self.triples.shape[1], device=self.triples.device) >= dropout
        return (kept if self.asked is None else kept.index_fill_(0, self.asked, False))[self.edges[3]]


@dataclass(frozen=True, eq=False)
class AnchorTensors(_Tensors):
    """Attributes: pairs (2, a); known_non_anchors (2, b)."""

    left: str
    right: str
    pairs: Tensor
    known_non_anchors: Tensor
    non_anchors: NonLinks

    @staticmethod
    def of(alignment: Alignment, core: Core) -> AnchorTensors:
        pairs, ends = columns(alignment.pairs), (alignment.left, alignment.right)
        known = pairs[:, :0] if alignment.non_anchors is None else columns(alignment.non_anchors)
        if not (free := NonLinks.around(pairs, *(core.graphs[name].graph.size for name in ends))).count:
            raise CrossnetError(
                f"{alignment.name}: every node is anchored to every other, which says nothing"
            )
        return AnchorTensors(*ends, pairs, known, free)


@dataclass(frozen=True, eq=False)
class Examples(_Tensors):
    """TrainingPairs, for the ranker.

    Attributes:
        pairs: (2, m), or (3, m) triples. inputs: (m, f), standardised. is_link, correction: (m,).
        unseen: (m,) whether the pair is of the fold that the embedding never trains on.
        window: (m,) the number of its fold, among those of all graphs that share the ranker.
    """

    pairs: Tensor
    inputs: Tensor
    is_link: Tensor
    correction: Tensor
    unseen: Tensor
    window: Tensor

    def __getitem__(self, rows: Tensor | slice) -> Examples:
        rest = (each[rows] for each in (self.inputs, self.is_link, self.correction, self.unseen, self.window))
        return Examples(self.pairs[:, rows], *rest)

    def draw(self, count: int) -> Examples:
        return self[torch.randint(len(self.inputs), (count,), device=self.inputs.device)]


@dataclass(frozen=True, eq=False)
class PairData(_Tensors):
    """All that the ranker has for one graph.

    Attributes:
        repeats: examples of known links, if any was seen again.
        names: of the inputs; None for one that only a peer has. keys: the same, as all peers call them.
        mean, scale, varies: (f,) by which they were standardised, and whether they took several values.
        structure: from every training link, and for every node of the graph.
        peers: the graphs that share the ranker. ages: of all their folds. latest: this graph's last.
    """

    examples: Examples
    repeats: Examples | None
    names: list[str | None]
    keys: list[str]
    mean: Tensor
    scale: Tensor
    varies: Tensor
    structure: Structure
    own_feature: dict[str, Any] | None
    peers: tuple[str, ...]
    ages: list[float]
    latest: int
    horizon: Horizon | None

    @property
    def windows(self) -> int:
        return len(self.ages)

    @property
    def sample(self) -> Examples:
        """Enough of the examples to fit a few weights."""
        return self.examples[:: 1 + len(self.examples.inputs) // MOST_FITTED]


@dataclass(frozen=True, eq=False)
class TrainingData:
    """All that a model is built on.

    Attributes:
        graphs, entities: from every training link; scorers are made of them.
        shown, shown_entities: what steps train on. It is the same, unless the decoder needs links hidden.
        newcomers: a graph, a partner, and (2, k) its nodes over the untrained ones anchored to them.
    """

    core: Core
    graphs: dict[str, Any]  # all GraphTensors, or all TripleTensors
    anchors: dict[str, AnchorTensors]
    entities: Entities | None
    shown: dict[str, Any]
    shown_entities: Entities | None
    pairs: dict[str, PairData] = field(default_factory=dict)
    newcomers: list[tuple[str, str, np.ndarray]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class GraphBatch:
    """One graph's part of a step. Nodes go by their rows among the vectors that the encoder gives.

    Attributes:
        graph: what the encoder takes. links: (2, m), or (3, m) triples. weight: (m,) or None.
        negatives: what the graph's Sampler drew for them.
    """

    graph: Any
    links: Tensor
    negatives: Any
    weight: Tensor | None = None
    examples: Examples | None = None


@dataclass(frozen=True, eq=False)
class AnchorBatch:
    """Attributes: pairs (2, a); negatives (2, b), one drawn for each anchor and the known non-anchors."""

    left: str
    right: str
    pairs: Tensor
    negatives: Tensor


@dataclass(frozen=True, eq=False)
class Batch:
    """What one step trains on. `encoded` is for the encoders, also of graphs that only lend vectors."""

    graphs: dict[str, GraphBatch]
    anchors: dict[str, AnchorBatch]
    encoded: dict[str, Any]


def columns(rows: np.ndarray) -> Tensor:
    return torch.from_numpy(rows.T.copy())
