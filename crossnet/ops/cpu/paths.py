"""A kernel for the short paths between listed pairs.

A graph is the starts, columns, weights and directions of its symmetric compressed rows. A direction is 1 for
a link out of the row's node, 2 for a link into it, and 3 for both.
"""

import numba
import numpy as np

from crossnet.ops.cpu.compiler import helper, kernel
from crossnet.ops.paths import PathCounts

PATHS = len(PathCounts._fields)


@kernel
def count_paths(
    graph: tuple[np.ndarray, ...],
    inverse_degrees: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    fading: bool,
    third: bool,
    threads: int,
) -> np.ndarray:
    """(m, PATHS) the fields of `PathCounts`, for pairs that are sorted by source.

    Args:
        inverse_degrees: (n,) what a path through each node counts for. Nothing is spent on a node with 0.
        fading: whether a path also counts for the product of its links' weights.
        third: whether to count paths of three steps, which takes most of the time.
    """
    out = np.zeros((len(sources), PATHS), np.float32)
    for thread in numba.prange(threads):
        start, stop = len(sources) * thread // threads, len(sources) * (thread + 1) // threads
        _count_paths(graph, inverse_degrees, sources, targets, fading, third, out, start, stop)
    return out


@helper
def _count_paths(
    graph: tuple[np.ndarray, ...],
    inverse_degrees: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    fading: bool,
    third: bool,
    out: np.ndarray,
    pair: int,
    stop: int,
) -> None:
    """Two steps are taken once from each source, and one from each target."""
    starts, columns, weights, directions = graph
    first, second, sums = np.full(len(inverse_degrees), -1), np.zeros(len(inverse_degrees)), np.zeros(PATHS)
    roots = np.sqrt(inverse_degrees)
    while pair < stop:
        source = sources[pair]
        for entry in range(starts[source], starts[source + 1]):
            near = columns[entry]
            first[near] = entry
            if third and inverse_degrees[near]:
                reach = roots[near] * (weights[entry] if fading else 1)
                for step in range(starts[near], starts[near + 1]):
                    second[columns[step]] += reach * (weights[step] if fading else 1)
        while pair < stop and sources[pair] == source:
            target, sums[:] = targets[pair], 0
            link = first[target]
            through_target = roots[target] * (link >= 0) * (weights[link] if fading and link >= 0 else 1)
            if link >= 0:
                sums[0], sums[1] = (
                    weights[link] * (directions[link] & 1),
                    weights[link] * (directions[link] >> 1),
                )
            for entry in range(starts[target], starts[target + 1]):
                near, last = columns[entry], weights[entry] if fading else 1
                if third and near != source:
                    sums[5] += roots[near] * last * (second[near] - through_target * last)
                start = first[near]
                if start >= 0:
                    sums[2] += 1
                    sums[3] += inverse_degrees[near] * last * (weights[start] if fading else 1)
                    sums[4] += inverse_degrees[near] * np.sqrt(weights[start] * weights[entry])
                    for kind in range(4):
                        sums[6 + kind] += inverse_degrees[near] * (
                            directions[start] >> (kind >> 1) & directions[entry] >> (kind & 1) & 1
                        )
            sums[5] = max(sums[5], 0.0)
            out[pair] = sums
            pair += 1
        for near in columns[starts[source] : starts[source + 1]]:
            first[near] = -1
            if third and inverse_degrees[near]:
                for step in range(starts[near], starts[near + 1]):
                    second[columns[step]] = 0
