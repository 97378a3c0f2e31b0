"""Alignment terms, which draw two graphs' vectors together at their anchors."""

import torch
from torch import Tensor, nn

from crossnet.bounds import Positive
from crossnet.errors import CrossnetError
from crossnet.models.offset import Offset
from crossnet.models.tensors import AnchorBatch
from crossnet.ops.layer import tall_product
from crossnet.ops.pairs import contrast


class Regularizer(nn.Module):
    """The term for one pair of graphs, built as `Regularizer(left_width, right_width, ...)`."""

    def forward(self, left: Tensor, right: Tensor, anchors: AnchorBatch) -> Tensor:
        """(n_left, d_left) and (n_right, d_right) vectors → a scalar."""
        raise NotImplementedError


class Hard(Regularizer):
    """scale · the mean of (u_i − u_j)² over anchors (i, j) and dimensions."""

    def __init__(self, left_width: int, right_width: int, scale: Positive = 1.0) -> None:
        super().__init__()
        if left_width != right_width:
            raise CrossnetError(
                f"regularizer=hard needs equal widths, but encoder.widths gives {left_width} and "
                f"{right_width}; use regularizer=soft"
            )
        self.scale = scale

    def forward(self, left: Tensor, right: Tensor, anchors: AnchorBatch) -> Tensor:
        return self.scale * nn.functional.mse_loss(*_anchored(left, right, anchors))


class Soft(Regularizer):
    """scale · the mean of (u_i R − u_j)² over anchors (i, j) and dimensions."""

    def __init__(self, left_width: int, right_width: int, scale: Positive = 1.0) -> None:
        super().__init__()
        self.map = nn.Parameter(torch.eye(left_width, right_width))
        self.scale = scale

    def forward(self, left: Tensor, right: Tensor, anchors: AnchorBatch) -> Tensor:
        left, right = _anchored(left, right, anchors)
        return self.scale * nn.functional.mse_loss(tall_product(left, self.map), right)


class Reconstruct(Regularizer):
    """With s = u_i R u_jᵀ + b: mean softplus(−s) over anchors + mean softplus(s) over non-anchors.

    The non-anchors are one fresh draw for each anchor, and all that are known.
    """

    def __init__(self, left_width: int, right_width: int) -> None:
        super().__init__()
        self.map = nn.Parameter(torch.eye(left_width, right_width))
        self.offset = Offset()

    def forward(self, left: Tensor, right: Tensor, anchors: AnchorBatch) -> Tensor:
        return contrast(tall_product(left, self.map), right, self.offset(), anchors.pairs, anchors.negatives)


def _anchored(left: Tensor, right: Tensor, anchors: AnchorBatch) -> tuple[Tensor, Tensor]:
    return left.index_select(0, anchors.pairs[0]), right.index_select(0, anchors.pairs[1])
