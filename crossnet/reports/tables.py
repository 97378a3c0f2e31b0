"""The tables that people read, on the page and in LaTeX."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isnan, nan

from crossnet.console import printable
from crossnet.reports.comparison import METRICS, Comparison
from crossnet.reports.statistics import Gain, Spread
from crossnet.reports.variants import Variant

type Groups = Iterable[Iterable[Row]]  # the rows of each condition
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # the \\ that ends the row before would take these
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "−": "$-$"}
)


@dataclass(frozen=True)
class Row:
    """Attributes: style, one of "best", "baseline", "helped", "hurt" and "unclear", or none."""

    cells: list[str]
    style: str = ""
    starts_group: bool = False


@dataclass(frozen=True)
class Table:
    """Attributes: labels, how many of the first columns are text."""

    title: str
    headings: list[str]
    labels: int
    rows: list[Row]

    def latex(self) -> str:
        """A tabular for the booktabs package."""
        columns = "l" * self.labels + "r" * (len(self.headings) - self.labels)
        lines = [f"% {printable(self.title)}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
        for row in (Row(self.headings), *self.rows):
            font = {"best": r"\textbf{{{}}}", "baseline": r"\textit{{{}}}"}.get(row.style, "{}")
            cells = (cell and font.format(printable(cell).translate(_LATEX)) for cell in row.cells)
            lines += [r"\midrule"] * row.starts_group + [" & ".join(cells) + r" \\"]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def plus_minus(spread: Spread, style: str = ".4f") -> str:
    if not spread.runs:
        return ""
    return f"{spread.mean:{style}}" + ("" if isnan(spread.sd) else f" ± {spread.sd:{style}}")


def signed(value: float) -> str:
    return f"{value:+z.4f}".replace("-", "−")


def interval(gain: Gain) -> str:
    return "" if isnan(gain.low) else f"{signed(gain.low)} to {signed(gain.high)}"


def tables(comparison: Comparison) -> dict[str, list[Table]]:
    """All but time have a table for each graph."""
    own = {comparison.metric: METRICS.get(comparison.metric, "")}
    metrics = own | {key: METRICS[key] for key in comparison.metrics if key != "hits@1"}
    kinds = _kinds(comparison)
    made = {
        "gains": [_gains(comparison, scope) for scope in comparison.scopes],
        "results": [_results(comparison, scope, metrics) for scope in comparison.scopes],
        "by_kind": [_results(comparison, scope, own | kinds) for scope in comparison.scopes if kinds],
        "time": [_time(comparison)],
    }
    return {name: [table for table in each if table.rows] for name, each in made.items()}


def _labels(comparison: Comparison, variant: Variant) -> list[str]:
    return ["" if label is None else str(label) for label in comparison.labels(variant).values()]


def _table(title: str, comparison: Comparison, headings: list[str], groups: Groups, text: int = 0) -> Table:
    rows = [Row(row.cells, row.style, not place) for group in groups for place, row in enumerate(group)]
    return Table(title, ["model", *comparison.keys, *headings], 1 + len(comparison.keys) + text, rows)


def _kinds(comparison: Comparison) -> dict[str, str]:
    """The keys of the metric on mirrored and new links, and their labels."""
    kinds = (by for by in comparison.breakdowns if by.name == "kind")
    return {prefix + by.metric: label for by in kinds for prefix, label in by.groups.items()}


def _results(comparison: Comparison, scope: str, columns: dict[str, str]) -> Table:
    """`columns` has a heading for each metric, and the report's own first."""
    metric, best = comparison.metric, comparison.best(scope)

    def rows(variants: list[Variant]) -> Iterable[Row]:
        for each in (*variants, *comparison.baselines(variants, scope, metric)):
            if runs := len(comparison.values(each, scope, metric)):
                valid = plus_minus(comparison.spread(each, scope, metric, "valid")._replace(sd=nan))
                figures = (plus_minus(comparison.spread(each, scope, key)) for key in columns)
                cells = [*_labels(comparison, each), str(runs), "" if each.baseline else valid, *figures]
                yield Row(cells, "baseline" if each.baseline else "best" if each in best else "")

    groups = map(rows, comparison.conditions)
    return _table(scope, comparison, ["runs", f"valid {METRICS[metric]}", *columns.values()], groups)


def _gains(comparison: Comparison, scope: str) -> Table:
    kinds, groups = _kinds(comparison), []
    for variants in comparison.conditions:
        rows = []
        for each in variants:
            control, gain = comparison.control(each, scope), comparison.gain(each, scope, comparison.metric)
            if control and gain:
                parts = [comparison.gain(each, scope, key) for key in kinds]
                cells = [*_labels(comparison, each), control.model, gain.verdict, str(gain.pairs)]
                cells += [signed(gain.mean), interval(gain), *(signed(it.mean) if it else "" for it in parts)]
                rows.append(Row(cells, gain.verdict))
        groups.append(rows)
    headings = ["control", "verdict", "pairs", f"gain in {METRICS[comparison.metric]}", "95% interval"]
    return _table(scope, comparison, [*headings, *kinds.values()], groups, text=2)


def _time(comparison: Comparison) -> Table:
    def row(variant: Variant) -> Row:
        figures = map(plus_minus, variant.times.values(), (",.1f", ",.0f", ",.1f"), strict=True)
        return Row([*_labels(comparison, variant), *figures])

    groups = [list(map(row, variants)) for variants in comparison.conditions]
    return _table("time", comparison, ["ms a step", "steps", "seconds of training"], groups)
