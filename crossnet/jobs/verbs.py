"""The verbs that take data and leave no run: `inspect`, and `align` without one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from crossnet.answers import output
from crossnet.answers.anchors import Anchors, find_anchors
from crossnet.data.split import split_study
from crossnet.data.splitters import SplitSettings
from crossnet.data.study import Study
from crossnet.errors import CrossnetError
from crossnet.jobs.source import read_study
from crossnet.theory.inspection import Inspection, inspect_study


def inspect_config(config: dict[str, Any], study: Study | None = None) -> Inspection:
    return inspect_study(study or read_study(config), SplitSettings.of(config))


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
    destination = output.destination(out, overwrite)
    settings = replace(SplitSettings.of(config), valid=0, test=0, by="random", folds=None)
    split = split_study(study or read_study(config), settings)
    anchors = find_anchors(split, graphs, None, nodes, top)
    output.deliver(anchors.table, destination, (it.graph.nodes for it in split.graphs.values()))
    return anchors
