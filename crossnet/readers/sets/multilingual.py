"""DBP-5L and E-PKG: a knowledge graph for each language, with triples and anchors written as numbers."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from crossnet.data.build import make_alignment, note, numbers_as_ids, positions, triples_graph
from crossnet.data.study import Study
from crossnet.errors import CrossnetError, refuse_unknown
from crossnet.readers.sets.download import fetch, registry
from crossnet.readers.sets.knowledge import dbpedia_title, lines_of, with_names

DBP5L_LANGUAGES = ("el", "en", "es", "fr", "ja")
EPKG_SIZES = {"de": 17223, "es": 9595, "fr": 17068, "it": 15670, "jp": 2642, "uk": 16544}
PARTS = {"train": "train", "valid": "val", "test": "test"}


def dbp5l(languages: Sequence[str] | str = DBP5L_LANGUAGES) -> Study:
    """DBpedia in five languages. Ids are the entities' URIs: their line numbers would give anchors away."""
    chosen = _chosen(languages, DBP5L_LANGUAGES)
    entities = {language: np.array(lines_of(f"dbp5l/entity/{language}.tsv"), object) for language in chosen}
    return _study("dbp5l", entities, lines_of("dbp5l/relations.txt"), dbpedia_title)


def epkg(languages: Sequence[str] | str = tuple(EPKG_SIZES)) -> Study:
    """Products in six markets. The release names no entities, so ids are its numbers."""
    chosen = _chosen(languages, list(EPKG_SIZES))
    entities = {language: numbers_as_ids(np.arange(EPKG_SIZES[language])) for language in chosen}
    return _study("epkg", entities, [line.split("\t")[1] for line in lines_of("epkg/relations.txt")])


def _chosen(languages: Sequence[str] | str, choices: Sequence[str]) -> list[str]:
    chosen = [languages] if isinstance(languages, str) else list(languages)
    refuse_unknown("dataset.languages", chosen, choices)
    if not chosen or len(set(chosen)) < len(chosen):
        raise CrossnetError(f"dataset.languages: expected one or more different languages; got {chosen}")
    return sorted(chosen)


def _study(
    name: str,
    entities: dict[str, np.ndarray],
    relations: list[str],
    title: Callable[[str], str] | None = None,
) -> Study:
    """The files' numbers are places in `entities` and in `relations`."""
    notes: list[str] = []
    graphs, node_of = {}, {}
    for language, ids in entities.items():
        parts = {}
        for part, suffix in PARTS.items():
            head, relation, tail = _numbers(f"{name}/kg/{language}-{suffix}.tsv").T
            parts[part] = np.column_stack([ids[head], np.array(relations, object)[relation], ids[tail]])
        graph = triples_graph(language, parts, notes, ids)
        note(notes, language, "repeats in the list of entities merged", len(ids) - graph.size)
        graphs[language] = with_names(graph, title) if title else graph
        node_of[language] = positions(ids, graph.nodes)

    alignments = []
    for left, right in combinations(graphs, 2):
        folder = f"{name}/seed_alignlinks"
        forth, back = f"{folder}/{left}-{right}.tsv", f"{folder}/{right}-{left}.tsv"
        rows = _numbers(forth) if forth in registry() else _numbers(back)[:, ::-1]
        pairs = np.column_stack([node_of[left][rows[:, 0]], node_of[right][rows[:, 1]]])
        alignments.append(alignment := make_alignment(left, right, pairs))
        note(notes, alignment.name, "repeated anchors merged", len(pairs) - len(alignment.pairs))
    return Study(name, graphs, alignments, notes)


def _numbers(file: str) -> np.ndarray:
    return np.loadtxt(fetch(file)).astype(np.int64)  # anchors are written as 3931.0
