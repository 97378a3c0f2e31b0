"""Checkpoints that survive a crash and a full disk."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from crossnet.errors import CrossnetError
from crossnet.files import atomic_write


class Checkpoints:
    """The checkpoints of one fit: `<name>-<step>.ckpt`, of which the newest two are kept.

    Those in the folder `inherited` are read too, and left as they are.
    """

    def __init__(self, folder: Path, name: str, inherited: Path | None = None) -> None:
        self.folder, self.name, self.inherited = folder, name, inherited

    def path(self, step: int) -> Path:
        return self.folder / f"{self.name}-{step:07}.ckpt"

    def newest(self) -> Path | None:
        return next(reversed(self._in(self.inherited, self.folder)), None)

    def newest_step(self) -> int:
        return int(newest.stem.rpartition("-")[2]) if (newest := self.newest()) else 0

    def save(self, checkpoint: dict[str, Any], path: Path) -> None:
        # torch reports a full disk as an obscure RuntimeError, so it writes to memory and we to the disk.
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        with atomic_write(path) as file:
            file.write(buffer.getbuffer())
        for old in self._in(self.folder)[:-2]:
            old.unlink()

    def load_newest(self) -> dict[str, Any] | None:
        if not (paths := self._in(self.inherited, self.folder)):
            return None
        try:
            with zipfile.ZipFile(paths[-1]) as archive:
                if archive.testzip():  # torch.load does not check the checksums
                    raise zipfile.BadZipFile
            return torch.load(paths[-1], map_location="cpu", weights_only=True)
        except Exception as error:
            start = paths[-2].name if paths[1:] else "the start"
            raise CrossnetError(
                f"{paths[-1]}: this checkpoint is damaged; delete it to resume from {start}"
            ) from error

    def _in(self, *folders: Path | None) -> list[Path]:
        paths = (path for folder in folders if folder for path in folder.glob(f"{self.name}-*.ckpt"))
        return sorted(paths, key=lambda path: path.name)
