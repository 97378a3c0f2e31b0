"""A step never waits for its device.

The meta device holds no values, so whatever needs one on the host fails there, as it would wait on a GPU.
"""

from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from crossnet.training.optimizers import Adagrad

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
MODELS = [{"model": name} for name in ("bridge", "vgae", "m3", "m9", "m12", "m13")]
MODELS += [{"dataset": "demo_triples", "model": name} for name in ("bridge", "m12", "m13")]


class NothingFromTheHost(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs, result)) if isinstance(each, torch.Tensor)]
        assert not any(each.is_cpu and each.dim() for each in tensors), function
        return result


def stepper(fit, device):
    """Drawing the batch is a part of the step."""
    model = fit.model
    samplers = {name: model.sampler(name) for name in model.names}  # which are set up once, on the host
    for each in samplers.values():
        vars(each).update({key: it.to(device) for key, it in vars(each).items() if hasattr(it, "to")})
    model.sampler = samplers.get
    tensors = ("graphs", "anchors", "shown", "pairs")
    moved = {it: {name: each.to(device) for name, each in getattr(model.data, it).items()} for it in tensors}
    model.data, fit.plan = replace(model.data, **moved), replace(fit.plan, device=device)
    module, data = fit.phase(0)
    optimizer = module.configure_optimizers()

    def step():
        optimizer.zero_grad()
        loss = module.training_step(data.draw(0), 0)
        loss.backward()
        if isinstance(optimizer, Adagrad) or device.type != "meta":  # where torch has no fused Adam
            module.on_after_backward()
            optimizer.step()
        return loss

    return step


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_a_step_needs_no_value_on_the_host(fit_of, settings):
    step = stepper(fit_of(**settings), torch.device("meta"))
    with NothingFromTheHost():
        assert step().is_meta


@NO_GPU
@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_a_step_never_waits_for_the_gpu(fit_of, settings):
    step = stepper(fit_of(**settings), torch.device("cuda"))
    step()  # the first sets up the optimiser
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
