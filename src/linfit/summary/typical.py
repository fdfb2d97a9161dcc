"""The values at which each column is held for marginal means and effect plots, and which factors are nested."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import TypeAlias

import numpy as np

from linfit.design.columns import Columns
from linfit.design.design import Design
from linfit.design.selection import Selection
from linfit.numerics.linalg import Floats
from linfit.reading.values import Levels

Values: TypeAlias = Sequence[str] | Floats
Nests: TypeAlias = dict[tuple[str, str], set[tuple[str, str]]]  # by outer and inner factor: the levels that meet
FEW_GROUPS = 200
_FEW_FACTORS = 20  # among which nesting is sought unasked
_FIRST_ROWS = 200  # which are enough to refute most guesses


@dataclass(frozen=True, eq=False)
class Grid:
    values: Mapping[str, Values]  # of each column that a prediction reads
    nests: Nests


def columns_of_grid(design: Design) -> list[str]:
    return list(dict.fromkeys([*design.predictor_numbers, *_texts(design)]))


def _texts(design: Design) -> list[str]:
    return [*design.text_features, *(design.offset.texts if design.offset else ())]


@dataclass
class Seen:
    """Of one group's used rows."""

    count: float
    sums: Floats  # of each column of numbers
    numbers: list[set[float]]  # up to three of each
    levels: dict[str, set[str]]
    nests: Nests


@dataclass(frozen=True)
class GridJob:
    """Unless it is `needed`, it gives up on many groups, and its result is then None."""

    design: Design
    needed: bool

    def map(self, selection: Selection) -> dict[str, Seen] | None:
        if not self.needed and (
            len(selection.groups.dictionary) > FEW_GROUPS or len(self.design.factors) > _FEW_FACTORS
        ):
            return None
        columns, order = selection.sorted()
        counts = np.ones(len(order)) if selection.frequencies is None else selection.frequencies[selection.rows[order]]
        runs = selection.runs(order)
        return {label: self._seen(columns.take(slice(a, b)), counts[a:b]) for label, a, b in runs}

    def merge(self, first: dict[str, Seen] | None, second: dict[str, Seen] | None) -> dict[str, Seen] | None:
        if first is None or second is None:
            return None
        for label, seen in second.items():
            if (mine := first.setdefault(label, seen)) is not seen:
                mine.count += seen.count
                mine.sums += seen.sums
                mine.numbers = [set(sorted(a | b)[:3]) for a, b in zip(mine.numbers, seen.numbers, strict=True)]
                mine.levels = {name: levels | seen.levels[name] for name, levels in mine.levels.items()}
                both = {key: pairs | seen.nests[key] for key, pairs in mine.nests.items() if key in seen.nests}
                mine.nests = {key: pairs for key, pairs in both.items() if self._is_nest(key, pairs)}
        return first if self.needed or len(first) <= FEW_GROUPS else None

    def finished(self, seen: Seen) -> Grid:
        """A number is at its mean, unless it has two values."""
        values: dict[str, Values] = {
            name: np.array(sorted(own) if len(own) == 2 else [total / seen.count])
            for name, own, total in zip(self.design.predictor_numbers, seen.numbers, seen.sums, strict=True)
        }
        nests = {key: pairs for key, pairs in seen.nests.items() if key[::-1] not in seen.nests or key < key[::-1]}
        return Grid(values | {name: sorted(levels) for name, levels in seen.levels.items()}, nests)

    def _seen(self, columns: Columns, counts: Floats) -> Seen:
        numbers = [columns.numbers[name] for name in self.design.predictor_numbers]
        levels = {name: columns.levels[name] for name in _texts(self.design)}
        nests = {}
        for key in permutations(self._factors, 2):
            outer, inner = map(levels.__getitem__, key)
            first = slice(_FIRST_ROWS)
            if self._is_nest(key, _pairs(outer.take(first), inner.take(first))):
                nests[key] = _pairs(outer, inner)
        return Seen(
            float(counts.sum()),
            np.array([counts @ each for each in numbers]),
            list(map(_some_values, numbers)),
            {
                name: {each.names[code] for code in np.flatnonzero(np.bincount(each.codes))}
                for name, each in levels.items()
            },
            {key: pairs for key, pairs in nests.items() if self._is_nest(key, pairs)},
        )

    def _is_nest(self, key: tuple[str, str], pairs: set[tuple[str, str]]) -> bool:
        """If each inner level lies within one outer level, or if the formula says so."""
        return key in self._written or len({inner for _, inner in pairs}) == len(pairs)

    @cached_property
    def _factors(self) -> list[str]:
        return list(dict.fromkeys(self.design.variables[place].column for place in self.design.factors))

    @cached_property
    def _written(self) -> set[tuple[str, str]]:
        """As in `a / b`: the inner factor never stands without the outer, which does stand without it."""
        design = self.design
        effects = [
            {design.variables[place].column for place in each if place in design.factors} for each in design.effects
        ]
        uses = {name: {number for number, each in enumerate(effects) if name in each} for name in self._factors}
        return {(outer, inner) for outer, inner in permutations(uses, 2) if uses[inner] < uses[outer]}


def _pairs(outer: Levels, inner: Levels) -> set[tuple[str, str]]:
    found = np.divmod(np.unique(outer.codes * np.int64(len(inner.dictionary)) + inner.codes), len(inner.dictionary))
    return {(outer.names[a], inner.names[b]) for a, b in np.transpose(found).tolist()}


def _some_values(values: Floats) -> set[float]:
    first = np.unique(values[:_FIRST_ROWS])
    return set((first if len(first) > 2 else np.unique(values))[:3].tolist())
