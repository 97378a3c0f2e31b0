"""Non-links, drawn on the device with no rejection loop."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from crossnet.ops import cpu_kernels


@dataclass(frozen=True, eq=False)
class Blocks:
    """The pairs of certain node types, numbered block by block and row by row.

    Attributes:
        starts: (s,) the number of each block's first pair.
        corners: (2, s) where its rows and its columns begin in `nodes`.
        widths: (s,) its columns.
        nodes: (n,) in order of type.
    """

    starts: Tensor
    corners: Tensor
    widths: Tensor
    nodes: Tensor

    def pairs(self, numbers: Tensor) -> Tensor:
        """(m,) → (2, m)"""
        block = torch.searchsorted(self.starts, numbers, right=True) - 1
        inside, widths = numbers - self.starts[block], self.widths[block]
        return self.nodes[self.corners[:, block] + torch.stack([inside // widths, inside % widths])]

    def to(self, device: torch.device) -> Blocks:
        return Blocks(*(each.to(device) for each in vars(self).values()))


@dataclass(frozen=True, eq=False)
class NonLinks:
    """The pairs that are not taken, in the order in which all pairs are numbered: row by row, or by `blocks`.

    Attributes:
        free_before: (t,) for each taken pair in order, how many free pairs precede it.
        count: the number of free pairs.
    """

    free_before: Tensor
    count: int
    columns: int
    blocks: Blocks | None = None

    @staticmethod
    def around(taken: Tensor, rows: int, columns: int) -> NonLinks:
        """All pairs of a row and a column but the (2, t) `taken`."""
        numbers = torch.unique(taken[0] * columns + taken[1])
        return NonLinks(numbers - torch.arange(len(numbers)), rows * columns - len(numbers), columns)

    @staticmethod
    def typed(taken: Tensor, types: Tensor, allowed: Tensor) -> NonLinks:
        """The pairs of nodes whose (n,) `types` are (t, t) `allowed` together, but the (2, m) `taken`."""
        nodes, sizes = types.argsort(stable=True), types.bincount(minlength=len(allowed))
        first, block_types = sizes.cumsum(0) - sizes, allowed.nonzero().T
        areas = sizes[block_types].prod(0)
        blocks = Blocks(areas.cumsum(0) - areas, first[block_types], sizes[block_types[1]], nodes)
        taken = taken[:, allowed[tuple(types[taken])]]
        row, column = (nodes.argsort() - first[types])[taken]
        block = (allowed.flatten().cumsum(0) - 1).view_as(allowed)[tuple(types[taken])]
        numbers = torch.unique(blocks.starts[block] + row * blocks.widths[block] + column)
        return NonLinks(numbers - torch.arange(len(numbers)), int(areas.sum()) - len(numbers), 0, blocks)

    def to(self, device: torch.device) -> NonLinks:
        return replace(
            self, free_before=self.free_before.to(device), blocks=self.blocks and self.blocks.to(device)
        )

    def sample(self, size: int) -> Tensor:
        """(2, size) free pairs, each equally likely.

        One is drawn from each of `size` equal stretches. That has less variance than independent
        draws, and it comes out sorted, which makes both the look-up and the scoring faster.
        """
        jitter = torch.rand(size, dtype=torch.float64, device=self.free_before.device)
        if jitter.device.type == "cpu" and not self.blocks and len(self.free_before) < 20 * size:
            arguments = self.free_before.numpy(), self.count, self.columns, jitter.numpy()
            return torch.from_numpy(cpu_kernels().free_pairs(*arguments))
        places = jitter + torch.arange(size, device=jitter.device)
        return self.at((places * (self.count / max(size, 1))).long().clamp_(max=self.count - 1))

    def at(self, places: Tensor) -> Tensor:
        """(2, s) the free pairs at these (s,) places among them."""
        numbers = places + torch.searchsorted(self.free_before, places, right=True)
        if self.blocks:
            return self.blocks.pairs(numbers)
        return torch.stack([numbers // self.columns, numbers % self.columns])
