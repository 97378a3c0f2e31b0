"""Predict missing links in a sparse graph by borrowing from related graphs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from crossnet.api import align, backtest, embed, evaluate, inspect, load, predict, report, resume, train
from crossnet.errors import CrossnetError

if TYPE_CHECKING:
    from crossnet.data.study import Study
    from crossnet.readers.bipartite.objects import make_bipartite
    from crossnet.readers.graphs.objects import make_study
    from crossnet.runs.run import Run

__all__ = [
    "CrossnetError",
    "Run",
    "Study",
    "align",
    "backtest",
    "embed",
    "evaluate",
    "inspect",
    "load",
    "make_bipartite",
    "make_study",
    "predict",
    "report",
    "resume",
    "train",
]
_HEAVY = {
    "make_bipartite": "crossnet.readers.bipartite.objects",
    "make_study": "crossnet.readers.graphs.objects",
    "Study": "crossnet.data.study",
    "Run": "crossnet.runs.run",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `crossnet --help` does not wait for torch or pandas."""
    if name not in _HEAVY:
        raise AttributeError(f"module 'crossnet' has no attribute {name!r}")
    return getattr(import_module(_HEAVY[name]), name)
