"""Giving columns their roles: by the headings in a header, or else by position."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from crossnet.errors import CrossnetError
from crossnet.readers.tables.text import COMMENT, UNSPLIT, Text

Tops = Mapping[str, list[list[str]]]  # a separator → the cells of the first lines, if it is the one


@dataclass(frozen=True)
class Layout:
    """One kind of table. Without a header, its columns are `ids` and then `optional`, in order.

    Attributes:
        ids: the roles that every such table has, which hold ids.
        named: further roles that have no position of their own. See `with_implied_roles`.
        is_list: a line may be one id, so that spaces and commas need not separate anything.
        takes_rest: the columns without a role are data too.
        needs_header: position says nothing about the roles.
        mappable: the `columns` setting can give the ids other headings.
        counted: a table without a header may start with its number of rows, as OpenKE's files do.
        square: the ids down the first column are also the header, whatever its corner says.
        advice: what to add when a table has too few columns.
    """

    ids: tuple[str, ...]
    optional: tuple[str, ...] = ()
    named: tuple[str, ...] = ()
    is_list: bool = False
    takes_rest: bool = False
    needs_header: bool = False
    mappable: bool = True
    counted: bool = False
    square: bool = False
    advice: str = ""

    @property
    def positional(self) -> tuple[str, ...]:
        return self.ids + self.optional

    @property
    def roles(self) -> tuple[str, ...]:
        return self.positional + self.named


@dataclass(frozen=True)
class Options:
    """The user's settings for reading tables. `prefix` is how messages spell them.

    Attributes:
        columns: role → a heading, a position from 1 (without a header), or False to ignore the role.
        header: whether a first row that has no known headings is a header.
    """

    columns: Mapping[str, str | int] = field(default_factory=dict)
    header: bool | None = None
    encoding: str | None = None
    decimal: str | None = None
    prefix: str = "dataset."

    def find(self, role: str, headings: Sequence[str]) -> list[int]:
        """Where the role's mapped heading stands, or else its own name."""
        mapped = self.columns.get(role, role)
        if mapped is False:
            return []
        keys = [heading_key(heading) for heading in headings]
        wanted = heading_key(str(mapped)) if heading_key(str(mapped)) in keys else heading_key(role)
        return [position for position, key in enumerate(keys) if key == wanted]

    def how_to_ignore(self, role: str) -> str:
        return f"to ignore the column, give {self.prefix}columns.{role}=false"

    def fits(self, layout: Layout, headings: Sequence[str]) -> bool:
        # A row that holds the number 2 is no header, whatever `columns.source=2` says.
        words = [heading for heading in headings if not heading.isdigit() or heading in layout.ids]
        return all(self.find(role, words) for role in layout.ids)


@dataclass(frozen=True)
class Start:
    """Where a text's table starts: its separator, its rows above the data, and its header if it has one."""

    separator: str
    skip: int
    width: int
    headings: list[str] | None = None
    titles: int = 0


def heading_key(heading: str) -> str:
    return " ".join(heading.casefold().split())


def pick_sheet(label: str, sheets: Sequence[Text], layouts: Sequence[Layout], options: Options) -> Text:
    """The only sheet, or else the only one with a layout's headings."""
    if not sheets:
        raise CrossnetError(f"{label}: the table is empty")
    if len(sheets) > 1:
        sheets = [
            sheet
            for sheet in sheets
            if any(options.fits(layout, row) for row in sheet.top("\t") for layout in layouts)
        ]
    if len(sheets) != 1:
        headings = " and ".join(layouts[0].ids)
        raise CrossnetError(f"{label}: {len(sheets)} of its sheets are headed {headings}; keep one sheet")
    return sheets[0]


def find_start(text: Text, layouts: Sequence[Layout], options: Options) -> Start:
    """The first row that holds a layout's headings or, failing that, the first row that is no comment."""
    is_list = layouts[0].is_list
    separators = [text.separator] if text.separator else ["\t", ";", ",", "|"] + [" "] * (not is_list)
    tops = {separator: text.top(separator) for separator in separators}
    lines = text.top(UNSPLIT)
    filled = [i for i, line in enumerate(lines) if any(re.search(r'[^\s,;|"]', cell) for cell in line)]
    rows = [i for i in filled if not re.match(COMMENT, lines[i][0]) or lines[i][0][:2] == "#\t"]
    if not rows:
        raise CrossnetError(f"{text.label}: the table is empty")
    if start := _known_header(text.label, tops, filled, rows, layouts, options):
        return start
    if layouts[0].square and (start := _header_of_ids(tops, rows)):
        return start

    titles = int(layouts[0].counted and len(rows) > 1 and _is_count(text, rows[0]))
    first, *below = rows[titles:]
    separator = text.separator or _separator_of([lines[i][0] for i in (first, *below)], is_list)
    top = text.top(separator)
    if options.header:
        return _headed(separator, first, top[first], top[below[0]] if below else None, titles)
    return Start(separator, first, len(top[first]), titles=titles)


def _known_header(
    label: str, tops: Tops, filled: list[int], rows: list[int], layouts: Sequence[Layout], options: Options
) -> Start | None:
    """Args: filled, the lines that hold anything; rows, those of them that are no comments."""
    for separator, top in tops.items():
        for i in filled:
            if options.header is False and i > rows[0]:
                break
            below = next((top[j] for j in rows if j > i), None)
            headings = _uncommented(top[i], separator)
            if headings != top[i] and len(headings) != len(below or headings):
                continue  # a comment that only mentions the columns
            if layout := next((layout for layout in layouts if options.fits(layout, headings)), None):
                if options.header is None and i - 1 in rows and _could_be_data(top[i - 1], headings, layout):
                    raise CrossnetError(
                        f"{label}, row {i + 1}: looks like a header, but the row above looks like data; "
                        f"give {options.prefix}header=true to skip what is above, or header=false to keep it"
                    )
                return _headed(separator, i, headings, below, titles=sum(j < i for j in rows))
    return None


def _header_of_ids(tops: Tops, rows: list[int]) -> Start | None:
    """A square matrix's: the first row that holds the id with which the next row starts."""
    for separator, top in tops.items():
        for titles, (i, j) in enumerate(pairwise(rows)):
            if len(top[j]) > 1 and next(filter(None, top[j]), None) in top[i]:
                corner = [""] * (len(top[i]) < len(top[j]) and all(top[i] + top[j]))  # R writes none
                return _headed(separator, i, corner + top[i], top[j], titles)
    return None


def assign_roles(
    label: str, headings: Sequence[str], layout: Layout, options: Options, *, headed: bool
) -> dict[str, int]:
    """Role → position of its column."""
    if headed:
        keys = set(map(heading_key, headings))
        mapped = {role: heading_key(str(heading)) for role, heading in options.columns.items() if heading}
        named = [role for role in layout.named if mapped.get(role) in keys]
        found = {role: options.find(role, headings) for role in (*layout.positional, *named)}
        if twice := [role for role, positions in found.items() if len(positions) > 1]:
            raise CrossnetError(f"{label}: two columns are headed {headings[found[twice[0]][0]]!r}")
        roles = {role: positions[0] for role, positions in found.items() if positions}
        in_order = options.header and (layout.takes_rest or len(headings) == len(layout.ids))
        if in_order and not roles and layout.mappable:
            roles = {role: position for position, role in enumerate(layout.ids)}
    else:
        given = {role: options.columns.get(role) for role in layout.roles}
        roles = {role: int(str(at)) - 1 for role, at in given.items() if str(at).isdigit()}
        for position, role in enumerate(layout.positional):
            if given[role] is not False and position not in roles.values():
                roles.setdefault(role, position)
        roles = {role: position for role, position in roles.items() if 0 <= position < len(headings)}
    if missing := [role for role in layout.ids if role not in roles]:
        if not headed and len(headings) < len(layout.ids):
            needed = " and ".join(layout.ids)
            raise CrossnetError(
                f"{label}: expected columns for {needed}, but it starts {headings[:2]}{layout.advice}"
            )
        raise missing_column(label, missing[0], headings, layout, options)
    if len(set(roles.values())) < len(roles):
        raise CrossnetError(f"{label}: {options.prefix}columns gives one column two roles")
    return roles


def missing_column(
    label: str, role: str, headings: Sequence[str], layout: Layout, options: Options
) -> CrossnetError:
    shown = ", ".join(map(repr, headings[:8]))
    if not layout.mappable:
        return CrossnetError(f"{label}: head two columns with the names of two graphs; found {shown}")
    wanted = str(options.columns.get(role, role))
    return CrossnetError(
        f"{label}: no column {wanted!r} among {shown}; rename one, or give {options.prefix}columns.{role}"
    )


def _headed(separator: str, row: int, headings: list[str], below: list[str] | None, titles: int = 0) -> Start:
    if len(headings) == 1 and separator != "\t":
        return Start(UNSPLIT, row + 1, 1, headings, titles)
    # The header and the data may differ in their trailing separators.
    below = below or headings
    shared = min(len(headings), len(below))
    width = len(headings) if any(headings[shared:] + below[shared:]) else len(below)
    return Start(separator, row + 1, width, (headings + [""] * width)[:width], titles)


def _is_count(text: Text, row: int) -> bool:
    """Whether this line is one whole number. It must then be the number of rows below it."""
    line = text.top(UNSPLIT)[row][0].rstrip("\t,;")
    if not line.isdecimal():
        return False
    below = len(re.findall(r"(?m)^.*\S", text.content.split("\n", row + 1)[-1]))
    if int(line) != below:
        raise CrossnetError(
            f"{text.label}, row {row + 1}: counts {int(line):,} rows, but {below:,} follow; "
            "if the file is whole, delete this line"
        )
    return True


def _uncommented(cells: list[str], separator: str) -> list[str]:
    """The headings in `# source,target`, as NumPy writes them."""
    if not cells or not cells[0].startswith(("#", "%")):
        return cells
    first = cells[0].lstrip("#% ")
    return [first, *cells[1:]] if first else cells[separator == " " :]


def _could_be_data(cells: list[str], headings: list[str], layout: Layout) -> bool:
    return len(cells) == len(headings) and sum(map(bool, cells)) >= max(len(layout.ids), min(len(cells), 2))


def _separator_of(lines: list[str], is_list: bool) -> str:
    """With no header to go by: the first separator that every line holds, or else the first line."""
    if re.fullmatch(r"\d+ +\d+([ \t]+[-+.\deE]+)*", lines[0]) and not is_list:
        return " "  # KONECT mixes spaces and tabs
    separators = "\t" if is_list else "\t;,| "
    in_first = [separator for separator in separators if separator in re.sub('"[^"]*"', "", lines[0])]
    in_all = [separator for separator in in_first if all(separator in line for line in lines)]
    return next(iter([separator for separator in in_all if separator != " "] + in_first), UNSPLIT)
