"""Ranking links from both ends, which plain graphs and knowledge graphs have in common."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from crossnet.data.links import Links
from crossnet.data.matrices import indicator, steps
from crossnet.data.node_types import candidates_by_type
from crossnet.data.split import Split
from crossnet.evaluation.evaluator import EvaluationSettings, Evaluator, Metrics, Ranking, by_value, prefixed
from crossnet.evaluation.metrics import DEGREES, DISTANCES, auc_and_ap, binned, can_headline, rank_metrics
from crossnet.ops.ranking import Ranks
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.walks import other_links


class PairEvaluator(Evaluator):
    """Attributes: seen, anchored: (n,) has a node a training link, an anchor? ranked: places in `links`."""

    def __init__(self, split: Split, name: str, part: str, settings: EvaluationSettings) -> None:
        super().__init__(split, name, part, settings)
        self.links = self.held_out.links
        if len(self.links) > settings.scored_links and len(self.held_out.negatives):
            self.links = self.links[self.sample(len(self.links), settings.scored_links)]
        self.seen, self.anchored = self.graph.linked(self.train), split.anchored(name)
        self.unseen = self.unseen_ends(self.links).any(axis=0)
        apart = self.sets_unseen_apart and can_headline(~self.unseen)
        self.headline = ~self.unseen if apart else np.ones(len(self.links), bool)

        limit = settings.ranked_links if part == "test" else settings.ranked_valid_links
        limit = max(1, min(limit, settings.ranked_cells // (2 * self.graph.size)))
        order = np.random.default_rng(0).permutation(len(self.links))
        self._sample = np.roll(order, -self.headline[order].argmax())[:limit]  # never without a headline link
        self.ranked = np.sort(self._sample)
        self._rankings: dict[bytes, list[tuple[np.ndarray, Ranking]]] = {}

    @property
    def sets_unseen_apart(self) -> bool:
        return self.strict

    @property
    def steady(self) -> bool:
        return super().steady and not (self.sets_unseen_apart and self.unseen[self.headline].any())

    def quick(self, scorer: Scorer, metric: str, most: int | None = None) -> float:
        return rank_metrics(self.headline_ranks(scorer, most), ())[metric]

    def headline_ranks(self, scorer: Scorer, most: int | None = None) -> np.ndarray:
        return self.ranks(scorer, np.sort(self._sample[self.headline[self._sample]][:most])).filtered

    def ranks(self, scorer: Scorer, places: np.ndarray | None = None) -> Ranks:
        """(2, r) each: the targets of the links at `places` (by default `ranked`), then their sources."""
        places = self.ranked if places is None else places
        if (key := places.tobytes()) not in self._rankings:
            self._rankings[key] = list(self._questions(self.links[places].tuples))
        ranks = np.full((3, 2 * len(places)), np.nan)
        for rows, ranking in self._rankings[key]:
            ranks[:, rows] = ranking.ranks(scorer)
        return Ranks(*ranks.reshape(3, 2, -1))

    def _questions(self, links: np.ndarray) -> Iterator[tuple[np.ndarray, Ranking]]:
        """Rankings, each with the places of its questions among the 2m.

        An answer is ranked among the nodes that its query's type allows. Where unseen nodes are set apart,
        those are seen if it is, and unseen if it is not; a link with one unseen end is asked from that end.
        """
        ends = [(1, steps(self.graph, links), 0), *[(0, links, len(links))] * self.graph.directed]
        seen = [each | (not self.sets_unseen_apart) for each in self.seen_at]
        marked = self.elsewhere if self.strict else None
        for end, asked, first in ends:
            answered = seen[end][asked[:, end]]
            fair = answered | ~seen[1 - end][asked[:, 1 - end]]
            for rows, allowed in candidates_by_type(self.graph, self.own.known(self.part), asked, end):
                for is_seen, some in by_value(answered, rows[fair[rows]]):
                    among = np.flatnonzero(allowed & (seen[end] == is_seen))
                    yield first + some, Ranking(self, asked[some], end, among, self.no_negatives, marked)

    def groups(self) -> dict[str, np.ndarray]:
        """(m,) the links behind each prefix of the metrics."""
        groups = {"": self.headline}
        if self.mirrored is not None:
            groups |= {"mirrored_": self.headline & self.mirrored, "new_": self.headline & ~self.mirrored}
        return groups | ({"unseen_": self.unseen} if self.strict else {})

    def ranks_by_group(self, ranks: Ranks) -> dict[str, np.ndarray]:
        """(2, ·) for each prefix. Mirrored and new links are ranked among candidates of their own kind."""
        kinds = {"mirrored_": ranks.alike, "new_": ranks.alike}
        return {it: kinds.get(it, ranks.filtered)[:, some[self.ranked]] for it, some in self.groups().items()}

    def further_metrics(self, scorer: Scorer, ranks: Ranks) -> Metrics:
        """Those on repeats, on the user's own non-links, and by the user's own Metric."""
        headline = self.headline[self.ranked]
        nodes = self.links.pairs[self.ranked[headline]].T
        own = self.own_metrics(nodes.ravel(), nodes[::-1].ravel(), ranks.filtered[:, headline].ravel())
        return self.given(scorer, self.links, self.held_out.non_links) | own | self.repeats(scorer)

    def breakdown(self, ranks: Ranks, scores: tuple[np.ndarray, np.ndarray] | None = None) -> Metrics:
        """Each subset's number of links, its MRR and, given the scores of links and negatives, its AUC."""
        metrics = {}
        for prefix, members in self.subsets():
            metrics[f"{prefix}links"] = float(members.sum())
            metrics |= prefixed(prefix, rank_metrics(ranks.filtered[:, members[self.ranked]], ()))
            if scores is not None and (members & self.headline).any():
                metrics[f"{prefix}auc"] = auc_and_ap(scores[0][members & self.headline], scores[1])["auc"]
        return metrics

    def subsets(self) -> Iterator[tuple[str, np.ndarray]]:
        """A link counts as its worse end: the one with fewer training links, or farther from an anchor.

        Links that the headline sets apart have degree 0, and no distance.
        """
        size, ends = self.graph.size, self.links.pairs
        yield from binned("degree", self.graph.degrees(self.train)[ends].min(1), DEGREES)
        if self.anchored.any():
            links = indicator(self.train.pairs.astype(np.int32), size, size)
            hops = dijkstra(links, False, np.flatnonzero(self.anchored), unweighted=True, min_only=True)
            for prefix, members in binned("distance", hops[ends].max(1), DISTANCES):
                if (members := members & self.headline).any():
                    yield prefix, members

    def sizes(self) -> Metrics:
        sizes = super().sizes() | {"ranked_links": float(len(self.ranked))}
        sizes |= {"scored_links": float(len(self.links))} if len(self.links) < sizes["links"] else {}
        sizes |= {"unseen_share": float(self.unseen.mean())} if self.strict else {}
        if self.mirrored is not None:
            sizes["mirrored_share"] = float(self.mirrored[self.headline].mean())
        return sizes

    @cached_property
    def known(self) -> Links:
        """The links that `evaluation.filter` names. Validation never learns of test links."""
        if self.settings.filter == "train":
            return self.train
        return self.own.known(self.part if self.settings.filter == "all" else "valid")

    @cached_property
    def no_negatives(self) -> Links:
        """What a filtered ranking leaves out."""
        return self.known

    @cached_property
    def never_held_out(self) -> Links:
        """Pairs that cannot be answers, since a random split holds out all links of a pair or none."""
        whole_pairs = self.strict and self.held_out.by == "random" and self.graph.directed
        pairs = self.train.pairs if whole_pairs else self.train.pairs[:0]
        return Links(np.concatenate([pairs, pairs[:, ::-1]]))

    @cached_property
    def elsewhere(self) -> csr_array | None:
        """(n, n) the pairs that another graph's training links join; None without anchors."""
        size = self.graph.size
        return other_links(self.split, self.graph.name)[:size, :size] if self.anchored.any() else None

    @cached_property
    def mirrored(self) -> np.ndarray | None:
        """(m,) whether a link is among those."""
        return None if self.elsewhere is None else self.elsewhere[tuple(self.links.pairs.T)] > 0
