"""Scoring by short paths, in one graph or in several that are joined at their anchors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack

from crossnet.data.matrices import indicator, link_matrix
from crossnet.data.split import GraphSplit, Split
from crossnet.features.pairs import THREE_STEP_WEIGHT
from crossnet.ops.ranking import ScoreRows
from crossnet.ops.walks import Walks
from crossnet.scoring.scorer import Scorer


@dataclass(frozen=True, eq=False)
class WalkScorer(Scorer):
    walks: Walks

    def scores(self, links: np.ndarray, end: int | None = None) -> np.ndarray:
        return self.walks.pairs(links[:, :2])

    def ranking(self, end: int, among: np.ndarray) -> ScoreRows:
        walks = self.walks if end else self.walks.reversed()
        walks = Walks(walks.start, walks.turn, walks.end[among])
        return lambda queries: walks.rows(queries[:, 1 - end])


def other_links(
    split: Split, name: str, weighed: Callable[[GraphSplit], csr_array] | None = None
) -> csr_array:
    """(N, N) how many other graphs' training links join two nodes, as seen through the anchors.

    The first n nodes are those of graph `name`. The rest are the other graphs' unaligned nodes.
    A triple joins its ends both ways, since another graph may state its inverse.

    Args:
        weighed: gives a graph's links, where they are not to count 1 each.
    """
    graph = split.graphs[name].graph
    total = csr_array((graph.size, graph.size), dtype=np.float32)
    for other, anchors in split.partners(name):
        unaligned = np.setdiff1d(np.arange(other.graph.size), anchors[:, 0])
        size = total.shape[0] + len(unaligned)
        new = np.column_stack([unaligned, np.arange(total.shape[0], size)])
        place = indicator(np.concatenate([anchors, new]), other.graph.size, size)
        links = place.T @ (weighed(other) if weighed else link_matrix(other.graph, other.train.pairs)) @ place
        if not weighed:
            links = (links if graph.directed and graph.relations is None else links + links.T).sign()
        total.resize(size, size)
        total = total + links
    total = (total - diags_array(total.diagonal())).tocsr()
    total.eliminate_zeros()
    return total


def short_paths(links: csr_array, size: int) -> Walks:
    """A direct link, plus resource allocation, plus three-step paths divided by √(their inner degrees)."""
    share = inverse_degrees(links)
    turn = share + THREE_STEP_WEIGHT * (share.sqrt() @ links @ share.sqrt())
    # A direct link is a first step that stays where it is.
    stay = eye_array(links.shape[0], dtype=np.float32, format="csr")
    return Walks(links[:size], hstack([turn, stay], "csr"), hstack([links.T, stay], "csr")[:size])


def inverse_degrees(links: csr_array) -> csr_array:
    return diags_array(2 / (links.sum(0) + links.sum(1)).clip(min=1), format="csr")
