"""Decoders for knowledge graphs."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from crossnet.bounds import Count, NonNegative, Positive
from crossnet.data.matrices import indicator, with_inverses
from crossnet.errors import CrossnetError
from crossnet.features.rules import facts_of_core
from crossnet.models.decoders import Decoder
from crossnet.models.ranker import Ranker
from crossnet.models.samplers import EntitySampler
from crossnet.models.table import Table
from crossnet.models.tensors import GraphBatch, PairData, TrainingData
from crossnet.ops.softmax import NOTHING, log_partition
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.structural import TripleReranker
from crossnet.scoring.triples import TripleScorer, product

# Those of the ranker that triples with times get. Its pace is against Adagrad's rate.
HIDDEN, PRIOR, PACE, SHORTLIST = 48, 10.0, 0.5, 100


class TripleDecoder(Decoder):
    """Asks for the tail of each triple in the step, and for its head.

    softmax: −log of the answer's share among all entities.
    logistic: softplus(−s) of the answer + the mean softplus(s) of all other entities.
    Entities of a type that never answers the relation do not count.
    The sums over all entities are estimated from `negatives` of them, and exact if there are no more.
    N3 adds n3 · Σ |x|³ over the entries of the three vectors of each question.
    """

    kinds = ("triples",)
    examples = 2048
    parts: int
    reciprocal: bool
    types: Tensor | None
    barred: Tensor

    def __init__(
        self,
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
        self.width, self.negatives, self.form, self.n3, self.scale, self.rules = (
            width,
            negatives,
            loss,
            n3,
            scale,
            rules,
        )

    def prepare(self, name: str, data: TrainingData) -> None:
        self.name, self.data, split, count = name, data, data.core.graphs[name], data.graphs[name].relations
        # With reciprocals, a row holds a relation's vector and then its inverse's.
        self.relations = Table(count, self.width * (1 + self.reciprocal), self.scale)
        types = barred = None
        if split.graph.types is not None:
            _, answers, relations = with_inverses(split.train.tuples, count).T
            answered = indicator(
                np.column_stack([relations, split.graph.types[answers]]),
                2 * count,
                len(split.graph.type_names),
            )
            types, barred = (
                torch.tensor(split.graph.types),
                NOTHING * torch.tensor(answered.toarray() == 0).float(),
            )
        self.register_buffer("types", types, persistent=False)
        self.register_buffer("barred", barred, persistent=False)

    def sampler(self, graph: Any, chosen: Any) -> Callable[[Tensor], Any]:
        return EntitySampler(graph, self.negatives)

    def new_ranker(self, data: Mapping[str, PairData]) -> Ranker:
        return Ranker(data, True, HIDDEN, PRIOR, PACE)

    def loss(self, vectors: Tensor | Table, batch: GraphBatch) -> Tensor:
        """`vectors` is (n, d), or a table from which only the rows in use are taken."""
        loss = self._embedding_loss(vectors, batch)
        if (examples := batch.examples) is None:
            return loss
        return loss + self.ranker.loss(self.name, examples, self.logits(vectors, examples.pairs))

    @torch.no_grad()
    def logits(self, vectors: Tensor | Table, examples: Tensor) -> Tensor:
        nodes, relations = examples[:2].flatten(), examples[2]
        ends = vectors.pick(nodes) if isinstance(vectors, Table) else vectors[nodes]
        queries = product(ends, self._with_inverses(self.relations.pick(relations)), self.parts)
        return torch.linalg.vecdot(queries, ends.roll(len(relations), 0)).view(2, -1).mean(0)

    def _embedding_loss(self, vectors: Tensor | Table, batch: GraphBatch) -> Tensor:
        (heads, tails, relations), (drawn, weights, skip) = batch.links, batch.negatives
        asking, answers = torch.cat([heads, tails]), torch.cat([tails, heads])
        nodes = torch.cat([asking, drawn])
        picked = vectors.pick(nodes) if isinstance(vectors, Table) else vectors.index_select(0, nodes)
        ends, negatives = picked.split([len(asking), len(drawn)])
        weights = weights.to(torch.promote_types(weights.dtype, picked.dtype))
        steps = self._with_inverses(self.relations.pick(relations))
        queries = product(ends, steps, self.parts)
        # The answer and the entity that asks score too high to be left to chance, so both always count once.
        right = torch.linalg.vecdot(queries, ends.roll(len(heads), 0))
        itself = torch.linalg.vecdot(queries, ends).masked_fill(asking == answers, NOTHING)
        if self.types is not None:  # further columns, whose product rules out the entities of other types
            barred = self.barred[torch.cat([relations, relations + len(self.barred) // 2])].to(queries)
            itself = itself + barred.gather(1, self.types[asking, None])[:, 0]
            queries = torch.cat([queries, barred], dim=1)
            negatives = torch.cat(
                [negatives, nn.functional.one_hot(self.types[drawn], barred.shape[1]).to(negatives)], dim=1
            )
        if self.form == "softmax":
            losses = (
                torch.stack([right, itself, log_partition(queries, negatives, weights, skip)]).logsumexp(0)
                - right
            )
        else:
            others = nn.functional.pad(softplus(queries @ negatives.T) * weights, (0, 1)).scatter(1, skip, 0)
            losses = softplus(-right) + (softplus(itself) + others.sum(1)) / max(1, batch.graph.size - 1)
        if not self.n3:
            return losses.mean()
        return losses.mean() + self.n3 * (2 * self._cubes(ends) + self._cubes(steps)) / len(ends)

    def export(self, vectors: Tensor, evidence: Tensor, section: dict[str, Any]) -> TripleScorer:
        return TripleScorer(vectors, evidence, self._with_inverses(self.relations()), self.parts)

    def finish(self, scorer: Any, final: bool) -> Scorer:
        """Without a ranker, early stopping goes without the rules."""
        if self.name in self.data.pairs:
            parts = self.ranker.export(self.name, final)
            own = vars(scorer.with_rules(parts["structure"].facts.triples))
            return TripleReranker(**own, **parts, shortlist=SHORTLIST)
        if not (final and self.rules):
            return scorer
        facts = facts_of_core(self.name, self.data.core, self.data.entities)[0]
        return scorer.with_rules(self.data.core.kept[self.name].triples(facts))

    def _with_inverses(self, rows: Tensor) -> Tensor:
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
