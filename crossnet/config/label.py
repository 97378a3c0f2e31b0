"""What a run's model is called in tables and in W&B."""

from collections.abc import Mapping
from typing import Any

import yaml

from crossnet.config.keys import PRESET_PICKS, conf_text, real_choice


def model_label(config: Mapping[str, Any]) -> str:
    """The preset, and each choice that departs from it, as in `separated+both+soft`."""
    try:
        picks = _preset_picks(config["kind"], config["model"])
    except FileNotFoundError:  # the user's own preset
        return config["model"]
    words = [config["model"]]
    for group in PRESET_PICKS:
        if (name := config[group]["name"]) != picks[group]:
            words.append(f"no_{group}" if name == "none" else name)
    return "+".join(words)


def _preset_picks(kind: str, model: str) -> dict[str, str]:
    picks: dict[str, str] = {}
    for name in ("config", f"kind/{kind}", f"model/{model}"):
        for entry in yaml.safe_load(conf_text(name)).get("defaults", []):
            if isinstance(entry, dict):
                picks |= {key.rpartition("/")[2]: choice for key, choice in entry.items()}
    return {group: real_choice(group, picks[group].replace("${kind}", kind)) for group in PRESET_PICKS}
