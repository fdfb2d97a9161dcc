"""One chunk's columns, decoded into numbers and levels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from linfit.design.encodings import NumericEncoding
from linfit.design.expression import evaluate
from linfit.design.variable import Variable
from linfit.errors import quoted
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.reading.table import RowFault, Table
from linfit.reading.values import Column, Levels, levels_of, numbers_of


@dataclass(frozen=True, eq=False)
class Columns:
    """A missing number is NaN, and a missing level has the code −1."""

    lines: Integers
    numbers: Mapping[str, Floats]
    levels: Mapping[str, Levels]

    @classmethod
    def decode(
        cls, table: Table, kinds: Mapping[str, Column], numbers: Iterable[str], texts: Iterable[str]
    ) -> "Columns":
        """Of several faults, the one on the earliest line is raised."""
        found = {}
        faults = []
        for name in numbers:
            try:
                found[name] = numbers_of(table, kinds[name])
            except RowFault as fault:
                faults.append(fault)
        if faults:
            raise min(faults, key=lambda fault: fault.line)
        return cls(table.lines, found, {name: levels_of(table, kinds[name]) for name in texts})

    def __len__(self) -> int:
        return len(self.lines)

    def absent(self, refuse: bool) -> dict[str, Mask]:
        """The missing cells of each column that has any."""
        masks = {name: np.isnan(values) for name, values in self.numbers.items()}
        masks |= {name: (levels.codes < 0) | masks.get(name, False) for name, levels in self.levels.items()}
        masks = {name: mask for name, mask in masks.items() if mask.any()}
        if masks and refuse:
            name = min(masks, key=lambda each: masks[each].argmax())
            message = f"column {quoted(name)} has no value. Fill it in, or drop --missing error."
            raise RowFault(self.lines[masks[name].argmax()], message)
        return masks

    def take(self, rows: Integers | slice) -> "Columns":
        numbers = {name: values[rows] for name, values in self.numbers.items()}
        levels = {name: each.take(rows) for name, each in self.levels.items()}
        return Columns(self.lines[rows], numbers, levels)

    def values(self, variable: Variable) -> Floats:
        """A variable's expression; NaN where it is missing or undefined."""
        return evaluate(variable.expression, self.numbers, self.levels)

    def compute(self, variable: Variable, among: Mask | bool = True) -> Floats:
        """A variable's expression; a fault where it is undefined, among these rows."""
        values = self.values(variable)
        if variable.is_plain_column:
            return values
        encoding = variable.encoding
        assert isinstance(encoding, NumericEncoding)
        bad = np.flatnonzero(~(np.abs(values) <= encoding.largest_value) & among)
        if len(bad):
            row = bad[self.lines[bad].argmin()]
            held = [f"column {quoted(name)} holds {self.numbers[name][row]:g}" for name in variable.numbers]
            held += [f"column {quoted(name)} holds {quoted(self._level(name, row))}" for name in variable.texts]
            flaw = "undefined" if np.isnan(values[row]) else "too large"
            raise RowFault(
                self.lines[row],
                f"{variable.label(encoding.parts[-1])} is {flaw} where {' and '.join(dict.fromkeys(held))}. "
                "Remove the row, leave out all such rows with --where, or change the term.",
            )
        return values

    def _level(self, name: str, row: int) -> str:
        return self.levels[name].names[int(self.levels[name].codes[row])]


def factors_of(levels: Mapping[str, Levels], factors: Iterable[Iterable[str]]) -> list[list[Levels]]:
    """The columns of each factor, which has several if it is a product."""
    return [[levels[name] for name in factor] for factor in factors]
