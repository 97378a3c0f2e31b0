"""Answers by name for one plain graph of a run."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import expit

from crossnet.answers.common import Answerer, ranked
from crossnet.answers.questions import Columns, Question, Rows, as_table, checked_top, refuse
from crossnet.data.build import clean_links
from crossnet.data.matrices import never_suggested
from crossnet.data.study import Links
from crossnet.data.tables.table import read_pairs
from crossnet.models.scorer import Scorer
from crossnet.models.structural.scorer import StructuralScorer


class Predictor(Answerer):
    scorer: Scorer
    explains = False

    def answer(self, question: Question) -> pd.DataFrame:
        self.explains = question.why
        if question.pairs is not None:
            return self.score(*self.read(question.pairs, question.columns, question.header))
        reason = "{}: this graph has no relations; give node, nodes or pairs"
        refuse(reason, **question.cells, queries=question.queries)
        asked, allowed = question.asked(self.directory), question.allowed(self.directory)
        return self.suggest(asked, allowed, checked_top(question.top, len(asked), len(allowed)))

    def read(self, pairs: Rows, columns: Columns, header: bool | None) -> tuple[pd.DataFrame, np.ndarray]:
        """The table as it was given, and its (m, 2) node indices."""
        table = read_pairs(as_table("pairs", pairs, ("source", "target")), columns, header)
        names = np.column_stack([table.source, table.target]).ravel()
        return table.frame, self.directory.find(names, lambda place: table.where(place // 2)).reshape(-1, 2)

    def as_links(self, pairs: np.ndarray) -> Links:
        return clean_links(pairs, directed=self.graph.directed, where="pairs", notes=[])

    def suggest(self, nodes: np.ndarray, candidates: np.ndarray, top: int) -> pd.DataFrame:
        """For each of (q,) `nodes`, its best `top` among (c,) `candidates` that it is not linked to.

        A node without evidence is never suggested, and gets one flagged row in place of suggestions.
        """
        asked, candidates = np.flatnonzero(self.evidence[nodes]), candidates[self.evidence[candidates]]
        place = targets = np.empty(0, np.int64)
        if len(asked) and len(candidates):
            known = never_suggested(self.graph, self.graph.links.pairs)[nodes[asked]][:, candidates]
            row, column = self.scorer.best(nodes[asked], candidates, known, top)
            place, targets = asked[row], candidates[column]
        rows = pd.DataFrame(
            {"place": place, "answer": targets, **self._scores(np.column_stack([nodes[place], targets]))}
        )
        place, targets, rest = ranked(rows, np.flatnonzero(~self.evidence[nodes]))
        return self._with_names({"source": nodes[place], "target": targets}, rest)

    def _scores(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        scores = {"score": self.scorer.pairs(rows)}
        if isinstance(self.scorer, StructuralScorer):
            scores["probability"] = expit(scores["score"])
            if self.explains:
                scores["why"] = self.scorer.structure.why(rows)
        if self.scorer.weight_form is not None:
            scores["predicted_weight"] = self.scorer.weights(rows)
        return scores

    def _has_evidence(self, rows: np.ndarray) -> np.ndarray:
        return self.evidence[rows].all(axis=1)
