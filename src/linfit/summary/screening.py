"""Watch the first pass for values that are probably not data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.design.design import Design
from linfit.design.selection import Selection
from linfit.notes import Note, warning
from linfit.reading.source import Source
from linfit.reading.table import Place

_LEAST_TOTALLED = 4
_ROUNDED_TOTAL = 2e-3


@dataclass(frozen=True)
class Screen:
    """What the chunks so far show. Screens merge in the file's order."""

    used: int = 0
    total: float = 0.0  # of the target's column
    last: tuple[Place, float] | None = None  # the last used row, with its target

    @classmethod
    def of(cls, design: Design, selection: Selection) -> "Screen":
        if not design.response.numbers:
            return cls()
        target = selection.columns.numbers[design.response.numbers[0]]
        last = None
        if len(selection.rows):
            row = selection.rows[-1]
            last = (Place(selection.key, int(selection.columns.lines[row])), float(target[row]))
        return cls(len(selection.rows), float(np.nansum(target)), last)

    def merged(self, later: "Screen") -> "Screen":
        return Screen(self.used + later.used, self.total + later.total, later.last or self.last)

    def notes(self, source: Source, design: Design) -> Iterator[Note]:
        if self.last is not None and self.used > _LEAST_TOTALLED:
            place, value = self.last
            if value and math.isclose(2 * value, self.total, rel_tol=_ROUNDED_TOTAL):
                yield warning(f"{source.where(place)} may be a row of totals: its target is the sum of all the others.")
