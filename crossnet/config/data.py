"""The study and the split that a config asks for."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from crossnet.answers import output
from crossnet.answers.anchors import Anchors, find_anchors
from crossnet.bounds import Seed
from crossnet.config.binding import bind, bind_target, checked
from crossnet.data.inspection import Inspection, inspect_study
from crossnet.data.partite.inspection import inspect_cells
from crossnet.data.partite.split import CellSplitSettings
from crossnet.data.partite.study import Partite
from crossnet.data.split import SplitSettings, split_study
from crossnet.data.study import Study
from crossnet.errors import CrossnetError

IN_MEMORY = "in_memory"


def read_study(config: dict[str, Any]) -> Any:
    """A Study or, for bipartite data, a Partite."""
    dataset = config["dataset"]
    if dataset == {"name": IN_MEMORY}:
        raise CrossnetError("this run's data was held in memory; give it again: crossnet.resume(run, data)")
    for key, value in dataset.items():
        if value == "???":
            raise CrossnetError(f"dataset={dataset['name']} needs dataset.{key}=…")
    return bind_target(dataset, "dataset")()


def split_settings(config: dict[str, Any]) -> Any:
    """SplitSettings or, for bipartite data, CellSplitSettings."""
    settings = config["split"]
    seed = checked(config["seed"], Seed, "seed") if settings["seed"] is None else settings["seed"]
    settings = {**settings, "seed": seed}
    if config["kind"] != "bipartite":
        return bind(SplitSettings, settings, "split")()
    for key, default in asdict(SplitSettings()).items():
        if not hasattr(CellSplitSettings, key) and settings.pop(key) != default:
            raise CrossnetError(f"split.{key} does not apply to bipartite data")
    return bind(CellSplitSettings, settings, "split")()


def inspect_config(config: dict[str, Any], study: Study | Partite | None = None) -> Inspection:
    study = study or read_study(config)
    inspect: Any = inspect_cells if isinstance(study, Partite) else inspect_study
    return inspect(study, split_settings(config))


def align_config(
    config: dict[str, Any],
    study: Study | None = None,
    *,
    graphs: Sequence[str] | None = None,
    by: str = "transduction",
    nodes: Any = None,
    top: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Anchors:
    if by != "transduction":
        raise CrossnetError(f"by={by}: without run=… only transduction is possible")
    if config["kind"] == "bipartite":
        raise CrossnetError("align is for aligned graphs; on bipartite data, train and predict")
    destination = output.destination(out, overwrite)
    settings = split_settings(config)
    split = split_study(study or read_study(config), replace(settings, valid=0, test=0, by="random"))
    anchors = find_anchors(split, graphs, None, nodes, top)
    output.deliver(anchors.table, destination, (it.graph.nodes for it in split.graphs.values()))
    return anchors
