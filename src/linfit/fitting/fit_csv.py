"""The rows of a fit's CSV, and of --effects."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from linfit.fitting.result import FitResult, Result
from linfit.inference.coefficients import Coefficient
from linfit.inference.predictor import FittedModel
from linfit.numerics.stacks import take
from linfit.report.tidy import Columns
from linfit.solvers._driver import Status

_FIGURES = ("estimate", "std_error", "t", "p_value", "lower", "upper")
_MANY_GROUPS = 100  # that are quicker to write by columns
MOST_GROUPS = 4096  # at a time

_figures = attrgetter(*_FIGURES)


def terms(result: Result) -> Iterable[Any]:
    """One row for each term. A group that was not fitted has one row with no term."""
    header = ["term", *_FIGURES, "status", "estimable"]
    if isinstance(result, FitResult):
        yield from [header, *_term_rows(result.coefficients, result.status)]
        return
    yield ["group", *header]
    for labels, coefficients, status in result.terms():
        rows = _term_rows(coefficients, status) or [["", *(None for _ in _FIGURES), status, None]]
        if len(labels) < _MANY_GROUPS:
            yield from (
                [label, *(take(cell, place) for cell in row)] for place, label in enumerate(labels) for row in rows
            )
            continue
        for first in range(0, len(labels), MOST_GROUPS):
            span = slice(first, first + MOST_GROUPS)
            count = len(labels[span])
            columns = [_interleaved(cells, span, count) for cells in zip(*rows, strict=True)]
            yield Columns([[label for label in labels[span] for _ in rows], *columns])


def _term_rows(coefficients: Mapping[str, Coefficient], status: Status) -> list[list[Any]]:
    return [[name, *_figures(row), status, row.estimable] for name, row in coefficients.items()]


def _interleaved(cells: Sequence[Any], span: slice, count: int) -> Any:
    """One column, group by group, from its cell for each term: an array of figures, or one value for all groups."""
    if isinstance(cells[0], np.ndarray):
        return np.column_stack([each[span] for each in cells]).ravel()
    return list(cells) * count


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
