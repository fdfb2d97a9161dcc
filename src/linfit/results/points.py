"""The points that --at names, as a table: every combination of its lists and ranges."""

import csv
import io
import math
import re
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from itertools import product

import numpy as np

from linfit import limits
from linfit.design.lookup import split_pairs
from linfit.errors import DataError, UsageError, listed, quoted, suggestion
from linfit.options.predicting import PredictOptions
from linfit.reading.source import POINT
from linfit.reading.spelling import matches
from linfit.reading.streams import Origin
from linfit.results.model import FittedModel

_RANGE = re.compile(r"(.*[^.])\.\.([^:]+)(?::(.+))?")
_GROUPED = re.compile(r"\D{0,3}\d{1,3}(,\d{3})+(\.\d+)?")
_STEPS = 10  # in a range that gives no step


def points(model: FittedModel, given: list[str], options: PredictOptions) -> tuple[Origin, PredictOptions]:
    """The table, in which the first column named varies slowest, and the options that read it."""
    design = model.design
    needed = list(dict.fromkeys(design.predictor_numbers + design.predictor_texts))
    known = list(dict.fromkeys(needed + design.numbers))
    if idle := options.given(*options.LAYOUT, "scheduler"):
        raise UsageError(f"{idle[0]} is for files, so it does not go with --at.")
    columns: dict[str, list[str]] = {}
    for name, text in split_pairs("--at", given, known):
        if not (found := matches(name, known)):
            raise DataError(f"--at: the model has no column {quoted(name)}. {suggestion(name, needed)}")
        columns.setdefault(found[0], []).extend(_values(model, found[0], text, options))
    if lacking := [name for name in needed if name not in columns]:
        raise DataError(f"--at needs a value for {listed(map(quoted, lacking))} too.")
    _check_size(math.prod(map(len, columns.values())))
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([columns, *product(*columns.values())])
    return Origin(POINT, table.getvalue().encode(errors="replace")), replace(
        options, delimiter=",", skip_rows=0, missing="error"
    )


def _values(model: FittedModel, column: str, text: str, options: PredictOptions) -> list[str]:
    """A comma separates values, unless it belongs to a level, to a date, or to a number as the options spell them."""
    kind = model.design.columns[column]
    if column in model.design.predictor_texts:
        whole = text.strip() in model.levels.get(column, ())
    else:
        whole = "," in (options.decimal, options.thousands) or (
            kind.kind == "date" and "," in (options.date_format or kind.date_format)
        )
    if whole and kind.kind != "number":
        return [text]
    grouped = "," in (kind.group_mark, model.design.decoder.thousands)
    if (
        not whole
        and _GROUPED.fullmatch(text.strip())
        and kind.kind == "number"
        and (grouped or re.search(r",0\d", text))
    ):
        raise UsageError(
            f"--at cannot tell whether {quoted(text)} is one number or a list. Pass --thousands ',' for one number, "
            "or give each value its own --at."
        )
    values = []
    for piece in [text] if whole else text.split(","):
        found = _RANGE.fullmatch(piece.strip()) if kind.kind != "text" else None
        values += _range(found[1], found[2], found[3], dated=kind.kind == "date") if found else [piece]
    return values


def _range(low: str, high: str, step: str | None, dated: bool) -> list[str]:
    """From low up to high. Dates step in whole days."""
    try:
        first, last = (Decimal(int(np.datetime64(end, "D").astype(int)) if dated else end) for end in (low, high))
        stride = Decimal(step) if step else (last - first) / _STEPS
        stride = max(stride.to_integral_value(), Decimal(1)) if dated else stride
        if not (last > first and stride > 0):
            raise ValueError
        count = int((last - first) / stride) + 1
    except (InvalidOperation, ValueError, OverflowError):
        raise UsageError(
            f"--at cannot read the range {quoted(f'{low}..{high}')}. Write LOW..HIGH or LOW..HIGH:STEP, with numbers "
            "or with dates such as 2024-03-01."
        ) from None
    _check_size(count)
    values = [first + stride * number for number in range(count)]
    return [str(np.datetime64(int(value), "D")) if dated else f"{value.normalize():f}" for value in values]


def _check_size(count: int) -> None:
    if count > limits.GRID_POINTS:
        raise UsageError(f"--at names over {limits.GRID_POINTS:,} points, the limit. Use longer steps, or a file.")
