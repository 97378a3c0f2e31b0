"""All the metrics of a run, under flat keys."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from crossnet.data.split import PARTS, Split
from crossnet.evaluation.exam import EvaluationSettings, Exam, prefixed
from crossnet.evaluation.links import LinkExam
from crossnet.evaluation.metrics import harmonic_mean
from crossnet.evaluation.triples import TripleExam

Metrics = dict[str, float]


def exams(split: Split, part: str, settings: EvaluationSettings) -> dict[str, Exam]:
    """For each graph that has such links."""
    return {
        name: (LinkExam if each.graph.relations is None else TripleExam)(split, name, part, settings)
        for name, each in split.graphs.items()
        if part in each.held_out
    }


def last_part(split: Split, graphs: Collection[str]) -> str | None:
    """The later of "valid" and "test" in which any of the `graphs` has links; None if it is neither."""
    parts = {part for name in graphs for part in split.graphs[name].held_out}
    return next((part for part in reversed(PARTS) if part in parts), None)


def evaluate(
    validated: Mapping[str, Any],
    tested: Mapping[str, Any],
    split: Split,
    headline: Collection[str],
    settings: EvaluationSettings,
    control: Mapping[str, Any] | None = None,
) -> Metrics:
    """Validation and test metrics. Baselines are costly, so they are run on the last part that has links."""
    test = evaluate_part(tested, split.with_borrowed_links(), "test", headline, settings, control)
    settings = replace(settings, baselines=settings.baselines and last_part(split, tested) == "valid")
    return evaluate_part(validated, split, "valid", headline, settings, control) | test


def evaluate_part(
    scorers: Mapping[str, Any],
    split: Split,
    part: str,
    headline: Collection[str],
    settings: EvaluationSettings,
    control: Mapping[str, Any] | None = None,
) -> Metrics:
    """`<part>/<graph>/<metric>` and `<part>/overall/<metric>`; the same under `baselines/<name>/`.

    "overall" is the harmonic mean over the `headline` graphs, of each metric that they all have. The
    `control` scorers are the baseline called single.
    """
    results: dict[str, dict[str, Metrics]] = {"": {}}  # by the prefix of a method, and by graph
    flat: Metrics = {}
    for name, exam in exams(split, part, settings).items():
        if name not in scorers:
            continue
        flat |= prefixed(f"{part}/{name}/", exam.sizes())
        results[""][name] = exam.metrics(scorers[name], breakdown=part == "test")
        baselines = exam.baselines(scorers[name]) if settings.baselines else {}
        if settings.baselines and control and name in control:
            baselines["single"] = exam.metrics(control[name], breakdown=part == "test")
        for label, metrics in baselines.items():
            results.setdefault(f"baselines/{label}/", {})[name] = metrics

    counted = [name for name in headline if name in results[""]]
    for prefix, graphs in results.items():
        overall = _overall([graphs.get(name, {}) for name in counted])
        for name, metrics in {**graphs, "overall": overall}.items():
            flat |= prefixed(f"{prefix}{part}/{name}/", metrics)
    return flat


def _overall(graphs: list[Metrics]) -> Metrics:
    """Errors on weights have each graph's own unit, and groups its own sizes, so they get no mean."""
    return {
        key: harmonic_mean([metrics[key] for metrics in graphs])
        for key in (graphs[0] if graphs else ())
        if "weight" not in key and not key.startswith("by_") and all(key in metrics for metrics in graphs)
    }
