"""Sum the rows of a matrix for each level of a factor, chunk by chunk."""

import numpy as np

from linfit.numerics.linalg import Floats, Integers
from linfit.summary.level_index import Factor, LevelIndex
from linfit.summary.level_names import with_room


class LevelSums:
    """Row i of `sums` belongs to level i of `index`, which holds only the levels that occur."""

    def __init__(self, index: LevelIndex, sums: Floats) -> None:
        self.index = index
        self._sums = sums  # with room for more levels

    @classmethod
    def of(cls, factor: Factor, matrix: Floats) -> "LevelSums":
        index, codes = LevelIndex.of(factor)
        return cls(index, sums_by_code(codes, matrix, len(index)))

    @property
    def sums(self) -> Floats:
        return self._sums[: len(self.index)]

    def add(self, other: "LevelSums") -> Integers:
        """Add the other's rows in place, and give the code here of each of its levels."""
        codes = self.index.add(other.index)
        self._sums = with_room(self._sums, len(self.index))
        self._sums[codes] = self._sums.take(codes, axis=0) + other.sums
        return codes

    def merge(self, other: "LevelSums") -> "LevelSums":
        """The sums of both, for which this one is used up."""
        self.add(other)
        return self


def sums_by_code(codes: Integers, matrix: Floats, levels: int) -> Floats:
    """Quickest if the matrix is stored by columns."""
    sums = np.empty((levels, matrix.shape[1]))
    for place, column in enumerate(matrix.T):
        sums[:, place] = np.bincount(codes, column, levels)
    return sums
