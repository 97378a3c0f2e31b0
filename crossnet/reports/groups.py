"""The ways in which held-out links are divided, and each group's metric."""

import re
from dataclasses import dataclass

from crossnet.reports.comparison import Comparison
from crossnet.reports.records import natural

KINDS = {
    "mirrored_": "mirrored",
    "new_": "new",
    "unseen_": "unseen",
    "new_rows_": "new rows",
    "new_columns_": "new columns",
    "new_both_": "both new",
}


@dataclass(frozen=True)
class Breakdown:
    """Attributes: name, "kind", "degree" or "distance"; groups, each one's label by its keys' prefix."""

    name: str
    metric: str
    groups: dict[str, str]


def breakdowns(comparison: Comparison) -> list[Breakdown]:
    """Runs store few metrics by degree and distance; if the report's is not one, another is shown."""
    names = {key.rpartition("/")[2] for key in comparison.measured if key.startswith(f"{comparison.part}/")}
    kinds = {prefix: label for prefix, label in KINDS.items() if prefix + comparison.metric in names}
    found = [Breakdown("kind", comparison.metric, kinds)] if kinds else []
    for name in ("degree", "distance"):
        for metric in (comparison.metric, "mrr", "map"):
            pattern = re.compile(rf"(by_{name}_([^_]+)_){re.escape(metric)}")
            if matches := list(filter(None, map(pattern.fullmatch, sorted(names, key=natural)))):
                found.append(Breakdown(name, metric, {match[1]: match[2] for match in matches}))
                break
    return found
