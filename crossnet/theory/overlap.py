"""What the other graphs say about one graph's training links, beside what they would say by chance."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from crossnet.data.matrices import indicator
from crossnet.data.split import Split
from crossnet.scoring.walks import other_links

SAMPLE, SHUFFLES = 5000, 3


@dataclass(frozen=True)
class Overlap:
    """Counts of a graph's linked pairs.

    Attributes:
        covered: those with both ends anchored.
        mirrored: those that another graph links too.
        chance: the mean of `mirrored` over all ways to shuffle the anchored nodes.
    """

    links: int
    covered: int
    mirrored: int
    chance: float

    @staticmethod
    def of(split: Split, name: str) -> Overlap:
        pairs = _pairs(split, name)
        anchored = np.flatnonzero(split.anchored(name))
        others = other_links(split, name)
        covered = pairs[np.isin(pairs, anchored).all(1)]
        density = others[anchored][:, anchored].nnz / max(1, len(anchored) * (len(anchored) - 1))
        mirrored = indicator(covered, *others.shape).multiply(others).count_nonzero()
        return Overlap(len(pairs), len(covered), int(mirrored), len(covered) * density)


@dataclass(frozen=True)
class Reach:
    """The links whose ends share no neighbour, but are linked or share one once the graphs are merged.

    Attributes:
        links: how many were looked at. bridged: how many are such. chance: that, with shuffled anchors.
    """

    links: int
    bridged: int
    chance: float

    @staticmethod
    def of(split: Split, name: str) -> Reach:
        random, pairs = np.random.default_rng(0), _pairs(split, name)
        sample = random.permutation(pairs)[:SAMPLE]
        own = indicator(pairs, *[split.graphs[name].graph.size] * 2)
        far = sample[~_share_a_neighbour(own, sample)]

        def bridged(each: Split) -> int:
            if not len(far):
                return 0
            others = other_links(each, name)
            merged = indicator(pairs, *others.shape) + others
            return int((_share_a_neighbour(merged, far) | (others[tuple(far.T)] > 0)).sum())

        by_chance = [bridged(_shuffled(split, random)) for _ in range(SHUFFLES)]
        return Reach(len(sample), bridged(split), float(np.mean(by_chance)))


def _pairs(split: Split, name: str) -> np.ndarray:
    """(m, 2) the linked pairs of different nodes. Several triples may join one pair."""
    pairs = split.graphs[name].train.pairs
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)


def _share_a_neighbour(links: csr_array, pairs: np.ndarray) -> np.ndarray:
    """(m, 2) → (m,). In chunks, since a hub's row is copied for each of its pairs."""
    both = (links + links.T).tocsr()
    chunks = np.array_split(pairs, 20)
    return np.concatenate([both[some[:, 0]].multiply(both[some[:, 1]]).sum(1) > 0 for some in chunks])


def _shuffled(split: Split, random: np.random.Generator) -> Split:
    alignments = [
        replace(each, pairs=np.column_stack([each.pairs[:, 0], random.permutation(each.pairs[:, 1])]))
        for each in split.alignments
    ]
    return replace(split, alignments=alignments)
