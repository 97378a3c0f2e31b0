"""Dividing each graph's links into training, validation and test."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch

from crossnet.bounds import PartialShare, Seed, Share
from crossnet.data.build import note
from crossnet.data.study import Alignment, Graph, Links, Study, pair_keys
from crossnet.data.timeline import Dates, choose_dates, cut_by_time
from crossnet.errors import CrossnetError
from crossnet.ops.sampling import FreeCells

PARTS = ("valid", "test")


class _TooSmall(CrossnetError):
    """A graph cannot spare the links, or the non-links, for evaluation."""


@dataclass(frozen=True)
class SplitSettings:
    """See conf/config.yaml."""

    seed: Seed = 0
    valid: PartialShare = 0.1
    test: PartialShare = 0.1
    by: Literal["auto", "random", "time"] = "auto"
    valid_from: float | str | None = None
    test_from: float | str | None = None
    keep_anchors: Share = 1.0
    keep_links: dict[str, Share] | None = None

    def random(self, *purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that one graph's split never depends on another's."""
        return np.random.default_rng([self.seed, *(zlib.crc32(word.encode()) for word in purpose)])


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Links to be found, and (m, 2) as many non-links to tell them from; none for triples."""

    links: Links
    negatives: np.ndarray


@dataclass(frozen=True, eq=False)
class GraphSplit:
    """One graph's parts.

    Attributes:
        graph: with every known link in `links`.
        held_out: "valid" and "test", where the graph has such links.
        whole_train: the user's training file, if the validation links were borrowed from it.
    """

    graph: Graph
    train: Links
    held_out: dict[str, HeldOut]
    whole_train: Links | None = None

    def count(self, part: str) -> int:
        return len(self.held_out[part].links) if part in self.held_out else 0

    def known(self, part: str) -> Links:
        """The links that are no rivals when `part` is ranked. Validation never learns of test links."""
        links = self.graph.links
        if part == "test" or "test" not in self.held_out:
            return links
        return links[~np.isin(links.keys, self.held_out["test"].links.keys)]


@dataclass(frozen=True, eq=False)
class Split:
    graphs: dict[str, GraphSplit]
    alignments: list[Alignment]
    notes: list[str] = field(default_factory=list)

    def partners(self, name: str) -> list[tuple[GraphSplit, np.ndarray]]:
        """Each graph that is aligned with graph `name`, and (a, 2) its nodes beside their counterparts."""
        return [
            (self.graphs[each.left], each.pairs)
            if name == each.right
            else (self.graphs[each.right], each.pairs[:, ::-1])
            for each in self.alignments
            if name in (each.left, each.right)
        ]

    def with_borrowed_links(self) -> Split:
        """The split that trains on the whole of each training file."""
        graphs = dict(self.graphs)
        for name, split in self.graphs.items():
            if split.whole_train is not None:
                rest = {part: held for part, held in split.held_out.items() if part != "valid"}
                graphs[name] = GraphSplit(split.graph, split.whole_train, rest)
        return replace(self, graphs=graphs)

    def with_all_links(self) -> Split:
        graphs = {name: GraphSplit(each.graph, each.graph.links, {}) for name, each in self.graphs.items()}
        return replace(self, graphs=graphs)

    def with_test_links(self, name: str, links: Links) -> Split:
        """The split that tests graph `name` on those of `links` that it did not train on."""
        graph, train = self.graphs[name].graph, self.graphs[name].train
        notes: list[str] = []
        trained_on = np.isin(links.keys, train.keys)
        note(notes, "pairs", "links that the run trained on, left out", trained_on.sum())
        if not (links := links[~trained_on]):
            raise CrossnetError("pairs: the run trained on all of these links, so none is left to evaluate")
        graph = replace(graph, links=Links.union([graph.links, links]))
        test = HeldOut(links, draw_negatives(graph, graph.links.pairs, len(links), np.random.default_rng(0)))
        return Split(self.graphs | {name: GraphSplit(graph, train, {"test": test})}, self.alignments, notes)


def split_study(study: Study, settings: SplitSettings) -> Split:
    if settings.valid + settings.test >= 1:
        raise CrossnetError("split.valid and split.test leave no links to train on; they must sum to under 1")
    for name in settings.keep_links or {}:
        study.graph(name, "split.keep_links")
    notes: list[str] = []
    dates = choose_dates(study, settings, notes)
    graphs, problems = {}, {}
    for name, graph in study.graphs.items():
        try:
            graphs[name] = _split_graph(graph, settings, dates, notes)
        except _TooSmall as problem:  # it can still lend its links to the others
            if graph.valid or graph.test or dates:
                raise
            problems[name] = problem
            graphs[name] = _split_graph(graph, replace(settings, valid=0, test=0), dates, notes)
    if len(problems) == len(graphs):
        raise next(iter(problems.values()))
    notes += [f"{name}: too small or too dense to hold links out, so trained whole" for name in problems]
    if dates:  # dates, unlike shares, do not say how large the parts are
        for name, each in graphs.items():
            sizes = ", ".join(f"{each.count(part):,} {part}" for part in PARTS)
            notes.append(f"{name}: {len(each.train):,} training links, {sizes}")
    return Split(graphs, _kept_anchors(study, settings), notes)


def _kept_anchors(study: Study, settings: SplitSettings) -> list[Alignment]:
    alignments = []
    for alignment in study.alignments:
        kept = _some(len(alignment.pairs), settings.keep_anchors, settings.random(alignment.name, "anchors"))
        if len(kept):
            withheld = np.delete(alignment.pairs, kept, axis=0)
            alignments.append(replace(alignment, pairs=alignment.pairs[kept], withheld=withheld))
    return alignments


def draw_negatives(graph: Graph, taken: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """(count, 2) different pairs of `graph`, uniform over those that are not in (t, 2) `taken`."""
    if graph.relations is not None or not count:
        return taken[:0]
    free = FreeCells.non_links(torch.from_numpy(taken).T, graph.size, graph.directed, graph.left)
    cells_per_pair = 1 if graph.directed or graph.left else 2
    if free.count < count * cells_per_pair:
        raise _TooSmall(
            f"{graph.name}: too dense to evaluate: {count:,} non-links are needed and "
            f"{free.count // cells_per_pair:,} are left; lower split.valid and split.test"
        )
    numbers = np.sort(random.choice(free.count, count * cells_per_pair, replace=False))
    pairs = random.permutation(free.at(torch.from_numpy(numbers)).T.numpy())
    if not graph.directed:
        pairs.sort(axis=1)
    _, first = np.unique(pair_keys(pairs), return_index=True)
    return pairs[np.sort(first)[:count]]


def _split_graph(graph: Graph, settings: SplitSettings, dates: Dates | None, notes: list[str]) -> GraphSplit:
    known, whole_train = graph.known_links(), None
    # Test links from the user's file or from the future must not shape the choice of a checkpoint.
    sealed = True
    if graph.own_split:
        train = _thinned(graph.name, graph.links, settings)
        test = Links.union([graph.test or known[:0]])
        if graph.valid is None:
            whole_train = Links.union([train])
            train, valid = _borrow(replace(graph, links=train), settings)
        else:
            train, valid = Links.union([train]), Links.union([graph.valid])
    else:
        if dates is not None and graph.links.time is not None:
            train, valid, test = cut_by_time(graph, dates)
        else:
            train, valid, test = _cut_at_random(graph, settings.valid, settings.test, settings)
            sealed = False
        train = _thinned(graph.name, train, settings)

    held_out = {}
    taken = known.pairs[~np.isin(known.keys, test.keys)] if sealed else known.pairs
    for part, links in zip(PARTS, (valid, test), strict=True):
        negatives = draw_negatives(graph, taken, len(links), settings.random(graph.name, part))
        taken = np.concatenate([known.pairs, negatives])
        if links:
            held_out[part] = HeldOut(links, negatives)

    seen = np.bincount((whole_train or train).pairs.ravel(), minlength=graph.size) > 0
    unseen = np.count_nonzero(~seen[test.pairs].all(axis=1))
    note(notes, graph.name, "test links at a node with no training link, evaluated too", unseen)
    whole = replace(graph, links=known, own_split=False, valid=None, test=None)
    return GraphSplit(whole, train, held_out, whole_train if valid else None)


def _thinned(name: str, links: Links, settings: SplitSettings) -> Links:
    share = (settings.keep_links or {}).get(name)
    if share is not None and not (links := links[_some(len(links), share, settings.random(name, "links"))]):
        raise CrossnetError(f"split.keep_links leaves {name} no training link")
    return links


def _borrow(graph: Graph, settings: SplitSettings) -> tuple[Links, Links]:
    """Validation links out of the user's training links: the latest ones, if they have enough dates."""
    if graph.links.time is not None and settings.by != "random":
        dates = Dates.for_shares([graph.links], settings.valid, 0)
        if dates is not None:
            return cut_by_time(graph, dates)[:2]
    return _cut_at_random(graph, settings.valid, 0, settings)[:2]


def _cut_at_random(
    graph: Graph, valid_share: float, test_share: float, settings: SplitSettings
) -> tuple[Links, Links, Links]:
    links = Links.union([graph.links])
    valid, test = (max(1, round(share * len(links))) if share else 0 for share in (valid_share, test_share))
    if valid + test >= len(links):
        raise _TooSmall(
            f"{graph.name}: {len(links)} links are too few to hold any out and still train; "
            "add links, or set split.valid=0 split.test=0"
        )
    order = settings.random(graph.name).permutation(len(links))
    in_test, in_valid, in_train = (np.sort(rows) for rows in np.split(order, [test, test + valid]))
    return links[in_train], links[in_valid], links[in_test]


def _some(count: int, share: float, random: np.random.Generator) -> np.ndarray:
    """Sorted indices of a share of `count` rows. A smaller share is a subset of a larger one."""
    return np.sort(random.permutation(count)[: round(share * count)])
