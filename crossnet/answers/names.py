"""Finding nodes and relations by what users call them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from crossnet.data.study import NodeSet
from crossnet.errors import CrossnetError
from crossnet.readers.tables.values import ESCAPED


class Directory:
    """A node is found by its id; failing that, by a display name that no other node has."""

    def __init__(self, node_set: NodeSet, kind: str = "node") -> None:
        self.node_set, self.graph, self.ids, self.kind = node_set, node_set.name, node_set.ids, kind
        self.names = () if node_set.names is None else node_set.names
        self.by_id = {node: index for index, node in enumerate(self.ids)}

    def find(self, names: Sequence[str] | np.ndarray, where: Callable[[int], str]) -> np.ndarray:
        """(k,) indices. `where(i)` says where the user wrote the i-th name."""
        found = np.fromiter((self.by_id.get(name, -1) for name in names), np.int64, len(names))
        for place in np.flatnonzero(found < 0).tolist():
            name = names[place]
            matches = self._called(name)
            if len(matches) != 1:
                problem = self._ambiguous(name, matches) if matches else self._unknown(name)
                raise CrossnetError(f"{where(place)}: {problem}")
            (found[place],) = matches
        return found + self.node_set.first

    def has(self, names: Sequence[str] | np.ndarray) -> np.ndarray:
        """(k,) whether each name means any node."""
        return np.array([name in self.by_id or bool(self._called(name)) for name in names], bool)

    def unescaped(self, names: np.ndarray) -> dict[str, str]:
        """The ids behind those of `names` that are spelt as our CSV files spell a formula."""
        plain = {name: re.sub(ESCAPED, r"\1", name) for name in set(names) - self.by_id.keys()}
        return {name: each for name, each in plain.items() if each in self.by_id}

    def _called(self, name: str) -> set[int]:
        """The nodes that a name which is no id may mean. It may be spelt as our CSV files spell a formula."""
        plain = re.sub(ESCAPED, r"\1", name)
        if plain in self.by_id:
            return {self.by_id[plain]}
        as_typed, unescaped = (self._by_name.get(unicodedata.normalize("NFC", it)) for it in (name, plain))
        return as_typed or unescaped or set()

    @cached_property
    def _by_name(self) -> dict[str, set[int]]:
        """Also knows ids in another Unicode form."""
        nodes = defaultdict(set)
        for column in (self.ids, self.names):
            for index, name in enumerate(column):
                if name:
                    nodes[unicodedata.normalize("NFC", name)].add(index)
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
