"""From a split's core to all the tensors that batches are drawn from."""

from dataclasses import replace

import numpy as np
import torch

from crossnet.alignment.aligners import AnchorUse
from crossnet.data.core import Core
from crossnet.features.fading import Present
from crossnet.features.pairs import pair_features
from crossnet.features.structure import structures
from crossnet.models.model import Recipe
from crossnet.models.tensors import (
    AnchorTensors,
    GraphTensors,
    PairData,
    TrainingData,
    TripleTensors,
)
from crossnet.training.examples import Drawn, Folds, pair_data

FEATURE_WIDTH = 32


def training_data(core: Core, recipe: Recipe, use: AnchorUse, device: torch.device) -> TrainingData:
    graphs = _tensors(core, device)
    anchors = {each.name: AnchorTensors.of(each, core).to(device) for each in core.alignments}
    entities = recipe.sharing.match(core, use)
    data = TrainingData(core, graphs, anchors, entities, graphs, entities)
    ranked = [name for name in core.graphs if recipe.has_ranker(core, name)]
    return _with_examples(data, ranked, recipe, use, device) if ranked else data


def _tensors(core: Core, device: torch.device) -> dict[str, GraphTensors | TripleTensors]:
    return {
        name: (GraphTensors if each.graph.relations is None else TripleTensors).of(each).to(device)
        for name, each in core.graphs.items()
    }


def _with_examples(
    data: TrainingData, names: list[str], recipe: Recipe, use: AnchorUse, device: torch.device
) -> TrainingData:
    """Each fold's pair features, and the anchors inferred for it, come from what it shows alone."""
    core, folds = data.core, Folds(data.core)
    describers, drawn = pair_features(recipe.feature), {name: list[Drawn]() for name in names}
    features = {
        name: _principal(each.graph.features)
        for name, each in core.graphs.items()
        if each.graph.features is not None and recipe.inputs.feature_scale
    }
    present = Present.of(core)
    for number, fold in enumerate(folds):
        shown = core.showing({name: each.shown for name, each in fold.items()})
        entities = recipe.sharing.match(shown, use)
        if not number:  # the embedding of a graph that began only then has nothing else to train on
            whole = core.showing({name: it.shown or core.graphs[name].history for name, it in fold.items()})
            data = replace(data, shown=_tensors(whole, device), shown_entities=entities)
        seen = structures(shown, entities, features, present and Present.of(shown, present.unit))
        for name in (name for name in names if fold[name].shown):
            drawn[name].append(folds.draw(number, fold[name], seen[name], describers))

    latest = structures(core, data.entities, features, present)
    for name in (name for name in names if not any(len(it.new.pairs) for it in drawn[name])):
        drawn[name] = [folds.blank(latest[name], describers)]
    lenders = {name: it.spread(core.kept[name]) for name, it in latest.items()}
    hosts, newcomers = dict(lenders), _newcomers(data)
    for name, other, (nodes, places) in newcomers:
        hosts[name] = hosts[name].hosting(places, lenders[other], nodes, core.kept[name].types[places])
    # The same things foretell a link in any graph, and a sparse one has too few links to learn them from.
    sharing = [name for name in names if data.entities and latest[name].timed]
    pairs: dict[str, PairData] = {}
    for peers in filter(None, [sharing, *([name] for name in names if name not in sharing)]):
        pairs |= pair_data({name: drawn[name] for name in peers}, hosts, core, recipe.feature)
    return replace(data, pairs={name: it.to(device) for name, it in pairs.items()}, newcomers=newcomers)


def _newcomers(data: TrainingData) -> list[tuple[str, str, np.ndarray]]:
    """A node with only an anchor often exists for a held-out link, so training must not know of it."""
    found, kept = [], data.core.kept
    for name in kept:
        for other in (
            reversed(data.entities.partners[name]) if data.entities else ()
        ):  # the best has the last word
            theirs, ours = anchors = kept[name].anchors[other].T
            if (new := kept[other].nodes[theirs] & ~kept[name].nodes[ours]).any():
                found.append((name, other, anchors[:, new]))
    return found


def _principal(features: np.ndarray) -> np.ndarray:
    """(n, at most FEATURE_WIDTH), so that comparing a pair costs little however many features there are."""
    if features.shape[1] <= FEATURE_WIDTH:
        return features
    matrix = torch.tensor(features)
    projected = matrix @ torch.svd_lowrank(matrix, min(FEATURE_WIDTH, len(matrix)), niter=4)[2]
    return (projected / projected.square().mean().sqrt().clamp(min=1e-12)).numpy()
