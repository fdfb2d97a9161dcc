"""One group's rows, stored with their levels as codes, for a fit that must tabulate them under many weights."""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple, TypeVar

import numpy as np

from linfit.design.blocks import Block
from linfit.design.columns import factors_of
from linfit.errors import DataError
from linfit.estimation.absorption.tabulation import CrossTable, Entries, Tabulation
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.objectives.row_store import SpillStore
from linfit.reading.threads import in_order
from linfit.summary.dataset import Dataset, GroupData
from linfit.summary.levels import LevelIndex, sums_by_code

_SEGMENT_CELLS = 1 << 20
Result = TypeVar("Result")


class Segment(NamedTuple):
    x: Floats  # less the terms' means, and stored by columns
    y: Floats
    weights: Floats
    offset: Floats
    shares: Floats  # of a row of the table, which --frequency may have repeated
    codes: Integers  # a line for each factor
    cells: Integers  # a line for each pair of factors, with each row's place among the entries of their table


class Panel:
    """After `prune`, no level is a singleton, and none has only counts of 0."""

    def __init__(self, data: GroupData, spill: SpillStore, threads: int) -> None:
        self.origin = data.summary.mean[:-1]
        self.indexes: list[LevelIndex] = []
        self.singletons = 0
        self._factors = len(data.design.absorbed)
        self._spill = spill
        self._threads = threads
        self._waiting: list[Floats] = []
        self._stored: list[Floats | tuple[int, tuple[int, ...]]] = []  # a line for each column, or its place on disk

    @classmethod
    def of(cls, dataset: Dataset, groups: Mapping[str, GroupData], spill: SpillStore) -> dict[str, "Panel"]:
        """In one pass."""
        panels = {label: cls(data, spill, dataset.source.threads) for label, data in groups.items()}

        def encode(_: object, blocks: Iterator[tuple[str, Block]]) -> list[tuple[str, Floats, list[LevelIndex]]]:
            found = []
            for label, block in blocks:
                indexes, codes = zip(
                    *map(LevelIndex.of, factors_of(block.levels, dataset.design.absorbed)), strict=True
                )
                offset = np.zeros(len(block.y)) if block.offset is None else block.offset
                shares = np.ones(len(block.y)) if block.frequencies is None else 1 / block.frequencies
                x = block.x - panels[label].origin
                table = np.vstack([x.T, block.y, block.weights, offset, shares, *codes])
                found.append((label, table, list(indexes)))
            return found

        for encoded in dataset.stream({label: data.blocks for label, data in groups.items()}, encode, "loading rows"):
            for label, table, indexes in encoded:
                panels[label]._append(table, indexes)
        return panels

    def map(self, work: Callable[[Segment], Result]) -> Iterator[Result]:
        def run(table: Floats) -> Result:
            with np.errstate(all="ignore"):  # a trial step may overflow, which its deviance then shows
                return work(self._segment(table))

        return in_order(run, map(self._load, self._stored), self._threads)

    def prune(self, kept: Callable[[Segment], Mask] | None = None) -> None:
        """Drop the rows that are not `kept`. Then drop levels, until no more need go."""
        self._seal()
        alive = [np.ones(len(index), bool) for index in self.indexes]

        def left(rows: Segment) -> Mask:
            inside: Mask = np.logical_and.reduce([each[codes] for each, codes in zip(alive, rows.codes, strict=True)])
            return inside if kept is None else inside & kept(rows)

        def tally(rows: Segment) -> list[tuple[slice, Floats]]:
            return _by_level(rows, np.array([left(rows), left(rows) * rows.y]).T)

        while True:
            counts, targets = zip(*(each.T for each in self._summed(self.map(tally), 2)), strict=True)
            if not counts[0].any():
                raise DataError("no rows are left: all are singletons, or in levels whose counts are all 0.")
            empty = [(count > 0) & (target == 0) for count, target in zip(counts, targets, strict=True)]
            factor = next((place for place, count in enumerate(counts) if (count == 1).any()), None)
            if any(each.any() for each in empty):
                alive = [each & ~gone for each, gone in zip(alive, empty, strict=True)]
            elif factor is not None:
                self.singletons += int((counts[factor] == 1).sum())
                alive[factor] = counts[factor] > 1
            else:
                self._rebuild(left, [np.flatnonzero(count) for count in counts], counts)
                return

    def tabulate(self, work: Callable[[Segment], tuple[Floats, Floats, Result]]) -> tuple[Tabulation, list[Result]]:
        """The work gives weights for the rows, some columns to sum under them, and a result of its own."""
        pairs = [np.zeros(table.nnz) for table in self._tables.values()]
        results = []

        def summed(rows: Segment) -> tuple[list[tuple[slice, Floats]], Integers, Floats, Result]:
            weights, columns, result = work(rows)
            return _by_level(rows, np.vstack([weights, columns.T * weights]).T), rows.cells, weights, result

        def gathered() -> Iterator[list[tuple[slice, Floats]]]:
            for sums, cells, weights, result in self.map(summed):
                for total, own in zip(pairs, cells, strict=True):
                    np.add.at(total, own, weights)
                results.append(result)
                yield sums

        sums = self._summed(gathered(), len(self.origin) + 2)
        totals = [np.column_stack(pair) for pair in zip(self._counts, sums, strict=True)]
        tables = {
            key: CrossTable(table, type(table)((weights, table.indices, table.indptr), table.shape))
            for (key, table), weights in zip(self._tables.items(), pairs, strict=True)
        }
        return Tabulation(self.indexes, totals, tables), results

    def _append(self, table: Floats, indexes: list[LevelIndex]) -> None:
        for place, (mine, theirs) in enumerate(zip(self.indexes, indexes, strict=False), -self._factors):
            table[place] = mine.add(theirs)[table[place].astype(int)]
        self.indexes = self.indexes or indexes
        self._waiting.append(table)
        if sum(each.size for each in self._waiting) >= _SEGMENT_CELLS:
            self._seal()

    def _seal(self) -> None:
        if self._waiting:
            table = np.ascontiguousarray(np.hstack(self._waiting))
            self._waiting = []
            fits = self._spill.reserve(table.nbytes)
            self._stored.append(table if fits else (self._spill.write(table), table.shape))

    def _load(self, stored: Floats | tuple[int, tuple[int, ...]]) -> Floats:
        if not isinstance(stored, tuple):
            return stored
        table = np.empty(stored[1])
        self._spill.read(stored[0], table)
        return table

    def _segment(self, table: Floats) -> Segment:
        width = len(self.origin)
        codes = table[width + 4 :].astype(np.intp)
        y, weights, offset, shares = table[width : width + 4]
        return Segment(table[:width].T, y, weights, offset, shares, codes[: self._factors], codes[self._factors :])

    def _summed(self, parts: Iterator[list[tuple[slice, Floats]]], width: int) -> list[Floats]:
        totals: list[Floats] = [np.zeros((len(index), width)) for index in self.indexes]
        for part in parts:
            for total, (levels, sums) in zip(totals, part, strict=True):
                total[levels] += sums
        return totals

    def _rebuild(self, left: Callable[[Segment], Mask], levels: list[Integers], counts: tuple[Floats, ...]) -> None:
        """On these rows and levels, with each row's cells."""
        places = [np.cumsum(count > 0) - 1 for count in counts]
        width = len(self.origin) + 4

        def recoded(rows: Segment) -> tuple[Mask, list[Integers]]:
            chosen = left(rows)
            return chosen, [own[codes[chosen]].astype(np.int32) for own, codes in zip(places, rows.codes, strict=True)]

        masks, codes = zip(*self.map(recoded), strict=True)
        self.indexes = [index.take(own) for index, own in zip(self.indexes, levels, strict=True)]
        self._counts = [count[own] for count, own in zip(counts, levels, strict=True)]
        self._tables = {
            (a, b): CrossTable.of(
                [Entries(each[a], each[b], None, None) for each in codes], (len(levels[a]), len(levels[b]))
            ).counts
            for a, b in combinations(range(self._factors), 2)
        }
        keys = {pair: np.ravel_multi_index(table.tocoo().coords, table.shape) for pair, table in self._tables.items()}
        former, self._stored = self._stored, []
        for chosen, own in zip(masks, codes, strict=True):
            table = self._load(stored := former.pop(0))
            self._spill.room += table.nbytes * (table is stored)
            cells = [key.searchsorted(own[a] * np.int64(len(levels[b])) + own[b]) for (a, b), key in keys.items()]
            self._waiting = [np.vstack([table[:width].compress(chosen, axis=1), *own, *cells])] * bool(chosen.any())
            self._seal()


def _by_level(rows: Segment, matrix: Floats) -> list[tuple[slice, Floats]]:
    """For each factor: the range of its codes in these rows, and the matrix's sums for each of those."""
    spans = [slice(int(codes.min()), int(codes.max()) + 1) for codes in rows.codes]
    return [
        (span, sums_by_code(codes - span.start, matrix, span.stop - span.start))
        for span, codes in zip(spans, rows.codes, strict=True)
    ]
