"""The bias that the scores of links and of anchors have in common."""

import torch
from torch import Tensor, nn


class Offset(nn.Module):
    """A learned number added to every score.

    Dot products average about zero, so without it a sparse graph's non-links cannot get low scores. It is
    stored divided by 10, which lets it keep pace with the vectors at their learning rate.
    """

    def __init__(self, start: float = -2.0) -> None:
        super().__init__()
        self.tenth = nn.Parameter(torch.tensor(start / 10))

    def forward(self) -> Tensor:
        return 10 * self.tenth
