"""Composing the plain config that a job runs from and that its folder records."""

import copy
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException, MissingConfigException
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic_core import to_jsonable_python

from crossnet.config.keys import (
    BY_GRAPH,
    GROUPS,
    OPEN,
    PATH,
    choices,
    conf_text,
    flatten,
    real_choice,
    root_settings,
    starting_model,
)
from crossnet.config.words import reveal_names
from crossnet.errors import CrossnetError, unknown

_STATE: tuple[type, ...] = (GlobalHydra, JobRuntime, VersionBase)
_OTHER_KEYS = ("experiment", "quick", "hydra.run.dir", "hydra.sweep.dir", "hydra/launcher", "hydra/sweeper")
_PLUGIN = re.compile(r"hydra/(?:launcher|sweeper)/(joblib|submitit|ray|optuna)(?:_slurm|_local)?")


def compose(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The config for keyword settings: choices of groups by name, and values by dotted or nested keys.

    A group's dictionary may hold the `name` of a choice, or the `_target_` of the caller's own class.
    """
    own = {group: settings[group] for group in GROUPS if _names_own_code(settings.get(group))}
    values = dict(flatten({key: value for key, value in settings.items() if key not in own}))
    picks = {group: values.pop(key) for group in GROUPS for key in (group, f"{group}.name") if key in values}
    overrides = [f"{group}={name}" for group, name in picks.items()]
    config = compose_overrides([*starting_model([*picks, *own]), *overrides])
    for group, section in own.items():
        config[group] = {"name": "own", **_plain_value(group, section)}
    return with_settings(config, values)


def _names_own_code(section: object) -> bool:
    return isinstance(section, Mapping) and "_target_" in section


def compose_overrides(overrides: list[str]) -> dict[str, Any]:
    """The config for overrides in Hydra's grammar."""
    with _own_hydra(), one_line_errors(), hydra.initialize_config_module("crossnet.conf", version_base="1.3"):
        config = hydra.compose("config", overrides, return_hydra_config=True)
        return plain(config, config.hydra.runtime.choices)


@contextmanager
def _own_hydra() -> Iterator[None]:
    """The caller may be a Hydra application too: neither sees the other's state or schemas."""
    store, instances = ConfigStore.instance(), Singleton._instances
    schemas = store.repo
    callers = {kind: instances.pop(kind) for kind in _STATE if kind in instances}
    store.repo = {name: node for name, node in schemas.items() if name.startswith(("hydra", "_dummy"))}
    try:
        yield
    finally:
        store.repo = schemas
        for kind in _STATE:
            instances.pop(kind, None)
        instances.update(callers)


def plain(config: DictConfig, picked: Mapping[str, str], sweep: bool = False) -> dict[str, Any]:
    """Dictionaries and lists, with the names of what was `picked` from each group, and absolute paths."""
    with one_line_errors():
        sections = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        values: Any = OmegaConf.to_container(sections, resolve=True)
    for group in GROUPS:
        if not picked.get(group) or (group != "model" and "_target_" not in (values.get(group) or {})):
            raise CrossnetError(f"{group}: a choice is needed, such as {', '.join(choices(group))}")
        if group != "model":
            values[group] = {"name": real_choice(group, picked[group]), **values[group]}
    values["model"] = picked["model"]
    if values.get("refit", False) is None:  # a sweep is run for its metrics, which a refit does not change
        values["refit"] = not sweep
    for key in BY_GRAPH:
        section, name = key.split(".")
        if isinstance(values.get(section), dict) and isinstance(by_graph := values[section].get(name), dict):
            values[section][name] = {reveal_names(str(graph)): value for graph, value in by_graph.items()}
    return with_settings(values, {})


def with_settings(config: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `config` with other values, and with its paths made absolute."""
    _check_complete(config)
    config = copy.deepcopy(config)
    known = [key for key, _ in flatten(config)]
    for key, value in flatten(settings):
        if isinstance(value, Mapping) and isinstance(config.get(key), dict):  # given empty, so it stays
            continue
        if match := OPEN.fullmatch(key):
            sections, last = str(match[1]).split("."), match[2]
        elif key in GROUPS and key != "model":
            sections, last = [key], "name"
        elif key in known or OPEN.fullmatch(f"{key}.any"):
            *sections, last = key.split(".")
        else:
            raise _no_such_key(key)
        place = config
        for section in sections:
            if not isinstance(place.get(section), dict):
                place[section] = {}
            place = place[section]
        place[last] = _plain_value(key, value)
    if isinstance(share := config["split"]["keep_links"], int | float):
        if not isinstance(config["target"], str):
            raise CrossnetError("split.keep_links: a share without a graph's name needs target=GRAPH")
        config["split"]["keep_links"] = {config["target"]: share}
    for name, value in config["dataset"].items():
        if PATH.fullmatch(f"dataset.{name}") and value not in (None, "", "???"):
            config["dataset"][name] = os.path.abspath(Path(str(value)).expanduser())  # noqa: PTH100
    return config


def _check_complete(config: Mapping[str, Any]) -> None:
    """Hydra lets `~seed` delete a key and `split=3` replace a section."""
    for name, default in root_settings().items():
        section = isinstance(default, dict)
        if name not in config or (section and not isinstance(config[name], dict)):
            problem = "expected a section of settings" if section else "it needs a value"
            raise CrossnetError(f"{name}: {problem}")
        if section and (missing := default.keys() - config[name].keys()):
            raise CrossnetError(f"{name}.{min(missing)}: it needs a value")


def _plain_value(key: str, value: Any) -> Any:
    def from_array(array: Any) -> Any:
        if not hasattr(array, "tolist"):
            found = type(array).__name__
            raise CrossnetError(f"{key}: expected a number, text, a list or a dictionary; got {found}")
        return array.tolist()

    return to_jsonable_python(value, fallback=from_array)


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Turn Hydra's paragraphs into a line that names the key."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise _in_one_line(error) from error


def _in_one_line(error: Exception) -> CrossnetError:
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        if (plugin := _PLUGIN.fullmatch(error.missing_cfg_file)) and name != "submitit":
            return CrossnetError(f"{group}={name} needs an extra: pip install 'crossnet[{plugin[1]}]'")
        return unknown(group, name, choices(group) if group in GROUPS else error.options or [])
    first = reveal_names(str(error).strip().partition("\n")[0])
    if match := re.match(r"Could not override '(.+?)'", first):
        return _no_such_key(match[1])
    if match := re.match(r"Ambiguous value for argument '(.+)'", first):
        return CrossnetError(f"{match[1]}: to try several values, add -m; a list goes in [ ]")
    if override := getattr(error, "override", None):
        return CrossnetError(f"cannot read the setting {reveal_names(override)!r}; expected key=value")
    return CrossnetError(first)


def _no_such_key(key: str) -> CrossnetError:
    """Says which choice the key belongs to, or else which key it resembles."""
    owners = dict.fromkeys([*GROUPS, *dict(flatten(root_settings())), *_OTHER_KEYS], "")
    for group in GROUPS:
        for choice in choices(group):
            text = conf_text(f"{group}/{choice}")
            for name, _ in flatten(yaml.safe_load(text), "" if "@package _global_" in text else f"{group}."):
                owners.setdefault(name, f"{group}={choice}")
    if owners.get(key):
        return CrossnetError(f"{key} is a setting of {owners[key]}, which is not chosen here")
    return unknown("setting", key, owners, list_choices=False)
