"""Mini-batches of plain graphs: some links and anchors, and a sample of the neighbourhoods of their ends."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from crossnet.data.batch import Batch, GraphTensors
from crossnet.ops.neighbours import Block, sample_blocks

Nodes = dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class Drawn:
    """Stands in for FreeCells, with (2, m) cells that were drawn already."""

    pairs: Tensor

    def sample(self, size: int) -> Tensor:
        return self.pairs


@dataclass(frozen=True, eq=False)
class SampledGraph:
    """Stands in for GraphTensors. Encoders give vectors for the sorted `nodes`, by whose places links go."""

    nodes: Tensor
    sampled: list[Block]
    links: Tensor
    weight: Tensor | None
    non_links: Drawn
    features: Tensor | None
    size: int

    def blocks(self, depth: int) -> list[Block]:
        return self.sampled

    def local(self, nodes: Tensor) -> Tensor:
        return torch.searchsorted(self.nodes, nodes.contiguous()).clamp_(max=len(self.nodes) - 1)


def mini_batch(
    batch: Batch,
    depths: Mapping[str, int],
    trained: Collection[str],
    aligned: Collection[str],
    widen: Callable[[Nodes], Nodes],
) -> Batch:
    """Graphs outside `depths` are not encoded, so anchors name their nodes as usual.

    Args:
        depths: the number of layers, for each graph to encode.
        trained, aligned: the graphs whose links are drawn, and the alignments whose anchors are.
        widen: adds any other nodes whose vectors the step needs.
    """
    assert batch.sampling is not None
    count, neighbours = batch.sampling
    drawn = {name: _some_links(batch.graphs[name], count * (name in trained)) for name in depths}
    needed = {name: [links.flatten(), negatives.flatten()] for name, (links, _, negatives) in drawn.items()}
    anchors = {}
    for name in aligned:
        each = batch.anchors[name]
        pairs = _some(each.pairs, max(1, count // 2))
        known = each.known_non_anchors
        negatives = each.non_anchors.sample(pairs.shape[1])
        if known is not None:
            in_proportion = pairs.shape[1] * known.shape[1] // each.pairs.shape[1] + 1
            negatives = torch.cat([negatives, _some(known, in_proportion)], 1)
        anchors[name] = each, pairs, negatives
        for side, graph in enumerate((each.left, each.right)):
            needed.get(graph, []).extend([pairs[side], negatives[side]])

    graphs = dict(batch.graphs)
    for name, nodes in widen({name: torch.cat(parts) for name, parts in needed.items()}).items():
        whole = batch.graphs[name]
        links, weight, negatives = drawn[name]
        # Node 0 keeps a graph that the step needs nothing of from having no rows at all.
        nodes = torch.cat([nodes, nodes.new_zeros(1)]).unique()
        links, negatives = (torch.searchsorted(nodes, each.contiguous()) for each in (links, negatives))
        fanouts = [max(1, neighbours >> layer) for layer in range(depths[name])]
        blocks = sample_blocks(whole.adjacency, nodes, fanouts)
        graphs[name] = SampledGraph(
            nodes, blocks, links, weight, Drawn(negatives), whole.features, whole.size
        )
    local = {}
    for name, (each, *cells) in anchors.items():
        pairs, negatives = (
            torch.stack([graphs[each.left].local(it[0]), graphs[each.right].local(it[1])]) for it in cells
        )
        local[name] = replace(each, pairs=pairs, known_non_anchors=None, non_anchors=Drawn(negatives))  # type: ignore[arg-type]
    return replace(batch, graphs=graphs, anchors=batch.anchors | local)


def _some_links(graph: GraphTensors, count: int) -> tuple[Tensor, Tensor | None, Tensor]:
    """Links, their weights, and as many non-links."""
    rows = _places(graph.links, count)
    weight = None if graph.weight is None else graph.weight[rows]
    return graph.links[:, rows], weight, graph.non_links.sample(len(rows))


def _some(pairs: Tensor, count: int) -> Tensor:
    return pairs[:, _places(pairs, count)]


def _places(pairs: Tensor, count: int) -> Tensor:
    """Of `count` random pairs, or of all if there are no more."""
    size, device = pairs.shape[1], pairs.device
    return (
        torch.arange(size, device=device) if size <= count else torch.randint(size, (count,), device=device)
    )
