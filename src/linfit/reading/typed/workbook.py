"""Turn a worksheet into CSV text, so that it is read like any other file."""

import csv
import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import reduce
from typing import Any
from xml.etree import ElementTree

from linfit import limits
from linfit.errors import DataError, Note, counted, listed, note, quoted, suggestion
from linfit.extras import require
from linfit.reading.column import UNCALCULATED, matches
from linfit.reading.streams import Origin, failing

_DAY = timedelta(days=1)
_DAY_ZERO = datetime(1899, 12, 31)
_DAY_ZERO_OF_1904 = datetime(1904, 1, 1)  # in workbooks from old Macs
_AFTER_LEAP_DAY = datetime(1900, 3, 1)  # spreadsheets count a 29 February 1900
_LONGEST_YEARS = 4  # of a duration, so that those of either calendar cannot be confused
Rows = list[list[Any]]
Corner = tuple[int, int]
_ERROR = re.compile(rb'<c r="(\w+)"[^>]* t="e"[^>]*>(?:<f[^<]*(?:</f>)?)?<v>([^<]{1,20})</v>')
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>]*)><f[^<]*(?:</f>)?(?:<v ?/>|<v>([^<]*)</v>)?</c>')
_RECALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_MISSING = "#N/A"
_CELLS_SHOWN = 3


def sheet_as_csv(origin: Origin, sheet: str | None, decimal: str) -> tuple[Origin, list[Note]]:
    """The chosen sheet, or the first visible one that holds anything, with notes on how it was read."""
    calamine = require("python_calamine", "excel", f"reading the workbook {origin.name}")
    try:
        with failing(origin.name), origin.seekable() as stream:
            archive = _archive(origin, stream)
            book = calamine.CalamineWorkbook.from_filelike(stream)
            names: list[str] = book.sheet_names
            shown = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
            candidates = shown or names if sheet is None else [_find(origin.name, sheet, names)]
            if not candidates:
                raise DataError(f"{origin.name} has no sheets.")
            for name in candidates:
                chosen = book.get_sheet_by_name(name)
                if rows := chosen.to_python(skip_empty_area=False):
                    break
            xml = SheetXml(archive, name)
            if archive is not None and "content.xml" in archive.namelist():
                merged = list(_merged_in_ods(archive.read("content.xml"), name))
            else:
                merged = chosen.merged_cell_ranges or []
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise DataError(
            f"{origin.name} is not a readable workbook ({error}). If it is a zip archive, unpack it first."
        ) from None
    notes = xml.error_notes()
    _mark(rows, xml.uncalculated())
    if sheet is None and len(names) > 1:
        notes.insert(0, note(f"read the sheet {quoted(name)}; --sheet chooses another."))
    _fill_merged(rows, merged)
    return Origin(origin.name, _as_csv(rows, decimal)), [each.about(origin.name) for each in notes]


def _archive(origin: Origin, stream: Any) -> zipfile.ZipFile | None:
    if not origin.magic.startswith(b"PK"):
        return None
    archive = zipfile.ZipFile(stream)
    if sum(entry.file_size for entry in archive.infolist()) > limits.WORKBOOK_BYTES:
        raise DataError(f"{origin.name} unpacks to over the limit of {limits.WORKBOOK_BYTES >> 30} GB. Save it as CSV.")
    stream.seek(0)
    return archive


def _find(file: str, sheet: str, names: list[str]) -> str:
    found = matches(sheet, names) or [name for number, name in enumerate(names, 1) if str(number) == sheet]
    if not found:
        raise DataError(f"{file} has no sheet {quoted(sheet)}. {suggestion(sheet, names)}")
    return found[0]


def _mark(rows: Rows, uncalculated: list[Corner]) -> None:
    """Such cells may lie beyond all that hold a value."""
    if uncalculated:
        height = max(row for row, _ in uncalculated) + 1
        width = max(len(rows[0]) if rows else 0, *(column + 1 for _, column in uncalculated))
        rows += [[] for _ in range(height - len(rows))]
        for cells in rows:
            cells += [""] * (width - len(cells))
    for row, column in uncalculated:
        rows[row][column] = UNCALCULATED


def _merged_in_ods(content: bytes, sheet: str) -> Iterator[tuple[Corner, Corner]]:
    """The merged ranges of an OpenDocument sheet, which calamine does not give."""

    def count(element: ElementTree.Element, what: str) -> int:
        written = element.get(f"{_TABLE}number-{what}", "")
        return max(int(written), 1) if written.isdecimal() else 1

    if b"-spanned" not in content:
        return
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    rows = (row for each in tables if each.get(f"{_TABLE}name") == sheet for row in each.iter(f"{_TABLE}table-row"))
    top = 0
    for row in rows:
        left = 0
        for cell in row:
            height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")


def _fill_merged(rows: Rows, ranges: Iterable[tuple[Corner, Corner]]) -> None:
    """Only the first cell of a merged range holds its value. Text that is alone in its row is a title or a note.

    A range ends at a cell that holds another value, since pandas writes ranges that are too long.
    """
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        value = rows[top][left]
        if right > left and isinstance(value, str) and sum(cell != "" for cell in rows[top]) == 1:
            continue
        cells = rows[top][left : right + 1]
        width = next((place for place, cell in enumerate(cells) if cell not in ("", value)), len(cells))
        for row in rows[top : bottom + 1]:
            if any(cell not in ("", value) for cell in row[left : left + width]):
                break
            row[left : left + width] = [value] * width


def _as_csv(rows: Rows, decimal: str) -> bytes:
    """Without the empty columns to the left of the table."""
    columns = [_with_durations(column) for column in zip(*rows, strict=True)]
    margin = next((place for place, column in enumerate(columns) if any(cell != "" for cell in column)), 0)
    spelled = ([_spelled(cell, decimal) for cell in column] for column in columns[margin:])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*spelled, strict=True))
    return text.getvalue().encode()


def _with_durations(column: tuple[Any, ...]) -> Iterable[Any]:
    """Under a clock's format, a duration of a day or more arrives as a date near day 0, and a shorter one as a time."""
    kinds = set(map(type, column))
    if kinds.isdisjoint({timedelta, date, datetime}):
        return column
    years = {cell.year for cell in column if isinstance(cell, date)}
    if kinds.isdisjoint({time, timedelta}) and not (datetime in kinds and years in ({1900}, {1904})):
        return column
    return [_as_duration(cell) for cell in column]


def _as_duration(cell: Any) -> Any:
    if isinstance(cell, time):
        return datetime.combine(_DAY_ZERO, cell) - _DAY_ZERO
    if not isinstance(cell, date) or cell.year >= _DAY_ZERO_OF_1904.year + _LONGEST_YEARS:
        return cell
    moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    if moment >= _DAY_ZERO_OF_1904:
        return moment - _DAY_ZERO_OF_1904
    return moment - _DAY_ZERO + (_DAY if moment >= _AFTER_LEAP_DAY else timedelta())


def _spelled(cell: Any, decimal: str) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, timedelta):
        cell /= _DAY
    return repr(cell).removesuffix(".0").replace(".", decimal) if isinstance(cell, float) else str(cell)


class SheetXml:
    """Other kinds of workbook have no such XML, and show nothing."""

    def __init__(self, book: zipfile.ZipFile | None, sheet: str) -> None:
        self._book = self._content = b""
        if book is None:
            return
        with suppress(KeyError, StopIteration, ElementTree.ParseError):
            self._book = book.read("xl/workbook.xml")
            sheets = ElementTree.fromstring(self._book).iterfind(".//{*}sheet")
            links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
            entry = next(each for each in sheets if each.get("name") == sheet)
            key = next(value for name, value in entry.items() if name.endswith("}id"))
            target = next(each.attrib["Target"] for each in links if each.get("Id") == key)
            self._content = book.read(posixpath.join("xl", target).lstrip("/"))

    def error_notes(self) -> list[Note]:
        errors = defaultdict[str, list[str]](list)
        for cell, error in _ERROR.findall(self._content) if b't="e"' in self._content else ():
            errors[error.decode(errors="replace")].append(cell.decode())
        errors.pop(_MISSING, None)
        return [
            note(
                f"read the error {error} as missing, in {counted(len(cells), 'cell')} ({listed(cells, _CELLS_SHOWN)})."
            )
            for error, cells in list(errors.items())[:_CELLS_SHOWN]
        ]

    def uncalculated(self) -> list[tuple[int, int]]:
        """The row and column, from 0, of each formula that has no value.

        Some programs store 0 for every formula, and ask for the workbook to be calculated as it is opened.
        """
        formulas = _FORMULA.findall(self._content) if b"<f" in self._content else []
        trusted = {column for column, _, _, value in formulas if value not in (b"", b"0")}
        zeros_are_blank = bool(_RECALCULATE.search(self._book))
        return [
            (int(row) - 1, reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, column, 0) - 1)
            for column, row, kind, value in formulas
            if (zeros_are_blank and column not in trusted and value == b"0") or not (value or b't="str"' in kind)
        ]
