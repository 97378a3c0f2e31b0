"""Kernels over listed pairs of rows. Matrices are C-contiguous."""

import numba
import numpy as np

from crossnet.ops.cpu.compiler import helper, kernel
from crossnet.ops.cpu.lanes import LANES, add_product, load, prefetch, repeated, store, total

AHEAD = 12  # pairs; their rows are fetched early, since waiting for memory is most of the cost
CHUNK = 512  # pairs; a product of this many numbers up to 2 cannot overflow


@kernel
def pair_dot(left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """out[e] = left[rows[e]] · right[columns[e]]"""
    out = np.empty(len(rows), left.dtype)
    for chunk in numba.prange(-(-len(rows) // CHUNK)):
        some = slice(chunk * CHUNK, (chunk + 1) * CHUNK)
        _dot(out[some], left, right, rows[some], columns[some])
    return out


@kernel
def mean_softplus(
    left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray, offset: float, sign: float
) -> tuple[float, np.ndarray, float]:
    """The mean softplus(sign · (pair_dot + offset)); its slope in each pair's score, and in the offset."""
    slopes, number = np.empty(len(rows), left.dtype), left.dtype.type
    sums = np.empty((-(-len(rows) // CHUNK), 2))
    for chunk in numba.prange(len(sums)):
        some = slice(chunk * CHUNK, (chunk + 1) * CHUNK)
        scores, share = slopes[some], number(sign / len(rows))
        _dot(scores, left, right, rows[some], columns[some])
        # softplus(s) = max(s, 0) + log(1 + exp(−|s|)), and one logarithm serves the whole chunk.
        linear, product, slope = 0.0, 1.0, 0.0
        for pair in range(len(scores)):
            score = number(sign) * (scores[pair] + number(offset))
            small = np.exp(-abs(score))
            linear += (score + abs(score)) / 2
            product *= 1.0 + small
            scores[pair] = share * max(small, number(score > 0)) / (number(1) + small)
            slope += scores[pair]
        sums[chunk, 0], sums[chunk, 1] = (linear + np.log(product)) / len(rows), slope
    loss = to_offset = 0.0
    for chunk in range(len(sums)):
        loss, to_offset = loss + sums[chunk, 0], to_offset + sums[chunk, 1]
    return loss, slopes, to_offset


@helper
def _dot(out: np.ndarray, left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    width = left.shape[1]
    rest = width - width % LANES
    for pair in range(len(rows)):
        i, j, sums = rows[pair], columns[pair], repeated(left.dtype.type(0))
        later = np.uintp(min(pair + AHEAD, len(rows) - 1))
        for k in range(0, rest, LANES):
            prefetch(right, columns[later], k)
            sums = add_product(sums, load(left, i, k), load(right, j, k))
        score = total(sums)
        for k in range(np.uintp(rest), np.uintp(width)):
            score += left[i, k] * right[j, k]
        out[pair] = score


@kernel
def add_rows(
    out: np.ndarray,
    rows: np.ndarray,
    source: np.ndarray,
    columns: np.ndarray,
    scale: np.ndarray,
    threads: int,
) -> None:
    """out[rows[e]] += scale[e] · source[columns[e]]"""
    for thread in numba.prange(threads):
        _add_own_rows(out, rows, source, columns, scale, 1.0, _share(len(out), thread, threads))


@kernel
def pair_gradients(
    left: np.ndarray,
    right: np.ndarray,
    to_left: np.ndarray,
    to_right: np.ndarray,
    pairs: tuple[np.ndarray, ...],
    slopes: tuple[np.ndarray, ...],
    factor: float,
    threads: int,
) -> None:
    """Fills the gradients of factor · Σ slope · pair_dot, over lists of pairs. The two may be one array."""
    for thread in numba.prange(threads):
        on_left, on_right = _share(len(left), thread, threads), _share(len(right), thread, threads)
        _clear(to_left, on_left)
        if to_right.ctypes.data != to_left.ctypes.data:
            _clear(to_right, on_right)
        for each in range(len(pairs)):
            rows, columns = pairs[each][0], pairs[each][1]
            _add_own_rows(to_left, rows, right, columns, slopes[each], factor, on_left)
            _add_own_rows(to_right, columns, left, rows, slopes[each], factor, on_right)


@helper
def _share(size: int, thread: int, threads: int) -> tuple[int, int]:
    """The rows that a thread alone writes to, so that there are no locks and no copies to add up."""
    return size * thread // threads, size * (thread + 1) // threads


@helper
def _clear(out: np.ndarray, own: tuple[int, int]) -> None:
    out[own[0] : own[1]].reshape(-1).fill(0)


@helper
def _add_own_rows(
    out: np.ndarray,
    rows: np.ndarray,
    source: np.ndarray,
    columns: np.ndarray,
    scale: np.ndarray,
    factor: float,
    own: tuple[int, int],
) -> None:
    # Listing a thread's pairs first, without a branch, saves a misprediction per pair.
    mine, count = np.empty(len(rows) + 1, np.uint32), 0
    for pair in range(len(rows)):
        mine[np.uintp(count)] = pair
        count += (rows[pair] >= own[0]) & (rows[pair] < own[1])
    width = out.shape[1]
    rest = width - width % LANES
    for place in range(count):
        now, later = mine[place], mine[np.uintp(min(place + AHEAD, count - 1))]
        i, j, times = rows[now], columns[now], out.dtype.type(factor * scale[now])
        for k in range(0, rest, LANES):
            prefetch(out, rows[later], k)
            prefetch(source, columns[later], k)
            store(out, i, k, add_product(load(out, i, k), repeated(times), load(source, j, k)))
        for k in range(np.uintp(rest), np.uintp(width)):
            out[i, k] += times * source[j, k]
