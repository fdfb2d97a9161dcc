"""How people write names, numbers and missing values."""

import re
import unicodedata
from collections.abc import Iterable

ALWAYS_MISSING = ("", "NA")
MISSING_NUMBERS = (
    *ALWAYS_MISSING,
    *("N/A", "n/a", "na", "Na", "NaN", "nan", "NAN", "-nan", "-NaN", "NaT", "<NA>", "\\N"),
    *("null", "NULL", "Null", "None", "none", "NONE", "nil", "#N/A", "#NA", "#NULL!", "#N/A N/A"),
)
UNCALCULATED = "#UNCALCULATED!"  # stands in a worksheet's text for a formula with no value
SPREADSHEET_ERROR = re.compile(rf"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!|CALC!|##+)|{UNCALCULATED}")
# What may stand for a missing value in a column of levels, or may be a level.
LEVEL_MARKERS = frozenset(
    [
        *(".", "..", "...", "…", "-", "--", "–", "—", "?", ":", "-99", "-999", "-9999", "-99.0", "-999.0", "-9999.0"),
        *("N/A", "n/a", "n.a.", "N.A.", "<NA>", "NULL", "null", "NaN", "nan", "\\N"),
        *("#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NULL!", UNCALCULATED),
    ]
)
UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
CURRENCIES = "$€£¥₹₩₽₺₪₫฿₦₱₴"
SPACES = " \u00a0\u202f\u2009"
# A number with digit groups, a currency, a percent sign or an accountant's brackets; or an infinity.
DRESSED_NUMBER = re.compile(
    rf"[-+−(<>~]? ?([A-Z]{{0,2}}[{CURRENCIES}])?\s*[-+−(]?[.,]?\d[\d.,'’\s_]{{0,40}}([eEdD][-+]?\d+)?"
    rf"\)?([A-Z]{{0,2}}[{CURRENCIES}]|%)?[-)]?|[-+]?(?i:inf|infinity)"
)


def tidy(text: str) -> str:
    """A name or level without surrounding space, in Unicode's composed form."""
    return unicodedata.normalize("NFC", text.strip().rstrip("\0"))


def numbers_among(texts: Iterable[str]) -> list[float]:
    """The values of the texts that are numbers, under either decimal mark."""
    return [float(text.replace(",", ".").replace("−", "-")) for text in texts if NUMBER.fullmatch(text)]


def folded(name: str) -> str:
    """What spellings of a name share when they differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def matches(name: str, known: Iterable[str]) -> list[str]:
    """The name itself if it is known, or else all that differ from it only in spelling."""
    names = list(known)
    if tidy(name) in names:
        return [tidy(name)]
    wanted = folded(name)
    return [each for each in names if folded(each) == wanted]
