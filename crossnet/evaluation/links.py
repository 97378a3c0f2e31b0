"""Telling held-out links from non-links, and ranking them against all nodes."""

from __future__ import annotations

from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.data.matrices import never_suggested
from crossnet.data.study import Links, pair_keys
from crossnet.evaluation.breakdown import by_group
from crossnet.evaluation.exam import Exam, prefixed, without
from crossnet.evaluation.heuristics import heuristics
from crossnet.evaluation.metrics import auc_and_ap, rank_metrics
from crossnet.evaluation.negatives import degree_classes, lookalikes
from crossnet.models.scorer import Scorer
from crossnet.ops.ranking import Ranks, rank

HITS = (1, 10, 50)


class Scores(Protocol):
    def pairs(self, pairs: np.ndarray) -> np.ndarray: ...
    def rows(self, nodes: np.ndarray) -> Tensor: ...
    def reversed(self) -> Scores: ...


class LinkExam(Exam):
    def quick(self, scorer: Scores, metric: str, most: int | None = None) -> float:
        if metric == "mrr":
            return super().quick(scorer, metric, most)
        return auc_and_ap(scorer.pairs(self.links.pairs[self.headline]), scorer.pairs(self.negatives[""]))[
            metric
        ]

    def metrics(self, scorer: Scores, breakdown: bool = False) -> dict[str, float]:
        positives, ranks, groups = scorer.pairs(self.links.pairs), self.ranks(scorer), self.groups()
        # Scored together, since each call of a scorer has a fixed cost.
        ends = np.cumsum([len(each) for each in self.negatives.values()])
        scores = np.split(scorer.pairs(np.concatenate(list(self.negatives.values()))), ends[:-1])
        negatives = dict(zip(self.negatives, scores, strict=True))
        metrics = by_group(self, ranks.filtered, (positives, negatives[""])) if breakdown else {}
        for prefix, some in self.ranks_by_group(ranks).items():
            against = negatives[prefix if self.strict else ""]
            if groups[prefix].any() and len(against):
                metrics |= prefixed(prefix, auc_and_ap(positives[groups[prefix]], against))
            metrics |= prefixed(prefix, rank_metrics(some, HITS))
        if self.strict and self._has_match.any():
            metrics["matched_auc"] = auc_and_ap(positives[self._has_match], negatives["matched_"])["auc"]
        metrics |= self.given(lambda links: scorer.pairs(links.pairs))
        if isinstance(scorer, Scorer) and scorer.weight_form is not None:
            metrics |= self._weight_errors(scorer.weights(self.links.pairs))
        return metrics

    def groups(self) -> dict[str, np.ndarray]:
        return super().groups() | ({} if self.mirrored is None else {"newcomer_": self.newcomers})

    @cached_property
    def newcomers(self) -> np.ndarray:
        """(m,) whether an end has no training link here, but has an anchor."""
        return np.asarray(self._is_newcomer[self.links.pairs].any(axis=1))

    @cached_property
    def negatives(self) -> dict[str, np.ndarray]:
        """(·, 2) the non-links for each prefix of the metrics."""
        if not self.strict:
            return {"": self.held_out.negatives}
        drawn = self._lookalikes(2 * self.seen + self._is_newcomer)
        negatives = {prefix: drawn[members & (drawn[:, 0] >= 0)] for prefix, members in self.groups().items()}
        if not len(negatives[""]):  # the nodes that have links are all linked to each other
            negatives[""] = self.held_out.negatives
        if self.elsewhere is not None:
            negatives["new_"] = negatives[""][self.elsewhere[tuple(negatives[""].T)] == 0]
            pairs = np.column_stack(self.elsewhere.nonzero()).astype(np.int64)
            pairs = pairs[self.seen[pairs].all(axis=1) & (self.graph.directed | (pairs[:, 0] < pairs[:, 1]))]
            pairs = np.random.default_rng(0).permutation(pairs[~np.isin(pair_keys(pairs), self._taken.keys)])
            negatives["mirrored_"] = pairs[: self.groups()["mirrored_"].sum()]
        return negatives | {"matched_": self._matches[self._has_match]}

    @cached_property
    def _is_newcomer(self) -> np.ndarray:
        anchored = np.zeros(self.graph.size, bool)
        for _, anchors in self.split.partners(self.graph.name):
            anchored[anchors[:, 1]] = True
        return anchored & ~self.seen

    @cached_property
    def _matches(self) -> np.ndarray:
        return self._lookalikes(degree_classes(self.graph, self.train))

    @property
    def _has_match(self) -> np.ndarray:
        return self.headline & (self._matches[:, 0] >= 0)

    @cached_property
    def _taken(self) -> Links:
        """The pairs that are never negatives."""
        known = self.split.graphs[self.graph.name].known(self.part)
        if not self.never_held_out.nnz:
            return known
        return Links.union([known, Links(np.column_stack(self.never_held_out.nonzero()).astype(np.int64))])

    def _lookalikes(self, classes: np.ndarray) -> np.ndarray:
        return lookalikes(self.graph, self.links.pairs, classes, self._taken)

    def sizes(self) -> dict[str, float]:
        share = {} if self.mirrored is None else {"newcomer_share": float(self.newcomers.mean())}
        return super().sizes() | share

    def baselines(self, scorer: Scorer) -> dict[str, dict[str, float]]:
        results = {
            label: self.metrics(each) for label, each in heuristics(self.split, self.graph.name).items()
        }
        weights = self.train.weight
        if scorer.weight_form is not None and weights is not None:
            results["typical_weight"] = self._weight_errors(np.exp(np.log(weights).mean(keepdims=True)))
        return results

    def _rank(self, scorer: Scores, links: Links, asked: np.ndarray, barred: np.ndarray) -> Ranks:
        known, marked = self._no_rivals, self.elsewhere if self.strict else None
        sources, targets = links.pairs.T
        if not self.graph.directed:
            return rank(
                without(scorer.rows, barred), links.pairs.T[asked], links.pairs.T[::-1][asked], known, marked
            )
        forward = rank(without(scorer.rows, barred), sources[asked[0]], targets[asked[0]], known, marked)
        backward = rank(
            without(scorer.reversed().rows, barred),
            targets[asked[1]],
            sources[asked[1]],
            known.T.tocsr(),
            None if marked is None else marked.T.tocsr(),
        )
        return Ranks(*np.concatenate([forward, backward], axis=1))

    @cached_property
    def _no_rivals(self) -> csr_array:
        return never_suggested(self.graph, self.known.pairs) + self.never_held_out

    def _weight_errors(self, predicted: np.ndarray) -> dict[str, float]:
        actual = self.links.weight
        if actual is None:
            return {}
        return {
            "weight_mae": float(np.abs(predicted - actual).mean()),
            "log_weight_rmse": float(np.sqrt(np.square(np.log(predicted / actual)).mean())),
        }
