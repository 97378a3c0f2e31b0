"""What was read of bipartite data, in figures."""

import pandas as pd

from crossnet.data.inspection import Inspection
from crossnet.data.partite.split import CellSplitSettings, split_cells
from crossnet.data.partite.study import Partite
from crossnet.errors import CrossnetError

LABELS = {"positives": "positives only", "binary": "0 and 1", "ratings": "ratings"}


def inspect_cells(data: Partite, settings: CellSplitSettings) -> Inspection:
    known = data.known()
    sides = [
        {
            "side": side.name,
            "vertices": side.size,
            "without a cell": int((~known.seen(place)).sum()),
            "edges": 0 if side.edges is None else side.edges.nnz // 2,
            "similar pairs": 0 if side.similarity is None else side.similarity.nnz // 2,
        }
        for place, side in enumerate(data.sides)
    ]
    vertices = known[:1].index[0]
    first = " -- ".join(side.nodes[vertex] for side, vertex in zip(data.sides, vertices, strict=True))
    cells = {"labels": "strengths" if data.cells.graded else LABELS[data.cells.labels], "cells": len(known)}
    cells |= {"links": int(known.above(data.cells.threshold).sum()), "first cell": first}
    notes = list(data.notes)
    try:
        each, *_ = split_cells(data, settings)
        cells |= {"train": len(each.train), "test": len(each.test.held) if each.test else 0}
        cells["validation folds"] = len(each.valid)
    except CrossnetError as error:
        notes.append(f"cannot be split: {error}")
    return Inspection(data.name, pd.DataFrame(sides), pd.DataFrame([cells]), notes)
