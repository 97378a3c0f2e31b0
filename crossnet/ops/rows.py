"""Sums of the values that belong to one row, as in a sparse gradient."""

import torch
from torch import Tensor


def sum_by_row(rows: Tensor, values: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """(k,) `rows` below `size` and their (k, d) `values` → rows and sums. A row's repeats get zeros."""
    if rows.device.type != "cpu":
        return sum_in_place(rows, values, size)
    distinct, places = rows.unique(return_inverse=True)
    return distinct, values.new_zeros(len(distinct), values.shape[1]).index_add_(0, places, values)


def sum_in_place(rows: Tensor, values: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """`sum_by_row` that keeps the repeats, so that the host need not wait for a GPU to count them."""
    owners = rows.new_empty(size).scatter_(0, rows, torch.arange(len(rows), device=rows.device))
    return rows, torch.zeros_like(values).index_add_(0, owners[rows], values)
