"""Columns that --let derives from others. They are computed only on the rows that conditions keep."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linfit import limits
from linfit.design.binding import Binder, check_functions, names_in
from linfit.design.columns import Columns
from linfit.design.expression import Expression, columns_in, evaluate
from linfit.design.lookup import find_column
from linfit.design.syntax import Name, Node, Phrase, parse
from linfit.design.variable import Variable, written_number
from linfit.errors import DataError, UsageError, quoted
from linfit.numerics.linalg import Floats
from linfit.options.flag import as_list
from linfit.reading.column import matches, tidy
from linfit.reading.sample import sample_columns
from linfit.reading.source import Source
from linfit.reading.table import Table
from linfit.reading.values import Column, Computed, levels_of, levels_of_numbers, numbers_of


@dataclass(frozen=True)
class Derived(Computed):
    expression: Expression = ()

    def numbers(self, table: Table, strict: bool) -> Floats:
        """Missing wherever an input is."""
        kinds = {each.name: each for each in self.inputs}
        columns = Columns(
            table.lines,
            {name: numbers_of(table, kinds[name], strict) for name in dict.fromkeys(columns_in(self.expression))},
            {name: levels_of(table, kinds[name]) for name in columns_in(self.expression, "level")},
        )
        complete = ~np.logical_or.reduce([np.zeros(len(columns), bool), *columns.absent(refuse=False).values()])
        variable = Variable(self.name, self.expression)
        return np.where(complete, columns.compute(variable, complete & strict), np.nan)


def definitions(given: object) -> list[tuple[str, Phrase, Node]]:
    """Each name, with its arithmetic."""
    found = []
    for text in map(str, as_list(given)):
        name, sign, arithmetic = text.partition("=")
        if not (sign and name.strip(" `")) or arithmetic.startswith("=") or name.endswith(("<", ">", "!")):
            raise UsageError(f"--let takes a name, = and arithmetic, as in 'ratio=debt/income', not {quoted(text)}.")
        phrase = Phrase(arithmetic.strip(), "--let")
        check_functions(phrase, node := parse(phrase))
        found.append((tidy(name.strip(" `")), phrase, node))
    return found


def define(source: Source, given: object, categorical: Sequence[str]) -> None:
    """Give the source its derived columns. Each may use those before it."""
    source.computed = {}
    for name, phrase, node in definitions(given):
        if taken := matches(name, source.names):
            raise DataError(f"--let {name}: there is a column {quoted(taken[0])} already. Choose another name.")
        spellings = {each.name: find_column(source, phrase, each) for each in names_in(node)}
        samples, _ = sample_columns(source, spellings.values(), set(spellings.values()))
        kinds = {written: samples[own].column(source) for written, own in spellings.items()}
        levels = [own for own in spellings.values() if matches(own, categorical)]
        binder = Binder(phrase, partial(_kind, kinds), categorical=levels, mention=source.mention)
        variable = written_number(binder, node)
        inputs = {each.name: each for each in kinds.values()}
        if text := next((each for each in variable.numbers if inputs[each].kind == "text"), None):
            raise DataError(
                f"--let {name}: column {quoted(text)} holds text such as {quoted(samples[text].example, 60)}, but "
                "arithmetic needs numbers. To make 0 and 1 of it, compare it with a level in quotes."
            )
        column = Derived(name, "number", as_is=True, inputs=tuple(inputs.values()), expression=variable.expression)
        if _depth(column) > limits.DERIVED_DEPTH:
            raise UsageError(f"--let {name} ends a chain of more than {limits.DERIVED_DEPTH} derived columns.")
        source.computed[name] = column


def _kind(kinds: Mapping[str, Column], name: Name) -> Column:
    return kinds[name.name]


def _depth(column: Column) -> int:
    return 1 + max(map(_depth, column.inputs)) if isinstance(column, Derived) else 0


def inputs_of(names: Iterable[str], columns: Mapping[str, Column], kind: str | None = None) -> list[str]:
    """All that these columns are derived from, near or far. With a `kind`, as for `columns_in`."""
    found: dict[str, None] = {}
    for column in map(columns.get, names):
        if isinstance(column, Derived):
            own = [each.name for each in column.inputs]
            found |= dict.fromkeys(
                [*inputs_of(own, columns, kind), *(columns_in(column.expression, kind) if kind else own)]
            )
    return list(found)


def derived_again(followers: Iterable[Derived], columns: Columns) -> Columns:
    """With these columns computed, in order, from what the others now hold."""
    numbers, levels = dict(columns.numbers), dict(columns.levels)
    for column in followers:
        numbers[column.name] = evaluate(column.expression, numbers, levels)
        levels[column.name] = levels_of_numbers(numbers[column.name])
    return Columns(columns.lines, numbers, levels)


def rebound(columns: Mapping[str, Column]) -> dict[str, Column]:
    """With each derived column reading its inputs as these describe them. Raises ValueError if they go in a circle."""

    def bound(name: str, depth: int) -> Column:
        column = columns[name]
        if not isinstance(column, Derived):
            return column
        if depth >= limits.DERIVED_DEPTH:
            raise ValueError("derived columns are nested too deeply")
        names = dict.fromkeys([*columns_in(column.expression), *columns_in(column.expression, "level")])
        return replace(column, inputs=tuple(bound(each, depth + 1) for each in names))

    return {name: bound(name, 0) for name in columns}
