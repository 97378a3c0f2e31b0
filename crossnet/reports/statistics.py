"""Means over seeds, and paired differences."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from math import fsum, nan, sqrt
from statistics import fmean
from typing import NamedTuple

from scipy.special import stdtrit

BySeeds = Mapping[tuple[int, int], float]  # by the seeds of the split and of the model


class Spread(NamedTuple):
    """The sample standard deviation of one value is NaN."""

    mean: float
    sd: float
    runs: int

    @staticmethod
    def of(values: Collection[float]) -> Spread:
        mean, count = fmean(values) if values else nan, len(values)
        sd = sqrt(fsum((value - mean) ** 2 for value in values) / (count - 1)) if count > 1 else nan
        return Spread(mean, sd, count)


class Gain(NamedTuple):
    """A mean difference and its 95% t-interval, which is NaN for one pair. `unit` is what the pairs are."""

    mean: float
    low: float
    high: float
    pairs: int
    unit: str

    @property
    def verdict(self) -> str:
        return "helped" if self.low > 0 else "hurt" if self.high < 0 else "unclear"


def paired_gain(ours: BySeeds, theirs: BySeeds) -> Gain | None:
    """Ours less theirs, on the splits that both have; None if there is none.

    Seeds on one split share its test links, so they are averaged first. They are the pairs only where
    there is one split.
    """
    left, right = _by_split(ours), _by_split(theirs)
    differences = [left[split] - right[split] for split in left if split in right]
    unit = "split"
    if len(differences) == 1 and len(both := ours.keys() & theirs.keys()) > 1:
        differences, unit = [ours[seeds] - theirs[seeds] for seeds in both], "seed"
    if not differences:
        return None
    mean, sd, count = Spread.of(differences)
    half = float(stdtrit(count - 1, 0.975)) * sd / sqrt(count)
    return Gain(mean, mean - half, mean + half, count, unit)


def on_common_splits(variants: Collection[BySeeds]) -> list[float]:
    """Each variant's mean on the splits that all have, or on its own if they share none."""
    means = [_by_split(each) for each in variants]
    common = set.intersection(*map(set, means)) if means else set()
    return [fmean(each[split] for split in common or each) for each in means]


def _by_split(values: BySeeds) -> dict[int, float]:
    splits = defaultdict(list)
    for (split, _), value in values.items():
        splits[split].append(value)
    return {split: fmean(each) for split, each in splits.items()}
