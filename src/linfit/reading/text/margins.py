"""Tell a table's rows from the text around them: units under the header, and a footer."""

import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from linfit.errors import Note, counted, note, quoted
from linfit.numerics.linalg import Integers
from linfit.reading.column import MISSING_NUMBERS
from linfit.reading.table import Margin
from linfit.reading.text.records import LF, Quoting, Record, split_records

NOTE_LABEL = re.compile(
    r"\W{0,3}(data )?(sources?|(foot)?notes?|notas?|quellen?|fuentes?|fonte|bron|legend|anmerkung(en)?)\s?:"
    r"|©|copyright\b|\(\d+ rows?( affected)?\)$|(#+|\*+) ?[^\W\d]+ |#+ |[-_=]{5,}$|```$",
    re.IGNORECASE,
)
_REMARK = re.compile(r"[#(\[]? ?[^\W\d_]{3}|[*†‡]")
_WORD = re.compile(r"[^\W\d_]{2,}")
_FIGURE = re.compile(r"(?![^\W\d])(?!.*[^\W\d_]{3}).*\d.*")  # a number however it is written, or a date in digits
STUDIED_COLUMNS = 30
_STUDIED_ROWS = 10
_MOST_UNITS = 10  # lines
_SENTENCE = 4  # words
FOOTER_BYTES = 64 << 10  # how far above the end notes may begin
_QUOTED_CHARACTERS = 160


@dataclass(frozen=True)
class RowShape:
    """What a row of the table looks like."""

    separator: str
    columns: int
    fields: int  # more than there are columns if lines end in a separator
    figures: tuple[int, ...]  # the places of some columns that hold figures

    @classmethod
    def of(cls, separator: str, columns: int, fields: int, rows: list[Record]) -> "RowShape":
        whole = [row for row in rows if len(row.cells) >= columns]
        spread = whole[:: len(whole) // _STUDIED_ROWS + 1]
        figures = []
        for place in range(min(columns, STUDIED_COLUMNS)):
            cells = [cell for row in spread if not _is_gap(cell := row.cells[place].strip())]
            if cells and 2 * sum(map(_is_figure, cells)) >= len(cells):
                figures.append(place)
        return cls(separator, columns, fields, tuple(figures))

    def is_row(self, record: Record) -> bool:
        """Whether a record surely belongs to the table."""
        if len(record.cells) < self.columns or (record.filled > self.fields and not self.ends_in_remark(record.cells)):
            return False
        labelled = bool(NOTE_LABEL.match(record.texts[0]))
        if self.columns > 1 and len(record.texts) == 1:
            return self._has_figures(record)
        if labelled and (record.filled == 1 or (self.columns == 2 and ":" in record.cells[0])):
            return False  # as in: Source: census, 2020
        return all(_is_figure(cell) or _is_gap(cell) for cell in self._figure_cells(record))

    def ends_in_remark(self, cells: Sequence[str]) -> bool:
        """Whether words follow a whole row. Its last cell must be a figure, or they might have spilled out of it."""
        rest = " ".join(cells[self.columns :]).strip()
        figures = [cells[place].strip() for place in self.figures] if rest else []
        in_place = self.columns - 1 in self.figures and all(_is_figure(cell) or _is_gap(cell) for cell in figures)
        return in_place and _is_figure(cells[self.columns - 1].strip()) and bool(_REMARK.match(rest))

    def may_hold_data(self, record: Record) -> bool:
        """Whether a record that is no sure row has figures in half of their places, as a damaged row would."""
        found = sum(map(_is_figure, self._figure_cells(record)))
        return 2 * found >= len(self.figures) > 0 and not NOTE_LABEL.match(record.texts[0])

    def holds_data(self, record: Record) -> bool:
        """And whether it is also as wide as the table, with several figures."""
        wide = len(record.cells) == self.fields
        return wide and sum(map(_is_figure, self._figure_cells(record))) > 1 and self.may_hold_data(record)

    def opens_notes(self, record: Record, after_blank: bool) -> bool:
        """Whether a record that is no sure row reads as a note, and not as a row that is damaged."""
        if NOTE_LABEL.match(record.texts[0]):
            return True
        if self._has_figures(record):
            return False
        words = len(_WORD.findall(" ".join(record.cells)))
        misshapen = len(record.cells) != self.fields or not all(map(_is_gap, self._figure_cells(record)))
        if after_blank and misshapen:
            return words > 0
        return (after_blank or misshapen) and (words >= _SENTENCE or ": " in record.texts[0])

    def units(self, header: Record, rows: list[Record], start: int) -> Margin | None:
        """The first rows, if they hold words where the later ones hold figures. They begin on the line `start`."""
        wordy = list(takewhile(lambda row: not self.is_row(row) and not self._has_figures(row), rows[:_MOST_UNITS]))
        if len(wordy) in (0, _MOST_UNITS, len(rows)):
            return None
        count = wordy[-1].number - header.number
        remedy = f"If the line gives units or descriptions, pass --skip-after-header {count}."
        return Margin(range(wordy[-1].end - start), remedy)

    def _figure_cells(self, record: Record) -> list[str]:
        return [record.cells[place].strip() for place in self.figures if place < len(record.cells)]

    def _has_figures(self, record: Record) -> bool:
        return any(map(_is_figure, self._figure_cells(record)))


def _is_figure(cell: str) -> bool:
    return len(cell) < 60 and bool(_FIGURE.fullmatch(cell))


def _is_gap(cell: str) -> bool:
    """Whether a cell says that there is no value."""
    return cell in MISSING_NUMBERS or not cell.strip(".-–?:*\x1a")


class Chunk(NamedTuple):
    begin: int
    end: int  # as it was cut, even if `data` has lost a footer since
    data: bytes
    notes: Sequence[Note] = ()
    margins: Sequence[Margin] = ()


class _Footer(NamedTuple):
    """Places in the last bytes of a file."""

    begin: int  # of the lines that are skipped
    notes: list[Note]
    doubtful: int  # of the lines that may have to be
    doubtful_count: int


def without_footer(
    cuts: Iterator[tuple[int, bytes]], stop: float, shape: RowShape, count: int | None
) -> Iterator[Chunk]:
    """The chunks that begin before `stop`, less the file's last `count` lines, or less its notes if that is None.

    Each chunk is held back until so much has followed that it can have no part in the footer.
    """
    held = deque[Chunk]()
    line_counts = deque[int]()
    for begin, data in cuts:
        held.append(Chunk(begin, begin + len(data), data))
        line_counts.append(len(_record_edges(data, shape.separator)) - 1 if count else 0)
        while len(held) > 1 and held[-1].end - held[0].end >= FOOTER_BYTES:
            if count and sum(line_counts) - line_counts[0] < count:
                break
            line_counts.popleft()
            yield held.popleft()
        if held[0].begin >= stop:
            return
    yield from (chunk for chunk in _trimmed(list(held), shape, count) if chunk.begin < stop)


def _trimmed(chunks: list[Chunk], shape: RowShape, count: int | None) -> Iterator[Chunk]:
    if not chunks or (not count and _ends_in_a_row(chunks[-1].data, shape)):
        yield from chunks
        return
    footer = _find(b"".join(chunk.data for chunk in chunks), shape, count)
    remedy = f"If the table ends above this line, pass --skip-footer {footer.doubtful_count}."
    for chunk in chunks:
        offset = chunk.begin - chunks[0].begin
        data = chunk.data[: max(footer.begin - offset, 0)]
        doubtful = max(footer.doubtful - offset, 0)
        margins = []
        if doubtful < len(data):
            margins.append(Margin(range(data.count(b"\n", 0, doubtful), data.count(b"\n") + 1), remedy))
        yield chunk._replace(data=data, notes=footer.notes if chunk is chunks[-1] else (), margins=margins)


def _ends_in_a_row(data: bytes, shape: RowShape) -> bool:
    end = len(data) - data.endswith(b"\n")
    last = _records(data[data.rfind(b"\n", 0, end) + 1 :], shape)
    return bool(last) and shape.is_row(last[0])


def _find(tail: bytes, shape: RowShape, count: int | None) -> _Footer:
    edges = _record_edges(tail, shape.separator)
    total = len(edges) - 1
    end = max(total - (count or 0), 0)  # of the table, in records
    first = min(int(edges.searchsorted(len(tail) - FOOTER_BYTES)), end)
    records = _records(tail[edges[first] : edges[end]], shape)
    rows = len(records)
    while rows and not shape.is_row(records[rows - 1]):
        rows -= 1
    doubtful = first + records[rows].number if 0 < rows < len(records) else end
    if count is None and not Quoting(tail, shape.separator).unclosed:
        for place in range(rows, len(records)):
            after_blank = place > 0 and records[place].number > records[place - 1].number + 1
            if shape.opens_notes(records[place], after_blank) and not any(map(shape.holds_data, records[place:])):
                end = min(first + records[place].number, total)
                break
    data = [record.number for record in records[rows:] if shape.may_hold_data(record) and first + record.number < end]
    doubtful = min(max([doubtful, *(first + number + 1 for number in data)]), end)
    notes = [_note(tail[edges[end] :], total - end, shape, count)] if end < total else []
    return _Footer(int(edges[end]), notes, int(edges[doubtful]), total - doubtful)


def _note(footer: bytes, lines: int, shape: RowShape, count: int | None) -> Note:
    joint = " " if shape.separator.isspace() else f"{shape.separator} "
    text = " / ".join(joint.join(record.texts) for record in _records(footer[:FOOTER_BYTES], shape))
    override = "; --skip-footer overrides this" if count is None else ""
    return note(
        f"skipped {counted(lines, 'line')} below the table{override}.",
        f"The text is {quoted(text, _QUOTED_CHARACTERS)}",
    )


def _records(data: bytes, shape: RowShape) -> list[Record]:
    return split_records([line.decode(errors="replace") for line in io.BytesIO(data)], shape.separator)


def _record_edges(data: bytes, separator: str) -> Integers:
    """Record i is data[edges[i]:edges[i + 1]]."""
    edges = np.append(0, Quoting(data, separator).bare(LF) + 1)
    return edges if edges[-1] == len(data) else np.append(edges, len(data))
