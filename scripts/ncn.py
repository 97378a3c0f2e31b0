"""A baseline in the style of Neural Common Neighbour (Wang, Yang and Zhang, 2024), for one graph.

A pair's score is MLP(MLP(hᵢ ⊙ hⱼ) + MLP(Σ h over its shared neighbours)), where h comes from one residual GCN
layer on a learned table and the features. Each step hides its links from the messages and the neighbours.
"""

import copy

import numpy as np
import torch
from torch import nn

from crossnet.data.matrices import link_matrix
from crossnet.evaluation.evaluator import EvaluationSettings
from crossnet.evaluation.links import LinkExam
from crossnet.models.tensors import GraphTensors

WIDTH, BATCH, STEPS, PATIENCE = 32, 2048, 600, 4


def mlp(outputs):
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, outputs))


class NCN(nn.Module):
    def __init__(self, split, dropout):
        super().__init__()
        self.graph, self.tensors = split.graph, GraphTensors.of(split)
        features = self.tensors.features
        self.table = nn.Parameter(0.1 * torch.randn(self.graph.size, WIDTH))
        self.inputs = None if features is None else nn.Linear(features.shape[1], WIDTH)
        self.layer, self.dropout = nn.Linear(WIDTH, WIDTH), nn.Dropout(dropout)
        self.ends, self.shared, self.out = mlp(WIDTH), mlp(WIDTH), mlp(1)

    def encode(self, tensors):
        inputs = self.dropout(
            self.table if self.inputs is None else self.table + self.inputs(tensors.features)
        )
        self.vectors = inputs + self.layer(tensors.adjacency @ inputs)
        self.links = link_matrix(self.graph, tensors.links.T.numpy())

    def forward(self, pairs):
        both = self.links[pairs[:, 0]] * self.links[pairs[:, 1]]
        columns, starts = (torch.tensor(each).long() for each in (both.indices, both.indptr[:-1]))
        shared = nn.functional.embedding_bag(columns, self.vectors, starts, mode="sum")
        one, other = (self.vectors.index_select(0, torch.tensor(ends)) for ends in pairs.T)
        return self.out(self.ends(one * other) + self.shared(shared))[:, 0]

    @torch.no_grad()
    def pairs(self, pairs):
        return self(pairs).double().numpy()

    @torch.no_grad()
    def rows(self, nodes):
        rows, nothing = [], self.shared(torch.zeros(WIDTH))
        for node in nodes:
            around = self.links[[node]].indices
            through = self.links[around]
            reached, shared = np.unique(through.indices), nothing.repeat(self.graph.size, 1)
            shared[reached] = self.shared(
                torch.tensor(through.T.tocsr()[reached] @ self.vectors[around].numpy())
            )
            rows.append(self.out(self.ends(self.vectors * self.vectors[node]) + shared)[:, 0])
        return torch.stack(rows)


def fit(split, name, seed, rate, dropout):
    """The model at its best validation AUC, and that AUC."""
    torch.manual_seed(seed)
    model, exam = NCN(split.graphs[name], dropout), LinkExam(split, name, "valid", EvaluationSettings())
    optimizer, whole = torch.optim.Adam(model.parameters(), rate, fused=True), model.tensors
    count, best, kept, stale = whole.links.shape[1], 0, None, 0
    for step in range(1, STEPS + 1):
        hidden = (torch.randperm(count) < min(BATCH, count // 8)).numpy()
        model.train().encode(whole.showing(whole.history[~hidden]))
        links = whole.links[:, hidden]
        high, low = model(torch.cat([links, whole.non_links.sample(links.shape[1])], 1).T.numpy()).chunk(2)
        optimizer.zero_grad()
        (nn.functional.softplus(-high).mean() + nn.functional.softplus(low).mean()).backward()
        optimizer.step()
        if step % 15 == 0:
            with torch.no_grad():
                model.eval().encode(whole)
            stale += 1
            if (value := exam.quick(model, "auc")) > best:
                best, kept, stale = value, copy.deepcopy(model.state_dict()), 0
            if stale == PATIENCE:
                break
    model.load_state_dict(kept)
    with torch.no_grad():
        model.eval().encode(whole)
    return model, best
