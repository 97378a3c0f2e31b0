"""Writing a report's files, over nothing but those of an earlier report."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from crossnet.answers.output import as_spreadsheet_text
from crossnet.errors import CrossnetError
from crossnet.files import atomic_write

PAGE, FOLDER = "report.html", "report"
LEDGER = f"{FOLDER}/.written"  # a line for each file, with its hash


def csv(frame: pd.DataFrame) -> bytes:
    def safe(cell: object) -> object:
        return as_spreadsheet_text(cell) if isinstance(cell, str) else cell

    text = [name for name, kind in frame.dtypes.items() if kind.kind == "O"]
    frame = frame.assign(**{name: frame[name].map(safe) for name in text}).rename(columns=safe)
    return encoded(frame.to_csv(index=False, lineterminator="\r\n"))


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # a file's name may be no valid text


def write_files(out: Path, files: Mapping[str, bytes]) -> None:
    """Replace the last report with `files`. One of its files that was edited since is the user's."""
    try:
        ours = _written_before(out)
        if theirs := [out / name for name in files if name not in ours and os.path.lexists(out / name)]:
            raise CrossnetError(f"{theirs[0]} is not as a report wrote it; move it, or choose another out=")
        lines = [_line(name, content) for name, content in files.items()]
        # Both reports are listed while files are replaced, so that an interrupted one can be written again.
        for name, content in {LEDGER: b"\n".join([*ours.values(), *lines]), **files}.items():
            with atomic_write(out / name) as file:
                file.write(content)
        for name in ours.keys() - files.keys():
            (out / name).unlink()
    except OSError as error:
        raise CrossnetError(f"{error.filename}: {error.strerror}") from error


def _written_before(out: Path) -> dict[str, bytes]:
    """The files that are still as a report wrote them, with their lines in the ledger."""
    ledger = (out / LEDGER).read_bytes().splitlines() if (out / LEDGER).exists() else []
    there = filter(Path.is_file, [out / PAGE, *(out / FOLDER).glob("*")])
    names = (path.relative_to(out).as_posix() for path in there)
    return {name: line for name in names if (line := _line(name, (out / name).read_bytes())) in ledger}


def _line(name: str, content: bytes) -> bytes:
    return encoded(f"{hashlib.sha256(content).hexdigest()}  {name}")
