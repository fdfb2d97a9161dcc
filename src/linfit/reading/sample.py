"""Learn each column's kind from the first rows. Every later row is then held to it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.errors import DataError, quoted
from linfit.reading import arrays, dates
from linfit.reading.source import Source
from linfit.reading.spelling import DRESSED_NUMBER, NUMBER, tidy
from linfit.reading.table import Request, RowFilter
from linfit.reading.values import Column, Decoder

SAMPLE_BYTES = 1 << 20
_LEAST_ROWS = 1000
_LOOK_AHEAD = 32  # chunks in which a column that nobody named may still show its first value
_MOST_READ = 2000  # distinct values that are looked at one by one
_WITH_UNIT = re.compile(r"[-+]?[\d.,]+ ?([^\d.,]{1,8})")


@dataclass
class ColumnSample:
    """What the first rows show of one column."""

    name: str
    plain: int = 0  # cells in chunks that are all plain numbers
    distinct: int = 0  # among the first of those
    padded: str | None = None  # a number written with leading zeros
    texts: Counter[str] = field(default_factory=Counter)  # the other cells, unless missing
    formats: list[str] = field(default_factory=list)
    complete: bool = False  # whether they were all of the rows

    @property
    def empty(self) -> bool:
        return not self.plain and not self.texts

    @cached_property
    def text(self) -> bool:
        return not (self.empty or self.formats or self.numeric)

    @property
    def numeric(self) -> bool:
        """Most cells or most distinct values are numbers, perhaps with marks or one unit."""
        first = [item for item in list(self.texts.items())[:_MOST_READ] if item[0].strip(".-–?*")]
        counts = [count for text, count in first if NUMBER.fullmatch(text) or DRESSED_NUMBER.fullmatch(text)]
        units = Counter(unit[1] for text, _ in first if (unit := _WITH_UNIT.fullmatch(text)))
        if 2 * (self.plain + sum(counts)) > self.plain + sum(count for _, count in first):
            return True
        measured = max(units.values(), default=0)
        return 2 * len(counts) > max(len(first), 6) or 2 * measured > max(len(first), 24)

    @property
    def variety(self) -> int:
        """About how many distinct values there are."""
        return len(self.texts) + self.distinct

    @property
    def identifier(self) -> bool:
        """Text with about as many values as rows."""
        distinct, rows = len(self.texts), self.texts.total()
        return distinct == rows > 2 or (distinct > 20 and 2 * distinct > rows)

    def column(self, source: Source, label: bool = False) -> Column:
        """A `label` is only ever read as levels, so its dates need no format."""
        if len(self.formats) > 1 and not label:
            raise DataError(
                f"{source.name}: column {quoted(self.name)} holds dates such as {quoted(next(iter(self.texts)))}, "
                f"whose day and month could be either way round. Pass --date-format {' or '.join(self.formats)}."
            )
        if self.formats:
            return Column(self.name, "date", self.formats[0])
        return Column(self.name, "text" if self.text else "number")


def sample_columns(
    source: Source, names: Iterable[str], named: Collection[str], rows: RowFilter | None = None
) -> tuple[dict[str, ColumnSample], int]:
    """Look at the columns, and further down those that are empty or ambiguous. Also count the rows seen.

    With a filter, only the rows that it keeps are seen, and there may be none.
    """
    found = {name: ColumnSample(name) for name in names}
    markers = frozenset(Decoder.of(source.reading).markers)
    unsettled = list(found.values())
    filtering = () if rows is None else rows.columns
    wanted = dict.fromkeys([*found, *filtering], "text")  # later chunks load only what is left in it
    read = seen = chunks = 0
    tables: Any = source.peek(Request(wanted, SAMPLE_BYTES), rows)
    with closing(tables):
        for table in tables:
            read += table.line_count
            seen += len(table.lines)
            if not seen:
                continue
            chunks += 1
            near = chunks < _LOOK_AHEAD
            for each in unsettled:
                _absorb(each, table.columns[each.name], markers, source.reading.date_format)
            if seen >= _LEAST_ROWS or (rows is not None and not near):
                unsettled = [
                    each for each in unsettled if len(each.formats) > 1 or (each.empty and (near or each.name in named))
                ]
            for name in wanted.keys() - {each.name for each in unsettled} - set(filtering):
                del wanted[name]
            if not unsettled:
                break
        else:
            for each in found.values():
                each.complete = True
    if not seen and (rows is None or not read):
        raise DataError(f"{source.name} has a header but no rows.")
    return found, seen


def typical(source: Source, columns: Iterable[Column], rows: RowFilter | None = None) -> dict[str, Any]:
    """Some values of numeric columns, from the first chunk that has rows."""
    wanted = list(columns)
    decoder = Decoder.of(source.reading)
    names = [*(column.name for column in wanted), *(() if rows is None else rows.columns)]
    tables: Any = source.peek(Request(dict.fromkeys(names, "text"), SAMPLE_BYTES), rows)
    with closing(tables):
        table = next(each for each in tables if len(each.lines))
    return {column.name: np.array(decoder.numbers(table, column, strict=False)) for column in wanted}


def _absorb(each: ColumnSample, array: arrays.Array, markers: frozenset[str], given: str | None) -> None:
    if not len(array):
        return
    if not each.distinct:
        first = set(array[:100].to_pylist())
        each.distinct, padded = len(first), re.search(r"(?m)^0\d+$", "\n".join(sorted(first)))
        each.padded = padded[0] if padded else None
    if not (given and dates.reads(given, array[0].as_py())) and array[0].as_py() not in markers:
        try:
            array.cast(pa.float64())
            each.plain += len(array)
            return
        except pa.ArrowInvalid:
            pass
    counts = pc.value_counts(array)
    for text, count in zip(counts.field(0).to_pylist(), counts.field(1).to_pylist(), strict=True):
        if (text := tidy(text)) not in markers:
            each.texts[text] += count
    values = list(each.texts)
    values = values[:: len(values) // _MOST_READ + 1]
    if given and values and 2 * sum(dates.reads(given, value) for value in values[:99]) > len(values[:99]):
        each.formats = [given]
    elif len(values) > each.plain:
        each.formats = dates.formats(values)
        each.formats = [given] if given in each.formats and given else each.formats
