"""The rivals that a step's answers are trained against."""

import torch
from torch import Tensor, nn


class Candidates(nn.Module):
    """Draws `count` different nodes, more often the frequent ones, which are the likeliest wrong answers.

    Each is weighted by the inverse of its chance, so a weighted sum estimates the sum over all nodes.
    """

    ends: Tensor
    weights: Tensor

    def __init__(self, frequency: Tensor, count: int) -> None:
        super().__init__()
        self.count = min(count, len(frequency))
        # Chances follow frequency + 1 and sum to `count`; the most frequent nodes are certain.
        sizes = frequency.cpu().double() + 1
        ordered = sizes.sort(descending=True).values
        scales = (self.count - torch.arange(len(sizes))) / ordered.flip(0).cumsum(0).flip(0)
        chances = (sizes * scales.max()).clamp(max=1)
        # Whole numbers, so that no change of the model's precision blurs them.
        self.register_buffer("ends", (chances.cumsum(0) * 2**32).round().long(), persistent=False)
        self.register_buffer("weights", (1 / chances).float(), persistent=False)

    def forward(self, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(count,) nodes and their weights; and where each `wanted` node is among them, or `count`."""
        start = torch.randint(2**32, (), device=wanted.device)
        points = start + 2**32 * torch.arange(self.count, device=wanted.device)
        nodes = torch.searchsorted(self.ends, points, right=True).clamp_(max=len(self.ends) - 1)
        places = torch.searchsorted(nodes, wanted).clamp_(max=self.count - 1)
        return nodes, self.weights[nodes], torch.where(nodes[places] == wanted, places, self.count)
