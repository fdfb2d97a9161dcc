"""Turn a table's cells into numbers or levels, or say why a cell cannot be."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit import limits
from linfit.errors import pasteable, quoted
from linfit.numerics.linalg import Floats, Integers
from linfit.reading import arrays, dates, numbers
from linfit.reading.column import (
    CURRENCIES,
    MISSING_NUMBERS,
    NUMBER,
    PERCENT,
    SPREADSHEET_ERROR,
    UNCALCULATED,
    numbers_among,
    tidy,
)
from linfit.reading.column import Column as Column
from linfit.reading.numbers import loose_number
from linfit.reading.table import RowFault, Table

_MISSING_IN_ANY_CASE = "^[-+]?(?i:nan|n/a|null|none|na)$"
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([,.'’\s])(?:\d{2,3}\1)*\d{3}(?:[.,]\d+)?")
_CURRENCY = re.compile(rf"[A-Z]{{0,2}}[{CURRENCIES}]")
_DELIMITERS = {"\t": "tab", ";": ";", "|": "|", ",": ",", " ": "space"}
_LONGEST_MARKER = 30
_SHOWN = 60


@dataclass(frozen=True, eq=False)
class Levels:
    """A chunk's column of levels. The names stay in Arrow until they are asked for, since there may be very many."""

    codes: Integers  # places in the dictionary; −1 where missing
    dictionary: arrays.Array  # distinct strings, of which some may be unused

    @classmethod
    def of(cls, codes: Integers, names: list[str]) -> "Levels":
        return cls(codes, arrays.from_texts(names))

    @cached_property
    def names(self) -> list[str]:
        found: list[str] = self.dictionary.to_pylist()
        return found

    def take(self, rows: Integers | slice) -> "Levels":
        return Levels(self.codes[rows], self.dictionary)


@dataclass(frozen=True)
class Computed(Column, ABC):
    """A column that is in no file, and is made from its `inputs`."""

    inputs: tuple[Column, ...] = ()

    @abstractmethod
    def numbers(self, table: Table, strict: bool) -> Floats: ...


def stored(columns: Iterable[Column]) -> list[Column]:
    """These, with the columns of the file in place of those that are computed."""
    found = (stored(column.inputs) if isinstance(column, Computed) else [column] for column in columns)
    return list({each.name: each for own in found for each in own}.values())


def levels_of_numbers(values: Floats) -> Levels:
    distinct, codes = np.unique(values + 0.0, return_inverse=True)
    names = [repr(each).removesuffix(".0") for each in distinct.tolist() if each == each]
    return Levels.of(np.where(np.isnan(values), -1, codes).astype(np.int32), names)


def levels_of(table: Table, column: Column) -> Levels:
    if isinstance(column, Computed):
        return levels_of_numbers(column.numbers(table, strict=True))
    array = table.columns[column.name]
    array = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    texts = tidied(array.dictionary)
    codes = arrays.codes(array)
    present = arrays.without(texts, column.missing)
    if column.ignore_case:
        present = arrays.only(arrays.from_texts(list(map(column.level, texts.to_pylist()))), present.is_valid())
    if present.equals(array.dictionary):
        return Levels(codes, present)
    distinct = present.dictionary_encode()
    return Levels(np.append(arrays.codes(distinct), -1).astype(np.int32)[codes], distinct.dictionary)


def numbers_of(table: Table, column: Column, strict: bool = True) -> Floats:
    """NaN where a value is missing. Unless `strict`, so is any that cannot be read."""
    if isinstance(column, Computed):
        return column.numbers(table, strict)
    array = table.columns[column.name]
    values = arrays.floats(array) if array.type == pa.float64() else _from_texts(table, column, strict)
    if column.na:
        values = np.where(np.isin(values, _codes(column)), np.nan, values)
    if not np.vdot(values, values) <= limits.MAGNITUDE and (huge := np.abs(values) > limits.MAGNITUDE).any():
        if strict:
            raise RowFault(table.lines[huge.argmax()], too_large(column.name, values[huge.argmax()]))
        values = np.where(huge, np.nan, values)
    return values


def _codes(column: Column) -> list[float]:
    """The values that stand for missing ones, however they are spelled."""
    if column.kind != "date":
        return numbers_among(column.na)
    written = [text for text in column.na if dates.ISO_DATE.fullmatch(text)]
    return dates.days(arrays.from_texts(written), dates.ISO).tolist() if written else []


def _from_texts(table: Table, column: Column, strict: bool) -> Floats:
    written = pc.utf8_trim_whitespace(table.columns[column.name].cast(pa.string()))
    markers = (*MISSING_NUMBERS, *column.na)
    texts = arrays.without(written, markers)
    decimal = column.decimal_mark or table.decimal
    if column.loose:
        texts = arrays.without(numbers.loosened(texts, markers), [""])
    if column.kind == "date":
        values = dates.days(texts, column.date_format)
    else:
        values = numbers.parse(texts, column, decimal, column.group_mark)
    stray = np.isnan(values) & arrays.present(texts)
    if strict and stray.any():
        stray &= ~arrays.truths(pc.match_substring_regex(texts, _MISSING_IN_ANY_CASE))
        if stray.any():
            row = int(stray.argmax())
            text = written[row].as_py()
            code = column.name if may_be_code(column, text) else None
            raise RowFault(table.lines[row], complaint(column, text, decimal), code)
    return values


def tidied(texts: arrays.Array) -> arrays.Array:
    """`tidy` of each text, with no work in Python for plain ASCII."""
    content = arrays.content(texts)
    if content.isascii() and not re.search(rb"[\0\x1c-\x1f]", content):
        return pc.ascii_trim_whitespace(texts)
    return arrays.from_texts([tidy(text) for text in texts.to_pylist()])


def complaint(column: Column, text: str, decimal: str) -> str:
    """`decimal` is the mark that the column was read with."""
    found = f"column {quoted(column.name, _SHOWN)} holds {quoted(text, _SHOWN)}"
    if text == column.name:
        return f"{found}: the header is repeated. Delete the line, or pass each file by its own name."
    if text == UNCALCULATED:
        return uncalculated(column.name)
    if column.kind == "date":
        form = "" if column.date_format == dates.ISO else f" written {column.date_format}"
        return f"{found}, not a date{form}. Fix it{_or_missing(text)}. If it is a date, pass --date-format."
    if SPREADSHEET_ERROR.fullmatch(text):
        return f"{found}, a spreadsheet's error. Fix its formula{_or_missing(text)}."
    if re.fullmatch(r"[\d.,]*\d-", text):
        return f"{found}, with a minus after its digits. Export the file with the sign in front."
    if not column.loose and (mixture := _mixture(column, text)):
        return f"{found}, {mixture}."
    loose = loose_number(text)
    if loose is not None and (marks := _mark_remedies(loose.number, decimal, column.group_mark)):
        return f"{found}, not a plain number. Pass {', or '.join(marks)}."
    if delimiter := delimiter_within(text):
        return f"{found}, which looks like several cells. Pass {pasteable('--delimiter', delimiter)} if it is."
    if loose is not None and loose.number != text and not column.loose:
        flag = pasteable("--loose-numbers", column.name)
        return f"{found}, not a plain number. Pass {flag} to read it as {loose.number[:_SHOWN]}{_or_missing(text)}."
    return f"{found}, not {'one' if column.loose else 'a'} number. Fix it{_or_missing(text)}."


def may_be_code(column: Column, text: str) -> bool:
    """Whether a stray cell suggests that its column holds codes, such as AB 12, and no quantities."""
    is_wordy = re.search(r"[^\W\d]|\d([-/]|,? )\d|\d[-+]$", text)
    return text != column.name and bool(is_wordy) and not SPREADSHEET_ERROR.fullmatch(text)


def uncalculated(name: str) -> str:
    return (
        f"column {quoted(name, _SHOWN)} holds a formula that was never calculated. "
        "Open the workbook in a spreadsheet program, recalculate it, and save it again."
    )


def too_large(name: str, value: float) -> str:
    if np.isinf(value):
        return f'column {quoted(name)} holds "{value}", which is infinite. Fix it, or pass --na={value}.'
    return f"column {quoted(name)} holds {value:g}, beyond the limit of {limits.MAGNITUDE:g}. Rescale it."


def delimiter_within(text: str) -> str | None:
    """What --delimiter would take, if a cell seems to hold a row with several numbers."""
    for separator, name in _DELIMITERS.items():
        cells = [cell.strip() for cell in text.split(separator) if cell.strip()]
        numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
        if numbers > 1 and 2 * numbers >= len(cells) and not (NUMBER.fullmatch(text) or _GROUPED.fullmatch(text)):
            return name
    return None


def _or_missing(text: str) -> str:
    if len(text) > _LONGEST_MARKER or not text.isprintable():
        return ""
    return f", or pass {pasteable('--na', text)} if it means missing"


def _mixture(column: Column, text: str) -> str | None:
    """A number in other units than the rest of its column."""
    loose = loose_number(text)
    if loose is None:
        return None
    if column.unit == PERCENT and not loose.ignored:
        return f"a plain number among percentages. Write them all one way{_or_missing(text)}"
    if column.unit != PERCENT and loose.ignored == PERCENT:
        return "a percentage among plain numbers. Write them all one way: 5% is 0.05"
    if column.unit and _CURRENCY.fullmatch(loose.ignored) and loose.ignored != column.unit:
        return f"but its other values are in {column.unit}. Convert them to one unit"
    return None


def _mark_remedies(number: str, decimal: str, thousands: str | None) -> list[str]:
    remedies = []
    grouped = _GROUPED.fullmatch(number)
    if grouped and not thousands and not (grouped[1] == decimal and NUMBER.fullmatch(number)):
        mark = " " if grouped[1].isspace() else grouped[1]
        remedies.append(f"{pasteable('--thousands', mark)} if that mark groups digits")
    other = "," if decimal == "." else "."
    if other in number and NUMBER.fullmatch(number):
        remedies.append(f"{pasteable('--decimal', other)} if it is the decimal mark")
    return remedies
