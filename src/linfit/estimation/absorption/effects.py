"""Find the effects of the absorbed factors on every column, so that later passes can subtract them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linfit.estimation.absorption.degrees_of_freedom import Rank
from linfit.estimation.absorption.equations import ReducedSystem, solve
from linfit.estimation.absorption.fixed_effects import ConnectedSets, FixedEffects
from linfit.estimation.absorption.tabulation import COUNT, WEIGHT, FactorTotals, Tabulation, without_singletons
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.summary.levels import Factor, LevelIndex, locate, sums_by_code
from linfit.summary.rank import DEPENDENT

# What an iteration may leave of a column that the effects explain wholly, as a share of its length about the origin.
_UNSOLVED = 1e-9
_DOUBTFUL = 1e4  # a demeaned column that is within this factor of that has too few certain digits


@dataclass(frozen=True, eq=False)
class ColumnEffects:
    """The least squares fit of each column on the factors: its origin plus one effect for each factor.

    Only the levels that are left after singletons have effects. These are normalised as `FixedEffects` says.
    """

    indexes: tuple[LevelIndex, ...]
    origin: Floats
    effects: tuple[Floats, ...]  # for each factor, levels × columns
    disconnected: tuple[ConnectedSets, ...]
    rank: Rank
    count: int  # of the rows that are left
    singletons: int
    rounding: Floats  # the length √Σwz² that rounding alone may give to each demeaned column
    unsolved: Floats  # and the length that the iteration may have left in it
    converged: bool
    iterations: int

    @classmethod
    def of(cls, totals: FactorTotals, again: Callable[[Sequence[LevelIndex]], FactorTotals]) -> "ColumnEffects":
        """Uses the totals up. If singletons have swamped them, `again` gathers those of the rows in given levels."""
        tabulation, singletons = without_singletons(totals.finish())
        if singletons.swamping:
            totals = again(tabulation.indexes)
            tabulation = totals.finish()
        return replace(cls.solved(tabulation, totals.origin, totals.squares), singletons=singletons.count)

    @classmethod
    def solved(
        cls,
        tabulation: Tabulation,
        origin: Floats,
        squares: Floats,
        near: "ColumnEffects | None" = None,
        share: float = 0.0,
    ) -> "ColumnEffects":
        """`near` are those of the same rows under other weights. The search may stop a `share` short from there."""
        disconnected = _disconnected(tabulation) if near is None else near.disconnected
        system = ReducedSystem(tabulation)
        lengths = np.sqrt(squares)
        start = None if near is None else np.vstack([system.right[:0], *(near.effects[each] for each in system.places)])
        solution = solve(system, system.right, lengths, start, share)
        effects = system.all_effects(solution.effects)
        _normalise(effects, tabulation, disconnected)
        count, weight = tabulation.totals[0][:, [COUNT, WEIGHT]].sum(axis=0)
        return cls(
            indexes=tuple(tabulation.indexes),
            origin=origin,
            effects=tuple(effects),
            disconnected=disconnected,
            rank=Rank.of(tabulation, system, disconnected) if near is None else near.rank,
            count=int(count),
            singletons=0,
            rounding=DEPENDENT * (lengths + np.sqrt(weight) * np.abs(origin)),
            unsolved=_UNSOLVED * lengths * bool(solution.iterations or (near is not None and near.unsolved.any())),
            converged=solution.converged,
            iterations=solution.iterations,
        )

    @property
    def noise(self) -> Floats:
        return self.rounding + self.unsolved

    def needs_refinement(self, demeaned_lengths: Floats) -> bool:
        return self.converged and bool((demeaned_lengths < _DOUBTFUL * self.unsolved).any())

    def refined(self, rest: "ColumnEffects") -> "ColumnEffects":
        """With the effects on the demeaned columns added."""
        corrections = (
            effects[theirs.find(mine)]
            for mine, theirs, effects in zip(self.indexes, rest.indexes, rest.effects, strict=True)
        )
        return replace(
            self,
            origin=self.origin + rest.origin,
            effects=tuple(map(np.add, self.effects, corrections)),
            unsolved=rest.unsolved,
            converged=rest.converged,
            iterations=self.iterations + rest.iterations,
        )

    @property
    def sizes(self) -> list[int]:
        """The number of levels of each factor."""
        return [len(index) for index in self.indexes]

    def locate(self, factors: Sequence[Factor]) -> tuple[Mask, Integers]:
        """Which rows are kept, not being singletons, and a line for each factor with the codes of those rows."""
        return locate(self.indexes, factors)

    def fitted(self, codes: Integers) -> Floats:
        """Each column's summed effects in the kept rows, without its origin."""
        fitted: Floats = self.effects[0].take(codes[0], axis=0)
        for effects, found in zip(self.effects[1:], codes[1:], strict=True):
            fitted += effects.take(found, axis=0)
        return fitted

    def demeaned(self, matrix: Floats, codes: Integers) -> Floats:
        """What the effects leave of the kept rows."""
        rest = matrix - self.origin
        rest -= self.fitted(codes)
        return rest

    def combined(self, multipliers: Floats) -> FixedEffects:
        """The effects on a linear combination of the columns. For y − Xb, the multipliers are −b and then 1."""
        first, *others = (effects @ multipliers for effects in self.effects)
        return FixedEffects(self.indexes, (first + self.origin @ multipliers, *others), self.disconnected)


def _disconnected(tabulation: Tabulation) -> tuple[ConnectedSets, ...]:
    every = (ConnectedSets(*factors, *table.connected_sets()) for factors, table in tabulation.tables.items())
    return tuple(sets for sets in every if sets.count > 1)


def _normalise(effects: list[Floats], tabulation: Tabulation, disconnected: Sequence[ConnectedSets]) -> None:
    """Move each later factor's mean in each connected set to the first factor."""
    with_first = {sets.second: sets for sets in disconnected if sets.first == 0}
    for factor in range(1, len(effects)):
        connected = ConnectedSets(0, factor, np.zeros(len(effects[0]), int), np.zeros(len(effects[factor]), int))
        sets = with_first.get(factor, connected)
        weights = tabulation.totals[factor][:, WEIGHT, None]
        means = sums_by_code(sets.second_sets, weights * effects[factor], sets.count)
        means /= sums_by_code(sets.second_sets, weights, sets.count)
        effects[factor] -= means.take(sets.second_sets, axis=0)
        effects[0] += means.take(sets.first_sets, axis=0)
