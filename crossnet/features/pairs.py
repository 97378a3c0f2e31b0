"""Pair features: named numbers about pairs of nodes, from which the structural decoder scores them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from crossnet.errors import CrossnetError
from crossnet.features.fading import ACTIVITY, OF_PATHS
from crossnet.features.rules import BASELINE, FACTS, Columns
from crossnet.features.structure import MERGED, Structure

THREE_STEP_WEIGHT = 0.1


class PairFeature(ABC):
    """Attributes: takes_triples, whether on a knowledge graph each pair comes with its relation."""

    takes_triples = False

    @abstractmethod
    def __call__(self, structure: Structure, pairs: np.ndarray) -> Columns:
        """(m, 2) → (m,) for each name. In an undirected graph, a pair and its reverse get the same."""


class Paths(PairFeature):
    """Links, common neighbours and longer paths, as `<graph>/<what>`. All are 0 for a pair far apart."""

    def __call__(self, structure: Structure, pairs: np.ndarray) -> Columns:
        found: Columns = {}
        for name, graph in structure.graphs.items():
            counts = graph.paths(structure.entities_in(name)[pairs], third=name not in structure.partners)
            columns = {"linked": counts.either > 0}
            if structure.directed:
                columns = {"linked": counts.link > 0, "linked back": counts.back > 0}
            columns["log common neighbours"] = np.log1p(counts.shared)
            columns["log resource allocation"] = np.log1p(100 * counts.allocation)
            if name not in structure.partners:
                columns["log weight"] = np.log1p(counts.either)
                columns["log weighted allocation"] = np.log1p(10 * counts.weighted)
                columns["resource allocation"] = counts.allocation
                columns["log three steps"] = np.log1p(counts.three_steps)
                columns["log 100 three steps"] = np.log1p(100 * counts.three_steps)
                for each in ("out_out", "out_in", "in_out", "in_in") if structure.directed else ():
                    columns[f"log allocation {each}"] = np.log1p(100 * getattr(counts, each))
            found |= {f"{name}/{label}": values for label, values in columns.items()}
            if name not in structure.partners and structure.facts is None:
                two_steps = counts.out_in if structure.directed else counts.allocation
                paths = (counts.link > 0) + two_steps + THREE_STEP_WEIGHT * counts.three_steps
                found[BASELINE + ("merged_paths" if name == MERGED else "paths")] = np.log1p(1e3 * paths)
        return found


class Fading(PairFeature):
    """The same for links that fade; a knowledge graph's facts; and the scores of the baselines with times."""

    takes_triples = True

    def __call__(self, structure: Structure, pairs: np.ndarray) -> Columns:
        found = structure.facts(pairs) if structure.facts else {}
        if not structure.timed:
            return found
        for name in [it for it in structure.graphs if it not in structure.partners]:
            graph, ends = structure.graphs[name], structure.entities_in(name)[pairs[:, :2]]
            for half_life in reversed(OF_PATHS):
                counts = graph.paths(ends, half_life, third=True)
                named = {
                    "link": counts.either,
                    "allocation": counts.allocation,
                    "three steps": counts.three_steps,
                }
                found |= {f"{name}/log {half_life} {it}": np.log1p(1e3 * each) for it, each in named.items()}
        # The last counts are the widest graph's, at the first half-life. Facts have activity by relation.
        paths = counts.either + counts.allocation + THREE_STEP_WEIGHT * counts.three_steps
        activity = found.get(f"{BASELINE}activity", graph.statistics[ACTIVITY][ends].sum(axis=1))
        return found | {
            f"{BASELINE}fading_paths": np.log1p(1e4 * paths),
            f"{BASELINE}active_paths": np.log1p(1e4 * paths * np.exp(activity / 2)),
        }


class NodeStatistics(PairFeature):
    """Those of each end. In an undirected graph, the end with the lesser ones is the source."""

    def __call__(self, structure: Structure, pairs: np.ndarray) -> Columns:
        names, values = structure.node_statistics
        if not structure.directed:
            order = structure.node_order[pairs]
            pairs = np.where(order[:, :1] > order[:, 1:], pairs[:, ::-1], pairs)
        columns = {
            f"{name} of {end}": column
            for end, nodes in zip(("source", "target"), pairs.T, strict=True)
            for name, column in zip(names, values.take(nodes, axis=0).T, strict=True)
        }
        if structure.timed and not structure.facts:
            columns[f"{BASELINE}activity"] = values[:, names.index(f"{structure.own}/{ACTIVITY}")][pairs].sum(
                1
            )
        return columns


class Similarity(PairFeature):
    """How alike the two nodes' features are, and their sizes."""

    def __call__(self, structure: Structure, pairs: np.ndarray) -> Columns:
        if structure.features is None:
            return {}
        one, other = (torch.from_numpy(structure.features.take(ends, axis=0)).double() for ends in pairs.T)
        sizes = one.abs().mean(1), other.abs().mean(1)
        columns = {
            "product": (one * other).mean(1).asinh(),
            "distance": (one - other).abs().mean(1),
            "cosine": torch.cosine_similarity(one, other),
            "lesser size": torch.minimum(*sizes),
            "greater size": torch.maximum(*sizes),
        }
        return {f"features/{name}": values.numpy() for name, values in columns.items()}


class Checked(PairFeature):
    """The user's own feature, from its section of the config. Its names get the prefix `own/`."""

    def __init__(self, section: Mapping[str, Any]) -> None:
        from crossnet.config.binding import bind_target

        self.feature = bind_target(section, "feature", PairFeature)()

    def __call__(self, structure: Structure, pairs: np.ndarray) -> Columns:
        columns = {
            f"own/{name}": np.asarray(it, float) for name, it in self.feature(structure, pairs).items()
        }
        for name, values in columns.items():
            if values.shape != (len(pairs),) or not np.isfinite(values).all():
                raise CrossnetError(f"feature: {name} must be one finite number for each pair")
        return columns


def pair_features(own: Mapping[str, Any] | None) -> list[PairFeature]:
    return [Paths(), Fading(), NodeStatistics(), Similarity(), *([Checked(own)] if own else [])]


def is_known(structure: Structure, columns: Columns) -> np.ndarray:
    """(m,) whether each of the tuples that `columns` describe is a link of the structure already."""
    return columns[f"{FACTS}log {OF_PATHS[0]} fact" if structure.facts else f"{structure.own}/linked"] > 0


def describe(features: Sequence[PairFeature], structure: Structure, tuples: np.ndarray) -> Columns:
    """(m, 2) pairs, or (m, 3) triples."""
    found: Columns = {}
    for feature in features:
        found |= feature(structure, tuples if feature.takes_triples else tuples[:, :2])
    return found
