"""A W&B workspace whose panels fit what crossnet logs."""

import os
from typing import Any

from crossnet.errors import CrossnetError, unknown
from crossnet.jobs.tracking import TrackingSettings, one_line, quiet_wandb
from crossnet.runs.merit import headline_metric

# For each kind of data, the test metrics to compare.
METRICS = {
    "graphs": ["auc", "ap", "mrr", "hits@10", "mirrored_mrr", "new_mrr"],
    "triples": ["mrr", "hits@1", "hits@10", "relation_mrr", "mirrored_mrr", "new_mrr"],
    "bipartite": ["map", "auc", "ndcg@3", "rmse"],
}
PROTOCOLS = ("strict", "paper")
# What validation is plotted against.
NETWORK_SETTINGS = ["loss.beta", "encoder.width", "split.keep_anchors"]
SOLVER_SETTINGS = ["method.penalty", "method.scale"]


def save_workspace(
    entity: str | None = None, project: str | None = None, kind: str = "graphs", protocol: str = "strict"
) -> str:
    """Add a view of one kind of data under one protocol to the project, and return its address."""
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    if kind not in METRICS:
        raise unknown("kind", kind, METRICS)
    if not (entity := entity or os.environ.get("WANDB_ENTITY")):
        raise CrossnetError("entity=… is missing: give your user or team name at W&B")
    with quiet_wandb() as wandb:
        workspace = _workspace(entity, TrackingSettings(project=project).project_name, kind, protocol)
        try:
            if not wandb.login(prompt=False, verify=False):
                raise CrossnetError("workspace: W&B is offline or not logged in; run `wandb login`")
            return workspace.save().url
        except wandb.Error as error:
            raise CrossnetError(f"workspace: {one_line(error)}") from error


def _workspace(entity: str, project: str, kind: str, protocol: str) -> Any:
    try:
        import wandb_workspaces.reports.v2 as panels
        import wandb_workspaces.workspaces as spaces
    except ModuleNotFoundError as error:
        raise CrossnetError("workspace needs an extra: pip install 'crossnet[workspace]'") from error

    watched = headline_metric(kind, protocol)
    compared = sorted(METRICS[kind], key=lambda metric: metric != watched)
    tested = [f"test/overall/{metric}" for metric in compared]
    chosen = f"valid/overall/{watched}"
    spread: dict[str, Any] = {"groupby_aggfunc": "mean", "groupby_rangefunc": "stddev"}
    curves = {"Validation, by graph": "^valid/"}
    if kind == "graphs":  # a run logs the metric that it stops on, and two must not share an axis
        stops = [metric for metric in compared if metric in ("auc", "mrr")]
        curves = {f"Validation {metric}, by graph": f"^valid/.+/{metric}$" for metric in stops}
    if kind != "bipartite":
        curves |= {"Loss": "^loss/total$", "Link losses": "^loss/links/", "Anchor losses": "^loss/anchors/"}
    sections: dict[str, list[Any]] = {
        "Test results": [panels.BarPlot(title=key, metrics=[key], **spread) for key in tested],
        "Learning curves": [
            panels.LinePlot(title=chosen, x="step", y=[chosen], **spread),
            *(
                panels.LinePlot(title=name, x="step", metric_regex=keys, **spread)
                for name, keys in curves.items()
            ),
        ],
        "Sensitivity, on validation": [
            panels.ScatterPlot(title=key, x=panels.Config(key), y=panels.SummaryMetric(chosen))
            for key in (SOLVER_SETTINGS if kind == "bipartite" else NETWORK_SETTINGS)
        ],
        "Time": [
            panels.BarPlot(title=key, metrics=[key], **spread) for key in ("time/step_ms", "train/steps")
        ],
        "Each graph, beside the baselines": [panels.WeavePanelSummaryTable(table_name="results")],
    }
    named = spaces.Config("evaluation.protocol")  # which runs of format 1 lack
    under = named == "strict" if protocol == "strict" else named != "strict"
    runs = spaces.RunsetSettings(
        filters=spaces.And(spaces.Config("kind") == kind, under, spaces.Metric("State") != "failed"),
        groupby=[spaces.Metric("Group"), spaces.Config("variant")],
        pinned_columns=[f"summary:{key}" for key in (chosen, tested[0])],
    )
    return spaces.Workspace(
        entity=entity,
        project=project,
        name=f"crossnet: {kind}, {protocol}",
        sections=[spaces.Section(name=name, panels=each, is_open=True) for name, each in sections.items()],
        runset_settings=runs,
    )
