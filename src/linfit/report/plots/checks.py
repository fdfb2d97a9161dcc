"""Panels that check a fit: its cross-validated path, and its residuals."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri

from linfit.estimation.tuning import CrossValidation
from linfit.inference.sampling import Sample
from linfit.numerics.linalg import Floats
from linfit.report.plots.chart import PALETTE, Axis, Band, Curve, Mark, Panel, Style, guide, limits_of
from linfit.report.plots.selection import NotDrawable

_NAMED_SLOPES = 8
_LEGIBLE_SLOPES = 5  # in a terminal
_MOST_SLOPES = 200


def validation(found: CrossValidation | None, path: Mapping[str, Floats]) -> list[Panel]:
    if not (found and found.path and found.min and found.one_se and found.parameter and path):
        raise NotDrawable("--lasso cv or --ridge cv")
    grid = np.array([point.penalty for point in found.path])
    errors = np.array([point.mse if point.deviance is None else point.deviance for point in found.path])
    reach = np.array([point.std_error for point in found.path])
    rules = {"min": found.min.penalty, "1se": found.one_se.penalty}
    if found.min.penalty == found.one_se.penalty:
        rules = {"min and 1se": found.min.penalty}

    def choices(values: Floats) -> list[Mark]:
        return [guide([penalty, penalty], limits_of(values, margin=0), rule) for rule, penalty in rules.items()]

    largest = sorted(path, key=lambda name: -np.abs(path[name]).max())[:_MOST_SLOPES]
    slopes = [_slope(grid, path[name], name, place) for place, name in enumerate(largest)]
    band = Band(grid, errors - reach, errors + reach, "one std. error")
    x = Axis(found.parameter, log=True)
    measure = "mean squared error" if found.deviance is None else "mean deviance"
    return [
        Panel(
            "Path of the slopes",
            x,
            Axis("slope, in the penalty's units"),
            [*slopes, *choices(np.array([each.y for each in slopes]))],
        ),
        Panel(
            "Held-out error",
            x,
            Axis(measure),
            [band, Curve("line", grid, errors), *choices(np.array([band.lower, band.upper]))],
        ),
    ]


def _slope(grid: Floats, values: Floats, name: str, place: int) -> Curve:
    if place >= _NAMED_SLOPES:
        return Curve("trail", grid, values, None, Style("#999999"), minor=True)
    return Curve("line", grid, values, name, Style(PALETTE[place]), minor=place >= _LEGIBLE_SLOPES)


def residuals(sample: Sample) -> list[Panel]:
    """All but the first panel need leverages, which only a fit with classical errors has."""
    if not np.isfinite(sample.fitted).all():
        raise NotDrawable("a fit that did not diverge")
    fitted = Axis("fitted")
    first = Panel(
        "Residuals against fitted",
        fitted,
        Axis("residual"),
        _about_zero(sample.fitted, sample.observed - sample.fitted),
    )
    standardized = sample.standardized
    ordered = np.sort(standardized[np.isfinite(standardized)])
    if not len(ordered):
        return [first]
    normal = ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
    y = Axis("standardised residual")
    spread = Curve("points", sample.fitted, np.sqrt(np.abs(standardized)))
    return [
        first,
        Panel("Normal Q-Q", Axis("normal quantile"), y, [Curve("points", normal, ordered), guide(normal, normal)]),
        Panel("Scale against location", fitted, Axis(f"√|{y.label}|"), [spread]),
        Panel("Residuals against leverage", Axis("leverage"), y, _about_zero(sample.leverage, standardized)),
    ]


def _about_zero(x: Floats, y: Floats) -> list[Mark]:
    return [Curve("points", x, y), guide(limits_of(x, margin=0), [0, 0])]
