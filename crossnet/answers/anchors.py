"""Likely missing anchors by name, and how well held-out anchors are found."""

from collections.abc import Callable, Sequence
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
from crossnet.errors import CrossnetError, unknown
from crossnet.evaluation.metrics import rank_metrics
from crossnet.ops.ranking import ScoreRows, best_of_rows, rank
from crossnet.ops.sparse import top_of_rows

HELD_OUT = 0.2  # of the anchors, for the metrics, where the split withheld none
RANKED = 5000  # the most held-out anchors that are ranked


@dataclass(frozen=True, eq=False)
class Anchors:
    """Suggested anchors, and the metrics on held-out ones; empty where none could be held out."""

    table: pd.DataFrame
    metrics: dict[str, float]


def find_anchors(
    split: Split,
    graphs: Sequence[str] | None,
    vectors: Callable[[str], Tensor] | None,
    nodes: Nodes | None,
    top: int | None,
) -> Anchors:
    """Args: vectors, a trained run's for each graph; without them, transduction is used."""
    left, right, known, held = _pair(split, graphs)
    asked = find_nodes(Directory(left.node_set(0)), "nodes", nodes)
    if nodes is not None and (anchored := asked[np.isin(asked, known[:, 0])]).size:
        raise CrossnetError(f"nodes: {left.nodes[anchored[0]]!r} has an anchor in {right.name} already")
    asked = asked[~np.isin(asked, known[:, 0])]
    top = checked_top(3 if top is None else top, len(asked), right.size)
    by_type = type_classes({left.name: left, right.name: right}, [Alignment(left.name, right.name, known)])
    classes = [by_type[graph.name][graph.node_types] for graph in (left, right)]
    if vectors is None:
        shares = tested = transduce(_adjacency(left), _adjacency(right), known, classes)
        taken = known
        if not len(held) and (count := int(HELD_OUT * len(known))):
            held, taken = np.split(np.random.default_rng(0).permutation(known), [count])
            tested = transduce(_adjacency(left), _adjacency(right), taken, classes)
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
    table = with_ids(
        {left.name: (left.node_set(0), asked[place]), right.name: (right.node_set(0), answer)}, rest
    )
    if nodes is None:  # the surest first, each node's suggestions together
        surest = pd.Series(rest["score"].to_numpy()).groupby(place).transform("max")
        table = table.iloc[np.argsort(-surest.to_numpy(), kind="stable")].reset_index(drop=True)
    return Anchors(table, metrics)


def inferred_anchors(split: Split, graphs: Sequence[str] | None, entities: Entities) -> Anchors:
    """The anchors that a model guessed and uses, the surest first."""
    left, right = (split.graphs[name].graph for name in _two(split, graphs))
    pairs = entities.inferred(left.name, right.name)
    pairs = pairs[np.argsort(-entities.confidence[left.name][pairs[:, 0]], kind="stable")]
    scores = pd.DataFrame({"score": entities.confidence[left.name][pairs[:, 0]].astype(float)})
    ends = {
        graph.name: (graph.node_set(0), nodes) for graph, nodes in zip((left, right), pairs.T, strict=True)
    }
    return Anchors(with_ids(ends, scores), {})


def _two(split: Split, names: Sequence[str] | None) -> Sequence[str]:
    if any(each.graph.sides for each in split.graphs.values()):
        raise CrossnetError("align is for aligned graphs; on bipartite data, predict ranks the missing links")
    names = list(split.graphs) if names is None else names
    if isinstance(names, str) or len(names) != 2 or names[0] == names[1]:
        raise CrossnetError(f"graphs: name two of {', '.join(split.graphs)}, as in graphs=[a,b]")
    for name in names:
        if name not in split.graphs:
            raise unknown("graphs", str(name), split.graphs)
    return names


def _pair(split: Split, names: Sequence[str] | None) -> tuple[Graph, Graph, np.ndarray, np.ndarray]:
    """The two graphs, (a, 2) the anchors in use, and (b, 2) those that the split withheld."""
    names = _two(split, names)
    for each in split.alignments:
        if {each.left, each.right} == set(names):
            way = 1 if each.left == names[0] else -1
            held = each.pairs[:0] if each.withheld is None else each.withheld
            left, right = (split.graphs[name].graph for name in names)
            return left, right, each.pairs[:, ::way], held[:, ::way]
    raise CrossnetError(f"graphs: {names[0]} and {names[1]} have no anchors to start from")


def _adjacency(graph: Graph) -> csr_array:
    return both_ways(graph.links.pairs, graph.size)


def _by_vectors(ours: Tensor, theirs: Tensor, known: np.ndarray, classes: Sequence[np.ndarray]) -> ScoreRows:
    """Cosines after the linear map that best takes anchored vectors to their counterparts."""
    ours, theirs = normalize(ours.double()), normalize(theirs.double())
    sources, targets = ours[known[:, 0].copy()], theirs[known[:, 1].copy()]
    mapped = normalize(ours @ ridge(sources, targets)).float()
    barred = ~theirs.any(dim=1).index_fill_(0, torch.tensor(known[:, 1].copy()), False)
    left, right = map(torch.from_numpy, classes)
    return lambda rows: (mapped[rows] @ theirs.float().T).masked_fill_(
        barred | (left[rows, None] != right), -torch.inf
    )


def _metrics(
    rows: ScoreRows, known: np.ndarray, held: np.ndarray, left: Graph, right: Graph
) -> dict[str, float]:
    """Each held-out anchor's right end, ranked among all the nodes of its graph."""
    if not len(held):
        return {}
    some = np.random.default_rng(0).permutation(held)[:RANKED]
    anchors = indicator(np.concatenate([known, held]), left.size, right.size)
    ranks = rank(rows, some[:, 0], some[:, 1], anchors)
    return rank_metrics(ranks.filtered, (1, 10)) | {"known": len(known), "held_out": len(held)}
