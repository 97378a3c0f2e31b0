"""A finished run, opened for questions.

What only some verbs need is imported inside them, so that `predict` starts quickly.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from crossnet.answers import output
from crossnet.answers.guests import Host, Lender
from crossnet.answers.links import LinkAnswerer
from crossnet.answers.questions import Columns, Nodes, Question, Rows, refuse
from crossnet.answers.triples import TripleAnswerer
from crossnet.console import say
from crossnet.errors import CrossnetError, unknown
from crossnet.runs import arrays
from crossnet.runs.folder import RunFolder
from crossnet.runs.migration import dropped_alignments

if TYPE_CHECKING:
    from crossnet.answers.anchors import Anchors
    from crossnet.data.study import Graph, Links
    from crossnet.evaluation.exam import EvaluationSettings
    from crossnet.models.matching import Ties

ALIGN_BY = ("transduction", "vectors", "inferred")
BEFORE_REFIT = "pairs: the refit trained on all of these, so the model before it is evaluated"


class Run:
    """Needs only its folder: neither the input files, nor Lightning, nor W&B."""

    def __init__(self, path: str | Path) -> None:
        self._folder = RunFolder(Path(path).expanduser().absolute())
        self._manifest = self._folder.manifest()
        if not self._manifest["finished"]:
            raise CrossnetError(f"{path} is not finished; to go on: {self._folder.resume_command()}")
        self._stages: dict[str, str] = self._manifest["stages"]
        self._answerers: dict[str | None, Any] = {}

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def study(self) -> str:
        return self._manifest["study"]

    @cached_property
    def kind(self) -> str:
        """graphs, triples or bipartite."""
        return self.config["kind"]

    @property
    def chosen(self) -> dict[str, list[dict[str, Any]]]:
        """On bipartite data: for each fit, the settings that validation chose, and their shares."""
        return dict(self._manifest.get("chosen", {}))

    @property
    def graphs(self) -> list[str]:
        """The graphs, or the sides, that the run can answer for."""
        return list(self._manifest["graphs"])

    @property
    def headline(self) -> list[str]:
        """The graphs behind the overall metrics: the target, or all."""
        return list(self._manifest["headline"])

    @property
    def dropped(self) -> list[str]:
        """The alignments that were left out, because validation was clearly better without them."""
        return list(self._manifest.get("dropped", dropped_alignments(self.notes)))

    @property
    def guesses(self) -> int:
        """How many anchors the model that answers has inferred."""
        return 0 if self.kind == "bipartite" or self._ties is None else self._ties.guesses

    @property
    def config(self) -> dict[str, Any]:
        return self._folder.config()

    @property
    def metrics(self) -> dict[str, float]:
        return self._folder.metrics()

    @property
    def notes(self) -> list[str]:
        """What the rules for reading and splitting did to the input."""
        return list(self._manifest["notes"])

    def predict(
        self,
        graph: str | None = None,
        *,
        node: str | int | None = None,
        nodes: Nodes | None = None,
        candidates: Nodes | None = None,
        exclude: Nodes | None = None,
        head: str | int | None = None,
        relation: str | int | None = None,
        tail: str | int | None = None,
        queries: Rows | None = None,
        top: int | None = None,
        pairs: Rows | None = None,
        columns: Columns = None,
        header: bool | None = None,
        why: bool = False,
        out: str | Path | None = None,
        overwrite: bool = False,
    ) -> pd.DataFrame:
        """The `top` (10) likeliest new links of `node`, `nodes` or every node; or the scores of `pairs`.

        A knowledge graph takes two of `head`, `relation` and `tail`, or a table of such `queries`, and its
        `pairs` are triples. On bipartite data, `graph` is the side that the nodes are on, and `queries`
        name a vertex on every side but one.

        Args:
            candidates, exclude: the only nodes to suggest, and nodes never to suggest.
            columns, header: for a table with other headings, or with none.
            why: add the facts that speak for each pair.
            out: a .csv, .tsv or .parquet file to write the answer to as well.
            overwrite: replace `out` even if it is not an earlier answer, or was edited since.
        """
        destination = output.destination(out, overwrite)
        cells = {"head": head, "relation": relation, "tail": tail}
        question = Question(
            node, nodes, candidates, exclude, cells, queries, top, pairs, columns, header, why
        )
        if why and self.config["decoder"]["name"] != "structural":
            raise CrossnetError(
                "why: only decoder=structural, as in model=bridge on plain graphs, gives reasons"
            )
        answerer = self._answerer(graph)
        return output.deliver(answerer.answer(question), destination, (it.ids for it in answerer.directories))

    def embed(
        self,
        graph: str | None = None,
        *,
        nodes: Nodes | None = None,
        out: str | Path | None = None,
        overwrite: bool = False,
    ) -> pd.DataFrame:
        """A row for each node: its id, and its vector in columns v0, v1, …"""
        destination = output.destination(out, overwrite)
        answerer = self._answerer(graph)
        return output.deliver(answerer.vectors(nodes), destination, (it.ids for it in answerer.directories))

    def align(
        self,
        graphs: Sequence[str] | None = None,
        *,
        by: Literal["transduction", "vectors", "inferred"] = "transduction",
        nodes: Nodes | None = None,
        top: int | None = None,
        out: str | Path | None = None,
        overwrite: bool = False,
    ) -> Anchors:
        """For each node of the first graph that has no anchor, its `top` (3) likeliest in the second.

        Args:
            by: transduction over the product of the run's graphs, or the vectors that it learned; or
                inferred, for just the anchors that the model guessed and uses.
        """
        from crossnet.answers.anchors import find_anchors, inferred_anchors

        if by not in ALIGN_BY:
            raise unknown("by", str(by), ALIGN_BY)
        if self.kind == "bipartite":
            raise CrossnetError(
                "align is for aligned graphs; on bipartite data, predict ranks the missing links"
            )
        destination = output.destination(out, overwrite)
        split = arrays.load_split(self._folder.split_file)
        if by != "inferred":
            vectors = (lambda name: self._answerer(name).scorer.vectors) if by == "vectors" else None
            anchors = find_anchors(split, graphs, vectors, nodes, top)
        elif self._ties is None:
            raise CrossnetError("by=inferred: this run records no ties; train it again with model=bridge")
        else:
            refuse("by=inferred lists every guess, so leave {} out", nodes=nodes, top=top)
            anchors = inferred_anchors(split, graphs, self._ties)
        output.deliver(anchors.table, destination, (it.graph.nodes for it in split.graphs.values()))
        return anchors

    def evaluate(
        self,
        graph: str | None = None,
        *,
        pairs: Rows | None = None,
        columns: Columns = None,
        header: bool | None = None,
        filter: Literal["all", "train_valid", "train"] | None = None,
        protocol: Literal["strict", "paper"] | None = None,
    ) -> dict[str, float]:
        """The metrics, computed afresh: on the held-out links, or on `pairs` that became links since.

        Args:
            filter: which known links are no rivals in a ranking; by default as in training.
            protocol: whether nodes without a training link are set apart; likewise.
        """
        from crossnet.config.binding import bind
        from crossnet.evaluation.exam import EvaluationSettings

        given = self.config["evaluation"] | {
            key: it for key, it in {"filter": filter, "protocol": protocol}.items() if it
        }
        settings = bind(EvaluationSettings, given, "evaluation")()
        if self.kind == "bipartite":
            refuse("{} does not apply to the evaluation of bipartite data", graph=graph, filter=filter)
            return self._evaluate_cells(settings, pairs, columns, header)
        if pairs is None:
            return self._evaluate_held_out(settings, graph)
        return self._evaluate_later(settings, graph, *self._answerer(graph).links(pairs, columns, header))

    def _evaluate_held_out(self, settings: EvaluationSettings, graph: str | None) -> dict[str, float]:
        from crossnet.evaluation.results import evaluate

        split = arrays.load_split(self._folder.split_file)
        names = self.graphs if graph is None else [self._graph_name(graph)]
        validated, tested = ({name: self._scorer(part, name) for name in names} for part in ("valid", "test"))
        controlled = self.headline if "single" in self._stages else []
        control = {name: self._scorer("single", name) for name in names if name in controlled}
        headline = self.headline if graph is None else names
        return evaluate(validated, tested, split, headline, settings, control)

    def _evaluate_later(
        self, settings: EvaluationSettings, graph: str | None, links: Links, non_links: Links
    ) -> dict[str, float]:
        """The model that answers, on those of `links` that it did not train on."""
        from crossnet.evaluation.results import evaluate_part

        split = arrays.load_split(self._folder.split_file)
        name = self._graph_name(graph)
        refitted = self._stages["predict"] == "refit"
        if refitted and np.isin(links.keys, split.graphs[name].graph.links.keys).all():
            say(BEFORE_REFIT)
            refitted = False
        split = split.with_all_links() if refitted else split.with_borrowed_links()
        split = split.with_test_links(name, links, non_links)
        for note in split.notes:
            say(note)
        scorer = self._scorer("predict" if refitted else "test", name)
        return evaluate_part({name: scorer}, split, "test", [name], settings)

    def _evaluate_cells(
        self, settings: EvaluationSettings, pairs: Rows | None, columns: Columns, header: bool | None
    ) -> dict[str, float]:
        """The fits to validation folds are not kept, so their metrics stand as training found them."""
        from crossnet.evaluation.cell_results import flat_metrics, tested
        from crossnet.runs.cell_arrays import load_cell_scorer, load_cells

        data, rounds = load_cells(self._folder.split_file)
        if pairs is not None:
            answerer, stage = self._answerer(None), self._stages["predict"]
            given = answerer.cells(pairs, columns, header)
            if stage not in rounds and len(rounds) == 1 and not given.links().without(data.cells):
                say(BEFORE_REFIT)
                stage = self._stages["test"]
            fold = answerer.fold(rounds[stage].train if stage in rounds else data.cells, given)
            return flat_metrics(
                [tested(data, fold, load_cell_scorer(self._folder.scorer_file(stage)), settings)]
            )
        results = [
            tested(data, each.test, load_cell_scorer(self._folder.scorer_file(stage)), settings)
            for stage, each in rounds.items()
            if each.test is not None
        ]
        validation = {key: value for key, value in self.metrics.items() if key.startswith("valid/")}
        return validation | flat_metrics(results)

    def _graph_name(self, graph: str | None) -> str:
        if graph is None:
            if len(self.headline) > 1:
                raise CrossnetError(
                    f"graph: this run has several graphs; choose from: {', '.join(self.graphs)}"
                )
            return self.headline[0]
        if graph not in self.graphs:
            if f"{graph}: nodes" in self._manifest["data"]:
                raise CrossnetError(
                    f"graph: {graph} was only pretrained on; this run answers for {self.graphs[0]}"
                )
            raise unknown("graph", str(graph), self.graphs)
        return graph

    def _scorer(self, use: str, name: str) -> Any:
        return arrays.load_scorer(self._folder.scorer_file(self._stages[use]), name)

    def _answerer(self, graph: str | None) -> Any:
        if self.kind == "bipartite":
            from crossnet.answers.cells import CellAnswerer
            from crossnet.runs.cell_arrays import load_cell_scorer, load_cells

            if graph not in self._answerers:
                scorer = load_cell_scorer(self._folder.scorer_file(self._stages["predict"]))
                self._answerers[graph] = CellAnswerer(load_cells(self._folder.split_file)[0], scorer, graph)
            return self._answerers[graph]
        name = self._graph_name(graph)
        if name not in self._answerers:
            stored, scorer = self._load(name)
            kind = LinkAnswerer if stored.relations is None else TripleAnswerer
            self._answerers[name] = kind(stored, scorer, self._host(stored, scorer))
        return self._answerers[name]

    def _load(self, name: str) -> tuple[Graph, Any]:
        return arrays.load_graph(self._folder.split_file, name), self._scorer("predict", name)

    def _host(self, graph: Graph, scorer: Any) -> Host | None:
        """Where the model learns across anchors, the other graphs' nodes can be asked about too."""
        config, ties = self.config, self._ties
        if config["sharing"]["name"] != "anchors" and config["regularizer"]["name"] == "none":
            return None
        alignments = [
            it for it in arrays.load_alignments(self._folder.split_file) if it.name not in self.dropped
        ]
        lenders = {
            name: Lender.of(name, graph.name, alignments, ties, partial(self._load, name))
            for name in self.graphs
            if name != graph.name
        }
        lenders = {name: each for name, each in lenders.items() if len(each.anchors)}
        return Host(graph, scorer, lenders)

    @cached_property
    def _ties(self) -> Ties | None:
        return arrays.load_ties(self._folder.scorer_file(self._stages["predict"]))
