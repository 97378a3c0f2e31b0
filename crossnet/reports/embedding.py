"""A map of one run's vectors, with its anchors."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from crossnet.errors import CrossnetError
from crossnet.reports.canvas import COLOURS, Colours, Picture, label, legend, panels
from crossnet.reports.comparison import Comparison
from crossnet.reports.records import Record
from crossnet.runs.folder import RunFolder
from crossnet.runs.npz import decode, open_arrays

MOST_POINTS, MOST_TIES, MOST_PANELS, SKETCH = 1500, 60, 3, 16


@dataclass(frozen=True)
class Scene:
    """The (n, d) vectors of one or two sets in one space, and (t, 2) pairs across them to join by lines."""

    vectors: dict[str, np.ndarray]
    ties: np.ndarray


def embedding(comparison: Comparison, _: Colours) -> Iterator[Picture]:
    variants = comparison.conditions[0]
    picks = (
        comparison.pick(each, scope)
        for each in ([it for it in variants if it.transfers], variants)
        for scope in comparison.scopes
    )
    best = next(filter(None, picks), variants[0])
    run = next(iter(best.runs.values()))
    cells = comparison.kind == "bipartite"
    scenes = []
    with suppress(CrossnetError):  # the arrays are large, and often left behind when results are copied
        scenes = _of_cells(run) if cells else _of_graphs(run)
    if not scenes:
        return
    figure, axes = panels([" and ".join(scene.vectors) for scene in scenes], 4.4 if len(scenes) == 1 else 3.2)
    names = list(dict.fromkeys(name for scene in scenes for name in scene.vectors))
    for panel, scene in zip(axes, scenes, strict=True):
        _draw(panel, scene, names, "known links" if cells else "anchors")
    legend(figure)
    caption = f"{comparison.name(best)}, seed {run.seeds[1]}: two principal components of the unit vectors."
    if not cells and len(scenes[0].vectors) > 1:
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


def _of_graphs(run: Record) -> list[Scene]:
    folder = RunFolder(run.path)
    with open_arrays(folder.scorer_file(run.manifest["stages"]["test"])) as arrays:
        vectors = {name: arrays[f"{index}/vectors"] for index, name in enumerate(decode(arrays["graphs"]))}
    with open_arrays(folder.split_file) as arrays:
        anchors = {tuple(pair): arrays[f"anchors/{i}"] for i, pair in enumerate(decode(arrays["alignments"]))}
    scenes = []
    for pair in [pair for pair in anchors if vectors.keys() >= set(pair)][:MOST_PANELS]:
        *both, ties = overlay(vectors[pair[0]], vectors[pair[1]], anchors[pair])
        scenes.append(Scene(dict(zip(pair, both, strict=True)), ties))
    alone = list(vectors)[:MOST_PANELS]
    return scenes or [Scene({name: _unit(vectors[name])}, np.empty((0, 2), int)) for name in alone]


def _of_cells(run: Record) -> list[Scene]:
    """The leading singular vectors of the scores, from a random sketch; for two sides only."""
    folder, sides = RunFolder(run.path), run.manifest["graphs"]
    with open_arrays(folder.scorer_file(run.manifest["stages"]["test"])) as arrays:
        if len(sides) > 2 or not {"table", "factors/0"} & set(arrays):
            return []
        parts = [arrays["table"]] if "table" in arrays else [arrays["factors/0"], arrays["factors/1"].T]
        places = [arrays.get(f"places/{side}", slice(None)) for side in range(2)]  # where a solver renumbered
    with open_arrays(folder.split_file) as arrays:
        keys, values = arrays["keys"], arrays.get("value")
        implicit = decode(arrays["about"]).get("implicit")
    random, width = np.random.default_rng(0), parts[-1].shape[1]
    basis = np.linalg.qr(np.linalg.multi_dot([*parts, random.standard_normal((width, SKETCH), np.float32)])).Q
    turn, singular, right = np.linalg.svd(np.linalg.multi_dot([basis.T, *parts]), full_matrices=False)
    both = [
        _unit(each * np.sqrt(singular))[at] for each, at in zip((basis @ turn, right.T), places, strict=True)
    ]
    links = random.permutation(keys if values is None or implicit else keys[values > values.mean()])
    return [Scene(dict(zip(sides, both, strict=True)), np.column_stack(np.divmod(links, len(both[1]))))]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def _draw(panel: Axes, scene: Scene, names: list[str], ties_label: str) -> None:
    random, sets = np.random.default_rng(0), list(scene.vectors.values())
    # A node without evidence has a vector of zeros, which is no place on the map.
    samples = [each[random.permutation(np.flatnonzero(each.any(1)))[:MOST_POINTS]] for each in sets]
    centred = np.concatenate(samples)
    centred = np.pad(centred - centred.mean(0), [(0, 0), (0, 1)])  # so that one dimension still has a plane
    plane = np.linalg.eigh(centred.T @ centred)[1][:-1, :-3:-1]
    for name, sample in zip(scene.vectors, samples, strict=True):
        look: dict[str, Any] = {"color": COLOURS[names.index(name)], "alpha": 0.5, "label": label(name)}
        panel.plot(*(sample @ plane).T, "o", markersize=3, markeredgewidth=0, **look)
    if len(ties := scene.ties[:MOST_TIES]):
        ends = np.stack([each[nodes] @ plane for each, nodes in zip(sets, ties.T, strict=True)], axis=1)
        panel.add_collection(
            LineCollection(list(ends), colors="#222222", linewidths=0.6, zorder=3, label=ties_label)
        )
        panel.plot(*ends.reshape(-1, 2).T, ".", color="#222222", markersize=2.5)
    panel.set(xticks=[], yticks=[])
    panel.set_aspect("equal", "datalim")
    panel.spines[:].set(visible=True, color="#dddddd")
