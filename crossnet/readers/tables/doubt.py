"""Checks on tables without a known header, so that no row or column is taken for what it is not."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossnet.errors import CrossnetError
from crossnet.readers.tables.header import missing_column
from crossnet.readers.tables.values import NUMBER, Table, as_text, matches


def refuse_doubtful_rows(table: Table, known: pa.Array | None) -> None:
    """Stop, naming the setting to give, unless the table's own contents show that its rows are data."""
    layout, options = table.layout, table.options
    first_row = [column[0].as_py().strip() for column in table.columns]
    words = [cell for cell in first_row if not cell.isdigit()]
    if any(options.find(role, words) for role in layout.positional):
        role = next((role for role in layout.ids if not options.find(role, first_row)), layout.ids[0])
        error = missing_column(table.where(0), role, first_row, layout, options)
        raise CrossnetError(f"{error}; if this row is data, give {options.prefix}header=false")

    columns = [table.text(role) for role in layout.ids]
    if not _first_row_is_data(table, columns, known):
        settings = " and ".join(f"{options.prefix}columns.{role}" for role in layout.ids)
        advice = f"give {settings}" if layout.mappable else f"head the columns {' and '.join(layout.ids)}"
        raise CrossnetError(
            f"{table.where(0)}: cannot tell whether {', '.join(map(repr, first_row[:4]))} is a header; "
            f"if it is, {advice}; if it is data, give {options.prefix}header=false"
        )

    marked = matches(columns[0], "^[#%]")
    if marked.any() and len(columns) > 1 and not matches(columns[1], "^[#%]").any():
        problem = f"may be an id or a comment; give {options.prefix}header=false if it is an id"
        raise table.bad_cell(table.roles[layout.ids[0]], marked, f"{problem}, or put a space after the mark")


def _first_row_is_data(table: Table, columns: list[pa.ChunkedArray], known: pa.Array | None) -> bool:
    first = pa.array([column[0].as_py() for column in columns])
    if all(matches(column[:2], NUMBER).all() for column in columns):
        return True
    if matches(first, NUMBER).all() and first.to_pylist() == ["0", "1"]:
        return False  # the headings of a data frame that had none
    if "weight" in table.roles and re.match(NUMBER, table.text("weight")[0].as_py().replace(",", ".")):
        return True
    if known is not None and pc.any(pc.is_in(known, first)).as_py():
        return True
    # A heading is no node, so it comes back only where the whole header does, as in joined files.
    if "weight" in table.roles:  # the tails, if these are triples taken for links
        columns = [*columns, table.text("weight")]
    recurs = np.array([pc.is_in(column, first).to_numpy() for column in columns])
    return bool((recurs.any(axis=0) & ~recurs[: len(first)].all(axis=0)).any())


def refuse_doubtful_order(table: Table) -> None:
    """Stop where triples read by position have a second column more like entities than their third."""
    if table.headed or table.options.columns.keys() & set(table.layout.ids):
        return
    second, third = _likeness_to_first(table)
    if second > third:
        setting = f"{table.options.prefix}columns"
        raise CrossnetError(
            f"{table.label}: column 2 looks like entities; for head, tail, relation give {setting}.tail=2 "
            f"{setting}.relation=3; if it does hold relations, give {setting}.relation=2{table.layout.advice}"
        )


def refuse_triples_as_weights(table: Table, advice: str) -> None:
    """Stop where links read by position have names, or the first column's ids, for weights."""
    if table.headed or table.roles.get("weight") != 2 or "weight" in table.options.columns:
        return
    (_, targets), (shared, weights) = _likeness_to_first(table)
    is_text = ~matches(table.text("weight"), r"^([-+.,\d]|$)")
    if is_text.mean() > 0.5 or (weights > 2 * targets and 2 * shared > weights):
        setting = f"{table.options.prefix}columns.weight"
        raise CrossnetError(
            f"{table.label}: its rows look like triples; give {advice}, or {setting}=3 or {setting}=false"
        )


def _likeness_to_first(table: Table) -> list[tuple[int, int]]:
    """For columns 2 and 3: how many of their distinct values column 1 has too, and how many they have."""
    first, *others = (pc.utf8_trim_whitespace(as_text(column).unique()) for column in table.columns[:3])
    return [(pc.is_in(values, first).true_count, len(values)) for values in others]
