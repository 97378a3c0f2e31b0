"""Samplers: the negatives that a step's links are trained against."""

from typing import NamedTuple

import torch
from torch import Tensor

from crossnet.models.tensors import GraphTensors, TripleTensors


class Sampler:
    """Uniform over the non-links whose types may be linked. Built as `Sampler(graph, ...)` for each graph."""

    def __init__(self, graph: GraphTensors) -> None:
        self.graph = graph

    def __call__(self, links: Tensor) -> Tensor:
        """(2, m) links → (2, q) negatives, on the same device."""
        return self.graph.non_links.sample(links.shape[1])


class SharedNegatives(NamedTuple):
    """(c,) entities for all of a step's questions, and their weights.

    Attributes:
        skip: (2m, 2) where each question's answer and its own entity are among them, or c.
    """

    nodes: Tensor
    weights: Tensor
    skip: Tensor


class EntitySampler:
    """Draws `count` different entities, more often the frequent ones, which are the likeliest wrong answers.

    Each is weighted by the inverse of its chance, so a weighted sum estimates the sum over all entities.
    """

    def __init__(self, graph: TripleTensors, count: int) -> None:
        self.count, device = min(count, graph.size), graph.triples.device
        # Chances follow frequency + 1 and sum to `count`; the most frequent entities are certain.
        sizes = torch.bincount(graph.links.flatten().cpu(), minlength=graph.size).double() + 1
        ordered = sizes.sort(descending=True).values
        scales = (self.count - torch.arange(len(sizes))) / ordered.flip(0).cumsum(0).flip(0)
        chances = (sizes * scales.max()).clamp(max=1)
        self.ends = (chances.cumsum(0) * 2**32).round().long().to(device)
        self.weights = (1 / chances).float().to(device)

    def __call__(self, triples: Tensor) -> SharedNegatives:
        """For (3, m) triples, which ask for their tails and then for their heads."""
        wanted = torch.stack([triples[:2].flip(0).flatten(), triples[:2].flatten()], dim=1)
        start = torch.randint(2**32, (), device=wanted.device)
        points = start + 2**32 * torch.arange(self.count, device=wanted.device)
        nodes = torch.searchsorted(self.ends, points, right=True).clamp_(max=len(self.ends) - 1)
        places = torch.searchsorted(nodes, wanted).clamp_(max=self.count - 1)
        return SharedNegatives(
            nodes, self.weights[nodes], torch.where(nodes[places] == wanted, places, self.count)
        )
