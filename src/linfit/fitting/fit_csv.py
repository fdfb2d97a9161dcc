"""The rows of a fit's CSV, and of --effects."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import numpy as np

from linfit.fitting.result import FitResult, Result
from linfit.inference.coefficients import Coefficient
from linfit.inference.predictor import FittedModel
from linfit.solvers._driver import Status

_FIGURES = ("estimate", "std_error", "t", "p_value", "lower", "upper")

_figures = attrgetter(*_FIGURES)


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
