"""Drawing pairs with known odds, most of them where a link is likely.

A sum over all pairs, be it a loss or a count of expected links, is then estimated without bias from a few.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossnet.features.fading import ACTIVITY
from crossnet.features.structure import Structure

# The draws for each link: anywhere, one and two steps away in the merged graph, and by recent activity.
ANYWHERE, ONE_STEP, TWO_STEPS, ACTIVE = 2, 0.5, 2.5, 3
LOOPS = 0.1  # of a node with itself, which only a triple can join
MOST_TRIES = 50  # for each pair from anywhere, where most pairs are of types that are never linked


@dataclass(frozen=True, eq=False)
class PairSampler:
    """Pairs of the (k,) `nodes`, for as many `links`; on a knowledge graph, each with a relation."""

    structure: Structure
    nodes: np.ndarray
    links: int

    def draw(self, random: np.random.Generator) -> np.ndarray:
        """(m, 2) or (m, 3), with repeats. Known links may be among them."""
        structure, nodes, (anywhere, one, two, active, loops) = self.structure, self.nodes, self._counts
        merged, ids = structure.widest, structure.entities
        starts = nodes[:0]
        if one:
            starts = random.choice(nodes, one + two, p=self._degrees / self._degrees.sum())
        ends = merged.step(ids[starts], random)
        middles = ends[one:]
        ends[one:] = np.where(
            merged.inverse_degrees[middles] > 0, merged.step(middles, random), ids[starts[one:]]
        )
        node_of = np.full(len(merged.degrees), -1)
        node_of[ids[nodes]] = nodes
        parts = [
            random.choice(nodes, (anywhere, 2)),
            np.column_stack([starts, node_of[ends]]),
            *([random.choice(nodes, (active, 2), p=self._active[nodes])] if active else []),
        ]
        pairs = np.concatenate(parts)
        pairs = pairs[(pairs[:, 1] >= 0) & np.not_equal(*pairs.T)]
        if loops:
            pairs = np.concatenate([pairs, random.choice(nodes, (loops, 1)).repeat(2, axis=1)])
        pairs = pairs[structure.linkable[tuple(structure.types[pairs.T])]]
        return pairs if structure.facts is None else structure.facts.with_relations(pairs, random)

    def density(self, tuples: np.ndarray) -> np.ndarray:
        """(m,) how often each is expected in a draw; in an undirected graph, either way round."""
        structure, pairs, (anywhere, one, two, active, loops) = self.structure, tuples[:, :2], self._counts
        counts = structure.widest.paths(structure.entities[pairs])
        draws = (one * (counts.either > 0) + two * counts.allocation) / max(1, self._degrees.sum())
        draws = draws + anywhere / len(self.nodes) ** 2
        if active:
            draws += active * self._active[pairs].prod(axis=1)
        if structure.facts is not None:
            draws = np.where(np.equal(*pairs.T), loops / len(self.nodes), draws)
            draws *= structure.facts.relation_odds(tuples)
        return draws * (1 if structure.directed else 2)

    @cached_property
    def _counts(self) -> list[int]:
        structure, nodes = self.structure, self.nodes
        types = np.bincount(structure.types[nodes], minlength=len(structure.linkable)) / len(nodes)
        tries, walks = min(MOST_TRIES, 1 / (types @ structure.linkable @ types or 1)), self._degrees.any()
        shares = [ANYWHERE * tries, ONE_STEP * walks, TWO_STEPS * walks, ACTIVE * tries * structure.timed]
        return [int(np.ceil(it * self.links)) for it in (*shares, LOOPS * (structure.facts is not None))]

    @cached_property
    def _degrees(self) -> np.ndarray:
        return self.structure.widest.degrees[self.structure.entities[self.nodes]]

    @cached_property
    def _active(self) -> np.ndarray:
        """(n,) shares. Each type keeps its share of the nodes, or an idle side would be starved."""
        structure = self.structure
        activity = np.exp(structure.graphs[structure.own].statistics[ACTIVITY].astype(float))
        activity, types = activity[structure.own_entities[self.nodes]], structure.types[self.nodes]
        weights = activity * np.bincount(types)[types] / np.bincount(types, activity)[types]
        return np.bincount(self.nodes, weights / weights.sum(), len(structure.entities))
