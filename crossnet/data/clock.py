"""Times of either kind, dates or plain numbers, and the lengths between them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crossnet.errors import CrossnetError

DAYS = {"year": 365.25, "month": 365.25 / 12, "week": 7.0, "day": 1.0, "hour": 1 / 24, "minute": 1 / 1440}
MOST_YEARS = 1000


@dataclass(frozen=True)
class Horizon:
    """How far ahead links are predicted.

    Attributes:
        length: in days if the times are `dated`, and else in their own unit.
        tested: the length of the test period, in horizons; 0 if it is not known.
    """

    length: float
    dated: bool
    tested: float = 1.0

    @staticmethod
    def of(setting: float | str | None, dated: bool) -> Horizon:
        match = re.fullmatch(r"(\d[\d.e+-]*) ?([a-z]*)", str(setting).strip().lower())
        number, word = match.groups() if match else ("", "")
        units = [days for name, days in DAYS.items() if dated and word and f"{name}s".startswith(word)]
        length = float(pd.to_numeric(number, errors="coerce")) * (units[0] if len(units) == 1 else 1)
        if (word and len(units) != 1) or not 0 < length < (MOST_YEARS * DAYS["year"] if dated else np.inf):
            expected = "a period such as '90 days'" if dated else "a number above 0, as the links' times are"
            raise CrossnetError(f"split.horizon: expected {expected}; got {setting!r}")
        return Horizon(length, dated)

    def __str__(self) -> str:
        if not self.dated:
            number = f"{self.length:,.0f}" if self.length >= 1000 else f"{self.length:.3g}"
            return f"{number} time unit" + "s" * (number != "1")
        counts = {name: self.length / days for name, days in DAYS.items() if name != "week"}
        whole = [name for name, count in counts.items() if round(count) and abs(count - round(count)) < 0.004]
        rough = next((name for name, count in counts.items() if count >= 2), "minute")
        unit = whole[0] if whole and counts[whole[0]] <= 400 else rough
        number = f"{counts[unit]:.3g}"
        return f"{number} {unit}" + "s" * (number != "1")

    def after(self, time: Any, count: int = 1) -> Any:
        """The time `count` horizons later. Whole months go by the calendar."""
        if not self.dated:
            return time + count * self.length
        months = count * self.length / DAYS["month"]
        if abs(months - round(months)) < 1e-9:
            return (pd.Timestamp(time) + pd.DateOffset(months=round(months))).to_datetime64()
        return time + np.timedelta64(round(count * self.length * 86_400e6), "us")


def as_numbers(times: np.ndarray) -> np.ndarray:
    """float64; dates count in days."""
    return (times - np.datetime64(0, "us")) / np.timedelta64(1, "D") if times.dtype.kind == "M" else times


def as_text(time: Any) -> str:
    return str(np.datetime_as_string(time, "auto")) if isinstance(time, np.datetime64) else f"{time:.15g}"


def last_time(times: np.ndarray) -> Any:
    """The latest, apart from a few that come long after the rest, as a mistyped year does."""
    times, few = np.sort(times), max(3, len(times) // 200)
    if len(times) <= 10 * few:
        return times[-1]
    middle, earlier, late = (numbers := as_numbers(times))[[len(times) // 2, -3 * few - 1, -few - 1]]
    reach = max(3 * (late - earlier) + (late - middle) / 10, 2 * tick(numbers[:-few]))
    return times[numbers <= late + reach][-1] if reach else times[-1]


def tick(times: np.ndarray) -> float:
    """The usual step from one time to the next, which is how long each lasts: 1 for years."""
    steps = np.diff(np.sort(times))
    return float(np.median(steps[steps > 0])) if steps.any() else 0.0
