"""The settings and notes that all the tables of one study share."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from crossnet.errors import CrossnetError, refuse_unknown, unknown
from crossnet.readers.tables import table as tables
from crossnet.readers.tables.doubt import refuse_doubtful_order, refuse_triples_as_weights
from crossnet.readers.tables.header import Layout, Options
from crossnet.readers.tables.implied import with_implied_roles
from crossnet.readers.tables.table import Source, read_table
from crossnet.readers.tables.values import Table

LINKS = Layout(("source", "target"), ("weight", "time"), ("label",))
MEMBERS = Layout(("group", "member"), ("time",))
TRIPLES = replace(tables.TRIPLES, advice="; plain links go to dataset=graphs")
NODES = Layout(("node",), ("name",), ("type",), is_list=True)
FEATURES = Layout(("node",), takes_rest=True)
ROLES = (*LINKS.positional, *MEMBERS.ids, *NODES.roles, "label")
TRIPLE_ROLES = (*TRIPLES.ids, "time", *NODES.roles, "label")


class Reading:
    """Reads the tables of one study under checked settings, and says what it left unused.

    With `triples=None`, `columns` or else the first table of links decides what the study is of.
    """

    def __init__(
        self,
        columns: Mapping[str, str | int | None] | None,
        header: bool | None,
        encoding: str | None,
        decimal: str | None,
        prefix: str,
        triples: bool | None = False,
        roles: Sequence[str] = ROLES,
    ) -> None:
        if not isinstance(columns, Mapping | None):
            raise CrossnetError(
                f"{prefix}columns: expected a heading for each role, as in columns.source=from"
            )
        mapped = {role: heading for role, heading in (columns or {}).items() if heading is not None}
        self.triples = True if triples is None and mapped.keys() & set(TRIPLES.ids) else triples
        roles = TRIPLE_ROLES if self.triples else roles
        refuse_unknown(f"{prefix}columns", mapped, roles)
        if not isinstance(header, bool | None):
            raise CrossnetError(f"{prefix}header: expected true, false or null, not {header!r}")
        if decimal not in (None, "point", "comma"):
            raise unknown(f"{prefix}decimal", str(decimal), ("point", "comma"))
        try:
            encoding = None if encoding is None else codecs.lookup(str(encoding)).name
        except LookupError as error:
            raise CrossnetError(f"{prefix}encoding: {encoding!r} is unknown; try cp1251 or gbk") from error
        self.options = Options(mapped, header, encoding, decimal, prefix)
        self.notes: list[str] = []
        self._unused = {role for role, heading in mapped.items() if heading is not False}

    def table(
        self,
        source: Source,
        layouts: Sequence[Layout],
        label: str,
        known: pa.Array | None = None,
        options: Options | None = None,
    ) -> Table:
        table = read_table(source, layouts, options or self.options, self.notes, label=label, known=known)
        if not len(table):
            raise CrossnetError(f"{table.label}: the table has a header but no rows")
        self._unused -= table.roles.keys()
        table = with_implied_roles(table)
        if not table.headed:
            order = ", ".join(sorted(table.roles, key=table.roles.__getitem__))
            self.notes.append(f"{table.label}: no header, so columns read as: {order}")
        if table.rest and not table.layout.takes_rest:
            ignored = ", ".join(repr(table.headings[position]) for position in table.rest)
            self.notes.append(f"{table.label}: columns ignored: {ignored}")
        return table

    def links(self, source: Source, kind: str, label: str, known: pa.Array | None) -> Table:
        """A table of links, memberships or triples. `known` is None unless the table is held out."""
        layouts = [TRIPLES, LINKS, MEMBERS] if self.triples else [LINKS, MEMBERS, TRIPLES]
        table = self.table(source, [MEMBERS] if kind == "members" else layouts, label, known)
        if self.triples is None:
            self.triples = table.layout is TRIPLES
        self._refuse_other_kind(table)
        if known is None and self.triples:
            refuse_doubtful_order(table)
        elif known is None:
            refuse_triples_as_weights(table, "dataset=triples" if self.options.prefix else "triples=True")
        return table

    def _refuse_other_kind(self, table: Table) -> None:
        if (table.layout is TRIPLES) == self.triples:
            return
        prefix = self.options.prefix
        if self.triples:
            problem, dataset = "plain links in a study of triples", "graphs"
            advice = f"head its columns head, relation and tail, or name them with {prefix}columns"
        else:
            problem, dataset = "triples in a study of plain links", "triples"
            advice = f"drop the relations with {prefix}columns.source=head {prefix}columns.target=tail"
        setting = f"give dataset={dataset} if all graphs are so, or " if prefix else ""
        raise CrossnetError(f"{table.label}: holds {problem}; {setting}{advice}")

    def refuse_unused_columns(self) -> None:
        """A misspelt `columns.weight` would otherwise give an unweighted graph."""
        if self._unused:
            role = min(self._unused)
            heading = self.options.columns[role]
            raise CrossnetError(f"{self.options.prefix}columns.{role}: no table has a column {heading!r}")
