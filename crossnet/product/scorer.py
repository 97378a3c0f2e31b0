"""What a fit to bipartite data leaves: arrays that score any cell."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import reduce

import torch
from torch import Tensor

from crossnet.ops.memory import chunk_cells
from crossnet.product.field import Factors, Field, Renumbered, Spikes, Term, Tucker, renumbered

VECTOR_WIDTH = 64
GATHERED_CELLS = 2**20  # of one side's factors at a time


@dataclass(frozen=True, eq=False)
class CellScorer:
    """The whole table, where that is the smaller form; or else factors, and spikes on top of them.

    Attributes:
        evidence: for each side, (n,) whether the fit saw a cell or a neighbour of the vertex.
        places: for each side, where the data's vertices stand in the other arrays, if those have fewer.
    """

    evidence: list[Tensor]
    table: Tensor | None = None
    factors: list[Tensor] | None = None
    keys: Tensor | None = None
    values: Tensor | None = None
    places: list[Tensor] | None = None

    @staticmethod
    def of(field: Field, evidence: list[Tensor]) -> CellScorer:
        shape, device = [len(each) for each in evidence], evidence[0].device
        spikes = [term for term in field.terms if isinstance(term, Spikes)]
        rest = [term for term in field.terms if not isinstance(term, Spikes)]
        cores = [term.core for term in rest if isinstance(term, Tucker)]
        width = sum(min(core.shape) for core in cores)
        width += sum(term.factors[0].shape[1] for term in rest if isinstance(term, Factors))
        if width * sum(shape) >= math.prod(shape) or (cores and len(shape) > 2):
            fixed = torch.cartesian_prod(*(torch.arange(size, device=device) for size in shape[:-1]))
            table = field.rows(len(shape) - 1, fixed.view(len(fixed), -1).T)
            return CellScorer(evidence, table.reshape(shape))
        factors = [torch.cat(parts, dim=1) for parts in zip(*_factors(rest), strict=True)] or None
        if not spikes:
            return CellScorer(evidence, factors=factors)
        keys, places = torch.cat([term.keys for term in spikes]).unique(return_inverse=True)
        values = torch.cat([term.values for term in spikes])
        return CellScorer(
            evidence, None, factors, keys, values.new_zeros(len(keys)).index_add_(0, places, values)
        )

    @property
    def finite(self) -> bool:
        parts = (self.table, self.values, *(self.factors or []))
        return all(each.isfinite().all() for each in parts if each is not None)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.evidence))

    @property
    def field(self) -> Field:
        terms: list[Term] = [] if self.table is None else [Tucker(self.table, [None] * self.table.ndim)]
        if self.factors:
            terms.append(Factors(self.factors))
        if self.keys is not None and self.values is not None:
            terms.append(Spikes(self.shape, self.keys, self.values))
        return Field([Renumbered(Field(terms), self.places)] if self.places else terms)

    def has_evidence(self, side: int) -> Tensor:
        """(n,)"""
        return self.evidence[side][self.places[side]] if self.places else self.evidence[side]

    def scores(self, cells: Tensor) -> Tensor:
        """(m,) in double precision, so that a cell's score does not depend on which others are scored."""
        if self.places:
            return replace(self, places=None).scores(renumbered(cells, self.places))
        rest = replace(self, factors=None).field
        scores = rest.at(cells).double() if rest.terms else torch.zeros(cells.shape[1], dtype=torch.float64)
        if self.factors:
            step = max(1, chunk_cells(cells.device, GATHERED_CELLS) // self.factors[0].shape[1])
            for some, out in zip(cells.split(step, 1), scores.split(step), strict=True):
                rows = (each[index].double() for each, index in zip(self.factors, some, strict=True))
                out += reduce(torch.mul, rows).sum(1)
        return scores

    def vectors(self, side: int) -> Tensor:
        """(n, d) the side's factors, or U√Σ of the table's leading singular directions."""
        if self.places:
            return replace(self, places=None).vectors(side)[self.places[side]]
        if self.table is None:
            return self.factors[side] if self.factors else torch.zeros(self.shape[side], 0)
        rows = self.table.movedim(side, 0).flatten(1)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            basis, values, _ = torch.svd_lowrank(rows, min(VECTOR_WIDTH, *rows.shape), niter=4)
        return basis * values.sqrt()


def _factors(terms: list[Term]) -> list[list[Tensor]]:
    """Factors as they are, and cores of two sides as one pair of factors for each basis."""
    found = [list(term.factors) for term in terms if isinstance(term, Factors)]
    by_basis: dict[tuple[int, int], list[Tensor]] = {}
    for term in terms:
        if isinstance(term, Tucker):
            side = 1 if term.bases[0] is None else 0
            basis, other, core = term.bases[side], term.bases[1 - side], term.core.movedim(side, 1)
            assert basis is not None
            pair = by_basis.setdefault((side, id(basis)), [basis, basis.new_zeros(())])
            pair[1] = pair[1] + (core if other is None else other @ core)
    return found + [pair[::-1] if side else pair for (side, _), pair in by_basis.items()]
