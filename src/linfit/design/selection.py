"""Choose the rows of each chunk that a fit uses, and pass over them as often as needed."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from linfit import limits
from linfit.design.columns import Columns
from linfit.design.conditions import Condition, kept_rows
from linfit.design.derived import Derived, inputs_of
from linfit.design.design import ONLY_GROUP, Design
from linfit.design.expression import compared_columns
from linfit.errors import DataError, quoted
from linfit.numerics.linalg import Floats, Integers, Mask, stable_order
from linfit.reading.doubtful_levels import check_markers
from linfit.reading.source import CHUNK_BYTES, Source
from linfit.reading.table import Place, Request, RowFault, Table
from linfit.reading.threads import in_order
from linfit.reading.values import Levels, levels_of, numbers_of

BYTES_PER_COLUMN = 16 << 10  # so that a chunk of a wide file still has several rows for each column
_GROUPED_CHUNKS = 4  # so that a chunk still has several rows for each group
_MOST_CHUNKS = 8
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Excluded:
    """The rows of a chunk that conditions leave out: the group of each."""

    filtered: Levels
    held_out: Levels


@dataclass(frozen=True, eq=False)
class Selection:
    """One chunk, decoded. `columns` holds the rows that the conditions keep, and `rows` those of them that are used."""

    key: tuple[int, int]
    all_lines: Integers  # of the whole chunk
    columns: Columns
    absent: Mapping[str, Mask]
    incomplete: Mask
    groups: Levels
    rows: Integers  # in the file's order
    weights: Floats | None = None
    excluded: Excluded | None = None
    totals: int = 0  # rows that were left out as totals
    tested: Mapping[str, Floats] = field(default_factory=dict)  # the numbers that only --where reads, in the used rows
    frequencies: Floats | None = None
    unrepeated: "Selection | None" = None  # the same, before its rows were repeated by their frequencies

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        dictionaries = sum(each.dictionary.nbytes for each in self.columns.levels.values())
        row = 8 * (len(self.columns.numbers) + len(self.tested)) + 4 * len(self.columns.levels) + 16
        return int(row * len(self.columns) + dictionaries)

    def sorted(self, *keys: Integers) -> tuple[Columns, Integers]:
        """The used rows by group and then by these keys (one for each used row), with their order."""
        if len(self.groups.dictionary) > 1:
            keys = (self.groups.codes[self.rows], *keys)
        if not keys and len(self.rows) == len(self.columns):
            return self.columns, self.rows
        order: Integers = np.arange(len(self.rows))
        for key in reversed(keys):
            order = order[stable_order(key[order])]
        return self.columns.take(self.rows[order]), order

    def sorted_weights(self, order: Integers) -> Floats | None:
        return None if self.weights is None else self.weights[self.rows[order]]

    def runs(self, order: Integers) -> Iterator[tuple[str, int, int]]:
        """Each group with the range of its sorted rows."""
        if len(self.groups.dictionary) == 1 and len(order):
            yield self.groups.names[0], 0, len(order)
            return
        codes = self.groups.codes[self.rows[order]]
        starts = starts_of(codes).tolist()
        for start, stop in zip(starts, [*starts[1:], len(codes)], strict=False):
            yield self.groups.names[codes[start]], start, stop


@dataclass(frozen=True)
class Selector:
    """Turns each table into a selection."""

    design: Design
    where: Condition | None = None
    holdout: Condition | None = None
    refuse_missing: bool = False
    markers: Mapping[str, Collection[str]] = field(default_factory=dict)  # that may be missing values, or levels

    def request(self, size: int) -> Request:
        design = self.design
        return request_with(design, design.numbers, design.texts, [self.where, self.holdout], size)

    def select(self, table: Table) -> Selection:
        design = self.design
        kept, excluded = self._apply_conditions(table)
        columns = Columns.decode(kept, design.columns, design.numbers, design.texts)
        absent = columns.absent(self.refuse_missing)
        incomplete = any_of(absent, len(columns))
        weights = self._weights(columns, ~incomplete)
        frequencies = self._frequencies(columns, ~incomplete)
        if frequencies is not None:
            weights = frequencies * (1 if weights is None else weights)
        used = ~incomplete if weights is None else ~incomplete & (weights > 0)
        groups = one_group(len(columns)) if design.by is None else columns.levels[design.by]
        rows = np.flatnonzero(used).astype(np.int32)
        self._refuse_doubts(table, columns, rows)
        tested = {} if self.where is None else {name: self.where.kinds[name] for name in self.where.numbers}
        selection = Selection(
            table.key,
            np.union1d(table.lines, table.totals) if len(table.totals) else table.lines,
            columns,
            absent,
            incomplete,
            groups,
            rows,
            weights,
            excluded,
            len(table.totals),
            {
                name: numbers_of(kept, each, strict=False)[rows]
                for name, each in tested.items()
                if name not in columns.numbers
            },
            frequencies,
        )
        return self._repeated(selection) if design.repeats else selection

    def _frequencies(self, columns: Columns, complete: Mask) -> Floats | None:
        variable = self.design.frequency
        if variable is None:
            return None
        counts = columns.compute(variable, complete)
        if (wrong := complete & ((counts < 0) | (counts % 1 != 0) | (counts > limits.FREQUENCY))).any():
            row = int(wrong.argmax())
            raise RowFault(
                columns.lines[row],
                f"the frequency {quoted(variable.name)} is {counts[row]:g}, but it must be a whole number from 0 to "
                f"{limits.FREQUENCY:g}. For other weights, use --weights.",
            )
        return counts

    def _repeated(self, selection: Selection) -> Selection:
        assert self.design.frequency is not None and selection.weights is not None
        copies = np.nan_to_num(selection.columns.values(self.design.frequency), nan=0).clip(0, limits.FREQUENCY)
        if copies.sum() * len(self.design.columns) > limits.REPEATED_CELLS:
            raise DataError(
                f"some rows stand for {copies.sum():,.0f} observations, too many to write out one by one. That is done "
                "for robust losses, absorbed effects, splines, --folds, cv, --diagnostics, and --se hac "
                "without --time. Leave those out, or fit a sample."
            )
        origins = np.repeat(np.arange(len(copies)), copies.astype(int))
        used = np.isin(origins, selection.rows)
        return replace(
            selection,
            columns=selection.columns.take(origins),
            incomplete=selection.incomplete[origins],
            groups=selection.groups.take(origins),
            rows=np.flatnonzero(used).astype(np.int32),
            weights=selection.weights[origins] / copies[origins] if self.design.weights else None,
            tested={name: each[selection.rows.searchsorted(origins[used])] for name, each in selection.tested.items()},
            frequencies=None,
            unrepeated=selection,
        )

    def _refuse_doubts(self, table: Table, columns: Columns, rows: Integers) -> None:
        """Only those about rows that are used."""
        for doubt, lines in table.doubts.items():
            if len(used := np.intersect1d(lines, columns.lines[rows])):
                raise RowFault(used[0], doubt)
        for name, markers in self.markers.items():
            check_markers(name, columns.levels[name], columns.lines, rows, markers)

    def _apply_conditions(self, table: Table) -> tuple[Table, Excluded | None]:
        if self.where is None and self.holdout is None:
            return table, None
        design = self.design
        passed = np.ones(len(table.lines), bool) if self.where is None else self.where.holds(table)
        held_out = np.zeros(len(passed), bool) if self.holdout is None else self.holdout.within(self.where).holds(table)
        groups = one_group(len(passed)) if design.by is None else levels_of(table, design.columns[design.by])
        excluded = Excluded(groups.take(np.flatnonzero(~passed)), groups.take(np.flatnonzero(held_out)))
        return kept_rows(table, passed & ~held_out), excluded

    def _weights(self, columns: Columns, complete: Mask) -> Floats | None:
        variable = self.design.weights
        if variable is None:
            return None
        weights = columns.compute(variable, complete)
        if (weights < 0).any():
            row = int((weights < 0).argmax())
            subject = f"column {quoted(variable.name)} holds" if variable.is_plain_column else f"{variable.name} is"
            message = f"{subject} {weights[row]:g}, but a weight cannot be negative. Fix it, or make it 0."
            raise RowFault(columns.lines[row], message)
        return weights


def request_with(
    design: Design, numbers: list[str], texts: list[str], conditions: list[Condition | None], size: int
) -> Request:
    """For these columns of a design, and those of some conditions."""
    columns = dict(design.columns)
    expressions = list(design.expressions)
    for condition in filter(None, conditions):
        numbers = numbers + condition.numbers
        texts = texts + condition.texts
        columns |= condition.kinds
        expressions.append(condition.expression)
    derived = {name: each for name in numbers + texts if isinstance(each := columns[name], Derived)}
    if derived:
        between = (columns[name] for name in [*derived, *inputs_of(derived, columns)])
        derived = {each.name: each for each in between if isinstance(each, Derived)}
        expressions += [each.expression for each in derived.values()]
        numbers = [name for name in numbers + inputs_of(derived, columns, "column") if name not in derived]
        texts = [name for name in texts + inputs_of(derived, columns, "level") if name not in derived]
    # Only plain numbers are left to the parser.
    kinds = {
        name: "number" if columns[name].kind == "number" and not columns[name].formatted else "text" for name in numbers
    }
    na = {name: columns[name].na for name in numbers}
    compared = {name for expression in expressions for name in compared_columns(expression)}
    return Request(kinds | dict.fromkeys(texts, "level"), size, na, compared)


def chunk_size(source: Source, design: Design) -> int:
    chunks = len(source.columns) * BYTES_PER_COLUMN // CHUNK_BYTES + 1
    return CHUNK_BYTES * min(max(chunks, 1 if design.by is None else _GROUPED_CHUNKS), _MOST_CHUNKS)


def one_group(count: int) -> Levels:
    return Levels.of(np.broadcast_to(np.int32(0), count), [ONLY_GROUP])


def any_of(masks: Mapping[str, Mask], count: int) -> Mask:
    result: Mask = np.logical_or.reduce([np.zeros(count, bool), *masks.values()])
    return result


def starts_of(*keys: Integers) -> Integers:
    """Where each run of equal keys starts."""
    changed = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.flatnonzero(np.append(len(keys[0]) > 0, changed))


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
        self.request = selector.request(chunk_size(source, selector.design))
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
