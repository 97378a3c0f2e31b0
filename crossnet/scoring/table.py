"""Scoring the entries of a table, as the solvers for product graphs leave them."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from crossnet.ops.memory import chunk_cells
from crossnet.ops.ranking import ScoreRows
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.terms import Factors, Field, Spikes, Term, Tucker

VECTOR_WIDTH = 64
GATHERED = 2**20  # numbers of one side's factors at a time


@dataclass(frozen=True, eq=False)
class TableScorer(Scorer):
    """Attributes:
    places: (n,) where each node of the graph stands along its axis of the field. Several may share a place.
    sides: for each side, (c,) its nodes.
    evidence: for each side and place, whether the fit saw a link or a neighbour there.
    """

    field: Field
    places: np.ndarray
    sides: list[np.ndarray]
    evidence: list[Tensor]

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        index = self._index(links.T)
        return sum(_precisely(term, index) for term in self.field.terms).cpu().numpy()  # type: ignore[union-attr]

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        columns, whole = (
            self._index(among),
            np.array_equal(self.places[among], np.arange(len(self.evidence[end]))),
        )

        def rows(queries: np.ndarray) -> Tensor:
            scores = self.field.rows(end, self._index(np.delete(queries, end, axis=1).T))
            return scores if whole else scores.index_select(1, columns)

        return rows

    def has_evidence(self, end: int) -> np.ndarray:
        found, nodes = np.zeros(len(self.places), bool), self.sides[end]
        found[nodes] = self.evidence[end].cpu().numpy()[self.places[nodes]]
        return found

    def embed(self, end: int, nodes: np.ndarray | slice) -> Tensor:
        """The side's factors, or U√Σ of the table's leading singular directions."""
        first, places = self.field.terms[0], self._index(nodes)
        if not isinstance(first, Tucker):
            return first.factors[end][places] if isinstance(first, Factors) else torch.zeros(len(places), 0)
        rows = first.core.movedim(end, 0).flatten(1)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            basis, values, _ = torch.svd_lowrank(rows, min(VECTOR_WIDTH, *rows.shape), niter=4)
        return (basis * values.sqrt())[places]

    @property
    def finite(self) -> bool:
        parts = (it.factors if isinstance(it, Factors) else vars(it).values() for it in self.field.terms)
        return all(each.isfinite().all() for part in parts for each in part if isinstance(each, Tensor))

    def compact(self) -> TableScorer:
        """As the whole table, where that is smaller; or else as factors, and spikes on top of them."""
        shape, device = tuple(map(len, self.evidence)), self.evidence[0].device
        spikes = [term for term in self.field.terms if isinstance(term, Spikes)]
        rest = [term for term in self.field.terms if not isinstance(term, Spikes)]
        cores = [term.core for term in rest if isinstance(term, Tucker)]
        width = sum(min(core.shape) for core in cores)
        width += sum(term.factors[0].shape[1] for term in rest if isinstance(term, Factors))
        if width * sum(shape) >= math.prod(shape) or (cores and len(shape) > 2):
            fixed = torch.cartesian_prod(*(torch.arange(size, device=device) for size in shape[:-1]))
            table = self.field.rows(len(shape) - 1, fixed.view(len(fixed), -1).T)
            return replace(self, field=Field([Tucker(table.reshape(shape), [None] * len(shape))]))
        terms: list[Term] = []
        if rest:
            terms.append(Factors([torch.cat(parts, dim=1) for parts in zip(*_factors(rest), strict=True)]))
        if spikes:
            keys, places = torch.cat([term.keys for term in spikes]).unique(return_inverse=True)
            values = torch.cat([term.values for term in spikes])
            terms.append(Spikes(shape, keys, values.new_zeros(len(keys)).index_add_(0, places, values)))
        return replace(self, field=Field(terms))

    def _index(self, nodes: np.ndarray | slice) -> Tensor:
        return torch.tensor(np.ascontiguousarray(self.places[nodes]), device=self.evidence[0].device)


def _precisely(term: Term, index: Tensor) -> Tensor:
    """(m,) in double precision, so that an entry's score does not depend on which others are scored."""
    if not isinstance(term, Factors):
        return term.at(index).double()
    step, scores = max(1, chunk_cells(index.device, GATHERED) // term.factors[0].shape[1]), []
    for some in index.split(step, 1):
        rows = (each[places].double() for each, places in zip(term.factors, some, strict=True))
        scores.append(reduce(torch.mul, rows).sum(1))
    return torch.cat(scores)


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
