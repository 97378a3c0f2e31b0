"""What a graph's nodes bring to the first layer."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from annotated_types import Ge
from torch import Tensor, nn

from crossnet.bounds import NonNegative, Positive
from crossnet.models.table import Table
from crossnet.ops.layer import convolve
from crossnet.ops.neighbours import Block
from crossnet.ops.propagate import Adjacency


@dataclass(frozen=True)
class InputSettings:
    """See conf/config.yaml."""

    table_width: Annotated[int, Ge(0)] | None = 64
    table_scale: Positive = 0.3
    feature_scale: NonNegative = 2.5


class Inputs(nn.Module):
    """X·Q, where X = [learned table, features] is (n, m), and Q is there once `project` has been called."""

    def __init__(self, size: int, feature_count: int, encoder_width: int, settings: InputSettings) -> None:
        super().__init__()
        table_width = encoder_width if settings.table_width is None else settings.table_width
        self.table = Table(size, table_width, settings.table_scale)
        self.feature_count = feature_count if settings.feature_scale else 0
        # A row of features has the same expected length however many columns it has.
        self.feature_scale = settings.feature_scale / math.sqrt(max(feature_count, 1))
        self.projection: nn.Parameter | None = None

    @property
    def width(self) -> int:
        if self.projection is not None:
            return self.projection.shape[1]
        return self.table.weight.shape[1] + self.feature_count

    def project(self, width: int) -> None:
        self.projection = nn.Parameter(nn.init.orthogonal_(torch.empty(self.width, width)))

    def forward(
        self, features: Tensor | None, weight: Tensor | None = None, block: Adjacency | Block | None = None
    ) -> Tensor:
        """block·X·Q·weight. The small matrices are multiplied first, so Q costs nothing per node."""
        if weight is None:
            weight = torch.eye(self.width, dtype=self.table.weight.dtype, device=self.table.weight.device)
        if self.projection is not None:
            weight = self.projection @ weight
        learned, sources = self.table.weight.shape[1], block.sources if isinstance(block, Block) else None
        product = convolve(
            block, self.table() if sources is None else self.table.pick(sources), weight[:learned]
        )
        if features is None or not self.feature_count:
            return product
        features = features if sources is None else features[sources]
        return product.add_(convolve(block, features, weight[learned:]), alpha=self.feature_scale)
