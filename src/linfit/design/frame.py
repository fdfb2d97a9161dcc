"""One chunk's decoded columns, and the terms computed from them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from linfit import limits
from linfit.design.design import Design, Effect, Term, Variable
from linfit.design.expression import columns_in, evaluate
from linfit.errors import quoted
from linfit.numerics import twofold
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.numerics.twofold import Pair
from linfit.reading.table import RowFault, Table
from linfit.reading.values import Levels

_BLOCK_CELLS = 1 << 21

Rows = slice | Integers
Powers = tuple[tuple[int, int], ...]


class Layout:
    """Terms, arranged so that all those that differ only in their levels are filled in one step."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.width = len(terms)
        self.strands: dict[tuple[Powers, Effect], dict[tuple[str, ...], int]] = {}
        for column, term in enumerate(terms):
            powers = tuple((place, part) for place, part in term if isinstance(part, int))
            levels = {place: part for place, part in term if isinstance(part, str)}
            self.strands.setdefault((powers, tuple(levels)), {})[tuple(levels.values())] = column

    def blocks(self, start: int, stop: int) -> Iterator[slice]:
        """Runs of rows whose matrix stays small."""
        height = max(_BLOCK_CELLS // (self.width + 1), 2 * self.width)
        return (slice(first, min(first + height, stop)) for first in range(start, stop, height))


@dataclass
class Frame:
    design: Design
    lines: Integers
    numbers: dict[str, Floats]
    levels: dict[str, Levels]
    _values: dict[int, Floats] = field(default_factory=dict)
    _combinations: dict[Effect, tuple[Integers, list[tuple[str, ...]]]] = field(default_factory=dict)

    @classmethod
    def decode(cls, design: Design, table: Table, numbers: Iterable[str], texts: Iterable[str]) -> "Frame":
        decoder, columns = design.decoder, design.columns
        found, faults = {}, []
        for name in numbers:
            try:
                found[name] = decoder.numbers(table, columns[name])
            except RowFault as fault:
                faults.append(fault)
        if faults:
            raise min(faults, key=lambda fault: fault.line)
        return cls(design, table.lines, found, {name: decoder.levels(table, columns[name]) for name in texts})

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

    def take(self, rows: Integers) -> "Frame":
        levels = {name: each.take(rows) for name, each in self.levels.items()}
        return Frame(self.design, self.lines[rows], {n: v[rows] for n, v in self.numbers.items()}, levels)

    def compute(self, variable: Variable) -> Floats:
        """A variable's expression; a fault where it is undefined."""
        values = evaluate(variable.expression, self.numbers)
        if variable.expression[0] != "column" or variable.powers != (1,):
            bad = ~(np.abs(values) <= limits.MAGNITUDE ** (1 / max(variable.powers)))
            if bad.any():
                row = int(np.flatnonzero(bad)[self.lines[bad].argmin()])
                names = dict.fromkeys(columns_in(variable.expression))
                held = " and ".join(f"column {quoted(name)} holds {self.numbers[name][row]:g}" for name in names)
                flaw = "undefined" if np.isnan(values[row]) else "too large"
                label = variable.label(max(variable.powers))
                raise RowFault(self.lines[row], f"{label} is {flaw} where {held}. Remove the row, or change the term.")
        return values

    def combinations(self, factors: Effect) -> tuple[Integers, list[tuple[str, ...]]]:
        """Which combination of these factors' levels each row has, and the combinations."""
        if factors not in self._combinations:
            columns = [self.levels[self.design.variables[place].column] for place in factors]
            codes, firsts = np.zeros(len(self.lines), np.int64), np.zeros(0, np.int64)
            for each in columns:
                _, firsts, codes = np.unique(codes * len(each.names) + each.codes, True, True)
            names = [[each.names[code] for code in each.codes[firsts].tolist()] for each in columns]
            self._combinations[factors] = (codes, list(zip(*names, strict=True)))
        return self._combinations[factors]

    def matrix(self, layout: Layout, rows: Rows, spare: int = 0) -> Floats:
        """The terms on these rows, with `spare` more columns for the caller."""
        matrix = np.zeros((len(self.lines[rows]), layout.width + spare), order="F")
        for (powers, factors), columns in layout.strands.items():
            self._fill(matrix, self._product(powers, rows), factors, columns, rows)
        return matrix

    def exact_matrix(self, layout: Layout, rows: Rows) -> Pair:
        """The terms, with the rounding errors of their shifts, powers and products."""
        count = len(self.lines[rows])
        pair = Pair(np.zeros((count, layout.width)), np.zeros((count, layout.width)))
        for (powers, factors), columns in layout.strands.items():
            value = Pair.of(np.ones(count))
            for number, place in enumerate(place for place, power in powers for _ in range(power)):
                base = twofold.exact_sum(self._value(place)[rows], -self.design.variables[place].shift)
                value = twofold.multiply(value, base) if number else base
            for matrix, part in zip(pair, value, strict=True):
                self._fill(matrix, part, factors, columns, rows)
        return pair

    def times(self, layout: Layout, rows: Rows, slopes: Floats, centre: Floats) -> Floats:
        """(X − centre)·slopes, without forming X."""
        total = np.zeros(len(self.lines[rows]))
        for (powers, factors), columns in layout.strands.items():
            values, mine = self._product(powers, rows), list(columns.values())
            if factors:
                total += (
                    values * np.append(slopes, 0)[self._columns(factors, columns, rows)] - centre[mine] @ slopes[mine]
                )
            else:
                total += (values - centre[mine[0]]) * slopes[mine[0]]
        return total

    def _value(self, place: int) -> Floats:
        if place not in self._values:
            self._values[place] = self.compute(self.design.variables[place])
        return self._values[place]

    def _product(self, powers: Powers, rows: Rows) -> Floats:
        total = None
        for place, power in powers:
            values, shift = self._value(place)[rows], self.design.variables[place].shift
            values = (values - shift) ** power if shift or power > 1 else values
            total = values if total is None else total * values
            if len(powers) > 1 and (huge := np.abs(total) > limits.MAGNITUDE).any():
                raise RowFault(self.lines[rows][huge.argmax()], "a product of columns is too large. Rescale them.")
        return np.ones(len(self.lines[rows])) if total is None else total

    def _columns(self, factors: Effect, columns: dict[tuple[str, ...], int], rows: Rows) -> Integers:
        """The column in which each row is not zero, or −1."""
        codes, names = self.combinations(factors)
        found: Integers = np.array([columns.get(name, -1) for name in names])[codes[rows]]
        return found

    def _fill(
        self, matrix: Floats, values: Floats, factors: Effect, columns: dict[tuple[str, ...], int], rows: Rows
    ) -> None:
        if factors:
            where = self._columns(factors, columns, rows)
            hit = np.flatnonzero(where >= 0)
            matrix[hit, where[hit]] = values[hit]
        else:
            matrix[:, columns[()]] = values
