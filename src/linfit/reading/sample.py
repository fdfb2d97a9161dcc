"""Learn each column's kind from the first rows. Every later row is then held to it."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.errors import DataError
from linfit.numerics.linalg import Floats
from linfit.reading import arrays, dates
from linfit.reading.column import MISSING_NUMBERS, NUMBER
from linfit.reading.column_sample import ColumnSample as ColumnSample
from linfit.reading.numbers import with_decimal_points
from linfit.reading.source import Source
from linfit.reading.table import Declaration, Request, RowFilter, Table
from linfit.reading.values import Column, Computed, numbers_of, stored

SAMPLE_BYTES = 1 << 20
_LEAST_ROWS = 1000
_FEWEST_ROWS = 20  # of plain numbers, in a table so wide that they already hold `_ENOUGH_CELLS`
_ENOUGH_CELLS = 200_000
_WIDE = 4000  # for each so many columns a chunk is one size larger, since Arrow works column by column
_LOOK_AHEAD = 32  # chunks in which a column that nobody named may still show its first value
_PADDING_ROWS = 100


def sample_columns(
    source: Source, names: Iterable[str], named: Collection[str], rows: RowFilter | None = None
) -> tuple[dict[str, ColumnSample], int]:
    """Look at the columns, and further down those that are empty or ambiguous. Also count the rows seen.

    With a filter, only the rows that it keeps are seen, and there may be none.
    """
    found, seen, read = sample_if_any(source, names, named, rows)
    if not seen and (rows is None or not read):
        raise DataError(f"{source.name} has a header but no rows.")
    return found, seen


def sample_if_any(
    source: Source, names: Iterable[str], named: Collection[str], rows: RowFilter | None = None
) -> tuple[dict[str, ColumnSample], int, int]:
    """The samples, the rows seen and the lines read, even of a table that has no rows."""
    found = _blank_samples(source, names)
    unsettled = [each for each in found.values() if each.name not in source.computed]
    filtering = () if rows is None else rows.columns
    wanted = dict.fromkeys(
        [*(each.name for each in unsettled), *filtering], "text"
    )  # later chunks load only what is left in it
    size = SAMPLE_BYTES * min(1 + len(source.columns) // _WIDE, 4)
    read = seen = chunks = 0

    def settled(each: ColumnSample) -> bool:
        far = chunks >= _LOOK_AHEAD
        if len(each.formats) > 1 or (each.empty and (not far or each.name in named)):
            return False
        if not each.texts and each.plain >= _FEWEST_ROWS and seen * len(source.columns) >= _ENOUGH_CELLS:
            return True
        return seen >= _LEAST_ROWS or (far and rows is not None)

    with closing(source.peek(Request(wanted, size), rows)) as tables:
        for table in tables:
            read += table.line_count
            seen += len(table.lines)
            if not seen:
                continue
            chunks += 1
            _absorb(unsettled, table, source)
            unsettled = [each for each in unsettled if not settled(each)]
            if not unsettled:
                break
            for name in wanted.keys() - {each.name for each in unsettled} - set(filtering):
                del wanted[name]
        else:
            for each in found.values():
                each.complete = True
    return found, seen, read


def typical(source: Source, columns: Iterable[Column], rows: RowFilter | None = None) -> dict[str, Floats]:
    """Some values of numeric columns, from the first chunk that has rows."""
    wanted = list(columns)
    names = [*(column.name for column in stored(wanted)), *(() if rows is None else rows.columns)]
    with closing(source.peek(Request(dict.fromkeys(names, "text"), SAMPLE_BYTES), rows)) as tables:
        table = next(each for each in tables if len(each.lines))
    return {column.name: np.array(numbers_of(table, column, strict=False)) for column in wanted}


def _blank_samples(source: Source, names: Iterable[str]) -> dict[str, ColumnSample]:
    """A computed column is numbers, and brings its inputs."""
    declarations = source.declarations()
    undeclared = Declaration()
    copies = source.copies()
    found = {}
    waiting = list(map(source.stated, names))
    for column in waiting:
        if isinstance(column, Computed):
            waiting += [source.stated(each.name) for each in column.inputs if each.name not in found]
            found[column.name] = ColumnSample(column, Declaration(numeric=True), plain=1)
        else:
            found[column.name] = ColumnSample(column, declarations.get(column.name, undeclared), column.name in copies)
    return found


def _absorb(samples: Sequence[ColumnSample], table: Table, source: Source) -> None:
    if not samples or not len(table.lines):
        return
    markers = frozenset((*MISSING_NUMBERS, *source.options.na))
    date_format = source.reading.date_format
    cells = pa.concat_arrays([table.columns[each.name] for each in samples])
    firsts = cells.take(arrays.from_numbers(np.arange(len(samples)) * len(table.lines))).to_pylist()
    likely = []
    others = []
    for each, first in zip(samples, firsts, strict=True):
        each.decimal = table.decimal
        # The user's dates may be all digits, as 20190301 is.
        dated = date_format is not None and (first in markers or dates.reads(date_format, first))
        if (first in markers or NUMBER.fullmatch(first)) and not (dated or each.declared.categorical):
            likely.append(each)
        else:
            others.append(each)
    for each in [*others, *_absorb_plain(likely, table, markers)]:
        each.add_texts(table.columns[each.name], date_format)


def _absorb_plain(samples: list[ColumnSample], table: Table, markers: Collection[str]) -> list[ColumnSample]:
    """Count the columns that hold only plain numbers, and return the rest. They are tried at once, then by halves."""
    if not samples:
        return []
    cells = arrays.without(pa.concat_arrays([table.columns[each.name] for each in samples]), markers)
    try:
        with_decimal_points(cells, table.decimal).cast(pa.float64())
    except pa.ArrowInvalid:
        if len(samples) == 1:
            return samples
        half = len(samples) // 2
        return _absorb_plain(samples[:half], table, markers) + _absorb_plain(samples[half:], table, markers)
    height = len(table.lines)
    present = arrays.present(cells).reshape(-1, height)
    starts = np.arange(len(samples)) * height
    examples = cells.take(arrays.from_numbers(starts + present.argmax(axis=1))).to_pylist()
    for each, count, start, example in zip(
        samples, present.sum(axis=1).tolist(), starts.tolist(), examples, strict=True
    ):
        if count and not each.plain:
            each.first = cells.slice(start, height)
            each.example = each.example or example
        each.plain += count
    top = (starts[:, None] + np.arange(min(height, _PADDING_ROWS))).ravel()
    padded = arrays.truths(pc.match_substring_regex(cells.take(arrays.from_numbers(top)), r"^0\d+$"))
    for place in top[padded].tolist():
        each = samples[place // height]
        each.padded = each.padded or cells[place].as_py()
    return []
