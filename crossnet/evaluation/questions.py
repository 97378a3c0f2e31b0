"""The rank of each held-out question, in a form that can be pooled over splits."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from crossnet.data.matrices import indicator
from crossnet.data.split import Split
from crossnet.evaluation.evaluator import Evaluator
from crossnet.evaluation.pairs import PairEvaluator
from crossnet.evaluation.tables import TableEvaluator
from crossnet.scoring.scorer import Scorer


def ranked_questions(evaluator: Evaluator, scorers: Mapping[str, Scorer]) -> pd.DataFrame:
    """A row for each `method` and question of the headline.

    Under the strict protocol, links at unseen nodes stay out even if a small test has few others.

    Returns:
        link, end: its place among the held-out links, and the end that it is asked from.
        one, other: the entities at the link's first and last end, numbered alike in all graphs.
        group: in which it first appeared; −1 without groups.
        rank, new_rank: filtered; and, unless it is mirrored, among candidates that are not.
    """
    links, frames = evaluator.links, []
    entities = _entities(evaluator.split)[evaluator.graph.name]
    counted = ~(evaluator.unseen_ends(links).any(axis=0) & evaluator.strict)
    about = {
        "link": np.searchsorted(evaluator.held_out.links.keys, links.keys),
        "one": entities[links.pairs[:, 0]],
        "other": entities[links.pairs[:, -1]],
        "group": _groups(evaluator),
    }
    for method, scorer in scorers.items():
        places, ranks, new_ranks = _ranks(evaluator, scorer)
        for end, (rank, new_rank) in enumerate(zip(ranks, new_ranks, strict=True)):
            columns = {name: column[places] for name, column in about.items()}
            frame = pd.DataFrame(
                {"method": method, "end": end, **columns, "rank": rank, "new_rank": new_rank}
            )
            frames.append(frame[counted[places] & ~np.isnan(rank)])
    return pd.concat(frames, ignore_index=True)


def _ranks(evaluator: Evaluator, scorer: Scorer) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(r,) places among the evaluator's links, and (e, r) twice."""
    if isinstance(evaluator, TableEvaluator):
        ranks = evaluator.headline_ranks(scorer)
        return np.flatnonzero(evaluator.headline & evaluator.is_link), ranks, ranks
    assert isinstance(evaluator, PairEvaluator)
    places = evaluator.ranked[evaluator.headline[evaluator.ranked]]
    _, ranks, alike = evaluator.ranks(scorer, places)
    mirrored = False if evaluator.mirrored is None else evaluator.mirrored[places]
    return places, ranks, np.where(mirrored, np.nan, alike)


def _groups(evaluator: Evaluator) -> np.ndarray:
    """(m,) A history is in order of key and time, so a link's first row is its earliest."""
    history, links = evaluator.own.whole, evaluator.links
    if history is None or history.group is None:
        return np.full(len(links), -1)
    return history.group[np.searchsorted(history.keys, links.keys)]


def _entities(split: Split) -> dict[str, np.ndarray]:
    """(n,) for each graph: numbers that are equal for nodes that anchors join."""
    sizes = [each.graph.size for each in split.graphs.values()]
    starts = dict(zip(split.graphs, np.cumsum([0, *sizes]), strict=False))
    anchors = [
        np.add(pairs, [starts[each.left], starts[each.right]])
        for each in split.alignments
        for pairs in (each.pairs, each.withheld)
        if pairs is not None
    ]
    joined = indicator(np.concatenate([np.empty((0, 2), np.int64), *anchors]), sum(sizes), sum(sizes))
    _, entities = connected_components(joined, directed=False)
    return {
        name: entities[start : start + size]
        for (name, start), size in zip(starts.items(), sizes, strict=True)
    }
