"""Answers by name for a run on bipartite data."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import torch

from crossnet.answers.common import notes, ranked, texts, with_answers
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
from crossnet.console import say
from crossnet.data.partite.assemble import read_cells
from crossnet.data.partite.split import Fold
from crossnet.data.partite.study import TWO_SIDES, Cells, Partite
from crossnet.data.tables.header import Layout, Options
from crossnet.data.tables.table import as_frame, read_table
from crossnet.data.tables.values import Table
from crossnet.errors import CrossnetError, unknown
from crossnet.ops.ranking import best_of_rows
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
        self.directories = [Directory(side.name, side.nodes, side.names) for side in data.sides]
        self.evidence = [each.numpy() for each in scorer.evidence]

    def answer(self, question: Question) -> pd.DataFrame:
        refuse("{}: bipartite data has no relations", **question.cells)
        if question.pairs is not None:
            table, _, index = self._read(
                "pairs", question.pairs, len(self.names), question.columns, question.header
            )
            answers = {"score": self._scores(index)} | notes(
                self._has_evidence(index, range(len(self.names)))
            )
            return with_answers(
                as_frame(table, as_table("pairs", question.pairs, tuple(self.names))), answers
            )
        if question.queries is not None:
            refuse("give queries or {}, not both", node=question.node, nodes=question.nodes)
            _, given, fixed = self._read(
                "queries", question.queries, len(self.names) - 1, question.columns, question.header
            )
        elif len(self.names) > 2:
            raise CrossnetError(
                f"give pairs, or queries: a table with all but one of {', '.join(self.names)}"
            )
        else:
            given, fixed = [self.side], question.asked(self.directories[self.side])[:, None]
        (side,) = set(range(len(self.names))) - set(given)
        allowed = question.allowed(self.directories[side])
        return self._suggest(side, given, fixed, allowed, checked_top(question.top, len(fixed), len(allowed)))

    def vectors(self, nodes: Nodes | None) -> pd.DataFrame:
        side, found = self.data.sides[self.side], find_nodes(self.directories[self.side], "nodes", nodes)
        ids = {"node": texts(side.nodes, found)} | (
            {} if side.names is None else {"name": texts(side.names, found)}
        )
        vectors = pd.DataFrame(self.scorer.vectors(self.side).numpy()[found]).add_prefix("v")
        return pd.concat(
            [pd.DataFrame(ids), vectors.assign(**notes(self.evidence[self.side][found]))], axis=1
        )

    def fold(self, train: Cells, pairs: Rows, columns: Columns, header: bool | None) -> Fold:
        """The fold that tests on those of `pairs` that the fit did not see."""
        table, _, index = self._read("pairs", pairs, len(self.names), columns, header, ("value",))
        remarks: list[str] = []
        given = read_cells(table, index, train.shape, train, remarks)
        for remark in remarks:
            say(remark)
        if not (held := given.without(self.data.never_suggested(train))):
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
        optional: tuple[str, ...] = (),
    ) -> tuple[Table, list[int], np.ndarray]:
        """A table that names vertices of `count` sides; those sides; and (m, count) the vertices."""
        spellings = [self.names, *([TWO_SIDES] if len(self.names) == 2 else [])]
        layouts = [Layout(ids, optional) for names in spellings for ids in combinations(names, count)]
        if strange := (columns or {}).keys() - {*self.places, *optional}:
            raise unknown("columns", min(strange), [*self.names, *optional])
        source = as_table(key, rows, layouts[0].ids)
        table = read_table(source, layouts, Options(columns or {}, header, prefix=""), [], label=key)
        if count < len(self.names) and any(
            table.options.find(name, table.headings) for name in self.places if name not in table.roles
        ):
            raise CrossnetError(
                f"{table.label}: a query leaves one side out; to score whole cells, give pairs"
            )
        sides = [self.places[role] for role in table.layout.ids]
        found = [
            self.directories[side].find(table.ids(role).as_text()[:, 0], table.where)
            for side, role in zip(sides, table.layout.ids, strict=True)
        ]
        return table, sides, np.column_stack(found)

    def _suggest(
        self, side: int, given: list[int], fixed: np.ndarray, allowed: np.ndarray, top: int
    ) -> pd.DataFrame:
        answerable, barred = (
            self._has_evidence(fixed, given),
            torch.ones(self.scorer.shape[side], dtype=torch.bool),
        )
        barred[allowed[self.evidence[side][allowed]]] = False
        asked = np.flatnonzero(answerable)
        scores, answers = best_of_rows(
            lambda some: self.field.rows(side, torch.tensor(fixed[asked[some]]).T).masked_fill_(
                barred, -torch.inf
            ),
            top,
            self.data.never_suggested(self.data.cells).along(side, fixed[asked]),
        )
        row, column = np.nonzero(np.isfinite(scores))
        place, answer = asked[row], answers[row, column]
        found = {
            "place": place,
            "answer": answer,
            "score": self._scores(np.insert(fixed[place], side, answer, 1)),
        }
        place, answer, rest = ranked(pd.DataFrame(found), np.flatnonzero(~answerable))
        vertices = list(zip(self.data.sides, np.insert(fixed[place], side, answer, axis=1).T, strict=True))
        ids = {each.name: texts(each.nodes, index) for each, index in vertices}
        ids |= {
            f"{each.name}_name": texts(each.names, index)
            for each, index in vertices
            if each.names is not None
        }
        return pd.concat([pd.DataFrame(ids), rest], axis=1)

    def _scores(self, index: np.ndarray) -> np.ndarray:
        return self.scorer.scores(torch.tensor(index).T).numpy()

    def _has_evidence(self, index: np.ndarray, sides: Sequence[int]) -> np.ndarray:
        return np.all([self.evidence[side][each] for side, each in zip(sides, index.T, strict=True)], axis=0)
