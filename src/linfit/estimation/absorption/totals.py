"""The pass over the rows from which absorbed effects are found."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from linfit.estimation.absorption.pairs import CrossTable, Entries, PairTotals
from linfit.numerics.linalg import Floats
from linfit.summary.level_index import Factor, LevelIndex
from linfit.summary.level_sums import LevelSums, sums_by_code

# A level's totals are its number of rows, their weight, and the weighted sum of each column.
COUNT = 0
WEIGHT = 1
SUMS = slice(2, None)

_SAMPLE = 64


@dataclass(frozen=True)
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
