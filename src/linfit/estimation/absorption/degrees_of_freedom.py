"""Count the degrees of freedom that absorbed effects use: the rank of their indicators.

Changes of the effects that change no fitted value form a null space. Connected sets give all of it for two factors.
More factors can have a rest, as age, year and cohort do, which is found by projecting random vectors on the space.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from linfit.estimation.absorption.equations import ReducedSystem, solve
from linfit.estimation.absorption.fixed_effects import ConnectedSets
from linfit.estimation.absorption.tabulation import Tabulation
from linfit.numerics.linalg import Floats, Integers, lengths
from linfit.summary.levels import sums_by_code

_NOTHING = 1e-4  # of a random vector's length along each direction, which is about 1
_SPARE = 4  # vectors beyond the size of the space, so that they surely span it
_MOST_CELLS = 2e7  # levels times vectors


@dataclass(frozen=True, eq=False)
class Rank:
    parameters: int  # the constant included. It is too high only if the null space's rest was too large to span
    redundant: tuple[int, ...]  # the factors whose levels are unions of another's
    null: tuple[Floats, ...] = ()  # a random change from that rest, if there is any, for each factor

    @classmethod
    def of(cls, tabulation: Tabulation, system: ReducedSystem, disconnected: Sequence[ConnectedSets]) -> "Rank":
        sizes = [len(index) for index in tabulation.indexes]
        pairs = combinations(range(len(sizes)), 2)
        sets = {(a, b): (np.zeros(sizes[a], int), np.zeros(sizes[b], int)) for a, b in pairs}
        sets |= {(each.first, each.second): (each.first_sets, each.second_sets) for each in disconnected}
        kept = list(range(len(sizes)))
        for pair, (own, _) in sets.items():
            coarser = min(pair, key=sizes.__getitem__)
            if own.max() + 1 == sizes[coarser] and set(pair) <= set(kept):
                kept.remove(coarser)
        redundant = tuple(factor for factor in range(len(sizes)) if factor not in kept)
        largest = max(kept, key=sizes.__getitem__)
        joined = [sets[min(f, largest), max(f, largest)][f > largest] for f in kept if f != largest]
        parameters = sum(sizes[factor] for factor in kept) - sum(int(each.max()) + 1 for each in joined)
        if len(kept) < 3:
            return cls(parameters, redundant)
        if redundant:
            system = ReducedSystem(tabulation.of_factors(kept))
        size, vector = _rest_of_null_space(system, joined, int(_MOST_CELLS / sum(sizes)))
        if not size:
            return cls(parameters, redundant)
        parts = dict(zip(kept, system.all_effects(vector, fitted=False), strict=True))
        null = tuple(parts[factor][:, 0] if factor in parts else np.zeros(n) for factor, n in enumerate(sizes))
        return cls(parameters - size, redundant, null)


def _rest_of_null_space(system: ReducedSystem, joined: Sequence[Integers], most: int) -> tuple[int, Floats]:
    """Its size, and one vector in it. `joined` has each level's connected set with the largest factor."""
    random = np.random.default_rng(0)
    roots = np.sqrt(system.weights)

    def projected(vectors: Floats) -> Floats:
        found = vectors - solve(system, system.times(vectors), lengths(roots * vectors)).effects
        for rows, sets in zip(system.places.values(), joined, strict=True):
            weights, count = system.weights[rows], int(sets.max()) + 1
            found[rows] -= (sums_by_code(sets, weights * found[rows], count) / sums_by_code(sets, weights, count))[sets]
        return found

    vectors = projected(random.standard_normal((len(roots), 1)) / roots)
    if np.linalg.norm(roots * vectors) < _NOTHING:
        return 0, vectors
    vectors = projected(vectors)  # a second turn removes what the iteration left
    while True:
        size = int((np.linalg.svd(roots * vectors, compute_uv=False) > _NOTHING).sum())
        more = min(vectors.shape[1] + _SPARE, most - vectors.shape[1])
        if size + _SPARE <= vectors.shape[1] or more <= 0:
            return size, vectors[:, :1]
        vectors = np.hstack([vectors, projected(projected(random.standard_normal((len(roots), more)) / roots))])
