"""Which types of node may be linked, and which may be the same entity in two graphs.

Nobody declares either. A pair of types may be linked if some link joins them, and two graphs' types
correspond if they have one name or if anchors join them.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse.csgraph import connected_components

from crossnet.data.links import Links, row_keys
from crossnet.data.matrices import completions, indicator, steps
from crossnet.data.study import Alignment, Graph

if TYPE_CHECKING:
    from crossnet.ops.sampling import NonLinks

MAX_TYPES = 100
PLAINLY = 12  # coincidences, each with a chance of a half, from which a graph is taken to have two modes
STRAY_ANCHORS = 0.1  # of a type's anchors; fewer to one other type are taken for mistakes


def signatures(graph: Graph, links: Links) -> np.ndarray:
    """(s, k) the different tuples of `links` with types in the place of nodes; both ways if undirected."""
    all_alike = graph.types is None and links.relation is None
    typed = _typed(graph, links.tuples[:1] if all_alike else links.tuples)
    typed = typed[np.unique(row_keys(typed), return_index=True)[1]]
    return np.unique(steps(graph, typed), axis=0)


def linkable(graph: Graph, links: Links) -> np.ndarray:
    """(t, t) whether one of `links` leads from a node of one type to one of the other."""
    return indicator(signatures(graph, links)[:, :2], *[len(graph.type_names)] * 2).toarray() > 0


def possible_pairs(graph: Graph, links: Links, nodes: np.ndarray) -> int:
    """How many links like these there could be among the (n,) marked `nodes`."""
    allowed = linkable(graph, links)
    sizes = np.bincount(graph.node_types[nodes], minlength=len(allowed))
    return int(sizes @ allowed @ sizes - sizes @ allowed.diagonal()) // (1 if graph.directed else 2)


def non_links_of(graph: Graph, pairs: np.ndarray) -> NonLinks:
    """The ordered pairs of different nodes that (m, 2) `pairs` do not join, and whose types they do."""
    import torch

    from crossnet.ops.sampling import NonLinks

    taken = torch.cat([torch.from_numpy(steps(graph, pairs)).T, torch.arange(graph.size).expand(2, -1)], 1)
    if graph.types is None:
        return NonLinks.around(taken, graph.size, graph.size)
    return NonLinks.typed(taken, torch.tensor(graph.types), torch.tensor(linkable(graph, Links(pairs))))


def candidates_by_type(
    graph: Graph, links: Links, queries: np.ndarray, end: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups of the (q, k) `queries`: their rows, and (n,) what links like `links` allow at place `end`."""
    nodes = graph.node_set(end)
    is_relation = end >= links.pairs.shape[1]
    if graph.types is None or graph.sides:
        allowed = np.zeros(len(nodes.ids) if is_relation else graph.size, bool)
        allowed[nodes.nodes] = True
        yield np.arange(len(queries)), allowed
        return
    codes = nodes.nodes if is_relation else graph.types
    fitting = completions(_typed(graph, queries), end, signatures(graph, links), codes.max() + 1)
    distinct, group = np.unique(fitting.toarray() > 0, axis=0, return_inverse=True)
    for number, allowed in enumerate(distinct):
        yield np.flatnonzero(group.ravel() == number), allowed[codes]


def _typed(graph: Graph, tuples: np.ndarray) -> np.ndarray:
    ends = len(graph.sides) or 2
    return np.column_stack([graph.node_types[tuples[:, :ends]], tuples[:, ends:]])


def type_classes(graphs: Mapping[str, Graph], alignments: Iterable[Alignment]) -> dict[str, np.ndarray]:
    """For each graph, (t,) numbers that are equal for types whose nodes may be the same entities."""
    names = np.array([name for graph in graphs.values() for name in graph.type_names], object)
    same = (names[:, None] == names) & (names != "")
    sizes = [len(graph.type_names) for graph in graphs.values()]
    places = dict(zip(graphs, np.split(np.arange(len(names)), np.cumsum(sizes)[:-1]), strict=True))
    for each in alignments:
        ends = zip((each.left, each.right), each.pairs.T, strict=True)
        types = np.column_stack([places[name][graphs[name].node_types[nodes]] for name, nodes in ends])
        counts = indicator(types, *same.shape).toarray()
        same |= counts > STRAY_ANCHORS * np.maximum(counts.sum(0), counts.sum(1)[:, None])
    classes = connected_components(same, directed=False)[1]
    return {name: classes[each] for name, each in places.items()}


def types_in(host: Graph, other: Graph, anchors: np.ndarray) -> np.ndarray:
    """(n,) the type that each node of `other` would have in `host`, or one past its last.

    Args:
        anchors: (a, 2) nodes of `other` beside their counterparts.
    """
    classes = type_classes({"other": other, "host": host}, [Alignment("other", "host", anchors)])
    same = np.pad(classes["other"][:, None] == classes["host"], [(0, 0), (0, 1)], constant_values=True)
    return same.argmax(axis=1)[other.node_types]


def two_modes(pairs: np.ndarray, size: int) -> np.ndarray | None:
    """(n,) 0 or 1 for each node, and 2 without a link, if the (m, 2) `pairs` plainly join two kinds of node.

    Any forest can be given two colours, so that must hold by more than chance: on many cycles, or because
    nodes that recur always keep to one column. Mode 0 is the one that mostly stands first.
    """
    # In the double cover, a node's two copies are connected exactly if its component has an odd cycle.
    # Most graphs show one among a quarter of their nodes already, at a sixteenth of the cost.
    for some in (pairs[np.maximum(*pairs.T) < size // 4], pairs):
        cover = np.concatenate([some + np.array([0, size]), some + np.array([size, 0])])
        _, components = connected_components(indicator(cover, 2 * size, 2 * size), directed=False)
        first, second = components.reshape(2, -1)
        if (first == second).any():
            return None
    uses = np.array([np.bincount(column, minlength=size) for column in pairs.T])
    linked, links = uses.any(axis=0), len(Links.union([Links(np.sort(pairs))]))
    cycles = links - linked.sum() + len(np.unique(np.minimum(first, second)[linked]))
    recurrences = 0 if uses.all(axis=0).any() else links - (uses > 0).sum(axis=1).max()
    if cycles + recurrences < PLAINLY:
        return None
    lead = np.bincount(first, uses[0] - uses[1], 2 * size)
    modes = np.where(lead[first] == lead[second], first > second, lead[first] < lead[second])
    return np.where(linked, modes, 2)
