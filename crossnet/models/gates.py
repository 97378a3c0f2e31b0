"""Messages across the anchors."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from crossnet.alignment.entities import Entities
from crossnet.models.tensors import GraphTensors


class Gates(nn.Module):
    """uᵢ + σ(w · [log degree here, log degree elsewhere] + b) ⊙ the mean vector of i's counterparts.

    Each graph has its own gates, so a node with few links can lean on the others, and a graph can shut them.
    """

    def __init__(self, graphs: Mapping[str, GraphTensors], entities: Entities, width: int) -> None:
        super().__init__()
        self.names = list(graphs)
        ids = [torch.tensor(each) for each in entities.nodes.values()]
        degrees = [
            torch.bincount(graph.links.flatten().cpu(), minlength=graph.size) for graph in graphs.values()
        ]
        members = torch.cat(ids).bincount()
        total_degree = torch.cat(ids).bincount(torch.cat(degrees))
        is_tied = members > 1
        place = is_tied.cumsum(0) - 1
        self.count = int(is_tied.sum())
        self.sides = nn.ModuleList()
        for own_ids, own in zip(ids, degrees, strict=True):
            side = nn.Linear(2, width)
            nodes = is_tied[own_ids].nonzero()[:, 0]
            clues = torch.stack([own, total_degree[own_ids] - own], dim=1)[nodes].float().log1p()
            fixed = {
                "nodes": nodes,
                "places": place[own_ids[nodes]],
                "others": members[own_ids[nodes], None] - 1,
                "clues": clues,
            }
            for name, each in fixed.items():
                side.register_buffer(name, each, persistent=False)
            nn.init.zeros_(side.weight)
            nn.init.constant_(side.bias, -1.0)
            self.sides.append(side)

    def with_counterparts(self, nodes: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Some (k,) nodes of every graph, and all that are tied to them."""
        sides: list = list(self.sides)
        wanted = torch.zeros(self.count, dtype=torch.bool, device=sides[0].nodes.device)
        for name, side in zip(self.names, sides, strict=True):
            wanted[side.places[_find(nodes[name], side.nodes)[1]]] = True
        return {
            name: torch.cat([nodes[name], side.nodes[wanted[side.places]]])
            for name, side in zip(self.names, sides, strict=True)
        }

    def forward(self, vectors: Mapping[str, Tensor], nodes: Mapping[str, Tensor | None]) -> dict[str, Tensor]:
        """(k, d) for every graph → the same. They are the vectors of its `nodes`, or for None of all."""
        sides: list = list(self.sides)
        found = [
            (side.nodes, slice(None)) if (some := nodes[name]) is None else _find(some, side.nodes)
            for name, side in zip(self.names, sides, strict=True)
        ]
        sent = [
            vectors[name].index_select(0, rows) for name, (rows, _) in zip(self.names, found, strict=True)
        ]
        places = torch.cat([side.places[tied] for side, (_, tied) in zip(sides, found, strict=True)])
        count = self.count
        if nodes[self.names[0]] is not None:
            places, count = places.unique(return_inverse=True)[1], len(places)
        pool = sent[0].new_zeros(count, sent[0].shape[1]).index_add(0, places, torch.cat(sent))
        totals = pool.index_select(0, places).split([len(each) for each in sent])
        mixed = {}
        for name, side, (rows, tied), own, total in zip(self.names, sides, found, sent, totals, strict=True):
            message = (total - own) * (side(side.clues[tied]).sigmoid() / side.others[tied])
            mixed[name] = vectors[name].index_add(0, rows, message.to(own.dtype))
        return mixed


def _find(nodes: Tensor, among: Tensor) -> tuple[Tensor, Tensor]:
    """Which places of `nodes` hold one of the sorted `among`, and its place there."""
    places = torch.searchsorted(among, nodes)
    rows = (torch.cat([among, among.new_full((1,), -1)])[places] == nodes).nonzero()[:, 0]
    return rows, places[rows]
