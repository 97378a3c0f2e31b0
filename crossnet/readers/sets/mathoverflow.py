"""Who answered or commented on whom at MathOverflow, and when. Node ids are the site's user numbers."""

import numpy as np

from crossnet.data.build import clean_links, numbers_as_ids
from crossnet.data.study import Graph, Study
from crossnet.readers.sets.download import fetch
from crossnet.readers.sets.shared_ids import align_by_ids

LAYERS = ("a2q", "c2a", "c2q")  # answers to questions, comments on answers, comments on questions
PARTS = (1, 2, 3)


def mathoverflow() -> Study:
    """An undirected graph for each kind of event, with a row for each event."""
    notes: list[str] = []
    graphs = {}
    for name in LAYERS:
        files = [fetch(f"mathoverflow/{name}-{part}.txt") for part in PARTS]
        events = np.concatenate([np.loadtxt(file, np.int64, ndmin=2) for file in files])
        users, pairs = np.unique(events[:, :2], return_inverse=True)
        time = events[:, 2].astype("datetime64[s]").astype("datetime64[us]")
        graphs[name] = Graph(
            name, numbers_as_ids(users), clean_links(pairs, time=time, where=name, notes=notes)
        )
    return Study("mathoverflow", graphs, align_by_ids(graphs), notes)
