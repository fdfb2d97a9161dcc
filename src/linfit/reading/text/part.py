"""An input of delimited text."""

import codecs
import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from linfit import limits
from linfit.errors import DataError
from linfit.options.reading import Reading
from linfit.reading.streams import Origin
from linfit.reading.table import Declaration, Key, Piece, Request, Span, Table
from linfit.reading.text import margins
from linfit.reading.text.dialect import find_dialect
from linfit.reading.text.margins import STUDIED_COLUMNS
from linfit.reading.text.parsing import NOT_UTF8, TOO_LONG, parse
from linfit.reading.text.records import cut

_HEAD_BYTES = 64 << 10
_LEAST_LINES = 20
_MOST_LINES = 1000
_BINARY = re.compile(rb"\0{8}|(?:[\x01-\x08\x0e-\x19].{0,200}?){3}", re.DOTALL)
_NOT_TEXT = "is neither text nor Parquet, Feather, Stata, SAS, SPSS or a workbook. Export its table as CSV."


class TextPart:
    """With `sheet`, the text was made from a worksheet, and its records are that sheet's rows."""

    def __init__(self, origin: Origin, reading: Reading, hints: Collection[str], sheet: bool = False) -> None:
        self.name = origin.name
        self.origin: Origin | None = origin
        self.unit = "row" if sheet else "line"
        self._bytes = origin
        self._encoding = reading.encoding
        self._footer_lines = reading.skip_footer
        with origin.text(self._encoding, translate=False) as (stream, _):
            self._translate = b"\r" in stream.readline(limits.LINE_BYTES).rstrip(b"\r\n")  # lines end in a lone CR
        skipped = reading.skip_rows or 0
        offset, head = self._head(skipped, reading.skip_after_header or 0)
        if head and head[0].startswith(codecs.BOM_UTF8):
            offset += len(codecs.BOM_UTF8)
            head[0] = head[0].removeprefix(codecs.BOM_UTF8)
        self.dialect = replace(
            find_dialect(self.name, self._decoded(head, skipped), skipped, reading, hints), sheet=sheet
        )
        self.titles = self.dialect.titles
        self.notes = self.dialect.notes
        self.decimals = self.dialect.decimals
        self.first_line = self.dialect.body + 1
        self._body = offset + sum(map(len, head[: self.dialect.body - skipped]))

    def declarations(self) -> dict[int, Declaration]:
        """Text has no types, but its first rows show where words lie. The first column may always hold a label."""
        shape = self.dialect.shape
        places = range(min(shape.columns, STUDIED_COLUMNS))
        return {place: Declaration(worded=True) for place in places if not place or place not in shape.figures}

    def pieces(self, number: int, names: Sequence[str], request: Request, span: Span | None = None) -> Iterator[Piece]:
        position, stop, exact = span or Span(0, math.inf)
        shape = self.dialect.shape
        with self._bytes.text(self._encoding, self._translate) as (stream, raw):
            if not self._plain:
                stream.read(self._body)
            elif exact:
                stream.seek(self._body + position)
            else:
                stream.seek(self._body + position - 1)
                position += len(stream.readline(limits.LINE_BYTES + 1)) - 1
            cuts = cut(stream, position, request.size, shape.separator)
            for chunk in margins.without_footer(cuts, stop, shape, self._footer_lines):
                key = (number, chunk.begin // request.size)
                share = raw.tell() / (self._bytes.size or math.nan)
                units = [self.dialect.units] if self.dialect.units and not chunk.begin else []
                load = partial(self._load, key, chunk, names, request)
                yield Piece(key, chunk.begin, chunk.end, share, load, [*units, *chunk.margins])

    def spans(self, size: int) -> list[Span]:
        """The last one holds all that may be notes below the table."""
        if not self._plain:
            return [Span(0, math.inf)]
        starts = range(0, max((self._bytes.size or 0) - self._body - margins.FOOTER_BYTES, 1), size)
        return [Span(begin, end, exact=not begin) for begin, end in zip(starts, [*starts[1:], math.inf], strict=True)]

    @property
    def _plain(self) -> bool:
        """Whether a byte of the text is at the same place in the file."""
        return not (self._bytes.spool or self._bytes.compression or self._encoding or self._translate)

    def _load(self, key: Key, chunk: margins.Chunk, names: Sequence[str], request: Request) -> Table:
        table = parse(key, chunk.data, self.dialect, names, request)
        table.notes += chunk.notes
        return table

    def _head(self, skipped: int, extra: int) -> tuple[int, list[bytes]]:
        """The size of the skipped lines, and enough of the next to show the table's shape below `extra` more."""
        head: list[bytes] = []
        offset = size = 0
        count = -extra
        with self._bytes.text(self._encoding, self._translate) as (stream, _):
            while skipped and (line := stream.readline(limits.LINE_BYTES)):
                offset += len(line)
                skipped -= line.endswith(b"\n")
            while count < _LEAST_LINES or (count < _MOST_LINES and size < _HEAD_BYTES):
                if size > 2 * limits.LINE_BYTES or not (line := stream.readline(limits.LINE_BYTES + 1)):
                    break
                head.append(line)
                size += len(line)
                count += not line.isspace() and not line.startswith(b"#")
        return offset, head

    def _decoded(self, head: list[bytes], skipped: int) -> list[str]:
        lines = []
        for number, line in enumerate(head, skipped + 1):
            if len(line) > limits.LINE_BYTES:
                raise DataError(f"{self.name} line {number}: {TOO_LONG}")
            if number == 1 and b"\0" in line:
                raise self._undecodable(head, number)
            try:
                lines.append(line.decode())
            except UnicodeDecodeError:
                raise self._undecodable(head, number) from None
        return lines

    def _undecodable(self, head: list[bytes], number: int) -> DataError:
        start = b"".join(head)[:_HEAD_BYTES]
        if _BINARY.search(start) and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return DataError(f"{self.name} {_NOT_TEXT}")
        return DataError(f"{self.name} line {number}: {NOT_UTF8}")
