"""Choosing settings one at a time, by their merit on validation cells."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Setting = tuple[tuple[str, Any], ...]
MIN_GAIN = 1e-4


@dataclass(frozen=True)
class Axis:
    """The values of one setting. A search starts at place `start`, and walks `ordered` ones uphill."""

    values: Sequence[Any]
    start: int = 0
    ordered: bool = True

    def unless(self, given: Any) -> Axis:
        """The user's value or list of values in place of these, if there is one."""
        if given is None:
            return self
        values = given if isinstance(given, list) else [given]
        return Axis(sorted(values), len(values) // 2) if self.ordered else Axis(values, ordered=False)


def climb(axes: Mapping[str, Axis], merits: Mapping[Setting, float], trials: int) -> Iterator[Setting]:
    """Yield each setting whose merit the caller must put into `merits`.

    It ends when no single change helps, or after `trials` settings. Known merits are not asked for again, so
    a search that was interrupted catches up at once.
    """
    best, tried = {name: axis.start for name, axis in axes.items()}, set[Setting]()

    def merit(places: Mapping[str, int]) -> Generator[Setting, None, float]:
        setting = tuple((name, axes[name].values[place]) for name, place in places.items())
        if setting not in tried and len(tried) >= trials:
            return -float("inf")
        tried.add(setting)
        if setting not in merits:
            yield setting
        return merits[setting]

    value, before = (yield from merit(best)), None
    while best != before:
        before = best
        for name, axis in axes.items():
            start = best[name]
            for way in (range(start + 1, len(axis.values)), range(start - 1, -1, -1)):
                for place in way:
                    if (new := (yield from merit(best | {name: place}))) > value + MIN_GAIN:
                        best, value = best | {name: place}, new
                    elif axis.ordered:
                        break
                if axis.ordered and best[name] != start:
                    break


def best_of(merits: Mapping[Setting, float]) -> Setting:
    """Of equals, the first that was tried."""
    return max(merits, key=merits.__getitem__)
