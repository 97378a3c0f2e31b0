"""The learner for the solvers: a search on validation folds, and then one fit to all training links."""

import math
import time
from dataclasses import replace

from crossnet.data.split import GraphSplit, HeldOut, Split
from crossnet.data.splitters import splitter
from crossnet.data.study import TABLE
from crossnet.errors import CrossnetError
from crossnet.evaluation.evaluator import prefixed
from crossnet.evaluation.results import averaged
from crossnet.evaluation.tables import TableEvaluator
from crossnet.solvers.axes import Axes
from crossnet.solvers.memory import check_solver_memory
from crossnet.solvers.problem import Problem
from crossnet.solvers.spectrum import Spectrum
from crossnet.solvers.tuning import Choice, Tuning, fit_choice
from crossnet.training.learner import Fitted, Journal, Learner, check_stopping_metric, progress_bar, show_best
from crossnet.training.plan import Plan

STEADY_LINKS = 1000  # validation takes folds until they hold this many links
FOLD_ENTRIES = 15_000_000  # or until their matrices have this many entries in all
MOST_FOLDS = 10


class SearchLearner(Learner):
    """Each trial counts as a step towards `trainer.max_steps`, in W&B and in checkpoints."""

    def __init__(self, plan: Plan, split: Split) -> None:
        assert plan.method is not None
        self.plan, self.method, self.split, self.headline = plan, plan.method, split, (TABLE,)
        self.spectra: dict[bytes, Spectrum] = {}
        whole = self._problem(split.with_borrowed_links())
        folds = _validation_folds(plan, split, whole.size)
        evaluators = [TableEvaluator(fold, TABLE, "valid", plan.evaluation) for fold in folds]
        for evaluator in evaluators[:1]:
            check_stopping_metric(plan.stopping.metric, evaluator)
        note = "no links are held out for validation, so settings keep their starting values"
        self.notes = [] if folds else [note]
        if plan.batch.check_memory:
            test = [held.links for part, held in split.graphs[TABLE].held_out.items() if part == "test"]
            check_solver_memory(self.method, whole, [each.held_out.links for each in evaluators], test)
        problems = (Problem(whole.axes, it.train, plan.device, plan.seed, self.spectra) for it in evaluators)
        validations = list(zip(problems, evaluators, strict=True))
        self.tuning = Tuning(self.method, whole, validations, plan.stopping.metric)
        self.most_steps = min(self.tuning.most_trials, plan.step_limit(1) or self.tuning.most_trials)

    def fit(self, stage: str, journal: Journal) -> Fitted:
        tuning, name = self.tuning, f"valid/overall/{self.plan.stopping.metric}"
        done = self._search(stage, journal, name)
        choice, folds = tuning.choose()
        tuning.folds = []  # frees their graphs and labels
        metrics = averaged(folds, spread=False)
        return replace(
            self._fitted(self.split.with_borrowed_links(), choice),
            step_seconds=[seconds for _, seconds in done],
            curves={name: [(step, merit) for step, (merit, _) in enumerate(done, 1)]},
            validation=prefixed(f"valid/{TABLE}/", metrics) | prefixed("valid/overall/", metrics),
            chosen=choice,
        )

    def refit(self, split: Split, earlier: Fitted, stage: str, journal: Journal) -> Fitted:
        return self._fitted(split, earlier.choice)

    def control(self, fitted: Fitted) -> Learner | None:
        if not (self.method.uses_graphs and self.split.graphs[TABLE].graph.side_links):
            return None
        plan = replace(self.plan, method=self.method.without_graphs())
        return SearchLearner(plan, self.split.alone(self.headline))

    def _search(self, stage: str, journal: Journal, logged_as: str) -> list[tuple[float, float]]:
        """The merit and the seconds of each trial, going on from those in the checkpoint."""
        plan, tuning, (checkpoints,), done = self.plan, self.tuning, journal.checkpoints(stage), []
        if state := checkpoints.load_newest():
            tuning.merits, done = [dict(each) for each in state["merits"]], state["trials"]
        trials, label = tuning.trials(), "search" if stage == "train" else stage
        with progress_bar(plan, label, len(done), self.most_steps, "trial") as bar:
            # However short the time is, there must be one setting to choose.
            while not done or (len(done) < self.most_steps and sum(it for _, it in done) < plan.most_seconds):
                began = time.perf_counter()
                if (merit := next(trials, None)) is None:
                    break
                done.append((merit, time.perf_counter() - began))
                state = {"merits": [list(each.items()) for each in tuning.merits], "trials": done}
                checkpoints.save(state, checkpoints.path(len(done)))
                journal.log(stage, len(done), {logged_as: merit})
                show_best(bar, plan.stopping.metric, max(done)[0])
                bar.update()
        return done

    def _fitted(self, split: Split, choice: Choice) -> Fitted:
        if not (scorer := fit_choice(self.method, self._problem(split), choice)).finite:
            raise CrossnetError("the solver diverged; raise method.penalty")
        return Fitted({TABLE: scorer}, choice)

    def _problem(self, split: Split) -> Problem:
        table, plan = split.graphs[TABLE], self.plan
        axes = Axes.of(table.graph, table.train, narrow=plan.evaluation.protocol == "strict")
        return Problem(axes, table.train, plan.device, plan.seed, self.spectra)


def _validation_folds(plan: Plan, split: Split, entries: int) -> list[Split]:
    """The user's own validation links, or the latest; or else as many folds as give a steady figure."""
    table, share = split.graphs[TABLE], plan.split.valid
    if (valid := table.held_out.get("valid")) is None or not plan.validates:
        return []
    if valid.by in ("given", "time"):
        if not valid.links.are_positive(table.train).any():
            raise CrossnetError("no row of valid counts as a link, so it can choose no settings")
        return [split]
    train = split.with_borrowed_links().graphs[TABLE].train
    needed = math.ceil(STEADY_LINKS / max(1, share * train.are_positive(train).sum()))
    count = max(1, min(needed, int(1 / share), MOST_FOLDS, FOLD_ENTRIES // entries))
    graph = replace(table.graph, links=table.known("valid"))
    return [
        Split({TABLE: GraphSplit(graph, fold.shown, {"valid": HeldOut.of(fold, valid.by)})}, [])
        for fold in splitter(valid.by, [share] * count).folds(train, plan.split.random("validation folds"))
        if fold.shown and all(part.are_positive(fold.shown).any() for part in (fold.shown, fold.hidden))
    ]
