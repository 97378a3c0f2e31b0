"""The learner for networks: one fit under Lightning, and a few more if some anchors are in doubt."""

import gc
from collections.abc import Collection
from dataclasses import replace

from crossnet.console import say
from crossnet.data.side_graphs import with_side_graphs
from crossnet.data.split import Split
from crossnet.models.model import LossSettings, Widths
from crossnet.models.sharing import Sharing
from crossnet.training.fit import Fit
from crossnet.training.learner import Fitted, Journal, Learner
from crossnet.training.memory import check_memory
from crossnet.training.plan import Plan
from crossnet.training.strategies import joint

SECOND_CHANCES = 3  # each costs a fit


class GradientLearner(Learner):
    def __init__(self, plan: Plan, split: Split) -> None:
        if plan.batch.check_memory:
            check_memory(plan, with_side_graphs(split))
        self.plan, self.split, self._first = plan, split, Fit(plan, split)
        self.headline, self.most_steps = self._first.phases[-1].watched, self._first.ends[-1]
        self.widths, self.sampled = self._first.model.widths, self._first.batching.sampled
        self.notes = [f"training in mini-batches of {plan.batch.links:,} links for each graph"] * self.sampled

    def check(self, stage: str, journal: Journal) -> None:
        self._first.check(stage, journal)

    def fit(self, stage: str, journal: Journal) -> Fitted:
        fitted = self._with_useful_anchors(stage, journal)
        # The weights and the optimiser's state can be gigabytes, and what follows needs the room.
        del self._first
        if self.sampled:
            gc.collect()
        return fitted

    def refit(self, split: Split, earlier: Fitted, stage: str, journal: Journal) -> Fitted:
        return Fit(self.plan, split, earlier).run(stage, journal)

    def control(self, fitted: Fitted) -> Learner | None:
        recipe, headline = self.plan.recipe, self.headline
        if fitted.entities is None:
            borrows = type(recipe.sharing) is not Sharing and len(self.widths) > 1
        else:
            borrows = any(fitted.entities.partners[name] for name in headline)
        if not (borrows or recipe.regularizer):
            return None
        widths = Widths(recipe.widths.width, {name: self.widths[name] for name in headline})
        recipe = replace(recipe, widths=widths, sharing=Sharing(), regularizer=None, loss=LossSettings())
        plan = replace(self.plan, recipe=recipe, strategy=joint, target=None if headline[1:] else headline[0])
        return GradientLearner(plan, self.split.alone(headline))

    def _with_useful_anchors(self, stage: str, journal: Journal) -> Fitted:
        """The first fit, unless validation is clearly better without the alignments that are in doubt.

        They are dropped together, as one harmful alignment can hide another. A few then get a second chance.
        """
        first = self._first
        best, doubtful = first.run(stage, journal), first.doubtful

        def without(dropped: Collection[str], name: str) -> Fitted:
            fit = Fit(self.plan, self.split, use=replace(first.use, dropped=frozenset(dropped)))
            return fit.run(name if stage == "train" else f"{stage}_{name}", journal)

        if doubtful and first.clearly_prefers(fitted := without(doubtful, "without_anchors"), best):
            best = fitted
            for number, name in enumerate(sorted(doubtful) if len(doubtful) <= SECOND_CHANCES else (), 1):
                if rest := set(best.dropped) - {name}:
                    fitted = without(rest, f"with_anchors{number}")
                    best = best if first.clearly_prefers(best, fitted) else fitted
        for name in () if self.plan.ranks.rank else sorted(doubtful):
            verdict = "left out, as validation is clearly better without" if name in best.dropped else "kept"
            say(f"{name}: few links recur across these anchors; {verdict}")
        return best
