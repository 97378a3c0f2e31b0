"""Bipartite data without the vertices of which training knows nothing.

Their number would otherwise move every score, through the size of the table. One stranger on each side
stands for them all.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from crossnet.data.partite.split import Fold, Round
from crossnet.data.partite.study import Cells, Partite, Side


class Narrowed:
    """Attributes: places, for each side (n,) the new number of each vertex. The stranger is the last."""

    def __init__(self, data: Partite, train: Cells) -> None:
        self.kept = data.described(train, data.valid)
        self.places = [np.where(kept, kept.cumsum() - 1, kept.sum()) for kept in self.kept]
        sides = tuple(map(_side, data.sides, map(np.flatnonzero, self.kept)))
        self.shape = tuple(side.size for side in sides)
        valid, test = (part and self.cells(part) for part in (data.valid, data.test))
        self.data = replace(data, sides=sides, cells=self.cells(data.cells), valid=valid, test=test)

    def cells(self, cells: Cells) -> Cells:
        """Those among the vertices that are kept, renumbered."""
        cells = cells[
            np.all([kept[each] for kept, each in zip(self.kept, cells.index.T, strict=True)], axis=0)
        ]
        index = tuple(places[each] for places, each in zip(self.places, cells.index.T, strict=True))
        return replace(cells, shape=self.shape, keys=np.ravel_multi_index(index, self.shape))

    def round(self, whole: Round) -> Round:
        """Its training cells and validation folds."""
        return Round(self.cells(whole.train), list(map(self._fold, whole.valid)), None)

    def _fold(self, fold: Fold) -> Fold:
        candidates = None if fold.candidates is None else self.places[-1][fold.candidates]
        return Fold(self.cells(fold.train), self.cells(fold.held), self.cells(fold.known), candidates)


def _side(side: Side, kept: np.ndarray) -> Side:
    def part(graph: csr_array | None) -> csr_array | None:
        if graph is not None:
            graph = graph[kept][:, kept]
            graph.resize(len(kept) + 1, len(kept) + 1)
        return graph

    return Side(side.name, np.append(side.nodes[kept], ""), None, part(side.edges), part(side.similarity))
