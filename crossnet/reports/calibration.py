"""Showing how well the probabilities held in the test period."""

import re
from collections import Counter
from collections.abc import Mapping

from crossnet.console import table
from crossnet.evaluation.metrics import CALIBRATION, PROBABILITIES


def calibration_rows(metrics: Mapping[str, float]) -> list[tuple[float, float, float, float]]:
    """For each range of probability, its ends, and the links predicted and observed in all graphs."""
    totals = Counter[tuple[float, str]]()
    for key, value in metrics.items():
        if match := re.fullmatch(rf"test/(?!overall/).+/{CALIBRATION}([^_/]+)_(predicted|observed)", key):
            totals[float(match[1]), match[2]] += value  # type: ignore[assignment]
    ranges = zip(PROBABILITIES, [*PROBABILITIES[1:], 1], strict=True)
    return [
        (low, high, totals[low, "predicted"], totals[low, "observed"])
        for low, high in ranges
        if (low, "observed") in totals
    ]


def calibration_table(metrics: Mapping[str, float]) -> str:
    """Empty if the run has no probabilities for the future."""
    rows = [
        (f"{low:g} to {high:g}", predicted, round(observed))
        for low, high, predicted, observed in calibration_rows(metrics)
    ]
    return table(["probability", "links predicted", "links observed"], rows[::-1], ",.1f") if rows else ""
