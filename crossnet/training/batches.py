"""Drawing one step's batch: links, negatives, examples and anchors; in a mini-batch, neighbourhoods too."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from crossnet.models.model import LinkModel
from crossnet.models.tensors import AnchorBatch, AnchorTensors, Batch, GraphBatch, SampledGraph, TripleTensors
from crossnet.ops.neighbours import sample_blocks
from crossnet.ops.propagate import Adjacency
from crossnet.training.plan import BatchSettings, Plan

HIDDEN_SHARE = 1 / 8  # the most of a graph's links that a step hides from a decoder that `hides_links`
SAMPLED_EPOCH = 5  # between validations, an epoch of mini-batches counts as at most this many steps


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

    def most_steps(self, plan: Plan) -> int:
        most = plan.stopping.epochs * self.steps_per_epoch
        usual = min(most, self.settings.most_steps) if self.sampled else most
        return plan.step_limit(self.steps_per_epoch) or usual

    def steps_between_validations(self, plan: Plan) -> int:
        epoch = min(self.steps_per_epoch, SAMPLED_EPOCH) if self.sampled else self.steps_per_epoch
        return plan.trainer["check_val_every_n_epoch"] * epoch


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
        return _renumbered(batch, self._neighbourhoods(batch)) if self.batching.sampled else batch

    def _links(self, name: str, turn: int) -> GraphBatch:
        graph, decoder, sampler = self.data.shown[name], self.model.decoders[name], self.samplers[name]
        size, device = graph.links.shape[1], graph.links.device
        pairs = self.data.pairs.get(name)
        examples = pairs.examples.draw(self.model.examples_per_step(name)) if pairs else None
        if isinstance(graph, TripleTensors):
            count = -(-size // (self.batching.steps_per_epoch * self.batching.processes))
            asked = (turn * count % size + torch.arange(count, device=device)) % size
            triples = graph.triples[:, asked]
            return GraphBatch(replace(graph, asked=asked), triples, sampler(triples), examples=examples)
        rows = _some(size, self.batching.links, device)
        if decoder.hides_links:
            train = self.data.core.graphs[name].train
            most = min(self.batching.settings.links, HIDDEN_SHARE * size)
            hidden = (torch.randperm(size) < max(1, most)).numpy()
            rest = Adjacency.normalised(train.pairs[~hidden], train[~hidden].weight, graph.size)
            graph = replace(graph, adjacency=rest.to(device))
            rows = torch.tensor(hidden.nonzero()[0], device=device)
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

    def _neighbourhoods(self, batch: Batch) -> dict[str, SampledGraph]:
        """Of each graph that the step encodes, a sample around the nodes that the batch needs."""
        # Node 0 keeps a graph that the step needs nothing of from having no rows at all.
        needed = {it: [self.data.shown[it].links.new_zeros(1)] for it in self.model.encoded(batch.graphs)}
        for name, each in batch.graphs.items():
            examples = [] if each.examples is None else [each.examples.pairs[:, each.examples.unseen]]
            needed[name] += [pairs.flatten() for pairs in (each.links, each.negatives, *examples)]
        for anchors in batch.anchors.values():
            for side, name in enumerate((anchors.left, anchors.right)):
                needed.get(name, []).extend([anchors.pairs[side], anchors.negatives[side]])
        nodes = self.model.with_counterparts({name: torch.cat(parts) for name, parts in needed.items()})
        return {name: self._sample(name, each.unique()) for name, each in nodes.items()}

    def _sample(self, name: str, nodes: Tensor) -> SampledGraph:
        whole, depth = self.data.shown[name], len(self.model.encoders[name].layers)
        fanouts = [max(1, self.batching.settings.neighbours >> layer) for layer in range(depth)]
        return SampledGraph(nodes, sample_blocks(whole.adjacency, nodes, fanouts), whole.features, whole.size)


def _renumbered(batch: Batch, sampled: dict[str, SampledGraph]) -> Batch:
    """The same batch with nodes numbered by their places in the samples. Frozen graphs keep their numbers."""

    def local(name: str, nodes: Tensor) -> Tensor:
        if name not in sampled:
            return nodes
        kept = sampled[name].nodes
        return torch.searchsorted(kept, nodes.contiguous()).clamp_(max=len(kept) - 1)

    def across(anchors: AnchorBatch, pairs: Tensor) -> Tensor:
        return torch.stack([local(anchors.left, pairs[0]), local(anchors.right, pairs[1])])

    graphs = {}
    for name, each in batch.graphs.items():
        links, negatives = local(name, each.links), local(name, each.negatives)
        examples = each.examples and replace(each.examples, pairs=local(name, each.examples.pairs))
        graphs[name] = GraphBatch(sampled[name], links, negatives, each.weight, examples)
    aligned = {
        name: replace(each, pairs=across(each, each.pairs), negatives=across(each, each.negatives))
        for name, each in batch.anchors.items()
    }
    return Batch(graphs, aligned, sampled)


def _some(size: int, most: int | None, device: torch.device) -> Tensor | slice:
    """The places of `most` random rows, or of all if there are no more."""
    return slice(None) if most is None or size <= most else torch.randint(size, (most,), device=device)
