"""Open an input as the kind of part that its first bytes show."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from linfit import limits
from linfit.errors import DataError, UsageError, quoted
from linfit.options.reading import Reading
from linfit.reading.streams import Origin
from linfit.reading.table import Part
from linfit.reading.text.part import TextPart
from linfit.reading.typed.part import FramePart, ParquetPart

_FORMAT_OPTIONS = ("delimiter", "encoding", "skip_rows", "no_header", "sheet")


def open_parts(inputs: list[Any], reading: Reading, hints: Collection[str]) -> list[Part]:
    """Each input is a path, `-`, a URL, an `Origin` or a DataFrame."""
    opened = [_open(each, reading, hints) for each in inputs]
    used = {option for _, options in opened for option in options}
    if idle := reading.given(*(option for option in _FORMAT_OPTIONS if option not in used)):
        raise UsageError(f"{idle[0]} does not apply to the format of {opened[0][0].name}. Drop it.")
    for part, _ in opened:
        if not 0 < len(part.columns) <= limits.COLUMNS:
            raise DataError(f"{part.name} has {len(part.columns):,} columns; the limit is 1 to {limits.COLUMNS:,}.")
        name, times = Counter(part.columns).most_common(1)[0]
        if times > 1:
            places = " and ".join(str(place) for place, each in enumerate(part.columns, 1) if each == name)
            raise DataError(
                f"{part.name}: columns {places} of the header are both named {quoted(name)}. "
                "Rename one, or pass --no-header --skip-rows 1 and use the columns' numbers."
            )
    return [part for part, _ in opened]


def _open(given: Any, reading: Reading, hints: Collection[str]) -> tuple[Part, Collection[str]]:
    """A part, and the format options that it heeds."""
    decimal = reading.decimal_mark or "."  # for numbers that are stored as text
    if not isinstance(given, str | Origin):
        return FramePart(given, decimal), ()
    origin = Origin(given) if isinstance(given, str) else given
    if origin.magic.startswith(b"PAR1\x15"):
        return ParquetPart(origin, decimal), ()
    if origin.magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from linfit.reading.typed.workbook import sheet_as_csv

        text, notes = sheet_as_csv(origin, reading.sheet, decimal)
        plain = Reading(delimiter=",", decimal=decimal, skip_rows=reading.skip_rows, no_header=reading.no_header)
        part = TextPart(text, plain, hints, sheet=True)
        part.notes += notes
        return part, ("skip_rows", "no_header", "sheet")
    return TextPart(origin, reading, hints), ("delimiter", "encoding", "skip_rows", "no_header")
