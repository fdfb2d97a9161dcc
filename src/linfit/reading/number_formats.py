"""Tell from some of a column's cells how it writes its numbers, where they leave no doubt."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from linfit.options.reading import Reading
from linfit.reading.column import PERCENT, Column
from linfit.reading.spelling import CURRENCIES, SPACES

_UNIT = rf"[A-Z]{{0,2}}[{CURRENCIES}]|%"
_WRITTEN = re.compile(
    rf"(?P<lead>[-+−(]?)\s*(?P<before>{_UNIT})?\s*(?P<sign>[-+−(]?)\s*(?P<digits>[9.,](?:[9.,'’{SPACES}]*9)?)"
    rf"\s*\)?\s*(?P<after>{_UNIT})?\)?"
)
_GROUPED = re.compile(r"9{1,3}(?P<group>[^9])(?:9{2,3}(?P=group))*999(?:(?!(?P=group))(?P<decimal>[.,])9+)?")
_DECIMAL = re.compile(r"9*([.,])9+")
_NINES = str.maketrans("012345678", "9" * 9)
_OTHER = {".": ",", ",": "."}
_ENGLISH_CURRENCIES = {"$", "US$", "£", "¥", "₹"}  # whose users write 1,250 for a thousand and a quarter


class Cell(NamedTuple):
    """What the writing of one number shows."""

    text: str
    unit: str | None
    sign: str  # an opening bracket, a minus, or nothing
    group: str | None  # a mark that surely divides groups of digits
    decimal: str | None  # one that surely does not
    doubtful: str | None  # one that could be either, as in 1,250


class AmbiguousMark(Exception):
    """A number whose one mark could be read in two ways, in a column where no other tells which."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text


def formatted(column: Column, texts: Collection[str], plain: int, decimal: str, reading: Reading) -> Column:
    """The column with the format of these distinct texts, which come beside so many `plain` numbers.

    `decimal` is the file's mark. Whatever stays in doubt stays unset, and is refused at its line when it is read.
    A format that the column already has, from a saved model, decides what the cells do not.
    """
    shapes = [text.translate(_NINES) for text in texts]
    times = Counter(shapes)
    cells = {
        shape: cell for shape, text in dict(zip(shapes, texts, strict=True)).items() if (cell := _cell(shape, text))
    }
    units = Counter[str | None]({None: plain})
    for shape, cell in cells.items():
        units[cell.unit] += times[shape]
    unit = _unit(units)
    signs = {cell.sign for cell in cells.values()}
    brackets = _is_currency(unit) or ("(" in signs and "-" not in signs)
    column = replace(column, unit=unit, brackets=brackets or column.brackets)
    group, mark = _marks(column, cells.values(), decimal, reading)
    return replace(column, group_mark=group, decimal_mark=mark)


def _cell(shape: str, text: str) -> Cell | None:
    """`shape` is the text with 9 for every digit."""
    written = _WRITTEN.fullmatch(shape) if len(shape) < 60 else None
    if written is None:
        return None
    unit = written["before"] or written["after"]
    sign = (written["lead"] + written["sign"]).replace("+", "").replace("−", "-")
    digits = re.sub(f"[{SPACES}]", " ", written["digits"])
    grouped = _GROUPED.fullmatch(digits)
    decimal = _DECIMAL.fullmatch(digits)
    if grouped and decimal:
        return Cell(text, unit, sign, None, None, decimal[1])
    if grouped:
        return Cell(text, unit, sign, grouped["group"], grouped["decimal"] or _OTHER.get(grouped["group"]), None)
    return Cell(text, unit, sign, None, decimal[1] if decimal else None, None)


def _unit(counts: Counter[str | None]) -> str | None:
    """The commonest sign. Percentages must outnumber plain numbers, since the two cannot share a column."""
    signs = [unit for unit, _ in counts.most_common() if unit is not None]
    if not signs or (signs[0] == PERCENT and counts[PERCENT] <= counts[None]):
        return None
    return signs[0]


def _is_currency(unit: str | None) -> bool:
    return unit not in (None, PERCENT)


def _marks(column: Column, cells: Collection[Cell], decimal: str, reading: Reading) -> tuple[str | None, str | None]:
    """The marks for groups and for decimals, each None where the file's own decimal mark is all it takes."""
    if reading.thousands in _OTHER:
        return reading.thousands, reading.decimal_mark
    groups = {cell.group for cell in cells if cell.group}
    decimals = {cell.decimal for cell in cells if cell.decimal}
    if len(groups) > 1 or len(decimals) > 1 or (reading.decimal and decimals - {reading.decimal}):
        return reading.thousands, reading.decimal
    group = reading.thousands or min(groups, default=None)
    mark = min(decimals, default=reading.decimal)
    if not (group or column.formatted):
        return None, reading.decimal or (column.decimal_mark and (mark or decimal))
    if group is None and column.group_mark and column.group_mark != mark:
        if mark is None and column.group_mark == decimal:  # the model and the file disagree
            _refuse_doubt(cells)
            return None, None
        return column.group_mark, mark or column.decimal_mark
    if group is None and _is_currency(column.unit):
        mark = mark or column.decimal_mark or _currency_mark(column, cells, decimal)
        group = _OTHER.get(mark or "")
    return group, mark


def _currency_mark(column: Column, cells: Collection[Cell], decimal: str) -> str | None:
    """The decimal mark of amounts that do not show it. In €1.250 the point is at least as likely to group digits."""
    if decimal == "." and column.unit in _ENGLISH_CURRENCIES:
        return decimal
    _refuse_doubt(cells)
    return None


def _refuse_doubt(cells: Collection[Cell]) -> None:
    for cell in cells:
        if cell.doubtful:
            raise AmbiguousMark(cell.text)
