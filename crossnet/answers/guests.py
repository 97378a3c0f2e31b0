"""Answering for nodes that a model knows only through another graph."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from crossnet.alignment.entities import Entities
from crossnet.alignment.translation import translated
from crossnet.answers.names import Directory
from crossnet.console import say
from crossnet.data.node_types import types_in
from crossnet.data.study import Alignment, Graph
from crossnet.errors import CrossnetError


@dataclass(frozen=True, eq=False)
class Lender:
    """Another graph of the run, which is read when it is first needed.

    Attributes:
        anchors: (a, 2) its nodes beside their counterparts in the graph that is asked about.
        guesses: (k, 2) the same for inferred anchors.
        entities: (n,) ids that are equal for the same entity in all graphs; None if the model matches none.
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
        entities: Entities | None,
        load: Callable[[], tuple[Graph, Any]],
    ) -> Lender:
        none = np.empty((0, 2), np.int64)
        listed = [it.pairs for it in alignments if (it.left, it.right) == (name, host)]
        listed += [it.pairs[:, ::-1] for it in alignments if (it.left, it.right) == (host, name)]
        if entities is None:
            return Lender(load, np.concatenate([none, *listed]), none, None)
        anchors = np.concatenate([none, *listed, entities.anchored(name, host)])
        return Lender(load, anchors, entities.inferred(name, host), entities.nodes[name])

    @cached_property
    def parts(self) -> tuple[Graph, Any, Directory]:
        graph, scorer = self.load()
        return graph, scorer, Directory(graph.node_set(0))


class Host(Directory):
    """One graph's directory, which also finds the other graphs' nodes. Those come after its own.

    A node of its own that has an anchor, but of which the model knows nothing, is a guest too.
    """

    def __init__(self, graph: Graph, scorer: Any, lenders: Mapping[str, Lender]) -> None:
        super().__init__(graph.node_set(0))
        self.own, self.scorer, self.lenders = graph, scorer, lenders
        self.said: set[str] = set()
        self.bare_nodes = {}  # for each lender, the anchors of such nodes
        for name, lender in lenders.items():
            ours = lender.anchors[:, 1]
            if len(bare := lender.anchors[~scorer.has_evidence(0)[ours]]):
                self.bare_nodes[name] = bare

    @cached_property
    def with_guests(self) -> tuple[Graph, Any]:
        """The graph and its scorer, with a node more for each node of each lender."""
        graph, scorer = self.own, self.scorer
        nodes, names, types = [graph.nodes], [_names(graph)], [graph.node_types]
        for name, lender in self.lenders.items():
            other, theirs, _ = lender.parts
            bare = self.bare_nodes.get(name, lender.anchors[:0])
            rows = np.append(np.arange(other.size), bare[:, 0])
            places = np.append(len(scorer.vectors) + np.arange(other.size), bare[:, 1])
            vectors = translated(theirs.vectors, self.scorer.vectors, lender.anchors, rows)
            types.append(types_in(graph, other, lender.anchors))
            scorer = scorer.hosting(
                places, vectors, theirs, rows, np.append(types[-1], graph.node_types[bare[:, 1]])
            )
            nodes.append(other.nodes)
            names.append(_names(other))
        display = None if graph.names is None else np.concatenate(names)
        # The one type more is for guests that have no like here, as films have none among books.
        typed = (
            {"types": np.concatenate(types), "type_names": (*graph.type_names, "")}
            if any(map(np.any, types))
            else {}
        )
        return replace(graph, nodes=np.concatenate(nodes), names=display, **typed), scorer  # type: ignore[arg-type]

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
