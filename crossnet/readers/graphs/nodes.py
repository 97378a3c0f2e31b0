"""A graph's nodes: their order, their names and features, and ids that nearly match."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossnet.data.build import note, scale_features
from crossnet.errors import CrossnetError
from crossnet.readers.tables.values import ERROR_CELL, IS_ERROR_CELL, Ids, Table, as_text, matches

TOTAL = r"(?i)^(grand )?(totals?|sum):?$"


def sorted_union(parts: Sequence[pa.Array]) -> pa.Array:
    """Sorted, so that a node's index depends on the set of ids and not on the order of any file."""
    return (parts[0] if len(parts) == 1 else pa.concat_arrays(parts).unique()).sort()


def refuse_near_matches(table: Table, ids: Ids, nodes: pa.Array) -> None:
    """Stop at an id that is a node only as a number (123 and 00123) or to the eye (two forms of ë)."""
    strangers = pc.invert(pc.is_in(ids.distinct, nodes)).to_numpy(zero_copy_only=False)
    if not strangers.any():
        return
    unmatched = nodes.filter(pc.invert(pc.is_in(nodes, ids.distinct)))
    twins = pc.index_in(_loosely(ids.distinct), _loosely(unmatched)).fill_null(-1).to_numpy()
    if (bad := strangers & (twins >= 0)).any():
        row, value = ids.first_with(bad)
        twin = unmatched[twins[ids.distinct.index(value).as_py()]].as_py()
        cause = "in another Unicode form or with another kind of space; spell it one way"
        if value[-1].isdigit() and value.isascii() and twin.isascii():
            cause = "as a number; a spreadsheet may have changed one, so export the ids again as text"
        raise CrossnetError(f"{table.where(row)}: {value!r} matches the node {twin!r} only {cause}")


def check_node_table(table: Table, ids: Ids, linked: pa.Array) -> None:
    """Refuse a table of nodes that is not about this graph's nodes, or that ends in a row of totals."""
    refuse_near_matches(table, ids, linked)
    is_linked = ids.positions_in(linked).max(axis=1) >= 0
    if not is_linked.any():
        raise CrossnetError(
            f"{table.label}: none of its nodes has a link; links use ids such as '{linked[0]}'"
        )
    if not is_linked[-1] and matches(table.text(table.layout.ids[0])[-1:], TOTAL)[0]:
        raise CrossnetError(f"{table.where(-1)}: looks like a row of totals; delete it, or move it up")


def note_lookalikes(nodes: pa.Array, where: str, notes: list[str]) -> None:
    keys = pc.utf8_lower(_loosely(nodes))
    count = len(nodes) - pc.count_distinct(pc.replace_substring(keys, " ", "")).as_py()
    note(notes, where, "ids kept apart that differ only in case, spacing, Unicode form or zeros", count)


def read_texts(table: Table, ids: Ids, nodes: pa.Array, notes: list[str]) -> dict[str, np.ndarray]:
    """(n,) the "name" and the "type" of each of `nodes`, as far as a list of these `ids` has them."""
    roles = [role for role in ("name", "type") if role in table.roles]
    texts = np.full((len(table), len(roles)), "", object)
    for column, role in enumerate(roles):
        if (bad := matches(table.text(role), ERROR_CELL)).any():
            raise table.bad_cell(table.roles[role], bad, IS_ERROR_CELL)
        texts[:, column] = table.text(role).to_numpy()
    placed = _by_node(table, ids, nodes, texts, "", notes)
    return dict(zip(roles, placed.T, strict=True))


def raw_features(table: Table, ids: Ids, nodes: pa.Array, notes: list[str]) -> np.ndarray:
    """(n, f) numbers for each of `nodes`, from a table of these `ids`; NaN for a node without a row."""
    if not table.rest:
        raise CrossnetError(f"{table.label}: no columns of numbers follow the nodes")
    headings = [table.headings[position] for position in table.rest]
    if "" in headings:
        position = table.rest[headings.index("")]
        raise CrossnetError(
            f"{table.label}: the column that starts with '{as_text(table.columns[position])[0]}' has no "
            "heading; name it or, if it holds row numbers, delete it"
        )
    raw = np.column_stack([table.numbers(position) for position in table.rest])
    return _by_node(table, ids, nodes, raw, np.nan, notes)


def read_features(table: Table, ids: Ids, nodes: pa.Array, notes: list[str]) -> np.ndarray:
    """The same, scaled for a model."""
    raw = raw_features(table, ids, nodes, notes)
    listed = ~np.isnan(raw[:, 0])
    note(notes, table.label, "feature columns scaled to mean 0 and variance 1", raw.shape[1])
    note(notes, table.label, "nodes without a feature row, given zeros", np.count_nonzero(~listed))
    features = np.zeros(raw.shape, np.float32)
    features[listed] = scale_features(raw[listed], feature_headings(table))
    return features


def feature_headings(table: Table) -> list[str] | None:
    """None where the columns are only numbered, so that their order stands."""
    headings = [table.headings[position] for position in table.rest]
    in_order = headings == [str(position) for position in range(len(headings))]
    return headings if table.headed and not in_order else None


def _by_node(
    table: Table, ids: Ids, nodes: pa.Array, values: np.ndarray, blank: str | float, notes: list[str]
) -> np.ndarray:
    """(rows, c) `values` → (n, c). A node may be listed again only with the same values."""
    rows, out = ids.positions_in(nodes)[:, 0], np.full((len(nodes), values.shape[1]), blank, values.dtype)
    listed, first = np.unique(rows, return_index=True)
    out[listed] = values[first]
    if (differs := (out[rows] != values).any(axis=1)).any():
        raise table.bad_cell(table.roles["node"], differs, "is listed above with other values")
    note(notes, table.label, "repeated rows merged", len(rows) - len(listed))
    return out


def _loosely(ids: pa.Array) -> pa.Array:
    """Ids in one Unicode form, with plain spaces, and whole numbers without leading zeros or a final .0."""
    ids = pc.replace_substring_regex(pc.utf8_normalize(ids, "NFD"), r"\pZ", " ")
    return pc.replace_substring_regex(ids, r"^\+?0*(\d+)([.,]0+)?$", r"\1")
