"""The structural decoder, and the task that hides links from it."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crossnet.bounds import Count, NonNegative
from crossnet.data.batch import Batch, GraphTensors
from crossnet.data.core import Kept, spread
from crossnet.data.hiding import FOLDS, training_folds
from crossnet.models.decoders import Dot
from crossnet.models.matching import AS_GIVEN, AnchorUse, Ties
from crossnet.models.scorer import Scorer
from crossnet.models.structural.lessons import Lesson, lesson
from crossnet.models.structural.scorer import StructuralScorer, compare, judge
from crossnet.models.structural.structure import Structure, structures
from crossnet.models.table import Table, whole
from crossnet.models.task import LinkTask, Recipe
from crossnet.models.translation import translated
from crossnet.ops.pairs import pair_dot

LESSON_LINKS = 15_000  # folds are added until each graph has hidden this many
FOLD_LINKS = 2_000_000  # or until the folds' graphs hold this many links in all
MOST_EXAMPLE_LINKS = 3 * LESSON_LINKS
FEATURE_WIDTH = 32
PACE = 4  # of the network, against the optimiser's rate for the encoder's weights
MEMORY = 0.9  # of the running mean of its weights, which is what gets exported


class StructuralTask(LinkTask):
    """The embedding never sees the first fold of links, so the decoder learns there how far to trust it.

    Each fold's structure, and the anchors inferred for it, come from the other folds alone.
    """

    def __init__(self, batch: Batch, recipe: Recipe, use: AnchorUse = AS_GIVEN) -> None:
        random = np.random.default_rng(int(torch.randint(2**31, ())))
        sizes = [graph.links.shape[1] for graph in batch.graphs.values()]
        count = min(FOLDS, math.ceil(FOLDS * LESSON_LINKS / min(sizes)), 1 + FOLD_LINKS // sum(sizes))
        histories = {name: graph.history for name, graph in batch.graphs.items()}
        directed = {name: graph.directed for name, graph in batch.graphs.items()}
        lessons: dict[str, list[Lesson]] = {name: [] for name in batch.graphs}
        for number, folds in enumerate(islice(training_folds(histories, directed, random), count)):
            seen = batch.showing({name: fold.shown for name, fold in folds.items()})
            if not number:
                super().__init__(seen, recipe, use)
                self.seen = seen
            found = structures(seen.graphs, recipe.sharing.ties(seen, use) if number else self.ties)
            for name, graph in batch.graphs.items():
                lessons[name].append(
                    lesson(found[name], graph, folds[name], MOST_EXAMPLE_LINKS // count, random)
                )
        self.whole_ties = recipe.sharing.ties(batch, use)
        found = structures(batch.graphs, self.whole_ties)
        self.structures = {name: each.spread(batch.kept[name]) for name, each in found.items()}
        self.newcomers = _newcomers(batch, self.whole_ties)
        lenders = dict(self.structures)
        for name, other, (nodes, places) in self.newcomers:
            self.structures[name] = self.structures[name].hosting(places, lenders[other], nodes)
        for name, decoder in self.decoders.items():
            features = batch.graphs[name].features if self.inputs[name].feature_count else None
            decoder.prepare(found[name], lessons[name], features)

    @property
    def answering_ties(self) -> Ties | None:
        return self.whole_ties

    def losses(
        self, batch: Batch, trained: Collection[str], frozen: Mapping[str, Tensor], step: int = 0
    ) -> dict[str, Tensor]:
        for name in trained:
            self.decoders[name].draw()
        return super().losses(self.seen, trained, frozen, step)

    def needed(self, nodes: dict[str, Tensor]) -> dict[str, Tensor]:
        return super().needed(
            {name: torch.cat([each, self.decoders[name].ends()]) for name, each in nodes.items()}
        )

    @torch.no_grad()
    def export(self, batch: Batch, names: Collection[str]) -> dict[str, Any]:
        hosting = [each for each in self.newcomers if each[0] in names]
        trained = super().export(batch, {*names, *(other for _, other, _ in hosting)})
        embeddings = dict(trained)
        for name, other, (nodes, places) in hosting:
            vectors = translated(
                trained[other].vectors, trained[name].vectors, batch.kept[name].anchors[other], nodes
            )
            embeddings[name] = embeddings[name].hosting(places, vectors, trained[other], nodes)
        return {
            name: self.decoders[name].scorer(embeddings[name], self.structures[name], batch.kept[name])
            for name in names
        }


def _newcomers(batch: Batch, ties: Ties | None) -> list[tuple[str, str, np.ndarray]]:
    """Each graph, a partner, and (2, k) the partner's nodes over the untrained nodes that they stand in for.

    Such a node often exists only because it has a held-out link, so training must not know of it.
    """
    found = []
    for name, kept in batch.kept.items():
        for other in reversed(ties.partners[name]) if ties else ():  # the best anchored has the last word
            theirs, ours = anchors = kept.anchors[other].T
            if (new := batch.kept[other].nodes[theirs] & ~kept.nodes[ours]).any():
                found.append((name, other, anchors[:, new]))
    return found


class Structural(Dot):
    """A small network scores a pair from its structure, its features and its `Dot` logit.

    The embedding is trained by `Dot`'s loss alone.
    """

    task = StructuralTask
    rows: Tensor
    pairs: Tensor
    inputs: Tensor
    targets: Tensor
    shifts: Tensor
    mean: Tensor
    scale: Tensor
    average: Tensor
    centre: Tensor
    features: Tensor | None

    def __init__(
        self,
        graph: GraphTensors,
        width: int,
        hidden: Count = 48,
        examples: Count = 2048,
        candidates: Count = 100,
        prior: NonNegative = 10.0,
        embedding: bool = True,
        weights: NonNegative = 0.0,
    ) -> None:
        super().__init__(graph, width, weights=weights)
        self.prior = prior
        self.hidden, self.examples, self.candidates, self.embedding = hidden, examples, candidates, embedding

    def prepare(self, layout: Structure, lessons: Sequence[Lesson], features: Tensor | None) -> None:
        """Args: lessons, of which the first is hidden from the embedding too."""
        pairs, structure, is_link, shifts = (
            torch.from_numpy(np.concatenate([getattr(each, name) for each in lessons]))
            for name in ("pairs", "structure", "is_link", "shift")
        )
        features = None if features is None else _principal(features.cpu())
        inputs = torch.cat([structure, compare(features, pairs)], dim=1)
        mean, scale = inputs.mean(0), inputs.std(0, correction=0).clamp(min=0.1)
        # Many partners together get no more say than one, or a small graph would learn their noise.
        scale[: structure.shape[1]][layout.of_partners()] *= max(1, len(layout.views) - 2)
        data = {
            "pairs": pairs.T,
            "inputs": (inputs - mean) / scale,
            "targets": is_link.float(),
            "shifts": shifts.float(),
        }
        for name, each in (data | {"mean": mean, "scale": scale, "features": features}).items():
            self.register_buffer(name, each, persistent=False)
        self.register_buffer("rows", torch.zeros(0, dtype=torch.int64), persistent=False)
        self.unseen = len(lessons[0].pairs) * self.embedding
        # One vector, cut into layers by `judge`: each has a row for its bias, and the first also skips ahead.
        self.shapes = [(len(mean) + 3, self.hidden + 1), (self.hidden + 1, self.hidden), (self.hidden + 1, 1)]
        layers = [torch.randn(shape) / (2 * shape[0]) ** 0.5 for shape in self.shapes]
        # It starts as the odds of the draw, which are a path heuristic, as nearly as a line can give them.
        padded = nn.functional.pad(self.inputs, (0, 1), value=1.0).double()
        gram = padded.T @ padded + torch.eye(padded.shape[1])
        line = torch.linalg.solve(gram, padded.T @ -(shifts + 1.5)).float()
        layers[0][:, 0] = torch.cat([line[:-1], torch.zeros(2), line[-1:]])
        layers[2] /= 10
        centre = [torch.zeros(shape) for shape in self.shapes]
        centre[0][:, 0] = layers[0][:, 0]
        self.register_buffer("centre", torch.cat([layer.flatten() for layer in centre]), persistent=False)
        self.network = nn.Parameter(torch.cat([layer.flatten() for layer in layers]) / PACE)
        self.register_buffer("average", self.network.detach().clone())

    def draw(self) -> None:
        """Choose the examples of the next step."""
        self.rows = torch.randint(len(self.inputs), (self.examples,), device=self.inputs.device)

    def ends(self) -> Tensor:
        """The nodes whose vectors those examples need."""
        return self.pairs[:, self.rows[self.rows < self.unseen]].flatten()

    def forward(self, vectors: Tensor | Table, graph: GraphTensors) -> Tensor:
        vectors = whole(vectors)
        rows, self.rows = self.rows, self.rows[:0]
        with torch.no_grad():
            self.average.lerp_(self.network, 1 - MEMORY)
            sources = vectors if self.direction is None else vectors @ self.direction
            logits = pair_dot(sources, vectors, graph.local(self.pairs[:, rows])) + self.bias(vectors)
        scores = judge(self._layers(self.network), self.inputs[rows], logits, rows < self.unseen)
        loss = nn.functional.binary_cross_entropy_with_logits(scores + self.shifts[rows], self.targets[rows])
        loss = loss + self.prior / 2 / len(self.inputs) * (PACE * self.network - self.centre).square().sum()
        return loss + super().forward(vectors, graph) if self.embedding or self.weights else loss

    def scorer(self, embedding: Scorer, structure: Structure, kept: Kept) -> StructuralScorer:
        first, second, last = self._layers(self.average)
        first[: len(self.mean)] /= self.scale[:, None]
        first[-1] -= self.mean @ first[: len(self.mean)]
        first[-3:-1] *= self.embedding
        has_link = torch.from_numpy(structure.widest.degrees[structure.ids] > 0)
        evidence = embedding.evidence | has_link.to(embedding.evidence)
        return StructuralScorer(
            **vars(embedding) | {"evidence": evidence},
            first=first,
            second=second,
            last=last,
            features=None if self.features is None else spread(self.features, kept.nodes),
            candidates=torch.tensor(self.candidates),
            structure=structure,
        )

    def _layers(self, network: Tensor) -> list[Tensor]:
        parts = (PACE * network).split([math.prod(shape) for shape in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]


def _principal(features: Tensor) -> Tensor:
    """(n, at most FEATURE_WIDTH), so that comparing a pair costs little however many features there are."""
    if features.shape[1] <= FEATURE_WIDTH:
        return features
    projected = features @ torch.svd_lowrank(features, min(FEATURE_WIDTH, len(features)), niter=4)[2]
    return projected / projected.square().mean().sqrt().clamp(min=1e-12)
