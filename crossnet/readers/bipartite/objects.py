"""Data frames, arrays, sparse matrices and graph objects as bipartite data."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from crossnet.data.study import TABLE, Study
from crossnet.errors import CrossnetError, refuse_unknown
from crossnet.readers.bipartite.assemble import PARTS, ROLES, assemble
from crossnet.readers.bipartite.sides import EDGES, LAYOUTS
from crossnet.readers.bipartite.study import TWO_SIDES
from crossnet.readers.bipartite.values import Values
from crossnet.readers.graphs import frames
from crossnet.readers.graphs.objects import graph_source
from crossnet.readers.graphs.reading import Reading
from crossnet.readers.tables.table import Source


def make_bipartite(
    links: Any,
    sides: Mapping[str, Mapping[str, Any] | None] | Sequence[str] | None = None,
    *,
    values: Values = "links",
    one_set: bool | None = None,
    neighbours: int = 20,
    tfidf: bool | None = None,
    columns: Mapping[str, str | int | None] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    name: str = "bipartite",
) -> Study:
    """Make bipartite data, or data of more sides. See docs/bipartite.md.

    Args:
        links: a table; a SciPy matrix, whose stored entries are the labelled ones; an array with NaN for
            unknown pairs; or a mapping such as {"train": frame, "test": frame}.
        sides: for each side in order, its tables under "edges", "features", "similarity" and "nodes", or
            None; or only the sides' names. A side called left or right needs no partner here. Arrays number
            their nodes from 0.
        values: whether values other than 0 and 1 are the strengths of "links", or "ratings" to predict.
    """
    refuse_unknown("values", [str(values)], get_args(Values))
    if not isinstance(neighbours, int | np.integer) or neighbours < 1:
        raise CrossnetError(f"neighbours: expected a whole number from 1, got {neighbours!r}")
    given = _by_side(sides)
    reading = Reading(columns, header, encoding, decimal, prefix="", roles=(*given, *ROLES))
    parts = dict(links) if isinstance(links, Mapping) else {TABLE: links}
    refuse_unknown("links", parts, PARTS)
    tables = {
        side: {kind: _side_table(kind, table, f"{side} {kind}", reading) for kind, table in each.items()}
        for side, each in given.items()
    }
    for part, table in parts.items():
        if isinstance(table, np.ndarray) and table.ndim == len(given) and _lists_ids(table):
            raise CrossnetError(
                f"{part}: an array holds a value for every pair, and this one looks like a list of ids; "
                f"give a data frame headed {', '.join(given)} or, if these are values, an array of floats"
            )
        if isinstance(table, np.ndarray) or sparse.issparse(table):
            parts[part] = frames.stored_entries(table, [*given, "value"], part)
            for side, size in zip(given, table.shape, strict=True):
                tables[side].setdefault("nodes", frames.node_list(np.arange(size)))
    return assemble(name, parts, tables, reading, one_set, neighbours, tfidf, values)


def _by_side(sides: Any) -> dict[str, dict[str, Any]]:
    """Every side in order, with the tables that it was given."""
    if sides is None:
        sides = TWO_SIDES
    if not isinstance(sides, Mapping):
        if not isinstance(sides, Iterable) or getattr(sides, "ndim", 1) != 1:
            raise CrossnetError("sides: expected the sides' names, or a mapping from them to their tables")
        sides = dict.fromkeys(map(str, sides))
    given = {}
    for side, tables in sides.items():
        if not isinstance(tables, Mapping | None):
            raise CrossnetError(f"sides: expected tables by kind for {side}, such as {{'features': frame}}")
        refuse_unknown(f"the tables of {side}", tables or (), LAYOUTS)
        given[str(side)] = {kind: table for kind, table in (tables or {}).items() if table is not None}
    return {side: given.get(side, {}) for side in TWO_SIDES} if given.keys() <= set(TWO_SIDES) else given


def _side_table(kind: str, table: Any, label: str, reading: Reading) -> Source:
    if isinstance(table, Path | str):
        return table
    if kind == "edges":
        return graph_source(table, label, reading.notes).tables["edges"]
    if kind == "features":
        table = frames.series_as_frame(table)
    if isinstance(table, pd.DataFrame):
        return frames.with_index_as_nodes(table) if _index_holds_ids(table, kind, reading) else table
    if kind == "nodes":
        return frames.node_list(frames.as_ids(table, label))
    if sparse.issparse(table):
        headings = ["node", "feature", "value"] if kind == "features" else EDGES.roles
        return frames.stored_entries(table, headings, label)
    return frames.as_rows(table, label).rename_axis("node")


def _index_holds_ids(frame: pd.DataFrame, kind: str, reading: Reading) -> bool:
    """Where no column does. Plain row numbers are ids only in a square matrix."""
    headings = frames.headings_of(frame)
    if reading.options.find("node", headings):
        return False
    square = kind == "similarity" and len(frame) == frame.shape[1]
    is_matrix = square and not reading.options.fits(EDGES, headings)
    return is_matrix or not isinstance(frame.index, pd.RangeIndex)


def _lists_ids(array: np.ndarray) -> bool:
    """Is it text, or whole numbers in the shape of an edge list?"""
    if array.dtype.kind in "biu":
        return array.ndim == 2 and min(array.shape) <= 3 and array.max(initial=0) > 1
    return array.dtype.kind not in "fc"
