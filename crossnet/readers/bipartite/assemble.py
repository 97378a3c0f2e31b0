"""From tables of links and of sides to bipartite data. Folders and objects in memory both end here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from crossnet.data.build import name_key
from crossnet.data.links import Links
from crossnet.data.study import TABLE, Study
from crossnet.errors import CrossnetError
from crossnet.readers.bipartite.sides import SideTables
from crossnet.readers.bipartite.study import table_study
from crossnet.readers.bipartite.values import Values, read_links, table_layout
from crossnet.readers.graphs import nodes as node_tables
from crossnet.readers.graphs.reading import Reading
from crossnet.readers.tables.table import Source

PARTS = (TABLE, "train", "valid", "test")
ROLES = ("value", "label", "time", "source", "target", "weight", "node", "name")
RESERVED = {TABLE, "value", "score", "rank", "note"}


def assemble(
    name: str,
    links: Mapping[str, Source],
    sides: Mapping[str, Mapping[str, Source]],
    reading: Reading,
    one_set: bool | None,
    neighbours: int,
    tfidf: bool | None,
    values: Values,
    in_order: bool = True,
) -> Study:
    """Args: in_order, whether `sides` is in order already; or else they follow the links' columns."""
    names = list(sides)
    _check(name, links, names, one_set, reading.options.prefix)
    layouts = [table_layout(names)]
    tables = {part: reading.table(links[part], layouts, part) for part in PARTS if part in links}
    main, *held_out = tables
    names = names if in_order else sorted(names, key=tables[main].roles.__getitem__)
    ids = {side: {part: table.ids(side) for part, table in tables.items()} for side in names}
    linked = {side: node_tables.sorted_union([it.distinct for it in ids[side].values()]) for side in names}
    if one_set:
        linked = dict.fromkeys(names, node_tables.sorted_union(list(linked.values())))
    described = [SideTables(side, sides[side], linked[side], reading) for side in names]
    one_set = _is_one_set(described, one_set, reading)
    if one_set:
        described[0].take(described[1])
        nodes = [node_tables.sorted_union([*linked.values(), *described[0].listed()])] * 2
        shared = described[0].side(nodes[0], neighbours, tfidf)
        built = [replace(shared, name=side) for side in names]
    else:
        nodes = [node_tables.sorted_union([linked[each.name], *each.listed()]) for each in described]
        built = [each.side(own, neighbours, tfidf) for each, own in zip(described, nodes, strict=True)]
    for each, side_nodes in zip(described, nodes, strict=True):
        known = pa.concat_arrays([ids[each.name][main].distinct, *each.listed()])
        for part in held_out:
            node_tables.refuse_near_matches(tables[part], ids[each.name][part], known)
        node_tables.note_lookalikes(side_nodes, each.name, reading.notes)
    reading.refuse_unused_columns()

    parts: dict[str, Links] = {}
    non_links: dict[str, Links] = {}
    for part, table in tables.items():
        pairs = np.hstack([ids[side][part].positions_in(own) for side, own in zip(names, nodes, strict=True)])
        parts[part], non_links[part] = read_links(table, pairs, parts.get(main), reading.notes, values)
    return table_study(name, built, parts, one_set=one_set, non_links=non_links, notes=reading.notes)


def _is_one_set(sides: Sequence[SideTables], setting: bool | None, reading: Reading) -> bool:
    both, prefix = " and ".join(side.name for side in sides), reading.options.prefix
    if setting is None and len(sides) == 2 and sides[0].same_as(sides[1]):
        reading.notes.append(f"{both} have the same tables, so they are one set of nodes")
        return True
    if setting and not sides[0].agrees_with(sides[1]):
        raise CrossnetError(f"{prefix}one_set=true, but {both} have different tables; keep one side's")
    return bool(setting)


def _check(
    name: str, links: Mapping[str, Source], sides: Sequence[str], one_set: bool | None, prefix: str
) -> None:
    if (TABLE in links) == ("train" in links) or (TABLE in links and len(links) > 1):
        found = ", ".join(links) or "none"
        raise CrossnetError(
            f"{name}: expected a table called links, or train with valid and test; found {found}"
        )
    keys = {name_key(side) for side in sides}
    if len(keys) < max(2, len(sides)) or keys & RESERVED:
        raise CrossnetError(
            f"{prefix}sides: expected two or more different names, none of them "
            f"{', '.join(sorted(RESERVED))}; got {', '.join(sides)}"
        )
    if one_set and len(sides) > 2:
        raise CrossnetError(f"{prefix}one_set is for two sides")
