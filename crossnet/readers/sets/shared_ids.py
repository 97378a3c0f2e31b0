"""Anchors between graphs whose source uses one id for one entity in all of them."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from crossnet.data.build import make_alignment
from crossnet.data.study import Alignment, Graph


def align_by_ids(graphs: Mapping[str, Graph]) -> list[Alignment]:
    """An alignment for each pair of graphs that have an id in common."""
    alignments = []
    for left, right in combinations(graphs.values(), 2):
        shared, *places = np.intersect1d(left.nodes, right.nodes, assume_unique=True, return_indices=True)
        if len(shared):
            alignments.append(make_alignment(left.name, right.name, np.column_stack(places)))
    return alignments
