"""The model matrix: a design's terms, computed on one chunk's columns."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from linfit import limits
from linfit.design.columns import Columns
from linfit.design.design import Design, Effect, Term
from linfit.design.encodings import NumericEncoding
from linfit.design.expression import slope
from linfit.numerics import twofold
from linfit.numerics.linalg import Floats, Integers
from linfit.numerics.twofold import Pair
from linfit.reading.table import RowFault

_BLOCK_CELLS = 1 << 21

Rows = slice | Integers


class Family(NamedTuple):
    """Terms that differ only in their levels. A row is zero in all of them but one."""

    numeric: tuple[tuple[int, int], ...]  # each numeric variable, with its part
    factors: Effect


class Layout:
    """Terms, arranged so that each family is filled in one step."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.width = len(terms)
        self.families: dict[Family, dict[tuple[str, ...], int]] = {}  # the column of each combination of levels
        for column, term in enumerate(terms):
            numeric = tuple((place, part) for place, part in term if isinstance(part, int))
            levels = {place: part for place, part in term if isinstance(part, str)}
            self.families.setdefault(Family(numeric, tuple(levels)), {})[tuple(levels.values())] = column

    def blocks(self, start: int, stop: int) -> Iterator[slice]:
        """Runs of rows whose matrix stays small."""
        height = max(_BLOCK_CELLS // (self.width + 1), 2 * self.width)
        return (slice(first, min(first + height, stop)) for first in range(start, stop, height))


class ModelFrame:
    """Complete rows, on which each variable is computed once, when it is first needed."""

    def __init__(self, design: Design, columns: Columns) -> None:
        self.design = design
        self.columns = columns
        self._values: dict[int, Floats] = {}
        self._combinations: dict[Effect, tuple[Integers, list[tuple[str, ...]]]] = {}

    def target(self) -> Floats:
        """The response, less any offset that is subtracted. A categorical one is 1, 0, or NaN for a third class."""
        design = self.design
        if design.subtracts_offset and design.offset is not None:
            return self.columns.compute(design.response) - self.columns.compute(design.offset)
        if not design.classes:
            return self.columns.compute(design.response)
        levels = self.columns.levels[design.response.column]
        values = [design.classes.index(name) if name in design.classes else np.nan for name in levels.names]
        result: Floats = np.array([*values, np.nan])[levels.codes]
        return result

    def offset(self) -> Floats | None:
        return None if self.design.offset is None else self.columns.compute(self.design.offset)

    def frequencies(self) -> Floats | None:
        return None if self.design.frequency is None else self.columns.compute(self.design.frequency)

    def combinations(self, factors: Effect) -> tuple[Integers, list[tuple[str, ...]]]:
        """Which combination of these factors' levels each row has, and the combinations."""
        if factors not in self._combinations:
            columns = [self.columns.levels[self.design.variables[place].column] for place in factors]
            codes = np.zeros(len(self.columns), np.int64)
            for each in columns:
                _, firsts, codes = np.unique(codes * len(each.dictionary) + each.codes, True, True)
            names = [[each.names[code] for code in each.codes[firsts].tolist()] for each in columns]
            self._combinations[factors] = (codes, list(zip(*names, strict=True)))
        return self._combinations[factors]

    def matrix(self, layout: Layout, rows: Rows, spare: int = 0) -> Floats:
        """The terms on these rows, with `spare` more columns for the caller."""
        matrix = np.zeros((self._count(rows), layout.width + spare), order="F")
        for family, columns in layout.families.items():
            self._fill(matrix, self._product(family, rows), family, columns, rows)
        return matrix

    def slopes(self, layout: Layout, moves: Mapping[str, Any]) -> Floats:
        """The derivatives of the terms on all rows, given those of some columns."""
        columns, rows = self.columns, slice(None)
        matrix = np.zeros((len(columns), layout.width), order="F")
        for family, places in layout.families.items():
            total = np.zeros(len(columns))
            for place, part in family.numeric:
                inner = slope(self.design.variables[place].expression, columns.numbers, columns.levels, moves)
                if np.any(inner):
                    others = family._replace(numeric=tuple(each for each in family.numeric if each[0] != place))
                    total += inner * self._encoding(place).slope(self._value(place), part) * self._product(others, rows)
            self._fill(matrix, total, family, places, rows)
        return matrix

    def exact_matrix(self, layout: Layout, rows: Rows) -> Pair:
        """The terms, with the rounding errors of their shifts, powers and products."""
        shape = (self._count(rows), layout.width)
        pair = Pair(np.zeros(shape), np.zeros(shape))
        for family, columns in layout.families.items():
            factors = [
                self._encoding(place).exact_column(self._value(place)[rows], part) for place, part in family.numeric
            ]
            value = reduce(twofold.multiply, factors) if factors else Pair.of(np.ones(shape[0]))
            for matrix, half in zip(pair, value, strict=True):
                self._fill(matrix, half, family, columns, rows)
        return pair

    def times(self, layout: Layout, rows: Rows, slopes: Floats, centre: Floats) -> Floats:
        """(X − centre)·slopes, without forming X."""
        total = np.zeros(self._count(rows))
        for family, columns in layout.families.items():
            values = self._product(family, rows)
            own = list(columns.values())
            if family.factors:
                each_slope = np.append(slopes, 0)[self._nonzero_column(family, columns, rows)]
                total += values * each_slope - centre[own] @ slopes[own]
            else:
                total += (values - centre[own[0]]) * slopes[own[0]]
        return total

    def _count(self, rows: Rows) -> int:
        return len(self.columns.lines[rows])

    def _encoding(self, place: int) -> NumericEncoding:
        encoding = self.design.variables[place].encoding
        assert isinstance(encoding, NumericEncoding)
        return encoding

    def _value(self, place: int) -> Floats:
        if place not in self._values:
            self._values[place] = self.columns.compute(self.design.variables[place])
        return self._values[place]

    def _product(self, family: Family, rows: Rows) -> Floats:
        total = None
        for place, part in family.numeric:
            values = self._encoding(place).column(self._value(place)[rows], part)
            total = values if total is None else total * values
            if len(family.numeric) > 1 and (huge := np.abs(total) > limits.MAGNITUDE).any():
                line = self.columns.lines[rows][huge.argmax()]
                raise RowFault(line, "a product of columns is too large. Rescale them.")
        return np.ones(self._count(rows)) if total is None else total

    def _nonzero_column(self, family: Family, columns: dict[tuple[str, ...], int], rows: Rows) -> Integers:
        """The column in which each row is not zero, or −1."""
        codes, names = self.combinations(family.factors)
        found: Integers = np.array([columns.get(name, -1) for name in names])[codes[rows]]
        return found

    def _fill(
        self, matrix: Floats, values: Floats, family: Family, columns: dict[tuple[str, ...], int], rows: Rows
    ) -> None:
        if family.factors:
            where = self._nonzero_column(family, columns, rows)
            hit = np.flatnonzero(where >= 0)
            matrix[hit, where[hit]] = values[hit]
        else:
            matrix[:, columns[()]] = values
