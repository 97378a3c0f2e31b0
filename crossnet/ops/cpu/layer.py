"""Kernels for a GCN layer. They take a few rows at a time from end to end, so these stay in the cache.

Widths are multiples of LANES. Â is its starts, columns and values; without entries it stands for I.
"""

import numba
import numpy as np

from crossnet.ops.cpu.compiler import helper, kernel
from crossnet.ops.cpu.lanes import LANES, add_product, load, prefetch, repeated, store, zero_unless_above

ROWS = 16
AHEAD = 64  # entries of Â, whose rows arrive while a block is multiplied
ROW_COST = 12  # of multiplying a row, in entries gathered
PARTS = 16  # fixed, so that sums do not depend on the number of threads
NO_FLOOR = np.float32(np.nan)
Sparse = tuple[np.ndarray, np.ndarray, np.ndarray]


@kernel
def convolve(
    adjacency: Sparse, floor: np.float32, inputs: np.ndarray, weight: np.ndarray, out: np.ndarray
) -> None:
    """out = Â · inputs · weight, where inputs up to `floor` count as 0."""
    bounds = _bounds(adjacency[0], len(inputs))
    for part in numba.prange(PARTS):
        gathered, product = _scratch(inputs), _scratch(out)
        for first in range(bounds[part], bounds[part + 1], ROWS):
            count = min(ROWS, bounds[part + 1] - first)
            _prefetch_block(out, first)
            _gather(gathered, adjacency, first, count, inputs, floor)
            _multiply(product, gathered, weight, False)
            _copy(out[first:], product, product, count, NO_FLOOR)


@kernel
def convolve_backward(
    adjacency: Sparse,
    floor: np.float32,
    inputs: np.ndarray,
    transposed: np.ndarray,
    grad: np.ndarray,
    to_inputs: np.ndarray,
    to_weight: np.ndarray,
) -> None:
    """Fills `to_inputs`, and adds to the (PARTS, k, d) `to_weight`."""
    bounds = _bounds(adjacency[0], len(inputs))
    for part in numba.prange(PARTS):
        gathered, rows = _scratch(grad), _scratch(inputs)
        for first in range(bounds[part], bounds[part + 1], ROWS):
            count, own = min(ROWS, bounds[part + 1] - first), inputs[first:]
            _prefetch_block(inputs, first)
            _prefetch_block(to_inputs, first)
            _gather(gathered, adjacency, first, count, grad, NO_FLOOR)
            _copy(rows, own, own, count, floor)
            _multiply(to_weight[part], rows[:count].T, gathered, True)
            _multiply(rows, gathered, transposed, False)
            _copy(to_inputs[first:], rows, own, count, floor)


@helper
def _bounds(starts: np.ndarray, size: int) -> np.ndarray:
    """(PARTS + 1,) where stretches of about equal work begin."""
    bounds, part = np.full(PARTS + 1, size), 0
    work = ROW_COST * size + (starts[size] if len(starts) else 0)
    for row in range(0, size, ROWS):
        done = ROW_COST * row + (starts[row] if len(starts) else 0)
        while done * PARTS >= part * work:
            bounds[part] = row
            part += 1
    return bounds


@helper
def _scratch(like: np.ndarray) -> np.ndarray:
    """(ROWS, d) zeros that start on a cache line."""
    size = ROWS * like.shape[1]
    room = np.zeros(size + 16, np.float32)
    start = np.intp(room.ctypes.data) // -4 % 16
    return room[start : start + size].reshape(ROWS, -1)


@helper
def _gather(
    out: np.ndarray, adjacency: Sparse, first: int, count: int, source: np.ndarray, floor: np.float32
) -> None:
    starts, columns, values = adjacency
    if not len(values):
        _copy(out, source[first:], source[first:], count, floor)
        return
    limit = repeated(floor)
    for j in range(0, source.shape[1], LANES):
        for row in range(count):
            sums = repeated(np.float32(0))
            for entry in range(np.uint32(starts[first + row]), np.uint32(starts[first + row + 1])):
                prefetch(source, columns[np.uintp(min(entry + AHEAD, len(columns) - 1))], j)
                run = load(source, columns[entry], j)
                sums = add_product(sums, repeated(values[entry]), zero_unless_above(run, run, limit))
            store(out, row, j, sums)


@helper
def _prefetch_block(matrix: np.ndarray, first: int) -> None:
    for row in range(first, first + ROWS):
        for j in range(0, matrix.shape[1], LANES):
            prefetch(matrix, row, j)


@helper
def _copy(out: np.ndarray, source: np.ndarray, tested: np.ndarray, count: int, floor: np.float32) -> None:
    for row in range(count):
        for j in range(0, out.shape[1], LANES):
            store(out, row, j, zero_unless_above(load(source, row, j), load(tested, row, j), repeated(floor)))


@helper
def _multiply(out: np.ndarray, left: np.ndarray, right: np.ndarray, add: bool) -> None:
    """out = left · right, or out += it. Four rows share each run of `right`."""
    for j in range(0, out.shape[1], LANES):
        for i in range(0, len(out), 4):
            a = b = c = d = repeated(np.float32(0))
            if add:
                a, b, c, d = load(out, i, j), load(out, i + 1, j), load(out, i + 2, j), load(out, i + 3, j)
            for k in range(left.shape[1]):
                run = load(right, k, j)
                a = add_product(a, repeated(left[i, k]), run)
                b = add_product(b, repeated(left[i + 1, k]), run)
                c = add_product(c, repeated(left[i + 2, k]), run)
                d = add_product(d, repeated(left[i + 3, k]), run)
            store(out, i, j, a)
            store(out, i + 1, j, b)
            store(out, i + 2, j, c)
            store(out, i + 3, j, d)
