"""The work of a job on bipartite data: in each round, choose on validation folds, fit, and test."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import torch

from crossnet.data.batch import Batch
from crossnet.data.module import MultiGraphData
from crossnet.data.partite.as_graphs import as_graphs
from crossnet.data.partite.narrow import Narrowed
from crossnet.data.partite.split import Fold, Round
from crossnet.data.partite.study import LINKS, Cells, Partite
from crossnet.errors import CrossnetError
from crossnet.evaluation.cell_results import flat_metrics, tested, validated
from crossnet.evaluation.cells import VALID_CELLS, CellExam
from crossnet.models.scorer import Scorer, with_ones
from crossnet.product.problem import Problem
from crossnet.product.scorer import CellScorer
from crossnet.product.spectrum import Spectrum
from crossnet.product.tuning import Choice, Tuning, fit_choice
from crossnet.runs.cell_arrays import save_cell_scorer, save_cells
from crossnet.runs.curves import save_curves
from crossnet.runs.folder import RunFolder
from crossnet.training.cell_memory import check_solver_memory
from crossnet.training.fit import Fit, Outcome
from crossnet.training.memory import check_memory
from crossnet.training.module import CrossnetModule
from crossnet.training.plan import Plan
from crossnet.training.strategies import Phase
from crossnet.training.tracking import Tracker
from crossnet.training.trainer import Driver


class CellWork:
    def __init__(self, plan: Plan, data: Partite, rounds: list[Round]) -> None:
        _check_settings(plan, data)
        self.plan, self.data, self.rounds = plan, data, rounds
        self.notes = []
        if not plan.validates:
            self.rounds = [replace(each, valid=[]) for each in self.rounds]
        elif not self.rounds[0].valid:
            self.notes.append("no cells are held out for validation, so settings keep their starting values")
        self.stages = [f"fold{i + 1}" for i in range(len(self.rounds))] if self.rounds[1:] else ["train"]
        if plan.batch.check_memory and plan.method is None:
            check_memory(plan, as_graphs(data, self.rounds[0].train))
        elif plan.batch.check_memory:
            check_solver_memory(plan, *_as_solved(plan, data, self.rounds[0])[:2])
        self.learner = self._learner(self.rounds[0])

    def restore(self, folder: RunFolder) -> None:
        self.learner.driver.restore(self.stages[0], folder.checkpoints)

    def run(self, folder: RunFolder, tracker: Tracker) -> dict[str, float]:
        plan, data, known = self.plan, self.data, self.data.known()
        rounds = dict(zip(self.stages, self.rounds, strict=True))
        results, seconds, chosen = [], [], {}
        for stage, each in rounds.items():
            if each is not self.rounds[0]:
                self.learner = self._learner(each)
            valid = self.learner.choose(stage, folder.checkpoints, tracker)
            scorer = self.learner.fit(each.train, f"{stage}_whole", folder.checkpoints, tracker)
            save_cell_scorer(folder.scorer_file(stage), scorer)
            test = tested(data, each.test, scorer, plan.evaluation) if each.test else {}
            results.append(validated(valid) | test)
            seconds += self.learner.driver.module.progress.step_seconds
            chosen[stage] = self.learner.choice
        stages = {"valid": stage, "test": stage, "predict": stage}
        if (plan.refit or len(rounds) > 1) and len(known) > len(each.train):
            scorer = self.learner.fit(known, "refit", folder.checkpoints, tracker)
            save_cell_scorer(folder.scorer_file("refit"), scorer)
            stages["predict"] = "refit"
        metrics = flat_metrics(results)
        metrics |= {"train/steps": len(seconds), "time/step_ms": 1000 * median(seconds)}
        save_curves(folder.path, self.learner.driver.module.progress.curves)
        save_cells(folder.split_file, data, rounds)
        folder.finish([side.name for side in data.sides], stages, [LINKS], metrics, chosen=chosen)
        return metrics

    def _learner(self, each: Round) -> _Solver | _Network:
        return (_Network if self.plan.method is None else _Solver)(self.plan, self.data, each)


def _check_settings(plan: Plan, data: Partite) -> None:
    metric, solver = plan.stopping.metric, plan.method is not None
    if metric == "mrr" or (metric == "rmse" and data.cells.labels != "ratings"):
        advice = ", or give dataset.values=ratings" * (metric == "rmse" and data.cells.graded)
        raise CrossnetError(f"stopping.metric: these cells have no {metric}; use merit or map{advice}")
    # Presets of networks name a target by its place.
    if plan.target not in (None, LINKS) and (solver or isinstance(plan.target, str)):
        raise CrossnetError("target does not apply to bipartite data, whose links are always the target")
    if solver and "mixed" in str(plan.trainer.get("precision")):
        raise CrossnetError("trainer.precision: the solvers for bipartite data need 32")
    if not solver and plan.recipe.structural:
        raise CrossnetError("decoder=structural is for plain graphs; on bipartite data set decoder=dot")
    if plan.ranks.count > 1:
        raise CrossnetError("trainer.strategy=ddp is for graphs and triples; bipartite data takes one device")
    if plan.evaluation.filter != "all":
        raise CrossnetError("evaluation.filter does not apply to bipartite data")


def _as_solved(plan: Plan, data: Partite, each: Round) -> tuple[Partite, Round, list[np.ndarray]]:
    """The data and the round that a solver sees; and, if they are renumbered, the place of each vertex."""
    if plan.evaluation.protocol == "paper":
        return data, each, []
    narrowed = Narrowed(data, each.train)
    return narrowed.data, narrowed.round(each), narrowed.places


def _valid_exam(plan: Plan, data: Partite, fold: Fold) -> CellExam:
    return CellExam(data, fold, VALID_CELLS, plan.device, plan.evaluation.protocol)


class _Solver:
    """One of the methods of crossnet.product."""

    def __init__(self, plan: Plan, data: Partite, each: Round) -> None:
        assert plan.method is not None
        self.plan, self.method, self.data = plan, plan.method, data
        self.spectra: dict[bytes, Spectrum] = {}
        self.choice: Choice = []
        data, each, _ = _as_solved(plan, data, each)
        folds = [(self._problem(data, fold.train), _valid_exam(plan, data, fold)) for fold in each.valid]
        self.tuning = Tuning(self.method, self._problem(data, each.train), folds, plan.stopping.metric)
        limits = [self.tuning.most_steps, plan.trainer["max_steps"], plan.trainer["max_epochs"]]
        ends = [min(it for it in limits if it not in (None, -1))]
        phases = [Phase("search", (), ())]
        module = CrossnetModule(self.tuning, phases, ends, dict, plan.optimizer, plan.stopping, plan.seed)
        self.driver = Driver(plan, module, MultiGraphData(Batch({}, {})), None)

    def choose(self, stage: str, folder: Path, tracker: Tracker) -> list[dict[str, float]]:
        """Settle the settings, and return their metrics on each validation fold."""
        self.driver.run(stage, self.driver.restore(stage, folder), tracker)
        self.choice, metrics = self.tuning.choose()
        self.tuning.folds = []  # frees their graphs and labels
        return metrics

    def fit(self, cells: Cells, *_: object) -> CellScorer:
        data, each, places = _as_solved(self.plan, self.data, Round(cells, [], None))
        problem = self._problem(data, each.train)
        scorer = fit_choice(self.method, problem, self.choice)
        return replace(scorer, places=list(map(problem.tensor, places)) or None)

    def _problem(self, data: Partite, cells: Cells) -> Problem:
        return Problem(data, cells, self.plan.device, self.plan.seed, self.spectra)


class _Network:
    """A preset of the first paper. The links are one graph, to which each side's graph is anchored."""

    def __init__(self, plan: Plan, data: Partite, each: Round) -> None:
        stopping = replace(plan.stopping, metric="ap" if plan.stopping.metric == "ap" else "auc")
        self.plan, self.data = replace(plan, target=LINKS, stopping=stopping), data
        self.fold = next(iter(each.valid), None)
        self.train = self.fold.train if self.fold else each.train
        graphs = as_graphs(data, self.train, self.fold.held if self.fold else None)
        if plan.recipe.regularizer and not graphs.alignments:
            raise CrossnetError("no side has a graph for the regularizer to align; set regularizer=none")
        self.first = Fit(self.plan, graphs)
        self.driver = self.first.driver
        self.choice: Choice = []
        self.outcome: Outcome

    def choose(self, stage: str, folder: Path, tracker: Tracker) -> list[dict[str, float]]:
        self.outcome = self.first.run(stage, folder, tracker)
        self.choice = [{"steps": sum(self.outcome.lengths)}]
        if self.fold is None:
            return []
        field = self._scorer(self.outcome.scorers[LINKS], self.train).field
        return [_valid_exam(self.plan, self.data, self.fold).metrics(field)]

    def fit(self, cells: Cells, stage: str, folder: Path, tracker: Tracker) -> CellScorer:
        outcome = self.outcome
        if len(cells) > len(self.train):
            outcome = Fit(self.plan, as_graphs(self.data, cells), outcome).run(stage, folder, tracker)
        return self._scorer(outcome.scorers[LINKS], cells)

    def _scorer(self, scorer: Scorer, cells: Cells) -> CellScorer:
        """Logits or, for ratings, the straight line from logits that fits the training cells best."""
        left, right = with_ones(scorer.vectors).split(list(cells.shape))
        slope, offset = 1.0, float(scorer.offset)
        if cells.value is not None and cells.labels == "ratings":
            logits = torch.tensor(scorer.pairs(cells.index + [0, cells.shape[0]]) - offset)  # noqa: RUF005
            line = torch.linalg.lstsq(with_ones(logits[:, None]), torch.tensor(cells.value)[:, None])
            slope, offset = line.solution.flatten().tolist()
        left = torch.cat([slope * left[:, :-1], offset * left[:, -1:]], dim=1)
        return CellScorer(list(scorer.evidence.split(list(cells.shape))), factors=[left, right])
