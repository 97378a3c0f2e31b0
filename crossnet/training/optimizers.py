"""Optimisers for tables of which a step touches few rows."""

from collections.abc import Callable
from typing import Any

import torch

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
    def _update(weight: torch.Tensor, grad: torch.Tensor, state: dict[str, Any], rate: float) -> None:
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

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.grad.is_sparse:
                    rows, grad, weight.grad = weight.grad._indices()[0], weight.grad._values(), None
                    state = self.state[weight]
                    if not state:
                        state |= {"step": torch.zeros(()), "sum": weight.new_zeros(len(weight))}
                    squares = state["sum"].index_add_(
                        0, rows, torch.linalg.vector_norm(grad, dim=1).square_()
                    )
                    rate = -ROW_PACE * group["lr"] * weight.shape[1] ** 0.5
                    add_to_rows(weight.detach(), rows, grad, rate / (squares[rows].sqrt_() + 1e-12))
        super().step()
        return loss
