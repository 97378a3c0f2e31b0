"""Plain graphs: telling held-out links from non-links, and ranking them against all nodes."""

from functools import cached_property

import numpy as np

from crossnet.data.links import Links, is_among, row_keys
from crossnet.data.node_types import linkable
from crossnet.evaluation.evaluator import Metrics, prefixed
from crossnet.evaluation.metrics import auc_and_ap, rank_metrics
from crossnet.evaluation.negatives import degree_classes, lookalikes
from crossnet.evaluation.pairs import PairEvaluator
from crossnet.scoring.embedding import DotScorer
from crossnet.scoring.scorer import Scorer

HITS = (1, 10, 50)


class LinkEvaluator(PairEvaluator):
    stopping_metrics = ("merit", "auc", "ap", "mrr")

    def quick(self, scorer: Scorer, metric: str, most: int | None = None) -> float:
        if metric == "merit":
            return (self.quick(scorer, "mrr", most) + self.quick(scorer, "auc")) / 2
        if metric == "mrr":
            return super().quick(scorer, metric, most)
        positives, negatives = map(scorer.scores, (self.links.pairs[self.headline], self.negatives[""]))
        return auc_and_ap(positives, negatives)[metric]

    def metrics(self, scorer: Scorer, breakdown: bool = False) -> Metrics:
        positives, ranks, groups = scorer.scores(self.links.pairs), self.ranks(scorer), self.groups()
        # Scored together, since each call of a scorer has a fixed cost.
        ends = np.cumsum([len(each) for each in self.negatives.values()])
        scores = np.split(scorer.scores(np.concatenate(list(self.negatives.values()))), ends[:-1])
        negatives = dict(zip(self.negatives, scores, strict=True))
        metrics = self.breakdown(ranks, (positives, negatives[""])) if breakdown else {}
        for prefix, some in self.ranks_by_group(ranks).items():
            against = negatives[prefix if self.strict else ""]
            if groups[prefix].any() and len(against):
                metrics |= prefixed(prefix, auc_and_ap(positives[groups[prefix]], against))
            metrics |= prefixed(prefix, rank_metrics(some, HITS))
        if {"mrr", "auc"} <= metrics.keys():
            metrics["merit"] = (metrics["mrr"] + metrics["auc"]) / 2
        if self.strict and self._has_match.any():
            metrics["matched_auc"] = auc_and_ap(positives[self._has_match], negatives["matched_"])["auc"]
        if isinstance(scorer, DotScorer) and scorer.weight_form is not None:
            metrics |= self._weight_errors(scorer.weights(self.links.pairs))
        return metrics | self.further_metrics(scorer, ranks)

    def baselines(self, scorer: Scorer) -> dict[str, Metrics]:
        results, weights = super().baselines(scorer), self.train.weight
        if isinstance(scorer, DotScorer) and scorer.weight_form is not None and weights is not None:
            results["typical_weight"] = self._weight_errors(np.exp(np.log(weights).mean(keepdims=True)))
        return results

    def groups(self) -> dict[str, np.ndarray]:
        return super().groups() | ({} if self.mirrored is None else {"newcomer_": self.newcomers})

    def sizes(self) -> Metrics:
        share = {} if self.mirrored is None else {"newcomer_share": float(self.newcomers.mean())}
        return super().sizes() | share

    @cached_property
    def newcomers(self) -> np.ndarray:
        """(m,) whether an end has no training link here, but has an anchor."""
        return np.asarray((self.anchored & ~self.seen)[self.links.pairs].any(axis=1))

    @cached_property
    def negatives(self) -> dict[str, np.ndarray]:
        """(·, 2) the non-links for each prefix of the metrics."""
        uniform = self.held_out.negatives[: len(self.links)]
        if not self.strict:
            return {"": uniform}
        drawn = self._lookalikes(4 * self.seen_at[0] + 2 * self.seen_at[1] + (self.anchored & ~self.seen))
        negatives = {prefix: drawn[members & (drawn[:, 0] >= 0)] for prefix, members in self.groups().items()}
        if not len(negatives[""]):  # the nodes that have links are all linked to each other
            negatives[""] = uniform
        if self.elsewhere is not None:
            negatives["new_"] = negatives[""][self.elsewhere[tuple(negatives[""].T)] == 0]
            pairs = np.column_stack(self.elsewhere.nonzero()).astype(np.int64)
            alike = self.unseen_ends(Links(pairs)).any(axis=0) == self.unseen[self.headline].all()
            pairs = pairs[alike & (self.graph.directed | (pairs[:, 0] < pairs[:, 1]))]
            pairs = pairs[linkable(self.graph, self._taken)[tuple(self.graph.node_types[pairs.T])]]
            pairs = np.random.default_rng(0).permutation(pairs[~is_among(row_keys(pairs), self._taken.keys)])
            negatives["mirrored_"] = pairs[: self.groups()["mirrored_"].sum()]
        return negatives | {"matched_": self._matches[self._has_match]}

    @cached_property
    def no_negatives(self) -> Links:
        return Links.union([self.known, self.never_held_out]) if self.never_held_out else self.known

    @cached_property
    def _matches(self) -> np.ndarray:
        return self._lookalikes(degree_classes(self.graph, self.train))

    @property
    def _has_match(self) -> np.ndarray:
        return self.headline & (self._matches[:, 0] >= 0)

    @cached_property
    def _taken(self) -> Links:
        """The pairs that are never drawn as negatives, whatever the filter."""
        known = self.own.known(self.part)
        return Links.union([known, self.never_held_out]) if self.never_held_out else known

    def _lookalikes(self, classes: np.ndarray) -> np.ndarray:
        typed = classes * len(self.graph.type_names) + self.graph.node_types
        return lookalikes(self.graph, self.links.pairs, typed, self._taken)

    def _weight_errors(self, predicted: np.ndarray) -> Metrics:
        actual = self.links.weight
        if actual is None:
            return {}
        return {
            "weight_mae": float(np.abs(predicted - actual).mean()),
            "log_weight_rmse": float(np.sqrt(np.square(np.log(predicted / actual)).mean())),
        }
