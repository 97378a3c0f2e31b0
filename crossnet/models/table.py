"""Learned vectors, which several graphs may hold in common."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn


class Table(nn.Module):
    """(n, d) vectors: all the rows of `weight` or, once tied, those listed in `rows`."""

    rows: Tensor | None

    def __init__(self, size: int, width: int, scale: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(size, width) * scale)
        self.register_buffer("rows", None, persistent=False)

    def forward(self) -> Tensor:
        return self.weight if self.rows is None else self.weight.index_select(0, self.rows)

    def pick(self, indices: Tensor) -> Tensor:
        """(k, d). The gradient is sparse, so a step costs nothing for the rows that it does not touch."""
        return nn.functional.embedding(self.places(indices), self.weight, sparse=True)

    def places(self, indices: Tensor) -> Tensor:
        return indices if self.rows is None else self.rows[indices]

    @staticmethod
    def tie(tables: Sequence[Table], ids: Sequence[np.ndarray]) -> None:
        """Make rows with equal ids one row. `ids` has (n,) for each table, and together they count from 0."""
        _, first = np.unique(np.concatenate(ids), return_index=True)
        shared = nn.Parameter(torch.cat([table.weight.detach() for table in tables])[first])
        for table, rows in zip(tables, ids, strict=True):
            table.weight, table.rows = shared, torch.tensor(rows)


def whole(vectors: Tensor | Table) -> Tensor:
    return vectors() if isinstance(vectors, Table) else vectors
