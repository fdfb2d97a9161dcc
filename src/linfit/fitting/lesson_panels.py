"""Pictures of the ideas behind a fit: squares, likelihood, convexity and the posterior."""

import math

import numpy as np

from linfit.fitting.result import FitResult
from linfit.fitting.scenes import Scene
from linfit.objectives.losses import is_likelihood
from linfit.report.plots.chart import (
    BLUE,
    GREEN,
    GREY,
    PALETTE,
    RED,
    Axis,
    Curve,
    Mark,
    NotDrawable,
    Panel,
    Style,
    guide,
    limits_of,
    pieces,
)

_MOST_SQUARES = 40
_BELLS = (0.15, 0.5, 0.85)  # their places, as shares of the feature's range
_BELL_HEIGHT = 0.11  # as a share of the frame
_CHORD = (0.1, 0.8)  # the places of its ends, as shares of the slice
_TANGENT = 0.3
_EXACT = 1e-10  # the likely slopes of an exact fit differ by less than this share


def squares(result: FitResult, scene: Scene) -> list[Panel]:
    """With several features, the fit itself runs across, so that the line is the diagonal."""
    sample, curve = scene.sample, scene.curve
    if result.loss.rowwise or not np.isfinite(sample.fitted).all():
        raise NotDrawable("a fit under squared loss that did not diverge")
    shown = slice(_MOST_SQUARES)
    x, y = (sample.feature[shown], sample.target[shown]) if curve else (sample.fitted[shown], sample.observed[shown])
    residuals = (sample.observed - sample.fitted)[shown]
    line = np.array([curve.x, curve.fitted] if curve else [limits_of(x, margin=0)] * 2)
    sigma = result.statistics.sigma_mle
    places = line[0, 0] + np.ptp(line[0]) * np.array(_BELLS if sigma > 0 and not result.model.weights else [])
    middles = np.interp(places, *line)
    y_limits = limits_of(np.concatenate([y, y - residuals, middles - 3 * sigma, middles + 3 * sigma]))
    shares = np.abs(residuals) / np.ptp(y_limits)  # each square's side, as a share of the frame
    sides = np.where(x < x.mean(), 1, -1)  # towards the middle
    x_limits = limits_of(np.append(x, line[0]), margin=0.08)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    steps = np.column_stack([sides * shares * np.ptp(x_limits), -residuals])
    outline_x, outline_y = pieces(
        point + corners * step for point, step in zip(np.column_stack([x, y]), steps, strict=True)
    )
    marks: list[Mark] = [Curve("shapes", outline_x, outline_y, "squared residuals", Style(BLUE))]
    if len(places):
        z = np.linspace(-3, 3, 61)
        bell = np.column_stack([_BELL_HEIGHT * np.ptp(x_limits) * np.exp(-z * z / 2), sigma * z])
        bell_x, bell_y = pieces(np.vstack([bell, bell[:1]]) + each for each in np.column_stack([places, middles]))
        marks.append(Curve("shapes", bell_x, bell_y, f"noise, σ = {sigma:.3g}", Style(PALETTE[3]), minor=True))
    marks += [Curve("line", line[0], line[1], "fit", Style(RED)), Curve("points", x, y)]
    some = f" ({len(x)} rows shown)" if len(x) < result.rows.used else ""
    title = f"{'Weighted s' if result.model.weights else 'S'}quares that sum to {result.statistics.sse:.4g}{some}"
    across = curve.name if curve else f"fitted {result.target}"
    return [Panel(title, Axis(across, limits=x_limits), Axis(result.target, limits=y_limits), marks, square=True)]


def likelihood(result: FitResult, scene: Scene) -> list[Panel]:
    """The likelihood itself would underflow, so it is drawn as a share of its greatest value."""
    found = scene.slices.get("likelihood")
    if found is None or not np.isfinite(found.log_likelihood).all():
        raise NotDrawable("a fit that has a likelihood, under no penalty, prior, constraint or instrument")
    middle = len(found.x) // 2
    if np.ptp(found.x) < _EXACT * abs(found.x[middle]):
        raise NotDrawable("a fit that leaves residuals, since an exact one has no greatest likelihood")
    loss = "Deviance" if is_likelihood(result.loss) else "Loss" if result.loss.rowwise else "SSE"
    views = [
        ("Likelihood", "share of the greatest", np.exp(found.log_likelihood - found.log_likelihood[middle]), BLUE),
        ("Log-likelihood", "log-likelihood", found.log_likelihood, GREEN),
        (loss, loss if loss.isupper() else loss.lower(), found.loss, RED),
    ]
    others = f", with the others {'near' if result.loss.rowwise else 'at'} their best"
    x = Axis(found.name + others * (len(result.coefficients) > 1))
    return [
        Panel(
            f"{title}: {'least' if title == loss else 'greatest'} at {found.x[middle]:.4g}",
            x,
            Axis(label),
            [
                guide(found.x[[middle, middle]], limits_of(values, margin=0)),
                Curve("line", found.x, values, None, Style(colour)),
                Curve("star", found.x[[middle]], values[[middle]]),
            ],
        )
        for title, label, values, colour in views
    ]


def convexity(result: FitResult, scene: Scene) -> list[Panel]:
    found = scene.slices.get("convexity")
    if found is None or not np.isfinite(found.objective).all():
        raise NotDrawable("a problem whose minimum can be found, and whose loss stays finite near it")
    x, y = found.x, found.objective
    ends = [math.floor(share * len(x)) for share in _CHORD]
    middle = [len(x) // 2]
    touch = math.floor(_TANGENT * len(x))
    marks: list[Mark] = [
        Curve("line", x, y, "loss"),
        Curve("series", x[ends], y[ends], "a chord lies above", Style(RED, marker=0)),
        Curve(
            "line",
            x,
            y[touch] + found.derivative[touch] * (x - x[touch]),
            "a tangent lies below",
            Style(GREEN, dashes=1),
        ),
        Curve("points", x[[touch]], y[[touch]], None, Style(GREEN)),
        Curve("star", x[middle], y[middle], "minimum" + " within the constraints" * bool(result.constraints)),
    ]
    return [Panel("A convex slice of the loss", Axis(found.name), Axis("objective", limits=limits_of(y, 0.15)), marks)]


def posterior(result: FitResult, scene: Scene) -> list[Panel]:
    """Lines are drawn only if there is one feature."""
    if scene.beliefs is None:
        raise NotDrawable("--bayes")
    sample, panels = scene.sample, []
    for (name, lines), colour in zip(scene.drawn_lines.items(), (GREEN, RED), strict=False):
        assert scene.curve is not None
        x, y = pieces(np.column_stack([scene.curve.x, line]) for line in lines.T)
        drawn: list[Mark] = [Curve("faint", x, y, None, Style(colour)), Curve("points", sample.feature, sample.target)]
        up = Axis(result.target, limits=limits_of(sample.target, margin=0.6))
        panels.append(Panel(f"Lines drawn from the {name}", Axis(scene.curve.name), up, drawn))
    for each in scene.beliefs.densities:
        densities = [
            ("prior", each.prior, Style(GREEN, dashes=3)),
            ("least squares", each.least_squares, Style(GREY, dashes=1)),
            ("posterior", each.posterior, Style(RED)),
        ]
        marks: list[Mark] = [Curve("line", each.x, y, label, style) for label, y, style in densities if y is not None]
        top = max(y.max() for _, y, _ in densities[1:] if y is not None)
        panels.append(
            Panel(f"The slope of {each.name}", Axis(each.name), Axis("density", limits=(0, 1.15 * top)), marks)
        )
    return panels
