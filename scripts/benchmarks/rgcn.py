"""Time one R-GCN training step beside the same encoder in DGL and in PyG.

Only the encoder differs: the peers run inside crossnet's `separated` model, with its edge dropout, DistMult
decoder, loss and fused Adam. They start from the same weights, and must give the same loss and gradients
before anything is timed. They divide by the degree once per node, and RelGraphConv gets its edges presorted.

Both stock layers form a matrix for each relation. "DGL kernels" avoids that, as crossnet does, and so shows
what DGL can do when written by hand. PyG's FastRGCNConv is left out: it holds a matrix for each edge, which
on FB15k-237 is 7 GB a layer.
"""

from dataclasses import replace

import torch
from torch import nn

from benchmarks.turns import compare, fit_of, our_loss, our_step
from crossnet.models.encoders import Encoder, Encoding
from crossnet.ops.dgl import load_dgl


class Peer(Encoder):
    """`ours` again, around a library's `layer`, `connect` and `summed` messages."""

    def __init__(self, ours, graph):
        super().__init__()
        self.edge_dropout, self.edges = ours.edge_dropout, graph.edges
        self.loops, self.layers = nn.ParameterList(), nn.ModuleList()
        for layer, coefficients in zip(ours.layers, ours.coefficients.detach(), strict=True):
            loop, *bases = layer.weight.detach().split(ours.width, dim=1)
            self.loops.append(loop.clone())
            self.layers.append(
                self.layer(nn.Parameter(torch.stack(bases)), nn.Parameter(coefficients.clone()))
            )

    def forward(self, graph, inputs):
        passing = replace(graph, edges=self.edges).passing(self.edge_dropout)
        receivers, senders, relations = self.edges[:3].index_select(1, passing.nonzero()[:, 0])
        share = 1 / torch.bincount(receivers, minlength=graph.size).clamp_(min=1)[:, None]
        edges, vectors = self.connect(senders, receivers, graph.size), inputs.table()
        for depth, (layer, loop) in enumerate(zip(self.layers, self.loops, strict=True)):
            vectors = vectors.relu_() if depth else vectors
            vectors = torch.addmm(self.summed(layer, edges, relations, vectors) * share, vectors, loop)
        return Encoding(vectors)


class WithDGL(Peer):
    def __init__(self, ours, graph):
        self.dgl = load_dgl("this benchmark")
        super().__init__(ours, graph)

    def connect(self, senders, receivers, size):
        return self.dgl.graph((senders.int(), receivers.int()), num_nodes=size)


class RelGraphConv(WithDGL):
    def __init__(self, ours, graph):
        super().__init__(ours, graph)
        self.edges = graph.edges[:, graph.edges[2].argsort(stable=True)]

    def layer(self, bases, coefficients):
        layer = self.dgl.nn.RelGraphConv(
            *bases.shape[1:], len(coefficients), "basis", len(bases), bias=False, self_loop=False
        )
        layer.linear_r.W, layer.linear_r.coeff = bases, coefficients
        return layer

    def summed(self, layer, edges, relations, vectors):
        return layer(edges, vectors, relations, presorted=True)


class DGLKernels(WithDGL):
    def layer(self, bases, coefficients):
        return nn.ParameterList([bases, coefficients])

    def summed(self, layer, edges, relations, vectors):
        bases, coefficients = layer
        weights = coefficients.index_select(0, relations).T.contiguous()
        return sum(
            self.dgl.ops.u_mul_e_sum(edges, vectors @ basis, weight[:, None])
            for basis, weight in zip(bases, weights, strict=True)
        )


class RGCNConv(Peer):
    def layer(self, bases, coefficients):
        import torch_geometric

        layer = torch_geometric.nn.RGCNConv(
            *bases.shape[1:], len(coefficients), len(bases), aggr="add", root_weight=False, bias=False
        )
        layer.weight, layer.comp = bases, coefficients
        return layer

    def connect(self, senders, receivers, size):
        return torch.stack([senders, receivers])

    def summed(self, layer, edges, relations, vectors):
        return layer(vectors, edges, relations)


def loss_and_gradient(fit):
    """Of the input tables, whose gradient has passed through every layer. A seed fixes the batch."""
    torch.manual_seed(0)
    loss = our_loss(fit)[1]()
    return loss, torch.autograd.grad(loss, [each.table.weight for each in fit.model.inputs.values()])


def contenders(dataset, device):
    settings = {"dataset": dataset, "model": "separated", "inputs.feature_scale": 0}
    ours = fit_of(settings, device)
    steps, (loss, gradients) = {"crossnet": our_step(ours)}, loss_and_gradient(ours)
    peers = {"DGL RelGraphConv": RelGraphConv, "DGL kernels": DGLKernels} if device == "cpu" else {}
    for name, kind in (peers | {"PyG RGCNConv": RGCNConv}).items():
        fit = fit_of(settings, device)
        model = fit.model
        for index, (graph, tensors) in enumerate(model.data.graphs.items()):
            model.encoders[graph] = model.parts[1][index] = kind(model.encoders[graph], tensors)
        their_loss, their_gradients = loss_and_gradient(fit)
        for theirs, expected in zip([their_loss, *their_gradients], [loss, *gradients], strict=True):
            if not (theirs - expected).norm() <= 1e-3 * expected.norm():
                raise RuntimeError(f"{name} does not compute the same function as crossnet")
        steps[name] = our_step(fit)
    return steps


def options(parser):
    parser.add_argument("--datasets", nargs="+", default=["fb15k237"])
    parser.add_argument("--rounds", type=int, default=2)


def run(arguments):
    compare(contenders, arguments)
