"""Reading the arrays of format 1 into today's splits and scorers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from crossnet.data.links import Links
from crossnet.data.split import PARTS, GraphSplit, HeldOut, Split
from crossnet.data.study import TABLE, Alignment, Graph
from crossnet.features.csr_graph import CSRGraph
from crossnet.features.pairs import BASELINE, NodeStatistics, Paths, Similarity, describe
from crossnet.features.structure import Structure
from crossnet.runs.npz import Arrays, decode
from crossnet.scoring.embedding import DotScorer
from crossnet.scoring.scorer import Scorer
from crossnet.scoring.structural import StructuralScorer
from crossnet.scoring.table import TableScorer
from crossnet.scoring.terms import Factors, Field, Spikes, Term, Tucker
from crossnet.scoring.triples import TripleScorer

CSR_ARRAYS = ("starts", "columns", "weights", "ways")
# What the columns of its arrays are called now.
STATISTICS = ["log degree", "isolated", "log strength", "log neighbour degree", "log neighbour attention"]
STATISTICS += ["clustering", "share outgoing"]
RULES = ["embedding", "confidence", "root of confidence", "linked here", "linked elsewhere", "known answer"]
RULES += ["log answer count", "shared neighbours", "itself"]


def splits(arrays: Arrays) -> list[Split]:
    if "about" in arrays:
        return _table_splits(arrays)

    def links(key: str) -> Any:
        if key not in arrays:
            return None
        return Links(arrays[key], arrays.get(f"{key}_weight"), relation=arrays.get(f"{key}_relation"))

    graphs = {}
    for i, (name, about) in enumerate(decode(arrays["graphs"]).items()):
        columns = [it for it in ("nodes", "names", "relations") if f"{i}/{it}" in arrays]
        texts: dict[str, Any] = {it: np.array(decode(arrays[f"{i}/{it}"]), object) for it in columns}
        graph = Graph(name, links=links(f"{i}/known"), directed=about["directed"], **texts)
        parts = [part for part in PARTS if f"{i}/{part}" in arrays]
        held_out = {it: HeldOut(links(f"{i}/{it}"), arrays[f"{i}/{it}_negatives"]) for it in parts}
        graphs[name] = GraphSplit(graph, links(f"{i}/train"), held_out, links(f"{i}/whole_train"))
    alignments = [
        Alignment(left, right, arrays[f"anchors/{i}"], withheld=arrays.get(f"withheld/{i}"))
        for i, (left, right) in enumerate(decode(arrays["alignments"]))
    ]
    return [Split(graphs, alignments)]


def _table_splits(arrays: Arrays) -> list[Split]:
    about = decode(arrays["about"])
    one_set, shape = about["one_set"], [len(nodes) for _, nodes, _ in about["sides"]]
    sets, codes = (about["sides"][:1], [0, 0]) if one_set else (about["sides"], list(range(len(shape))))
    pairs = np.column_stack(np.unravel_index(arrays["keys"], shape)) + np.cumsum([0, *shape])[codes]
    known = Links(pairs, label=arrays.get("value"))
    graph = Graph(
        TABLE,
        np.array([node for _, nodes, _ in sets for node in nodes], object),
        known,
        directed=one_set,
        names=np.array([name for _, nodes, names in sets for name in names or [""] * len(nodes)], object),
        types=None if one_set else np.repeat(codes, shape),
        type_names=tuple(name for name, *_ in sets),
        sides={name: code for (name, *_), code in zip(about["sides"], codes, strict=True)},
    )
    found = []
    for stage in about["rounds"]:
        held_out, columns = {}, arrays.get(f"{stage}/candidates")
        if f"{stage}/test" in arrays:
            candidates = None if columns is None else graph.node_set(-1).first + columns
            held_out["test"] = HeldOut(known[arrays[f"{stage}/test"]], pairs[:0], candidates=candidates)
        found.append(Split({TABLE: GraphSplit(graph, known[arrays[f"{stage}/train"]], held_out)}, []))
    return found


def fit(arrays: Arrays, graph: Callable[[str], Graph]) -> dict[str, Any]:
    if "graphs" not in arrays:
        return {"scorers": {TABLE: _table_scorer(arrays, graph(TABLE))}, "entities": None}
    scorers = {name: _scorer(arrays, f"{i}/") for i, name in enumerate(decode(arrays["graphs"]))}
    return {"scorers": scorers, "entities": None}


def _scorer(arrays: Arrays, prefix: str) -> Scorer:
    own = {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
    tensors: dict[str, Any] = {name: torch.from_numpy(each) for name, each in own.items()}
    if "ways" in own:
        scorer = TripleScorer(tensors["vectors"], tensors["evidence"], tensors["ways"], int(own["parts"]))
        if "facts" not in own:
            return scorer
        weights = dict(zip(RULES, own["mix"][::-1].T.tolist(), strict=True))
        return replace(scorer, facts=own["facts"][:, [0, 2, 1]], weights=weights)
    dot = {name: tensors.get(name) for name in ("vectors", "evidence", "offset", "direction", "weight_form")}
    if "views" not in own:
        return DotScorer(**dot)  # type: ignore[arg-type]

    graphs = {name: _csr_graph(arrays, f"views/{place}/") for name, place in decode(own["views"]).items()}
    ids, confidence = own["ids"], own["sure"]
    guessed = np.zeros((len(graphs), len(next(iter(graphs.values())).degrees)), bool)
    guessed[1:, ids[(confidence > 0) & (confidence < 1)]] = True  # it kept no other record of its guesses
    linkable, types = np.array([[True, False], [False, False]]), np.zeros(len(ids), np.int64)
    structure = Structure(
        graphs, ids, ids, confidence, guessed, "direction" in own, types, linkable, own.get("features")
    )
    inputs = [*describe([Paths(), NodeStatistics(), Similarity()], structure, np.zeros((0, 2), np.int64))]
    return StructuralScorer(
        **dot,  # type: ignore[arg-type]
        structure=structure,
        inputs=[*(it for it in inputs if not it.startswith(BASELINE)), "embedding/logit", "embedding/usable"],
        layers=[tensors[name] for name in ("first", "second", "last")],
        shortlist=int(own["candidates"]),
    )


def _csr_graph(arrays: Arrays, prefix: str) -> CSRGraph:
    """With one more entity at the end, which has no links."""
    starts, columns, weights, directions = (arrays[prefix + name] for name in CSR_ARRAYS)
    statistics = zip(STATISTICS, arrays[f"{prefix}traits"].T, strict=True)
    named = {name: np.append(values, np.float32(name == "isolated")) for name, values in statistics}
    return CSRGraph(np.append(starts, starts[-1]), columns, weights, directions, named)


def _table_scorer(arrays: Arrays, graph: Graph) -> TableScorer:
    tensors = {name: torch.from_numpy(arrays[name]) for name in arrays}
    evidence = [each for name, each in tensors.items() if name.startswith("evidence/")]
    terms: list[Term] = [Tucker(tensors["table"], [None] * len(evidence))] if "table" in tensors else []
    if factors := [each for name, each in tensors.items() if name.startswith("factors/")]:
        terms.append(Factors(factors))
    if "keys" in tensors:
        terms.append(Spikes(tuple(map(len, evidence)), tensors["keys"], tensors["values"]))
    places = np.arange(graph.size) - np.searchsorted(graph.node_types, graph.node_types)
    sides = [graph.node_set(end).nodes for end in range(len(evidence))]
    return TableScorer(Field(terms), places, sides, evidence)
