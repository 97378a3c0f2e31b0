"""A map of one run's vectors, with its anchors."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from crossnet.data.links import Links
from crossnet.data.study import TABLE, Graph
from crossnet.errors import CrossnetError
from crossnet.reports.canvas import COLOURS, Colours, Picture, label, panels
from crossnet.reports.comparison import Comparison
from crossnet.reports.records import Record
from crossnet.runs.folder import RunFolder
from crossnet.runs.npz import open_arrays, read_tree

MOST_POINTS, MOST_LINES, MOST_PANELS = 1500, 60, 3
SKETCH = 16  # random directions, from which the leading ones of a table are found


class Scene(NamedTuple):
    """The (n, d) vectors of one or two sets in one space, and (t, 2) pairs across them to join by lines."""

    vectors: dict[str, np.ndarray]
    lines: np.ndarray


def embedding(comparison: Comparison, _: Colours) -> Iterator[Picture]:
    variants = comparison.conditions[0]
    transferring = [each for each in variants if each.transfers]
    picks = (comparison.pick(some, scope) for some in (transferring, variants) for scope in comparison.scopes)
    best = next(filter(None, picks), variants[0])
    run = next(iter(best.runs.values()))
    table = comparison.kind == "bipartite"
    scenes = []
    with suppress(CrossnetError):  # the arrays are large, and often left behind when results are copied
        scenes = _of_table(run) if table else _of_graphs(run)
    if not scenes:
        return
    figure, axes = panels([" and ".join(scene.vectors) for scene in scenes], 4.4 if len(scenes) == 1 else 3.2)
    names = list(dict.fromkeys(name for scene in scenes for name in scene.vectors))
    for panel, scene in zip(axes, scenes, strict=True):
        _draw(panel, scene, names, "known links" if table else "anchors")
    caption = f"{comparison.name(best)}, seed {run.seeds[1]}: two principal components of the unit vectors."
    if not table and len(scenes[0].vectors) > 1:
        caption += (
            " One graph is rotated onto the other by half of the anchors. Lines join some of the other half,"
            " so short lines mean that the spaces agree. Nodes that share a vector coincide."
        )
    yield Picture.of(figure, "embedding", "Map of the embeddings", caption)


def overlay(left: np.ndarray, right: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, ...]:
    """Both (n, d) sets at unit length, `right` rotated onto `left`; and the anchors not used for that."""
    width = max(left.shape[1], right.shape[1])
    left, right = (np.pad(_unit(each), [(0, 0), (0, width - each.shape[1])]) for each in (left, right))
    fitted, rest = np.array_split(np.random.default_rng(0).permutation(anchors), 2)
    # The small identity leaves alone the directions on which the anchors are silent.
    turn, _, back = np.linalg.svd(right[fitted[:, 1]].T @ left[fitted[:, 0]] + 1e-3 * np.eye(width))
    return left, right @ turn @ back, rest


def _stored(run: Record, *route: str | int) -> Any:
    """A part of the tested scorers, or of the splits. Only format 1 needs torch for that."""
    folder = RunFolder(run.path)
    file = folder.scorer_file(run.manifest["stages"]["test"]) if route[0] == "scorers" else folder.split_file
    if folder.outdated:
        from crossnet.runs.store import Store

        return Store(folder).load(file, *route)
    with open_arrays(file) as arrays:
        return read_tree(arrays, route, defaultdict(lambda: SimpleNamespace, graph=Graph, links=Links))


def _of_table(run: Record) -> list[Scene]:
    """For two sides only."""
    graph, scorer = _stored(run, -1, "graphs", TABLE, "graph"), _stored(run, "scorers", TABLE)
    if len(graph.sides) > 2:
        return []
    sides = [graph.node_set(end) for end in (0, 1)]
    if hasattr(scorer, "vectors"):
        both = [np.asarray(scorer.vectors)[side.nodes] for side in sides]
    elif factors := _singular_vectors(scorer.field.terms[0]):
        both = [each[scorer.places[side.nodes]] for each, side in zip(factors, sides, strict=True)]
    else:
        return []
    links = graph.links.pairs[graph.links.are_positive(graph.links)] - [side.first for side in sides]
    vectors = dict(zip(graph.sides, map(_unit, both), strict=True))
    return [Scene(vectors, np.random.default_rng(0).permutation(links))]


def _singular_vectors(term: Any) -> list[np.ndarray]:
    """U√Σ and V√Σ of a solver's scores, from one random sketch, so that both sides are in one space."""
    if hasattr(term, "keys"):  # single entries have no vectors
        return []
    parts = [term.core] if hasattr(term, "core") else [term.factors[0], term.factors[1].T]
    parts = list(map(np.asarray, parts))
    sketch = np.random.default_rng(0).standard_normal((parts[-1].shape[1], SKETCH), np.float32)
    basis = np.linalg.qr(np.linalg.multi_dot([*parts, sketch])).Q
    turn, singular, right = np.linalg.svd(np.linalg.multi_dot([basis.T, *parts]), full_matrices=False)
    return [each * np.sqrt(singular) for each in (basis @ turn, right.T)]


def _of_graphs(run: Record) -> list[Scene]:
    vectors = {name: np.asarray(_stored(run, "scorers", name, "vectors")) for name in run.manifest["graphs"]}
    alignments = [it for it in _stored(run, -1, "alignments") if vectors.keys() >= {it.left, it.right}]
    scenes = []
    for each in alignments[:MOST_PANELS]:
        *both, lines = overlay(vectors[each.left], vectors[each.right], each.pairs)
        scenes.append(Scene(dict(zip((each.left, each.right), both, strict=True)), lines))
    alone = list(vectors)[:MOST_PANELS]
    return scenes or [Scene({name: _unit(vectors[name])}, np.empty((0, 2), int)) for name in alone]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def _draw(panel: Axes, scene: Scene, names: list[str], lines_label: str) -> None:
    random, sets = np.random.default_rng(0), list(scene.vectors.values())
    # A node without evidence has a vector of zeros, which is no place on the map.
    samples = [each[random.permutation(np.flatnonzero(each.any(1)))[:MOST_POINTS]] for each in sets]
    centred = np.concatenate(samples)
    centred = np.pad(centred - centred.mean(0), [(0, 0), (0, 1)])  # so that one dimension still has a plane
    plane = np.linalg.eigh(centred.T @ centred)[1][:-1, :-3:-1]
    for name, sample in zip(scene.vectors, samples, strict=True):
        look: dict[str, Any] = {"color": COLOURS[names.index(name)], "alpha": 0.5, "label": label(name)}
        panel.plot(*(sample @ plane).T, "o", markersize=3, markeredgewidth=0, **look)
    if len(lines := scene.lines[:MOST_LINES]):
        ends = np.stack([each[nodes] @ plane for each, nodes in zip(sets, lines.T, strict=True)], axis=1)
        joins = LineCollection(list(ends), colors="#222222", linewidths=0.6, zorder=3, label=lines_label)
        panel.add_collection(joins)
        panel.plot(*ends.reshape(-1, 2).T, ".", color="#222222", markersize=2.5)
    panel.set(xticks=[], yticks=[])
    panel.set_aspect("equal", "datalim")
    panel.spines[:].set(visible=True, color="#dddddd")
