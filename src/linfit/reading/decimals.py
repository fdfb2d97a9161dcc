"""Tell the decimal mark from a file's first rows. 1,250 and 1.250 could both be groups of digits."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from linfit.reading.column import NUMBER

_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED_BY_COMMAS = re.compile(r"\s*[-+]?\d{1,3}(,\d{3})+[,.]\d+\s*")
_GROUPED_BY_POINTS = re.compile(r"\s*[-+]?\d{1,3}(\.\d{3})+[,.]\d+\s*")


@dataclass(frozen=True)
class Decimals:
    mark: str
    shown: bool = True  # whether the file leaves no doubt of it
    doubtful: Mapping[int, str] = field(default_factory=dict)  # by the column's place: a number that cannot be read


def find_decimals(separator: str, rows: Sequence[Sequence[str]]) -> Decimals:
    """The mark that more numbers show beyond doubt."""
    if separator == "," and not any("," in "".join(row) for row in rows):
        return Decimals(".", any(len(row) > 1 for row in rows))
    columns = [_numbers(cells) for cells in zip_longest(*rows, fillvalue="")]
    commas = [number for number in chain(*columns) if "," in number]
    points = [number for number in chain(*columns) if "." in number]
    if separator == ";" and not _count_sure(points):
        if points and not commas and not any(map(_GROUPED_BY_POINTS.fullmatch, chain(*rows))):
            return Decimals(".", False, _doubtful(columns, "."))
        return Decimals(",", bool(_count_sure(commas)))
    if _count_sure(commas) <= _count_sure(points) or any(map(_GROUPED_BY_COMMAS.fullmatch, chain(*rows))):
        return Decimals(".", bool(_count_sure(points)))
    doubtful = _doubtful(columns, ",")
    if doubtful and separator == ",":
        return Decimals(".", False)
    return Decimals(",", True, doubtful if _count_sure(commas) < 2 else {})


def _numbers(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if NUMBER.fullmatch(text := cell.strip())]


def _count_sure(numbers: Sequence[str]) -> int:
    return sum(not _AMBIGUOUS.fullmatch(number) for number in numbers)


def _doubtful(columns: Sequence[Sequence[str]], mark: str) -> dict[int, str]:
    """An ambiguous number from each column in which fewer than two others settle the matter."""
    found = {}
    for place, column in enumerate(columns):
        marked = [number for number in column if mark in number]
        ambiguous = [number for number in marked if _AMBIGUOUS.fullmatch(number)]
        if ambiguous and _count_sure(marked) < 2:
            found[place] = ambiguous[0]
    return found
