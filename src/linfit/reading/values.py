"""Turn a table's cells into numbers or levels."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit import limits
from linfit.frozen import frozen
from linfit.numerics.linalg import Floats, Integers
from linfit.options.flag import as_list
from linfit.options.reading import Reading
from linfit.reading import arrays, dates, numbers
from linfit.reading.column import Column as Column
from linfit.reading.complaints import complaint, may_be_code, too_large
from linfit.reading.spelling import ALWAYS_MISSING, MISSING_NUMBERS, numbers_among, tidy
from linfit.reading.table import RowFault, Table

_MISSING_IN_ANY_CASE = "^[-+]?(?i:nan|n/a|null|none|na)$"


@frozen
class Levels:
    """A chunk's column of levels. The names stay in Arrow until they are asked for, since there may be very many."""

    codes: Integers  # places in the dictionary; −1 where missing
    dictionary: arrays.Array  # distinct strings, of which some may be unused
    marked: int = 0  # rows that are missing because they say NA

    @classmethod
    def of(cls, codes: Integers, names: list[str]) -> "Levels":
        return cls(codes, arrays.from_texts(names))

    @cached_property
    def names(self) -> list[str]:
        found: list[str] = self.dictionary.to_pylist()
        return found

    def take(self, rows: Integers | slice) -> "Levels":
        return Levels(self.codes[rows], self.dictionary, self.marked)


@frozen
class Decoder:
    """The user's rules for missing values and digit groups."""

    na: tuple[str, ...] = ()
    not_na: tuple[str, ...] = ()
    thousands: str | None = None

    @classmethod
    def of(cls, reading: Reading) -> "Decoder":
        na = tuple(tidy(str(text)) for text in as_list(reading.na))
        not_na = tuple(tidy(str(text)) for text in as_list(reading.not_na))
        return cls(na, not_na, reading.thousands)

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """What is missing in a numeric column."""
        return (*MISSING_NUMBERS, *self.na)

    def loading(self, column: Column) -> str:
        """How to request a column that is needed as numbers: the parser itself reads only plain ones."""
        return "number" if column.kind == "number" and not (self.thousands or column.formatted) else "text"

    def missing(self, column: Column) -> frozenset[str]:
        if column.kind != "text":
            return frozenset(self.markers)
        return frozenset(ALWAYS_MISSING).difference(self.not_na).union(self.na)

    def levels(self, table: Table, column: Column) -> Levels:
        array = table.columns[column.name]
        array = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
        texts = _tidied(array.dictionary)
        codes = arrays.codes(array)
        missing = self.missing(column)
        present = arrays.without(texts, missing)
        if not present.null_count and texts.equals(array.dictionary):
            return Levels(codes, texts)
        marked = 0
        if "NA" in missing and column.kind == "text":
            marked = int(np.append(arrays.truths(pc.equal(texts, arrays.scalar("NA"))), False)[codes].sum())
        distinct = present.dictionary_encode()
        return Levels(np.append(arrays.codes(distinct), -1).astype(np.int32)[codes], distinct.dictionary, marked)

    def numbers(self, table: Table, column: Column, strict: bool = True) -> Floats:
        """NaN where a value is missing. Unless `strict`, so is any that cannot be read."""
        array = table.columns[column.name]
        values = arrays.floats(array) if array.type == pa.float64() else self._from_texts(table, column, strict)
        if self._codes and column.kind == "number":
            values = np.where(np.isin(values, self._codes), np.nan, values)
        if not np.vdot(values, values) <= limits.MAGNITUDE and (huge := np.abs(values) > limits.MAGNITUDE).any():
            if strict:
                raise RowFault(table.lines[huge.argmax()], too_large(column.name, values[huge.argmax()]))
            values = np.where(huge, np.nan, values)
        return values

    @cached_property
    def _codes(self) -> list[float]:
        """The numbers that stand for missing values, however they are spelled."""
        return numbers_among(self.na)

    def _from_texts(self, table: Table, column: Column, strict: bool) -> Floats:
        written = pc.utf8_trim_whitespace(table.columns[column.name].cast(pa.string()))
        texts = arrays.without(written, self.markers)
        decimal = column.decimal_mark or table.decimal
        if column.loose:
            texts = arrays.without(numbers.loosened(texts, self.markers), [""])
        if column.kind == "date":
            values = dates.days(texts, column.date_format)
        else:
            values = numbers.parse(texts, column, decimal, self.thousands or column.group_mark)
        stray = np.isnan(values) & arrays.present(texts)
        if strict and stray.any():
            stray &= ~arrays.truths(pc.match_substring_regex(texts, _MISSING_IN_ANY_CASE))
            if stray.any():
                row = int(stray.argmax())
                text = written[row].as_py()
                message = complaint(column, text, decimal, self.thousands)
                raise RowFault(table.lines[row], message, column.name if may_be_code(column, text) else None)
        return values


def _tidied(texts: arrays.Array) -> arrays.Array:
    """`tidy` of each text, with no work in Python for plain ASCII."""
    content = arrays.content(texts)
    if content.isascii() and not re.search(rb"[\0\x1c-\x1f]", content):
        return pc.ascii_trim_whitespace(texts)
    return arrays.from_texts([tidy(text) for text in texts.to_pylist()])
