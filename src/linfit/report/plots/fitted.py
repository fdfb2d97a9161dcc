"""Panels of a fit against its data: its curve, its calibration, and each column's effect."""

import numpy as np

from linfit.errors import listed, quoted
from linfit.inference.curves import MOST_EFFECTS, FittedCurve
from linfit.objectives.losses.likelihood_loss import LikelihoodLoss
from linfit.report.plots.chart import (
    BLUE,
    GREY,
    RED,
    Axis,
    Band,
    Curve,
    Intervals,
    Mark,
    Panel,
    Style,
    guide,
    limits_of,
)
from linfit.report.plots.selection import NotDrawable
from linfit.results.fit import FitResult
from linfit.workflows.plot_data import Scene

_BINS = 10
_LEAST_IN_BIN = 5
_WITHIN = ", less its absorbed effects"


def data_and_fit(result: FitResult, scene: Scene) -> list[Panel]:
    """The curve, if there is only one feature. Otherwise the target against its fitted values."""
    sample = scene.sample
    curve = scene.curve
    within = _WITHIN if scene.absorbed else ""
    if curve is None and isinstance(result.loss, LikelihoodLoss):
        return calibration(result, scene)
    if curve is None:
        ends = limits_of(sample.observed, margin=0)
        marks: list[Mark] = [Curve("points", sample.fitted, sample.observed), guide(ends, ends)]
        title = f"Observed against {'fitted' if result.converged else 'last iterate'}{_remark(result, scene)}"
        return [Panel(title, Axis(f"fitted {result.target}"), Axis(f"observed {result.target}"), marks)]
    marks = [*_bands(result, curve), Curve("points", sample.feature, sample.target), _line(result, curve)]
    low, high = limits_of(sample.target, margin=1)
    wild = not result.converged and not ((low < curve.fitted) & (curve.fitted < high)).all()
    y = Axis(_target(result) + within, limits=(low, high) if wild else None)
    title = f"Data and {'fit' if result.converged else 'last iterate'}{_remark(result, scene)}"
    return [Panel(title, Axis(curve.name + within), y, marks)]


def calibration(result: FitResult, scene: Scene) -> list[Panel]:
    """Rows are binned by their fitted values. The band is where the bin's mean would lie if the model were right."""
    loss = result.loss
    if not isinstance(loss, LikelihoodLoss):
        raise NotDrawable("a likelihood, such as --loss logistic")
    sample = scene.sample
    if not np.isfinite(sample.fitted).all():
        raise NotDrawable("a fit that did not diverge")
    count = int(np.clip(len(sample.fitted) // _LEAST_IN_BIN, 1, _BINS))
    edges = np.quantile(sample.fitted, np.linspace(0, 1, count + 1)[1:-1])
    bins = np.unique(np.searchsorted(edges, sample.fitted), return_inverse=True)[1]
    weight, fitted, observed, variance = (
        np.bincount(bins, sample.weights * values)
        for values in (1, sample.fitted, sample.observed, loss.family.variance(sample.fitted))
    )
    expected = fitted / weight
    reach = 2 * np.sqrt(variance) / weight
    lower, upper = np.clip([expected - reach, expected + reach], *loss.family.mean_range)
    marks: list[Mark] = [
        Band(expected, lower, upper, "± 2 sd, if the model is right", Style(GREY)),
        guide(expected[[0, -1]], expected[[0, -1]]),
        Curve("points", expected, observed / weight, f"means of {len(weight)} bins"),
    ]
    title = f"Calibration{'' if result.converged else ' of the last iterate'}{_remark(result, scene)}"
    noun = loss.family.mean_name
    return [
        Panel(title, Axis(f"fitted {noun} of {_target(result)}"), Axis(f"observed mean of {_target(result)}"), marks)
    ]


def effects(result: FitResult, scene: Scene) -> list[Panel]:
    """All panels share one scale, so that effects can be compared."""
    if not scene.effects:
        raise NotDrawable("a model with a feature")
    if arbitrary := [quoted(name) for name, row in result.coefficients.items() if not row.estimable]:
        raise NotDrawable(f"terms that are estimable, and these are not: {listed(arbitrary, 4)}")
    curves = scene.effects[:MOST_EFFECTS]
    values = [each.fitted for each in curves]
    values += [edge for each in curves if each.confidence for edge in (each.confidence.lower, each.confidence.upper)]
    change = "change in " if curves[0].is_change else ""
    y = Axis(f"{change}fitted {_target(result)}", limits=limits_of(np.concatenate(values)))
    return [
        Panel(f"Effect of {each.name}", Axis(each.name, names=each.levels), y, _effect(result, each)) for each in curves
    ]


def _effect(result: FitResult, curve: FittedCurve) -> list[Mark]:
    if not curve.levels and len(curve.x) > 2:
        return [*_bands(result, curve), _line(result, curve)]
    none = np.full(len(curve.x), np.nan)
    lower, upper = (curve.confidence.lower, curve.confidence.upper) if curve.confidence else (none, none)
    label = _line_name(result) + (f", {_interval_name(result)}" if curve.confidence else "")
    return [Intervals(curve.x, curve.fitted, lower, upper, label, Style(RED), upright=True)]


def _line(result: FitResult, curve: FittedCurve) -> Curve:
    style = Style(RED, dashes=0 if result.converged else 1)
    return Curve("line", curve.x, curve.fitted, _line_name(result), style)


def _line_name(result: FitResult) -> str:
    return "fit" if result.converged else f"not converged ({result.solver.run.status})"


def _bands(result: FitResult, curve: FittedCurve) -> list[Mark]:
    bands = [
        (curve.prediction, f"{100 * result.model.level:g}% prediction", BLUE),
        (curve.confidence, _interval_name(result), RED),
    ]
    return [Band(curve.x, band.lower, band.upper, label, Style(colour)) for band, label, colour in bands if band]


def _interval_name(result: FitResult) -> str:
    return f"{100 * result.model.level:g}% {'credible' if result.bayes else 'confidence'}"


def _target(result: FitResult) -> str:
    return result.target if result.model.event is None else f"{result.target} = {result.model.event}"


def _remark(result: FitResult, scene: Scene) -> str:
    return " (a sample)" if result.rows.used > len(scene.sample.observed) else ""
