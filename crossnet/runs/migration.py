"""Reading the config and the manifest of format 1 as those of format 2. The folder is left as it is."""

import json
import re
from contextlib import suppress
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from crossnet.config.keys import GROUPS, choices, conf_text, root_settings
from crossnet.errors import CrossnetError

LATER_GROUPS = {"sampler": "uniform", "feature": "none", "metric": "none"}


def migrated_config(config: dict[str, Any], run: Path) -> dict[str, Any]:
    """A setting that came later gets its default, unless format 1 behaved otherwise."""
    for name, default in deepcopy(root_settings()).items():
        stored = config.get(name, default)
        config[name] = default | stored if isinstance(default, dict) else stored
    config |= {group: {"name": name, **_section(group, name)} for group, name in LATER_GROUPS.items()}
    for group in set(GROUPS) - {"model"}:
        section = config[group]
        # Built-in code has moved, but goes by the same names.
        if str(section.get("_target_")).startswith("crossnet.") and section["name"] in choices(group):
            section["_target_"] = _section(group, section["name"])["_target_"]
    config["evaluation"]["protocol"] = "paper"
    if config["dataset"]["name"] == "bipartite" and _has_ratings(run):
        config["dataset"]["values"] = "ratings"
    return config


def migrated_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 told of dropped alignments only in its notes, and of folds only by their choices."""
    dropped = [match[1] for note in manifest["notes"] if (match := re.match("(.+): anchors left out", note))]
    folds = [{"test": stage} for stage in manifest.get("chosen", ())]
    stages = {use: stage for use, stage in manifest.get("stages", {}).items() if use != "predict"}
    return {"chosen": {}, "dropped": dropped, "folds": folds or [stages]} | manifest


def comparable(data: dict[str, str]) -> dict[str, str]:
    """The hashes that mean the same in both formats. Links are read by other rules now."""
    return {part: digest for part, digest in data.items() if part.endswith(": nodes")}


def _has_ratings(run: Path) -> bool:
    """Format 1 took all values for ratings, unless they were 0 and 1. Either file may be lost."""
    from crossnet.runs.npz import open_arrays

    with suppress(CrossnetError), open_arrays(run / "split.npz") as arrays:
        return not set(arrays.get("value", ())) <= {0, 1}
    with suppress(OSError, ValueError):
        return any(key.endswith("/rmse") for key in json.loads((run / "metrics.json").read_bytes()))
    return False


@cache
def _section(group: str, name: str) -> dict[str, Any]:
    """The settings in a built-in choice's file, wherever it puts them."""
    settings = yaml.safe_load(conf_text(f"{group}/{name}"))
    return settings if "_target_" in settings else settings[group]
