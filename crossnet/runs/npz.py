"""`.npz` files of plain arrays. Opening one runs no code."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from crossnet.errors import CrossnetError
from crossnet.files import atomic_write

Arrays = Mapping[str, np.ndarray]
Kinds = Mapping[str, Callable[..., Any]]  # what makes each kind of stored object


def encode(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def decode(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def read_tree(arrays: Arrays, route: Sequence[str | int], kinds: Kinds) -> Any:
    """The part of the "contents" that `route` leads to (see store.py)."""
    tree = decode(arrays["contents"])
    for key in route:
        tree = tree["parts"][key]
    return _built(tree, arrays, kinds, {})


def _built(tree: Any, arrays: Arrays, kinds: Kinds, leaves: dict[str, np.ndarray]) -> Any:
    if not isinstance(tree, dict):
        return tree
    kind, parts = tree["kind"], tree.get("parts")
    if parts is None:
        if (key := tree["key"]) not in leaves:
            leaves[key] = np.array(decode(arrays[key]), object) if kind == "text" else arrays[key]
        return kinds[kind](leaves[key]) if kind in kinds else leaves[key]
    if isinstance(parts, list):
        return (tuple if kind == "tuple" else list)(_built(each, arrays, kinds, leaves) for each in parts)
    values = {name: _built(each, arrays, kinds, leaves) for name, each in parts.items()}
    return values if kind == "dict" else kinds[kind](**values)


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
