"""One side of bipartite data, from its tables."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from crossnet.data.build import clean_links, note
from crossnet.data.matrices import symmetric
from crossnet.data.similarity import from_features, from_table
from crossnet.errors import CrossnetError
from crossnet.readers.bipartite.study import Side
from crossnet.readers.graphs import nodes as node_tables
from crossnet.readers.graphs.reading import FEATURES, NODES, Reading
from crossnet.readers.tables.header import Layout, heading_key
from crossnet.readers.tables.table import Source
from crossnet.readers.tables.values import Ids, Table

EDGES = Layout(("source", "target"), ("weight",))
MATRIX, SIMILAR_PAIRS = replace(FEATURES, square=True), replace(EDGES, takes_rest=True)
LAYOUTS = {"edges": EDGES, "features": FEATURES, "similarity": MATRIX, "nodes": replace(NODES, named=())}
SPARSE_FEATURES = ({"feature", "value"}, {"feature"}, {"text"})


class SideTables:
    """Args: linked, the side's ids in the table of links."""

    def __init__(self, name: str, sources: Mapping[str, Source], linked: pa.Array, reading: Reading) -> None:
        self.name, self.notes = name, reading.notes
        self.tables: dict[str, Table] = {}
        self.ids: dict[str, Ids] = {}
        for kind, source in sources.items():
            options, layouts = reading.options, [LAYOUTS[kind]]
            if kind == "similarity":  # a matrix, whose header is ids; or else a list of pairs
                options, layouts = replace(options, header=True), [MATRIX, SIMILAR_PAIRS]
            table = self.tables[kind] = reading.table(source, layouts, f"{name} {kind}", linked, options)
            self.ids[kind] = table.ids(*table.layout.ids)
            node_tables.check_node_table(table, self.ids[kind], linked)

    def agrees_with(self, other: SideTables) -> bool:
        """Whether each kind of table that both sides have holds the same cells on both."""
        shared = ((table, other.tables[kind]) for kind, table in self.tables.items() if kind in other.tables)
        return all((one.headings, one.columns) == (two.headings, two.columns) for one, two in shared)

    def same_as(self, other: SideTables) -> bool:
        """Whether both sides get their graphs from the same tables, which makes them one set."""
        mine, theirs = (each.tables.keys() - {"nodes"} for each in (self, other))
        return bool(mine) and mine == theirs and self.agrees_with(other)

    def listed(self) -> list[pa.Array]:
        return [ids.distinct for ids in self.ids.values()]

    def take(self, other: SideTables) -> None:
        self.tables |= other.tables
        self.ids |= other.ids

    def side(self, nodes: pa.Array, neighbours: int, tfidf: bool | None) -> Side:
        side, similarities = Side(self.name, nodes.to_numpy(zero_copy_only=False)), []
        for kind, table in self.tables.items():
            ids, label = self.ids[kind], table.label
            if kind == "nodes":
                side = replace(side, names=node_tables.read_texts(table, ids, nodes, self.notes).get("name"))
                continue
            missing = side.size - len(ids.distinct)
            note(self.notes, label, "nodes not in this table, so without neighbours by it", missing)
            if kind == "edges":
                pairs, weight = ids.positions_in(nodes), table.numbers_under("weight")
                links = clean_links(pairs, weight, where=label, notes=self.notes)
                side = replace(side, edges=symmetric(links, side.size))
            elif kind == "similarity":
                similarities.append(from_table(self._similarity(table, ids.positions_in(nodes), nodes)))
            else:
                similarities.append(from_features(self._features(table, ids, nodes), neighbours, tfidf))
                if not similarities[-1].count_nonzero():
                    self.notes.append(f"{label}: its rows are all alike or share nothing, so it is unused")
        if similarities[1:]:
            similarities = [sum(each / max(each.sum(), 1e-30) * side.size for each in similarities)]
        return replace(side, similarity=next(iter(similarities), None))

    def _similarity(self, table: Table, rows: np.ndarray, nodes: pa.Array) -> csr_array:
        size = len(nodes)
        if table.layout is SIMILAR_PAIRS:
            return self._similar_pairs(table, rows, size)
        headings = [table.headings[position].strip() for position in table.rest]
        labels = table.text("node").to_pylist()
        if sorted(headings) != sorted(set(labels)) or len(labels) != len(headings):
            odd = min(set(headings) ^ set(labels), default=None)
            problem = "an id stands twice" if odd is None else f"{odd[:60]!r} is in one of them only"
            raise CrossnetError(
                f"{table.label}: expected a square matrix with the same ids down its first column "
                f"and along its first row, but {problem}"
            )
        values = csr_array(np.column_stack([table.numbers(position) for position in table.rest])).tocoo()
        note(self.notes, table.label, "negative similarities read as none", (values.data < 0).sum())
        columns = pc.index_in(pa.array(headings), nodes).to_numpy()
        matrix = csr_array((values.data, (rows[values.row, 0], columns[values.col])), shape=(size, size))
        if matrix.max() > 0 and not matrix.diagonal().any() and matrix.nnz == len(labels) * (len(labels) - 1):
            self.notes.append(
                f"{table.label}: its diagonal is 0; if these are distances, turn them into similarities"
            )
        unequal = (matrix != matrix.T).nnz // 2
        note(self.notes, table.label, "pairs whose two similarities differ, averaged", unequal)
        return matrix

    def _similar_pairs(self, table: Table, pairs: np.ndarray, size: int) -> csr_array:
        """A pair has the mean of its rows, so half of a symmetric listing means the same as all of it."""
        columns = [table.roles["weight"]] if "weight" in table.roles else table.rest
        if columns[1:]:
            raise CrossnetError(f"{table.label}: head the column of similarities 'weight'")
        values = table.numbers(columns[0]) if columns else np.ones(len(table))
        note(self.notes, table.label, "negative similarities read as none", (values < 0).sum())
        keys, place = np.unique(np.vstack([pairs, pairs[:, ::-1]]) @ [size, 1], return_inverse=True)
        means = np.bincount(place, np.tile(values, 2)) / np.bincount(place)
        return csr_array((means, np.divmod(keys, size)), shape=(size, size))

    def _features(self, table: Table, ids: Ids, nodes: pa.Array) -> np.ndarray | csr_array:
        """A column for each feature; or a row for each of a node's features; or its text."""
        roles = {heading_key(table.headings[position]): position for position in table.rest}
        if set(roles) not in SPARSE_FEATURES:
            return node_tables.raw_features(table, ids, nodes, self.notes)
        table = replace(table, roles=table.roles | roles)
        rows, values = ids.positions_in(nodes)[:, 0], table.numbers_under("value")
        if "text" in roles:
            text = pc.utf8_lower(table.text("text"))
            words = pc.split_pattern_regex(text, r"[^\pL\pM\pN]+").combine_chunks()
            rows, features = rows[pc.list_parent_indices(words).to_numpy()], pc.list_flatten(words)
            values = pc.not_equal(features, "").to_numpy(zero_copy_only=False).astype(float)
            columns = pc.index_in(features, features.unique().sort()).to_numpy()
        else:
            listed = table.ids("feature")
            columns = listed.positions_in(listed.distinct.sort())[:, 0]
        values = np.ones(len(rows)) if values is None else values
        return csr_array((values, (rows, columns)), shape=(len(nodes), columns.max() + 1))
