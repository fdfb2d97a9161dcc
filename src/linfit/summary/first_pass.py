"""The first pass: reduce every chunk to summaries, counts, levels and ranges."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Protocol

import numpy as np

from linfit import limits
from linfit.design.design import Design, Term
from linfit.design.encodings import NumericEncoding, Part
from linfit.design.learning import Folds
from linfit.design.model_matrix import Layout, ModelFrame
from linfit.design.selection import Selection
from linfit.errors import DataError, quoted
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.numerics.stacks import take
from linfit.reading.table import RowFault
from linfit.reading.values import Column, Levels
from linfit.summary.accumulation import FinishedSummaries, GroupedSummaries
from linfit.summary.extents import Extents, RowCounts
from linfit.summary.screening import Screen
from linfit.summary.summary import Summary

if TYPE_CHECKING:
    from linfit.summary.typical import GridJob, Seen

TARGET = "target"  # the key of the summaries' last column
ONLY_FOLD = ""


class TargetRule(Protocol):
    """The targets that a loss takes."""

    @property
    def requirement(self) -> str: ...

    @property
    def two_classes(self) -> bool: ...

    def invalid(self, y: Floats) -> Mask: ...


@dataclass
class DataSummary:
    """All that the first pass keeps of the chunks so far. Look groups up only after the last merge."""

    missing: Counter[str]  # rows, by the column that lacks a value
    extents: Extents
    screen: Screen
    levels: dict[int, set[str]]  # of each factor
    cell_factor: int | None
    summaries: GroupedSummaries | None = None  # by label, or by label and fold
    typical: "dict[str, Seen] | None" = None

    @property
    def rows(self) -> RowCounts:
        return self.extents.rows

    @property
    def labels(self) -> list[str]:
        """The groups in which the conditions keep some row."""
        return list(self.extents.codes)

    def folds(self, label: str, terms: Sequence[Term]) -> dict[str, Summary]:
        """One group's summary of these terms and the target, for each fold that has rows."""
        codes = self._folds.get(label) or {ONLY_FOLD: int(self._codes[self.extents.codes[label]])}
        return {fold: take(self._finished.stack(np.array([code]), (*terms, TARGET)), 0) for fold, code in codes.items()}

    def stack(self, labels: Sequence[str], terms: Sequence[Term]) -> Summary:
        """The summaries of groups that have used rows and no folds."""
        return self._finished.stack(self._codes[[self.extents.codes[label] for label in labels]], (*terms, TARGET))

    @cached_property
    def _finished(self) -> FinishedSummaries:
        assert self.summaries is not None
        return self.summaries.finish(lambda level: ((self.cell_factor, level),))

    @cached_property
    def _codes(self) -> Integers:
        """Of each of the extents' groups among the summaries, if there are no folds."""
        return self._finished.groups.find(self.extents.groups)

    @cached_property
    def _folds(self) -> dict[str, dict[str, int]]:
        """The code among the summaries of each label and fold, if there are folds."""
        found: dict[str, dict[str, int]] = {}
        if self._finished.groups.width > 1:
            labels, folds = self._finished.groups.names()
            for code in sorted(range(len(folds)), key=folds.__getitem__):
                found.setdefault(labels[code], {})[folds[code]] = code
        return found


@dataclass(frozen=True)
class SummaryJob:
    design: Design
    cell_factor: int | None  # the factor whose indicators the summaries' cells stand for, at no cost per row
    screened: Mapping[str, Column]  # the numbers that the model or --where reads
    folds: Folds | None = None
    target_rule: TargetRule | None = None
    grid: "GridJob | None" = None

    def map(self, selection: Selection) -> DataSummary:
        design = self.design
        folds = [self.folds.of(selection)] if self.folds and len(selection.rows) else []
        keys = [each.codes for each in folds]
        if self.cell_factor is not None:
            keys.append(selection.columns.levels[design.variables[self.cell_factor].column].codes[selection.rows])
        columns, order = selection.sorted(*keys)
        labels = selection.groups.take(selection.rows[order])
        factors = {place: columns.levels[design.variables[place].column] for place in design.factors}
        found = DataSummary(
            Counter({name: int(mask.sum()) for name, mask in selection.absent.items()}),
            Extents.of(selection, labels, [columns.numbers[name] for name in design.numeric_features], factors),
            Screen.of(self.screened, selection),
            {place: self._levels(place, levels) for place, levels in factors.items()},
            self.cell_factor,
            typical=self.grid.map(selection) if self.grid else None,
        )
        if not len(selection.rows):
            return found

        frame = ModelFrame(design, columns)
        terms = self._terms(frame)
        target = self._target(frame)
        frame.offset()  # so that a fault in it is reported now
        weights = selection.sorted_weights(order)
        counts = None if design.repeats else frame.frequencies()
        groups = [labels, *(each.take(order) for each in folds)]
        self._check_size(found, len(terms), len(found.extents.groups) * prod(len(each.dictionary) for each in folds))
        layout = Layout(terms)
        for rows in layout.blocks(0, len(order)):
            matrix = frame.matrix(layout, rows, spare=1)
            matrix[:, -1] = target[rows]
            block = GroupedSummaries.of(
                (*terms, TARGET),
                matrix,
                None if weights is None else weights[rows],
                [each.take(rows) for each in groups],
                None if self.cell_factor is None else factors[self.cell_factor].take(rows),
                None if counts is None else counts[rows],
            )
            found.summaries = _joined(found.summaries, block)
        return found

    def merge(self, first: DataSummary, second: DataSummary) -> DataSummary:
        first.missing += second.missing
        first.typical = self.grid.merge(first.typical, second.typical) if self.grid else None
        first.screen = first.screen.merged(second.screen)
        first.extents = first.extents.merge(second.extents)
        for place, levels in second.levels.items():
            first.levels[place] |= levels
        if first.summaries is not None and second.summaries is not None:
            width = len({*first.summaries.keys, *second.summaries.keys})
            self._check_size(first, width, max(len(first.summaries.groups), len(first.extents.groups)))
        first.summaries = _joined(first.summaries, second.summaries)
        return first

    def _levels(self, place: int, levels: Levels) -> set[str]:
        codes = np.flatnonzero(np.bincount(levels.codes))
        self.design.check_levels(place, len(codes))
        return {levels.names[code] for code in codes.tolist()}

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

    def _check_size(self, found: DataSummary, width: int, groups: int) -> None:
        for place, levels in found.levels.items():
            self.design.check_levels(place, len(levels))
        self.design.check_width(width - 1)
        cells = min(groups * width, found.rows.used) * width
        if len(found.extents.groups) > limits.GROUPS or cells > limits.GROUP_CELLS:
            raise DataError(
                f"{groups:,} groups or folds of {width:,} terms are past the limits of {limits.GROUPS:,} groups and "
                f"{limits.GROUP_CELLS:,} for terms × the lesser of rows and groups × terms. Use fewer of either."
            )


def _joined(first: GroupedSummaries | None, second: GroupedSummaries | None) -> GroupedSummaries | None:
    if first is not None and second is not None:
        return first.merge(second)
    return first or second
