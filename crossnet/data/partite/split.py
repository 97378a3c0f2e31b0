"""Holding out cells, or whole vertices: for the test, and inside the training cells for validation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from crossnet.bounds import PartialShare, Seed
from crossnet.data.partite.study import Cells, Partite
from crossnet.errors import CrossnetError

STEADY_LINKS = 1000  # validation takes folds until they hold this many links
FOLD_CELLS = 15_000_000  # or until their tables have this many cells in all
NEW_SIDES = {None: [], "rows": [0], "columns": [-1], "both": [0, -1]}


@dataclass(frozen=True)
class CellSplitSettings:
    """See conf/kind/bipartite.yaml."""

    seed: Seed = 0
    valid: PartialShare = 0.1
    test: PartialShare = 0.1
    folds: Annotated[int, Ge(2)] | None = None
    new: Literal["rows", "columns", "both"] | None = None


@dataclass(frozen=True, eq=False)
class Fold:
    """Cells to fit, and cells to find.

    Attributes:
        known: the cells that are no rivals in a ranking.
        candidates: (c,) the only vertices of the last side that are ranked; None for all.
    """

    train: Cells
    held: Cells
    known: Cells
    candidates: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Round:
    """Settings are chosen on the `valid` folds, fitted to `train`, and judged on `test`."""

    train: Cells
    valid: list[Fold]
    test: Fold | None


def split_cells(data: Partite, settings: CellSplitSettings) -> list[Round]:
    """One round, or one for each fold of a cross-validation."""
    random = np.random.default_rng(settings.seed)
    tests: list[Fold | None] = [None]
    if data.own_split and settings.folds:
        raise CrossnetError("split.folds: this data has its own split; put all cells in links.csv")
    if data.valid and not data.valid.above(data.cells.threshold).any():
        raise CrossnetError(f"{data.name}: no cell of valid counts as a link, so it can choose no settings")
    if data.test and not data.test.links():
        raise CrossnetError(f"{data.name}: no cell of test is a link that the other tables lack")
    if data.test:
        tests = [Fold(data.cells, data.test, data.known())]
    elif not data.own_split and (settings.folds or settings.test):
        share = 1 / settings.folds if settings.folds else settings.test
        tests = [*_folds(data.cells, share, settings.folds or 1, settings, data.one_set, random)]
        if len(tests) < (settings.folds or 1):
            raise CrossnetError(
                f"{data.name}: too few links to hold some out and still train; add links, or lower "
                + ("split.folds" if settings.folds else "split.test, which may be 0")
            )
    rounds = []
    for test in tests:
        train, valid = data.cells if test is None else test.train, []
        if data.valid:
            valid = [Fold(train, data.valid, Cells.union([train, data.valid]))]
        elif settings.valid:
            needed = math.ceil(STEADY_LINKS / max(1, settings.valid * train.above(train.threshold).sum()))
            size = math.prod(int(each.sum()) for each in data.described(train))
            count = max(1, min(needed, int(1 / settings.valid), 10, FOLD_CELLS // size))
            valid = _folds(train, settings.valid, count, settings, data.one_set, random)
        rounds.append(Round(train, valid, test))
    return rounds


def _folds(
    cells: Cells,
    share: float,
    count: int,
    settings: CellSplitSettings,
    one_set: bool,
    random: np.random.Generator,
) -> list[Fold]:
    """Up to `count` folds that each hold out another `share`. One without links on both sides is dropped."""
    index = cells.index
    # A pair and its reverse go together, or one would give the other away.
    pairs = np.ravel_multi_index(tuple(np.sort(index).T), cells.shape) if one_set else cells.keys
    units = [index[:, side] for side in NEW_SIDES[settings.new]] or [pairs]
    places = []
    for unit in units:
        distinct, member = np.unique(unit, return_inverse=True)
        places.append(((random.permutation(len(distinct)) + 0.5) / len(distinct))[member])
    folds = []
    for number in range(count):
        out = np.array(places) // share == number
        train, held = cells[~out.any(axis=0)], cells[out.all(axis=0)]
        if one_set and settings.new:
            train = train.without(held.reversed())
        candidates = np.unique(index[out[-1], -1]) if settings.new in ("columns", "both") else None
        if train and train.above(train.threshold).any() and held.above(train.threshold).any():
            folds.append(Fold(train, held, cells, candidates))
    return folds
