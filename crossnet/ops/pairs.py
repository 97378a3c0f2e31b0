"""Scores of listed pairs, without a row per pair in memory."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from crossnet.ops import as_arrays, cpu_kernels


def pair_dot(left: Tensor, right: Tensor, pairs: Tensor) -> Tensor:
    """left[i] · right[j] for each pair (i, j).

    Args:
        left: (n, d). right: (k, d), or `left` itself. pairs: (2, m).

    Returns:
        (m,)
    """
    if _suit_the_kernels(left, right):
        return _PairDot.apply(left, None if right is left else right, pairs)
    return gathered_dot(left, right, pairs)


def gathered_dot(left: Tensor, right: Tensor, pairs: Tensor) -> Tensor:
    """`pair_dot` for any device and precision."""
    return (left.index_select(0, pairs[0]) * right.index_select(0, pairs[1])).sum(1)


def contrast(left: Tensor, right: Tensor, offset: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
    """mean softplus(−s) over (2, p) positives + mean softplus(s) over (2, q) negatives.

    Here s = left[i] · right[j] + offset.
    """
    if _suit_the_kernels(left, right):
        return _Contrast.apply(left, None if right is left else right, offset, positives, negatives)
    high, low = (gathered_dot(left, right, pairs) + offset for pairs in (positives, negatives))
    return softplus(-high).mean() + softplus(low).mean()


def spread_rows(source: Tensor, pairs: Iterable[Tensor], scale: Tensor, size: int) -> Tensor:
    """(size, d) in which row i sums scale · source[j] over the (2, m) pairs (i, j). It has no gradient."""
    return _add_rows(source.new_zeros(size, source.shape[1]), pairs, source, scale)


def add_to_rows(out: Tensor, rows: Tensor, source: Tensor, scale: Tensor) -> None:
    """out[rows[e]] += scale[e] · source[e]"""
    _add_rows(out, (rows, torch.arange(len(rows), device=rows.device)), source, scale)


def _add_rows(out: Tensor, pairs: Iterable[Tensor], source: Tensor, scale: Tensor) -> Tensor:
    rows, columns = pairs
    if source.device.type != "cpu":
        return out.index_add_(0, rows, source[columns] * scale[:, None])
    cpu_kernels().add_rows(out.numpy(), *as_arrays(rows, source, columns, scale), torch.get_num_threads())
    return out


def _suit_the_kernels(left: Tensor, right: Tensor) -> bool:
    return left.device.type == "cpu" and left.dtype == right.dtype and left.dtype.itemsize >= 4


class _PairDot(torch.autograd.Function):
    """`right` is None when both ends index one matrix, which then needs just one gradient."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor | None, pairs: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        ctx.pairs = pairs.contiguous().numpy()
        return torch.from_numpy(cpu_kernels().pair_dot(*_ends(left, right), *ctx.pairs))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None]:
        return *_to_ends(ctx, [ctx.pairs], as_arrays(grad), 1.0), None


class _Contrast(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor | None, offset: Tensor, *pairs: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        cpu, ends, ctx.pairs = cpu_kernels(), _ends(left, right), as_arrays(*pairs)
        losses, ctx.slopes, ctx.to_offset = zip(
            cpu.mean_softplus(*ends, *ctx.pairs[0], offset.item(), -1.0),
            cpu.mean_softplus(*ends, *ctx.pairs[1], offset.item(), 1.0),
            strict=True,
        )
        return left.new_tensor(sum(losses))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, Tensor, None, None]:
        return *_to_ends(ctx, ctx.pairs, ctx.slopes, grad.item()), grad * sum(ctx.to_offset), None, None


def _ends(left: Tensor, right: Tensor | None) -> list[np.ndarray]:
    return as_arrays(left) * 2 if right is None else as_arrays(left, right)


def _to_ends(
    ctx: Any, pairs: Sequence[np.ndarray], slopes: Sequence[np.ndarray], factor: float
) -> tuple[Tensor, Tensor | None]:
    """The gradients of the two saved matrices, from the slopes of their pairs' scores."""
    left, right = ctx.saved_tensors
    gradients = left.new_empty(left.shape), None if right is None else right.new_empty(right.shape)
    cpu_kernels().pair_gradients(
        *_ends(left, right), *_ends(*gradients), tuple(pairs), tuple(slopes), factor, torch.get_num_threads()
    )
    return gradients
