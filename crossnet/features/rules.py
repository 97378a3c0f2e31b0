"""The pair features of knowledge graphs: what training triples, here and elsewhere, say about an answer."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from crossnet.alignment.entities import Entities
from crossnet.data.core import Core
from crossnet.data.links import row_keys
from crossnet.data.matrices import indicator, spans, with_inverses
from crossnet.ops.walks import Walks

HUB = 200  # a neighbour with more links than this says little, and costs much
DOUBT = 3  # imagined counter-examples, so that a rule seen once is not certain
# The features that are added up to a triple's score, and their weights before any calibration.
RULE_WEIGHTS = {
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
# No graph's name has a slash, so none of its features' names begins as these do.
FACTS = "all/facts/"
BASELINE = "all/baselines/"  # before a baseline's name, for a feature that orders pairs as it does
type Columns = dict[str, np.ndarray]


class Rules:
    """Rules "s(h, t) implies r(h, t)", each with the share of cases in which it held.

    An inverse counts as a relation. The first `relations` are the graph's own, and the rest other graphs'.
    So one mechanism finds symmetric and inverse relations, and facts that another graph holds under any name.

    Args:
        facts: (f, 3) different (head, tail, relation) among the graph's `size` nodes, inverses included.
    """

    def __init__(self, facts: np.ndarray, size: int, relations: int) -> None:
        self.keys, pair = np.unique(row_keys(facts[:, :2]), return_inverse=True)
        self.tails = self.keys & 0xFFFFFFFF
        self.starts = np.searchsorted(self.keys >> 32, np.arange(size + 1))
        self.relations_of = indicator(
            np.column_stack([pair, facts[:, 2]]),
            len(self.keys),
            max(relations, facts[:, 2].max(initial=0) + 1),
        )
        own = self.relations_of[:, :relations]
        self.here = np.diff(own.indptr) > 0
        self.elsewhere = np.diff(self.relations_of.indptr) > np.diff(own.indptr)

        both = (own.T @ self.relations_of).tocoo()
        confidence = both.data * (both.row != both.col) / (self.relations_of.sum(0)[both.col] + DOUBT)
        self.confidence = csr_array((confidence.astype(np.float32), (both.row, both.col)), shape=both.shape)
        self.answers = indicator(facts[facts[:, 2] < relations][:, [2, 1]], relations, size)

        degrees = np.diff(self.starts)
        linked = csr_array((np.ones(len(self.keys), np.float32), self.tails, self.starts), shape=(size, size))
        share = diags_array((degrees <= HUB) / degrees.clip(min=1) * 100, format="csr", dtype=np.float32)
        share.eliminate_zeros()
        self.shared = Walks(linked, share, linked)  # resource allocation, in hundredths

    def __call__(self, triples: np.ndarray) -> Columns:
        """(m, 3) head, tail and relation → (m,) for each name."""
        heads, tails, relations = triples.T
        places, pairs = self.find(heads, tails)
        columns = {
            name: np.bincount(places, values, len(triples))
            for name, values in self.of_links(pairs, relations[places]).items()
        }
        columns |= self.of_answers(self.answers[relations, tails] if len(triples) else np.zeros(0))
        return columns | {
            "shared neighbours": np.log1p(self.shared.pairs(triples[:, :2])),
            "itself": heads == tails,
        }

    def find(self, heads: np.ndarray, tails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the pairs that are linked: the place of each, and its number among all linked pairs."""
        keys = row_keys(np.column_stack([heads, tails]))
        numbers = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        places = np.flatnonzero(self.keys[numbers] == keys)
        return places, numbers[places]

    def of_links(self, pairs: np.ndarray, relations: np.ndarray) -> Columns:
        """The features that only linked pairs have, for (m,) numbers of such and the (m,) relations asked."""
        best = np.zeros(len(pairs), np.float32)
        place, entry = spans(self.relations_of.indptr, pairs)
        if len(place):
            np.maximum.at(best, place, self.confidence[relations[place], self.relations_of.indices[entry]])
        linked = {"linked here": self.here[pairs], "linked elsewhere": self.elsewhere[pairs]}
        return {"confidence": best, "root of confidence": np.sqrt(best), **linked}

    @staticmethod
    def of_answers(counts: np.ndarray) -> Columns:
        """The features from (m,) how often a node has been the answer to a relation."""
        return {"known answer": counts > 0, "log answer count": np.log1p(counts)}


def facts_of_core(
    name: str, core: Core, entities: Entities | None
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """(f, 3) the training triples, of any graph, between nodes of the core of `name`, as `Rules` takes them.

    Returns:
        Those; the graphs that they come from; and (f,) their places among all of these graphs' facts.
    """
    sources = [name, *([] if entities is None else [other for other in core.graphs if other != name])]
    found, first = [], 0
    for source in sources:
        count = int(core.kept[source].relations.sum())
        facts = with_inverses(core.graphs[source].train.tuples, count) + np.array([0, 0, first])
        first += 2 * count
        if entities is not None:
            here = np.full(sum(map(len, entities.nodes.values())), -1)
            here[entities.nodes[name]] = np.arange(len(entities.nodes[name]))
            facts[:, :2] = here[entities.nodes[source][facts[:, :2]]]
        found.append(facts)
    facts = np.concatenate(found)
    rows = np.flatnonzero((facts >= 0).all(axis=1))
    return facts[rows], sources, rows
