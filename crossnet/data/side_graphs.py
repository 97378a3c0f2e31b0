"""A bipartite table as partially aligned graphs, which is how networks take it."""

from dataclasses import replace

import numpy as np
from scipy.sparse import diags_array, triu

from crossnet.data.build import clean_links
from crossnet.data.matrices import side_graph
from crossnet.data.split import GraphSplit, Split
from crossnet.data.study import TABLE, Alignment, Graph
from crossnet.errors import CrossnetError
from crossnet.ops.sparse import top_of_rows

NEIGHBOURS = 20  # a table of similarities would make a complete graph, which has no non-links


def with_side_graphs(split: Split) -> Split:
    """The table's links, all of one weight, and each side's own graph anchored to its nodes there.

    Any other split stays as it is.
    """
    if (table := split.graphs.get(TABLE)) is None or not table.graph.sides:
        return split
    if len(table.graph.sides) > 2:
        raise CrossnetError("the GCN presets take two sides; for more, set model=top")
    whole, graphs, alignments = side_graph(table.graph, table.train), {}, []
    for side in map(table.graph.node_set, (0, 1)):
        given, size = whole[side.nodes][:, side.nodes], len(side.ids)
        near = top_of_rows(given - diags_array(given.diagonal()), max(1, min(NEIGHBOURS, size // 4)))
        edges = triu(near.maximum(near.T)).tocoo()
        if 0 < edges.nnz < size * (size - 1) / 2:
            links = clean_links(np.column_stack(edges.coords), edges.data, where=side.name, notes=[])
            graphs[side.name] = GraphSplit(Graph(side.name, side.ids, links), links, {})
            alignments.append(Alignment(side.name, TABLE, np.column_stack([np.arange(size), side.nodes])))
    history = replace(table.history[table.history.are_positive(table.train)], weight=None, label=None)
    return Split(graphs | {TABLE: GraphSplit(table.graph, history, {})}, alignments, horizon=split.horizon)
