"""A run's learning curves: for each loss or validation metric, its steps and values."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from crossnet.errors import CrossnetError
from crossnet.files import atomic_write
from crossnet.runs.folder import RunFolder

MOST_POINTS = 250


def save_curves(run: Path, curves: Mapping[str, Sequence[tuple[int, float]]]) -> None:
    """A long curve is thinned evenly, and keeps its two ends."""
    thinned = {
        name: [points[i] for i in np.linspace(0, len(points) - 1, min(len(points), MOST_POINTS), dtype=int)]
        for name, points in curves.items()
    }
    with atomic_write(run / "curves.json") as file:
        file.write(json.dumps(thinned).encode())


def load_curves(run: Path) -> dict[str, np.ndarray]:
    """(p, 2) step and value, for each name."""
    path = RunFolder(run).file("curves.json")
    try:
        curves = dict(json.loads(path.read_bytes()))
        return {name: np.array(points, float).reshape(-1, 2) for name, points in curves.items()}
    except (OSError, TypeError, ValueError) as error:
        raise CrossnetError(f"{path}: missing or damaged") from error
