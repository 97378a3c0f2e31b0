"""The figures of gain on mirrored and new links, by degree, and by distance to an anchor."""

from collections.abc import Iterator

import numpy as np

from crossnet.reports.canvas import GREYS, MOST_LINES, Colours, Picture, label, panels
from crossnet.reports.comparison import METRICS, Breakdown, Comparison
from crossnet.reports.variants import Variant

LEAST_LINKS = 10


def by_group(comparison: Comparison, colours: Colours) -> Iterator[Picture]:
    leaders = {graph: comparison.leaders(graph, MOST_LINES) for graph in comparison.graphs}
    paired = {
        graph: [each for each in variants if comparison.gain(each, graph, comparison.metric)]
        for graph, variants in leaders.items()
    }
    as_gain = any(paired.values())
    shown = paired if as_gain else leaders

    def point(variant: Variant, graph: str, metric: str) -> tuple[float, float]:
        """A mean, and the length of its bar."""
        if not as_gain:
            return comparison.spread(variant, graph, metric)[:2]
        gain = comparison.gain(variant, graph, metric)
        return (gain.mean, gain.high - gain.mean) if gain else (np.nan, np.nan)

    for by in comparison.breakdowns:
        groups = {graph: it for graph in shown if (it := _groups(comparison, by, graph, shown[graph]))}
        if not groups:
            continue
        title, axis, caption = _words(by.name, comparison.kind)
        figure, axes = panels(list(groups))
        for panel, (graph, ticks) in zip(axes, groups.items(), strict=True):
            for order, each in enumerate(shown[graph]):
                means, bars = np.transpose([point(each, graph, metric) for metric in ticks])
                places = np.arange(len(ticks)) + 0.13 * (order - (len(shown[graph]) - 1) / 2)
                colour, name = colours[each.model], label(each.model)
                panel.errorbar(places, means, bars, fmt="o", color=colour, lw=1.2, label=name)
            if as_gain:
                panel.axhline(0, color=GREYS[0], linewidth=0.9)
            panel.set_xticks(range(len(ticks)), ticks.values(), size=8)
            panel.set(xlim=(-0.6, len(ticks) - 0.4), xlabel=axis)
            panel.grid(False, axis="x")
        axes[0].set_ylabel(("Gain in " if as_gain else "") + METRICS[by.metric])
        caption += " Bars are 95% intervals." if as_gain else " Bars are ± sd."
        yield Picture.of(figure, f"by_{by.name}", title, caption)


def _groups(comparison: Comparison, by: Breakdown, graph: str, variants: list[Variant]) -> dict[str, str]:
    """The metric and the label of each group to draw. A handful of links' interval would dwarf the others."""
    groups = {}
    for prefix, name in by.groups.items():
        if any(comparison.values(each, graph, prefix + by.metric) for each in variants):
            size = comparison.spread(variants[0], graph, f"{prefix}links")
            if not size.runs or size.mean >= LEAST_LINKS:
                groups[prefix + by.metric] = f"{name}\n({size.mean:,.0f})" if size.runs else name
    return groups


def _words(name: str, kind: str) -> tuple[str, str, str]:
    """A breakdown's title, axis and caption."""
    counts = "In brackets, the mean number of links;"
    counts += f" groups of under {LEAST_LINKS} are only in breakdown.csv."
    if name == "distance":
        caption = "The steps from a link's farther end to an anchored node; at 0, both ends are anchored."
        return "By distance to an anchor", "Steps to an anchor", f"{caption} {counts}"
    if name == "degree":
        whose = "a link's row" if kind == "bipartite" else "a link's less connected end"
        return "By degree", "Training degree", f"The training links of {whose}. {counts}"
    if kind == "bipartite":
        return "New rows and columns", "", f"Links at nodes that had no training link. {counts}"
    caption = "A mirrored link is a training link of another graph: fair, but easy."
    return "By kind of link", "", f"{caption} An unseen link is at a node with no training link."
