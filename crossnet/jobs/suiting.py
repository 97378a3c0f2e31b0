"""The choices that a config leaves to a table's data. A run records what was chosen."""

from copy import deepcopy
from typing import Any

from crossnet.config.compose import compose_overrides
from crossnet.config.label import preset
from crossnet.data.splitters import SplitSettings
from crossnet.data.study import TABLE, Study
from crossnet.data.timeline import held_out_at_random


def suited(config: dict[str, Any], study: Study) -> dict[str, Any]:
    """`auto` is `bridge` for links to come, and else `top`. For ratings, `bridge` takes `decoder=dot`."""
    if study.kind != "bipartite":
        return config
    graph, model = study.graphs[TABLE], config["model"]
    links, top = graph.links, preset("bipartite", "top")
    if model != "auto":
        if links.feedback != "ratings":
            return config
        with_dot = compose_overrides(["dataset=bipartite", f"model={model}", "decoder=dot"])
        return _rebased(config, preset("bipartite", model), with_dot)
    timed = (
        links.time is not None and SplitSettings.of(config).by_time and links.time.min() < links.time.max()
    )
    timed = timed and not held_out_at_random(study)
    # A setting of the solver asks for the solver.
    if timed and links.label is None and len(graph.sides) == 2 and config["method"] == top["method"]:
        return _rebased(config | {"model": "top"}, top, preset("bipartite", "bridge"))
    return config | {"model": "top"}


def _rebased(config: dict[str, Any], old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """`config` with `new` in the place of `old`, wherever the user has not departed from that."""
    merged = {key: value for key, value in new.items() if key not in old} | config
    for key in config.keys() & old.keys():
        if config[key] == old[key] and key not in new:
            del merged[key]
        elif config[key] == old[key]:
            merged[key] = new[key]
        elif old[key] != new.get(key) and all(isinstance(each.get(key), dict) for each in (config, old, new)):
            merged[key] = _rebased(config[key], old[key], new[key])
    return deepcopy(merged)
