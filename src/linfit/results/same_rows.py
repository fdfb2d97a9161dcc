"""Whether two saved fits used the same rows.

A model file holds no rows, so this can be disproved but never proved. It does hold their count, the spread of the
target, and the range and mean of each feature. Rows that differ are most unlikely to agree in all of those.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from linfit.numerics.linalg import EPSILON
from linfit.results.saved_fit import SavedFit

_TOLERANCE = 1e-9  # for sums that were taken in another order
_COARSEST = 0.01  # a spread that is known less well than this shows nothing


class _Figure(NamedTuple):
    value: float
    error: float

    def differs(self, other: "_Figure") -> bool:
        return abs(self.value - other.value) > self.error + other.error


def rows_differ(first: SavedFit, second: SavedFit) -> bool:
    """Whether anything shows that the rows, or the values in them, were not the same."""
    if first.result.rows.used != second.result.rows.used:
        return True
    ranges = _ranges(first)
    if any(ranges.get(column, own) != own for column, own in _ranges(second).items()):
        return True
    if first.design.weights != second.design.weights:
        return False
    means = dict(_means(first))
    if any(means[term].differs(mean) for term, mean in _means(second) if term in means):
        return True
    spreads = _spreads(first, second)
    return spreads is not None and spreads[0].differs(spreads[1])


def target_confirmed(first: SavedFit, second: SavedFit) -> bool:
    """Whether both hold a measure of the target's spread, and the two agree."""
    spreads = _spreads(first, second)
    return spreads is not None and not spreads[0].differs(spreads[1])


def _ranges(fit: SavedFit) -> dict[str, tuple[float, float]]:
    ends = zip(fit.predictor.least.tolist(), fit.predictor.greatest.tolist(), strict=True)
    return dict(zip(fit.design.numeric_features, ends, strict=True))


def _means(fit: SavedFit) -> Iterator[tuple[object, _Figure]]:
    """Of each plain column and each level's indicator. Only a fit with an intercept keeps them."""
    if not fit.design.intercept:
        return
    ranges = _ranges(fit)
    for term, mean in zip(fit.predictor.terms, fit.predictor.centre.tolist(), strict=True):
        place, part = term[0]
        variable = fit.design.variables[place]
        if len(term) == 1 and (variable.is_plain_column or variable.is_factor):
            size = 1.0 if variable.is_factor else max(map(abs, ranges[variable.column]))
            yield (variable.column, part), _Figure(mean, _TOLERANCE * size)


def _spreads(first: SavedFit, second: SavedFit) -> tuple[_Figure, _Figure] | None:
    """The same measure of both targets, if there is one."""
    if _target(first) != _target(second):
        return None
    about_zero = first.design.spans_constant != second.design.spans_constant
    one = _spread(first, about_zero)
    other = _spread(second, about_zero)
    return None if one is None or other is None else (one, other)


def _target(fit: SavedFit) -> object:
    design = fit.design
    return design.response.expression, design.weights, design.offset, fit.result.model.loss


def _spread(fit: SavedFit, about_zero: bool) -> _Figure | None:
    """The null deviance, or the total sum of squares that R² implies."""
    statistics = fit.result.statistics
    if statistics.null_deviance is not None:
        return None if about_zero else _Figure(statistics.null_deviance, _TOLERANCE * statistics.null_deviance)
    unexplained = 1 - statistics.r_squared
    if not unexplained > EPSILON / _COARSEST:
        return None
    total = statistics.sse / unexplained
    if about_zero and fit.design.spans_constant:
        if fit.design.weights or fit.design.absorbed or fit.result.constraints or fit.result.solver.run.iterative:
            return None
        mean = float(fit.predictor.centred[0])
        total += fit.result.rows.used * mean * mean
    error = total * (_TOLERANCE + EPSILON / unexplained)
    return _Figure(total, error) if math.isfinite(total) else None
