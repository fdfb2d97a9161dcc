"""Find the separator, the header and the decimal mark from the first lines of a text file."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from linfit import limits
from linfit.data.spelling import DRESSED_NUMBER, NUMBER, folded, tidy
from linfit.errors import Caution, DataError, counted
from linfit.options.reading import Reading

WIDE_SPACE = "  "  # columns aligned by two or more spaces, whose cells may hold single ones
_SEPARATORS = ("\t", ";", "|", ",", " ", WIDE_SPACE)  # of two that both fit, the earlier is meant
_SPACED = {" ": re.compile(r'"(?:[^"]|"")*"|[^ \t]+'), WIDE_SPACE: re.compile(r"[^ \t]+(?: [^ \t]+)*")}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_MOSTLY = 0.6


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: list[str]
    fields: int  # in a typical record: more than there are names if lines end in a separator
    body: int  # lines before the first record
    decimal: str
    notes: list[str]


class _Record(NamedTuple):
    first: int
    end: int
    cells: list[str]
    filled: int  # cells up to the last that is not blank


class _Guess(NamedTuple):
    separator: str
    above: list[_Record]
    header: _Record
    below: list[_Record]
    named: bool  # the header holds a column that the user asked for
    fit: float  # the share of records that are as wide as the header


def find_dialect(name: str, lines: list[str], skipped: int, reading: Reading, hints: Collection[str]) -> Dialect:
    """`lines` follow the `skipped` ones. `hints` are names that the header is expected to hold."""
    separators: Collection[str] = _SEPARATORS
    if declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', lines[0] if lines else "", re.ASCII | re.IGNORECASE):
        lines, skipped = lines[1:], skipped + 1
        separators = [declared[1]] if declared[1].isascii() and declared[1] not in '"\r' else separators
    if reading.separator:
        separators = (" ", WIDE_SPACE) if reading.separator == " " else [reading.separator]
    text = "".join(lines)
    plausible = [each for each in separators if each in text or each == ","] or list(separators)
    wanted = set() if reading.no_header else {folded(hint) for hint in hints}
    fixed = reading.skip_rows is not None
    guesses: list[_Guess] = []
    for separator in plausible:
        guess = _guess(separator, list(_records(lines, separator)), wanted, fixed)
        if guess is not None and not any(_outranks(earlier, guess) for earlier in guesses):
            guesses.append(guess)
    if not guesses:
        raise DataError(f"{name} is empty{' below the rows that --skip-rows skips' if fixed else ''}.")
    best = max(guesses, key=lambda g: (g.named, g.fit > _MOSTLY, g.header.filled > 1, g.fit, -g.header.first))
    return _settle(name, best, skipped, reading)


def _outranks(earlier: _Guess, later: _Guess) -> bool:
    same = earlier.header.first == later.header.first and later.header.filled > 1
    return same and earlier.fit == 1 and earlier.header.filled > 1 and earlier.separator != " "


def _records(lines: list[str], separator: str) -> Iterator[_Record]:
    """The records that are not blank."""
    if separator in _SPACED:
        split = (_SPACED[separator].findall(line.strip()) for line in lines)
        rows = ((end, [_unquoted(cell) for cell in cells]) for end, cells in enumerate(split, 1))
    else:
        csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))
        cleaned = (line.replace("\r", "").replace("\0", " ") for line in lines)
        reader = csv.reader(cleaned, delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, cells) for cells in reader)
    first = 0
    for end, cells in rows:
        filled = len(cells)
        while filled and not cells[filled - 1].strip():
            filled -= 1
        if filled:
            yield _Record(first, end, cells, filled)
        first = end


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _guess(separator: str, records: list[_Record], wanted: set[str], fixed: bool) -> _Guess | None:
    if not records:
        return None
    last = records[-50:]
    width = max(Counter(each.filled for each in last).items(), key=lambda item: item[::-1])[0]
    fields = max(Counter(len(each.cells) for each in last).items(), key=lambda item: item[::-1])[0]

    def fits(record: _Record) -> bool:
        return width <= len(record.cells) and record.filled <= fields and 2 * _count(record) > width

    index = next((i for i, each in enumerate(records) if fits(each) and not _comment(each)), 0)
    index, best = 0 if fixed else index, (False, 0)
    for place, record in enumerate(records[: 1 if fixed else None] if wanted else []):
        if best[1] and _numbers(record) and fits(record):
            break  # the data has begun
        if place > index and _numbers(record) and not _numbers(records[index]):
            continue  # a row of data, in which some level happens to be spelled like a column
        options = [record, _uncommented(record)] if _comment(record) else [record]
        for option in options:
            score = (fits(option), len(wanted.intersection(map(folded, option.cells))))
            if score[1] and (score > best or (score == best and option is record and _heads(records, place))):
                index, best, records[place] = place, score, option
    header, below = records[index], records[index + 1 :]
    agreeing = sum(each.filled <= len(header.cells) and len(each.cells) >= header.filled for each in below)
    return _Guess(separator, records[:index], header, below, best[1] > 0, agreeing / len(below) if below else 1)


def _heads(records: list[_Record], place: int) -> bool:
    """Whether a record is all text and the next one is not."""
    return not _numbers(records[place]) and any(map(_numbers, records[place + 1 : place + 2]))


def _count(record: _Record) -> int:
    return sum(bool(cell.strip()) for cell in record.cells)


def _numbers(record: _Record) -> int:
    return sum(bool(NUMBER.fullmatch(cell.strip())) for cell in record.cells)


def _comment(record: _Record) -> bool:
    return record.cells[0].startswith("#")


def _uncommented(record: _Record) -> _Record:
    """A header written as a comment, as numpy.savetxt does."""
    first = record.cells[0].lstrip("# ")
    cells = [first, *record.cells[1:]] if first else record.cells[1:] or [""]
    return record._replace(cells=cells, filled=record.filled - (not first))


def _settle(name: str, guess: _Guess, skipped: int, reading: Reading) -> Dialect:
    header, notes = guess.header, list[str]()
    line = skipped + header.first + 1
    rows = [header, *guess.below] if reading.no_header else guess.below
    width = max([header.filled, *(min(each.filled, len(header.cells)) for each in rows)])
    for record in guess.above:
        if _numbers(record) == _count(record) and (record.filled > 1 or width == 1 or reading.no_header):
            raise DataError(
                f"{name} line {skipped + record.first + 1} looks like data, but the table seems to start on "
                f"line {line}. Fix it, or say how many lines lie above the header with --skip-rows."
            )
    if guess.above:
        notes.append(f"{name}: skipped {counted(line - 1, 'line')} above the table; --skip-rows overrides this.")
    names = [tidy(cell) or f"Unnamed: {place}" for place, cell in enumerate(header.cells[:width])]
    if reading.no_header:
        names = [str(place + 1) for place in range(width)]
    elif _numbers(header) == _count(header):
        message = f"{name} line {line} holds only numbers, so the file may have no header."
        if not guess.named or not all(map(str.isdigit, names)) or len(set(names)) < width:
            raise DataError(f"{message} Pass --no-header, and name the columns 1, 2, ...")
        notes.append(Caution(f"{message} It was read as names; if it is data, pass --no-header."))
    fields = Counter(len(each.cells) for each in rows).most_common(1)[0][0] if rows else width
    decimal = reading.decimal or {".": ",", ",": "."}.get(reading.thousands or "")
    decimal = decimal or _decimal(name, guess.separator, rows, notes)
    body = skipped + (header.first if reading.no_header else header.end)
    return Dialect(guess.separator, names, max(fields, width), body, decimal, notes)


def _decimal(name: str, separator: str, rows: list[_Record], notes: list[str]) -> str:
    """The mark that more numbers show beyond doubt. 1,250 and 1.250 could both be digit groups."""
    if separator != ";" and not any("," in cell for row in rows for cell in row.cells):
        return "."
    cells = [text for row in rows for cell in row.cells if NUMBER.fullmatch(text := cell.strip())]
    commas, points = ([cell for cell in cells if mark in cell] for mark in ",.")
    sure_commas, sure_points = (sum(not _GROUPED.fullmatch(cell) for cell in each) for each in (commas, points))
    if sure_commas or sure_points or separator != ";":
        grouped = any(re.search(r"\d,\d{3}[,.]\d", c) and DRESSED_NUMBER.fullmatch(c) for r in rows for c in r.cells)
        return "," if sure_commas > sure_points and not grouped else "."
    if points and not commas:
        notes.append(
            Caution(f'{name}: read the point in "{points[0]}" as a decimal mark. If it is not, pass --thousands .')
        )
        return "."
    return ","
