"""Dividing each graph's links into training, validation and test."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch

from crossnet.bounds import PartialShare, Seed, Share
from crossnet.data.build import note
from crossnet.data.hiding import new_in, units
from crossnet.data.study import Alignment, Graph, Links, Study, pair_keys
from crossnet.data.timeline import Dates, choose_dates, cut_by_time
from crossnet.errors import CrossnetError
from crossnet.ops.sampling import FreeCells

PARTS = ("valid", "test")
By = Literal["random", "group", "time", "given"]


class _TooSmall(CrossnetError):
    """A graph cannot spare the links, or the non-links, for evaluation."""


@dataclass(frozen=True)
class SplitSettings:
    """See conf/config.yaml."""

    seed: Seed = 0
    valid: PartialShare = 0.1
    test: PartialShare = 0.1
    by: Literal["auto", "random", "group", "time"] = "auto"
    valid_from: float | str | None = None
    test_from: float | str | None = None
    keep_anchors: Share = 1.0
    keep_links: dict[str, Share] | None = None

    def random(self, *purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that one graph's split never depends on another's."""
        return np.random.default_rng([self.seed, *(zlib.crc32(word.encode()) for word in purpose)])


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Links to be found.

    Attributes:
        negatives: (m, 2) as many pairs, uniform over all non-links, as in the paper; none for triples.
        by: how the links were held out.
        non_links: those that the user gave for this part, if any.
    """

    links: Links
    negatives: np.ndarray
    by: By = "given"
    non_links: Links | None = None


@dataclass(frozen=True, eq=False)
class GraphSplit:
    """One graph's parts. A history has a row for each time or group of a link, if the split goes by those.

    Attributes:
        graph: with every known link in `links`.
        history: the training links.
        held_out: "valid" and "test", where the graph has such links.
        whole_train: the history of the user's training file, if the validation links were borrowed from it.
        whole: the history of every known link.
    """

    graph: Graph
    history: Links
    held_out: dict[str, HeldOut]
    whole_train: Links | None = None
    whole: Links | None = None

    @cached_property
    def train(self) -> Links:
        """Each training link once."""
        return self.history.merged()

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
                graphs[name] = replace(split, history=split.whole_train, held_out=rest, whole_train=None)
        return replace(self, graphs=graphs)

    def with_all_links(self) -> Split:
        graphs = {
            name: GraphSplit(each.graph, each.whole or each.graph.links, {})
            for name, each in self.graphs.items()
        }
        return replace(self, graphs=graphs)

    def with_test_links(self, name: str, links: Links, non_links: Links | None = None) -> Split:
        """The split that tests graph `name` on those of `links` that it did not train on."""
        graph, train = self.graphs[name].graph, self.graphs[name].train
        notes: list[str] = []
        trained_on = np.isin(links.keys, train.keys)
        note(notes, "pairs", "links that the run trained on, left out", trained_on.sum())
        if not (links := links[~trained_on]):
            raise CrossnetError("pairs: the run trained on all of these links, so none is left to evaluate")
        graph = replace(graph, links=Links.union([graph.links, links]))
        negatives = draw_negatives(graph, graph.links.pairs, len(links), np.random.default_rng(0))
        test = HeldOut(links, negatives, non_links=non_links or None)
        return Split(self.graphs | {name: GraphSplit(graph, train, {"test": test})}, self.alignments, notes)


def split_study(study: Study, settings: SplitSettings) -> Split:
    if settings.valid + settings.test >= 1:
        raise CrossnetError("split.valid and split.test leave no links to train on; they must sum to under 1")
    for name in settings.keep_links or {}:
        study.graph(name, "split.keep_links")
    if settings.by == "group" and not study.has_groups:
        raise CrossnetError("split.by=group needs a table of groups and their members, such as members.csv")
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
    if graph.own_split:
        rows = _history(graph.links, settings, by_time=settings.by in ("auto", "time"))
        train = _thinned(graph.name, rows, settings)
        test = Links.union([graph.test or known[:0]])
        if graph.valid is None:
            whole_train = train
            by, train, valid = _borrow(replace(graph, links=train), settings)
        else:
            by, valid = "given", Links.union([graph.valid])
        ways: tuple[By, By] = (by, "given")
        rows = _followed_by(rows, [part for part in (graph.valid, graph.test) if part])
    else:
        rows = _history(graph.links, settings, by_time=dates is not None)
        by, train, valid, test = _cut(replace(graph, links=rows), dates, settings)
        train, ways = _thinned(graph.name, train, settings), (by, by)

    held_out, non_links = {}, _non_links(graph, settings)
    # Test links from the user's file or from the future must not shape the choice of a checkpoint.
    taken = known.pairs[~np.isin(known.keys, test.keys)] if ways[1] in ("given", "time") else known.pairs
    for part, links, by in zip(PARTS, (valid, test), ways, strict=True):
        negatives = draw_negatives(graph, taken, len(links), settings.random(graph.name, part))
        taken = np.concatenate([known.pairs, negatives])
        if links:
            held_out[part] = HeldOut(links, negatives, by, non_links.get(part) or None)

    tested = whole_train or train
    unseen = np.count_nonzero(~graph.linked(tested)[test.pairs].all(axis=1))
    note(notes, graph.name, "test links at a node with no training link", unseen)
    if graph.directed and ways[1] != "random":
        joined = np.isin(pair_keys(test.pairs[:, ::-1]), pair_keys(tested.pairs))
        note(notes, graph.name, "test links whose ends training links the other way, so easy", joined.sum())
    if test and graph.links.group is not None and ways[1] == "random":
        notes.append(f"{graph.name}: split.by=random is easy, as the rest of each group stays in training")
    whole = replace(graph, links=known, own_split=False, valid=None, test=None)
    return GraphSplit(whole, train, held_out, whole_train if valid else None, rows)


def _history(links: Links, settings: SplitSettings, by_time: bool) -> Links:
    """`links` with only the times and groups that the split goes by."""
    rows = replace(
        links, time=links.time if by_time else None, group=None if settings.by == "random" else links.group
    )
    return Links.union([rows]) if rows.time is None and rows.group is None else rows


def _followed_by(history: Links, parts: list[Links]) -> Links:
    """The history with the user's held-out links. Those without a time come last, each in its own group."""
    if not parts or (history.time is None and history.group is None):
        return Links.union([history, *parts]) if parts else history
    for part in parts:
        time = group = None
        if history.time is not None:
            timed = part.time is not None and part.time.dtype == history.time.dtype
            time = part.time if timed else np.full(len(part), history.time.max())
        if history.group is not None:
            group = history.group.max() + 1 + units(part)
        history = Links.concatenate([history, replace(part, time=time, group=group)])
    return history


def _thinned(name: str, history: Links, settings: SplitSettings) -> Links:
    if (share := (settings.keep_links or {}).get(name)) is None:
        return history
    unit = np.unique(history.keys, return_inverse=True)[1] if history.group is None else units(history)
    if not (history := history[np.isin(unit, _some(unit.max() + 1, share, settings.random(name, "links")))]):
        raise CrossnetError(f"split.keep_links leaves {name} no training link")
    return history


def _borrow(graph: Graph, settings: SplitSettings) -> tuple[By, Links, Links]:
    """Validation links out of the user's training links: the latest ones, if they have enough dates."""
    dates = None if graph.links.time is None else Dates.for_shares([graph.links], settings.valid, 0)
    return _cut(graph, dates, replace(settings, test=0))[:3]


def _cut(graph: Graph, dates: Dates | None, settings: SplitSettings) -> tuple[By, Links, Links, Links]:
    """The training history, and the validation and test links."""
    links = graph.links
    if dates is not None and links.time is not None:
        return "time", *cut_by_time(graph, dates)
    unit, grouped = units(links), links.group is not None
    count = int(unit.max(initial=-1)) + 1
    valid, test = (max(1, round(share * count)) if share else 0 for share in (settings.valid, settings.test))
    if valid + test >= count:
        what = "groups" if grouped else "links"
        raise _TooSmall(
            f"{graph.name}: too few {what} ({count}) to hold any out and still train; "
            f"add {what}, or set split.valid=0 split.test=0"
        )
    place = np.argsort(settings.random(graph.name).permutation(count))[unit]
    in_test, in_train = place < test, place >= test + valid
    held = new_in(links, ~in_test & ~in_train, in_train), new_in(links, in_test, ~in_test)
    return "group" if grouped else "random", links[in_train], *held


def _non_links(graph: Graph, settings: SplitSettings) -> dict[str, Links]:
    """The user's non-links for each part. Those of a table that is split are shared out like its links."""
    parts = dict(graph.non_links)
    if listed := parts.pop("train", None):
        shares = np.cumsum([0 if graph.own_split else settings.test, settings.valid * (graph.valid is None)])
        order = settings.random(graph.name, "non-links").permutation(len(listed))
        test, valid, _ = np.split(order, np.ceil(shares * len(listed)).astype(int))
        parts = {"valid": listed[np.sort(valid)], "test": listed[np.sort(test)]} | parts
    return parts


def _some(count: int, share: float, random: np.random.Generator) -> np.ndarray:
    """Sorted indices of a share of `count` rows. A smaller share is a subset of a larger one."""
    return np.sort(random.permutation(count)[: round(share * count)])
