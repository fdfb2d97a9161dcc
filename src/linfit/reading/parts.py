"""Open an input as the kind of part that its first bytes show."""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from linfit.errors import DataError, UsageError, listed
from linfit.files import identity, local_path
from linfit.notes import note
from linfit.options.reading import Reading
from linfit.reading import folders
from linfit.reading.spelling import matches
from linfit.reading.streams import Origin
from linfit.reading.table import Part
from linfit.reading.text.part import TextPart

_PARQUET = re.compile(rb"PAR1\x15")
_FEATHER = re.compile(rb"ARROW1\0\0")
_OLD_FEATHER = re.compile(rb"FEA1\0")
_WORKBOOK = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")
_STATISTICAL = {  # by the names of pyreadstat's readers
    "dta": rb"<stata_dta>|[\x66-\x73][\0-\x02]\x01\0",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf",
    "xport": rb"HEADER RECORD\*{7}LIB(RARY|V8)",
    "sav": rb"\$FL[23]@",
    "por": rb".{40}ASCII SPSS PORT FILE",
}
_SKIPPING = ("skip_rows", "skip_after_header", "skip_footer", "no_header", "header")

Opened = tuple[Part, Collection[str]]  # a part, and the options of `Reading.LAYOUT` that it heeds


def open_parts(inputs: list[Any], reading: Reading, hints: Collection[str]) -> list[Part]:
    """Each input is a path, `-`, a URL, an `Origin` or a DataFrame."""
    inputs = [local_path(each) if isinstance(each, str) else each for each in inputs]
    depth = folders.shared_depth([each for each in inputs if isinstance(each, str)])
    found = [each for given in inputs for each in (_origins(given) if isinstance(given, str | Origin) else [given])]
    origins = [each for each in found if isinstance(each, Origin)]
    folders.check_no_log(origin.location for origin in origins if _PARQUET.match(origin.magic) and not origin.spool)
    repeats = _repeats(origins)
    opened: list[Opened] = []
    for each in found:
        if not isinstance(each, Origin):
            from linfit.reading.typed.frame import FramePart

            opened.append((FramePart("the DataFrame", each, reading), ()))
        elif each not in repeats:
            opened.append(_open(each, reading, hints, depth))
    if repeats:
        names = listed(dict.fromkeys(origin.name for origin in repeats))
        opened[0][0].notes.append(note(f"read each file once, though it was named again: {names}."))
    heeded = {option for _, options in opened for option in options}
    unheeded = [option for option in Reading.LAYOUT if option not in heeded and getattr(reading, option) is not None]
    if unheeded and (idle := reading.given(*unheeded)):
        raise UsageError(f"{idle[0]} does not apply to the format of {opened[0][0].name}. Drop it.")
    return [part for part, _ in opened]


def _repeats(origins: list[Origin]) -> list[Origin]:
    """Those that were named before. A link to another input may be a slip, or may stand for equal rows."""
    locations = set()
    files: dict[tuple[int, int], Origin] = {}
    repeats = []
    for origin in origins:
        if origin.data is None and origin.location in locations:
            repeats.append(origin)
        elif (file := identity(origin.location)) and (first := files.setdefault(file, origin)) is not origin:
            raise DataError(f"{origin.name} is a link to the same file as {first.name}. Name one of them, or copy it.")
        locations.add(origin.location)
    return repeats


def _origins(given: str | Origin) -> Iterator[Origin]:
    """The input itself, or the files of a folder."""
    if isinstance(given, Origin):
        yield given
        return
    files = folders.files_in(given)
    if files is None:
        yield Origin(given)
        return
    if not files:
        raise DataError(f"{given} is a folder with no data files.")
    for origin in map(Origin, files):
        if not _PARQUET.match(origin.magic):
            pattern = os.path.join(os.path.dirname(origin.name), "*" + os.path.splitext(origin.name)[1])
            raise DataError(
                f"{given} is a folder, and {origin.name} in it is not Parquet. "
                f"Name the files to read, as in {shlex.quote(pattern)}."
            )
        yield origin


def _open(origin: Origin, reading: Reading, hints: Collection[str], depth: int) -> Opened:
    """Each format's module loads only when a file has that format."""
    magic = origin.magic
    if _PARQUET.match(magic):
        from linfit.reading.typed.arrow_files import ParquetPart

        return ParquetPart(origin, reading, _partitions(origin, hints, depth)), ()
    if _FEATHER.match(magic):
        from linfit.reading.typed.arrow_files import FeatherPart

        return FeatherPart(origin, reading), ()
    if _WORKBOOK.match(magic):
        return _open_workbook(origin, reading, hints), (*_SKIPPING, "sheet")
    if _OLD_FEATHER.match(magic):
        from linfit.reading.typed.frame import open_old_feather

        return open_old_feather(origin, reading), ()
    if form := next((form for form, start in _STATISTICAL.items() if re.match(start, magic, re.DOTALL)), None):
        from linfit.reading.typed.statistical_files import StatisticalPart

        return StatisticalPart(origin, reading, form), ("encoding",)
    return TextPart(origin, reading, hints), (*_SKIPPING, "delimiter", "encoding")


def _partitions(origin: Origin, hints: Collection[str], depth: int) -> Mapping[str, str]:
    """A folder such as `year=2024` that lies above all the inputs is a column only if the user asks for it."""
    below = folders.partitions(origin.location, depth)
    return {
        key: value for key, value in folders.partitions(origin.location).items() if key in below or matches(key, hints)
    }


def _open_workbook(origin: Origin, reading: Reading, hints: Collection[str]) -> Part:
    from linfit.reading.typed.workbook import sheet_as_csv

    decimal = reading.decimal_mark or "."  # for numbers that are stored as text
    text, notes = sheet_as_csv(origin, reading.sheet, decimal)
    part = TextPart(text, replace(reading, delimiter=",", decimal=decimal, encoding=None), hints, sheet=True)
    part.notes += notes
    return part
