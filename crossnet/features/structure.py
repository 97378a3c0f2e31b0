"""All that pair features are computed from, as one graph sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from crossnet.alignment.entities import Entities
from crossnet.data.core import Core, Kept
from crossnet.data.node_types import linkable
from crossnet.data.split import GraphSplit
from crossnet.features.csr_graph import OUT, CSRGraph
from crossnet.features.facts import Facts
from crossnet.features.fading import ACTIVITY, Events, Present

MERGED = "all/graphs"  # no graph's name has a slash
MOST_PARTNERS = 4  # that are seen apart. The others count in the merged graph, or cost would be quadratic


@dataclass(frozen=True, eq=False)
class Structure:
    """The `graphs` are shared with the other graphs' structures.

    Attributes:
        graphs: its own first; then, if it is aligned with others, those and MERGED.
        entities: (n,) the entity that each node is in them. Their last, −1, has no links.
        own_entities: (n,) the same in its own graph, where a guest from another has none.
        confidence: (n,) 1 for a node with a given anchor, less for one with an inferred anchor, else 0.
        guessed: (graphs, N) for each, the entities that it has in common with this one only by inference.
        types: (n,). linkable: (t + 1, t + 1) which may be linked. The last is for guests that have none here.
        features: (n, f) or None. facts: of a knowledge graph.
    """

    graphs: dict[str, CSRGraph]
    entities: np.ndarray
    own_entities: np.ndarray
    confidence: np.ndarray
    guessed: np.ndarray
    directed: bool
    types: np.ndarray
    linkable: np.ndarray
    features: np.ndarray | None = None
    facts: Facts | None = None

    @property
    def timed(self) -> bool:
        return bool(self.graphs[self.own].faded)

    @property
    def own(self) -> str:
        return next(iter(self.graphs))

    @property
    def partners(self) -> list[str]:
        return [name for name in self.graphs if name not in (self.own, MERGED)]

    @property
    def widest(self) -> CSRGraph:
        return self.graphs.get(MERGED, self.graphs[self.own])

    def entities_in(self, name: str) -> np.ndarray:
        return self.own_entities if name == self.own else self.entities

    @cached_property
    def adjacency(self) -> csr_array:
        """(n, n) with a 1 for each link that may be seen; both ways, if the graph is undirected."""
        return self.graphs[self.own].links_of(self.own_entities, OUT)[:, self.own_entities]

    @cached_property
    def node_statistics(self) -> tuple[list[str], np.ndarray]:
        """Names, and (n, s) all that its own and the merged graph know, and a little of the others."""
        columns = {}
        for name, graph in self.graphs.items():
            brief = ["log degree", "isolated", *[ACTIVITY] * bool(graph.faded)]
            for label in brief if name in self.partners else graph.statistics:
                if self.directed or label != "share outgoing":
                    columns[f"{name}/{label}"] = graph.statistics[label][self.entities_in(name)]
        if MERGED in self.graphs:
            columns["anchors/confidence"] = self.confidence
        if (count := len(self.linkable) - 1) > 1:
            columns |= {f"types/{code}": self.types == code for code in range(count)}
        return list(columns), np.column_stack(list(columns.values())).astype(np.float32)

    @cached_property
    def node_order(self) -> np.ndarray:
        """(n,) each node's place when all are sorted by their statistics, in which ids decide nothing."""
        return np.argsort(np.lexsort(self.node_statistics[1].T[::-1]))

    def spread(self, kept: Kept) -> Structure:
        """From a graph's core to all of its nodes."""
        entities = kept.spread(self.entities, -1)
        return replace(
            self,
            entities=entities,
            own_entities=entities,
            confidence=kept.spread(self.confidence),
            types=kept.types,
            features=None if self.features is None else kept.spread(self.features),
            facts=self.facts and self.facts.spread(kept),
        )

    def hosting(
        self, places: np.ndarray, lender: Structure | None, nodes: np.ndarray, types: np.ndarray
    ) -> Structure:
        """With the (k,) `nodes` of another graph at `places`: anchored, with no links or features here."""
        more = max(0, int(places.max()) + 1 - len(self.entities))
        merged = MERGED in self.graphs and lender is not None and MERGED in lender.graphs
        values = {"entities": lender.entities[nodes] if lender and merged else -1, "own_entities": -1}
        changes = {}
        for name, value in (values | {"confidence": merged, "types": types}).items():
            changes[name] = np.pad(getattr(self, name), (0, more))
            changes[name][places] = value
        features = None if self.features is None else np.pad(self.features, [(0, more), (0, 0)])
        facts = self.facts and replace(self.facts, size=self.facts.size + more)
        return replace(self, features=features, facts=facts, **changes)  # type: ignore[arg-type]


def structures(
    core: Core, entities: Entities | None, features: Mapping[str, np.ndarray], present: Present | None = None
) -> dict[str, Structure]:
    """Each graph's structure. One that is aligned with no other sees only itself."""
    found, links, events = {}, dict[str, csr_array](), dict[str, Events]()
    directed = any(each.graph.directed for each in core.graphs.values())
    for name, each in core.graphs.items():
        graph, ids, size = each.graph, np.arange(each.graph.size), each.graph.size + 1
        if aligned := entities is not None and bool(entities.partners[name]):
            assert entities is not None
            ids, size = entities.nodes[name], max(it.max() for it in entities.nodes.values()) + 2
        own = CSRGraph.of(matrix := _links(each, ids, size))
        if present:
            happened = Events.of(each.history, present).among(ids)
            own = own if each.history.time is None else own.with_times(happened, graph.directed)
            events |= {name: happened} if aligned else {}
        links |= {name: matrix} if aligned else {}
        found[name] = Structure(
            {name: own},
            ids,
            ids,
            np.zeros(graph.size, np.float32),
            np.zeros((1, graph.size + 1), bool),
            graph.directed,
            graph.node_types,
            np.pad(linkable(graph, each.train), (0, 1)),
            features.get(name),
            Facts.of(name, core, entities, present) if present and graph.relations is not None else None,
        )
    if entities is None or not links:
        return found
    graphs = {name: found[name].graphs[name] for name in links}
    graphs[MERGED] = CSRGraph.of(sum(each.sign() for each in links.values()))
    if any(each.faded for each in graphs.values()):
        graphs[MERGED] = graphs[MERGED].with_times(Events.merged(list(events.values())), directed)
    confidence = entities.confidence_in({name: it.graph.linked(it.train) for name, it in core.graphs.items()})
    inferred = np.concatenate([ids[entities.confidence[name] > 0] for name, ids in entities.nodes.items()])
    for name in links:
        partners = entities.partners[name][:MOST_PARTNERS]
        seen = {each: graphs[each] for each in (name, *partners, MERGED)}
        guessed = np.zeros((len(seen), len(graphs[MERGED].degrees)), bool)
        for row, partner in enumerate(partners, 1):
            guessed[row, entities.nodes[name][entities.inferred(name, partner)[:, 0]]] = True
        guessed[-1, inferred] = True
        found[name] = replace(found[name], graphs=seen, confidence=confidence[name], guessed=guessed)
    return found


def _links(split: GraphSplit, ids: np.ndarray, size: int) -> csr_array:
    train = (
        split.train[np.not_equal(*split.train.pairs.T)] if split.graph.relations is not None else split.train
    )
    weight = np.ones(len(train), np.float32)
    if train.weight is not None and train:
        weight = (
            (train.weight / np.exp(np.log(train.weight).mean(dtype=float))).clip(1e-6, 1e6).astype(np.float32)
        )
    links = csr_array((weight, tuple(ids[train.pairs.T])), shape=(size, size))
    return links if split.graph.directed else links + links.T
