"""Find the separator, the column titles and the decimal mark from the first lines of a text file."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from linfit.errors import DataError, Note, counted, listed, note, quoted
from linfit.options.reading import Reading
from linfit.reading.column import MISSING_NUMBERS, NUMBER, folded
from linfit.reading.decimals import Decimals, find_decimals
from linfit.reading.table import Margin
from linfit.reading.text.margins import NOTE_LABEL, STUDIED_COLUMNS, RowShape
from linfit.reading.text.records import SPACED, WIDE_SPACE, Record, split_records
from linfit.reading.values import delimiter_within

_TYPICAL_RECORDS = 50
_SEPARATORS = ("\t", ";", "|", ",", " ", WIDE_SPACE)  # of two that both fit, the earlier is meant
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.ASCII | re.IGNORECASE)  # Excel's way to name the separator
_YEAR = re.compile(r"[12]\d{3}")
_MOSTLY = 0.6


@dataclass(frozen=True)
class Layout:
    """How the first lines divide into titles, header and rows, if this is their separator."""

    separator: str
    above: list[Record]
    header: Record  # or the first row, if the file has none
    below: list[Record]
    named: bool  # whether the header holds a column that the user asked for

    @cached_property
    def agreement(self) -> float:
        """The share of rows that are as wide as the header."""
        header = self.header
        agreeing = sum(row.filled <= len(header.cells) and len(row.cells) >= header.filled for row in self.below)
        return agreeing / len(self.below) if self.below else 1


class _Width(NamedTuple):
    """Of the table's typical row."""

    filled: int
    fields: int

    def fits(self, record: Record) -> bool:
        return self.filled <= len(record.cells) and record.filled <= self.fields and 2 * len(record.texts) > self.filled


class _Claim(NamedTuple):
    """The reasons to take a record for the header, the weightiest first."""

    fits: bool
    names: int  # of the user's columns that it holds
    exact: int  # of those, the ones spelled as the user did


def find_layout(separator: str, records: list[Record], hints: Mapping[str, str] | None, fixed: bool) -> Layout:
    """`hints` are the user's columns by their folded names; None means no header. If `fixed`, no lines lie above."""
    records = _without_notes(records, separator)
    last = records[-_TYPICAL_RECORDS:]
    width = _Width(_commonest(each.filled for each in last), _commonest(len(each.cells) for each in last))
    start = 0 if fixed else _first_of_table(records, width, headed=hints is not None)
    named = _named_header(records[:1] if fixed else records, width, hints, start) if hints else None
    place, header = named or (start, records[start])
    return Layout(separator, records[:place], header, records[place + 1 :], named is not None)


def _without_notes(records: list[Record], separator: str) -> list[Record]:
    """Notes below a short table may outnumber its rows, and must not decide its width."""
    for place in range(len(records) - 1, 1, -1):
        if records[place].filled > 1 and records[place].has_numbers:
            rest = records[place + 1 :]
            lone = bool(rest) and rest[0].filled == 1 and separator not in SPACED
            if (lone or (rest and NOTE_LABEL.match(rest[0].texts[0]))) and records[place - 1].has_numbers:
                return records[: place + 1]
            break
    return records


def _commonest(counts: Iterable[int]) -> int:
    """Of two that are equally common, the greater."""
    times = Counter(counts)
    return max(times, key=lambda count: (times[count], count))


def _first_of_table(records: list[Record], width: _Width, headed: bool) -> int:
    for place, record in enumerate(records):
        if width.fits(record) and not record.is_comment:
            return place
        # With no header, a row of full width that holds a number is data, however it looks.
        remark = record.cells[0][:2].strip() == "#"
        if not headed and width.filled <= len(record.cells) and record.has_numbers and not remark:
            return place
    return 0


def _named_header(
    records: list[Record], width: _Width, hints: Mapping[str, str], start: int
) -> tuple[int, Record] | None:
    """The record with the best claim among those that hold one of the user's columns, and its place."""
    found = None
    best = _Claim(False, 0, 0)
    for place, record in enumerate(records):
        if found and record.has_numbers and width.fits(record):
            break  # the data has begun
        if (
            place > start
            and record.has_numbers
            and (records[start].numbers == records[start].texts or not records[start].has_numbers)
        ):
            continue  # a row of data, in which some value happens to be spelled like a column
        for option in [record, record.uncommented()] if record.is_comment else [record]:
            held = {cell.strip(): name for cell in option.cells if (name := hints.get(folded(cell)))}
            if not held:
                continue
            claim = _Claim(
                width.fits(option), len(set(held.values())), sum(cell == name for cell, name in held.items())
            )
            if claim > best or (claim == best and option is record and _heads_numbers(records, place)):
                found = (place, option)
                best = claim
    return found


def _heads_numbers(records: list[Record], place: int) -> bool:
    """Whether a record is all text and the next one is not."""
    return not records[place].has_numbers and any(each.has_numbers for each in records[place + 1 : place + 2])


@dataclass(frozen=True)
class Dialect:
    """How a text file writes its table."""

    shape: RowShape
    titles: list[str]  # as they are written
    body: int  # lines before the first row
    decimals: Decimals
    notes: list[Note]
    units: Margin | None = None  # first rows that seem to describe the columns
    finer: str | None = None  # what --delimiter would take, if the first row has a cell that looks like several
    sheet: bool = False  # whether a record counts as one line, whatever it holds


def find_dialect(name: str, lines: list[str], skipped: int, reading: Reading, hints: Collection[str]) -> Dialect:
    """`lines` follow the `skipped` ones. `hints` are names that the header is expected to hold."""
    declared = _DECLARED.fullmatch(lines[0]) if lines else None
    if declared:
        lines = lines[1:]
        skipped += 1
    layout = _best_layout(lines, _separators(reading, declared[1] if declared else None), reading, hints)
    if layout is None:
        raise DataError(
            f"{name} is empty{'' if reading.skip_rows is None else ' below the rows that --skip-rows skips'}."
        )
    header = layout.header
    start = header.first if reading.no_header else _end_of_header(layout, reading.skip_after_header or 0)
    rows = [row for row in [header, *layout.below] if row.first >= start]
    titles = _titles(layout, rows, reading.no_header, all(lines[row.first].startswith('"') for row in rows))
    notes = _notes_above(name, layout, skipped, alone=len(titles) == 1 or reading.no_header)
    where = f"{name} line {skipped + header.first + 1}"
    if not (reading.no_header or reading.header):
        _check_is_header(where, layout, rows)
    if len(rows) > 1 and len(titles) == len(header.cells) and all(row.filled == len(titles) + 1 for row in rows):
        raise DataError(
            f"{where} has {counted(len(titles), 'name')}, but each row has one field more. Add a name to the header: "
            "in front if the rows start with their own names, or at the end if they end in remarks."
        )
    if omitted := _omitted(layout.separator, titles, rows, hints):
        titles = titles[: -len(omitted)]
        notes.append(note(f"{name}: left out {listed(map(quoted, omitted))}: the rows end before them."))
    mark = reading.decimal_mark
    decimals = Decimals(mark) if mark else find_decimals(layout.separator, [row.cells for row in rows])
    if decimals.mark == "," and not mark and layout.separator != ";":
        notes.append(note(f"{name}: read commas in numbers as decimal marks; --decimal overrides this."))
    if decimals.mark == layout.separator == "," and len(titles) == 1 and not reading.separator:
        shape = RowShape(";", 1, 1, (0,))  # one column of decimal commas
    else:
        fields = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0
        shape = RowShape.of(layout.separator, len(titles), max(fields, len(titles)), rows)
    units = None if reading.no_header else shape.units(header, rows, start)
    finer = next(filter(None, map(delimiter_within, rows[0].texts[:STUDIED_COLUMNS])), None) if rows else None
    return Dialect(shape, titles, skipped + start, decimals, notes, units, finer)


def _separators(reading: Reading, declared: str | None) -> Sequence[str]:
    """Those that the file may have."""
    if reading.separator == " ":
        return (" ", WIDE_SPACE)
    if reading.separator:
        return (reading.separator,)
    if declared and declared.isascii() and declared not in '"\r':
        return (declared,)
    return _SEPARATORS


def _best_layout(
    lines: list[str], separators: Sequence[str], reading: Reading, hints: Collection[str]
) -> Layout | None:
    text = "".join(lines)
    present = [each for each in separators if each in text or each == ","] or separators
    names = None if reading.no_header else {folded(hint): hint for hint in hints}
    layouts: list[Layout] = []
    for separator in present:
        if not (records := split_records(lines, separator)):
            continue
        layout = find_layout(separator, records, names, fixed=reading.skip_rows is not None)
        if _only_pads_commas(layout) or any(_outranks(earlier, layout) for earlier in layouts):
            continue
        layouts.append(layout)
    return max(layouts, key=_merit, default=None)


def _merit(layout: Layout) -> tuple[bool, bool, bool, float, int]:
    """The reasons to prefer a layout, the weightiest first."""
    agreement = layout.agreement
    return layout.named, agreement > _MOSTLY, layout.header.filled > 1, agreement, -layout.header.first


def _only_pads_commas(layout: Layout) -> bool:
    leading = layout.header.cells[: layout.header.filled - 1]
    return layout.separator == "\t" and bool(leading) and all(cell.endswith(",") for cell in leading)


def _outranks(earlier: Layout, later: Layout) -> bool:
    """Whether two separators split the same header, and the earlier one splits every row alike."""
    same_header = earlier.header.first == later.header.first
    both_split = earlier.header.filled > 1 and later.header.filled > 1
    return same_header and both_split and earlier.separator != " " and earlier.agreement == 1


def _end_of_header(layout: Layout, extra: int) -> int:
    """The first line past the header and `extra` more rows, of which some may be blank or span lines."""
    last = layout.header.number + extra
    record = max((each for each in [layout.header, *layout.below] if each.number <= last), key=lambda each: each.number)
    return record.end + last - record.number


def _titles(layout: Layout, rows: list[Record], numbered: bool, labels_quoted: bool) -> list[str]:
    header = layout.header
    if numbered:
        width = max(min(row.filled, len(header.cells)) for row in rows)
        return [str(place + 1) for place in range(width)]
    # A blank title makes a column only if most rows fill it. Otherwise a value there is a remark, or has slipped.
    usual = median_low([row.filled for row in rows] or [0])
    titles = header.cells[: max(header.filled, usual)]
    if usual == len(header.cells) + 1 and _has_row_names(rows, layout.separator, labels_quoted):
        return ["", *titles]
    return titles


def _has_row_names(rows: list[Record], separator: str, labels_quoted: bool) -> bool:
    """Whether the first cells label the rows, as when R or pandas leaves their title out.

    Without R's quotes, one comma too many may as well lie within a number.
    """
    firsts = [row.cells[0] for row in rows]
    if labels_quoted and len(set(firsts)) == len(rows) > 1 and separator not in SPACED:
        return True
    if len(rows) < 2 or separator == ",":
        return False
    if all(each.isascii() and each.isdigit() for each in firsts):
        return all((len(a), a) < (len(b), b) for a, b in pairwise(firsts))
    return separator not in SPACED and len(set(firsts)) == len(rows) and not any(map(NUMBER.fullmatch, firsts))


def _omitted(separator: str, titles: list[str], rows: list[Record], hints: Collection[str]) -> list[str]:
    """The last titles, if every row ends before them and the user names none of them."""
    widths = {len(row.cells) for row in rows}
    if len(rows) < 2 or len(widths) > 1 or separator in SPACED:  # there, a title of two words would shift the rest
        return []
    omitted = titles[widths.pop() :]
    if not omitted or not all(map(str.strip, titles)) or not set(map(folded, hints)).isdisjoint(map(folded, omitted)):
        return []
    return omitted


def _notes_above(name: str, layout: Layout, skipped: int, alone: bool) -> list[Note]:
    """Refuse to skip what may be data. With `alone`, even a single number may be."""
    above = skipped + layout.header.first
    for record in layout.above:
        if record.numbers == record.texts and (record.filled > 1 or alone):
            raise DataError(
                f"{name} line {skipped + record.first + 1} looks like data, but the table seems to start on "
                f"line {above + 1}. Fix it, or say how many lines lie above the header with --skip-rows."
            )
    if not layout.above:
        return []
    return [note(f"{name}: skipped {counted(above, 'line')} above the table; --skip-rows overrides this.")]


def _check_is_header(where: str, layout: Layout, rows: list[Record]) -> None:
    """Refuse a header that has a number over every column of numbers, unless those are years or count the columns."""
    header = layout.header
    numbers = header.numbers
    first = rows[0].cells if rows else []
    over_numbers = [
        title.strip() for title, cell in zip(header.cells, first, strict=False) if NUMBER.fullmatch(cell.strip())
    ]
    if not numbers or any(
        title and not NUMBER.fullmatch(title) and title not in MISSING_NUMBERS for title in over_numbers
    ):
        return
    below = [number for row in rows for number in row.numbers]
    years = all(map(_YEAR.fullmatch, numbers)) and not all(map(_YEAR.fullmatch, below))
    counts = any(numbers == list(map(str, range(start, start + len(numbers)))) for start in (0, 1))
    counts = (
        counts and len(numbers) > 1 and (len(numbers) > 4 or not all(number.lstrip("-").isdigit() for number in below))
    )
    has_words = numbers != header.texts
    if len(set(numbers)) < len(numbers) or not ((years or counts) and (layout.named or has_words)):
        raise DataError(
            f"{where} holds {'' if has_words else 'only '}numbers, so it may be no header. Pass --no-header if it is "
            "data, and name the columns 1, 2, ..., or pass --header if it is names."
        )
