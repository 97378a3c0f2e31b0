"""Hiding links so that those which stay give none of them away.

The same splitters make the test, the validation folds and the training examples.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge

from crossnet.bounds import PartialShare, Seed, Share
from crossnet.data.links import Links, is_among, row_keys

New = Literal["nodes", "rows", "columns", "both"]
By = Literal["random", "group", "time", "given"] | New


@dataclass(frozen=True)
class SplitSettings:
    """See conf/config.yaml."""

    seed: Seed = 0
    valid: PartialShare = 0.1
    test: PartialShare = 0.1
    by: Literal["auto", "random", "group", "time"] = "auto"
    valid_from: float | str | None = None
    test_from: float | str | None = None
    horizon: float | str | None = None
    folds: Annotated[int, Ge(2)] | None = None
    new: New | None = None
    keep_anchors: Share = 1.0
    keep_links: dict[str, Share] | None = None

    @staticmethod
    def of(config: Mapping[str, Any]) -> SplitSettings:
        from crossnet.config.binding import bind, checked

        seed = config["split"]["seed"]
        seed = checked(config["seed"], Seed, "seed") if seed is None else seed
        return bind(SplitSettings, {**config["split"], "seed": seed}, "split")()

    @property
    def by_time(self) -> bool:
        """Whether links that have times are split by them."""
        return self.by in ("auto", "time") and not (self.new or self.folds)

    def random(self, *purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that one graph's split never depends on another's."""
        return np.random.default_rng([self.seed, *(zlib.crc32(word.encode()) for word in purpose)])


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows that are shown; and the links that are hidden, each once. See also `HeldOut`."""

    shown: Links
    hidden: Links
    candidates: np.ndarray | None = None
    repeats: Links | None = None


class Splitter(ABC):
    @abstractmethod
    def folds(self, rows: Links, random: np.random.Generator, nested: bool = False) -> Iterator[Fold]:
        """Folds that each hide other rows. If `nested`, none shows what an earlier one has hidden."""


def splitter(by: By, shares: Sequence[float]) -> Splitter:
    """One that hides each of these shares in turn, without regard to time."""
    return AtRandom(shares) if by in ("random", "group", "time", "given") else ByNode(shares, by)


@dataclass(frozen=True)
class AtRandom(Splitter):
    """Hides whole `units`: groups or, without them, pairs.

    Attributes:
        apart: the share of pairs whose links are units of their own.
    """

    shares: Sequence[float]
    apart: float = 0.0

    def folds(self, rows: Links, random: np.random.Generator, nested: bool = False) -> Iterator[Fold]:
        unit = units(rows)
        if self.apart:
            link = np.unique(rows.keys, return_inverse=True)[1]
            unit = np.where((random.random(len(rows)) < self.apart)[unit], len(rows) + link, unit)
        parts = _deal(unit, self.shares, random)
        for number in range(len(self.shares)):
            yield _fold(rows, parts > number if nested else parts != number, parts == number)


@dataclass(frozen=True)
class ByNode(Splitter):
    """Hides all links of some nodes: wherever they stand, or as a table's rows, its columns or both."""

    shares: Sequence[float]
    new: str

    def folds(self, rows: Links, random: np.random.Generator, nested: bool = False) -> Iterator[Fold]:
        if self.new == "nodes":
            parts = _deal(rows.pairs.ravel(), self.shares, random).reshape(rows.pairs.shape).T
        else:
            ends = {"rows": [0], "columns": [-1], "both": [0, -1]}[self.new]
            parts = np.array([_deal(rows.pairs[:, end], self.shares, random) for end in ends])
        pairs = row_keys(np.sort(rows.pairs))
        for number in range(len(self.shares)):
            out, left = parts == number, (parts >= number * nested).all(axis=0)
            hidden = left & (out.all(axis=0) if self.new == "both" else out.any(axis=0))
            fold = _fold(rows, left & ~out.any(axis=0) & ~is_among(pairs, pairs[hidden]), hidden)
            columns = np.unique(rows.pairs[out[-1], -1]) if self.new in ("columns", "both") else None
            yield Fold(fold.shown, fold.hidden, columns)


@dataclass(frozen=True)
class ByTime(Splitter):
    """Hides what is first seen in each window, and shows only what came before it.

    A window has a start and a stop, either of which may be None for the end of time. A hidden link weighs
    what it did by the stop.
    """

    windows: Sequence[tuple[Any, Any]]

    def folds(self, rows: Links, random: np.random.Generator, nested: bool = False) -> Iterator[Fold]:
        for window in self.windows:
            shown, over = (np.ones(len(rows), bool) if it is None else rows.time < it for it in window)
            shown &= over
            past, seen = rows[shown], Links.union([rows[over & ~shown]])
            again = is_among(seen.keys, past.keys)
            yield Fold(past, seen[~again], repeats=seen[again])


def units(links: Links) -> np.ndarray:
    """(m,) numbers from 0, equal for rows that are hidden together.

    Those are the rows of one group or, without groups, all that join the same two nodes: a link in the other
    direction, or under another relation, is often the same fact.
    """
    keys = row_keys(np.sort(links.pairs)) if links.group is None else links.group
    return np.unique(keys, return_inverse=True)[1]


def first_seen(links: Links) -> np.ndarray:
    """The earliest time of each link."""
    assert links.time is not None
    return links.time[np.unique(links.keys, return_index=True)[1]]


def _deal(unit: np.ndarray, shares: Sequence[float], random: np.random.Generator) -> np.ndarray:
    """(m,) the share that each unit falls in, or one more than the last. A share above 0 is never empty."""
    distinct, unit = np.unique(unit, return_inverse=True)
    if np.isclose(sum(shares), 1):
        ends = np.ceil(np.cumsum(shares) * len(distinct) - 1e-6)
    else:
        ends = np.cumsum([max(1, round(share * len(distinct))) if share else 0 for share in shares])
    return np.searchsorted(ends, np.argsort(random.permutation(len(distinct))), "right")[unit]


def _fold(rows: Links, shown: np.ndarray, hidden: np.ndarray) -> Fold:
    return Fold(rows[shown], Links.union([rows[hidden]]).without(rows[shown]))
