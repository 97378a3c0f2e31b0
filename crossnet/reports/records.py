"""Finding run folders, and reading what a report needs of each."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from crossnet.config.keys import flatten
from crossnet.config.label import model_label
from crossnet.errors import CrossnetError
from crossnet.files import without_folders
from crossnet.runs.folder import REPLACED, RunFolder

# How links are held out and scored. What training is shown of the rest (split.keep_…) is a setting.
PROTOCOL = re.compile(r"split\.(?!seed|keep_).+|evaluation\.(?!baselines|control).+")
# These change no result, or are accounted for by the data's hashes and by the seeds.
NEUTRAL = re.compile(
    r"(dataset|wandb|checkpoint|metric)\..+|(split\.)?seed|kind|refit|loss\.needs_anchors"
    r"|evaluation\.(baselines|control)"
    r"|trainer\.(accelerator|devices|enable_progress_bar|log_every_n_steps)"
)
REGULARIZER_WEIGHTS = re.compile(r"loss\.(beta|gamma).*")
# In a message: where a path may begin, and the folders of an absolute one, whose names may hold spaces.
_START = r"""(?<![^\s'"=(\[,])"""
_FOLDERS = r"""(?:[A-Za-z]:[\\/]+|/|\\\\+)(?:[^\\/:;,'"]*[^\\/:;,'"\s][\\/]+)*(?=\S)"""


@dataclass(frozen=True, eq=False)
class Record:
    """A finished run.

    Attributes:
        name: its folder, as a report shows it.
        settings: flat, without nulls; all that could change its result on this data and protocol.
        seeds: of the split, and of the model.
    """

    path: Path
    name: str
    kind: str
    manifest: dict[str, Any]
    dataset: dict[str, Any]
    protocol: dict[str, Any]
    settings: dict[str, Any]
    seeds: tuple[int, int]
    metrics: dict[str, float]


@dataclass(frozen=True)
class Failure:
    folder: str
    overrides: str
    problem: str


def read_runs(folders: Sequence[Path]) -> tuple[list[Record], list[Failure]]:
    named = {run.resolve(): (run, _name(run, each)) for each in folders for run in _run_folders(each)}
    found = [_read(path, name) for path, name in named.values()]
    return [it for it in found if isinstance(it, Record)], [it for it in found if isinstance(it, Failure)]


def natural(text: object) -> str:
    """A sort key that puts m2 before m10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(text))


def _run_folders(folder: Path) -> Iterator[Path]:
    if not folder.is_dir():
        raise CrossnetError(f"runs: {folder} is not a folder")
    found = False
    for parent, children, files in os.walk(folder):
        children[:] = sorted(set(children) - {REPLACED}, key=natural)
        if "run.json" in files or "failure.json" in files:
            found = True
            children.clear()
            yield Path(parent)
    if not found:
        raise CrossnetError(f"runs: there is no run in or below {folder}")


def _name(run: Path, folder: Path) -> str:
    """A report is handed on, so of an absolute folder it shows only the last part."""
    return str(Path(folder.name, run.relative_to(folder)) if folder.is_absolute() else run)


def private(text: str, known: Iterable[object] = ()) -> str:
    """`text` with absolute paths cut to their last part. Any sign may be in the folders of `known` ones."""
    paths = [Path(each) for each in known if isinstance(each, str | Path) and Path(each).is_absolute()]
    # Below a known path, as in a folder of data, the rest says which file is meant.
    for path in sorted(paths, key=lambda path: -len(path.parts)):
        text = re.sub(_START + re.escape(f"{path.parent}{os.sep}") + f"(?={re.escape(path.name)})", "", text)
    return re.sub(_START + _FOLDERS, "", text)


def _read(path: Path, name: str) -> Record | Failure:
    folder = RunFolder(path)
    try:
        if folder.finished:  # even if an earlier attempt failed
            return _record(folder, name)
        if not (path / "failure.json").exists():
            return Failure(name, "", f"not finished; to go on: {folder.resume_command(name)}")
        failure = json.loads((path / "failure.json").read_bytes())
        known = [path.absolute(), *dict(flatten(failure["config"] or {})).values()]
        overrides = " ".join(private(word, known) for word in failure["overrides"])
        return Failure(name, overrides, private(failure["error"], known))
    except CrossnetError as error:
        return Failure(name, "", private(str(error).replace(str(path), name)))
    except OSError, AttributeError, LookupError, TypeError, ValueError:
        return Failure(name, "", "its config.yaml or failure.json is missing or damaged")


def _record(folder: RunFolder, name: str) -> Record:
    manifest, config, metrics = folder.manifest(), folder.config(), folder.metrics()
    flat: dict[str, Any] = {
        key: json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
        for key, value in flatten(config)
        if value is not None and value != {}
    }
    settings = {key: value for key, value in flat.items() if _role(key) == "setting"}
    settings["model"] = model_label(config)
    # A target may be given by position, or follow from the strategy.
    settings.pop("target", None)
    if len(manifest["headline"]) == 1:
        settings["target"] = manifest["headline"][0]
    if "regularizer._target_" not in settings:  # then these weigh nothing, and their runs are repeats
        settings = {key: it for key, it in settings.items() if not REGULARIZER_WEIGHTS.fullmatch(key)}
    dataset = without_folders({key: flat[key] for key in flat if re.match(r"dataset\.(?!_target_)", key)})
    # Each format has its own rules for reading and splitting, even under one name for the protocol.
    protocol = {"format": manifest["format"]} | {key: flat[key] for key in flat if _role(key) == "protocol"}
    seeds = flat.get("split.seed", flat["seed"]), flat["seed"]
    return Record(folder.path, name, config["kind"], manifest, dataset, protocol, settings, seeds, metrics)


@cache
def _role(key: str) -> str:
    return "protocol" if PROTOCOL.fullmatch(key) else "neutral" if NEUTRAL.fullmatch(key) else "setting"
