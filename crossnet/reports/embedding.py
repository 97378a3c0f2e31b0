"""A map of one run's vectors, with its anchors."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from crossnet.data.study import TABLE
from crossnet.errors import CrossnetError
from crossnet.reports.canvas import COLOURS, Colours, Picture, label, legend, panels
from crossnet.reports.comparison import Comparison
from crossnet.reports.records import Record
from crossnet.runs.folder import RunFolder

MOST_POINTS, MOST_LINES, MOST_PANELS = 1500, 60, 3


@dataclass(frozen=True)
class Scene:
    """The (n, d) vectors of one or two sets in one space, and (t, 2) pairs across them to join by lines."""

    vectors: dict[str, np.ndarray]
    lines: np.ndarray


def embedding(comparison: Comparison, _: Colours) -> Iterator[Picture]:
    variants = comparison.conditions[0]
    picks = (
        comparison.pick(each, scope)
        for each in ([it for it in variants if it.transfers], variants)
        for scope in comparison.scopes
    )
    best = next(filter(None, picks), variants[0])
    run = next(iter(best.runs.values()))
    table = comparison.kind == "bipartite"
    scenes = []
    with suppress(CrossnetError):  # the arrays are large, and often left behind when results are copied
        scenes = _scenes(run)
    if not scenes:
        return
    figure, axes = panels([" and ".join(scene.vectors) for scene in scenes], 4.4 if len(scenes) == 1 else 3.2)
    names = list(dict.fromkeys(name for scene in scenes for name in scene.vectors))
    for panel, scene in zip(axes, scenes, strict=True):
        _draw(panel, scene, names, "known links" if table else "anchors")
    legend(figure)
    caption = f"{comparison.name(best)}, seed {run.seeds[1]}: two principal components of the unit vectors."
    if not table and len(scenes[0].vectors) > 1:
        caption += (
            " One graph is rotated onto the other by half of the anchors. Lines join some of the other half,"
            " so short lines mean that the spaces agree. Nodes that share a vector coincide."
        )
    yield Picture.of(figure, "embedding", "Map of the embeddings", caption)


def overlay(
    left: np.ndarray, right: np.ndarray, anchors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both (n, d) sets at unit length, `right` rotated onto `left`; and the anchors not used for that."""
    width = max(left.shape[1], right.shape[1])
    left, right = (np.pad(_unit(each), [(0, 0), (0, width - each.shape[1])]) for each in (left, right))
    fitted, rest = np.array_split(np.random.default_rng(0).permutation(anchors), 2)
    # The small identity leaves alone the directions on which the anchors are silent.
    turn, _, back = np.linalg.svd(right[fitted[:, 1]].T @ left[fitted[:, 0]] + 1e-3 * np.eye(width))
    return left, right @ turn @ back, rest


def _scenes(run: Record) -> list[Scene]:
    from crossnet.runs.store import Store  # which needs torch, unlike the rest of a report

    store, stage = Store(RunFolder(run.path)), run.manifest["stages"]["test"]
    if run.kind == "bipartite":
        graph, scorer = store.graph(TABLE), store.scorer(stage, TABLE)
        vectors = {
            side: _unit(scorer.embed(end, graph.node_set(end).nodes).numpy())
            for end, side in enumerate(graph.sides)
        }
        links = graph.links.pairs[graph.links.are_positive(graph.links)] - [
            graph.node_set(it).first for it in range(len(vectors))
        ]
        return (
            [Scene(vectors, np.random.default_rng(0).permutation(links))]
            if len(vectors) == 2 and all(it.size for it in vectors.values())
            else []
        )
    vectors = {
        name: store.scorer(stage, name).embed(0, slice(None)).numpy() for name in run.manifest["graphs"]
    }
    scenes = []
    for each in [it for it in store.alignments() if vectors.keys() >= {it.left, it.right}][:MOST_PANELS]:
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
        panel.add_collection(
            LineCollection(list(ends), colors="#222222", linewidths=0.6, zorder=3, label=lines_label)
        )
        panel.plot(*ends.reshape(-1, 2).T, ".", color="#222222", markersize=2.5)
    panel.set(xticks=[], yticks=[])
    panel.set_aspect("equal", "datalim")
    panel.spines[:].set(visible=True, color="#dddddd")
