"""Slow parses, kept in the user's cache folder for as long as their settings and inputs stay the same."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import platformdirs

from crossnet.errors import CrossnetError
from crossnet.files import atomic_write

# A table, and the notes on what was left out of it.
Parsed = tuple[pd.DataFrame, list[str]]

# What zipfile and json raise on flipped or missing bytes; the archive's checksums cover the table too.
DAMAGE = (zipfile.BadZipFile, OSError, EOFError, KeyError, ValueError, RuntimeError)
CHANGES_SHOWN = 4


def cache_folder() -> Path:
    return platformdirs.user_cache_path("crossnet") / "parsed"


def cached(
    label: str, settings: Mapping[str, Any], inputs: Mapping[str, Path], parse: Callable[[], Parsed]
) -> Parsed:
    """The result of `parse`, which runs only if no cache has these settings and inputs' contents.

    Each choice of settings has its own file, so a sweep parses once for each. Inputs are known by their
    keys in `inputs`, not by where they lie, so they may move.
    """
    key = {
        "settings": {name: json.dumps(value, ensure_ascii=False) for name, value in settings.items()},
        "inputs": {name: _digest(path) for name, path in inputs.items()},
    }
    slot = hashlib.sha256(json.dumps(key["settings"], sort_keys=True).encode()).hexdigest()[:16]
    path = cache_folder() / f"{label}-{slot}.zip"
    cache_notes = []
    try:
        if previous := path if path.is_file() else _newest(label):
            with zipfile.ZipFile(previous) as archive:
                about = json.loads(archive.read("about.json"))
                if about["key"] == key:
                    return pd.read_parquet(io.BytesIO(archive.read("table.parquet"))), about["notes"]
            cache_notes.append(f"{label}: parsed again, because {_changes(about['key'], key)}")
    except DAMAGE:
        cache_notes.append(f"{label}: parsed again, because the cache was damaged")

    table, notes = parse()
    try:
        with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr("about.json", json.dumps({"key": key, "notes": notes}))
            archive.writestr("table.parquet", table.to_parquet(index=False))
    except CrossnetError as error:
        cache_notes.append(f"{label}: not cached: {error}")
    return table, notes + cache_notes


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise CrossnetError(f"{path}: cannot read: {error.strerror}") from error


def _newest(label: str) -> Path | None:
    return max(cache_folder().glob(f"{label}-*.zip"), key=lambda path: path.stat().st_mtime_ns, default=None)


def _changes(old: dict[str, dict[str, str]], new: dict[str, dict[str, str]]) -> str:
    changes = [
        f"{name} changed from {old['settings'].get(name)} to {value}"
        for name, value in new["settings"].items()
        if old["settings"].get(name) != value
    ]
    before, after = old["inputs"], new["inputs"]
    changes += [
        f"{name} {'is new' if name not in before else 'is gone' if name not in after else 'changed'}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]
    hidden = len(changes[CHANGES_SHOWN:])
    return ", ".join(changes[:CHANGES_SHOWN]) + (f" (and {hidden:,} more changes)" if hidden else "")
