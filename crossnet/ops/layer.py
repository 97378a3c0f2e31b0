"""A GCN layer, and the product of a tall matrix with a small one."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from crossnet.ops import as_arrays, cpu_kernels
from crossnet.ops.neighbours import Block
from crossnet.ops.propagate import Adjacency

TALL = 2000  # fewer rows do not repay loading the kernels
WIDTHS = (64, 128, 192, 256)  # whole runs of lanes on any processor, and a weight that stays in its cache
_IDENTITY = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32)


def convolve(block: Adjacency | Block | None, inputs: Tensor, weight: Tensor, relu: bool = False) -> Tensor:
    """block · inputs · weight, with ReLU(inputs) if asked for.

    Args:
        block: (m, n), or None for the identity. inputs: (n, k). weight: (k, d).
    """
    if not isinstance(block, Block) and _suits_the_kernels(inputs, weight):
        return _Convolve.apply(block, inputs.contiguous(), weight.contiguous(), relu)
    inputs = inputs.relu() if relu else inputs
    if block is None:
        return inputs @ weight
    # A sampled block has far fewer rows than columns.
    if isinstance(block, Block) or len(weight) < weight.shape[1]:
        return tall_product(block @ inputs, weight)
    return block @ (inputs @ weight)


def tall_product(rows: Tensor, matrix: Tensor) -> Tensor:
    """(n, k) · (k, d)"""
    return convolve(None, rows, matrix)


def _suits_the_kernels(inputs: Tensor, weight: Tensor) -> bool:
    return (
        inputs.device.type == "cpu"
        and inputs.dtype == weight.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and len(inputs) >= TALL
        and inputs.shape[1] == len(weight)
        and all(width in WIDTHS for width in weight.shape)
    )


class _Convolve(torch.autograd.Function):
    """Â is symmetric, so both gradients come from Â · grad, and nothing but the inputs needs saving."""

    @staticmethod
    def forward(ctx: Any, adjacency: Adjacency | None, inputs: Tensor, weight: Tensor, relu: bool) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.adjacency = _IDENTITY if adjacency is None else adjacency.arrays()
        ctx.floor = np.float32(0 if relu else np.nan)
        out = inputs.new_empty(len(inputs), weight.shape[1])
        cpu_kernels().convolve(ctx.adjacency, ctx.floor, *as_arrays(inputs, weight, out))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor, None]:
        cpu, (inputs, weight) = cpu_kernels(), ctx.saved_tensors
        to_inputs, to_weight = torch.empty_like(inputs), weight.new_zeros(cpu.PARTS, *weight.shape)
        cpu.convolve_backward(
            ctx.adjacency, ctx.floor, *as_arrays(inputs, weight.T, grad, to_inputs, to_weight)
        )
        return None, to_inputs, to_weight.sum(0), None
