"""Timing training steps in turns, so that contenders share whatever else the machine is doing."""

import time
from itertools import count
from statistics import median

import torch
from common import markdown

import benchmarks.torchscript  # noqa: F401
from crossnet.config.compose import compose
from crossnet.data.split import split_study
from crossnet.jobs.source import read_study
from crossnet.training.fit import Fit
from crossnet.training.plan import Plan

TURN_STEPS, TURN_MS = 10, 3000  # a turn ends at whichever comes first


def fit_of(settings, device):
    config = compose(settings | {"trainer.accelerator": device})
    plan = Plan.of(config)
    fit = Fit(plan, split_study(read_study(config), plan.split))
    fit.model.to(plan.device)
    return fit


def stepper(loss, optimizer):
    def step():
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def our_loss(fit):
    """The module, and a function that draws the next batch and gives its loss."""
    (module, data), turns = fit.phase(0), count()
    return module, lambda: fit.model.losses(data.draw(next(turns)), {})["total"]


def our_step(fit):
    module, loss = our_loss(fit)
    optimizer = module.configure_optimizers()

    def step():
        optimizer.zero_grad()
        loss().backward()
        module.on_after_backward()
        optimizer.step()

    return step


def turn(step, device):
    times = []
    while len(times) < TURN_STEPS and sum(times) < TURN_MS:
        start = time.perf_counter()
        step()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return times


def median_times(steps, rounds, device):
    """Milliseconds per step. An extra first round warms up."""
    _, *timed = [{name: turn(step, device) for name, step in steps.items()} for _ in range(rounds + 1)]
    return {name: median(ms for each in timed for ms in each[name]) for name in steps}


def compare(contenders, arguments):
    rows = []
    for dataset in arguments.datasets:
        times = median_times(contenders(dataset, arguments.device), arguments.rounds, arguments.device)
        rows += [[dataset, name, f"{ms:.1f}", f"{ms / times['crossnet']:.2f}x"] for name, ms in times.items()]
    print(markdown(["Data", "Contender", "ms per step", "Against crossnet"], rows))
