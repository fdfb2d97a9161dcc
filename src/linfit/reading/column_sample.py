"""What the first rows show of one column: how it writes numbers or dates, and how it is therefore read."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import pyarrow.compute as pc

from linfit.errors import DataError, pasteable, quoted
from linfit.options.reading import Reading
from linfit.reading import dates
from linfit.reading.arrays import Array
from linfit.reading.column import CURRENCIES, DRESSED_NUMBER, NUMBER, PERCENT, SPACES, SPREADSHEET_ERROR, Column, tidy
from linfit.reading.dates import CLOCK, ISO, ISO_DATE, abbreviated, reads
from linfit.reading.doubtful_levels import suspected_markers
from linfit.reading.numbers import loose_number
from linfit.reading.source import Source
from linfit.reading.table import Declaration

_TIME = re.compile(
    r"(^|[ T,]+|(?<=\d{4}):)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)?$"
)
# A quick test that spares ordinary text the trial of every format. It is empty for a time alone.
_SHAPE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}|.{0,15}[A-Za-z]{3}.{0,18}\d\d|\d{8}T\d{6}.{0,5}"
    r"|\d{4}[-/ ]?[MQmq]\d\d?|\d{4}[-/]\d\d|\d{4} [A-Za-z]{3,9}|(\d\d?|Q\d)[-/ ]\d{4}|"
)
_SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")  # 2010-11 may be one
_YEAR_AND_NUMBER = ("%Y-%m", "%Y/%m")
_FORMATS = (
    *("%Y/%m/%d", "%Y.%m.%d"),
    *(f"%{a}{mark}%{b}{mark}%{year}" for year in "Yy" for mark in "/.-" for a, b in ("dm", "md")),
    *("%y-%m-%d", "%Y%m%dT%H%M%S", "%Y%m%dT%H%M%S%z"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%d/%b/%Y", "%d%b%Y", "%d. %b %Y", "%Y-%b-%d", "%b %d, %Y"),
    *("%b %d %Y", "%a, %d %b %Y", "%a, %b %d, %Y", "%a %b %d %Y", "%a %b %d %H:%M:%S %Y"),
    *(*_YEAR_AND_NUMBER, "%b %Y", "%b-%Y", "%Y %b", "%m/%Y", "%m-%Y", "%YM%m", "%Y-M%m"),
    *("%YQ%q", "%Y-Q%q", "%Y Q%q", "%Y/Q%q", "Q%q %Y", "Q%q-%Y", "Q%q/%Y"),
)
# Mar-19 may be a month of 2019 or a day of March, and 20190301 may be a number.
_POSSIBLE = (
    *("%Y%m%d", "%Y%m", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%d.0", "%Y%m.0"),
    *(f"%b{mark}%{unit}" for unit in "yd" for mark in ("-", " ", "/", "")),
    *("%d-%b", "%y-%b"),
)
_POSSIBLE_SHAPE = re.compile(r"(19|20)\d\d[01]\d([0-3]\d(\d\d){0,3})?(\.0)?|[A-Za-z]{3,9}[-/ ]?\d\d|\d\d-[A-Za-z]{3}")
_NO_DATE = re.compile(r"(0+|-?9+|-1)(\.0)?")  # what stands for a missing one among dates that are digits
_PROBES = 5
_MOST_READ = 2000  # distinct values that are looked at one by one
_FIRST_CELLS = 100
_NUMERIC = (NUMBER, DRESSED_NUMBER, SPREADSHEET_ERROR)
_WITH_UNIT = re.compile(r"[-+]?[\d.,]+ ?([^\d.,]{1,8})")
_UNIT = rf"[A-Z]{{0,2}}[{CURRENCIES}]|%"
_WRITTEN = re.compile(
    rf"(?P<lead>[-+−(]?)\s*(?P<before>{_UNIT})?\s*(?P<sign>[-+−(]?)\s*(?P<digits>[9.,](?:[9.,'’{SPACES}]*9)?)"
    rf"\s*\)?\s*(?P<after>{_UNIT})?\)?"
)
_GROUPED = re.compile(r"9{1,3}(?P<group>[^9])(?:9{2,3}(?P=group))*999(?:(?!(?P=group))(?P<decimal>[.,])9+)?")
_DECIMAL = re.compile(r"9*([.,])9+")
_NINES = str.maketrans("012345678", "9" * 9)
_OTHER = {".": ",", ",": "."}
_ENGLISH_CURRENCIES = {"$", "US$", "£", "¥", "₹"}  # whose users write 1,250 for a thousand and a quarter


def formats(values: Sequence[str]) -> list[str]:
    """The formats that read the most of these values, if that is over half. Two mean ambiguity."""
    days = [_TIME.sub("", value) if ":" in value else value for value in values]
    if 2 * sum(bool(_SHAPE.fullmatch(day)) for day in days) <= len(days):
        return []
    days = list(dict.fromkeys(map(abbreviated, days)))
    if days == [""]:
        return [CLOCK]
    if 2 * sum(bool(ISO_DATE.fullmatch(day)) for day in days) > len(days):
        return [ISO]
    probes = days[:: max(len(days) // _PROBES, 1)]
    plausible = [each for each in _FORMATS if any(reads(each, probe) for probe in probes)]
    counts = {each: sum(reads(each, day) for day in days) for each in plausible}
    most = max(counts.values(), default=0)
    best = [each for each, count in counts.items() if count == most and 2 * count > len(days)]
    if best and best[0] in _YEAR_AND_NUMBER and (most < len(days) or all(map(_is_season, days))):
        return []
    return best[:1] if best and "%m" not in best[0] else best  # a month's name leaves no doubt


def possible_formats(values: Sequence[str]) -> list[str]:
    """Those that read all these values, though they need not be dates at all."""
    values = [value for value in values if not _NO_DATE.fullmatch(value)]
    if len(values) < 2 or not all(map(_POSSIBLE_SHAPE.fullmatch, values)):
        return []
    one_number = len({re.sub(r"\D", "", value) for value in values}) == 1  # is a year, and not a day
    patterns = [each for each in _POSSIBLE if not (one_number and "%d" in each)]
    return [each for each in patterns if all(reads(each, abbreviated(value)) for value in values)]


def _is_season(value: str) -> bool:
    years = _SEASON.fullmatch(value)
    return years is not None and int(years[2]) == (int(years[1]) + 1) % 100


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
    def codes_advice(self) -> str:
        missing = (pasteable("--na", f"{self.name}={code}") for code in self.declared.labels)
        flags = " ".join([pasteable("--as-is", self.name), *missing])
        return f"To read the numbers behind its labels, pass {flags}." if self.declared.labelled else ""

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
        numeric = [text for text in counts if any(each.fullmatch(text) for each in _NUMERIC)]
        are_bands = not self.plain and all(text[0] in "<>" for text in numeric)  # such as <38 and >38
        numbers = [] if are_bands else [counts[text] for text in numeric]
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
    def possible_date_formats(self) -> list[str]:
        """Of values that were not taken for dates, but may be."""
        if self.formats or not (_POSSIBLE_SHAPE.fullmatch(self.example) or _NO_DATE.fullmatch(self.example)):
            return []
        return possible_formats(self.values[:_FIRST_CELLS])

    @property
    def date_choices(self) -> str:
        """The flags that would read it as dates. Empty if none would."""
        flags = [pasteable("--date-format", each) for each in self.possible_date_formats]
        if len(flags) > 1:
            flags = [f"{flag} ({'a month and a year' if '%y' in flag else 'a day of one year'})" for flag in flags]
        return " or ".join(flags)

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
            found = formats(values)
            self.formats = [date_format] if date_format and date_format in found else found


def _reads(date_format: str, value: str) -> bool:
    return dates.reads(date_format, value) or (
        "%b" in date_format and dates.reads(date_format, dates.abbreviated(value))
    )


class Cell(NamedTuple):
    """What the writing of one number shows."""

    text: str
    unit: str | None
    sign: str  # an opening bracket, a minus, or nothing
    group: str | None  # a mark that surely divides groups of digits
    decimal: str | None  # one that surely does not
    doubtful: str | None  # one that could be either, as in 1,250


class AmbiguousMark(Exception):
    """A number whose one mark could be read in two ways, in a column where no other tells which."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text


def formatted(column: Column, texts: Collection[str], plain: int, decimal: str, reading: Reading) -> Column:
    """The column with the format of these distinct texts, which come beside so many `plain` numbers.

    `decimal` is the file's mark. Whatever stays in doubt stays unset, and is refused at its line when it is read.
    A format that the column already has, from a saved model, decides what the cells do not.
    """
    shapes = [text.translate(_NINES) for text in texts]
    times = Counter(shapes)
    cells = {
        shape: cell for shape, text in dict(zip(shapes, texts, strict=True)).items() if (cell := _cell(shape, text))
    }
    units = Counter[str | None]({None: plain})
    for shape, cell in cells.items():
        units[cell.unit] += times[shape]
    unit = _unit(units)
    signs = {cell.sign for cell in cells.values()}
    brackets = _is_currency(unit) or ("(" in signs and "-" not in signs)
    column = replace(column, unit=unit, brackets=brackets or column.brackets)
    group, mark = _marks(column, cells.values(), decimal, reading)
    return replace(column, group_mark=group, decimal_mark=mark)


def _cell(shape: str, text: str) -> Cell | None:
    """`shape` is the text with 9 for every digit."""
    written = _WRITTEN.fullmatch(shape) if len(shape) < 60 else None
    if written is None:
        return None
    unit = written["before"] or written["after"]
    sign = (written["lead"] + written["sign"]).replace("+", "").replace("−", "-")
    digits = re.sub(f"[{SPACES}]", " ", written["digits"])
    grouped = _GROUPED.fullmatch(digits)
    decimal = _DECIMAL.fullmatch(digits)
    if grouped and decimal:
        return Cell(text, unit, sign, None, None, decimal[1])
    if grouped:
        return Cell(text, unit, sign, grouped["group"], grouped["decimal"] or _OTHER.get(grouped["group"]), None)
    return Cell(text, unit, sign, None, decimal[1] if decimal else None, None)


def _unit(counts: Counter[str | None]) -> str | None:
    """The commonest sign. Percentages must outnumber plain numbers, since the two cannot share a column."""
    signs = [unit for unit, _ in counts.most_common() if unit is not None]
    if not signs or (signs[0] == PERCENT and counts[PERCENT] <= counts[None]):
        return None
    return signs[0]


def _is_currency(unit: str | None) -> bool:
    return unit not in (None, PERCENT)


def _marks(column: Column, cells: Collection[Cell], decimal: str, reading: Reading) -> tuple[str | None, str | None]:
    """The marks for groups and for decimals, each None where the file's own decimal mark is all it takes."""
    if reading.thousands in _OTHER:
        return reading.thousands, reading.decimal_mark
    groups = {cell.group for cell in cells if cell.group}
    decimals = {cell.decimal for cell in cells if cell.decimal}
    if len(groups) > 1 or len(decimals) > 1 or (reading.decimal and decimals - {reading.decimal}):
        return reading.thousands, reading.decimal
    group = reading.thousands or min(groups, default=None)
    mark = min(decimals, default=reading.decimal)
    if not (group or column.formatted):
        return None, reading.decimal or (column.decimal_mark and (mark or decimal))
    if group is None and column.group_mark and column.group_mark != mark:
        if mark is None and column.group_mark == decimal:  # the model and the file disagree
            _refuse_doubt(cells)
            return None, None
        return column.group_mark, mark or column.decimal_mark
    if group is None and _is_currency(column.unit):
        mark = mark or column.decimal_mark or _currency_mark(column, cells, decimal)
        group = _OTHER.get(mark or "")
    return group, mark


def _currency_mark(column: Column, cells: Collection[Cell], decimal: str) -> str | None:
    """The decimal mark of amounts that do not show it. In €1.250 the point is at least as likely to group digits."""
    if decimal == "." and column.unit in _ENGLISH_CURRENCIES:
        return decimal
    _refuse_doubt(cells)
    return None


def _refuse_doubt(cells: Collection[Cell]) -> None:
    for cell in cells:
        if cell.doubtful:
            raise AmbiguousMark(cell.text)
