"""Bipartite data as partially aligned graphs."""

import numpy as np
from scipy.sparse import diags_array, triu

from crossnet.data.build import clean_links, make_alignment
from crossnet.data.partite.study import LINKS, Cells, Partite
from crossnet.data.split import GraphSplit, HeldOut, Split, draw_negatives
from crossnet.data.study import Graph, Links
from crossnet.errors import CrossnetError
from crossnet.ops.sparse import top_of_rows

NEIGHBOURS = 20  # a table of similarities would make a complete graph, which has no non-links


def as_graphs(data: Partite, train: Cells, valid: Cells | None = None) -> Split:
    """The links as a graph over both sides, and each side's own graph anchored to its vertices there."""
    if len(data.sides) > 2:
        raise CrossnetError("the GCN presets take two sides; for more, set model=top")
    left = data.sides[0].size
    graphs, alignments = {}, []
    for side, given, first in zip(data.sides, data.graphs(train), (0, left), strict=True):
        near = top_of_rows(given - diags_array(given.diagonal()), max(1, min(NEIGHBOURS, side.size // 4)))
        edges = triu(near.maximum(near.T)).tocoo()
        if 0 < edges.nnz < side.size * (side.size - 1) / 2:
            links = clean_links(np.column_stack(edges.coords), edges.data, where=side.name, notes=[])
            graphs[side.name] = GraphSplit(Graph(side.name, side.nodes, links), links, {})
            alignments.append(make_alignment(side.name, LINKS, np.arange(side.size)[:, None] + [0, first]))

    def pairs(cells: Cells, are_links: bool = True) -> np.ndarray:
        return cells[cells.above(train.threshold) == are_links].index + np.array([0, left])

    # With positives only, a link must beat every unknown cell, so the few known non-links decide nothing.
    valid = valid and valid.links()
    known = Cells.union([train, *([valid] if valid else [])])
    whole = Graph(LINKS, np.concatenate([side.nodes for side in data.sides]), Links(pairs(known)), left=left)
    held_out = {}
    if valid:
        negatives = pairs(valid, are_links=False)
        if not len(negatives):
            negatives = draw_negatives(whole, whole.links.pairs, len(valid), np.random.default_rng(0))
        held_out["valid"] = HeldOut(Links(pairs(valid)), negatives)
    return Split(graphs | {LINKS: GraphSplit(whole, Links(pairs(train)), held_out)}, alignments)
