"""Answering for nodes that a model knows only through another graph."""

from collections.abc import Callable
from dataclasses import replace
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

type Load = Callable[[str], tuple[Graph, Any]]  # from a name to that graph and its scorer


class Lender:
    """Another graph of the run, which `load` reads when it is first needed.

    Attributes:
        anchors: (a, 2) its nodes beside their counterparts in the graph `host`.
        guesses: (k, 2) the same for inferred anchors.
        entities: (n,) ids that are equal for the same entity in all graphs; None if the model matches none.
    """

    def __init__(
        self, name: str, host: str, alignments: list[Alignment], entities: Entities | None, load: Load
    ) -> None:
        self.name, self.load, none = name, load, np.empty((0, 2), np.int64)
        listed = [it.pairs for it in alignments if (it.left, it.right) == (name, host)]
        listed += [it.pairs[:, ::-1] for it in alignments if (it.left, it.right) == (host, name)]
        self.anchors = np.concatenate([*listed, entities.anchored(name, host) if entities else none])
        self.guesses = entities.inferred(name, host) if entities else none
        self.entities = entities.nodes[name] if entities else None

    @cached_property
    def parts(self) -> tuple[Graph, Any, Directory]:
        graph, scorer = self.load(self.name)
        return graph, scorer, Directory(graph.node_set(0))

    def counterpart(self, node: int) -> tuple[int, str] | None:
        """The host's node that is the same entity, and what says so."""
        for pairs, anchor in ((self.anchors, "an anchor"), (self.guesses, "a guessed anchor")):
            if len(found := pairs[pairs[:, 0] == node, 1]):
                return found[0], f"names from {self.name} stand for the nodes that {anchor} joins them to"
        return None


class Host(Directory):
    """One graph's directory, which also finds the other graphs' nodes. Those come after its own.

    A node of its own that has an anchor, but of which the model knows nothing, is a guest too.
    """

    def __init__(self, graph: Graph, scorer: Any, lenders: list[Lender]) -> None:
        super().__init__(graph.node_set(0))
        self.own, self.scorer, self.lenders = graph, scorer, lenders
        self.said: set[str] = set()
        # For each lender, the anchors of such nodes.
        self.bare = [each.anchors[~scorer.has_evidence(0)[each.anchors[:, 1]]] for each in lenders]

    @cached_property
    def with_guests(self) -> tuple[Graph, Any]:
        """The graph and its scorer, with a node more for each node of each lender."""
        graph, scorer = self.own, self.scorer
        nodes, names, types = [graph.nodes], [_names(graph)], [graph.node_types]
        for lender, bare in zip(self.lenders, self.bare, strict=True):
            other, theirs, _ = lender.parts
            rows = np.append(np.arange(other.size), bare[:, 0])
            places = np.append(len(scorer.vectors) + np.arange(other.size), bare[:, 1])
            vectors = translated(theirs.vectors, self.scorer.vectors, lender.anchors, rows)
            types.append(types_in(graph, other, lender.anchors))
            placed_types = np.append(types[-1], graph.node_types[bare[:, 1]])
            scorer = scorer.hosting(places, vectors, theirs, rows, placed_types)
            nodes.append(other.nodes)
            names.append(_names(other))
        display = None if graph.names is None else np.concatenate(names)
        graph = replace(graph, nodes=np.concatenate(nodes), names=display)
        if any(map(np.any, types)):  # the one type more is for guests with no like here, as films among books
            graph = replace(graph, types=np.concatenate(types), type_names=(*graph.type_names, ""))
        return graph, scorer

    def _called(self, name: str) -> set[int]:
        if own := super()._called(name):
            return own
        found: dict[Any, tuple[int, str]] = {}  # by entity: its index here, and how it was found
        start = len(self.ids)
        for lender in self.lenders:
            other, _, directory = lender.parts
            if directory.has([name])[0]:
                (node,) = directory.find([name], lambda _: self.graph)
                if how := lender.counterpart(node):
                    found.setdefault((self.graph, how[0]), how)
                else:
                    entity = -1 if lender.entities is None else lender.entities[node]
                    how = start + node, f"names that only {lender.name} has are scored through that graph"
                    found.setdefault((lender.name, node) if entity < 0 else entity, how)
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
