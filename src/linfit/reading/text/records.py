"""Find where records and cells end in delimited text, given that quoted fields may hold any character."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from linfit import limits
from linfit.numerics.linalg import Integers, Mask
from linfit.reading.column import NUMBER

LF, CR, QUOTE, SPACE, TAB = b'\n\r" \t'
WIDE_SPACE = "  "  # columns aligned by two or more spaces, whose cells may hold single ones
SPACED = {" ": re.compile(r'"(?:[^"]|"")*"|[^ \t]+'), WIDE_SPACE: re.compile(r"[^ \t]+(?: [^ \t]+)*")}


class Quoting:
    """The quoted fields of some whole lines. A quote opens one only at the start of a field."""

    def __init__(self, data: bytes, separator: str) -> None:
        self.codes = np.frombuffer(data, np.uint8)
        self.indents: list[range] = []  # spaces between a separator and an opening quote
        self._borders = b"\n\r" + (b" \t" if separator[0] == " " else separator.encode())
        self.edges: Integers = self.find(QUOTE) if b'"' in data else np.zeros(0, int)
        if len(self.edges) and not self._all_regular():
            self.edges = self._scan(data)

    @property
    def unclosed(self) -> bool:
        return len(self.edges) % 2 == 1

    def find(self, byte: int) -> Integers:
        return np.flatnonzero(self.codes == byte)

    def inside(self, positions: Integers) -> Mask:
        result: Mask = self.edges.searchsorted(positions) % 2 == 1
        return result

    def bare(self, byte: int) -> Integers:
        """Where a byte occurs outside quotes."""
        positions = self.find(byte)
        return positions[~self.inside(positions)] if len(self.edges) else positions

    def _all_regular(self) -> bool:
        """Whether every other quote starts a field, or doubles the quote before it."""
        opens = self.edges[::2]
        closes = self.edges[1::2][: len(opens) - 1]
        regular = is_one_of(self.codes[opens - 1], self._borders) | (opens == 0)
        regular[1:] |= opens[1:] == closes + 1
        return bool(regular.all())

    def _scan(self, data: bytes) -> Integers:
        """The slow way, for text in which some quotes are ordinary characters, as in 5'10"."""
        edges: list[int] = []
        for position in self.edges.tolist():
            if len(edges) % 2 or (edges and edges[-1] == position - 1):
                edges.append(position)
                continue
            start = position
            while start and data[start - 1] == SPACE and SPACE not in self._borders:
                start -= 1
            if not start or data[start - 1] in self._borders:
                edges.append(position)
                if start < position:
                    self.indents.append(range(start, position))
        return np.array(edges, int)


def is_one_of(codes: NDArray[np.uint8], wanted: bytes) -> Mask:
    table = np.zeros(256, bool)
    table[list(wanted)] = True
    return table[codes]


def cut(stream: BinaryIO, position: int, size: int, separator: str) -> Iterator[tuple[int, bytes]]:
    """Chunks of whole records, each with its offset. Chunk i has those that start in [i·size, (i + 1)·size).

    That grid does not depend on where reading starts, so threads and clusters see the same chunks.
    """
    while data := _whole_lines(stream, size - position % size):
        if b'"' in data and Quoting(data, separator).unclosed:
            data += _rest_of_record(stream, separator)
        yield position, data
        position += len(data)


def _whole_lines(stream: BinaryIO, size: int) -> bytes:
    """So many bytes, and the rest of their last line. In a local file it is measured first, which saves a copy."""
    if isinstance(getattr(stream, "raw", None), io.FileIO):
        start = stream.tell()
        stream.seek(start + size - 1)
        rest = stream.readline(limits.LINE_BYTES + 2)
        stream.seek(start)
        return stream.read(size - 1 + len(rest))
    data = stream.read(size)
    return data if data.endswith(b"\n") else data + stream.readline(limits.LINE_BYTES + 1)


def _rest_of_record(stream: BinaryIO, separator: str) -> bytes:
    rest = bytearray()
    while len(rest) <= limits.LINE_BYTES and (line := stream.readline(limits.LINE_BYTES)):
        rest += line
        if b'"' in line and not Quoting(b'"' + line, separator).unclosed:
            break
    return bytes(rest)


@dataclass(slots=True)
class Record:
    """A row that is not blank. It lies on lines[first:end], which are several if a quoted cell holds line breaks."""

    number: int  # among all rows, blank ones included
    first: int
    end: int
    cells: list[str]
    filled: int  # cells up to the last that is not blank

    @property
    def texts(self) -> list[str]:
        """The cells that are not blank."""
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def numbers(self) -> list[str]:
        return [text for text in self.texts if NUMBER.fullmatch(text)]

    @property
    def has_numbers(self) -> bool:
        return any(map(NUMBER.fullmatch, map(str.strip, self.cells)))

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")

    def uncommented(self) -> "Record":
        """A header written as a comment, as numpy.savetxt does."""
        if first := self.cells[0].lstrip("# "):
            return replace(self, cells=[first, *self.cells[1:]])
        return replace(self, cells=self.cells[1:] or [""], filled=self.filled - 1)


def split_records(lines: Sequence[str], separator: str) -> list[Record]:
    records = []
    first = 0
    for number, (end, cells) in enumerate(_rows(lines, separator)):
        filled = len(cells)
        while filled and not cells[filled - 1].strip():
            filled -= 1
        if filled:
            records.append(Record(number, first, end, cells, filled))
        first = end
    return records


def _rows(lines: Sequence[str], separator: str) -> list[tuple[int, list[str]]]:
    """Each row's cells, with the number of lines used so far."""
    if separator in SPACED:
        rows = ([_unquoted(cell) for cell in SPACED[separator].findall(line.strip())] for line in lines)
        return list(enumerate(rows, 1))
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))
    cleaned = [line.replace("\r", "").replace("\0", " ") for line in lines]
    reader = csv.reader(cleaned, delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, cells) for cells in reader]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
