"""Cutting all graphs at the same dates, so that nothing trains on the future."""

from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from crossnet.data.build import note
from crossnet.data.clock import Horizon, as_numbers, as_text, last_time, tick
from crossnet.data.links import Links
from crossnet.data.splitters import SplitSettings, first_seen
from crossnet.data.study import Graph, Study
from crossnet.errors import CrossnetError

DATES = "split.valid_from, split.test_from and split.horizon"
OVERLAP = 0.05  # of the training rows


@dataclass(frozen=True)
class Dates:
    """When validation and test begin, or None for a part that is not wanted; and when the test stops."""

    valid: Any
    test: Any
    stop: Any = None

    def window(self, part: str) -> tuple[Any, Any]:
        return (self.test, self.stop) if part == "test" else (self.valid, self.test)

    @staticmethod
    def for_shares(graphs: list[Links], valid: float, test: float) -> Dates | None:
        """The dates that come nearest to holding out these shares, or None if there are too few."""
        firsts = np.concatenate([first_seen(links) for links in graphs])
        times, counts = np.unique(firsts, return_counts=True)
        later = counts[::-1].cumsum()[::-1] / counts.sum()
        # Training keeps the first date, and validation needs one of its own before the test.
        first_test = 2 if valid else 1
        if len(times) < first_test + bool(test):
            return None
        at_test = first_test + np.abs(later[first_test:] - test).argmin() if test else len(times)
        tested = later[at_test] if test else 0
        at_valid = 1 + np.abs(later[1:at_test] - tested - valid).argmin() if valid else None
        return Dates(times[at_valid] if valid else None, times[at_test] if test else None)


def choose_dates(study: Study, settings: SplitSettings, notes: list[str]) -> Dates | None:
    """The dates for the graphs that have times and no split of their own, or None to split at random."""
    timed = [graph for graph in study.graphs.values() if graph.links.time is not None]
    given = any(it is not None for it in (settings.valid_from, settings.test_from, settings.horizon))
    other = "split.folds" if settings.folds else "split.new" if settings.new else None
    if other and (given or settings.by == "time"):
        raise CrossnetError(f"{other} ignores times, so it cannot go with a split by time")
    timeless = settings.by in ("random", "group") or other is not None
    if given and timeless:
        raise CrossnetError(f"{DATES} need a split by time, not split.by={settings.by}")
    if not timed and (given or settings.by == "time"):
        raise CrossnetError(f"split.by=time, {DATES} need links with a time column")
    to_cut = [graph for graph in timed if not graph.own_split]
    if not to_cut and (settings.valid_from is not None or settings.test_from is not None):
        raise CrossnetError("split.valid_from and test_from do not apply to graphs with their own split")
    if timeless or not timed:
        return None
    ignoring = "split.by=" + ("group" if study.has_groups else "random")
    if all(graph.own_split for graph in study.graphs.values()):
        _check_own_splits(timed, settings, ignoring, notes)
        return None

    if others := ", ".join(name for name, graph in study.graphs.items() if graph not in to_cut):
        if settings.by == "auto":
            raise CrossnetError(
                f"some links have times, but not every graph can be cut at the same dates (no times or its "
                f"own split: {others}), so training could see the future; set split.by=time to cut those "
                f"that can be, or {ignoring} to ignore times"
            )
        notes.append(f"not cut by time: {others}")
    if not to_cut:
        return None
    if len({first_seen(graph.links[:1]).dtype.kind == "M" for graph in to_cut}) > 1:
        raise CrossnetError("some graphs have dates as times and others plain numbers; use one kind in all")

    links = [graph.links for graph in to_cut]
    dates = _given(links, settings) if given else Dates.for_shares(links, settings.valid, settings.test)
    if dates is None and settings.by == "auto" and not np.ptp(np.concatenate(list(map(first_seen, links)))):
        return None  # one date for all links says nothing of their order
    if dates is None:
        raise CrossnetError(f"the links have too few different times to be split by time; set {ignoring}")
    if dates.valid is not None and settings.valid_from is None:
        dates = replace(dates, valid=_once_all_began(links, dates))
    for part, date in (("validation", dates.valid), ("test", dates.test)):
        if date is not None:
            until = f", and before {as_text(dates.stop)}" if part == "test" and dates.stop is not None else ""
            notes.append(f"split by time: {part} links are those first seen from {as_text(date)}{until}")
    return dates


def _once_all_began(graphs: list[Links], dates: Dates) -> Any:
    """The start of validation; or a later time, if that gives a young graph something to train on."""
    youngest = max(first_seen(links).min() for links in graphs)
    if youngest < dates.valid:
        return dates.valid
    times = np.sort(np.concatenate([first_seen(links) for links in graphs]))
    times = times[(times > youngest) & (dates.test is None or times < dates.test)]
    return times[len(times) // 2] if len(times) else dates.valid


def choose_horizon(
    study: Study, settings: SplitSettings, dates: Dates | None, notes: list[str]
) -> Horizon | None:
    """The user's; or else as long as the last period that is held out, or as the last tenth of the links."""
    graphs = [graph for graph in study.graphs.values() if graph.links.time is not None]
    graphs = [graph for graph in graphs if not graph.own_split] if dates else graphs
    if not graphs or not (dates or (settings.by_time and all(graph.own_split for graph in graphs))):
        return None
    kind = first_seen(graphs[0].links[:1]).dtype
    links = [graph.links for graph in graphs if first_seen(graph.links[:1]).dtype == kind]
    held = [  # the times in the user's own test files, and in the validation files
        [it.time for it in tables if it and it.time is not None and it.time.dtype == kind]
        for tables in ([graph.test for graph in graphs], [graph.valid for graph in graphs])
    ]
    times = as_numbers(np.concatenate([*(it.time for it in links), *held[0], *held[1]]))
    starts = [np.concatenate(each).min() for each in held if each]
    for each in (dates, Dates.for_shares(links, 0, SplitSettings.test)):
        starts += [it for it in (each.test, each.valid) if it is not None] if each else []
    end = (last := last_time(times)) + (step := tick(times[times <= last]))
    note(
        notes,
        "split by time",
        "links long after all others, which do not stretch the horizon",
        (times > last).sum(),
    )
    if not (periods := [end - it for it in as_numbers(np.array(starts, kind)) if it < end]):
        return None
    horizon = Horizon(float(periods[0]), kind.kind == "M")
    horizon = horizon if settings.horizon is None else Horizon.of(settings.horizon, horizon.dated)
    if not (dates or held[0]):  # the user's test files have no times
        return replace(horizon, tested=0.0)
    is_whole = (dates and dates.stop is not None) or abs(periods[0] - horizon.length) < step / 2
    return horizon if is_whole else replace(horizon, tested=float(periods[0]) / horizon.length)


def held_out_at_random(study: Study) -> list[str]:
    """The graphs whose own training file has many times after the start of a held-out file."""
    return [
        name
        for name, graph in study.graphs.items()
        if (times := graph.links.time) is not None
        if any(
            part
            and part.time is not None
            and part.time.dtype == times.dtype
            and (times > part.time.min()).mean() > OVERLAP
            for part in (graph.valid, graph.test)
        )
    ]


def _check_own_splits(graphs: list[Graph], settings: SplitSettings, ignoring: str, notes: list[str]) -> None:
    """One graph's training file must not reach into the period that another holds out."""
    for trained, tested in permutations(graphs, 2):
        starts = [part.time.min() for part in (tested.valid, tested.test) if part and part.time is not None]
        if not starts or trained.links.time is None or trained.links.time.max() <= min(starts):
            continue
        problem = f"the training links of {trained.name} run past the first held-out links of {tested.name}"
        if settings.by == "auto":
            advice = f"cut the files at one date, or set {ignoring} to ignore times"
            raise CrossnetError(f"{problem}, so training would see the future; {advice}")
        notes.append(problem)


def _given(graphs: list[Links], settings: SplitSettings) -> Dates:
    """The user's dates; one that is left out is chosen by its share."""
    kind = first_seen(graphs[0][:1]).dtype
    valid = parse_time("split.valid_from", settings.valid_from, kind)
    test = parse_time("split.test_from", settings.test_from, kind)
    stop = None
    if settings.horizon is not None:
        valid, test, stop = _by_horizon(graphs, settings, valid, test)
    if valid is None and settings.valid:
        earlier = graphs if test is None else [links[links.time < test] for links in graphs]
        chosen = Dates.for_shares(earlier, settings.valid / (1 - settings.test), 0)
        valid = chosen and chosen.valid
    if test is None and settings.test:
        later = [links[links.time >= valid] for links in graphs]
        chosen = Dates.for_shares(later, 0, settings.test / (settings.valid + settings.test))
        test = chosen and chosen.test
    if valid is not None and test is not None and valid >= test:
        raise CrossnetError("split.valid_from must come before split.test_from")
    return Dates(valid, test, stop)


def _by_horizon(graphs: list[Links], settings: SplitSettings, valid: Any, test: Any) -> tuple[Any, Any, Any]:
    """The test lasts one horizon, by default the last; validation the one before, if that leaves enough."""
    times = np.sort(np.concatenate([links.time for links in graphs]))
    horizon = Horizon.of(settings.horizon, times.dtype.kind == "M")
    if test is None and settings.test:
        test = times[times > horizon.after(last_time(times), -1)][0]
        if test == times[0]:
            raise CrossnetError(f"split.horizon: {horizon} is longer than all the links' times; shorten it")
    if test is None:
        return valid, None, None
    firsts = [first_seen(links) for links in graphs]
    before, earlier = horizon.after(test, -1), np.concatenate([each[each < test] for each in firsts])
    leaves_enough = 3 * (earlier < before).sum() > len(earlier)
    if valid is None and settings.valid and leaves_enough and (earlier >= before).any():
        valid = before
    return valid, test, stop if (stop := horizon.after(test)) <= times[-1] else None


def parse_time(key: str, value: float | str | None, kind: np.dtype) -> Any:
    if value is None:
        return None
    try:
        if kind.kind != "M":
            return np.float64(value)
        text = value if isinstance(value, str) else f"{value:04.0f}"
        return pd.to_datetime(text, format="ISO8601", utc=True).tz_localize(None).to_datetime64().astype(kind)
    except ValueError:
        expected = "a date such as 2020-01-31" if kind.kind == "M" else "a number"
        raise CrossnetError(f"{key}: expected {expected}, as the links have; got {value!r}") from None
