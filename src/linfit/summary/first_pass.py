"""The first pass: reduce every chunk to summaries, counts, levels and ranges."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Protocol

import numpy as np

from linfit import limits
from linfit.design.columns import Columns
from linfit.design.design import Design, Term
from linfit.design.encodings import NumericEncoding, Part
from linfit.design.folds import Folds
from linfit.design.model_matrix import Layout, ModelFrame
from linfit.design.selection import Selection, starts_of
from linfit.errors import DataError, quoted
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.reading.table import RowFault
from linfit.reading.values import Levels
from linfit.summary.counts import RowCounts
from linfit.summary.groups import Cell, GroupedSummaries
from linfit.summary.screening import Screen

TARGET = "target"  # the key of the summaries' last column
ONLY_FOLD = ""


class TargetRule(Protocol):
    """The targets that a loss takes."""

    @property
    def requirement(self) -> str: ...

    def invalid(self, y: Floats) -> Mask: ...


@dataclass(slots=True)
class GroupExtent:
    """What one group's rows cover."""

    rows: RowCounts
    extremes: Floats | None = None  # −least and greatest value of each numeric feature
    levels: set[tuple[int, str]] = field(default_factory=set)  # each factor's place, with a level that occurs

    def add(self, other: "GroupExtent") -> None:
        self.rows += other.rows
        self.levels |= other.levels
        if other.extremes is not None:
            self.extremes = other.extremes if self.extremes is None else np.maximum(self.extremes, other.extremes)


@dataclass
class DataSummary:
    """All that the first pass keeps of the chunks so far. The summaries' groups are pairs: a --by label and a fold."""

    rows: RowCounts
    missing: Counter[str]  # rows, by the column that lacks a value
    marked: Counter[str]  # those of them in which a text column says NA
    extents: dict[str, GroupExtent]
    screen: Screen
    summaries: GroupedSummaries | None = None
    levels: dict[int, set[str]] = field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        """The groups in which the conditions keep some row."""
        return [label for label, extent in self.extents.items() if extent.rows.kept]


@dataclass(frozen=True)
class SummaryJob:
    design: Design
    cell_factor: int | None  # the factor whose indicators the summaries' cells stand for, at no cost per row
    folds: Folds | None = None
    target_rule: TargetRule | None = None

    def map(self, selection: Selection) -> DataSummary:
        design = self.design
        found = self._count(selection)
        if not len(selection.rows):
            return found
        folds = self.folds.of(selection) if self.folds else Levels.of(np.zeros(len(selection.rows), int), [ONLY_FOLD])
        keys = [folds.codes] if self.folds else []
        if self.cell_factor is not None:
            keys.append(selection.columns.levels[design.variables[self.cell_factor].column].codes[selection.rows])
        columns, order = selection.sorted(*keys)
        groups = selection.groups.take(selection.rows[order])
        folds = folds.take(order)
        keys = [groups.codes, *(key[order] for key in keys)]
        self._record_extents(found, columns, groups)

        frame = ModelFrame(design, columns)
        terms = self._terms(frame)
        target = self._target(frame)
        frame.offset()  # so that a fault in it is reported now
        weights = selection.sorted_weights(order)
        self._check_size(found, len(terms), len(found.extents) * len(folds.names))
        layout = Layout(terms)
        for rows in layout.blocks(0, len(order)):
            matrix = frame.matrix(layout, rows, spare=1)
            matrix[:, -1] = target[rows]
            starts = starts_of(*(key[rows] for key in keys))
            cells = self._cells(columns, groups, folds, starts + rows.start)
            block = GroupedSummaries.of(
                (*terms, TARGET), matrix, None if weights is None else weights[rows], cells, starts
            )
            found.summaries = _joined(found.summaries, block)
        return found

    def merge(self, first: DataSummary, second: DataSummary) -> DataSummary:
        first.rows += second.rows
        first.missing += second.missing
        first.marked += second.marked
        first.screen = first.screen.merged(second.screen)
        for label, extent in second.extents.items():
            if first.extents.setdefault(label, extent) is not extent:
                first.extents[label].add(extent)
        for place, levels in second.levels.items():
            first.levels.setdefault(place, set()).update(levels)
        if first.summaries is not None and second.summaries is not None:
            width = len({*first.summaries.keys, *second.summaries.keys})
            self._check_size(first, width, max(len(first.summaries.stacks), len(first.extents)))
        first.summaries = _joined(first.summaries, second.summaries)
        return first

    def _count(self, selection: Selection) -> DataSummary:
        """A row whose group is missing counts in the whole, and in no group."""
        groups = selection.groups
        excluded = selection.excluded
        extents: dict[str, GroupExtent] = {}
        kept, used, missing = (_by_level(groups, rows) for rows in (slice(None), selection.rows, selection.incomplete))
        counts = np.column_stack([kept, used, missing, kept - used - missing])
        whole = RowCounts(*counts.sum(axis=0).tolist())
        for name, row in zip(groups.names, counts[1:].tolist(), strict=True):
            if row[0]:
                extents[name] = GroupExtent(RowCounts(*row))
        if excluded is not None:
            filtered, held_out = _by_level(excluded.filtered).tolist(), _by_level(excluded.held_out).tolist()
            more = [RowCounts(read=a + b, filtered=a, held_out=b) for a, b in zip(filtered, held_out, strict=True)]
            whole = sum(more, whole)
            for name, rows in zip(excluded.filtered.names, more[1:], strict=True):
                if rows.read or name in extents:
                    extents.setdefault(name, GroupExtent(RowCounts())).rows += rows
        return DataSummary(
            whole,
            Counter({name: int(mask.sum()) for name, mask in selection.absent.items()}),
            Counter({name: each.marked for name, each in selection.columns.levels.items() if each.marked}),
            extents,
            Screen.of(self.design, selection),
        )

    def _record_extents(self, found: DataSummary, columns: Columns, groups: Levels) -> None:
        starts = starts_of(groups.codes)
        features = self.design.numeric_features
        extremes = np.empty((len(starts), 2, len(features)))
        for column, name in enumerate(features):
            extremes[:, 0, column] = -np.minimum.reduceat(columns.numbers[name], starts)
            extremes[:, 1, column] = np.maximum.reduceat(columns.numbers[name], starts)
        for group, own in zip(groups.codes[starts].tolist(), extremes, strict=True):
            found.extents[groups.names[group]].extremes = own
        for place in self.design.factors:
            levels = columns.levels[self.design.variables[place].column]
            seen = found.levels[place] = set()
            for pair in np.unique(groups.codes.astype(np.int64) * len(levels.names) + levels.codes).tolist():
                group, level = divmod(pair, len(levels.names))
                seen.add(levels.names[level])
                found.extents[groups.names[group]].levels.add((place, levels.names[level]))
            self.design.check_levels(place, len(seen))

    def _target(self, frame: ModelFrame) -> Floats:
        target = frame.target()
        if self.target_rule is not None and (invalid := np.flatnonzero(self.target_rule.invalid(target))).size:
            row = invalid[frame.columns.lines[invalid].argmin()]
            name = quoted(self.design.response.name)
            raise RowFault(
                frame.columns.lines[row],
                f"the target {name} is {target[row]:g}, but this loss takes {self.target_rule.requirement}.",
            )
        return target

    def _terms(self, frame: ModelFrame) -> list[Term]:
        """A term for every combination of levels that occurs. References are chosen once all are known."""
        terms: list[Term] = []
        for effect in self.design.effects:
            if effect == (self.cell_factor,):
                continue
            encodings = {place: self.design.variables[place].encoding for place in effect}
            numeric = {place: each.parts for place, each in encodings.items() if isinstance(each, NumericEncoding)}
            factors = tuple(place for place in effect if place not in numeric)
            combinations = frame.combinations(factors)[1] if factors else [()]
            self.design.check_width(len(terms) + len(combinations) * prod(map(len, numeric.values())))
            for combination in combinations:
                levels = iter(combination)
                choices: list[tuple[Part, ...]] = [numeric.get(place) or (next(levels),) for place in effect]
                terms += [tuple(zip(effect, parts, strict=True)) for parts in product(*choices)]
        return terms

    def _cells(self, columns: Columns, groups: Levels, folds: Levels, firsts: Integers) -> list[Cell]:
        """The cell that starts at each of these rows."""
        indicators: list[Term | None] = [None] * len(firsts)
        if self.cell_factor is not None:
            levels = columns.levels[self.design.variables[self.cell_factor].column]
            indicators = [((self.cell_factor, levels.names[code]),) for code in levels.codes[firsts].tolist()]
        labels = zip(groups.codes[firsts].tolist(), folds.codes[firsts].tolist(), indicators, strict=True)
        return [Cell((groups.names[group], folds.names[fold]), indicator) for group, fold, indicator in labels]

    def _check_size(self, found: DataSummary, width: int, groups: int) -> None:
        for place, levels in found.levels.items():
            self.design.check_levels(place, len(levels))
        self.design.check_width(width - 1)
        if len(found.extents) > limits.GROUPS or min(groups * width, found.rows.used) * width > limits.GROUP_CELLS:
            raise DataError(
                f"{groups:,} groups or folds of {width:,} terms are past the limits of {limits.GROUPS:,} groups and "
                f"{limits.GROUP_CELLS:,} for terms × the lesser of rows and groups × terms. Use fewer of either."
            )


def _by_level(levels: Levels, rows: slice | Integers | Mask = slice(None)) -> Integers:
    """How many of these rows have no level, and then how many have each."""
    return np.bincount(levels.codes[rows] + 1, minlength=len(levels.dictionary) + 1)


def _joined(first: GroupedSummaries | None, second: GroupedSummaries | None) -> GroupedSummaries | None:
    if first is not None and second is not None:
        first.absorb(second)
    return first or second
