"""Likely missing anchors by name, and how well held-out anchors are found."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize

from crossnet.alignment.entities import Entities
from crossnet.alignment.transduction import transduce
from crossnet.alignment.translation import ridge
from crossnet.answers.names import Directory
from crossnet.answers.questions import Nodes, checked_top, find_nodes
from crossnet.answers.tables import ranked, with_ids
from crossnet.data.matrices import both_ways, indicator
from crossnet.data.node_types import type_classes
from crossnet.data.split import Split
from crossnet.data.study import Alignment, Graph
from crossnet.errors import CrossnetError, refuse_unknown
from crossnet.evaluation.evaluator import Metrics
from crossnet.evaluation.metrics import rank_metrics
from crossnet.ops.ranking import ScoreRows, best_of_rows, rank
from crossnet.ops.sparse import top_of_rows

HELD_OUT = 0.2  # of the anchors, for the metrics, where the split withheld none
RANKED = 5000  # the most held-out anchors that are ranked


@dataclass(frozen=True, eq=False)
class Anchors:
    """Suggested anchors, and the metrics on held-out ones; empty where none could be held out."""

    table: pd.DataFrame
    metrics: Metrics


def find_anchors(
    split: Split,
    graphs: Sequence[str] | None,
    vectors: Callable[[str], Tensor] | None,
    nodes: Nodes | None,
    top: int | None,
) -> Anchors:
    """Args: vectors, a trained run's for each graph; without them, transduction is used."""
    left, right = _two(split, graphs)
    known, held = _anchors(split, left.name, right.name)
    asked = find_nodes(Directory(left.node_set(0)), "nodes", nodes)
    if nodes is not None and (anchored := asked[np.isin(asked, known[:, 0])]).size:
        raise CrossnetError(f"nodes: {left.nodes[anchored[0]]!r} has an anchor in {right.name} already")
    asked = asked[~np.isin(asked, known[:, 0])]
    top = checked_top(3 if top is None else top, len(asked), right.size)
    by_type = type_classes({left.name: left, right.name: right}, [Alignment(left.name, right.name, known)])
    classes = [by_type[graph.name][graph.node_types] for graph in (left, right)]
    if vectors is None:
        left_links, right_links = (both_ways(graph.links.pairs, graph.size) for graph in (left, right))
        shares = tested = transduce(left_links, right_links, known, classes)
        taken = known
        if not len(held) and (count := int(HELD_OUT * len(known))):
            held, taken = np.split(np.random.default_rng(0).permutation(known), [count])
            tested = transduce(left_links, right_links, taken, classes)
        metrics = _metrics(lambda rows: torch.from_numpy(tested[rows].toarray()), taken, held, left, right)
        best = top_of_rows(shares[asked], top).tocoo()
        place, answer, score = best.row.astype(np.int64), best.col.astype(np.int64), best.data.astype(float)
    else:
        ours, theirs = vectors(left.name), vectors(right.name)
        rows = _by_vectors(ours, theirs, known, classes)
        metrics = _metrics(rows, known, held, left, right)
        scores, found = best_of_rows(lambda some: rows(asked[some]), top, csr_array((len(asked), right.size)))
        place, column = np.nonzero(np.isfinite(scores) & ours.any(dim=1).numpy()[asked, None])
        answer, score = found[place, column], scores[place, column]
    flagged = np.setdiff1d(np.arange(0 if nodes is None else len(asked)), place)
    place, answer, rest = ranked(pd.DataFrame({"place": place, "answer": answer, "score": score}), flagged)
    table = _table(left, right, (asked[place], answer), rest)
    if nodes is None:  # the most confident first, each node's suggestions together
        best_score = pd.Series(rest["score"].to_numpy()).groupby(place).transform("max")
        table = table.iloc[np.argsort(-best_score.to_numpy(), kind="stable")].reset_index(drop=True)
    return Anchors(table, metrics)


def inferred_anchors(split: Split, graphs: Sequence[str] | None, entities: Entities) -> Anchors:
    """The anchors that a model guessed and uses, the most confident first."""
    left, right = _two(split, graphs)
    pairs = entities.inferred(left.name, right.name)
    confidence = entities.confidence[left.name][pairs[:, 0]].astype(float)
    order = np.argsort(-confidence, kind="stable")
    return Anchors(_table(left, right, pairs[order].T, pd.DataFrame({"score": confidence[order]})), {})


def _table(left: Graph, right: Graph, nodes: Iterable[np.ndarray], rest: pd.DataFrame) -> pd.DataFrame:
    ends = zip((left, right), nodes, strict=True)
    return with_ids({graph.name: (graph.node_set(0), each) for graph, each in ends}, rest)


def _two(split: Split, names: Sequence[str] | None) -> list[Graph]:
    if any(each.graph.sides for each in split.graphs.values()):
        raise CrossnetError("align is for aligned graphs; on bipartite data, predict ranks the missing links")
    names = list(split.graphs) if names is None else names
    if isinstance(names, str) or len(names) != 2 or names[0] == names[1]:
        raise CrossnetError(f"graphs: name two of {', '.join(split.graphs)}, as in graphs=[a,b]")
    refuse_unknown("graphs", names, split.graphs)
    return [split.graphs[name].graph for name in names]


def _anchors(split: Split, left: str, right: str) -> tuple[np.ndarray, np.ndarray]:
    """(a, 2) those in use, and (b, 2) those that the split withheld."""
    for each in split.alignments:
        if {each.left, each.right} == {left, right}:
            step = 1 if each.left == left else -1
            held = each.pairs[:0] if each.withheld is None else each.withheld
            return each.pairs[:, ::step], held[:, ::step]
    raise CrossnetError(f"graphs: {left} and {right} have no anchors to start from")


def _by_vectors(ours: Tensor, theirs: Tensor, known: np.ndarray, classes: Sequence[np.ndarray]) -> ScoreRows:
    """Cosines after the linear map that best takes anchored vectors to their counterparts."""
    ours, theirs = normalize(ours.double()), normalize(theirs.double())
    mapped = normalize(ours @ ridge(ours[known[:, 0].copy()], theirs[known[:, 1].copy()])).float()
    barred = ~theirs.any(dim=1).index_fill_(0, torch.tensor(known[:, 1].copy()), False)
    left, right = map(torch.from_numpy, classes)
    targets = theirs.float().T
    return lambda rows: (mapped[rows] @ targets).masked_fill_(barred | (left[rows, None] != right), -np.inf)


def _metrics(rows: ScoreRows, known: np.ndarray, held: np.ndarray, left: Graph, right: Graph) -> Metrics:
    """Each held-out anchor's right end, ranked among all the nodes of its graph."""
    if not len(held):
        return {}
    some = np.random.default_rng(0).permutation(held)[:RANKED]
    anchors = indicator(np.concatenate([known, held]), left.size, right.size)
    ranks = rank(rows, some[:, 0], some[:, 1], anchors)
    return rank_metrics(ranks.filtered, (1, 10)) | {"known": len(known), "held_out": len(held)}
