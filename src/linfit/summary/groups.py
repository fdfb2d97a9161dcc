"""Accumulate summaries of many groups at once, over columns that may first appear in any chunk.

Rows fall into cells: one for each group and each level of one absorbed text column. A cell keeps its
means, and a group keeps a factor of the scatter within its cells. The absorbed column's indicators are
constant inside a cell, so they cost nothing per row, however many levels there are.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats, Integers, extended, triangle
from linfit.summary.summary import Summary

Keys = tuple[Hashable, ...]


class Cell(NamedTuple):
    group: Hashable
    indicator: Hashable  # key of the column that is 1 in this cell and 0 in the group's others, or None


class _Stack:
    """Rows whose products sum to a group's scatter, compressed by QR once that is worth its cost."""

    def __init__(self) -> None:
        self.blocks: list[tuple[Keys, Floats]] = []
        self.height = 0
        self.settled = False  # whether the first block is a square triangle

    def push(self, keys: Keys, rows: Floats, triangular: bool = False) -> None:
        """May overwrite the rows, and keeps no view of them."""
        width = len(keys)
        if len(rows) > 2 * width + 32:
            rows, triangular = triangle(rows, overwrite=True), True
        if self.settled and keys == self.blocks[0][0]:
            self.blocks[0] = (keys, extended(self.blocks[0][1], rows, triangular))
            return
        self.settled |= triangular and not self.blocks
        self.blocks.append((keys, rows.copy()))
        self.height += len(rows)
        if self.height > 3 * width + 64:
            everything = tuple(dict.fromkeys(key for known, _ in self.blocks for key in known))
            factor = triangle(self.aligned(everything), overwrite=True)
            self.blocks, self.height = [(everything, factor)], len(factor)
            self.settled = len(factor) == len(everything)

    def aligned(self, keys: Keys, room: int = 0) -> Floats:
        """All rows on the given columns, above `room` rows of zeros."""
        stacked, top = np.zeros((self.height + room, len(keys)), order="F"), 0
        for known, rows in self.blocks:
            _place(stacked[top : top + len(rows)], keys, rows, known)
            top += len(rows)
        return stacked


@dataclass
class GroupedSummaries:
    """Means are kept as anchor + offset, so that differences of large means (timestamps) stay exact."""

    keys: Keys
    cells: dict[Cell, int]
    totals: Floats  # for each cell: weight, count and sum of log weights
    anchor: Floats
    offset: Floats
    stacks: dict[Hashable, _Stack]

    @classmethod
    def of(
        cls, keys: Keys, rows: Floats, weights: Floats | None, cells: Sequence[Cell], starts: Integers
    ) -> "GroupedSummaries":
        """Summarise rows that are sorted by cell, with each group's cells together. Overwrites them."""
        counts = np.diff(starts, append=len(rows))
        totals = np.column_stack([counts, counts, np.zeros(len(cells))])
        if weights is not None:
            totals[:, 0] = np.add.reduceat(weights, starts)
            totals[:, 2] = np.add.reduceat(np.log(weights), starts)

        def remove_means() -> Floats:
            weighted = rows.T if weights is None else rows.T * weights
            means: Floats = np.add.reduceat(weighted, starts, axis=1) / totals[:, 0]
            np.subtract(rows.T, means if len(cells) == 1 else np.repeat(means, counts, axis=1), out=rows.T)
            return means.T

        anchor, offset = remove_means(), remove_means()
        if weights is not None:
            rows *= np.sqrt(weights)[:, None]
        pool = cls(keys, {cell: index for index, cell in enumerate(cells)}, totals, anchor, offset, {})
        edges = [*starts.tolist(), len(rows)]
        for group, first, last in _runs(cells):
            pool.stacks[group] = stack = _Stack()
            stack.push(keys, rows[edges[first] : edges[last]])
        return pool

    def absorb(self, other: "GroupedSummaries") -> None:
        """Add another pool's rows. Each shared cell adds the row √(w₁w₂/w)·(mean₂ − mean₁) to its group."""
        keys = self.keys if other.keys == self.keys else tuple(dict.fromkeys(self.keys + other.keys))
        index = np.array([self.cells.setdefault(cell, len(self.cells)) for cell in other.cells])
        for pool in (self, other):
            pool._widen(keys)
        before = self.totals[index, 0]
        fresh, added = before == 0, other.totals[:, 0]
        self.anchor[index[fresh]] = other.anchor[fresh]
        apart = (other.anchor - self.anchor[index]) + (other.offset - self.offset[index])
        share = added / (before + added)
        self.offset[index] += apart * share[:, None]
        self.totals[index] += other.totals
        for group, stack in other.stacks.items():
            mine = self.stacks.setdefault(group, stack)
            if mine is not stack:
                for number, (known, rows) in enumerate(stack.blocks):
                    mine.push(known, rows, triangular=stack.settled and not number)
        between = (apart * np.sqrt(before * share)[:, None])[~fresh]
        shared = [cell for cell, new in zip(other.cells, fresh.tolist(), strict=True) if not new]
        for group, first, last in _runs(shared):
            self.stacks[group].push(keys, between[first:last])

    def cells_by_group(self) -> dict[Hashable, list[Cell]]:
        found: dict[Hashable, list[Cell]] = {}
        for cell in self.cells:
            found.setdefault(cell.group, []).append(cell)
        return found

    def summary(self, cells: Sequence[Cell], keys: Keys) -> Summary:
        """One group's summary on the chosen columns, given all of its cells."""
        index = [self.cells[cell] for cell in cells]
        totals, anchor = self.totals[index], self.anchor[index]
        weight, count, log_weight = totals.sum(axis=0).tolist()
        apart, base = np.zeros((len(cells), len(keys))), np.zeros((1, len(keys)))
        _place(apart, keys, (anchor - anchor[0]) + self.offset[index], self.keys)
        _place(base, keys, anchor[:1], self.keys)
        if cells[0].indicator is not None:
            position = {key: column for column, key in enumerate(keys)}
            for row, cell in enumerate(cells):
                if cell.indicator in position:
                    apart[row, position[cell.indicator]] = 1
        middle = totals[:, 0] @ apart / weight
        stacked = self.stacks[cells[0].group].aligned(keys, room=len(cells))
        stacked[-len(cells) :] = (apart - middle) * np.sqrt(totals[:, :1])
        return Summary(round(count), weight, log_weight, base[0] + middle, triangle(stacked, overwrite=True))

    def _widen(self, keys: Keys) -> None:
        """Make room for new cells and columns. A column that a pool lacks is zero in all its rows."""
        old = len(self.totals)
        if keys == self.keys and old == len(self.cells):
            return
        anchor, offset = np.zeros((2, len(self.cells), len(keys)))
        _place(anchor[:old], keys, self.anchor, self.keys)
        _place(offset[:old], keys, self.offset, self.keys)
        self.totals = np.vstack([self.totals, np.zeros((len(self.cells) - old, 3))])
        self.keys, self.anchor, self.offset = keys, anchor, offset


def _place(target: Floats, keys: Keys, rows: Floats, known: Keys) -> None:
    """Copy the columns that two key lists share."""
    if keys == known:
        target[:] = rows
        return
    source = {key: column for column, key in enumerate(known)}
    shared = [column for column, key in enumerate(keys) if key in source]
    target[:, shared] = rows[:, [source[keys[column]] for column in shared]]


def _runs(cells: Sequence[Cell]) -> Iterator[tuple[Hashable, int, int]]:
    """Each group with the range of its cells."""
    first = 0
    for last in range(1, len(cells) + 1):
        if last == len(cells) or cells[last].group != cells[first].group:
            yield cells[first].group, first, last
            first = last
