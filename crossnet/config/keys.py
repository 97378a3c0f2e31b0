"""What is known about the config without loading Hydra: its groups, and which keys are special."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

PARTS = ("encoder", "decoder", "sharing", "regularizer", "strategy")
PRESET_PICKS = ("method", *PARTS, "sampler", "feature")
GROUPS = ("dataset", "model", *PRESET_PICKS, "metric")
IN_MEMORY = "in_memory"  # the name of a data set that was given in Python
BY_KIND = "bridge_"
PATH = re.compile(r"dataset\.(\w+_)?path")
# Names and paths, which Hydra's grammar would refuse or retype.
TEXT = re.compile(
    rf"{PATH.pattern}|target|sharing\.[ab]|dataset\.(directed|venues|sides|columns\.\w+)|split\.\w+_from"
    r"|wandb\.(project|entity|group|tags)|hydra\.(run|sweep)\.dir"
)
LISTS = re.compile(r"sharing\.[ab]|dataset\.(directed|venues|sides)|wandb\.tags")
BY_GRAPH = ("loss.alpha", "loss.gamma", "encoder.widths", "split.keep_links")
# Sections whose keys are graph names or Lightning's arguments, and so are not all in the YAML.
OPEN = re.compile(rf"(trainer|{'|'.join(map(re.escape, BY_GRAPH))})\.(.+)")
# How a job is watched, which changes none of its results.
WATCHING = re.compile(r"(wandb|checkpoint)\..+|trainer\.(enable_progress_bar|log_every_n_steps)")


def conf_text(name: str) -> str:
    """A built-in YAML file, such as `model/m13`."""
    return (files("crossnet.conf") / f"{name}.yaml").read_text("utf-8")


@cache
def root_settings() -> dict[str, Any]:
    """The defaults of the settings that belong to no group."""
    import yaml

    root = yaml.safe_load(conf_text("config"))
    return {name: value for name, value in root.items() if name not in ("defaults", "hydra")}


def choices(group: str) -> list[str]:
    """A group's built-in choices, with m2 before m10."""
    folder = files("crossnet.conf") / group
    names = [file.name.removesuffix(".yaml") for file in folder.iterdir() if file.is_file()]
    names = [name for name in names if not name.startswith(BY_KIND)]
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(4), name))


def starting_model(keys: Collection[str]) -> list[str]:
    """A part of the model that is named without a preset changes `separated`, not the recommended model.

    A strategy alone does not, since `separated` has no weights in common to pretrain.
    """
    chosen = "model" in keys or "experiment" in keys
    return ["model=separated"] * (not chosen and any(key in PARTS and key != "strategy" for key in keys))


def depends_on_data(config: Mapping[str, Any]) -> bool:
    """Whether the model is settled only once the table is read."""
    ranks = config["model"] in ("bridge", "single") and config["decoder"]["name"] == "structural"
    return config["kind"] == "bipartite" and (config["model"] == "auto" or ranks)


def real_choice(group: str, choice: str) -> str:
    """`bridge_<kind>` stands for another choice, which lets a preset's picks depend on the kind."""
    if not choice.startswith(BY_KIND):
        return choice
    return re.findall(r"- (\w+)", conf_text(f"{group}/{choice}"))[0]


def essence(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that make a job the job it is."""
    return {key: value for key, value in flatten(config) if not WATCHING.fullmatch(key)}


def flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
