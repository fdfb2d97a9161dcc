"""The curvature that default steps are tuned to, and how it is followed when the loss is no quadratic."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count

import numpy as np

from linfit.numerics.linalg import EPSILON, Floats, inverse
from linfit.numerics.spectrum import Spectrum
from linfit.objectives.meter import counting_eigenvalues
from linfit.objectives.problem import Problem
from linfit.solvers._solver import Breakdown, Step

_MARGIN = 1.5  # L is taken this many times larger than it is measured, and steps are tuned afresh if it moves so far
_CEILING = 2.0  # times the loss at the last check
_MOST_CAUTION = 1e30


class Overshoot(Exception):
    """A step took the loss above the ceiling."""


class Curvature:
    """The Hessian's extreme eigenvalues, and the most that one row's loss curves. They hold below the `ceiling`.

    Each is measured when it is first read, so that a run with a given learning rate pays for neither.
    """

    def __init__(self, spectrum: Callable[[], Spectrum], of_a_row: Callable[[], float], ceiling: float = math.inf):
        self._spectrum = spectrum
        self._of_a_row = of_a_row
        self.ceiling = ceiling

    @classmethod
    def of(cls, problem: Problem, stochastic: bool) -> "Curvature":
        """Of a quadratic."""
        return cls(lambda: problem.spectrum, lambda: problem.row_curvature + _ridge(problem) if stochastic else 0.0)

    @classmethod
    def at(cls, problem: Problem, w: Floats, stochastic: bool) -> "Curvature":
        w = w.copy()
        return cls(
            lambda: _spectrum_at(problem, w),
            lambda: problem.row_curvature_at(w) + _ridge(problem) if stochastic else 0.0,
        )

    @cached_property
    def spectrum(self) -> Spectrum:
        return self._spectrum()

    @cached_property
    def of_a_row(self) -> float:
        """0 if the solver reads no single rows."""
        return self._of_a_row()

    def with_margin(self, caution: float, ceiling: float) -> "Curvature":
        spectrum = Spectrum(_MARGIN * caution * self.spectrum.largest, self.spectrum.least)
        return Curvature(lambda: spectrum, lambda: caution * self.of_a_row, ceiling)

    def of_a_batch(self, batch: int, rows: int) -> float:
        """L for the whole data, rising to that of one row as batches shrink."""
        largest = self.spectrum.largest
        return largest + max(self.of_a_row - largest, 0) * (rows - batch) / (batch * max(rows - 1, 1))

    def check(self, problem: Problem, w: Floats) -> None:
        """Call it where the next gradient will be taken, so that one pass serves both."""
        if self.ceiling < math.inf and not problem.value(w) <= self.ceiling:
            raise Overshoot

    def resembles(self, other: "Curvature") -> bool:
        pairs = [
            (self.spectrum.largest, other.spectrum.largest),
            (self.spectrum.least, other.spectrum.least),
            (self.of_a_row, other.of_a_row),
        ]
        return all(max(pair) <= _MARGIN * min(pair) for pair in pairs)


Run = Callable[[Curvature, Floats], Iterator[Step]]


def tuned(problem: Problem, start: Floats, run: Run, stochastic: bool, fixed: bool) -> Iterator[Step]:
    """Run a rule on the curvature that suits the loss. If its steps are `fixed` by the user, nothing is changed."""
    if not problem.loss.rowwise:
        yield from run(Curvature.of(problem, stochastic), start)
    elif fixed:
        yield from run(Curvature.at(problem, start, stochastic), start)
    else:
        yield from _following(problem, start, run, stochastic)


def _following(problem: Problem, anchor: Floats, run: Run, stochastic: bool) -> Iterator[Step]:
    """Measure the curvature after 1, 2, 4, 8… iterations, and start the rule afresh from there if it has changed.

    A step that overshoots is taken back, and the rule starts from the last check with half the step.
    """
    measured = Curvature.at(problem, anchor, stochastic)
    value = problem.value(anchor)
    caution = 1.0
    while caution < _MOST_CAUTION:
        curvature = measured.with_margin(caution, _CEILING * value + EPSILON)
        swing = 10 * math.sqrt(curvature.spectrum.condition)  # iterations in which momentum may rightly gain nothing
        steps = run(curvature, anchor.copy())
        slope = math.inf
        try:
            for since in count(1):
                step = next(steps)
                if since.bit_count() > 1 and np.isfinite(step.w).all():
                    yield step
                    continue
                curvature.check(problem, step.w)
                found = Curvature.at(problem, step.w, stochastic)
                earlier_value = value
                earlier_slope = slope
                anchor = step.w
                value = problem.value(anchor)
                slope = float(np.linalg.norm(problem.subgradient(anchor)))
                yield step
                if not found.resembles(measured):
                    measured = found
                    caution = max(caution / 2, 1.0) if value < earlier_value else 2 * caution
                    break
                if not stochastic and since > swing and value >= earlier_value and slope >= earlier_slope:
                    caution *= 2
                    break
        except Overshoot:
            caution *= 2
    raise Breakdown("even the shortest steps raise its loss")


@counting_eigenvalues()
def _spectrum_at(problem: Problem, w: Floats) -> Spectrum:
    expansion = problem.expansion(w)
    if not expansion.is_finite:
        raise Breakdown("the loss overflows at its starting point")
    if expansion.ridge is not None:
        return Spectrum.of_wide(expansion.matrix, expansion.ridge)
    regular = expansion.is_invertible_triangle and not problem.singular
    return Spectrum.of(expansion.matrix, inverse(expansion.matrix) if regular else None)


def _ridge(problem: Problem) -> float:
    return float(problem.ridge.max(initial=0))
