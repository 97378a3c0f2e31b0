"""What the answerers for several kinds of data share."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array

from crossnet.answers.names import Directory
from crossnet.answers.questions import Nodes, find_nodes
from crossnet.answers.tables import vector_table
from crossnet.data.study import Graph
from crossnet.ops.ranking import ScoreRows, best_of_rows


class GraphAnswerer:
    """One graph of a run, plain or of triples."""

    def __init__(self, graph: Graph, scorer: Any) -> None:
        self.graph, self.scorer, self.directory = graph, scorer, Directory.of(graph)
        self.evidence = scorer.evidence.numpy()

    def vectors(self, nodes: Nodes | None) -> pd.DataFrame:
        found = find_nodes(self.directory, "nodes", nodes)
        return vector_table(self.graph, self.scorer.vectors, self.evidence, found)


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
