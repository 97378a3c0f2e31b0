"""Decoders for knowledge graphs."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from crossnet.bounds import Count, NonNegative, Positive
from crossnet.data.batch import TripleTensors
from crossnet.errors import CrossnetError
from crossnet.models.table import Table
from crossnet.models.triples.candidates import Candidates
from crossnet.models.triples.scorer import TripleScorer, product
from crossnet.ops.softmax import NOTHING, log_partition


class TripleDecoder(nn.Module):
    """Asks for the tail of each triple in the step, and for its head.

    softmax: −log of the answer's share among all entities.
    logistic: softplus(−s) of the answer + the mean softplus(s) of all other entities.
    The sums over all entities are estimated from `negatives` of them, and exact if there are no more.
    N3 adds n3 · Σ |x|³ over the entries of the three vectors of each question.
    """

    kinds = ("triples",)
    parts: int
    reciprocal: bool

    def __init__(
        self,
        graph: TripleTensors,
        width: int,
        negatives: Count = 1000,
        loss: Literal["softmax", "logistic"] = "softmax",
        n3: NonNegative = 0.0,
        scale: Positive = 0.001,
        rules: bool = False,
    ) -> None:
        super().__init__()
        if width % self.parts:
            raise CrossnetError(f"decoder=complex needs an even encoder.width; got {width}")
        # With reciprocals, a row holds a relation's vector and then its inverse's.
        self.relations = Table(len(graph.relations), width * (1 + self.reciprocal), scale)
        self.candidates = Candidates(torch.bincount(graph.links.flatten(), minlength=graph.size), negatives)
        self.width, self.loss, self.n3, self.rules = width, loss, n3, rules

    def forward(self, vectors: Tensor | Table, graph: TripleTensors) -> Tensor:
        """`vectors` is (n, d), or a table from which only the rows in use are taken."""
        heads, relations, tails = graph.targets
        asking, answers = torch.cat([heads, tails]), torch.cat([tails, heads])
        candidates, weights, skip = self.candidates(torch.stack([answers, asking], dim=1))
        nodes = torch.cat([asking, candidates])
        picked = vectors.pick(nodes) if isinstance(vectors, Table) else vectors.index_select(0, nodes)
        ends, rivals = picked.split([2 * len(heads), len(candidates)])
        ways = self._both_ways(self.relations.pick(relations))
        queries = product(ends, ways, self.parts)
        # The answer and the entity that asks score too high to be left to chance, so both always count once.
        right = torch.linalg.vecdot(queries, ends.roll(len(heads), 0))
        itself = torch.linalg.vecdot(queries, ends).masked_fill(asking == answers, NOTHING)
        if self.loss == "softmax":
            losses = (
                torch.stack([right, itself, log_partition(queries, rivals, weights, skip)]).logsumexp(0)
                - right
            )
        else:
            others = nn.functional.pad(softplus(queries @ rivals.T) * weights, (0, 1)).scatter(1, skip, 0)
            losses = softplus(-right) + (softplus(itself) + others.sum(1)) / max(1, graph.size - 1)
        if not self.n3:
            return losses.mean()
        return losses.mean() + self.n3 * (2 * self._cubes(ends) + self._cubes(ways)) / len(ends)

    def export(self, vectors: Tensor, evidence: Tensor) -> TripleScorer:
        ways = self._both_ways(self.relations())
        return TripleScorer(vectors * evidence[:, None], evidence, ways, torch.tensor(self.parts))

    def _both_ways(self, rows: Tensor) -> Tensor:
        return torch.cat([rows[:, : self.width], rows[:, -self.width :]])

    def _cubes(self, vectors: Tensor) -> Tensor:
        squares = vectors.square().unflatten(1, (self.parts, -1)).sum(1)
        return (squares * (squares + 1e-20).sqrt()).sum()


class DistMult(TripleDecoder):
    """Σ e_head · w_relation · e_tail, the same from both ends."""

    parts, reciprocal = 1, False


class ComplEx(TripleDecoder):
    """Re Σ e_head · w_relation · conj(e_tail), with a relation of its own for asking from the tail."""

    parts, reciprocal = 2, True
