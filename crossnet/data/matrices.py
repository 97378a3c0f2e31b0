"""Links and anchors as SciPy matrices."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from crossnet.data.links import Links, row_keys
from crossnet.data.study import Graph


def indicator(pairs: np.ndarray, rows: int, columns: int) -> csr_array:
    """(rows, columns) with a 1 for each of the (m, 2) `pairs`; repeats add up."""
    return csr_array((np.ones(len(pairs), np.float32), tuple(pairs.T)), shape=(rows, columns))


def both_ways(pairs: np.ndarray, size: int) -> csr_array:
    """(size, size) with a 1 wherever one of the (m, 2) `pairs` joins two nodes, in either direction."""
    links = indicator(pairs, size, size)
    return (links + links.T).sign()


def symmetric(links: Links, size: int) -> csr_array:
    """(size, size) with each link's weight, or 1, in both directions."""
    weight = np.ones(len(links)) if links.weight is None else links.weight
    one_way = csr_array((weight, tuple(links.pairs.T)), shape=(size, size), dtype=float)
    return one_way + one_way.T


def steps(graph: Graph, pairs: np.ndarray) -> np.ndarray:
    """The (m, 2) `pairs` of `graph` in each direction in which they can be walked."""
    return pairs if graph.directed else np.concatenate([pairs, pairs[:, ::-1]])


def link_matrix(graph: Graph, pairs: np.ndarray) -> csr_array:
    """(n, n) with a 1 for each of those steps."""
    return indicator(steps(graph, pairs), graph.size, graph.size)


def known_answers(graph: Graph, links: Links, queries: np.ndarray, end: int) -> csr_array:
    """(q, n) what `links` have at place `end` of (q, k) `queries`; in a plain graph, also its node."""
    size = graph.size if end < links.pairs.shape[1] else len(graph.node_set(end).ids)
    tuples = links.tuples
    if tuples.shape[1] == 2:
        tuples = np.concatenate([steps(graph, tuples), queries[:, [1 - end] * 2]])
    return completions(queries, end, tuples, size)


def completions(queries: np.ndarray, end: int, tuples: np.ndarray, size: int) -> csr_array:
    """(q, size) how many of (f, k) `tuples` have each value at place `end`, and are a query elsewhere.

    Args:
        queries: (q, k), in any order and with repeats. Their place `end` is not read.
    """
    distinct, row = np.unique(row_keys(np.delete(queries, end, axis=1)), return_inverse=True)
    keys = row_keys(np.delete(tuples, end, axis=1))
    place = np.searchsorted(distinct, keys).clip(max=len(distinct) - 1)
    asked = distinct[place] == keys
    return indicator(np.column_stack([place[asked], tuples[asked, end]]), len(distinct), size)[row]


def spans(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every entry of the chosen `rows` of a compressed matrix: its row's place among them, and its index."""
    lengths = starts[rows + 1] - starts[rows]
    place = np.repeat(np.arange(len(rows)), lengths)
    return place, np.arange(len(place)) + (starts[rows] - lengths.cumsum() + lengths)[place]


def entries_at(matrix: csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(m,) also where m is 0, for which SciPy would give a matrix."""
    return matrix[rows, columns] if len(rows) else np.zeros(0)


def with_inverses(triples: np.ndarray, relations: int) -> np.ndarray:
    """(m, 3) head, tail and relation → (2m, 3): each, and then each inverse, as `relations` + its own."""
    return np.concatenate([triples, inverted(triples, relations)])


def inverted(triples: np.ndarray, relations: int) -> np.ndarray:
    return triples[:, [1, 0, 2]] + np.array([0, 0, relations])


def side_graph(graph: Graph, train: Links) -> csr_array:
    """(n, n) a table's side links, each kind scaled to a sum of 1 on each side.

    Where both sides are one set, an edge between the ends of a held-out pair would give it away, and goes.
    """
    total = csr_array((graph.size, graph.size))
    for kind, links in graph.side_links.items():
        if kind == "edges" and graph.directed:
            links = links - links * both_ways(graph.settled().without(train).pairs, graph.size)
        sums = np.bincount(graph.node_types, links.sum(1))
        total = total + diags_array(1 / np.where(sums, sums, 1)[graph.node_types]) @ links
    return csr_array(total)
