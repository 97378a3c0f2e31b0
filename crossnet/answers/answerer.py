"""Answers by name for one graph of a run, of any kind."""

from collections import ChainMap
from functools import cached_property

import numpy as np
import pandas as pd

from crossnet.answers.guests import Host
from crossnet.answers.names import Directory
from crossnet.answers.questions import Nodes, Question, Rows, checked_top, find_nodes, refuse
from crossnet.answers.reading import ASKED, Columns, one_query, read_links, read_queries
from crossnet.answers.tables import ranked, vector_table, with_ids, with_scores
from crossnet.data.links import Links
from crossnet.data.matrices import known_answers
from crossnet.data.node_types import candidates_by_type
from crossnet.data.study import Graph
from crossnet.errors import CrossnetError, unknown
from crossnet.readers.bipartite.study import TWO_SIDES
from crossnet.readers.tables.table import TRIPLES
from crossnet.scoring.reranker import Reranker
from crossnet.scoring.scorer import Scorer, filled


class Answerer:
    """Args: side, of a table, the one whose nodes are asked about; host, what finds other graphs' nodes."""

    def __init__(
        self, graph: Graph, scorer: Scorer, side: str | None = None, host: Host | None = None
    ) -> None:
        self.graph, self.scorer, self.host = graph, scorer, host
        # Two sides answer to left and right, whatever else they are called.
        sides = dict(zip(TWO_SIDES, (0, 1), strict=True)) if len(graph.sides) == 2 else {}
        sides |= {name: place for place, name in enumerate(graph.sides)}
        if side is not None and side not in sides:
            raise unknown("graph", str(side), graph.sides)
        self.side = 0 if side is None else sides[side]
        self.sets = [graph.node_set(end) for end in range(len(graph.roles))]
        self.ends = graph.links.pairs.shape[1]
        self.evidence = [scorer.has_evidence(end) for end in range(len(self.sets))]

    @cached_property
    def directories(self) -> list[Directory]:
        """For each place in a link."""
        if self.graph.sides:
            return list(map(Directory, self.sets))
        nodes = self.host or Directory(self.sets[0])
        return [nodes, nodes, *(Directory(each, "relation") for each in self.sets[2:])]

    def answer(self, question: Question) -> pd.DataFrame:
        if question.why and not self.scorer.explains:
            raise CrossnetError(
                "why: only decoder=structural, as in model=bridge on plain graphs, gives reasons"
            )
        if question.repeats and not (isinstance(self.scorer, Reranker) and self.scorer.repeats is not None):
            raise CrossnetError("repeats: this needs model=bridge, and links with times of which some recur")
        if question.pairs is not None:
            table = read_links(self.graph, question.pairs, question.columns, question.header)
            links = table.find(self.directories)
            answerer = self._about(links[:, : self.ends])
            columns = answerer.scorer.columns(links, why=question.why)
            ids = ChainMap(*map(Directory.unescaped, self.directories, table.names.T, strict=True))
            frame = table.frame.replace(dict(ids)) if ids else table.frame
            return with_scores(frame, columns, answerer._has_evidence(links))
        queries = self._queries(question)
        ends = np.flatnonzero((queries == ASKED).any(axis=0)[: self.ends])
        allowed = question.allowed(self.directories[ends[0] if len(ends) else 1])
        top = checked_top(question.top, len(queries), len(allowed), question.why)
        return self._about(queries[:, : self.ends], allowed)._complete(queries, allowed, top, question)

    def vectors(self, nodes: Nodes | None) -> pd.DataFrame:
        found = find_nodes(self.directories[self.side], "nodes", nodes)
        answerer = self._about(found)
        vectors, evidence = answerer.scorer.embed(self.side, found), answerer.evidence[self.side]
        return vector_table(answerer.sets[self.side], vectors, evidence, found)

    def links(self, pairs: Rows, columns: Columns, header: bool | None) -> tuple[Links, Links]:
        """The different links and non-links of a table to evaluate, among the graph's own nodes."""
        directories = [Directory(it.node_set) if it is self.host else it for it in self.directories]
        return read_links(self.graph, pairs, columns, header).labelled(self.graph, directories)

    def _queries(self, question: Question) -> np.ndarray:
        """(q, k) with ASKED once in each row."""
        graph, nodes = self.graph, {"node": question.node, "nodes": question.nodes}
        if graph.relations is None:
            refuse("{}: this graph has no relations; give node, nodes or pairs", **question.triple)
        else:
            refuse("{}: on a knowledge graph, give two of head, relation and tail, or queries", **nodes)
        if question.queries is not None:
            refuse("give queries or {}, not both", **nodes, **question.triple)
            table = read_queries(graph, question.queries, question.columns, question.header)
            return table.find(self.directories)
        if graph.relations is not None:
            return one_query(graph, question.triple).find(self.directories)
        if self.ends > 2:
            sides = ", ".join(graph.roles)
            raise CrossnetError(f"give pairs, or queries: a table with all but one of {sides}")
        asked = question.asked(self.directories[self.side])
        return filled(np.full((len(asked), 2), ASKED), self.side, asked)

    def _complete(
        self, queries: np.ndarray, allowed: np.ndarray, top: int, question: Question
    ) -> pd.DataFrame:
        """The best `top` links for each query, with the (c,) `allowed` nodes as answers.

        A node without evidence is never suggested, and gets one flagged row in place of suggestions.
        """
        graph, answerable, found = self.graph, self._has_evidence(queries), []
        for end in np.flatnonzero((queries == ASKED).any(axis=0)).tolist() or [1]:
            asked, usable = np.flatnonzero(answerable & (queries[:, end] == ASKED)), self.evidence[end]
            if end < self.ends:
                usable = usable & np.isin(np.arange(graph.size), allowed)
            places, answers = [asked[:0]], [asked[:0]]
            groups = candidates_by_type(graph, graph.links, queries[asked], end) if len(asked) else ()
            for rows, fitting in groups:
                answerable[asked[rows]] = fitting.any()
                if len(among := np.flatnonzero(usable & fitting)):
                    best = self._best_known if question.repeats else self._best_new
                    row, column = best(queries[asked[rows]], end, among, top)
                    places.append(asked[rows[row]])
                    answers.append(among[column])
            place, answer = np.concatenate(places), np.concatenate(answers)
            columns = self.scorer.columns(filled(queries[place], end, answer), end, question.why)
            found.append(pd.DataFrame({"place": place, "answer": answer, **columns}))
        place, answer, rest = ranked(pd.concat(found), np.flatnonzero(~answerable))
        links = np.where(queries[place] == ASKED, answer[:, None], queries[place])
        ends = dict(zip(graph.roles, zip(self.sets, links.T, strict=True), strict=True))
        return with_ids(ends if graph.relations is None else {it: ends[it] for it in TRIPLES.ids}, rest)

    def _best_new(self, queries: np.ndarray, end: int, among: np.ndarray, top: int) -> tuple[np.ndarray, ...]:
        known = known_answers(self.graph, self.graph.settled(), queries, end)[:, among]
        return self.scorer.best(queries, end, among, known, top)

    def _best_known(
        self, queries: np.ndarray, end: int, among: np.ndarray, top: int
    ) -> tuple[np.ndarray, ...]:
        """Of the links that the model has seen, those that it most expects to see again."""
        assert isinstance(self.scorer, Reranker)
        row, column = known_answers(self.graph, self.graph.links, queries, end)[:, among].nonzero()
        links = filled(queries[row], end, among[column])
        found = pd.DataFrame({"row": row, "score": self.scorer.quick_scores(links)})[self.scorer.knows(links)]
        best = found.sort_values("score", ascending=False, kind="stable").groupby("row").head(top).index
        return row[best], column[best]

    def _has_evidence(self, tuples: np.ndarray) -> np.ndarray:
        ends = zip(self.evidence, tuples.T, strict=True)
        return np.all([known[nodes] | (nodes == ASKED) for known, nodes in ends], axis=0)

    def _about(self, *nodes: np.ndarray) -> Answerer:
        """The answerer whose graph has all of these nodes, which may be other graphs'."""
        guests = any((each >= self.graph.size).any() for each in nodes)
        return self._with_guests if self.host and (guests or any(map(len, self.host.bare))) else self

    @cached_property
    def _with_guests(self) -> Answerer:
        assert self.host is not None
        return Answerer(*self.host.with_guests)
