"""`.npz` files of plain arrays. Opening one runs no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from crossnet.errors import CrossnetError
from crossnet.files import atomic_write

Arrays = Mapping[str, np.ndarray]


def encode(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def decode(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def save_arrays(path: Path, arrays: Arrays) -> None:
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


@contextmanager
def open_arrays(path: Path) -> Iterator[Arrays]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            yield arrays
    except Exception as error:  # zipfile and NumPy raise a dozen kinds for damage
        raise CrossnetError(f"{path}: missing or damaged; `crossnet resume` writes it again") from error
