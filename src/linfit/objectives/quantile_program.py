"""Quantile regression as a linear program, and the proof that its dual gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linfit.numerics.linalg import EPSILON, Floats, Mask, lengths, triangle, weighted_gram
from linfit.objectives.problem import ROUNDING
from linfit.objectives.robust_losses import Quantile
from linfit.objectives.robust_rows import WeightedRows

_FLAT = 1e-13
_TO_BOUNDARY = 0.99995
_NEAR = 1e-5  # a mean duality gap of this share of the typical residual shows which rows lie on the line
_EXHAUSTED = 1e-6  # of the rounding error in the loss
_MOST_ITERATIONS = 500


@dataclass(frozen=True, eq=False)
class Proof:
    """The summed loss at v is at most `excess` above its minimum."""

    v: Floats
    excess: float


@dataclass(frozen=True)
class Program:
    """Minimise Σρ(y − Xv). Its dual is to maximise yᵀd, subject to Xᵀd = 0 and q − 1 ≤ d ≤ q.

    X stays in its store, but solving the program takes memory for a few dozen numbers a row.
    """

    rows: WeightedRows
    loss: Quantile

    def times(self, v: Floats) -> Floats:
        """Xv."""
        return np.concatenate([x @ v for x, _ in self._segments()])

    def transposed_times(self, values: Floats) -> Floats:
        """Xᵀ·values."""
        return sum((values[span] @ x for x, span in self._segments()), np.zeros(self.rows.size))

    def gram(self, weights: Floats) -> Floats:
        """Xᵀ·diag(weights)·X."""
        parts = (weighted_gram(x, weights[span]) for x, span in self._segments())
        return sum(parts, np.zeros((self.rows.size, self.rows.size)))

    def residuals(self, v: Floats) -> Floats:
        return self._y - self.times(v)

    def rounding(self, v: Floats) -> float:
        """The error that rounding alone leaves in the summed loss."""
        return ROUNDING * float(self._row_lengths.sum() * np.linalg.norm(v))

    def excess(self, v: Floats, dual: Floats) -> float:
        """The duality gap, for a feasible dual point. Zero is one too, and is the best for an exact fit."""
        residuals = self.residuals(v)
        scores = self.loss.score(residuals)
        return min(self.loss.duality_gap(scores, dual, residuals), self.loss.dual_value(scores, residuals))

    def feasible(self, dual: Floats) -> Floats:
        """A feasible dual point near this one.

        Values at an end of their range stay there if they can, since an outlier would magnify the least change.
        """
        low, high = self.loss.score_range()
        dual = dual.clip(low, high)
        if self._is_balanced(dual):
            return dual
        moved = self._balanced(dual, np.minimum(dual - low, high - dual)).clip(low, high)
        if self._is_balanced(moved):
            return moved
        moved = self._balanced(dual, np.ones(len(dual)))
        return moved / max(1.0, float(moved.max()) / high, float(moved.min()) / low)

    def through(self, on_line: Mask, v: Floats, dual: Floats) -> tuple[Floats, Floats]:
        """The nearest v that fits these rows exactly, and the dual point that is optimal if they are the right rows."""
        residuals = self.residuals(v)
        reduced: Floats = np.zeros((0, self.rows.size + 1))
        for x, span in self._segments():
            chosen = on_line[span]
            reduced = triangle(np.vstack([reduced, np.column_stack([x[chosen], residuals[span][chosen]])]))
        v = v + np.linalg.lstsq(reduced[:, :-1], reduced[:, -1], rcond=_FLAT)[0]
        dual = np.where(on_line, dual, self.loss.score(self.residuals(v)))
        return v, self.feasible(dual)

    @cached_property
    def _row_lengths(self) -> Floats:
        return np.concatenate([lengths(x, axis=1) for x, _ in self._segments()])

    @cached_property
    def _y(self) -> Floats:
        return np.concatenate([y for _, y in self.rows])

    def _segments(self) -> Iterator[tuple[Floats, slice]]:
        first = 0
        for table in self.rows.tables():
            yield table[:, :-2], slice(first, first + len(table))
            first += len(table)

    def _is_balanced(self, dual: Floats) -> bool:
        """Whether Xᵀd = 0, to rounding."""
        return bool(np.linalg.norm(self.transposed_times(dual)) <= 2 * ROUNDING * (np.abs(dual) @ self._row_lengths))

    def _balanced(self, dual: Floats, freedom: Floats) -> Floats:
        """The nearest d with Xᵀd = 0, where each row moves in proportion to its freedom. The second turn refines."""
        gram = self.gram(freedom)
        for _ in range(2):
            dual = dual - freedom * self.times(np.linalg.lstsq(gram, self.transposed_times(dual))[0])
        return dual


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
