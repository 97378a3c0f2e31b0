"""What the training triples say outright about a candidate, in its own graph and in the others."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array, diags_array

from crossnet.data.matrices import indicator, spans
from crossnet.data.study import pair_keys
from crossnet.ops.walks import Walks

# The terms that are added up to a score, and their weights before any calibration.
TERMS = {
    "embedding": 1.0,
    "confidence": 4.0,
    "root of confidence": 2.5,
    "linked here": 0.0,
    "linked elsewhere": 0.5,
    "known answer": 1.0,
    "log answer count": 0.5,
    "shared neighbours": 0.3,
    "itself": 0.0,
}
LINK_TERMS, ANSWER_TERMS = slice(1, 5), slice(5, 7)
SHARED, ITSELF = 7, 8
HUB = 200  # a neighbour with more links than this says little, and costs much
DOUBT = 3  # imagined counter-examples, so that a rule seen once is not certain


class Rules:
    """Rules "s(h, t) implies r(h, t)", each with the share of cases in which it held.

    A way is a relation or its inverse. The first `ways` are the graph's own; the rest belong to other graphs.
    So one mechanism finds symmetric and inverse relations, and facts that another graph holds under any name.

    Args:
        facts: (f, 3) different (head, way, tail) among the graph's `size` nodes, inverses included.
    """

    def __init__(self, facts: np.ndarray, size: int, ways: int) -> None:
        self.keys, pair = np.unique(pair_keys(facts[:, ::2]), return_inverse=True)
        self.tails = self.keys & 0xFFFFFFFF
        self.starts = np.searchsorted(self.keys >> 32, np.arange(size + 1))
        self.ways_of = indicator(
            np.column_stack([pair, facts[:, 1]]), len(self.keys), max(ways, facts[:, 1].max() + 1)
        )
        own = self.ways_of[:, :ways]
        self.here = np.diff(own.indptr) > 0
        self.elsewhere = np.diff(self.ways_of.indptr) > np.diff(own.indptr)

        both = (own.T @ self.ways_of).tocoo()
        confidence = both.data * (both.row != both.col) / (self.ways_of.sum(0)[both.col] + DOUBT)
        self.confidence = csr_array((confidence.astype(np.float32), (both.row, both.col)), shape=both.shape)
        self.answers = indicator(facts[facts[:, 1] < ways, 1:], ways, size)

        degrees = np.diff(self.starts)
        linked = csr_array((np.ones(len(self.keys), np.float32), self.tails, self.starts), shape=(size, size))
        share = diags_array((degrees <= HUB) / degrees.clip(min=1) * 100, format="csr", dtype=np.float32)
        share.eliminate_zeros()
        # Resource allocation in hundredths; its term is the logarithm of one more than that.
        self.shared = Walks(linked, share, linked)

    def pairs_from(self, heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every linked pair that starts at one of `heads`: its place among them, and its number."""
        return spans(self.starts, heads)

    def find(self, heads: np.ndarray, tails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for those of the given pairs that are linked."""
        keys = pair_keys(np.column_stack([heads, tails]))
        numbers = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        places = np.flatnonzero(self.keys[numbers] == keys)
        return places, numbers[places]

    def link_terms(self, pairs: np.ndarray, ways: np.ndarray) -> np.ndarray:
        """(m, 4) LINK_TERMS, for (m,) numbers of linked pairs that are asked about in (m,) `ways`."""
        best = np.zeros(len(pairs), np.float32)
        place, entry = spans(self.ways_of.indptr, pairs)
        if len(place):
            np.maximum.at(best, place, self.confidence[ways[place], self.ways_of.indices[entry]])
        return np.column_stack([best, np.sqrt(best), self.here[pairs], self.elsewhere[pairs]])

    @staticmethod
    def answer_terms(counts: np.ndarray) -> np.ndarray:
        """(m, 2) ANSWER_TERMS, from (m,) how often a node has answered a way."""
        return np.column_stack([counts > 0, np.log1p(counts)])
