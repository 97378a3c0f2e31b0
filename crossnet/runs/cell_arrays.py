"""Bipartite splits and scorers as `.npz` files of plain arrays."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from crossnet.data.partite.split import Fold, Round
from crossnet.data.partite.study import Cells, Partite, Side
from crossnet.product.scorer import CellScorer
from crossnet.runs.npz import decode, encode, open_arrays, save_arrays

SINGLE = ("table", "keys", "values")
LISTS = ("evidence", "factors", "places")


def save_cell_scorer(path: Path, scorer: CellScorer) -> None:
    tensors = {name: getattr(scorer, name) for name in SINGLE}
    for name in LISTS:
        tensors |= {f"{name}/{side}": each for side, each in enumerate(getattr(scorer, name) or [])}
    save_arrays(path, {name: each.cpu().numpy() for name, each in tensors.items() if each is not None})


def load_cell_scorer(path: Path) -> CellScorer:
    with open_arrays(path) as arrays:
        tensors = {name: torch.from_numpy(arrays[name]) for name in arrays}
        evidence, factors, places = (
            [each for name, each in tensors.items() if name.startswith(f"{kind}/")] for kind in LISTS
        )
        single = {name: tensors.get(name) for name in SINGLE}
        return CellScorer(evidence, factors=factors or None, places=places or None, **single)


def save_cells(path: Path, data: Partite, rounds: Mapping[str, Round]) -> None:
    """Every known cell, and which of them each round trained and tested on. Side graphs are not needed."""
    known = data.known()
    sides = [
        [side.name, side.nodes.tolist(), None if side.names is None else side.names.tolist()]
        for side in data.sides
    ]
    about = {"sides": sides, "one_set": data.one_set, "rounds": list(rounds), "implicit": known.implicit}
    arrays = {"about": encode(about)}
    arrays |= {"keys": known.keys} | ({} if known.value is None else {"value": known.value})
    for stage, each in rounds.items():
        arrays[f"{stage}/train"] = np.isin(known.keys, each.train.keys)
        if each.test is not None:
            arrays[f"{stage}/test"] = np.isin(known.keys, each.test.held.keys)
            if each.test.candidates is not None:
                arrays[f"{stage}/candidates"] = each.test.candidates
    save_arrays(path, arrays)


def load_cells(path: Path) -> tuple[Partite, dict[str, Round]]:
    with open_arrays(path) as arrays:
        about = decode(arrays["about"])
        sides = tuple(
            Side(name, np.array(nodes, object), None if names is None else np.array(names, object))
            for name, nodes, names in about["sides"]
        )
        shape = tuple(side.size for side in sides)
        known = Cells(shape, arrays["keys"], arrays.get("value"), about.get("implicit", False))
        rounds = {}
        for stage in about["rounds"]:
            train, test = known[arrays[f"{stage}/train"]], None
            if (held := arrays.get(f"{stage}/test")) is not None:
                test = Fold(train, known[held], known, arrays.get(f"{stage}/candidates"))
            rounds[stage] = Round(train, [], test)
        return Partite("", sides, known, one_set=about["one_set"]), rounds
