"""A report before it has a format: tables, facts and paragraphs of plain text."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

ABSENT = "–"
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Table:
    title: str | None
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # leading columns that hold words, and not numbers
    rules: Sequence[int] = ()  # the rows that have a line above them


@dataclass(frozen=True)
class Facts:
    title: str | None
    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = ""


Document = list[Table | Facts | Paragraph]


@dataclass(frozen=True)
class Figures:
    """Numbers to so many significant digits."""

    digits: int

    def __call__(self, value: Any, digits: int | None = None) -> str:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return ABSENT
        if isinstance(value, int):
            return f"{value:,}"
        text = f"{value:.{digits or self.digits}g}"
        whole = f"{value:.0f}"
        return whole if "e+" in text and len(whole) < len(text) and not digits else text

    def rough(self, value: Any) -> str:
        """For p-values, gaps and times, which need fewer."""
        return self(value, max(self.digits - 3, min(self.digits, 2)))

    def p(self, value: Any) -> str:
        return "<1e-300" if value is not None and value < 1e-300 else self.rough(value)

    def facts(self, title: str | None, *pairs: tuple[str, Any]) -> Facts:
        """Those of the pairs that have a value."""
        shown = [(label, value if isinstance(value, str) else self(value)) for label, value in pairs]
        return Facts(title, [pair for pair in shown if pair[1] != ABSENT])


@dataclass(frozen=True)
class Decimals(Figures):
    """Numbers to so many digits after the point."""

    def __call__(self, value: Any, digits: int | None = None) -> str:
        if isinstance(value, float) and abs(value) < 1e15:
            return f"{value:z.{self.digits}f}"
        return Figures(3)(value)

    def p(self, value: Any) -> str:
        places = max(self.digits, 3)
        return f"<{10**-places:.{places}f}" if value is not None and value < 10**-places else Decimals(places)(value)


def printable(text: str) -> str:
    """Spell out characters that a terminal or a typesetter would obey."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


Blocks = Iterator[Table | Facts | Paragraph]
