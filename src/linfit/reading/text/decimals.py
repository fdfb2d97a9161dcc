"""Tell the decimal mark from a file's first rows. 1,250 and 1.250 could both be groups of digits."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from linfit.notes import Note, note, warning
from linfit.reading.spelling import NUMBER

_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED_BY_COMMAS = re.compile(r"\s*[-+]?\d{1,3}(,\d{3})+[,.]\d+\s*")


def decimal_mark(separator: str, rows: Sequence[Sequence[str]]) -> tuple[str, Note | None]:
    """The mark that more numbers show beyond doubt, and a note if the user should check it."""
    if separator != ";" and not any("," in cell for row in rows for cell in row):
        return ".", None
    columns = [
        [text for cell in each if NUMBER.fullmatch(text := cell.strip())] for each in zip_longest(*rows, fillvalue="")
    ]
    commas, points = ([cell for column in columns for cell in column if mark in cell] for mark in ",.")
    if separator == ";" and not _sure(points):
        if points and not commas:
            return ".", warning(f'read the point in "{points[0]}" as a decimal mark. If it is not, pass --thousands .')
        return ",", None
    if _sure(commas) <= _sure(points) or any(_GROUPED_BY_COMMAS.fullmatch(cell) for row in rows for cell in row):
        return ".", None
    marked = ([cell for cell in column if "," in cell] for column in columns)
    doubtful = next(
        (max(cells, key=lambda c: not _sure([c])) for cells in marked if _sure(cells) < min(len(cells), 2)), None
    )
    if doubtful is None:
        return ",", note("read commas in numbers as decimal marks; --decimal overrides this.")
    if separator == ",":
        return ".", None
    return ",", warning(f'read the comma in "{doubtful}" as a decimal mark. If it is not, pass --thousands ,')


def _sure(numbers: Sequence[str]) -> int:
    return sum(not _AMBIGUOUS.fullmatch(number) for number in numbers)
