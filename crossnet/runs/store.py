"""A run's splits and scorers, as `.npz` files of plain arrays.

The array "contents" is JSON that describes one tree of dataclasses, dictionaries and lists, and names the
array at each leaf. So the names in KINDS, and those of their fields, are the format; a test pins them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crossnet.alignment.entities import Entities
from crossnet.data.links import Links
from crossnet.data.split import GraphSplit, HeldOut, Split
from crossnet.data.study import Alignment, Graph
from crossnet.features.csr_graph import CSRGraph
from crossnet.features.structure import Structure
from crossnet.runs import format1
from crossnet.runs.folder import RunFolder
from crossnet.runs.npz import Arrays, decode, encode, open_arrays, save_arrays
from crossnet.scoring.decoder import DecoderScorer
from crossnet.scoring.embedding import DotScorer
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.structural import StructuralScorer
from crossnet.scoring.table import TableScorer
from crossnet.scoring.terms import Factors, Field, Spikes, Tucker
from crossnet.scoring.triples import TripleScorer

KINDS: dict[str, Any] = {
    "split": Split,
    "graph split": GraphSplit,
    "held out": HeldOut,
    "graph": Graph,
    "links": Links,
    "alignment": Alignment,
    "entities": Entities,
    "dot scorer": DotScorer,
    "decoder scorer": DecoderScorer,
    "structural scorer": StructuralScorer,
    "structure": Structure,
    "csr graph": CSRGraph,
    "triple scorer": TripleScorer,
    "table scorer": TableScorer,
    "field": Field,
    "factors": Factors,
    "spikes": Spikes,
    "tucker": Tucker,
}


class Store:
    """Reads only the arrays that are asked for."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder

    def save_splits(self, splits: Sequence[Split]) -> None:
        """Without what only training needs: features, side links, and the times and groups of links."""

        def bare(each: GraphSplit) -> GraphSplit:
            graph, whole_train = replace(each.graph, features=None, side_links={}), each.whole_train
            return GraphSplit(graph, each.train, each.held_out, whole_train and whole_train.merged())

        stored = [
            Split({name: bare(it) for name, it in each.graphs.items()}, each.alignments) for each in splits
        ]
        _save(self.folder.split_file, stored)

    def save_fit(self, stage: str, scorers: Mapping[str, Scorer], entities: Entities | None) -> None:
        _save(self.folder.scorer_file(stage), {"scorers": dict(scorers), "entities": entities})

    def splits(self) -> list[Split]:
        return self._load(self.folder.split_file)

    def graph(self, name: str) -> Graph:
        """With every known link."""
        return self._load(self.folder.split_file, -1, "graphs", name, "graph")

    def alignments(self) -> list[Alignment]:
        return self._load(self.folder.split_file, -1, "alignments")

    def scorer(self, stage: str, graph: str) -> Scorer:
        return self._load(self.folder.scorer_file(stage), "scorers", graph)

    def entities(self, stage: str) -> Entities | None:
        """None where the model matches no nodes, and in format 1, which did not record them."""
        return self._load(self.folder.scorer_file(stage), "entities")

    def _load(self, path: Path, *route: str | int) -> Any:
        with open_arrays(path) as arrays:
            if "contents" in arrays:
                return _built(
                    reduce(lambda tree, key: tree["parts"][key], route, decode(arrays["contents"])),
                    arrays,
                    {},
                )
            is_split = path == self.folder.split_file
            whole = format1.splits(arrays) if is_split else format1.fit(arrays, self.graph)
            return reduce(
                lambda it, key: it[key] if isinstance(it, dict | list) else getattr(it, str(key)),
                route,
                whole,
            )


def _save(path: Path, value: object) -> None:
    """An array that stands in several places is stored once."""
    leaves: dict[int, tuple[str, Any]] = {}
    names = {kind: name for name, kind in KINDS.items()}

    def tree(value: Any) -> Any:
        if isinstance(value, np.ndarray | torch.Tensor):
            kind = (
                "tensor" if isinstance(value, torch.Tensor) else "text" if value.dtype == object else "array"
            )
            return {"kind": kind, "key": leaves.setdefault(id(value), (str(len(leaves)), value))[0]}
        if isinstance(value, list | tuple):
            return {"kind": "tuple" if isinstance(value, tuple) else "list", "parts": list(map(tree, value))}
        if isinstance(value, dict):
            return {"kind": "dict", "parts": {name: tree(each) for name, each in value.items()}}
        if type(value) in names:
            return {
                "kind": names[type(value)],
                "parts": {it.name: tree(getattr(value, it.name)) for it in fields(value)},
            }
        return value

    arrays = {"contents": encode(tree(value))}
    for key, leaf in leaves.values():
        leaf = leaf.detach().cpu().numpy() if isinstance(leaf, torch.Tensor) else leaf
        arrays[key] = encode(leaf.tolist()) if leaf.dtype == object else leaf
    save_arrays(path, arrays)


def _built(tree: Any, arrays: Arrays, leaves: dict[str, Any]) -> Any:
    if not isinstance(tree, dict):
        return tree
    kind, parts = tree["kind"], tree.get("parts")
    if parts is None:
        if (key := tree["key"]) not in leaves:
            leaves[key] = np.array(decode(arrays[key]), object) if kind == "text" else arrays[key]
        return torch.from_numpy(leaves[key]) if kind == "tensor" else leaves[key]
    if isinstance(parts, list):
        return (tuple if kind == "tuple" else list)(_built(each, arrays, leaves) for each in parts)
    values = {name: _built(each, arrays, leaves) for name, each in parts.items()}
    return values if kind == "dict" else KINDS[kind](**values)
