"""What the answerers for several kinds of data share."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array

from crossnet.answers.guests import Host
from crossnet.answers.names import Directory
from crossnet.answers.questions import Nodes, find_nodes
from crossnet.answers.tables import vector_table
from crossnet.console import say
from crossnet.data.study import Graph, Links
from crossnet.errors import CrossnetError
from crossnet.ops.ranking import ScoreRows, best_of_rows


class GraphAnswerer:
    """One graph of a run, plain or of triples."""

    def __init__(self, graph: Graph, scorer: Any, host: Host | None = None) -> None:
        self.graph, self.scorer, self.host = graph, scorer, host
        self.directory = host or Directory.of(graph)
        self.directories = [self.directory]
        self.evidence = scorer.evidence.numpy()

    def vectors(self, nodes: Nodes | None) -> pd.DataFrame:
        found = find_nodes(self.directory, "nodes", nodes)
        answerer = self.about(found)
        return vector_table(answerer.graph, answerer.scorer.vectors, answerer.evidence, found)

    def about(self, *nodes: np.ndarray) -> Self:
        """The answerer whose graph has all of these nodes, which may be other graphs'."""
        guests = any((each >= self.graph.size).any() for each in nodes)
        return self._with_guests if self.host and (guests or self.host.bare_nodes) else self

    @cached_property
    def _with_guests(self) -> Self:
        assert self.host is not None
        return type(self)(*self.host.with_guests)


def known_rows(table: Any, *columns: tuple[Directory, np.ndarray]) -> np.ndarray:
    """(m,) whether every name in each row of a table to evaluate is known. The others are counted."""
    known = np.all([directory.has(names) for directory, names in columns], axis=0)
    if not known.any():
        for directory, names in columns:
            directory.find(names[:1], table.where)
    if not known.all():
        say(f"pairs: rows with a name that the run does not know, left out: {np.count_nonzero(~known):,}")
    return known


def labelled(links: Links, is_link: np.ndarray) -> tuple[Links, Links]:
    """The different links and non-links among (m,) rows. A pair that is listed as both is a link."""
    positives, negatives = Links.union([links[is_link]]), Links.union([links[~is_link]])
    if not positives:
        raise CrossnetError("pairs: no row is a link between known nodes, so there is nothing to evaluate")
    return positives, negatives[~np.isin(negatives.keys, positives.keys)]


def best_allowed(
    score_rows: ScoreRows, questions: np.ndarray, allowed: np.ndarray, known: csr_array, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `top` answers to each of the (q, ·) `questions`: (m,) their rows, and (m,) the answers.

    Args:
        allowed: (n,) whether a candidate may be an answer.
        known: (q, n) the answers to leave out.
    """
    barred = torch.from_numpy(~allowed)
    scores, answers = best_of_rows(
        lambda some: score_rows(questions[some]).masked_fill_(barred, -torch.inf), top, known
    )
    row, column = np.nonzero(np.isfinite(scores))
    return row, answers[row, column]
