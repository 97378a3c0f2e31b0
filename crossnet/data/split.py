"""Dividing each graph's links into training, validation and test."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import islice

import numpy as np
import torch

from crossnet.data.build import note
from crossnet.data.clock import Horizon
from crossnet.data.links import Links, is_among, row_keys
from crossnet.data.node_types import non_links_of
from crossnet.data.splitters import By, ByTime, Fold, SplitSettings, splitter, units
from crossnet.data.study import Alignment, Graph, Study
from crossnet.data.timeline import Dates, choose_dates, choose_horizon, held_out_at_random
from crossnet.errors import CrossnetError

PARTS = ("valid", "test")


class _TooSmall(CrossnetError):
    """A graph cannot spare the links, or the non-links, for evaluation."""


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Links to be found.

    Attributes:
        negatives: (m, 2) as many pairs, uniform over all non-links, as in the paper; of plain graphs only.
        by: how the links were held out.
        non_links: those that the user gave for this part, if any.
        candidates: (c,) the only nodes that are ranked, where a table's columns are held out whole.
        repeats: in a split by time, the training links that were seen again in this period.
    """

    links: Links
    negatives: np.ndarray
    by: By = "given"
    non_links: Links | None = None
    candidates: np.ndarray | None = None
    repeats: Links | None = None

    @staticmethod
    def of(fold: Fold, by: By) -> HeldOut:
        return HeldOut(fold.hidden, fold.hidden.pairs[:0], by, None, fold.candidates, fold.repeats or None)


@dataclass(frozen=True, eq=False)
class GraphSplit:
    """One graph's parts. A history has a row for each time or group of a link, if the split goes by those.

    Attributes:
        graph: with every known link in `links`.
        history: the training links.
        held_out: "valid" and "test", where the graph has such links.
        whole_train: the history that the tested model fits, if the validation links were only borrowed.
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
        """The links that are no negatives when `part` is ranked. Validation never learns of test links."""
        links = self.graph.links
        if any(each.by == "time" for each in self.held_out.values()):  # links may come after the test, too
            parts = [self.held_out[it].links for it in {"valid", part} if it in self.held_out]
            return Links.union([self.train, *parts])
        if part == "test" or "test" not in self.held_out:
            return links
        return links.without(self.held_out["test"].links)


@dataclass(frozen=True, eq=False)
class Split:
    """Attributes: horizon, how far ahead links are predicted, if any history has times."""

    graphs: dict[str, GraphSplit]
    alignments: list[Alignment]
    notes: list[str] = field(default_factory=list)
    horizon: Horizon | None = None

    def partners(self, name: str) -> list[tuple[GraphSplit, np.ndarray]]:
        """Each graph that is aligned with graph `name`, and (a, 2) its nodes beside their counterparts."""
        return [
            (self.graphs[each.left], each.pairs)
            if name == each.right
            else (self.graphs[each.right], each.pairs[:, ::-1])
            for each in self.alignments
            if name in (each.left, each.right)
        ]

    def anchored(self, name: str) -> np.ndarray:
        """(n,) whether each node of graph `name` has a counterpart in any other."""
        anchored = np.zeros(self.graphs[name].graph.size, bool)
        for _, anchors in self.partners(name):
            anchored[anchors[:, 1]] = True
        return anchored

    def alone(self, names: Iterable[str]) -> Split:
        """These graphs with nothing to borrow from: no others, no anchors and no side links."""
        bare = {name: replace(self.graphs[name].graph, side_links={}) for name in names}
        graphs = {name: replace(self.graphs[name], graph=graph) for name, graph in bare.items()}
        return Split(graphs, [], horizon=self.horizon)

    def with_borrowed_links(self) -> Split:
        """The split that also trains on the validation links that were only borrowed."""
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
        count, links = len(links), links.without(train)
        note(notes, "pairs", "links that the run trained on, left out", count - len(links))
        if not links:
            raise CrossnetError("pairs: the run trained on all of these links, so none is left to evaluate")
        graph = replace(graph, links=Links.union([graph.links, links]))
        negatives = draw_negatives(graph, graph.links.pairs, len(links), np.random.default_rng(0))
        test = HeldOut(links, negatives, non_links=non_links or None)
        own = GraphSplit(graph, self.graphs[name].history, {"test": test})
        # Nothing says how long a period these links took, so no probability can be checked on them.
        horizon = self.horizon and replace(self.horizon, tested=0.0)
        return Split(self.graphs | {name: own}, self.alignments, notes, horizon)


def split_folds(study: Study, settings: SplitSettings) -> list[Split]:
    """One split, or one for each fold of a cross-validation."""
    return [split_study(study, settings, number) for number in range(settings.folds or 1)]


def split_study(study: Study, settings: SplitSettings, number: int = 0) -> Split:
    """Args: number, of the fold in a cross-validation."""
    # A table's validation links are a share of its training links.
    if settings.valid + settings.test >= 1 and study.kind != "bipartite":
        raise CrossnetError("split.valid and split.test leave no links to train on; they must sum to under 1")
    for name in settings.keep_links or {}:
        study.graph(name, "split.keep_links")
    if settings.by == "group" and not study.has_groups:
        raise CrossnetError("split.by=group needs a table of groups and their members, such as members.csv")
    notes: list[str] = []
    dates = choose_dates(study, settings, notes)
    if settings.by == "auto" and settings.horizon is None and (mixed := held_out_at_random(study)):
        notes.append(f"times are not used, as the training file of {mixed[0]} runs past its held-out links")
        settings = replace(settings, by="group")
    graphs, problems, whole = {}, {}, replace(settings, valid=0, test=0, folds=None)
    for name, graph in study.graphs.items():
        try:
            graphs[name] = _split_graph(graph, settings, dates, number, notes)
        except _TooSmall as problem:  # it can still lend its links to the others
            if graph.valid or graph.test or dates:
                raise
            problems[name] = problem
            graphs[name] = _split_graph(graph, whole, dates, 0, notes)
    if len(problems) == len(graphs):
        raise next(iter(problems.values()))
    notes += [f"{name}: too small or too dense to hold links out, so trained whole" for name in problems]
    if dates:  # dates, unlike shares, do not say how large the parts are
        for name, each in graphs.items():
            sizes = ", ".join(f"{each.count(part):,} {part}" for part in PARTS)
            notes.append(f"{name}: {len(each.train):,} training links, {sizes}")
    return Split(graphs, _kept_anchors(study, settings), notes, choose_horizon(study, settings, dates, notes))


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
    if graph.kind != "graphs" or not count:
        return taken[:0]
    non_links, orders = non_links_of(graph, taken), 1 if graph.directed else 2
    if non_links.count < count * orders:
        raise _TooSmall(
            f"{graph.name}: too dense to evaluate: {count:,} non-links are needed and "
            f"{non_links.count // orders:,} are left; lower split.valid and split.test"
        )
    numbers = np.sort(random.choice(non_links.count, count * orders, replace=False))
    pairs = random.permutation(non_links.at(torch.from_numpy(numbers)).T.numpy())
    if not graph.directed:
        pairs.sort(axis=1)
    _, first = np.unique(row_keys(pairs), return_index=True)
    return pairs[np.sort(first)[:count]]


def _split_graph(
    graph: Graph, settings: SplitSettings, dates: Dates | None, number: int, notes: list[str]
) -> GraphSplit:
    if graph.own_split and settings.folds:
        raise CrossnetError(f"split.folds: {graph.name} has its own split; put all its links in one table")
    if settings.new not in (None, "nodes") and not (graph.directed or graph.sides):
        raise CrossnetError(
            f"split.new: {graph.name} is undirected, so has no {settings.new}; set it to nodes"
        )
    if graph.valid and not graph.valid.are_positive(graph.links).any():
        raise CrossnetError(f"{graph.name}: no row of valid counts as a link, so it can choose no settings")
    timed = dates is not None
    if graph.own_split:
        timed, dates = settings.by_time, None
    rows = _history(graph.links, settings, timed)
    by = "time" if rows.time is not None else settings.new or _by_unit(rows)
    # The tested model fits all training links of a table or a user's file, and all that precede a date.
    borrows = graph.valid is None and bool(graph.own_split or graph.sides or by == "time")
    parts = _own_parts(graph, rows.time is not None)
    train = rows
    if graph.own_split:
        rows = _followed_by(rows, [part for part in (graph.valid, graph.test) if part])
    else:
        shares = [1 / settings.folds] * settings.folds if settings.folds else [settings.test, settings.valid]
        chosen = ByTime([dates.window("test")]) if by == "time" and dates else splitter(by, shares)
        folds = chosen.folds(rows, settings.random(graph.name), nested=not settings.folds)
        wanted = ["test"] if borrows or settings.folds else PARTS[::-1]
        for part, fold in zip(wanted, islice(folds, number, None), strict=False):
            _check_fold(graph, rows, fold, by, settings, tests=part == "test")
            train, parts[part] = fold.shown, HeldOut.of(fold, by)
    tested = train = _thinned(graph.name, train, settings)
    if borrows or settings.folds:
        by, fold = _borrow(graph, train, by, dates, settings)
        train, parts["valid"] = fold.shown, HeldOut.of(fold, by)

    whole = replace(graph, links=graph.known_links(), own_split=False, valid=None, test=None)
    held_out = _with_negatives(graph, whole.links, {it: parts[it] for it in PARTS if it in parts}, settings)
    if test := held_out.get("test"):
        _note_test(graph, tested if borrows else train, test, notes)
    return GraphSplit(whole, train, held_out, tested if borrows and "valid" in held_out else None, rows)


def _own_parts(graph: Graph, timed: bool) -> dict[str, HeldOut]:
    """A later file with times may list a known link again, which is then a repeat."""
    parts, known = {}, [graph.links]
    for part, rows in zip(PARTS, (graph.valid, graph.test), strict=True):
        if rows:
            links = Links.union([rows])
            again = links[is_among(links.keys, graph.links.keys) & timed]
            parts[part] = HeldOut(reduce(Links.without, known, links), rows.pairs[:0], repeats=again or None)
            known.append(rows)
    return parts


def _borrow(
    graph: Graph, train: Links, by: By, dates: Dates | None, settings: SplitSettings
) -> tuple[By, Fold]:
    """Validation links out of the training links: the latest ones, if they have enough dates."""
    if by == "time" and not (dates := dates or Dates.for_shares([train], settings.valid, 0)):
        by = _by_unit(train)
    chosen = ByTime([dates.window("valid")]) if by == "time" and dates else splitter(by, [settings.valid])
    purpose = [graph.name] if graph.own_split else [graph.name, "borrowed"]
    fold = next(chosen.folds(train, settings.random(*purpose)))
    _check_fold(graph, train, fold, by, settings, tests=False)
    return by, fold


def _by_unit(rows: Links) -> By:
    return "random" if rows.group is None else "group"


def _check_fold(graph: Graph, rows: Links, fold: Fold, by: By, settings: SplitSettings, tests: bool) -> None:
    if by == "time" and not fold.shown:
        key = "split.test_from" if tests else "split.valid_from"
        raise CrossnetError(
            f"{graph.name}: no link is old enough to train on; set a later {key}, or leave it out"
        )
    needs_links = tests and (settings.folds or (graph.sides and settings.test))
    parts = [fold.shown, fold.hidden] if needs_links else [fold.shown]
    if not all(part and part.are_positive(fold.shown).any() for part in parts):
        what = "links" if rows.group is None else "groups"
        advice = "lower split.folds" if settings.folds else "set split.valid=0 split.test=0"
        raise _TooSmall(
            f"{graph.name}: too few {what} ({units(rows).max(initial=-1) + 1}) to hold any out and still "
            f"train; add {what}, or {advice}"
        )


def _with_negatives(
    graph: Graph, known: Links, parts: dict[str, HeldOut], settings: SplitSettings
) -> dict[str, HeldOut]:
    """The parts that have links, with drawn non-links and the user's own."""
    held_out, non_links, test = {}, _non_links(graph, settings), parts.get("test")
    # Test links from the user's file or from the future must not shape the choice of a checkpoint.
    taken = (known.without(test.links) if test and test.by in ("given", "time") else known).pairs
    for part in PARTS:
        negatives = known.pairs[:0]
        if (held := parts.get(part)) and held.links:
            negatives = draw_negatives(graph, taken, len(held.links), settings.random(graph.name, part))
            held_out[part] = replace(held, negatives=negatives, non_links=non_links.get(part) or None)
        taken = np.concatenate([known.pairs, negatives])
    return held_out


def _note_test(graph: Graph, train: Links, test: HeldOut, notes: list[str]) -> None:
    pairs = test.links.pairs
    unseen = np.count_nonzero(~graph.linked(train)[pairs].all(axis=1))
    note(notes, graph.name, "test links at a node with no training link", unseen)
    if graph.directed and test.by != "random":
        joined = is_among(row_keys(pairs[:, ::-1]), row_keys(train.pairs))
        note(notes, graph.name, "test links whose ends training links the other way, so easy", joined.sum())
    if graph.links.group is not None and test.by == "random":
        notes.append(f"{graph.name}: split.by=random is easy, as the rest of each group stays in training")


def _history(links: Links, settings: SplitSettings, by_time: bool) -> Links:
    """`links` with only the times and groups that the split goes by."""
    rows = replace(
        links, time=links.time if by_time else None, group=None if settings.by == "random" else links.group
    )
    return Links.union([rows]) if rows.time is None and rows.group is None else rows


def _followed_by(history: Links, parts: list[Links]) -> Links:
    """The history with the user's held-out links. Those without a time borrow one, and groups are new."""
    if not parts or (history.time is None and history.group is None):
        return Links.union([history, *parts]) if parts else history
    for part in parts:
        time = group = None
        if history.time is not None:
            timed = part.time is not None and part.time.dtype == history.time.dtype
            time = part.time if timed else np.random.default_rng(0).choice(history.time, len(part))
        if history.group is not None:
            group = history.group.max() + 1 + units(part)
        history = Links.concatenate([history, replace(part, time=time, group=group)])
    return history


def _thinned(name: str, history: Links, settings: SplitSettings) -> Links:
    if (share := (settings.keep_links or {}).get(name)) is None:
        return history
    unit = np.unique(history.keys, return_inverse=True)[1] if history.group is None else units(history)
    kept = _some(int(unit.max()) + 1, share, settings.random(name, "links"))
    if not len(kept):
        raise CrossnetError(f"split.keep_links leaves {name} no training link")
    return history[np.isin(unit, kept)]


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
