"""The Frisch–Newton interior point method (Portnoy and Koenker), with a last step on to the optimum itself."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from linfit.numerics.linalg import EPSILON, Floats, Mask
from linfit.objectives.quantile_program import Program

_TO_BOUNDARY = 0.99995
_NEAR = 1e-5  # a mean duality gap of this share of the typical residual shows which rows lie on the line
_EXHAUSTED = 1e-6  # of the rounding error in the loss
_MOST_ITERATIONS = 500


class Iterate(NamedTuple):
    v: Floats
    dual: Floats
    rate: float | None = None  # the share of Newton's step that was taken


def iterates(program: Program, v: Floats) -> Iterator[Iterate]:
    """Follow the central path until it is near the optimum. The last iterate is the finishing step."""
    path = _CentralPath(program, v)
    for _ in range(_MOST_ITERATIONS):
        rate = path.advance()
        if path.is_near or path.is_exhausted:
            break
        yield Iterate(path.v, path.dual, rate)
    yield _finish(program, path)


def optimum(program: Program, v: Floats) -> Iterate:
    """The last iterate. Its dual point is feasible, so `program.excess` says how good it is."""
    for last in iterates(program, v):  # noqa: B007
        pass
    return last


def _finish(program: Program, path: "_CentralPath") -> Iterate:
    """Fit exactly the rows that the path shows to be on the line. Until that is optimal, follow the path further."""
    best = Iterate(path.v, program.feasible(path.dual))
    least = program.excess(best.v, best.dual)
    for _ in range(_MOST_ITERATIONS):
        for found in (Iterate(*program.through(path.on_line, path.v, path.dual)), path.feasible_iterate()):
            excess = program.excess(found.v, found.dual)
            if excess <= program.rounding(found.v):
                return found
            if excess < least:
                best = found
                least = excess
        if path.is_exhausted:
            break
        path.advance()
    return best


class _Direction(NamedTuple):
    """Newton's step in each variable of the path, and the shares of it that keep them positive."""

    move: Floats
    a: Floats
    below: Floats
    above: Floats
    dual_rate: float  # for a and s
    rate: float  # for the others


class _CentralPath:
    """a + s = 1, where a = d + 1 − q, and y − Xv = above − below. At the optimum a·below = s·above = 0."""

    def __init__(self, program: Program, start: Floats) -> None:
        self._program = program
        self.v = start
        residuals = program.residuals(start)
        self._a: Floats = np.full(program.rows.count, 1 - program.loss.quantile)
        self._s: Floats = np.full(program.rows.count, program.loss.quantile)
        margin = float(np.abs(residuals).mean()) / 4 or 1.0
        self._above = np.maximum(residuals, 0) + margin
        self._below = np.maximum(-residuals, 0) + margin
        self.on_line: Mask = np.ones(program.rows.count, bool)

    @property
    def dual(self) -> Floats:
        low, high = self._program.loss.score_range()
        return np.where(self._a < self._s, low + self._a, high - self._s)

    def feasible_iterate(self) -> Iterate:
        return Iterate(self.v, self._program.feasible(self.dual))

    @property
    def is_near(self) -> bool:
        typical = float(np.minimum(self._above + self._below, 1).mean())
        return self._complementarity <= _NEAR * max(typical, _NEAR) * len(self._a)

    @property
    def is_exhausted(self) -> bool:
        return not self._complementarity > _EXHAUSTED * max(self._program.rounding(self.v), EPSILON)

    @property
    def _complementarity(self) -> float:
        return float(self._a @ self._below + self._s @ self._above)

    def advance(self) -> float:
        """Take one of Mehrotra's predictor–corrector steps, and return the share of it that was taken."""
        program = self._program
        a = self._a
        s = self._s
        above = self._above
        below = self._below
        weights = 1 / (below / a + above / s)
        gram = program.gram(weights)
        residuals = program.residuals(self.v)  # afresh, like the dual, so that no error lasts
        dual = self.dual

        def direction(low: Floats | float, high: Floats | float) -> _Direction:
            """Towards a·below = low·a and s·above = high·s."""
            pull = residuals + low - high
            move = _solve(gram, program.transposed_times(weights * pull + dual))
            d_a = weights * (pull - program.times(move))
            d_below = low - below * (1 + d_a / a)
            d_above = high - above * (1 - d_a / s)
            dual_rate = _longest_rate(d_a / a, -d_a / s)
            return _Direction(move, d_a, d_below, d_above, dual_rate, _longest_rate(d_below / below, d_above / above))

        guess = direction(0.0, 0.0)
        now = self._complementarity
        left = (a + guess.dual_rate * guess.a) @ (below + guess.rate * guess.below)
        left += (s - guess.dual_rate * guess.a) @ (above + guess.rate * guess.above)
        goal = now * (left / now) ** 3 / (2 * len(a))
        step = direction((goal - guess.a * guess.below) / a, (goal + guess.a * guess.above) / s)
        self.v = self.v + step.rate * step.move
        self._a = a + step.dual_rate * step.a
        self._s = s - step.dual_rate * step.a
        self._below = below + step.rate * step.below
        self._above = above + step.rate * step.above
        # Tapia's indicator: a row is on the line if its residual shrinks faster than its dual nears a bound.
        self.on_line = (self._above + self._below) / (above + below) < self._a * self._s / (a * s)
        return step.rate


def _longest_rate(first: Floats, second: Floats) -> float:
    """The longest step up to 1 that keeps positive the quantities with these relative changes."""
    steepest = float(min(first.min(), second.min()))
    return 1.0 if steepest > -_TO_BOUNDARY else -_TO_BOUNDARY / steepest


def _solve(gram: Floats, right: Floats) -> Floats:
    try:
        return np.linalg.solve(gram, right)
    except np.linalg.LinAlgError:  # the optimum is not unique, and the weights have shown it
        return np.linalg.lstsq(gram, right)[0]
