"""What every source of bipartite data becomes: sides, and the cells between them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from crossnet.data.build import note
from crossnet.data.matrices import both_ways
from crossnet.errors import CrossnetError

Labels = Literal["positives", "binary", "ratings"]
TWO_SIDES = ("left", "right")
LINKS = "links"  # what metrics call the cells, in the place of a graph's name


@dataclass(frozen=True, eq=False)
class Side:
    """One set of vertices.

    Attributes:
        nodes, names: as in a Graph.
        edges: (n, n) symmetric weights of the side's own links, or None.
        similarity: (n, n) symmetric, from a table or from features; or None.
    """

    name: str
    nodes: np.ndarray
    names: np.ndarray | None = None
    edges: csr_array | None = None
    similarity: csr_array | None = None

    @property
    def size(self) -> int:
        return len(self.nodes)


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells of a table with one axis for each side, each once and in order.

    Attributes:
        keys: (m,) their places in the flattened table.
        value: (m,) float64 labels or ratings, or None for positives only.
        implicit: a value is only the strength of a link, and one of 0 or less marks a known non-link.
    """

    shape: tuple[int, ...]
    keys: np.ndarray
    value: np.ndarray | None = None
    implicit: bool = False

    @staticmethod
    def of(shape: Sequence[int], index: np.ndarray, value: np.ndarray | None = None) -> Cells:
        """From (m, k) vertices in any order. The first of repeated cells stands."""
        if math.prod(shape) >= 2**63:
            sizes = " × ".join(f"{size:,}" for size in shape)
            raise CrossnetError(f"sides of {sizes} vertices have over 2^63 cells, which is the limit")
        keys, first = np.unique(np.ravel_multi_index(tuple(index.T), shape), return_index=True)
        return Cells(tuple(shape), keys, None if value is None else value[first].astype(np.float64))

    @staticmethod
    def union(parts: Sequence[Cells]) -> Cells:
        keys, first = np.unique(np.concatenate([part.keys for part in parts]), return_index=True)
        if all(part.value is None for part in parts):
            return Cells(parts[0].shape, keys)
        values = np.concatenate([np.ones(len(part)) if part.value is None else part.value for part in parts])
        return Cells(parts[0].shape, keys, values[first], any(part.implicit for part in parts))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray | slice) -> Cells:
        return replace(self, keys=self.keys[rows], value=None if self.value is None else self.value[rows])

    def without(self, other: Cells) -> Cells:
        return self[~np.isin(self.keys, other.keys)]

    def reversed(self) -> Cells:
        """In one set, the same pairs the other way round."""
        return Cells.of(self.shape, self.index[:, ::-1])

    def links(self) -> Cells:
        """The cells that a model fits: all but the known non-links of implicit feedback."""
        return self[self.above(0)] if self.implicit else self

    @property
    def index(self) -> np.ndarray:
        """(m, k) each cell's vertex on each side."""
        return np.column_stack(np.unravel_index(self.keys, self.shape))

    @property
    def labels(self) -> Labels:
        if self.value is None or self.implicit:
            return "positives"
        return "binary" if np.isin(self.value, (0, 1)).all() else "ratings"

    @property
    def graded(self) -> bool:
        """Whether these are links of different strengths."""
        return self.implicit and len(np.unique(np.asarray(self.links().value))) > 1

    def percentiles(self, cells: Cells) -> np.ndarray:
        """(m,) where the values of `cells` stand among those of these links, above 0 and below 1."""
        if not self.graded or cells.value is None:
            return np.ones(len(cells))
        values = np.sort(np.asarray(self.links().value))
        below, not_above = (np.searchsorted(values, cells.value, side) for side in ("left", "right"))
        return (below + not_above + 1) / (2 * len(values) + 2)

    @property
    def threshold(self) -> float:
        """A cell counts as a link if its value is above this: of ratings, or of 0 and 1, their mean."""
        return 0.0 if self.value is None or self.implicit else float(self.value.mean())

    def above(self, threshold: float) -> np.ndarray:
        return np.ones(len(self), bool) if self.value is None else self.value > threshold

    def seen(self, side: int) -> np.ndarray:
        """(n,) whether each vertex of a side has a cell."""
        return np.bincount(self.index[:, side], minlength=self.shape[side]) > 0

    def along(self, side: int, fixed: np.ndarray) -> csr_array:
        """(q, n) the cells that complete each of (q, k − 1) `fixed` vertices of the other sides."""
        index, others = self.index, np.delete(self.shape, side)
        asked, row = np.unique(np.ravel_multi_index(tuple(fixed.T), others), return_inverse=True)
        keys = np.ravel_multi_index(tuple(np.delete(index, side, axis=1).T), others)
        wanted = np.isin(keys, asked)
        cells = np.searchsorted(asked, keys[wanted]), index[wanted, side]
        return csr_array((np.ones(len(cells[0]), np.float32), cells), (len(asked), self.shape[side]))[row]


@dataclass(frozen=True, eq=False)
class Partite:
    """The counterpart of a Study.

    Attributes:
        cells: every cell or, with `own_split`, the training cells.
        one_set: the two sides are the same vertices, in the same order.
    """

    name: str
    sides: tuple[Side, ...]
    cells: Cells
    own_split: bool = False
    valid: Cells | None = None
    test: Cells | None = None
    one_set: bool = False
    notes: list[str] = field(default_factory=list)

    def known(self) -> Cells:
        return Cells.union([self.cells, *(part for part in (self.valid, self.test) if part)])

    def graphs(self, train: Cells) -> list[csr_array]:
        """Each side's own graph. In one set, it has no edge for a known cell outside `train`."""
        graphs = []
        for side in self.sides:
            edges = side.edges
            if edges is not None and self.one_set:
                edges = edges - edges * both_ways(self.known().without(train).index, side.size)
            parts = [part for part in (edges, side.similarity) if part is not None and part.count_nonzero()]
            graphs.append(sum((part / part.sum() for part in parts), csr_array((side.size, side.size))))
        return graphs

    def described(self, train: Cells, valid: Cells | None = None) -> list[np.ndarray]:
        """For each side, (n,) whether a vertex has one of these cells, or an entry in the side's graph."""
        cells = Cells.union([train, valid]) if valid else train
        found = [cells.seen(side) | (graph.sum(1) > 0) for side, graph in enumerate(self.graphs(train))]
        return [found[0] | found[1]] * 2 if self.one_set else found

    def never_suggested(self, known: Cells) -> Cells:
        """The `known` cells and, in one set, each vertex with itself."""
        size = self.sides[0].size
        own = np.arange(size if self.one_set else 0) * (size + 1)
        return Cells(known.shape, np.union1d(known.keys, own))


def make_partite(
    name: str, sides: Sequence[Side], parts: dict[str, Cells], one_set: bool, notes: list[str]
) -> Partite:
    """From the cells under "links" or, for a split of their own, "train", "valid" and "test"."""
    clean: dict[str, Cells] = {}
    for part, cells in parts.items():
        if one_set:
            own = np.equal(*cells.index.T)
            note(notes, part, "self-pairs left out", own.sum())
            cells = cells[~own]
        for earlier, taken in clean.items():
            before, cells = len(cells), cells.without(taken)
            note(notes, part, f"cells that are also in {earlier}, left out", before - len(cells))
        if one_set and "train" in clean:
            mirrored = len(cells) - len(cells.without(clean["train"].reversed()))
            note(notes, part, "cells whose reverse is in train, which makes them easy", mirrored)
        if not cells:
            raise CrossnetError(f"{name}: no {part} cell is left; each is a self-pair or in an earlier table")
        clean[part] = cells
    main, valid, test = next(iter(clean.values())), clean.get("valid"), clean.get("test")
    return Partite(name, tuple(sides), main, "train" in parts, valid, test, one_set, notes)
