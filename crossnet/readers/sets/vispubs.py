"""Co-authors at four visualisation venues, by year. Node ids are names as dblp spells them."""

import numpy as np
import pandas as pd

from crossnet.data.build import note
from crossnet.data.groups import co_membership
from crossnet.data.study import Graph, Study
from crossnet.errors import CrossnetError
from crossnet.readers.sets.download import fetch
from crossnet.readers.sets.shared_ids import align_by_ids

# As in 10.1109/tvcg.2022.3209359 and 10.1109/vast47406.2019.8986909.
YEAR_IN_DOI = r"^[^/]+/\w+\.(\d{4})\."


def vispubs(last_year: int | None = None) -> Study:
    """Graphs `vis`, `eurovis`, `chi` and `journals`, whose groups are papers.

    Args:
        last_year: later papers are left out. By default it is the last year that all four venues cover, as
            a test period that ran on would hold some venues' links and not the others'.
    """
    if last_year is not None and type(last_year) is not int:
        raise CrossnetError(f"dataset.last_year: expected a year such as 2020, got {last_year!r}")
    notes: list[str] = []
    venues = {"vis": _vis(notes)} | {name: _listed(name) for name in ("eurovis", "chi", "journals")}
    if last_year is None:
        last_year = int(min(authors["year"].max() for authors in venues.values()))
    graphs = {name: _graph(name, authors, last_year, notes) for name, authors in venues.items()}
    return Study("vispubs", graphs, align_by_ids(graphs), notes)


def _vis(notes: list[str]) -> pd.DataFrame:
    """A row for each author of each paper: `paper`, `year` and `author`."""
    rows = pd.read_csv(fetch("vispubs/vis-authors.csv"), dtype=str, keep_default_na=False)
    paper, author = rows["Paper DOI"], rows["Author Names"]
    year = paper.str.extract(YEAR_IN_DOI, expand=False).astype(float)
    note(notes, "vis", "papers without a year in their DOI left out", paper[year.isna()].nunique())
    note(notes, "vis", "authors without a name left out", (author == "").sum())
    return pd.DataFrame({"paper": paper, "year": year, "author": author})[year.notna() & (author != "")]


def _listed(venue: str) -> pd.DataFrame:
    """The same, from a file with a row for each paper."""
    rows = pd.read_csv(fetch(f"vispubs/{venue}.csv"))
    authors = rows["AuthorNames-Deduped"].str.split(";")
    return pd.DataFrame({"paper": rows["DOI"], "year": rows["Year"], "author": authors}).explode("author")


def _graph(name: str, authors: pd.DataFrame, last_year: int, notes: list[str]) -> Graph:
    later = authors["year"] > last_year
    note(notes, name, f"papers after {last_year} left out", authors["paper"][later].nunique())
    if later.all():
        raise CrossnetError(f"dataset.last_year: {name} has no paper before {authors['year'].min():.0f}")
    authors = authors[~later]
    members, nodes = pd.factorize(authors["author"].astype(object), sort=True)
    papers, _ = pd.factorize(authors["paper"])
    links = co_membership(papers, members, authors["year"].to_numpy(np.float64), where=name, notes=notes)
    return Graph(name, nodes.to_numpy(object), links)
