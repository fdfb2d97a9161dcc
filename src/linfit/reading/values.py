"""Turn a table's cells into numbers or levels."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit import limits
from linfit.numerics.linalg import Floats, Integers
from linfit.reading import arrays, dates, numbers
from linfit.reading.column import Column as Column
from linfit.reading.complaints import complaint, may_be_code, too_large
from linfit.reading.spelling import MISSING_NUMBERS, numbers_among, tidy
from linfit.reading.table import RowFault, Table

_MISSING_IN_ANY_CASE = "^[-+]?(?i:nan|n/a|null|none|na)$"


@dataclass(frozen=True)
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


def levels_of(table: Table, column: Column) -> Levels:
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
