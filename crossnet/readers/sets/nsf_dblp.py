"""The paper's own pair, from the user's downloads: NSF's co-investigators and dblp's co-authors."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from crossnet.data.build import align_by_names, make_alignment, name_key, note
from crossnet.data.groups import co_membership
from crossnet.data.study import Alignment, Graph, Study
from crossnet.errors import CrossnetError
from crossnet.readers.sets.cache import cached
from crossnet.readers.sets.dblp import read_authors
from crossnet.readers.sets.nsf import award_files, read_investigators

PARSER_VERSION = 2  # raise it when a reader's rules change, to retire the cached tables
MIDDLE_INITIAL = re.compile(r" (\w)\.(?= )")
NAMESAKE_SUFFIX = re.compile(r" (\d{4}|\(NSF .*\))$")


def nsf_dblp(
    nsf_path: str | Path | None,
    dblp_path: str | Path | None,
    years: Sequence[int] | None = None,
    venues: Sequence[str] | str | None = None,
    former_investigators: bool = True,
    times: bool = False,
) -> Study:
    """Graphs `nsf` and `dblp`, weighted by shared awards and papers, and anchored by name.

    Args:
        nsf_path: one of NSF's yearly zip archives, or a folder of archives or of their XML or JSON files.
        dblp_path: dblp.xml or dblp.xml.gz.
        years: the first and last year of awards and papers to keep.
        venues: dblp's venues to keep, by key ("kdd", "conf/kdd") or by printed title.
        former_investigators: whether those who left an award count as having held it.
        times: whether links keep their years, so that the split is by time.
    """
    nsf_path = _existing(nsf_path, "nsf_path", "NSF's yearly archives from nsf.gov/awardsearch")
    dblp_path = _existing(dblp_path, "dblp_path", "dblp.xml.gz from dblp.org/xml")
    for setting, value in {"former_investigators": former_investigators, "times": times}.items():
        if not isinstance(value, bool):
            raise CrossnetError(f"dataset.{setting}: expected true or false, got {value!r}")
    span, venue_list = _year_span(years), _venue_list(venues)
    common = {"parser version": PARSER_VERSION, "dataset.years": span and [span[0], span[-1]]}

    files = award_files(nsf_path)
    investigators, notes = cached(
        "nsf",
        {**common, "dataset.former_investigators": former_investigators},
        files,
        lambda: read_investigators(files.values(), span, former_investigators),
    )
    nsf = _graph("nsf", investigators, times, nsf_path, notes)
    authors, dblp_notes = cached(
        "dblp",
        {**common, "dataset.venues": venue_list},
        {dblp_path.name: dblp_path},
        lambda: read_authors(dblp_path, span, venue_list),
    )
    notes += dblp_notes
    dblp = _graph("dblp", authors, times, dblp_path, notes)

    alignment = _align(nsf, dblp, set(authors["member"][authors["has_namesakes"]].unique()), notes)
    return Study("nsf_dblp", {"nsf": nsf, "dblp": dblp}, [alignment] if len(alignment.pairs) else [], notes)


def _graph(name: str, memberships: pd.DataFrame, times: bool, source: Path, notes: list[str]) -> Graph:
    members, nodes = pd.factorize(memberships["member"].astype(object), sort=True)
    groups, _ = pd.factorize(memberships["group"])
    time = memberships["year"].to_numpy(np.float64) if times else None
    links = co_membership(groups, members, time, where=name, notes=notes)
    if not len(links):
        found = "; ".join(line for line in notes if line.startswith(name)) or "no records found"
        raise CrossnetError(f"{source}: no two people work together ({found})")
    names = [_plain_name(node) for node in nodes]
    return Graph(name, nodes.to_numpy(object), links, names=np.array(names, object))


def _align(nsf: Graph, dblp: Graph, have_namesakes: set[str], notes: list[str]) -> Alignment:
    """Match names in full, and also without middle initials, which either source may leave out."""
    in_full = align_by_names(replace(nsf, names=None), replace(dblp, names=None), [])
    without_initials = align_by_names(nsf, dblp, [])
    pairs = [
        (investigator, author)
        for investigator, author in np.concatenate([in_full.pairs, without_initials.pairs])
        if dblp.nodes[author] not in have_namesakes
        and not _initials_differ(nsf.nodes[investigator], dblp.nodes[author])
    ]
    alignment = make_alignment(nsf.name, dblp.name, np.array(pairs))
    notes.append(f"{alignment.name}: people anchored by name: {len(alignment.pairs):,}")
    named_in_both = np.count_nonzero(pd.Index(_name_keys(nsf)).isin(_name_keys(dblp)))
    doubtful = named_in_both - len(alignment.pairs)
    note(notes, alignment.name, "investigators with an ambiguous name or other initials left out", doubtful)
    return alignment


def _name_keys(graph: Graph) -> list[str]:
    return [name_key(_plain_name(node)) for node in graph.nodes]


def _plain_name(node: str) -> str:
    return MIDDLE_INITIAL.sub("", NAMESAKE_SUFFIX.sub("", node))


def _initials_differ(*names: str) -> bool:
    return len({match[1].casefold() for name in names if (match := MIDDLE_INITIAL.search(name))}) > 1


def _existing(path: str | Path | None, setting: str, what: str) -> Path:
    if not path:
        raise CrossnetError(f"dataset.{setting}: set it to your download of {what}")
    if not Path(path).exists():
        raise CrossnetError(f"dataset.{setting}: {path} does not exist")
    return Path(path)


def _year_span(years: Sequence[int] | None) -> range | None:
    match years:
        case None:
            return None
        case [int(first), int(last)] if first <= last:
            return range(first, last + 1)
    raise CrossnetError(f"dataset.years: expected [first,last] such as [2010,2019], got {years!r}")


def _venue_list(venues: Sequence[str] | str | None) -> list[str] | None:
    if venues is None:
        return None
    listed = [venues] if isinstance(venues, str) or not isinstance(venues, Sequence) else venues
    return sorted({str(venue).strip().casefold() for venue in listed}) or None
