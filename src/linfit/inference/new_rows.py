"""Read new rows as a model read its own, however their file spells dates, numbers and levels."""

from collections.abc import Set
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linfit.design.derived import Derived, inputs_of, rebound
from linfit.design.design import Design
from linfit.errors import DataError, UsageError, pasteable, quoted
from linfit.inference.predictor import FittedModel
from linfit.reading import dates
from linfit.reading.column import PERCENT, Column, matches, meaning, numbers_among
from linfit.reading.sample import ColumnSample, sample_if_any
from linfit.reading.source import POINT, Source
from linfit.reading.values import Levels


def adapted(model: FittedModel, source: Source, numbers: list[str]) -> Design:
    """The model's kinds and markers, with this source's options, and its spelling of the `numbers` to be read."""
    design = model.design
    columns = dict(design.columns)
    for name in (columns.keys() & source.columns) - source.computed.keys():
        column, stated = columns[name], source.stated(name)
        columns[name] = replace(
            column,
            na=column.na + stated.na,
            not_na=column.not_na + stated.not_na,
            ignore_case=column.ignore_case or stated.ignore_case,
            as_is=column.as_is or stated.as_is or source.name == POINT,
        )
    if source.reading.date_format and all(each.kind != "date" for each in columns.values()):
        raise UsageError("--date-format does not apply, because the model has no dates.")
    read = numbers + [name for name in design.response.numbers if name in source.names]
    read += inputs_of([*read, *design.predictor_texts], columns, "column")
    read = [name for name in dict.fromkeys(read) if name not in source.computed]
    if idle := sorted(source.loose_columns().difference(read)):
        raise UsageError(f"--loose-numbers names {quoted(idle[0])}, which the model does not use as numbers.")
    for name, sample in sample_if_any(source, read, ())[0].items():
        adapt = _adapted_dates if columns[name].kind == "date" else _adapted_numbers
        columns[name] = adapt(columns[name], sample, source)
        if sample.codes_advice:
            source.remedies[name] = sample.codes_advice
        if design.columns[name].unit == PERCENT != columns[name].unit and name in design.numeric_features:
            _check_shares(model, sample, source)
    columns = rebound(columns)
    source.computed = {name: columns[name] for name in source.computed}
    return replace(design, columns=columns)


def derivable(design: Design, source: Source) -> Design:
    """Derived columns are derived again, unless the source has one of their name and lacks their inputs."""

    def has(column: Column) -> bool:
        return bool(matches(column.name, source.columns))

    def can_derive(column: Column) -> bool:
        return isinstance(column, Derived) and all(has(each) or can_derive(each) for each in column.inputs)

    given = {
        name
        for name, each in design.columns.items()
        if isinstance(each, Derived) and has(each) and not can_derive(each)
    }
    columns = rebound(
        {name: Column(name, "number") if name in given else each for name, each in design.columns.items()}
    )
    source.computed = {name: each for name, each in columns.items() if can_derive(each)}
    return replace(design, columns=columns)


def _check_shares(model: FittedModel, sample: ColumnSample, source: Source) -> None:
    """Plain numbers in a column that the model knows as percentages: 5 may be 5%, or 500%."""
    place = model.design.numeric_features.index(sample.name)
    known = max(max(each.greatest[place], -each.least[place]) for each in model.predictors.values())
    largest = max(numbers_among(set(sample.values).difference(sample.stated.na)), key=abs, default=0)
    if abs(largest) > max(1, 2 * known) and not sample.stated.as_is:
        raise DataError(
            f"{source.name}: column {quoted(sample.name)} holds {largest:g}, but the model was fitted on percentages. "
            f"Write {largest:g}% or {largest / 100:g}, or pass {pasteable('--as-is', sample.name)} "
            f"if it means {100 * largest:g}%."
        )


def _adapted_dates(column: Column, sample: ColumnSample, source: Source) -> Column:
    if source.reading.date_format:
        return replace(column, date_format=source.reading.date_format)
    if not sample.formats or column.date_format in sample.formats or sample.formats[0] in (dates.ISO, dates.CLOCK):
        return column
    return sample.column(source)


def _adapted_numbers(column: Column, sample: ColumnSample, source: Source) -> Column:
    """Plain numbers suit any model. Another unit than the model's does not, and is refused at its line."""
    if sample.empty:
        return column
    if sample.declared.numeric:
        return replace(column, unit=None, brackets=False, group_mark=None, decimal_mark=None, loose=False)
    if source.name == POINT and not source.reading.decimal_mark:  # it has been written plainly
        column = replace(column, group_mark=None, decimal_mark=None)
    if column.decimal_mark and not (source.reading.decimal_mark or source.parts[0].decimals.shown):
        sample.decimal = column.decimal_mark
    elif source.doubtful_number(sample.name):
        return sample.column(source)
    found = sample.with_format(replace(column, loose=column.loose or sample.loose), source)
    if column.unit == PERCENT:
        return found if found.unit is None else replace(found, unit=PERCENT)
    if column.unit is None and found.unit != PERCENT:
        return found
    return replace(found, unit=column.unit)


@dataclass(frozen=True)
class LevelSpelling:
    """Gives one column's levels the model's spelling, where only one of the model's levels can be meant."""

    known: Set[str]
    ignore_case: bool

    def respelled(self, levels: Levels) -> Levels:
        if all(name in self.known for name in levels.names):
            return levels
        names = [name if name in self.known else self._known_as(name) for name in levels.names]
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        codes = np.array([*(places[name] for name in names), -1], np.int32)[levels.codes]
        return Levels.of(codes, list(places))

    def _known_as(self, name: str) -> str:
        return self._by_meaning.get(self._meaning(name)) or name

    @cached_property
    def _by_meaning(self) -> dict[str, str | None]:
        """None where the model tells several spellings apart."""
        found: dict[str, str | None] = {}
        for level in self.known:
            meant = self._meaning(level)
            found[meant] = None if meant in found else level
        return found

    def _meaning(self, level: str) -> str:
        return meaning(level.casefold() if self.ignore_case else level)
