"""The forms in which users put their questions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crossnet.answers.names import Directory
from crossnet.answers.reading import Columns, read_names
from crossnet.errors import CrossnetError
from crossnet.memory import free_memory

# Ids or display names; or the path of a file that lists them.
type Nodes = Iterable[str | int] | str | Path
# Pairs, triples or queries: a file, a data frame, or a list of tuples.
type Rows = str | Path | pd.DataFrame | Iterable[Sequence[str | int | None]]
FILE_TYPES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet")
MAX_ANSWERS = 200_000_000
ANSWER_BYTES = 600  # for each row, from ranking to printing; reasons double it


@dataclass(frozen=True, eq=False)
class Question:
    """The arguments of `Run.predict`. `triple` has the head, the relation and the tail."""

    node: str | int | None
    nodes: Nodes | None
    candidates: Nodes | None
    exclude: Nodes | None
    triple: dict[str, str | int | None]
    queries: Rows | None
    top: int | None
    pairs: Rows | None
    columns: Columns
    header: bool | None
    why: bool
    repeats: bool = False

    def __post_init__(self) -> None:
        if self.pairs is not None:
            reason = "pairs and {} cannot be combined: pairs scores just the pairs given"
            others = ("node", "nodes", "candidates", "exclude", "top", "queries")
            refuse(reason, **{name: getattr(self, name) for name in others}, **self.triple)
            refuse(reason, repeats=self.repeats or None)

    def asked(self, directory: Directory) -> np.ndarray:
        if self.node is None:
            return find_nodes(directory, "nodes", self.nodes, self.header)
        refuse("give node or {}, not both", nodes=self.nodes)
        return find_nodes(directory, "node", [self.node])

    def allowed(self, directory: Directory) -> np.ndarray:
        excluded = find_nodes(directory, "exclude", () if self.exclude is None else self.exclude, self.header)
        return np.setdiff1d(find_nodes(directory, "candidates", self.candidates, self.header), excluded)


def find_nodes(directory: Directory, key: str, nodes: Nodes | None, header: bool | None = None) -> np.ndarray:
    """The different nodes named, in the order given; None is all of them."""
    if nodes is None:
        return directory.node_set.nodes
    if isinstance(nodes, str | Path) and nodes not in directory.by_id and _is_table(nodes):
        key, nodes = f"{key}: {nodes}", read_names(nodes, header)
    several = [nodes] if isinstance(nodes, str) or not isinstance(nodes, Iterable) else nodes
    return pd.unique(directory.find(list(map(str, several)), lambda _: key))


def _is_table(path: str | Path) -> bool:
    return Path(path).suffix.lower() in FILE_TYPES


def checked_top(top: int | None, questions: int, candidates: int, why: bool = False) -> int:
    top = 10 if top is None else top
    if isinstance(top, bool) or not isinstance(top, int | np.integer) or top < 1:
        raise CrossnetError(f"top: expected a whole number from 1, got {top!r}")
    limit = min(MAX_ANSWERS, free_memory() // (ANSWER_BYTES * (1 + why)))
    if (answers := questions * min(top, candidates)) > limit:
        cause = " that free memory sets" * (limit < MAX_ANSWERS)
        raise CrossnetError(
            f"top: {answers:,} rows are over the limit of {limit:,}{cause}; lower it, or ask for fewer"
        )
    return int(top)


def refuse(reason: str, **arguments: object) -> None:
    """Stop at the first of these arguments that was given. `reason` has {} for its name."""
    for key, value in arguments.items():
        if value is not None:
            raise CrossnetError(reason.format(key))
