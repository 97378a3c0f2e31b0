"""How the jobs of one command went. It is kept in files, since they may run on other machines."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from crossnet.files import atomic_write


@dataclass
class Entry:
    """Attributes: title, the settings that tell this job from the others; config, None if unreadable."""

    title: str
    path: str
    overrides: list[str]
    config: dict[str, Any] | None
    done: bool = False
    error: str | None = None


@dataclass(frozen=True)
class Ledger:
    path: Path

    def write(self, number: int, entry: Entry) -> None:
        with atomic_write(self.path / f"{number:09}.json") as file:
            file.write(json.dumps(asdict(entry)).encode())

    def entries(self) -> list[Entry]:
        return [Entry(**json.loads(file.read_bytes())) for file in sorted(self.path.glob("*.json"))]


@contextmanager
def new_ledger(sweep: Path) -> Iterator[Ledger]:
    """In the sweep's folder, which every job can reach; or above the part that Hydra has yet to fill in."""
    known = next(path for path in (sweep, *sweep.parents) if "${" not in str(path))
    known.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".ledger-", dir=known, ignore_cleanup_errors=True) as path:
        yield Ledger(Path(path).absolute())
