"""Lay out a document with rich. A wide table is split, never cut, and no text is read as markup."""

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
    cells = [[printable(cell) for cell in column] for column in zip(table.header, *table.rows, strict=True)]
    labels, numbers = cells[: table.labels], cells[table.labels :]
    left = [_padded(column, False) for column in labels]
    parts = _split(left + [_padded([column[0], *_on_points(column[1:])], True) for column in numbers], width)
    if len(parts) > 1:  # lining up the points costs width
        parts = min(parts, _split(left + [_padded(column, True) for column in numbers], width), key=len)
    for number, part in enumerate(parts):
        header, *rows = (_GAP.join(row) for row in zip(*part, strict=True))
        yield from [("", "")] * bool(number)
        yield header.rstrip(), "bold"
        rule = ("─" * min(cell_len(header), width), "dim")
        yield rule
        for place, row in enumerate(rows):
            if place in table.rules:
                yield rule
            yield row.rstrip(), ""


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
