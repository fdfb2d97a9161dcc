"""Turn a table's cells into numbers or levels, and say exactly what is wrong with any that are neither."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit import limits
from linfit.errors import quoted
from linfit.numerics.linalg import Floats, Integers
from linfit.options.flag import as_list
from linfit.options.reading import Reading
from linfit.reading import arrays, dates
from linfit.reading.spelling import ALWAYS_MISSING, MISSING_NUMBERS, NUMBER, tidy
from linfit.reading.table import RowFault, Table

_PLAIN = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity|nan))$"
_GROUPED = re.compile(r"[-+]?\d{1,3}(?:([,.'’\s])\d{2,3})*(?:([,.'’\s])\d{3})(?:[.,]\d+)?")


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "date", "text"]
    date_format: str = dates.ISO


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Decoder:
    """The user's rules for missing values and digit groups."""

    na: tuple[str, ...] = ()
    not_na: tuple[str, ...] = ()
    thousands: str | None = None

    @classmethod
    def of(cls, reading: Reading) -> "Decoder":
        na, not_na = (tuple(tidy(str(text)) for text in as_list(each)) for each in (reading.na, reading.not_na))
        return cls(na, not_na, reading.thousands)

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """What is missing in a numeric column."""
        return (*MISSING_NUMBERS, *self.na)

    def loading(self, column: Column) -> str:
        """How to request a column that is needed as numbers: the parser itself reads only plain ones."""
        return "number" if column.kind == "number" and not self.thousands else "text"

    def missing(self, column: Column) -> frozenset[str]:
        if column.kind != "text":
            return frozenset(self.markers)
        return frozenset(ALWAYS_MISSING).difference(self.not_na).union(self.na)

    def levels(self, table: Table, column: Column) -> Levels:
        array = table.columns[column.name]
        array = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
        texts, codes = _tidied(array.dictionary), arrays.codes(array)
        missing = self.missing(column)
        absent = pc.is_in(texts, value_set=arrays.from_texts(sorted(missing)))
        if not absent.true_count and texts.equals(array.dictionary):
            return Levels(codes, texts)
        marked = 0
        if "NA" in missing and column.kind == "text":
            marked = int(np.append(arrays.truths(pc.equal(texts, arrays.scalar("NA"))), False)[codes].sum())
        distinct = pc.if_else(absent, pa.nulls(len(texts), pa.string()), texts).dictionary_encode()
        return Levels(np.append(arrays.codes(distinct), -1).astype(np.int32)[codes], distinct.dictionary, marked)

    def numbers(self, table: Table, column: Column, strict: bool = True) -> Floats:
        """NaN where a value is missing. Unless `strict`, so is any that cannot be read."""
        array = table.columns[column.name]
        if array.type == pa.float64():
            values, stray = arrays.floats(array), np.zeros(0, bool)
        else:
            texts = pc.utf8_trim_whitespace(array.cast(pa.string()))
            missing = pc.is_in(texts, value_set=arrays.from_texts(self.markers))
            texts = pc.if_else(missing, pa.nulls(len(texts), pa.string()), texts)
            dated = column.kind == "date"
            values = dates.days(texts, column.date_format) if dated else self._parse(texts, table.decimal)
            stray = np.isnan(values) & arrays.present(texts)
            if stray.any():
                stray &= ~arrays.truths(pc.match_substring_regex(texts, "^[-+]?(?i:nan|n/a|null|none|na)$"))
        if strict and stray.any():
            row = int(stray.argmax())
            raise RowFault(table.lines[row], self._complaint(column, texts[row].as_py(), table.decimal))
        for marker in self.na:
            if NUMBER.fullmatch(marker) and column.kind == "number":
                values = np.where(values == float(marker.replace(",", ".").replace("−", "-")), np.nan, values)
        if not np.vdot(values, values) <= limits.MAGNITUDE and (huge := np.abs(values) > limits.MAGNITUDE).any():
            if strict:
                raise RowFault(table.lines[huge.argmax()], _too_large(column.name, values[huge.argmax()]))
            values = np.where(huge, np.nan, values)
        return values

    def _parse(self, texts: arrays.Array, decimal: str) -> Floats:
        if self.thousands:
            mark = r"[ \x{a0}\x{202f}\x{2009}]" if self.thousands.isspace() else rf"\x{{{ord(self.thousands):x}}}"
            shape = rf"^[-+−]?[1-9]\d{{0,2}}({mark}\d{{2,3}})*{mark}\d{{3}}(\{decimal}\d*)?$"
            grouped = pc.match_substring_regex(texts, shape)
            texts = pc.if_else(grouped, pc.replace_substring_regex(texts, mark, ""), texts)
        if decimal == ",":
            texts = pc.replace_substring(pc.replace_substring(texts, ".", "?"), ",", ".")
        with suppress(pa.ArrowInvalid):
            return arrays.floats(texts.cast(pa.float64()))
        texts = pc.replace_substring(texts, "−", "-")
        plain = pc.if_else(pc.match_substring_regex(texts, _PLAIN), texts, pa.nulls(len(texts), pa.string()))
        return arrays.floats(plain.cast(pa.float64()))

    def _complaint(self, column: Column, text: str, decimal: str) -> str:
        found = f"column {quoted(column.name)} holds {quoted(text)}"
        if text == column.name:
            return f"{found}: the header is repeated. Delete the line, or pass each file by its own name."
        if column.kind == "date":
            form = "" if column.date_format == dates.ISO else f" written {column.date_format}"
            return f"{found}, not a date{form}. Fix it, or pass --date-format or --na {quoted(text)}."
        other = {".": ",", ",": "."}[decimal]
        remedies = []
        if (grouped := _GROUPED.fullmatch(text)) and not self.thousands:
            remedies.append(f"--thousands '{grouped[1] or grouped[2]}' if that mark groups digits")
        if other in text and NUMBER.fullmatch(text):
            remedies.append(f"--decimal '{other}' if it is the decimal mark")
        if remedies:
            return f"{found}, not a plain number. Pass {', or '.join(remedies)}."
        return (
            f"{found}, not a number. Fix it (delete the line if it gives units), or pass --na {quoted(text)} "
            f"if it means missing, or --categorical {quoted(column.name)} if the values are levels."
        )


def _too_large(name: str, value: float) -> str:
    if np.isinf(value):
        return f'column {quoted(name)} holds "{value}", which is infinite. Fix it, or pass --na={value}.'
    return f"column {quoted(name)} holds {value:g}, beyond the limit of {limits.MAGNITUDE:g}. Rescale it."


def _tidied(texts: arrays.Array) -> arrays.Array:
    """`tidy` of each text, with no work in Python for plain ASCII."""
    content = arrays.content(texts)
    if content.isascii() and not re.search(rb"[\0\x1c-\x1f]", content):
        return pc.ascii_trim_whitespace(texts)
    return arrays.from_texts([tidy(text) for text in texts.to_pylist()])
