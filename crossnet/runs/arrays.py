"""Splits and scorers of graphs and triples, as `.npz` files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array

from crossnet.data.split import PARTS, GraphSplit, HeldOut, Split
from crossnet.data.study import Alignment, Graph, Links
from crossnet.models.matching import Ties
from crossnet.models.scorer import Scorer
from crossnet.models.structural.scorer import StructuralScorer
from crossnet.models.structural.structure import Structure
from crossnet.models.structural.view import View
from crossnet.models.triples.scorer import TripleScorer
from crossnet.runs.npz import Arrays, decode, encode, open_arrays, save_arrays

TEXTS = ("nodes", "names", "relations")
TIES = ("nodes", "relations", "given", "confidence")
COLUMNS = {"pairs": "", "weight": "_weight", "relation": "_relation"}


def save_scorers(path: Path, scorers: Mapping[str, Scorer], ties: Ties | None = None) -> None:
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
                f"{index}/guessed": structure.guessed,
                f"{index}/own_ids": structure.ids_in(structure.own),
            }
    for index, view in enumerate(views):
        arrays |= {f"views/{index}/{name}": getattr(view, name) for name in _names(view)}
    if ties is not None:
        arrays["ties"] = encode(ties.partners)
        for index, graph in enumerate(ties.partners):
            arrays |= {f"ties/{index}/{name}": getattr(ties, name)[graph] for name in TIES}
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
            ids, sure = arrays[f"{index}/ids"], arrays[f"{index}/sure"]
            if (guessed := arrays.get(f"{index}/guessed")) is None:
                views, guessed = _from_format_1(views, ids, sure)
            parts["structure"] = Structure(
                ids, sure, "direction" in parts, views, guessed, arrays.get(f"{index}/own_ids")
            )
        return kind(**parts)


def _from_format_1(
    views: dict[str, View], ids: np.ndarray, sure: np.ndarray
) -> tuple[dict[str, View], np.ndarray]:
    """Its views lack the last thing, which has no links; and only `sure` tells of its guesses."""
    blank = View.of(csr_array((1, 1), dtype=np.float32)).traits
    views = {
        name: replace(
            view, starts=np.append(view.starts, view.starts[-1]), traits=np.vstack([view.traits, blank])
        )
        for name, view in views.items()
    }
    guessed = np.zeros((len(views), len(next(iter(views.values())).degrees)), bool)
    guessed[1:, ids[(sure > 0) & (sure < 1)]] = True
    return views, guessed


def load_ties(path: Path) -> Ties | None:
    """None where the model ties no nodes, and in format 1, which did not record them."""
    with open_arrays(path) as arrays:
        if "ties" not in arrays:
            return None
        partners = decode(arrays["ties"])
        parts = ({graph: arrays[f"ties/{i}/{name}"] for i, graph in enumerate(partners)} for name in TIES)
        return Ties(**dict(zip(TIES, parts, strict=True)), partners=partners)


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
        parts = {
            "known": graph.links,
            "train": each.train,
            "whole_train": each.whole_train and each.whole_train.merged(),
        }
        parts["non_links"] = Links.union(list(graph.non_links.values())) if graph.non_links else None
        for part, held in each.held_out.items():
            parts |= {part: held.links, f"{part}_non_links": held.non_links}
        for part, links in parts.items():
            for name, suffix in COLUMNS.items():
                arrays[f"{index}/{part}{suffix}"] = None if links is None else getattr(links, name)
        arrays |= {f"{index}/{part}_negatives": held.negatives for part, held in each.held_out.items()}
    for index, alignment in enumerate(split.alignments):
        arrays |= {f"anchors/{index}": alignment.pairs, f"withheld/{index}": alignment.withheld}
    graphs = {
        name: {"directed": each.graph.directed, "by": {part: held.by for part, held in each.held_out.items()}}
        for name, each in split.graphs.items()
    }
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
        for index, (name, about) in enumerate(decode(arrays["graphs"]).items()):
            held_out = {
                part: HeldOut(
                    _links(arrays, f"{index}/{part}"),
                    arrays[f"{index}/{part}_negatives"],
                    about.get("by", {}).get(part, "given"),
                    _links_if_any(arrays, f"{index}/{part}_non_links"),
                )
                for part in PARTS
                if f"{index}/{part}" in arrays
            }
            train, whole_train = (
                _links(arrays, f"{index}/train"),
                _links_if_any(arrays, f"{index}/whole_train"),
            )
            graphs[name] = GraphSplit(_graph(arrays, name), train, held_out, whole_train)
        return Split(graphs, _alignments(arrays))


def load_alignments(path: Path) -> list[Alignment]:
    with open_arrays(path) as arrays:
        return _alignments(arrays)


def _alignments(arrays: Arrays) -> list[Alignment]:
    return [
        Alignment(left, right, arrays[f"anchors/{index}"], withheld=arrays.get(f"withheld/{index}"))
        for index, (left, right) in enumerate(decode(arrays["alignments"]))
    ]


def _graph(arrays: Arrays, name: str) -> Graph:
    graphs = decode(arrays["graphs"])
    index = list(graphs).index(name)
    nodes, names, relations = (
        np.array(decode(arrays[key]), dtype=object) if (key := f"{index}/{text}") in arrays else None
        for text in TEXTS
    )
    assert nodes is not None
    links = _links(arrays, f"{index}/known")
    non_links = {"train": given} if (given := _links_if_any(arrays, f"{index}/non_links")) else {}
    return Graph(
        name, nodes, links, graphs[name]["directed"], names=names, relations=relations, non_links=non_links
    )


def _links_if_any(arrays: Arrays, key: str) -> Links | None:
    return _links(arrays, key) if key in arrays else None


def _links(arrays: Arrays, key: str) -> Links:
    return Links(arrays[key], arrays.get(f"{key}_weight"), relation=arrays.get(f"{key}_relation"))
