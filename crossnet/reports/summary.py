"""Results as a table for the terminal."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from crossnet.config.label import model_label
from crossnet.console import printable, shell_word, table
from crossnet.evaluation.metrics import CONTROL, LABELS
from crossnet.reports.calibration import calibration_table
from crossnet.runs.run import Run

RANKING = ["map", "mrr", "hits@10"]  # the headline comes first
UNSHOWN = ["hits@1", "mirrored_auc", "new_auc", "newcomer_mrr"]
COLUMNS = [*RANKING, *(metric for metric in LABELS if metric not in RANKING + UNSHOWN)]
EXAMPLES = {
    "graphs": "graph={} top=3 out=suggestions.csv",
    "triples": "graph={} head=NAME relation=NAME top=3",
    "bipartite": "top=3 out=suggestions.csv",
}


def results_table(metrics: Mapping[str, float], model: str) -> str:
    """The test metrics (validation metrics, if there is no test) of the model and of each baseline."""
    part = "test" if any(key.startswith("test/") for key in metrics) else "valid"
    results: dict[str, dict[str, dict[str, float]]] = {}
    for key, value in metrics.items():
        method, rest = key.split("/", 2)[1:] if key.startswith("baselines/") else (model, key)
        if rest.startswith(f"{part}/"):
            graph, metric = rest.removeprefix(f"{part}/").rsplit("/", 1)
            results.setdefault(graph, {}).setdefault(method, {})[metric] = value
    if not results:
        return "No links were held out, so there are no metrics."
    overall = results.pop("overall", None)
    remarks = [_remark(graph, methods[model]) for graph, methods in results.items()]
    if overall is not None and len(results) > 1:
        results["overall"] = overall
    shown = [metric for metric in COLUMNS if any(metric in methods[model] for methods in results.values())]
    rows = [
        ["" if place else graph, method, *(values.get(metric) for metric in shown)]
        for graph, methods in results.items()
        for place, (method, values) in enumerate(methods.items())
    ]
    title = "Test links" if part == "test" else "Validation links, which also chose the checkpoint"
    headings = ["graph", "method", *(LABELS[metric] for metric in shown)]
    return f"{title}: {printable('; '.join(remarks))}\n\n{table(headings, rows)}"


def _remark(graph: str, metrics: Mapping[str, float]) -> str:
    facts = [f"{graph} {metrics['links']:,.0f}"]
    if share := metrics.get("unseen_share"):
        facts.append(f"{share * metrics['links']:,.0f} at unseen nodes")
    if "mirrored_share" in metrics:
        facts.append(f"{metrics['mirrored_share']:.0%} mirrored")
    if "scored_links" in metrics:
        facts.append(f"a sample of {metrics['scored_links']:,.0f} scored")
    if metrics["ranked_links"] < metrics["links"]:
        facts.append(f"a sample of {metrics['ranked_links']:,.0f} ranked")
    return ", ".join(facts)


def run_report(run: Run) -> str:
    """What training prints at its end."""
    config, metrics = run.config, run.metrics
    model, folds = model_label(config), config["split"].get("folds")
    steps = "{train/steps} steps, {time/step_ms:.1f} ms each".format_map(metrics)
    if "train/best_step" in metrics:
        steps += f"; step {metrics['train/best_step']} kept"
    lines = [
        "",
        *map(
            printable,
            [*_losses(metrics, run.headline, model), f"{run.study}, model={model}: {steps}", *_choices(run)],
        ),
    ]
    if folds:
        lines.append(f"Means over {folds} folds; predictions come from a fit to all links.")
    lines += [results_table(metrics, model), ""]
    if calibration := calibration_table(metrics):
        horizon = run.meaning(None if run.kind == "bipartite" else run.headline[-1])
        lines += [f"A probability is {horizon}. In the test period:" if horizon else "", "", calibration, ""]
    if transfer := [*_anchors(run), *_gains(metrics)]:
        lines += [*map(printable, transfer), ""]
    if any(key.startswith("test/") for key in metrics) and not config["refit"] and not folds:
        lines.append("Answers come from the training links alone; refit=true uses every known link.")
    return "\n".join([*lines, *_next_steps(run)])


def _losses(metrics: Mapping[str, float], graphs: Sequence[str], model: str) -> Iterator[str]:
    """The graphs on whose test links a baseline beats the model, as far as three decimals show."""
    losses = []
    for graph in graphs:
        if metric := next((it for it in ("rmse", "map", "mrr") if f"test/{graph}/{it}" in metrics), None):
            key, sign = f"test/{graph}/{metric}", -1 if metric == "rmse" else 1
            matches = (re.fullmatch(rf"baselines/([^/]+)/{re.escape(key)}", it) for it in metrics)
            rivals = {match[1]: metrics[match[0]] for match in matches if match}
            best = max(rivals, key=lambda name: sign * rivals[name], default=None)
            if best and sign * round(rivals[best], 3) > sign * round(metrics[key], 3):
                losses.append(
                    f"on {graph}, {best} has {LABELS[metric]} {rivals[best]:.3f} against {metrics[key]:.3f}"
                )
    if losses:
        yield f"A baseline beat {model} on the test links: {'; '.join(losses)}."


def _choices(run: Run) -> Iterator[str]:
    """What validation chose for a solver; in a cross-validation, in the last fold."""
    for part in next(reversed(run.chosen.values()), []):
        shown = {name: f"{it:.3g}" if isinstance(it, float) else it for name, it in part.items()}
        yield "Chosen: " + ", ".join(f"{name} {it}" for name, it in shown.items() if it is not None)


def _anchors(run: Run) -> Iterator[str]:
    if run.dropped:
        yield f"Anchors that the model leaves out: {', '.join(run.dropped)}."
    if run.guesses:
        yield f"The model guessed {run.guesses:,} further anchors; `align by=inferred` lists them."


def _gains(metrics: Mapping[str, float]) -> Iterator[str]:
    """How much the other graphs helped each graph, against the same model trained without them."""
    for key in metrics:
        if not (match := re.fullmatch(rf"baselines/{CONTROL}/((?:test|valid)/(?!overall/)(.+))/links", key)):
            continue
        place, graph = match.groups()
        metric = next((it for it in ("rmse", "map", "mrr") if f"{place}/{it}" in metrics), None)
        if metric == "mrr" and f"{place}/mirrored_share" not in metrics:  # which only an anchored graph has
            continue
        changes = [
            f"{words} from {LABELS[metric]} {metrics[f'baselines/{CONTROL}/{key}']:.3f} to {metrics[key]:.3f}"
            for key, words in ((f"{place}/{metric}", "goes"), (f"{place}/new_mrr", "on links that they lack"))
            if metric and key in metrics
        ]
        if changes:
            subject = "the sides' graphs, the model" if metric != "mrr" else f"the other graphs, {graph}"
            yield f"With {subject} {', and '.join(changes)}."


def _next_steps(run: Run) -> list[str]:
    path = run.path.relative_to(Path.cwd()) if run.path.is_relative_to(Path.cwd()) else run.path
    folder, graph = shell_word(str(path)), shell_word(run.headline[-1])
    example = "queries=FILE top=3" if run.kind == "bipartite" and len(run.graphs) > 2 else EXAMPLES[run.kind]
    return [f"Run folder: {folder}", f"Next: crossnet predict run={folder} {example.format(graph)}"]
