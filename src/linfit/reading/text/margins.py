"""Tell a table's rows from the text around them: units under the header, and notes below the last row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from linfit.reading.spelling import MISSING_NUMBERS
from linfit.reading.table import Margin
from linfit.reading.text.cells import Record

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
