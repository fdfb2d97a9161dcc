"""Read new rows as a model read its own, however their file spells dates, numbers and levels."""

import re
from collections.abc import Iterator, Set
from dataclasses import replace
from decimal import Decimal
from functools import cached_property

import numpy as np

from linfit.design.design import Design
from linfit.errors import UsageError, listed, quoted
from linfit.frozen import frozen
from linfit.notes import Note, note, warning
from linfit.reading import dates
from linfit.reading.column import PERCENT, Column
from linfit.reading.sample import ColumnSample, sample_if_any
from linfit.reading.source import POINT, Source
from linfit.reading.values import Decoder, Levels

_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,39})(\.\d{1,40})?(e[-+]\d{1,3})?", re.ASCII)  # as programs write numbers


def adapted(design: Design, source: Source, numbers: list[str]) -> Design:
    """The model's kinds and markers, with this source's spelling of the numeric columns that will be read."""
    columns = dict(design.columns)
    if source.reading.date_format and all(columns[name].kind != "date" for name in numbers):
        raise UsageError("--date-format does not apply, because the model has no dates.")
    targets = [name for name in design.response.numbers if name in source.columns]
    read = list(dict.fromkeys(numbers + targets))
    if idle := sorted(source.loose_columns().difference(read)):
        raise UsageError(f"--loose-numbers names {quoted(idle[0])}, which the model does not use as numbers.")
    for name, sample in sample_if_any(source, read, ())[0].items():
        adapt = _adapted_dates if columns[name].kind == "date" else _adapted_numbers
        columns[name] = adapt(columns[name], sample, source)
    own = Decoder.of(source.reading)
    decoder = Decoder(design.decoder.na + own.na, design.decoder.not_na + own.not_na, own.thousands)
    return replace(design, columns=columns, decoder=decoder)


def reading_notes(design: Design, source: Source) -> Iterator[Note]:
    """`design` is the model's own."""
    mark = design.decoder.thousands
    if mark in (".", ",") and source.reading.decimal_mark is None and source.name != POINT:
        yield warning(f"the model was fitted with --thousands '{mark}'. If this file groups digits too, repeat it.")
    if shares := [quoted(name) for name in design.predictor_numbers if design.columns[name].unit == PERCENT]:
        yield note(f"the model was fitted on percentages in {listed(shares)}: write 5% or 0.05, and not 5.")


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
    found = sample.with_format(replace(column, loose=column.loose or sample.loose), source)
    if column.unit == PERCENT:
        return found if found.unit is None else replace(found, unit=PERCENT)
    if column.unit is None and found.unit != PERCENT:
        return found
    return replace(found, unit=column.unit)


@frozen
class LevelSpelling:
    """Gives one column's levels the model's spelling, where only one of the model's levels can be meant.

    TRUE is True, and 2.0 is 2. A code such as 02 is only itself.
    """

    known: Set[str]

    @classmethod
    def of(cls, known: Set[str]) -> "LevelSpelling":
        return cls(known)

    def respelled(self, levels: Levels) -> Levels:
        if all(name in self.known for name in levels.names):
            return levels
        names = [name if name in self.known else self._known_as(name) for name in levels.names]
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        codes = np.array([*(places[name] for name in names), -1], np.int32)[levels.codes]
        return replace(Levels.of(codes, list(places)), marked=levels.marked)

    def _known_as(self, name: str) -> str:
        meaning = _meaning(name)
        return name if meaning is None else self._by_meaning.get(meaning) or name

    @cached_property
    def _by_meaning(self) -> dict[str, str | None]:
        """None where the model tells several spellings apart."""
        found: dict[str, str | None] = {}
        for level in self.known:
            if (meaning := _meaning(level)) is not None:
                found[meaning] = None if meaning in found else level
        return found


def _meaning(level: str) -> str | None:
    """One spelling for all those of a number or a truth value. None for other text."""
    if level.isdigit():
        return level
    if _NUMERAL.fullmatch(level):
        plain = f"{Decimal(level):f}"
        return plain.rstrip("0").removesuffix(".") if "." in plain else plain
    return level.lower() if level.lower() in ("true", "false") else None
