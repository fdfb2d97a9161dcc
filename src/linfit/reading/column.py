"""How a column is read, and how people write names, numbers and missing values."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from linfit.reading.dates import ISO

PERCENT = "%"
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
        *("Null", "(null)", "<null>", "[NULL]", "(blank)", "NaT", "k.A.", "---"),
        *("#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#NV", "#N/D", "#WERT!", UNCALCULATED),
    ]
)
UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,39})(\.\d{1,40})?(e[-+]\d{1,3})?", re.ASCII)  # as programs write numbers
CURRENCIES = "$€£¥₹₩₽₺₪₫฿₦₱₴"
SPACES = " \u00a0\u202f\u2009"
# A number with digit groups, a currency, a percent sign or an accountant's brackets; or an infinity.
DRESSED_NUMBER = re.compile(
    rf"[-+−(<>~]? ?([A-Z]{{0,2}}[{CURRENCIES}])?\s*[-+−(]?[.,]?\d[\d.,'’\s_]{{0,40}}([eEdD][-+]?\d+)?"
    rf"\)?([A-Z]{{0,2}}[{CURRENCIES}]|%)?[-)]?|[-+]?(?i:inf|infinity)"
)


@dataclass(frozen=True)
class Column:
    """The fields from `unit` to `loose` say how numbers are written, and are all unset for plain ones."""

    name: str
    kind: Literal["number", "date", "text"]
    date_format: str = ISO
    unit: str | None = None  # a currency sign, or the percent sign
    brackets: bool = False  # whether (5) is −5
    group_mark: str | None = None  # between groups of digits
    decimal_mark: str | None = None  # if it is not the file's
    loose: bool = False  # whether text around the number is ignored
    na: tuple[str, ...] = ()  # markers of missing values, beside the usual ones
    not_na: tuple[str, ...] = ()  # usual markers that are levels here
    ignore_case: bool = False  # whether its levels are put in lower case
    as_is: bool = False  # whether nothing in it is suspected of meaning something else

    @property
    def missing(self) -> frozenset[str]:
        """The texts that stand for no value."""
        if self.kind != "text":
            return frozenset((*MISSING_NUMBERS, *self.na))
        return frozenset(("",) if self.as_is else ALWAYS_MISSING).difference(self.not_na).union(self.na)

    def level(self, text: str) -> str:
        """The level that a text names. What may be a marker keeps its case, so that --na can name it."""
        text = tidy(text)
        return text.casefold() if self.ignore_case and text not in LEVEL_MARKERS and text != "NA" else text

    @property
    def formatted(self) -> bool:
        return bool(self.unit or self.brackets or self.group_mark or self.loose)

    @property
    def format_in_words(self) -> str:
        """What was found about its numbers, for a note. Empty if they are plain."""
        words = []
        if self.unit:
            words.append("5% is 0.05" if self.unit == PERCENT else f"amounts in {self.unit}")
        if self.brackets:
            words.append("brackets for negatives")
        if self.group_mark:
            words.append(f'"{self.group_mark}" between groups of digits')
        if self.decimal_mark == ",":
            words.append("decimal commas")
        return ", ".join(words)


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


def meaning(level: str) -> str:
    """One spelling for all those of a number or a truth value. TRUE is true and 2.0 is 2, but 02 is only itself."""
    if level.isdigit() or not _NUMERAL.fullmatch(level):
        return level.lower() if level.lower() in ("true", "false") else level
    plain = f"{Decimal(level):f}"
    return plain.rstrip("0").removesuffix(".") if "." in plain else plain


def level_meant(name: str, levels: Collection[str]) -> str | None:
    """The level of this name, or else the only one with its meaning."""
    if name in levels:
        return name
    found = [level for level in levels if meaning(level) == meaning(name)]
    return found[0] if len(found) == 1 else None
