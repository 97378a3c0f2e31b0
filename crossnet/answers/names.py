"""Finding nodes and relations by what users call them."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from crossnet.answers.output import as_spreadsheet_text
from crossnet.errors import CrossnetError


class Named(Protocol):
    """A graph, or a side of bipartite data."""

    @property
    def name(self) -> str: ...
    @property
    def nodes(self) -> np.ndarray: ...
    @property
    def names(self) -> np.ndarray | None: ...


class Directory:
    """A node is found by its id; failing that, by a display name that no other node has."""

    def __init__(
        self, graph: str, ids: np.ndarray, names: np.ndarray | None = None, kind: str = "node"
    ) -> None:
        self.graph, self.ids, self.kind = graph, ids, kind
        self.names = () if names is None else names
        self.by_id = {node: index for index, node in enumerate(ids)}

    @staticmethod
    def of(owner: Named) -> Directory:
        return Directory(owner.name, owner.nodes, owner.names)

    def find(self, names: Sequence[str] | np.ndarray, where: Callable[[int], str]) -> np.ndarray:
        """(k,) indices. `where(i)` says where the user wrote the i-th name."""
        found = np.fromiter((self.by_id.get(name, -1) for name in names), np.int64, len(names))
        for place in np.flatnonzero(found < 0).tolist():
            name = names[place]
            matches = self._by_name.get(unicodedata.normalize("NFC", name), set())
            if len(matches) != 1:
                problem = self._ambiguous(name, matches) if matches else self._unknown(name)
                raise CrossnetError(f"{where(place)}: {problem}")
            (found[place],) = matches
        return found

    @cached_property
    def _by_name(self) -> dict[str, set[int]]:
        """Also knows ids in another Unicode form, and as our own CSV files spell them."""
        nodes = defaultdict(set)
        for column in (self.ids, self.names):
            for index, name in enumerate(column):
                if name:
                    for spelling in {name, as_spreadsheet_text(name)}:
                        nodes[unicodedata.normalize("NFC", spelling)].add(index)
        return nodes

    def _ambiguous(self, name: str, matches: set[int]) -> str:
        ids = ", ".join(repr(self.ids[index]) for index in sorted(matches)[:10])
        return f"{len(matches)} {self.kind}s of {self.graph} are called {name!r}; give an id: {ids}"

    def _unknown(self, name: str) -> str:
        from rapidfuzz import fuzz, process

        names = [*self.ids, *sorted(set(self.names) - self.by_id.keys() - {""})]
        matches = process.extract(name[:200], names, scorer=fuzz.ratio, processor=str.casefold, limit=3)
        nearest = ", ".join(repr(match) for match, *_ in matches)
        return f"{self.graph} has no {self.kind} {name!r}; nearest: {nearest}"
