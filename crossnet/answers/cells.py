"""Answers by name for a run on bipartite data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import torch

from crossnet.answers.common import best_allowed, known_rows
from crossnet.answers.names import Directory
from crossnet.answers.questions import (
    Columns,
    Nodes,
    Question,
    Rows,
    as_table,
    checked_top,
    find_nodes,
    refuse,
)
from crossnet.answers.tables import ranked, vector_table, with_ids, with_scores
from crossnet.console import say
from crossnet.data.partite.split import Fold
from crossnet.data.partite.study import TWO_SIDES, Cells, Partite
from crossnet.data.partite.values import cell_layout, read_cells
from crossnet.data.tables.header import Layout, Options, missing_column
from crossnet.data.tables.implied import with_implied_roles
from crossnet.data.tables.table import as_frame, read_table
from crossnet.data.tables.values import Table
from crossnet.errors import CrossnetError, refuse_unknown, unknown
from crossnet.product.scorer import CellScorer


class CellAnswerer:
    """Args: graph, the side whose vertices are asked about; by default the first."""

    def __init__(self, data: Partite, scorer: CellScorer, graph: str | None) -> None:
        self.data, self.scorer, self.field = data, scorer, scorer.field
        self.names = [side.name for side in data.sides]
        # Two sides answer to left and right, whatever else they are called.
        aliases = {name: place for place, name in enumerate(TWO_SIDES)} if len(self.names) == 2 else {}
        self.places = aliases | {name: place for place, name in enumerate(self.names)}
        if graph is not None and graph not in self.places:
            raise unknown("graph", str(graph), self.names)
        self.side = 0 if graph is None else self.places[graph]
        self.directories = list(map(Directory.of, data.sides))
        self.evidence = [scorer.has_evidence(side).numpy() for side in range(len(self.names))]

    def answer(self, question: Question) -> pd.DataFrame:
        refuse("{}: bipartite data has no relations", **question.cells)
        sides = range(len(self.names))
        columns, header = question.columns, question.header
        if question.pairs is not None:
            source = as_table("pairs", question.pairs, tuple(self.names))
            table = self._read("pairs", source, len(sides), columns, header)
            index = self._vertices(table)
            evidence = self._has_evidence(index, sides)
            return with_scores(as_frame(table, source), {"score": self._scores(index)}, evidence)
        if question.queries is not None:
            refuse("give queries or {}, not both", node=question.node, nodes=question.nodes)
            table = self._read("queries", question.queries, len(sides) - 1, columns, header)
            given, fixed = [self.places[role] for role in table.layout.ids], self._vertices(table)
        elif len(sides) > 2:
            raise CrossnetError(
                f"give pairs, or queries: a table with all but one of {', '.join(self.names)}"
            )
        else:
            given, fixed = [self.side], question.asked(self.directories[self.side])[:, None]
        (side,) = set(sides) - set(given)
        allowed = question.allowed(self.directories[side])
        return self._suggest(side, given, fixed, allowed, checked_top(question.top, len(fixed), len(allowed)))

    def vectors(self, nodes: Nodes | None) -> pd.DataFrame:
        side = self.side
        found = find_nodes(self.directories[self.side], "nodes", nodes)
        return vector_table(self.data.sides[side], self.scorer.vectors(side), self.evidence[side], found)

    def cells(self, pairs: Rows, columns: Columns, header: bool | None) -> Cells:
        """Those of a table to evaluate whose vertices the run has."""
        table = with_implied_roles(self._read("pairs", pairs, len(self.names), columns, header, cell_layout))
        table, known = table.only(known_rows(table, *self._named(table))), self.data.cells
        remarks: list[str] = []
        given = read_cells(table, self._vertices(table), known.shape, known, remarks)
        for remark in remarks:
            say(remark)
        return given

    def fold(self, train: Cells, given: Cells) -> Fold:
        """The fold that tests on those of the `given` cells that were not fitted."""
        held = given.without(self.data.never_suggested(train.links()))
        if not held.links():
            raise CrossnetError("pairs: the run trained on all of these cells, so none is left to evaluate")
        if len(held) < len(given):
            say(f"pairs: cells that the run trained on, left out: {len(given) - len(held):,}")
        return Fold(train, held, Cells.union([held, self.data.cells]))

    def _read(
        self,
        key: str,
        rows: Rows,
        count: int,
        columns: Columns,
        header: bool | None,
        layout: Callable[[tuple[str, ...]], Layout] = Layout,
    ) -> Table:
        """A table that names vertices of `count` sides."""
        spellings = [self.names, *([TWO_SIDES] if len(self.names) == 2 else [])]
        layouts = [layout(ids) for names in spellings for ids in combinations(names, count)]
        roles = [*self.names, *layouts[0].roles[count:]]
        refuse_unknown("columns", set(columns or ()).difference(self.places), roles)
        source = as_table(key, rows, layouts[0].ids)
        table = read_table(source, layouts, Options(columns or {}, header, prefix=""), [], label=key)
        if count < len(self.names) and any(
            table.options.find(name, table.headings) for name in self.places if name not in table.roles
        ):
            raise CrossnetError(
                f"{table.label}: a query leaves one side out; to score whole cells, give pairs"
            )
        if (columns or {}).get("label") and "label" not in table.roles:
            raise missing_column(table.label, "label", table.headings, table.layout, table.options)
        return table

    def _named(self, table: Table) -> list[tuple[Directory, np.ndarray]]:
        """For each side that the table has, its directory and the (m,) names."""
        roles = table.layout.ids
        return [(self.directories[self.places[role]], table.ids(role).as_text()[:, 0]) for role in roles]

    def _vertices(self, table: Table) -> np.ndarray:
        """(m, k)"""
        return np.column_stack([each.find(names, table.where) for each, names in self._named(table)])

    def _suggest(
        self, side: int, given: list[int], fixed: np.ndarray, allowed: np.ndarray, top: int
    ) -> pd.DataFrame:
        """The best `top` of `side`'s (c,) `allowed` vertices, for (q, k − 1) `fixed` ones of the others."""
        answerable = self._has_evidence(fixed, given)
        asked = np.flatnonzero(answerable)
        usable = np.zeros_like(self.evidence[side])
        usable[allowed] = self.evidence[side][allowed]
        known = self.data.never_suggested(self.data.cells).along(side, fixed[asked])
        row, answer = best_allowed(
            lambda some: self.field.rows(side, torch.tensor(some).T), fixed[asked], usable, known, top
        )
        scores = self._scores(np.insert(fixed[asked[row]], side, answer, axis=1))
        found = pd.DataFrame({"place": asked[row], "answer": answer, "score": scores})
        place, answer, rest = ranked(found, np.flatnonzero(~answerable))
        cells = np.insert(fixed[place], side, answer, axis=1)
        return with_ids({each.name: (each, cells[:, i]) for i, each in enumerate(self.data.sides)}, rest)

    def _scores(self, index: np.ndarray) -> np.ndarray:
        return self.scorer.scores(torch.tensor(index).T).numpy()

    def _has_evidence(self, index: np.ndarray, sides: Sequence[int]) -> np.ndarray:
        return np.all([self.evidence[side][each] for side, each in zip(sides, index.T, strict=True)], axis=0)
