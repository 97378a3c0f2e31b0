"""The result of a back-test, for people, for W&B and as a file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from crossnet.console import printable, table
from crossnet.evaluation.metrics import LABELS
from crossnet.reports.calibration import calibration_table
from crossnet.reports.pooling import ALL, OVERALL
from crossnet.reports.tables import Row, Table, signed

FILE = "backtest.json"


class Saved(NamedTuple):
    """What a report needs of a back-test's file, to pool the same runs and graphs."""

    cuts: list[str]
    graphs: list[str]
    runs: list[str]

    @staticmethod
    def read(folder: Path) -> Saved | None:
        try:
            saved = json.loads((folder / FILE).read_bytes())
            return Saved(*(list(map(str, saved[name])) for name in Saved._fields))
        except OSError, LookupError, TypeError, ValueError:
            return None


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """The test questions of several periods, pooled.

    Attributes:
        runs: its run folders.
        results, gains: see `pool_ranks`.
        calibration: for each model, its `calibration_…` metrics, added up over the cuts.
        path: the folder that `backtest` wrote; None in a report.
    """

    title: str
    cuts: list[str]
    horizon: str
    graphs: list[str]
    models: list[str]
    runs: list[Path]
    results: pd.DataFrame
    gains: pd.DataFrame
    calibration: dict[str, dict[str, float]]
    path: Path | None = None

    def __repr__(self) -> str:
        """With several models, the rows for each cut and graph are left to the page."""
        shown = [each for name, each in self.tables.items() if name in ("results", "gains") or self._is_one]
        lines = [
            *self.warnings,
            f"Back-test on {self.title}: {self.scope}",
            *self.remarks,
            "± gives the 95% interval.",
        ]
        parts = ["\n".join(map(printable, lines))]
        parts += [table(each.headings, [row.cells for row in each.rows]) for each in shown]
        return "\n\n".join([*parts, *(self.calibration_tables.values() if self._is_one else ())])

    @property
    def _is_one(self) -> bool:
        return len(self.models) == 1

    @property
    def warnings(self) -> list[str]:
        """A line for the best baseline, and one for each control that a run trained, if it beats a model."""
        rows, gains = _pooled(self.results, "mrr"), _pooled(self.gains, "mrr")
        mrr = dict(zip(rows["method"], rows["mean"], strict=True))
        lost = gains[(gains["mean"] < 0) & ~gains["over"].isin(self.models)]
        lines = []
        for over, each in lost.groupby("over", sort=False):
            beaten = ", ".join(f"{model} {mrr[model]:.4f}" for model in each["model"])
            doubt = " The gap is within chance." * (len(each) == 1 and not each["high"].item() < 0)
            lines.append(f"A baseline wins: {over} has MRR {mrr[str(over)]:.4f}, against {beaten}.{doubt}")
        return lines

    @property
    def scope(self) -> str:
        links = self.results[self.results["cut"] != ALL].groupby("cut")["links"].max().sum()
        return (
            f"{links:,} first-time links of {', '.join(self.graphs)}, within {self.horizon} from "
            f"{', '.join(self.cuts)}"
        )

    @property
    def remarks(self) -> Iterator[str]:
        if empty := [cut for cut in self.cuts if cut not in set(self.results["cut"])]:
            yield f"No link could be tested from {', '.join(empty)}."
        if partial := [it for it in self.models if it not in set(_pooled(self.results, "mrr")["method"])]:
            yield f"Not pooled, for lack of some graph or cut: {', '.join(partial)}."

    @property
    def tables(self) -> dict[str, Table]:
        made = {
            "results": _results(_pooled(self.results)),
            "gains": _gains(_pooled(self.gains)),
            "by_cut": self._by("cut", self.results["cut"] != ALL),
            "by_graph": self._by("graph", self.results["graph"] != OVERALL),
        }
        return {name: each for name, each in made.items() if each.rows}

    @property
    def calibration_tables(self) -> dict[str, str]:
        return {model: calibration_table(metrics) for model, metrics in self.calibration.items()}

    @property
    def metrics(self) -> dict[str, float]:
        """The pooled figures, under keys like a run's. Several models are told apart as baselines are."""
        flat = {}

        def add(method: str, name: str, row: Any) -> None:
            key = ("" if [method] == self.models else f"baselines/{method}/") + f"test/pooled/{name}"
            flat.update({key: row.mean, f"{key}_low": row.low, f"{key}_high": row.high})

        for row in _pooled(self.results).itertuples():
            add(row.method, row.metric, row)
        for row in _pooled(self.gains).itertuples():
            add(row.model, f"{row.metric}_gain_over_{row.role}", row)
        return {key: value for key, value in flat.items() if not isnan(value)}

    def json(self) -> bytes:
        """An interval that cannot be given is null."""
        about = {"data": self.title, "cuts": self.cuts, "horizon": self.horizon, "graphs": self.graphs}
        frames = {"results": self.results, "gains": self.gains}
        rows = {
            name: it.astype(object).where(it.notna(), None).to_dict("records") for name, it in frames.items()
        }
        return json.dumps(
            about | {"runs": [run.name for run in self.runs], **rows, "calibration": self.calibration},
            indent=2,
        ).encode()

    def _by(self, what: str, members: pd.Series) -> Table:
        """Each model's MRR in each cut or graph, and its gains there."""
        results = self.results[
            members & (self.results["metric"] == "mrr") & (self.results["role"] == "model")
        ]
        gains = self.gains[self.gains["metric"] == "mrr"].set_index(["graph", "cut", "model", "role"])
        others = {"baseline": "best baseline", "control": "control"}
        others = {role: words for role, words in others.items() if role in set(self.gains["role"])}
        rows = []
        for row in results.itertuples():
            cells = [getattr(row, what), row.method, f"{row.links:,}", _with_interval(row)]
            for role in others:
                key = (row.graph, row.cut, row.method, role)
                gain = next(gains.loc[[key]].itertuples()) if key in gains.index else None
                cells.append(f"{_with_interval(gain, is_gain=True)} {gain.over}" if gain else "")
            rows.append(Row(cells))
        headings = [what, "model", "links", "MRR", *(f"gain over {words}" for words in others.values())]
        return Table(f"by {what}", headings, len(headings), rows)


def _pooled(frame: pd.DataFrame, metric: str | None = None) -> pd.DataFrame:
    frame = frame[(frame["graph"] == OVERALL) & (frame["cut"] == ALL)]
    return frame if metric is None else frame[frame["metric"] == metric]


def _results(frame: pd.DataFrame) -> Table:
    metrics, rows = list(frame["metric"].unique()), []
    for (method, role), each in frame.groupby(["method", "role"], sort=False):
        rows.append(Row([method, *_cells(each, metrics, False)], "" if role == "model" else "baseline"))
    return Table("pooled results", ["method", *(LABELS[it] for it in metrics)], 1, rows)


def _gains(frame: pd.DataFrame) -> Table:
    """Where the metrics differ in their best baseline, all are named, in the order of the columns."""
    metrics, rows = list(frame["metric"].unique()), []
    for (model, _), each in frame.groupby(["model", "role"], sort=False):
        over = " / ".join(each["over"][: None if each["over"].nunique() > 1 else 1])
        rows.append(Row([model, over, *_cells(each, metrics, True)]))
    return Table("pooled gains", ["model", "over", *(f"gain in {LABELS[it]}" for it in metrics)], 2, rows)


def _cells(frame: pd.DataFrame, metrics: list[str], is_gain: bool) -> list[str]:
    cells = {row.metric: _with_interval(row, is_gain) for row in frame.itertuples()}
    return [cells.get(metric, "") for metric in metrics]


def _with_interval(row: Any, is_gain: bool = False) -> str:
    mean = signed(row.mean) if is_gain else f"{row.mean:.4f}"
    return mean if isnan(row.low) else f"{mean} ± {row.high - row.mean:.4f}"
