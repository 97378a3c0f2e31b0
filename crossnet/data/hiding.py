"""Hiding links so that those which stay give none of them away: for a split, and for training examples."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from crossnet.data.study import Links, pair_keys
from crossnet.data.timeline import first_seen

FOLDS = 10
WINDOWS = 5  # folds by time go no further back, since the graphs were too different then


@dataclass(frozen=True, eq=False)
class Fold:
    """The links that are shown, and those that are hidden; each once."""

    shown: Links
    hidden: Links


def units(links: Links) -> np.ndarray:
    """(m,) numbers from 0, equal for rows that are hidden together.

    Those are the rows of one group or, without groups, all that join the same two nodes: a link in the other
    direction, or under another relation, is often the same fact.
    """
    keys = pair_keys(np.sort(links.pairs)) if links.group is None else links.group
    return np.unique(keys, return_inverse=True)[1]


def new_in(links: Links, rows: np.ndarray, earlier: np.ndarray) -> Links:
    """The links in the (m,) chosen `rows`, less those that stand in the (m,) `earlier` rows too."""
    chosen = Links.union([links[rows]])
    return chosen[~np.isin(chosen.keys, links.keys[earlier])]


def training_folds(
    histories: Mapping[str, Links], directed: Mapping[str, bool], random: np.random.Generator
) -> Iterator[dict[str, Fold]]:
    """Each graph's training links with one tenth after another hidden, as its split hides test links.

    Rows with times are hidden from a date on, the latest first, and at the same dates in all graphs.
    """
    numbers = {name: _fold_numbers(rows, directed[name], random) for name, rows in histories.items()}
    dates = _dates([rows for rows in histories.values() if rows.time is not None])
    for number in range(len(dates) or FOLDS):
        folds = {}
        for name, rows in histories.items():
            options = [(numbers[name] != number, numbers[name] == number)]
            if rows.time is not None and len(dates):
                shown = rows.time < dates[number]
                options.insert(0, (shown, ~shown & (rows.time < dates[number - 1]) if number else ~shown))
            # Where the date does not divide a graph, its fold is random; a lone unit is never hidden.
            everything = np.ones(len(rows), bool)
            shown, hidden = next(
                (it for it in options if it[0].any() and it[1].any()), (everything, ~everything)
            )
            folds[name] = Fold(Links.union([rows[shown]]), new_in(rows, hidden, shown))
        yield folds


def _fold_numbers(rows: Links, directed: bool, random: np.random.Generator) -> np.ndarray:
    unit = units(rows)
    numbers = (random.permutation(unit.max() + 1) % FOLDS)[unit]
    if directed:
        # Were every pair hidden whole, the model would learn that a link is never returned.
        link = np.unique(rows.keys, return_inverse=True)[1]
        apart = (random.random(unit.max() + 1) < 0.5)[unit]
        numbers = np.where(apart, (random.permutation(link.max() + 1) % FOLDS)[link], numbers)
    return numbers


def _dates(histories: list[Links]) -> np.ndarray:
    """When the last tenth of the links began, the tenth before it, and so on; never the very first date."""
    if not histories:
        return np.empty(0)
    times = np.sort(np.concatenate([first_seen(rows) for rows in histories]))
    dates = np.unique(times[len(times) * (FOLDS - 1 - np.arange(WINDOWS)) // FOLDS])[::-1]
    return dates[dates > times[0]]
