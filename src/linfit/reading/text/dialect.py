"""Find the separator, the header and the decimal mark from the first lines of a text file."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from linfit import limits
from linfit.errors import DataError, counted
from linfit.notes import Note, note, warning
from linfit.options.reading import Reading
from linfit.reading.spelling import NUMBER, folded
from linfit.reading.text.decimals import decimal_mark

WIDE_SPACE = "  "  # columns aligned by two or more spaces, whose cells may hold single ones
_SEPARATORS = ("\t", ";", "|", ",", " ", WIDE_SPACE)  # of two that both fit, the earlier is meant
_SPACED = {" ": re.compile(r'"(?:[^"]|"")*"|[^ \t]+'), WIDE_SPACE: re.compile(r"[^ \t]+(?: [^ \t]+)*")}
_MOSTLY = 0.6


@dataclass(frozen=True)
class Dialect:
    separator: str
    titles: list[str]  # as they are written
    fields: int  # in a typical record: more than there are names if lines end in a separator
    body: int  # lines before the first record
    decimal: str
    notes: list[Note]
    sheet: bool = False  # whether a record counts as one line, whatever it holds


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
    wanted = None if reading.no_header else {folded(hint): hint for hint in hints}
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


def _guess(separator: str, records: list[_Record], wanted: dict[str, str] | None, fixed: bool) -> _Guess | None:
    if not records:
        return None
    last = records[-50:]
    width = max(Counter(each.filled for each in last).items(), key=lambda item: item[::-1])[0]
    fields = max(Counter(len(each.cells) for each in last).items(), key=lambda item: item[::-1])[0]

    def fits(record: _Record) -> bool:
        return width <= len(record.cells) and record.filled <= fields and 2 * _count(record) > width

    def starts(record: _Record) -> bool:
        """With no header, a row of full width that holds a number is data, however it looks."""
        data = wanted is None and width <= len(record.cells) and _numbers(record) and record.cells[0][:2].strip() != "#"
        return bool(data) or (fits(record) and not _comment(record))

    index, best = 0 if fixed else next((i for i, each in enumerate(records) if starts(each)), 0), (False, 0, 0)
    for place, record in enumerate(records[: 1 if fixed else None] if wanted else []):
        if best[1] and _numbers(record) and fits(record):
            break  # the data has begun
        if place > index and _numbers(record) and not _numbers(records[index]):
            continue  # a row of data, in which some level happens to be spelled like a column
        options = [record, _uncommented(record)] if _comment(record) else [record]
        for option in options:
            found = {cell.strip(): name for cell in option.cells if wanted and (name := wanted.get(folded(cell)))}
            score = (fits(option), len(set(found.values())), sum(cell == name for cell, name in found.items()))
            if score[1] and (score > best or (score == best and option is record and _heads(records, place))):
                index, best, records[place] = place, score, option
    header, below = records[index], records[index + 1 :]
    agreeing = sum(each.filled <= len(header.cells) and len(each.cells) >= header.filled for each in below)
    if (
        separator == "\t"
        and header.filled > 1
        and all(cell.endswith(",") for cell in header.cells[: header.filled - 1])
    ):
        return None  # the tabs only pad commas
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
    header, notes, separator = guess.header, list[Note](), guess.separator
    line = skipped + header.first + 1
    rows = [header, *guess.below] if reading.no_header else guess.below
    # A blank title makes a column only if most rows fill it. Otherwise a value there has slipped sideways.
    usual = median_low([each.filled for each in rows] or [0])
    titles = header.cells[: max(header.filled, usual)]
    if reading.no_header:
        titles = [str(place + 1) for place in range(max(min(each.filled, len(header.cells)) for each in rows))]
    elif separator != "," and usual == len(header.cells) + 1 and _row_names(rows, separator):
        titles = ["", *titles]
    for record in guess.above:
        if _numbers(record) == _count(record) and (record.filled > 1 or len(titles) == 1 or reading.no_header):
            raise DataError(
                f"{name} line {skipped + record.first + 1} looks like data, but the table seems to start on "
                f"line {line}. Fix it, or say how many lines lie above the header with --skip-rows."
            )
    if guess.above:
        notes.append(note(f"{name}: skipped {counted(line - 1, 'line')} above the table; --skip-rows overrides this."))
    if not reading.no_header:
        notes += _doubts(f"{name} line {line}", guess)
    fields = Counter(len(each.cells) for each in rows).most_common(1)[0][0] if rows else 0
    decimal, remark = reading.decimal_mark, None
    if decimal is None:
        decimal, remark = decimal_mark(separator, [each.cells for each in rows])
    if decimal == separator == "," and len(titles) == 1 and not reading.separator:
        separator, fields = ";", 1
    notes += [remark.about(name)] if remark else []
    body = skipped + (header.first if reading.no_header else header.end)
    return Dialect(separator, titles, max(fields, len(titles)), body, decimal, notes)


def _row_names(rows: list[_Record], separator: str) -> bool:
    """Whether the first cells label the rows, as when R or pandas leaves their title out."""
    firsts = [each.cells[0] for each in rows]
    if all(each.isascii() and each.isdigit() for each in firsts):
        return len(rows) > 1 and all((len(a), a) < (len(b), b) for a, b in pairwise(firsts))
    return separator not in _SPACED and len(set(firsts)) == len(rows) > 1 and not any(map(NUMBER.fullmatch, firsts))


def _doubts(where: str, guess: _Guess) -> list[Note]:
    """About a header that holds numbers, unless they could well be years."""
    numbers = [text for cell in guess.header.cells if NUMBER.fullmatch(text := cell.strip())]
    if len(numbers) == _count(guess.header):
        if not guess.named or not all(map(str.isdigit, numbers)) or len(set(numbers)) < len(numbers):
            raise DataError(
                f"{where} holds only numbers, so it may be no header. Pass --no-header, and name the columns 1, 2, ..."
            )
    elif all(re.fullmatch(r"[12]\d{3}", each) for each in numbers):
        return []
    return [warning(f"{where} was read as names, but holds numbers. If it is data, pass --no-header.")]
