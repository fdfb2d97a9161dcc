"""A table made of parts, which can be read again and again in parallel chunks."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from typing import Any, Generic, Protocol, TypeVar

from linfit.errors import DataError, listed, quoted, suggestion
from linfit.notes import warning
from linfit.options.reading import Reading
from linfit.reading.parts import open_parts
from linfit.reading.spelling import UNNAMED, folded, matches, tidy
from linfit.reading.table import Piece, Place, Request, RowFault, RowFilter, Table
from linfit.reading.threads import in_order

CHUNK_BYTES = 2 << 20
POINT = "--at"  # the name of a table of one row that came from the command line
_MOST_THREADS = 8

Result = TypeVar("Result")
Progress = Callable[[str, float], None]  # what is being done, and the share that is done or NaN


class Job(Protocol, Generic[Result]):
    """Tables are mapped in any order, and merged in the file's."""

    @property
    def request(self) -> Request: ...

    def map(self, table: Table) -> Result: ...

    def merge(self, first: Result, second: Result) -> Result: ...


class Source:
    def __init__(
        self, inputs: list[Any], reading: Reading, hints: Collection[str], progress: Progress | None = None
    ) -> None:
        self.reading, self.progress = reading, progress or (lambda *_: None)
        self.threads = reading.jobs or min(_cores(), _MOST_THREADS)
        self.parts = open_parts(inputs, reading, hints)
        first = self.parts[0]
        self.name = first.name if len(self.parts) == 1 else f"{first.name} and the other parts"
        self.columns = list(first.columns)
        self.notes = [note for part in self.parts[:3] for note in part.notes]
        self.notes += [note for part in self.parts[3:] for note in part.notes if note.is_warning]
        self._orders = [self._match(number) for number in range(len(self.parts))]
        self._named: set[str] = set()
        self._first_lines: dict[tuple[int, int], int] = {}
        self._next_lines: dict[int, int] = {}
        self._origins = [part.origin for part in self.parts if part.origin is not None]
        self._cluster: Any = None
        if len({each.location for each in self._origins}) < len(self._origins):
            self.notes.append(warning("a file is named more than once, so its rows count more than once."))

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        if self._cluster is not None:
            self._cluster.close()
        for origin in self._origins:
            if origin.spool is not None:
                origin.spool.close()

    def find(self, name: str, adopt: bool = False) -> str:
        """The column that a user means. With `adopt`, it takes the user's spelling if it can."""
        found = matches(name, self.columns)
        if len(found) > 1:
            raise DataError(f"{quoted(name)} could be {listed(map(quoted, found))}. Spell it exactly.")
        if not found:
            numeric = any(each.lstrip("-").replace(".", "").isdigit() for each in self.columns)
            hint = " If there is no header, pass --no-header." if numeric and not self.reading.no_header else ""
            hint = " If the line should split, pass --delimiter." if len(self.columns) == 1 else hint
            raise DataError(f"{self.name} has no column {quoted(name)}. {suggestion(name, self.columns)}{hint}")
        column = found[0]
        if adopt and column not in self._named and column != tidy(name):
            self.columns[self.columns.index(column)] = column = tidy(name)
        self._named.add(column)
        return column

    def keep_pipes(self, room: float) -> None:
        """From now on, copy no more than this many bytes of each pipe."""
        for origin in self._origins:
            if origin.spool is not None:
                origin.spool.room = room

    @property
    def repeatable(self) -> bool:
        return all(origin.spool is None or origin.spool.whole for origin in self._origins)

    def names(self, number: int) -> list[str]:
        """What the table calls each column of one part."""
        return [self.columns[place] for place in self._orders[number]]

    def reduce(self, job: Job[Result], label: str) -> Result | None:
        """Merge the job's results over all chunks, on threads or on a cluster. None if there are no rows."""
        if self.reading.scheduler is None:
            results = self.stream(job.request, job.map, label)
        else:
            from linfit.reading.dask_executor import Cluster

            self._cluster = self._cluster or Cluster(self.reading.scheduler, self.reading.jobs)
            results = self._cluster.stream(self, job, label)
        total = None
        for result in results:
            total = result if total is None else job.merge(total, result)
        return total

    def stream(self, request: Request, work: Callable[[Table], Result], label: str) -> Iterator[Result]:
        """The work's result on each chunk, in order. A few chunks are in hand at a time."""

        def run(piece: Piece) -> tuple[tuple[int, int], float, tuple[int, Result] | RowFault]:
            try:
                table = piece.load()
                return piece.key, piece.share, (table.line_count, work(table))
            except RowFault as fault:
                return piece.key, piece.share, fault

        self.begin_pass()
        with closing(self._pieces(request)) as pieces:
            for key, share, outcome in in_order(run, pieces, self.threads):
                if isinstance(outcome, RowFault):
                    raise self.located(key, outcome) from None
                line_count, result = outcome
                self.count_lines(key, line_count)
                self.progress(label, (key[0] + share) / len(self.parts))
                yield result
        self.end_pass()

    def peek(self, request: Request, rows: RowFilter | None = None) -> Iterator[Table]:
        """Tables one at a time, for a reader that may stop early."""
        self.begin_pass()
        with closing(self._pieces(request)) as pieces:
            for piece in pieces:
                try:
                    table = piece.load() if rows is None else rows.apply(piece.load())
                except RowFault as fault:
                    raise self.located(piece.key, fault) from None
                self.count_lines(piece.key, table.line_count)
                yield table

    def begin_pass(self) -> None:
        self._next_lines = {number: part.first_line for number, part in enumerate(self.parts)}

    def end_pass(self) -> None:
        for origin in self._origins:
            origin.check_unchanged()

    def count_lines(self, key: tuple[int, int], count: int) -> None:
        self._first_lines[key] = self._next_lines[key[0]]
        self._next_lines[key[0]] += count

    def line(self, place: Place) -> tuple[str, int]:
        """The file and true line of a place in the latest pass."""
        return self.parts[place.chunk[0]].name, self._first_lines[place.chunk] + place.line

    def where(self, place: Place) -> str:
        name, line = self.line(place)
        return name if name == POINT else f"{name} {self.parts[place.chunk[0]].unit} {line}"

    def located(self, key: tuple[int, int], fault: RowFault) -> DataError:
        """The error for a fault in the chunk that follows those counted so far."""
        self.count_lines(key, 0)
        return DataError(f"{self.where(Place(key, fault.line))}: {fault.message}")

    def _pieces(self, request: Request) -> Any:
        for number, part in enumerate(self.parts):
            yield from part.pieces(number, self.names(number), request)

    def _match(self, number: int) -> list[int]:
        """The place in the table of each column of a part."""
        first, part = self.parts[0], self.parts[number]
        places = {folded(name): place for place, name in enumerate(first.columns)}
        exact = {name: place for place, name in enumerate(first.columns)}
        order = [exact.get(name, places.get(folded(name), -1)) for name in part.columns]
        if sorted(order) != list(range(len(first.columns))):
            extra = [quoted(name) for name, place in zip(part.columns, order, strict=True) if place < 0]
            lacking = [quoted(name) for name, place in exact.items() if place not in order]
            unnamed = any(UNNAMED.fullmatch(name.strip('"')) for name in extra + lacking)
            words = [f"it {verb} {listed(names)}" for verb, names in (("lacks", lacking), ("adds", extra)) if names]
            raise DataError(
                f"{part.name} has other columns than {first.name}: {', and '.join(words) or 'names repeat'}"
                f"{' (a column with no name)' if unnamed else ''}. Make them agree, or pass --each."
            )
        return order


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
