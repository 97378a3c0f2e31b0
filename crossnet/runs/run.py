"""A finished run, opened for questions.

What only some verbs need is imported inside them, so that `predict` starts quickly.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from crossnet.answers import output
from crossnet.answers.links import LinkAnswerer
from crossnet.answers.questions import Columns, Nodes, Question, Rows, refuse
from crossnet.answers.triples import TripleAnswerer
from crossnet.console import say
from crossnet.errors import CrossnetError, unknown
from crossnet.runs import arrays
from crossnet.runs.folder import RunFolder

if TYPE_CHECKING:
    from crossnet.answers.anchors import Anchors
    from crossnet.data.study import Links
    from crossnet.evaluation.exam import EvaluationSettings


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
        """
        destination = self._destination(out, pairs, queries, nodes, candidates, exclude)
        cells = {"head": head, "relation": relation, "tail": tail}
        question = Question(
            node, nodes, candidates, exclude, cells, queries, top, pairs, columns, header, why
        )
        if why and self.config["decoder"]["name"] != "structural":
            raise CrossnetError(
                "why: only decoder=structural, as in model=bridge on plain graphs, gives reasons"
            )
        return output.deliver(self._answerer(graph).answer(question), destination)

    def embed(
        self, graph: str | None = None, *, nodes: Nodes | None = None, out: str | Path | None = None
    ) -> pd.DataFrame:
        """A row for each node: its id, and its vector in columns v0, v1, …"""
        destination = self._destination(out, nodes)
        return output.deliver(self._answerer(graph).vectors(nodes), destination)

    def align(
        self,
        graphs: Sequence[str] | None = None,
        *,
        by: Literal["transduction", "vectors"] = "transduction",
        nodes: Nodes | None = None,
        top: int | None = None,
        out: str | Path | None = None,
    ) -> Anchors:
        """For each node of the first graph that has no anchor, its `top` (3) likeliest in the second.

        Args:
            by: transduction over the product of the run's graphs, or the vectors that it learned.
        """
        from crossnet.answers.anchors import find_anchors

        if by not in ("transduction", "vectors"):
            raise unknown("by", str(by), ("transduction", "vectors"))
        if self.kind == "bipartite":
            raise CrossnetError(
                "align is for aligned graphs; on bipartite data, predict ranks the missing links"
            )
        destination = self._destination(out, nodes)
        vectors = (lambda name: self._answerer(name).scorer.vectors) if by == "vectors" else None
        anchors = find_anchors(arrays.load_split(self._folder.split_file), graphs, vectors, nodes, top)
        output.deliver(anchors.table, destination)
        return anchors

    def evaluate(
        self,
        graph: str | None = None,
        *,
        pairs: Rows | None = None,
        columns: Columns = None,
        header: bool | None = None,
        filter: Literal["all", "train_valid", "train"] | None = None,
    ) -> dict[str, float]:
        """The metrics, computed afresh: on the held-out links, or on `pairs` that became links since.

        Args:
            filter: which known links are no rivals in a ranking; by default as in training.
        """
        from crossnet.config.binding import bind
        from crossnet.evaluation.exam import EvaluationSettings

        given = {"protocol": "paper"} | self.config["evaluation"] | ({"filter": filter} if filter else {})
        settings = bind(EvaluationSettings, given, "evaluation")()
        if self.kind == "bipartite":
            refuse("{} does not apply to the evaluation of bipartite data", graph=graph, filter=filter)
            return self._evaluate_cells(settings, pairs, columns, header)
        if pairs is None:
            return self._evaluate_held_out(settings, graph)
        return self._evaluate_later(settings, graph, self._answerer(graph).links(pairs, columns, header))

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
        self, settings: EvaluationSettings, graph: str | None, links: Links
    ) -> dict[str, float]:
        """The model that answers, on those of `links` that it did not train on."""
        from crossnet.evaluation.results import evaluate_part

        split = arrays.load_split(self._folder.split_file)
        name = self._graph_name(graph)
        split = split.with_all_links() if self._stages["predict"] == "refit" else split.with_borrowed_links()
        split = split.with_test_links(name, links)
        for note in split.notes:
            say(note)
        return evaluate_part({name: self._answerer(name).scorer}, split, "test", [name], settings)

    def _evaluate_cells(
        self, settings: EvaluationSettings, pairs: Rows | None, columns: Columns, header: bool | None
    ) -> dict[str, float]:
        """The fits to validation folds are not kept, so their metrics stand as training found them."""
        from crossnet.evaluation.cell_results import flat_metrics, tested
        from crossnet.runs.cell_arrays import load_cell_scorer, load_cells

        data, rounds = load_cells(self._folder.split_file)
        if pairs is not None:
            answerer, stage = self._answerer(None), self._stages["predict"]
            trained = rounds[stage].train if stage in rounds else data.cells
            fold = answerer.fold(trained, pairs, columns, header)
            return flat_metrics([tested(data, fold, answerer.scorer, settings)])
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
            stored = arrays.load_graph(self._folder.split_file, name)
            kind = LinkAnswerer if stored.relations is None else TripleAnswerer
            self._answerers[name] = kind(stored, self._scorer("predict", name))
        return self._answerers[name]

    def _destination(self, out: str | Path | None, *sources: object) -> Path | None:
        return output.destination(out, self.config, *sources)
