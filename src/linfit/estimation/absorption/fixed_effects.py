"""The fixed effects of a fitted model, as they are saved and used to predict."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.summary.levels import UNSEEN, Factor, LevelIndex


@dataclass(frozen=True, eq=False)
class ConnectedSets:
    """Two factors whose levels fall into several sets, with no row that joins one set to another.

    Adding a constant to one factor's effects in a set, and taking it from the other's, changes no fitted value. So
    the sum of two effects from different sets is not identified.
    """

    first: int  # the factors' places
    second: int
    first_sets: Integers  # the set of each level, counted from 0
    second_sets: Integers

    @property
    def count(self) -> int:
        return int(self.first_sets.max()) + 1


@dataclass(frozen=True, eq=False)
class FixedEffects:
    """A prediction is x·slopes plus one effect for each factor.

    The first factor carries the constant. Every other factor's effects have a weighted mean of zero over the rows of
    each connected set that it forms with the first.
    """

    indexes: tuple[LevelIndex, ...]
    effects: tuple[Floats, ...]
    disconnected: tuple[ConnectedSets, ...]

    def codes(self, factors: Sequence[Factor]) -> Integers:
        """A line for each factor, with the code of each row or UNSEEN."""
        return np.array([index.codes(factor) for index, factor in zip(self.indexes, factors, strict=True)])

    def total(self, codes: Integers) -> Floats:
        """The sum of each row's effects, or NaN if a level is unseen or the sum is not identified."""
        total = np.sum([effects[found] for effects, found in zip(self.effects, codes, strict=True)], axis=0)
        return np.where((codes == UNSEEN).any(axis=0) | self.unidentified(codes), np.nan, total)

    def unidentified(self, codes: Integers) -> Mask:
        """The rows whose levels were all seen, but lie in different connected sets."""
        apart = np.zeros(codes.shape[1], bool)
        for sets in self.disconnected:
            apart |= sets.first_sets[codes[sets.first]] != sets.second_sets[codes[sets.second]]
        apart &= (codes != UNSEEN).all(axis=0)
        return apart
