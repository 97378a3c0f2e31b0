"""Ranks and top k against all candidates, a chunk of queries at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.errors import CrossnetError
from crossnet.ops import cpu_kernels
from crossnet.ops.memory import CPU, chunk_cells

CPU_CELLS, CPU_TOP_CELLS = 2**22, 2**25  # the chunks that run fastest
BLOCK = 64
LEAST_ROWS = 32
TIE = 2e-6  # of a score. A matrix product rounds equal candidates differently, by their place in its blocks
ScoreRows = Callable[[np.ndarray], Tensor]


class Ranks(NamedTuple):
    raw: np.ndarray
    filtered: np.ndarray
    alike: np.ndarray


def rank(
    score_rows: ScoreRows,
    queries: np.ndarray,
    answers: np.ndarray,
    known: csr_array,
    marked: csr_array | None = None,
) -> Ranks:
    """(m,) each answer's rank, from 1: among all of its query's candidates; among those not known; and
    among those of them that are `marked` if the answer is, and unmarked if it is not.

    Ties take the middle rank.

    Args:
        score_rows: (q,) queries → (q, n) fresh scores of all candidates.
        queries, answers: (m,) each.
        known, marked: (queries, n).
    """
    order = np.argsort(queries, kind="stable")
    distinct, starts, row = np.unique(queries[order], return_index=True, return_inverse=True)
    starts = np.append(starts, len(queries))
    ranks = np.empty((3, len(queries)))
    for chunk, scores in _scored(score_rows, distinct, known.shape[1]):
        span = slice(starts[chunk.start], starts[chunk.stop])
        if scores.sum().isnan():
            raise CrossnetError("a score is NaN, so the links cannot be ranked")
        rows = torch.as_tensor(row[span] - chunk.start, device=scores.device)
        cells = rows, torch.as_tensor(answers[order[span]], device=scores.device)
        thresholds = scores[cells]
        # An answer that is still among the scores ties with itself.
        ranks[0, order[span]] = 0.5 + _count_ahead(scores, rows, thresholds)
        for view, left_out in enumerate([known] if marked is None else [known, marked], 1):
            _hide(scores, left_out[distinct[chunk]])
            itself = (scores[cells] == thresholds).cpu().numpy()
            ranks[view:, order[span]] = 1 - itself / 2 + _count_ahead(scores, rows, thresholds)
    raw, filtered, unmarked = ranks
    if marked is None or not len(queries):
        return Ranks(raw, filtered, filtered)
    return Ranks(raw, filtered, np.where(marked[queries, answers] > 0, 1 + filtered - unmarked, unmarked))


def best_of_rows(
    score_rows: ScoreRows, k: int, known: csr_array, rows_at_once: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the q rows of `known`, the k best candidates that are not known.

    Returns:
        Scores and candidate indices, (q, min(k, n)) each, best first. −inf fills a row that runs out.
    """
    count, size = known.shape
    best = np.empty((count, min(k, size)))
    indices = np.empty(best.shape, np.int64)
    for chunk, scores in _scored(score_rows, np.arange(count), size, rows_at_once):
        _hide(scores, known[chunk])
        best[chunk], indices[chunk] = (each.cpu().numpy() for each in _top(scores, best.shape[1]))
    return best, indices


def top_k(queries: Tensor, candidates: Tensor, k: int, known: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """`best_of_rows` for the dot products of (q, d) `queries` with (n, d) `candidates`."""
    at_once = _rows_at_once(queries.device, len(candidates), CPU_TOP_CELLS)
    # One buffer serves every chunk: the system takes longer to hand out fresh memory than we do to fill it.
    buffer = queries.new_empty(min(at_once, len(queries)), len(candidates))
    return best_of_rows(
        lambda rows: torch.mm(queries[rows], candidates.T, out=buffer[: len(rows)]), k, known, at_once
    )


def _top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The top k lie in the k blocks with the largest maxima, and a maximum is far cheaper than a top k."""
    count, size = scores.shape
    stride = size // BLOCK
    if stride < 2 * k:
        return scores.topk(k)
    # A block takes every stride-th candidate, so that the maxima run along whole rows of memory.
    chosen = scores[:, : stride * BLOCK].unflatten(1, (BLOCK, stride)).amax(1).topk(k, sorted=False).indices
    members = (chosen[:, :, None] + stride * torch.arange(BLOCK, device=scores.device)).flatten(1)
    rest = torch.arange(stride * BLOCK, size, device=scores.device).expand(count, -1)
    members = torch.cat([members, rest], dim=1)
    best, places = scores.gather(1, members).topk(k)
    return best, members.gather(1, places)


def _scored(
    score_rows: ScoreRows, queries: np.ndarray, size: int, at_once: int | None = None
) -> Iterator[tuple[slice, Tensor]]:
    """Chunks of the queries with their scores. The first shows which device the others should suit."""
    start, step = 0, at_once or _rows_at_once(CPU, size, CPU_CELLS)
    while start < len(queries):
        chunk = slice(start, min(start + step, len(queries)))
        scores = score_rows(queries[chunk])
        if not (start or at_once) and scores.device != CPU:
            step = _rows_at_once(scores.device, size, CPU_CELLS)
        yield chunk, scores
        start = chunk.stop


def _rows_at_once(device: torch.device, size: int, cpu_cells: int) -> int:
    # A product for fewer than LEAST_ROWS queries would spend its time reading the candidates.
    fastest = max(cpu_cells, min(LEAST_ROWS * size, 8 * cpu_cells))
    return max(1, chunk_cells(device, fastest) // size)


def _hide(scores: Tensor, cells: csr_array) -> None:
    rows, columns = (torch.as_tensor(index, device=scores.device).long() for index in cells.nonzero())
    scores[rows, columns] = -torch.inf


def _count_ahead(scores: Tensor, rows: Tensor, thresholds: Tensor) -> np.ndarray:
    ties = torch.stack([thresholds * (1 - TIE), thresholds * (1 + TIE)], dim=1).sort().values
    if scores.device.type == "cpu":
        return cpu_kernels().count_ahead(scores.numpy(), rows.numpy(), ties.numpy())
    return count_ahead_gathered(scores, rows, ties).cpu().numpy()


def count_ahead_gathered(scores: Tensor, rows: Tensor, ties: Tensor) -> Tensor:
    """How many of scores[rows[i]] exceed the range ties[i], each within it counting a half, on any device."""
    halves = [
        (scores[some] > limits[:, 1:]).sum(1) + (scores[some] >= limits[:, :1]).sum(1)
        for some, limits in zip(rows.split(len(scores)), ties.split(len(scores)), strict=True)
    ]
    return torch.cat(halves).double() / 2
