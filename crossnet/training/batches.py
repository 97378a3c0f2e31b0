"""Drawing one step's batch: links, negatives, examples and anchors; in a mini-batch, neighbourhoods too."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from crossnet.models.model import LinkModel
from crossnet.models.tensors import AnchorBatch, AnchorTensors, Batch, GraphBatch, SampledGraph, TripleTensors
from crossnet.ops.neighbours import sample_blocks
from crossnet.ops.propagate import Adjacency
from crossnet.training.plan import BatchSettings

HIDDEN_SHARE = 1 / 8  # the most of a graph's links that a step hides from a decoder that `hides_links`


@dataclass(frozen=True)
class Batching:
    """Attributes: sampled, whether plain graphs train in mini-batches; processes, which share each step."""

    settings: BatchSettings
    sizes: list[int]
    triples: bool
    sampled: bool
    processes: int = 1

    @property
    def steps_per_epoch(self) -> int:
        if self.triples:
            return max(self.settings.least_steps, -(-sum(self.sizes) // self.settings.triples))
        return -(-max(self.sizes) // self.settings.links) if self.sampled else 1

    @property
    def links(self) -> int | None:
        """Of each graph, in one process's mini-batch; None where a step takes them all."""
        return -(-self.settings.links // self.processes) if self.sampled else None


class Drawer:
    """Draws what `model` needs to train some graphs, and to align them with the `frozen` ones."""

    def __init__(
        self, model: LinkModel, batching: Batching, trained: Collection[str], frozen: Collection[str]
    ) -> None:
        self.model, self.data, self.batching = model, model.data, batching
        self.samplers = {name: model.sampler(name) for name in trained}
        self.aligned = model.aligned(trained, frozen)

    def __call__(self, turn: int) -> Batch:
        """Args: turn, the number of this batch among those of all processes."""
        graphs = {name: self._links(name, turn) for name in self.samplers}
        anchors = {name: self._anchors(self.data.anchors[name]) for name in self.aligned}
        batch = Batch(graphs, anchors, self.data.shown | {name: each.graph for name, each in graphs.items()})
        return self._with_neighbourhoods(batch) if self.batching.sampled else batch

    def _links(self, name: str, turn: int) -> GraphBatch:
        graph, decoder, sampler = self.data.shown[name], self.model.decoders[name], self.samplers[name]
        size, device = graph.links.shape[1], graph.links.device
        if isinstance(graph, TripleTensors):
            count = -(-size // (self.batching.steps_per_epoch * self.batching.processes))
            asked = (turn * count % size + torch.arange(count, device=device)) % size
            return GraphBatch(
                replace(graph, asked=asked), graph.triples[:, asked], sampler(graph.triples[:, asked])
            )
        examples = self.data.pairs[name].examples.draw(decoder.examples) if name in self.data.pairs else None
        rows = _some(size, self.batching.links, device)
        if decoder.hides_links:
            train = self.data.core.graphs[name].train
            hidden = (
                torch.randperm(size) < max(1, min(self.batching.settings.links, HIDDEN_SHARE * size))
            ).numpy()
            rest = Adjacency.normalised(train.pairs[~hidden], train[~hidden].weight, graph.size)
            graph, rows = (
                replace(graph, adjacency=rest.to(device)),
                torch.tensor(hidden.nonzero()[0], device=device),
            )
        links, weight = graph.links[:, rows], None if graph.weight is None else graph.weight[rows]
        return GraphBatch(graph, links, sampler(links), weight, examples)

    def _anchors(self, anchors: AnchorTensors) -> AnchorBatch:
        most, known, device = self.batching.links, anchors.known_non_anchors, anchors.pairs.device
        pairs = anchors.pairs[:, _some(anchors.pairs.shape[1], most and max(1, most // 2), device)]
        negatives = anchors.non_anchors.sample(pairs.shape[1])
        if count := known.shape[1]:
            in_proportion = pairs.shape[1] * count // anchors.pairs.shape[1] + 1
            negatives = torch.cat([negatives, known[:, _some(count, in_proportion, device)]], dim=1)
        return AnchorBatch(anchors.left, anchors.right, pairs, negatives)

    def _with_neighbourhoods(self, batch: Batch) -> Batch:
        """The same batch on a sample of each graph, with nodes numbered by their places in that.

        Graphs that are not encoded, as the frozen ones, keep their numbers.
        """
        # Node 0 keeps a graph that the step needs nothing of from having no rows at all.
        needed = {
            name: [self.data.shown[name].links.new_zeros(1)] for name in self.model.encoded(batch.graphs)
        }
        for name, each in batch.graphs.items():
            examples = [] if each.examples is None else [each.examples.pairs[:, each.examples.unseen]]
            needed[name] += [pairs.flatten() for pairs in (each.links, each.negatives, *examples)]
        for anchors in batch.anchors.values():
            for side, name in enumerate((anchors.left, anchors.right)):
                needed.get(name, []).extend([anchors.pairs[side], anchors.negatives[side]])

        sampled = {}
        for name, nodes in self.model.with_counterparts(
            {name: torch.cat(it) for name, it in needed.items()}
        ).items():
            whole, nodes, depth = self.data.shown[name], nodes.unique(), len(self.model.encoders[name].layers)
            fanouts = [max(1, self.batching.settings.neighbours >> layer) for layer in range(depth)]
            sampled[name] = SampledGraph(
                nodes, sample_blocks(whole.adjacency, nodes, fanouts), whole.features, whole.size
            )

        def local(name: str, nodes: Tensor) -> Tensor:
            if name not in sampled:
                return nodes
            return torch.searchsorted(sampled[name].nodes, nodes.contiguous()).clamp_(
                max=len(sampled[name].nodes) - 1
            )

        def across(anchors: AnchorBatch, pairs: Tensor) -> Tensor:
            return torch.stack([local(anchors.left, pairs[0]), local(anchors.right, pairs[1])])

        graphs = {}
        for name, each in batch.graphs.items():
            renumbered = each.examples and replace(each.examples, pairs=local(name, each.examples.pairs))
            graphs[name] = GraphBatch(
                sampled[name], local(name, each.links), local(name, each.negatives), each.weight, renumbered
            )
        aligned = {
            name: replace(each, pairs=across(each, each.pairs), negatives=across(each, each.negatives))
            for name, each in batch.anchors.items()
        }
        return Batch(graphs, aligned, sampled)


def _some(size: int, most: int | None, device: torch.device) -> Tensor | slice:
    """The places of `most` random rows, or of all if there are no more."""
    return slice(None) if most is None or size <= most else torch.randint(size, (most,), device=device)
