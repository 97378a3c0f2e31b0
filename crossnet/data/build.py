"""The rules that turn raw index arrays into links, features and anchors, whatever their source."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations

import numpy as np

from crossnet.data.links import MAX_ENTITIES, MAX_RELATIONS, Links, is_among, row_keys
from crossnet.data.study import Alignment, Graph
from crossnet.errors import CrossnetError


def note(notes: list[str], where: str, rule: str, count: int | np.integer) -> None:
    """Record how often a rule fired, if it did."""
    if count:
        notes.append(f"{where}: {rule}: {int(count):,}")


def clean_links(
    pairs: np.ndarray,
    weight: np.ndarray | None = None,
    time: np.ndarray | None = None,
    *,
    directed: bool = False,
    where: str,
    notes: list[str],
) -> Links:
    """Canonical links from (m, 2) node indices in any order.

    Self-loops and weights of zero or less are left out. Repeats of a link (at one time) are merged, and
    their weights add up. An undirected link listed both ways takes the heavier direction's weight, so a
    symmetric listing means the same as half of it.
    """
    source, target = np.asarray(pairs, dtype=np.int64).reshape(-1, 2).T
    keep = source != target
    note(notes, where, "self-loops left out", np.count_nonzero(~keep))
    if weight is not None:
        if not np.isfinite(weight).all():
            raise CrossnetError(f"{where}: a weight is not a finite number")
        note(notes, where, "links of weight zero left out", np.count_nonzero(keep & (weight == 0)))
        note(notes, where, "links of negative weight left out", np.count_nonzero(keep & (weight < 0)))
        keep &= weight > 0
    # A key's lowest bit says whether the link was listed backwards, so that one sort carries it along.
    keys = source << 33 | target << 1
    if not directed:
        keys = np.minimum(keys, target << 33 | source << 1 | 1)
    keys, weight, time = keys[keep], _take(weight, keep), _take(time, keep)
    if weight is None and time is None:
        keys.sort()  # several times faster than finding the order
        starts = run_starts(keys >> 1)
    else:
        order, starts = sort_into_runs(keys >> 1, time)
        keys, weight, time = keys[order], _take(weight, order), _take(time, order)
    backward = (keys & 1).astype(bool)
    both_ways = np.logical_or.reduceat(backward, starts) & ~np.logical_and.reduceat(backward, starts)
    repeats = len(keys) - len(starts) - np.count_nonzero(both_ways)
    note(notes, where, "repeated links merged" + ("" if weight is None else ", weights added"), repeats)
    note(notes, where, "links listed in both directions, kept once", np.count_nonzero(both_ways))

    total = None
    if weight is not None:
        each = weight.astype(np.float64, copy=False)
        forth, back = (np.add.reduceat(each * way, starts) for way in (~backward, backward))
        unequal = np.count_nonzero(both_ways & (forth != back))
        note(notes, where, "links whose two directions differ in weight, the larger kept", unequal)
        total = _as_float32(np.maximum(forth, back), where)
    return Links(pairs_of(keys[starts] >> 1), total, _take(time, starts))


def clean_triples(
    pairs: np.ndarray, relation: np.ndarray, time: np.ndarray | None = None, *, where: str, notes: list[str]
) -> Links:
    """Canonical triples from (m, 2) heads and tails, and (m,) relations and times. Self-loops stay."""
    for indices, limit, what in ((pairs, MAX_ENTITIES, "entities"), (relation, MAX_RELATIONS, "relations")):
        if indices.max(initial=0) >= limit:
            raise CrossnetError(f"{where}: the graph has over {limit:,} {what}, which is the limit")
    links = Links(pairs.astype(np.int64), time=time, relation=relation.astype(np.int64))
    order, starts = sort_into_runs(links.keys, time)
    links = links[order[starts]]
    note(notes, where, "repeated triples merged", len(pairs) - len(links))
    return links


def graph_of_parts(
    name: str,
    nodes: np.ndarray,
    links: Mapping[str, Links],
    non_links: Mapping[str, Links],
    directed: bool,
    notes: list[str],
) -> Graph:
    """From what one table lists or, for a split of its own, the tables "train", "valid" and "test"."""
    links, main = _disjoint(links, name, notes), next(iter(links))
    denied = {"train" if part == main else part: pairs for part, pairs in non_links.items()}
    graph = Graph(name, nodes, links[main], directed, main == "train", links.get("valid"), links.get("test"))
    return replace(graph, non_links=_never_linked(denied, links, name, notes))


def _disjoint(parts: Mapping[str, Links], name: str, notes: list[str]) -> dict[str, Links]:
    """A link stays in the first split that has it, so that training never depends on a held-out file.

    A row that comes after all of the earlier split's times stays too, as the link was seen again.
    """
    parts = dict(parts)
    for earlier, later in combinations(parts, 2):
        shared = is_among(parts[later].keys, parts[earlier].keys)
        note(notes, name, f"{later} links that are also in {earlier}, left out of {later}", shared.sum())
        if shared.all():
            raise CrossnetError(f"{name}: no {later} link is left, as they are also in {earlier}")
        parts[later] = parts[later][~shared | _after(parts[later], parts[earlier])]
    return parts


def _after(later: Links, earlier: Links) -> np.ndarray | bool:
    if later.time is None or earlier.time is None or later.label is not None:
        return False
    return later.time.dtype == earlier.time.dtype and later.time > earlier.time.max()


def _never_linked(
    denied: Mapping[str, Links], links: Mapping[str, Links], name: str, notes: list[str]
) -> dict[str, Links]:
    """Each part's non-links, less those that any part links or that an earlier part lists."""
    kept: dict[str, Links] = {}
    for part, pairs in denied.items():
        for rule, others in (("links elsewhere or at another time", links), ("in an earlier part", kept)):
            count, pairs = len(pairs), reduce(Links.without, others.values(), pairs)
            note(notes, name, f"{part} non-links left out, as they are {rule}", count - len(pairs))
        if pairs:
            kept[part] = pairs
    return kept


def triples_graph(
    name: str, parts: Mapping[str, np.ndarray], notes: list[str], entities: np.ndarray | None = None
) -> Graph:
    """A graph from (m, 3) arrays of heads, relations and tails as text.

    Args:
        parts: the triples under "edges" or, for a split of its own, "train", "valid" and "test".
        entities: further ids, which need not stand in any triple.
    """
    rows = np.concatenate(list(parts.values()))
    ids = np.concatenate([rows[:, ::2].ravel(), [] if entities is None else entities])
    nodes, relations = (np.array(sorted(set(texts)), object) for texts in (ids, rows[:, 1]))
    links = {}
    for part, triples in parts.items():
        pairs, relation = positions(triples[:, ::2], nodes), positions(triples[:, 1], relations)
        links[part] = clean_triples(pairs, relation, where=f"{name} {part}", notes=notes)
    return replace(graph_of_parts(name, nodes, links, {}, True, notes), relations=relations)


def numbers_as_ids(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(str).astype(object)


def positions(ids: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each of `ids` stands in `among`; -1 for one that is not there."""
    place = {value: position for position, value in enumerate(among)}
    return np.array([place.get(value, -1) for value in ids.flat], np.int64).reshape(ids.shape)


def scale_features(raw: np.ndarray, headings: Sequence[str] | None = None) -> np.ndarray:
    """(n, f) numbers → float32: sign(x) log(1 + |x|), then each column to mean 0 and variance 1.

    The logarithm tames counts and leaves small signed values nearly alone. NaN marks what is missing: it
    counts towards no mean and becomes 0, the mean. Columns are put in the order of their `headings`, so
    that two graphs with the same columns agree on what each one means.
    """
    values = np.asarray(raw, dtype=np.float64)
    if headings is not None:
        values = values[:, sorted(range(len(headings)), key=lambda i: name_key(headings[i]))]
    known = ~np.isnan(values)
    count = known.sum(axis=0).clip(min=1)
    values = np.where(known, np.sign(values) * np.log1p(np.abs(values)), 0)
    centred = np.where(known, values - values.sum(axis=0) / count, 0)
    spread = np.sqrt(np.square(centred).sum(axis=0) / count)
    varies = spread > 1e-12 * np.abs(values).max(axis=0, initial=0)  # rounding error is no variation
    return np.divide(centred, spread, out=np.zeros_like(centred), where=varies).astype(np.float32)


def make_alignment(
    left: str, right: str, pairs: np.ndarray, non_anchors: np.ndarray | None = None
) -> Alignment:
    """An alignment from (a, 2) indices in any order. `left` must come before `right` in the study."""

    def tidy(rows: np.ndarray) -> np.ndarray:
        return pairs_of(np.unique(row_keys(np.asarray(rows, dtype=np.int64).reshape(-1, 2))))

    known = tidy(non_anchors) if non_anchors is not None and len(non_anchors) else None
    return Alignment(left, right, tidy(pairs), known)


def align_by_names(a: Graph, b: Graph, notes: list[str]) -> Alignment:
    """Anchor the nodes whose name (or id, without one) belongs to exactly one node in each graph."""
    in_a, in_b = _nodes_by_name(a), _nodes_by_name(b)
    shared = in_a.keys() & in_b.keys()
    pairs = [in_a[name] + in_b[name] for name in shared if len(in_a[name]) == len(in_b[name]) == 1]
    note(notes, f"{a.name}--{b.name}", "ambiguous names left out", len(shared) - len(pairs))
    # Graphs without a type's name in common may just call their types differently.
    if set(a.type_names) & set(b.type_names) - {""}:
        types = [{a.type_names[a.node_types[i]], b.type_names[b.node_types[j]]} - {""} for i, j in pairs]
        pairs = [pair for pair, each in zip(pairs, types, strict=True) if len(each) < 2]
        note(notes, f"{a.name}--{b.name}", "equal names of different types left out", len(types) - len(pairs))
    return make_alignment(a.name, b.name, np.array(pairs))


def name_key(name: str) -> str:
    """What is left of a name without its case, spacing and Unicode form."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return "".join(folded.split())


def _nodes_by_name(graph: Graph) -> dict[str, list[int]]:
    names = graph.nodes if graph.names is None else np.where(graph.names == "", graph.nodes, graph.names)
    nodes = defaultdict(list)
    for index, name in enumerate(names):
        nodes[name_key(name)].append(index)
    return nodes


def sort_into_runs(keys: np.ndarray, time: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The order by key and then time, and where in it each run of equal rows starts."""
    order = np.argsort(keys)
    keys = keys[order]
    if time is None:
        return order, run_starts(keys)
    # Sorting by two columns is slow, so only the rows with equal keys go through it.
    sizes = np.diff(run_starts(keys), append=len(keys))
    tied = np.repeat(sizes > 1, sizes)
    order[tied] = order[tied][np.lexsort([time[order[tied]], keys[tied]])]
    return order, run_starts(keys, time[order])


def run_starts(*columns: np.ndarray) -> np.ndarray:
    new = np.ones(len(columns[0]), bool)
    new[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return np.flatnonzero(new)


def _take(column: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if column is None else column[rows]


def pairs_of(keys: np.ndarray) -> np.ndarray:
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def _as_float32(weight: np.ndarray, where: str) -> np.ndarray:
    limits = np.finfo(np.float32)
    if weight.max(initial=0) > limits.max:
        raise CrossnetError(f"{where}: a weight of {weight.max():g} is too large; rescale the weights")
    return weight.clip(min=limits.tiny).astype(np.float32)
