"""The dates at which a back-test cuts the data: each starts a test period of one horizon."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from crossnet.data.clock import DAYS, Horizon, as_numbers, as_text
from crossnet.data.splitters import SplitSettings
from crossnet.data.study import Study
from crossnet.data.timeline import choose_dates, choose_horizon, parse_time
from crossnet.errors import CrossnetError

PERIODS = 3


@dataclass(frozen=True)
class Cuts:
    """Values for `split.test_from`, in order, and for `split.horizon`."""

    dates: list[str]
    horizon: float | str


def choose_cuts(study: Study, settings: SplitSettings, cuts: Sequence[Any] | None, periods: int) -> Cuts:
    """The user's `cuts`; or else those of the last `periods`, the latest being the test of a usual run."""
    times = _times(study, settings)
    if cuts is None:
        horizon = _usual_horizon(study, settings) if settings.horizon is None else settings.horizon
        dates = _last_periods(study, replace(settings, horizon=horizon), periods, times.min())
        return Cuts(list(map(as_text, dates)), horizon)
    dates = sorted(cut_time(cut, times.dtype.kind == "M") for cut in cuts)
    for date in dates:
        if not times.min() < date <= times.max():
            raise CrossnetError(
                f"cuts: {as_text(date)} is outside the data, which runs from {as_text(times.min())} to "
                f"{as_text(times.max())}; a cut needs links before it, and links from it on"
            )
    if twice := [one for one, other in pairwise(dates) if one == other]:
        raise CrossnetError(f"cuts: {as_text(twice[0])} is given twice")
    if settings.horizon is not None:
        horizon = settings.horizon
    else:
        only = replace(settings, test_from=as_text(dates[0]))
        horizon = _shortest_gap(dates) if dates[1:] else _usual_horizon(study, only)
    if pair := overlap(dates, horizon):
        raise CrossnetError(
            f"cuts: the test periods from {as_text(pair[0])} and {as_text(pair[1])} overlap with "
            f"split.horizon={horizon}; space the cuts out, or shorten the horizon"
        )
    return Cuts(list(map(as_text, dates)), horizon)


def cut_time(cut: Any, dated: bool) -> Any:
    """A cut, read as `split.test_from` is."""
    return parse_time("cuts", str(cut), np.dtype("datetime64[us]" if dated else np.float64))


def overlap(dates: Sequence[Any], horizon: float | str) -> tuple[Any, Any] | None:
    """The first two of the sorted `dates` whose test periods overlap, which would count links twice."""
    period = Horizon.of(horizon, isinstance(dates[0], np.datetime64))
    for one, other in pairwise(dates):
        stop, start = as_numbers(np.array([period.after(one), other]))
        if stop - start > 1e-6 * period.length:  # more than rounding
            return one, other
    return None


def _times(study: Study, settings: SplitSettings) -> np.ndarray:
    timed = [graph for graph in study.graphs.values() if graph.links.time is not None]
    if not timed:
        raise CrossnetError(f"a back-test needs links with a time column, and {study.name} has none")
    if all(graph.own_split for graph in timed):
        raise CrossnetError("a back-test cuts the links itself; put them in one table, not in train and test")
    for key, value in {"valid_from": settings.valid_from, "test_from": settings.test_from}.items():
        if value is not None:
            raise CrossnetError(f"split.{key} differs for each period of a back-test; give cuts=[…] instead")
    if not (settings.by_time and settings.test):
        raise CrossnetError(
            "a back-test tests by time; leave out split.by, split.folds, split.new, split.test"
        )
    choose_dates(study, replace(settings, horizon=None, valid=0), [])  # refuses times that do not go together
    return np.concatenate([graph.links.time for graph in timed if not graph.own_split])


def _last_periods(study: Study, settings: SplitSettings, periods: int, first: Any) -> list[Any]:
    last = choose_dates(study, settings, [])
    assert last is not None
    dates, horizon = [last.test], Horizon.of(settings.horizon, isinstance(first, np.datetime64))
    while len(dates) < periods:
        if (earlier := horizon.after(dates[-1], -1)) <= first:
            raise CrossnetError(
                f"periods: {periods} periods of {horizon} leave no links to train on; "
                f"set periods={len(dates)}, or a shorter split.horizon"
            )
        dates.append(earlier)
    return dates[::-1]


def _usual_horizon(study: Study, settings: SplitSettings) -> float | str:
    """That of one run with these settings."""
    horizon = choose_horizon(study, settings, choose_dates(study, settings, []), [])
    if horizon is None:
        raise CrossnetError("the links have too few different times for a back-test")
    return _as_months(horizon.length) or horizon.length if horizon.dated else horizon.length


def _shortest_gap(dates: Sequence[Any]) -> float | str:
    gap = float(np.diff(as_numbers(np.array(dates))).min())
    months = _as_months(gap) if isinstance(dates[0], np.datetime64) else None
    return months if months and not overlap(dates, months) else gap


def _as_months(days: float) -> str | None:
    """Whole months follow the calendar, so that periods of monthly or yearly data hold as many dates each."""
    months = round(days / DAYS["month"])
    return f"{months} months" if months and abs(days - months * DAYS["month"]) < 3 else None
