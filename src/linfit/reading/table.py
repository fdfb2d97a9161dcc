"""What every kind of input yields: pieces, each of which loads as a table of Arrow columns."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from linfit.errors import Note
from linfit.numerics.linalg import Integers
from linfit.reading import arrays
from linfit.reading.arrays import Array
from linfit.reading.decimals import Decimals
from linfit.reading.streams import Origin

if TYPE_CHECKING:
    from linfit.reading.watch import Sighting, Watch

Result = TypeVar("Result")
Key = tuple[int, int]  # of a chunk: the number of its part, and its own within that part


class RowFault(Exception):
    """A fault at a line counted from the start of its chunk. The source adds the file and true line.

    `column` is given when a cell may be a code, since the remedy then depends on what the column is used for.
    """

    def __init__(self, line: int, message: str, column: str | None = None) -> None:
        super().__init__(int(line), message, column)
        self.line = int(line)
        self.message = message
        self.column = column


@dataclass(frozen=True)
class Place:
    """A line, counted from the start of its chunk. The source can name its file and true line."""

    chunk: Key
    line: int


@dataclass(frozen=True)
class Request:
    """The columns to load, each as `number`, `level` or `text`. A number may still arrive as text."""

    columns: Mapping[str, str]
    size: int  # of a chunk, in bytes
    na: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # each numeric column's own markers
    compared: Collection[str] = ()  # columns whose single precision must not show: their 0.2 has to equal 0.2
    copy: Sequence[str] | None = None  # all columns in order, if the rows are to be written out again
    verbatim: bool = False  # whether whole lines of CSV may stand in for their cells


@dataclass
class Table:
    """The requested columns of one chunk."""

    key: Key
    columns: dict[str, Array]
    lines: Integers  # of each row, counted from the start of the chunk
    line_count: int
    decimal: str = "."
    records: Array | None = None  # each row as CSV, where the input can be copied as it is
    cells: list[Array] = field(default_factory=list)  # or else every column
    notes: list[Note] = field(default_factory=list)  # on text of the chunk that is no part of the table
    totals: Integers = field(default_factory=lambda: np.zeros(0, int))  # the lines of totals, which were left out
    doubts: Mapping[str, Integers] = field(default_factory=dict)  # the lines that may be totals, by the reason

    def take(self, rows: Integers) -> "Table":
        """These rows alone, each still with its own line."""
        index = arrays.from_numbers(rows)
        return replace(
            self,
            columns={name: column.take(index) for name, column in self.columns.items()},
            lines=self.lines[rows],
            records=None if self.records is None else self.records.take(index),
            cells=[column.take(index) for column in self.cells],
        )


class RowFilter(Protocol):
    """A condition that rows must meet to be read at all."""

    @property
    def columns(self) -> Sequence[str]:
        """Those that `apply` needs."""

    def apply(self, table: Table) -> Table:
        """The rows that are kept."""


class Job(Protocol, Generic[Result]):
    """Tables are mapped in any order, and merged in the file's."""

    @property
    def request(self) -> Request: ...

    def map(self, table: Table) -> Result: ...

    def merge(self, first: Result, second: Result) -> Result: ...


class Receipt(NamedTuple):
    """What the source must learn of each chunk, in order, to number lines and to report faults."""

    key: Key
    line_count: int = 0
    notes: Sequence[Note] = ()
    fault: RowFault | None = None
    seen: "Sighting | None" = None


class Margin(NamedTuple):
    """Lines at the top or the bottom of a table that do not look like data, with the way to skip them."""

    lines: range
    remedy: str


class Piece(NamedTuple):
    """A chunk that has been cut but not parsed."""

    key: Key
    begin: int
    end: int
    share: float  # of its part that has been read, or NaN
    load: Callable[[], Table]
    margins: Sequence[Margin] = ()

    def run(self, work: Callable[[Table], Result], watch: "Watch") -> tuple[Receipt, list[Result]]:
        """Load the chunk and work on it. There is one result, or none if the receipt holds a fault."""
        seen = None
        try:
            table, seen = watch.apply(self.load())
            return Receipt(self.key, table.line_count, table.notes, seen=seen), [work(table)]
        except RowFault as fault:
            remedies = [margin.remedy for margin in self.margins if fault.line in margin.lines]
            message = " ".join([fault.message, *remedies[:1]])
            return Receipt(self.key, fault=RowFault(fault.line, message, fault.column), seen=seen), []


class Span(NamedTuple):
    """A run of chunks that a worker can find alone. Unless `exact`, `begin` may be inside a record."""

    begin: int
    end: float
    exact: bool = True


@dataclass(frozen=True)
class Declaration:
    """What a typed input says of a column, beyond its values."""

    numeric: bool = False
    categorical: bool = False
    levels: tuple[str, ...] = ()  # in their declared order, where the format keeps it
    index: bool = False  # of a DataFrame that was saved
    ordered: bool = False  # whether that order is its author's, and not just the order of first appearance
    na: tuple[str, ...] = ()  # codes whose labels say that the value is missing
    labels: Mapping[str, str] = field(default_factory=dict)  # of codes that may be no numbers, such as 9 for "other"
    labelled: bool = False  # whether its levels are labels of numbers
    has_labels: bool = False  # for any of its codes, even if no row of this part has those
    class_codes: bool = False  # whether, as a target of two classes, it holds codes for them and not shares
    worded: bool = False  # whether it may hold words, such as a total's label

    def joined(self, other: "Declaration") -> "Declaration":
        """For a column with value labels, in two parts. It is levels only if each part has a label for every value."""
        labelled = self.labelled and other.categorical
        na = tuple(dict.fromkeys(self.na + other.na))
        return replace(
            self,
            categorical=labelled,
            na=na,
            labels={**self.labels, **other.labels},
            labelled=self.labelled or other.labelled,
        )


class Part(Protocol):
    """One input of a table."""

    name: str
    unit: str  # "line" or "row"
    first_line: int
    titles: list[str]  # as they are written
    notes: list[Note]
    origin: Origin | None
    decimals: Decimals

    def declarations(self) -> Mapping[int, Declaration]:
        """By the place of the column."""

    def pieces(self, number: int, names: Sequence[str], request: Request, span: Span | None = None) -> Iterator[Piece]:
        """Chunks in order. `names` is what the table calls each of this part's columns."""

    def spans(self, size: int) -> list[Span]: ...
