"""What a solver fits: cells, their labels, and the loss on them."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


@dataclass(frozen=True, eq=False)
class Target:
    """Σ ½ (f − y)², or with `logistic` the sum of log losses of the logits f + offset.

    Attributes:
        cells: (k, m), in order. values: (m,) y.
        complete: every other cell is labelled 0. Only for the squared loss.
    """

    cells: Tensor
    values: Tensor
    complete: bool = False
    logistic: bool = False
    offset: float = 0.0

    def loss(self, scores: Tensor) -> Tensor:
        """On the listed cells."""
        if self.logistic:
            return binary_cross_entropy_with_logits(scores + self.offset, self.values, reduction="sum")
        return torch.square(scores - self.values).sum() / 2
