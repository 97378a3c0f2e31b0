"""Times, labels and types that no setting names. Ignoring them would leak the future, or invent links."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossnet.readers.tables.header import heading_key
from crossnet.readers.tables.values import NUMBER, Table, as_text, is_empty, matches

# Of several, the first wins.
HEADINGS = {
    "time": ("time", "timestamp", "time_stamp", "datetime", "date_time", "created_at", "date", "year"),
    "label": ("label",),
    "type": ("type",),
}
YES = r"(?i)^(\+?1([.,]0+)?|true|yes|positive)$"
NO = r"(?i)^((0|-1)([.,]0+)?|false|no|negative)$"
# What every cell of a column without a heading must be. A time is a date, a year or a Unix time.
CELLS = {"time": r"^(\d{4}-\d\d-\d\d.*|(1[5-9]|20)\d\d|\d{9,})$", "label": f"{YES}|{NO}"}


def with_implied_roles(table: Table) -> Table:
    """Give these roles to spare columns that look like them, unless a setting ignores them."""
    for role in HEADINGS:
        ignored = table.options.columns.get(role) is False
        if role in table.layout.roles and role not in table.roles and not ignored:
            found = _by_heading(table, role) if table.headed else _by_cells(table, role)
            if found is not None:
                table = replace(table, roles=table.roles | {role: found})
    return table


def is_link(table: Table) -> np.ndarray:
    """(rows,) False where the label says that the row is no link."""
    if "label" not in table.roles:
        return np.ones(len(table), bool)
    cells, codes = _distinct(table, table.roles["label"])
    yes, no = matches(cells, YES)[codes], matches(cells, NO)[codes]
    if not (yes | no).all():
        problem = f"is neither 1 (a link) nor 0 (none); {table.options.how_to_ignore('label')}"
        raise table.bad_cell(table.roles["label"], ~(yes | no), problem)
    return yes


def _by_heading(table: Table, role: str) -> int | None:
    spare = {heading_key(table.headings[at]).replace(" ", "_"): at for at in reversed(table.rest)}
    found = (spare[heading] for heading in HEADINGS[role] if heading in spare)
    return next((at for at in found if _holds(table, at, role)), None)


def _holds(table: Table, position: int, role: str) -> bool:
    """Gephi writes such columns, often blank. Its labels are captions, which deny no link."""
    if role != "label":
        return not is_empty(table.columns[position])
    cells, codes = _distinct(table, position)
    filled, like_labels = (matches(cells, pattern)[codes].sum() for pattern in (r"\S", f"{NUMBER}|{YES}"))
    return bool(matches(cells, NO).any() or 2 * like_labels > filled)


def _by_cells(table: Table, role: str) -> int | None:
    """The column after those whose position gives their role."""
    at = len(table.layout.positional)
    fits = role in CELLS and at in table.rest and matches(_distinct(table, at)[0], CELLS[role]).all()
    return at if fits else None


def _distinct(table: Table, position: int) -> tuple[pa.Array, np.ndarray]:
    """A column's different cells, and (rows,) which of them each row has."""
    encoded = as_text(table.columns[position]).dictionary_encode().combine_chunks()
    return pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()
