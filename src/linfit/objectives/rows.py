"""Rows in a solver's coordinates, and the ways in which a problem reads them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, Generic, Protocol, TypeVar

import numpy as np

from linfit.design.blocks import Block
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.objectives.coordinates import Coordinates
from linfit.objectives.losses import Loss
from linfit.objectives.meter import count_passes, set_up
from linfit.objectives.row_store import RowStore, SpillStore
from linfit.reading.threads import in_order
from linfit.summary.summary import Summary

Result = TypeVar("Result")

_CACHED_CELLS = 200_000  # a block of this many numbers, and a weighted copy of it, stay in the processor's cache
_LEAST_BLOCK_ROWS = 512


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows, whose linear predictor is x·w + offset. The weights of all of a problem's rows average 1."""

    table: Floats  # x is its first `size` columns
    size: int
    y: Floats
    weights: Floats
    offset: Floats
    folds: Floats | None = None
    counts: Floats | None = None  # of the observations that each stands for, which are already in its weight

    @property
    def x(self) -> Floats:
        return self.table[:, : self.size]

    def predictor(self, w: Floats) -> Floats:
        return self.x @ w + self.offset

    def moment(self, scores: Floats) -> Floats:
        """Xᵀ·scores. `dot` releases the GIL, and needs no copy of the whole table as it would of x."""
        moment: Floats = np.dot(scores, self.table)[: self.size]
        return moment

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, chosen: slice | Integers | Mask) -> "Rows":
        more = (None if each is None else each[chosen] for each in (self.folds, self.counts))
        return Rows(self.table[chosen], self.size, self.y[chosen], self.weights[chosen], self.offset[chosen], *more)


class RowPass(Protocol[Result]):
    """A computation over encoded rows, which can be pickled. Parts are mapped in any order and merged in the file's."""

    def map(self, rows: Rows) -> Result: ...

    def merge(self, first: Result, second: Result) -> Result: ...


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows for a stochastic solver. `index` numbers them from 0, the same way in every epoch."""

    rows: Rows
    index: Integers
    loss: Loss

    @property
    def x(self) -> Floats:
        return self.rows.x

    def derivatives(self, w: Floats) -> Floats:
        """d such that row i's gradient is d[i]·x[i]. The mean of those over all rows, plus ridge·w, is f's gradient."""
        return self.rows.weights * self.loss.derivative(self.rows.predictor(w), self.rows.y)


@dataclass(frozen=True, eq=False)
class _Gradient:
    loss: Loss
    w: Floats

    def map(self, rows: Rows) -> Floats:
        return rows.moment(rows.weights * self.loss.derivative(rows.predictor(self.w), rows.y))

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second


@dataclass(frozen=True, eq=False)
class _RowCurvature:
    loss: Loss
    w: Floats

    def map(self, rows: Rows) -> float:
        bounds = rows.weights * self.loss.curvature_bound(rows.predictor(self.w), rows.y)
        return float((bounds * np.einsum("ij,ij->i", rows.x, rows.x)).max(initial=0))

    def merge(self, first: float, second: float) -> float:
        return max(first, second)


@dataclass(frozen=True, eq=False)
class _Reach:
    points: Floats

    def map(self, rows: Rows) -> Floats:
        largest: Floats = np.abs(self.points @ rows.x.T).max(axis=1, initial=0)
        return largest

    def merge(self, first: Floats, second: Floats) -> Floats:
        return np.maximum(first, second)


@dataclass(frozen=True)
class WithoutFold(Generic[Result]):
    """A pass over the rows of the other folds."""

    row_pass: RowPass[Result]
    fold: int

    def map(self, rows: Rows) -> Result:
        return self.row_pass.map(rows[np.flatnonzero(rows.folds != self.fold)])

    def merge(self, first: Result, second: Result) -> Result:
        return self.row_pass.merge(first, second)


@dataclass(frozen=True, eq=False)
class Encoder:
    """Writes a block as a table [x, y, weight] in a problem's coordinates."""

    coordinates: Coordinates
    mean_weight: float

    @property
    def size(self) -> int:
        return self.coordinates.intercept + len(self.coordinates.scale)

    def table(self, block: Block, spare_columns: int = 0) -> Floats:
        coordinates = self.coordinates
        first = int(coordinates.intercept)
        size = self.size
        table = np.empty((len(block.y), size + 2 + spare_columns))
        table[:, :first] = 1
        for span in cached_spans(*table.shape):
            scaled = block.x[span] - coordinates.origin
            scaled /= coordinates.scale
            table[span, first:size] = scaled
        table[:, size] = (block.y - coordinates.target_origin) / coordinates.target_scale
        table[:, size + 1] = block.weights / self.mean_weight
        return table


class RowAccess:
    """The part of a problem that stores its rows and reads them again. Every read is counted as passes."""

    loss: Loss
    summary: Summary
    coordinates: Coordinates
    size: int
    textbook: bool
    rows: RowStore  # taken before a solver that reads rows starts
    on_rows: ClassVar[bool] = False  # whether each gradient costs a pass

    def new_store(self, spill: SpillStore, threads: int = 1) -> RowStore:
        """An empty store. Append what `encode` makes of each block, seal it, and give it to `take_rows`."""
        return RowStore(spill, not self.textbook, threads)

    def encode(self, block: Block) -> Floats:
        return Encoder(self.coordinates, self.summary.weight / self.summary.count).table(block)

    def take_rows(self, rows: RowStore) -> None:
        """Keep all of the data's rows, as `encode` wrote them."""
        self.rows = rows

    def loss_at(self, w: Floats) -> Loss:
        """The loss of single rows near w. It depends on w only if it has a scale, as Huber's does."""
        return self.loss

    def batches(self, w: Floats, size: int, random: np.random.Generator) -> Iterator[Batch]:
        """One epoch from the point w: every row once, shuffled unless `textbook`, at most `size` at a time."""
        loss = self.loss_at(w)
        for rows, index in self.epoch(random):
            for first in range(0, len(rows), size):
                chosen = slice(first, first + size)
                yield Batch(rows[chosen], index[chosen], loss)

    def epoch(self, random: np.random.Generator) -> Iterator[tuple[Rows, Integers]]:
        """The same in large loads, for compiled loops: rows, and their index."""
        for load in self.rows.epoch(random):
            count_passes(len(load.index) / self.rows.count)
            yield self._decode(load.table), load.index

    def all_rows(self) -> Rows:
        """In one table."""
        return self._decode(np.concatenate(list(self.rows.segments())))

    def reduce(self, row_pass: RowPass[Result]) -> Result:
        """Run a pass over all rows."""

        def map_segment(table: Floats) -> Result:
            with np.errstate(all="ignore"):  # a trial step may overflow, which its value then shows
                parts = (row_pass.map(self._decode(table[span])) for span in cached_spans(*table.shape))
                return reduce(row_pass.merge, parts)

        count_passes(self.rows.count / self.summary.count)
        return reduce(row_pass.merge, in_order(map_segment, self.rows.segments(), self.rows.threads))

    def gradient_on_rows(self, w: Floats) -> Floats:
        """The mean of the rows' gradients, which leaves out the ridge."""
        return self.reduce(_Gradient(self.loss_at(w), w)) / self.summary.count

    def reach(self, *points: Floats) -> Floats:
        """The largest |x·w| of any row, for each w."""
        return self.reduce(_Reach(np.array(points)))

    def row_curvature_at(self, w: Floats) -> float:
        """The most that any one row's loss curves near w. Under squared loss it is the largest weight·|x|²."""
        return self.reduce(_RowCurvature(self.loss_at(w), w))

    @set_up
    def row_curvature(self) -> float:
        """The same at w = 0."""
        return self.row_curvature_at(np.zeros(self.size))

    def _decode(self, table: Floats) -> Rows:
        return Rows(table, self.size, table[:, self.size], table[:, self.size + 1], np.zeros(len(table)))


def cached_spans(height: int, width: int) -> Iterator[slice]:
    step = max(_CACHED_CELLS // width, _LEAST_BLOCK_ROWS, 2 * width)
    return (slice(first, first + step) for first in range(0, height, step))
