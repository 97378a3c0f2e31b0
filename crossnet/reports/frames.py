"""A comparison's numbers as long tables, at full precision."""

from collections.abc import Iterator
from itertools import product
from math import nan
from typing import Any

import pandas as pd

from crossnet.reports.comparison import Comparison
from crossnet.reports.statistics import Gain

Rows = Iterator[dict[str, Any]]


def frames(comparison: Comparison) -> dict[str, pd.DataFrame]:
    makers = {"results": _results, "gains": _gains, "breakdown": _breakdown, "time": _time, "runs": _runs}
    return {name: pd.DataFrame(list(make(comparison))) for name, make in makers.items()}


def _interval(gain: Gain | None) -> dict[str, float]:
    mean, low, high, pairs, _ = gain or (nan, nan, nan, 0, "")
    return {"gain": mean, "low": low, "high": high, "pairs": pairs}


def _results(comparison: Comparison) -> Rows:
    for scope in comparison.scopes:
        best = comparison.best(scope)
        for variants, metric in product(comparison.conditions, comparison.metrics):
            place = {"graph": scope, "part": comparison.part, "metric": metric}
            for each in (*variants, *comparison.baselines(variants, scope, metric)):
                if (spread := comparison.spread(each, scope, metric)).runs:
                    valid = nan if each.baseline else comparison.spread(each, scope, metric, "valid").mean
                    more = {"valid": valid, "best": each in best, "baseline": bool(each.baseline)}
                    yield comparison.labels(each) | place | spread._asdict() | more


def _gains(comparison: Comparison) -> Rows:
    for scope, each, metric in product(comparison.scopes, comparison.variants, comparison.metrics):
        control = comparison.control(each, scope)
        gain = comparison.gain(each, scope, metric)
        if control and gain:
            place = {"graph": scope, "metric": metric, "control": comparison.name(control)}
            yield comparison.labels(each) | place | _interval(gain) | {"paired_by": gain.unit}


def _breakdown(comparison: Comparison) -> Rows:
    for by, scope, each in product(comparison.breakdowns, comparison.graphs, comparison.variants):
        for prefix, label in by.groups.items():
            if (spread := comparison.spread(each, scope, prefix + by.metric)).runs:
                place = {"graph": scope, "by": by.name, "group": label, "metric": by.metric}
                size = {"links": comparison.spread(each, scope, f"{prefix}links").mean}
                gain = _interval(comparison.gain(each, scope, prefix + by.metric))
                yield comparison.labels(each) | place | size | spread._asdict() | gain


def _time(comparison: Comparison) -> Rows:
    for each in comparison.variants:
        row = comparison.labels(each)
        for name, spread in each.times.items():
            row |= {name: spread.mean, f"{name}_sd": spread.sd}
        yield row


def _runs(comparison: Comparison) -> Rows:
    possible = map("/".join, product(("valid", "test"), comparison.scopes, comparison.metrics))
    keys = [key for key in possible if key in comparison.measured]
    for each in comparison.variants:
        for (split, seed), run in each.runs.items():
            about = {"folder": run.name, **comparison.labels(each)}
            yield about | {"split.seed": split, "seed": seed} | {key: run.metrics.get(key) for key in keys}
