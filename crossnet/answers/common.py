"""What answers for all kinds of data have in common."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from crossnet.answers.names import Directory
from crossnet.answers.questions import Nodes, find_nodes
from crossnet.data.study import Graph

NO_EVIDENCE = "no evidence"


class Answerer:
    """One graph of a run. A subclass says how its rows of indices are scored."""

    def __init__(self, graph: Graph, scorer: Any) -> None:
        self.graph, self.scorer = graph, scorer
        self.directory = Directory(graph.name, graph.nodes, graph.names)
        self.evidence = scorer.evidence.numpy()

    def score(self, frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
        return with_answers(frame, self._scores(rows) | notes(self._has_evidence(rows)))

    def vectors(self, named: Nodes | None) -> pd.DataFrame:
        nodes = find_nodes(self.directory, "nodes", named)
        vectors = pd.DataFrame(self.scorer.vectors.numpy()[nodes]).add_prefix("v")
        return self._with_names({"node": nodes}, vectors.assign(**notes(self.evidence[nodes])))

    def _scores(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def _has_evidence(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _with_names(self, ends: dict[str, np.ndarray], rest: pd.DataFrame) -> pd.DataFrame:
        """Columns of ids for the node indices in `ends`, then of display names, then `rest`."""
        columns = {role: texts(self.graph.nodes, indices) for role, indices in ends.items()}
        if self.graph.names is not None:
            for role, indices in ends.items():
                columns["name" if role == "node" else f"{role}_name"] = texts(self.graph.names, indices)
        return pd.concat([pd.DataFrame(columns), rest], axis=1)


def ranked(found: pd.DataFrame, flagged: np.ndarray) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Orders and ranks answers, and adds a blank one for each `flagged` question.

    Args:
        found: each answer's `place` among the questions, its index as `answer`, and its `score`.

    Returns:
        The places, the answers (−1 for none), and the other columns.
    """
    rows = found.sort_values(["place", "score", "answer"], ascending=[True, False, True], ignore_index=True)
    rows.insert(3, "rank", (rows.groupby("place").cumcount() + 1).astype("Int64"))
    if len(flagged):
        blank = pd.DataFrame({"place": flagged, "answer": -1, "note": NO_EVIDENCE})
        rows = (
            pd.concat([rows, blank])
            .sort_values("place", kind="stable", ignore_index=True)
            .fillna({"note": ""})
        )
    return rows.pop("place").to_numpy(), rows.pop("answer").to_numpy(), rows


def with_answers(frame: pd.DataFrame, answers: dict[str, np.ndarray]) -> pd.DataFrame:
    """`frame` and more columns. A column in their way becomes `input_<heading>`."""
    for heading in answers:
        renamed = heading
        while renamed in frame:
            renamed = f"input_{renamed}"
        frame = frame.rename(columns={heading: renamed})
    return frame.assign(**answers)


def texts(labels: Any, indices: np.ndarray) -> Any:
    """A column of `labels`, blank where the index is −1."""
    return pd.array(labels, "string").take(indices, allow_fill=True)


def notes(evidence: np.ndarray) -> dict[str, np.ndarray]:
    return {} if evidence.all() else {"note": np.where(evidence, "", NO_EVIDENCE)}
