"""A store of encoded rows that spills to disk, for solvers that revisit them."""

import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO, NamedTuple

import numpy as np

from linfit.errors import DataError
from linfit.numerics.linalg import Floats, Integers
from linfit.reading.threads import in_order

SEGMENT_BYTES = 8 << 20
LOAD_BYTES = 8 << 20
LEAST_SLICE_BYTES = 32 << 10  # reading less than this from a segment at a time wastes the disk


class SpillStore:
    """A memory budget that row stores share, and the unnamed temporary file behind it."""

    def __init__(self, memory: int) -> None:
        self.room = memory
        self._file: IO[bytes] | None = None
        self._reading = threading.Lock()

    def reserve(self, size: int) -> bool:
        """Take this many bytes from the budget, if it has them."""
        if size > self.room:
            return False
        self.room -= size
        return True

    def write(self, rows: Floats) -> int:
        """Add rows to the file, and return their offset in it."""
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            offset = self._file.seek(0, 2)
            self._file.write(rows.data)
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"cannot keep rows in {tempfile.gettempdir()}: {error.strerror}. "
                "Raise --memory, or set TMPDIR to a folder with more room."
            ) from None
        return offset

    def read(self, offset: int, into: Floats) -> None:
        if len(into) and self._file is not None:
            with self._reading:
                self._file.seek(offset)
                self._file.readinto(into.data)  # type: ignore[attr-defined]

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


@dataclass(frozen=True, eq=False)
class Load:
    """Rows in the order in which to visit them, and a number for each that is the same in every epoch."""

    table: Floats
    index: Integers


class _Segment(NamedTuple):
    place: Floats | int  # its rows in the file's order, or the offset on disk of its rows in mixed order
    first: int
    height: int


class RowStore:
    """Rows in segments. Where they are kept never changes the order in which they come back.

    Unless the store is `mixed`, epochs visit the rows in the file's order. Passes over it use `threads` threads.
    """

    def __init__(self, spill: SpillStore, mixed: bool, threads: int = 1) -> None:
        self.count = 0
        self.threads = threads
        self._spill = spill
        self.width = 0
        self._mixed = mixed
        self._segments: list[_Segment] = []
        self._waiting: list[Floats] = []
        self._mixed_orders: dict[int, Integers] = {}  # of the segments in memory

    def append(self, rows: Floats) -> None:
        self.count += len(rows)
        self.width = rows.shape[1]
        self._waiting.append(rows)
        if sum(each.nbytes for each in self._waiting) >= SEGMENT_BYTES:
            self.seal()

    def seal(self) -> None:
        """Close the segment being filled."""
        if not self._waiting:
            return
        rows = np.ascontiguousarray(self._waiting[0] if len(self._waiting) == 1 else np.concatenate(self._waiting))
        self._waiting = []
        segment = _Segment(rows, self.count - len(rows), len(rows))
        if not self._spill.reserve(rows.nbytes):
            segment = segment._replace(place=self._spill.write(rows.take(self._mixed_order(segment), axis=0)))
        self._segments.append(segment)

    @property
    def in_memory(self) -> bool:
        return all(isinstance(segment.place, np.ndarray) for segment in self._segments)

    def segments(self) -> Iterator[Floats]:
        """All rows, in the file's order."""
        for segment in self._segments:
            if isinstance(segment.place, np.ndarray):
                yield segment.place
            else:
                mixed = np.empty((segment.height, self.width))
                self._spill.read(segment.place, mixed)
                rows = np.empty_like(mixed)
                rows[self._mixed_order(segment)] = mixed
                yield rows

    def epoch(self, random: np.random.Generator) -> Iterator[Load]:
        """Every row once.

        In a mixed store a load takes one random slice from every segment, so that it is a fair sample of
        the whole file even if the file is sorted by its target.
        """
        if not self._mixed:
            for segment, rows in zip(self._segments, self.segments(), strict=True):
                yield Load(rows, segment.first + np.arange(segment.height))
            return
        if len(self._segments) == 1:
            yield self._load([0], [self.count], random)
            return
        size = max(LOAD_BYTES, LEAST_SLICE_BYTES * len(self._segments))
        loads = -(-self.count * self.width * 8 // size)
        turns = np.array([random.permutation(loads) for _ in self._segments])
        heights = np.array([segment.height for segment in self._segments])
        seeds = random.integers(2**63, size=loads)

        def load(place: int) -> Load:
            starts = heights * turns[:, place] // loads
            stops = heights * (turns[:, place] + 1) // loads
            return self._load(starts.tolist(), stops.tolist(), np.random.default_rng(seeds[place]))

        # Small loads are gathered on another thread while the last one is visited.
        ahead = self.threads > 1 and size == LOAD_BYTES
        yield from in_order(load, range(loads), 1) if ahead else map(load, range(loads))

    def _load(self, starts: list[int], stops: list[int], random: np.random.Generator) -> Load:
        """A slice of each segment's rows in mixed order, shuffled together."""
        table = np.empty((sum(stops) - sum(starts), self.width))
        index = np.empty(len(table), np.int64)
        filled = 0
        for segment, start, stop in zip(self._segments, starts, stops, strict=True):
            span = slice(filled, filled + stop - start)
            filled = span.stop
            index[span] = np.arange(segment.first + start, segment.first + stop)
            if isinstance(segment.place, np.ndarray):
                if segment.first not in self._mixed_orders:
                    self._mixed_orders[segment.first] = self._mixed_order(segment).astype(np.int32)
                segment.place.take(self._mixed_orders[segment.first][start:stop], 0, table[span], "clip")
            else:
                self._spill.read(segment.place + start * self.width * 8, table[span])
        order = random.permutation(len(table))
        return Load(table.take(order, axis=0), index[order])

    @cached_property
    def places_in_file(self) -> Integers:
        """Of the rows, by the numbers that loads give them."""
        if not self._mixed:
            return np.arange(self.count)
        return np.concatenate([segment.first + self._mixed_order(segment) for segment in self._segments])

    def _mixed_order(self, segment: _Segment) -> Integers:
        return np.random.default_rng(segment.first).permutation(segment.height)
