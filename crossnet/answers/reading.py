"""Reading the tables that questions come in: pairs, triples, queries and lists of nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from crossnet.data.tables.header import Layout, Options, missing_column
from crossnet.data.tables.implied import is_link, with_implied_roles
from crossnet.data.tables.table import TRIPLES, Source, as_frame, read_table
from crossnet.data.tables.values import Table
from crossnet.errors import CrossnetError, refuse_unknown

PAIRS = Layout(("source", "target"), named=("label",))


@dataclass(frozen=True, eq=False)
class PairTable:
    """Pairs of ids to score. `frame` has all the input's columns; `where(i)` names row i for a message."""

    frame: pd.DataFrame
    source: np.ndarray
    target: np.ndarray
    where: Callable[[int], str]
    table: Table

    def is_link(self) -> np.ndarray:
        """(m,) False where a row is labelled 0. Labels are checked only here, so scoring takes any."""
        return _is_link(self.table)


@dataclass(frozen=True, eq=False)
class TripleTable:
    """Triples to score or complete, like a PairTable. The cell that a query asks for is None."""

    frame: pd.DataFrame
    head: np.ndarray
    relation: np.ndarray
    tail: np.ndarray
    where: Callable[[int], str]
    table: Table | None = None

    def is_link(self) -> np.ndarray:
        return np.ones(len(self.head), bool) if self.table is None else _is_link(self.table)


def read_pairs(
    source: Source, columns: Mapping[str, str] | None = None, header: bool | None = None
) -> PairTable:
    """Read a table of `source` and `target` ids, keeping its other columns and its order."""
    table = read_table(source, [PAIRS], _options(PAIRS, columns, header), [], label="pairs")
    ids = table.ids(*PAIRS.ids).as_text()
    return PairTable(as_frame(table, source), ids[:, 0], ids[:, 1], table.where, table)


def read_triples(
    source: Source, columns: Mapping[str, str | int] | None = None, header: bool | None = None
) -> TripleTable:
    """Read a table of `head`, `relation` and `tail`, keeping its other columns and its order."""
    table = read_table(source, [TRIPLES], _options(TRIPLES, columns, header), [], label="triples")
    head, relation, tail = table.ids(*TRIPLES.ids).as_text().T
    return TripleTable(as_frame(table, source), head, relation, tail, table.where, table)


def read_queries(
    source: Source, columns: Mapping[str, str | int] | None = None, header: bool | None = None
) -> TripleTable:
    """Read a table of two of `head`, `relation` and `tail`, or of all three with a blank or ? in each row."""
    options = _options(TRIPLES, columns, header)
    layouts = [replace(TRIPLES, advice="; head two columns with their roles, or write ? for what is asked")]
    layouts += [Layout(two) for two in combinations(TRIPLES.ids, 2)]
    # A stray header is harmless here: it asks for nothing, and so is refused below.
    table = read_table(source, layouts, options, [], label="queries", trust_first_row=True)
    given = table.layout.ids
    cells = np.full((len(table), 3), None, object)
    cells[:, np.isin(TRIPLES.ids, given)] = table.ids(*given, may_be_blank=True).as_text()
    cells[(cells == "") | (cells == "?")] = None
    for role in set(TRIPLES.ids) - set(given):
        # Or a misspelt heading would turn triples into queries.
        others = [table.headings[position].casefold() for position in table.rest]
        if options.columns.get(role) or get_close_matches(role, others, cutoff=0.75):
            raise missing_column(table.label, role, table.headings, TRIPLES, options)
    asked = (cells == None).sum(axis=1)  # noqa: E711 (compares each cell)
    if (bad := np.flatnonzero(asked != 1)).size:
        raise CrossnetError(
            f"{table.where(bad[0])}: a query gives two of head, relation and tail, and leaves the third "
            f"blank or ?; this row gives {3 - asked[bad[0]]}"
        )
    head, relation, tail = cells.T
    return TripleTable(as_frame(table, source), head, relation, tail, table.where)


def read_names(source: Path | str, header: bool | None = None) -> list[str]:
    """Read a list of nodes, one to a line, under the heading `node` or under none."""
    # A stray heading is harmless here: it is reported as an unknown node.
    layout = Layout(("name of a node" if header is False else "node",), is_list=True)
    table = read_table(source, [layout], Options(header=header, prefix=""), [], trust_first_row=True)
    if not table.headed and table.rest:
        raise CrossnetError(f"{table.where(0)}: expected one column, or a column headed 'node'")
    return table.ids(*layout.ids).as_text()[:, 0].tolist()


def _is_link(table: Table) -> np.ndarray:
    if table.options.columns.get("label") and "label" not in table.roles:
        raise missing_column(table.label, "label", table.headings, table.layout, table.options)
    return is_link(with_implied_roles(table))


def _options(layout: Layout, columns: Mapping[str, str | int] | None, header: bool | None) -> Options:
    mapped = {role: heading for role, heading in (columns or {}).items() if heading is not None}
    refuse_unknown("columns", mapped, layout.roles)
    return Options(mapped, header, prefix="")
