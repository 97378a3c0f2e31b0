"""Answering for nodes that a model knows only through another graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crossnet.answers.names import Directory
from crossnet.console import say
from crossnet.data.study import Alignment, Graph, Links
from crossnet.errors import CrossnetError
from crossnet.models.matching import Ties

RIDGE = 1e-2


@dataclass(frozen=True, eq=False)
class Lender:
    """Another graph of the run, which is read when it is first needed.

    Attributes:
        anchors: (a, 2) its nodes beside their counterparts in the graph that is asked about.
        guesses: (k, 2) the same for inferred anchors.
        entities: (n,) ids that are equal for the same entity in all graphs; None if the model ties none.
    """

    load: Callable[[], tuple[Graph, Any]]
    anchors: np.ndarray
    guesses: np.ndarray
    entities: np.ndarray | None

    @staticmethod
    def of(
        name: str,
        host: str,
        alignments: list[Alignment],
        ties: Ties | None,
        load: Callable[[], tuple[Graph, Any]],
    ) -> Lender:
        none = np.empty((0, 2), np.int64)
        listed = [it.pairs for it in alignments if (it.left, it.right) == (name, host)]
        listed += [it.pairs[:, ::-1] for it in alignments if (it.left, it.right) == (host, name)]
        if ties is None:
            return Lender(load, np.concatenate([none, *listed]), none, None)
        anchors = np.concatenate([none, *listed, ties.anchored(name, host)])
        return Lender(load, anchors, ties.inferred(name, host), ties.nodes[name])

    @cached_property
    def parts(self) -> tuple[Graph, Any, Directory]:
        graph, scorer = self.load()
        return graph, scorer, Directory.of(graph)


class Host(Directory):
    """One graph's directory, which also finds the other graphs' nodes. Those come after its own.

    A node of its own that shares a counterpart with another cannot be tied to it in training. If it has no
    links, it is a guest too.
    """

    def __init__(
        self, graph: Graph, scorer: Any, lenders: Mapping[str, Lender], entities: np.ndarray | None
    ) -> None:
        super().__init__(graph.name, graph.nodes, graph.names)
        self.own, self.scorer, self.lenders = graph, scorer, lenders
        self.said: set[str] = set()
        self.seconds = {}  # for each lender, the anchors of such nodes
        for name, lender in lenders.items():
            theirs, ours = lender.anchors.T
            second = ~scorer.evidence.numpy()[ours]
            if entities is not None and lender.entities is not None:
                second |= ~graph.linked(graph.links)[ours] & (entities[ours] != lender.entities[theirs])
                second &= lender.entities[theirs] >= 0
            if second.any():
                self.seconds[name] = lender.anchors[second]

    @cached_property
    def with_guests(self) -> tuple[Graph, Any]:
        """The graph and its scorer, with a node more for each node of each lender."""
        graph, scorer = self.own, self.scorer
        nodes, names, same = [graph.nodes], [_names(graph)], []
        for name, lender in self.lenders.items():
            other, theirs, _ = lender.parts
            seconds = self.seconds.get(name, lender.anchors[:0])
            rows = np.append(np.arange(other.size), seconds[:, 0])
            places = np.append(len(scorer.vectors) + np.arange(other.size), seconds[:, 1])
            vectors = _translated(theirs.vectors, self.scorer.vectors, lender.anchors)
            scorer = scorer.hosting(places, vectors[rows], theirs, rows)
            nodes.append(other.nodes)
            names.append(_names(other))
            # Two nodes with one counterpart are no suggestion for each other.
            for counterpart, second in seconds:
                same += [(second, first) for first in lender.anchors[lender.anchors[:, 0] == counterpart, 1]]
        non_links = dict(graph.non_links)
        if same and graph.relations is None:
            non_links["same"] = Links(np.concatenate([same, np.flip(same, 1)]))
        display = None if graph.names is None else np.concatenate(names)
        return replace(graph, nodes=np.concatenate(nodes), names=display, non_links=non_links), scorer

    def _called(self, name: str) -> set[int]:
        if own := super()._called(name):
            return own
        found: dict[Any, tuple[int, str]] = {}  # by entity: its index here, and how it was found
        start = len(self.ids)
        for label, lender in self.lenders.items():
            other, _, directory = lender.parts
            if directory.has([name])[0]:
                (node,) = directory.find([name], lambda _: self.graph)
                entity = (
                    (label, node)
                    if lender.entities is None or lender.entities[node] < 0
                    else lender.entities[node]
                )
                how = start + node, f"names that only {label} has are scored through that graph"
                for pairs, anchor in ((lender.guesses, "a guessed anchor"), (lender.anchors, "an anchor")):
                    if len(counterparts := pairs[pairs[:, 0] == node, 1]):
                        how = (
                            counterparts[0],
                            f"names from {label} stand for the nodes that {anchor} joins them to",
                        )
                        entity = self.graph, how[0]
                found.setdefault(entity, how)
            start += other.size
        if len(found) > 1:
            raise CrossnetError(
                f"{self.graph} has no node {name!r}, and other graphs have different nodes of that name"
            )
        for _, remark in found.values():
            if remark not in self.said:
                self.said.add(remark)
                say(f"{self.graph}: {remark}, such as {name!r}")
        return {index for index, _ in found.values()}


def _names(graph: Graph) -> np.ndarray:
    return np.full(graph.size, "", object) if graph.names is None else graph.names


def ridge(sources: Tensor, targets: Tensor) -> Tensor:
    """(d, e) the linear map that best takes (a, d) `sources` to (a, e) `targets`, held towards zero."""
    gram = sources.T @ sources
    gram += torch.eye(len(gram)) * (RIDGE * gram.diagonal().mean() + 1e-12)
    return torch.linalg.solve(gram, sources.T @ targets)


def _translated(theirs: Tensor, ours: Tensor, anchors: np.ndarray) -> Tensor:
    """(n, d) their vectors in our space. Where the anchors say nothing, the two spaces are taken as one."""
    sources, targets = theirs[anchors[:, 0].copy()].double(), ours[anchors[:, 1].copy()].double()
    trained = sources.any(dim=1) & targets.any(dim=1)
    same = torch.eye(theirs.shape[1], ours.shape[1], dtype=torch.float64)
    return theirs @ (same + ridge(sources[trained], (targets - sources @ same)[trained])).to(theirs)
