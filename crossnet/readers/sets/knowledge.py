"""Freebase and WordNet, alone or beside a part of DBpedia."""

import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from crossnet.data.build import align_by_names, make_alignment, note, positions, triples_graph
from crossnet.data.study import Graph, Study
from crossnet.readers.sets.download import fetch

PARTS = ("train", "valid", "test")
RELATION_LAST = [0, 2, 1]  # turns head, tail, relation into head, relation, tail


def fb15k237() -> Study:
    """Freebase without the inverse relations that give FB15K's test triples away."""
    notes: list[str] = []
    graph = triples_graph("fb15k237", _tar_parts("fb15k-237/FB15k-237.tar.gz"), notes)
    names = dict(_cells(lines_of("fb15k-237/entity2text.txt")))
    return Study(graph.name, {graph.name: with_names(graph, lambda node: names.get(node, ""))}, [], notes)


def wn18() -> Study:
    """WordNet's senses and 18 relations, most of which are another's inverse."""
    with zipfile.ZipFile(fetch("wn18/wn18.zip")) as archive:
        parts = {part: _cells(archive.read(f"wn18/{part}.txt").decode().splitlines()) for part in PARTS}
    return _wordnet("wn18", parts)


def wn18rr() -> Study:
    """WN18 without the inverse relations."""
    return _wordnet("wn18rr", _tar_parts("wn18rr/WN18RR.tar.gz"))


def fb15k237_db15k() -> Study:
    """FB15k-237 and DB15K, anchored by MMKB's sameAs links."""
    alone = fb15k237()
    freebase, notes = alone.graphs["fb15k237"], alone.notes
    dbpedia = _db15k(notes)
    same_as = _cells(lines_of("mmkb/DB15K/DB15K_SameAsLink.txt"), " ")
    uris = np.array([uri.strip("<>") for uri in same_as[:, 2]], object)
    pairs = np.column_stack([positions(same_as[:, 0], freebase.nodes), positions(uris, dbpedia.nodes)])
    known = pairs.min(axis=1) >= 0
    alignment = make_alignment(freebase.name, dbpedia.name, pairs[known])
    note(notes, alignment.name, "anchors that name an unknown node left out", np.count_nonzero(~known))
    return Study("fb15k237_db15k", {freebase.name: freebase, dbpedia.name: dbpedia}, [alignment], notes)


def wn18_dbpedia50() -> Study:
    """WN18 and DBpedia50, anchored where one sense's word is one entity's title."""
    alone = wn18()
    wordnet, notes = alone.graphs["wn18"], alone.notes
    parts = {part: _cells(lines_of(f"dbpedia50/{part}.txt"))[:, RELATION_LAST] for part in PARTS}
    dbpedia = with_names(triples_graph("dbpedia50", parts, notes), dbpedia_title)
    alignment = align_by_names(wordnet, dbpedia, notes)
    return Study("wn18_dbpedia50", {wordnet.name: wordnet, dbpedia.name: dbpedia}, [alignment], notes)


def lines_of(file: str) -> list[str]:
    return fetch(file).read_text("utf-8").splitlines()


def with_names(graph: Graph, name_of: Callable[[str], str]) -> Graph:
    return replace(graph, names=np.array([name_of(node) for node in graph.nodes], object))


def dbpedia_title(node: str) -> str:
    return node.split("/resource/", 1)[-1].replace("_", " ")


def _wordnet(name: str, parts: dict[str, np.ndarray]) -> Study:
    notes: list[str] = []
    entries = dict(_cells(lines_of("wn18/entity2text.txt")))  # each is "word, definition"
    graph = with_names(triples_graph(name, parts, notes), lambda node: entries[node].partition(",")[0])
    return Study(name, {name: graph}, [], notes)


def _db15k(notes: list[str]) -> Graph:
    """All its triples as one table, since the release's splits repeat each other's rows."""

    def rows(stem: str) -> np.ndarray:
        return _cells(lines_of(f"mmkb/DB15K-openke/{stem}2id.txt")[1:], " ")  # the first line is a count

    def uris(stem: str) -> np.ndarray:
        by_number = sorted(rows(stem), key=lambda row: int(row[1]))
        return np.array([uri.strip("<>") for uri, _ in by_number], object)

    entities = uris("entity")
    head, tail, relation = np.concatenate([rows(part) for part in PARTS]).astype(np.int64).T
    triples = np.column_stack([entities[head], uris("relation")[relation], entities[tail]])
    return with_names(triples_graph("db15k", {"edges": triples}, notes, entities), dbpedia_title)


def _tar_parts(file: str) -> dict[str, np.ndarray]:
    with tarfile.open(fetch(file)) as archive:
        texts = {member.name: text.read() for member in archive if (text := archive.extractfile(member))}
    return {part: _cells(texts[f"{part}.txt"].decode().splitlines()) for part in PARTS}


def _cells(lines: list[str], separator: str = "\t") -> np.ndarray:
    return np.array([line.split(separator) for line in lines], object)
