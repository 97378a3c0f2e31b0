"""Means over questions that are not independent, because their links share a node or a group."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit


class Estimate(NamedTuple):
    """A mean and its 95% interval, which is NaN if the values are all equal or hardly independent."""

    mean: float
    low: float
    high: float


class Dependence:
    """The dyadic cluster-robust variance, with groups: any two questions that share either may be correlated.

    With independent clusters of one size, its interval is Student's over the clusters' means.

    Args:
        one, other: (q,) the nodes at the ends of each question's link.
        group: (q,) the link's group, or −1.
    """

    def __init__(self, one: np.ndarray, other: np.ndarray, group: np.ndarray) -> None:
        self.pair = _codes(np.minimum(one, other), np.maximum(one, other))
        group = np.where(group < 0, -1 - self.pair, group)  # a group of its own, which adds nothing
        self.group, self.pair_in_group = _codes(group), _codes(group, self.pair)
        # A row for each node of each question. A self-loop has one.
        self.two_nodes = one != other
        self.rows = np.append(np.arange(len(one)), np.flatnonzero(self.two_nodes))
        self.node = _codes(np.append(one, other[self.two_nodes]))
        self.node_in_group = _codes(group[self.rows], self.node)

    def estimate(self, values: np.ndarray) -> Estimate:
        """Args: values, (q,) with NaN for the questions that do not count, but not for all."""
        counted, mean = ~np.isnan(values), float(np.nanmean(values))
        independent = counted.sum() ** 2 / self._products(counted.astype(float))
        if independent < 2 or not np.ptp(values[counted]):
            return Estimate(mean, nan, nan)
        errors = np.where(counted, values - mean, 0)
        # By chance the products can come out small, or even negative. They never count for less than
        # those of independent pairs.
        products = max(self._products(errors), _squared_sums(self.pair, errors))
        error = sqrt(products * independent / (independent - 1)) / counted.sum()
        half = float(stdtrit(independent - 1, 0.975) * error)
        return Estimate(mean, mean - half, mean + half)

    def _products(self, values: np.ndarray) -> float:
        """Σ vᵢvⱼ over all dependent i and j: those that share a node, plus a group, less those with both."""

        def sharing(node: np.ndarray, pair: np.ndarray) -> float:
            # Questions on one pair meet at both of its nodes.
            return _squared_sums(node, values[self.rows]) - _squared_sums(pair, values * self.two_nodes)

        both = sharing(self.node_in_group, self.pair_in_group)
        return sharing(self.node, self.pair) + _squared_sums(self.group, values) - both


def _squared_sums(clusters: np.ndarray, values: np.ndarray) -> float:
    return float(np.square(np.bincount(clusters, values)).sum())


def _codes(*columns: np.ndarray) -> np.ndarray:
    """(q,) numbers from 0, equal where all columns are."""
    return pd.DataFrame(dict(enumerate(columns))).groupby(list(range(len(columns)))).ngroup().to_numpy()
