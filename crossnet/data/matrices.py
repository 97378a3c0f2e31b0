"""Links and anchors as SciPy matrices."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from crossnet.data.study import Graph, Links, pair_keys


def indicator(pairs: np.ndarray, rows: int, columns: int) -> csr_array:
    """(rows, columns) with a 1 for each of the (m, 2) `pairs`; repeats add up."""
    return csr_array((np.ones(len(pairs), np.float32), tuple(pairs.T)), shape=(rows, columns))


def both_ways(pairs: np.ndarray, size: int) -> csr_array:
    """(size, size) with a 1 wherever one of the (m, 2) `pairs` joins two nodes, in either direction."""
    links = indicator(pairs, size, size)
    return (links + links.T).sign()


def link_matrix(graph: Graph, pairs: np.ndarray) -> csr_array:
    """(n, n) with a 1 for each way in which the (m, 2) `pairs` of `graph` can be walked."""
    ways = pairs if graph.directed else np.concatenate([pairs, pairs[:, ::-1]])
    return indicator(ways, graph.size, graph.size)


def never_suggested(graph: Graph, known: np.ndarray) -> csr_array:
    """(n, n) the (m, 2) `known` links, and each node with itself."""
    return link_matrix(graph, known) + eye_array(graph.size, dtype=np.float32, format="csr")


def spans(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every entry of the chosen `rows` of a compressed matrix: its row's place among them, and its index."""
    lengths = starts[rows + 1] - starts[rows]
    place = np.repeat(np.arange(len(rows)), lengths)
    return place, np.arange(len(place)) + (starts[rows] - lengths.cumsum() + lengths)[place]


def as_facts(links: Links) -> np.ndarray:
    """(m, 3) head, relation, tail."""
    assert links.relation is not None
    return np.column_stack([links.pairs[:, 0], links.relation, links.pairs[:, 1]])


def with_inverses(facts: np.ndarray, relations: int) -> np.ndarray:
    """(m, 3) → (2m, 3): each fact, and then each from its tail, by way `relations` + its relation."""
    return np.concatenate([facts, facts[:, ::-1] + [0, relations, 0]])


def answers_to(queries: np.ndarray, facts: np.ndarray, size: int) -> csr_array:
    """(q, size) with a 1 at the last column of each of the (f, 3) `facts` that starts as a query does.

    Args:
        queries: (q, 2), in any order and with repeats.
    """
    distinct, row = np.unique(pair_keys(queries), return_inverse=True)
    keys = pair_keys(facts)
    place = np.searchsorted(distinct, keys).clip(max=len(distinct) - 1)
    asked = distinct[place] == keys
    return indicator(np.column_stack([place[asked], facts[asked, 2]]), len(distinct), size)[row]
