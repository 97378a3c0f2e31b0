"""From a file to text, and from text to columns of cells. Nothing here knows what a column means."""

import codecs
import csv
import io
import re
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.csv

from crossnet.errors import CrossnetError
from crossnet.memory import free_memory
from crossnet.readers.tables.limits import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_LINE,
    check_expansion,
    check_memory,
    read_bytes,
)

UNSPLIT = "\x1f"  # a separator that no text holds, for lists of one column
COMMENT = r"^\s*[#%]([\s#%]|$)"  # `#5` is an id; `# 5` is a comment
QUOTED = r'"(?:[^"]|"")*"'
# A header is sought in these first lines; in fewer, but at least a handful, where lines are very long.
TOP_ROWS, TOP_CHARACTERS, LEAST_TOP_ROWS = 200, 2**20, 8


@dataclass(frozen=True)
class Text:
    """A table as text with "\\n" line ends and a last, empty line. Some files declare a `separator`."""

    label: str
    content: str
    separator: str | None = None
    remark: str | None = None

    def top(self, separator: str) -> list[list[str]]:
        """The trimmed cells of the first lines, each line on its own so that a title can spoil no other."""
        count = min(TOP_ROWS, max(LEAST_TOP_ROWS, self.content.count("\n", 0, TOP_CHARACTERS)))
        lines = [line[0].rstrip("\n") for line in islice(re.finditer(".*\n", self.content), count)]
        for number, line in enumerate(lines, 1):
            if len(line) > MAX_LINE or line.count(separator) >= MAX_COLUMNS:
                limits = f"{MAX_COLUMNS:,} cells or {MAX_LINE:,} characters"
                raise CrossnetError(f"{self.label}, row {number}: is over the limit of {limits}")
        if separator == " ":
            lines = [line.replace("\t", " ").strip() for line in lines]
        rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
        # Under a wrong separator a whole line is one cell. The limit is the process's, so it is put back.
        limit = csv.field_size_limit(2**31 - 1)
        try:
            return [[cell.strip() for cell in row] for row in rows]
        finally:
            csv.field_size_limit(limit)

    def columns(self, separator: str, skip: int, width: int) -> tuple[list[pa.ChunkedArray], np.ndarray]:
        """The `width` columns below the first `skip` lines, and the number of each row in the file."""
        skipped: list[int] = []
        misfits = []

        def on_misfit(row: pyarrow.csv.InvalidRow) -> str:
            if re.match(COMMENT, row.text) or not row.text.replace(separator, "").strip():
                skipped.append(row.number)
                return "skip"
            misfits.append(row)
            return "error"

        names = [str(position) for position in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(self._for_arrow(separator).encode()),
                # Arrow numbers the rows only when it reads on one thread.
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=MAX_LINE, skip_rows=skip, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_misfit,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid as error:
            if not misfits:
                raise CrossnetError(f"{self.label}: cannot be parsed; is a quote left open?") from error
            row = misfits[0]
            raise CrossnetError(
                f"{self.label}, row {row.number}: expected {width} cells, found {row.actual_columns}: "
                f"{row.text[:60]!r}"
            ) from error
        rows = np.arange(skip + 1, skip + 1 + len(table) + len(skipped), dtype=np.int32)
        rows = np.delete(rows, np.array(skipped, int) - skip - 1)
        # The content ends with an empty line, unless an open quote has swallowed it.
        if table.column(width - 1)[-1].as_py():
            raise CrossnetError(f"{self.label}, row {rows[-1]}: a quote is opened and never closed")
        return [column[:-1] for column in table.columns], rows[:-1]

    def _for_arrow(self, separator: str) -> str:
        """The content without the padding that Arrow would take for cells, or for a part of them."""
        content, mark = self.content, re.escape(separator)
        if separator == " ":
            content = content.replace("\t", " ")
            if content.startswith(" ") or any(padding in content for padding in ("  ", " \n", "\n ")):
                content = re.sub(rf"(?m)(?<!\S)({QUOTED})|^ +| +$|( ) +", r"\1\2", content)
        if '"' not in content:
            return content
        if separator != " " and ' "' in content:
            content = re.sub(rf"(?<![^{mark}\n]) *({QUOTED})", r"\1", content)
        # Arrow would drop these quotes in silence, and so change an id.
        if stray := re.search(rf'"(?<![^{mark}\n]")[^"{mark}\n]+"(?!{mark}) *[^"{mark}\s]', content):
            row = content.count("\n", 0, stray.start()) + 1
            raise CrossnetError(
                f"{self.label}, row {row}: text follows a closing quote; "
                'quote the whole cell and double the quotes inside it ("")'
            )
        return content


def load_texts(path: Path, encoding: str | None = None) -> list[Text]:
    """The text of a .csv, .tsv or .txt file, gzipped or not, or of each sheet of a workbook that has data."""
    from bs4 import UnicodeDammit

    if path.suffix.lower() == ".xlsx":
        return _load_workbook(path)
    data = read_bytes(path)
    # A byte-order mark wins; then the first of these encodings that fits.
    encodings = ["utf-8", encoding or "cp1252"]
    decoded = UnicodeDammit(b"\n" if data in (b"", codecs.BOM_UTF8) else data, user_encodings=encodings)
    content, used = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    expected = used.startswith("utf") or used == encodings[1].lower()
    if not expected or decoded.contains_replacement_characters or "\0" in content[:4]:
        raise CrossnetError(f"{path}: not text in a known encoding; save it as UTF-8")
    if "\r" in content:
        content = content.replace("\r\n", "\n").replace("\r", "\n")
    declared = re.match(r'"?sep=([\t ,;:|])"?\n', content, re.IGNORECASE)
    guessed = not encoding and not used.startswith("utf")
    remark = "not UTF-8, so read as cp1252; dataset.encoding names another" if guessed else None
    ending = "\n" if content.endswith("\n") else "\n\n"
    if declared:
        content = content[declared.end() - 1 :]
    return [Text(str(path), content + ending, declared[1] if declared else None, remark)]


def _load_workbook(path: Path) -> list[Text]:
    from openpyxl import load_workbook

    texts = {}
    with path.open("rb") as file:
        size = sum(member.file_size for member in ZipFile(file).infolist())
        check_expansion(path, size)
        check_memory(path, size, 0, free_memory())
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            if rows := _filled_rows(path, sheet):
                width, content = max(map(len, rows.values())), io.StringIO()
                padded = (
                    [*rows.get(number, ()), *[""] * width][:width] for number in range(1, max(rows) + 1)
                )
                csv.writer(content, delimiter="\t", lineterminator="\n").writerows(padded)
                texts[sheet.title] = content.getvalue() + "\n"
    remark = "read sheet {!r}, and ignored the others" if len(texts) > 1 else ""
    return [Text(str(path), content, "\t", remark.format(title)) for title, content in texts.items()]


def _filled_rows(path: Path, sheet: Any) -> dict[int, list[str]]:
    """A sheet's rows by their numbers, each up to its last cell that shows anything."""
    sheet.reset_dimensions()  # some programs write wrong ones, which would hide rows
    rows, width, visited = {}, 0, 0
    for number, values in enumerate(sheet.values, 1):
        # A workbook holds every number as a float, whatever it looks like.
        cells = ["" if v is None else cell_text(float(v) if type(v) is int else v) for v in values]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            rows[number], width = cells, max(width, len(cells))
        visited += max(1, len(values))
        if visited > MAX_CELLS or (cells and number * width > MAX_CELLS):
            raise CrossnetError(
                f"{path}, row {number}: sheet {sheet.title!r} spans over {MAX_CELLS:,} cells, which is the "
                "limit; delete stray cells far from the table, or save it as .csv"
            )
    return rows


def cell_text(value: object) -> str:
    """A typed cell as a spreadsheet shows it: 12.0 as 12, and 1.2E+15 where digits have been lost."""
    if isinstance(value, float) and value.is_integer():
        return f"{value:.15G}"
    if isinstance(value, date):
        return value.isoformat()
    return "" if value is None else str(value)
