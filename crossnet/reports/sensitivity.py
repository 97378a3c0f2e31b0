"""A figure of the metric against each numeric setting that varied."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from crossnet.reports.canvas import MOST_LINES, Colours, Picture, label, panels, short
from crossnet.reports.comparison import METRICS, Comparison
from crossnet.reports.statistics import Spread
from crossnet.reports.variants import Variant


def sensitivity(comparison: Comparison, colours: Colours) -> Iterator[Picture]:
    for key in comparison.keys:
        axis, places = _axis(key, list({each.settings.get(key) for each in comparison.variants} - {None}))
        if not places or not comparison.scopes:
            continue
        ticks = sorted(set(places.values()))
        logarithmic = ticks[0] > 0 and ticks[-1] >= 16 * ticks[0]
        labelled = _apart(ticks, np.log(ticks) if logarithmic else np.array(ticks))
        swept = _swept(comparison, key)
        figure, axes = panels(comparison.scopes)
        for panel, scope in zip(axes, comparison.scopes, strict=True):
            for leader in comparison.leaders(scope, MOST_LINES, swept):
                look: dict[str, Any] = {"color": colours[leader.model], "label": label(leader.model)}
                best = _profile(comparison, key, places, scope, leader)
                if not best or (len(best) == 1 and not leader.transfers):  # the sweep left it alone
                    level = comparison.spread(leader, scope, comparison.metric).mean
                    panel.axhline(level, linestyle="--", linewidth=1.2, **look)
                    continue
                mean, sd, _ = np.transpose(list(best.values()))
                panel.plot(list(best), mean, "o-", **look)
                panel.fill_between(list(best), mean - sd, mean + sd, color=look["color"], alpha=0.13, lw=0)
            if logarithmic:
                panel.set_xscale("log")
                panel.minorticks_off()
            panel.set_xticks(labelled, [f"{tick:.3g}" if tick % 1 else f"{tick:.0f}" for tick in labelled])
            panel.set_xlabel(short(axis))
        axes[0].set_ylabel(f"{comparison.part.capitalize()} {METRICS[comparison.metric]}")
        caption = "Mean ± sd. At each value, the other settings are the best on validation."
        yield Picture.of(figure, f"sensitivity_{key}", f"Sensitivity to {key}", caption)


def _axis(key: str, values: list[Any]) -> tuple[str, dict[Any, float]]:
    """A label, and each value's place; none unless numbers vary. Lists go by their first entry that does."""
    columns = {key: values}
    with suppress(TypeError, ValueError):  # records hold lists as JSON
        entries = zip(*map(json.loads, values), strict=True)
        columns |= {f"{key}[{place}]": list(column) for place, column in enumerate(entries)}
    for axis, column in columns.items():
        if all(type(each) in (int, float) for each in column) and len(set(column)) > 1:
            return axis, dict(zip(values, column, strict=True))
    return key, {}


def _swept(comparison: Comparison, key: str) -> set[str]:
    """The models that were run with several values of `key`; all, if there is none."""
    values: dict[str, set] = {}
    for each in comparison.variants:
        values.setdefault(each.model, set()).add(each.settings.get(key))
    return {model for model, each in values.items() if len(each) > 1} or set(values)


def _apart(ticks: list[float], places: np.ndarray) -> list[float]:
    """The ticks whose labels have room."""
    kept = [0]
    for index, place in enumerate(places):
        if place - places[kept[-1]] >= np.ptp(places) / 9:
            kept.append(index)
    return [ticks[index] for index in kept]


def _profile(
    comparison: Comparison, key: str, places: dict[Any, float], scope: str, leader: Variant
) -> dict[float, Spread]:
    """For each place on the axis, the metric of the leader's model at its best other settings."""

    def rest(variant: Variant) -> list:
        return [variant.model, *(share for share in variant.condition if share[0] != key)]

    by_value: dict[float, list[Variant]] = {}
    for each in comparison.variants:
        if key in each.settings and rest(each) == rest(leader):
            by_value.setdefault(places[each.settings[key]], []).append(each)
    best = {value: it for value in sorted(by_value) if (it := comparison.pick(by_value[value], scope))}
    return {value: comparison.spread(each, scope, comparison.metric) for value, each in best.items()}
