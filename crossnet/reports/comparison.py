"""The runs on one data set under one protocol: the only runs that are ever compared."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from crossnet.errors import unknown
from crossnet.evaluation.metrics import CONTROL, LABELS
from crossnet.reports.records import Record, natural
from crossnet.reports.statistics import BySeeds, Gain, Spread, on_common_splits, paired_gain
from crossnet.reports.variants import CONDITION, Variant, controls, differing, in_order, pool, varied
from crossnet.runs.merit import headline_metric

# The metrics that a report may go by; by default the headline, or else the first that the runs have.
CHOICES = "rmse map auc ap ndcg@3 ndcg@10 mrr tail_mrr hits@1 hits@10 matched_auc given_auc given_ap"
METRICS = {metric: LABELS[metric] for metric in CHOICES.split()}
OVERALL = "overall"
KINDS_OF_LINK = {"mirrored_": "mirrored", "new_": "new", "unseen_": "unseen"}
KINDS_OF_LINK |= {"new_rows_": "new rows", "new_columns_": "new columns", "new_both_": "both new"}


class Breakdown(NamedTuple):
    """Held-out links by "kind", "degree" or "distance". `groups` has each one's label by its keys' prefix."""

    name: str
    metric: str
    groups: dict[str, str]


class Comparison:
    """Attributes: keys, the settings that varied; metric, the one that chooses and is shown first."""

    def __init__(self, title: str, records: Sequence[Record], metric: str | None) -> None:
        self.title, self.kind, self.records = title, records[0].kind, records
        variants = pool(records)
        self.keys = varied(variants)
        self.variants = in_order(variants, self.keys)
        self._controls = controls(self.variants)
        self._chosen_controls: dict[tuple[Variant, str], Variant | None] = {}
        self.measured = list(dict.fromkeys(key for record in records for key in record.metrics))
        self.part = "test" if any(key.startswith("test/") for key in self.measured) else "valid"
        prefix = f"{self.part}/"
        names = [key.removeprefix(prefix).rpartition("/") for key in self.measured if key.startswith(prefix)]
        self.graphs = list(dict.fromkeys(graph for graph, _, _ in names if graph != OVERALL))
        self._names = {name for _, _, name in names}
        self.metrics = [each for each in METRICS if each in self._names]
        headline = headline_metric(self.kind, records[0].protocol["evaluation.protocol"])
        self.metrics.sort(key=lambda each: each != headline)
        if metric is not None and self.metrics and metric not in self.metrics:
            raise unknown(f"metric for {title}", metric, self.metrics)
        self.metric = metric or next(iter(self.metrics), "")

    @cached_property
    def scopes(self) -> list[str]:
        """The graphs, after "overall" if any run's overall figure is over several. A target comes first."""
        several = len(self.graphs) > 1 and any("target" not in each.settings for each in self.variants)
        target = self.variants[0].settings.get("target")
        return [OVERALL] * several + sorted(self.graphs, key=lambda graph: not several and graph != target)

    @cached_property
    def conditions(self) -> list[list[Variant]]:
        """The variants by what training was shown; the fullest first."""
        groups = defaultdict(list)
        for variant in self.variants:
            groups[variant.condition].append(variant)
        return list(groups.values())

    @cached_property
    def breakdowns(self) -> list[Breakdown]:
        """Runs store few metrics by degree and distance; if the report's is not one, another is shown."""
        kinds = {prefix: it for prefix, it in KINDS_OF_LINK.items() if prefix + self.metric in self._names}
        found = [Breakdown("kind", self.metric, kinds)] if kinds else []
        for name in ("degree", "distance"):
            for metric in (self.metric, "mrr", "map"):
                pattern = re.compile(rf"(by_{name}_([^_]+)_){re.escape(metric)}")
                if matches := list(filter(None, map(pattern.fullmatch, sorted(self._names, key=natural)))):
                    found.append(Breakdown(name, metric, {match[1]: match[2] for match in matches}))
                    break
        return found

    def values(self, variant: Variant, scope: str, metric: str, part: str = "") -> BySeeds:
        return variant.values(f"{part or self.part}/{scope}/{metric}") if _covers(variant, scope) else {}

    def spread(self, variant: Variant, scope: str, metric: str, part: str = "") -> Spread:
        return Spread.of(self.values(variant, scope, metric, part).values())

    def ranked(self, variants: Iterable[Variant], scope: str) -> list[Variant]:
        """Those that were validated on `scope`, the best first. Test figures play no part."""
        valid = {it: found for it in variants if (found := self.values(it, scope, self.metric, "valid"))}
        merit = dict(zip(valid, on_common_splits(valid.values()), strict=True))
        return sorted(valid, key=lambda variant: -sign(self.metric) * merit[variant])

    def pick(self, variants: Iterable[Variant], scope: str) -> Variant | None:
        """The best on validation or, without validation, the first that has results for `scope`."""
        usable = [each for each in variants if self.values(each, scope, self.metric)]
        return next(iter(self.ranked(usable, scope) or usable), None)

    def control(self, variant: Variant, scope: str) -> Variant | None:
        """Of the controls that share a split with it, the best on validation; or else its own."""
        if (variant, scope) not in self._chosen_controls:
            splits = {split for split, _ in variant.runs}
            paired = (each for each in self._controls[variant] if any(it in splits for it, _ in each.runs))
            chosen = self.pick(paired, scope) or self.pick([variant.own_control], scope)
            self._chosen_controls[variant, scope] = chosen
        return self._chosen_controls[variant, scope]

    def gain(self, variant: Variant, scope: str, metric: str) -> Gain | None:
        """Over its control; positive where it is better."""
        if (control := self.control(variant, scope)) is None:
            return None
        pair = self.values(variant, scope, metric), self.values(control, scope, metric)
        return paired_gain(*pair[:: sign(metric)])

    def best(self, scope: str) -> set[Variant]:
        """In each condition, the best on validation."""
        return {best for each in self.conditions for best in self.ranked(each, scope)[:1]}

    def featured(self, scope: str) -> list[Variant]:
        """Each model at its best settings, in the fullest condition."""
        models = defaultdict(list)
        for variant in self.conditions[0]:
            models[variant.model].append(variant)
        return [best for each in models.values() if (best := self.pick(each, scope))]

    def leaders(self, scope: str, most: int, among: Collection[str] | None = None) -> list[Variant]:
        """The few featured variants that a chart has room for: the best that transfer, then the others.

        Args:
            among: the only models with transfer to consider.
        """
        featured = self.featured(scope)
        ranked = self.ranked(featured, scope) or featured
        kept = [each for each in ranked if each.transfers and (among is None or each.model in among)][:most]
        kept += [each for each in ranked if not each.transfers][: max(2, most - len(kept))]
        return [each for each in featured if each in kept]

    def baselines(self, variants: Sequence[Variant], scope: str, metric: str) -> list[Variant]:
        """A baseline depends on the split alone, so each split counts once.

        An own control depends on the settings too. The best variant's is shown, unless it is not used.
        """
        runs = [run for each in variants if _covers(each, scope) for run in each.runs.values()]
        shares = {key: it for key, it in variants[0].settings.items() if CONDITION.fullmatch(key)}
        found = []
        for name in self._baseline_names:
            key = f"baselines/{name}/{self.part}/{scope}/{metric}"
            by_split = {(run.seeds[0], 0): run for run in runs if key in run.metrics}
            found.append(Variant(shares | {"model": name}, by_split, name))
        using_own = [each for each in variants if self.control(each, scope) is each.own_control]
        if best := self.pick(using_own, scope):
            found.append(Variant(shares | {"model": best.own_control.model}, best.runs, CONTROL))
        return [each for each in found if self.values(each, scope, metric)]

    @cached_property
    def _baseline_names(self) -> list[str]:
        names = dict.fromkeys(key.split("/")[1] for key in self.measured if key.startswith("baselines/"))
        return [name for name in names if name != CONTROL]

    def labels(self, variant: Variant) -> dict[str, Any]:
        """What the first columns of a table say of it."""
        return {key: variant.settings.get(key) for key in ("model", *self.keys)}

    def name(self, variant: Variant) -> str:
        """The model, and its values of the settings that were tuned."""
        keys = [key for key in self.keys if key in variant.settings and not CONDITION.fullmatch(key)]
        tuned = ", ".join(f"{key}={variant.settings[key]}" for key in keys)
        return f"{variant.model} ({tuned})" if tuned else variant.model


def _covers(variant: Variant, scope: str) -> bool:
    """With a target, "overall" is that graph's figure, which must not stand beside means over all graphs."""
    return scope != OVERALL or "target" not in variant.settings


def sign(metric: str) -> int:
    return -1 if metric.endswith("rmse") else 1


def comparisons(records: Sequence[Record], metric: str | None) -> list[Comparison]:
    groups = defaultdict(list)
    for record in records:
        data, protocol = record.manifest["data"].items(), record.protocol.items()
        groups[record.kind, frozenset(data), frozenset(protocol)].append(record)
    firsts = [group[0] for group in groups.values()]
    return [Comparison(_title(group[0], firsts), group, metric) for group in groups.values()]


def _title(record: Record, firsts: Sequence[Record]) -> str:
    """The data's name, and whatever tells it from the other comparisons of that name."""

    def facts(each: Record) -> dict[str, object]:
        return each.dataset | each.protocol

    name = record.manifest["study"]
    namesakes = [each for each in firsts if each.manifest["study"] == name]
    details = [f"{key}={facts(record).get(key, 'null')}" for key in differing(list(map(facts, namesakes)))]
    twins = [each for each in namesakes if facts(each) == facts(record)]
    if len(twins) > 1:
        details.append(f"version {twins.index(record) + 1} of the data")
    return ", ".join([name, *details])
