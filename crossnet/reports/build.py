"""A whole report: read the runs, compare them, and write the page, tables and figures."""

import re
from base64 import b64encode
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path

import pandas as pd
from jinja2 import Environment, StrictUndefined

from crossnet.console import printable
from crossnet.errors import CrossnetError
from crossnet.reports import charts
from crossnet.reports.answers import Answer, answers
from crossnet.reports.backtest import Backtest
from crossnet.reports.canvas import Picture, colours, our_look
from crossnet.reports.comparison import METRICS, Comparison, comparisons
from crossnet.reports.embedding import embedding
from crossnet.reports.frames import frames
from crossnet.reports.group_charts import by_group
from crossnet.reports.periods import backtests
from crossnet.reports.records import Failure, read_runs
from crossnet.reports.sensitivity import sensitivity
from crossnet.reports.tables import Table, tables
from crossnet.reports.writing import FOLDER, PAGE, csv, encoded, write_files

CHARTS = (charts.gains, by_group, sensitivity, charts.learning, charts.time, embedding)


@dataclass(frozen=True, eq=False, repr=False)
class Section:
    """All that is shown of one comparison. `frames` are its CSV files, by name."""

    comparison: Comparison
    answers: list[Answer]
    frames: dict[str, pd.DataFrame]
    tables: dict[str, list[Table]]
    pictures: list[Picture]

    @staticmethod
    def of(comparison: Comparison) -> Section:
        palette = colours(comparison)
        with our_look():
            pictures = [picture for chart in CHARTS for picture in chart(comparison, palette)]
        return Section(comparison, answers(comparison), frames(comparison), tables(comparison), pictures)

    @property
    def title(self) -> str:
        return self.comparison.title

    def files(self) -> dict[str, bytes]:
        made = {f"{name}.csv": csv(frame) for name, frame in self.frames.items() if len(frame)}
        for name, each in self.tables.items():
            if each:
                made[f"{name}.tex"] = encoded("\n".join(table.latex() for table in each))
        for picture in self.pictures:
            name = _slug(picture.name)
            while f"{name}.png" in made:  # two graphs' names may have one slug
                name += "_"
            made |= {f"{name}.png": picture.png, f"{name}.pdf": picture.pdf}
        return made


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What was written.

    Attributes:
        path: of the page.
        sections: one for each data set and protocol; for a back-test's cut, only if it has several runs.
        periods: the sections that are such cuts, which the terminal leaves to the page.
    """

    path: Path
    sections: list[Section]
    failures: list[Failure]
    backtests: list[Backtest]
    periods: list[Section]

    def __repr__(self) -> str:
        shown = [each for each in self.sections if each not in self.periods]
        lines = [line for each in shown for line in (each.title, *(f"  {it}" for it in each.answers))]
        if self.failures:
            lines.append(f"Failed or unfinished runs, listed on the page: {len(self.failures):,}")
        lines.append(f"Wrote {self.path}, and tables and figures in {self.path.with_name(FOLDER)}")
        return "\n\n".join([*map(str, self.backtests), "\n".join(map(printable, lines))])


def write_report(
    folders: Sequence[Path], metric: str | None, out: Path | None, graphs: Collection[str] = ()
) -> Report:
    if not folders:
        raise CrossnetError("runs: give at least one folder")
    records, failures = read_runs(folders)
    found, unpooled = backtests(records, graphs)
    failures += unpooled
    pooled = {run for each in found for run in each.runs}
    compared = [
        it for it in comparisons(records, metric) if it.records[1:] or it.records[0].path not in pooled
    ]
    sections = list(map(Section.of, compared))
    periods = [each for each in sections if pooled >= {record.path for record in each.comparison.records}]
    report = Report((out or folders[0]) / PAGE, sections, failures, found, periods)
    made: dict[str, bytes] = {}
    for number, backtest in enumerate(report.backtests, 1):
        prefix = f"{FOLDER}/backtest{number if found[1:] else ''}_"
        made |= {f"{prefix}results.csv": csv(backtest.results), f"{prefix}gains.csv": csv(backtest.gains)}
        made |= {f"{prefix}{name}.tex": encoded(each.latex()) for name, each in backtest.tables.items()}
    for number, section in enumerate(sections, 1):
        prefix = f"{number}-{_slug(section.comparison.records[0].manifest['study'])}-" if sections[1:] else ""
        made |= {f"{FOLDER}/{prefix}{name}": content for name, content in section.files().items()}
    if failures:
        made[f"{FOLDER}/failures.csv"] = csv(pd.DataFrame(map(asdict, failures)))
    write_files(report.path.parent, made | {PAGE: encoded(_page(report, folders))})
    return report


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:60]


def _page(report: Report, folders: Sequence[Path]) -> str:
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters["base64"] = lambda content: b64encode(content).decode()
    template = jinja.from_string((files("crossnet.reports") / "page.html").read_text("utf-8"))
    names = [folder.resolve().name for folder in folders]
    name = ", ".join(names[:3]) + ", …" * (len(names) > 3)
    return template.render(name=name, report=report, metrics=METRICS)
