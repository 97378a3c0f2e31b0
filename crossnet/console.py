"""Text for the terminal. Users' words are shown, never interpreted."""

import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` on one line, with control characters written as escapes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def shell_word(text: str) -> str:
    """`text` as one word of a command that can be pasted. Control characters take the shell's $'…' form."""

    def escaped(match: re.Match[str]) -> str:
        return "'$'" + "".join(f"\\x{byte:02x}" for byte in match[0].encode()) + "''"

    return _CONTROL.sub(escaped, shlex.quote(text))


def say(line: str) -> None:
    """Remarks go to standard error, which leaves standard output to results."""
    print(printable(line), file=sys.stderr, flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], number_format: str = ".4f") -> str:
    """Aligned columns: numbers to the right, anything else to the left."""
    return _aligned(zip(headings, *rows, strict=True), number_format)


def frame_table(frame: Any, number_format: str = ".4f") -> str:
    """The same for a pandas frame."""
    columns = ([str(name), *cells.astype(object).where(cells.notna(), None)] for name, cells in frame.items())
    return _aligned(columns, number_format)


def _aligned(columns: Iterable[Sequence[object]], number_format: str) -> str:
    """One column at a time, as an answer may have millions of rows."""
    lines: list[str] = []
    for column in columns:
        pad = str.rjust if any(isinstance(value, int | float) for value in column[1:]) else str.ljust
        cells = [_cell(value, number_format) for value in column]
        width, lines = max(map(len, cells)), lines or [""] * len(cells)
        for row, cell in enumerate(cells):
            lines[row] += f"{pad(cell, width)}  "
    return "\n".join(map(str.rstrip, lines))


def _cell(value: object, number_format: str) -> str:
    if value is None:
        return ""
    return format(value, number_format) if isinstance(value, float) else printable(str(value))
