"""Gathering runs that differ in their test period, whether a back-test or a sweep made them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from crossnet.data.clock import Horizon, as_text
from crossnet.data.cuts import cut_time, overlap
from crossnet.errors import CrossnetError, refuse_unknown
from crossnet.evaluation.metrics import CALIBRATION, CONTROL
from crossnet.reports.backtest import Backtest, Saved
from crossnet.reports.comparison import Comparison, comparisons
from crossnet.reports.pooling import pool_ranks
from crossnet.reports.records import Failure, Record, private
from crossnet.reports.variants import CONDITION, controls, pool
from crossnet.runs.folder import RunFolder

CUT, HORIZON, CUTS = "split.test_from", "split.horizon", "cuts"


def backtests(records: Sequence[Record], graphs: Collection[str]) -> tuple[list[Backtest], list[Failure]]:
    """Those among a report's runs: the saved ones, and any runs whose test periods do not overlap.

    Saved ones are joined only if they have the same cuts. Runs of earlier cuts in their folders stay out.
    """
    saved, current = _saved(records), []
    for record in records:
        if (own := saved.get(record.path.parent)) is None:
            current.append(record)
        elif record.path.name in own.runs:
            current.append(replace(record, protocol=record.protocol | {CUTS: f"[{','.join(own.cuts)}]"}))
    gathered = list(periods(current))
    if graphs and not gathered:
        raise CrossnetError("graphs: it chooses what a back-test pools, and these runs make up none")
    refuse_unknown("graphs", graphs, dict.fromkeys(name for each in gathered for name in each.graphs))
    found, failures = [], []
    for each in gathered:
        chosen = [name for it in each.records if CUTS in it.protocol for name in saved[it.path.parent].graphs]
        try:
            if chosen or each.are_apart:
                found.append(each.pooled(set(graphs).intersection(each.graphs) or chosen))
        except CrossnetError as error:
            failures.append(Failure(f"back-test on {each.title}", "", private(str(error))))
    return found, failures


def _saved(records: Sequence[Record]) -> dict[Path, Saved]:
    """By their folders, the back-tests whose runs are all among the records."""
    names = defaultdict(set)
    for record in records:
        names[record.path.parent].add(record.path.name)
    return {folder: it for folder in names if (it := Saved.read(folder)) and names[folder] >= set(it.runs)}


def periods(records: Sequence[Record]) -> Iterator[Periods]:
    """Runs on one data set, with one horizon, alike in their protocol and in what training is shown."""
    cuts, alike = {}, []
    for record in records:
        if record.protocol.keys() >= {CUT, HORIZON}:
            protocol, settings = dict(record.protocol), dict(record.settings)
            cuts[record.path] = protocol.pop(CUT)
            shares = {key: settings.pop(key) for key in record.settings if CONDITION.fullmatch(key)}
            protocol |= {key: share for key, share in shares.items() if share != 1}
            alike.append(replace(record, protocol=protocol, settings=settings))
    alike.sort(key=lambda record: -len(record.manifest["graphs"]))  # so that graphs come in their order
    for comparison in comparisons(alike, None):
        yield Periods(comparison, [cuts[record.path] for record in comparison.records])


class Periods:
    """Args: cuts, the `split.test_from` of each of the comparison's records."""

    def __init__(self, comparison: Comparison, cuts: Sequence[Any]) -> None:
        self.title, self.records, self.graphs = comparison.title, comparison.records, comparison.graphs
        self._cuts = cuts
        self._names = {
            frozenset(each.settings.items()): comparison.name(each) for each in comparison.variants
        }
        # For each model, its control: another model of the sweep, or else the one that its runs trained.
        self._controls = {}
        for variant, found in controls(comparison.variants).items():
            name = comparison.name(variant)
            own = f"{name} alone" if comparison.variants[1:] or name == CONTROL else CONTROL
            self._controls[name] = comparison.name(found[0]) if found else own

    @property
    def are_apart(self) -> bool:
        """Whether there are several periods, and no link is tested in two."""
        several = len(set(self._cuts)) > 1 and len(self._by_date) > 1
        return several and not overlap(list(self._by_date), self.records[0].protocol[HORIZON])

    def pooled(self, graphs: Collection[str] = ()) -> Backtest:
        """Args: graphs, by default those of the runs' headlines."""
        wanted = graphs or {name for record in self.records for name in record.manifest["headline"]}
        chosen = [name for name in self.graphs if name in wanted]
        frames = [frame.assign(cut=as_text(date)) for date in self._by_date for frame in self._ranks(date)]
        frames = [some for frame in frames if len(some := frame[frame["graph"].isin(chosen)])]
        if not frames:
            raise CrossnetError(
                "no period has a first-time link between nodes that had links before it; "
                "choose other cuts or graphs, or a longer split.horizon"
            )
        ranks, models = pd.concat(frames, ignore_index=True), list(self._names.values())
        others = [method for method in ranks["method"].unique() if method not in models]
        roles = dict.fromkeys(models, "model")
        roles |= {method: "baseline" for method in others if method not in self._controls.values()}
        roles |= {method: "control" for method in others if method not in roles}
        results, gains = pool_ranks(ranks, roles, self._controls)
        cuts = list(map(as_text, self._by_date))
        runs = [record.path for records in self._by_date.values() for record in records]
        return Backtest(
            self.title, cuts, str(self._horizon), chosen, models, runs, results, gains, self._checks(chosen)
        )

    @cached_property
    def _horizon(self) -> Horizon:
        """Only the stored split says whether the times are dates."""
        from crossnet.runs.store import Store  # which loads torch, as other reports need not

        folder = RunFolder(self.records[0].path)
        return Store(folder).load(folder.split_file, -1, "horizon")

    @cached_property
    def _by_date(self) -> dict[Any, list[Record]]:
        by_date = defaultdict(list)
        for record, cut in zip(self.records, self._cuts, strict=True):
            by_date[cut_time(cut, self._horizon.dated)].append(record)
        return dict(sorted(by_date.items()))

    def _runs(self, date: Any) -> dict[str, list[Record]]:
        """Each model's runs at this cut, one for each seed."""
        variants = pool(self._by_date[date])
        return {self._names[frozenset(each.settings.items())]: list(each.runs.values()) for each in variants}

    def _ranks(self, date: Any) -> Iterator[pd.DataFrame]:
        from crossnet.runs.ranks import MODEL, stored_ranks

        covered: set[tuple[str, int]] = set()
        for name, runs in self._runs(date).items():
            control = self._controls[name]
            methods = {MODEL: name} | ({} if control in self._names.values() else {CONTROL: control})
            for run in runs:
                if not (graphs := [it for it in self.graphs if f"test/{it}/links" in run.metrics]):
                    continue
                ranks = stored_ranks(RunFolder(run.path), baselines=False)
                yield ranks.assign(method=ranks["method"].map(methods)).dropna(subset="method")
                # Baselines depend on the split alone, and a split by time on its seed only if it withholds.
                seed = run.seeds[0] * any(map(CONDITION.fullmatch, run.protocol))
                cells = {(graph, seed) for graph in graphs}
                if cells - covered and any(key.startswith("baselines/") for key in run.metrics):
                    covered |= cells
                    yield stored_ranks(RunFolder(run.path), baselines=True)

    def _checks(self, graphs: Sequence[str]) -> dict[str, dict[str, float]]:
        """Each model's expected and actual numbers of links: sums over the cuts, of means over the seeds."""
        prefixes = tuple(f"test/{graph}/{CALIBRATION}" for graph in graphs)
        sums: dict[str, Counter] = defaultdict(Counter)
        for date in self._by_date:
            for name, runs in self._runs(date).items():
                for run in runs:
                    found = {key: it for key, it in run.metrics.items() if key.startswith(prefixes)}
                    sums[name].update({key: count / len(runs) for key, count in found.items()})
        return {name: dict(each) for name, each in sums.items() if each}
