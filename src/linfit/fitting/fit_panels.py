"""The pictures of a fit."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from scipy.special import ndtri

from linfit.errors import Note, listed, note, quoted
from linfit.estimation.tuning import CrossValidation
from linfit.fitting import coefficient_plot, lesson_panels
from linfit.fitting.result import FitResult, Result
from linfit.fitting.scenes import Sample, Scene
from linfit.inference.beliefs import MOST_DENSITIES
from linfit.inference.curves import MOST_EFFECTS, FittedCurve
from linfit.inference.surface import Valley
from linfit.numerics.linalg import Floats
from linfit.objectives.losses import is_likelihood
from linfit.report.plots import run_panels as gaps
from linfit.report.plots import surfaces
from linfit.report.plots.animation import Stage
from linfit.report.plots.chart import (
    BLUE,
    GREY,
    PALETTE,
    RED,
    Axis,
    Band,
    Chart,
    Curve,
    Drawing,
    Intervals,
    Mark,
    NotDrawable,
    Panel,
    Selection,
    Style,
    guide,
    limits_of,
)
from linfit.report.plots.run_panels import DrawnRun, style_of

_NAMED_SLOPES = 8
_LEGIBLE_SLOPES = 5  # in a terminal
_MOST_SLOPES = 200
_BINS = 10
_LEAST_IN_BIN = 5
_WITHIN = ", less its absorbed effects"


def chart_of(result: Result, scenes: Mapping[str, Scene], asked: Sequence[str]) -> tuple[Chart, list[Note]]:
    """Several fits share one coefficient plot."""
    selection = Selection(asked)
    if isinstance(result, FitResult):
        (scene,) = scenes.values()
        own = {"coefficients": lambda: [coefficient_plot.panel_of({"": result})]}
        selection.add(_drawings(result, scene) | own, _usual(result, scene))
    else:
        fits = {label: result.fitted[label] for label in scenes}
        selection.add({"coefficients": lambda: [coefficient_plot.panel_of(fits)]}, [])
        for label, fit in fits.items():
            selection.add(_drawings(fit, scenes[label]), _usual(fit, scenes[label]), label)
    chart, notes = selection.chart()
    if any(len(scene.effects) > MOST_EFFECTS for scene in scenes.values()):
        notes.append(note(f"--panel effects draws only the first {MOST_EFFECTS} columns."))
    if "posterior" in asked and any(len(scene.history.terms.names) > MOST_DENSITIES for scene in scenes.values()):
        notes.append(note(f"--panel posterior draws only the first {MOST_DENSITIES} slopes."))
    return chart, notes


def stages_of(result: Result, scenes: Mapping[str, Scene]) -> list[Stage]:
    """For an animation: one for each fit."""
    stages = []
    for label, scene in scenes.items():
        fit, setting = (result, {}) if isinstance(result, FitResult) else (result.fitted[label], {result.by: label})
        stages.append(Stage(setting, scene.backdrop, scene.solver_surface, [_run(fit, scene)]))
    return stages


def _run(result: FitResult, scene: Scene) -> DrawnRun:
    return DrawnRun(result.solver.name, result.solver.run, scene.history, style_of(result.solver.name))


def _drawings(result: FitResult, scene: Scene) -> dict[str, Drawing]:
    runs = [_run(result, scene)]
    return {
        "squares": partial(lesson_panels.squares, result, scene),
        "likelihood": partial(lesson_panels.likelihood, result, scene),
        "convexity": partial(lesson_panels.convexity, result, scene),
        "posterior": partial(lesson_panels.posterior, result, scene),
        "surface": partial(surfaces.relief, scene.solver_surface, runs),
        "fit": partial(data_and_fit, result, scene),
        "calibration": partial(calibration, result, scene),
        "effects": partial(effects, result, scene),
        "iterations": partial(gaps.by_iteration, runs),
        "passes": partial(gaps.by_pass, runs),
        "time": partial(gaps.by_time, runs),
        "paths": partial(surfaces.paths, scene.solver_surface, runs),
        "geometry": partial(
            surfaces.geometry, scene.scaled_surface, result.penalty, result.bayes, result.constraints or ()
        ),
        "validation": partial(validation, result.cross_validation, scene.path),
        "residuals": partial(residuals, scene.sample),
    }


def _usual(result: FitResult, scene: Scene) -> list[str]:
    """Those of these that do not apply are left out."""
    names = ["fit"]
    solver = scene.history.choice.solver
    if result.solver.run.iterations > 2:
        names += ["iterations"] if solver.second_order else ["iterations", "paths"]
    if "paths" not in names and isinstance(scene.solver_surface, Valley):
        names.append("paths")
    names += ["validation", "geometry"]
    return [*names, "residuals"] if result.diagnostics else names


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


def data_and_fit(result: FitResult, scene: Scene) -> list[Panel]:
    """The curve, if there is only one feature. Otherwise the target against its fitted values."""
    sample = scene.sample
    curve = scene.curve
    within = _WITHIN if scene.absorbed else ""
    if curve is None and is_likelihood(result.loss):
        return calibration(result, scene)
    if curve is None:
        ends = limits_of(sample.observed, margin=0)
        marks: list[Mark] = [Curve("points", sample.fitted, sample.observed), guide(ends, ends)]
        title = f"Observed against {'fitted' if result.converged else 'last iterate'}{_remark(result, scene)}"
        return [Panel(title, Axis(f"fitted {result.target}"), Axis(f"observed {result.target}"), marks)]
    marks = [*_bands(result, curve), Curve("points", sample.feature, sample.target), _line(result, curve)]
    if scene.least_squares is not None:
        marks.append(Curve("line", curve.x, scene.least_squares, "least squares", Style(GREY, dashes=1)))
    low, high = limits_of(sample.target, margin=1)
    wild = not result.converged and not ((low < curve.fitted) & (curve.fitted < high)).all()
    y = Axis(_target(result) + within, limits=(low, high) if wild else None)
    title = f"Data and {'fit' if result.converged else 'last iterate'}{_remark(result, scene)}"
    return [Panel(title, Axis(curve.name + within), y, marks)]


def calibration(result: FitResult, scene: Scene) -> list[Panel]:
    """Rows are binned by their fitted values. The band is where the bin's mean would lie if the model were right."""
    loss = result.loss
    if not is_likelihood(loss):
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
    dispersion = (result.statistics.dispersion or 1.0) if loss.family.dispersed else 1.0
    reach = 2 * np.sqrt(dispersion * variance) / weight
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
