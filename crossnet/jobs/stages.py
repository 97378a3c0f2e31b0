"""The stages of a job, whatever its data and its learner: fit, control, refit, evaluate and save."""

from collections.abc import Sequence
from statistics import median

from crossnet.data.split import Split
from crossnet.evaluation.evaluator import Metrics
from crossnet.evaluation.metrics import CONTROL
from crossnet.evaluation.results import averaged, evaluate, last_part
from crossnet.runs.curves import save_curves
from crossnet.runs.folder import RunFolder
from crossnet.runs.store import Store
from crossnet.training.learner import Fitted, Journal, Learner
from crossnet.training.plan import Plan


class Stages:
    """Each fit is a stage, by whose name its checkpoints, its curves and its scorers go.

    Attributes:
        folds: for each split, the stages whose scorers are for "valid", "test" and the CONTROL.
    """

    def __init__(self, plan: Plan, splits: Sequence[Split]) -> None:
        self.plan = plan
        self.splits = [each if plan.validates else each.with_borrowed_links() for each in splits]
        self.names = [f"fold{number}" for number, _ in enumerate(splits, 1)] if splits[1:] else ["train"]
        self.learner = _learner(plan, self.splits[0])
        self.notes = [*splits[0].notes, *self.learner.notes]
        self.fits: dict[str, Fitted] = {}
        self.folds: list[dict[str, str]] = []

    def fit(self, journal: Journal) -> str:
        """Every stage; returns the one that answers."""
        for stage, split in zip(self.names, self.splits, strict=True):
            if self.folds:
                self.learner = _learner(self.plan, split)
            self.folds.append(self._fit_fold(stage, journal))
        answering, tested = self.folds[-1]["test"], split.with_borrowed_links().graphs.values()
        if (self.plan.refit or self.splits[1:]) and any(len(it.train) < len(it.graph.links) for it in tested):
            answering, everything = "refit", split.with_all_links()
            self.fits[answering] = self.learner.refit(everything, self.fits[stage], answering, journal)
        return answering

    def run(self, folder: RunFolder, journal: Journal) -> Metrics:
        answering, headline = self.fit(journal), self.learner.headline
        fits, results = [self.fits[stage] for stage in self.names], []
        for fitted, split, stages in zip(fits, self.splits, self.folds, strict=True):
            scorers = {use: self.fits[stage].scorers for use, stage in stages.items()}
            measured = evaluate(scorers, split, headline, self.plan.evaluation)
            results.append((fitted.validation or {}) | measured)
        seconds = [each for fitted in fits for each in fitted.step_seconds]
        metrics = averaged(results) | fits[-1].figures
        metrics |= {"train/steps": len(seconds), "time/step_ms": 1000 * median(seconds)}

        store = Store(folder)
        store.save_splits(self.splits)
        for stage, fitted in self.fits.items():
            store.save_fit(stage, fitted.scorers, fitted.entities)
        save_curves(folder.path, fits[-1].curves)
        last = self.splits[-1].graphs
        graphs = [name for graph in fits[-1].scorers for name in last[graph].graph.sides or [graph]]
        chosen = {stage: it.chosen for stage, it in zip(self.names, fits, strict=True) if it.chosen}
        stages, dropped = self.folds[-1] | {"predict": answering}, fits[-1].dropped
        folder.finish(graphs, stages, headline, metrics, folds=self.folds, chosen=chosen, dropped=dropped)
        return metrics

    def _fit_fold(self, stage: str, journal: Journal) -> dict[str, str]:
        stages, settings = self._fit_for_both_parts(self.learner, stage, journal), self.plan.evaluation
        part = last_part(self.learner.split, self.learner.headline)
        wanted = settings.baselines and settings.control
        if part and wanted and (control := self.learner.control(self.fits[stage])):
            name = CONTROL if stage == "train" else f"{stage}_{CONTROL}"
            found = self._fit_for_both_parts(control, name, journal)
            stages[CONTROL] = found.get(part, found["test"])
        return stages

    def _fit_for_both_parts(self, learner: Learner, stage: str, journal: Journal) -> dict[str, str]:
        """Choose on validation links; then, for the test, fit again with any that were only borrowed."""
        self.fits[stage] = fitted = learner.fit(stage, journal)
        if fitted.validation is not None:
            return {"test": stage}
        if not any(each.whole_train for each in learner.split.graphs.values()):
            return {"valid": stage, "test": stage}
        whole = "whole_train" if stage == "train" else f"{stage}_whole"
        self.fits[whole] = learner.refit(learner.split.with_borrowed_links(), fitted, whole, journal)
        return {"valid": stage, "test": whole}


def _learner(plan: Plan, split: Split) -> Learner:
    """Imported only now, since a solver need not wait for Lightning."""
    if plan.method is not None:
        from crossnet.training.search import SearchLearner

        return SearchLearner(plan, split)
    from crossnet.training.gradient import GradientLearner

    return GradientLearner(plan, split)
