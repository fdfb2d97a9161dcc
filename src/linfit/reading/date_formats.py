"""Tell from some of a column's cells how it writes its dates."""

import re
from collections.abc import Sequence

from linfit.reading.dates import CLOCK, ISO, ISO_DATE, abbreviated, reads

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
_POSSIBLE = ("%Y%m%d", "%Y%m", "%b-%y", "%b %y", "%b/%y", "%b%y", "%y-%b")
_POSSIBLE_SHAPE = re.compile(r"(19|20)\d\d[01]\d([0-3]\d)?|[A-Za-z]{3,9}[-/ ]?\d\d|\d\d-[A-Za-z]{3}")
_PROBES = 5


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


def may_be_date(value: str) -> bool:
    """A quick test, before `possible_format`."""
    return bool(_POSSIBLE_SHAPE.fullmatch(value))


def possible_format(values: Sequence[str]) -> str | None:
    """A format that reads all these values, though they need not be dates at all."""
    if not values or not all(map(may_be_date, values)):
        return None
    return next((each for each in _POSSIBLE if all(reads(each, abbreviated(value)) for value in values)), None)


def _is_season(value: str) -> bool:
    years = _SEASON.fullmatch(value)
    return years is not None and int(years[2]) == (int(years[1]) + 1) % 100
