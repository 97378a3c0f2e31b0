"""What a job does in its locked folder: check, train, and replace an earlier model only by one as good."""

from contextlib import AbstractContextManager
from typing import Any

from crossnet.console import say
from crossnet.data.study import Study
from crossnet.errors import CrossnetError
from crossnet.jobs.source import Source, read_study
from crossnet.jobs.stages import Stages
from crossnet.jobs.tracking import Tracker, track
from crossnet.runs.folder import RunFolder
from crossnet.runs.merit import merit
from crossnet.training.devices import device_name, unused_card
from crossnet.training.learner import Journal
from crossnet.training.plan import Plan


def read(config: dict[str, Any], study: Study | None) -> Source:
    return Source(study or read_study(config))


def train_alone(config: dict[str, Any], study: Study | None, folder: RunFolder) -> None:
    """A job that is no part of a sweep."""
    train(Plan.of(config), config, read(config, study), folder, track(config, folder.path))


def assist(config: dict[str, Any], study: Study | None, folder: RunFolder) -> None:
    """Under torchrun, take a part in the fits. The first process checks, evaluates and writes."""
    plan = Plan.of(config)
    Stages(plan, read(config, study).splits(plan.split)).fit(_journal(folder, Tracker()))


def train(
    plan: Plan,
    config: dict[str, Any],
    source: Source,
    folder: RunFolder,
    tracking: AbstractContextManager[Tracker],
) -> None:
    """`tracking` starts only once the job is accepted, so a mistake leaves nothing."""
    if (kind := source.study.kind) != config["kind"]:
        raise CrossnetError(f"dataset: its YAML file must pick `override /kind: {kind}`, as its data is so")
    workplace = folder.workplace()
    for each in (folder, workplace):
        each.check_data(source.data)
    study, stages = source.study, Stages(plan, source.splits(plan.split))
    stages.learner.check(stages.names[0], _journal(folder, Tracker()))
    if earlier := _earlier_metrics(folder):
        _check_extension(folder, config, stages.learner.most_steps, earlier)
    with tracking as tracker:
        for note in (notes := [*study.notes, *stages.notes]):
            say(note)
        if workplace is not folder and not folder.continuable and not workplace.begun:
            reason = "is of format 1, whose checkpoints cannot be continued"
            reason = reason if folder.outdated else "has no checkpoints"
            say(f"{folder.path} {reason}, so training starts again from its config")
        say(f"Training on {(device := device_name(plan.device))}")
        if plan.device.type == "cpu" and plan.trainer["accelerator"] == "auto" and (hint := unused_card()):
            say(hint)
        workplace.begin(config, source.data, study.name, notes, device)
        metrics = stages.run(workplace, _journal(folder, tracker))
        tracker.summarise(metrics)
        if earlier and (fault := _how_worse(folder, config, earlier, metrics)):
            workplace.discard()
            say(f"The earlier model is kept, with its settings: the new one {fault}")
            return
        if workplace is not folder:
            folder.adopt(workplace)
        tracker.save_model(folder)


def _journal(folder: RunFolder, tracker: Tracker) -> Journal:
    workplace = folder.workplace()
    inherited = folder.checkpoints if workplace is not folder and folder.continuable else None
    return Journal(workplace.checkpoints, inherited, tracker.log, folder.resume_command())


def _earlier_metrics(folder: RunFolder) -> dict[str, float]:
    """Those of a finished model that is worth keeping: one that still answers."""
    if not folder.finished:
        return {}
    predicting = folder.scorer_file(folder.manifest()["stages"]["predict"])
    needed = {predicting, folder.split_file, folder.file("metrics.json")}
    return folder.metrics() if needed.isdisjoint(folder.damaged()) else {}


def _check_extension(folder: RunFolder, config: dict[str, Any], most: int, earlier: dict[str, float]) -> None:
    before = folder.config()
    taken = int(earlier["train/steps"]) // (config["split"].get("folds") or 1)
    for key in ("max_steps", "max_epochs"):
        if most < taken and config["trainer"][key] != before["trainer"][key]:
            raise CrossnetError(f"trainer.{key}: this run has taken {taken} steps already")
    if not folder.continuable and (changed := _other_validation(before, config)):
        raise CrossnetError(
            f"evaluation.{changed[0]}: this run would be trained again from the start, and the two models "
            "could not be compared; leave the setting as it was, or train into a new folder"
        )


def _how_worse(
    folder: RunFolder, config: dict[str, Any], earlier: dict[str, float], metrics: dict[str, float]
) -> str | None:
    metric, steps = config["stopping"]["metric"], (metrics["train/steps"], earlier["train/steps"])
    if folder.continuable and steps[0] == steps[1]:  # the same weights, whatever a GPU's rounding says
        return None
    new, old = merit(metrics, metric), merit(earlier, metric)
    if new is None or old is None or _other_validation(folder.config(), config):
        return "took {} steps, against {}".format(*steps) if steps[0] < steps[1] else None
    return f"has validation {metric} {abs(new):.4f}, against {abs(old):.4f}" if new < old else None


def _other_validation(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """The changed settings of evaluation that a validation figure depends on."""
    changed = [key for key, value in now["evaluation"].items() if value != before["evaluation"].get(key)]
    return [key for key in changed if key not in ("baselines", "control", "ranked_links")]
