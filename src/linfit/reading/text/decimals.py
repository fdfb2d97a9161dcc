"""Tell the decimal mark from a file's first rows. 1,250 and 1.250 could both be groups of digits."""

import re
from collections.abc import Sequence
from itertools import chain, zip_longest

from linfit.errors import pasteable, quoted
from linfit.notes import Note, note, warning
from linfit.reading.spelling import NUMBER

_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED_BY_COMMAS = re.compile(r"\s*[-+]?\d{1,3}(,\d{3})+[,.]\d+\s*")
_GROUPED_BY_POINTS = re.compile(r"\s*[-+]?\d{1,3}(\.\d{3})+[,.]\d+\s*")


def decimal_mark(separator: str, rows: Sequence[Sequence[str]]) -> tuple[str, Note | None]:
    """The mark that more numbers show beyond doubt, and a note if the user should check it."""
    if separator != ";" and not any("," in "".join(row) for row in rows):
        return ".", None
    columns = [_numbers(cells) for cells in zip_longest(*rows, fillvalue="")]
    commas = [number for number in chain(*columns) if "," in number]
    points = [number for number in chain(*columns) if "." in number]
    if separator == ";" and not _count_sure(points):
        if points and not commas and not any(map(_GROUPED_BY_POINTS.fullmatch, chain(*rows))):
            return ".", warning(_doubt("point", points[0], "."))
        return ",", None
    if _count_sure(commas) <= _count_sure(points) or any(map(_GROUPED_BY_COMMAS.fullmatch, chain(*rows))):
        return ".", None
    doubtful = _doubtful_comma(columns)
    if doubtful is None:
        return ",", note("read commas in numbers as decimal marks; --decimal overrides this.")
    if separator == ",":
        return ".", None
    return ",", warning(_doubt("comma", doubtful, ","))


def _doubt(name: str, number: str, mark: str) -> str:
    return (
        f"read the {name} in {quoted(number)} as a decimal mark. If it is not, pass {pasteable('--thousands', mark)}."
    )


def _numbers(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if NUMBER.fullmatch(text := cell.strip())]


def _count_sure(numbers: Sequence[str]) -> int:
    return sum(not _AMBIGUOUS.fullmatch(number) for number in numbers)


def _doubtful_comma(columns: Sequence[Sequence[str]]) -> str | None:
    """An ambiguous number from a column in which fewer than two others settle the matter."""
    for column in columns:
        commas = [number for number in column if "," in number]
        ambiguous = [number for number in commas if _AMBIGUOUS.fullmatch(number)]
        if ambiguous and _count_sure(commas) < 2:
            return ambiguous[0]
    return None
