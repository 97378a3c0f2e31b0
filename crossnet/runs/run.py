"""A finished run, opened for questions.

What only some verbs need is imported inside them, so that `predict` starts quickly.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from crossnet.answers import output
from crossnet.answers.answerer import Answerer
from crossnet.answers.guests import Host, Lender
from crossnet.answers.questions import Nodes, Question, Rows, refuse
from crossnet.answers.reading import Columns
from crossnet.console import say
from crossnet.data.study import TABLE
from crossnet.errors import CrossnetError, unknown
from crossnet.runs.folder import RunFolder
from crossnet.runs.store import Store

if TYPE_CHECKING:
    from torch import Tensor

    from crossnet.alignment.entities import Entities
    from crossnet.answers.anchors import Anchors
    from crossnet.data.links import Links
    from crossnet.data.study import Graph
    from crossnet.evaluation.evaluator import EvaluationSettings
    from crossnet.scoring.scorer import Scorer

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
        self._store, self._answerers = Store(self._folder), dict[str | None, Answerer]()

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
        """For each fit of a solver, the settings that validation chose, and their shares."""
        return dict(self._manifest["chosen"])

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
        return list(self._manifest["dropped"])

    @property
    def guesses(self) -> int:
        """How many anchors the model that answers has inferred."""
        return self._entities.guesses if self._entities else 0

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

    def meaning(self, graph: str | None = None) -> str | None:
        """What the `probability` in an answer is; None if the model gives none."""
        return self._answerer(graph).scorer.meaning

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
        repeats: bool = False,
        out: str | Path | None = None,
        overwrite: bool = False,
    ) -> pd.DataFrame:
        """The `top` (10) likeliest new links of `node`, `nodes` or every node; or the scores of `pairs`.

        A knowledge graph takes two of `head`, `relation` and `tail`, or a table of such `queries`, and its
        `pairs` are triples. On bipartite data, `graph` is the side that the nodes are on, and `queries`
        name a node on every side but one.

        Args:
            candidates, exclude: the only nodes to suggest, and nodes never to suggest.
            columns, header: for a table with other headings, or with none.
            why: add the facts that speak for each pair.
            repeats: rank the known links by their chance of being seen again, in place of new ones.
            out: a .csv, .tsv or .parquet file to write the answer to as well.
            overwrite: replace `out` even if it is not an earlier answer, or was edited since.
        """
        destination = output.destination(out, overwrite)
        triple = {"head": head, "relation": relation, "tail": tail}
        asked = Question(
            node, nodes, candidates, exclude, triple, queries, top, pairs, columns, header, why, repeats
        )
        answerer = self._answerer(graph)
        return output.deliver(answerer.answer(asked), destination, (it.ids for it in answerer.sets))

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
        return output.deliver(answerer.vectors(nodes), destination, (it.ids for it in answerer.sets))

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
        destination = output.destination(out, overwrite)
        split = self._store.splits()[-1]
        if by != "inferred":
            anchors = find_anchors(split, graphs, self._vectors if by == "vectors" else None, nodes, top)
        elif self._entities is None:
            raise CrossnetError("by=inferred: this run records no guesses; train it again with model=bridge")
        else:
            refuse("by=inferred lists every guess, so leave {} out", nodes=nodes, top=top)
            anchors = inferred_anchors(split, graphs, self._entities)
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
            filter: which known links are no negatives in a ranking; by default as in training.
            protocol: whether nodes without a training link are set apart; likewise.
        """
        from crossnet.evaluation.evaluator import EvaluationSettings

        if self.kind == "bipartite":
            refuse("{} does not apply to the evaluation of bipartite data", graph=graph, filter=filter)
        config, given = self.config, {"filter": filter, "protocol": protocol}
        config["evaluation"] |= {key: value for key, value in given.items() if value}
        settings = EvaluationSettings.of(config)
        if pairs is None:
            return self._evaluate_held_out(settings, graph)
        links, non_links = self._answerer(graph).links(pairs, columns, header)
        return self._evaluate_later(settings, self._graph_name(graph), links, non_links)

    def _evaluate_held_out(self, settings: EvaluationSettings, graph: str | None) -> dict[str, float]:
        from crossnet.evaluation.metrics import CONTROL
        from crossnet.evaluation.results import averaged, evaluate

        names = self._scored if graph is None else [self._graph_name(graph)]
        headline, results = self.headline if graph is None else names, []
        for split, stages in zip(self._store.splits(), self._manifest["folds"], strict=True):
            scorers = {}
            for use, stage in stages.items():
                fitted = [name for name in names if use != CONTROL or name in self.headline]
                scorers[use] = {name: self._store.scorer(stage, name) for name in fitted}
            results.append(evaluate(scorers, split, headline, settings))
        # A search keeps no fit to its validation folds, so their metrics stand as it found them.
        stored = {} if "valid" in stages else self.metrics
        kept = {key: value for key, value in stored.items() if key.startswith("valid/")}
        return kept | averaged(results)

    def _evaluate_later(
        self, settings: EvaluationSettings, name: str, links: Links, non_links: Links
    ) -> dict[str, float]:
        """The model that answers, on those of `links` that it did not train on."""
        from crossnet.evaluation.results import evaluate_part

        *others, split = self._store.splits()
        refitted = self._stages["predict"] == "refit"
        if refitted and not others and not links.without(split.graphs[name].graph.links):
            say(BEFORE_REFIT)
            refitted = False
        split = split.with_all_links() if refitted else split.with_borrowed_links()
        split = split.with_test_links(name, links, non_links)
        for note in split.notes:
            say(note)
        scorer = self._store.scorer(self._stages["predict" if refitted else "test"], name)
        return evaluate_part({name: scorer}, split, "test", [name], settings)

    @property
    def _scored(self) -> list[str]:
        """The graphs that have scorers. The sides of a table are one."""
        return [TABLE] if self.kind == "bipartite" else self.graphs

    def _graph_name(self, graph: str | None) -> str:
        if graph is None and len(self.headline) > 1:
            raise CrossnetError(f"graph: this run has several graphs; choose from: {', '.join(self.graphs)}")
        if graph is None or graph in self.graphs:
            return graph or self.headline[0]
        if f"{graph}: nodes" not in self._manifest["data"]:
            raise unknown("graph", str(graph), self.graphs)
        raise CrossnetError(f"graph: {graph} was only pretrained on; this run answers for {self.graphs[0]}")

    def _answerer(self, graph: str | None) -> Answerer:
        """Args: graph, one of `graphs`."""
        name, side = (TABLE, graph) if self.kind == "bipartite" else (self._graph_name(graph), None)
        if (key := side or name) not in self._answerers:
            stored, scorer = self._load(name)
            self._answerers[key] = Answerer(stored, scorer, side, self._host(stored, scorer))
        return self._answerers[key]

    def _vectors(self, graph: str) -> Tensor:
        return self._answerer(graph).scorer.embed(0, slice(None))

    def _load(self, name: str) -> tuple[Graph, Scorer]:
        return self._store.graph(name), self._store.scorer(self._stages["predict"], name)

    def _host(self, graph: Graph, scorer: Scorer) -> Host | None:
        """Where the model learns across anchors, the other graphs' nodes can be asked about too."""
        config, others = self.config, [name for name in self._scored if name != graph.name]
        if not others or (config["sharing"]["name"] != "anchors" and config["regularizer"]["name"] == "none"):
            return None
        alignments = [it for it in self._store.alignments() if it.name not in self.dropped]
        lenders = [Lender(name, graph.name, alignments, self._entities, self._load) for name in others]
        return Host(graph, scorer, [each for each in lenders if len(each.anchors)])

    @cached_property
    def _entities(self) -> Entities | None:
        return self._store.entities(self._stages["predict"])
