"""What the reproduction scripts share."""

import runpy
from pathlib import Path

COMMON = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "common.py"))


def test_only_leading_zeros_are_dropped():
    assert COMMON["spread"]([0.25, 0.75], "+.2f") == "+.50 ± .35"
    assert COMMON["spread"]([10.5], ".1f") == "10.5"
