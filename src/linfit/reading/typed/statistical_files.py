"""Stata, SAS and SPSS files, which pyreadstat reads whole."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from linfit.options.reading import Reading
from linfit.reading.column import matches
from linfit.reading.header import ColumnOptions
from linfit.reading.streams import Origin, failing
from linfit.reading.table import Declaration
from linfit.reading.typed.frame import FramePart

_DAY = 86_400  # seconds
_SAS_MOMENTS = r"DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|NLDATM[A-Z]*|[BE]8601D[NTXZ]|IS8601D[NTZ]"
_SAS_DAYS = (
    r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|YEAR|QTRR?|MONTH|MONNAME|DOWNAME|DAY|JULIAN"
    r"|WEEKDA(TE|TX|Y)|WORDDAT[EX]|NLDATE[A-Z]*|EURDF(DD|DE|MY|WDX|WKX)|(B|E|IS)8601DA"
)
# For each display format of a time: the day from which it counts, or None for a duration, and its unit in seconds.
_TIMES: dict[str, dict[str, tuple[str | None, float]]] = {
    "dta": {r"%-?t?d.*": ("1960-01-01", _DAY), r"%-?t[cC].*": ("1960-01-01", 1e-3)},
    "sas": {
        rf"({_SAS_MOMENTS})[\d.]*": ("1960-01-01", 1),
        rf"({_SAS_DAYS})[\d.]*": ("1960-01-01", _DAY),
        r"(TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(B|E|IS)8601TM)[\d.]*": (None, 1),
    },
    "spss": {r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*": ("1582-10-14", 1), r"[DM]?TIME[\d.]*": (None, 1)},
}
_STATA_PERIOD = re.compile(r"%-?t([wmqh]).*")
_MONTHS = {"m": 1, "q": 3, "h": 6}
_WEEKS = 52  # in each of Stata's years
_READERS = {"dta": "dta", "sas7bdat": "sas", "xport": "sas", "sav": "spss", "por": "spss"}
_MEANS_MISSING = re.compile(  # how a label starts. "Declined a lot" and "No missing teeth" are answers
    r"(?i)[\W\d]*((refus(ed|al)|(do(n['’]?t| not|es not)|did not) (know|apply|answer)|(no|not) (answer|response"
    r"|applicable|asked|stated|available|ascertained|known|in universe)\w*|non-?response|unknown|inapplicable|n/a"
    r"|prefer not|can(['’]?t|not) (choose|say)|keine angabe|wei(ß|ss) nicht|no (sabe|contesta)|ne sait pas)\b"
    r"|(declined|refuse|missing|na|dk|iap|niu)( (to \w+|data|values?|by design))?\s*($|[/,;:(]))"
)


class StatisticalPart(FramePart):
    """A column whose every value has a label is levels, in the order of their codes. Any other keeps its numbers."""

    def __init__(self, origin: Origin, reading: Reading, form: str, as_is: Collection[str]) -> None:
        frame, described = _read(origin, reading, form)
        options = ColumnOptions(reading, list(frame.columns), origin.name)
        self._coded: dict[int, Declaration] = {}
        for place, name in enumerate(frame.columns):
            column = frame[name]
            stated = options.column(place, name)
            labels = {} if stated.as_is or matches(name, as_is) else described.variable_value_labels.get(name, {})
            codes = column.dropna().unique().tolist() if labels else []
            if codes and set(codes) <= set(labels):
                frame[name] = _as_levels(column, labels, stated.na)
                self._coded[place] = Declaration(labels=_non_answers(codes, labels), labelled=True, has_labels=True)
            elif column.dtype.kind in "iuf":
                frame[name] = _as_number(column, _READERS[form], described, name)
                self._coded[place] = replace(_labelled_codes(codes, labels), has_labels=bool(labels))
        super().__init__(origin.name, frame, reading, indexed=_starts_with_index(frame))

    def declarations(self) -> dict[int, Declaration]:
        declared = super().declarations()
        for place, coded in self._coded.items():
            declared[place] = replace(
                declared[place], na=coded.na, labels=coded.labels, labelled=coded.labelled, has_labels=coded.has_labels
            )
        return declared


def _read(origin: Origin, reading: Reading, form: str) -> tuple[Any, Any]:
    encoding = {"encoding": reading.encoding} if reading.encoding and form != "por" else {}
    with failing(origin.name), origin.seekable() as stream, warnings.catch_warnings(action="ignore"):
        try:
            frame, described = getattr(pyreadstat, f"read_{form}")(stream, disable_datetime_conversion=True, **encoding)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise (UnicodeError if re.search("encoding|character set", str(error)) else ValueError)(error) from None
    return frame.infer_objects(), described


def _as_levels(column: Any, labels: Mapping[Any, str], na: tuple[str, ...]) -> Any:
    """Codes that share a label stay apart, as they do in Stata. --na takes a code as well as a label.

    Codes that no row has are declared too, since another part of the table may have them.
    """
    is_text = column.dtype.kind not in "iuf"
    codes = sorted(code for code in labels if isinstance(code, str) == is_text and _spelled(code) not in na)
    times = Counter(labels[code] for code in codes)
    names = [
        labels[code] if times[labels[code]] == 1 and labels[code] else f"{labels[code]} ({_spelled(code)})"
        for code in codes
    ]
    return pd.Categorical.from_codes(pd.Index(codes).get_indexer(column), pd.Index(names))


def _as_number(column: Any, package: str, described: Any, name: str) -> Any:
    """In its own precision, or as the times that its display format shows."""
    shown = described.original_variable_types.get(name) or ""
    for pattern, (start, unit) in _TIMES[package].items():
        if re.fullmatch(pattern, shown):
            span = (column.to_numpy(float) * (unit * 1e6)).round().astype("timedelta64[us]")
            return span if start is None else np.datetime64(start) + span
    if period := _STATA_PERIOD.fullmatch(shown):
        counts = column.to_numpy(float)
        months, days = (
            (12 * (counts // _WEEKS), 7 * (counts % _WEEKS))
            if period[1] == "w"
            else (counts * _MONTHS[period[1]], 0 * counts)
        )
        first_days = (np.datetime64("1960-01") + months.astype("timedelta64[M]")).astype("datetime64[s]")
        return first_days + days.astype("timedelta64[D]")
    return column.astype(np.float32) if described.readstat_variable_types.get(name) == "float" else column


def _non_answers(codes: list[Any], labels: Mapping[Any, str]) -> dict[str, str]:
    return {_spelled(code): labels[code] for code in sorted(codes) if _MEANS_MISSING.match(labels.get(code, ""))}


def _labelled_codes(codes: list[Any], labels: Mapping[Any, str]) -> Declaration:
    """A label may say that its code is missing. One labelled code next to the other values is a scale's end."""
    missing = _non_answers(codes, labels)
    plain = sorted(code for code in codes if code not in labels)
    if not plain:
        return Declaration()
    step = max(np.diff(plain).max(initial=0), 1)
    others = sorted(code for code in codes if _spelled(code) not in missing)
    below = [code for code in others if plain[0] - step <= code < plain[0] and (code >= 0 or plain[0] < 0)]
    above = [code for code in others if plain[-1] < code <= plain[-1] + step]
    low, high = max(below, default=plain[0]), min(above, default=plain[-1])
    apart = {_spelled(code): labels[code] for code in others if not low <= code <= high}
    return Declaration(na=tuple(missing), labels=apart)


def _spelled(code: Any) -> str:
    return str(code).removesuffix(".0")


def _starts_with_index(frame: Any) -> bool:
    """By default, pandas writes its row numbers into a Stata file as a first column of this name."""
    return list(frame.columns[:1]) == ["index"] and frame["index"].dtype.kind == "i" and frame["index"].is_unique
