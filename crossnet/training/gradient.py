"""The learner for networks: one fit under Lightning, and a few more if some anchors are in doubt."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from torch.nn import Module

from crossnet.console import say
from crossnet.data.side_graphs import with_side_graphs
from crossnet.data.split import Split
from crossnet.errors import CrossnetError
from crossnet.models.model import LinkModel, LossSettings, Widths
from crossnet.models.sharing import Sharing
from crossnet.training.fit import Fit
from crossnet.training.learner import Fitted, Journal, Learner
from crossnet.training.memory import check_memory
from crossnet.training.plan import Plan
from crossnet.training.strategies import joint

SECOND_CHANCES = 3  # each costs a fit


class GradientLearner(Learner):
    def __init__(self, plan: Plan, split: Split) -> None:
        graphs = with_side_graphs(split)
        if graphs is not split and plan.recipe.regularizer and not graphs.alignments:
            raise CrossnetError("no side has a graph for the regularizer to align; set regularizer=none")
        if plan.batch.check_memory:
            check_memory(plan, graphs)
        self.plan, self.split = plan, split
        self._first = first = Fit(plan, split)
        self.headline, self.phases = first.phases[-1].watched, len(first.phases)
        self.most_steps = first.ends[-1]
        self.widths, self.borrows = first.model.widths, _borrows(first.model, self.headline)
        note = f"training in mini-batches of {plan.batch.links:,} links for each graph"
        self.notes = [note] if first.batching.sampled else []

    def fit(self, stage: str, journal: Journal) -> Fitted:
        fitted = self._with_useful_anchors(stage, journal)
        del self._first  # its weights can be gigabytes, and what follows needs the room
        return fitted

    def refit(self, split: Split, earlier: Fitted, stage: str, journal: Journal) -> Fitted:
        return Fit(self.plan, split, earlier).run(stage, journal)

    def control(self, fitted: Fitted) -> Learner | None:
        recipe, headline = self.plan.recipe, self.headline
        matched = fitted.entities is not None and any(fitted.entities.partners[name] for name in headline)
        if not (matched or self.borrows):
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


def _borrows(model: LinkModel, names: Collection[str]) -> bool:
    """Whether any of these graphs is drawn to another by a regularizer, or has weights in common with one."""
    anchors = [model.data.anchors[name] for name in model.regularizers]
    if any(each.left in names or each.right in names for each in anchors):
        return True
    if any(peers[1:] and set(peers) & set(names) for peers in model.rankers):
        return True
    # Matched nodes have rows of one table, which is shared even where none are matched.
    kinds: list[Mapping[str, Module]] = [model.encoders]
    kinds += [] if model.data.entities else [model.inputs, model.decoders]
    weights = {name: {it for parts in kinds for it in parts[name].parameters()} for name in model.names}
    return any(weights[name] & weights[other] for name in names for other in weights if other != name)
