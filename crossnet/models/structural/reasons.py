"""The plainest facts that speak for a pair."""

import numpy as np

from crossnet.models.structural.structure import MERGED, Structure
from crossnet.models.structural.view import BACK, LINK, SHARED, THREE_STEPS

GUESS = " (by a guessed anchor)"


def reasons(structure: Structure, pairs: np.ndarray) -> np.ndarray:
    """(m, 2) → (m,) texts. A fact that would not hold without the inferred anchors says so."""
    facts: list[list[str]] = [[] for _ in pairs]
    later = {}
    told = np.zeros(len(pairs), bool)
    for (name, view), guessed in zip(structure.views.items(), structure.guessed, strict=True):
        ends = structure.ids_in(view)[pairs]
        counts = view.paths(ends)
        # In one graph only the ends can be guesses. In the merged one, so can the nodes between them.
        certain = view.without(guessed).paths(ends) if name == MERGED and guessed.any() else counts
        certain = certain * ~guessed[ends].any(axis=1, keepdims=True)
        place = "across the graphs" if name == MERGED else f"in {name}"
        links = counts[:, [LINK, BACK]].any(axis=1)
        # A graph that is not among the closest partners has no view here but the merged one.
        for row in np.flatnonzero(links & ~told if name == MERGED else links):
            way = " the other way" * bool(structure.directed and not counts[row, LINK])
            facts[row].insert(0, f"linked{way} {place}" + GUESS * (not certain[row, [LINK, BACK]].any()))
        told |= links
        for row in np.flatnonzero(shared := counts[:, SHARED].astype(int)):
            if name != MERGED or not facts[row]:
                doubt = GUESS * bool(certain[row, SHARED] < shared[row])
                facts[row].append(
                    f"{shared[row]} shared neighbour{'s' * int(shared[row] > 1)} {place}{doubt}"
                )
        for doubt, some in (("", certain), (GUESS, counts)):
            later[f"three steps apart {place}{doubt}"] = some[:, THREE_STEPS] > 1e-9
    # No three steps are counted through a hub, so there may be such a path after all.
    hubs = structure.widest.matrix @ (structure.widest.passes == 0)
    later["no shared neighbour"] = (hubs[structure.ids[pairs]] > 0).any(axis=1)
    distant = np.select(list(later.values()), list(later), "no short path")
    return np.array(["; ".join(each) or other for each, other in zip(facts, distant, strict=True)], object)
