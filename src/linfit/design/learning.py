"""What a design learns from the rows before they are summarised: knots, classes, shifts and random folds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from linfit.design.conditions import Condition
from linfit.design.design import Design
from linfit.design.encodings import NumericEncoding, Polynomial, ValueSample
from linfit.design.expression import Expression, evaluate
from linfit.design.selection import Selection, starts_of
from linfit.design.variable import Variable
from linfit.errors import DataError, listed, quoted, suggestion
from linfit.numerics.linalg import Floats, Integers, stable_order
from linfit.reading import arrays
from linfit.reading.column import level_meant, matches
from linfit.reading.doubtful_levels import check_spellings
from linfit.reading.sample import typical
from linfit.reading.source import Source
from linfit.reading.table import Declaration, Place
from linfit.reading.values import Column, Levels

SAMPLE_ROWS = 1_000_000
_CLASSES_SHOWN = 3
RowCounts = Mapping[tuple[int, int], Mapping[str, int]]  # for each chunk, a count of used rows for each group
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


@dataclass
class _Reservoir:
    """The values that drew the lowest random numbers, and the range of all."""

    draws: list[Integers]
    values: list[Floats]
    least: float
    greatest: float

    def add(self, other: "_Reservoir") -> None:
        self.draws += other.draws
        self.values += other.values
        self.least = min(self.least, other.least)
        self.greatest = max(self.greatest, other.greatest)
        if sum(map(len, self.values)) > 2 * SAMPLE_ROWS:
            self._trim()

    def sample(self) -> ValueSample:
        self._trim()
        return ValueSample(self.values[0], self.least, self.greatest)

    def _trim(self) -> None:
        draws = np.concatenate(self.draws)
        lowest = draws.argpartition(SAMPLE_ROWS)[:SAMPLE_ROWS] if len(draws) > SAMPLE_ROWS else slice(None)
        self.draws = [draws[lowest]]
        self.values = [np.concatenate(self.values)[lowest]]


@dataclass
class Lessons:
    rows: dict[tuple[int, int], dict[str, int]] = field(default_factory=dict)  # used rows, by chunk and group
    values: dict[int, _Reservoir] = field(default_factory=dict)  # by variable
    classes: dict[str, Place] = field(default_factory=dict)  # the response's first levels, and where each is first


@dataclass(frozen=True)
class LearningJob:
    """As in R, knots come from every row that has the variable, even one that lacks some other value."""

    design: Design
    counts_rows: bool
    seed: int

    @property
    def needed(self) -> bool:
        return bool(self.counts_rows or self._unlearned or self.design.response.is_factor)

    @property
    def _unlearned(self) -> dict[int, NumericEncoding]:
        encodings = (variable.encoding for variable in self.design.variables)
        return {
            place: each
            for place, each in enumerate(encodings)
            if isinstance(each, NumericEncoding) and each.needs_sample
        }

    def map(self, selection: Selection) -> Lessons:
        lessons = Lessons()
        columns = selection.columns
        if self.counts_rows:
            codes, counts = np.unique(selection.groups.codes[selection.rows], return_counts=True)
            labels = (selection.groups.names[code] for code in codes.tolist())
            lessons.rows[selection.key] = dict(zip(labels, counts.tolist(), strict=True))
        for place in self._unlearned:
            values = columns.values(self.design.variables[place])
            present = np.isfinite(values)
            if present.any():
                chunk = int(np.random.SeedSequence([self.seed, *selection.key]).generate_state(1)[0])
                values = values[present]
                draws = scrambled(columns.lines[present], chunk)
                lessons.values[place] = _Reservoir([draws], [values], float(values.min()), float(values.max()))
        if self.design.response.is_factor:
            levels = columns.levels[self.design.response.column]
            firsts = np.sort(np.unique(levels.codes[selection.rows], return_index=True)[1])
            for row in selection.rows[firsts[:_CLASSES_SHOWN]].tolist():
                lessons.classes[levels.names[levels.codes[row]]] = Place(selection.key, int(columns.lines[row]))
        return lessons

    def merge(self, first: Lessons, second: Lessons) -> Lessons:
        first.rows |= second.rows
        for place, reservoir in second.values.items():
            if first.values.setdefault(place, reservoir) is not reservoir:
                first.values[place].add(reservoir)
        for level, where in second.classes.items():
            if len(first.classes) < _CLASSES_SHOWN:
                first.classes.setdefault(level, where)
        return first

    def learned(self, lessons: Lessons, source: Source, event: str | None) -> Design:
        """What no row taught stays unlearned: the summary then finds no usable rows, and says why."""
        variables = list(self.design.variables)
        for place, reservoir in lessons.values.items():
            try:
                variables[place] = replace(
                    variables[place], encoding=self._unlearned[place].learned(reservoir.sample())
                )
            except ValueError as reason:
                raise DataError(f"cannot make {variables[place].name}: {reason}.") from None
        classes = (
            _classes(self.design.columns[self.design.response.column], lessons.classes, source, event)
            if lessons.classes
            else ()
        )
        return replace(self.design, variables=variables, classes=classes)


def _classes(column: Column, levels: dict[str, Place], source: Source, event: str | None) -> tuple[str, str]:
    """The other class, then the event: by default the later in a declared order, or else in the alphabet."""
    target = column.name
    names = list(levels)
    check_spellings(column, arrays.from_texts(names))
    if len(names) > 2:
        third = names[2] if column.kind == "number" else quoted(names[2])
        raise DataError(
            f"{source.where(levels[names[2]])}: column {quoted(target)} holds {quoted(names[2])}, a third class after "
            f"{listed(map(quoted, names[:2]))}. Keep two with --where, or model one against the rest with a formula "
            f"that begins I({target} == {third}) ~"
        )
    if len(names) < 2:
        raise DataError(
            f"{source.where(levels[names[0]])}: column {quoted(target)} holds {quoted(names[0])} here and in every "
            "other used row. It takes both classes to fit."
        )
    if event is None:
        declared = source.declarations().get(target, Declaration())
        order = list(map(column.level, declared.levels)) if declared.ordered else []
        if set(names) <= set(order):
            chosen = max(names, key=order.index)
        else:
            chosen = max(names, key=lambda name: (name.lower() == "true", name.casefold(), name))
    elif found := matches(level_meant(event, names) or event, names):
        chosen = found[0]
    else:
        raise DataError(f"--event: {quoted(target)} has no level {quoted(event)}. {suggestion(event, names)}")
    return next(name for name in names if name != chosen), chosen


class Folds(Protocol):
    def of(self, selection: Selection) -> Levels:
        """The fold of each used row."""


@dataclass(frozen=True)
class ColumnFolds:
    column: str

    def of(self, selection: Selection) -> Levels:
        return selection.columns.levels[self.column].take(selection.rows)


@dataclass(frozen=True)
class RandomFolds:
    """Deals a group's rows like cards: each round of `count` rows goes to the folds in a fresh random order.

    A row's fold depends only on the seed and on its number in its group, and so not on files or chunks.
    """

    count: int
    seed: int
    rows_before: RowCounts

    @classmethod
    def dealt(cls, count: int, seed: int, rows: RowCounts) -> "RandomFolds":
        """`rows` counts the used rows in each chunk."""
        totals: dict[str, int] = {}
        before = {}
        for key in sorted(rows):
            before[key] = {label: totals.get(label, 0) for label in rows[key]}
            totals |= {label: before[key][label] + more for label, more in rows[key].items()}
        return cls(count, seed, before)

    def of(self, selection: Selection) -> Levels:
        rounds, seats = np.divmod(self._numbers(selection), self.count)
        played, round_of_row = np.unique(rounds, return_inverse=True)
        orders = scrambled(played[:, None] * self.count + np.arange(self.count), self.seed).argsort(axis=1)
        return Levels.of(orders[round_of_row, seats], [f"{fold + 1:05}" for fold in range(self.count)])

    def _numbers(self, selection: Selection) -> Integers:
        """Each used row's number in its group, counted over the whole table."""
        groups = selection.groups.codes[selection.rows]
        order = stable_order(groups)
        starts = starts_of(groups[order])
        before = self.rows_before[selection.key]
        firsts = np.array([before[selection.groups.names[code]] for code in groups[order][starts].tolist()], int)
        numbers = np.empty(len(groups), int)
        numbers[order] = np.arange(len(groups)) + np.repeat(firsts - starts, np.diff(starts, append=len(groups)))
        return numbers


def shifted(design: Design, source: Source, where: Condition | None) -> Design:
    """Shift each polynomial by a median of its first rows, where that leaves the model the same."""
    variables = _shiftable(design) if design.spans_constant or design.factors else []
    if not variables or design.instruments:
        return design
    numbers = typical(source, {design.columns[name] for each in variables for name in each.numbers}, where)
    shifts = {}
    for variable in variables:
        values = evaluate(variable.expression, numbers, {})
        values = np.sort(values[np.isfinite(values)])
        shifts[variable] = float(values[len(values) // 2]) if len(values) else 0.0
    return replace(design, variables=[_with_shift(each, shifts.get(each, 0.0)) for each in design.variables])


def unshifted(design: Design) -> Design:
    return replace(design, variables=[_with_shift(each, 0.0) for each in design.variables])


def _with_shift(variable: Variable, shift: float) -> Variable:
    if not isinstance(variable.encoding, Polynomial) or variable.shift == shift:
        return variable
    return replace(variable, encoding=replace(variable.encoding, shift=shift))


def _shiftable(design: Design) -> list[Variable]:
    """Variables whose expression has each power from 1 up exactly once, and is in no product with another such."""
    powers: dict[Expression, Counter[int]] = {}
    for variable in design.variables:
        if isinstance(variable.encoding, Polynomial) and not variable.texts:
            powers.setdefault(variable.expression, Counter()).update(variable.encoding.powers)
    complete = {expression for expression, seen in powers.items() if 1 < len(seen) == seen.total() == max(seen)}

    def is_complete(variable: Variable) -> bool:
        return isinstance(variable.encoding, Polynomial) and variable.expression in complete

    crossed: set[Expression] = set()
    for effect in design.effects:
        polynomials = [each.expression for place in effect if is_complete(each := design.variables[place])]
        if len(polynomials) > 1:
            crossed.update(polynomials)
    return [each for each in design.variables if is_complete(each) and each.expression not in crossed]


def scrambled(counters: Integers, seed: int) -> Integers:
    """The outputs of the SplitMix64 generator at these positions."""
    state = counters.astype(np.uint64) * _GOLDEN + np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, multiplier in _MIXERS:
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(multiplier)
    result: Integers = state ^ (state >> np.uint64(31))
    return result
