"""Splits and scorers of graphs and triples, as `.npz` files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crossnet.data.split import PARTS, GraphSplit, HeldOut, Split
from crossnet.data.study import Alignment, Graph, Links
from crossnet.models.scorer import Scorer
from crossnet.models.structural.scorer import StructuralScorer
from crossnet.models.structural.structure import Structure
from crossnet.models.structural.view import View
from crossnet.models.triples.scorer import TripleScorer
from crossnet.runs.npz import Arrays, decode, encode, open_arrays, save_arrays

TEXTS = ("nodes", "names", "relations")
COLUMNS = {"pairs": "", "weight": "_weight", "relation": "_relation"}


def save_scorers(path: Path, scorers: Mapping[str, Scorer]) -> None:
    """A view that several graphs' structures share is stored once."""
    arrays, views = {"graphs": encode(list(scorers))}, list[View]()
    for index, scorer in enumerate(scorers.values()):
        for name in _names(scorer):
            if isinstance(part := getattr(scorer, name), torch.Tensor):
                arrays[f"{index}/{name}"] = part.cpu().numpy()
        if isinstance(scorer, StructuralScorer):
            structure = scorer.structure
            views += [view for view in structure.views.values() if view not in views]
            about = {name: views.index(view) for name, view in structure.views.items()}
            arrays |= {
                f"{index}/ids": structure.ids,
                f"{index}/sure": structure.sure,
                f"{index}/views": encode(about),
            }
    for index, view in enumerate(views):
        arrays |= {f"views/{index}/{name}": getattr(view, name) for name in _names(view)}
    save_arrays(path, arrays)


def load_scorer(path: Path, graph: str) -> Any:
    with open_arrays(path) as arrays:
        index = decode(arrays["graphs"]).index(graph)
        kind: Any = Scorer
        if f"{index}/ways" in arrays:
            kind = TripleScorer
        elif f"{index}/views" in arrays:
            kind = StructuralScorer
        parts: dict[str, Any] = {
            name: torch.from_numpy(arrays[key])
            for name in _names(kind)
            if (key := f"{index}/{name}") in arrays
        }
        if kind is StructuralScorer:
            views = {
                name: View(*(arrays[f"views/{place}/{part}"] for part in _names(View)))
                for name, place in decode(arrays[f"{index}/views"]).items()
            }
            parts["structure"] = Structure(
                arrays[f"{index}/ids"], arrays[f"{index}/sure"], "direction" in parts, views
            )
        return kind(**parts)


def _names(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


def save_split(path: Path, split: Split) -> None:
    """Everything but features, which no scorer needs."""
    arrays: dict[str, np.ndarray | None] = {}
    for index, each in enumerate(split.graphs.values()):
        graph = each.graph
        texts = {name: getattr(graph, name) for name in TEXTS}
        arrays |= {
            f"{index}/{name}": encode(text.tolist()) for name, text in texts.items() if text is not None
        }
        parts = {"known": graph.links, "train": each.train, "whole_train": each.whole_train}
        parts |= {part: held.links for part, held in each.held_out.items()}
        for part, links in parts.items():
            for name, suffix in COLUMNS.items():
                arrays[f"{index}/{part}{suffix}"] = None if links is None else getattr(links, name)
        arrays |= {f"{index}/{part}_negatives": held.negatives for part, held in each.held_out.items()}
    for index, alignment in enumerate(split.alignments):
        arrays |= {f"anchors/{index}": alignment.pairs, f"withheld/{index}": alignment.withheld}
    graphs = {name: {"directed": each.graph.directed} for name, each in split.graphs.items()}
    arrays["graphs"] = encode(graphs)
    arrays["alignments"] = encode([[alignment.left, alignment.right] for alignment in split.alignments])
    save_arrays(path, {name: array for name, array in arrays.items() if array is not None})


def load_graph(path: Path, name: str) -> Graph:
    """One graph, with every known link."""
    with open_arrays(path) as arrays:
        return _graph(arrays, name)


def load_split(path: Path) -> Split:
    with open_arrays(path) as arrays:
        graphs = {}
        for index, name in enumerate(decode(arrays["graphs"])):
            held_out = {
                part: HeldOut(_links(arrays, f"{index}/{part}"), arrays[f"{index}/{part}_negatives"])
                for part in PARTS
                if f"{index}/{part}" in arrays
            }
            train = _links(arrays, f"{index}/train")
            whole_train = _links(arrays, key) if (key := f"{index}/whole_train") in arrays else None
            graphs[name] = GraphSplit(_graph(arrays, name), train, held_out, whole_train)
        alignments = [
            Alignment(left, right, arrays[f"anchors/{index}"], withheld=arrays.get(f"withheld/{index}"))
            for index, (left, right) in enumerate(decode(arrays["alignments"]))
        ]
        return Split(graphs, alignments)


def _graph(arrays: Arrays, name: str) -> Graph:
    graphs = decode(arrays["graphs"])
    index = list(graphs).index(name)
    nodes, names, relations = (
        np.array(decode(arrays[key]), dtype=object) if (key := f"{index}/{text}") in arrays else None
        for text in TEXTS
    )
    assert nodes is not None
    links = _links(arrays, f"{index}/known")
    return Graph(name, nodes, links, graphs[name]["directed"], names=names, relations=relations)


def _links(arrays: Arrays, key: str) -> Links:
    return Links(arrays[key], arrays.get(f"{key}_weight"), relation=arrays.get(f"{key}_relation"))
