"""Under one separator, find which of a file's first records is the header, and how well the others agree with it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from linfit.reading.spelling import folded
from linfit.reading.text.cells import SPACED, Record
from linfit.reading.text.margins import NOTE_LABEL

_TYPICAL_RECORDS = 50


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
