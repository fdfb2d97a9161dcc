"""The first pass: reduce every chunk to summaries, counts, levels and ranges."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from math import prod

import numpy as np

from linfit import limits
from linfit.design.design import Design, Term
from linfit.design.frame import Frame, Layout
from linfit.design.selection import Selection, starts_of, weights_of
from linfit.errors import DataError
from linfit.numerics.linalg import Floats, Integers
from linfit.reading.table import Place, Request, Table
from linfit.summary.groups import Cell, GroupedSummaries


@dataclass(slots=True)
class GroupCounts:
    """Of one group."""

    read: int
    used: int
    missing: int
    extremes: Floats | None = None  # −least and greatest value of each numeric feature
    levels: set[tuple[int, str]] = field(default_factory=set)

    def add(self, other: "GroupCounts") -> None:
        self.read, self.used, self.missing = (
            self.read + other.read,
            self.used + other.used,
            self.missing + other.missing,
        )
        self.levels |= other.levels
        if other.extremes is not None:
            self.extremes = other.extremes if self.extremes is None else np.maximum(self.extremes, other.extremes)


@dataclass
class DataSummary:
    """The pool's groups are pairs: a --by label and a fold."""

    read: int
    incomplete: int
    missing: Counter[str]
    marked: Counter[str]  # missing because a text column says NA
    tallies: dict[str, GroupCounts]
    pool: GroupedSummaries | None = None
    levels: dict[int, set[str]] = field(default_factory=dict)
    total: float = 0.0  # of the target's column
    last: tuple[Place, float] | None = None  # the last used row, with its target


@dataclass(frozen=True)
class SummaryJob:
    design: Design
    request: Request
    absorbed: int | None  # the factor whose indicators the pool's cells stand for
    folds: int | None
    seed: int
    refuse_missing: bool

    def map(self, table: Table) -> DataSummary:
        design = self.design
        selection = Selection.of(design, table, self.refuse_missing)
        census = self._count(selection)
        census.total = float(np.nansum(selection.everything.numbers[design.targets[0]]))
        if not len(selection.rows):
            return census
        folds, fold_names = self._folds(selection, table.key)
        everything, keys = selection.everything, [] if len(fold_names) == 1 else [folds]
        if self.absorbed is not None:
            keys.append(everything.levels[design.variables[self.absorbed].column].codes[selection.rows])
        frame, order = selection.sorted(*keys)
        groups, names = selection.groups.codes[selection.rows[order]], selection.groups.names
        self._describe(census, frame, groups, names)
        terms, target, weights = self._terms(frame), frame.compute(design.response), weights_of(frame)
        self._check_size(census, len(terms), len(census.tallies) * len(fold_names))
        layout, folds, keys = Layout(terms), folds[order], [groups, *(key[order] for key in keys)]
        for rows in layout.blocks(0, len(order)):
            matrix = frame.matrix(layout, rows, spare=1)
            matrix[:, -1] = target[rows]
            starts = starts_of(*(key[rows] for key in keys))
            firsts = starts + rows.start
            labels = zip(groups[firsts].tolist(), folds[firsts].tolist(), self._indicators(frame, firsts), strict=True)
            cells = [Cell((names[group], fold_names[fold]), indicator) for group, fold, indicator in labels]
            pool = GroupedSummaries.of(
                (*terms, TARGET), matrix, None if weights is None else weights[rows], cells, starts
            )
            census.pool = _joined(census.pool, pool)
        written, last = everything.numbers[design.targets[0]], selection.rows[-1]
        census.last = (Place(table.key, int(table.lines[last])), float(written[last]))
        return census

    def merge(self, first: DataSummary, second: DataSummary) -> DataSummary:
        first.read += second.read
        first.incomplete += second.incomplete
        first.missing += second.missing
        first.marked += second.marked
        first.total, first.last = first.total + second.total, second.last or first.last
        for label, tally in second.tallies.items():
            if first.tallies.setdefault(label, tally) is not tally:
                first.tallies[label].add(tally)
        for place, levels in second.levels.items():
            first.levels.setdefault(place, set()).update(levels)
        if first.pool is not None and second.pool is not None:
            width = len({*first.pool.keys, *second.pool.keys})
            self._check_size(first, width, max(len(first.pool.stacks), len(first.tallies)))
        first.pool = _joined(first.pool, second.pool)
        return first

    def _count(self, selection: Selection) -> DataSummary:
        codes, names = selection.groups.codes + 1, selection.groups.names
        chosen = (slice(None), selection.rows, selection.incomplete)
        counts = np.array([np.bincount(codes[rows], minlength=len(names) + 1)[1:] for rows in chosen]).T.tolist()
        return DataSummary(
            len(codes),
            int(selection.incomplete.sum()),
            Counter({name: int(mask.sum()) for name, mask in selection.absent.items()}),
            Counter({name: each.marked for name, each in selection.everything.levels.items() if each.marked}),
            {name: GroupCounts(*count) for name, count in zip(names, counts, strict=True) if count[0]},
        )

    def _folds(self, selection: Selection, key: tuple[int, int]) -> tuple[Integers, list[str]]:
        """Random folds are dealt out evenly within each chunk and group."""
        rows = selection.rows
        if self.design.fold is not None:
            levels = selection.everything.levels[self.design.fold]
            return levels.codes[rows], levels.names
        folds = np.zeros(len(rows), np.int32)
        if self.folds is None:
            return folds, [""]
        random = np.random.default_rng([self.seed, *key])
        order = np.lexsort((random.permutation(len(rows)), selection.groups.codes[rows]))
        folds[order] = (np.arange(len(rows)) + random.integers(self.folds)) % self.folds
        return folds, [f"{fold + 1:05}" for fold in range(self.folds)]

    def _describe(self, census: DataSummary, frame: Frame, groups: Integers, names: list[str]) -> None:
        """Record each group's ranges and levels."""
        starts, features = starts_of(groups), self.design.numeric_features
        extremes = np.empty((len(starts), 2, len(features)))
        for column, name in enumerate(features):
            extremes[:, 0, column] = -np.minimum.reduceat(frame.numbers[name], starts)
            extremes[:, 1, column] = np.maximum.reduceat(frame.numbers[name], starts)
        for group, found in zip(groups[starts].tolist(), extremes, strict=True):
            census.tallies[names[group]].extremes = found
        for place in self.design.factors:
            codes, levels = (
                frame.levels[self.design.variables[place].column].codes,
                frame.levels[self.design.variables[place].column].names,
            )
            seen = census.levels[place] = set()
            for pair in np.unique(groups.astype(np.int64) * len(levels) + codes).tolist():
                seen.add(level := levels[pair % len(levels)])
                census.tallies[names[pair // len(levels)]].levels.add((place, level))
            self.design.check_levels(place, len(seen))

    def _terms(self, frame: Frame) -> list[Term]:
        """A term for every combination of levels that occurs. References are chosen once all are known."""
        variables, terms = self.design.variables, list[Term]()
        for effect in self.design.effects:
            if effect == (self.absorbed,):
                continue
            factors = tuple(place for place in effect if not variables[place].powers)
            combinations = frame.combinations(factors)[1] if factors else [()]
            self.design.check_width(
                len(terms) + len(combinations) * prod(len(variables[p].powers) or 1 for p in effect)
            )
            for combination in combinations:
                levels = iter(combination)
                choices: list[tuple[str | int, ...]] = [variables[place].powers or (next(levels),) for place in effect]
                terms += [tuple(zip(effect, parts, strict=True)) for parts in product(*choices)]
        return terms

    def _indicators(self, frame: Frame, rows: Integers) -> list[Term | None]:
        if self.absorbed is None:
            return [None] * len(rows)
        codes, levels = (
            frame.levels[self.design.variables[self.absorbed].column].codes,
            frame.levels[self.design.variables[self.absorbed].column].names,
        )
        return [((self.absorbed, levels[code]),) for code in codes[rows].tolist()]

    def _check_size(self, census: DataSummary, width: int, groups: int) -> None:
        for place, levels in census.levels.items():
            self.design.check_levels(place, len(levels))
        self.design.check_width(width - 1)
        if len(census.tallies) > limits.GROUPS or groups * width**2 > limits.GROUP_CELLS:
            raise DataError(
                f"{groups:,} groups or folds of {width:,} terms are past the limits of {limits.GROUPS:,} groups and "
                f"{limits.GROUP_CELLS:,} for groups × terms². Use a column with fewer values."
            )


TARGET = "target"  # the pool's key for the last column


def _joined(first: GroupedSummaries | None, second: GroupedSummaries | None) -> GroupedSummaries | None:
    if first is not None and second is not None:
        first.absorb(second)
    return first or second
