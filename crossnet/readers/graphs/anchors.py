"""From tables of anchors, or from equal names, to a study's alignments."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pyarrow as pa

from crossnet.data.build import align_by_names, make_alignment, note
from crossnet.data.links import row_keys
from crossnet.data.study import Alignment, Graph
from crossnet.errors import CrossnetError
from crossnet.readers.graphs.nodes import refuse_near_matches
from crossnet.readers.graphs.reading import Reading
from crossnet.readers.tables.header import Layout, heading_key
from crossnet.readers.tables.table import Source
from crossnet.readers.tables.values import Table, as_text, matches


@dataclass(frozen=True, eq=False)
class AnchorSource:
    """A table of anchors, and the graphs of its columns if something other than its header names them."""

    source: Source
    graphs: tuple[str, str] | None = None


def read_alignments(
    sources: Sequence[AnchorSource], graphs: Mapping[str, Graph], reading: Reading, *, by_names: bool
) -> list[Alignment]:
    """One alignment for each pair of graphs that has anchors. Tables add to anchors found by name."""
    if len(graphs) < 2 and (sources or by_names):
        raise CrossnetError(f"aligning takes two graphs or more, but there is only {next(iter(graphs))!r}")
    listed: dict[tuple[str, ...], list[np.ndarray]] = defaultdict(list)
    for source in sources:
        table = _read(source, graphs, reading)
        names = tuple(sorted(table.layout.ids))
        listed[names].append(_labelled_pairs(table, [graphs[name] for name in names], reading.notes))

    alignments = []
    for left, right in combinations(graphs, 2):
        rows = np.concatenate([np.empty((0, 3), np.int64), *listed[left, right]])
        pairs, non_anchors = rows[rows[:, 2] == 1, :2], rows[rows[:, 2] == 0, :2]
        if (clash := np.isin(row_keys(pairs), row_keys(non_anchors))).any():
            a, b = pairs[clash][0]
            both = f"{graphs[left].nodes[a]!r} and {graphs[right].nodes[b]!r}"
            raise CrossnetError(f"{left}--{right}: {both} are labelled both 1 and 0")
        repeats = len(pairs) - len(np.unique(row_keys(pairs)))
        note(reading.notes, f"{left}--{right}", "repeated anchors merged", repeats)
        if by_names:
            named = align_by_names(graphs[left], graphs[right], reading.notes).pairs
            named = named[~np.isin(row_keys(named), row_keys(non_anchors))]
            note(reading.notes, f"{left}--{right}", "anchors found by name", len(named))
            pairs = np.concatenate([pairs, named])
        if len(pairs):
            alignments.append(make_alignment(left, right, pairs, non_anchors))

    if by_names and not alignments:
        raise CrossnetError(f"{reading.options.prefix}align=names: no two graphs share an unambiguous name")
    aligned = {name for alignment in alignments for name in (alignment.left, alignment.right)}
    if len(graphs) > 1:
        advice = f"add an alignment file, or give {reading.options.prefix}align=names"
        reading.notes += [f"{name}: has no anchors; {advice}" for name in graphs if name not in aligned]
    return alignments


def _read(source: AnchorSource, graphs: Mapping[str, Graph], reading: Reading) -> Table:
    pairs = [source.graphs] if source.graphs else combinations(graphs, 2)
    layouts = [
        Layout(pair, () if "label" in pair else ("label",), needs_header=not source.graphs, mappable=False)
        for pair in pairs
    ]
    # A graph may be called `source`, so only the label's mapping applies here.
    columns = {role: heading for role, heading in reading.options.columns.items() if role == "label"}
    known = pa.array(np.concatenate([graphs[name].nodes for name in source.graphs or graphs]), pa.string())
    label = "--".join(source.graphs or ["alignments"])
    return reading.table(source.source, layouts, label, known, replace(reading.options, columns=columns))


def _labelled_pairs(table: Table, graphs: Sequence[Graph], notes: list[str]) -> np.ndarray:
    """(a, 3): a node of each graph, and 1 for an anchor or 0 for a known non-anchor."""
    columns = []
    for graph in graphs:
        nodes = pa.array(graph.nodes, pa.string())
        ids = table.ids(graph.name).unescaped(nodes)
        refuse_near_matches(table, ids, nodes)
        columns.append(ids.positions_in(nodes)[:, 0])
    labels = np.ones(len(table))
    if "label" in table.layout.optional and "label" in table.roles:
        labels = table.numbers(table.roles["label"])
        if (bad := ~np.isin(labels, (0, 1))).any():
            raise table.bad_cell(table.roles["label"], bad, "is neither 0 nor 1")
    else:
        _refuse_hidden_labels(table)
    rows = np.column_stack([*columns, labels.astype(np.int64)])
    known = rows.min(axis=1) >= 0
    if not known.any():
        side = int(rows[0, 0] >= 0)
        problem = f"is no node of {graphs[side].name}, and no row joins two nodes; are the columns swapped?"
        raise table.bad_cell(table.roles[graphs[side].name], ~known, problem)
    rule = f"anchors that name an unknown node left out (the first in row {table.rows[known.argmin()]})"
    note(notes, table.label, rule, np.count_nonzero(~known))
    return rows[known]


def _refuse_hidden_labels(table: Table) -> None:
    """A `columns.label` that is meant for the links must not turn non-anchors into anchors."""
    for position in table.rest:
        if heading_key(table.headings[position]) == "label" or (position == 2 and not table.headed):
            cells = as_text(table.columns[position])
            if matches(cells, r"^\s*[01]\s*$").all() and (denied := matches(cells, "0")).any():
                problem = (
                    f"marks a non-anchor, but {table.options.prefix}columns.label passes over it; "
                    "head or delete the columns, so that the setting is not needed"
                )
                raise table.bad_cell(position, denied, problem)
