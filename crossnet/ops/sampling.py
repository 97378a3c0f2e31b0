"""Non-links, drawn on the device with no rejection loop."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from crossnet.ops import cpu_kernels


@dataclass(frozen=True, eq=False)
class FreeCells:
    """The cells of a matrix that are not taken, numbered row by row.

    Attributes:
        free_before: (t,) for each taken cell in order, how many free cells precede it.
        count: the number of free cells.
        first_column: the number by which the matrix's first column goes.
    """

    free_before: Tensor
    columns: int
    count: int
    first_column: int = 0

    @staticmethod
    def around(taken: Tensor, rows: int, columns: int) -> FreeCells:
        """All cells but `taken`, (2, t)."""
        cells = torch.unique(taken[0] * columns + taken[1])
        return FreeCells(cells - torch.arange(len(cells)), columns, rows * columns - len(cells))

    @staticmethod
    def non_links(links: Tensor, size: int, directed: bool, left: int | None = None) -> FreeCells:
        """The ordered pairs of different nodes that (2, m) `links` do not join.

        Args:
            left: in a bipartite graph, pairs lead from the first `left` nodes to the others.
        """
        if left is not None:
            block = FreeCells.around(links - torch.tensor([[0], [left]]), left, size - left)
            return replace(block, first_column=left)
        taken = [links, torch.arange(size).expand(2, -1), *([] if directed else [links.flip(0)])]
        return FreeCells.around(torch.cat(taken, 1), size, size)

    def to(self, device: torch.device) -> FreeCells:
        return replace(self, free_before=self.free_before.to(device))

    def sample(self, size: int) -> Tensor:
        """(2, size) free cells, each equally likely.

        One is drawn from each of `size` equal stretches. That has less variance than independent
        draws, and it comes out sorted, which makes both the look-up and the scoring faster.
        """
        jitter = torch.rand(size, dtype=torch.float64, device=self.free_before.device)
        if jitter.device.type == "cpu" and len(self.free_before) < 20 * size:
            drawn = cpu_kernels().free_cells(
                self.free_before.numpy(), self.count, self.columns, jitter.numpy()
            )
            drawn[1] += self.first_column
            return torch.from_numpy(drawn)
        places = jitter + torch.arange(size, device=jitter.device)
        return self.at((places * (self.count / max(size, 1))).long().clamp_(max=self.count - 1))

    def at(self, numbers: Tensor) -> Tensor:
        """(2, s) the rows and columns of the free cells with these (s,) numbers."""
        cells = numbers + torch.searchsorted(self.free_before, numbers, right=True)
        return torch.stack([cells // self.columns, cells % self.columns + self.first_column])
