"""What was read, in figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from crossnet.console import frame_table, printable
from crossnet.data.split import PARTS, split_study
from crossnet.data.splitters import SplitSettings
from crossnet.data.study import Alignment, Graph, Study
from crossnet.errors import CrossnetError
from crossnet.theory.analysis import Theory, analyse

LABELS = {"binary": "0 and 1", "ratings": "ratings"}


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """A row for each graph, node type and alignment, and what the rules for reading and splitting did.

    Attributes:
        theory: whether transfer is likely; None for bipartite data, and for data that cannot be split.
    """

    name: str
    graphs: pd.DataFrame
    types: pd.DataFrame
    alignments: pd.DataFrame
    notes: list[str]
    theory: Theory | None = None

    def __repr__(self) -> str:
        no_anchors = "No anchors." if len(self.graphs) > 1 else ""
        parts = [
            printable(self.name),
            frame_table(self.graphs),
            frame_table(self.types) if len(self.types) else "",
            frame_table(self.alignments) if len(self.alignments) else no_anchors,
            "\n".join(map(printable, self.notes)),
            repr(self.theory) if self.theory else "",
        ]
        return "\n\n".join(filter(None, parts))


def inspect_study(study: Study, settings: SplitSettings) -> Inspection:
    labelled = any(graph.non_links for graph in study.graphs.values())
    graphs = [_describe(graph, labelled) for graph in study.graphs.values()]
    try:
        split = split_study(study, settings)
    except CrossnetError as error:  # what was read is worth seeing most when it cannot be trained on
        notes, theory = [f"cannot be split: {error}"], None
    else:
        notes, theory = split.notes, None if study.kind == "bipartite" else analyse(split)
        for row, each in zip(graphs, split.graphs.values(), strict=True):
            row["train"] = len(each.train)
            row |= {part: each.count(part) for part in PARTS}
    alignments = [_describe_anchors(study, alignment) for alignment in study.alignments]
    typed = [graph for graph in study.graphs.values() if graph.sides or graph.types is not None]
    types = [row for graph in typed for row in _describe_types(graph)]
    frames = map(pd.DataFrame, (graphs, types, alignments))
    return Inspection(study.name, *frames, [*study.notes, *notes], theory)  # type: ignore[call-arg]


def _describe(graph: Graph, count_non_links: bool) -> dict[str, Any]:
    links = graph.known_links()
    degrees = graph.degrees(links)
    columns = {"weighted": links.weight, "timed": graph.links.time, LABELS.get(links.feedback): links.label}
    kind = [f"{len(graph.sides)} sides" if graph.sides else "directed" if graph.directed else "undirected"]
    kind += [word for word, column in columns.items() if word and column is not None]
    arrow = " -> " if graph.directed else " -- "
    if graph.relations is not None and links.relation is not None:
        arrow = f" -[{graph.relations[links.relation[0]]}]-> "
    return {
        "graph": graph.name,
        "kind": ", ".join(kind),
        "nodes": graph.size,
        "links": len(links),
        **({"non-links": sum(map(len, graph.non_links.values()))} if count_non_links else {}),
        "isolated": int((degrees == 0).sum()),
        "max degree": int(degrees.max(initial=0)),
        "features": 0 if graph.features is None else graph.features.shape[1],
        **({} if graph.relations is None else {"relations": len(graph.relations)}),
        "first link": arrow.join(graph.nodes[links.pairs[:1].ravel()]),
    }


def _describe_types(graph: Graph) -> Iterator[dict[str, Any]]:
    isolated = ~graph.linked(graph.known_links())
    for code, name in enumerate(graph.type_names):
        if (own := graph.node_types == code).any():
            counts = {"nodes": int(own.sum()), "isolated": int(isolated[own].sum())}
            counts |= {kind: links[own].nnz // 2 for kind, links in graph.side_links.items()}
            yield {"graph": graph.name, "type": name.removeprefix(f"{graph.name}/"), **counts}


def _describe_anchors(study: Study, alignment: Alignment) -> dict[str, Any]:
    left, right = (alignment.share(study.graphs[name]) for name in (alignment.left, alignment.right))
    shares = {"share of left": left, "share of right": right}
    return {"alignment": alignment.name, "anchors": len(alignment.pairs), **shares}
