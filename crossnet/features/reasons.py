"""The plainest facts that speak for a pair."""

import numpy as np

from crossnet.features.structure import MERGED, Structure
from crossnet.ops.paths import PathCounts

GUESS = " (by a guessed anchor)"


def reasons(structure: Structure, pairs: np.ndarray) -> np.ndarray:
    """(m, 2) → (m,) texts. A fact that would not hold without the inferred anchors says so."""
    facts: list[list[str]] = [[] for _ in pairs]
    later = {}
    told = np.zeros(len(pairs), bool)
    for (name, graph), guessed in zip(structure.graphs.items(), structure.guessed, strict=True):
        ends = structure.entities_in(name)[pairs]
        counts = graph.paths(ends, third=True)
        # In one graph only the ends can be guesses. In the merged one, so can the nodes between them.
        certain = (
            graph.without(guessed).paths(ends, third=True) if name == MERGED and guessed.any() else counts
        )
        certain = PathCounts(*np.array(certain) * ~guessed[ends].any(axis=1))
        place = "across the graphs" if name == MERGED else f"in {name}"
        links = counts.either > 0
        # A graph that is not among the closest partners is seen only in the merged one.
        for row in np.flatnonzero(links & ~told if name == MERGED else links):
            direction = " the other way" * bool(structure.directed and not counts.link[row])
            sure = certain.link[row] or certain.back[row]
            facts[row].insert(0, f"linked{direction} {place}" + GUESS * (not sure))
        told |= links
        for row in np.flatnonzero(shared := counts.shared.astype(int)):
            if name != MERGED or not facts[row]:
                doubt = GUESS * bool(certain.shared[row] < shared[row])
                facts[row].append(
                    f"{shared[row]} shared neighbour{'s' * int(shared[row] > 1)} {place}{doubt}"
                )
        for doubt, some in (("", certain), (GUESS, counts)):
            later[f"three steps apart {place}{doubt}"] = some.three_steps > 1e-9
    # No three steps are counted through a hub, so there may be such a path after all.
    hubs = structure.widest.matrix @ (structure.widest.inverse_degrees == 0)
    later["no shared neighbour"] = (hubs[structure.entities[pairs]] > 0).any(axis=1)
    distant = np.select(list(later.values()), list(later), "no short path")
    return np.array(["; ".join(each) or other for each, other in zip(facts, distant, strict=True)], object)
