"""Pass over a source's selected rows as often as needed, parsing them only once where memory allows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import pyarrow as pa

from linfit.design.selection import Selection, Selector
from linfit.errors import DataError
from linfit.reading.source import CHUNK_BYTES, Source
from linfit.reading.table import Place, Request, RowFault, Table
from linfit.reading.threads import in_order

_BYTES_PER_COLUMN = 16 << 10  # so that a chunk of a wide file still has several rows for each column
_GROUPED_CHUNKS = 4  # so that a chunk still has several rows for each group
_MOST_CHUNKS = 8

Result = TypeVar("Result")


class RowJob(Protocol, Generic[Result]):
    """Chunks are mapped in any order, and merged in the file's."""

    def map(self, selection: Selection) -> Result: ...

    def merge(self, first: Result, second: Result) -> Result: ...


@dataclass(frozen=True)
class _OnTables(Generic[Result]):
    request: Request
    selector: Selector
    job: RowJob[Result]

    def map(self, table: Table) -> Result:
        return self.job.map(self.selector.select(table))

    def merge(self, first: Result, second: Result) -> Result:
        return self.job.merge(first, second)


class RowReader:
    """Keeps the decoded chunks of its first pass if they fit in `room` bytes. Dask workers always read afresh."""

    def __init__(self, source: Source, selector: Selector, room: int) -> None:
        self.source = source
        self.selector = selector
        chunks = len(source.columns) * _BYTES_PER_COLUMN // CHUNK_BYTES + 1
        if selector.design.by is not None:
            chunks = max(chunks, _GROUPED_CHUNKS)
        self.request = selector.request(CHUNK_BYTES * min(chunks, _MOST_CHUNKS))
        self._room = room
        self._kept: list[Selection] | None = None

    def reduce(self, job: RowJob[Result], label: str) -> Result | None:
        """Merge the job's results over all chunks. None if there are no rows."""
        if self.source.reading.scheduler is not None:
            return self.source.reduce(_OnTables(self.request, self.selector, job), label)
        total = None
        for result in self.stream(job.map, label):
            total = result if total is None else job.merge(total, result)
        return total

    def stream(self, work: Callable[[Selection], Result], label: str, release: bool = False) -> Iterator[Result]:
        """The work's result on each chunk, in order and on this machine. `release` frees kept chunks as it goes."""
        kept = self._kept
        if release:
            self.release()
        return self._read(work, label) if kept is None else self._replay(kept if release else list(kept), work, label)

    @property
    def kept_bytes(self) -> int:
        return sum(selection.nbytes for selection in self._kept or ())

    def release(self) -> None:
        self._kept = None
        self._room = 0

    def _read(self, work: Callable[[Selection], Result], label: str) -> Iterator[Result]:
        def run(table: Table) -> tuple[Selection | None, Result]:
            selection = self.selector.select(table)
            return selection if self._room > 0 else None, work(selection)

        kept = []
        for selection, result in self.source.stream(self.request, run, label):
            if selection is not None:
                kept.append(selection)
                self._room -= selection.nbytes
            if self._room <= 0:
                kept.clear()
            yield result
        self._kept = kept if self._room > 0 else None

    def _replay(self, waiting: list[Selection], work: Callable[[Selection], Result], label: str) -> Iterator[Result]:
        def run(selection: Selection) -> Result:
            try:
                return work(selection)
            except RowFault as fault:
                raise DataError(f"{self.source.where(Place(selection.key, fault.line))}: {fault.message}") from None

        count = len(waiting)
        waiting.reverse()
        for done, result in enumerate(in_order(run, (waiting.pop() for _ in range(count)), self.source.threads), 1):
            self.source.progress(label, done / count)
            if self._kept is None:
                pa.default_memory_pool().release_unused()  # or Arrow would hold on to the chunks that were let go
            yield result
