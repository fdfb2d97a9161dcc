"""What every kind of input yields: pieces, each of which loads as a table of Arrow columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from linfit.notes import Note
from linfit.numerics.linalg import Integers
from linfit.reading import arrays
from linfit.reading.arrays import Array
from linfit.reading.streams import Origin


class RowFault(Exception):
    """A fault at a line counted from the start of its chunk. The source adds the file and true line."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(int(line), message)
        self.line, self.message = int(line), message


@dataclass(frozen=True)
class Place:
    """A line, counted from the start of its chunk. The source can name its file and true line."""

    chunk: tuple[int, int]
    line: int


@dataclass(frozen=True)
class Request:
    """The columns to load, each as `number`, `level` or `text`. A number may still arrive as text."""

    columns: Mapping[str, str]
    size: int
    markers: Sequence[str] = ()
    copy: Sequence[str] | None = None  # all columns in order, if the rows are to be written out again
    verbatim: bool = False  # whether whole lines of CSV may stand in for their cells


@dataclass
class Table:
    key: tuple[int, int]  # part and chunk
    columns: dict[str, Array]
    lines: Integers
    line_count: int
    decimal: str = "."
    records: Array | None = None  # each row as CSV, where the input can be copied as it is
    cells: list[Array] = field(default_factory=list)  # or else every column's text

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


class Piece(NamedTuple):
    """A chunk that has been cut but not parsed."""

    key: tuple[int, int]
    begin: int
    end: int
    share: float  # of its part that has been read, or NaN
    load: Callable[[], Table]


class Span(NamedTuple):
    """A run of chunks that a worker can find alone. Unless `exact`, `begin` may be inside a record."""

    begin: int
    end: float
    exact: bool = True


class Part(Protocol):
    """One input of a table."""

    name: str
    unit: str  # "line" or "row"
    first_line: int
    titles: list[str]  # as they are written
    columns: list[str]
    notes: list[Note]
    origin: Origin | None

    def pieces(self, number: int, names: Sequence[str], request: Request, span: Span | None = None) -> Iterator[Piece]:
        """Chunks in order. `names` is what the table calls each of this part's columns."""

    def spans(self, size: int) -> list[Span]: ...
