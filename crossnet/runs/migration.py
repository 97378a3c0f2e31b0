"""Reading a run of format 1 as one of format 2. Its folder is left as it is."""

import json
import re
from contextlib import suppress
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from crossnet.config.keys import conf_text
from crossnet.errors import CrossnetError


def migrated(config: dict[str, Any], run: Path) -> dict[str, Any]:
    """A setting that came later gets its default, unless format 1 behaved otherwise."""
    for name, default in deepcopy(_defaults("config")).items():
        if isinstance(default, dict):
            config[name] = default | config.get(name, {})
        else:
            config.setdefault(name, default)
    config["evaluation"]["protocol"] = "paper"
    own = config["dataset"].get("_target_", "").endswith(".read_bipartite")
    if own and "values" in _defaults("dataset/bipartite")["dataset"] and _has_ratings(run):
        config["dataset"]["values"] = "ratings"
    return config


def comparable(data: dict[str, str]) -> dict[str, str]:
    """The hashes that mean the same in both formats. Links are read by other rules now."""
    return {part: digest for part, digest in data.items() if part.endswith(": nodes")}


def dropped_alignments(notes: list[str]) -> list[str]:
    """Format 1 told of them only in its notes."""
    return [match[1] for note in notes if (match := re.match("(.+): anchors left out", note))]


def _has_ratings(run: Path) -> bool:
    """Format 1 took all values for ratings, unless they were 0 and 1. Either file may be lost."""
    from crossnet.runs.npz import open_arrays

    with suppress(CrossnetError), open_arrays(run / "split.npz") as arrays:
        return not set(arrays.get("value", ())) <= {0, 1}
    with suppress(OSError, ValueError):
        return any(key.endswith("/rmse") for key in json.loads((run / "metrics.json").read_bytes()))
    return False


@cache
def _defaults(name: str) -> dict[str, Any]:
    return {
        key: it for key, it in yaml.safe_load(conf_text(name)).items() if key not in ("defaults", "hydra")
    }
