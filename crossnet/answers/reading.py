"""Reading the tables that questions come in: links, queries and lists of nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossnet.answers.names import Directory
from crossnet.console import say
from crossnet.data.links import Links
from crossnet.data.study import Graph
from crossnet.errors import CrossnetError, refuse_unknown
from crossnet.readers.bipartite import values
from crossnet.readers.bipartite.study import TWO_SIDES
from crossnet.readers.tables.header import Layout, Options, missing_column
from crossnet.readers.tables.implied import is_link, with_implied_roles
from crossnet.readers.tables.table import TRIPLES, Source, as_frame, read_table
from crossnet.readers.tables.values import Table

type Columns = Mapping[str, str] | None  # the user's heading for each role
ASKED = -1
PAIRS = Layout(("source", "target"), named=("label",))


@dataclass(frozen=True, eq=False)
class NamedLinks:
    """Attributes: names, (m, k) in the order of a link's tuple, with None for what a query asks."""

    names: np.ndarray
    table: Table | None = None
    source: Any = None

    @property
    def frame(self) -> pd.DataFrame:
        """All the input's columns."""
        assert self.table is not None
        return as_frame(self.table, self.source)

    def find(self, directories: Sequence[Directory]) -> np.ndarray:
        """(m, k) indices, with ASKED for each blank."""
        found = np.full(self.names.shape, ASKED)
        for column, directory in enumerate(directories):
            rows = np.flatnonzero(pd.notna(self.names[:, column]))
            where = lambda place, rows=rows: self.table.where(rows[place]) if self.table else "query"  # noqa: E731
            found[rows, column] = directory.find(self.names[rows, column], where)
        return found

    def labelled(self, graph: Graph, directories: Sequence[Directory]) -> tuple[Links, Links]:
        """The different links and non-links, in the rows whose names are all known. Others are counted."""
        table = self.table
        assert table is not None
        known = np.all([it.has(names) for it, names in zip(directories, self.names.T, strict=True)], axis=0)
        if not known.any():
            self.find(directories)  # which names the first
        if not known.all():
            say(f"pairs: rows with a name that the run does not know, left out: {np.count_nonzero(~known):,}")
        if table.options.columns.get("label") and "label" not in table.roles:
            raise missing_column(table.label, "label", table.headings, table.layout, table.options)
        table = with_implied_roles(table).only(known)
        tuples = NamedLinks(self.names[known], table).find(directories)
        if graph.sides:
            parts = values.read_links(table, tuples, graph.links, remarks := list[str]())
            for remark in remarks:
                say(remark)
        else:
            pairs = tuples[:, :2] if graph.directed else np.sort(tuples)
            rows = Links(pairs, relation=None if graph.relations is None else tuples[:, 2])
            parts = rows[linked := is_link(table)], rows[~linked]
        loops = graph.relations is not None  # only a triple may join a node to itself
        links, non_links = (Links.union([it[loops | (it.pairs[:, 0] != it.pairs[:, 1])]]) for it in parts)
        if not links:
            raise CrossnetError(
                "pairs: no row is a link between known nodes, so there is nothing to evaluate"
            )
        return links, non_links.without(links)


def read_links(graph: Graph, rows: Any, columns: Columns, header: bool | None) -> NamedLinks:
    """A table with a column for each of the graph's roles. Its other columns and its order are kept."""
    layouts = list(map(values.table_layout, _spellings(graph)))
    layouts = layouts or [PAIRS if graph.relations is None else TRIPLES]
    source = _as_table("pairs", rows, layouts[0].ids)
    table = read_table(source, layouts, _options(layouts, columns, header), [], label="pairs")
    return NamedLinks(_names(graph, table, False), table, source)


def read_queries(graph: Graph, rows: Any, columns: Columns, header: bool | None) -> NamedLinks:
    """A table of all roles but one; or of all three of a triple, with a blank or ? in each row."""
    if graph.kind == "graphs":
        raise CrossnetError("queries: this graph has no relations; give node, nodes or pairs")
    spellings, triples = _spellings(graph) or [TRIPLES.ids], graph.relations is not None
    advice = "; head two columns with their roles, or write ? for what is asked"
    layouts = [replace(TRIPLES, advice=advice)] if triples else []
    layouts += [Layout(some) for roles in spellings for some in combinations(roles, len(roles) - 1)]
    source, options = _as_table("queries", rows, layouts[0].ids), _options(layouts, columns, header)
    # A stray header over triples is harmless: it asks for nothing, and so is refused below.
    table = read_table(source, layouts, options, [], label="queries", trust_first_row=triples)
    for role in {role for roles in spellings for role in roles} - set(table.layout.ids):
        if not triples and options.find(role, table.headings):
            raise CrossnetError(
                f"{table.label}: a query leaves one side out; to score whole links, give pairs"
            )
        # Or a misspelt heading would turn triples into queries.
        others = [table.headings[position].casefold() for position in table.rest]
        if triples and (options.columns.get(role) or get_close_matches(role, others, cutoff=0.75)):
            raise missing_column(table.label, role, table.headings, TRIPLES, options)
    names = _names(graph, table, triples)
    if (bad := np.flatnonzero((asked := pd.isna(names).sum(axis=1)) != 1)).size:
        raise CrossnetError(
            f"{table.where(bad[0])}: a query gives two of head, relation and tail, and leaves the third "
            f"blank or ?; this row gives {3 - asked[bad[0]]}"
        )
    return NamedLinks(names, table)


def one_query(graph: Graph, triple: Mapping[str, str | int | None]) -> NamedLinks:
    """From a head, a relation and a tail, one of them None or ?."""
    names = [None if triple[role] in (None, "?") else str(triple[role]) for role in graph.roles]
    if names.count(None) != 1:
        raise CrossnetError("on a knowledge graph, give two of head, relation and tail; or queries; or pairs")
    return NamedLinks(np.array([names], object))


def read_names(source: Path | str, header: bool | None = None) -> list[str]:
    """Read a list of nodes, one to a line, under the heading `node` or under none."""
    # A stray heading is harmless here: it is reported as an unknown node.
    layout = Layout(("name of a node" if header is False else "node",), is_list=True)
    table = read_table(source, [layout], Options(header=header, prefix=""), [], trust_first_row=True)
    if not table.headed and table.rest:
        raise CrossnetError(f"{table.where(0)}: expected one column, or a column headed 'node'")
    return table.ids(*layout.ids).as_text()[:, 0].tolist()


def _spellings(graph: Graph) -> list[tuple[str, ...]]:
    """What a table's sides may be headed. Two answer to left and right, whatever else they are called."""
    return [graph.roles, *[TWO_SIDES] * (len(graph.sides) == 2)] if graph.sides else []


def _names(graph: Graph, table: Table, blanks: bool) -> np.ndarray:
    roles = graph.roles if set(table.layout.ids) <= set(graph.roles) else TWO_SIDES
    names = np.full((len(table), len(roles)), None, object)
    for role in table.layout.ids:
        names[:, roles.index(role)] = table.ids(role, may_be_blank=blanks).as_text()[:, 0]
    return np.where((names == "") | (names == "?"), None, names) if blanks else names  # type: ignore[call-overload]


def _as_table(key: str, rows: Any, roles: tuple[str, ...]) -> Source:
    if isinstance(rows, str | Path | pd.DataFrame):
        return rows
    rows = list(rows)
    if not all(isinstance(row, tuple | list | np.ndarray) and len(row) == len(roles) for row in rows):
        raise CrossnetError(f"{key}: expected a file, a data frame, or a list of ({', '.join(roles)})")
    return pd.DataFrame(rows, columns=list(roles), dtype=object)


def _options(layouts: Sequence[Layout], columns: Columns, header: bool | None) -> Options:
    mapped = {role: heading for role, heading in (columns or {}).items() if heading is not None}
    refuse_unknown("columns", mapped, dict.fromkeys(role for layout in layouts for role in layout.roles))
    return Options(mapped, header, prefix="")
