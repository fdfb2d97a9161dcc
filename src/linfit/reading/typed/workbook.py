"""Turn a worksheet into CSV text, so that it is read like any other file."""

import csv
import io
import zipfile
from datetime import timedelta
from typing import Any

from linfit import limits
from linfit.errors import DataError, quoted, suggestion
from linfit.extras import require
from linfit.notes import Note, note
from linfit.reading.spelling import matches
from linfit.reading.streams import Origin, failing


def sheet_as_csv(origin: Origin, sheet: str | None, decimal: str) -> tuple[Origin, list[Note]]:
    """The chosen sheet, or the first visible one that holds anything, with notes on that choice."""
    calamine = require("python_calamine", "excel", f"reading the workbook {origin.name}")
    try:
        with failing(origin.name), origin.seekable() as stream:
            if origin.magic.startswith(b"PK"):
                _check_size(origin.name, stream)
            book = calamine.CalamineWorkbook.from_filelike(stream)
        names: list[str] = book.sheet_names
        shown = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
        for name in shown or names if sheet is None else [_find(origin.name, sheet, names)]:
            if rows := book.get_sheet_by_name(name).to_python(skip_empty_area=False):
                break
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise DataError(
            f"{origin.name} is not a readable workbook ({error}). If it is a zip archive, unpack it first."
        ) from None
    filled = (place for row in rows for place, cell in enumerate(row) if cell != "")
    margin, text = min(filled, default=0), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(value, decimal) for value in row[margin:]] for row in rows)
    chosen = note(f"{origin.name}: read the sheet {quoted(name)}; --sheet chooses another.")
    return Origin(origin.name, text.getvalue().encode()), [chosen] if sheet is None and len(names) > 1 else []


def _check_size(name: str, stream: Any) -> None:
    if sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist()) > limits.WORKBOOK_BYTES:
        raise DataError(f"{name} unpacks to over the limit of {limits.WORKBOOK_BYTES >> 30} GB. Save it as CSV.")
    stream.seek(0)


def _find(file: str, sheet: str, names: list[str]) -> str:
    found = matches(sheet, names) or [name for number, name in enumerate(names, 1) if str(number) == sheet]
    if not found:
        raise DataError(f"{file} has no sheet {quoted(sheet)}. {suggestion(sheet, names)}")
    return found[0]


def _cell(value: Any, decimal: str) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    value = value / timedelta(days=1) if isinstance(value, timedelta) else value
    return repr(value).removesuffix(".0").replace(".", decimal) if isinstance(value, float) else str(value)
