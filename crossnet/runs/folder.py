"""The run folder: its layout, its format version, and the rules for writing into it."""

from __future__ import annotations

import json
import platform
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from crossnet.config.keys import GROUPS, PATH, WATCHING, essence, flatten
from crossnet.errors import CrossnetError
from crossnet.files import atomic_write, removed_if_unused

FORMAT = 1
REPLACED = "replaced"  # where a sweep keeps the runs that it set aside
PACKAGES = ("crossnet", "torch", "pytorch-lightning", "hydra-core", "numpy")
# What may differ when a run goes on: where its files are, how it is watched, and how long it may take.
FREE_ON_RESUME = re.compile(
    rf"{PATH.pattern}|{WATCHING.pattern}|evaluation\..+|refit|batch\.check_memory"
    r"|trainer\.(max_steps|max_epochs|max_time|accelerator|devices)"
)


class RunFolder:
    """`run.json` is written last at each change of state, so it never promises a file that is not whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = path / "checkpoints"
        self.split_file = path / "split.npz"
        self._manifest_file = path / "run.json"
        self._failure_file = path / "failure.json"
        self._lock_file = path / ".lock"

    def scorer_file(self, stage: str) -> Path:
        return self.path / "scorers" / f"{stage}.npz"

    def model_files(self) -> list[Path]:
        """With config.yaml, all that a finished run needs to answer."""
        scorers = sorted(self.path.glob("scorers/*.npz"))
        return [self._manifest_file, self.path / "metrics.json", self.split_file, *scorers]

    def resume_command(self) -> str:
        """What to type. A run that began in several processes goes on in as many."""
        several = self.begun and ("trainer.strategy", "ddp") in flatten(self.config())
        return f"{'torchrun … -m ' if several else ''}crossnet resume run={shlex.quote(str(self.path))}"

    def manifest(self) -> dict[str, Any]:
        if not self._manifest_file.is_file():
            inner = sorted(self.path.glob("*/run.json"))
            hint = f"; did you mean {inner[-1].parent}?" if inner else ""
            raise CrossnetError(f"run: {self.path} is not a run folder (it has no run.json){hint}")
        manifest = self._read("run.json")
        if isinstance(manifest.get("format"), int) and manifest["format"] > FORMAT:
            raise CrossnetError(f"{self._manifest_file}: format {manifest['format']} needs a newer crossnet")
        results = ("graphs", "headline", "stages") if manifest.get("finished") else ()
        if not manifest.keys() >= {"format", "finished", "study", "notes", "data", *results}:
            raise self._damaged("run.json")
        return manifest

    @property
    def begun(self) -> bool:
        return self._manifest_file.exists() and bool(self.manifest()["data"])

    @property
    def busy(self) -> bool:
        """Whether some process is training here."""
        try:
            with FileLock(self._lock_file, blocking=False):
                return False
        except Timeout:
            return True

    @property
    def finished(self) -> bool:
        return self._manifest_file.exists() and self.manifest()["finished"]

    def config(self) -> dict[str, Any]:
        config = self._read("config.yaml")
        if not config.keys() >= set(GROUPS):
            raise self._damaged("config.yaml")
        return config

    def metrics(self) -> dict[str, float]:
        return self._read("metrics.json")

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Keep other processes out, or `wait` for them. The system lifts the lock if this one dies."""
        lock = FileLock(self._lock_file, blocking=wait)
        with removed_if_unused(self.path):
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                lock.acquire()
            except Timeout:
                raise CrossnetError(f"{self.path}: another crossnet is training in this folder") from None
            except OSError as error:
                raise CrossnetError(f"{self.path}: cannot write: {error.strerror}") from error
            try:
                yield
            finally:
                lock.release()
                if not self._manifest_file.exists():  # a refused job leaves nothing behind
                    self._lock_file.unlink(missing_ok=True)

    def check_config(self, config: Mapping[str, Any], resume: bool) -> None:
        """Refuse to write over a finished run, over another job, or over files that are not a run's."""
        if not self._manifest_file.exists():
            ours = ("config.yaml", "metrics.json", "curves.json", "split.npz", "scorers", "checkpoints")
            if taken := [name for name in ours if (self.path / name).exists()]:
                raise CrossnetError(f"{self.path} is not a run, but holds {taken[0]}; choose another folder")
            return
        if self.finished and not resume:
            raise CrossnetError(
                f"{self.path} holds a finished run; choose another folder, or delete this one"
            )
        if not self.manifest()["data"]:
            return
        before, now = dict(flatten(self.config())), dict(flatten(config))
        changes = [
            f"{key} was {before.get(key)} and is {now.get(key)}"
            for key in {**before, **now}
            if before.get(key) != now.get(key) and not FREE_ON_RESUME.fullmatch(key)
        ]
        if changes:
            raise CrossnetError(f"{self.path} was started with other settings: {'; '.join(changes)}")

    def holds(self, config: Mapping[str, Any], data: Mapping[str, str]) -> bool:
        """Whether the run that was begun here is this very job, however it was watched."""
        return essence(self.config()) == essence(config) and self.manifest()["data"] == data

    def set_aside(self) -> Path:
        """Empty this folder into a new one under `replaced/` beside it, and return that."""
        aside = self.path.parent / REPLACED / f"{self.path.name}-{datetime.now():%Y-%m-%d_%H-%M-%S_%f}"
        aside.mkdir(parents=True)
        # Until run.json and config.yaml go, a second attempt still knows that the rest is stale.
        last = [self._manifest_file, self.path / "config.yaml"]
        for file in [*({*self.path.iterdir()} - {*last, self._lock_file}), *last]:
            file.rename(aside / file.name)
        return aside

    def fail(self, error: str, overrides: Sequence[str], config: Mapping[str, Any] | None) -> None:
        """Record why a sweep's job failed. A finished run is never marked, whatever was refused there."""
        with suppress(CrossnetError):  # a full disk or a damaged folder may be the very failure
            if not self.finished:
                failure = {"error": error, "overrides": overrides, "config": config}
                self._write(self._failure_file.name, json.dumps(failure, indent=2))

    def check_data(self, data: Mapping[str, str]) -> None:
        before = self.manifest()["data"] if self._manifest_file.exists() else None
        if before and before != data:
            changed = [part for part in {**before, **data} if before.get(part) != data.get(part)]
            raise CrossnetError(f"{self.path} was started on other data; what changed: {'; '.join(changed)}")

    def begin(
        self, config: Mapping[str, Any], data: Mapping[str, str], study: str, notes: Sequence[str]
    ) -> None:
        versions = {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}}
        manifest = {"format": FORMAT, "finished": False, "study": study, "versions": versions, "notes": notes}
        if not self._manifest_file.exists():
            # Claims the folder first, so that a kill before the next two writes leaves no orphaned config.
            self._write("run.json", json.dumps({**manifest, "data": {}}))
        self._write("config.yaml", yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True))
        self._write("run.json", json.dumps({**manifest, "data": data}, indent=2))

    def finish(
        self,
        graphs: Sequence[str],
        stages: Mapping[str, str],
        headline: Sequence[str],
        metrics: Mapping[str, float],
        **more: Any,
    ) -> None:
        """After the arrays are saved. `stages` names the scorers for "valid", "test" and "predict"."""
        self._write("metrics.json", json.dumps(metrics, indent=2))
        self._failure_file.unlink(missing_ok=True)
        result = {"finished": True, "graphs": graphs, "headline": headline, "stages": stages}
        self._write("run.json", json.dumps(self.manifest() | result | more, indent=2))

    def _write(self, name: str, text: str) -> None:
        with atomic_write(self.path / name) as file:
            file.write(text.encode())

    def _read(self, name: str) -> dict[str, Any]:
        parse = json.loads if name.endswith(".json") else yaml.safe_load
        try:
            return dict(parse((self.path / name).read_bytes()))
        except (OSError, TypeError, ValueError, yaml.YAMLError) as error:
            raise self._damaged(name) from error

    def _damaged(self, name: str) -> CrossnetError:
        return CrossnetError(f"{self.path / name}: missing or damaged")
