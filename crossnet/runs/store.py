"""A run's splits and scorers, as `.npz` files of plain arrays.

The array "contents" is JSON that describes one tree of dataclasses, dictionaries and lists, and names the
array at each leaf. So the names in KINDS, and those of their fields, are the format; a test pins them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crossnet.alignment.entities import Entities
from crossnet.data.clock import Horizon
from crossnet.data.links import Links
from crossnet.data.split import GraphSplit, HeldOut, Split
from crossnet.data.study import Alignment, Graph
from crossnet.features.csr_graph import CSRGraph
from crossnet.features.facts import Facts
from crossnet.features.structure import Structure
from crossnet.runs import format1
from crossnet.runs.folder import RunFolder
from crossnet.runs.npz import encode, open_arrays, read_tree, save_arrays
from crossnet.scoring.decoder import DecoderScorer
from crossnet.scoring.embedding import DotScorer
from crossnet.scoring.reranker import Calibration
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.structural import StructuralScorer, TripleReranker
from crossnet.scoring.table import TableScorer
from crossnet.scoring.terms import Factors, Field, Spikes, Tucker
from crossnet.scoring.triples import TripleScorer

KINDS: dict[str, Any] = {
    "split": Split,
    "graph split": GraphSplit,
    "held out": HeldOut,
    "horizon": Horizon,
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
    "triple reranker": TripleReranker,
    "calibration": Calibration,
    "facts": Facts,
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
        """Without what only training needs: features, side links, and the groups of links without times."""
        _save(self.folder.split_file, list(map(_bare, splits)))

    def save_fit(self, stage: str, scorers: Mapping[str, Scorer], entities: Entities | None) -> None:
        _save(self.folder.scorer_file(stage), {"scorers": dict(scorers), "entities": entities})

    def splits(self) -> list[Split]:
        return self.load(self.folder.split_file)

    def graph(self, name: str) -> Graph:
        """With every known link."""
        return self.load(self.folder.split_file, -1, "graphs", name, "graph")

    def alignments(self) -> list[Alignment]:
        return self.load(self.folder.split_file, -1, "alignments")

    def scorer(self, stage: str, graph: str) -> Scorer:
        return self.load(self.folder.scorer_file(stage), "scorers", graph)

    def entities(self, stage: str) -> Entities | None:
        """None where the model matches no nodes, and in format 1, which did not record them."""
        return self.load(self.folder.scorer_file(stage), "entities")

    def load(self, path: Path, *route: str | int) -> Any:
        """The part of a file's tree that the keys of `route` lead to."""
        with open_arrays(path) as arrays:
            if "contents" in arrays:
                return read_tree(arrays, route, KINDS | {"tensor": torch.from_numpy})
            is_split = path == self.folder.split_file
            found: Any = format1.splits(arrays) if is_split else format1.fit(arrays, self.graph)
            for key in route:
                found = getattr(found, str(key)) if is_dataclass(found) else found[key]
            return found


def _bare(split: Split) -> Split:
    def kept(history: Any) -> Any:
        return history and (history.merged() if history.time is None else history)

    graphs = {}
    for name, each in split.graphs.items():
        graph, whole = replace(each.graph, features=None, side_links={}), each.whole
        whole = whole if whole and whole.time is not None else None
        graphs[name] = GraphSplit(graph, kept(each.history), each.held_out, kept(each.whole_train), whole)
    return replace(split, graphs=graphs, notes=[])


def _save(path: Path, value: object) -> None:
    """An array that stands in several places is stored once."""
    leaves: dict[int, tuple[str, Any]] = {}
    names = {kind: name for name, kind in KINDS.items()}

    def tree(value: Any) -> Any:
        if isinstance(value, np.ndarray | torch.Tensor):
            kind = "tensor" if torch.is_tensor(value) else "text" if value.dtype == object else "array"
            return {"kind": kind, "key": leaves.setdefault(id(value), (str(len(leaves)), value))[0]}
        if isinstance(value, list | tuple):
            return {"kind": "tuple" if isinstance(value, tuple) else "list", "parts": list(map(tree, value))}
        if isinstance(value, dict):
            return {"kind": "dict", "parts": {name: tree(each) for name, each in value.items()}}
        if type(value) in names:
            parts = {field.name: tree(getattr(value, field.name)) for field in fields(value)}
            return {"kind": names[type(value)], "parts": parts}
        return value

    arrays = {"contents": encode(tree(value))}
    for key, leaf in leaves.values():
        leaf = leaf.detach().cpu().numpy() if isinstance(leaf, torch.Tensor) else leaf
        arrays[key] = encode(leaf.tolist()) if leaf.dtype == object else leaf
    save_arrays(path, arrays)
