"""A user's folder of tables as a study."""

import os
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import permutations
from pathlib import Path

from crossnet.data.build import name_key
from crossnet.data.study import Study
from crossnet.errors import CrossnetError
from crossnet.readers.graphs.anchors import AnchorSource
from crossnet.readers.graphs.assemble import MAIN_TABLES, TABLES, GraphSource, assemble
from crossnet.readers.graphs.reading import Reading
from crossnet.readers.tables.table import Source

SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", ".xlsx", ".parquet")
UNREAD_SUFFIXES = ("", ".xls", ".ods", ".json", ".npy", ".zip", ".gz", ".dat")  # data, in other formats
Kinds = Mapping[str, str]
KINDS = {kind: kind for kind in TABLES} | {"triples": "edges"}  # a file's name → the table it holds
JUNK = re.compile(r"(?i)[.]|~\$|__macosx|__pycache__|thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\.|$)")


def read_graphs(
    path: Path | str,
    align: str = "files",
    directed: bool | list[str] | str = False,
    columns: Mapping[str, str | int | bool | None] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Study:
    """Read a folder of graphs, one graph's folder, or one table of links. See docs/data.md."""
    return _read(path, Reading(columns, header, encoding, decimal, prefix="dataset."), align, directed)


def read_knowledge_graphs(
    path: Path | str,
    align: str = "files",
    columns: Mapping[str, str | int | bool | None] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Study:
    """The same for tables of head, relation and tail."""
    reading = Reading(columns, header, encoding, decimal, prefix="dataset.", triples=True)
    return _read(path, reading, align, directed=True)


def _read(path: Path | str, reading: Reading, align: str, directed: bool | list[str] | str) -> Study:
    root = existing(path)
    name, entries = name_of(root), _entries(root) if root.is_dir() else []
    graph_folders = [it for it in entries if it.is_dir() and _holds_tables(it) and not _is_alignments(it)]
    if not graph_folders:
        return assemble(name, {name: graph_at(root, reading.notes)}, [], reading, align, directed)
    if _holds_tables(root):
        raise CrossnetError(
            f"{root}: holds both a graph's tables and the graph folder {graph_folders[0].name!r}; "
            "give each graph a folder of its own"
        )

    graphs = {folder.name: graph_at(folder, reading.notes) for folder in graph_folders}
    anchors = []
    for entry in entries:
        if _is_alignments(entry):
            anchors += [anchors_at(file, list(graphs)) for file in _anchor_files(entry, reading.notes)]
        elif entry not in graph_folders:
            _pass_over(entry, reading.notes)
    return assemble(name, graphs, anchors, reading, align, directed)


def existing(path: Path | str) -> Path:
    root = Path(str(path)).expanduser()
    if path == "" or not root.exists():
        raise CrossnetError(f"dataset.path: no file or folder {str(path)!r}")
    return root


def subfolders(root: Path) -> list[Path]:
    return [entry for entry in _entries(root) if entry.is_dir()]


def tables_in(folder: Path, kinds: Kinds, notes: list[str], skip: Sequence[Path] = ()) -> dict[str, Source]:
    tables: dict[str, Source] = {}
    for entry in (entry for entry in _entries(folder) if entry not in skip):
        if (kind := _kind(entry, kinds)) is None:
            _pass_over(entry, notes, kinds)
        elif kind in tables:
            raise CrossnetError(f"{entry}: {tables[kind]} holds the {kind} too; keep one of them")
        else:
            tables[kind] = entry
    return tables


def name_of(path: Path) -> str:
    """What to call the graph or study at `path`: `papers` for papers/, papers.csv or papers/edges.csv."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would take the name of a link's target)
    if path.is_dir():
        return path.name
    stem = _stem(path) or path.stem
    return (path.parent.name or stem) if stem.lower() in KINDS else stem


def graph_at(path: Path, notes: list[str]) -> GraphSource:
    """The tables of the graph in one folder, or in one file."""
    if not path.is_dir():
        return GraphSource({"members" if _kind(path) == "members" else "edges": path})
    tables = tables_in(path, KINDS, notes)
    if not tables.keys() & MAIN_TABLES:
        found = ", ".join(entry.name for entry in _entries(path)[:6]) or "nothing"
        raise CrossnetError(
            f"{path}: expected edges.csv, triples.csv, members.csv or train.csv, here or in a folder for "
            f"each graph; found {found}"
        )
    return GraphSource(tables)


def anchors_at(path: Path, graphs: Sequence[str]) -> AnchorSource:
    """A file called a--b joins a and b. Under any other name, its header must say what it joins."""
    pairs = {name_key(f"{a}--{b}"): (a, b) for a, b in permutations(graphs, 2)}
    return AnchorSource(path, pairs.get(name_key(_stem(path) or path.stem)))


def _anchor_files(folder: Path, notes: list[str]) -> list[Path]:
    files: dict[frozenset[str], Path] = {}
    for entry in _entries(folder):
        if (stem := _stem(entry)) is None:
            _pass_over(entry, notes)
        elif (other := files.setdefault(frozenset(name_key(stem).split("--")), entry)) != entry:
            raise CrossnetError(f"{entry}: {other} aligns the same graphs; keep one of them")
    return list(files.values())


def _pass_over(entry: Path, notes: list[str], kinds: Kinds = KINDS) -> None:
    """Say that `entry` is not read, or stop if it was probably meant to be."""
    files = _entries(entry) if entry.is_dir() else [entry]
    tables = list(filter(_stem, files))
    like_anchors = get_close_matches(entry.stem.lower(), ["alignments", "anchors"], cutoff=0.8)
    if kinds is KINDS and tables and (like_anchors or any("--" in file.name for file in tables)):
        raise CrossnetError(f"{entry}: is not read; anchors go in alignments/, beside the graphs' folders")
    for file in files:
        if (meant := _meant(file, kinds)) and all(_kind(it, kinds) != meant for it in _entries(file.parent)):
            raise CrossnetError(
                f"{file}: is not read; call it {meant} with one of {' '.join(SUFFIXES)}, or move it away"
            )
    notes.append(f"{entry}: ignored")


def _meant(path: Path, kinds: Kinds) -> str | None:
    """The table whose name is nearly this file's."""
    stem = path.name.lower().partition(".")[0]
    names = {**kinds, **dict.fromkeys(["val", "validation", "dev"] * ("valid" in kinds), "valid")}
    nearest = get_close_matches(stem, names, n=1, cutoff=0.75)
    is_data = _stem(path) or path.suffix.lower() in UNREAD_SUFFIXES
    return names[nearest[0]] if nearest and is_data and path.is_file() else None


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not JUNK.match(entry.name))
    except OSError as error:
        raise CrossnetError(f"{folder}: cannot read: {error.strerror}") from error


def _stem(path: Path) -> str | None:
    """A table's name without its suffixes; None for anything else."""
    suffix = next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None)
    return path.name[: -len(suffix)] if suffix else None


def _kind(path: Path, kinds: Kinds = KINDS) -> str | None:
    return kinds.get((_stem(path) or "").lower())


def _holds_tables(folder: Path) -> bool:
    return any(map(_kind, _entries(folder)))


def _is_alignments(entry: Path) -> bool:
    return entry.is_dir() and entry.name.lower() == "alignments"
