"""Baselines that count paths in the training links, and learn nothing."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack

from crossnet.data.matrices import indicator, link_matrix
from crossnet.data.split import Split
from crossnet.ops.walks import Walks

THREE_STEP_WEIGHT = 0.1


def heuristics(split: Split, name: str) -> dict[str, Walks]:
    """The baselines for one graph; those that use other graphs only if it is aligned with any."""
    graph = split.graphs[name].graph
    own = link_matrix(graph, split.graphs[name].train.pairs)
    identity = eye_array(graph.size, dtype=np.float32, format="csr")
    arrivals = own.T.tocsr()
    baselines = {
        "common_neighbours": Walks(own, identity, arrivals),
        "resource_allocation": Walks(own, _inverse_degrees(own), arrivals),
        "paths": _paths(own, graph.size),
    }
    if split.partners(name):
        others = other_links(split, name)
        baselines["copy"] = Walks(others[: graph.size, : graph.size], identity, identity)
        own = own.copy()
        own.resize(others.shape)
        baselines["merged_paths"] = _paths((own + others).sign(), graph.size)
    return baselines


def other_links(split: Split, name: str) -> csr_array:
    """(N, N) how many other graphs' training links join two nodes, as seen through the anchors.

    The first n nodes are those of graph `name`. The rest are the other graphs' unaligned nodes.
    A triple joins its ends both ways, since another graph may state its inverse.
    """
    graph = split.graphs[name].graph
    total = csr_array((graph.size, graph.size), dtype=np.float32)
    for other, anchors in split.partners(name):
        unaligned = np.setdiff1d(np.arange(other.graph.size), anchors[:, 0])
        size = total.shape[0] + len(unaligned)
        new = np.column_stack([unaligned, np.arange(total.shape[0], size)])
        place = indicator(np.concatenate([anchors, new]), other.graph.size, size)
        links = place.T @ link_matrix(other.graph, other.train.pairs) @ place
        total.resize(size, size)
        total = total + (links if graph.directed and graph.relations is None else links + links.T).sign()
    total = (total - diags_array(total.diagonal())).tocsr()
    total.eliminate_zeros()
    return total


def _paths(links: csr_array, size: int) -> Walks:
    """A direct link, plus resource allocation, plus three-step paths divided by √(their inner degrees)."""
    share = _inverse_degrees(links)
    turn = share + THREE_STEP_WEIGHT * (share.sqrt() @ links @ share.sqrt())
    # A direct link is a first step that stays where it is.
    stay = eye_array(links.shape[0], dtype=np.float32, format="csr")
    return Walks(links[:size], hstack([turn, stay], "csr"), hstack([links.T, stay], "csr")[:size])


def _inverse_degrees(links: csr_array) -> csr_array:
    return diags_array(2 / (links.sum(0) + links.sum(1)).clip(min=1), format="csr")
