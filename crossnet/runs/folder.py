"""The run folder: its layout, its format version, and the rules for writing into it."""

import json
import platform
import re
import shlex
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from crossnet.config.keys import PARTS, PATH, WATCHING, essence, flatten
from crossnet.errors import CrossnetError
from crossnet.files import atomic_write, removed_if_unused, writing
from crossnet.runs.migration import comparable, migrated_config, migrated_manifest

FORMAT = 2
REPLACED = "replaced"  # where a sweep keeps the runs that it set aside
# Inside a run: the model that is trained to replace its own, and that model once it is accepted.
EXTENSION, ACCEPTED = ".extension", ".accepted"
PACKAGES = ("crossnet", "torch", "pytorch-lightning", "hydra-core", "numpy")
# What may differ when a run goes on: where its files are, how it is watched, and how long it may take.
FREE_ON_RESUME = re.compile(
    rf"{PATH.pattern}|{WATCHING.pattern}|evaluation\.(?!protocol).+|refit|batch\.check_memory"
    r"|trainer\.(max_steps|max_epochs|max_time|accelerator|devices)"
)


class RunFolder:
    """`run.json` is written last at each change of state, so it never promises a file that is not whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = path / "checkpoints"
        self._failure_file = path / "failure.json"
        self._lock_file = path / ".lock"

    def file(self, name: str) -> Path:
        """An accepted model's files count from the moment of acceptance, even before they are moved in."""
        accepted = self.path / ACCEPTED / name
        return accepted if accepted.exists() else self.path / name

    @property
    def _manifest_file(self) -> Path:
        return self.file("run.json")

    @property
    def split_file(self) -> Path:
        return self.file("split.npz")

    def scorer_file(self, stage: str) -> Path:
        return self.file(f"scorers/{stage}.npz")

    def model_files(self) -> list[Path]:
        """With config.yaml, all that a finished run needs to answer."""
        manifest = self.manifest()
        stages = {stage for each in (manifest["stages"], *manifest["folds"]) for stage in each.values()}
        scorers = map(self.scorer_file, sorted(stages))
        return [self._manifest_file, self.file("metrics.json"), self.split_file, *scorers]

    def damaged(self) -> list[Path]:
        """The files of a finished run that are missing or cannot be read."""
        return [file for file in [*self.model_files(), self.file("curves.json")] if not _is_whole(file)]

    def resume_command(self, shown: str | None = None) -> str:
        """What to type. A run that began in several processes goes on in as many."""
        several = self.begun and ("trainer.strategy", "ddp") in flatten(self.config())
        path = shown or str(self.path)
        return f"{'torchrun … -m ' if several else ''}crossnet resume run={shlex.quote(path)}"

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
        return migrated_manifest(manifest) if manifest["format"] < FORMAT else manifest

    @property
    def begun(self) -> bool:
        return self._manifest_file.exists() and bool(self.manifest()["data"])

    @property
    def busy(self) -> bool:
        """Whether some process is training here."""
        try:
            with FileLock(self._lock_file, timeout=0):
                return False
        except Timeout:
            return True

    @property
    def finished(self) -> bool:
        return self._manifest_file.exists() and self.manifest()["finished"]

    @property
    def outdated(self) -> bool:
        return self._manifest_file.exists() and self.manifest()["format"] < FORMAT

    @property
    def continuable(self) -> bool:
        return not self.outdated and any(self.checkpoints.glob("*.ckpt"))

    def workplace(self) -> RunFolder:
        """Where training writes. A finished or outdated run is not touched until it `adopt`s the result."""
        return RunFolder(self.path / EXTENSION) if self.finished or (self.begun and self.outdated) else self

    def config(self) -> dict[str, Any]:
        manifest = self.manifest()
        config = manifest.get("config") or self._read("config.yaml")
        if not config.keys() >= {"dataset", "model", "method", *PARTS}:
            raise self._damaged("config.yaml")
        return migrated_config(config, self.path) if manifest["format"] < FORMAT else config

    def latest_config(self) -> dict[str, Any]:
        """That of an interrupted extension, if there is one."""
        workplace = self.workplace()
        return (workplace if workplace._manifest_file.exists() else self).config()

    def metrics(self) -> dict[str, float]:
        return self._read("metrics.json")

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Keep other processes out, or `wait` for them. The system lifts the lock if this one dies."""
        lock = FileLock(self._lock_file, timeout=-1 if wait else 0)
        with removed_if_unused(self.path):
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                lock.acquire()
            except Timeout:
                raise CrossnetError(f"{self.path}: another crossnet is training in this folder") from None
            except OSError as error:
                raise CrossnetError(f"{self.path}: cannot write: {error.strerror}") from error
            try:
                self._move_in()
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
        return essence(self.config()) == essence(config) and not self._changes(data)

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
        if self.begun and (changed := self._changes(data)):
            raise CrossnetError(f"{self.path} was started on other data; what changed: {'; '.join(changed)}")

    def _changes(self, data: Mapping[str, str]) -> list[str]:
        before, now = self.manifest()["data"], dict(data)
        if self.outdated:
            before, now = comparable(before), comparable(now)
        return [part for part in {**before, **now} if before.get(part) != now.get(part)]

    @contextmanager
    def claimed(self, config: Mapping[str, Any]) -> Iterator[None]:
        """Make a job resumable before it reads its data. One that is refused leaves no claim behind."""
        if self.begun:
            yield
            return
        before = self._manifest_file.read_text("utf-8") if self._manifest_file.exists() else None
        claim = {"format": FORMAT, "finished": False, "study": "", "notes": [], "data": {}, "config": config}
        with removed_if_unused(self.path):
            self._write("run.json", json.dumps(claim, indent=2))
            try:
                yield
            except Exception:
                if before is not None and not self.begun:
                    self._write("run.json", before)
                elif not self.begun:
                    for name in ("config.yaml", "run.json"):
                        (self.path / name).unlink(missing_ok=True)
                raise

    def begin(
        self,
        config: Mapping[str, Any],
        data: Mapping[str, str],
        study: str,
        notes: Sequence[str],
        device: str,
    ) -> None:
        versions = {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}}
        manifest = {"format": FORMAT, "finished": False, "study": study, "versions": versions, "notes": notes}
        self._write("config.yaml", yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True))
        self._write("run.json", json.dumps({**manifest, "device": device, "data": data}, indent=2))

    def finish(
        self,
        graphs: Sequence[str],
        stages: Mapping[str, str],
        headline: Sequence[str],
        metrics: Mapping[str, float],
        **more: Any,
    ) -> None:
        """After the arrays are saved. `stages` names the last fold's scorers, and those for "predict"."""
        self._write("metrics.json", json.dumps(metrics, indent=2))
        self._failure_file.unlink(missing_ok=True)
        result = {"finished": True, "graphs": graphs, "headline": headline, "stages": stages}
        self._write("run.json", json.dumps(self.manifest() | result | more, indent=2))

    def adopt(self, extension: RunFolder) -> None:
        """Replace the model by a finished extension's. The one renaming decides; see `file`."""
        with writing(self.path):
            extension.path.replace(self.path / ACCEPTED)
        self._failure_file.unlink(missing_ok=True)
        self._move_in()

    def discard(self) -> None:
        """Of an extension. Its checkpoints go first, so that no later one takes up what a kill left."""
        shutil.rmtree(self.checkpoints, ignore_errors=True)
        self._manifest_file.unlink()
        shutil.rmtree(self.path, ignore_errors=True)

    def _move_in(self) -> None:
        """Put an accepted model's files in their places. After a kill, the next writer does the rest."""
        accepted = self.path / ACCEPTED
        if not accepted.exists():
            return
        with writing(self.path):
            if (accepted / "run.json").exists():  # which moves first, so all the old files are still old
                outdated = json.loads((self.path / "run.json").read_bytes())["format"] < FORMAT
                fits = {file.name.rpartition("-")[0] for file in accepted.glob("checkpoints/*.ckpt")}
                for file in list(self.checkpoints.glob("*.ckpt")):
                    if outdated or file.name.rpartition("-")[0] in fits:
                        file.unlink()
                for file in list(self.path.glob("scorers/*.npz")):
                    file.unlink()
                (accepted / "run.json").replace(self.path / "run.json")
            for file in [each for each in accepted.rglob("[!.]*") if each.is_file()]:
                place = self.path / file.relative_to(accepted)
                place.parent.mkdir(exist_ok=True)
                file.replace(place)
            shutil.rmtree(accepted)

    def _write(self, name: str, text: str) -> None:
        with atomic_write(self.path / name) as file:
            file.write(text.encode())

    def _read(self, name: str) -> dict[str, Any]:
        # libyaml reads a config ten times as fast, which decides the time of a large report.
        parse: Any = json.loads if name.endswith(".json") else partial(yaml.load, Loader=yaml.CSafeLoader)
        try:
            return dict(parse(self.file(name).read_bytes()))
        except (OSError, TypeError, ValueError, yaml.YAMLError) as error:
            raise self._damaged(name) from error

    def _damaged(self, name: str) -> CrossnetError:
        return CrossnetError(f"{self.file(name)}: missing or damaged")


def _is_whole(file: Path) -> bool:
    try:
        if file.suffix == ".json":
            return isinstance(json.loads(file.read_bytes()), dict)
        with zipfile.ZipFile(file) as archive:
            return archive.testzip() is None
    except Exception:  # zipfile raises a dozen kinds for damage
        return False
