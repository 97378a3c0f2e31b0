"""What the kernel for short paths counts."""

from typing import NamedTuple

import numpy as np


class PathCounts(NamedTuple):
    """(m,) each, for pairs of a source and a target.

    Attributes:
        link, back: the weight of the link from the source to the target, and of its reverse.
        shared: their common neighbours. allocation: the same, each divided by its degree.
        weighted: that, times the geometric mean of the two links' weights.
        three_steps: paths of three links, divided by the roots of their inner degrees.
        out_out, out_in, in_out, in_in: `allocation` over the neighbours whose links lead out of or into
            the source, and out of or into the target.
    """

    link: np.ndarray
    back: np.ndarray
    shared: np.ndarray
    allocation: np.ndarray
    weighted: np.ndarray
    three_steps: np.ndarray
    out_out: np.ndarray
    out_in: np.ndarray
    in_out: np.ndarray
    in_in: np.ndarray

    @property
    def either(self) -> np.ndarray:
        """The heavier of the link and its reverse."""
        return np.maximum(self.link, self.back)

    def reversed(self) -> PathCounts:
        return self._replace(link=self.back, back=self.link, out_in=self.in_out, in_out=self.out_in)
