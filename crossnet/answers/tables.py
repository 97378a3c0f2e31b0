"""Setting answers out as data frames, for all kinds of data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from crossnet.data.study import NodeSet

NO_EVIDENCE = "no evidence"


def with_ids(ends: Mapping[str, tuple[NodeSet, np.ndarray]], rest: pd.DataFrame) -> pd.DataFrame:
    """A column of ids for each heading's (m,) nodes, then those of display names, then `rest`."""
    columns = {heading: _texts(owner.ids, index, owner.first) for heading, (owner, index) in ends.items()}
    for heading, (owner, index) in ends.items():
        if owner.names is not None:
            columns[f"{heading}_name"] = _texts(owner.names, index, owner.first)
    return pd.concat([pd.DataFrame(columns), rest], axis=1)


def vector_table(owner: NodeSet, vectors: Tensor, evidence: np.ndarray, nodes: np.ndarray) -> pd.DataFrame:
    """The (q, d) `vectors` of the set's (q,) `nodes`."""
    rest = pd.DataFrame(vectors.numpy()).add_prefix("v").assign(**_notes(evidence[nodes]))
    return with_ids({"node": (owner, nodes)}, rest).rename(columns={"node_name": "name"})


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
        rows = pd.concat([rows, blank]).fillna({"note": ""})
        rows = rows.sort_values("place", kind="stable", ignore_index=True)
    return rows.pop("place").to_numpy(), rows.pop("answer").to_numpy(), rows


def with_scores(frame: pd.DataFrame, scores: dict[str, np.ndarray], evidence: np.ndarray) -> pd.DataFrame:
    """The user's `frame` and more columns. A column in their way becomes `input_<heading>`."""
    columns = scores | _notes(evidence)
    for heading in columns:
        renamed = heading
        while renamed in frame:
            renamed = f"input_{renamed}"
        frame = frame.rename(columns={heading: renamed})
    return frame.assign(**columns)


def _texts(labels: Any, indices: np.ndarray, first: int) -> Any:
    """A column of `labels`, blank where the index is −1."""
    return pd.array(labels, "string").take(np.maximum(indices - first, -1), allow_fill=True)


def _notes(evidence: np.ndarray) -> dict[str, np.ndarray]:
    return {} if evidence.all() else {"note": np.where(evidence, "", NO_EVIDENCE)}
