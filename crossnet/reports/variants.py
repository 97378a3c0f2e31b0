"""Runs that differ only in their seeds, and which of them is whose control."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from crossnet.config.keys import GROUPS
from crossnet.evaluation.metrics import CONTROL
from crossnet.reports.records import REGULARIZER_WEIGHTS, Record, natural
from crossnet.reports.statistics import Spread

# What training is shown. It makes a task easier or harder, so it is never a choice to be tuned.
CONDITION = re.compile(r"split\.keep_.+")
# A control may differ in how it transfers, and in the settings of a solver, which mean other things in each.
TRANSFER = re.compile(r"model|(sharing|regularizer|strategy|method)\..+|loss\.(beta|gamma).*")
# These balance the graphs. A control should have the same, or else leave them at their defaults.
BALANCE = re.compile(r"target|loss\.alpha.*")
# The paper sets its VGAE against separated GCNs.
VARIATIONAL = re.compile(r"encoder\.(name|_target_|kl|softmax)")
NO_TRANSFER = {"sharing": ["none"], "regularizer": ["none"], "strategy": ["joint"], "method": ["none", "mc"]}


@dataclass(frozen=True, eq=False)
class Variant:
    """One combination of settings, and its runs by the seeds of their split and model.

    With `baseline`, it stands for the baseline of that name which those runs measured.
    """

    settings: dict[str, Any]
    runs: dict[tuple[int, int], Record]
    baseline: str = ""

    @property
    def model(self) -> str:
        return self.settings["model"]

    @cached_property
    def condition(self) -> tuple[tuple[str, Any], ...]:
        """The shares of links and anchors that are withheld; empty if training sees all."""
        shares = {key: it for key, it in self.settings.items() if CONDITION.fullmatch(key) and it != 1}
        return tuple(sorted(shares.items()))

    @cached_property
    def transfers(self) -> bool:
        return any(self.settings[f"{group}.name"] not in names for group, names in NO_TRANSFER.items())

    @cached_property
    def own_control(self) -> Variant:
        """The control that these runs trained beside their model. `single` is the preset for bridge's."""
        settings = {key: it for key, it in self.settings.items() if not TRANSFER.fullmatch(key)}
        model = CONTROL if self.model == "bridge" else f"{self.model} alone"
        return Variant(settings | {"model": model}, self.runs, CONTROL)

    @property
    def times(self) -> dict[str, Spread]:
        steps, each = self.values("train/steps"), self.values("time/step_ms")
        return {
            "step_ms": Spread.of(each.values()),
            "steps": Spread.of(steps.values()),
            "seconds": Spread.of([steps[seeds] * each[seeds] / 1000 for seeds in steps]),
        }

    def values(self, key: str) -> dict[tuple[int, int], float]:
        key = f"baselines/{self.baseline}/{key}" if self.baseline else key
        return {seeds: run.metrics[key] for seeds, run in self.runs.items() if key in run.metrics}


def pool(records: Sequence[Record]) -> list[Variant]:
    """Of runs with the same settings and seeds, which are no further evidence, the first is kept."""
    shares = {key: 1.0 for record in records for key in record.settings if key.startswith("split.keep_")}
    variants: dict[frozenset, Variant] = {}
    for record in records:
        settings = shares | record.settings
        variant = variants.setdefault(frozenset(settings.items()), Variant(settings, {}))
        variant.runs.setdefault(record.seeds, record)
    return list(variants.values())


def differing(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if len({each.get(key) for each in settings}) > 1]


def varied(variants: Sequence[Variant]) -> list[str]:
    """The settings that differ, less those whose differences come with the choice of a model."""

    def varies(key: str) -> bool:
        values = defaultdict(set)
        for each in variants:
            values[tuple(map(each.settings.get, _deciders(key)))].add(each.settings.get(key))
        return any(len(each) > 1 for each in values.values())

    keys = filter(varies, differing([variant.settings for variant in variants]))
    return sorted(keys, key=lambda key: not CONDITION.fullmatch(key))


@cache
def _deciders(key: str) -> list[str]:
    """The choices that set a key's default."""
    section = key.partition(".")[0]
    if key in ("model", "target"):
        return ["model"]
    if section in GROUPS:
        return [f"{section}.name"]
    if REGULARIZER_WEIGHTS.fullmatch(key):
        return ["regularizer.name"]
    return [] if section == "split" else ["encoder.name", "decoder.name", "method.name"]


def in_order(variants: Iterable[Variant], keys: Sequence[str]) -> list[Variant]:
    """The fullest condition first, and in each the controls first."""

    def place(variant: Variant) -> tuple:
        values = [variant.settings.get(key) for key in keys]
        rest = [(0, it, "") if isinstance(it, int | float) else (1, 0, natural(it)) for it in values]
        withheld = sum(1 - share for _, share in variant.condition)
        return withheld, variant.condition, variant.transfers, natural(variant.model), rest

    return sorted(variants, key=place)


def controls(variants: Sequence[Variant]) -> dict[Variant, list[Variant]]:
    """For each variant, those without transfer whose other settings are the same."""
    keys = [key for key in differing([each.settings for each in variants]) if not TRANSFER.fullmatch(key)]
    balance = [key for key in keys if BALANCE.fullmatch(key)]
    strict = [key for key in keys if key not in balance]
    loose = [key for key in strict if not VARIATIONAL.fullmatch(key)]

    def facts(variant: Variant, keys: list[str]) -> tuple:
        return "method._target_" in variant.settings, *map(variant.settings.get, keys)

    alike, plain = defaultdict(list), defaultdict(list)
    for each in variants:
        if not each.transfers:
            alike[facts(each, strict)].append(each)
            if each.settings["encoder.name"] == "gcn":
                plain[facts(each, loose)].append(each)

    def of(variant: Variant) -> list[Variant]:
        if variant.transfers:
            found = alike[facts(variant, strict)]
        else:
            found = plain[facts(variant, loose)] if variant.settings["encoder.name"] == "vgae" else []
        same = [each for each in found if facts(each, balance) == facts(variant, balance)]
        allowed = {key: (None, variant.settings.get(key)) for key in balance}
        return same or [it for it in found if all(it.settings.get(key) in allowed[key] for key in balance)]

    return {variant: of(variant) for variant in variants}
