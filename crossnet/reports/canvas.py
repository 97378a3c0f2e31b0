"""What all the figures share: their look, their panels, and their files."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crossnet.console import printable
from crossnet.reports.comparison import Comparison
from crossnet.reports.records import natural

# Okabe and Ito's colours, which the colour-blind can tell apart, and a purple.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6F4C9B")
GREYS = ("#444444", "#999999")
MOST_LINES = 4
Colours = Mapping[str, str]  # by model
LOOK = {
    "text.parse_math": False,  # a $ in a graph's name is a dollar
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#ececec",
    "xtick.color": "#555555",
    "ytick.color": "#555555",
    "legend.frameon": False,
    "legend.handletextpad": 0.2,
    "legend.columnspacing": 1.4,
    "figure.constrained_layout.wspace": 0.04,
    "lines.markersize": 4.5,
}


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    inches: float
    png: bytes
    pdf: bytes

    @staticmethod
    def of(figure: Figure, name: str, title: str, caption: str) -> Picture:
        _add_legend(figure)
        png, pdf = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=160)
        figure.set_layout_engine("none")  # laid out once is enough, and halves the time of the second file
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return Picture(name, title, caption, figure.get_figwidth(), png.getvalue(), pdf.getvalue())


@contextmanager
def our_look() -> Iterator[None]:
    with style.context(["default", LOOK]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def short(text: str, most: int = 40) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def label(text: str) -> str:
    return f" {short(text)}"  # a legend leaves out labels that start with _


def panels(titles: Sequence[str], height: float = 2.7, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """Up to three in a row, or two rows of two."""
    columns = 2 if len(titles) == 4 else min(3, len(titles))
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(6 if columns == 1 else 9.5, rows * height + 0.3), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for each, title in zip(axes, titles, strict=False):
        each.set_title(short(title))
        each.locator_params(nbins=5)
    for each in axes[len(titles) :]:
        each.remove()
    return figure, axes[: len(titles)]


def colours(comparison: Comparison) -> Colours:
    """A model's colour is the same in every figure. Those without transfer are grey."""
    shown = [each for scope in comparison.scopes for each in comparison.leaders(scope, MOST_LINES)]
    models = {each.model: each.transfers for each in (*shown, *comparison.variants)}
    palettes = {True: cycle(COLOURS), False: cycle(GREYS)}
    return {model: next(palettes[transfers]) for model, transfers in models.items()}


def _add_legend(figure: Figure) -> None:
    """One for all the panels, below them, if anything has a label."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        entries |= {text: handle for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)}
    if labels := sorted(entries, key=natural):
        handles = [entries[it] for it in labels]
        figure.legend(handles, labels, loc="outside lower center", ncols=min(7, len(labels)))
