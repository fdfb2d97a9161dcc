"""Find what calamine does not tell of an xlsx sheet: its error cells, and its formulas that have no value."""

import posixpath
import re
import zipfile
from collections import defaultdict
from contextlib import suppress
from functools import reduce
from xml.etree import ElementTree

from linfit.errors import counted, listed
from linfit.notes import Note, note

_ERROR = re.compile(rb'<c r="(\w+)"[^>]* t="e"[^>]*>(?:<f[^<]*(?:</f>)?)?<v>([^<]{1,20})</v>')
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>]*)><f[^<]*(?:</f>)?(?:<v ?/>|<v>([^<]*)</v>)?</c>')
_RECALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"')
_MISSING = "#N/A"
_CELLS_SHOWN = 3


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
