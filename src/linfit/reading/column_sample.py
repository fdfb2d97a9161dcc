"""What the first rows show of one column, and how it is therefore read."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import pyarrow.compute as pc

from linfit.errors import DataError, pasteable, quoted
from linfit.reading import date_formats, dates
from linfit.reading.arrays import Array
from linfit.reading.column import Column
from linfit.reading.doubtful_levels import suspected_markers
from linfit.reading.number_formats import AmbiguousMark, formatted
from linfit.reading.numbers import loose_number
from linfit.reading.source import Source
from linfit.reading.spelling import DRESSED_NUMBER, NUMBER, SPREADSHEET_ERROR, tidy
from linfit.reading.table import Declaration

_MOST_READ = 2000  # distinct values that are looked at one by one
_FIRST_CELLS = 100
_NUMERIC = (NUMBER, DRESSED_NUMBER, SPREADSHEET_ERROR)
_WITH_UNIT = re.compile(r"[-+]?[\d.,]+ ?([^\d.,]{1,8})")


@dataclass
class ColumnSample:
    """Cells are counted as `plain` a whole chunk at a time, and only the other chunks are looked into."""

    stated: Column  # what the options say of it
    declared: Declaration = field(default_factory=Declaration)
    copy: bool = False  # whether an earlier column has the same title
    decimal: str = "."  # the file's mark
    plain: int = 0  # numbers, in chunks that hold nothing else
    first: Array | None = None  # the first such chunk, null where a value is missing
    example: str = ""  # a value
    padded: str | None = None  # a number written with leading zeros
    texts: Counter[str] = field(default_factory=Counter)  # the other cells, unless missing
    formats: list[str] = field(default_factory=list)  # of dates; two mean ambiguity
    complete: bool = False  # whether all of the rows were seen

    @property
    def name(self) -> str:
        return self.stated.name

    @property
    def loose(self) -> bool:
        return self.stated.loose

    @property
    def empty(self) -> bool:
        return not self.plain and not self.texts

    @cached_property
    def text(self) -> bool:
        """Whether it is read as levels, unless the model says otherwise."""
        if self.empty or self.formats or self.loose:
            return False
        return self.declared.categorical or not self.numeric

    @property
    def numeric(self) -> bool:
        """Most cells or most distinct values are numbers, perhaps with marks or one unit."""
        if not self.texts:
            return self.plain > 0
        counts = {text: count for text, count in islice(self.texts.items(), _MOST_READ) if text.strip(".-–?*:")}
        numbers = [count for text, count in counts.items() if any(each.fullmatch(text) for each in _NUMERIC)]
        if 2 * (self.plain + sum(numbers)) > self.plain + sum(counts.values()):
            return True
        units = Counter(unit[1] for text in counts if (unit := _WITH_UNIT.fullmatch(text)))
        measured = max(units.values(), default=0)
        return 2 * len(numbers) > max(len(counts), 6) or 2 * measured > max(len(counts), 24)

    @property
    def values(self) -> list[str]:
        """Some distinct values."""
        plain = [] if self.first is None else self.first[:_FIRST_CELLS].drop_null().unique().to_pylist()
        return [*plain, *islice(self.texts, _MOST_READ)]

    @property
    def variety(self) -> int:
        """About how many distinct values there are."""
        return max(len(self.values), len(self.texts))

    @property
    def identifier(self) -> bool:
        """Text with about as many values as rows."""
        distinct = len(self.texts)
        rows = self.texts.total()
        return distinct == rows > 2 or (distinct > 20 and 2 * distinct > rows)

    @property
    def possible_date_format(self) -> str | None:
        """Of values that were not taken for dates, but may be."""
        if self.formats or not date_formats.may_be_date(self.example) or len(self.values) < 2:
            return None
        return date_formats.possible_format(self.values[:_FIRST_CELLS])

    @property
    def ignored(self) -> list[str]:
        """The texts around its numbers, the commonest first."""
        found = (loose_number(text) for text in self.texts)
        return [text for text, _ in Counter(each.ignored for each in found if each and each.ignored).most_common()]

    def column(self, source: Source, label: bool = False) -> Column:
        """A `label` is only ever read as levels, so its dates and numbers need no format."""
        if len(self.formats) > 1 and not label:
            choices = " or ".join(pasteable("--date-format", each) for each in self.formats)
            raise DataError(
                f"{source.name}: column {quoted(self.name)} holds dates such as {quoted(self.example)}, "
                f"whose day and month could be either way round. Pass {choices}."
            )
        stated = source.stated(self.name)
        plain = replace(stated, group_mark=None, decimal_mark=None, loose=False)
        if self.formats:
            return replace(plain, kind="date", date_format=self.formats[0])
        if self.text and (label or not self.numeric):
            return replace(plain, kind="text")
        if label:
            return plain
        if number := source.doubtful_number(self.name):
            raise self._ambiguity(source, number)
        return self.with_format(stated, source)

    def as_levels(self, column: Column, source: Source) -> tuple[Column, frozenset[str]]:
        """The column, and the texts that it may hold only once the user says whether they are missing values."""
        markers = suspected_markers(column, self.texts, source.watch.mentions.get(self.name, ()))
        return replace(column, not_na=("NA", *column.not_na)) if "NA" in markers else column, markers

    def with_format(self, column: Column, source: Source) -> Column:
        """A column of numbers, with the currency and the marks that this sample shows."""
        if self.declared.numeric or not (self.texts or column.formatted or column.decimal_mark):
            return column
        texts = {*self.texts, *self.values}
        if column.loose:
            texts = {found.number for text in texts if (found := loose_number(text))}
        try:
            return formatted(column, sorted(texts), self.plain, self.decimal, source.reading)
        except AmbiguousMark as doubt:
            raise self._ambiguity(source, doubt.text) from None

    def _ambiguity(self, source: Source, number: str) -> DataError:
        mark = "," if "," in number else "."
        return DataError(
            f"{source.name}: column {quoted(self.name)} holds {quoted(number)}, which can be read in two ways. "
            f"Pass --thousands '{mark}' if that mark groups digits, or --decimal '{mark}' if not."
        )

    def add_texts(self, cells: Array, date_format: str | None) -> None:
        """Count a chunk that is not all plain numbers. `date_format` is the user's."""
        counts = pc.value_counts(cells)
        markers = self.stated.missing
        for cell, count in zip(counts.field(0).to_pylist(), counts.field(1).to_pylist(), strict=True):
            if (text := tidy(cell)) not in markers:
                self.texts[text] += count
        values = list(self.texts)
        values = values[:: len(values) // _MOST_READ + 1]
        if not values:
            return
        self.example = self.example or values[0]
        self.padded = self.padded or next((text for text in values if re.fullmatch(r"0\d+", text)), None)
        probes = values[:_FIRST_CELLS]
        if date_format and 2 * sum(_reads(date_format, value) for value in probes) > len(probes):
            self.formats = [date_format]
        elif len(values) > self.plain and not (self.declared.categorical or self.loose):
            found = date_formats.formats(values)
            self.formats = [date_format] if date_format and date_format in found else found


def _reads(date_format: str, value: str) -> bool:
    return dates.reads(date_format, value) or (
        "%b" in date_format and dates.reads(date_format, dates.abbreviated(value))
    )
