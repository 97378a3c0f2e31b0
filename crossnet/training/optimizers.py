"""Optimisers for tables of which a step touches few rows."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from crossnet.ops.pairs import add_to_rows
from crossnet.ops.rows import sum_by_row

ROW_PACE = 3  # against Adam's rate, since Adagrad's steps shrink


class Adagrad(torch.optim.Optimizer):
    """The same update as torch's, whose path for sparse gradients takes longer than the rest of a step."""

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight.detach(), weight.grad, self.state[weight], group["lr"])
        return loss

    @staticmethod
    def _update(weight: Tensor, grad: Tensor, state: dict[str, Any], rate: float) -> None:
        if not state:
            state["sum"] = torch.zeros_like(weight)
        if not grad.is_sparse:
            weight.addcdiv_(grad, state["sum"].addcmul_(grad, grad).sqrt().add_(1e-10), value=-rate)
            return
        rows, grad = sum_by_row(grad._indices()[0], grad._values(), len(weight))
        squares = state["sum"].index_add_(0, rows, grad.square()).index_select(0, rows)
        weight.index_add_(0, rows, grad.div_(squares.sqrt_().add_(1e-10)).mul_(-rate))


class RowAdam(torch.optim.AdamW):
    """AdamW; but a table with sparse gradients takes Adagrad steps, with one sum of squares for each row.

    Adam would keep two more copies of the table, and go through all three in every step.
    """

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, fused=True)
        # Fused Adam would undo float16's loss scaling and skip an overflow, but not for the sparse tables.
        self._step_supports_amp_scaling = False

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.grad.is_sparse:
                    self._update_rows(weight.detach(), weight.grad, self.state[weight], group)
                    weight.grad = None
        super().step()
        return loss

    @staticmethod
    def _update_rows(table: Tensor, grad: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        rows, values = grad._indices()[0], grad._values()
        if not state:
            state |= {"step": torch.zeros(()), "sum": table.new_zeros(len(table))}
        if group["weight_decay"]:
            table[rows] *= 1 - group["lr"] * group["weight_decay"]
        squares = state["sum"].index_add_(0, rows, torch.linalg.vector_norm(values, dim=1).square_())
        rate = -ROW_PACE * group["lr"] * table.shape[1] ** 0.5
        add_to_rows(table, rows, values, rate / (squares[rows].sqrt_() + 1e-12))


def clip_gradients(weights: Iterable[Tensor], limit: float, by_value: bool) -> None:
    """As torch clips by value or by the total norm, but a sparse gradient stays sparse."""
    values = []
    for weight in weights:
        if weight.grad is not None and weight.grad.is_sparse:
            weight.grad = weight.grad.coalesce()
            values.append(weight.grad.values())
        elif weight.grad is not None:
            values.append(weight.grad)
    if by_value:
        for each in values:
            each.clamp_(-limit, limit)
        return
    factor = (limit / (torch.nn.utils.get_total_norm(values) + 1e-6)).clamp(max=1)
    for each in values:
        each.mul_(factor)
