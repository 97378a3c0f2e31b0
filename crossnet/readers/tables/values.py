"""A table whose columns have roles, and its cells as checked ids, numbers and times."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossnet.errors import CrossnetError
from crossnet.readers.tables.header import Layout, Options
from crossnet.readers.tables.text import cell_text

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
DAMAGED = r"^\d([.,]\d+)?[eE]\+\d\d+$"
ERROR_CELL = (
    r"^(#(N/A|NAME\?|GETTING_DATA)|Err:5\d\d"
    r"|#(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|PYTHON|ERROR)!)$"
)
IS_ERROR_CELL = "is a spreadsheet's error value; mend the cell, or delete the row"
ESCAPED = r"^'+\s*([-+=@])"  # how answers spell text that a spreadsheet would run
DATE_CELL = r"^\d{4}-\d\d-\d\dT00:00:00$"


@dataclass(frozen=True, eq=False)
class Ids:
    """Columns of ids, with each id stored once: `distinct[codes]` is (rows, columns)."""

    distinct: pa.Array
    codes: np.ndarray

    def positions_in(self, nodes: pa.Array) -> np.ndarray:
        """(rows, columns) int64 indices into `nodes`; -1 for an id that is not there."""
        return pc.index_in(self.distinct, nodes).fill_null(-1).to_numpy().astype(np.int64)[self.codes]

    def unescaped(self, nodes: pa.Array) -> Ids:
        """The ids as they were before an answer put a ' before them, unless a node is spelt that way."""
        plain = pc.replace_substring_regex(self.distinct, ESCAPED, r"\1")
        return replace(self, distinct=pc.if_else(pc.is_in(self.distinct, nodes), self.distinct, plain))

    def as_text(self) -> np.ndarray:
        return self.distinct.to_numpy(zero_copy_only=False)[self.codes]

    def first_with(self, marked: np.ndarray) -> tuple[int, str]:
        """The first row that holds one of the `marked` distinct ids, and that id."""
        row, column = np.argwhere(marked[self.codes])[0]
        return int(row), self.distinct[self.codes[row, column]].as_py()


@dataclass(frozen=True, eq=False)
class Table:
    """Columns as they were typed, without empty rows and comments.

    Attributes:
        rows: the number of each row where the user sees it.
        roles: role → position of its column.
    """

    label: str
    headings: list[str]
    columns: list[pa.ChunkedArray]
    rows: np.ndarray
    layout: Layout
    roles: dict[str, int]
    options: Options
    headed: bool = True
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, row: int | np.integer) -> str:
        return f"{self.label}, row {self.rows[row]}"

    def only(self, kept: np.ndarray) -> Table:
        """The rows that are marked in (rows,) `kept`."""
        if kept.all():
            return self
        return replace(self, columns=[column.filter(kept) for column in self.columns], rows=self.rows[kept])

    @property
    def rest(self) -> list[int]:
        """The positions of the columns that have no role."""
        return [position for position in range(len(self.columns)) if position not in self.roles.values()]

    def text(self, role: str) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(as_text(self.columns[self.roles[role]]))

    def ids(self, *roles: str, may_be_blank: bool = False) -> Ids:
        """The ids in these columns, without their padding."""
        columns = [as_text(self.columns[self.roles[role]]) for role in roles]
        with ThreadPoolExecutor() as pool:  # hashing the ids is the slowest step of reading
            parts = list(pool.map(lambda column: column.dictionary_encode().combine_chunks(), columns))
        encoded = pa.chunked_array(parts).combine_chunks()
        distinct = pc.utf8_trim_whitespace(encoded.dictionary)
        codes = encoded.indices.to_numpy()
        if not distinct.equals(encoded.dictionary):
            again = distinct.dictionary_encode()
            distinct = again.dictionary
            codes = again.indices.to_numpy()[codes]
        ids = Ids(distinct, codes.reshape(len(roles), -1).T)
        damaged = f"{DAMAGED}|{DATE_CELL}" if self.label.lower().endswith(".xlsx") else DAMAGED
        for pattern, problem in (
            ("^$", f"a blank id under {' or '.join(roles)}"),
            (r"[\x00-\x08\x0a-\x1f]", "the id {!r} holds a line break or a control character"),
            (damaged, "the id {!r} was damaged by a spreadsheet; export the column again as text"),
            (ERROR_CELL, f"the id {{!r}} {IS_ERROR_CELL}"),
        ):
            if (bad := matches(distinct, pattern)).any() and not (may_be_blank and pattern == "^$"):
                row, value = ids.first_with(bad)
                raise CrossnetError(f"{self.where(row)}: {problem.replace('{!r}', repr(value[:60]))}")
        return ids

    def numbers(self, position: int) -> np.ndarray:
        """(rows,) finite float64."""
        column = self.columns[position]
        values = _floats(column)
        points_in_doubt = self.separator == ";" or self.options.decimal == "comma"
        if pa.types.is_string(column.type) and (values is None or points_in_doubt):
            column = self._with_decimal_points(pc.utf8_trim_whitespace(column), position)
            values = _floats(column)
        bad = ~matches(as_text(column), NUMBER) if values is None else ~np.isfinite(values)
        if values is None or bad.any():
            raise self.bad_cell(position, bad, "is not a finite number")
        return values

    def numbers_under(self, role: str) -> np.ndarray | None:
        return self.numbers(self.roles[role]) if role in self.roles else None

    def times(self) -> np.ndarray | None:
        """(rows,) float64 if the first is a plain number, or else datetime64[us] in UTC; None without any."""
        try:
            return self._times(self.roles["time"]) if "time" in self.roles else None
        except CrossnetError as error:
            raise CrossnetError(f"{error}; {self.options.how_to_ignore('time')}") from None

    def _times(self, position: int) -> np.ndarray:
        import pandas as pd

        column = self.columns[position]
        if pa.types.is_timestamp(column.type) and not column.null_count:
            return column.to_numpy().astype("datetime64[us]")
        if not len(column) or matches(as_text(column[:1]), r"^\s*[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?\s*$")[0]:
            return self.numbers(position)
        encoded = pc.utf8_trim_whitespace(as_text(column)).dictionary_encode().combine_chunks()
        parsed = pd.to_datetime(encoded.dictionary.to_pylist(), format="ISO8601", utc=True, errors="coerce")
        codes = encoded.indices.to_numpy()
        if (bad := parsed.isna() | ~matches(encoded.dictionary, r"^\d{4}[-/]")).any():
            raise self.bad_cell(position, bad[codes], "is not a date in the form 2024-01-31")
        return parsed.tz_localize(None).to_numpy().astype("datetime64[us]")[codes]

    def bad_cell(self, position: int, bad: np.ndarray, problem: str) -> CrossnetError:
        row = int(bad.argmax())
        value = cell_text(self.columns[position][row].as_py())[:60]
        return CrossnetError(f"{self.where(row)}: {value!r} under {self.headings[position]!r} {problem}")

    def _with_decimal_points(self, column: pa.ChunkedArray, position: int) -> pa.ChunkedArray:
        """1,5 as 1.5. A column whose every mark could separate thousands is refused, not guessed."""
        decimal = self.options.decimal
        commas = pc.match_substring(column, ",").to_numpy()
        if decimal is None:
            # The mark that is not usual beside this separator is the one in doubt.
            mark = "." if self.separator == ";" else ","
            marked = column.filter(pc.match_substring(column, mark))
            thousands = rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"
            if len(marked) and matches(marked, thousands).all():
                advice = f"give {self.options.prefix}decimal={'point' if mark == '.' else 'comma'}"
                problem = f"is ambiguous; remove thousands separators or, if it is a fraction, {advice}"
                raise self.bad_cell(position, matches(column, thousands), problem)
            decimal = "comma" if commas.any() else "point"
        if decimal == "point":
            return column
        if (points := pc.match_substring(column, ".").to_numpy()).any():
            bad = commas & points if (commas & points).any() or not self.options.decimal else points
            problem = "is not a plain number; use one decimal mark and no thousands separators"
            raise self.bad_cell(position, bad if bad.any() else commas, problem)
        return pc.replace_substring(column, ",", ".")


def _floats(column: pa.ChunkedArray) -> np.ndarray | None:
    try:
        return column.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def is_empty(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_string(column.type):
        return column.null_count == len(column)
    return not any(matches(chunk, r"\S").any() for chunk in column.chunks)


def matches(text: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any column as strings, with "" for what is missing."""
    if pa.types.is_integer(column.type) or pa.types.is_string(column.type):
        text = column.cast(pa.string())
        return text.fill_null("") if text.null_count else text
    cells = [cell_text(value) if value == value else "" for value in column.to_pylist()]
    return pa.chunked_array([cells], pa.string())
