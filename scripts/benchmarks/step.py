"""Time one M13 training step beside the same model in DGL and in PyG.

A step is every training link with one fresh negative, d = 64, learned input tables, forward, backward and
Adam. The peers get the same savings that their layers allow: Q folded into W₁ (DGL), normalisation computed
once, fused Adam, and negatives that are not checked against the links. Contenders take turns, so that they
share whatever else the machine is doing.

"Matrix products alone" is the step's dense and sparse products as torch runs them, forward and backward, with
none of the pair scores, sampling, activations or Adam.
"""

import warnings

import torch
from torch import nn
from torch.nn.functional import softplus

from benchmarks.turns import compare, fit_of, our_step, stepper
from crossnet.ops.dgl import load_dgl

WIDTH = 64


class Peer(nn.Module):
    """M13 around a library's `encode` and `score`."""

    def __init__(self, data):
        super().__init__()
        self.graphs, (self.anchors,) = list(data.graphs.values()), data.anchors.values()
        self.tables = nn.ParameterList(torch.randn(graph.size, WIDTH) * 0.3 for graph in self.graphs)
        self.projections = nn.ParameterList(torch.eye(WIDTH) for _ in self.graphs)
        self.map, self.offsets = nn.Parameter(torch.eye(WIDTH)), nn.Parameter(torch.full((3,), -2.0))
        self.positives = [*(graph.links for graph in self.graphs), self.anchors.pairs]

    def forward(self):
        a, b = self.encode(0), self.encode(1)
        total = 0
        for term, (left, right, weight) in enumerate([(a, a, 0.25), (b, b, 0.25), (a @ self.map, b, 0.5)]):
            count = self.positives[term].shape[1]
            negatives = [torch.randint(len(side), (count,), device=side.device) for side in (left, right)]
            high, low = (each + self.offsets[term] for each in self.score(term, left, right, negatives))
            total = total + weight * (softplus(-high).mean() + softplus(low).mean())
        return total


class WithDGL(Peer):
    def __init__(self, data):
        super().__init__(data)
        self.dgl = dgl = load_dgl("this benchmark")
        self.first = nn.Parameter(nn.init.xavier_uniform_(torch.empty(WIDTH, WIDTH)))
        self.second = nn.Parameter(nn.init.xavier_uniform_(torch.empty(WIDTH, WIDTH)))
        self.convolve = dgl.nn.GraphConv(WIDTH, WIDTH, "none", False, False, allow_zero_in_degree=True)
        self.messages, self.scales = [], []
        for graph in self.graphs:
            links = dgl.graph(tuple(graph.links), num_nodes=graph.size)
            self.messages.append(dgl.add_self_loop(dgl.add_reverse_edges(links)).int())
            self.scales.append(self.messages[-1].in_degrees()[:, None] ** -0.5)
        sizes = [(graph.size, graph.size) for graph in self.graphs] + [[graph.size for graph in self.graphs]]
        self.scored = [self.pairs(pairs, *size) for pairs, size in zip(self.positives, sizes, strict=True)]

    def pairs(self, pairs, left, right):
        ends = {("left", "to", "right"): tuple(end.int() for end in pairs)}
        return self.dgl.heterograph(ends, {"left": left, "right": right})

    def encode(self, index):
        graph, scale = self.messages[index], self.scales[index]
        hidden = self.convolve(graph, self.tables[index] * scale, self.projections[index] @ self.first)
        return self.convolve(graph, (hidden * scale.square()).relu_(), self.second) * scale

    def score(self, term, left, right, negatives):
        graphs = self.scored[term], self.pairs(negatives, len(left), len(right))
        return [self.dgl.ops.u_dot_v(graph, left, right) for graph in graphs]


class WithPyG(Peer):
    def __init__(self, data):
        from torch_geometric.nn import GCNConv

        super().__init__(data)
        self.first, self.second = (GCNConv(WIDTH, WIDTH, normalize=False, bias=False) for _ in range(2))
        self.matrices = [
            torch.sparse_csr_tensor(each.starts.long(), each.columns.long(), each.values)
            for each in (graph.adjacency for graph in self.graphs)
        ]

    def encode(self, index):
        hidden = self.first(self.tables[index] @ self.projections[index], self.matrices[index])
        return self.second(hidden.relu_(), self.matrices[index])

    def score(self, term, left, right, negatives):
        ends = self.positives[term], negatives
        return [
            (left.index_select(0, rows) * right.index_select(0, columns)).sum(1) for rows, columns in ends
        ]


def products_alone(data):
    adjacencies = [graph.adjacency for graph in data.graphs.values()]
    device = adjacencies[0].values.device
    weight, to_weight = torch.randn(2, WIDTH, WIDTH, device=device)
    buffers = [torch.randn(3, each.size, WIDTH, device=device) for each in adjacencies]

    def step():
        # Each graph has W₁ and W₂, and the first also the alignment's map.
        for adjacency, (vectors, gradient, out), dense in zip(adjacencies, buffers, (3, 2), strict=True):
            for _ in range(dense):
                torch.mm(vectors, weight, out=out)
                torch.mm(gradient, weight.T, out=out)
                torch.mm(vectors.T, gradient, out=to_weight)
            for each in (vectors, vectors, gradient, gradient):
                adjacency @ each

    return step


def contenders(dataset, device):
    fit = fit_of({"dataset": dataset, "model": "m13", "inputs.feature_scale": 0}, device)
    data = fit.model.data
    steps = {"crossnet": our_step(fit), "Matrix products alone": products_alone(data)}
    # PyPI's DGL has no CUDA.
    for name, kind in {"DGL": WithDGL, "PyG": WithPyG}.items() if device == "cpu" else [("PyG", WithPyG)]:
        peer = kind(data).to(fit.plan.device)
        steps[name] = stepper(peer, torch.optim.Adam(peer.parameters(), 0.005, fused=True))
    return steps


def options(parser):
    parser.add_argument("--datasets", nargs="+", default=["acm_dblp", "foursquare_twitter"])
    parser.add_argument("--rounds", type=int, default=6)


def run(arguments):
    warnings.filterwarnings("ignore", "Sparse")
    compare(contenders, arguments)
