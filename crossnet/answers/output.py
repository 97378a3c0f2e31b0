"""Writing answers to a file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from crossnet.config.keys import PATH
from crossnet.console import say
from crossnet.data.own.assemble import TABLES
from crossnet.errors import CrossnetError
from crossnet.files import atomic_write

SEPARATORS = {".csv": ",", ".tsv": "\t"}
# A spreadsheet would run these. Signed numbers and one-word handles such as @ada are harmless.
_FORMULA = re.compile(r"[\t\r]|\s*(=|[-+@](?![\w.]*$|[\d.,]+([eE][-+]?\d+)?$))")


def as_spreadsheet_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def destination(out: str | Path | None, config: Mapping[str, Any], *sources: object) -> Path | None:
    """`out` as a checked path. The data that `config` names counts among the inputs."""
    if out is None:
        return None
    studied = [path for key, path in config["dataset"].items() if PATH.fullmatch(f"dataset.{key}")]
    out = Path(out).expanduser()
    _check_destination(out, *sources, *studied)
    return out


def deliver(frame: pd.DataFrame, out: Path | None) -> pd.DataFrame:
    if out is not None:
        _write(frame, out)
    return frame


def _check_destination(out: Path, *sources: object) -> None:
    """Refuse, before any work is done, a format that is unknown or a file that is also an input."""
    if out.suffix.lower() not in (*SEPARATORS, ".parquet"):
        raise CrossnetError(f"out: {out} must end in .csv, .tsv or .parquet")
    paths = [Path(source).expanduser() for source in sources if isinstance(source, str | Path)]
    for source in filter(os.path.exists, paths if out.exists() else []):
        if out.samefile(source) or (out.resolve().is_relative_to(source.resolve()) and not _is_answer(out)):
            raise CrossnetError(f"out: {out} is also an input; choose another name")


def _is_answer(path: Path) -> bool:
    """Was this file written by `predict` or `embed`? Those may be replaced, even among the inputs."""
    separator = SEPARATORS.get(path.suffix.lower())
    try:
        headings = (pd.read_csv(path, sep=separator, nrows=0) if separator else pd.read_parquet(path)).columns
    except (OSError, ValueError):
        return False
    is_input = path.stem.lower() in (*TABLES, "links", "similarity")
    return not is_input and ("score" in headings or "v0" in headings)


def _write(frame: pd.DataFrame, out: Path) -> None:
    separator = SEPARATORS.get(out.suffix.lower())
    with atomic_write(out) as file:
        if separator is None:
            frame.to_parquet(file, index=False)
        else:
            _without_formulas(frame, out).to_csv(file, sep=separator, index=False, lineterminator="\r\n")


def _without_formulas(frame: pd.DataFrame, out: Path) -> pd.DataFrame:
    frame = frame.rename(columns=lambda heading: as_spreadsheet_text(str(heading)))
    count = 0
    for place, kind in enumerate(frame.dtypes):
        if kind.kind == "O":
            column = frame.iloc[:, place].astype(object)
            risky = {cell for cell in column.unique() if isinstance(cell, str) and _FORMULA.match(cell)}
            if risky:
                count += len(risky)
                frame.isetitem(
                    place, column.map(lambda cell, risky=risky: f"'{cell}" if cell in risky else cell)
                )
    if count:
        say(f"{out}: values written after a ' so that no spreadsheet runs them as formulas: {count:,}")
    return frame
