"""Parse one chunk of delimited text into Arrow columns, with the line of every row."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from linfit import limits
from linfit.errors import counted
from linfit.numerics.linalg import Integers, Mask
from linfit.reading import arrays
from linfit.reading.table import Request, RowFault, Table
from linfit.reading.text.dialect import WIDE_SPACE, Dialect
from linfit.reading.text.records import CR, LF, SPACE, TAB, Quoting

NOT_UTF8 = "this is not UTF-8 text. Name its encoding, as in --encoding cp1252 or --encoding utf-16."
TOO_LONG = f"this line is longer than the limit of {limits.LINE_BYTES >> 20} MB."
_LEVEL = pa.dictionary(pa.int32(), pa.string())
_BLANK = b' \t\r\n"\x1a'


def parse(key: tuple[int, int], data: bytes, dialect: Dialect, names: Sequence[str], request: Request) -> Table:
    text = _Text(data, dialect.separator)
    text.check_dittos(dialect.fields)
    verbatim = request.verbatim and text.separator == "," and request.copy == names and dialect.fields == len(names)
    kinds = dict(request.columns) or {names[0]: "text"}
    if request.copy is not None and not verbatim:
        kinds = dict.fromkeys(names, "text")
    try:
        columns = _read(text, dialect.fields, dialect.decimal, names, kinds, request.markers)
    except pa.ArrowInvalid:  # ragged rows, or numbers that need a closer look
        text = text.squared(len(names))
        kinds = {name: "text" if kind == "number" else kind for name, kind in kinds.items()}
        columns = _read(text, len(names), dialect.decimal, names, kinds, ())
    count = len(next(iter(columns.values())))
    tall = len(text.quoting.edges) and not dialect.sheet  # only a quoted record can span lines
    lines = text.lines if tall else np.arange(count)
    table = Table(key, columns, lines, text.line_count if tall else count, dialect.decimal)
    if request.copy is not None and verbatim:
        table.records = pc.ascii_rtrim(arrays.from_slices(text.data, text.edges), "\r\n")
    blank = _blank_rows(text, list(columns.values()), len(names) == 1)
    if blank:
        kept = np.delete(np.arange(count), blank)
        index = arrays.from_numbers(kept)
        table.columns, table.lines = {name: each.take(index) for name, each in columns.items()}, lines[kept]
        table.records = None if table.records is None else table.records.take(index)
    if request.copy is not None and not verbatim:
        table.cells = [table.columns[name] for name in request.copy]
    return table


class _Text:
    """A chunk in the one form that Arrow reads: valid UTF-8, ending in LF, with a one-byte separator."""

    def __init__(self, data: bytes, separator: str) -> None:
        if len(data) > limits.LINE_BYTES and len(data) - data.rfind(b"\n", 0, -1) > limits.LINE_BYTES:
            raise RowFault(data.count(b"\n", 0, -1), TOO_LONG)
        if not data.isascii():
            try:
                data.decode()
            except UnicodeDecodeError as error:
                raise RowFault(data.count(b"\n", 0, error.start), NOT_UTF8) from None
        self.separator = separator
        self._take(data if data.endswith(b"\n") else data + b"\n")
        if len(self.quoting.edges):
            self._check_quotes()
        if self.quoting.indents:
            self._take(np.delete(self.quoting.codes, np.concatenate(self.quoting.indents)).tobytes())
        if b"\r" in self.data:
            self._mend_line_ends()
        if separator[0] == " ":
            self._separate_by_tabs()

    @cached_property
    def edges(self) -> Integers:
        """Record i is data[edges[i]:edges[i + 1]]."""
        return np.append(0, self.quoting.bare(LF) + 1)

    @cached_property
    def _breaks(self) -> Integers:
        return self.quoting.find(LF)

    @property
    def lines(self) -> Integers:
        return self._breaks.searchsorted(self.edges[:-1])

    @property
    def line_count(self) -> int:
        return len(self._breaks)

    def blank(self, row: int, first: int | None = None) -> bool:
        start = self.edges[row] if first is None else first
        return not self.data[start : self.edges[row + 1]].strip(_BLANK + self.separator.encode())

    def squared(self, width: int) -> "_Text":
        """Without blank fields past the last column. Any other misfit is a fault."""
        marks = self.quoting.bare(ord(self.separator))
        firsts = marks.searchsorted(self.edges)
        counts, pieces, done = np.diff(firsts) + 1, [], 0
        for row in np.flatnonzero(counts != width).tolist():
            end = int(marks[firsts[row] + width - 1] if counts[row] > width else self.edges[row])
            if not self.blank(row, end):
                remedy = "Fix or delete it" + ", or quote the value that holds a separator" * int(counts[row] > width)
                found = counted(int(counts[row]), "field")
                raise RowFault(self.lines[row], f"it has {found}, but the table has {width}. {remedy}.")
            pieces += [self.data[done:end], b"\n"]
            done = int(self.edges[row + 1])
        return _Text(b"".join([*pieces, self.data[done:]]), self.separator) if pieces else self

    def check_dittos(self, fields: int) -> None:
        """Two cells that hold only a quote would enclose whole rows."""
        edges, codes, separator = self.quoting.edges, self.quoting.codes, self.separator.encode()
        if not len(edges):
            return
        border = np.zeros(256, bool)
        border[list(b"\r\n" + separator)] = True
        opens, closes = edges[::2], edges[1::2]
        for start, end in edges.reshape(-1, 2)[border[codes[opens + 1]] & border[codes[closes - 1]]].tolist():
            if 0 < self.data.count(separator, start, end) == (fields - 1) * self.data.count(b"\n", start, end):
                message = 'a cell holds only a quote ("). If it is a ditto mark, write the value out.'
                raise RowFault(self.data.count(b"\n", 0, start), message)

    def _take(self, data: bytes) -> None:
        self.data, self.quoting = data, Quoting(data, self.separator)

    def _check_quotes(self) -> None:
        """A stray quote would swallow the lines up to the next one."""
        quoting, breaks = self.quoting, self.quoting.find(LF)
        edges = quoting.edges
        swallowed = edges.searchsorted(breaks[quoting.inside(breaks)])
        closers = swallowed[swallowed < len(edges)]
        stray = closers[~np.isin(quoting.codes[edges[closers] + 1], list(_BLANK + self.separator.encode()))]
        if len(stray) or quoting.unclosed:
            line = breaks.searchsorted(edges[stray[0] - 1 if len(stray) else -1])
            raise RowFault(line, 'a field opens a quote (") that it does not close. Remove it, or close it.')

    def _mend_line_ends(self) -> None:
        """A lone CR ends a line, and so does CR CR LF."""
        codes, returns = self.quoting.codes, self.quoting.bare(CR)
        lone = returns[codes[returns + 1] != LF]
        if len(lone):
            doubled = (codes[lone + 1] == CR) & (codes.take(lone + 2, mode="clip") == LF)
            codes = codes.copy()
            codes[lone] = LF
            self._take(np.delete(codes, lone[doubled]).tobytes())

    def _separate_by_tabs(self) -> None:
        codes = self.quoting.codes.copy()
        gap = (codes == SPACE) | (codes == TAB)
        if len(self.quoting.edges):
            gap[gap] = ~self.quoting.inside(np.flatnonzero(gap))
        starts, ends = np.flatnonzero(np.diff(gap, prepend=False)).reshape(-1, 2).T
        between = (codes[starts - 1] != LF) & (codes[ends] != LF) & (codes[ends] != CR)
        within = (ends - starts == 1) & (codes[starts] == SPACE) & (self.separator == WIDE_SPACE)
        codes[starts[between & ~within]] = TAB
        gap[starts[between]] = False
        self.separator = "\t"
        self._take(codes[~gap].tobytes())


def _read(
    text: _Text,
    fields: int,
    decimal: str,
    names: Sequence[str],
    kinds: dict[str, str],
    markers: Sequence[str],
) -> dict[str, arrays.Array]:
    places = {name: str(place) for place, name in enumerate(names)}
    known = {"number": pa.float64(), "level": _LEVEL, "text": pa.string()}
    types = {places[name]: known[kind] for name, kind in kinds.items()}
    types |= {str(place): pa.null() for place in range(len(names), fields)}
    data = b" " + text.data if text.data.startswith(b"\xef\xbb\xbf") else text.data  # Arrow would drop it
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(fields)))),
        csv.ParseOptions(delimiter=text.separator, newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            include_columns=list(types),
            null_values=["", *markers],
            decimal_point=decimal,
        ),
    )
    return {name: arrays.whole(column) for name, column in zip(kinds, table.columns, strict=False)}


def _blank_rows(text: _Text, columns: list[Any], alone: bool) -> list[int]:
    """Rows with nothing but separators. In a table of one column they are missing values, except at its end."""
    suspect = np.ones(len(columns[0]), bool)
    for column in sorted(columns, key=lambda each: each.type != pa.float64()):
        suspect &= _empty(column)
        if not suspect.any():
            return []
    rows = [row for row in np.flatnonzero(suspect).tolist() if text.blank(row)]
    if alone:
        return [row for back, row in enumerate(rows[::-1], 1) if row == len(suspect) - back and _bare(text, row)]
    return rows


def _bare(text: _Text, row: int) -> bool:
    return b'"' not in text.data[text.edges[row] : text.edges[row + 1]]


def _empty(column: arrays.Array) -> Mask:
    if column.type == pa.float64():
        return ~arrays.present(column)
    if column.type == _LEVEL:
        return _empty(column.dictionary)[arrays.codes(column)]
    return arrays.truths(pc.match_substring_regex(column, r"^[ \t\x1a]*$"))
