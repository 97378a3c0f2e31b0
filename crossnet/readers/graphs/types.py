"""Giving a graph's nodes their types: from the node list, or because the links plainly have two modes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crossnet.data.build import name_key, note
from crossnet.data.node_types import MAX_TYPES, two_modes, types_in
from crossnet.data.study import Alignment, Graph
from crossnet.errors import CrossnetError
from crossnet.readers.graphs.reading import Reading
from crossnet.readers.tables.values import Table


def with_given_types(graph: Graph, texts: np.ndarray, table: Table, notes: list[str]) -> Graph:
    """From (n,) `texts`, whose case and spacing do not count. Nodes with a blank are a type of their own."""
    codes, spellings = pd.factorize(texts)
    names, types = np.unique([name_key(each) for each in spellings], return_inverse=True)
    if len(names) > MAX_TYPES:
        raise CrossnetError(
            f"{table.label}: {len(names):,} node types are over the limit of {MAX_TYPES}; "
            f"{table.options.how_to_ignore('type')}"
        )
    if len(names) == 1:
        return replace(graph, type_names=(str(names[0]),))
    note(notes, table.label, "node types, which are suggested only as the links pair them", len(names))
    note(notes, table.label, "nodes without a type", np.count_nonzero(texts == ""))
    return replace(graph, types=types[codes], type_names=tuple(names.tolist()))


def with_two_modes(graph: Graph, tables: Sequence[np.ndarray], reading: Reading) -> Graph:
    """Args: tables, (m, 2) the links as each table lists them. Only the first, not held out, decides."""
    pairs = tables[0]
    if (types := two_modes(pairs[pairs[:, 0] != pairs[:, 1]], graph.size)) is None:
        return graph
    for pairs in tables[1:]:
        for column, (nodes, partners) in enumerate([pairs.T, pairs.T[::-1]]):
            new = types[nodes] == 2
            types[nodes[new]] = np.where(types[partners[new]] == 2, column, 1 - types[partners[new]])
    one, other = (repr(graph.nodes[types == mode][0]) for mode in (0, 1))
    reading.notes.append(
        f"{graph.name}: every link joins a node like {one} to one like {other}, so only such pairs are "
        f"suggested; {reading.options.prefix}columns.type=false allows any"
    )
    # A slash is in no graph's name, so no other graph has a type of these names.
    return replace(graph, types=types, type_names=(f"{graph.name}/sources", f"{graph.name}/targets", ""))


def with_missing_types(graphs: Mapping[str, Graph], alignments: Sequence[Alignment]) -> dict[str, Graph]:
    """A node with neither a type nor a link takes its counterpart's type, or else one by its features."""
    graphs = dict(graphs)
    for each in alignments:
        graphs[each.right] = _typed_like(graphs[each.right], graphs[each.left], each.pairs)
        graphs[each.left] = _typed_like(graphs[each.left], graphs[each.right], each.pairs[:, ::-1])
    return {name: _typed_by_features(graph) for name, graph in graphs.items()}


def _typed_by_features(graph: Graph) -> Graph:
    """By the nearest mean. No link joins the blank type, so its nodes would otherwise get no suggestions."""
    if graph.types is None or graph.features is None or "" not in graph.type_names:
        return graph
    types, described = graph.types.copy(), graph.features.any(axis=1)
    blank, linked = types == graph.type_names.index(""), graph.linked(graph.links)
    if len(kinds := np.unique(types[described & linked])) and not (blank & linked).any():
        means = np.array([graph.features[described & linked & (types == it)].mean(axis=0) for it in kinds])
        distances = np.square(means).sum(axis=1) - 2 * graph.features[blank & described] @ means.T
        types[blank & described] = kinds[distances.argmin(axis=1)]
    return replace(graph, types=types)


def _typed_like(graph: Graph, other: Graph, anchors: np.ndarray) -> Graph:
    if graph.types is None or "" not in graph.type_names:
        return graph
    blank = ((graph.types == graph.type_names.index("")) & ~graph.linked(graph.links))[anchors[:, 1]]
    found = types_in(graph, other, anchors[~blank])[anchors[:, 0]]
    types, usable = graph.types.copy(), blank & (found < len(graph.type_names))
    types[anchors[usable, 1]] = found[usable]
    return replace(graph, types=types)
