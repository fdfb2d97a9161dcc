"""Find the cells of an xlsx sheet that calamine gives as blank, though they are not."""

import posixpath
import re
import zipfile
from collections import defaultdict
from xml.etree import ElementTree

from linfit.errors import counted, listed
from linfit.notes import Note, warning

_ERROR = re.compile(rb'<c r="(\w+)"[^>]* t="e"[^>]*>(?:<f[^<]*(?:</f>)?)?<v>([^<]{1,20})</v>')
_UNSAVED = re.compile(rb'<c r="(\w+)"(?![^>]* t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
_MISSING = "#N/A"
_CELLS_SHOWN = 3


def unread_cells(book: zipfile.ZipFile, sheet: str) -> list[Note]:
    """Warnings of error cells, and of formulas that were saved without their value."""
    content = _content(book, sheet)
    errors = defaultdict[str, list[str]](list)
    if b't="e"' in content:
        for cell, error in _ERROR.findall(content):
            errors[error.decode(errors="replace")].append(cell.decode())
    errors.pop(_MISSING, None)
    notes = [
        warning(f"read the error {error} as missing, in {_named(cells)}. Fix the formula to use such rows.")
        for error, cells in list(errors.items())[:_CELLS_SHOWN]
    ]
    if b"<f" in content and (cells := [cell.decode() for cell in _UNSAVED.findall(content)]):
        notes.append(
            warning(
                f"a formula with no saved value was read as missing, in {_named(cells)}. "
                "Open the workbook in a spreadsheet program, and save it again."
            )
        )
    return notes


def _named(cells: list[str]) -> str:
    return f"{counted(len(cells), 'cell')} ({listed(cells, _CELLS_SHOWN)})"


def _content(book: zipfile.ZipFile, sheet: str) -> bytes:
    """The sheet's XML. Other kinds of workbook have none."""
    try:
        sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
        entry = next(each for each in sheets if each.get("name") == sheet)
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == key)
        return book.read(posixpath.join("xl", target).lstrip("/"))
    except (KeyError, StopIteration, ElementTree.ParseError):
        return b""
