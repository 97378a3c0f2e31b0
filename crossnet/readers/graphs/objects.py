"""Data frames, sparse matrices, NetworkX graphs and DGLGraphs as a study.

Each becomes the tables that a folder would hold. NetworkX and DGL are known by their methods, so that
neither is imported.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crossnet.data.study import Study
from crossnet.errors import CrossnetError, refuse_unknown
from crossnet.readers.graphs import frames
from crossnet.readers.graphs.anchors import AnchorSource
from crossnet.readers.graphs.assemble import MAIN_TABLES, TABLES, GraphSource, assemble
from crossnet.readers.graphs.folder import anchors_at, graph_at, name_of
from crossnet.readers.graphs.reading import Reading
from crossnet.readers.tables.implied import HEADINGS
from crossnet.readers.tables.table import Source
from crossnet.readers.tables.text import cell_text


def make_study(
    graphs: Any,
    alignments: Any = None,
    *,
    features: Any = None,
    nodes: Any = None,
    align: str = "files",
    directed: bool | Sequence[str] | None = None,
    triples: bool | None = None,
    columns: Mapping[str, str | int | None] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    name: str = "graphs",
) -> Study:
    """Make a study from one graph, or from a mapping of names to graphs. See docs/data.md.

    Args:
        graphs: a graph is a path, a data frame, a SciPy sparse matrix, a NetworkX graph, a DGLGraph, or a
            mapping of tables such as {"train": frame, "test": frame}.
        alignments: a table headed by two graphs' names, a list of such tables, or a mapping from
            (a, b) to a table or a list of pairs.
        features, nodes: a table for each graph, by name; with one graph, just the table.
        directed: by default, only NetworkX's directed graphs are. Triples always are.
        triples: whether links have relations; by default, the headings or `columns` say.
    """
    reading = Reading(columns, header, encoding, decimal, prefix="", triples=triples)
    if not isinstance(graphs, Mapping) or graphs.keys() & MAIN_TABLES:
        graphs = {name_of(Path(graphs)) if isinstance(graphs, Path | str) else "graph": graphs}
    if not graphs:
        raise CrossnetError("graphs: expected at least one graph")
    sources = {str(key): graph_source(graph, str(key), reading.notes) for key, graph in graphs.items()}
    for kind, given in (("features", features), ("nodes", nodes)):
        for graph, table in _by_graph(given, kind, list(sources)).items():
            sources[graph].tables[kind] = table
    for graph, source in sources.items():
        for kind in source.tables.keys() & {"features", "nodes"}:
            source.tables[kind] = _node_table(kind, f"{graph} {kind}", source, reading)
    return assemble(name, sources, _anchors(alignments, sorted(sources)), reading, align, directed)


def graph_source(graph: Any, name: str, notes: list[str]) -> GraphSource:
    if isinstance(graph, Path | str):
        return graph_at(Path(graph).expanduser(), notes)
    if isinstance(graph, pd.DataFrame):
        return GraphSource({"edges": graph})
    if isinstance(graph, Mapping):
        return _from_tables(graph, name, notes)
    if sparse.issparse(graph):
        return _from_matrix(graph, name)
    if hasattr(graph, "edata"):
        return _from_dgl(graph, name)
    if hasattr(graph, "is_directed") and hasattr(graph, "adj"):
        return _from_networkx(graph, name)
    raise CrossnetError(
        f"{name}: expected a path, a data frame, a SciPy sparse matrix, a NetworkX graph or a DGLGraph, "
        f"not {type(graph).__name__}"
    )


def _from_tables(given: Mapping[str, Any], name: str, notes: list[str]) -> GraphSource:
    tables: dict[str, Source] = {}
    directed, order = False, None
    refuse_unknown(f"the tables of {name}", given, TABLES)
    for kind, table in given.items():
        if kind in ("features", "nodes") or isinstance(table, Path | str | None):
            tables[kind] = table
            continue
        part = graph_source(table, f"{name} {kind}", notes)
        tables[kind] = part.tables.pop("edges")
        if kind in MAIN_TABLES:
            tables, directed, order = part.tables | tables, part.directed, part.order
    return GraphSource({kind: table for kind, table in tables.items() if table is not None}, directed, order)


def _from_matrix(matrix: Any, name: str) -> GraphSource:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise CrossnetError(f"{name}: an adjacency matrix must be square, not {matrix.shape}")
    edges = frames.stored_entries(matrix, ["source", "target", "weight"], name)
    return _numbered(edges.drop(columns="weight") if (edges["weight"] == 1).all() else edges, matrix.shape[0])


def _from_dgl(graph: Any, name: str) -> GraphSource:
    if not graph.is_homogeneous:
        raise CrossnetError(f"{name}: the DGLGraph has several node or edge types; use dgl.to_homogeneous")
    source, target = (frames.as_array(ends, name) for ends in graph.edges())
    edges = pd.DataFrame({"source": source, "target": target})
    if "weight" in graph.edata:
        weight = frames.as_array(graph.edata["weight"], name).reshape(-1)
        if len(weight) != len(edges):
            raise CrossnetError(f"{name}: edata['weight'] must hold one number for each edge")
        edges["weight"] = weight
    numbered = _numbered(edges, graph.num_nodes())
    if "feat" in graph.ndata:
        numbered.tables["features"] = graph.ndata["feat"]
    return numbered


def _from_networkx(graph: Any, name: str) -> GraphSource:
    ids = {node: cell_text(node).strip() for node in graph.nodes}
    if len(set(ids.values())) < len(ids):
        raise CrossnetError(f"{name}: two nodes are the same as text, as 1 and '1' are; relabel one")
    rows = list(graph.edges(data=True))
    edges = pd.DataFrame([(ids[a], ids[b]) for a, b, _ in rows], columns=["source", "target"])
    if any("relation" in data for *_, data in rows) and graph.is_directed() and graph.is_multigraph():
        edges = edges.set_axis(["head", "tail"], axis=1)
        edges["relation"] = [data.get("relation") for *_, data in rows]
    for role, default in {"weight": 1, **dict.fromkeys(HEADINGS["time"] + HEADINGS["label"])}.items():
        if any(role in data for *_, data in rows):
            edges[role] = [data.get(role, default) for *_, data in rows]
    order = np.array(list(ids.values()), object)
    nodes = frames.node_list(order)
    if any(types := [cell_text(data.get("type", "")) for _, data in graph.nodes(data=True)]):
        nodes["type"] = types
    return GraphSource({"edges": edges, "nodes": nodes}, graph.is_directed(), order)


def _numbered(edges: pd.DataFrame, size: int) -> GraphSource:
    order = np.arange(size)
    return GraphSource({"edges": edges, "nodes": frames.node_list(order)}, order=order)


def _by_graph(given: Any, setting: str, names: list[str]) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        if len(names) > 1:
            raise CrossnetError(f"{setting}: with several graphs, give a mapping from graph names to tables")
        return {names[0]: given}
    refuse_unknown(setting, given, names)
    return {str(name): table for name, table in given.items()}


def _node_table(kind: str, label: str, source: GraphSource, reading: Reading) -> Source:
    """A list of ids, an array with a row for each node, or a frame indexed by id, as a table."""
    table = source.tables[kind]
    if kind == "features":
        table = frames.series_as_frame(table)
    if isinstance(table, Path | str):
        return table
    if isinstance(table, pd.DataFrame):
        if reading.options.find("node", frames.headings_of(table)) or isinstance(table.index, pd.RangeIndex):
            return table
        return frames.with_index_as_nodes(table)
    if kind == "nodes":
        return frames.node_list(frames.as_ids(table, label))
    rows = frames.as_rows(table, label)
    if source.order is None or len(rows) != len(source.order):
        raise CrossnetError(
            f"{label}: an array needs one row for each node of a matrix or graph object; "
            "otherwise give a data frame with a node column"
        )
    return rows.set_axis(pd.Index(source.order, name="node"))


def _anchors(alignments: Any, names: list[str]) -> list[AnchorSource]:
    if alignments is None:
        return []
    if not isinstance(alignments, Mapping):
        tables = alignments if isinstance(alignments, list | tuple) else [alignments]
        return [anchors_at(Path(t), names) if isinstance(t, Path | str) else AnchorSource(t) for t in tables]
    sources = []
    for key, table in alignments.items():
        if not isinstance(key, tuple) or len(key) != 2 or key[0] == key[1]:
            raise CrossnetError(f"alignments: a key is the names of two graphs, not {key!r}")
        pair = (str(key[0]), str(key[1]))
        refuse_unknown("alignments", pair, names)
        is_table = isinstance(table, Path | str | pd.DataFrame)
        sources.append(AnchorSource(table if is_table else _listed_pairs(table, pair), pair))
    return sources


def _listed_pairs(given: Any, graphs: tuple[str, str]) -> pd.DataFrame:
    if hasattr(given, "shape"):
        given = np.atleast_1d(frames.as_array(given, "alignments"))
    rows = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(row, tuple | list | np.ndarray) and len(row) == 2 for row in rows):
        raise CrossnetError(f"alignments: expected a list of pairs for {graphs!r}")
    return pd.DataFrame([[cell_text(node) for node in row] for row in rows], columns=list(graphs))
