"""Hashes of what was read, by which a run knows its data again."""

import hashlib
import json

import numpy as np

from crossnet.data.partite.study import Partite, Side
from crossnet.data.study import Graph, Study


def fingerprint(study: Study | Partite) -> dict[str, str]:
    """A SHA-256 for each part of the study, under a label that says which part it is."""
    if isinstance(study, Partite):
        return _of_cells(study)
    hashes = {}
    for name, graph in study.graphs.items():
        hashes[f"{name}: nodes"] = _hash_nodes(graph)
        for part, links in (("links", graph.links), ("valid links", graph.valid), ("test links", graph.test)):
            if links is not None:
                kind = f"{graph.directed} {graph.own_split}"
                hashes[f"{name}: {part}"] = _hash(kind, links.pairs, links.weight, links.time, links.relation)
        if graph.links.group is not None:
            hashes[f"{name}: groups"] = _hash("", graph.links.group)
        for part, pairs in graph.non_links.items():
            hashes[f"{name}: {part} non-links"] = _hash("", pairs.keys)
        if graph.relations is not None:
            hashes[f"{name}: relations"] = _hash(json.dumps(graph.relations.tolist()))
        if graph.features is not None:
            hashes[f"{name}: features"] = _hash("", graph.features)
    for alignment in study.alignments:
        hashes[f"{alignment.name}: anchors"] = _hash("", alignment.pairs, alignment.non_anchors)
    return hashes


def _of_cells(data: Partite) -> dict[str, str]:
    hashes = {}
    for side in data.sides:
        hashes[f"{side.name}: nodes"] = _hash_nodes(side)
        for part, graph in (("edges", side.edges), ("similarity", side.similarity)):
            if graph is not None:
                rows = graph.sorted_indices()
                hashes[f"{side.name}: {part}"] = _hash("", rows.indptr, rows.indices, rows.data.round(4))
    for part, cells in (("cells", data.cells), ("valid cells", data.valid), ("test cells", data.test)):
        if cells is not None:
            hashes[part] = _hash(f"{data.one_set} {data.own_split}", cells.keys, cells.value)
    return hashes


def _hash_nodes(owner: Graph | Side) -> str:
    return _hash(json.dumps([owner.nodes.tolist(), None if owner.names is None else owner.names.tolist()]))


def _hash(text: str, *arrays: np.ndarray | None) -> str:
    digest = hashlib.sha256(text.encode())
    for array in arrays:
        digest.update(str(None if array is None else array.shape).encode())
        if array is not None:
            digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
