"""What the columns `value`, `label` and `time` say about the rows of a bipartite table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from crossnet.data.build import note, sort_into_runs
from crossnet.data.links import Links, row_keys
from crossnet.errors import CrossnetError
from crossnet.readers.graphs.assemble import UNIX_TIME
from crossnet.readers.tables.header import Layout, heading_key
from crossnet.readers.tables.implied import is_link
from crossnet.readers.tables.values import Table, as_text, matches

Values = Literal["links", "ratings"]
NAMED = ("label", "time")
NO_VALUES = {"", "id", "index", "time", "timestamp", "date", "year", "label"}
NUMERIC = r"^\s*[-+]?[\d.,]+\s*$"


def table_layout(sides: Sequence[str]) -> Layout:
    return Layout(tuple(sides), ("value",), tuple(role for role in NAMED if role not in sides))


def read_links(
    table: Table, pairs: np.ndarray, train: Links | None, notes: list[str], meaning: Values = "links"
) -> tuple[Links, Links]:
    """The links and the known non-links, given (rows, k) the nodes in each row.

    Args:
        train: the training links if this table is held out, which decide what its values mean.
    """
    # A side may be called label or time, as in documents and their labels.
    sides = set(NAMED) & set(table.layout.ids)
    table = replace(table, roles={"side " * (role in sides) + role: at for role, at in table.roles.items()})
    values, are_labels = _meant(table, train, meaning)
    time = table.times()
    order, starts = sort_into_runs(row_keys(pairs), time)
    counts, binary = np.diff(starts, append=len(order)), np.isin(values, (0, 1)).all()
    rule = "repeated rows merged" if binary else "repeated rows merged, values averaged"
    note(notes, table.label, rule, len(order) - len(starts))
    if binary and (are_labels or time is None):
        _, first, link = np.unique(row_keys(pairs), return_index=True, return_inverse=True)
        if (differs := values[first][link] != values).any():
            column = table.roles["label" if "label" in table.roles else "value"]
            raise table.bad_cell(column, differs, "contradicts a row above for the same pair")
    rows, means = Links(pairs, time=time)[order[starts]], np.add.reduceat(values[order], starts) / counts
    if are_labels:
        return replace(rows, label=means), Links(pairs[:0])
    if not (linked := means > 0).any():
        raise CrossnetError(f"{table.label}: every value is 0 or less, so there is no link")
    note(notes, table.label, "known non-links, whose label or value is 0 or less", (~linked).sum())
    links = replace(rows, weight=None if binary else means.astype(np.float32))[linked]
    if train is None and links.graded:
        setting = "dataset.values=ratings" if table.options.prefix else 'values="ratings"'
        notes.append(f"{table.label}: values read as strengths of links; to predict them, give {setting}")
    return links, Links.union([Links(rows.pairs[~linked])])


def _meant(table: Table, train: Links | None, meaning: Values) -> tuple[np.ndarray, bool]:
    """(rows,) the values, and whether they are labels to predict and not the strengths of links."""
    values = _values(table)
    if train is not None and train.label is not None:
        return _like_training(table, values, train), True
    if train is None and values is not None and np.ptp(values):
        if meaning == "ratings" or (np.isin(values, (0, 1)).all() and "label" not in table.roles):
            return values, True
    elif train is not None and train.graded:
        values = np.full(len(table), np.median(np.asarray(train.weight))) if values is None else values
    else:
        values = np.ones(len(table)) if values is None else (values > 0).astype(float)
    return values * is_link(table), False


def _like_training(table: Table, values: np.ndarray | None, train: Links) -> np.ndarray:
    """(rows,) the held-out counterparts of ratings, or of values of 0 and 1."""
    if train.feedback == "binary" and "label" in table.roles and values is None:
        return is_link(table).astype(float)
    if values is None:
        raise CrossnetError(f"{table.label}: it has no column 'value', and the training table has")
    if train.feedback == "ratings":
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
                f"{table.label}: column {position + 1} looks like times; give {setting}=false and "
                f"{table.options.prefix}columns.time={position + 1}, or {setting}={position + 1}"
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
