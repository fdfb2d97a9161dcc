"""How a column is read. A saved model keeps this, in order to read new rows the same way."""

from dataclasses import dataclass
from typing import Literal

from linfit.reading.dates import ISO

PERCENT = "%"


@dataclass(frozen=True)
class Column:
    """The fields after `date_format` say how numbers are written, and are all unset for plain ones."""

    name: str
    kind: Literal["number", "date", "text"]
    date_format: str = ISO
    unit: str | None = None  # a currency sign, or the percent sign
    brackets: bool = False  # whether (5) is −5
    group_mark: str | None = None  # between groups of digits
    decimal_mark: str | None = None  # if it is not the file's
    loose: bool = False  # whether text around the number is ignored

    @property
    def formatted(self) -> bool:
        return bool(self.unit or self.brackets or self.group_mark or self.decimal_mark or self.loose)
