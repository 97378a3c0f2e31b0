"""Encoders: from one graph's inputs and links to a vector for each node."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from crossnet.bounds import Count, NonNegative
from crossnet.errors import CrossnetError
from crossnet.models.inputs import Inputs
from crossnet.models.tensors import GraphTensors
from crossnet.ops.layer import convolve


class Encoding(NamedTuple):
    """(n, d) vectors or a Table of them, and a term that the encoder adds to its graph's loss."""

    vectors: Any
    penalty: Tensor | None = None


class Encoder(nn.Module):
    """One graph's encoder, built as `Encoder(input_width, width, ...)`. Sharing ties entries of `layers`."""

    kinds: tuple[str, ...] = ("graphs",)
    samples = False  # whether it takes a SampledGraph too
    layers: Any  # a ModuleList

    def prepare(self, graph: Any) -> None:
        """Add the parameters whose shapes depend on the graph. They are never shared."""

    def forward(self, graph: Any, inputs: Inputs) -> Encoding:
        raise NotImplementedError

    def check_device(self, device: torch.device) -> None:
        """Raise a CrossnetError if the encoder cannot run on `device`."""


class Weight(nn.Module):
    """A layer that is one (inputs, outputs) matrix."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))


class Lookup(Encoder):
    """U = X: each node's row of the learned table is its vector. Features are not used."""

    kinds, samples = ("graphs", "triples"), True

    def __init__(self, input_width: int, width: Count = 256) -> None:
        super().__init__()
        if input_width != width:
            raise CrossnetError(
                "encoder=lookup has no layers to share or to resize its inputs; it needs sharing=none or "
                "sharing=anchors, inputs.table_width=null and inputs.feature_scale=0"
            )
        self.layers = nn.ModuleList()

    def forward(self, graph: Any, inputs: Inputs) -> Encoding:
        return Encoding(inputs.table if graph.nodes is None else inputs.table.pick(graph.nodes))


class GCN(Encoder):
    """U = Â ReLU(… ReLU(Â X W₁) …) W_depth, with the paper's softmax over each row if asked for."""

    samples = True

    def __init__(self, input_width: int, width: Count = 64, depth: Count = 2, softmax: bool = False) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Weight(width if layer else input_width, width) for layer in range(depth))
        self.softmax = softmax

    def forward(self, graph: GraphTensors, inputs: Inputs) -> Encoding:
        (first, block), *rest = zip(self.layers, graph.blocks(len(self.layers)), strict=True)
        vectors = inputs(graph.features, first.weight, block)
        for layer, block in rest:
            vectors = convolve(block, vectors, layer.weight, relu=True)
        return Encoding(vectors.softmax(1) if self.softmax else vectors)


class VGAE(GCN):
    """Kipf and Welling's variational auto-encoder: the last layer gives μ and log σ.

    Training draws U ~ N(μ, σ²) and adds kl / n times the nodes' mean KL divergence from N(0, I).
    Evaluation uses μ.
    """

    def __init__(self, input_width: int, width: Count = 64, depth: Count = 2, kl: NonNegative = 1.0) -> None:
        super().__init__(input_width, width, depth)
        self.layers[-1] = Weight(width if depth > 1 else input_width, 2 * width)
        self.kl = kl

    def forward(self, graph: GraphTensors, inputs: Inputs) -> Encoding:
        mean, log_spread = super().forward(graph, inputs).vectors.chunk(2, dim=1)
        if not self.training:
            return Encoding(mean)
        log_spread = log_spread.clamp(max=10)
        spread = log_spread.exp()
        divergence = (0.5 * (mean.square() + spread.square() - 1) - log_spread).sum(1).mean()
        return Encoding(mean + spread * torch.randn_like(spread), self.kl * divergence / graph.size)
