"""Split a few lines into cells, in order to study a file's shape. Arrow parses the table itself."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from linfit import limits
from linfit.reading.spelling import NUMBER

WIDE_SPACE = "  "  # columns aligned by two or more spaces, whose cells may hold single ones
SPACED = {" ": re.compile(r'"(?:[^"]|"")*"|[^ \t]+'), WIDE_SPACE: re.compile(r"[^ \t]+(?: [^ \t]+)*")}


@dataclass(slots=True)
class Record:
    """A row that is not blank. It lies on lines[first:end], which are several if a quoted cell holds line breaks."""

    number: int  # among all rows, blank ones included
    first: int
    end: int
    cells: list[str]
    filled: int  # cells up to the last that is not blank

    @property
    def texts(self) -> list[str]:
        """The cells that are not blank."""
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def numbers(self) -> list[str]:
        return [text for text in self.texts if NUMBER.fullmatch(text)]

    @property
    def has_numbers(self) -> bool:
        return any(map(NUMBER.fullmatch, map(str.strip, self.cells)))

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")

    def uncommented(self) -> "Record":
        """A header written as a comment, as numpy.savetxt does."""
        if first := self.cells[0].lstrip("# "):
            return replace(self, cells=[first, *self.cells[1:]])
        return replace(self, cells=self.cells[1:] or [""], filled=self.filled - 1)


def split_records(lines: Sequence[str], separator: str) -> list[Record]:
    records = []
    first = 0
    for number, (end, cells) in enumerate(_rows(lines, separator)):
        filled = len(cells)
        while filled and not cells[filled - 1].strip():
            filled -= 1
        if filled:
            records.append(Record(number, first, end, cells, filled))
        first = end
    return records


def _rows(lines: Sequence[str], separator: str) -> list[tuple[int, list[str]]]:
    """Each row's cells, with the number of lines used so far."""
    if separator in SPACED:
        rows = ([_unquoted(cell) for cell in SPACED[separator].findall(line.strip())] for line in lines)
        return list(enumerate(rows, 1))
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))
    cleaned = [line.replace("\r", "").replace("\0", " ") for line in lines]
    reader = csv.reader(cleaned, delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, cells) for cells in reader]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
