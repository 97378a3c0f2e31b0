"""The work of a job on graphs or triples: split, fit, refit, evaluate and save."""

import gc
from collections.abc import Collection
from dataclasses import replace
from statistics import median

from crossnet.console import say
from crossnet.data.split import Split
from crossnet.errors import CrossnetError
from crossnet.evaluation.results import evaluate, last_part
from crossnet.models.matching import Ties
from crossnet.models.sharing import Sharing
from crossnet.models.task import LossSettings, Widths
from crossnet.runs.arrays import save_scorers, save_split
from crossnet.runs.curves import save_curves
from crossnet.runs.folder import RunFolder
from crossnet.training.fit import Fit, Outcome
from crossnet.training.memory import check_memory
from crossnet.training.plan import Plan
from crossnet.training.strategies import joint
from crossnet.training.tracking import Tracker

SECOND_CHANCES = 3  # each costs a fit


class LinkWork:
    def __init__(self, plan: Plan, split: Split) -> None:
        self.plan, self.split = plan, split
        if not plan.validates:
            self.split = self.split.with_borrowed_links()
        if plan.batch.check_memory:
            check_memory(plan, self.split)
        self.fit = Fit(plan, self.split)
        self.notes = [*self.split.notes, *self.fit.notes]

    def restore(self, folder: RunFolder) -> None:
        self.fit.restore("train", folder.checkpoints)

    def fit_all(self, folder: RunFolder, tracker: Tracker) -> tuple[dict[str, Outcome], dict[str, str]]:
        """Choose the steps on validation links; then fit again with any links that this held back."""
        plan, split = self.plan, self.split
        fits = {"train": self._validated(folder, tracker)}
        stages = {"valid": "train", "test": "train", "predict": "train"}

        def refit(stage: str, links: Split) -> None:
            fits[stage] = Fit(plan, links, fits["train"]).run(stage, folder.checkpoints, tracker)
            stages["predict"] = stage

        tested = split.with_borrowed_links()
        if any(graph.whole_train for graph in split.graphs.values()):
            refit("whole_train", tested)
            stages["test"] = "whole_train"
        if plan.refit and any(len(each.train) < len(each.graph.links) for each in tested.graphs.values()):
            refit("refit", split.with_all_links())
        if control := self._control(folder, tracker, fits["train"].ties):
            fits["single"], stages["single"] = control, "single"
        return fits, stages

    def _validated(self, folder: RunFolder, tracker: Tracker) -> Outcome:
        """The first fit, unless validation is clearly better without the alignments that are in doubt.

        They are dropped together, as one harmful alignment can hide another. A few then get a second chance.
        """
        first = self.fit
        best = first.run("train", folder.checkpoints, tracker)
        if not first.doubtful:
            return best

        def without(dropped: frozenset[str], stage: str) -> tuple[Fit, Outcome]:
            fit = Fit(self.plan, self.split, use=replace(first.use, dropped=dropped))
            return fit, fit.run(stage, folder.checkpoints, tracker)

        fit, outcome = without(first.doubtful, "without_anchors")
        if first.clearly_prefers(outcome, best):
            self.fit, best = fit, outcome
            for number, name in enumerate(
                sorted(first.doubtful) if len(first.doubtful) <= SECOND_CHANCES else ()
            ):
                if rest := best.use.dropped - {name}:
                    fit, outcome = without(rest, f"with_anchors{number + 1}")
                    if not first.clearly_prefers(best, outcome):
                        self.fit, best = fit, outcome
        for name in () if self.plan.ranks.rank else sorted(first.doubtful):
            verdict = (
                "left out, as validation is clearly better without" if name in best.use.dropped else "kept"
            )
            say(f"{name}: few links recur across these anchors; {verdict}")
        return best

    def run(self, folder: RunFolder, tracker: Tracker) -> dict[str, float]:
        plan, split = self.plan, self.split
        fits, stages = self.fit_all(folder, tracker)
        outcome, scorers = fits["train"], {stage: each.scorers for stage, each in fits.items()}
        for each in scorers[stages["predict"]].values():
            if not each.vectors.isfinite().all():
                raise CrossnetError("training diverged; lower optimizer.lr and optimizer.table_lr")
        headline, control = self.fit.phases[-1].watched, scorers.get("single")
        save_curves(folder.path, self.fit.module.progress.curves)
        # The weights and the optimiser's state are gigabytes on a large graph, and evaluation needs the room.
        del self.fit
        if plan.sampled(split):
            gc.collect()
        metrics = evaluate(
            scorers["train"], scorers[stages["test"]], split, headline, plan.evaluation, control
        ) | {
            "train/steps": outcome.steps,
            "train/best_step": sum(outcome.lengths),
            "time/step_ms": 1000 * median(outcome.step_seconds),
        }
        save_split(folder.split_file, split)
        for stage, fit in fits.items():
            save_scorers(folder.scorer_file(stage), fit.scorers, fit.ties)
        folder.finish(list(scorers["train"]), stages, headline, metrics, dropped=sorted(outcome.use.dropped))
        return metrics

    def _control(self, folder: RunFolder, tracker: Tracker, ties: Ties | None) -> Outcome | None:
        """The same model without transfer, where it is wanted as a baseline."""
        plan, headline = self.plan, self.fit.phases[-1].watched
        wanted = plan.evaluation.baselines and plan.evaluation.control and plan.recipe.structural
        wanted = wanted and self.fit.data.batch.sampling is None  # it would double a long job
        part = last_part(self.split, self.split.graphs)
        if not (wanted and part and ties and any(ties.partners[name] for name in headline)):
            return None
        plan = _without_transfer(plan, headline)
        split = _alone(self.split, headline)
        outcome = Fit(plan, split).run("single", folder.checkpoints, tracker)
        if part == "test" and any(graph.whole_train for graph in split.graphs.values()):
            tested = _alone(self.split.with_borrowed_links(), headline)
            outcome = Fit(plan, tested, outcome).run("single_whole", folder.checkpoints, tracker)
        return outcome


def _without_transfer(plan: Plan, graphs: Collection[str]) -> Plan:
    # Tied graphs have one width, and settings for each graph may name some that the control lacks.
    given = plan.recipe.widths.widths or [plan.recipe.widths.width]
    widths = Widths(next(iter(given.values() if isinstance(given, dict) else given)))
    recipe = replace(plan.recipe, widths=widths, sharing=Sharing(), regularizer=None, loss=LossSettings())
    target = next(iter(graphs)) if len(graphs) == 1 else None
    return replace(plan, recipe=recipe, strategy=joint, target=target)


def _alone(split: Split, graphs: Collection[str]) -> Split:
    return replace(split, graphs={name: split.graphs[name] for name in graphs}, alignments=[])
