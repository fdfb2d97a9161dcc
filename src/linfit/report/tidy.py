"""Records as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice, repeat
from operator import attrgetter
from typing import Any

import numpy as np

from linfit.inference.coefficients import Coefficient
from linfit.reading import arrays
from linfit.reading.spelling import CURRENCIES
from linfit.results.fit import FitResult, Result
from linfit.results.model import FittedModel
from linfit.solvers._driver import Status

FORMULA_START = r"^(\s*[-+=@]|[\t\r])"
SIGNED_NUMBER = rf"^ *(-+|[-+][{CURRENCIES}]? ?((\d[\d.,' ]*|[.,]\d+)([eE][-+]?\d+)?|[iI]nf) ?[%{CURRENCIES}]?)\s*$"
_FIGURES = ("estimate", "std_error", "t", "p_value", "lower", "upper")
_figures = attrgetter(*_FIGURES)
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_BATCH = 4096  # rows


def guarded(text: str) -> str:
    return f"'{text}" if re.match(FORMULA_START, text) and not re.match(SIGNED_NUMBER, text, re.ASCII) else text


def as_csv(rows: Iterable[Sequence[Any]], digits: int | None = None) -> str:
    """The rows are of one length. They are written a batch at a time and by columns, since there may be a million."""
    remaining = iter(rows)
    parts = []
    while batch := list(islice(remaining, _BATCH)):
        columns = [_cells(column, digits) for column in zip(*batch, strict=True)]
        parts.append("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")
    return "".join(parts)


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


def terms(result: Result) -> Iterable[Sequence[Any]]:
    """One row for each term. A group that was not fitted has one row with no term."""
    header = ["term", *_FIGURES, "status", "estimable"]
    if isinstance(result, FitResult):
        yield from [header, *_term_rows(result.coefficients, result.status)]
        return
    yield ["group", *header]
    for labels, coefficients, status in result.terms():
        rows = _term_rows(coefficients, status) or [["", *(None for _ in _FIGURES), status, None]]
        by_term = [zip(labels, *map(_for_each_group, row), strict=False) for row in rows]
        yield from chain.from_iterable(zip(*by_term, strict=True))


def _term_rows(coefficients: Mapping[str, Coefficient], status: Status) -> list[list[Any]]:
    return [[name, *_figures(row), status, row.estimable] for name, row in coefficients.items()]


def _for_each_group(value: Any) -> Iterable[Any]:
    found: Iterable[Any] = value.tolist() if isinstance(value, np.ndarray) else repeat(value)
    return found


def effects(model: FittedModel) -> Iterable[Sequence[Any]]:
    """One row for each level of each absorbed factor. A product's level joins those of its columns with colons."""
    grouped = model.design.by is not None
    yield [*(["group"] if grouped else []), "factor", "level", "effect"]
    for label, predictor in model.predictors.items():
        found = predictor.effects
        assert found is not None
        for factor, index, values in zip(model.design.absorbed, found.indexes, found.effects, strict=True):
            start = [*([label] if grouped else []), ":".join(factor)]
            levels = map(":".join, zip(*index.names(), strict=True))
            yield from ([*start, level, effect] for level, effect in zip(levels, values.tolist(), strict=True))
