"""Parse one chunk of delimited text into Arrow columns, with the line of every row."""

import codecs
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from linfit.notes import note
from linfit.numerics.linalg import Mask
from linfit.reading import arrays
from linfit.reading.spelling import MISSING_NUMBERS
from linfit.reading.table import Key, Request, Table
from linfit.reading.text.chunk import ChunkText
from linfit.reading.text.dialect import Dialect

_TYPES = {"number": pa.float64(), "level": pa.dictionary(pa.int32(), pa.string()), "text": pa.string()}
_MANY_COLUMNS = 1000
_COLUMNS_AT_ONCE = 10_000  # Arrow needs several kB for each column that it converts
_REMARKS = note("ignored the remarks that some rows have past the last named column.")


def parse(key: Key, data: bytes, dialect: Dialect, names: Sequence[str], request: Request) -> Table:
    fields = dialect.shape.fields
    text = ChunkText(data, dialect.shape.separator)
    text.check_dittos(fields)
    verbatim = request.verbatim and text.separator == "," and request.copy == names and fields == len(names)
    kinds = dict(request.columns) or {names[0]: "text"}
    if request.copy is not None and not verbatim:
        kinds = dict.fromkeys(names, "text")
    try:
        columns = _read(text, fields, dialect.decimals.mark, names, kinds, _shared_markers(request))
    except pa.ArrowInvalid:  # ragged rows, or numbers that need a closer look
        text = text.squared(dialect.shape, dialect.sheet)
        kinds = {name: "text" if kind == "number" else kind for name, kind in kinds.items()}
        columns = _read(text, len(names), dialect.decimals.mark, names, kinds, ())
    count = len(next(iter(columns.values())))
    if text.has_quotes and not dialect.sheet:  # only a quoted record can span lines
        table = Table(key, columns, text.lines, text.line_count, dialect.decimals.mark)
    else:
        table = Table(key, columns, np.arange(count), count, dialect.decimals.mark)
    if text.lost_remarks:
        table.notes.append(_REMARKS)
    if verbatim:
        table.records = pc.ascii_rtrim(arrays.from_slices(text.data, text.edges), "\r\n")
    if blank := _blank_rows(text, list(columns.values()), alone=len(names) == 1):
        table = table.take(np.delete(np.arange(count), blank))
    if request.copy is not None and not verbatim:
        table.cells = [table.columns[name] for name in request.copy]
    return table


def _read(
    text: ChunkText, fields: int, decimal: str, names: Sequence[str], kinds: Mapping[str, str], markers: Sequence[str]
) -> dict[str, arrays.Array]:
    """Arrow knows the fields by their numbers. Those past the last column must be empty."""
    numbers = list(map(str, range(fields)))
    number_of = dict(zip(names, numbers, strict=False))
    types = {number_of[name]: _TYPES[kind] for name, kind in kinds.items()}
    types |= dict.fromkeys(numbers[len(names) :], pa.null())
    data = b" " + text.data if text.data.startswith(codecs.BOM_UTF8) else text.data  # Arrow would drop it
    missing = ["", *(_occurring(markers, data) if len(types) > _MANY_COLUMNS else markers)]
    reading = csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=numbers)
    parsing = csv.ParseOptions(delimiter=text.separator, newlines_in_values=True, ignore_empty_lines=False)
    wanted = list(types)
    columns = []
    for first in range(0, len(wanted), _COLUMNS_AT_ONCE):
        batch = wanted[first : first + _COLUMNS_AT_ONCE]
        converting = csv.ConvertOptions(
            check_utf8=False,
            column_types={number: types[number] for number in batch},
            include_columns=batch,
            null_values=missing,
            decimal_point=decimal,
        )
        columns += csv.read_csv(pa.BufferReader(data), reading, parsing, converting).columns
    return {name: arrays.whole(column) for name, column in zip(kinds, columns, strict=False)}


def _shared_markers(request: Request) -> list[str]:
    """Arrow takes one list for all numbers. A column's other markers are found when its cells are decoded."""
    own = [set(markers) for markers in set(request.na.values())]
    return [*MISSING_NUMBERS, *(set.intersection(*own) if own else ())]


def _occurring(markers: Sequence[str], data: bytes) -> list[str]:
    """Arrow builds a search tree of the markers for every column, and all the usual ones take over 10 kB."""
    encoded = {marker: marker.encode(errors="replace") for marker in markers if marker}
    return [marker for marker, text in encoded.items() if text[:1] in data and text in data]


def _blank_rows(text: ChunkText, columns: list[arrays.Array], alone: bool) -> list[int]:
    """Rows with nothing but separators. In a table of one column they are missing values, except at its end."""
    if any(column.type == _TYPES["number"] and not column.null_count for column in columns):
        return []
    suspect = np.ones(len(columns[0]), bool)
    for column in columns:
        suspect &= _empty(column)
        if not suspect.any():
            return []
    rows = [row for row in np.flatnonzero(suspect).tolist() if text.is_blank(text.record(row))]
    if not alone:
        return rows
    trailing = [row for back, row in enumerate(reversed(rows), 1) if row == len(suspect) - back]
    return [row for row in trailing if b'"' not in text.record(row)]


def _empty(column: arrays.Array) -> Mask:
    if column.type == _TYPES["number"]:
        return ~arrays.present(column)
    if column.type == _TYPES["level"]:
        return _empty(column.dictionary)[arrays.codes(column)]
    return arrays.truths(pc.equal(pc.ascii_trim(column, " \t\x1a"), arrays.scalar("")))
