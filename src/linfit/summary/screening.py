"""Watch the first pass for values that are probably not data: codes such as −999, and rows of totals."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from linfit.design.design import Design
from linfit.design.selection import Selection
from linfit.errors import counted, listed, quoted
from linfit.frozen import frozen
from linfit.notes import Note, warning
from linfit.numerics.linalg import Floats
from linfit.reading.source import Source
from linfit.reading.table import Place

_LEAST_ROWS = 5
_LEAST_ADDENDS = 3
_ROUNDED_TOTAL = 2e-3
_FAR = 2  # times the range of the other values
_WHOLE_CODES = [*("9" * nines + last for nines in range(1, 10) for last in "789"), "777", "888", "7777", "8888"]
_DECIMAL_CODES = ["99.9", "99.99", "999.9", "999.99", "9999.9", "9999.99"]
_CODES = {
    **{float(sign + code): sign + code for code in _WHOLE_CODES + _DECIMAL_CODES for sign in ("", "-")},
    **{float(np.float32(sign + code)): sign + code for code in _DECIMAL_CODES for sign in ("", "-")},
    **{float(code): code for code in ("-7", "-8", "-9", "-77", "-88", "-9.99")},
}


@frozen
class _Codes:
    """For each numeric column, the usual codes for missing values that lie at its ends, and the range without them."""

    counts: Counter[tuple[int, float]]  # by the column's place and the code
    least: Floats
    greatest: Floats

    @classmethod
    def of(cls, columns: list[Floats]) -> "_Codes":
        counts = Counter[tuple[int, float]]()
        ranges = []
        for place, values in enumerate(columns):
            ends = (np.minimum.reduce(values), np.maximum.reduce(values))
            while found := [end for end in ends if end in _CODES]:
                others = values[values != found[0]]
                counts[place, float(found[0])] = len(values) - len(others)
                values = others
                ends = (values.min(initial=np.inf), values.max(initial=-np.inf))
            ranges.append(ends)
        table: Floats = np.array(ranges).reshape(-1, 2)
        return cls(counts, table[:, 0], table[:, 1])

    def merged(self, other: "_Codes") -> "_Codes":
        least = np.minimum(self.least, other.least)
        return _Codes(self.counts + other.counts, least, np.maximum(self.greatest, other.greatest))

    def notes(self, design: Design) -> Iterator[Note]:
        found: dict[str, list[str]] = {}
        for (place, code), count in sorted(self.counts.items()):
            name = design.numbers[place]
            if design.columns[name].kind == "number" and _is_far(code, self.least[place], self.greatest[place]):
                found.setdefault(_CODES[code], []).append(f"{quoted(name)} ({counted(count, 'row')})")
        for text, columns in found.items():
            yield warning(
                f"{text} lies far from all other values of {listed(columns)}. If it means missing, pass --na {text}."
            )


class _Suspect(NamedTuple):
    """A row that stands out in some way, as a total would."""

    prominence: tuple[float, ...]
    place: Place
    target: float


@frozen
class _Totals:
    """The target's sum, and the rows to hold against it: the first, the last, and those with extreme values."""

    total: float
    addends: int  # that are not zero
    suspects: list[_Suspect]

    @classmethod
    def of(cls, selection: Selection, written: Floats, columns: list[Floats]) -> "_Totals":
        """`written` is the target in all rows, and `columns` are the used rows, the target first."""
        target = columns[0]
        other = columns[-1]  # a total of gains and losses is no extreme itself

        def suspect(row: int, *prominence: float) -> _Suspect:
            place = Place(selection.key, int(selection.columns.lines[selection.rows[row]]))
            return _Suspect(prominence, place, float(target[row]))

        part, chunk = selection.key
        highest = int(target.argmax())
        lowest = int(target.argmin())
        largest = int(other.argmax())
        suspects = [
            suspect(-1, part, chunk),
            suspect(0, -part, -chunk),
            suspect(highest, target[highest]),
            suspect(lowest, -target[lowest]),
            suspect(largest, other[largest]),
        ]
        return cls(float(np.nansum(written)), int(np.count_nonzero(target)), suspects)

    def merged(self, other: "_Totals") -> "_Totals":
        pairs = zip(self.suspects, other.suspects, strict=True)
        suspects = [max(pair, key=lambda each: each.prominence) for pair in pairs]
        return _Totals(self.total + other.total, self.addends + other.addends, suspects)

    def notes(self, source: Source) -> Iterator[Note]:
        if self.addends <= _LEAST_ADDENDS:
            return
        for each in self.suspects:
            if each.target and math.isclose(2 * each.target, self.total, rel_tol=_ROUNDED_TOTAL):
                where = source.where(each.place)
                yield warning(f"{where} may be a row of totals: its target is the sum of all the others.")
                return


@frozen
class Screen:
    """What the used rows of the chunks so far show."""

    used: int = 0
    codes: _Codes | None = None
    totals: _Totals | None = None

    @classmethod
    def of(cls, design: Design, selection: Selection) -> "Screen":
        if not len(selection.rows):
            return cls()
        numbers = selection.columns.numbers
        columns = [numbers[name] for name in design.numbers]
        if len(selection.rows) < len(selection.columns):
            columns = [values[selection.rows] for values in columns]
        totals = _Totals.of(selection, numbers[design.numbers[0]], columns) if design.response.numbers else None
        return cls(len(selection.rows), _Codes.of(columns), totals)

    def merged(self, later: "Screen") -> "Screen":
        if self.codes is None or later.codes is None:
            return later if self.codes is None else self
        totals = self.totals and later.totals and self.totals.merged(later.totals)
        return Screen(self.used + later.used, self.codes.merged(later.codes), totals)

    def notes(self, source: Source, design: Design) -> Iterator[Note]:
        if self.used < _LEAST_ROWS:
            return
        if self.codes is not None:
            yield from self.codes.notes(design)
        if self.totals is not None:
            yield from self.totals.notes(source)


def _is_far(code: float, least: float, greatest: float) -> bool:
    """−999 among incomes is not far in their own terms, but it is their only negative value."""
    if not least < greatest:
        return False
    return max(least - code, code - greatest) > _FAR * (greatest - least) or (code <= -99 and least >= 0)
