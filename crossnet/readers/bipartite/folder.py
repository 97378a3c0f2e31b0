"""A user's folder of tables as bipartite data."""

from collections.abc import Mapping
from pathlib import Path

from crossnet.bounds import Count
from crossnet.data.build import name_key
from crossnet.data.study import TABLE, Study
from crossnet.errors import CrossnetError
from crossnet.readers.bipartite.assemble import PARTS, ROLES, assemble
from crossnet.readers.bipartite.sides import LAYOUTS
from crossnet.readers.bipartite.study import TWO_SIDES
from crossnet.readers.bipartite.values import Values
from crossnet.readers.graphs.folder import existing, name_of, subfolders, tables_in
from crossnet.readers.graphs.reading import Reading
from crossnet.readers.tables.table import Source

SIDE_KINDS = {kind: kind for kind in LAYOUTS}


def read_bipartite(
    path: Path | str,
    sides: list[str] | None = None,
    one_set: bool | None = None,
    neighbours: Count = 20,
    tfidf: bool | None = None,
    columns: Mapping[str, str | int | bool | None] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    values: Values = "links",
) -> Study:
    """Read a folder, or one table of links. See docs/bipartite.md."""
    root, notes = existing(path), list[str]()
    links: dict[str, Source] = {TABLE: root}
    found: dict[str, dict[str, Source]] = {}
    if root.is_dir():
        folders = subfolders(root)
        links = tables_in(root, {part: part for part in PARTS}, notes, skip=folders)
        found = {each.name: tables for each in folders if (tables := tables_in(each, SIDE_KINDS, notes))}
    keys = {name_key(name): tables for name, tables in found.items()}
    by_folders = sides is None and bool(found) and keys.keys().isdisjoint(TWO_SIDES)
    others = [name for name in found if name_key(name) not in TWO_SIDES]
    if by_folders and len(others) == 1:
        raise CrossnetError(
            f"{root}: only the side {others[0]} has a folder; list the headings of all sides, "
            f"as in dataset.sides=[other,{others[0]}]"
        )
    names = sides if sides is not None else others if by_folders else [*TWO_SIDES, *others]
    for name in found:
        if name_key(name) not in map(name_key, names):
            raise CrossnetError(
                f"{root / name}: is not among dataset.sides ({', '.join(names)}); rename or move it"
            )
    described = {name: keys.get(name_key(name), {}) for name in names}
    reading = Reading(columns, header, encoding, decimal, "dataset.", roles=(*names, *ROLES))
    reading.notes += notes
    in_order = not by_folders
    return assemble(name_of(root), links, described, reading, one_set, neighbours, tfidf, values, in_order)
