"""Baselines that prefer what is recent."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array

from crossnet.data.matrices import entries_at
from crossnet.data.split import GraphSplit, Split
from crossnet.features.fading import IDLE, OF_PATHS, Events, Present, faded
from crossnet.ops.ranking import ScoreRows
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.triples import RELATION
from crossnet.scoring.walks import WalkScorer, other_links, short_paths


@dataclass(frozen=True, eq=False)
class Active(Scorer):
    """The product of the ends' recent activities; or its root, times the score of `paths`.

    Attributes:
        activities: for each end, (r, n) a node's activity there under each relation, less IDLE.
    """

    activities: list[csr_array]
    paths: Scorer | None = None

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        relations, ends = self._relations(links), zip(self.activities, links.T, strict=False)
        product = np.prod([IDLE + entries_at(table, relations, nodes) for table, nodes in ends], axis=0)
        return product if self.paths is None else np.sqrt(product) * self.paths.scores(links[:, :2])

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        tables, paths = self.activities, None if self.paths is None else self.paths.ranking(end, among)
        candidates = tables[end][:, among]

        def rows(queries: np.ndarray) -> torch.Tensor:
            relations = self._relations(queries)
            given = [
                entries_at(it, relations, queries[:, place])
                for place, it in enumerate(tables)
                if place != end
            ]
            asking = np.prod(IDLE + np.array(given), axis=0)
            product = torch.from_numpy((IDLE + candidates[relations].toarray()) * asking[:, None])
            return (product if paths is None else product.sqrt_() * paths(queries)).float()

        return rows

    def _relations(self, tuples: np.ndarray) -> np.ndarray:
        return tuples[:, -1] * (tuples.shape[1] > len(self.activities))


def timed_baselines(split: Split, name: str) -> dict[str, Scorer]:
    """Those that prefer what is recent, for links of any kind that have times and no labels."""
    graph, history, half_life = split.graphs[name].graph, split.graphs[name].history, OF_PATHS[0]
    if history.time is None or history.label is not None or not (present := Present.of(split)):
        return {}
    events, size = Events.of(history, present), graph.size
    if history.relation is None:
        own = [csr_array(events.activity(half_life, size)[None] - IDLE)] * history.pairs.shape[1]
    else:
        weights, shape = faded(events.ages, half_life), (len(graph.node_set(RELATION).ids), size)
        own = [csr_array((weights, (history.relation, nodes)), shape) for nodes in history.pairs.T]
    if len(own) > 2:
        return {"activity": Active(own)}

    def links_of(each: GraphSplit) -> csr_array:
        return Events.of(each.history, present).links(half_life, each.graph.size)

    links, activity = links_of(split.graphs[name]), events.activity(half_life, size)
    for other, anchors in split.partners(name):
        theirs = Events.of(other.history, present).activity(half_life, other.graph.size) - IDLE
        activity += np.bincount(anchors[:, 1], theirs[anchors[:, 0]], size)
    others = other_links(split, name, links_of)
    links.resize(others.shape)
    paths, anywhere = WalkScorer(short_paths(links + others, size)), [csr_array(activity[None] - IDLE)] * 2
    active = Active(anywhere if history.relation is None else own, paths)
    return {"activity": Active(own), "fading_paths": paths, "active_paths": active}
