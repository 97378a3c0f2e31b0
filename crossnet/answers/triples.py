"""Answers by name for one knowledge graph of a run."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from crossnet.answers.common import GraphAnswerer, best_allowed, known_rows, labelled
from crossnet.answers.guests import Host
from crossnet.answers.names import Directory
from crossnet.answers.questions import Columns, Question, Rows, as_table, checked_top, refuse
from crossnet.answers.reading import TripleTable, read_queries, read_triples
from crossnet.answers.tables import ranked, texts, with_ids, with_scores
from crossnet.data.matrices import answers_to, as_facts, with_inverses
from crossnet.data.study import Graph, Links
from crossnet.errors import CrossnetError
from crossnet.models.triples.scorer import TripleScorer

ROLES = ("head", "relation", "tail")
ASKED = -1


class TripleAnswerer(GraphAnswerer):
    scorer: TripleScorer

    def __init__(self, graph: Graph, scorer: TripleScorer, host: Host | None = None) -> None:
        super().__init__(graph, scorer, host)
        assert graph.relations is not None
        self.relations = Directory(graph.name, graph.relations, kind="relation")
        self.directories.append(self.relations)
        self.trained = scorer.ways[: scorer.relations].any(dim=1).numpy()

    def answer(self, question: Question) -> pd.DataFrame:
        if question.pairs is not None:
            table = read_triples(as_table("pairs", question.pairs, ROLES), question.columns, question.header)
            facts = self._find(table)
            answerer = self.about(facts[:, ::2])
            return with_scores(
                table.frame, {"score": answerer.scorer.triples(facts)}, answerer._has_evidence(facts)
            )
        reason = "{}: on a knowledge graph, give two of head, relation and tail, or queries"
        refuse(reason, node=question.node, nodes=question.nodes)
        if question.queries is None:
            asked = self._one_query(*question.cells.values())
        else:
            refuse("give queries or {}, not both", **question.cells)
            queries = as_table("queries", question.queries, ROLES)
            asked = self._find(read_queries(queries, question.columns, question.header))
        allowed = question.allowed(self.directory)
        top = checked_top(question.top, len(asked), len(allowed))
        return self.about(asked[:, ::2], allowed)._complete(asked, allowed, top)

    def links(self, triples: Rows, columns: Columns, header: bool | None) -> tuple[Links, Links]:
        """The true and the false triples of a table, among the graph's own entities and relations."""
        table, own = (
            read_triples(as_table("pairs", triples, ROLES), columns, header),
            Directory.of(self.graph),
        )
        named = (own, table.head), (self.relations, table.relation), (own, table.tail)
        rows = np.flatnonzero(known_rows(table, *named))
        head, relation, tail = (each.find(names[rows], partial(_where, table, rows)) for each, names in named)
        return labelled(Links(np.column_stack([head, tail]), relation=relation), table.is_link()[rows])

    def _one_query(self, *cells: str | int | None) -> np.ndarray:
        """(1, 3) from a head, a relation and a tail, one of them None or ?."""
        names = [None if cell in (None, "?") else str(cell) for cell in cells]
        if names.count(None) != 1:
            raise CrossnetError(
                "on a knowledge graph, give two of head, relation and tail; or queries; or pairs"
            )
        head, relation, tail = np.array(names, object)[:, None]
        return self._find(TripleTable(pd.DataFrame(), head, relation, tail, lambda _: "query"))

    def _find(self, table: TripleTable) -> np.ndarray:
        """(m, 3) indices of the table's heads, relations and tails, with ASKED for each blank."""
        facts = np.full((len(table.head), 3), ASKED)
        for column, directory in enumerate((self.directory, self.relations, self.directory)):
            names = getattr(table, ROLES[column])
            rows = np.flatnonzero(pd.notna(names))
            facts[rows, column] = directory.find(names[rows], partial(_where, table, rows))
        return facts

    def _complete(self, queries: np.ndarray, candidates: np.ndarray, top: int) -> pd.DataFrame:
        """The best `top` triples that are not known for each of the (q, 3) `queries`.

        Args:
            candidates: (c,) the entities that may fill a blank.
        """
        answerable, count = self._has_evidence(queries), self.scorer.relations
        known, entities = as_facts(self.graph.settled()), np.zeros(self.graph.size, bool)
        entities[candidates] = self.evidence[candidates]
        both_ways = with_inverses(known, count)
        # For each blank: the two cells that make the question, and what they are looked up and scored with.
        blanks = {
            2: (queries[:, :2], both_ways, entities, self.scorer.rows),
            0: (queries[:, :0:-1] + np.array([0, count]), both_ways, entities, self.scorer.rows),
            1: (queries[:, ::2], known[:, [0, 2, 1]], self.trained, self.scorer.relation_rows),
        }
        found = []
        for blank, (questions, facts, allowed, score_rows) in blanks.items():
            asked = np.flatnonzero(answerable & (queries[:, blank] == ASKED))
            row = answers = np.empty(0, np.int64)
            if len(asked):
                left_out = answers_to(questions[asked], facts, len(allowed))
                row, answers = best_allowed(score_rows, questions[asked], allowed, left_out, top)
            triples = queries[asked[row]]
            triples[:, blank] = answers
            if blank == 1:
                scores = self.scorer.triples(triples)
            else:
                scores = self.scorer.answers(np.column_stack([questions[asked[row]], answers]))
            found.append(pd.DataFrame({"place": asked[row], "answer": answers, "score": scores}))
        place, answer, rest = ranked(pd.concat(found), np.flatnonzero(~answerable))
        triples = np.where(queries[place] == ASKED, answer[:, None], queries[place])
        frame = with_ids({"head": (self.graph, triples[:, 0]), "tail": (self.graph, triples[:, 2])}, rest)
        frame.insert(1, "relation", texts(self.graph.relations, triples[:, 1]))
        return frame

    def _has_evidence(self, rows: np.ndarray) -> np.ndarray:
        head, relation, tail = rows.T
        cells = np.column_stack([self.evidence[head], self.trained[relation], self.evidence[tail]])
        return (cells | (rows == ASKED)).all(axis=1)


def _where(table: TripleTable, rows: np.ndarray, place: int) -> str:
    return table.where(rows[place])
