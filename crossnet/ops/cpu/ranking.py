"""Kernels that rank and select scores."""

import numba
import numpy as np

from crossnet.ops.cpu.compiler import kernel


@kernel
def count_ahead(scores: np.ndarray, rows: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """out[i] = how many of scores[rows[i]] exceed the range ties[i], each within it counting a half."""
    out = np.empty(len(rows))
    for query in numba.prange(len(rows)):
        row, low, high = scores[rows[query]], ties[query, 0], ties[query, 1]
        halves = 0
        for k in range(len(row)):
            halves += (row[k] > high) + (row[k] >= low)
        out[query] = halves / 2
    return out


@kernel
def top_of_product(
    left: tuple[np.ndarray, ...], right: tuple[np.ndarray, ...], width: int, k: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's k largest positive entries of left · right; zeros fill a row.

    Each matrix is the starts, columns and values of its compressed rows.
    """
    count = len(left[0]) - 1
    columns, values = np.zeros((count, k), np.int32), np.zeros((count, k), np.float32)
    for thread in numba.prange(threads):
        sums, met, met_in = np.zeros(width, np.float32), np.empty(width + 1, np.int32), np.full(width, -1)
        for row in range(thread, count, threads):
            size = 0
            for entry in range(left[0][row], left[0][row + 1]):
                middle, factor = left[1][entry], left[2][entry]
                for other in range(right[0][middle], right[0][middle + 1]):
                    column = right[1][other]
                    met[size] = column
                    size += met_in[column] != row
                    met_in[column] = row
                    sums[column] += factor * right[2][other]
            best, places = values[row], columns[row]
            for column in met[:size]:
                value, place = sums[column], k - 1
                sums[column] = 0
                if value > best[place]:
                    while place and value > best[place - 1]:
                        best[place], places[place] = best[place - 1], places[place - 1]
                        place -= 1
                    best[place], places[place] = value, column
    return columns, values
