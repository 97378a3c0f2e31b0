"""One graph's held-out links, ready to be put to a model and to the baselines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from crossnet.bounds import Count
from crossnet.data.matrices import both_ways
from crossnet.data.split import Split
from crossnet.data.study import Links
from crossnet.evaluation.heuristics import other_links
from crossnet.evaluation.metrics import can_headline, given_metrics, rank_metrics
from crossnet.ops.ranking import Ranks, ScoreRows


@dataclass(frozen=True)
class EvaluationSettings:
    """See conf/config.yaml."""

    protocol: Literal["strict", "paper"] = "strict"
    baselines: bool = True
    control: bool = True
    filter: Literal["all", "train_valid", "train"] = "all"
    scored_links: Count = 50_000
    ranked_links: Count = 50_000
    ranked_valid_links: Count = 2_000
    ranked_cells: Count = 2 * 10**9


class Exam:
    """The headline is on links between nodes that have training links, against pairs of such nodes.

    Most data names a node only where it has a link, so one without a training link must have a held-out one.
    Its links are therefore set apart, and compared with pairs like them. The paper's protocol does not.

    Attributes:
        seen: (n,) whether a node has a training link.
        headline: (m,) which links the unprefixed metrics are on.
        ranked: the places of the links that are ranked.
    """

    def __init__(self, split: Split, name: str, part: str, settings: EvaluationSettings) -> None:
        self.split, self.part, self.settings = split, part, settings
        self.graph, self.train = split.graphs[name].graph, split.graphs[name].train
        self.held_out = held_out = split.graphs[name].held_out[part]
        # A graph of two sides stands for bipartite data, which brings its own negatives.
        self.strict = settings.protocol == "strict" and self.graph.left is None
        self.count = len(held_out.links)
        if self.count > settings.scored_links and len(held_out.negatives):
            some = np.sort(np.random.default_rng(0).permutation(self.count)[: settings.scored_links])
            self.held_out = replace(
                held_out, links=held_out.links[some], negatives=held_out.negatives[: len(some)]
            )
        self.links = self.held_out.links
        self.seen = self.graph.linked(self.train)
        self.unseen = ~self.seen[self.links.pairs].all(axis=1)
        apart = self.sets_unseen_apart and can_headline(~self.unseen)
        self.headline = ~self.unseen if apart else np.ones(len(self.links), bool)

        limit = settings.ranked_links if part == "test" else settings.ranked_valid_links
        limit = max(1, min(limit, settings.ranked_cells // (2 * self.graph.size)))
        order = np.random.default_rng(0).permutation(len(self.links))
        self._sample = np.roll(order, -self.headline[order].argmax())[:limit]  # never without a headline link
        self.ranked = np.sort(self._sample)

    @property
    def sets_unseen_apart(self) -> bool:
        return self.strict

    def quick(self, scorer: Any, metric: str, most: int | None = None) -> float:
        """One metric, for early stopping; a rank metric on at `most` links."""
        return rank_metrics(self.headline_ranks(scorer, most), ())[metric]

    def metrics(self, scorer: Any, breakdown: bool = False) -> dict[str, float]:
        raise NotImplementedError

    def baselines(self, scorer: Any) -> dict[str, dict[str, float]]:
        """The metrics of each baseline for what `scorer` predicts."""
        raise NotImplementedError

    def ranks(self, scorer: Any, places: np.ndarray | None = None) -> Ranks:
        """(2, r) each: the targets of the links at `places` (or of all that are ranked), then their sources.

        Where unseen nodes are set apart, an answer is ranked among the nodes that are seen if it is, and
        unseen if it is not. A link with one unseen end is asked from that end only, and NaN from the other.
        """
        links = self.links[self.ranked if places is None else places]
        answers, askers = links.pairs.T[::-1], links.pairs.T
        ranks = np.full((3, *answers.shape), np.nan)
        contests = [(np.ones(answers.shape, bool), self.seen[:0])]
        if self.sets_unseen_apart:
            contests = [
                (self.seen[answers], ~self.seen),
                (~self.seen[answers] & ~self.seen[askers], self.seen),
            ]
        for asked, barred in contests:
            if asked.any():
                ranks[:, asked] = self._rank(scorer, links, asked, np.flatnonzero(barred))
        return Ranks(*ranks)

    def headline_ranks(self, scorer: Any, most: int | None = None) -> np.ndarray:
        return self.ranks(scorer, np.sort(self._sample[self.headline[self._sample]][:most])).filtered

    def _rank(self, scorer: Any, links: Links, asked: np.ndarray, barred: np.ndarray) -> Ranks:
        """(a,) each, for the questions that are (2, m) `asked`, with the `barred` nodes as no candidates."""
        raise NotImplementedError

    def given(self, score: Callable[[Links], np.ndarray]) -> dict[str, float]:
        """The metrics against the user's own non-links, if there are any."""
        if (non_links := self.held_out.non_links) is None:
            return {}
        scores = np.concatenate([score(self.links), score(non_links)])
        unseen = np.append(self.unseen, ~self.seen[non_links.pairs].all(axis=1)) & self.strict
        return given_metrics(scores, np.arange(len(scores)) < len(self.links), unseen)

    def groups(self) -> dict[str, np.ndarray]:
        """(m,) the links behind each prefix of the metrics."""
        groups = {"": self.headline}
        if self.mirrored is not None:
            groups |= {"mirrored_": self.headline & self.mirrored, "new_": self.headline & ~self.mirrored}
        return groups | ({"unseen_": self.unseen} if self.strict else {})

    def ranks_by_group(self, ranks: Ranks) -> dict[str, np.ndarray]:
        """(2, ·) for each prefix. Mirrored and new links are ranked among candidates of their own kind."""
        return {
            prefix: (ranks.alike if prefix in ("mirrored_", "new_") else ranks.filtered)[
                :, members[self.ranked]
            ]
            for prefix, members in self.groups().items()
        }

    def sizes(self) -> dict[str, float]:
        sizes = {"links": float(self.count), "ranked_links": float(len(self.ranked))}
        sizes |= {"scored_links": float(len(self.links))} if len(self.links) < self.count else {}
        sizes |= {"unseen_share": float(self.unseen.mean())} if self.strict else {}
        if self.mirrored is not None:
            sizes["mirrored_share"] = float(self.mirrored[self.headline].mean())
        return sizes

    @cached_property
    def known(self) -> Links:
        """The links that are no rivals in a filtered ranking. Validation never learns of test links."""
        graph = self.split.graphs[self.graph.name]
        if self.settings.filter == "train":
            return graph.train
        return graph.known(self.part if self.settings.filter == "all" else "valid")

    @cached_property
    def never_held_out(self) -> csr_array:
        """(n, n) pairs that cannot be answers, since a random split holds out all links of a pair or none."""
        whole_pairs = self.strict and self.held_out.by == "random" and self.graph.directed
        return both_ways(self.train.pairs if whole_pairs else self.train.pairs[:0], self.graph.size)

    @cached_property
    def elsewhere(self) -> csr_array | None:
        """(n, n) the pairs that another graph's training links join; None without anchors."""
        if not self.split.partners(self.graph.name):
            return None
        return other_links(self.split, self.graph.name)[: self.graph.size, : self.graph.size]

    @cached_property
    def mirrored(self) -> np.ndarray | None:
        """(m,) whether a link is among those."""
        return None if self.elsewhere is None else self.elsewhere[tuple(self.links.pairs.T)] > 0


def without(score_rows: ScoreRows, barred: np.ndarray) -> ScoreRows:
    """The same rows with −inf in the `barred` columns."""

    def rows(queries: np.ndarray) -> Tensor:
        scores = score_rows(queries)
        return scores.index_fill_(1, torch.as_tensor(barred, device=scores.device), -torch.inf)

    return rows


def prefixed(prefix: str, metrics: dict[str, float]) -> dict[str, float]:
    return {prefix + name: value for name, value in metrics.items()}
