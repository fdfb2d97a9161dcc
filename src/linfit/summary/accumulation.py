"""Accumulate summaries of many groups at once, over columns that may first appear in any chunk.

Rows fall into cells: one for each group and each level of one text column. A cell keeps its means, and a group keeps
a factor of the scatter within its cells. That column's indicators are constant inside a cell, so they cost nothing
per row, however many levels there are.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linfit.design.selection import starts_of
from linfit.numerics.linalg import Floats, Integers, extended, stable_order, triangle
from linfit.reading.values import Levels
from linfit.summary.levels import Factor, LevelIndex, sorted_by, with_room
from linfit.summary.summary import Summary, centre

Keys = tuple[Hashable, ...]  # what each column is
_STACKED_CELLS = 4096  # a group with no more numbers than this costs less to factor than to call LAPACK for
_BATCH_CELLS = 1 << 17
_WIDE = 64  # columns, from which it pays to skip the zeros of a triangle
_COUNT, _WEIGHT, _LOG_WEIGHT, _REPEATS = range(4)
FEW_NUMBERS = 1 << 14
FEW_ROWS = 8  # of a group, too few to be worth a QR


@dataclass(frozen=True, eq=False)
class Scatter:
    """Rows A for each group, with AᵀA its sums of squares and products. A column that is not there is zero."""

    keys: Keys
    rows: Floats
    groups: Integers  # the code of each row's group

    @classmethod
    def joined(cls, parts: Sequence["Scatter"], keys: Keys) -> "Scatter":
        """The rows of all the parts on these columns, sorted by group."""
        groups = np.concatenate([part.groups for part in parts], dtype=np.int32)
        order = stable_order(groups)
        places = np.empty(len(order), np.int32)
        places[order] = np.arange(len(order), dtype=np.int32)
        rows = np.empty((len(groups), len(keys)))
        start = 0
        for part in parts:
            rows[places[start : start + len(part.rows)]] = aligned(part.rows, part.keys, keys)
            start += len(part.rows)
        return cls(keys, rows, groups[order])

    @cached_property
    def heights(self) -> Integers:
        """The number of rows of each group."""
        return np.bincount(self.groups) if self.groups.any() else np.array([len(self.groups)])

    def reduced(self, most: int) -> "Scatter":
        """A triangle in place of each group's rows, where those are more than `most`. Uses up rows sorted by group."""
        width = len(self.keys)
        tall = np.flatnonzero(self.heights > most)
        if not len(tall):
            return self
        if len(self.heights) == 1:
            return Scatter(self.keys, _triangle(self.rows), np.zeros(width, np.int32))
        heights = self.heights.copy()
        heights[tall] = width
        groups = np.repeat(np.arange(len(heights), dtype=np.int32), heights)
        short = self.heights <= most
        rows = np.empty((len(groups), width))
        rows[short[groups]] = self.rows[short[self.groups]]
        rows[~short[groups]] = self.triangles(tall, width).reshape(-1, width)
        return Scatter(self.keys, rows, groups)

    def triangles(self, groups: Integers, height: int) -> Floats:
        """The first rows of R, where A = QR, for each of these groups. Uses up rows sorted by group."""
        width = len(self.keys)
        starts = (np.cumsum(self.heights) - self.heights)[groups]
        heights = self.heights[groups]
        stack = np.zeros((len(groups), height, width))
        alone = (heights * width > _STACKED_CELLS) | (len(groups) == 1)
        for place in np.flatnonzero(alone):
            upper = _triangle(self.rows[starts[place] : starts[place] + heights[place]])
            stack[place, : len(upper)] = upper
        padded = np.where(alone, 0, 1 << np.frexp(heights - 1)[1])  # to a power of two, so that shapes are few
        for size in np.flatnonzero(np.bincount(padded[~alone])).tolist():
            alike = np.flatnonzero(padded == size)
            for batch in np.array_split(alike, 1 + len(alike) * size * width // _BATCH_CELLS):
                blocks = self.rows.take(starts[batch, None] + np.arange(size), axis=0, mode="clip")
                blocks[np.arange(size) >= heights[batch, None]] = 0
                uppers = triangle(blocks)[:, :height]
                stack[batch, : uppers.shape[1]] = uppers
        return stack


def aligned(rows: Floats, known: Keys, keys: Keys) -> Floats:
    """Rows whose columns are `known`, on the columns `keys`. The rows themselves if those are the same."""
    if keys == known:
        return rows
    source = {key: column for column, key in enumerate(known)}
    places = np.array([source.get(key, -1) for key in keys])
    result = rows.take(places, axis=1)
    result[:, places < 0] = 0
    return result


def _triangle(rows: Floats) -> Floats:
    """R of the rows, with no work spent on the zeros of triangles that lie among them. May overwrite them."""
    width = rows.shape[1]
    if width < _WIDE or len(rows) < width or not _is_triangular(rows[:width]):
        return triangle(rows, overwrite=True)
    upper = rows[:width]
    for start in range(width, len(rows), width):
        block = rows[start : start + width]
        upper = extended(upper, block, _is_triangular(block))
    return upper


def _is_triangular(rows: Floats) -> bool:
    return not rows[1:, 0].any() and not np.tril(rows, -1).any()


@dataclass
class GroupedSummaries:
    """The arrays have a row for each cell, and may have room for more."""

    keys: Keys
    groups: LevelIndex
    cells: LevelIndex  # the same object as `groups` if there is no column of levels
    group_of_cell: Integers
    totals: Floats  # the count, the weight, the sum of log weights, and the repeats
    anchor: Floats  # a cell's means are anchor + offset
    offset: Floats
    scatter: list[Scatter]  # the first has been reduced

    @classmethod
    def of(
        cls,
        keys: Keys,
        rows: Floats,
        weights: Floats | None,
        groups: Factor,
        levels: Levels | None,
        counts: Floats | None = None,
    ) -> "GroupedSummaries":
        """Summarise one row or more, which are overwritten. Any `counts` of observations are already in the weights."""
        group_index, group_codes = LevelIndex.of(groups)
        cells, codes = (group_index, group_codes) if levels is None else LevelIndex.of([*groups, levels])
        if (codes[1:] < codes[:-1]).any():
            order = stable_order(codes)
            codes = codes[order]
            group_codes = group_codes[order]
            rows = rows.T.take(order, axis=1).T
            weights = None if weights is None else weights[order]
            counts = None if counts is None else counts[order]
        starts = starts_of(codes)
        heights = np.diff(starts, append=len(rows))
        totals = np.column_stack([heights, heights, np.zeros((len(cells), 2))])
        if weights is not None:
            totals[:, _WEIGHT] = np.add.reduceat(weights, starts)
            logs = np.log(weights) if counts is None else counts * np.log(weights / counts)
            totals[:, _LOG_WEIGHT] = np.add.reduceat(logs, starts)
        if counts is not None:
            totals[:, _REPEATS] = np.add.reduceat(counts - 1, starts)
        means = centre(rows, weights, starts)
        scatter = Scatter(keys, rows, group_codes).reduced(2 * len(keys))
        return cls(keys, group_index, cells, group_codes[starts], totals, means.anchor, means.offset, [scatter])

    def merge(self, other: "GroupedSummaries") -> "GroupedSummaries":
        """The summaries of both, for which both are used up.

        A shared cell adds the row √(w₁w₂/w)·(mean₂ − mean₁): what `centre` makes of two means, as one row.
        """
        groups = self.groups.add(other.groups)
        cells = groups if self.cells is self.groups else self.cells.add(other.cells)
        self._make_room(other.keys)
        used = slice(len(cells))
        anchor = aligned(other.anchor[used], other.keys, self.keys)
        offset = aligned(other.offset[used], other.keys, self.keys)
        before = self.totals[cells, _WEIGHT]
        added = other.totals[used, _WEIGHT]
        fresh = before == 0
        self.anchor[cells[fresh]] = anchor[fresh]
        mine = self.offset.take(cells, axis=0)
        apart = (anchor - self.anchor.take(cells, axis=0)) + (offset - mine)
        share = added / (before + added)
        self.offset[cells] = mine + apart * share[:, None]
        self.totals[cells] = self.totals.take(cells, axis=0) + other.totals[used]
        self.group_of_cell[cells] = groups[other.group_of_cell[used]]
        between = apart * np.sqrt(before * share)[:, None]
        self.scatter += [Scatter(part.keys, part.rows, groups[part.groups]) for part in other.scatter]
        self.scatter.append(Scatter(self.keys, between[~fresh], self.group_of_cell[cells[~fresh]]))
        settled, *waiting = (len(part.rows) for part in self.scatter)
        if sum(waiting) > max(settled, FEW_ROWS * len(self.groups), FEW_NUMBERS // len(self.keys)):
            self._join()
            self.scatter = [self.scatter[0].reduced(len(self.keys))]
        return self

    def finish(self, indicator: Callable[[str], Hashable]) -> "FinishedSummaries":
        """`indicator` gives the key of the column that is 1 at a level."""
        self._join()
        order, cell_edges = sorted_by(self.group_of_cell[: len(self.cells)], len(self.groups))
        indicators: list[Hashable] = []
        level_of_cell = None
        if self.cells is not self.groups:
            levels, level_of_cell = LevelIndex.of([self.cells.column(-1).take(order)])
            indicators = [indicator(name) for name in levels.names()[0]]
        return FinishedSummaries(
            self.groups,
            self.scatter[0],
            np.append(0, self.scatter[0].heights.cumsum()),
            cell_edges,
            self.totals[order],
            self.anchor[order],
            self.offset[order],
            level_of_cell,
            indicators,
        )

    def _make_room(self, more: Keys) -> None:
        """For new cells and columns. A new column is zero in all the rows so far."""
        keys = self.keys if more == self.keys else tuple(dict.fromkeys(self.keys + more))
        self.anchor = with_room(aligned(self.anchor, self.keys, keys), len(self.cells))
        self.offset = with_room(aligned(self.offset, self.keys, keys), len(self.cells))
        self.totals = with_room(self.totals, len(self.cells))
        self.group_of_cell = with_room(self.group_of_cell, len(self.cells))
        self.keys = keys

    def _join(self) -> None:
        self.scatter = [Scatter.joined(self.scatter, self.keys)]


@dataclass(frozen=True, eq=False)
class FinishedSummaries:
    """Of all the rows. A group's cells lie together, as do the rows of its scatter."""

    groups: LevelIndex
    scatter: Scatter
    row_edges: Integers
    cell_edges: Integers
    totals: Floats
    anchor: Floats
    offset: Floats
    level_of_cell: Integers | None
    indicators: list[Hashable]  # the key of each level's column

    def stack(self, groups: Integers, keys: Keys) -> Summary:
        """The summaries of these groups on these columns."""
        known = self.scatter.keys
        cells, owners = _members(self.cell_edges, groups)
        starts = starts_of(owners)
        base = self.anchor[cells[starts]]
        apart = aligned((self.anchor[cells] - base[owners]) + self.offset[cells], known, keys)
        if self.level_of_cell is not None:
            place = {key: column for column, key in enumerate(keys)}
            columns = np.array([place.get(key, -1) for key in self.indicators])[self.level_of_cell[cells]]
            apart[columns >= 0, columns[columns >= 0]] = 1
        middle = centre(apart, self.totals[cells, _WEIGHT], starts)
        rows, row_owners = _members(self.row_edges, groups)
        within = Scatter(known, self.scatter.rows[rows], row_owners)
        scatter = Scatter.joined([within, Scatter(keys, apart, owners)], keys)
        totals: Any = np.add.reduceat(self.totals[cells], starts)
        return Summary(
            count=totals[:, _COUNT].astype(int),
            weight=totals[:, _WEIGHT],
            log_weight=totals[:, _LOG_WEIGHT],
            mean=aligned(base, known, keys) + (middle.anchor + middle.offset),
            factor=scatter.triangles(np.arange(len(groups)), min(len(keys), scatter.heights.max())),
            repeats=totals[:, _REPEATS].astype(int),
        )


def _members(edges: Integers, groups: Integers) -> tuple[Integers, Integers]:
    """The places of all that these groups hold, and for each the place of its group among them."""
    counts = edges[groups + 1] - edges[groups]
    owners = np.repeat(np.arange(len(groups)), counts)
    shifts = edges[groups] - (np.cumsum(counts) - counts)
    return np.arange(len(owners)) + shifts[owners], owners
