"""A store of encoded rows that spills to disk, for solvers that revisit them."""

import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np

from linfit.errors import DataError
from linfit.numerics.linalg import Floats, Integers

_SEGMENT_BYTES = 8 << 20
_LOAD_BYTES = 8 << 20
_LEAST_SLICE_BYTES = 32 << 10  # reading less than this from a segment at a time wastes the disk


class SpillStore:
    """A memory budget that row stores share, and the unnamed temporary file behind it."""

    def __init__(self, memory: int) -> None:
        self.room = memory
        self._file: IO[bytes] | None = None

    def put(self, rows: Floats) -> Floats | int:
        """Keep rows; return them, or their offset in the file."""
        if rows.nbytes <= self.room:
            self.room -= rows.nbytes
            return rows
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

    def get(self, handle: Floats | int, first: int, into: Floats) -> None:
        if isinstance(handle, np.ndarray):
            into[:] = handle[first : first + len(into)]
        elif len(into) and self._file is not None:
            self._file.seek(handle + first * into[0].nbytes)
            self._file.readinto(into.data)  # type: ignore[attr-defined]

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


class RowStore:
    """Rows in segments. Where they are kept never changes the order in which they come back."""

    def __init__(self, shelf: SpillStore, width: int, mixed: bool) -> None:
        self.count = 0
        self.longest = 0.0  # the largest weight·|x|², for rows laid out as [x, y, weight]
        self._shelf, self._width = shelf, width
        self._mixer = np.random.default_rng(0) if mixed else None
        self._segments: list[tuple[Floats | int, int]] = []
        self._waiting: list[Floats] = []

    def append(self, rows: Floats) -> None:
        sizes = np.einsum("ij,ij->i", rows[:, :-2], rows[:, :-2]) * rows[:, -1]
        self.longest = max(self.longest, float(sizes.max()))
        self.count += len(rows)
        self._waiting.append(rows)
        if sum(each.nbytes for each in self._waiting) >= _SEGMENT_BYTES:
            self.seal()

    def seal(self) -> None:
        """Close the segment being filled."""
        if self._waiting:
            rows = np.ascontiguousarray(np.concatenate(self._waiting))
            if self._mixer is not None:
                rows = rows.take(self._mixer.permutation(len(rows)), axis=0)
            self._segments.append((self._shelf.put(rows), len(rows)))
            self._waiting = []

    def segments(self) -> Iterator[Floats]:
        """All rows, in the stored order: the file's, unless the store is mixed."""
        for handle, count in self._segments:
            rows = handle if isinstance(handle, np.ndarray) else np.empty((count, self._width))
            if rows is not handle:
                self._shelf.get(handle, 0, rows)
            yield rows

    def epoch(self, random: np.random.Generator) -> Iterator[tuple[Floats, Integers]]:
        """Loads of rows, each with the order in which to visit them.

        In a mixed store a load takes one random slice from every segment, so that it is a fair sample of
        the whole file even if the file is sorted by its target.
        """
        if self._mixer is None or len(self._segments) == 1:
            for rows in self.segments():
                yield rows, np.arange(len(rows)) if self._mixer is None else random.permutation(len(rows))
            return
        size = max(_LOAD_BYTES, _LEAST_SLICE_BYTES * len(self._segments))
        loads = -(-self.count * self._width * 8 // size)
        turns = np.array([random.permutation(loads) for _ in self._segments])
        counts = np.array([count for _, count in self._segments])
        for turn in turns.T:
            firsts = counts * turn // loads
            edges = np.concatenate([[0], np.cumsum(counts * (turn + 1) // loads - firsts)]).tolist()
            rows = np.empty((edges[-1], self._width))
            for index, (handle, _) in enumerate(self._segments):
                self._shelf.get(handle, int(firsts[index]), rows[edges[index] : edges[index + 1]])
            yield rows, random.permutation(len(rows))
