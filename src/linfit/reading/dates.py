"""Count dates and times in days since 1970-01-01. Formats have `strptime`'s codes, and %q for a quarter."""

import calendar
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.errors import UsageError, pasteable
from linfit.numerics.linalg import Floats
from linfit.reading import arrays

ISO = "ISO8601"
CLOCK = "%H:%M"
ISO_DATE = re.compile(r"\d{4}-\d\d?-\d\d?")
_NAMES = "|".join([*calendar.month_name[1:], *calendar.day_name, "Sept", *calendar.month_abbr[1:]])
_LONG_NAME = re.compile(rf"(?<![a-z])({_NAMES})(?![a-z])\.?|(?<=\d)(?:st|nd|rd|th)\b", re.IGNORECASE)
_CLOCKS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M%p")
_ZONED = ("%H:%M:%S%z", "%H:%M:%S %z", "%H:%M:%S %Z", "%H:%M%z", "%H:%M:%S.%f%z", "%H:%M:%S.%f %z", "%H:%M:%S.%f %Z")
_ARROW_READS = re.compile(r"(?=.*%[Yy])(%[YymdbBaAHIMSp]|[^%])*")
_HAS_TIME = re.compile("%[HIMSpzZcX]")
_QUARTERS = {"Q1": "Q#01", "Q2": "Q#04", "Q3": "Q#07", "Q4": "Q#10"}  # as their first months
_PROBES = 20
_YEAR_1000 = -354_285  # in days
_SECONDS = 86_400
_MICROSECONDS = 86_400e6


def abbreviated(text: str) -> str:
    """With three letters for the name of a month or a weekday, and no ending on the day's number."""
    return _LONG_NAME.sub(lambda found: (found[1] or "")[:3], text)


def reads(pattern: str, value: str) -> bool:
    """Digits alone must fill the format exactly, or any large number would pass for a date."""
    if "Q%q" in pattern:
        pattern = pattern.replace("Q%q", "Q#%m")
        value = re.sub("Q[1-4]", lambda found: _QUARTERS[found[0]], value)
    try:
        moment = datetime.strptime(value, pattern)
    except (ValueError, re.error):
        return False
    if value.removesuffix(".0").isdigit() and "%Y" in pattern:
        return 1500 <= moment.year <= 2200 and moment.strftime(pattern) == value
    return True


def is_clock(pattern: str) -> bool:
    """Whether a format has no year, so that it counts from midnight, or from 1 January."""
    return pattern != ISO and not re.search("%[YyGcxs]", pattern)


def days(texts: arrays.Array, pattern: str) -> Floats:
    """NaN where a text is null or no date. Times without a zone count as UTC. ISO is always accepted."""
    if pattern == ISO and (found := _iso_days(texts)) is not None:
        return found
    if not _HAS_TIME.search(pattern) and (found := _days_plus_clocks(texts, pattern)) is not None:
        return found
    return _each_distinct(_days_in_any_spelling, texts, pattern)


def _each_distinct(read: Callable[[arrays.Array, str], Floats], texts: arrays.Array, pattern: str) -> Floats:
    encoded = texts.dictionary_encode()
    return np.append(read(encoded.dictionary, pattern), np.nan)[arrays.codes(encoded)]


def _days_plus_clocks(texts: arrays.Array, pattern: str) -> Floats | None:
    """If all end in a time as ISO writes it. The moments may all differ, but their days are few."""
    if not _ARROW_READS.fullmatch(pattern) or not pc.all(pc.match_substring(texts, ":")).as_py():
        return None
    with suppress(pa.ArrowInvalid):
        halves = pc.split_pattern(texts, " ", max_splits=1, reverse=True)
        day, clock = (pc.list_element(halves, arrays.from_numbers([half])[0]) for half in (0, 1))
        times = _iso_days(pc.binary_join_element_wise(arrays.scalar("1970-01-01"), clock, arrays.scalar("T")))
        if times is not None:
            found = _each_distinct(_days_by_arrow, day, pattern) + times
            return found if np.isnan(found).sum() == texts.null_count else None
    return None


def _iso_days(texts: arrays.Array) -> Floats | None:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return _ticks(texts.cast(pa.timestamp("us", zone))) / _MICROSECONDS
    return None


def _days_in_any_spelling(texts: arrays.Array, pattern: str) -> Floats:
    """Arrow reads the usual spellings quickly. pandas gets what is left."""
    if "Q%q" in pattern:
        pattern = pattern.replace("Q%q", "Q#%m")
        for quarter, month in _QUARTERS.items():
            texts = pc.replace_substring(texts, quarter, month)
    spellings = _spellings(pattern)
    found = np.full(len(texts), np.nan)
    left = np.arange(len(texts))
    for spelling in filter(_ARROW_READS.fullmatch, spellings):
        probes = texts.take(arrays.from_numbers(left[:: len(left) // _PROBES + 1]))
        if not np.isnan(_days_by_arrow(probes, spelling)).all():
            found[left] = _days_by_arrow(texts.take(arrays.from_numbers(left)), spelling)
            left = left[np.isnan(found[left])]
        if not len(left):
            return found
    found[left] = _days_by_pandas(texts.take(arrays.from_numbers(left)).to_pylist(), spellings)
    return found


def _days_by_arrow(texts: arrays.Array, spelling: str) -> Floats:
    """Arrow takes 24 for a whole year, and some versions take 30 February for a day in March."""
    moments = pc.strptime(texts, spelling, "s", error_is_null=True)
    found = _ticks(moments) / _SECONDS
    found[found < _YEAR_1000] = np.nan
    early = np.flatnonzero(_ticks(pc.day(moments)) <= 3)
    suspects = early[arrays.truths(pc.match_substring_regex(texts.take(arrays.from_numbers(early)), "29|3[01]"))]
    for row in suspects.tolist():
        if not reads(spelling, abbreviated(texts[row].as_py())):
            found[row] = np.nan
    return found


def _days_by_pandas(texts: list[str], spellings: list[str]) -> Floats:
    import pandas as pd

    left = pd.Series(texts, dtype=object)
    left = left[~left.str.lower().isin(["now", "today"])]
    if "%b" in spellings[0] and not re.search(r"%[AB]|%b\.|%d[a-z]", spellings[0]):
        left = left.map(abbreviated)
    found = np.full(len(texts), np.nan)
    for spelling in spellings:
        if left.empty:
            break
        candidates = left[left.str.match(ISO_DATE).astype(bool)] if spelling == ISO else left
        try:
            moments = pd.to_datetime(candidates, format=spelling, utc=True, errors="coerce").dropna()
        except (ValueError, re.error) as error:
            raise UsageError(f"{pasteable('--date-format', spellings[0])} is not a valid format: {error}.") from None
        start = np.datetime64("1900-01-01" if is_clock(spelling) else "1970-01-01", "us")
        ticks = moments.dt.tz_localize(None).to_numpy("datetime64[us]") - start
        found[moments.index] = ticks.astype(float) / _MICROSECONDS
        left = left.drop(moments.index)
    return found


def _ticks(moments: arrays.Array) -> Floats:
    return arrays.floats(moments.cast(pa.int64()).cast(pa.float64(), safe=False))


def _spellings(pattern: str) -> list[str]:
    """The format itself, then with each way to add a time of day, then ISO."""
    if pattern == CLOCK:
        return list(_CLOCKS)
    if _HAS_TIME.search(pattern):
        return [pattern, ISO]
    day = "%Y-%m-%d" if pattern == ISO else pattern
    timed = [day + joint + clock for joint in (" ", "T", ", ", ":") for clock in (*_CLOCKS, *_ZONED)]
    return [pattern, *timed, ISO]
