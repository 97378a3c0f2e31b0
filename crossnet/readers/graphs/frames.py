"""Arrays, tensors, sparse matrices and lists as the data frames that the table reader takes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crossnet.errors import CrossnetError
from crossnet.readers.tables.text import cell_text


def as_array(values: Any, label: str) -> np.ndarray:
    if hasattr(values, "detach"):
        tensor = values.detach().cpu().to_dense()
        half = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16
        return (tensor.float() if half else tensor).numpy()
    try:
        return values.toarray() if sparse.issparse(values) else np.asarray(values)
    except ValueError:
        raise CrossnetError(f"{label}: its rows differ in length") from None


def as_rows(values: Any, label: str) -> pd.DataFrame:
    """A row for each node, from an array of two axes or from one number for each node."""
    array = as_array(values, label)
    # NumPy would take a graph object for the list of its nodes.
    if array.ndim == 0 or hasattr(values, "is_directed"):
        raise CrossnetError(f"{label}: expected a table or an array, not {type(values).__name__}")
    if array.ndim > 2:
        raise CrossnetError(
            f"{label}: expected one row of numbers for each node, not the shape {array.shape}"
        )
    return pd.DataFrame(array)


def as_ids(values: Any, label: str) -> list[str]:
    items = as_array(values, label) if hasattr(values, "detach") or sparse.issparse(values) else values
    if not isinstance(items, Iterable) or getattr(items, "ndim", 1) != 1:
        found = f"the shape {items.shape}" if isinstance(items, np.ndarray) else type(values).__name__
        raise CrossnetError(f"{label}: expected a table or a list of ids, not {found}")
    return [cell_text(item) for item in items]


def node_list(ids: np.ndarray | list[str]) -> pd.DataFrame:
    return pd.DataFrame({"node": ids})


def series_as_frame(table: Any) -> Any:
    """A series with ids for its index as a frame, lest it be read by position; anything else as it is."""
    has_ids = isinstance(table, pd.Series) and not isinstance(table.index, pd.RangeIndex)
    return table.to_frame(table.name or "feature 1") if has_ids else table


def with_index_as_nodes(frame: pd.DataFrame) -> pd.DataFrame:
    """An index of several levels must say for itself which is `node`."""
    return frame.rename_axis("node") if frame.index.nlevels == 1 else frame


def headings_of(frame: pd.DataFrame) -> list[str]:
    return [str(heading) for heading in (*frame.columns, *frame.index.names)]


def stored_entries(table: Any, headings: Sequence[str], label: str) -> pd.DataFrame:
    """The place on each axis, and the value, of what a sparse matrix stores or an array has besides NaN."""
    if table.ndim != len(headings) - 1:
        raise CrossnetError(f"{label}: an array needs one axis for each of {', '.join(headings[:-1])}")
    if table.dtype.kind == "c":
        raise CrossnetError(f"{label}: expected real numbers, not {table.dtype}")
    if sparse.issparse(table):
        entries = sparse.coo_array(table, copy=True)
        entries.sum_duplicates()
        columns = [*entries.coords, entries.data.astype(float)]
    else:
        values = np.ma.filled(table.astype(float), np.nan)
        known = np.nonzero(~np.isnan(values))
        columns = [*known, np.asarray(values)[known]]
    return pd.DataFrame(dict(zip(headings, columns, strict=True)))
