"""A comparison's numbers as long tables, at full precision."""

from collections.abc import Iterator
from itertools import product
from math import nan
from typing import Any

import pandas as pd

from crossnet.reports.comparison import Comparison
from crossnet.reports.groups import breakdowns
from crossnet.reports.statistics import Gain
from crossnet.reports.variants import Variant

Rows = Iterator[dict[str, Any]]


def frames(comparison: Comparison) -> dict[str, pd.DataFrame]:
    makers = {"results": _results, "gains": _gains, "breakdown": _breakdown, "time": _time, "runs": _runs}
    return {name: pd.DataFrame(list(make(comparison))) for name, make in makers.items()}


def _settings(comparison: Comparison, variant: Variant) -> dict[str, Any]:
    return {key: variant.settings.get(key) for key in ("model", *comparison.keys)}


def _interval(gain: Gain | None) -> dict[str, float]:
    mean, low, high, pairs, _ = gain or (nan, nan, nan, 0, "")
    return {"gain": mean, "low": low, "high": high, "pairs": pairs}


def _results(comparison: Comparison) -> Rows:
    for scope in comparison.scopes:
        best = comparison.best(scope)
        for variants in comparison.conditions:
            shares = {key: variants[0].settings[key] for key in comparison.keys if key.startswith("split.")}
            for metric in comparison.metrics:
                place = {"graph": scope, "part": comparison.part, "metric": metric}
                for each in variants:
                    if (spread := comparison.spread(each, scope, metric)).runs:
                        valid = comparison.spread(each, scope, metric, "valid").mean
                        more = {"valid": valid, "best": each in best, "baseline": False}
                        yield _settings(comparison, each) | place | spread._asdict() | more
                for name, spread in comparison.baselines(variants, scope, metric).items():
                    more = {"best": False, "baseline": True}
                    yield {"model": name} | shares | place | spread._asdict() | more


def _gains(comparison: Comparison) -> Rows:
    for scope, each, metric in product(comparison.scopes, comparison.variants, comparison.metrics):
        control = comparison.control(each, scope)
        gain = comparison.gain(each, scope, metric)
        if control and gain:
            place = {"graph": scope, "metric": metric, "control": comparison.name(control)}
            yield _settings(comparison, each) | place | _interval(gain) | {"paired_by": gain.unit}


def _breakdown(comparison: Comparison) -> Rows:
    for by, scope, each in product(breakdowns(comparison), comparison.graphs, comparison.variants):
        for prefix, label in by.groups.items():
            if (spread := comparison.spread(each, scope, prefix + by.metric)).runs:
                place = {"graph": scope, "by": by.name, "group": label, "metric": by.metric}
                size = {"links": comparison.spread(each, scope, f"{prefix}links").mean}
                gain = _interval(comparison.gain(each, scope, prefix + by.metric))
                yield _settings(comparison, each) | place | size | spread._asdict() | gain


def _time(comparison: Comparison) -> Rows:
    for each in comparison.variants:
        row = _settings(comparison, each)
        for name, spread in each.times.items():
            row |= {name: spread.mean, f"{name}_sd": spread.sd}
        yield row


def _runs(comparison: Comparison) -> Rows:
    keys = [
        key
        for part in ("valid", "test")
        for scope in comparison.scopes
        for metric in comparison.metrics
        if (key := f"{part}/{scope}/{metric}") in comparison.measured
    ]
    for each in comparison.variants:
        for (split, seed), run in each.runs.items():
            about = {"folder": run.name, **_settings(comparison, each)}
            yield about | {"split.seed": split, "seed": seed} | {key: run.metrics.get(key) for key in keys}
