"""How a column is read. A saved model keeps this, in order to read new rows the same way."""

from dataclasses import dataclass
from typing import Literal

from linfit.reading.dates import ISO
from linfit.reading.spelling import ALWAYS_MISSING, LEVEL_MARKERS, MISSING_NUMBERS, tidy

PERCENT = "%"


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
