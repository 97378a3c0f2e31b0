"""Which nodes and relations of different graphs are one entity: the result, and the sets that grow to it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from crossnet.data.core import Kept
from crossnet.data.study import Alignment


@dataclass(frozen=True, eq=False)
class Entities:
    """For each graph, (n,) ids of its nodes and (r,) of its relations. Equal ids are one entity.

    Attributes:
        given: the ids that the nodes have by the given anchors alone.
        confidence: (n,) of the inferred anchors of each node's entity, from 0 to 1; 0 without any.
        partners: for each graph, those that an alignment in use joins it to, the best anchored first.
    """

    nodes: dict[str, np.ndarray]
    relations: dict[str, np.ndarray]
    given: dict[str, np.ndarray]
    confidence: dict[str, np.ndarray]
    partners: dict[str, list[str]]

    def spread(self, kept: Mapping[str, Kept]) -> Entities:
        """From the graphs' cores to all of their nodes. Those outside get the id −1."""

        def whole(values: dict[str, np.ndarray], blank: int) -> dict[str, np.ndarray]:
            return {name: kept[name].spread(each, blank) for name, each in values.items()}

        return replace(
            self,
            nodes=whole(self.nodes, -1),
            given=whole(self.given, -1),
            confidence=whole(self.confidence, 0),
        )

    def anchored(self, left: str, right: str) -> np.ndarray:
        """(a, 2) the nodes of two graphs that are one entity by the given anchors, also through a third."""
        return _equal(self.given[left], self.given[right])

    def inferred(self, left: str, right: str) -> np.ndarray:
        """(k, 2) those that are one entity only by inference."""
        pairs = _equal(self.nodes[left], self.nodes[right])
        return pairs[self.given[left][pairs[:, 0]] != self.given[right][pairs[:, 1]]]

    @property
    def guesses(self) -> int:
        """How many anchors were inferred."""
        before, after = (len(np.unique(np.concatenate(list(it.values())))) for it in (self.given, self.nodes))
        return before - after

    def confidence_in(self, linked: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """(n,) 1 for a node with a given anchor to a `linked` one, less for an inferred anchor, and else 0.

        An anchor to a node without links says only that it is about to get some, which no model may use.
        """
        members = np.bincount(
            *(np.concatenate([it[name] for name in self.given]) for it in (self.given, linked))
        )
        return {
            name: np.maximum(members[ids] > linked[name], 0.8 * self.confidence[name]).astype(np.float32)
            for name, ids in self.given.items()
        }


def _equal(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    ids, *places = np.intersect1d(left, right, return_indices=True)
    return np.column_stack(places)[ids >= 0]


class DisjointSets:
    """The items of all graphs, numbered one graph after another, in sets that grow.

    A set never takes two items of one graph, so many-to-many anchors cannot run together.

    Args:
        classes: for each graph, (n,) the class of each item. Only those of one class can be guessed equal.
    """

    def __init__(self, classes: Mapping[str, np.ndarray]) -> None:
        sizes = [len(each) for each in classes.values()]
        self.start = dict(zip(classes, np.cumsum([0, *sizes]).tolist(), strict=False))
        self.graph, self.classes = (
            np.repeat(np.arange(len(sizes)), sizes),
            np.concatenate([*classes.values()]),
        )
        self.leader = np.arange(len(self.graph))
        self.confidence = np.zeros(len(self.graph), np.float32)  # of the guess that joined each item
        self._members: dict[int, list[int]] = {}  # of each set that has several

    def items(self, alignment: Alignment, pairs: np.ndarray) -> np.ndarray:
        """The numbers of (k, 2) `pairs` of indices into two aligned graphs."""
        return pairs + np.array([self.start[alignment.left], self.start[alignment.right]])

    def join(self, pairs: np.ndarray, confidence: np.ndarray | None = None) -> int:
        """Join the sets of each of (k, 2) `pairs` where that is allowed, in order; count the joins made.

        Args:
            confidence: (k,) if the pairs are guesses.
        """
        joins = 0
        # Among many graphs, most anchors follow from the earlier ones.
        apart = np.not_equal(*self.leader[pairs.T]) & (confidence is None or np.equal(*self.classes[pairs.T]))
        for place, pair in zip(np.flatnonzero(apart).tolist(), pairs[apart].tolist(), strict=True):
            kept, gone = (int(self.leader[item]) for item in pair)
            stay, move = (self._members.get(leader, [leader]) for leader in (kept, gone))
            if {*self.graph[stay]}.isdisjoint(self.graph[move]):
                self.leader[move] = kept
                self._members[kept] = stay + move
                self._members.pop(gone, None)
                joins += 1
                if confidence is not None:
                    self.confidence[pair] = confidence[place]
        return joins

    def ids(self) -> dict[str, np.ndarray]:
        return self.by_graph(np.unique(self.leader, return_inverse=True)[1])

    def confidences(self) -> dict[str, np.ndarray]:
        """For each item, that of the best guess in its set."""
        best = np.zeros_like(self.confidence)
        np.maximum.at(best, self.leader, self.confidence)
        return self.by_graph(best[self.leader])

    def by_graph(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.start, np.split(values, list(self.start.values())[1:]), strict=True))
