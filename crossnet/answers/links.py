"""Answers by name for one plain graph of a run."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import expit

from crossnet.answers.common import GraphAnswerer, known_rows, labelled
from crossnet.answers.names import Directory
from crossnet.answers.questions import Columns, Question, Rows, as_table, checked_top, refuse
from crossnet.answers.reading import PairTable, read_pairs
from crossnet.answers.tables import ranked, with_ids, with_scores
from crossnet.data.matrices import never_suggested
from crossnet.data.study import Links
from crossnet.models.scorer import Scorer
from crossnet.models.structural.reasons import reasons
from crossnet.models.structural.scorer import StructuralScorer


class LinkAnswerer(GraphAnswerer):
    scorer: Scorer

    def answer(self, question: Question) -> pd.DataFrame:
        if question.pairs is not None:
            table = self._read(question.pairs, question.columns, question.header)
            pairs = _find(self.directory, table, np.arange(len(table.source)))
            answerer = self.about(pairs)
            scores = answerer._scores(pairs, question.why)
            return with_scores(table.frame, scores, answerer.evidence[pairs].all(axis=1))
        reason = "{}: this graph has no relations; give node, nodes or pairs"
        refuse(reason, **question.cells, queries=question.queries)
        asked, allowed = question.asked(self.directory), question.allowed(self.directory)
        top = checked_top(question.top, len(asked), len(allowed), question.why)
        return self.about(asked, allowed)._suggest(asked, allowed, top, question.why)

    def links(self, pairs: Rows, columns: Columns, header: bool | None) -> tuple[Links, Links]:
        """The links and the non-links of a table, among the graph's own nodes."""
        table, own = self._read(pairs, columns, header), Directory.of(self.graph)
        rows = np.flatnonzero(known_rows(table, (own, table.source), (own, table.target)))
        ends = _find(own, table, rows)
        different = ends[:, 0] != ends[:, 1]
        links = Links(ends if self.graph.directed else np.sort(ends))
        return labelled(links[different], table.is_link()[rows[different]])

    def _read(self, pairs: Rows, columns: Columns, header: bool | None) -> PairTable:
        return read_pairs(as_table("pairs", pairs, ("source", "target")), columns, header)

    def _suggest(self, nodes: np.ndarray, candidates: np.ndarray, top: int, why: bool) -> pd.DataFrame:
        """For each of (q,) `nodes`, its best `top` among (c,) `candidates` that it is not linked to.

        A node without evidence is never suggested, and gets one flagged row in place of suggestions.
        """
        asked = np.flatnonzero(self.evidence[nodes])
        candidates = candidates[self.evidence[candidates]]
        place = targets = np.empty(0, np.int64)
        if len(asked) and len(candidates):
            known = never_suggested(self.graph, self.graph.settled().pairs)[nodes[asked]][:, candidates]
            if isinstance(self.scorer, StructuralScorer):
                known = known + self.scorer.same_entity(nodes[asked], candidates)
            row, column = self.scorer.best(nodes[asked], candidates, known, top)
            place, targets = asked[row], candidates[column]
        scores = self._scores(np.column_stack([nodes[place], targets]), why)
        found = pd.DataFrame({"place": place, "answer": targets, **scores})
        place, targets, rest = ranked(found, np.flatnonzero(~self.evidence[nodes]))
        return with_ids({"source": (self.graph, nodes[place]), "target": (self.graph, targets)}, rest)

    def _scores(self, pairs: np.ndarray, why: bool) -> dict[str, np.ndarray]:
        """(m, 2) → the (m,) columns that the scorer can give."""
        scores = {"score": self.scorer.pairs(pairs)}
        if isinstance(self.scorer, StructuralScorer):
            scores["probability"] = expit(scores["score"])
            if why:
                scores["why"] = reasons(self.scorer.structure, pairs)
        if self.scorer.weight_form is not None:
            scores["predicted_weight"] = self.scorer.weights(pairs)
        return scores


def _find(directory: Directory, table: PairTable, rows: np.ndarray) -> np.ndarray:
    """(m, 2) the nodes in these (m,) rows."""
    names = np.column_stack([table.source, table.target])[rows].ravel()
    return directory.find(names, lambda place: table.where(rows[place // 2])).reshape(-1, 2)
