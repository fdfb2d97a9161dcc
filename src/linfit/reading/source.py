"""A table made of parts, which can be read again and again in parallel chunks."""

import os
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from linfit.errors import DataError, Note, listed, pasteable, quoted, suggestion
from linfit.options.reading import Reading
from linfit.reading.column import Column, matches, tidy
from linfit.reading.doubtful_levels import check_mentions
from linfit.reading.header import ColumnOptions, Header
from linfit.reading.parts import open_parts
from linfit.reading.table import Declaration, Key, Piece, Place, Receipt, Request, Result, RowFilter, Table
from linfit.reading.table import Job as Job
from linfit.reading.text.part import TextPart
from linfit.reading.threads import in_order
from linfit.reading.watch import Sighting, Watch

if TYPE_CHECKING:
    from linfit.reading.dask_executor import DaskExecutor

CHUNK_BYTES = 2 << 20
POINT = "--at"  # the name of a table of one row that came from the command line
_MOST_THREADS = 8
_NOTED_PARTS = 3  # of later ones, only warnings are passed on

Progress = Callable[[str, float], None]  # what is being done, and the share that is done or NaN


class Source:
    """The rows of all inputs as one table. `hints` are names that its header is expected to hold.

    A file's labels for its numbers are ignored in the `as_is` columns, as in those that the option names.
    """

    def __init__(
        self,
        inputs: list[Any],
        reading: Reading,
        hints: Collection[str],
        progress: Progress | None = None,
        as_is: Collection[str] = (),
    ) -> None:
        self.reading = reading
        self.progress = progress or (lambda *_: None)
        self.threads = reading.jobs or min(_cores(), _MOST_THREADS)
        self.parts = open_parts(inputs, reading, hints, as_is)
        first = self.parts[0]
        self.name = first.name if len(self.parts) == 1 else f"{first.name} and the other parts"
        self._header = Header(first)
        self.columns = list(self._header.names)
        self.computed: dict[str, Column] = {}  # the columns that --let adds
        self.options = ColumnOptions(reading, self.columns, self.name)
        self._place_of = {name: place for place, name in enumerate(self.columns)}
        self.notes: list[Note] = []  # complete only after a whole pass
        self.remedies: dict[str, str] = {}  # by column: what else may help if one of its cells may be a code
        self._places = [range(len(self.columns)), *(self._header.places_of(Header(part)) for part in self.parts[1:])]
        self._named: set[str] = set()
        self._first_lines: dict[Key, int] = {}
        self._next_lines: dict[int, int] = {}
        self._origins = [part.origin for part in self.parts if part.origin is not None]
        self._spools = [origin.spool for origin in self._origins if origin.spool is not None]
        self._dask: DaskExecutor | None = None
        self.watch = Watch()
        self.seen = Sighting()  # in the latest pass
        for number, part in enumerate(self.parts):
            self._note(number, part.notes)

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        if self._dask is not None:
            self._dask.close()
            self._dask = None
        for spool in self._spools:
            spool.discard()
            spool.close()

    @property
    def names(self) -> list[str]:
        """Of all that may stand for a column."""
        return list(dict.fromkeys([*self.columns, *self.computed])) if self.computed else self.columns

    def find(self, name: str, adopt: bool = False) -> str:
        """The column that a user means. With `adopt`, it takes the user's spelling if it can."""
        found = matches(name, self.names)
        if len(found) > 1:
            raise DataError(f"{quoted(name)} could be {listed(map(quoted, found))}. Spell it exactly.")
        if not found:
            raise DataError(f"{self.name} has no column {quoted(name)}. {suggestion(name, self.names)}{self._hint()}")
        column = found[0]
        if adopt and column not in self._named and column not in self.computed and column != tidy(name):
            self._place_of[tidy(name)] = self._place_of[column]
            self.columns[self._place_of[column]] = tidy(name)
            if self.watch.labels:
                self.watch = replace(
                    self.watch, labels=[self.columns[self._place_of[each]] for each in self.watch.labels]
                )
            column = tidy(name)
        self._named.add(column)
        return column

    def declarations(self) -> dict[str, Declaration]:
        """What the first part says of its columns, if its format has types, with the value labels of all."""
        return {self.columns[place]: each for place, each in self._declarations.items()}

    def repeated(self) -> set[str]:
        """The columns that share their title with another."""
        return {self.columns[place] for place in self._header.repeated}

    def copies(self) -> set[str]:
        """The columns whose title an earlier column has too."""
        return {self.columns[place] for place in self._header.repeated if self._header.is_copy(place)}

    def stated(self, name: str) -> Column:
        """As a column of numbers, under the options and the file's labels. NA is a level if a condition names it."""
        if name in self.computed:
            return self.computed[name]
        place = self._place_of[name]
        column = self.options.column(place, name)
        if (declared := self._declarations.get(place)) and declared.na:
            column = replace(column, na=(*column.na, *declared.na))
        return replace(column, not_na=("NA", *column.not_na)) if "NA" in self.watch.mentions.get(name, ()) else column

    def doubtful_number(self, name: str) -> str | None:
        """One such as 1.250, in a part that does not show whether the mark groups digits, if no other part does."""
        return None if name in self.computed else self._doubtful_numbers.get(self._place_of[name])

    def loose_columns(self) -> set[str]:
        """Those that --loose-numbers names."""
        return {self.columns[place] for place in self.options.loose}

    def mention(self, name: str, level: str) -> None:
        """A condition names this level, so each whole pass will check its spelling."""
        mentions = self.watch.mentions
        self.watch = replace(self.watch, mentions={**mentions, name: mentions.get(name, frozenset()) | {level}})

    def keep_pipes(self, room: float) -> None:
        """From now on, copy no more than this many bytes of each pipe."""
        for spool in self._spools:
            spool.room = room

    @property
    def repeatable(self) -> bool:
        return all(spool.whole for spool in self._spools)

    def reduce(self, job: Job[Result], label: str) -> Result | None:
        """Merge the job's results over all chunks, on threads or on Dask. None if there are no rows."""
        if self.reading.scheduler is None:
            results = self.stream(job.request, job.map, label)
        else:
            results = self._distribute(job, label, self.reading.scheduler)
        total = None
        for result in results:
            total = result if total is None else job.merge(total, result)
        return total

    def stream(self, request: Request, work: Callable[[Table], Result], label: str) -> Iterator[Result]:
        """The work's result on each chunk, in order. A few chunks are in hand at a time."""

        def run(piece: Piece) -> tuple[float, Receipt, list[Result]]:
            return piece.share, *piece.run(work, self.watch)

        self._check_unambiguous(request)
        self._begin_pass()
        with closing(self._pieces(request)) as pieces:
            for share, receipt, results in in_order(run, pieces, self.threads):
                self._accept(receipt)
                self.progress(label, (receipt.key[0] + share) / len(self.parts))
                yield from results
        self._end_pass()

    def peek(self, request: Request, rows: RowFilter | None = None) -> Generator[Table, None, None]:
        """Tables one at a time, for a reader that may stop early."""
        self._begin_pass()
        with closing(self._pieces(request)) as pieces:
            for piece in pieces:
                receipt, tables = piece.run(lambda table: table if rows is None else rows.apply(table), self.watch)
                self._accept(receipt)
                yield from tables
        self._end_pass()

    def line(self, place: Place) -> tuple[str, int]:
        """The file and true line of a place in the latest pass."""
        return self.parts[place.chunk[0]].name, self._first_lines[place.chunk] + place.line

    def where(self, place: Place) -> str:
        name, line = self.line(place)
        return name if name == POINT else f"{name} {self.parts[place.chunk[0]].unit} {line}"

    @cached_property
    def _declarations(self) -> dict[int, Declaration]:
        found = dict(self.parts[0].declarations())
        coded = {place for place, each in found.items() if each.has_labels}
        for part, places in zip(self.parts[1:], self._places[1:], strict=True) if coded else ():
            found |= {
                places[own]: found[places[own]].joined(each)
                for own, each in part.declarations().items()
                if places[own] in coded
            }
        return found

    @cached_property
    def _doubtful_numbers(self) -> dict[int, str]:
        settled = {part.decimals.mark for part in self.parts if part.decimals.shown and not part.decimals.doubtful}
        return {
            places[own]: number
            for part, places in zip(self.parts, self._places, strict=True)
            for own, number in part.decimals.doubtful.items()
            if own < len(places) and part.decimals.mark not in settled
        }

    def _distribute(self, job: Job[Result], label: str, address: str) -> Iterator[Result]:
        from linfit.reading.dask_executor import DaskExecutor

        self._check_unambiguous(job.request)
        self._dask = self._dask or DaskExecutor(address, self.reading.jobs)
        self._begin_pass()
        names = [self._names(number) for number in range(len(self.parts))]
        for share, outcome in self._dask.run(job, self.watch, self.parts, names):
            for receipt in outcome.receipts:
                self._accept(receipt)
            self.progress(label, share)
            if outcome.result is not None:
                yield outcome.result
        self._end_pass()

    def _pieces(self, request: Request) -> Generator[Piece, None, None]:
        for number, part in enumerate(self.parts):
            yield from part.pieces(number, self._names(number), self.watch.extended(request))

    def _names(self, number: int) -> list[str]:
        """What the table calls each column of one part."""
        return [self.columns[place] for place in self._places[number]]

    def _begin_pass(self) -> None:
        self.seen = Sighting(self.seen.labelled)
        self._next_lines = {number: part.first_line for number, part in enumerate(self.parts)}

    def _accept(self, receipt: Receipt) -> None:
        """Count the lines of the next chunk, and raise its fault if it has one."""
        number = receipt.key[0]
        self._first_lines[receipt.key] = self._next_lines[number]
        self._next_lines[number] += receipt.line_count
        if receipt.seen is not None:
            self.seen.add(receipt.seen)
        if (fault := receipt.fault) is not None:
            remedy = f" {self.remedies[fault.column]}" if fault.column in self.remedies else ""
            raise DataError(f"{self.where(Place(receipt.key, fault.line))}: {fault.message}{remedy}")
        self._note(number, [each.about(self.parts[number].name) for each in receipt.notes])

    def _end_pass(self) -> None:
        for origin in self._origins:
            origin.check_unchanged()
        for name, levels in self.seen.levels.items():
            named = self.seen.named[name]
            self._note(0, check_mentions(self.name, self.stated(name), self.watch.mentions[name], levels | named))

    def _note(self, number: int, notes: list[Note]) -> None:
        for each in notes:
            if (number < _NOTED_PARTS or each.is_warning) and each not in self.notes:
                self.notes.append(each)

    def _check_unambiguous(self, request: Request) -> None:
        for place in self._header.repeated:
            if self.columns[place] in request.columns:
                raise self._header.ambiguity(place)

    def _hint(self) -> str:
        """Why a column may not have been found."""
        if any("--sheet" in each.text for each in self.notes):
            return " If the table is on another sheet, pass --sheet."
        if self.columns[0].startswith(("{", "[{", "<")):
            return " JSON and HTML are not read; save the table as CSV."
        if not self.reading.delimiter and isinstance(part := self.parts[0], TextPart) and part.dialect.finer:
            return f" If the lines should split further, pass {pasteable('--delimiter', part.dialect.finer)}."
        if len(self.columns) == 1:
            return " If the line should split, pass --delimiter."
        if not self.reading.no_header and any(each.lstrip("-").replace(".", "").isdigit() for each in self.columns):
            return " If there is no header, pass --no-header."
        return ""


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
