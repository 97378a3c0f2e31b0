"""Weighted sums along edges that change from step to step."""

from typing import Any

import torch
from torch import Tensor

from crossnet.ops import as_arrays, cpu_kernels
from crossnet.ops.pairs import spread_rows


def live_edges(edges: Tensor, kept: Tensor | None) -> tuple[Tensor, Tensor]:
    """Columns of (k, m) `edges`, each with a 1 if it is `kept` and a 0 if not. None keeps all.

    A CPU leaves the others out. A GPU does not, since the host would have to wait for their number.
    """
    if kept is not None and kept.device.type != "cpu":
        return edges, kept.float()
    edges = edges if kept is None else edges.index_select(1, kept.nonzero()[:, 0])
    return edges, torch.ones(edges.shape[1], device=edges.device)


def edge_sum(source: Tensor, edges: Tensor, weights: Tensor, size: int) -> Tensor:
    """out[i] = Σ weights[e] · source[j] over the edges e = (i, j), with gradients for both.

    Args:
        source: (k, d). edges: (2, m). weights: (m,).

    Returns:
        (size, d)
    """
    weights = weights.to(source.dtype)
    if source.device.type == "cpu" and source.dtype.itemsize >= 4:
        return _EdgeSum.apply(source.contiguous(), edges.contiguous(), weights.contiguous(), size)
    return gathered_sum(source, edges, weights, size)


def gathered_sum(source: Tensor, edges: Tensor, weights: Tensor, size: int) -> Tensor:
    """`edge_sum` for any device and precision."""
    messages = source.index_select(0, edges[1]) * weights[:, None]
    return source.new_zeros(size, source.shape[1]).index_add_(0, edges[0], messages)


class _EdgeSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, source: Tensor, edges: Tensor, weights: Tensor, size: int) -> Tensor:
        ctx.save_for_backward(source, edges, weights)
        return spread_rows(source, edges, weights, size)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor | None, None]:
        source, (rows, columns), weights = ctx.saved_tensors
        grad = grad.contiguous()
        to_source = spread_rows(grad, (columns, rows), weights, len(source))
        if not ctx.needs_input_grad[2]:
            return to_source, None, None, None
        to_weights = cpu_kernels().pair_dot(*as_arrays(grad, source, rows, columns))
        return to_source, None, torch.from_numpy(to_weights), None
