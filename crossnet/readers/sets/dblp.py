"""Who wrote which paper, streamed from dblp.xml or dblp.xml.gz."""

import gzip
import re
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from html.entities import name2codepoint
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import numpy as np
import pandas as pd
from tqdm import tqdm

from crossnet.data.build import note
from crossnet.errors import CrossnetError
from crossnet.readers.sets.cache import Parsed

PAPERS = {"article", "inproceedings", "incollection", "book", "phdthesis", "mastersthesis"}
HOMONYM_NUMBER = re.compile(r" \d{4}$")
CHUNK_BYTES = 1 << 14


def read_authors(path: Path, years: range | None, venues: Sequence[str] | None) -> Parsed:
    """One row for each author of each paper in `years` and `venues`. Memory grows with those rows only.

    The columns are `group` (the paper), `year`, `member` (dblp's name for the person, with its number)
    and `has_namesakes` (anywhere in dblp, filters or not).
    """
    wanted = {venue.strip().casefold() for venue in venues or ()}
    seen_venues: set[str] = set()
    people = People()
    counts: Counter[str] = Counter()
    codes: dict[str, int] = {}
    rows = array("i")
    for record in _records(path):
        authors = [name for author in record.findall("author") if (name := (author.text or "").strip())]
        people.learn(record, authors)
        if record.tag not in PAPERS:
            continue
        labels = _venue_labels(record) if wanted else set()
        seen_venues |= labels
        year = (record.findtext("year") or "").strip()
        if wanted and wanted.isdisjoint(labels):
            counts["in other venues left out"] += 1
        elif not authors or len(year) != 4 or not year.isdecimal():
            counts["without an author or a year left out"] += 1
        elif years and int(year) not in years:
            counts["in other years left out"] += 1
        else:
            counts["kept"] += 1
            for author in authors:
                rows.extend((counts["kept"], int(year), codes.setdefault(author, len(codes))))

    for venue in sorted(wanted - seen_venues):
        hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(venue, seen_venues, n=1))
        raise CrossnetError(f"dataset.venues: {venue!r} is not in {path}.{hint}")
    group, paper_year, code = np.asarray(rows).reshape(-1, 3).T
    members = [people.main_name.get(author, author) for author in codes]
    table = pd.DataFrame(
        {
            "group": group,
            "year": paper_year,
            "member": pd.Categorical(members)[code],
            "has_namesakes": np.array([people.has_namesakes(member) for member in members], bool)[code],
        }
    )
    notes: list[str] = []
    for fate, count in counts.items():
        note(notes, "dblp", f"papers {fate}", count)
    note(notes, "dblp", "spellings replaced by the main name", len(codes.keys() & people.main_name.keys()))
    return table, notes


class People:
    """What dblp knows about names: which are one person's, and which several people share."""

    def __init__(self) -> None:
        self.main_name: dict[str, str] = {}
        self._shared: set[str] = set()

    def learn(self, record: Element, authors: list[str]) -> None:
        for author in authors:
            if author[-1].isdigit() and HOMONYM_NUMBER.search(author):
                self._shared.add(HOMONYM_NUMBER.sub("", author))
        # The "authors" of a home page are one person's spellings, the main one first.
        if len(authors) > 1 and record.get("key", "").startswith("homepages/"):
            self.main_name.update(dict.fromkeys(authors[1:], authors[0]))

    def has_namesakes(self, name: str) -> bool:
        """True of "Wei Wang 0001", and of the bare "Wei Wang" that gathers the unassigned papers."""
        return HOMONYM_NUMBER.sub("", name) in self._shared


def _venue_labels(paper: Element) -> set[str]:
    """What the venue may be called: "conf/kdd" and "kdd" from the key, and its printed title."""
    stream = paper.get("key", "").split("/")[:-1][:2]
    title = paper.findtext("journal") or paper.findtext("booktitle") or ""
    return {label.casefold() for label in ("/".join(stream), *stream[1:], title.strip()) if label}


def _records(path: Path) -> Iterator[Element]:
    """Each child of <dblp>, forgotten once it has been yielded."""
    # An element opened by hand gives access to the tree as it grows, without iterparse's event per tag.
    builder = TreeBuilder()
    document = builder.start("document", {})
    parser = XMLParser(target=builder)
    # dblp.dtd declares a subset of HTML's entities, so it is never opened or fetched.
    parser.entity.update({name: chr(code) for name, code in name2codepoint.items()})
    try:
        size = path.stat().st_size
        with (
            path.open("rb") as raw,
            tqdm(desc="dblp", total=size, unit="B", unit_scale=True, delay=1, leave=False) as progress,
        ):
            file = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
            while chunk := file.read(CHUNK_BYTES):
                parser.feed(chunk)
                progress.update(raw.tell() - progress.n)
                for root in document:
                    yield from root[:-1]  # the last may be unfinished
                    del root[:-1]
            parser.close()
    except (OSError, EOFError, zlib.error, ParseError, LookupError) as error:
        raise CrossnetError(f"{path}: cannot read it as dblp's XML: {error}") from error
    if document[0].tag != "dblp":
        raise CrossnetError(f"{path}: not dblp's XML: it starts with <{document[0].tag}>")
    yield from document[0]
