"""What every source of data becomes: graphs, and the anchors between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from crossnet.errors import unknown

# What fits in the key of a triple.
MAX_ENTITIES, MAX_RELATIONS = 2**24, 2**15


@dataclass(frozen=True, eq=False)
class Links:
    """Links between the nodes of one graph, sorted by their keys. Only triples may be self-loops.

    An undirected link is stored once, with source < target. A key stands once, except that a link has a
    row for each time and each group in which it was seen, so that a split can leave some of them out.

    Attributes:
        pairs: (m, 2) int64 node indices.
        weight: (m,) float32, all positive; None if the graph is unweighted.
        time: (m,) float64 for plain numbers such as years, or datetime64[us]; None without times.
        relation: (m,) int64 indices into the graph's relations; None for plain links.
        group: (m,) int64, for links between the members of groups; else None.
    """

    pairs: np.ndarray
    weight: np.ndarray | None = None
    time: np.ndarray | None = None
    relation: np.ndarray | None = None
    group: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, rows: np.ndarray | slice) -> Links:
        return Links(self.pairs[rows], *(None if it is None else it[rows] for it in self._columns()))

    def _columns(self) -> tuple[np.ndarray | None, ...]:
        return self.weight, self.time, self.relation, self.group

    @property
    def keys(self) -> np.ndarray:
        """(m,) one integer per link, which sorts by source, then target, then relation."""
        if self.relation is None:
            return pair_keys(self.pairs)
        return (self.pairs[:, 0] * MAX_ENTITIES + self.pairs[:, 1]) * MAX_RELATIONS + self.relation

    def merged(self) -> Links:
        """Each link once."""
        return self if self.time is None and self.group is None else Links.union([self])

    @staticmethod
    def concatenate(parts: Sequence[Links]) -> Links:
        """The rows of `parts`, which have the same columns but for weights, in order of key and time."""
        if any(part.weight is not None for part in parts):
            ones = [np.ones(len(part), np.float32) if part.weight is None else part.weight for part in parts]
            parts = [replace(part, weight=weight) for part, weight in zip(parts, ones, strict=True)]
        columns = zip(*([part.pairs, *part._columns()] for part in parts), strict=True)
        links = Links(*(None if each[0] is None else np.concatenate(each) for each in columns))  # type: ignore[arg-type]
        return links[np.lexsort([*([] if links.time is None else [links.time]), links.keys])]

    @staticmethod
    def union(parts: Sequence[Links]) -> Links:
        """Each link of `parts` once, with its weights added up and its times and groups dropped."""
        keys = np.concatenate([part.keys for part in parts])
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        pairs = np.concatenate([part.pairs for part in parts])[first]
        if relations := [part.relation for part in parts if part.relation is not None]:
            return Links(pairs, relation=np.concatenate(relations)[first])
        if all(part.weight is None for part in parts):
            return Links(pairs)
        weights = [np.ones(len(part)) if part.weight is None else part.weight for part in parts]
        return Links(pairs, np.bincount(group, np.concatenate(weights)).astype(np.float32))


def pair_keys(pairs: np.ndarray) -> np.ndarray:
    """(m, 2) int64 indices → (m,) integers that are equal where the pairs are."""
    return pairs[:, 0] << 32 | pairs[:, 1]


@dataclass(frozen=True, eq=False)
class Graph:
    """One graph, with the user's own split if there is one.

    Attributes:
        nodes: (n,) object array of ids as typed. Their order depends on the set of ids alone.
        links: every link or, with `own_split`, the training links.
        valid, test: the user's held-out links. No pair is in two of `links`, `valid` and `test`.
        names: (n,) object array of display names ("" where a node has none), or None.
        relations: (r,) object array of relation names, sorted; None unless the links are triples.
        features: (n, f) float32, scaled and ready for a model, or None. A missing row is all zeros.
        left: in a bipartite graph, how many nodes are on the left side. They come first.
        non_links: pairs that the user says are not linked, under "train" for those in the table of `links`,
            and under "valid" and "test". None of them is a link in any part.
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
    left: int | None = None
    non_links: dict[str, Links] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.nodes)

    def linked(self, links: Links) -> np.ndarray:
        """(n,) whether each node stands in one of `links`."""
        return np.bincount(links.pairs.ravel(), minlength=self.size) > 0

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
        non_anchors: (b, 2) pairs known to be different things, or None.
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
    def has_groups(self) -> bool:
        return any(graph.links.group is not None for graph in self.graphs.values())

    def graph(self, name: str, setting: str) -> Graph:
        """The graph that `setting` names."""
        if name not in self.graphs:
            raise unknown(setting, name, self.graphs)
        return self.graphs[name]
