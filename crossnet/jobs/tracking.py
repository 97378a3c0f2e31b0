"""One W&B run per job. Only the config and metrics are sent, and no fault of W&B's stops the job."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from crossnet.config.binding import bind
from crossnet.config.keys import GROUPS, PATH
from crossnet.config.label import model_label
from crossnet.console import say
from crossnet.environment import default_variable
from crossnet.errors import CrossnetError
from crossnet.evaluation.metrics import BY_RELATION
from crossnet.files import without_folders
from crossnet.runs.folder import RunFolder

START_SECONDS, FINISH_SECONDS = 10, 30
LONGEST_TAG = 64
PRIVATE_AND_QUIET: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "host": "crossnet",
    "program": "crossnet",
    "save_code": False,
    "silent": True,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    # Its links point outside the run folder, which must stay whole when it is copied.
    "symlink": False,
}
RESULT = re.compile(r"(?:baselines/([^/]+)/)?(valid|test)/(.+)/([^/]+)")


@dataclass(frozen=True)
class TrackingSettings:
    """See conf/config.yaml."""

    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str | None = None
    entity: str | None = None
    group: str | None = None
    tags: list[str] = field(default_factory=list)
    artifact: bool = False

    @property
    def project_name(self) -> str:
        return self.project or os.environ.get("WANDB_PROJECT") or "crossnet"


class Tracker:
    """Args: model, its name in the table of results; artifact, whether to upload it."""

    def __init__(self, run: Any = None, model: str = "", artifact: bool = False) -> None:
        self.run, self.model, self.artifact = run, model, artifact
        self.working = run is not None
        self.stages: set[str] = set()

    def log(self, stage: str, step: int, values: Mapping[str, float]) -> None:
        """A refit or a fold has its own curves and its own step axis, under its name."""
        if not self.working:
            return
        prefix = "" if stage == "train" else f"{stage}/"
        with self._guarded():
            if stage not in self.stages:
                self.stages.add(stage)
                axis = self.run.define_metric(f"{prefix}step", hidden=True, summary="none")
                # The last step's losses would pass for those of the checkpoint that is kept.
                self.run.define_metric(f"{prefix}loss/*", step_metric=axis, summary="none")
                self.run.define_metric(f"{prefix}valid/*", step_metric=axis)
            self.run.log({prefix + name: value for name, value in {"step": step, **values}.items()})

    def summarise(self, metrics: Mapping[str, float]) -> None:
        """The kept checkpoint's metrics replace the last step's, and are also set out as a table."""
        if not self.working:
            return
        import wandb

        # The names of relations are the user's data.
        metrics = {key: value for key, value in metrics.items() if f"/{BY_RELATION}" not in key}
        rows: dict[tuple[str, str, str], dict[str, float]] = {}
        for key, value in metrics.items():
            if match := RESULT.fullmatch(key):
                baseline, part, graph, metric = match.groups()
                rows.setdefault((part, graph, baseline or self.model), {})[metric] = value
        names = list({name: None for row in rows.values() for name in row})
        data = [[*labels, *map(row.get, names)] for labels, row in rows.items()]
        with self._guarded():
            self.run.summary.update(metrics)
            table = wandb.Table(["part", "graph", "method", *names], data)
            # As a file of the run. Unbound, it would also become an artifact, which waits for the server.
            table.bind_to_run(self.run, "results", "summary")
            self.run.summary["results"] = table

    def save_model(self, folder: RunFolder) -> None:
        """If asked: all that `predict` needs, which includes the nodes' names and the links."""
        if not (self.working and self.artifact):
            return
        import wandb

        with self._guarded():
            # W&B would stage copies in the user's home. Ours stay with its run, safe from `resume`.
            staged = Path(self.run.dir).with_name("artifact")
            (staged / "scorers").mkdir(parents=True)
            for file in folder.model_files():
                shutil.copyfile(file, staged / file.relative_to(folder.path))
            config = yaml.safe_dump(without_folders(folder.config()), sort_keys=False, allow_unicode=True)
            (staged / "config.yaml").write_text(config, "utf-8")
            artifact = wandb.Artifact(f"model-{self.run.id}", "model")
            artifact.add_dir(str(staged), skip_cache=True, policy="immutable")
            self.run.log_artifact(artifact)

    def finish(self, exit_code: int) -> None:
        if self.run is not None:
            with self._guarded():
                self.run.finish(exit_code)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a dead service raises sockets' and asyncio's errors, not only W&B's
            if self.working:
                say(f"W&B: its record of this run is incomplete ({one_line(error)}); the run is unharmed")
            self.working = False


@contextmanager
def track(
    config: dict[str, Any], folder: Path, sweep: str | None = None, varied: Mapping[str, str] | None = None
) -> Iterator[Tracker]:
    """A run of its own, beside any that the caller has open, marked failed if the block raises.

    Args:
        sweep: the name of the sweep that the job belongs to.
        varied: the settings that tell it from the sweep's other jobs.
    """
    settings = bind(TrackingSettings, config["wandb"], "wandb")()
    with ExitStack() as stack:
        run = None
        if settings.mode != "disabled":
            wandb = stack.enter_context(quiet_wandb())
            try:
                run = _start(settings, {"dir": folder, **_description(config, settings, sweep, varied or {})})
            except (wandb.errors.UsageError, ValueError) as error:
                raise CrossnetError(
                    f"wandb: {one_line(error)}; wandb.mode=disabled trains without it"
                ) from error
            except Exception as error:
                say(f"W&B: this run is not recorded, because W&B cannot start ({one_line(error)})")
        tracker, exit_code = Tracker(run, model_label(config) if run else "", settings.artifact), 1
        try:
            yield tracker
            exit_code = 0
        finally:
            tracker.finish(exit_code)


@contextmanager
def quiet_wandb() -> Iterator[Any]:
    """The module, with its own crash reports off unless the user asked for them."""
    with default_variable("WANDB_ERROR_REPORTING", "false"):
        import wandb

        yield wandb


def _description(
    config: dict[str, Any], settings: TrackingSettings, sweep: str | None, varied: Mapping[str, str]
) -> dict[str, Any]:
    """Runs that differ only in their seed share a `variant`, by which a workspace averages them."""
    dataset, model = config["dataset"]["name"], model_label(config)
    if (cut := config["split"]["test_from"]) is not None:  # which tells the runs of a back-test apart
        varied = {**varied, "split.test_from": str(cut)}
    others = [
        f"{key}={Path(value).name if PATH.fullmatch(key) else without_folders(value)}"
        for key, value in varied.items()
        if key not in (*GROUPS, "seed")
    ]
    variant = " ".join([dataset, model, *others])
    ours = [tag[:LONGEST_TAG] for tag in (config["kind"], dataset, model)]
    return {
        "name": f"{variant} seed={config['seed']}",
        "group": settings.group or sweep,
        "tags": list(dict.fromkeys([*ours, *settings.tags])),
        "config": {**without_folders(config), "variant": variant},
    }


def _start(settings: TrackingSettings, description: Mapping[str, Any]) -> Any:
    import wandb

    given = wandb.setup().settings
    # WANDB_RUN_ID names the caller's run, unless a sweep agent has set it, with the project, for this one.
    place = {"project": settings.project_name, "entity": settings.entity, "id": secrets.token_hex(5)}
    arguments = {**description, **({} if given.sweep_id else place)}
    patience: dict[str, Any] = {"init_timeout": START_SECONDS, "finish_timeout": FINISH_SECONDS}

    def start(mode: Any) -> Any:
        options = wandb.Settings(**patience, finish_timeout_raises=True, **PRIVATE_AND_QUIET)
        return wandb.init(**arguments, mode=mode, reinit="create_new", settings=options)

    mode = given.mode if settings.mode == "auto" else settings.mode
    if mode in ("offline", "dryrun", "disabled"):
        return start(mode)
    try:
        if wandb.login(prompt=False, verify=False) if wandb.run is None else not wandb.run.offline:
            run = start("online")
            say(f"W&B: {run.url}")
            return run
        if settings.mode == "online":
            say("W&B: not logged in, so this run is recorded offline")
    except wandb.Error as error:
        say(f"W&B: this run is recorded offline, because going online failed: {one_line(error)}")
    return start("offline")


def one_line(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__
