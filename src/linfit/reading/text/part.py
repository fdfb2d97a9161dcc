"""An input of delimited text."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from linfit import limits
from linfit.errors import DataError
from linfit.options.reading import Reading
from linfit.reading.spelling import column_names
from linfit.reading.streams import Origin
from linfit.reading.table import Piece, Request, Span
from linfit.reading.text.dialect import find_dialect
from linfit.reading.text.parsing import NOT_UTF8, TOO_LONG, parse
from linfit.reading.text.records import cut

_HEAD_BYTES = 64 << 10
_LEAST_LINES = 20
_MOST_LINES = 1000
_BOM = "\ufeff"


class TextPart:
    def __init__(self, origin: Origin, reading: Reading, hints: Collection[str], sheet: bool = False) -> None:
        self.name, self._bytes, self._encoding = origin.name, origin, reading.encoding
        self.origin: Origin | None = origin
        with origin.text(self._encoding, translate=False) as (stream, _):
            self._translate = b"\r" in stream.readline(limits.LINE_BYTES).rstrip(b"\r\n")
        skipped = reading.skip_rows or 0
        offset, head = self._head(skipped)
        lines = [self._decoded(line, skipped + number) for number, line in enumerate(head, 1)]
        if lines and lines[0].startswith(_BOM):
            offset, head[0], lines[0] = offset + 3, head[0][3:], lines[0][1:]
        self.dialect = replace(find_dialect(self.name, lines, skipped, reading, hints), sheet=sheet)
        self.titles, self.notes = self.dialect.titles, self.dialect.notes
        self.columns, self.unit = column_names(self.titles), "row" if sheet else "line"
        self.first_line = self.dialect.body + 1
        self._body = offset + sum(map(len, head[: self.dialect.body - skipped]))

    def pieces(self, number: int, names: Sequence[str], request: Request, span: Span | None = None) -> Iterator[Piece]:
        position, stop, exact = span or Span(0, math.inf)
        with self._bytes.text(self._encoding, self._translate) as (stream, raw):
            if not self._plain:
                stream.read(self._body)
            elif exact:
                stream.seek(self._body + position)
            else:
                stream.seek(self._body + position - 1)
                position += len(stream.readline(limits.LINE_BYTES + 1)) - 1
            for begin, data in cut(stream, position, stop, request.size, self.dialect.separator):
                key, share = (number, begin // request.size), raw.tell() / (self._bytes.size or math.nan)
                load = partial(parse, key, data, self.dialect, names, request)
                yield Piece(key, begin, begin + len(data), share, load)

    def spans(self, size: int) -> list[Span]:
        if not self._plain:
            return [Span(0, math.inf)]
        starts = range(0, (self._bytes.size or 0) - self._body, size)
        return [Span(begin, begin + size, exact=not begin) for begin in starts]

    @property
    def _plain(self) -> bool:
        """Whether a byte of the text is at the same place in the file."""
        return not (self._bytes.spool or self._bytes.compression or self._encoding or self._translate)

    def _head(self, skipped: int) -> tuple[int, list[bytes]]:
        """The size of the skipped lines, and enough of the next to show the table's shape."""
        head: list[bytes] = []
        offset = size = count = 0
        with self._bytes.text(self._encoding, self._translate) as (stream, _):
            while skipped and (line := stream.readline(limits.LINE_BYTES)):
                offset, skipped = offset + len(line), skipped - line.endswith(b"\n")
            while count < _LEAST_LINES or (count < _MOST_LINES and size < _HEAD_BYTES):
                if size > 2 * limits.LINE_BYTES or not (line := stream.readline(limits.LINE_BYTES + 1)):
                    break
                head.append(line)
                size += len(line)
                count += bool(line.strip()) and not line.startswith(b"#")
        return offset, head

    def _decoded(self, line: bytes, number: int) -> str:
        try:
            text = line.decode()
        except UnicodeDecodeError:
            text = None
        if len(line) > limits.LINE_BYTES:
            raise DataError(f"{self.name} line {number}: {TOO_LONG}")
        if text is None or (number == 1 and "\0" in text):
            raise DataError(f"{self.name} line {number}: {NOT_UTF8}")
        return text
