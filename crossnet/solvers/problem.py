"""One set of training links, with the graphs, spectra and labels that the methods take from it."""

import hashlib
import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, eye_array
from torch import Tensor

from crossnet.data.links import Links
from crossnet.data.similarity import nearest_by_cosine
from crossnet.ops.sparse import top_of_rows
from crossnet.scoring.table import TableScorer
from crossnet.scoring.terms import Factors, Field
from crossnet.solvers.axes import Axes
from crossnet.solvers.loss import Target
from crossnet.solvers.spectrum import Spectrum, decompose, normalised

LINK_NEIGHBOURS = 50
FILL_NEIGHBOURS = 5
NEGATIVES = 5  # drawn for each link, where the loss needs labelled cells and there are positives only
BIAS_DAMPING = 5  # a vertex's mean rating counts for half after this many ratings


class Problem:
    """What a method fits.

    Args:
        spectra: those already found, by graph; folds of one study share them.
        emphasis: a link weighs as the percentile of its strength, to this power.
    """

    def __init__(
        self,
        axes: Axes,
        train: Links,
        device: torch.device,
        seed: int,
        spectra: dict[bytes, Spectrum],
        emphasis: float = 0,
    ) -> None:
        self.axes, self.train, self.device, self.seed, self._emphasis = axes, train, device, seed, emphasis
        self.index = axes.places[train.pairs]  # (m, k), in order
        self.shape, self.size = axes.shape, math.prod(axes.shape)
        self.feedback, self.one_set = axes.graph.links.feedback, axes.graph.directed
        self._spectra, self._kept = spectra, dict[Hashable, Any]()
        self._latest: dict[Hashable, Any] = {}

    def emphasised(self, emphasis: float) -> Problem:
        if not emphasis:
            return self
        arguments = self.axes, self.train, self.device, self.seed, self._spectra, emphasis
        return self._once(("emphasis", emphasis), lambda: Problem(*arguments))

    def latest[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, kept until another `key` is asked for: it is too large to keep more than one of."""
        if key not in self._latest:
            self._latest.clear()
            self._latest[key] = make()
        return self._latest[key]

    def _once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def tensor(self, array: np.ndarray) -> Tensor:
        kind = torch.int64 if array.dtype.kind == "i" else torch.float32
        return torch.tensor(np.ascontiguousarray(array), dtype=kind, device=self.device)

    @cached_property
    def given(self) -> list[csr_array]:
        return self.axes.side_graphs(self.train)

    def graphs(self, links: float, neighbours: int | None = None) -> list[csr_array]:
        """Each side's normalised graph.

        Args:
            links: the share in it of similarity by training links.
            neighbours: how many of each vertex's strongest given edges are kept; None for all.
        """

        def graph(side: int) -> csr_array:
            given = self.given[side]
            if neighbours is not None:
                given = top_of_rows(given - diags_array(given.diagonal()), neighbours)
                given = given.maximum(given.T)
            if not links:
                return normalised(given)
            by_links = self._similarity_by_links(0 if self.one_set else side)
            return normalised((1 - links) * normalised(given) + links * normalised(by_links))

        return self._once(("graphs", links, neighbours), lambda: list(map(graph, range(len(self.shape)))))

    def spectra(self, links: float, neighbours: int | None, rank: int) -> list[Spectrum]:
        def spectrum(graph: csr_array) -> Spectrum:
            parts = (np.array([rank]), graph.indptr, graph.indices, graph.data.astype(np.float32))
            key = hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()
            if key not in self._spectra:
                self._spectra[key] = decompose(graph, rank, self.device)
            return self._spectra[key]

        key = ("spectra", links, neighbours, rank)
        return self._once(key, lambda: list(map(spectrum, self.graphs(links, neighbours))))

    def target(self, loss: str) -> Target:
        return self._once(("target", loss), lambda: self._target(loss == "logistic"))

    def filled(self, fill_in: float, closeness: float) -> Target:
        """The links as a complete table, with guesses where it is known to say nothing.

        Args:
            fill_in: a vertex without links gets this share of the mean links of its nearest that have some.
            closeness: in one set, the value on the diagonal, which makes similar vertices likely links.
        """
        index, values = [self.index], [self.values]
        for side in range(len(self.shape)) if fill_in else ():
            profiles, first = self._profiles(side, values[0])
            guesses = (self._donors(side, profiles) @ profiles).tocoo()
            index.append(index[0][first[guesses.col]])
            index[-1][:, side] = guesses.row
            values.append(fill_in * guesses.data)
        if closeness:
            described = self.has_evidence(0) | self.has_evidence(1)
            index.append(np.flatnonzero(described).repeat(2).reshape(-1, 2))
            values.append(np.full(len(index[-1]), closeness))
        return Target(*self._entries(index, values), complete=True)

    def has_evidence(self, side: int, by_graph: bool = True) -> np.ndarray:
        """(n,) whether each place along a side has a training link or, `by_graph`, a neighbour."""
        graph = self.given[side]
        linked = np.bincount(self.index[:, side], minlength=self.shape[side]) > 0
        return linked | (by_graph & (graph.sum(1) > graph.diagonal()))

    def scorer(self, field: Field, uses_graphs: bool) -> TableScorer:
        sides = range(len(self.shape))
        evidence = self._once(
            ("evidence", uses_graphs), lambda: [self.has_evidence(it, uses_graphs) for it in sides]
        )
        return TableScorer(
            field,
            self.axes.places,
            self.axes.sides,
            [torch.tensor(it, device=self.device) for it in evidence],
        )

    def with_offset(self, field: Field, loss: str) -> Field:
        """`field`, and what was taken out of the labels before it was fitted."""
        mean, biases = self._biases if self.feedback == "ratings" else (self.target(loss).offset, [])
        if not (mean or biases):
            return field
        factors = [np.ones((size, len(biases) + 1)) for size in self.shape]
        factors[0][:, -1] = mean
        for side, bias in enumerate(biases):
            factors[side][:, side] = bias
        return field.times(self.unit) + Field([Factors(list(map(self.tensor, factors)))])

    @cached_property
    def unit(self) -> float:
        """The power of 2 nearest to the spread of the ratings. In it, the same penalties suit any scale."""
        spread = np.std(np.asarray(self.train.label)) if self.feedback == "ratings" else 1
        return 2.0 ** round(math.log2(spread or 1))

    @cached_property
    def _biases(self) -> tuple[float, list[np.ndarray]]:
        """The mean rating, and how far each vertex's ratings lie from it."""
        mean = float(np.asarray(self.train.label).mean())
        rest = np.asarray(self.train.label) - mean
        index = self.index.T
        biases = [np.zeros(size) for size in self.shape]
        for _ in range(5):
            for bias, vertices in zip(biases, index, strict=True):
                rest += bias[vertices]
                counts = np.bincount(vertices, minlength=len(bias))
                bias[:] = np.bincount(vertices, rest, len(bias)) / (counts + BIAS_DAMPING)
                rest -= bias[vertices]
        return mean, biases

    @cached_property
    def values(self) -> np.ndarray:
        """(m,) the labels of the training cells: weights of links, or what the biases leave of ratings."""
        if self.feedback == "positives":
            weights = self.train.percentiles(self.train) ** self._emphasis
            return weights / weights.mean()
        if self.feedback == "binary":
            return np.asarray(self.train.label)
        mean, biases = self._biases
        of_vertices = sum(bias[each] for bias, each in zip(biases, self.index.T, strict=True))
        return (np.asarray(self.train.label) - mean - of_vertices) / self.unit

    def _target(self, logistic: bool) -> Target:
        index, values = [self.index], [self.values]
        if logistic and self.feedback == "positives":
            drawn = np.random.default_rng(self.seed).integers(self.size, size=NEGATIVES * len(self.index))
            drawn = np.column_stack(np.unravel_index(drawn, self.shape))
            index.append(drawn[drawn[:, 0] != drawn[:, 1]] if self.one_set else drawn)
            values = [self.values / self.values.max(), np.zeros(len(index[1]))]
        entries, labels = self._entries(index, values)
        total = float(labels.double().sum())
        odds = (total + 1) / (len(labels) - total + 1) if logistic else 1
        return Target(
            entries, labels, self.feedback == "positives" and not logistic, logistic, math.log(odds)
        )

    def _entries(self, index: list[np.ndarray], values: list[np.ndarray]) -> tuple[Tensor, Tensor]:
        """(k, m) and (m,), in order. Of repeats, the first stands."""
        rows = np.concatenate(index)
        first = np.unique(np.ravel_multi_index(tuple(rows.T), self.shape), return_index=True)[1]
        return self.tensor(rows[first].T), self.tensor(np.concatenate(values)[first])

    def _profiles(self, side: int, values: np.ndarray) -> tuple[csr_array, np.ndarray]:
        """(n, p) each vertex's labels by the rest of the cell; and (p,) a training cell for each rest."""
        index = self.index
        rest = np.ravel_multi_index(tuple(np.delete(index, side, axis=1).T), np.delete(self.shape, side))
        _, first, column = np.unique(rest, return_index=True, return_inverse=True)
        profiles = csr_array((values, (index[:, side], column)), shape=(self.shape[side], len(first)))
        profiles.eliminate_zeros()
        return profiles, first

    def _donors(self, side: int, profiles: csr_array) -> csr_array:
        """(n, n) for each vertex with an empty profile, shares of its nearest vertices that have one."""
        has = (np.diff(profiles.indptr) > 0).astype(float)
        near = top_of_rows(diags_array(1 - has) @ self.given[side] @ diags_array(has), FILL_NEIGHBOURS)
        return diags_array(1 / near.sum(1).clip(min=1e-30)) @ near

    def _similarity_by_links(self, side: int) -> csr_array:
        def similarity() -> csr_array:
            if self.one_set:
                links = csr_array((self.values, tuple(self.index.T)), shape=self.shape)
                profiles = links + links.T + eye_array(self.shape[0])
            else:
                profiles, _ = self._profiles(side, self.values)
                if self.feedback != "ratings":
                    profiles = profiles + self._donors(side, profiles) @ profiles
            return nearest_by_cosine(profiles, LINK_NEIGHBOURS)

        return self._once(("similarity", side), similarity)
