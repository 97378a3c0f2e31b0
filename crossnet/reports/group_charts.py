"""The figures of gain on mirrored and new links, by degree, and by distance to an anchor."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from crossnet.reports.canvas import GREYS, MOST_LINES, Colours, Picture, label, legend, panels
from crossnet.reports.comparison import METRICS, Comparison
from crossnet.reports.groups import Breakdown, breakdowns
from crossnet.reports.variants import Variant

LEAST_LINKS = 10


def by_group(comparison: Comparison, colours: Colours) -> Iterator[Picture]:
    leaders = {graph: comparison.leaders(graph, MOST_LINES) for graph in comparison.graphs}
    paired = {
        graph: [each for each in variants if comparison.gain(each, graph, comparison.metric)]
        for graph, variants in leaders.items()
    }
    as_gain = any(paired.values())
    for by in breakdowns(comparison):
        shown = {
            graph: variants
            for graph, variants in (paired if as_gain else leaders).items()
            if _present(comparison, by, graph, variants)
        }
        if not shown:
            continue
        title, axis, caption = _words(by.name, comparison.kind)
        figure, axes = panels(list(shown))
        for panel, (graph, variants) in zip(axes, shown.items(), strict=True):
            _draw_groups(panel, comparison, by, graph, variants, colours, as_gain)
            panel.set_xlabel(axis)
        axes[0].set_ylabel(("Gain in " if as_gain else "") + METRICS[by.metric])
        legend(figure)
        caption += " Bars are 95% intervals." if as_gain else " Bars are ± sd."
        yield Picture.of(figure, f"by_{by.name}", title, caption)


def _present(comparison: Comparison, by: Breakdown, graph: str, variants: list[Variant]) -> list[str]:
    """The prefixes of the groups to draw. The interval of a handful of links would dwarf all the others."""
    return [
        prefix
        for prefix in by.groups
        if any(comparison.values(each, graph, prefix + by.metric) for each in variants)
        and not comparison.spread(variants[0], graph, f"{prefix}links").mean < LEAST_LINKS
    ]


def _draw_groups(
    panel: Axes,
    comparison: Comparison,
    by: Breakdown,
    graph: str,
    variants: list[Variant],
    colours: Colours,
    as_gain: bool,
) -> None:
    prefixes = _present(comparison, by, graph, variants)
    for order, each in enumerate(variants):
        if as_gain:
            found = [comparison.gain(each, graph, prefix + by.metric) for prefix in prefixes]
            points = [(it.mean, it.high - it.mean) if it else (np.nan, np.nan) for it in found]
        else:
            points = [comparison.spread(each, graph, prefix + by.metric)[:2] for prefix in prefixes]
        means, bars = np.transpose(points)
        places = np.arange(len(prefixes)) + 0.13 * (order - (len(variants) - 1) / 2)
        panel.errorbar(
            places, means, bars, fmt="o", color=colours[each.model], lw=1.2, label=label(each.model)
        )
    if as_gain:
        panel.axhline(0, color=GREYS[0], linewidth=0.9)
    sizes = [comparison.spread(variants[0], graph, f"{prefix}links") for prefix in prefixes]
    labels = [
        by.groups[it] + (f"\n({size.mean:,.0f})" if size.runs else "")
        for it, size in zip(prefixes, sizes, strict=True)
    ]
    panel.set_xticks(range(len(prefixes)), labels, size=8)
    panel.set_xlim(-0.6, len(prefixes) - 0.4)
    panel.grid(False, axis="x")


def _words(name: str, kind: str) -> tuple[str, str, str]:
    """A breakdown's title, axis and caption."""
    counts = (
        f"In brackets, the mean number of links; groups of under {LEAST_LINKS} are only in breakdown.csv."
    )
    if name == "distance":
        caption = "The steps from a link's farther end to an anchored node; at 0, both ends are anchored."
        return "By distance to an anchor", "Steps to an anchor", f"{caption} {counts}"
    if name == "degree":
        whose = "a cell's row" if kind == "bipartite" else "a link's less connected end"
        return "By degree", "Training degree", f"The training links of {whose}. {counts}"
    if kind == "bipartite":
        return "New rows and columns", "", f"Cells at vertices that had no training cell. {counts}"
    caption = "A mirrored link is a training link of another graph: fair, but easy."
    return "By kind of link", "", f"{caption} An unseen link is at a node with no training link."
