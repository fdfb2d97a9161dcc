"""Recognise dates and times, and count them in days since 1970-01-01."""

import calendar
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa

from linfit.errors import UsageError
from linfit.numerics.linalg import Floats
from linfit.reading import arrays

ISO = "ISO8601"
CLOCK = "%H:%M"
_ISO_DATE = re.compile(r"\d{4}-\d\d?-\d\d?")
_TIME = re.compile(
    r"(^|[ T,]+|(?<=\d{4}):)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([AaPp][Mm])? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)?$"
)
_SHAPE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}|.{0,15}[A-Za-z]{3}.{0,18}\d\d|\d{4}-\d\d|\d{8}T\d{6}.{0,5}|")
_NAMES = "|".join([*calendar.month_name[1:], *calendar.day_name, "Sept", *calendar.month_abbr[1:]])
_LONG_NAME = re.compile(rf"(?<![a-z])({_NAMES})(?![a-z])\.?|(?<=\d)(?:st|nd|rd|th)\b", re.IGNORECASE)
_MONTHS = ("%Y-%m", "%b %Y", "%b-%Y")  # only if every value is one, since 2010-11 may be a season
_DAYS = (
    *(f"%Y{m}%m{m}%d" for m in "/."),
    *(f"%{a}{m}%{b}{m}%{y}" for y in "Yy" for m in "/.-" for a, b in ("dm", "md")),
    *("%y-%m-%d", "%Y%m%dT%H%M%S", "%Y%m%dT%H%M%S%z"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%d/%b/%Y", "%d%b%Y", "%d. %b %Y", "%Y-%b-%d", "%b %d, %Y"),
    *("%b %d %Y", "%a, %d %b %Y", "%a, %b %d, %Y", "%a %b %d %Y", "%a %b %d %H:%M:%S %Y"),
    *_MONTHS,
)
_CLOCKS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M%p")
_ZONED = ("%H:%M:%S%z", "%H:%M:%S %z", "%H:%M:%S %Z", "%H:%M%z", "%H:%M:%S.%f%z", "%H:%M:%S.%f %z", "%H:%M:%S.%f %Z")
_MICROSECONDS = 86_400e6


def formats(values: Sequence[str]) -> list[str]:
    """The formats that read the most of these values, if that is over half. Two mean ambiguity."""
    days = [_TIME.sub("", value) for value in values]
    if 2 * sum(bool(_SHAPE.fullmatch(day)) for day in days) <= len(days):
        return []
    days = list(dict.fromkeys(map(_abbreviated, days)))
    if days == [""]:
        return [CLOCK]
    if 2 * sum(bool(_ISO_DATE.fullmatch(day)) for day in days) > len(days):
        return [ISO]
    probes = days[:: max(len(days) // 5, 1)]
    counts = {each: sum(reads(each, day) for day in days) for each in _DAYS if any(reads(each, p) for p in probes)}
    most = max(counts.values(), default=0)
    best = [each for each, count in counts.items() if count == most > len(days) - (1 if each in _MONTHS else count)]
    return best[:1] if best and "%m" not in best[0] else best  # a month's name leaves no doubt


def _abbreviated(text: str) -> str:
    """With three letters for the name of a month or a weekday, and no ending on the day's number."""
    return _LONG_NAME.sub(lambda found: (found[1] or "")[:3], text)


def reads(pattern: str, value: str) -> bool:
    try:
        datetime.strptime(value, pattern)
    except (ValueError, re.error):
        return False
    return True


def days(texts: arrays.Array, pattern: str) -> Floats:
    """NaN where a text is null or no date. Times without a zone count as UTC. ISO is always accepted."""
    if pattern == ISO:
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                ticks = texts.cast(pa.timestamp("us", zone)).cast(pa.int64())
                return arrays.floats(ticks.cast(pa.float64(), safe=False)) / _MICROSECONDS
    import pandas as pd

    left = pd.Series(texts.to_pylist(), dtype=object).dropna()
    left = left[~left.str.lower().isin(["now", "today"])]
    left = left.map(_abbreviated) if "%b" in pattern and pattern in _DAYS else left
    found = np.full(len(texts), np.nan)
    for spelling in _spellings(pattern):
        if spelling == ISO:
            left = left[left.str.match(_ISO_DATE).astype(bool)]
        if left.empty:
            break
        try:
            moments = pd.to_datetime(left, format=spelling, utc=True, errors="coerce").dropna()
        except (ValueError, re.error) as error:
            raise UsageError(f"--date-format {pattern} is not a valid format: {error}.") from None
        undated = spelling != ISO and not re.search("%[YyGcxs]", spelling)
        start = np.datetime64("1900-01-01" if undated else "1970-01-01", "us")
        ticks = moments.dt.tz_localize(None).to_numpy("datetime64[us]") - start
        found[moments.index] = ticks.astype(float) / _MICROSECONDS
        left = left.drop(moments.index)
    return found


def _spellings(pattern: str) -> list[str]:
    if pattern == CLOCK:
        return list(_CLOCKS)
    day = "%Y-%m-%d" if pattern == ISO else pattern
    timed = [day + joint + clock for joint in (" ", "T", ", ", ":") for clock in (*_CLOCKS, *_ZONED)]
    return [pattern, *([] if re.search("%[HIMSpzZcX]", pattern) else timed), ISO]
