"""Fitted curves with their bands: of a model's only feature, or of each column with the others held typical."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linfit.design.design import in_reading_order
from linfit.design.encodings import Polynomial
from linfit.estimation.posing import Posed
from linfit.estimation.solving import GroupFit
from linfit.inference.means import followers, typical_rows
from linfit.inference.wald import Covariance, Estimates
from linfit.numerics.linalg import Floats
from linfit.summary.typical import Grid, Values

MOST_EFFECTS = 12
_POINTS = 120
_MOST_LEVELS = 40


@dataclass(frozen=True, eq=False)
class Interval:
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class FittedCurve:
    """The fit at some values of one column, in the target's units."""

    name: str
    x: Floats
    fitted: Floats
    confidence: Interval | None
    prediction: Interval | None = None
    levels: Sequence[str] = ()  # that x numbers, if the column is text
    is_change: bool = False  # whether it is measured from the reference or the first value, under absorbed effects


def only_feature(fit: Posed) -> int | None:
    """The column of X that holds the model's only feature, if all terms are powers of it and the fit is its curve."""
    design = fit.terms.data.design
    terms = fit.terms.terms
    variables = design.without_instruments().variables
    plain = all(isinstance(each.encoding, Polynomial) for each in variables)
    if not plain or len({each.expression for each in variables}) != 1 or any(len(term) > 1 for term in terms):
        return None
    if design.offset is not None or (design.absorbed and len(terms) > 1):
        return None
    return next((column for column, term in enumerate(terms) if term[0][1] == 1), None)


def feature_curve(
    fit: GroupFit, covariance: Covariance | None, feature: int, values: Floats, level: float
) -> FittedCurve:
    """Over the range of these values of the feature's column of X."""
    design = fit.terms.data.design
    grid = np.linspace(values.min(), values.max(), _POINTS)
    x = powers(fit, grid)
    name = feature_name(fit, feature)
    curve = _curve(fit, covariance, name, grid + feature_shift(fit, feature), x, np.zeros(_POINTS), level)
    if covariance is None or curve.confidence is None or not covariance.sigma > 0:
        return curve
    if design.weights or design.absorbed or design.instruments or fit.problem.loss.rowwise:
        return curve
    fitted = Estimates.of_rows(fit.estimate.centred, fit.estimate.centre, covariance, x)
    ends = fitted.interval(level, noise=np.ones(_POINTS))
    return replace(curve, prediction=Interval(*(curve.fitted + end for end in ends)))


def powers(fit: Posed, values: Floats) -> Floats:
    """The terms at these values of the only feature's column of X."""
    return np.column_stack([values ** int(term[0][1]) for term in fit.terms.terms])


def feature_name(fit: Posed, feature: int) -> str:
    variable = fit.terms.data.design.variables[fit.terms.terms[feature][0][0]]
    return _dated(fit, variable.name) if variable.expression[0] == "column" else variable.name


def feature_shift(fit: Posed, feature: int) -> float:
    """What turns the feature's column of X into its own values. Absorbed effects have taken its level away."""
    design = fit.terms.data.design
    return 0.0 if design.absorbed else design.variables[fit.terms.terms[feature][0][0]].shift


def effect_curves(fit: GroupFit, covariance: Covariance | None, grid: Grid, level: float) -> list[FittedCurve]:
    """Of the first few columns that the fitted terms use. One that is derived from the others moves with them."""
    design = fit.terms.data.design
    variables = [design.variables[place] for term in fit.terms.terms for place, _ in term]
    columns = list(dict.fromkeys(name for each in variables for name in (*each.numbers, *each.texts)))
    following = followers(design, grid, columns)
    columns = [name for name in columns if name not in following]
    return [_effect(fit, covariance, grid, column, level) for column in columns[: MOST_EFFECTS + 1]]


def _effect(fit: GroupFit, covariance: Covariance | None, grid: Grid, column: str, level: float) -> FittedCurve:
    data = fit.terms.data
    values: Values = grid.values[column]
    if not isinstance(values, np.ndarray):
        values = in_reading_order(values)[:_MOST_LEVELS]
    elif len(values) == 1:
        assert data.extent.extremes is not None
        negated_least, greatest = data.extent.extremes[:, data.design.numeric_features.index(column)]
        values = np.linspace(-negated_least, greatest, _POINTS)
    _, x, offsets = typical_rows(data.design, fit.terms.terms, grid, {column: values})
    places = values if isinstance(values, np.ndarray) else np.arange(len(values), dtype=float)
    base = None
    if data.design.absorbed:
        references = {data.design.variables[place].column: each for place, each in data.usual_references.items()}
        base = next((row for row, value in enumerate(values) if value == references.get(column)), 0)
    curve = _curve(fit, covariance, _dated(fit, column), places, x, offsets, level, base)
    return curve if isinstance(values, np.ndarray) else replace(curve, levels=values)


def _curve(
    fit: GroupFit,
    covariance: Covariance | None,
    name: str,
    places: Floats,
    x: Floats,
    offsets: Floats,
    level: float,
    base: int | None = None,
) -> FittedCurve:
    """The band is made for the linear predictor, less that of the `base` row, and then put in the target's units."""
    mean = fit.problem.loss.inverse_link
    found = Estimates.of_rows(fit.estimate.centred, fit.estimate.centre, covariance, x, offsets)
    if base is not None:
        found = found.mapped(lambda each: each - each[base])
    ends = found.interval(level)
    confidence = Interval(*(mean(found.values + end) for end in ends)) if np.isfinite(ends).any() else None
    return FittedCurve(name, places, mean(found.values), confidence, is_change=base is not None)


def _dated(fit: Posed, column: str) -> str:
    found = fit.terms.data.design.columns.get(column)
    return f"{column} (days since 1970-01-01)" if found and found.kind == "date" else column
