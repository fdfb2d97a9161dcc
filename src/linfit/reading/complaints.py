"""Say why a cell cannot be read as a number or a date, with only the remedies that would work."""

import re

import numpy as np

from linfit import limits
from linfit.errors import pasteable, quoted
from linfit.reading import dates
from linfit.reading.column import PERCENT, Column
from linfit.reading.numbers import loose_number
from linfit.reading.spelling import CURRENCIES, NUMBER, SPREADSHEET_ERROR, UNCALCULATED

_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([,.'’\s])(?:\d{2,3}\1)*\d{3}(?:[.,]\d+)?")
_CURRENCY = re.compile(rf"[A-Z]{{0,2}}[{CURRENCIES}]")
_DELIMITERS = {"\t": "tab", ";": ";", "|": "|", ",": ",", " ": "space"}
_LONGEST_MARKER = 30
_SHOWN = 60


def complaint(column: Column, text: str, decimal: str) -> str:
    """`decimal` is the mark that the column was read with."""
    found = f"column {quoted(column.name, _SHOWN)} holds {quoted(text, _SHOWN)}"
    if text == column.name:
        return f"{found}: the header is repeated. Delete the line, or pass each file by its own name."
    if text == UNCALCULATED:
        return uncalculated(column.name)
    if column.kind == "date":
        form = "" if column.date_format == dates.ISO else f" written {column.date_format}"
        return f"{found}, not a date{form}. Fix it{_or_missing(text)}. If it is a date, pass --date-format."
    if SPREADSHEET_ERROR.fullmatch(text):
        return f"{found}, a spreadsheet's error. Fix its formula{_or_missing(text)}."
    if re.fullmatch(r"[\d.,]*\d-", text):
        return f"{found}, with a minus after its digits. Export the file with the sign in front."
    if not column.loose and (mixture := _mixture(column, text)):
        return f"{found}, {mixture}."
    loose = loose_number(text)
    if loose is not None and (marks := _mark_remedies(loose.number, decimal, column.group_mark)):
        return f"{found}, not a plain number. Pass {', or '.join(marks)}."
    if delimiter := delimiter_within(text):
        return f"{found}, which looks like several cells. Pass {pasteable('--delimiter', delimiter)} if it is."
    if loose is not None and loose.number != text and not column.loose:
        flag = pasteable("--loose-numbers", column.name)
        return f"{found}, not a plain number. Pass {flag} to read it as {loose.number[:_SHOWN]}{_or_missing(text)}."
    return f"{found}, not {'one' if column.loose else 'a'} number. Fix it{_or_missing(text)}."


def may_be_code(column: Column, text: str) -> bool:
    """Whether a stray cell suggests that its column holds codes, such as AB 12, and no quantities."""
    return text != column.name and bool(re.search(r"[^\W\d]|\d[-/]\d", text)) and not SPREADSHEET_ERROR.fullmatch(text)


def uncalculated(name: str) -> str:
    return (
        f"column {quoted(name, _SHOWN)} holds a formula that was never calculated. "
        "Open the workbook in a spreadsheet program, recalculate it, and save it again."
    )


def too_large(name: str, value: float) -> str:
    if np.isinf(value):
        return f'column {quoted(name)} holds "{value}", which is infinite. Fix it, or pass --na={value}.'
    return f"column {quoted(name)} holds {value:g}, beyond the limit of {limits.MAGNITUDE:g}. Rescale it."


def delimiter_within(text: str) -> str | None:
    """What --delimiter would take, if a cell seems to hold a row with several numbers."""
    for separator, name in _DELIMITERS.items():
        cells = [cell.strip() for cell in text.split(separator) if cell.strip()]
        numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
        if numbers > 1 and 2 * numbers >= len(cells) and not (NUMBER.fullmatch(text) or _GROUPED.fullmatch(text)):
            return name
    return None


def _or_missing(text: str) -> str:
    if len(text) > _LONGEST_MARKER or not text.isprintable():
        return ""
    return f", or pass {pasteable('--na', text)} if it means missing"


def _mixture(column: Column, text: str) -> str | None:
    """A number in other units than the rest of its column."""
    loose = loose_number(text)
    if loose is None:
        return None
    if column.unit == PERCENT and not loose.ignored:
        return f"a plain number among percentages. Write them all one way{_or_missing(text)}"
    if column.unit != PERCENT and loose.ignored == PERCENT:
        return "a percentage among plain numbers. Write them all one way: 5% is 0.05"
    if column.unit and _CURRENCY.fullmatch(loose.ignored) and loose.ignored != column.unit:
        return f"but its other values are in {column.unit}. Convert them to one unit"
    return None


def _mark_remedies(number: str, decimal: str, thousands: str | None) -> list[str]:
    remedies = []
    grouped = _GROUPED.fullmatch(number)
    if grouped and not thousands and not (grouped[1] == decimal and NUMBER.fullmatch(number)):
        mark = " " if grouped[1].isspace() else grouped[1]
        remedies.append(f"{pasteable('--thousands', mark)} if that mark groups digits")
    other = "," if decimal == "." else "."
    if other in number and NUMBER.fullmatch(number):
        remedies.append(f"{pasteable('--decimal', other)} if it is the decimal mark")
    return remedies
