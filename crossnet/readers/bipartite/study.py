"""Putting the sides of a table, and the links between them, together as a study of one graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import block_diag, csr_array

from crossnet.data.build import graph_of_parts, note
from crossnet.data.links import Links
from crossnet.data.study import TABLE, Study
from crossnet.errors import CrossnetError

TWO_SIDES = ("left", "right")


@dataclass(frozen=True, eq=False)
class Side:
    """Attributes: nodes and names, as in a Graph; edges and similarity, (n, n) as in its `side_links`."""

    name: str
    nodes: np.ndarray
    names: np.ndarray | None = None
    edges: csr_array | None = None
    similarity: csr_array | None = None

    @property
    def size(self) -> int:
        return len(self.nodes)


def table_study(
    name: str,
    sides: Sequence[Side],
    parts: Mapping[str, Links],
    *,
    one_set: bool = False,
    non_links: Mapping[str, Links] | None = None,
    notes: Sequence[str] = (),
) -> Study:
    """From the links under "links" or, for a split of their own, "train", "valid" and "test".

    Links number each side's nodes from 0, and may be in any order.

    Args:
        one_set: the two sides are the same nodes, in the same order.
    """
    notes, sets = list(notes), sides[:1] if one_set else sides
    codes = [0 if one_set else place for place in range(len(sides))]
    first = np.cumsum([0, *(side.size for side in sets)])[codes]

    def placed(part: str, links: Links) -> Links:
        links = replace(links, pairs=links.pairs + first)
        own = links.pairs[:, 0] == links.pairs[:, 1]
        note(notes, part, "self-pairs left out", own.sum())
        return Links.concatenate([links[~own]]) if links.time is not None else Links.union([links[~own]])

    links = {part: placed(part, each) for part, each in parts.items()}
    if empty := [part for part, each in links.items() if not each]:
        raise CrossnetError(f"{name}: no row of {empty[0]} is left, as each is a self-pair")
    denied = {part: placed(part, each) for part, each in (non_links or {}).items()}
    nodes = np.concatenate([side.nodes for side in sets])
    graph = replace(
        graph_of_parts(name, nodes, links, denied, one_set, notes),
        name=TABLE,
        types=None if one_set else np.repeat(codes, [side.size for side in sets]),
        type_names=tuple(side.name for side in sets),
        sides={side.name: code for side, code in zip(sides, codes, strict=True)},
    )
    if any(side.names is not None for side in sets):
        names = [np.full(side.size, "", object) if side.names is None else side.names for side in sets]
        graph = replace(graph, names=np.concatenate(names))
    for kind in ("edges", "similarity"):
        blocks = [(getattr(side, kind), side.size) for side in sets]
        if any(block is not None for block, _ in blocks):
            filled = [csr_array((size, size)) if block is None else block for block, size in blocks]
            graph.side_links[kind] = csr_array(block_diag(filled))
    return Study(name, {TABLE: graph}, notes=notes)
