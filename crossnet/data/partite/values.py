"""What the columns `value` and `label` say about the cells of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from crossnet.data.build import note
from crossnet.data.own.assemble import UNIX_TIME
from crossnet.data.partite.study import Cells
from crossnet.data.tables.header import Layout, heading_key
from crossnet.data.tables.implied import is_link
from crossnet.data.tables.values import Table, as_text, matches
from crossnet.errors import CrossnetError

Values = Literal["links", "ratings"]
NO_VALUES = {"", "id", "index", "time", "timestamp", "date", "year", "label"}
NUMERIC = r"^\s*[-+]?[\d.,]+\s*$"


def cell_layout(sides: Sequence[str]) -> Layout:
    return Layout(tuple(sides), ("value",), () if "label" in sides else ("label",))


def read_cells(
    table: Table,
    index: np.ndarray,
    shape: tuple[int, ...],
    train: Cells | None,
    notes: list[str],
    meaning: Values = "links",
) -> Cells:
    """Args: train, the training cells if this table is held out, which decide what its values mean."""
    if "label" in table.layout.ids:  # a side of that name, as in documents and their labels
        table = replace(
            table, roles={"side" if role == "label" else role: at for role, at in table.roles.items()}
        )
    values, implicit = _meant(table, train, meaning)
    cells = Cells.of(shape, index, values)
    binary = values is None or np.isin(values, (0, 1)).all()
    note(
        notes,
        table.label,
        "repeated cells merged" + ", values averaged" * (not binary),
        len(index) - len(cells),
    )
    if values is None:
        return cells
    place = np.searchsorted(cells.keys, np.ravel_multi_index(tuple(index.T), shape))
    if binary and (differs := np.asarray(cells.value)[place] != values).any():
        column = table.roles["label" if "label" in table.roles else "value"]
        raise table.bad_cell(column, differs, "contradicts a row above for the same cell")
    cells = replace(cells, value=np.bincount(place, values) / np.bincount(place), implicit=implicit)
    if not (links := cells.links()):
        raise CrossnetError(f"{table.label}: every value is 0 or less, so there is no link")
    note(notes, table.label, "known non-links, whose label or value is 0 or less", len(cells) - len(links))
    if train is None and cells.graded:
        setting = "dataset.values=ratings" if table.options.prefix else 'values="ratings"'
        notes.append(f"{table.label}: values read as strengths of links; to predict them, give {setting}")
    return cells


def _meant(table: Table, train: Cells | None, meaning: Values) -> tuple[np.ndarray | None, bool]:
    """(rows,) the values to keep, if any, and whether they are implicit feedback."""
    values = _values(table)
    if train is not None and train.labels != "positives":
        return _like_training(table, values, train), False
    if train is None and values is not None and np.ptp(values):
        if meaning == "ratings" or (np.isin(values, (0, 1)).all() and "label" not in table.roles):
            return values, False
    elif train is not None and train.graded:
        usual = np.median(np.asarray(train.links().value))
        values = np.full(len(table), usual) if values is None else values
    else:
        values = np.ones(len(table)) if values is None else (values > 0).astype(float)
    values = values * is_link(table)
    return None if (values == 1).all() else values, True


def _like_training(table: Table, values: np.ndarray | None, train: Cells) -> np.ndarray:
    """(rows,) the held-out counterparts of ratings, or of values of 0 and 1."""
    if train.labels == "binary" and "label" in table.roles and values is None:
        return is_link(table).astype(float)
    if values is None:
        raise CrossnetError(f"{table.label}: it has no column 'value', and the training cells have")
    if train.labels == "ratings":
        return values
    if (odd := ~np.isin(values, (0, 1))).any():
        raise table.bad_cell(table.roles["value"], odd, "is neither 0 nor 1, as the training labels are")
    return values * is_link(table)


def _values(table: Table) -> np.ndarray | None:
    """(rows,) the values, if there are any. A column of numbers is never passed over in silence."""
    setting = f"{table.options.prefix}columns.value"
    if (position := table.roles.get("value")) is not None:
        values = table.numbers(position)
        if not table.headed and "value" not in table.options.columns and values.min() >= UNIX_TIME:
            raise CrossnetError(
                f"{table.label}: column {position + 1} looks like times; give {setting}=false to ignore it, "
                f"or {setting}={position + 1}"
            )
        if (huge := np.abs(values) > 1e12).any():
            raise table.bad_cell(position, huge, "is over the limit of 1e12; rescale the values")
        return values
    if table.options.columns.get("value") is False:
        return None
    for position in table.rest:
        heading = table.headings[position]
        if heading_key(heading) not in NO_VALUES and matches(as_text(table.columns[position]), NUMERIC).all():
            raise CrossnetError(
                f"{table.label}: if {heading!r} holds labels, counts or ratings, give {setting}={heading}; "
                f"or else {setting}=false"
            )
    return None
