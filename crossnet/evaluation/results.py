"""All the metrics of a run, under flat keys."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from statistics import mean, stdev

from crossnet.data.split import PARTS, Split
from crossnet.evaluation.calibration import calibration
from crossnet.evaluation.evaluator import EvaluationSettings, Evaluator, Metrics, prefixed
from crossnet.evaluation.links import LinkEvaluator
from crossnet.evaluation.metrics import CALIBRATION, CONTROL, harmonic_mean
from crossnet.evaluation.tables import TableEvaluator
from crossnet.evaluation.triples import TripleEvaluator
from crossnet.scoring.scorer import Scorer

Scorers = Mapping[str, Scorer]
PROTOCOLS: dict[str, type[Evaluator]] = {
    "graphs": LinkEvaluator,
    "triples": TripleEvaluator,
    "bipartite": TableEvaluator,
}


def evaluators(split: Split, part: str, settings: EvaluationSettings) -> dict[str, Evaluator]:
    """For each graph that has such links."""
    return {
        name: PROTOCOLS[each.graph.kind](split, name, part, settings)
        for name, each in split.graphs.items()
        if part in each.held_out
    }


def last_part(split: Split, graphs: Collection[str]) -> str | None:
    """The later of "valid" and "test" in which any of the `graphs` has links; None if it is neither."""
    parts = {part for name in graphs for part in split.graphs[name].held_out}
    return next((part for part in reversed(PARTS) if part in parts), None)


def evaluate(
    scorers: Mapping[str, Scorers], split: Split, headline: Collection[str], settings: EvaluationSettings
) -> Metrics:
    """Args: scorers, those for "test" and, if there are any, for "valid" and for the CONTROL.

    Baselines are costly, so they are run on the last part that has links.
    """
    control = scorers.get(CONTROL, {})
    test = evaluate_part(scorers["test"], split.with_borrowed_links(), "test", headline, settings, control)
    if last_part(split, scorers["test"]) != "valid":
        settings = replace(settings, baselines=False)
    return evaluate_part(scorers.get("valid", {}), split, "valid", headline, settings, control) | test


def evaluate_part(
    scorers: Scorers,
    split: Split,
    part: str,
    headline: Collection[str],
    settings: EvaluationSettings,
    control: Scorers | None = None,
) -> Metrics:
    """`<part>/<graph>/<metric>` and `<part>/overall/<metric>`; the same under `baselines/<name>/`."""
    results: dict[str, dict[str, Metrics]] = {"": {}}  # by the prefix of a method, and by graph
    for name, evaluator in evaluators(split, part, settings).items() if scorers else ():
        if name not in scorers:
            continue
        results[""][name] = evaluator.sizes() | evaluator.metrics(scorers[name], breakdown=part == "test")
        results[""][name] |= calibration(evaluator, scorers[name]) if part == "test" else {}
        baselines = evaluator.baselines(scorers[name]) if settings.baselines else {}
        if settings.baselines and control and name in control:
            baselines[CONTROL] = evaluator.metrics(control[name], breakdown=part == "test")
        for label, metrics in baselines.items():
            results.setdefault(f"baselines/{label}/", {})[name] = evaluator.sizes() | metrics

    flat: Metrics = {}
    for prefix, graphs in results.items():
        counted = [graphs.get(name, {}) for name in headline if name in results[""]]
        overall = counted[0] if counted and len(split.graphs) == 1 else _overall(counted)
        for name, metrics in {**graphs, "overall": overall}.items():
            flat |= prefixed(f"{prefix}{part}/{name}/", metrics)
    return flat


def averaged(folds: Sequence[Metrics], spread: bool = True) -> Metrics:
    """Means over the folds that have each key and, with `spread`, their standard deviation as `<key>_sd`."""
    metrics = {}
    for key in dict.fromkeys(key for each in folds for key in each):
        values = [each[key] for each in folds if key in each]
        metrics[key] = mean(values)
        if spread and values[1:] and not key.endswith("links"):
            metrics[f"{key}_sd"] = stdev(values)
    return metrics


def _overall(graphs: list[Metrics]) -> Metrics:
    """Harmonic means. Errors on weights, sizes and subsets are each graph's own, and get none."""
    return {
        key: harmonic_mean([metrics[key] for metrics in graphs])
        for key in (graphs[0] if graphs else ())
        if not ("weight" in key or key.startswith(("by_", CALIBRATION)) or key.endswith(("links", "_share")))
        and all(key in metrics for metrics in graphs)
    }
