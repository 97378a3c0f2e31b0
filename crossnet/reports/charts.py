"""The figures of gains, learning and time. One with nothing to show is left out."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from crossnet.errors import CrossnetError
from crossnet.reports.canvas import COLOURS, GREYS, MOST_LINES, Colours, Picture, label, panels, short
from crossnet.reports.comparison import METRICS, OVERALL, Comparison
from crossnet.reports.statistics import Gain
from crossnet.reports.variants import Variant
from crossnet.runs.curves import load_curves

VERDICT_COLOURS = {"helped": "#00795a", "hurt": "#c2410c", "unclear": "#777777"}
MOST_SEEDS = 5


def gains(comparison: Comparison, _: Colours) -> Iterator[Picture]:
    found: dict[str, dict[str, Gain]] = {}
    for scope in comparison.scopes:
        for variant in comparison.featured(scope):
            if gain := comparison.gain(variant, scope, comparison.metric):
                found.setdefault(scope, {})[variant.model] = gain
    if not found:
        return
    order = dict.fromkeys(each.model for each in comparison.variants)
    models = [model for model in order if any(model in each for each in found.values())]
    figure, axes = panels(list(found), 0.9 + 0.26 * len(models), sharex=True, sharey=True)
    for panel, by_model in zip(axes, found.values(), strict=True):
        panel.axvline(0, color=GREYS[0], linewidth=0.9)
        for model, gain in by_model.items():
            place, colour = models.index(model), VERDICT_COLOURS[gain.verdict]
            panel.plot([gain.low, gain.high], [place, place], color=colour, linewidth=2)
            panel.plot(gain.mean, place, "o", color=colour, markersize=6)
        panel.set_yticks(range(len(models)), map(short, models))
        panel.set_ylim(len(models) - 0.4, -0.6)
        panel.tick_params(labelbottom=True)
    figure.supxlabel(f"Gain in {comparison.part} {METRICS[comparison.metric]} over the control", size=9)
    caption = "Each model at its best settings on validation, with its 95% interval. Grey is inconclusive."
    yield Picture.of(figure, "gain", "Gain over no transfer", caption)


def learning(comparison: Comparison, colours: Colours) -> Iterator[Picture]:
    scopes = comparison.scopes
    leaders = comparison.leaders(scopes[0], MOST_LINES) if scopes else comparison.variants[:MOST_LINES]
    lines: dict[str, list[tuple[Variant, np.ndarray]]] = {}
    for each in leaders:
        for run in list(each.runs.values())[:MOST_SEEDS]:
            with suppress(CrossnetError):  # a run without curves still has its results
                for name, points in load_curves(run.path).items():
                    if title := _curve_title(name, each):
                        lines.setdefault(title, []).append((each, points))
    if not lines:
        return
    # A model has a curve only of the metric that it stops on. The report's own metric comes first.
    own = f"Valid {METRICS.get(comparison.metric)},"
    lines = dict(sorted(lines.items(), key=lambda it: (it[0].startswith("Valid"), not it[0].startswith(own))))
    figure, axes = panels(list(lines))
    for panel, (title, curves) in zip(axes, lines.items(), strict=True):
        for each, points in curves:
            marker, colour = "o" if len(points) == 1 else "", colours[each.model]
            panel.plot(*points.T, marker=marker, color=colour, lw=1.1, alpha=0.8, label=label(each.model))
        panel.set_xlabel("Trial" if title.startswith("Search") else "Step")
        panel.locator_params("x", integer=True)
    caption = f"A line for each run, up to {MOST_SEEDS} a model. Each model's loss has its own terms."
    caption += " A model is in the panels of the metric that it stops on."
    yield Picture.of(figure, "learning", "Learning curves", caption)


def _curve_title(name: str, variant: Variant) -> str | None:
    if name == "loss/total":
        return "Training loss"
    graph, _, metric = name.removeprefix("valid/").rpartition("/")
    metric = METRICS.get(metric, metric)
    if "method._target_" in variant.settings:
        return f"Search: valid {'−' * (metric == 'RMSE')}{metric}"
    return None if graph == OVERALL else f"Valid {metric}, {graph}"


def time(comparison: Comparison, colours: Colours) -> Iterator[Picture]:
    best = {each.model: each for scope in reversed(comparison.scopes) for each in comparison.featured(scope)}
    shown = {each.model: best.get(each.model, each).times for each in comparison.conditions[0]}
    titles = ["Milliseconds a step", "Seconds of training"]
    figure, axes = panels(titles, 0.6 + 0.26 * len(shown), sharey=True)
    for panel, name in zip(axes, ("step_ms", "seconds"), strict=True):
        mean, sd, _ = np.transpose([each[name] for each in shown.values()])
        fills = [GREYS[1] if colours[model] in GREYS else COLOURS[0] for model in shown]
        panel.barh(range(len(shown)), mean, 0.6, xerr=sd, color=fills, error_kw={"linewidth": 1})
        panel.set_yticks(range(len(shown)), map(short, shown))
        panel.set(xlim=0, ylim=(len(shown) - 0.4, -0.6))
        panel.grid(False, axis="y")
    caption = "Mean ± sd, at each model's best settings."
    caption += " Training is steps × the median step, without evaluation."
    yield Picture.of(figure, "time", "Time", caption)
