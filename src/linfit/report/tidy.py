"""Records as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from linfit.results.fit import FitResult, Result, SkippedFit
from linfit.results.record import Record
from linfit.solvers._driver import Status
from linfit.solvers._trace import Point

FORMULA_START = r"^(\s*[-+=@]|[\t\r])"
SIGNED_NUMBER = r"^\s*[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?\s*$"
_FIGURES = ("estimate", "std_error", "t", "p_value", "lower", "upper")
_RUN_FIELDS = (
    *("file", "solver", "status", "iterations", "passes", "seconds", "sse", "log_likelihood", "loss", "gap"),
    *("coefficient_error", "reason"),
)


def guarded(text: str) -> str:
    return f"'{text}" if re.match(FORMULA_START, text) and not re.match(SIGNED_NUMBER, text, re.ASCII) else text


def as_csv(rows: Iterable[Sequence[Any]], digits: int | None = None) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return "" if not math.isfinite(value) else f"{value:.{digits}g}" if digits else repr(float(value))
        return guarded(value) if isinstance(value, str) else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()


def terms(result: Result) -> Iterable[Sequence[Any]]:
    """One row for each term. A group that was not fitted has one row with no term."""
    header = ["term", *_FIGURES, "status", "estimable"]
    if isinstance(result, FitResult):
        yield from [header, *_term_rows(result)]
        return
    yield ["group", *header]
    for label, group in result.groups.items():
        yield from ([label, *row] for row in _term_rows(group))


def _term_rows(result: FitResult | SkippedFit) -> list[list[Any]]:
    if isinstance(result, SkippedFit):
        return [["", *(None for _ in _FIGURES), Status.SKIPPED, None]]
    status = result.solver.run.status
    return [
        [name, *(getattr(row, key) for key in _FIGURES), status, row.estimable]
        for name, row in result.coefficients.items()
    ]


def runs(record: Record) -> Iterable[Sequence[Any]]:
    """One row for each run, ending in its coefficients."""
    names = list(dict.fromkeys(name for run in record["runs"] for name in run["coefficients"]))
    spreads = [(name, end) for name in ("iterations", "seconds") for end in ("min", "max") if record["repeat"] > 1]
    yield [*_RUN_FIELDS, *map("_".join, spreads), *(f"coefficient[{name}]" for name in names)]
    for run in record["runs"]:
        ranges = [run["repeats"][name][end] if "repeats" in run else None for name, end in spreads]
        yield [*map(run.get, _RUN_FIELDS), *ranges, *map(run["coefficients"].get, names)]


def trace(traces: Mapping[tuple[str, str], Sequence[Point]], extra: str | None) -> Iterable[Sequence[Any]]:
    """Traces are keyed by file or group, and solver. `extra` names a last column for the former."""
    yield ["solver", *Point._fields, *[extra] * bool(extra)]
    for (label, solver), points in traces.items():
        yield from ([solver, *point, *[label] * bool(extra)] for point in points)
