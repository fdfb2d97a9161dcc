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
from linfit.reading.column import Column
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
    own_marks = kind.kind == "number" and column in model.design.predictor_numbers and not options.decimal_mark
    if own_marks and (plain := _plain(text, kind)) != text:
        return [plain]
    if not whole and _GROUPED.fullmatch(text.strip()) and kind.kind == "number" and re.search(r",0\d", text):
        raise UsageError(
            f"--at cannot tell whether {quoted(text)} is one number or a list. Pass --thousands ',' for one number, "
            "or give each value its own --at."
        )
    values: list[str] = []
    for piece in [text] if whole else text.split(","):
        found = _RANGE.fullmatch(piece.strip()) if kind.kind != "text" else None
        low, *rest = (
            each and (_plain(each, kind) if own_marks else each) for each in (found.groups() if found else [piece])
        )
        values += _range(low, *rest, dated=kind.kind == "date") if found else [low]
    return values


def _plain(text: str, column: Column) -> str:
    """A number that has the marks of the model's own data, with a decimal point instead. Other text stays."""
    if not (column.group_mark or column.decimal_mark):
        return text
    group = re.escape(column.group_mark or "")
    decimal = re.escape(column.decimal_mark or ".")
    digits = rf"[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}|\d+"
    found = re.fullmatch(rf"([^\d.,]*)({digits})(?:{decimal}(\d+))?([^\d.,]*)", text)
    if found is None:
        return text
    whole = re.sub(r"\D", "", found[2])
    return found[1] + whole + (f".{found[3]}" if found[3] else "") + found[4]


def _range(low: str, high: str, step: str | None, *, dated: bool) -> list[str]:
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
