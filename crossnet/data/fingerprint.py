"""Hashes of what was read, by which a run knows its data again."""

import hashlib
import json

import numpy as np

from crossnet.data.study import Study


def fingerprint(study: Study) -> dict[str, str]:
    """A SHA-256 for each part of the study, under a label that says which part it is."""
    hashes = {}
    for name, graph in study.graphs.items():
        for nodes in map(graph.node_set, range(len(graph.sides) or 1)):
            texts = [nodes.ids.tolist(), None if nodes.names is None else nodes.names.tolist()]
            hashes[f"{nodes.name}: nodes"] = _hash(json.dumps(texts))
        parts = {"links": graph.links, "valid links": graph.valid, "test links": graph.test}
        parts |= {f"{part} non-links": pairs for part, pairs in graph.non_links.items()}
        for part, links in parts.items():
            if links is not None:
                columns = links.tuples, links.weight, links.time, links.group, links.label
                hashes[f"{name}: {part}"] = _hash(f"{graph.directed} {graph.own_split}", *columns)
        for part, matrix in graph.side_links.items():
            rows = matrix.sorted_indices()
            hashes[f"{name}: {part}"] = _hash("", rows.indptr, rows.indices, rows.data.round(4))
        if graph.relations is not None:
            hashes[f"{name}: relations"] = _hash(json.dumps(graph.relations.tolist()))
        for part, column in (("features", graph.features), ("types", graph.types)):
            if column is not None:
                hashes[f"{name}: {part}"] = _hash("", column)
    for alignment in study.alignments:
        hashes[f"{alignment.name}: anchors"] = _hash("", alignment.pairs, alignment.non_anchors)
    return hashes


def _hash(text: str, *arrays: np.ndarray | None) -> str:
    digest = hashlib.sha256(text.encode())
    for array in arrays:
        digest.update(str(None if array is None else array.shape).encode())
        if array is not None:
            digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
