"""A set of links, with whatever is known about each."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal

import numpy as np

# What fits in the key of a triple.
MAX_ENTITIES, MAX_RELATIONS = 2**24, 2**15


@dataclass(frozen=True, eq=False)
class Links:
    """Links between the nodes of one graph, sorted by their keys. Only triples may be self-loops.

    An undirected link is stored once, with source < target. A key stands once, except that a link has a
    row for each time and each group in which it was seen, so that a split can leave some of them out.
    All columns but the first are (m,), or None where the data has no such thing.

    Attributes:
        pairs: (m, 2) int64 node indices; (m, k) in a table of k sides.
        weight: float32, all positive.
        time: float64 for plain numbers such as years, or datetime64[us].
        relation: int64 indices into the graph's relations.
        group: int64, for links between the members of groups.
        label: float64 ratings, or 0 and 1, which are to be predicted in place of the links themselves.
    """

    pairs: np.ndarray
    weight: np.ndarray | None = None
    time: np.ndarray | None = None
    relation: np.ndarray | None = None
    group: np.ndarray | None = None
    label: np.ndarray | None = None

    @staticmethod
    def of(tuples: np.ndarray) -> Links:
        """From (m, 2) pairs or (m, 3) triples, in their order."""
        return Links(tuples[:, :2], relation=tuples[:, 2] if tuples.shape[1] > 2 else None)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, rows: np.ndarray | slice) -> Links:
        return Links(**{name: column[rows] for name, column in self._columns().items()})

    def _columns(self) -> dict[str, np.ndarray]:
        return {it.name: column for it in fields(self) if (column := getattr(self, it.name)) is not None}

    @property
    def tuples(self) -> np.ndarray:
        """(m, k) as scorers take links: the node at each end, and then any relation."""
        return self.pairs if self.relation is None else np.column_stack([self.pairs, self.relation])

    @property
    def keys(self) -> np.ndarray:
        """(m,) one value per link, which sorts by source, then target, then relation."""
        if self.relation is None:
            return row_keys(self.pairs)
        return (self.pairs[:, 0] * MAX_ENTITIES + self.pairs[:, 1]) * MAX_RELATIONS + self.relation

    def without(self, other: Links) -> Links:
        return self[~is_among(self.keys, other.keys)]

    def merged(self) -> Links:
        """Each link once."""
        return self if self.time is None and self.group is None else Links.union([self])

    @cached_property
    def feedback(self) -> Literal["positives", "binary", "ratings"]:
        if self.label is None:
            return "positives"
        return "binary" if np.isin(self.label, (0, 1)).all() else "ratings"

    def are_positive(self, train: Links) -> np.ndarray:
        """(m,) A labelled row counts as a link if its label is above the mean of those in `train`."""
        if self.label is None or train.label is None:
            return np.ones(len(self), bool)
        return self.label > train.label.mean()

    @cached_property
    def graded(self) -> bool:
        """Whether the links differ in weight."""
        return self.weight is not None and bool(np.ptp(self.weight))

    def percentiles(self, train: Links) -> np.ndarray:
        """(m,) where the weights stand among those of `train`, above 0 and below 1; all 1 if it has none."""
        if self.weight is None or train.weight is None or not train.graded:
            return np.ones(len(self))
        weights = np.sort(train.weight)
        below, not_above = (np.searchsorted(weights, self.weight, side) for side in ("left", "right"))
        return (below + not_above + 1) / (2 * len(weights) + 2)

    @staticmethod
    def concatenate(parts: Sequence[Links]) -> Links:
        """The rows of `parts`, in order of key and time."""
        links = _stacked(parts)
        return links[np.lexsort([*([] if links.time is None else [links.time]), links.keys])]

    @staticmethod
    def union(parts: Sequence[Links]) -> Links:
        """Each link of `parts` once: weights added up, labels averaged, and times and groups dropped."""
        rows = _stacked([replace(part, time=None, group=None) for part in parts])
        _, first, link = np.unique(rows.keys, return_index=True, return_inverse=True)
        return replace(
            rows[first],
            weight=None if rows.weight is None else np.bincount(link, rows.weight).astype(np.float32),
            label=None if rows.label is None else np.bincount(link, rows.label) / np.bincount(link),
        )


def _stacked(parts: Sequence[Links]) -> Links:
    """With the columns that all parts have. If any has weights, a link without one weighs 1."""
    columns = [part._columns() for part in parts]
    for each in columns if any("weight" in it for it in columns) else ():
        each.setdefault("weight", np.ones(len(each["pairs"]), np.float32))
    names = [name for name in columns[0] if all(name in each for each in columns)]
    return Links(**{name: np.concatenate([each[name] for each in columns]) for name in names})


def row_keys(rows: np.ndarray) -> np.ndarray:
    """(m, k) int64 indices → (m,) values that are equal, and sort, as the rows do."""
    if rows.shape[1] > 2:
        return rows.astype(">u4", order="C").view(f"S{4 * rows.shape[1]}")[:, 0]
    return rows[:, 0] << 32 | rows[:, 1] if rows.shape[1] == 2 else rows[:, 0]


def is_among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin` by sorting. NumPy's own hashes the values, which takes seconds for each million."""
    if not (len(keys) and len(others)):
        return np.zeros(len(keys), bool)
    others = np.sort(others)
    return others[np.searchsorted(others, keys).clip(max=len(others) - 1)] == keys
