"""Reduce the rows to totals for each level and each pair of levels, and remove the singletons from those."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import Any, TypeAlias

import numpy as np

from linfit.errors import DataError
from linfit.numerics.linalg import Floats, Integers
from linfit.summary.levels import Factor, LevelIndex, LevelSums, sums_by_code

Sparse: TypeAlias = Any  # scipy.sparse.csr_array
FEW_ENTRIES = 1 << 15
MANY_ENTRIES = 1 << 21
# A level's totals are its number of rows, their weight, and the weighted sum of each column.
COUNT = 0
WEIGHT = 1
SUMS = slice(2, None)
_SAMPLE = 64
_SWAMPING = 1e3  # subtracting this many times what remains loses three digits of it


@dataclass(frozen=True, eq=False)
class Entries:
    """Pairs of codes, which may repeat."""

    first: Integers
    second: Integers
    counts: Floats | None  # None if each entry is one row
    weights: Floats | None  # None if the fit has no weights


@dataclass(frozen=True)
class CrossTable:
    """The number of rows and their weight for each pair of levels. Without weights, the two are one matrix."""

    counts: Sparse
    weights: Sparse

    @classmethod
    def of(cls, parts: list[Entries], shape: tuple[int, int]) -> "CrossTable":
        from scipy.sparse import coo_array, csr_array

        first = np.concatenate([part.first for part in parts], dtype=np.int32, casting="unsafe")
        second = np.concatenate([part.second for part in parts], dtype=np.int32, casting="unsafe")

        def summed(values: list[Floats]) -> Sparse:
            if 2 * prod(shape) < len(first):  # few enough cells to count without sorting
                cells = first.astype(np.intp) * shape[1] + second
                return csr_array(np.bincount(cells, np.concatenate(values), prod(shape)).reshape(shape))
            return coo_array((np.concatenate(values), (first, second)), shape).tocsr()

        counts = summed([np.broadcast_to(1.0, len(p.first)) if p.counts is None else p.counts for p in parts])
        weights = [part.weights for part in parts if part.weights is not None]
        return cls(counts, summed(weights) if weights else counts)

    @property
    def weighted(self) -> bool:
        return self.weights is not self.counts

    def entries(self) -> Entries:
        pairs = self.counts.tocoo(copy=False)
        return Entries(pairs.row, pairs.col, pairs.data, self.weights.data if self.weighted else None)

    def connected_sets(self) -> tuple[Integers, Integers]:
        """The set of each level of either factor. Two levels are connected if a chain of rows leads between them."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        table = self.counts
        height, width = table.shape
        # The second factor's levels are the graph's first nodes, so the table's own arrays describe its edges.
        starts = np.concatenate([np.zeros(width, table.indptr.dtype), table.indptr])
        graph = csr_array((table.data, table.indices, starts), shape=(width + height, width + height))
        sets = connected_components(graph, directed=False)[1]
        return sets[width:], sets[:width]


class PairTotals:
    """A cross table in the making. Entries are summed only once they far outnumber the distinct pairs."""

    def __init__(self, entries: Entries) -> None:
        self._parts = [entries]
        self._distinct = 0
        self._waiting = len(entries.first)

    def add(self, other: "PairTotals", first_codes: Integers, second_codes: Integers, shape: tuple[int, int]) -> None:
        """Add the other's rows, given the code here of each of its levels."""
        first_codes = first_codes.astype(np.min_scalar_type(shape[0]))
        second_codes = second_codes.astype(np.min_scalar_type(shape[1]))
        for part in other._parts:
            first = first_codes.take(part.first)
            second = second_codes.take(part.second)
            self._parts.append(Entries(first, second, part.counts, part.weights))
            self._waiting += len(first)
        if self._waiting > max(FEW_ENTRIES, 2 * self._distinct, min(8 * prod(shape), MANY_ENTRIES)):
            entries = self.finish(shape).entries()
            self._parts = [entries]
            self._distinct = len(entries.first)
            self._waiting = 0

    def finish(self, shape: tuple[int, int]) -> CrossTable:
        """The table, for which the entries are used up."""
        table = CrossTable.of(self._parts, shape)
        self._parts = []
        return table


@dataclass(frozen=True, eq=False)
class Tabulation:
    """All the rows, reduced to the totals of each level and a cross table for each two factors (earlier, later)."""

    indexes: list[LevelIndex]
    totals: list[Floats]
    tables: dict[tuple[int, int], CrossTable]

    def of_factors(self, kept: Sequence[int]) -> "Tabulation":
        tables = {(a, b): self.tables[kept[a], kept[b]] for a, b in combinations(range(len(kept)), 2)}
        return Tabulation([self.indexes[each] for each in kept], [self.totals[each] for each in kept], tables)


@dataclass
class FactorTotals:
    """Totals of some rows for each level of each factor, and for each pair of levels.

    Columns are summed about a typical value, so a huge mean (of timestamps, say) costs no digits.
    """

    origin: Floats
    squares: Floats  # Σw(z − origin)² of each column, roughly: the scale of the sums' rounding errors
    levels: list[LevelSums]
    pairs: dict[tuple[int, int], PairTotals]

    @classmethod
    def of(cls, factors: Sequence[Factor], matrix: Floats, weights: Floats | None) -> "FactorTotals":
        """Of one row or more. Weights are positive, and are given for every chunk or for none."""
        sample = np.sort(matrix[:: 1 + len(matrix) // _SAMPLE], axis=0)
        origin = sample[len(sample) // 2].copy()
        rows = np.empty((len(matrix), SUMS.start + len(origin)), order="F")
        rows[:, COUNT] = 1
        rows[:, WEIGHT] = 1 if weights is None else weights
        centred = np.subtract(matrix, origin, out=rows[:, SUMS])
        squares = np.einsum("i,ij,ij->j", rows[:, WEIGHT], centred, centred)
        if weights is not None:
            centred *= weights[:, None]
        levels = []
        codes = []
        for factor in factors:
            index, found = LevelIndex.of(factor)
            levels.append(LevelSums(index, sums_by_code(found, rows, len(index))))
            codes.append(found.astype(np.int32))
        pairs = {
            (first, second): PairTotals(Entries(codes[first], codes[second], None, weights))
            for first, second in combinations(range(len(factors)), 2)
        }
        return cls(origin, squares, levels, pairs)

    @property
    def sizes(self) -> list[int]:
        """The number of levels of each factor, singletons included."""
        return [len(each.index) for each in self.levels]

    def merge(self, other: "FactorTotals") -> "FactorTotals":
        """The totals of both, for which both are used up."""
        shift = other.origin - self.origin
        self.squares += other.squares + other.levels[0].sums[:, WEIGHT].sum() * shift**2
        codes = []
        for mine, theirs in zip(self.levels, other.levels, strict=True):
            totals = theirs.sums
            totals += np.outer(totals[:, WEIGHT], np.concatenate([np.zeros(SUMS.start), shift]))
            codes.append(mine.add(theirs))
        sizes = self.sizes
        for (first, second), pairs in self.pairs.items():
            pairs.add(other.pairs[first, second], codes[first], codes[second], (sizes[first], sizes[second]))
        return self

    def finish(self) -> Tabulation:
        """Uses these totals up."""
        sizes = self.sizes
        tables = {(a, b): pairs.finish((sizes[a], sizes[b])) for (a, b), pairs in self.pairs.items()}
        levels, self.levels = self.levels, []
        return Tabulation([each.index for each in levels], [each.sums for each in levels], tables)


@dataclass(frozen=True)
class Singletons:
    """Rows that were taken out of the totals."""

    count: int
    swamping: bool  # whether their values or weights were so large that the other rows' totals lost digits


def without_singletons(whole: Tabulation) -> tuple[Tabulation, Singletons]:
    """The tabulation of the other rows, on the levels that they have. Uses the given one up."""
    if not any((totals[:, COUNT] == 1).any() for totals in whole.totals):
        return whole, Singletons(0, swamping=False)
    weights_before = [totals[:, WEIGHT].copy() for totals in whole.totals]
    codes, rows = _subtract_singletons(whole)
    kept = [np.flatnonzero(totals[:, COUNT]) for totals in whole.totals]
    if not len(kept[0]):
        raise DataError(
            f"no rows are left: all {len(rows):,} are singletons, which the absorbed effects fit exactly. "
            "Absorb fewer factors, or ones whose levels repeat. A column of numbers counts as levels here too."
        )
    rest = Tabulation(
        [index.take(levels) for index, levels in zip(whole.indexes, kept, strict=True)],
        [totals[levels] for totals, levels in zip(whole.totals, kept, strict=True)],
        {},
    )
    for first, second in list(whole.tables):
        table = whole.tables.pop((first, second))
        removed = Entries(codes[first], codes[second], None, rows[:, WEIGHT] if table.weighted else None)
        rest.tables[first, second] = _difference(table, removed, kept[first], kept[second])
    heavy = any(
        (before[levels] > _SWAMPING * totals[:, WEIGHT]).any()
        for before, levels, totals in zip(weights_before, kept, rest.totals, strict=True)
    )
    remaining = np.max([np.abs(totals[:, SUMS]).mean(axis=0) for totals in rest.totals], axis=0)
    large = (np.abs(rows[:, SUMS]).max(axis=0) > _SWAMPING * remaining).any()
    return rest, Singletons(len(rows), swamping=bool(heavy or large))


def _subtract_singletons(whole: Tabulation) -> tuple[Integers, Floats]:
    """Take singletons out of the levels' totals. Gives their codes in each factor, and their own totals.

    When a level has one row left, its totals are that row, and the sum of its rows' codes is that row's code.
    """
    code_sums = _code_sums(whole)
    suspects = [[np.flatnonzero(totals[:, COUNT] == 1)] for totals in whole.totals]
    removed_codes = []
    removed_rows = []
    while any(suspects):
        factor = max(range(len(suspects)), key=lambda place: len(suspects[place]))
        levels = np.unique(np.concatenate(suspects[factor]))
        levels = levels[whole.totals[factor][levels, COUNT] == 1]
        suspects[factor] = []
        codes = code_sums[factor][levels]
        rows = whole.totals[factor][levels]
        for other, totals in enumerate(whole.totals):
            touched = codes[:, other]
            np.subtract.at(totals, touched, rows)
            np.subtract.at(code_sums[other], touched, codes)
            alone = touched[totals[touched, COUNT] == 1]
            if len(alone):
                suspects[other].append(alone)
        removed_codes.append(codes)
        removed_rows.append(rows)
    return np.concatenate(removed_codes).T, np.concatenate(removed_rows)


def _code_sums(whole: Tabulation) -> list[Integers]:
    """For each level of each factor, the sum over its rows of their codes in every factor."""
    sums = [np.zeros((len(totals), len(whole.totals)), np.int64) for totals in whole.totals]
    for factor, totals in enumerate(whole.totals):
        sums[factor][:, factor] = totals[:, COUNT].astype(np.int64) * np.arange(len(totals))
    for (first, second), table in whole.tables.items():
        counts = table.counts.astype(np.int64)
        sums[first][:, second] = counts @ np.arange(counts.shape[1])
        sums[second][:, first] = counts.T @ np.arange(counts.shape[0])
    return list(sums)


def _difference(table: CrossTable, removed: Entries, first_kept: Integers, second_kept: Integers) -> CrossTable:
    """The table without the removed rows, on the levels that are kept."""
    lost = CrossTable.of([removed], table.counts.shape)
    counts = (table.counts - lost.counts)[first_kept][:, second_kept]
    if not table.weighted:
        return CrossTable(counts, counts)
    weights = (table.weights - lost.weights)[first_kept][:, second_kept]
    return CrossTable(counts, weights.multiply(counts > 0).tocsr())
