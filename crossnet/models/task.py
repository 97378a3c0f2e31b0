"""Link prediction on partially aligned graphs: the parts of the model, put together."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from crossnet.bounds import Count, NonNegative, PartialShare
from crossnet.data.batch import Batch
from crossnet.data.sampling import mini_batch
from crossnet.errors import CrossnetError, unknown
from crossnet.models.encoders import Encoder, Encoding
from crossnet.models.inputs import Inputs, InputSettings
from crossnet.models.matching import AS_GIVEN, AnchorUse, Ties, facts_seen_from
from crossnet.models.regularizers import Regularizer
from crossnet.models.sharing import Anchors, Sharing
from crossnet.models.table import Table, whole

T = TypeVar("T")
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
    decoder: Callable[..., nn.Module]
    sharing: Sharing
    regularizer: Callable[..., Regularizer] | None
    loss: LossSettings

    @property
    def task(self) -> type["LinkTask"]:
        """A decoder may need a task of its own."""
        return getattr(getattr(self.decoder, "func", None), "task", LinkTask)

    @property
    def trains_newcomers(self) -> bool:
        """Whether a node with only an anchor is trained. The structural task adds it afterwards."""
        return self.regularizer is not None or (isinstance(self.sharing, Anchors) and not self.structural)

    @property
    def structural(self) -> bool:
        return self.task is not LinkTask


class LinkTask(nn.Module):
    """(1 − β) Σ αᵢ · link loss of graph i + β Σ γᵢⱼ · alignment term of graphs i and j.

    α and γ are scaled to sum to 1 over the terms in use, and β is 0 where there is no alignment term.
    """

    def __init__(self, batch: Batch, recipe: Recipe, use: AnchorUse = AS_GIVEN) -> None:
        super().__init__()
        _check_kinds(batch, recipe)
        self.names, self.beta = list(batch.graphs), recipe.loss.beta
        self.alpha = _by_name("loss.alpha", recipe.loss.alpha, self.names, 1.0)
        self.gamma = _by_name("loss.gamma", _in_order(recipe.loss.gamma, batch), list(batch.anchors), 1.0)
        widths = _by_name("encoder.widths", recipe.widths.widths, self.names, recipe.widths.width)

        self.inputs = {
            name: Inputs(
                graph.size,
                0 if graph.features is None else graph.features.shape[1],
                widths[name],
                recipe.inputs,
            )
            for name, graph in batch.graphs.items()
        }
        for name, inputs in self.inputs.items():
            if not inputs.width:
                raise CrossnetError(f"inputs.table_width=0 needs features, and {name} has none in use")
        self.encoders = recipe.sharing.build(
            self.inputs, lambda name, inputs: recipe.encoder(inputs, widths[name])
        )
        for name, graph in batch.graphs.items():
            self.encoders[name].prepare(graph)
        self.decoders: dict[str, Any] = {
            name: recipe.decoder(graph, widths[name]) for name, graph in batch.graphs.items()
        }
        self.ties = recipe.sharing.ties(batch, use)
        self.gates = None
        if self.ties is not None:
            if len(set(widths.values())) > 1:
                raise CrossnetError(
                    "sharing=anchors needs one width for all graphs; leave encoder.widths out"
                )
            Table.tie([inputs.table for inputs in self.inputs.values()], list(self.ties.nodes.values()))
            self.gates = recipe.sharing.gates(batch, self.ties, widths[self.names[0]])
            if tables := [
                decoder.relations for decoder in self.decoders.values() if hasattr(decoder, "relations")
            ]:
                Table.tie(tables, list(self.ties.relations.values()))
        self.regularizers = {}
        if recipe.regularizer is not None:
            if not batch.anchors:
                raise CrossnetError(
                    "the regularizer needs anchors, and the data has none; set regularizer=none, "
                    "or see dataset.align and split.keep_anchors"
                )
            self.regularizers = {
                name: recipe.regularizer(widths[anchors.left], widths[anchors.right])
                for name, anchors in batch.anchors.items()
                if self.beta and self.gamma[name]
            }
        # Registered by position, since users' graph names need not be valid module names.
        kinds = (self.inputs, self.encoders, self.decoders, self.regularizers)
        self.parts = nn.ModuleList(nn.ModuleList(parts.values()) for parts in kinds)

    @property
    def answering_ties(self) -> Ties | None:
        """Those behind the exported scorers."""
        return self.ties

    def check(self, device: torch.device, trained: Collection[str]) -> None:
        """Refuse to train these graphs on this device, if that cannot work."""
        if not any(self.alpha[name] for name in trained):
            raise CrossnetError(
                f"loss.alpha is 0 for all of {', '.join(trained)}, so no link would be learned"
            )
        for name in trained:
            self.encoders[name].check_device(device)

    def losses(
        self, batch: Batch, trained: Collection[str], frozen: Mapping[str, Tensor], step: int = 0
    ) -> dict[str, Tensor]:
        """Each term under its name, and their weighted sum under "total".

        Args:
            trained: the graphs whose links are fitted.
            frozen: fixed (n, d) vectors of other graphs, to which the trained ones are still aligned.
        """
        vectors, links, alignments = dict(frozen), {}, {}
        present = {*trained, *frozen}
        aligned = [
            name
            for name in self.regularizers
            if (ends := {batch.anchors[name].left, batch.anchors[name].right}) <= present
            and ends & {*trained}
        ]
        if batch.sampling is None:
            graphs = {name: graph.at(step) for name, graph in batch.graphs.items()}
        else:
            depths = {
                name: len(self.encoders[name].layers)
                for name in (trained if self.gates is None else self.names)
            }
            batch = mini_batch(batch, depths, trained, aligned, self.needed)
            graphs = batch.graphs
            vectors = {
                name: each if graphs[name].nodes is None else each[graphs[name].nodes]
                for name, each in frozen.items()
            }
        for name, (vectors[name], penalty) in self._encode(graphs, trained).items():
            loss = self.decoders[name](vectors[name], graphs[name])
            links[name] = loss if penalty is None else loss + penalty
        for name in aligned:
            anchors = batch.anchors[name]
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

    def needed(self, nodes: dict[str, Tensor]) -> dict[str, Tensor]:
        """The `nodes` of a mini-batch, and any others whose vectors the step needs."""
        return nodes if self.gates is None else self.gates.with_counterparts(nodes)

    @torch.no_grad()
    def embed(self, batch: Batch, names: Collection[str]) -> dict[str, Tensor]:
        """(n, d) the vectors of each graph named, without the noise of training."""
        training = self.training
        encodings = self.eval()._encode(batch.graphs, names)
        self.train(training)
        kind = self.inputs[self.names[0]].table.weight.dtype
        return {
            name: whole(each.vectors).to(kind, copy=isinstance(each.vectors, Table))
            for name, each in encodings.items()
        }

    def _encode(self, graphs: Mapping[str, Any], names: Collection[str]) -> dict[str, Encoding]:
        needed = names if self.gates is None else self.names
        encodings = {name: self.encoders[name](graphs[name], self.inputs[name]) for name in needed}
        if self.gates is None:
            return encodings
        vectors = self.gates(
            {name: whole(each.vectors) for name, each in encodings.items()},
            {name: graphs[name].nodes for name in needed},
        )
        return {name: Encoding(vectors[name], encodings[name].penalty) for name in names}

    @torch.no_grad()
    def export(self, batch: Batch, names: Collection[str]) -> dict[str, Any]:
        """A scorer for each graph named, for all of its nodes."""
        evidence = self._evidence(batch)
        return {
            name: self.decoders[name].export(each, evidence[name]).spread(batch.kept[name])
            for name, each in self.embed(batch, names).items()
        }

    def with_rules(self, batch: Batch, scorers: dict[str, Any]) -> dict[str, Any]:
        """Those of the scorers whose decoder asks for rules, with them. Early stopping goes without."""
        return {
            name: scorer.with_rules(batch.kept[name].facts(facts_seen_from(name, batch, self.ties)))
            for name, scorer in scorers.items()
            if getattr(self.decoders[name], "rules", False)
        }

    def _evidence(self, batch: Batch) -> dict[str, Tensor]:
        """(n,) per graph: has the node a training link, features in use, or an anchor to one that has?"""
        own = {}
        for name, graph in batch.graphs.items():
            own[name] = torch.bincount(graph.links.flatten(), minlength=graph.size) > 0
            if graph.features is not None and self.inputs[name].feature_count:
                own[name] |= graph.features.any(dim=1)
            own[name] &= self.alpha[name] > 0
        evidence = {name: mask.clone() for name, mask in own.items()}
        if self.ties is not None:
            rows = {name: self.inputs[name].table.rows for name in own}
            trained = torch.cat([rows[name][mask] for name, mask in own.items()])  # type: ignore[index]
            evidence = {name: torch.isin(rows[name], trained) for name in own}  # type: ignore[arg-type]
        for anchors in (batch.anchors[name] for name in self.regularizers):
            left, right = anchors.pairs
            evidence[anchors.left][left[own[anchors.right][right]]] = True
            evidence[anchors.right][right[own[anchors.left][left]]] = True
        return evidence


def _check_kinds(batch: Batch, recipe: Recipe) -> None:
    kind = next(iter(batch.graphs.values())).kind
    for group, part in (("encoder", recipe.encoder), ("decoder", recipe.decoder)):
        maker = getattr(part, "func", part)
        if kind not in getattr(maker, "kinds", [kind]):
            why = "is for knowledge graphs only" if kind == "graphs" else "does not work on triples"
            raise CrossnetError(f"{group}={maker.__name__.lower()} {why}; choose another {group} or model")


def _weighted_mean(terms: dict[str, Tensor], weights: dict[str, float]) -> Tensor:
    total = sum(weights[name] for name in terms)
    return torch.stack([weights[name] / total * term for name, term in terms.items()]).sum()


def _in_order(gamma: Weights, batch: Batch) -> Weights:
    """A pair of graphs may be named either way round."""
    if not isinstance(gamma, dict):
        return gamma
    swapped = {f"{anchors.right}--{anchors.left}": name for name, anchors in batch.anchors.items()}
    return {swapped.get(name, name): value for name, value in gamma.items()}


def _by_name(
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
