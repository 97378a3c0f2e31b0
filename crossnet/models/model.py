"""Link prediction on partially aligned graphs: the parts of the model, put together."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from crossnet.alignment.translation import translated
from crossnet.bounds import Count, NonNegative, PartialShare
from crossnet.data.split import Split
from crossnet.errors import CrossnetError, unknown
from crossnet.models.decoders import Decoder, Dot
from crossnet.models.encoders import Encoder, Encoding
from crossnet.models.hedge import Hedge
from crossnet.models.inputs import Inputs, InputSettings
from crossnet.models.ranker import Ranker
from crossnet.models.regularizers import Regularizer
from crossnet.models.samplers import Sampler
from crossnet.models.sharing import Anchors, Sharing
from crossnet.models.table import Table, whole
from crossnet.models.tensors import AnchorTensors, Batch, TrainingData
from crossnet.scoring.scorer import Scorer

Weights = dict[str, NonNegative] | list[NonNegative] | None


@dataclass(frozen=True)
class LossSettings:
    """See conf/config.yaml."""

    alpha: Weights = None
    beta: PartialShare = 0.5
    gamma: Weights = None


@dataclass(frozen=True)
class Widths:
    width: Count = 64
    widths: dict[str, Count] | list[Count] | None = None


@dataclass(frozen=True)
class Recipe:
    """The choices that make a model, each with its settings bound."""

    inputs: InputSettings
    widths: Widths
    encoder: Callable[..., Encoder]
    decoder: Callable[..., Decoder]
    decoder_section: dict[str, Any]
    sharing: Sharing
    regularizer: Callable[..., Regularizer] | None
    sampler: Callable[..., Sampler]
    feature: dict[str, Any] | None  # the section that names the user's own pair feature
    loss: LossSettings

    @property
    def decoder_class(self) -> type[Decoder]:
        return self.decoder.func  # type: ignore[attr-defined]

    @property
    def trains_newcomers(self) -> bool:
        """Whether a node with only an anchor is trained. With pair features, it is added afterwards."""
        matched = isinstance(self.sharing, Anchors) and not self.decoder_class.uses_pair_features
        return self.regularizer is not None or matched

    def has_ranker(self, split: Split, name: str) -> bool:
        """Triples have one if they have times, and their decoder uses rules."""
        history = split.graphs[name].history
        timed = split.horizon is not None and history.time is not None and history.relation is not None
        return self.decoder_class.uses_pair_features or (timed and self.decoder_section.get("rules") is True)

    @property
    def scores_pair_by_pair(self) -> bool:
        """Whether a ranking costs much more than a matrix product."""
        return self.decoder_class is not Dot and "graphs" in self.decoder_class.kinds


class LinkModel(nn.Module):
    """(1 − β) Σ αᵢ · link loss of graph i + β Σ γᵢⱼ · alignment term of graphs i and j.

    α and γ are scaled to sum to 1 over the terms in use, and β is 0 where there is no alignment term.
    """

    def __init__(self, data: TrainingData, recipe: Recipe) -> None:
        super().__init__()
        _check_kinds(data, recipe)
        self.data, self.recipe, self.names, self.beta = data, recipe, list(data.graphs), recipe.loss.beta
        self.alpha = _by_name("loss.alpha", recipe.loss.alpha, self.names, 1.0)
        self.gamma = _by_name(
            "loss.gamma", _in_order(recipe.loss.gamma, data.anchors), list(data.anchors), 1.0
        )
        self.widths = widths = _by_name(
            "encoder.widths", recipe.widths.widths, self.names, recipe.widths.width
        )

        self.inputs = {
            name: Inputs(
                graph.size,
                0 if graph.features is None else graph.features.shape[1],
                widths[name],
                recipe.inputs,
            )
            for name, graph in data.shown.items()
        }
        for name, inputs in self.inputs.items():
            if not inputs.width:
                raise CrossnetError(f"inputs.table_width=0 needs features, and {name} has none in use")
        self.encoders = recipe.sharing.build(
            self.inputs, lambda name, inputs: recipe.encoder(inputs, widths[name])
        )
        for name, graph in data.shown.items():
            self.encoders[name].prepare(graph)
        self.decoders = {name: recipe.decoder(widths[name]) for name in self.names}
        self.rankers: dict[tuple[str, ...], Ranker] = {}
        for name, decoder in self.decoders.items():
            decoder.prepare(name, data)
            if name in data.pairs:
                if (peers := data.pairs[name].peers) not in self.rankers:
                    self.rankers[peers] = decoder.new_ranker({it: data.pairs[it] for it in peers})
                decoder.ranker = self.rankers[peers]
        self.gates = None
        if (entities := data.shown_entities) is not None:
            if len(set(widths.values())) > 1:
                raise CrossnetError(
                    "sharing=anchors needs one width for all graphs; leave encoder.widths out"
                )
            Table.tie([inputs.table for inputs in self.inputs.values()], list(entities.nodes.values()))
            self.gates = recipe.sharing.gates(data.shown, entities, widths[self.names[0]])
            if tables := [
                it
                for each in self.decoders.values()
                if isinstance(it := getattr(each, "relations", None), Table)
            ]:
                Table.tie(tables, list(entities.relations.values()))
        self.regularizers = {}
        if recipe.regularizer is not None:
            if not data.anchors:
                raise CrossnetError(
                    "the regularizer needs anchors, and the data has none; set regularizer=none, "
                    "or see dataset.align and split.keep_anchors"
                )
            self.regularizers = {
                name: recipe.regularizer(widths[anchors.left], widths[anchors.right])
                for name, anchors in data.anchors.items()
                if self.beta and self.gamma[name]
            }
        # Registered by position, since users' graph names need not be valid module names.
        kinds = (self.inputs, self.encoders, self.decoders, self.regularizers)
        self.parts = nn.ModuleList(nn.ModuleList(parts.values()) for parts in kinds)

    def check(self, device: torch.device, trained: Collection[str]) -> None:
        """Refuse to train these graphs on this device, if that cannot work."""
        if not any(self.alpha[name] for name in trained):
            raise CrossnetError(
                f"loss.alpha is 0 for all of {', '.join(trained)}, so no link would be learned"
            )
        for name in trained:
            self.encoders[name].check_device(device)

    def sampler(self, name: str) -> Callable[[Tensor], Any]:
        return self.decoders[name].sampler(self.data.shown[name], self.recipe.sampler)

    def examples_per_step(self, name: str) -> int:
        """Graphs that share a ranker divide two graphs' worth among them."""
        return -(-2 * self.decoders[name].examples // max(2, len(self.data.pairs[name].peers)))

    def aligned(self, trained: Collection[str], frozen: Collection[str]) -> list[str]:
        """The alignments whose terms count while these graphs are trained."""
        ends = {
            name: {self.data.anchors[name].left, self.data.anchors[name].right} for name in self.regularizers
        }
        return [name for name, both in ends.items() if both <= {*trained, *frozen} and both & {*trained}]

    def encoded(self, names: Collection[str]) -> Collection[str]:
        """The graphs that must be encoded for the vectors of these."""
        return names if self.gates is None else self.names

    def with_counterparts(self, nodes: dict[str, Tensor]) -> dict[str, Tensor]:
        """The `nodes` of a mini-batch, and any others whose vectors the step needs."""
        return nodes if self.gates is None else self.gates.with_counterparts(nodes)

    def losses(self, batch: Batch, frozen: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Each term under its name, and their weighted sum under "total".

        Args:
            frozen: fixed (n, d) vectors of other graphs, to which the trained ones are still aligned.
        """
        vectors, links, alignments = dict(frozen), {}, {}
        for name, graph in batch.encoded.items():
            if name in frozen and graph.nodes is not None:
                vectors[name] = frozen[name][graph.nodes]
        for name, (vectors[name], penalty) in self._encode(batch.encoded, batch.graphs).items():
            loss = self.decoders[name].loss(vectors[name], batch.graphs[name])
            links[name] = loss if penalty is None else loss + penalty
        for name, anchors in batch.anchors.items():
            alignments[name] = self.regularizers[name](
                whole(vectors[anchors.left]), whole(vectors[anchors.right]), anchors
            )
        total = _weighted_mean(links, self.alpha)
        if alignments:
            total = torch.lerp(total, _weighted_mean(alignments, self.gamma).to(total.dtype), self.beta)
        return {
            "total": total,
            **{f"links/{name}": loss for name, loss in links.items()},
            **{f"anchors/{name}": loss for name, loss in alignments.items()},
        }

    def calibrate(self, peers: tuple[str, ...], hedge: Hedge) -> None:
        """Apply a hedge to the ranker of these graphs."""
        logits = {
            name: self.decoders[name].logits(vectors, self.data.pairs[name].sample.pairs.contiguous())
            for name, vectors in self.embed(peers, self.data.shown).items()
        }
        self.rankers[peers].calibrations = hedge.calibrations(self.rankers[peers], logits)

    @torch.no_grad()
    def embed(self, names: Collection[str], graphs: Mapping[str, Any] | None = None) -> dict[str, Tensor]:
        """(n, d) the vectors of each graph named, without the noise of training; by default on all links."""
        training = self.training
        encodings = self.eval()._encode(graphs or self.data.graphs, names)
        self.train(training)
        kind = self.inputs[self.names[0]].table.weight.dtype
        return {
            name: whole(each.vectors).to(kind, copy=isinstance(each.vectors, Table))
            for name, each in encodings.items()
        }

    def _encode(self, graphs: Mapping[str, Any], names: Collection[str]) -> dict[str, Encoding]:
        needed = self.encoded(names)
        encodings = {name: self.encoders[name](graphs[name], self.inputs[name]) for name in needed}
        if self.gates is None:
            return encodings
        vectors = self.gates(
            {name: whole(each.vectors) for name, each in encodings.items()},
            {name: graphs[name].nodes for name in needed},
        )
        return {name: Encoding(vectors[name], encodings[name].penalty) for name in names}

    @torch.no_grad()
    def export(self, names: Collection[str], final: bool = False) -> dict[str, Scorer]:
        """For each graph named, a scorer of all its nodes. One that is not `final` is for early stopping."""
        newcomers, kept = [each for each in self.data.newcomers if each[0] in names], self.data.core.kept
        evidence, section = self._evidence(), self.recipe.decoder_section
        trained = {
            name: self.decoders[name]
            .export(each * evidence[name][:, None], evidence[name], section)
            .spread(kept[name])
            for name, each in self.embed({*names, *(other for _, other, _ in newcomers)}).items()
        }
        scorers = dict(trained)
        for name, other, (nodes, places) in newcomers:
            vectors = translated(
                trained[other].vectors, trained[name].vectors, kept[name].anchors[other], nodes
            )
            scorers[name] = scorers[name].hosting(
                places, vectors, trained[other], nodes, kept[name].types[places]
            )
        return {name: self.decoders[name].finish(scorers[name], final) for name in names}

    def _evidence(self) -> dict[str, Tensor]:
        """(n,) per graph: has the node a training link, features in use, or an anchor to one that has?"""
        own = {}
        for name, graph in self.data.graphs.items():
            own[name] = torch.bincount(graph.links.flatten(), minlength=graph.size) > 0
            if graph.features is not None and self.inputs[name].feature_count:
                own[name] |= graph.features.any(dim=1)
            own[name] &= self.alpha[name] > 0
        evidence = {name: mask.clone() for name, mask in own.items()}
        if self.data.shown_entities is not None:
            rows = {name: self.inputs[name].table.rows for name in own}
            trained = torch.cat([rows[name][mask] for name, mask in own.items()])  # type: ignore[index]
            evidence = {name: torch.isin(rows[name], trained) for name in own}  # type: ignore[arg-type]
        for anchors in (self.data.anchors[name] for name in self.regularizers):
            left, right = anchors.pairs
            evidence[anchors.left][left[own[anchors.right][right]]] = True
            evidence[anchors.right][right[own[anchors.left][left]]] = True
        return evidence


def _check_kinds(data: TrainingData, recipe: Recipe) -> None:
    kind = next(iter(data.graphs.values())).kind
    for group, part in (("encoder", recipe.encoder), ("decoder", recipe.decoder)):
        maker = getattr(part, "func", part)
        if kind not in getattr(maker, "kinds", [kind]):
            why = "is for knowledge graphs only" if kind == "graphs" else "does not work on triples"
            raise CrossnetError(f"{group}={maker.__name__.lower()} {why}; choose another {group} or model")


def _weighted_mean(terms: dict[str, Tensor], weights: dict[str, float]) -> Tensor:
    total = sum(weights[name] for name in terms)
    return torch.stack([weights[name] / total * term for name, term in terms.items()]).sum()


def _in_order(gamma: Weights, anchors: Mapping[str, AnchorTensors]) -> Weights:
    """A pair of graphs may be named either way round."""
    if not isinstance(gamma, dict):
        return gamma
    swapped = {f"{each.right}--{each.left}": name for name, each in anchors.items()}
    return {swapped.get(name, name): value for name, value in gamma.items()}


def _by_name[T](
    key: str, given: Mapping[str, T] | Sequence[T] | None, names: list[str], default: T
) -> dict[str, T]:
    """A value for each name, from some names' values or from a list in the order of `names`."""
    if isinstance(given, Sequence):
        if len(given) != len(names):
            raise CrossnetError(
                f"{key}: expected {len(names)} values, for {', '.join(names)}; got {len(given)}"
            )
        return dict(zip(names, given, strict=True))
    for name in given or {}:
        if name not in names:
            raise unknown(key, name, names)
    return dict.fromkeys(names, default) | dict(given or {})
