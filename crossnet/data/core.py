"""The nodes and relations that training knows something about.

Models are built on these alone, so that a name which only a held-out link has changes nothing in training.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from crossnet.data.links import Links
from crossnet.data.node_types import possible_pairs
from crossnet.data.split import GraphSplit, Split
from crossnet.data.study import Alignment


@dataclass(frozen=True, eq=False)
class Kept:
    """Which of a graph's (n,) nodes and (r,) relations are in its core.

    Attributes:
        types: (n,) of all its nodes.
        anchors: for each aligned graph, (a, 2) its nodes beside their counterparts, inside the cores or not.
    """

    nodes: np.ndarray
    relations: np.ndarray
    types: np.ndarray
    anchors: dict[str, np.ndarray]

    @property
    def places(self) -> np.ndarray:
        """(n,) each node's index in the core, or −1."""
        return _places(self.nodes)

    def spread(self, rows: np.ndarray, blank: int = 0) -> np.ndarray:
        """(k, …) for the core → (n, …) with `blank` for the other nodes."""
        return np.concatenate([rows, np.full((1, *rows.shape[1:]), blank, rows.dtype)])[self.places]

    def triples(self, triples: np.ndarray) -> np.ndarray:
        """(f, 3) `with_inverses` of the core, as the graph numbers them; others' relations come last."""
        own = np.tile(self.relations, 2)
        relations = np.append(np.flatnonzero(own), len(own) + np.arange(triples[:, 2].max(initial=0) + 1))
        return np.column_stack([np.flatnonzero(self.nodes)[triples[:, :2]], relations[triples[:, 2]]])


@dataclass(frozen=True, eq=False)
class Core(Split):
    """A split's training links and anchors among the `kept` nodes, which are numbered from 0 again."""

    kept: dict[str, Kept] = field(default_factory=dict)

    def showing(self, shown: Mapping[str, Links]) -> Core:
        """With only these links of each graph."""
        graphs = {name: GraphSplit(each.graph, shown[name], {}) for name, each in self.graphs.items()}
        return replace(self, graphs=graphs)


def training_core(split: Split, anchored: bool) -> Core:
    """The training links among the nodes that have a link or features.

    Args:
        anchored: also keep the nodes that have an anchor to one of those.
    """
    described = {name: _described(each) for name, each in split.graphs.items()}
    kept = {}
    for name, each in split.graphs.items():
        nodes = described[name].copy()
        partners = {other.graph.name: anchors for other, anchors in split.partners(name)}
        for other, anchors in partners.items() if anchored else ():
            nodes[anchors[described[other][anchors[:, 0]], 1]] = True
        nodes |= _is_complete(each, nodes)
        kept[name] = Kept(nodes, _trained_relations(each), each.graph.node_types, partners)
    graphs = {name: _core(each, kept[name]) for name, each in split.graphs.items()}
    alignments = [_among(each, kept[each.left], kept[each.right]) for each in split.alignments]
    alignments = [each for each in alignments if len(each.pairs) or not anchored]
    return Core(graphs, alignments, horizon=split.horizon, kept=kept)


def _described(split: GraphSplit) -> np.ndarray:
    features = split.graph.features
    return split.graph.linked(split.train) | (features is not None and features.any(axis=1))


def _is_complete(split: GraphSplit, nodes: np.ndarray) -> bool:
    """Whether all pairs of `nodes` are linked, so that only the other nodes can give non-links."""
    graph, train = split.graph, split.train
    return graph.relations is None and len(train) >= possible_pairs(graph, train, nodes)


def _trained_relations(split: GraphSplit) -> np.ndarray:
    if split.graph.relations is None or split.train.relation is None:
        return np.ones(0, bool)
    return np.bincount(split.train.relation, minlength=len(split.graph.relations)) > 0


def _core(split: GraphSplit, kept: Kept) -> GraphSplit:
    graph, rows = split.graph, split.history
    if kept.nodes.all() and kept.relations.all():
        return split
    relation = None if rows.relation is None else _places(kept.relations)[rows.relation]
    history = replace(rows, pairs=kept.places[rows.pairs], relation=relation)
    graph = replace(
        graph,
        nodes=graph.nodes[kept.nodes],
        links=history,
        names=None,
        features=None if graph.features is None else graph.features[kept.nodes],
        relations=None if graph.relations is None else graph.relations[kept.relations],
        types=None if graph.types is None else graph.types[kept.nodes],
        side_links={},
        non_links={},
    )
    return GraphSplit(graph, history, {})


def _among(alignment: Alignment, left: Kept, right: Kept) -> Alignment:
    def placed(pairs: np.ndarray) -> np.ndarray:
        pairs = np.column_stack([left.places[pairs[:, 0]], right.places[pairs[:, 1]]])
        return pairs[(pairs >= 0).all(axis=1)]

    known = alignment.pairs[:0] if alignment.non_anchors is None else placed(alignment.non_anchors)
    return Alignment(alignment.left, alignment.right, placed(alignment.pairs), known if len(known) else None)


def _places(kept: np.ndarray) -> np.ndarray:
    return np.where(kept, kept.cumsum() - 1, -1)
