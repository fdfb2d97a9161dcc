"""Lay out a document with rich. A table too wide for any layout is split, never cut, and no text is read as markup."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from linfit.report.document import Document, Facts, Paragraph, Table, printable

_GAP = "  "
_ASCII = str.maketrans("─–²", "--2")
_WIDEST_TEXT = 100
_USUAL_WIDTH = 80
_LEAST_LABEL = 6

Line = tuple[str, str]  # text and style


def render(document: Document, plain: bool = False) -> str:
    """As wide as standard output, and in colour if that is a terminal and not `plain`."""
    console = Console(color_system=None if plain else "auto", force_jupyter=False)
    width = console.width or _USUAL_WIDTH
    lines: list[Line] = []
    for block in document:
        lines += [("", "")] * bool(lines)
        if isinstance(block, Paragraph):
            lines += [(line, block.style) for line in wrapped(block.text, width)]
            continue
        lines += [(printable(block.title), "bold cyan")] if block.title else []
        lines += _table(block, width) if isinstance(block, Table) else _facts(block, width)
    if console.options.ascii_only:
        lines = [(text.translate(_ASCII), style) for text, style in lines]
    segments = (part for text, style in lines for part in (Segment(text, Style.parse(style)), Segment.line()))
    console.width = width
    with console.capture() as captured:
        console.print(Segments(segments), crop=False, end="")
    return captured.get()


def wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(printable(text), min(width, _WIDEST_TEXT), break_long_words=False, break_on_hyphens=False)


def _table(table: Table, width: int) -> Iterator[Line]:
    """To keep it whole, it gives up lined-up points, then headings on one line, then room for its longest labels."""
    cells = [[printable(cell) for cell in column] for column in zip(table.header, *table.rows, strict=True)]
    layouts = [_columns(cells, table.labels, *each) for each in ((True, False), (False, False), (False, True))]
    columns = next((each for each in layouts if _width(each) <= width), layouts[-1])
    labels = cells[0][1:]
    room = width - _width(columns[1:]) - len(_GAP)
    if _width(columns) > width and room >= _LEAST_LABEL:
        shown = [cell.rstrip() if cell_len(cell.rstrip()) <= room else "" for cell in columns[0]]
        columns = [_padded(shown, False), *columns[1:]]
    parts = [columns] if _width(columns) <= width else min((_split(each, width) for each in layouts), key=len)
    for number, part in enumerate(parts):
        lines = [_GAP.join(row) for row in zip(*part, strict=True)]
        headings = len(lines) - len(labels)
        yield from [("", "")] * bool(number)
        yield from ((line.rstrip(), "bold") for line in lines[:headings])
        rule = ("─" * min(cell_len(lines[0]), width), "dim")
        yield rule
        for place, (label, row) in enumerate(zip(labels, lines[headings:], strict=True)):
            if place in table.rules:
                yield rule
            if label and part[0][headings + place].isspace():
                yield label, ""
            yield row.rstrip(), ""


def _columns(cells: Sequence[list[str]], labels: int, on_points: bool, folded: bool) -> list[list[str]]:
    """Each is padded to one width. If `folded`, a heading that is wider than its cells takes two lines."""
    columns = []
    for place, (heading, *values) in enumerate(cells):
        headings = [heading]
        if folded:
            before, _, last = heading.rpartition(" ")
            headings = [before, last] if len(heading) > max(map(len, values), default=0) else ["", heading]
        columns.append([*headings, *(_on_points(values) if on_points and place >= labels else values)])
    start = int(folded and not any(column[0] for column in columns))
    return [_padded(column[start:], place >= labels) for place, column in enumerate(columns)]


def _width(columns: Sequence[list[str]]) -> int:
    return sum(cell_len(column[0]) + len(_GAP) for column in columns) - len(_GAP)


def _split(columns: list[list[str]], width: int) -> list[list[list[str]]]:
    """Runs of columns that fit, each led by the first."""
    first = cell_len(columns[0][0])
    parts, used = [[columns[0]]], first
    for column in columns[1:]:
        size = len(_GAP) + cell_len(column[0])
        if used + size > width and len(parts[-1]) > 1:
            parts, used = [*parts, [columns[0]]], first
        parts[-1].append(column)
        used += size
    if len(parts) == 2 and len(parts[1]) == 2 and len(parts[0]) > 4:  # such as one end of an interval, alone
        parts[1].insert(1, parts[0].pop())
    return parts


def _on_points(cells: Sequence[str]) -> list[str]:
    """Pad numbers on the right, so that their decimal points line up. Words end at the column's edge."""

    def tail(cell: str) -> int:
        cell = cell.rpartition(" ")[2] if cell.startswith("[") else cell  # of an interval, the upper end
        whole = cell.lstrip("(<-").lstrip("0123456789,")
        return len(whole) if whole != cell and " " not in cell else 0

    tails = [tail(cell) for cell in cells]
    longest = max(tails, default=0)
    return [
        cell if cell[:1].isalpha() else cell + " " * (longest - own) for cell, own in zip(cells, tails, strict=True)
    ]


def _padded(cells: Sequence[str], right: bool) -> list[str]:
    sizes = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
    most = max(sizes)
    spaces = (" " * (most - size) for size in sizes)
    return [space + cell if right else cell + space for cell, space in zip(cells, spaces, strict=True)]


def _facts(facts: Facts, width: int) -> Iterator[Line]:
    """In two columns if they fit."""

    def column(pairs: Sequence[tuple[str, str]]) -> list[str]:
        labels, values = (_padded([printable(pair[side]) for pair in pairs], False) for side in (0, 1))
        return [label + _GAP + value for label, value in zip(labels, values, strict=True)]

    half = (len(facts.pairs) + 1) // 2
    if len(facts.pairs) > 3:
        left, right = column(facts.pairs[:half]), column(facts.pairs[half:])
        if cell_len(left[0] + right[0]) + 3 * len(_GAP) <= width:
            yield from (((a + 3 * _GAP + b).rstrip(), "") for a, b in zip(left, [*right, ""], strict=False))
            return
    yield from ((line.rstrip(), "") for line in (column(facts.pairs) if facts.pairs else []))
