"""Text for the terminal. Users' words are shown, never interpreted."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` on one line, with control characters written as escapes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(line: str) -> None:
    """Remarks go to standard error, which leaves standard output to results."""
    print(printable(line), file=sys.stderr, flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], number_format: str = ".4f") -> str:
    """Aligned columns: numbers to the right, anything else to the left."""
    rows = list(rows)
    cells = [[_cell(value, number_format) for value in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(row[i], int | float) for row in rows) for i in range(len(headings))]
    pads = [str.rjust if is_number else str.ljust for is_number in numeric]
    lines = ([pads[i](cell, widths[i]) for i, cell in enumerate(row)] for row in cells)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def frame_table(frame: Any, number_format: str = ".4f") -> str:
    """The same for a pandas frame."""
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return table(list(map(str, frame.columns)), rows, number_format)


def _cell(value: object, number_format: str) -> str:
    if value is None:
        return ""
    return format(value, number_format) if isinstance(value, float) else printable(str(value))
