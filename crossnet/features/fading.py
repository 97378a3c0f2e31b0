"""Links that count for less as they grow old.

Ages are measured against the median age of the links, so nothing depends on the unit of time.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.sparse import csr_array

from crossnet.data.build import run_starts
from crossnet.data.clock import as_numbers, last_time, tick
from crossnet.data.links import Links
from crossnet.data.split import Split
from crossnet.data.splitters import first_seen

HALF_LIVES = {"long": 1, "medium": 1 / 4, "short": 1 / 16, "latest": 1 / 64}
OF_PATHS = ("medium", "short")  # each costs a count of the paths. The baselines take the first
ACTIVITY = f"log {OF_PATHS[0]} activity"
FAINTEST = 1e-9  # no link fades to nothing, so all half-lives share one pattern of entries
IDLE = 0.01  # the activity of a node that has done nothing lately


@dataclass(frozen=True)
class Present:
    """Attributes: now, the latest time of any graph; unit, in which ages are measured."""

    now: float
    unit: float

    @staticmethod
    def of(split: Split, unit: float | None = None) -> Present | None:
        histories = [each.history for each in split.graphs.values() if each.history.time is not None]
        if not (split.horizon and any(histories)):
            return None
        now = float(last_time(np.concatenate([as_numbers(each.time) for each in histories])))  # type: ignore[arg-type]
        if unit is None:
            firsts = np.concatenate([as_numbers(first_seen(each)) for each in histories])
            unit = now - float(np.median(firsts)) + tick(firsts) or split.horizon.length
        return Present(now, unit)

    def ages(self, history: Links) -> np.ndarray:
        """(m,) A link without a time is of the median age."""
        if history.time is None:
            return np.ones(len(history))
        return (self.now - as_numbers(history.time)).clip(min=0) / self.unit


def faded(ages: np.ndarray, half_life: str) -> np.ndarray:
    return np.exp2(-ages / HALF_LIVES[half_life]).clip(min=FAINTEST)


@dataclass(frozen=True, eq=False)
class Events:
    """Each time that a link was seen.

    Attributes:
        pairs: (m, 2), or (m, k) in a table. ages, first: (m,), the latter whether the link was new then.
        share: (m,) of an act of each end. A paper with three co-authors is one act, and three links.
    """

    pairs: np.ndarray
    ages: np.ndarray
    first: np.ndarray
    share: np.ndarray

    @staticmethod
    def of(history: Links, present: Present) -> Events:
        first, share = np.zeros(len(history), bool), np.ones(len(history))
        first[run_starts(history.keys)[: len(history)]] = True
        if history.group is not None:
            _, group, links = np.unique(history.group, return_inverse=True, return_counts=True)
            share = 2 / (np.sqrt(1 + 8 * links[group]) - 1)
        return Events(history.pairs, present.ages(history), first, share)

    @staticmethod
    def merged(parts: list[Events]) -> Events:
        return Events(*(np.concatenate([getattr(each, it.name) for each in parts]) for it in fields(Events)))

    def among(self, ids: np.ndarray) -> Events:
        return replace(self, pairs=ids[self.pairs])

    def links(self, half_life: str, size: int) -> csr_array:
        """(size, size) symmetric, without self-loops: the sum of each pair's faded events."""
        apart = np.not_equal(*self.pairs.T)
        weights = faded(self.ages[apart], half_life).astype(np.float32)
        links = csr_array((weights, tuple(self.pairs[apart].T)), shape=(size, size))
        return (links + links.T).sorted_indices()

    def activity(self, half_life: str, size: int) -> np.ndarray:
        """(size,) each node's faded acts, and a little more."""
        return self._total(self.share * faded(self.ages, half_life), size)

    def statistics(self, size: int, directed: bool) -> dict[str, np.ndarray]:
        """(size,) each, by name."""
        found, nodes, ages = {}, self.pairs.ravel(), self.ages.repeat(2)
        for name in HALF_LIVES:
            weights = faded(self.ages, name)
            found[f"log {name} activity"] = self._total(self.share * weights, size)
            found[f"log {name} growth"] = self._total(self.first * weights, size)
            for end, way in enumerate(("out", "in") if directed and name in OF_PATHS else ()):
                found[f"log {name} activity {way}"] = IDLE + np.bincount(self.pairs[:, end], weights, size)
        oldest, newest = np.zeros(size), np.full(size, np.inf)
        np.maximum.at(oldest, nodes, ages)
        np.minimum.at(newest, nodes, ages)
        found |= {"log age": oldest + IDLE, "log idle time": np.minimum(newest, oldest) + IDLE}
        return {name: np.log(values).astype(np.float32) for name, values in found.items()}

    def _total(self, weights: np.ndarray, size: int) -> np.ndarray:
        return IDLE + np.bincount(self.pairs.ravel(), weights.repeat(self.pairs.shape[1]), size)
