"""What each group's rows cover: their counts, the ranges of their numbers, and the levels that occur."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linfit.design.design import ONLY_GROUP
from linfit.design.selection import Selection, starts_of
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.reading.values import Levels
from linfit.summary.levels import LevelIndex, sorted_by, taken, with_room

# The columns of counts. A row that is read is counted in just one, apart from the last.
_USED, _MISSING, _ZERO_WEIGHT, _FILTERED, _HELD_OUT, _OBSERVATIONS = range(6)


@dataclass(frozen=True, slots=True)
class RowCounts:
    """`read` is the sum of the other counts of rows. Those that do not apply are None."""

    read: int = 0
    used: int = 0
    missing: int = 0
    zero_weight: int = 0
    filtered: int | None = None
    held_out: int | None = None
    singletons: int | None = None
    totals: int | None = None
    separated: int | None = None
    observations: int | None = None  # that the used rows stand for

    @property
    def sample_size(self) -> int:
        return self.observations or self.used

    @property
    def kept(self) -> int:
        """By the conditions, of those that are no totals."""
        return self.read - (self.filtered or 0) - (self.held_out or 0) - (self.totals or 0)


@dataclass(frozen=True, eq=False)
class GroupExtent:
    """Of one group."""

    rows: RowCounts
    extremes: Floats  # −least and greatest value of each numeric feature
    levels: set[tuple[int, str]]  # each factor's place, with a level that occurs


@dataclass
class Extents:
    """Of all groups. The arrays have a row for each, and may have room for more. Look up only after the last merge."""

    groups: LevelIndex
    counts: Integers
    extremes: Floats
    pairs: dict[int, LevelIndex]  # for each factor's place, the pairs of a group and a level that occur
    total: Integers  # the counts of all rows, even those whose group is missing
    conditional: bool  # whether there are conditions on the rows
    totals: int  # rows that were left out as totals, and belong to no group

    @classmethod
    def of(
        cls, selection: Selection, groups: Levels, numbers: Sequence[Floats], factors: Mapping[int, Levels]
    ) -> "Extents":
        """The groups, numbers and factors are those of the used rows, sorted by group."""
        counts, names = _counted(selection.unrepeated or selection)
        present = np.flatnonzero(counts[1:].any(axis=1))
        index = LevelIndex([taken(names.dictionary, present)])
        starts = starts_of(groups.codes)
        used = np.searchsorted(present, _recoded(groups.take(starts), names))
        extremes = np.full((len(index), 2, len(numbers)), -np.inf)
        if numbers:
            extremes[used, 0] = -np.array([np.minimum.reduceat(values, starts) for values in numbers]).T
            extremes[used, 1] = np.array([np.maximum.reduceat(values, starts) for values in numbers]).T
        pairs = {place: LevelIndex.of([groups, levels])[0] for place, levels in factors.items()}
        conditional = selection.excluded is not None
        return cls(index, counts[1:][present], extremes, pairs, counts.sum(axis=0), conditional, selection.totals)

    def merge(self, other: "Extents") -> "Extents":
        """The extents of both, for which this one is used up."""
        known = len(self.groups)
        codes = self.groups.add(other.groups)
        self.counts = with_room(self.counts, len(self.groups))
        self.counts[codes] = self.counts.take(codes, axis=0) + other.counts[: len(codes)]
        self.extremes = with_room(self.extremes, len(self.groups))
        self.extremes[known : len(self.groups)] = -np.inf
        self.extremes[codes] = np.maximum(self.extremes.take(codes, axis=0), other.extremes[: len(codes)])
        for place, pairs in self.pairs.items():
            pairs.add(other.pairs[place])
        self.total = self.total + other.total
        self.totals += other.totals
        return self

    @property
    def rows(self) -> RowCounts:
        """Of the whole table."""
        rows = self._row_counts(self.total.tolist())
        return replace(rows, read=rows.read + self.totals, totals=self.totals) if self.totals else rows

    @cached_property
    def codes(self) -> dict[str, int]:
        """By label, of the groups in which the conditions keep some row."""
        kept = self.counts[: len(self.groups), :_FILTERED].sum(axis=1).tolist()
        return {label: code for code, label in enumerate(self.groups.names()[0]) if kept[code]}

    def rows_of(self, label: str) -> RowCounts:
        return self.rows if label == ONLY_GROUP else self._row_counts(self.counts[self.codes[label]].tolist())

    def extent(self, label: str) -> GroupExtent:
        code = self.codes[label]
        levels = {
            (place, names.names[level])
            for place, (edges, names) in self._levels_by_group.items()
            for level in names.codes[edges[code] : edges[code + 1]].tolist()
        }
        return GroupExtent(self.rows_of(label), self.extremes[code], levels)

    def stack(self, labels: Sequence[str]) -> GroupExtent:
        """Of groups that are `complete`."""
        codes = np.array([self.codes[label] for label in labels])
        rows = self._row_counts(list(self.counts[codes].T))
        return GroupExtent(rows, self.extremes[codes], self.extent(labels[0]).levels)

    def complete(self, rows: int) -> Mask:
        """Which groups have more used rows than this, and among them every level of every factor."""
        complete = self.counts[: len(self.groups), _USED] > rows
        for edges, levels in self._levels_by_group.values():
            complete &= np.diff(edges) == len(levels.dictionary)
        return complete

    @cached_property
    def _levels_by_group(self) -> dict[int, tuple[Integers, Levels]]:
        """For each factor, the levels of one group after another, with the edges between the groups."""
        found = {}
        for place, pairs in self.pairs.items():
            order, edges = sorted_by(self.groups.codes([pairs.column(0)]), len(self.groups))
            found[place] = (edges, pairs.column(1).take(order))
        return found

    def _row_counts(self, counts: list[int]) -> RowCounts:
        *read, observations = counts
        rows = RowCounts(sum(read), *(read if self.conditional else read[:_FILTERED]))
        return replace(rows, observations=observations) if self.total[_OBSERVATIONS] else rows


def _counted(selection: Selection) -> tuple[Integers, Levels]:
    """The counts of the rows that have no group, and then those of each group in the dictionary that is given back."""
    excluded = selection.excluded
    names = selection.groups if excluded is None else excluded.filtered
    kept = _recoded(selection.groups, names)

    def count(codes: Integers) -> Integers:
        if len(names.dictionary) == 1 and not codes.any():
            return np.array([0, len(codes)])
        return np.bincount(codes + 1, minlength=len(names.dictionary) + 1)

    counts = np.zeros((len(names.dictionary) + 1, _OBSERVATIONS + 1), np.int64)
    counts[:, _USED] = count(kept[selection.rows])
    counts[:, _MISSING] = count(kept[selection.incomplete])
    counts[:, _ZERO_WEIGHT] = count(kept) - counts[:, _USED] - counts[:, _MISSING]
    if selection.frequencies is not None:
        counts[:, _OBSERVATIONS] = np.bincount(
            kept[selection.rows] + 1, selection.frequencies[selection.rows], len(counts)
        )
    if excluded is not None:
        counts[:, _FILTERED] = count(excluded.filtered.codes)
        counts[:, _HELD_OUT] = count(excluded.held_out.codes)
    return counts, names


def _recoded(groups: Levels, names: Levels) -> Integers:
    """The rows' codes in another dictionary, which holds all their groups."""
    if groups.dictionary.equals(names.dictionary):
        return groups.codes
    return np.append(LevelIndex([names.dictionary]).find(LevelIndex([groups.dictionary])), -1)[groups.codes]
