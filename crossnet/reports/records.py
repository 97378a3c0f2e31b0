"""Finding run folders, and reading what a report needs of each."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from crossnet.config.keys import PRESET_PICKS, flatten
from crossnet.config.label import model_label
from crossnet.errors import CrossnetError
from crossnet.runs.folder import REPLACED, RunFolder

# How links are held out and scored. What training is shown of the rest (split.keep_…) is a setting.
PROTOCOL = re.compile(r"split\.(?!seed|keep_).+|evaluation\.(?!baselines|control).+")
# These change no result, or are accounted for by the data's hashes and by the seeds.
NEUTRAL = re.compile(
    r"(dataset|wandb|checkpoint)\..+|(split\.)?seed|kind|refit|loss\.needs_anchors"
    r"|evaluation\.(baselines|control)"
    r"|trainer\.(accelerator|devices|enable_progress_bar|log_every_n_steps)"
)


@dataclass(frozen=True, eq=False)
class Record:
    """A finished run.

    Attributes:
        settings: flat, without nulls; all that could change its result on this data and protocol.
        seeds: of the split, and of the model.
    """

    path: Path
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
    records, failures = [], []
    for path in {path.resolve(): path for folder in folders for path in _run_folders(folder)}.values():
        try:
            found = _read(path)
        except CrossnetError as error:
            found = Failure(str(path), "", str(error))
        except (OSError, AttributeError, LookupError, TypeError, ValueError, yaml.YAMLError):
            found = Failure(str(path), "", "its config.yaml or failure.json is missing or damaged")
        if isinstance(found, Record):
            records.append(found)
        else:
            failures.append(found)
    return records, failures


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


def _read(path: Path) -> Record | Failure:
    folder = RunFolder(path)
    manifest = folder.manifest() if (path / "run.json").exists() else {}
    if manifest.get("finished"):  # even if an earlier attempt failed
        # libyaml reads a config ten times as fast, which decides the time of a large report.
        config = yaml.load((path / "config.yaml").read_bytes(), yaml.CSafeLoader)
        return _record(path, manifest, config, folder.metrics())
    if not (path / "failure.json").exists():
        return Failure(str(path), "", f"not finished; to go on: {folder.resume_command()}")
    failure = json.loads((path / "failure.json").read_bytes())
    return Failure(str(path), " ".join(failure["overrides"]), failure["error"])


def _record(
    path: Path, manifest: dict[str, Any], config: dict[str, Any], metrics: dict[str, float]
) -> Record:
    flat: dict[str, Any] = {
        key: json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
        for key, value in flatten(config)
        if value is not None and value != {}
    }
    settings = {key: value for key, value in flat.items() if _role(key) == "setting"}
    settings["model"] = _label(
        config["kind"], config["model"], *(config[each]["name"] for each in PRESET_PICKS)
    )
    # A target may be given by position, or follow from the strategy.
    settings.pop("target", None)
    if len(manifest["headline"]) == 1:
        settings["target"] = manifest["headline"][0]
    if "regularizer._target_" not in settings:  # then these weigh nothing, and their runs are repeats
        settings = {
            key: it for key, it in settings.items() if not key.startswith(("loss.beta", "loss.gamma"))
        }
    return Record(
        path,
        config["kind"],
        manifest,
        {key: value for key, value in flat.items() if key.startswith("dataset.") and "_target_" not in key},
        {key: value for key, value in flat.items() if _role(key) == "protocol"},
        settings,
        (flat.get("split.seed", flat["seed"]), flat["seed"]),
        metrics,
    )


@cache
def _role(key: str) -> str:
    return "protocol" if PROTOCOL.fullmatch(key) else "neutral" if NEUTRAL.fullmatch(key) else "setting"


@cache
def _label(kind: str, model: str, *choices: str) -> str:
    picks = {group: {"name": name} for group, name in zip(PRESET_PICKS, choices, strict=True)}
    return model_label({"kind": kind, "model": model, **picks})
