"""Knowledge graphs: ranking the tails, the heads and the relations of held-out triples."""

from collections.abc import Iterator
from urllib.parse import quote

import numpy as np

from crossnet.evaluation.evaluator import Metrics, Ranking, prefixed
from crossnet.evaluation.metrics import BY_RELATION, rank_metrics
from crossnet.evaluation.pairs import PairEvaluator
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.triples import RELATION, TripleScorer

HITS = (1, 3, 10)


class TripleEvaluator(PairEvaluator):
    """`mrr` and `hits@k` are filtered, over both directions; prefixes name the other rankings."""

    stopping_metrics = ("mrr",)

    @property
    def sets_unseen_apart(self) -> bool:
        """A given split is ranked whole, as the field does, so that its figures compare with others."""
        return self.strict and self.held_out.by != "given"

    def metrics(self, scorer: Scorer, breakdown: bool = False) -> Metrics:
        ranks, headline = self.ranks(scorer), self.headline[self.ranked]
        groups = self.ranks_by_group(ranks)
        rankings = {
            f"{group}{end}": each[rows]
            for group, each in {"": groups.pop(""), "raw_": ranks.raw[:, headline], **groups}.items()
            for end, rows in (("", slice(None)), ("tail_", 0), ("head_", 1))
        }
        if isinstance(scorer, TripleScorer):
            asked, relations = self.links[self.ranked[headline]].tuples, self.graph.node_set(RELATION).nodes
            ranking = Ranking(self, asked, RELATION, relations, self.known)
            rankings["raw_relation_"], rankings["relation_"], _ = ranking.ranks(scorer)
        metrics = self.further_metrics(scorer, ranks)
        for prefix, each in rankings.items():
            metrics |= prefixed(prefix, rank_metrics(each, HITS))
        return metrics | (self.breakdown(ranks) if breakdown else {})

    def subsets(self) -> Iterator[tuple[str, np.ndarray]]:
        yield from super().subsets()
        names, relations = self.graph.node_set(RELATION).ids, self.links.tuples[:, RELATION]
        for relation in np.unique(relations[self.headline]):
            # A slash parts the keys of metrics, so names are written as in a URL.
            yield f"{BY_RELATION}{quote(names[relation], safe='')}_", self.headline & (relations == relation)
