"""From each graph's tables to a study. Folders and objects in memory both end here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pyarrow as pa

from crossnet.data.build import clean_links, clean_triples, graph_of_parts, name_key, note
from crossnet.data.groups import co_membership
from crossnet.data.links import Links, is_among
from crossnet.data.study import Graph, Study
from crossnet.errors import CrossnetError, refuse_unknown, unknown
from crossnet.readers.graphs import nodes as node_tables
from crossnet.readers.graphs.anchors import AnchorSource, read_alignments
from crossnet.readers.graphs.reading import FEATURES, LINKS, MEMBERS, NODES, TRIPLES, Reading
from crossnet.readers.graphs.types import with_given_types, with_missing_types, with_two_modes
from crossnet.readers.tables.implied import is_link
from crossnet.readers.tables.table import Source
from crossnet.readers.tables.values import Ids, Table

MAIN_TABLES = ("edges", "members", "train")  # a graph has exactly one of these
TABLES = (*MAIN_TABLES, "valid", "test", "nodes", "features")
UNIX_TIME = 1e8  # 1973; a column with nothing smaller is unlikely to hold weights


@dataclass(frozen=True, eq=False)
class GraphSource:
    """One graph's tables, under the names in TABLES.

    Attributes:
        directed, order: the direction and the order of nodes in the object that the tables came from.
    """

    tables: dict[str, Source]
    directed: bool = False
    order: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class _Rows:
    """A table of links, triples or memberships, with its nodes and any relations picked out."""

    table: Table
    ids: Ids
    relations: Ids | None = None


def assemble(
    name: str,
    sources: Mapping[str, GraphSource],
    anchors: Sequence[AnchorSource],
    reading: Reading,
    align: str | None,
    directed: bool | Sequence[str] | None,
) -> Study:
    """Read every table and apply every rule. With `directed=None`, each source speaks for itself."""
    prefix = reading.options.prefix
    if align not in (None, "files", "names"):
        raise unknown(f"{prefix}align", str(align), ("files", "names"))
    _check_names(list(sources))
    is_directed = _directed_graphs(directed, sources, prefix)
    graphs, headings = {}, {}
    for graph in sorted(sources):
        graphs[graph], headings[graph] = _graph(graph, sources[graph].tables, graph in is_directed, reading)
    _compare(graphs, headings, reading.notes)
    alignments = read_alignments(anchors, graphs, reading, by_names=align == "names")
    reading.refuse_unused_columns()
    return Study(name, with_missing_types(graphs, alignments), alignments, reading.notes)


def _check_names(names: list[str]) -> None:
    for name in names:
        if name.casefold() == "overall" or not re.fullmatch(r"[^/\\\n]*[^/\\\s][^/\\\n]*", name):
            raise CrossnetError(
                f"a graph cannot be called {name!r}, as metrics are test/<graph>/auc; rename it"
            )
    for a, b in combinations(names, 2):
        if name_key(a) == name_key(b):
            raise CrossnetError(f"the graphs {a!r} and {b!r} differ only in case or spacing; rename one")


def _directed_graphs(
    directed: bool | Sequence[str] | None, sources: Mapping[str, GraphSource], prefix: str
) -> set[str]:
    if directed is None:
        return {name for name, source in sources.items() if source.directed}
    if isinstance(directed, bool | np.bool_):
        return set(sources) if directed else set()
    try:
        names = {str(directed)} if isinstance(directed, str | int | float) else set(map(str, directed))
    except TypeError:
        raise CrossnetError(
            f"{prefix}directed: expected true, false or a list of graphs, not {type(directed).__name__}"
        ) from None
    refuse_unknown(f"{prefix}directed", names, sorted(sources))
    return names


def _graph(
    name: str, tables: Mapping[str, Source], directed: bool, reading: Reading
) -> tuple[Graph, list[str] | None]:
    """The graph, and the headings of its features."""
    notes, main = reading.notes, _main_table(name, tables)
    parts = {main: _read_rows(name, main, tables[main], reading, None)}
    for part in ("valid", "test"):
        if part in tables:
            parts[part] = _read_rows(name, part, tables[part], reading, parts[main].ids.distinct)
    linked = node_tables.sorted_union([rows.ids.distinct for rows in parts.values()])
    lists = {}
    for kind, layout in (("nodes", NODES), ("features", FEATURES)):
        if kind in tables:
            table = reading.table(tables[kind], [layout], f"{name} {kind}", linked)
            lists[kind] = _Rows(table, table.ids("node"))
            node_tables.check_node_table(table, lists[kind].ids, linked)
    listed = [rows.ids.distinct for rows in lists.values()]
    for part in parts.keys() - {main}:
        known = pa.concat_arrays([parts[main].ids.distinct, *listed])
        node_tables.refuse_near_matches(parts[part].table, parts[part].ids, known)
    nodes = node_tables.sorted_union([linked, *listed]) if listed else linked
    node_tables.note_lookalikes(nodes, name, notes)

    relations = _relations(name, parts, notes) if reading.triples else None
    directed |= relations is not None
    links, denied = {}, {}
    for part, labelled in parts.items():
        links[part], denied[part] = _labelled(labelled, nodes, relations, directed, notes)
    graph = graph_of_parts(name, nodes.to_numpy(zero_copy_only=False), links, denied, directed, notes)
    isolated = np.count_nonzero(~graph.linked(graph.links))
    note(notes, name, f"nodes without a {'training ' * (main == 'train')}link, kept", isolated)
    if relations is not None:
        graph = replace(graph, relations=relations.to_numpy(zero_copy_only=False))

    texts = {}
    if rows := lists.get("nodes"):
        note(notes, rows.table.label, "nodes found only in other tables, added", len(nodes) - len(listed[0]))
        texts = node_tables.read_texts(rows.table, rows.ids, nodes, notes)
        graph = replace(graph, names=texts.get("name"))
    if "type" in texts:
        graph = with_given_types(graph, texts["type"], lists["nodes"].table, notes)
    elif parts[main].table.layout is LINKS and reading.options.columns.get("type") is not False:
        rows_of = [each.ids.positions_in(nodes)[is_link(each.table)] for each in parts.values()]
        graph = with_two_modes(graph, rows_of, reading)
    if rows := lists.get("features"):
        graph = replace(graph, features=node_tables.read_features(rows.table, rows.ids, nodes, notes))
        return graph, node_tables.feature_headings(rows.table)
    return graph, None


def _main_table(name: str, tables: Mapping[str, Source]) -> str:
    main = [kind for kind in MAIN_TABLES if kind in tables]
    if len(main) != 1:
        found = " and ".join(main) or "none"
        raise CrossnetError(f"{name}: a graph takes one table of edges, members or train, but has {found}")
    if main != ["train"] and (held_out := sorted(tables.keys() & {"valid", "test"})):
        raise CrossnetError(f"{name}: {held_out[0]} needs a table called train in place of {main[0]}")
    return main[0]


def _read_rows(graph: str, kind: str, source: Source, reading: Reading, known: pa.Array | None) -> _Rows:
    table = reading.links(source, kind, f"{graph} {kind}", known)
    ends = {MEMBERS: ("member",), TRIPLES: ("head", "tail")}.get(table.layout, table.layout.ids)
    return _Rows(table, table.ids(*ends), table.ids("relation") if table.layout is TRIPLES else None)


def _relations(name: str, parts: dict[str, _Rows], notes: list[str]) -> pa.Array:
    used = {part: rows.relations.distinct for part, rows in parts.items() if rows.relations}
    relations = node_tables.sorted_union(list(used.values()))
    node_tables.note_lookalikes(relations, f"{name} relations", notes)
    if "train" in used:
        untrained = len(relations) - len(used["train"])
        note(notes, parts["train"].table.label, "relations found only in other tables, added", untrained)
    return relations


def _labelled(
    rows: _Rows, nodes: pa.Array, relations: pa.Array | None, directed: bool, notes: list[str]
) -> tuple[Links, Links]:
    """A table's links, and its non-links."""
    table, linked = rows.table, is_link(rows.table)
    relation = rows.relations.positions_in(relations)[:, 0] if rows.relations else None
    listed = Links(rows.ids.positions_in(nodes), relation=relation)
    if linked.all():
        return _links(table, listed, directed, notes), Links(np.empty((0, 2), np.int64))
    if not linked.any():
        raise CrossnetError(f"{table.label}: no row is labelled 1; {table.options.how_to_ignore('label')}")
    links = _links(table.only(linked), listed[linked], directed, notes)
    if relation is None:
        listed = Links(listed.pairs if directed else np.sort(listed.pairs, axis=1))
    # With times, a pair may be no link at first, and become one.
    if links.time is None and (clash := ~linked & is_among(listed.keys, links.keys)).any():
        advice = "" if directed else f", or give {table.options.prefix}directed=true if direction matters"
        problem = f"contradicts a row that links the same pair; delete one of them{advice}"
        raise table.bad_cell(table.roles["label"], clash, problem)
    note(notes, table.label, "rows labelled 0, read as non-links", np.count_nonzero(~linked))
    is_loop = (listed.pairs[:, 0] == listed.pairs[:, 1]) & (relation is None)
    return links, Links.union([listed[~linked & ~is_loop]])


def _links(table: Table, listed: Links, directed: bool, notes: list[str]) -> Links:
    """Args: listed, the nodes and the relation in each row of `table`."""
    prefix, indices, time = table.options.prefix, listed.pairs, table.times()
    if listed.relation is not None:
        links = clean_triples(indices, listed.relation, time, where=table.label, notes=notes)
    elif table.layout is MEMBERS:
        if directed:
            raise CrossnetError(f"{table.label}: co-memberships have no direction; change {prefix}directed")
        groups = table.ids("group").codes[:, 0]
        links = co_membership(groups, indices[:, 0], time, where=table.label, notes=notes)
    else:
        weight = table.numbers_under("weight")
        by_default = not table.headed and time is None and "weight" not in table.options.columns
        if by_default and weight is not None and weight.min() >= UNIX_TIME:
            raise CrossnetError(
                f"{table.label}: column 3 looks like times; give {prefix}columns.time=3 or columns.weight=3"
            )
        links = clean_links(indices, weight, time, directed=directed, where=table.label, notes=notes)
    if not len(links):
        reasons = [line.removeprefix(f"{table.label}: ") for line in notes if line.startswith(table.label)]
        raise CrossnetError(f"{table.label}: no link is left ({'; '.join(reasons)})")
    return links


def _compare(graphs: dict[str, Graph], headings: dict[str, list[str] | None], notes: list[str]) -> None:
    """Check that times, and features of one width, mean the same in every graph."""
    for a, b in combinations(graphs.values(), 2):
        if (one := a.links.time) is not None and (other := b.links.time) is not None:
            if one.dtype != other.dtype:
                raise CrossnetError(f"{a.name} and {b.name}: one has dates as times, and one has numbers")
            if one.max() < other.min() or other.max() < one.min():
                notes.append(f"{a.name} and {b.name}: their times do not overlap; are they in the same unit?")
        if a.features is not None and b.features is not None and a.features.shape[1] == b.features.shape[1]:
            in_a, in_b = (sorted(map(name_key, headings[graph.name] or [])) for graph in (a, b))
            if in_a != in_b:
                notes.append(f"{a.name} and {b.name}: as many feature columns, but under other headings")
