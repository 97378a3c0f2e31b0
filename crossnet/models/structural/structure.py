"""What the links of all graphs say about a pair of one graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from crossnet.data.batch import GraphTensors
from crossnet.data.core import Kept
from crossnet.models.matching import Ties
from crossnet.models.structural.view import (
    ALLOCATION,
    BACK,
    BY_WAYS,
    LINK,
    SHARED,
    THREE_STEPS,
    WEIGHTED,
    View,
)

MERGED = "all/graphs"  # no graph's name has a slash
MOST_PARTNERS = 4  # with a view of their own. The others count in the merged view, or cost would be quadratic


@dataclass(frozen=True, eq=False)
class Structure:
    """One graph's side of it. The views are shared with the other graphs' structures.

    Attributes:
        ids: (n,) the thing that each node is, in the views. Their last, −1, has no links.
        sure: (n,) 1 for a node with a given anchor, its share for one with an inferred anchor, else 0.
        views: the graph's own first; then, if it is tied to others, theirs and MERGED.
        guessed: (views, N) for each view, the things that it has in common with this graph only by inference.
        own_ids: (n,) the things in the graph's own view, if they differ from `ids`.
    """

    ids: np.ndarray
    sure: np.ndarray
    directed: bool
    views: dict[str, View]
    guessed: np.ndarray
    own_ids: np.ndarray | None = None

    def spread(self, kept: Kept) -> Structure:
        """From a graph's core to all of its nodes."""
        places = kept.places
        return replace(self, ids=np.append(self.ids, -1)[places], sure=np.append(self.sure, 0)[places])

    def hosting(self, places: np.ndarray, lender: Structure, nodes: np.ndarray) -> Structure:
        """With the (k,) `nodes` of another graph at `places`: anchored, and without links in this graph."""
        more = max(0, int(places.max()) + 1 - len(self.ids))
        ids, own_ids, sure = (
            np.pad(each, (0, more)) for each in (self.ids, self.ids_in(self.own), self.sure)
        )
        merged = MERGED in self.views and MERGED in lender.views
        ids[places], own_ids[places], sure[places] = lender.ids[nodes] if merged else -1, -1, merged
        return replace(self, ids=ids, own_ids=own_ids, sure=sure)

    def ids_in(self, view: View) -> np.ndarray:
        return self.own_ids if view is self.own and self.own_ids is not None else self.ids

    @property
    def own(self) -> View:
        return next(iter(self.views.values()))

    @property
    def widest(self) -> View:
        return self.views.get(MERGED, self.own)

    def describe(self, pairs: np.ndarray, apart: bool = False) -> np.ndarray:
        """(m, 2) → (m, f). In an undirected graph, a pair and its reverse get the same numbers.

        Args:
            apart: describe the pairs as if no path joined them.
        """
        columns = []
        for view in self.views.values():
            counts = view.paths(np.full((1, 2), -1) if apart else self.ids_in(view)[pairs])
            columns += (
                [counts[:, LINK] > 0, counts[:, BACK] > 0] if self.directed else [counts[:, :2].max(1) > 0]
            )
            columns += [np.log1p(counts[:, SHARED]), np.log1p(100 * counts[:, ALLOCATION])]
            if view is self.own or view is self.widest:
                columns += [np.log1p(counts[:, :2].max(1)), np.log1p(10 * counts[:, WEIGHTED])]
                columns += [
                    counts[:, ALLOCATION],
                    np.log1p(counts[:, THREE_STEPS]),
                    np.log1p(100 * counts[:, THREE_STEPS]),
                ]
                columns += list(np.log1p(100 * counts[:, BY_WAYS].T)) if self.directed else []
        traits = self.traits[pairs if self.directed else self._in_order(pairs)]
        paths = np.broadcast_to(np.array(columns, np.float32).T, (len(pairs), len(columns)))
        return np.concatenate([paths, traits.reshape(len(pairs), 2 * traits.shape[2])], axis=1)

    @cached_property
    def traits(self) -> np.ndarray:
        """(n, t) of each node: all that its own and the merged view know, and its degree in the others."""
        widths = [
            (7 if self.directed else 6) if view in (self.own, self.widest) else 2
            for view in self.views.values()
        ]
        parts = [
            view.traits[self.ids_in(view), :width]
            for view, width in zip(self.views.values(), widths, strict=True)
        ]
        return np.column_stack([*parts, self.sure] if len(parts) > 1 else parts).astype(np.float32)

    @cached_property
    def standard_traits(self) -> np.ndarray:
        return self.traits / self.traits.std(axis=0).clip(min=0.1)

    def of_partners(self) -> np.ndarray:
        """(f,) which of the numbers in `describe` come from another graph's own view."""
        partner = [view is not self.own and view is not self.widest for view in self.views.values()]
        paths = [(3 if other else 8) + self.directed * (1 if other else 5) for other in partner]
        traits = np.repeat(
            [*partner, False], [*(2 if other else 6 + self.directed for other in partner), len(partner) > 1]
        )
        return np.concatenate([np.repeat(partner, paths), traits, traits])

    def _in_order(self, pairs: np.ndarray) -> np.ndarray:
        """The end with the lesser traits first, so that ids decide nothing."""
        rank = self._ranks[pairs]
        return np.where(rank[:, :1] > rank[:, 1:], pairs[:, ::-1], pairs)

    @cached_property
    def _ranks(self) -> np.ndarray:
        return np.argsort(np.lexsort(self.traits.T[::-1]))


def structures(graphs: Mapping[str, GraphTensors], ties: Ties | None) -> dict[str, Structure]:
    """Each graph's structure. One that is tied to no other sees only itself."""
    found, links = {}, {}
    for name, graph in graphs.items():
        if ties is not None and ties.partners[name]:
            links[name] = _links(graph, ties.nodes[name], max(ids.max() for ids in ties.nodes.values()) + 2)
        else:
            ids = np.arange(graph.size)
            view = View.of(_links(graph, ids, graph.size + 1))
            guessed = np.zeros((1, graph.size + 1), bool)
            found[name] = Structure(ids, np.zeros_like(ids), graph.directed, {name: view}, guessed)
    if ties is not None and links:
        views = {name: View.of(each) for name, each in links.items()}
        views[MERGED] = View.of(sum(each.sign() for each in links.values()))
        ends = {name: graph.links.flatten().cpu().numpy() for name, graph in graphs.items()}
        sure = ties.sureness(
            {name: np.bincount(ends[name], minlength=graphs[name].size) > 0 for name in graphs}
        )
        inferred = np.concatenate([ids[ties.confidence[name] > 0] for name, ids in ties.nodes.items()])
        for name in links:
            partners = ties.partners[name][:MOST_PARTNERS]
            seen = {each: views[each] for each in (name, *partners, MERGED)}
            guessed = np.zeros((len(seen), len(views[MERGED].degrees)), bool)
            for row, partner in enumerate(partners, 1):
                guessed[row, ties.nodes[name][ties.inferred(name, partner)[:, 0]]] = True
            guessed[-1, inferred] = True
            found[name] = Structure(ties.nodes[name], sure[name], graphs[name].directed, seen, guessed)
    return found


def _links(graph: GraphTensors, ids: np.ndarray, size: int) -> csr_array:
    weight = np.ones(graph.links.shape[1], np.float32) if graph.weight is None else graph.weight.cpu().numpy()
    weight = (weight / np.exp(np.log(weight).mean(dtype=float))).clip(1e-6, 1e6).astype(np.float32)
    links = csr_array((weight, tuple(ids[graph.links.cpu().numpy()])), shape=(size, size))
    return links if graph.directed else links + links.T
