"""Hiding training links as the split hides test links, so that a model can learn to find them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from crossnet.data.clock import as_numbers, last_time, tick
from crossnet.data.links import Links
from crossnet.data.split import Split
from crossnet.data.splitters import AtRandom, ByTime, Fold, first_seen

FOLDS = 10
FIRST_LINKS, LEAST_FIRST = 2000, 0.01  # the first fold is kept from an embedding, so it is small if it can be
WINDOWS = 6
OVERLAP = 2  # windows start this many to a horizon
LEAST_SHOWN = 0.1  # of the links; before that, the graphs were too different


@dataclass(frozen=True)
class Windows:
    """Periods at the end of the training links, the latest first.

    Attributes:
        share: their length as a share of the horizon, which is below 1 if the history is short.
        ages: how many horizons before the end each starts.
    """

    bounds: list[tuple[float, float]]
    share: float
    ages: list[float]

    @staticmethod
    def of(split: Split) -> Windows | None:
        histories = [each.history for each in split.graphs.values() if each.history.time is not None]
        if not (histories and split.horizon):
            return None
        times = np.concatenate([as_numbers(each.time) for each in histories])  # type: ignore[arg-type]
        if len(times := np.unique(times[times <= last_time(times)])) < 2:
            return None
        firsts, step = np.concatenate([as_numbers(first_seen(each)) for each in histories]), tick(times)
        earliest, middle = np.maximum(times[1], np.quantile(firsts, [LEAST_SHOWN, 0.5], method="higher"))
        end = times[-1] + step
        length = max(step, min(split.horizon.length, end - middle))
        # A window starts at one of the times. Half a step of slack absorbs months of unequal length.
        wanted = end - length - np.arange(WINDOWS) * max(step, length / OVERLAP) - step / 2
        starts = np.unique(times[np.searchsorted(times, wanted[wanted > earliest - step]).clip(1)])[::-1]
        bounds, horizon = [(it, it + length - step / 2) for it in starts.tolist()], split.horizon.length
        return Windows(bounds, length / horizon, ((end - starts) / horizon).tolist())


def training_folds(
    split: Split, windows: Windows | None, random: np.random.Generator
) -> Iterator[dict[str, Fold]]:
    """Each graph's training links, with one window after another hidden or, without times, one tenth.

    A lone unit is never hidden.
    """
    folds = {}
    for name, each in split.graphs.items():
        rows = each.history
        if windows and rows.time is not None:
            folds[name] = ByTime(windows.bounds).folds(replace(rows, time=as_numbers(rows.time)), random)
        else:
            # Were every pair hidden whole, the model would learn that a link is never returned.
            drawn = AtRandom(shares_of(each.train), apart=0.5 * each.graph.directed).folds(rows, random)
            folds[name] = map(_unless_empty, drawn, [Fold(rows, rows[:0])] * FOLDS, strict=True)
    for _ in range(len(windows.bounds) if windows else FOLDS):
        yield {name: next(each) for name, each in folds.items()}


def shares_of(train: Links) -> list[float]:
    """Those that the folds hide, without times."""
    return [min(1 / FOLDS, max(LEAST_FIRST, FIRST_LINKS / len(train))), *[1 / FOLDS] * (FOLDS - 1)]


def _unless_empty(fold: Fold, whole: Fold) -> Fold:
    return fold if fold.shown and fold.hidden else whole
