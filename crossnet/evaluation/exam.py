"""One graph's held-out links, ready to be put to a model and to the baselines."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from crossnet.bounds import Count
from crossnet.data.split import HeldOut, Split
from crossnet.data.study import Links
from crossnet.evaluation.heuristics import other_links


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
    """Attributes: ranked, the places of the links that are ranked against all nodes."""

    def __init__(self, split: Split, name: str, part: str, settings: EvaluationSettings) -> None:
        self.split, self.part, self.settings = split, part, settings
        self.graph = split.graphs[name].graph
        self.held_out = split.graphs[name].held_out[part]
        self.count = len(self.held_out.links)
        if self.count > settings.scored_links and len(self.held_out.negatives):
            some = np.sort(np.random.default_rng(0).permutation(self.count)[: settings.scored_links])
            self.held_out = HeldOut(self.held_out.links[some], self.held_out.negatives[: len(some)])
        self.links = self.held_out.links
        limit = settings.ranked_links if part == "test" else settings.ranked_valid_links
        limit = max(1, min(limit, settings.ranked_cells // (2 * self.graph.size)))
        self.ranked = np.sort(np.random.default_rng(0).permutation(len(self.links))[:limit])

    def quick(self, scorer: Any, metric: str) -> float:
        """One metric, for early stopping."""
        raise NotImplementedError

    def metrics(self, scorer: Any, breakdown: bool = False) -> dict[str, float]:
        raise NotImplementedError

    def baselines(self, scorer: Any) -> dict[str, dict[str, float]]:
        """The metrics of each baseline for what `scorer` predicts."""
        raise NotImplementedError

    def sizes(self) -> dict[str, float]:
        sizes = {"links": float(self.count), "ranked_links": float(len(self.ranked))}
        sizes |= {"scored_links": float(len(self.links))} if len(self.links) < self.count else {}
        return sizes if self.mirrored is None else sizes | {"mirrored_share": float(self.mirrored.mean())}

    @cached_property
    def known(self) -> Links:
        """The links that are no rivals in a filtered ranking. Validation never learns of test links."""
        graph = self.split.graphs[self.graph.name]
        if self.settings.filter == "train":
            return graph.train
        return graph.known(self.part if self.settings.filter == "all" else "valid")

    @cached_property
    def mirrored(self) -> np.ndarray | None:
        """(m,) whether another graph's training links join the two ends; None without anchors."""
        if not self.split.partners(self.graph.name):
            return None
        return other_links(self.split, self.graph.name)[tuple(self.links.pairs.T)] > 0


def prefixed(prefix: str, metrics: dict[str, float]) -> dict[str, float]:
    return {prefix + name: value for name, value in metrics.items()}
