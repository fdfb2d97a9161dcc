"""Conditions that choose rows, applied before the other columns are decoded."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from linfit.design.binding import Binder, check_functions, names_in
from linfit.design.column_checks import check_not_dates
from linfit.design.derived import Derived, inputs_of
from linfit.design.expression import Expression, columns_in, evaluate, ordered_texts
from linfit.design.lookup import find_column
from linfit.design.syntax import Phrase, parse
from linfit.errors import DataError
from linfit.numerics.linalg import Mask
from linfit.reading.doubtful_levels import check_markers
from linfit.reading.sample import sample_columns
from linfit.reading.source import Source
from linfit.reading.table import Table
from linfit.reading.values import Column, levels_of, numbers_of, stored


@dataclass(frozen=True)
class Condition:
    """It holds in a row only if that is certain, whatever the row's missing values are."""

    expression: Expression
    kinds: Mapping[str, Column]
    markers: Mapping[str, Collection[str]]  # by column: texts that could be either missing values or levels

    @classmethod
    def read(cls, flag: str, texts: Sequence[str], source: Source, categorical: Collection[str]) -> "Condition | None":
        """All of the texts must hold. None if there are none."""
        if not texts:
            return None
        trees = [(phrase, parse(phrase)) for phrase in (Phrase(text, flag) for text in texts)]
        for phrase, tree in trees:
            check_functions(phrase, tree)
        names = {name.name: find_column(source, phrase, name) for phrase, tree in trees for name in names_in(tree)}
        if not names:
            raise trees[0][0].fault("it holds no column")
        samples, _ = sample_columns(source, names.values(), set(names.values()))
        kinds = {name: sample.column(source) for name, sample in samples.items()}
        binder = partial(Binder, categorical=categorical, mention=source.mention)
        parts = [binder(phrase, lambda name: kinds[names[name.name]]).condition(tree) for phrase, tree in trees]
        expression = parts[0] if len(parts) == 1 else ("and", *parts)
        markers = {}
        for name in columns_in(expression, "level"):
            kinds[name], markers[name] = samples[name].as_levels(samples[name].column(source), source)
        for name in ordered_texts(expression):
            check_not_dates(source, samples[name], "levels")
        return cls(expression, kinds, markers)

    @staticmethod
    def mentioned(flag: str, texts: Sequence[str]) -> list[str]:
        """The names in these conditions."""
        return [name.name for text in texts for name in names_in(parse(Phrase(text, flag)))]

    def within(self, other: "Condition | None") -> "Condition":
        """That the other holds as well."""
        if other is None:
            return self
        both = ("and", other.expression, self.expression)
        return Condition(both, {**other.kinds, **self.kinds}, {**other.markers, **self.markers})

    @property
    def columns(self) -> list[str]:
        return [each.name for each in stored(self.kinds.values())]

    @cached_property
    def numbers(self) -> list[str]:
        return self._read("column")

    @cached_property
    def texts(self) -> list[str]:
        return self._read("level")

    def _read(self, kind: str) -> list[str]:
        return list(dict.fromkeys([*columns_in(self.expression, kind), *inputs_of(self.kinds, self.kinds, kind)]))

    def holds(self, table: Table) -> Mask:
        """A cell that cannot be read is a fault, unless its row fails whatever the cell may hold."""
        numbers = {name: numbers_of(table, self.kinds[name], strict=False) for name in self.numbers}
        levels = {name: levels_of(table, self.kinds[name]) for name in self.texts}
        truth = evaluate(self.expression, numbers, levels)
        for name, values in numbers.items():
            doubtful = np.flatnonzero(np.isnan(values) & (truth != 0))
            if len(doubtful) and not isinstance(self.kinds[name], Derived):
                column = replace(table, columns={name: table.columns[name]}, records=None, cells=[])
                numbers_of(column.take(doubtful), self.kinds[name])
        result: Mask = truth == 1
        for name, markers in self.markers.items():
            check_markers(name, levels[name], table.lines, np.flatnonzero(result), markers)
        return result

    def apply(self, table: Table) -> Table:
        return kept_rows(table, self.holds(table))


def kept_rows(table: Table, kept: Mask) -> Table:
    return table if kept.all() else table.take(np.flatnonzero(kept))


def no_row_meets(flag: str, source: Source) -> DataError:
    return DataError(f"no row of {source.name} meets {flag}. Check its values and their spelling.")
