"""Writing answers to a file, and never over one of the user's."""

import hashlib
import os
import re
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs

from crossnet.console import say
from crossnet.errors import CrossnetError
from crossnet.files import atomic_write

SEPARATORS = {".csv": ",", ".tsv": "\t"}
# A spreadsheet would run these. A sign alone, and a signed number, are harmless.
_FORMULA = re.compile(r"[\t\r]|\s*([=@]|[-+](?!([0-9.,]+([eE][-+]?[0-9]+)?)?\s*$))")


def as_spreadsheet_text(cell: str, taken: Container[str] = ()) -> str:
    """A formula goes after a ', or after as many as set it apart from the `taken` ids."""
    if not _FORMULA.match(cell):
        return cell
    spellings = ("'" * quotes + cell for quotes in count(1))
    return next(spelling for spelling in spellings if spelling not in taken)


@dataclass(frozen=True)
class Destination:
    """A file for an answer. One that exists is replaced only if it is an earlier answer, still unedited."""

    path: Path
    overwrite: bool

    def check(self) -> None:
        if self.path.suffix.lower() not in (*SEPARATORS, ".parquet"):
            raise CrossnetError(f"out: {self.path} must end in .csv, .tsv or .parquet")
        if os.path.lexists(self.path) and not self.overwrite and not self._is_our_own():
            raise CrossnetError(
                f"out: {self.path} exists, and is not as crossnet wrote it there; choose another name, or "
                "give overwrite=true"
            )

    def sign(self) -> None:
        """Record what was written. Without the record, a later answer is refused, and nothing is lost."""
        with suppress(OSError, CrossnetError), atomic_write(self._record) as file:
            file.write(self._digest())

    def _is_our_own(self) -> bool:
        with suppress(OSError):
            return self.path.is_file() and self._record.read_bytes() == self._digest()
        return False

    @property
    def _record(self) -> Path:
        name = hashlib.sha256(os.fsencode(os.path.realpath(self.path))).hexdigest()
        return platformdirs.user_cache_path("crossnet") / "answers" / name

    def _digest(self) -> bytes:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()


def destination(out: str | Path | None, overwrite: bool) -> Destination | None:
    """`out`, checked before any work is done."""
    if out is None:
        return None
    place = Destination(Path(out).expanduser(), overwrite is True)
    place.check()
    return place


def deliver(frame: pd.DataFrame, out: Destination | None, ids: Iterable[np.ndarray] = ()) -> pd.DataFrame:
    """Args: ids, those that the answer may be read back against, so that none is taken for another."""
    if out is None:
        return frame
    separator = SEPARATORS.get(out.path.suffix.lower())
    with atomic_write(out.path) as file:
        if separator is None:
            frame.to_parquet(file, index=False)
        else:
            safe = _without_formulas(frame, out.path, ids)
            safe.to_csv(file, sep=separator, index=False, lineterminator="\r\n")
        out.check()  # the user may have saved the file meanwhile
    out.sign()
    return frame


def _without_formulas(frame: pd.DataFrame, out: Path, ids: Iterable[np.ndarray]) -> pd.DataFrame:
    frame = frame.rename(columns=lambda heading: as_spreadsheet_text(str(heading)))
    places = [place for place, kind in enumerate(frame.dtypes) if kind.kind in "OU"]
    texts = {cell for place in places for cell in frame.iloc[:, place].unique() if isinstance(cell, str)}
    if formulas := set(filter(_FORMULA.match, texts)):
        taken = texts.union(*ids)
        safe = {cell: as_spreadsheet_text(cell, taken) for cell in formulas}
        for place in places:
            column = frame.iloc[:, place].astype(object)
            frame.isetitem(place, column.mask(column.isin(formulas), column.map(safe)))
        say(f"{out}: values written after a ' so that no spreadsheet runs them as formulas: {len(safe):,}")
    return frame
