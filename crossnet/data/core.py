"""The nodes and relations that training knows something about.

Models are built on these alone, so that a name which only a held-out link has changes nothing in training.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from crossnet.data.split import GraphSplit, Split
from crossnet.data.study import Alignment


@dataclass(frozen=True, eq=False)
class Kept:
    """Which of a graph's (n,) nodes and (r,) relations are in its core.

    Attributes:
        anchors: for each aligned graph, (a, 2) its nodes beside their counterparts, inside the cores or not.
    """

    nodes: np.ndarray
    relations: np.ndarray
    anchors: dict[str, np.ndarray]

    @property
    def places(self) -> np.ndarray:
        """(n,) each node's index in the core, or −1."""
        return _places(self.nodes)

    @property
    def ways(self) -> np.ndarray:
        """(2r,) the same mask for the relations, and then for their inverses."""
        return np.tile(self.relations, 2)

    def facts(self, facts: np.ndarray) -> np.ndarray:
        """(f, 3) heads, ways and tails of the core, as the graph numbers them; others' ways come last."""
        others = len(self.ways) + np.arange(facts[:, 1].max(initial=0) + 1)
        nodes, ways = np.flatnonzero(self.nodes), np.append(np.flatnonzero(self.ways), others)
        return np.column_stack([nodes[facts[:, 0]], ways[facts[:, 1]], nodes[facts[:, 2]]])


def spread(rows: Tensor, kept: np.ndarray) -> Tensor:
    """(k, …) → (n, …) with the `rows` where the (n,) mask `kept` is true, and zeros elsewhere."""
    if kept.all():
        return rows
    whole = rows.new_zeros(len(kept), *rows.shape[1:])
    whole[np.flatnonzero(kept)] = rows
    return whole


def training_core(split: Split, anchored: bool) -> tuple[Split, dict[str, Kept]]:
    """The training links among the nodes that have a link or features.

    Args:
        anchored: also keep the nodes that have an anchor to one of those.
    """
    described = {}
    for name, each in split.graphs.items():
        graph = each.graph
        described[name] = graph.linked(each.train) | (
            graph.features is not None and graph.features.any(axis=1)
        )
    kept = {}
    for name, each in split.graphs.items():
        nodes = described[name].copy()
        partners = {other.graph.name: anchors for other, anchors in split.partners(name)}
        for other, anchors in partners.items() if anchored else ():
            nodes[anchors[described[other][anchors[:, 0]], 1]] = True
        kept[name] = Kept(nodes | _is_complete(each, nodes), _trained_relations(each), partners)
    graphs = {name: _core(each, kept[name]) for name, each in split.graphs.items()}
    alignments = [_among(each, kept[each.left], kept[each.right]) for each in split.alignments]
    return Split(graphs, [each for each in alignments if len(each.pairs) or not anchored]), kept


def _is_complete(split: GraphSplit, nodes: np.ndarray) -> bool:
    """Whether all pairs of `nodes` are linked, so that only the other nodes can give non-links."""
    graph, count = split.graph, int(nodes.sum())
    pairs = count * (count - 1) // (1 if graph.directed else 2)
    if graph.left is not None:
        pairs = int(nodes[: graph.left].sum() * nodes[graph.left :].sum())
    return graph.relations is None and len(split.train) >= pairs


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
        left=None if graph.left is None else int(kept.nodes[: graph.left].sum()),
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
