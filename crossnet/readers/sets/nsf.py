"""Who held which award, from NSF's yearly archives: one XML or JSON file for each award."""

import json
import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from pathlib import Path, PurePath
from typing import NamedTuple
from xml.etree import ElementTree

import pandas as pd
from tqdm import tqdm

from crossnet.data.build import name_key, note
from crossnet.errors import CrossnetError
from crossnet.readers.sets.cache import Parsed

RECORD_SUFFIXES = {".xml", ".json"}
XML_FIELDS = ("NSF_ID", "FirstName", "PI_MID_INIT", "LastName", "RoleCode")
JSON_FIELDS = ("nsf_id", "pi_first_name", "pi_mid_init", "pi_last_name", "pi_role")
# What stands where nobody is named. It must be the whole name, as Null is a surname too.
PLACEHOLDER = re.compile(
    r"(\W|none|null|n/a|unknown|tb[adn]|to be (named|determined|announced))*|.*not available.*", re.IGNORECASE
)


class Investigator(NamedTuple):
    nsf_id: str
    name: str
    former: bool


class Award(NamedTuple):
    id: str
    start: date
    amended: date
    investigators: list[Investigator]


def award_files(path: Path) -> dict[str, Path]:
    """The archives and records in `path`, at any depth, by their names inside it."""
    if not path.is_dir():
        return {path.name: path}
    files = {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*")) if file.is_file()}
    return {name: file for name, file in files.items() if _is_wanted(name, {*RECORD_SUFFIXES, ".zip"})}


def read_investigators(files: Iterable[Path], years: range | None, former: bool) -> Parsed:
    """One row for each investigator of each award that starts in `years`.

    The columns are `group` (the award), `year` and `member` (a readable id).
    """
    awards, notes = _latest_awards(files)
    counts: Counter[str] = Counter()
    rows = []
    for award in sorted(awards, key=lambda award: (award.start, award.id)):
        if years and award.start.year not in years:
            counts["awards in other years"] += 1
            continue
        named = [person for person in award.investigators if person.name]
        kept = [person for person in named if former or not person.former]
        counts["investigators without a name"] += len(award.investigators) - len(named)
        counts["former investigators"] += len(named) - len(kept)
        counts["awards without an investigator"] += not kept
        rows += [(award.id, award.start.year, person.nsf_id, person.name) for person in kept]
    table = pd.DataFrame(rows, columns=["group", "year", "nsf_id", "name"], dtype=object)
    note(notes, "nsf", "awards kept", table["group"].nunique())
    for what, count in counts.items():
        note(notes, "nsf", f"{what} left out", count)
    note(notes, "nsf", "investigators without an NSF id, identified by name", (table["nsf_id"] == "").sum())
    members = _readable_ids(list(table["nsf_id"]), list(table["name"]))
    return table[["group", "year"]].astype({"year": "int32"}).assign(member=members), notes


def _readable_ids(nsf_ids: list[str], names: list[str]) -> list[str]:
    """Call each person as their latest award does, with the NSF id where people share that name."""
    mentions = list(zip(nsf_ids, map(name_key, names), strict=True))
    ids_of = defaultdict(set)
    for nsf_id, key in mentions:
        if nsf_id:
            ids_of[key].add(nsf_id)
    sole_id = {key: min(ids) for key, ids in ids_of.items() if len(ids) == 1}
    # A person is an NSF id or, failing that, a name.
    people = [nsf_id or sole_id.get(key, key) for nsf_id, key in mentions]
    readable = dict(zip(people, names, strict=True))
    bearers = Counter(map(name_key, readable.values()))
    for person, name in readable.items():
        if bearers[name_key(name)] > 1:
            readable[person] += " (NSF id unknown)" if person == name_key(name) else f" (NSF {person})"
    return [readable[person] for person in people]


def _latest_awards(files: Iterable[Path]) -> tuple[list[Award], list[str]]:
    """Each award once, as last amended. A broken record is counted: one must not spoil a whole archive."""
    awards: dict[str, Award] = {}
    broken = []
    repeats = 0
    for place, content in tqdm(_records(files), "NSF awards", unit=" files", delay=1, leave=False):
        try:
            award = _from_json(content) if place.suffix.lower() == ".json" else _from_xml(content)
        except ElementTree.ParseError, ValueError, LookupError, TypeError, AttributeError:
            broken.append(place)
            continue
        repeats += award.id in awards
        if award.amended >= awards.get(award.id, award).amended:
            awards[award.id] = award
    notes: list[str] = []
    note(notes, "nsf", "repeats of an award left out", repeats)
    if broken:
        note(notes, "nsf", f"empty or malformed records left out, such as {broken[0]}", len(broken))
    return list(awards.values()), notes


def _records(files: Iterable[Path]) -> Iterator[tuple[PurePath, bytes]]:
    for file in files:
        try:
            if file.suffix.lower() != ".zip":
                yield PurePath(file.name), file.read_bytes()
                continue
            with zipfile.ZipFile(file) as archive:
                for name in sorted(archive.namelist()):
                    if _is_wanted(name, RECORD_SUFFIXES):
                        yield PurePath(file.name, name), archive.read(name)
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise CrossnetError(f"{file}: cannot read it: {error}") from error


def _is_wanted(name: str, suffixes: set[str]) -> bool:
    """Hidden files are not: macOS adds a "._" twin of each file to its archives."""
    path = PurePath(name)
    return path.suffix.lower() in suffixes and not path.name.startswith(".")


def _from_xml(content: bytes) -> Award:
    (award,) = ElementTree.fromstring(content).iter("Award")
    people = [_investigator(*map(person.findtext, XML_FIELDS)) for person in award.iter("Investigator")]
    dates = map(award.findtext, ("AwardEffectiveDate", "MaxAmdLetterDate"))
    return _award(award.findtext("AwardID"), people, "%m/%d/%Y", *dates)


def _from_json(content: bytes) -> Award:
    award = json.loads(content)
    people = [_investigator(*map(person.get, JSON_FIELDS)) for person in award.get("pi") or ()]
    dates = map(award.get, ("awd_eff_date", "awd_max_amd_letter_date"))
    return _award(award["awd_id"], people, "%Y-%m-%d", *dates)


def _award(award_id: str | None, people: list[Investigator], date_format: str, *dates: str | None) -> Award:
    start, amended = (datetime.strptime(day.strip(), date_format).date() if day else None for day in dates)
    if not award_id or not start:
        raise ValueError("an award needs an id and a start date")
    return Award(award_id.strip(), start, amended or start, people)


def _investigator(*fields: str | None) -> Investigator:
    nsf_id, first, middle, last, role = (" ".join(str(field or "").split()) for field in fields)
    initial = f"{middle[0]}." if middle[:1].isalpha() and not PLACEHOLDER.fullmatch(middle) else ""
    name = " ".join(filter(None, (first, initial, last)))
    is_named = last and not PLACEHOLDER.fullmatch(f"{first} {last}")
    return Investigator(nsf_id, name if is_named else "", role.lower().startswith("former"))
