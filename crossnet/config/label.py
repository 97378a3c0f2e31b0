"""What a run's model is called in tables and in W&B."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from crossnet.config.keys import PRESET_PICKS, choices


def model_label(config: Mapping[str, Any]) -> str:
    """The preset, and each choice that departs from it, as in `separated+both+soft`."""
    if config["model"] not in choices("model"):  # the user's own preset
        return config["model"]
    picks, words = preset(config["kind"], config["model"]), [config["model"]]
    for group in PRESET_PICKS:
        if (name := config[group]["name"]) != picks[group]["name"]:
            words.append(f"no_{group}" if name == "none" else name)
    return "+".join(words)


@cache
def preset(kind: str, model: str) -> dict[str, Any]:
    """The config of a built-in preset, on that kind of data."""
    from crossnet.config.compose import compose_overrides

    return compose_overrides([f"dataset={kind}", f"model={model}"])
