"""From a split's core to all the tensors that batches are drawn from."""

import math
from dataclasses import replace
from itertools import islice

import numpy as np
import torch

from crossnet.alignment.aligners import AnchorUse
from crossnet.data.core import Core
from crossnet.data.training_folds import FOLDS, Windows, training_folds
from crossnet.features.pairs import pair_features
from crossnet.features.structure import Structure, structures
from crossnet.features.training_pairs import TrainingPairs, training_pairs
from crossnet.models.model import Recipe
from crossnet.models.tensors import (
    AnchorTensors,
    Examples,
    GraphTensors,
    PairData,
    TrainingData,
    TripleTensors,
    columns,
)

HIDDEN_LINKS = 15_000  # folds of examples are added until each graph has hidden this many
FOLD_LINKS = 2_000_000  # or until the folds' graphs hold this many links in all
MOST_EXAMPLE_LINKS = 3 * HIDDEN_LINKS
FEATURE_WIDTH = 32


def training_data(core: Core, recipe: Recipe, use: AnchorUse, device: torch.device) -> TrainingData:
    graphs = _tensors(core, device)
    anchors = {each.name: AnchorTensors.of(each, core).to(device) for each in core.alignments}
    entities = recipe.sharing.match(core, use)
    data = TrainingData(core, graphs, anchors, entities, graphs, entities)
    return _with_examples(data, recipe, use, device) if recipe.decoder_class.uses_pair_features else data


def _tensors(core: Core, device: torch.device) -> dict[str, GraphTensors | TripleTensors]:
    return {
        name: (GraphTensors if each.graph.relations is None else TripleTensors).of(each).to(device)
        for name, each in core.graphs.items()
    }


def _with_examples(data: TrainingData, recipe: Recipe, use: AnchorUse, device: torch.device) -> TrainingData:
    """Each fold's pair features, and the anchors inferred for it, come from the other folds alone."""
    core, random = data.core, np.random.default_rng(int(torch.randint(2**31, ())))
    sizes = [len(each.train) for each in core.graphs.values()]
    count = min(FOLDS, math.ceil(FOLDS * HIDDEN_LINKS / min(sizes)), 1 + FOLD_LINKS // sum(sizes))
    describers, drawn = pair_features(recipe.feature), {name: list[TrainingPairs]() for name in core.graphs}
    features = {
        name: _principal(each.graph.features)
        for name, each in core.graphs.items()
        if each.graph.features is not None and recipe.inputs.feature_scale
    }
    for number, folds in enumerate(islice(training_folds(core, Windows.of(core), random), count)):
        shown = core.showing({name: fold.shown for name, fold in folds.items()})
        entities = recipe.sharing.match(shown, use)
        if not number:
            data = replace(data, shown=_tensors(shown, device), shown_entities=entities)
        for name, structure in structures(shown, entities, features).items():
            arguments = structure, core.graphs[name], folds[name], MOST_EXAMPLE_LINKS // count, random
            drawn[name].append(training_pairs(describers, *arguments))

    lenders = {
        name: it.spread(core.kept[name]) for name, it in structures(core, data.entities, features).items()
    }
    whole, newcomers = dict(lenders), _newcomers(data)
    for name, other, (nodes, places) in newcomers:
        whole[name] = whole[name].hosting(places, lenders[other], nodes, core.kept[name].types[places])
    pairs = {name: _pair_data(drawn[name], whole[name], recipe).to(device) for name in core.graphs}
    return replace(data, pairs=pairs, newcomers=newcomers)


def _pair_data(folds: list[TrainingPairs], structure: Structure, recipe: Recipe) -> PairData:
    names = list(folds[0].features)
    inputs = torch.cat(
        [columns(np.array([fold.features[name] for name in names], np.float32)) for fold in folds]
    )
    mean, scale = inputs.mean(0), inputs.std(0, correction=0).clamp(min=0.1)
    # Many partners together get no more say than one, or a small graph would learn their noise.
    of_partners = torch.tensor([name.rpartition("/")[0] in structure.partners for name in names])
    scale[of_partners] *= max(1, len(structure.partners))
    pairs, is_link, correction = (
        torch.from_numpy(np.concatenate([getattr(fold, name) for fold in folds]))
        for name in ("pairs", "is_link", "correction")
    )
    unseen = torch.arange(len(pairs)) < len(folds[0].pairs)
    examples = Examples(pairs.T, (inputs - mean) / scale, is_link.float(), correction.float(), unseen)
    return PairData(examples, names, mean, scale, structure, recipe.feature)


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
