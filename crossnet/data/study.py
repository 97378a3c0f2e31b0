"""What every source of data becomes: graphs, and the anchors between them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from crossnet.data.links import Links
from crossnet.errors import unknown

TABLE = "links"  # the name of the graph that a bipartite table becomes


class NodeSet(NamedTuple):
    """The nodes of a graph, or of one side of a table, which are numbered from `first` on."""

    name: str
    ids: np.ndarray
    names: np.ndarray | None = None
    first: int = 0

    @property
    def nodes(self) -> np.ndarray:
        return self.first + np.arange(len(self.ids))


@dataclass(frozen=True, eq=False)
class Graph:
    """One graph of any kind, with the user's own split if there is one.

    A knowledge graph has `relations`. A bipartite table has `sides`, and its nodes stand side by side; if
    both sides are the same nodes, it is a directed graph.

    Attributes:
        nodes: (n,) object array of ids as typed. Their order depends on the set of ids alone.
        links: every link or, with `own_split`, the training links.
        valid, test: the user's held-out links. A pair recurs in a later part only at a later time.
        names: (n,) object array of display names ("" where a node has none), or None.
        features: (n, f) float32, scaled and ready for a model, or None. A missing row is all zeros.
        relations: (r,) object array of relation names, sorted.
        non_links: pairs that the user says are not linked, under "train" for those in the table of `links`,
            and under "valid" and "test". None of them is a link in any part.
        types: (n,) each node's place in `type_names`; None if all are of one type.
        sides: for each column of a table, its heading and the type of its nodes.
        side_links: (n, n) symmetric weights within the sides, which help and are not predicted, under
            "edges" and "similarity".
    """

    name: str
    nodes: np.ndarray
    links: Links
    directed: bool = False
    own_split: bool = False
    valid: Links | None = None
    test: Links | None = None
    names: np.ndarray | None = None
    features: np.ndarray | None = None
    relations: np.ndarray | None = None
    non_links: dict[str, Links] = field(default_factory=dict)
    types: np.ndarray | None = None
    type_names: tuple[str, ...] = ("",)
    sides: dict[str, int] = field(default_factory=dict)
    side_links: dict[str, csr_array] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.nodes)

    @property
    def kind(self) -> str:
        """As in conf/kind."""
        return "bipartite" if self.sides else "graphs" if self.relations is None else "triples"

    @property
    def roles(self) -> tuple[str, ...]:
        """What users call the places of `Links.tuples`."""
        plain = ("source", "target") if self.relations is None else ("head", "tail", "relation")
        return tuple(self.sides) or plain

    @cached_property
    def node_types(self) -> np.ndarray:
        """(n,) `types`, or zeros."""
        return np.zeros(self.size, np.int64) if self.types is None else self.types

    def node_set(self, end: int) -> NodeSet:
        """What may stand at place `end` of a link's tuple, which for a relation is the relations."""
        if self.relations is not None and self.roles[end] == "relation":
            return NodeSet(self.name, self.relations)
        if not self.sides:
            return NodeSet(self.name, self.nodes, self.names)
        code = self.sides[self.roles[end]]
        first, stop = np.searchsorted(self.node_types, [code, code + 1]).tolist()
        names = self.names[first:stop] if self.names is not None and any(self.names[first:stop]) else None
        return NodeSet(self.roles[end], self.nodes[first:stop], names, first)

    def degrees(self, links: Links, end: int | None = None) -> np.ndarray:
        """(n,) how many of `links` each node stands in: at any end, or at that one."""
        return np.bincount(links.pairs.ravel() if end is None else links.pairs[:, end], minlength=self.size)

    def linked(self, links: Links, end: int | None = None) -> np.ndarray:
        return self.degrees(links, end) > 0

    def settled(self) -> Links:
        """What is never suggested: `links`, and the known non-links."""
        return Links.union([self.links, *self.non_links.values()]) if self.non_links else self.links

    def known_links(self) -> Links:
        """Every pair that is linked, in any part and at any time."""
        return Links.union([self.links, *(part for part in (self.valid, self.test) if part)])


@dataclass(frozen=True, eq=False)
class Alignment:
    """Anchors between two graphs, possibly many-to-many. `left` comes before `right` in the study.

    Attributes:
        pairs: (a, 2) int64, sorted and unique: a node of `left`, and its counterpart in `right`.
        non_anchors: (b, 2) pairs known to be different entities, or None.
        withheld: (w, 2) anchors that a split keeps from training, or None.
    """

    left: str
    right: str
    pairs: np.ndarray
    non_anchors: np.ndarray | None = None
    withheld: np.ndarray | None = None

    @property
    def name(self) -> str:
        return f"{self.left}--{self.right}"

    def share(self, graph: Graph) -> float:
        """Of the nodes of either graph, those that are anchored here."""
        return len(np.unique(self.pairs[:, int(graph.name == self.right)])) / graph.size


@dataclass(frozen=True, eq=False)
class Study:
    """Graphs in a fixed order, with at most one alignment for each pair of them.

    Attributes:
        name: how results are labelled.
        notes: one line for each rule that changed the input, with its count, to be shown to the user.
    """

    name: str
    graphs: dict[str, Graph]
    alignments: list[Alignment] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return next(iter(self.graphs.values())).kind

    @property
    def has_groups(self) -> bool:
        return any(graph.links.group is not None for graph in self.graphs.values())

    def graph(self, name: str, setting: str) -> Graph:
        """The graph that `setting` names."""
        if name not in self.graphs:
            raise unknown(setting, name, self.graphs)
        return self.graphs[name]
