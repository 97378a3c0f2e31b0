"""A score for every cell, as a sum of terms that never form the whole table unless it is small.

Cells are (k, m) vertices. A row fixes a vertex on each side but one, as (k − 1, q), and runs along that one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol, Self

import torch
from torch import Tensor

from crossnet.ops.pairs import pair_dot, spread_rows

DENSE_GAIN = 20  # a matrix product does this many cells in the time that a look-up takes for one


class Term(Protocol):
    def at(self, cells: Tensor) -> Tensor: ...
    def rows(self, side: int, fixed: Tensor) -> Tensor: ...
    def times(self, factor: float) -> Self: ...


@dataclass(frozen=True, eq=False)
class Field:
    terms: Sequence[Term]

    def at(self, cells: Tensor) -> Tensor:
        """(m,)"""
        return reduce(torch.add, (term.at(cells) for term in self.terms))

    def rows(self, side: int, fixed: Tensor) -> Tensor:
        """(q, n), fresh."""
        return reduce(Tensor.add_, (term.rows(side, fixed) for term in self.terms))

    def times(self, factor: float) -> Field:
        return Field([term.times(factor) for term in self.terms])

    def __add__(self, other: Field) -> Field:
        return Field([*self.terms, *other.terms])


@dataclass(frozen=True, eq=False)
class Factors:
    """Σᵣ Πₛ factors[s][iₛ, r], which for two sides is A Bᵀ."""

    factors: Sequence[Tensor]

    def at(self, cells: Tensor) -> Tensor:
        if len(cells) == 2:
            return pair_dot(self.factors[0], self.factors[1], cells)
        return _product_of_rows(self.factors, cells).sum(1)

    def rows(self, side: int, fixed: Tensor) -> Tensor:
        return _product_of_rows(_without(self.factors, side), fixed) @ self.factors[side].T

    def times(self, factor: float) -> Factors:
        return Factors([self.factors[0] * factor, *self.factors[1:]])


@dataclass(frozen=True, eq=False)
class Spikes:
    """(m,) values at the cells with the sorted (m,) `keys`, and zero elsewhere."""

    shape: tuple[int, ...]
    keys: Tensor
    values: Tensor

    def at(self, cells: Tensor) -> Tensor:
        wanted = flat(cells, self.shape)
        if torch.equal(wanted, self.keys):
            return self.values
        places = torch.searchsorted(self.keys, wanted).clamp_(max=len(self.keys) - 1)
        return self.values[places] * (self.keys[places] == wanted)

    def rows(self, side: int, fixed: Tensor) -> Tensor:
        size, stride = self.shape[side], math.prod(self.shape[side + 1 :])
        wanted = flat(fixed, _without(self.shape, side))
        keys, values = self.keys, self.values
        if stride > 1:
            moved = (keys // (size * stride) * stride + keys % stride) * size + keys // stride % size
            kept = torch.isin(moved // size, wanted)
            keys, order = moved[kept].sort()
            values = values[kept][order]
        starts, ends = torch.searchsorted(keys, torch.stack([wanted, wanted + 1]) * size)
        row = torch.repeat_interleave(ends - starts)
        entries = torch.arange(len(row), device=row.device) + (ends - (ends - starts).cumsum(0))[row]
        return values.new_zeros(len(wanted), size).index_put_((row, keys[entries] % size), values[entries])

    def times(self, factor: float) -> Spikes:
        return replace(self, values=self.values * factor)


@dataclass(frozen=True, eq=False)
class Tucker:
    """`core` multiplied along each axis by that side's (n, r) basis; None is the identity.

    For two sides it is U C Vᵀ: the vec trick for (U ⊗ V) vec(C).
    """

    core: Tensor
    bases: Sequence[Tensor | None]

    @staticmethod
    def projection(
        shape: Sequence[int], cells: Tensor, values: Tensor, bases: Sequence[Tensor | None]
    ) -> Tucker:
        """The part of a sparse table that lies in the span of the `bases`, of which one must be given."""
        side, basis = _narrowest(bases)
        others = _without(shape, side)
        pairs = torch.stack([flat(cells[_without(range(len(shape)), side)], others), cells[side]])
        if DENSE_GAIN * len(values) > math.prod(shape):
            core = values.new_zeros(math.prod(others), shape[side]).index_put_(tuple(pairs), values) @ basis
        else:
            core = spread_rows(basis, pairs, values, math.prod(others))
        core = core.view(*others, -1)
        for axis, other in enumerate(_without(bases, side)):
            core = core if other is None else along(core, other.T, axis)
        return Tucker(core.movedim(-1, side), bases)

    def at(self, cells: Tensor) -> Tensor:
        if all(basis is None for basis in self.bases):
            return self.core[tuple(cells)]
        side, basis = _narrowest(self.bases)
        matrix, row = self._expanded(side, cells[_without(range(len(cells)), side)])
        if DENSE_GAIN * len(row) > len(matrix) * len(basis):
            return (matrix @ basis.T)[row, cells[side]]
        return pair_dot(matrix, basis, torch.stack([row, cells[side]]))

    def rows(self, side: int, fixed: Tensor) -> Tensor:
        (matrix, row), basis = self._expanded(side, fixed), self.bases[side]
        return matrix[row] if basis is None else matrix[row] @ basis.T

    def times(self, factor: float) -> Tucker:
        return replace(self, core=self.core * factor)

    def _expanded(self, side: int, fixed: Tensor) -> tuple[Tensor, Tensor]:
        """(·, r) the core with every other axis in vertices, and (q,) the row for each of `fixed`."""
        core, places = self.core.movedim(side, -1), []
        for axis, (basis, index) in enumerate(zip(_without(self.bases, side), fixed, strict=True)):
            if basis is not None:
                if len(index) < len(basis):
                    needed, index = index.unique(return_inverse=True)
                    basis = basis[needed]
                core = along(core, basis, axis)
            places.append(index)
        return core.reshape(-1, core.shape[-1]), flat(places, core.shape[:-1])


def along(tensor: Tensor, matrix: Tensor, axis: int) -> Tensor:
    """`matrix` applied to one axis of `tensor`."""
    return torch.tensordot(matrix, tensor, ([1], [axis])).movedim(0, axis)


def flat(cells: Tensor | Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    """(m,) the places of (k, m) cells in the flattened table."""
    keys = cells[0]
    for index, size in zip(cells[1:], shape[1:], strict=True):
        keys = keys * size + index
    return keys.contiguous()


def _narrowest(bases: Sequence[Tensor | None]) -> tuple[int, Tensor]:
    given = [(side, basis) for side, basis in enumerate(bases) if basis is not None]
    return min(reversed(given), key=lambda each: each[1].shape[1])


def _without(items: Sequence, place: int) -> list:
    return [*items[:place], *items[place + 1 :]]


def _product_of_rows(factors: Sequence[Tensor], cells: Tensor) -> Tensor:
    rows = (each.index_select(0, index) for each, index in zip(factors, cells, strict=True))
    return reduce(torch.mul, rows)
