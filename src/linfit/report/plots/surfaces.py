"""Contour panels: solvers' paths, and the geometry of constraints, penalties and priors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage
from scipy.special import chdtri

from linfit.inference.shrinkage import ConstraintEffect, Prior, Shrinkage
from linfit.inference.surface import Surface, Valley
from linfit.numerics.linalg import Floats, lengths
from linfit.report.document import Figures
from linfit.report.plots.chart import (
    BLUE,
    GREEN,
    GREY,
    PALETTE,
    RED,
    Axis,
    Band,
    Contours,
    Curve,
    Mark,
    NotDrawable,
    Panel,
    Style,
)
from linfit.report.plots.run_panels import DrawnRun

_GRID = 201
_COARSE_GRID = 61  # for a loss on rows
_RINGS = np.linspace(0, 0.97, 13)[1:] ** 2  # shares of the frame's area, so that a bowl's rings are evenly spaced
_INNER_RINGS = np.array([0.3, 0.6, 0.95]) ** 2  # shares of the rise to the frame's lowest edge
_FLATTENING = 4  # the ratio of the two axes' steepness
_ROOM = 0.4  # about the minimum, as a share of its distance from the start
_WILD = 2.5  # times the distance from the start to the minimum
_FLOWN = 30  # times the gap at the start
_FEW_PATHS = 4
_CREDIBLE = (0.5, 0.8, 0.95)
_TWO = "a converged model with two coefficients, or with two slopes and an intercept"


@dataclass(frozen=True, eq=False)
class Frame:
    """A rectangle of a surface's positions. They are drawn at `position`·`units` + `origin`."""

    surface: Surface
    low: Floats
    high: Floats
    units: Floats = field(default_factory=lambda: np.ones(2))
    origin: Floats = field(default_factory=lambda: np.zeros(2))

    @classmethod
    def around(cls, surface: Surface, positions: Floats, units: Floats, origin: Floats, square: bool = True) -> "Frame":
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
        return Contours(x, y, z, levels or _rings(z), label, None if colour is None else Style(colour), shaded)

    def through_best(
        self, height: Callable[[Floats], Floats], label: str, colour: str, shaded: bool = False
    ) -> Contours:
        level = float(height(self.surface.best[None])[0])
        return self.contours(height, [level], label, colour, shaded, 2 * _GRID - 1 if shaded else 0)

    def point(self, position: Floats, label: str | None, colour: str | None = None) -> Curve:
        """A star, unless it is given a colour."""
        x, y = self.drawn(position[None]).T
        return Curve("star", x, y, label) if colour is None else Curve("points", x, y, label, Style(colour))

    def panel(self, title: str, labels: Sequence[str], marks: list[Mark]) -> Panel:
        ends = self.drawn(np.array([self.low, self.high]))
        x, y = (Axis(label, limits=(low, high)) for label, (low, high) in zip(labels, ends.T.tolist(), strict=True))
        remarks = ["a sample"] * self.surface.is_sampled + ["unequal axes"] * (not math.isclose(*np.ptp(ends, axis=0)))
        return Panel(title + "".join(f" ({each})" for each in [", ".join(remarks)] if each), x, y, marks, square=True)

    def drawn(self, positions: Floats) -> Floats:
        return positions * self.units + self.origin


def _rings(z: Floats) -> list[float]:
    """Evenly spaced on a round bowl. In a long valley the innermost still close, so that it shows as a bowl too."""
    levels = np.quantile(z, _RINGS)
    rim = min(z[[0, -1]].min(), z[:, [0, -1]].min())
    if z.min() < rim < levels[2]:
        levels = np.append(z.min() + (rim - z.min()) * _INNER_RINGS, levels[levels > 2 * rim - z.min()])
    found: list[float] = np.unique(levels).tolist()
    if len(z) > _COARSE_GRID:
        return found
    # A convex loss has one region below each level, but a coarse grid can break a thin one into islands.
    return [level for level in found if ndimage.label(z <= level)[1] == 1] or found


def frame_of(surface: Surface, visited: Sequence[Floats]) -> Frame:
    """About the minimum and the positions that runs visit, each from its start. If all fly off, their first swings.

    Its axes are equal, unless that would flatten the bowl. Then each is scaled by how steeply the loss rises along it.
    """
    steepness = lengths(surface.problem.matrix @ surface.plane) if surface.problem.textbook else np.ones(2)
    if not _FLATTENING * steepness.min() < steepness.max():
        steepness = np.ones(2)
    best = surface.best * steepness
    visited = [each * steepness for each in visited]
    start = visited[0][0] if visited else np.zeros(2)
    distance = float(np.linalg.norm(start - best)) or 1.0
    near = [(np.abs(each - best) <= _WILD * distance).all(axis=1) for each in visited]
    tame = [each for each, own in zip(visited, near, strict=True) if own.all()]
    tame = tame or [each[: own.argmin()] for each, own in zip(visited, near, strict=True)]
    held = np.vstack([start, *tame, best - _ROOM * distance, best + _ROOM * distance])
    middle, reach = (held.min(axis=0) + held.max(axis=0)) / 2, 0.58 * np.ptp(held, axis=0).max()
    return Frame(surface, (middle - reach) / steepness, (middle + reach) / steepness)


def bowl(frame: Frame, marks: Sequence[Mark] = (), title: str = "Paths over the loss") -> Panel:
    """In the solvers' own coordinates, so that it has the shape that they meet."""
    surface = frame.surface
    least = [frame.point(surface.best, "minimum")]
    if isinstance(surface, Valley):
        floor = surface.best + np.outer([-2, 2], [-surface.trade, 1]) * np.ptp([frame.low[1], frame.high[1]])
        least = [
            Curve("line", floor[:, 0], floor[:, 1], "all minima", Style("#b8860b", dashes=1)),
            replace(least[0], label="the one chosen"),
        ]
        title = "A flat valley of minima"
    labels = [name if surface.problem.textbook else f"{name} (scaled)" for name in surface.names]
    return frame.panel(title, labels, [frame.contours(surface.objective), *_feasible(frame, {}), *marks, *least])


def paths(surface: Surface | None, runs: Sequence[DrawnRun]) -> list[Panel]:
    if surface is None:
        raise NotDrawable(_TWO)
    lines = _lines(surface, runs)
    if not (lines or isinstance(surface, Valley)):
        raise NotDrawable("a solver that iterates")
    return [bowl(frame_of(surface, [np.column_stack([line.x, line.y]) for line in lines]), lines)]


def relief(surface: Surface | None, runs: Sequence[DrawnRun]) -> list[Panel]:
    """The same in three dimensions. A path ends where it leaves the frame."""
    if surface is None:
        raise NotDrawable(_TWO)
    lines = [each for each in _lines(surface, runs) if each.kind == "path"]
    frame = frame_of(surface, [np.column_stack([line.x, line.y]) for line in lines])
    panel = bowl(frame, lines, "The loss as a surface")
    marks: list[Mark] = []
    for mark in panel.marks:
        if isinstance(mark, Curve):
            positions = np.column_stack([mark.x, mark.y])
            if mark.kind == "line":
                positions = np.linspace(positions[0], positions[-1], _GRID)
            positions[((positions < frame.low) | (positions > frame.high)).any(axis=1)] = np.nan
            mark = replace(mark, x=positions[:, 0], y=positions[:, 1], z=surface.objective(positions))
        marks.append(mark)
    return [replace(panel, marks=marks, z=Axis("loss (scaled)"))]


def _lines(surface: Surface, runs: Sequence[DrawnRun]) -> list[Curve]:
    runs = [run for run in runs if run.summary.iterative is not None and run.history.trace.path]
    trails = [_trail(surface, run) for run in runs if run.history.trace.updates and len(runs) <= _FEW_PATHS]
    return [*trails, *(_path(surface, run) for run in runs)]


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


def _path(surface: Surface, run: DrawnRun) -> Curve:
    """A sweep over the coordinates is drawn as its single moves. A run that flies off is cut short."""
    path, gaps = np.array(run.history.trace.path), run.gaps
    if (flown := gaps > _FLOWN * gaps[0])[-1]:
        path = path[: flown.argmax() + 1]
    if run.history.choice.solver.coordinatewise:
        size = path.shape[1]
        moves = np.where(np.tri(size, dtype=bool), path[1:, None], path[:-1, None])
        path = np.vstack([path[:1], moves.reshape(-1, size)])
    x, y = surface.positions(path).T
    return Curve("path", x, y, run.label, run.style, run.minor)


def _trail(surface: Surface, run: DrawnRun) -> Curve:
    points = np.array([run.history.trace.path[0], *(each.w for each in run.history.trace.updates)])
    x, y = surface.positions(points).T
    return Curve("trail", x, y, f"{run.name}: each update", run.style, minor=True)


def _feasible(frame: Frame, labels: dict[int, str]) -> list[Mark]:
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


def _edges(frame: Frame, labels: dict[int, str]) -> list[Mark]:
    """Labels are keyed by the constraints' places."""
    problem = frame.surface.problem
    return [
        _edge(frame, problem.region.owners.index(place), label, PALETTE[3 + place % 6])
        for place, label in labels.items()
    ]


def _edge(frame: Frame, row: int, label: str, colour: str) -> Contours:
    return frame.contours(lambda at: frame.surface.slacks(at)[:, row], [0], label, colour)


def _constrained(surface: Surface, constraints: Sequence[ConstraintEffect], penalty: Shrinkage | None) -> Panel:
    free = None if penalty else surface.unpenalised_best
    units, origin, labels = _own_units(surface, in_penalty=False)
    frame = Frame.around(surface, _landmarks(surface, free), units, origin, square=False)
    prices = {
        place: f"{each.text}: multiplier {Figures(4)(each.multiplier)}"
        if each.active
        else f"{each.text}: does not bind"
        for place, each in enumerate(constraints)
    }
    marks: list[Mark] = [frame.contours(surface.objective), *_feasible(frame, prices)]
    marks.append(frame.through_best(surface.objective, "contour through the solution", BLUE))
    marks += [] if free is None else [frame.point(free, "least squares", GREY)]
    return frame.panel("The feasible region", labels, [*marks, frame.point(surface.best, "solution")])


def _ball(surface: Surface) -> Panel:
    """The solution has the least loss of all points whose penalty is no larger than its own."""
    problem = surface.problem
    free = surface.unpenalised_best
    units, origin, labels = _own_units(surface, in_penalty=True)
    shrunk = (problem.ridge + problem.lasso)[-2:] > 0
    name = "L2" if not problem.lasso.any() else "elastic net" if problem.ridge.any() else "L1"
    if shrunk.sum() == 1:
        return _interval(surface, int(shrunk.argmax()), name, units, labels)
    own = surface.best * units
    radius = np.linalg.norm(own, 1 if problem.lasso.any() else 2)
    held = [
        np.outer([-1, 1], radius / units),
        surface.best,
        *([] if free is None else [free, 1.5 * free - surface.best / 2]),
    ]
    frame = Frame.around(surface, np.vstack(held), units, origin)
    marks: list[Mark] = [
        frame.contours(surface.loss),
        *_edges(frame, {place: each.text for place, each in enumerate(problem.constraints)}),
        frame.through_best(surface.penalty, f"{name} ball", GREEN, shaded=True),
        frame.through_best(surface.loss, "contour of the loss", BLUE),
    ]
    marks += [] if free is None else [frame.point(free, "least squares", GREY)]
    return frame.panel(f"The {name} ball and the loss", labels, [*marks, frame.point(surface.best, "solution")])


def _interval(surface: Surface, axis: int, name: str, units: Floats, labels: Sequence[str]) -> Panel:
    """The ball of one slope is an interval, so the loss and the penalty are drawn along that slope."""
    free = surface.unpenalised_best
    best = surface.best[axis]
    far = max(abs(best), 0 if free is None else abs(free[axis])) or 0.5
    towards = math.copysign(far, best if free is None else free[axis])
    slopes = np.sort(np.append(np.linspace(-1.15, 1.9, _GRID) * towards, [0, best]))
    positions = np.tile(surface.best, (len(slopes), 1))
    positions[:, axis] = slopes
    x, loss, penalty = slopes * units[axis], surface.loss(positions), surface.penalty(positions)
    top = 1.8 * float(np.interp(0, slopes, loss))
    inside = np.array([-1, 1]) * abs(best) * units[axis]
    marks: list[Mark] = [
        Band(inside, np.zeros(2), np.full(2, top), f"{name} ball", Style(GREEN)),
        Curve("line", x, loss, "loss", Style(BLUE)),
        Curve("line", x, penalty, "penalty", Style(GREEN, dashes=1)),
        Curve("line", x, loss + penalty, "their sum", Style(RED)),
        Curve("points", x[[loss.argmin()]], loss[[loss.argmin()]], "least loss", Style(GREY)),
        Curve("star", np.array([best * units[axis]]), surface.objective(surface.best[None]), "solution"),
    ]
    title = f"The {name} ball of one slope is an interval"
    return Panel(title, Axis(labels[axis]), Axis("loss (scaled)", limits=(0, top)), marks, square=True)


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
        return centre + np.outer([-0.9, 0.9], reach)

    boxes = [prior_mean, box(surface.best, columns.T @ columns + np.diag(ridge))]
    if free is not None:
        boxes.append(box(free, columns.T @ columns))
    units, origin, labels = _own_units(surface, in_penalty=True)
    frame = Frame.around(surface, np.vstack(boxes), units, origin)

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
    posterior = panel("Posterior", surface.objective, surface.best, 2, RED)
    if free is not None:
        widest = likelihood.marks[0]
        assert isinstance(widest, Contours)
        posterior.marks.append(replace(widest, levels=widest.levels[-1:], label="likelihood's 95%", shaded=False))
        posterior.marks.append(frame.point(free, "least squares", BLUE))
        x, y = frame.drawn(np.array([free, surface.best])).T
        posterior.marks.append(Curve("arrow", x, y, "shrinkage", Style(GREY)))
    return [panel("Prior", surface.penalty, prior_mean, max(int(shrunk.sum()), 1), GREEN), likelihood, posterior]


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
