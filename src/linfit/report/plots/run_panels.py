"""Solvers' runs as pictures draw them, and the panels of their gaps."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import numpy as np

from linfit.inference.runs import History, RunSummary
from linfit.numerics.linalg import Floats
from linfit.report.plots.chart import GREY, PALETTE, Axis, Curve, Limits, Mark, NotDrawable, Panel, Style, guide
from linfit.solvers._solution import Status
from linfit.solvers._solver import Convergence

# The solvers that are most often raced take the colours that are easiest to tell apart.
_BY_COLOUR = (
    *("gd", "sgd", "momentum", "cd", "cg", "lbfgs", "adagrad", "adam", "minibatch", "nesterov", "saga", "svrg"),
    *("active-set", "normal", "svd", "irls", "interior", "subgradient", "qr", "newton"),
)
_OTHER_COLOURS = ("#ff00ff", "#00c853", "#ffc400", "#00b0ff", "#ff3d00", "#aa00ff")
LEAST_GAP = 1e-16
GAP_LABEL = "gap: (loss − least) / least"
_LINEAR_TIMES = 20  # the ratio of times that a linear axis can show


@dataclass(frozen=True, eq=False)
class DrawnRun:
    name: str
    summary: RunSummary
    history: History
    style: Style
    set_up_seconds: float = 0.0
    minor: bool = False
    swept: str | None = None  # in a sweep: the solver as it was asked for, and the values that this run was given
    setting: Mapping[str, Any] = field(default_factory=dict)

    @property
    def diverged(self) -> bool:
        return self.summary.status is Status.DIVERGED

    @property
    def label(self) -> str:
        return f"{self.name} (diverged)" if self.diverged else self.name

    @property
    def gaps(self) -> Floats:
        gaps = np.array([point.gap for point in self.history.trace.points])
        clipped: Floats = np.nan_to_num(gaps, nan=np.inf).clip(LEAST_GAP, 1e100)
        return clipped


def style_of(solver: str, variant: int = 0, taken: Collection[str] = ()) -> Style:
    """A solver has one colour in every picture. Its settings differ in their dashes and markers.

    An outside solver, whose settings may be other methods, avoids the colours that are `taken`.
    """
    if solver in _BY_COLOUR:
        place = _BY_COLOUR.index(solver)
        return Style(PALETTE[place], place + variant, variant)
    place = zlib.crc32(solver.encode())
    colours = [each for each in _OTHER_COLOURS if each not in taken] or _OTHER_COLOURS
    return Style(colours[place % len(colours)], place + variant, variant)


def by_iteration(runs: Sequence[DrawnRun], finish_gap: float | None = None) -> list[Panel]:
    """On a linear axis, linear convergence is a straight line, and theory's is drawn beside it."""
    runs = _iterative(runs)
    counts = [np.array([point.iteration for point in run.history.trace.points], float) for run in runs]
    unit = "epoch" if all(run.history.choice.solver.stochastic for run in runs) else "iteration"
    axis = _count_axis(unit, runs, counts)
    theory = [] if axis.log else [line for run in runs for line in _theory(run, minor=len(runs) > 2)]
    return [_panel("Gap by iteration", axis, runs, counts, theory, finish_gap)]


def by_pass(runs: Sequence[DrawnRun], finish_gap: float | None = None) -> list[Panel]:
    """The summary is the first pass."""
    runs = [run for run in _iterative(runs) if not np.isnan(run.summary.passes)]
    counts = [1 + np.array(run.history.trace.passes, float) for run in runs]
    if all(each[-1] == 1 for each in counts):
        raise NotDrawable("a solver that reads the rows; in a race, see --on rows")
    return [_panel("Gap by pass", _count_axis("passes over the rows", runs, counts), runs, counts, [], finish_gap)]


def by_time(runs: Sequence[DrawnRun], finish_gap: float | None = None) -> list[Panel]:
    """An outside solver starts afresh for each point, and no point can need more time than a later one took."""
    clocks = (np.array([point.seconds for point in run.history.trace.points]) for run in runs)
    times = [run.set_up_seconds + np.minimum.accumulate(own[::-1])[::-1] for run, own in zip(runs, clocks, strict=True)]
    ends = [each[-1] for each in times]
    label = "seconds, with set-up" if any(run.set_up_seconds for run in runs) else "seconds"
    first = min(each[0] or each[-1] for each in times)
    wide = max(ends) > _LINEAR_TIMES * min(ends) > 0
    axis = Axis(label, True, (first / 1.2, 1.2 * max(ends))) if wide else Axis(label, False, (0, 1.04 * max(ends)))
    return [_panel("Gap by time", axis, runs, times, [], finish_gap)]


def _iterative(runs: Sequence[DrawnRun]) -> list[DrawnRun]:
    iterative = [run for run in runs if run.summary.iterative is not None]
    if not iterative:
        raise NotDrawable("a solver that iterates")
    return iterative


def _count_axis(label: str, runs: Sequence[DrawnRun], counts: Sequence[Floats]) -> Axis:
    """A gap that falls like a power is straight on a log axis. A few long runs do not set the scale of the rest."""
    lengths = [each[-1] for run, each in zip(runs, counts, strict=True) if not run.diverged and each[-1] > 2]
    lengths = lengths or [max(each[-1] for each in counts)]
    sublinear = all(run.history.choice.solver.convergence is Convergence.SUBLINEAR for run in runs)
    if sublinear and max(lengths) > 20:
        return Axis(label, True, (1, 1.1 * max(lengths)))
    end = max(min(max(lengths), 3 * median(lengths)), 1)
    return Axis(label, False, (-0.03 * end, 1.03 * end), whole=True)


def _panel(
    title: str,
    axis: Axis,
    runs: Sequence[DrawnRun],
    places: Sequence[Floats],
    theory: Sequence[Mark],
    finish_gap: float | None,
) -> Panel:
    marks = list(theory)
    for run, x in zip(runs, places, strict=True):
        if run.summary.iterative is None:
            marks.append(Curve("points", x[-1:], run.gaps[-1:], run.label, run.style, run.minor))
        else:
            above_floor = np.append(True, run.gaps[:-1] > LEAST_GAP)  # so that it does not seem to level off there
            shown = above_floor & (x > 0) if axis.log else above_floor
            marks.append(Curve("line", x[shown], run.gaps[shown], run.label, run.style, run.minor))
    if theory:
        marks.append(Curve("points", places[0][:1], runs[0].gaps[:1], "start", Style("#111111"), minor=True))
    if finish_gap is not None and axis.limits is not None:
        marks.append(guide(axis.limits, [finish_gap, finish_gap], "finish"))
    return Panel(title, axis, Axis(GAP_LABEL, True, gap_limits(runs, finish_gap)), marks)


def gap_limits(runs: Sequence[DrawnRun], finish_gap: float | None) -> Limits:
    """A run that diverges leaves by the top of the frame."""
    gaps = np.concatenate([run.gaps[:1] if run.diverged else run.gaps for run in runs])
    gaps = np.append(gaps[gaps < 1e100], finish_gap or [])
    if not len(gaps):
        return (1e-2, 1e4)
    headroom = 1e3 if any(run.diverged for run in runs) else 3
    return (float(gaps.min()) / 3, headroom * float(gaps.max()))


def _theory(run: DrawnRun, minor: bool) -> list[Curve]:
    """The starting gap, times the predicted factor for each iteration."""
    iterative = run.summary.iterative
    factor = iterative.predicted_rate if iterative else None
    if factor is None or not 0 < factor < 1 or run.summary.iterations < 3:
        return []
    is_bound = run.history.choice.solver.rate_is_bound
    x = np.linspace(0, run.summary.iterations, 50)
    gaps = (run.gaps[0] * factor**x).clip(1e-100)
    label = "theory's worst rate" if is_bound else "theory's rate"
    dashes = int(is_bound)
    key = Curve("theory", x[:0], gaps[:0], label, Style(GREY, dashes=dashes), minor)
    return [key, Curve("theory", x, gaps, None, Style(run.style.colour, dashes=dashes), minor)]
