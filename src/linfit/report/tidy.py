"""Records as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from linfit.reading import arrays
from linfit.reading.column import CURRENCIES

FORMULA_START = r"^(\s*[-+=@]|[\t\r])"
SIGNED_NUMBER = rf"^ *(-+|[-+][{CURRENCIES}]? ?((\d[\d.,' ]*|[.,]\d+)([eE][-+]?\d+)?|[iI]nf) ?[%{CURRENCIES}]?)\s*$"
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_BATCH = 4096  # rows


def guarded(text: str) -> str:
    return f"'{text}" if re.match(FORMULA_START, text) and not re.match(SIGNED_NUMBER, text, re.ASCII) else text


def as_csv(rows: Iterable[Sequence[Any]], digits: int | None = None) -> Iterator[str]:
    """The rows are of one length. They are written a batch at a time and by columns, since there may be a million."""
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH)):
        columns = [_cells(column, digits) for column in zip(*batch, strict=True)]
        yield "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"


def _cells(values: Sequence[Any], digits: int | None) -> list[str]:
    kinds = set(map(type, values))
    if len(kinds) == 1 and not kinds & {float, np.float64}:
        cells = {value: _text(value) if isinstance(value, str) else _number(value, digits) for value in set(values)}
        return list(map(cells.__getitem__, values))
    if digits or kinds != {float}:
        return [_text(value) if isinstance(value, str) else _number(value, digits) for value in values]
    texts: list[str] = arrays.shortest_texts(np.array(values), "").to_pylist()
    return texts


def _number(value: float | None, digits: int | None) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if not math.isfinite(value):
        return ""
    return f"{value:.{digits}g}" if digits else repr(float(value))


@lru_cache(_BATCH)
def _text(text: str) -> str:
    text = guarded(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
