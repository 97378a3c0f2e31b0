from types import SimpleNamespace

import pytest
import torch

from crossnet.alignment.aligners import AS_GIVEN
from crossnet.config.compose import compose
from crossnet.data.core import training_core
from crossnet.models.model import LinkModel
from crossnet.training.batches import Batching, Drawer
from crossnet.training.plan import Plan
from crossnet.training.preparation import training_data


@pytest.fixture(scope="session")
def build():
    """An untrained model, with `draw` for a batch of some graphs and `losses` for the terms on one."""

    def model_of(split, anchored=None, **settings):
        torch.manual_seed(0)
        plan = Plan.of(compose({"trainer.accelerator": "cpu", **settings}))
        core = training_core(split, plan.recipe.trains_newcomers if anchored is None else anchored)
        model = LinkModel(training_data(core, plan.recipe, AS_GIVEN, plan.device), plan.recipe)
        triples = any(each.graph.relations is not None for each in core.graphs.values())
        batching = Batching(plan.batch, [len(each.train) for each in core.graphs.values()], triples, False)

        def draw(trained, frozen=(), step=0):
            return Drawer(model, batching, list(trained), frozen)(step)

        def losses(trained, frozen=None, step=0):
            return model.losses(draw(trained, frozen or (), step), frozen or {})

        return model, SimpleNamespace(draw=draw, losses=losses, per_epoch=batching.steps_per_epoch)

    return model_of
