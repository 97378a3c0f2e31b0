"""What a sweep's job is called: on disk, by all its settings; for people, by those that vary."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from crossnet.config.keys import essence
from crossnet.config.label import model_label
from crossnet.config.words import as_text, reveal_names


def folder_name(config: Mapping[str, Any]) -> str:
    """The same for the same job, wherever it stands in whichever sweep."""
    readable = f"{config['dataset']['name']}-{model_label(config)}-seed{config['seed']}"
    return re.sub(r"[^\w+.-]", "_", readable)[:100] + f"-{_digest(essence(config))}"


def unread_folder_name(overrides: Sequence[str]) -> str:
    """For a job whose config cannot be worked out."""
    return f"unread-{_digest(sorted(overrides))}"


def varied_settings(sweep: Sequence[str], job: Sequence[str]) -> dict[str, str]:
    """Of a `job`'s overrides, those to which the `sweep`'s overrides give several values."""
    overrides = OverridesParser.create().parse_overrides(list(sweep))
    swept = {each.key_or_group: each.is_sweep_override() for each in overrides}
    settings = (word.lstrip("+").partition("=") for word in job)
    return {reveal_names(key): reveal_names(as_text(value)) for key, _, value in settings if swept.get(key)}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]
