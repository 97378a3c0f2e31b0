"""The one place that imports DGL, which is installed apart and has CPU-only wheels."""

import sys
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import torch

from crossnet.environment import default_variable
from crossnet.errors import CrossnetError
from crossnet.ops.propagate import Adjacency


def load_dgl(needed_by: str) -> ModuleType:
    # DGL has no GraphBolt library for today's torch, and works without that package.
    sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))
    try:
        with default_variable("DGLBACKEND", "pytorch"):  # or it prints, and writes to the home folder
            import dgl
            import dgl.nn
    except (ImportError, OSError) as error:
        advice = "install it with scripts/dgl.sh, or use encoder=gcn"
        raise CrossnetError(f"{needed_by} needs DGL, which is not usable here ({error}); {advice}") from error
    return dgl


def check_device(needed_by: str, device: torch.device) -> None:
    dgl = load_dgl(needed_by)
    try:
        dgl.graph(([0], [0])).to(device)
    except dgl.DGLError as error:
        raise CrossnetError(
            f"{needed_by} cannot run on {device.type}, because the installed DGL is CPU-only; "
            "set trainer.accelerator=cpu, or use encoder=gcn"
        ) from error


_converted: WeakKeyDictionary[Adjacency, Any] = WeakKeyDictionary()


def as_dgl_graph(adjacency: Adjacency) -> Any:
    """The same entries as a DGLGraph, with `edata["weight"]` averaging 1 at each destination."""
    if adjacency in _converted:
        return _converted[adjacency]
    rows = torch.repeat_interleave(adjacency.starts.diff().long())
    graph = load_dgl("this encoder").graph((adjacency.columns.long(), rows), num_nodes=adjacency.size)
    # Â's diagonal is 1 / degree, which takes its entries back to the weights of the links.
    root_degree = adjacency.diagonal.rsqrt()
    share = adjacency.values * root_degree[adjacency.columns] / root_degree[rows]
    graph.edata["weight"] = share * graph.in_degrees()[rows]
    _converted[adjacency] = graph
    return graph
