"""Contour panels: solvers' paths, and the geometry of constraints, penalties and priors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtri

from linfit.inference.shrinkage import ConstraintEffect, Prior, Shrinkage
from linfit.inference.surface import Surface
from linfit.numerics.linalg import Floats
from linfit.report.document import Figures
from linfit.report.plots.chart import (
    BLUE,
    GREEN,
    GREY,
    PALETTE,
    RED,
    Axis,
    Contours,
    Curve,
    Mark,
    NotDrawable,
    Panel,
    Style,
)
from linfit.report.plots.run_panels import DrawnRun

_GRID = 161
_COARSE_GRID = 61  # for a loss on rows
_RINGS = np.linspace(0, 0.97, 13)[1:] ** 2  # shares of the frame's area, so that a bowl's rings are evenly spaced
_WILD = 2.5  # times the distance from the start to the minimum
_FEW_PATHS = 4
_CREDIBLE = (0.5, 0.8, 0.95)
_TWO = "a converged model with two coefficients, or with two slopes and an intercept"


@dataclass(frozen=True, eq=False)
class _Frame:
    """A rectangle of a surface's positions. They are drawn at `position`·`units` + `origin`."""

    surface: Surface
    low: Floats
    high: Floats
    units: Floats = field(default_factory=lambda: np.ones(2))
    origin: Floats = field(default_factory=lambda: np.zeros(2))

    @classmethod
    def around(
        cls, surface: Surface, positions: Floats, units: Floats, origin: Floats, square: bool = True
    ) -> "_Frame":
        middle = (positions.min(axis=0) + positions.max(axis=0)) / 2
        reach = 0.65 * np.ptp(positions, axis=0) * units
        if square:
            reach[:] = reach.max() or 0.5 * units.min()
        else:
            reach = np.maximum(reach, 0.7 * ((reach / units).max() or 0.5) * units)
        return cls(surface, middle - reach / units, middle + reach / units, units, origin)

    def contours(
        self,
        height: Callable[[Floats], Floats],
        levels: Sequence[float] = (),
        label: str | None = None,
        colour: str | None = None,
        shaded: bool = False,
        size: int = 0,
    ) -> Contours:
        size = size or (_COARSE_GRID if self.surface.sample else _GRID)
        steps = np.linspace(self.low, self.high, size)
        with np.errstate(all="ignore"):
            z = height(np.stack(np.meshgrid(*steps.T), axis=-1).reshape(-1, 2)).reshape(size, size)
            z = np.nan_to_num(z, nan=1e300, posinf=1e300)
        x, y = self.drawn(steps).T
        style = None if colour is None else Style(colour)
        return Contours(x, y, z, levels or np.unique(np.quantile(z, _RINGS)).tolist(), label, style, shaded)

    def through_best(
        self, height: Callable[[Floats], Floats], label: str, colour: str, shaded: bool = False
    ) -> Contours:
        level = float(height(self.surface.best[None])[0])
        return self.contours(height, [level], label, colour, shaded, 2 * _GRID - 1 if shaded else 0)

    def point(self, position: Floats, label: str | None, colour: str | None = None) -> Curve:
        """A star, unless it is given a colour."""
        x, y = self.drawn(position[None]).T
        return Curve("star", x, y, label) if colour is None else Curve("points", x, y, label, Style(colour))

    def panel(self, title: str, labels: Sequence[str], marks: list[Mark], equal: bool = True) -> Panel:
        ends = self.drawn(np.array([self.low, self.high]))
        x, y = (Axis(label, limits=(low, high)) for label, (low, high) in zip(labels, ends.T.tolist(), strict=True))
        return Panel(title + (" (a sample)" if self.surface.is_sampled else ""), x, y, marks, equal)

    def drawn(self, positions: Floats) -> Floats:
        return positions * self.units + self.origin


def paths(surface: Surface | None, runs: Sequence[DrawnRun]) -> list[Panel]:
    """In the solvers' own coordinates and on equal axes, so that the bowl has the shape that they meet."""
    if surface is None:
        raise NotDrawable(_TWO)
    runs = [run for run in runs if run.summary.iterative is not None and run.history.trace.path]
    if not runs:
        raise NotDrawable("a solver that iterates")
    start = runs[0].history.trace.path[0][-2:]
    trails = [_trail(run) for run in runs if run.history.trace.updates and len(runs) <= _FEW_PATHS]
    lines = [_path(run) for run in runs]
    reach = _WILD * (float(np.linalg.norm(start - surface.best)) or 1.0)
    visited = (np.column_stack([line.x, line.y]) for line in (*trails, *lines))
    tame = [each for each in visited if (np.abs(each - surface.best) <= reach).all()]
    frame = _Frame.around(surface, np.vstack([start, surface.best, *tame]), np.ones(2), np.zeros(2))
    marks: list[Mark] = [frame.contours(surface.objective), *_feasible(frame, {}), *trails, *lines]
    marks.append(frame.point(surface.best, "minimum"))
    labels = [name if surface.problem.textbook else f"{name} (scaled)" for name in surface.names]
    return [frame.panel("Paths over the loss", labels, marks)]


def geometry(
    surface: Surface | None, penalty: Shrinkage | None, prior: Prior | None, constraints: Sequence[ConstraintEffect]
) -> list[Panel]:
    if not (prior or constraints or (penalty and (penalty.ridge or penalty.lasso))):
        raise NotDrawable("a penalty, a constraint or --bayes")
    if surface is None:
        raise NotDrawable(_TWO)
    if prior:
        return _bayes(surface, prior.noise_sd)
    penalised = surface.problem.ridge.any() or surface.problem.lasso.any()
    return [
        *([_constrained(surface, constraints, penalty)] if constraints else []),
        *([_ball(surface)] if penalised else []),
    ]


def _path(run: DrawnRun) -> Curve:
    """A sweep over the coordinates is drawn as its single moves."""
    path = np.array(run.history.trace.path)
    if run.history.choice.solver.coordinatewise:
        size = path.shape[1]
        moves = np.where(np.tri(size, dtype=bool), path[1:, None], path[:-1, None])
        path = np.vstack([path[:1], moves.reshape(-1, size)])
    return Curve("path", path[:, -2], path[:, -1], run.label, run.style, run.minor)


def _trail(run: DrawnRun) -> Curve:
    points = np.array([run.history.trace.path[0], *run.history.trace.updates])
    return Curve("trail", points[:, -2], points[:, -1], f"{run.name}: each update", run.style, minor=True)


def _feasible(frame: _Frame, labels: dict[int, str]) -> list[Mark]:
    """The region, and the edges of the constraints that have labels. An equality leaves only its edge."""
    surface = frame.surface
    if not surface.problem.constraints:
        return []
    region = surface.problem.region
    equalities = {place: each.text for place, each in enumerate(region.constraints) if each.sense == "="}
    one_sided = [row for row, owner in enumerate(region.owners) if owner not in equalities]
    edges = _edges(frame, equalities | labels)
    if not one_sided:
        return edges
    inside = frame.contours(lambda at: -surface.slacks(at)[:, one_sided].min(axis=1), [0], "feasible", GREEN, True)
    return [inside, *edges]


def _edges(frame: _Frame, labels: dict[int, str]) -> list[Mark]:
    """Labels are keyed by the constraints' places."""
    problem = frame.surface.problem
    return [
        _edge(frame, problem.region.owners.index(place), label, PALETTE[3 + place % 6])
        for place, label in labels.items()
    ]


def _edge(frame: _Frame, row: int, label: str, colour: str) -> Contours:
    return frame.contours(lambda at: frame.surface.slacks(at)[:, row], [0], label, colour)


def _constrained(surface: Surface, constraints: Sequence[ConstraintEffect], penalty: Shrinkage | None) -> Panel:
    free = None if penalty else surface.unpenalised_best
    units, origin, labels = _own_units(surface, in_penalty=False)
    frame = _Frame.around(surface, _landmarks(surface, free), units, origin, square=False)
    prices = {
        place: f"{each.text}: multiplier {Figures(4)(each.multiplier)}"
        if each.active
        else f"{each.text}: does not bind"
        for place, each in enumerate(constraints)
    }
    marks: list[Mark] = [frame.contours(surface.objective), *_feasible(frame, prices)]
    marks.append(frame.through_best(surface.objective, "contour through the solution", BLUE))
    marks += [] if free is None else [frame.point(free, "least squares", GREY)]
    return frame.panel("The feasible region", labels, [*marks, frame.point(surface.best, "solution")], equal=False)


def _ball(surface: Surface) -> Panel:
    """The solution has the least loss of all points whose penalty is no larger than its own."""
    problem = surface.problem
    free = surface.unpenalised_best
    units, origin, labels = _own_units(surface, in_penalty=True)
    shrunk = (problem.ridge + problem.lasso)[-2:] > 0
    own = (surface.best * units)[shrunk]
    radius = np.linalg.norm(own, 1 if problem.lasso.any() else 2)
    ends = np.where(shrunk, np.outer([-1, 1], radius / units), surface.best)
    frame = _Frame.around(surface, np.vstack([_landmarks(surface, free), ends]), units, origin)
    name = "L2" if not problem.lasso.any() else "elastic net" if problem.ridge.any() else "L1"
    marks: list[Mark] = [
        frame.contours(surface.loss),
        *_edges(frame, {place: each.text for place, each in enumerate(problem.constraints)}),
        frame.through_best(surface.penalty, f"{name} ball", GREEN, shaded=True),
        frame.through_best(surface.loss, "contour of the loss", BLUE),
    ]
    marks += [] if free is None else [frame.point(free, "least squares", GREY)]
    return frame.panel(f"The {name} ball and the loss", labels, [*marks, frame.point(surface.best, "solution")])


def _bayes(surface: Surface, noise_sd: float) -> list[Panel]:
    """Minus the log of each density is sse_unit/σ² times its part of the objective."""
    problem = surface.problem
    free = surface.unpenalised_best
    ridge = problem.ridge[-2:]
    shrunk = ridge > 0
    variance = noise_sd**2 / problem.sse_unit
    columns = problem.matrix @ surface.plane
    prior_mean = np.where(shrunk, 0.0, surface.best)

    def box(centre: Floats, hessian: Floats) -> Floats:
        """The corners around the widest region."""
        reach = np.sqrt(variance * chdtri(2, 1 - _CREDIBLE[-1]) * np.linalg.pinv(hessian).diagonal())
        return centre + np.outer([-0.85, 0.85], reach)

    boxes = [box(prior_mean, np.diag(ridge)), box(surface.best, columns.T @ columns + np.diag(ridge))]
    if free is not None:
        boxes.append(box(free, columns.T @ columns))
    units, origin, labels = _own_units(surface, in_penalty=True)
    frame = _Frame.around(surface, np.vstack(boxes), units, origin)

    def panel(title: str, height: Callable[[Floats], Floats], peak: Floats, dimensions: int, colour: str) -> Panel:
        least = float(height(peak[None])[0])
        levels = [least + variance * chdtri(dimensions, 1 - share) / 2 for share in _CREDIBLE]
        marks: list[Mark] = [frame.contours(height, levels, "50, 80, 95% regions", colour, True, 2 * _GRID)]
        if dimensions == 2:
            marks.append(frame.point(peak, "peak", "#111111"))
        return frame.panel(title, labels, marks)

    if free is None:  # dependent columns give the likelihood a ridge, and no peak
        likelihood = frame.panel("Likelihood", labels, [frame.contours(surface.loss)])
    else:
        likelihood = panel("Likelihood", surface.loss, free, 2, BLUE)
    return [
        panel("Prior", surface.penalty, prior_mean, max(int(shrunk.sum()), 1), GREEN),
        likelihood,
        panel("Posterior", surface.objective, surface.best, 2, RED),
    ]


def _landmarks(surface: Surface, free: Floats | None) -> Floats:
    """Positions that a frame should hold: the solution, the loss's own minimum, and room on the far side of both."""
    best = surface.best
    if free is None:
        return np.array([best - 0.5 * np.abs(best).max(), best, best + 0.5 * np.abs(best).max()])
    room = 0.5 * float(np.abs(free - best).max())
    return np.array([best, free, best - room, best + room, free - room, free + room])


def _own_units(surface: Surface, in_penalty: bool) -> tuple[Floats, Floats, list[str]]:
    """The units, origin and labels that show slopes as they are reported, or as the penalty measures them."""
    problem = surface.problem
    coordinates = problem.coordinates
    units = coordinates.slope_units
    labels = list(surface.names[-len(units) :])
    if in_penalty and problem.penalty.standardize:
        units = units * problem.summary.deviation[:-1].clip(1e-300)
        labels = [f"{name} (standardised)" for name in labels]
    if len(units) == 2:
        return units, np.zeros(2), labels
    level = np.array([coordinates.target_origin, 0.0])
    return np.append(coordinates.target_scale, units), level, [f"fit at the mean of {surface.names[1]}", *labels]
