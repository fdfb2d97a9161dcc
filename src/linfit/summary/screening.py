"""Watch for numbers that are probably not data: codes such as −999, and years of the wrong century."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from linfit.design.selection import Selection
from linfit.errors import DataError, counted, pasteable, quoted
from linfit.numerics.linalg import Floats, Integers
from linfit.reading.column import Column
from linfit.reading.source import Source
from linfit.reading.table import Place, RowFault

LEAST_ROWS = 5
_FAR = 2  # times the range of the other values, and times their size
_VERY_FAR = 12  # times their range
_LEAST_DAYS = 7300  # between a date that is a code and all others
_NINES = [
    *("9" * count for count in range(2, 11)),
    *(f"{'9' * whole}.{'9' * decimals}" for whole in range(2, 7) for decimals in range(1, min(4, 8 - whole))),
]
_BESIDE_NINES = [
    *("9" * nines + last for nines in range(1, 10) for last in "678"),
    *(digit * count for digit in "78" for count in range(3, 10)),
    *("6" * count for count in range(4, 10)),
]
_EXTREMES = [
    "32767",
    "-32767",
    "-32768",
    "65535",
    "2147483647",
    "-2147483647",
    "-2147483648",
    "-999.25",
    "-6999",
    "-7999",
]
_POWERS = [f"{sign}1e{power}" for sign in ("", "-") for power in (20, *range(30, 39))]
_FILLS = ["9.969209968386869e36", "9.96921e36", "-3.4028234663852886e38", "-3.4028235e38", "-3.402823e38", "-3.4e38"]
_SURE = [*_NINES, *(f"-{code}" for code in _NINES + _BESIDE_NINES), *_EXTREMES, *_POWERS, *_FILLS]
# These count only if they repeat, or lie very far.
_UNSURE = [*_BESIDE_NINES, "9", "77", "88", "-1", "-7", "-8", "-9", "-77", "-88", "-9.99"]
_CODES = {
    "number": {
        **{float(np.float32(code)): code for code in _SURE + _UNSURE if not code.lstrip("-").isdigit()},
        **{float(code): code for code in _SURE + _UNSURE},
    },
    "date": {
        float(np.datetime64(day).astype(int)): day
        for day in ("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01", "9999-12-31")
    },
}
_YEAR_2040 = 25_567  # in days. From here on, a year of two digits is likelier to lie a century earlier


@dataclass(frozen=True, eq=False)
class Screen:
    """For each numeric column, the usual codes that lie at its ends in the used rows, and its range without them."""

    used: int
    counts: Counter[tuple[str, float]]  # by the column and the code
    places: dict[tuple[str, float], Place]  # where each is first
    least: Floats
    greatest: Floats

    @classmethod
    def of(cls, columns: Mapping[str, Column], selection: Selection) -> "Screen":
        counts = Counter[tuple[str, float]]()
        places = {}
        ranges = []
        whole = len(selection.rows) == len(selection.columns)
        for name, column in columns.items():
            if name in selection.tested:
                written = selection.tested[name]
            else:
                written = selection.columns.numbers[name][slice(None) if whole else selection.rows]
            codes, ends = _peeled(column, written)
            for code, count in codes.items():
                counts[name, code] = count
                row = selection.rows[(written == code).argmax()]
                places[name, code] = Place(selection.key, int(selection.columns.lines[row]))
            ranges.append(ends)
        table: Floats = np.array(ranges).reshape(-1, 2)
        return cls(len(selection.rows), counts, places, table[:, 0], table[:, 1])

    def merged(self, later: "Screen") -> "Screen":
        least, greatest = np.minimum(self.least, later.least), np.maximum(self.greatest, later.greatest)
        return Screen(self.used + later.used, self.counts + later.counts, later.places | self.places, least, greatest)

    def check(self, source: Source, columns: Mapping[str, Column]) -> None:
        ranges = dict(zip(columns, zip(self.least.tolist(), self.greatest.tolist(), strict=True), strict=True))
        for (name, code), count in self.counts.items():
            column = columns[name]
            if self.used >= LEAST_ROWS and not column.as_is and _is_code(column, code, count, *ranges[name]):
                raise DataError(f"{source.where(self.places[name, code])}: {_choices(column, code, count)}")
        for name, column in columns.items():
            guessed = "%y" in column.date_format and source.reading.date_format is None and not column.as_is
            if guessed and ranges[name][1] >= _YEAR_2040:
                year = str(np.datetime64(int(ranges[name][1]), "D"))[:4]
                raise DataError(
                    f"{source.name}: column {quoted(name)} has the year {year[2:]}, which may be 19{year[2:]}. Write "
                    f"the years in full, or pass {pasteable('--date-format', column.date_format)} if it is {year}."
                )


def refuse_codes(column: Column, values: Floats, lines: Integers, least: float, greatest: float) -> None:
    """In one chunk of new rows. The training rows' range counts among the other values."""
    codes, ends = _peeled(column, values)
    for code, count in codes.items():
        if not column.as_is and _is_code(column, code, count, min(least, ends[0]), max(greatest, ends[1])):
            raise RowFault(lines[(values == code).argmax()], _choices(column, code, count))


def _peeled(column: Column, values: Floats) -> tuple[dict[float, int], tuple[float, float]]:
    """The count of each usual code that lies at an end of the values, and the range of the others."""
    codes = {}
    ends = _range(values)
    while found := [end for end in ends if end in _CODES[column.kind]]:
        others = values[values != found[0]]
        codes[found[0]] = len(values) - len(others)
        values, ends = others, _range(others)
    return codes, ends


def _choices(column: Column, code: float, count: int) -> str:
    name, text = column.name, _CODES[column.kind][code]
    return (
        f"column {quoted(name)} holds {text} in {counted(count, 'row')}, far from all its other values. Pass "
        f"{pasteable('--na', f'{name}={text}')} if it means missing, or {pasteable('--as-is', name)} if it is data."
    )


def _range(values: Floats) -> tuple[float, float]:
    return float(np.fmin.reduce(values, initial=np.inf)), float(np.fmax.reduce(values, initial=-np.inf))


def _is_code(column: Column, code: float, count: int, least: float, greatest: float) -> bool:
    """`least` and `greatest` are those of the other values. A 999 among values of its own size is data."""
    gap = max(least - code, code - greatest)
    if not least <= greatest or gap <= 0:
        return False
    far = gap > _FAR * (greatest - least)
    if column.kind == "date":
        return far and gap > _LEAST_DAYS
    if count < 2 and _CODES["number"][code] in _UNSURE and (code < 90 or gap < _VERY_FAR * (greatest - least)):
        return False
    if code == 9:  # beside the two codes of yes and no
        return (least, greatest) in ((0, 1), (1, 2))
    if code == -1:
        return 2 < least < greatest
    if code < 0:  # −999 among incomes is not far in their own terms, but it is their only negative value
        alone = least >= 0 and (least < greatest or code <= -99)
        return alone or (far and code < -9 and least < greatest and code < _FAR * least)
    ends = [f"{end:g}" for end in (least, greatest)]
    prices = least > 1 and (all(end.endswith(("9", ".95")) for end in ends) or ends[1].endswith(".99"))
    return (
        far and least < greatest and not (least / _FAR <= code <= _FAR * greatest or (prices and code < 20 * greatest))
    )
