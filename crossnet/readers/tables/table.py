"""The one reader of tables: text, workbooks, Parquet and data frames."""

import csv
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossnet.data.build import note
from crossnet.errors import CrossnetError
from crossnet.memory import free_memory
from crossnet.readers.tables import header
from crossnet.readers.tables.doubt import refuse_doubtful_rows
from crossnet.readers.tables.header import Layout, Options
from crossnet.readers.tables.limits import check_memory
from crossnet.readers.tables.text import COMMENT, Text, cell_text, load_texts
from crossnet.readers.tables.values import Table, as_text, is_empty, matches

if TYPE_CHECKING:
    import pandas as pd

type Source = Path | str | pd.DataFrame
TRIPLES = Layout(("head", "relation", "tail"), named=("time", "label"), counted=True)
UNREADABLE = (OSError, EOFError, KeyError, SyntaxError, zlib.error, csv.Error, BadZipFile, pa.ArrowException)


def read_table(
    source: Source,
    layouts: Sequence[Layout],
    options: Options,
    notes: list[str],
    *,
    label: str = "table",
    known: pa.Array | None = None,
    trust_first_row: bool = False,
) -> Table:
    """Read a table as the first of `layouts` whose headings it has, or else as the first of them.

    Args:
        label: what messages call a data frame.
        known: ids met elsewhere, which show that a first row is data and no header.
    """
    if not isinstance(source, Path | str):
        return _from_frame(source, label, layouts, options)
    path = Path(source).expanduser()
    try:
        if path.suffix.lower() == ".parquet":
            return _from_parquet(path, layouts, options)
        text = header.pick_sheet(str(path), load_texts(path, options.encoding), layouts, options)
        table = _from_text(text, layouts, options, notes)
    except UNREADABLE as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise CrossnetError(f"{path}: cannot read: {reason}") from error
    if not table.headed and options.header is None and not trust_first_row:
        refuse_doubtful_rows(table, known)
    return table


def as_frame(table: Table, source: Source) -> pd.DataFrame:
    frame = pa.table(table.columns, names=table.headings).to_pandas()
    if isinstance(source, Path | str):
        return frame
    frame = _with_index_as_columns(source).iloc[table.rows].set_axis(frame.index)
    return frame if table.headed else frame.set_axis(table.headings, axis=1)


def _from_parquet(path: Path, layouts: Sequence[Layout], options: Options) -> Table:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file:
        parquet = ParquetFile(file)
        rows, width = parquet.metadata.num_rows, parquet.metadata.num_columns
        check_memory(path, 4 * rows * width, rows, free_memory())  # no cell takes less than a float does
        data = parquet.read()
    data = data.drop_columns([name for name in data.column_names if name.startswith("__index_level_")])
    columns = [_plain(column) for column in data.columns]
    return _with_roles(str(path), data.column_names, columns, np.arange(len(data)) + 1, layouts, options)


def _from_frame(frame: pd.DataFrame, label: str, layouts: Sequence[Layout], options: Options) -> Table:
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise CrossnetError(f"{label}: expected a path or a pandas data frame, not {type(frame).__name__}")
    frame = _with_index_as_columns(frame)
    columns = []
    for _, series in frame.items():
        try:
            cells = pa.array(series, from_pandas=True)
        except pa.ArrowException, OverflowError:  # such as numbers and text in one column
            cells = pa.array(series.astype(object).where(series.notna(), None).map(cell_text), pa.string())
        columns.append(_plain(cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])))
    unnamed = list(frame.columns) == list(range(len(columns)))
    headings = None if unnamed else [str(heading) for heading in frame.columns]
    return _with_roles(label, headings, columns, np.arange(len(frame)), layouts, options)


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    named = all(name is not None and name not in frame.columns for name in frame.index.names)
    return frame.reset_index() if named else frame


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Categories as their values, and every kind of string as one kind."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    is_text = column.type in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.null())
    return as_text(column.cast(pa.string())) if is_text else column


def _from_text(text: Text, layouts: Sequence[Layout], options: Options, notes: list[str]) -> Table:
    start = header.find_start(text, layouts, options)
    if text.remark:
        notes.append(f"{text.label}: {text.remark}")
    note(notes, text.label, "title rows skipped", start.titles)
    columns, rows = text.columns(start.separator, start.skip, start.width)
    columns, rows = _data_rows(columns, rows, start.headings, text.label, notes)
    if start.headings:
        used = [i for i, column in enumerate(columns) if start.headings[i] or not is_empty(column)]
        headings = [start.headings[i] for i in used]
    elif len(rows):  # position gives the roles, so only the empty columns at either end can go
        filled = [i for i, column in enumerate(columns) if not is_empty(column)] or [0]
        used, headings = list(range(filled[0], filled[-1] + 1)), None
    else:
        raise CrossnetError(f"{text.label}: the table is empty")
    table = _with_roles(text.label, headings, [columns[i] for i in used], rows, layouts, options)
    return replace(table, separator=start.separator)


def _data_rows(
    columns: list[pa.ChunkedArray], rows: np.ndarray, headings: list[str] | None, label: str, notes: list[str]
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Leave out empty rows, and either comments or, below a header, repeats of it."""
    # A quick first pass: nothing, spaces, # and % all sort before &.
    starts = [pc.starts_with(columns[0], start) for start in ("\xa0", headings[0] if headings else "#")]
    suspects = np.flatnonzero(pc.or_(pc.less(columns[0], "&"), pc.or_(*starts)).to_numpy())
    if not len(suspects):
        return columns, rows
    cells = [pc.utf8_trim_whitespace(column.take(suspects)) for column in columns]

    def rows_like(values: list[str]) -> np.ndarray:
        return np.all([pc.equal(*pair).to_numpy() for pair in zip(cells, values, strict=True)], axis=0)

    skip = rows_like([""] * len(cells))
    like_comments = matches(cells[0], COMMENT)
    if headings is None:
        skip |= like_comments
    else:
        note(notes, label, "rows that start like comments, read as data", like_comments.sum())
        if sum(map(bool, headings)) > 1:
            note(notes, label, "repeats of the header skipped", rows_like(headings).sum())
            skip |= rows_like(headings)
    keep = np.ones(len(rows), bool)
    keep[suspects[skip]] = False
    return [column.filter(keep) for column in columns], rows[keep]


def _with_roles(
    label: str,
    headings: list[str] | None,
    columns: list[pa.ChunkedArray],
    rows: np.ndarray,
    layouts: Sequence[Layout],
    options: Options,
) -> Table:
    layout = next((layout for layout in layouts if options.fits(layout, headings or [])), layouts[0])
    if headings is not None:
        roles = header.assign_roles(label, headings, layout, options, headed=True)
        return Table(label, headings, columns, rows, layout, roles, options)
    first_row = [cell_text(column[0].as_py()).strip() if len(column) else "" for column in columns]
    if layout.needs_header:
        raise header.missing_column(label, layout.ids[0], first_row, layout, options)
    roles = header.assign_roles(label, first_row, layout, options, headed=False)
    role_at = {position: role for role, position in roles.items()}
    headings = [role_at.get(position, f"column {position + 1}") for position in range(len(columns))]
    return Table(label, headings, columns, rows, layout, roles, options, headed=False)
