"""All of the theory for one split, as tables. It reads training links, and validation links for one AUC."""

from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from crossnet.console import frame_table, printable
from crossnet.data.split import GraphSplit, Split
from crossnet.evaluation.metrics import auc_and_ap
from crossnet.theory.linear import explained, linear_solution
from crossnet.theory.overlap import Overlap
from crossnet.theory.spectrum import Leading, adjacency, epsilon_ranks, normalised
from crossnet.theory.theorem import Neuron, compare
from crossnet.theory.verdict import verdict

RANK = 64  # the paper's d
EPSILONS = (0.5, 0.25, 0.1)  # as shares of the largest singular value
# Past these, eigenvectors and least squares would keep `inspect` waiting for minutes.
MOST_NODES, MOST_WORK = 100_000, 10**10


@dataclass(frozen=True, eq=False, repr=False)
class Theory:
    """See docs/inspect.md.

    Attributes:
        widths: for each ε, the d from which Proposition 4.1 predicts no transfer.
        solutions: each graph's (m, r) Θ of Eq. 22.
    """

    overlap: pd.DataFrame
    capacity: pd.DataFrame
    widths: dict[float, int]
    solutions: dict[str, np.ndarray]
    theorem: pd.DataFrame
    verdicts: pd.DataFrame

    def __repr__(self) -> str:
        widths = ", ".join(f"{width:,} (ε = {share} σ₁)" for share, width in self.widths.items())
        verdicts = "\n".join(
            printable("Transfer to {graph} is {transfer}: {because}.".format_map(row))
            for row in self.verdicts.to_dict("records")
        )
        parts = [
            _titled("Training links seen through the anchors", self.overlap),
            _titled(f"Capacity (ε-rank), and the linear solution of Eq. 22 at d ≤ {RANK}", self.capacity),
            widths and f"Proposition 4.1: shared weights transfer nothing from a width of about {widths}.",
            _titled("Theorem 4.2", self.theorem),
            verdicts,
        ]
        return "\n\n".join(filter(None, parts))


def _titled(title: str, frame: pd.DataFrame) -> str:
    return f"{title}\n{frame_table(frame, '.4g')}" if len(frame) else ""


def analyse(split: Split) -> Theory:
    capacity, solutions, neurons = [], {}, {}
    for name, each in split.graphs.items():
        row, solution, neurons[name] = _spectral(each)
        capacity.append({"graph": name, **row})
        if solution is not None:
            solutions[name] = solution
    several = len(split.graphs) > 1
    widths = {
        share: sum(row[_heading(share)] for row in capacity)
        for share in EPSILONS
        if several and all(_heading(share) in row for row in capacity)
    }
    verdicts = pd.DataFrame([{"graph": name, **verdict(split, name)} for name in split.graphs if several])
    capacities = pd.DataFrame(capacity).convert_dtypes()
    return Theory(_overlaps(split), capacities, widths, solutions, _theorem(neurons), verdicts)


def _heading(share: float) -> str:
    return f"rank at {share} σ₁"


def _spectral(split: GraphSplit) -> tuple[dict[str, Any], np.ndarray | None, Neuron | None]:
    graph, features = split.graph, split.graph.features
    if graph.size > MOST_NODES or not len(split.train):
        return {"left out": f"over {MOST_NODES:,} nodes" if len(split.train) else "no links"}, None, None
    matrix = adjacency(split.train, graph.size)
    leading = Leading.of(matrix, RANK)
    row: dict[str, Any] = {"σ₁": abs(leading.values[0])}
    row |= zip(map(_heading, EPSILONS), epsilon_ranks(matrix, leading, EPSILONS), strict=True)
    if features is not None and features.size * min(features.shape) > MOST_WORK:
        return row | {"left out": "too many features"}, None, None
    smoothing = normalised(matrix)
    theta, vectors = linear_solution(smoothing, features, leading.targets)
    row |= {"inputs": "one-hot" if features is None else "features"}
    row["explained"] = explained(vectors, leading.targets)
    if graph.relations is None and (valid := split.held_out.get("valid")):
        signs = np.sign(leading.values)  # A = Û Λ Ûᵀ, and Σ = |Λ|
        scores = (vectors[pairs].prod(1) @ signs for pairs in (valid.links.pairs, valid.negatives))
        row["valid AUC"] = auc_and_ap(*scores)["auc"]
    return row, theta, None if features is None else Neuron.of(smoothing @ features, leading.first_target)


def _overlaps(split: Split) -> pd.DataFrame:
    rows = []
    for alignment in split.alignments:
        for name, other in permutations((alignment.left, alignment.right)):
            found = Overlap.of(replace(split, alignments=[alignment]), name)
            row = {"graph": name, "other": other, "nodes anchored": alignment.share(split.graphs[name].graph)}
            row |= {"links": found.links, "both ends anchored": found.covered, "mirrored": found.mirrored}
            rows.append(row | {"by chance": found.chance})
    return pd.DataFrame(rows)


def _theorem(neurons: dict[str, Neuron | None]) -> pd.DataFrame:
    known = {name: neuron for name, neuron in neurons.items() if neuron is not None}
    rows = [{"graph": a, "other": b, **compare(known[a], known[b])} for a, b in permutations(known, 2)]
    if len(neurons) > 1:
        lacking = "fail: no θ, which needs features"
        rows += [{"graph": name, "assumptions": lacking} for name in neurons if name not in known]
    columns = ["graph", "other", "similarity", "condition", "nodes needed", "assumptions"]
    return pd.DataFrame(rows, columns=columns).dropna(axis=1, how="all")
