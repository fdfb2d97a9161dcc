"""Check one chunk of delimited text, and parse it into Arrow columns."""

import codecs
from collections.abc import Mapping, Sequence
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from linfit import limits
from linfit.errors import counted, note
from linfit.numerics.linalg import Integers, Mask
from linfit.reading import arrays
from linfit.reading.column import MISSING_NUMBERS, NUMBER
from linfit.reading.table import Key, Request, RowFault, Table
from linfit.reading.text.dialect import Dialect
from linfit.reading.text.margins import RowShape
from linfit.reading.text.records import CR, LF, SPACE, TAB, WIDE_SPACE, Quoting, is_one_of, split_records

NOT_UTF8 = "this is not UTF-8 text. Name its encoding, as in --encoding cp1252 or --encoding utf-16."
TOO_LONG = f"this line is longer than the limit of {limits.LINE_BYTES >> 20} MB."
_BLANK = b' \t\r\n"\x1a'
_TYPES = {"number": pa.float64(), "level": pa.dictionary(pa.int32(), pa.string()), "text": pa.string()}
_MANY_COLUMNS = 1000
COLUMNS_AT_ONCE = 10_000  # Arrow needs several kB for each column that it converts
_REMARKS = note("ignored the remarks that some rows have past the last named column.")


class ChunkText:
    """Whole records of valid UTF-8, each ending in LF or CR LF, with a separator of one byte."""

    def __init__(self, data: bytes, separator: str) -> None:
        _check_bytes(data)
        self.separator = separator
        self.lost_remarks = False  # whether text past the last column was taken out
        self._take(data if data.endswith(b"\n") else data + b"\n")
        if self.has_quotes:
            self._check_quotes()
        if self.quoting.indents:
            self._take(np.delete(self.quoting.codes, np.concatenate(self.quoting.indents)).tobytes())
        if b"\r" in self.data:
            self._mend_line_ends()
        if separator[0] == " ":
            self._separate_by_tabs()

    @property
    def has_quotes(self) -> bool:
        return len(self.quoting.edges) > 0

    @cached_property
    def edges(self) -> Integers:
        """Record i is data[edges[i]:edges[i + 1]]."""
        return np.append(0, self.quoting.bare(LF) + 1)

    @property
    def lines(self) -> Integers:
        """The line on which each record starts."""
        return self._breaks.searchsorted(self.edges[:-1])

    @property
    def line_count(self) -> int:
        return len(self._breaks)

    def record(self, row: int) -> bytes:
        return self.data[self.edges[row] : self.edges[row + 1]]

    def is_blank(self, text: bytes) -> bool:
        return not text.strip(_BLANK + self.separator.encode())

    def squared(self, shape: RowShape, sheet: bool) -> "ChunkText":
        """Without blank fields or remarks past the last column. Any other misfit is a fault.

        A remark follows a row of figures, or lies in fields that every row has. A number there may have slipped
        sideways, except in a sheet.
        """
        columns, fields = shape.columns, shape.fields
        marks = self.quoting.bare(ord(self.separator))
        firsts = marks.searchsorted(self.edges)
        counts = np.diff(firsts) + 1
        kept: list[bytes] = []
        done = 0
        lost_remarks = False
        for row in np.flatnonzero(counts != columns).tolist():
            count = int(counts[row])
            end = int(marks[firsts[row] + columns - 1] if count > columns else self.edges[row])
            rest = self.data[end : self.edges[row + 1]]
            if not self.is_blank(rest):
                spare = columns < count == fields and (sheet or self._has_words(rest))
                if not (spare or (count > columns and shape.ends_in_remark(self._cells(row)))):
                    raise RowFault(row if sheet else self.lines[row], _misfit(count, columns))
                lost_remarks = True
            breaks = 1 if sheet else rest.count(b"\n")  # so that later rows keep their lines
            kept += [self.data[done:end], b"\n" * breaks]
            done = int(self.edges[row + 1])
        if not kept:
            return self
        squared = ChunkText(b"".join([*kept, self.data[done:]]), self.separator)
        squared.lost_remarks = lost_remarks
        return squared

    def check_dittos(self, fields: int) -> None:
        """Two cells that hold only a quote would enclose whole rows."""
        if not self.has_quotes:
            return
        separator = self.separator.encode()
        pairs = self.quoting.edges.reshape(-1, 2)
        inner_ends = self.quoting.codes[pairs + np.array([1, -1])]
        for start, end in pairs[is_one_of(inner_ends, b"\r\n" + separator).all(axis=1)].tolist():
            if 0 < self.data.count(separator, start, end) == (fields - 1) * self.data.count(b"\n", start, end):
                message = 'a cell holds only a quote ("). If it is a ditto mark, write the value out.'
                raise RowFault(self.data.count(b"\n", 0, start), message)

    @cached_property
    def _breaks(self) -> Integers:
        return self.quoting.find(LF)

    def _take(self, data: bytes) -> None:
        self.data = data
        self.quoting = Quoting(data, self.separator)

    def _cells(self, row: int) -> list[str]:
        return split_records([self.record(row).decode()], self.separator)[0].cells

    def _has_words(self, text: bytes) -> bool:
        cells = (cell.strip(_BLANK).decode() for cell in text.split(self.separator.encode()))
        return any(cell and not NUMBER.fullmatch(cell) for cell in cells)

    def _check_quotes(self) -> None:
        """A stray quote would swallow the lines up to the next one."""
        quoting = self.quoting
        edges = quoting.edges
        breaks = quoting.find(LF)
        swallowed = edges.searchsorted(breaks[quoting.inside(breaks)])
        closers = swallowed[swallowed < len(edges)]
        stray = closers[~is_one_of(quoting.codes[edges[closers] + 1], _BLANK + self.separator.encode())]
        if len(stray) or quoting.unclosed:
            opener = edges[stray[0] - 1] if len(stray) else edges[-1]
            message = 'a field opens a quote (") that it does not close. Remove it, or close it.'
            raise RowFault(breaks.searchsorted(opener), message)

    def _mend_line_ends(self) -> None:
        """A lone CR ends a line, and so does CR CR LF."""
        codes = self.quoting.codes
        returns = self.quoting.bare(CR)
        lone = returns[codes[returns + 1] != LF]
        if len(lone):
            doubled = (codes[lone + 1] == CR) & (codes.take(lone + 2, mode="clip") == LF)
            codes = codes.copy()
            codes[lone] = LF
            self._take(np.delete(codes, lone[doubled]).tobytes())

    def _separate_by_tabs(self) -> None:
        """Each run of spaces between two cells becomes one tab. Those at the ends of a line go."""
        codes = self.quoting.codes.copy()
        gap = (codes == SPACE) | (codes == TAB)
        if self.has_quotes:
            gap[gap] = ~self.quoting.inside(np.flatnonzero(gap))
        starts, ends = np.flatnonzero(np.diff(gap, prepend=False)).reshape(-1, 2).T
        between = (codes[starts - 1] != LF) & (codes[ends] != LF) & (codes[ends] != CR)
        within = (ends - starts == 1) & (codes[starts] == SPACE) & (self.separator == WIDE_SPACE)
        codes[starts[between & ~within]] = TAB
        gap[starts[between]] = False
        self.separator = "\t"
        self._take(codes[~gap].tobytes())


def _check_bytes(data: bytes) -> None:
    if len(data) > limits.LINE_BYTES and len(data) - data.rfind(b"\n", 0, -1) > limits.LINE_BYTES:
        raise RowFault(data.count(b"\n", 0, -1), TOO_LONG)
    if not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError as error:
            raise RowFault(data.count(b"\n", 0, error.start), NOT_UTF8) from None


def _misfit(count: int, columns: int) -> str:
    remedy = "Fix or delete it, or quote the value that holds a separator" if count > columns else "Fix or delete it"
    return f"it has {counted(count, 'field')}, but the table has {columns}. {remedy}."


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
        table = Table(key, columns, _counting(count.bit_length())[:count], count, dialect.decimals.mark)
    if text.lost_remarks:
        table.notes.append(_REMARKS)
    if verbatim:
        table.records = pc.ascii_rtrim(arrays.from_slices(text.data, text.edges), "\r\n")
    if blank := _blank_rows(text, list(columns.values()), alone=len(names) == 1):
        table = table.take(np.delete(np.arange(count), blank))
    if request.copy is not None and not verbatim:
        table.cells = [table.columns[name] for name in request.copy]
    return table


@cache
def _counting(bits: int) -> Integers:
    """0, 1, 2 and so on. Chunks that are kept share it as their lines."""
    numbers = np.arange(1 << bits)
    numbers.flags.writeable = False
    return numbers


def _read(
    text: ChunkText, fields: int, decimal: str, names: Sequence[str], kinds: Mapping[str, str], markers: Sequence[str]
) -> dict[str, arrays.Array]:
    """Arrow knows the fields by their numbers. Those past the last column must be empty."""
    numbers = list(map(str, range(fields)))
    number_of = dict(zip(names, numbers, strict=False))
    types = {number_of[name]: _TYPES[kind] for name, kind in kinds.items()}
    types |= dict.fromkeys(numbers[len(names) :], pa.null())
    data = b" " + text.data if text.data.startswith(codecs.BOM_UTF8) else text.data  # Arrow would drop it
    missing = ["", *_possible(markers, data, exactly=len(types) > _MANY_COLUMNS)]
    reading = csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=numbers)
    parsing = csv.ParseOptions(delimiter=text.separator, newlines_in_values=True, ignore_empty_lines=False)
    wanted = list(types)
    columns = []
    for first in range(0, len(wanted), COLUMNS_AT_ONCE):
        batch = wanted[first : first + COLUMNS_AT_ONCE]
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


def _possible(markers: Sequence[str], data: bytes, exactly: bool) -> list[str]:
    """The markers that the data may hold. Arrow builds a tree of them for every column, and looks up every cell."""
    if b"n" not in data and b"N" not in data:  # as all the usual ones have
        markers = [marker for marker in markers if "n" not in marker.lower()]
    return [marker for marker in markers if marker and (not exactly or marker.encode(errors="replace") in data)]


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
