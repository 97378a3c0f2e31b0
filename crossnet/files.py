"""Writing files so that a crash or a full disk never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from crossnet.errors import CrossnetError


def new_output_folder(prefix: str = "") -> Path:
    return Path("outputs", f"{prefix}{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")


def without_folders(value: Any) -> Any:
    """Absolute paths cut to their last part: the rest tells of the user and the machine."""
    if isinstance(value, dict):
        return {key: without_folders(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(without_folders, value))
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


@contextmanager
def removed_if_unused(folder: Path, *litter: str) -> Iterator[None]:
    """If the block makes `folder` and leaves nothing there but `litter`, remove it and its new parents."""
    new = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    try:
        yield
    finally:
        with suppress(OSError):
            if new and {file.name for file in folder.iterdir()} <= set(litter):
                for name in litter:
                    (folder / name).unlink(missing_ok=True)
        for path in new:
            with suppress(OSError):
                path.rmdir()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Say in one line why `path` could not be written."""
    try:
        yield
    except OSError as error:
        raise CrossnetError(f"{path}: cannot write: {error.strerror or error}") from error


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only once it is whole and on the disk."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
