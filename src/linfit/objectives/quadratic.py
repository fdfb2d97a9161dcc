"""Least squares: the objective is a quadratic, which the summary determines."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.numerics.linalg import Floats, lengths
from linfit.objectives.constraints import SLACK
from linfit.objectives.losses import Squared
from linfit.objectives.meter import Work, is_metered, set_up
from linfit.objectives.problem import FLOOR, ROUNDING, Certificate, Problem
from linfit.objectives.rows import Rows
from linfit.summary.rank import DEPENDENT


class QuadraticGap:
    """The gap is exact to rounding, except under constraints on several terms, where it is an upper bound."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        spread = float(lengths(problem.summary.factor[:, -1:])[0]) if problem.intercept else 0.0
        baseline = spread**2 / problem.sse_unit or float(problem.target @ problem.target) or 1.0
        self._floor = FLOOR * baseline / 2
        self._general = "constraints" in problem.needs
        has_triangle = problem.smooth and not problem.singular and not problem.wide
        self._dual = None if has_triangle or self._general else DualPoint(problem)

    def certify(self, w: Floats) -> Certificate:
        problem = self._problem
        if self._dual is not None:
            value = problem.value(w)
            excess = self._dual.excess(w)
            least = self._dual.value
        elif self._general:
            value = problem.value(w)
            excess = self._by_curvature(w)
            least = max(value - excess, problem.least_smooth_value)
        else:
            upper, target = problem.triangular
            distance = upper @ w - target
            excess = 0.5 * float(distance @ distance)
            least = problem.least_smooth_value
            value = least + excess
        noise = ROUNDING * float(problem.column_sizes @ np.abs(w))
        return Certificate(value, excess / max(least, self._floor), excess <= noise * noise)

    def _by_curvature(self, w: Floats) -> float:
        """f(w) − f* ≤ ½ sᵀH⁻¹s for any subgradient s, because f curves at least as much as H."""
        problem = self._problem
        region = problem.region
        if region.slack(w).min() < -SLACK:
            return math.inf
        gradient = problem.gradient(w)
        slope = gradient - region.pressures(w, gradient, problem.triangular[0]) @ region.rows
        scaled = slope @ problem.inverse_factor
        return 0.5 * float(scaled @ scaled)


class DualPoint:
    """A residual whose pull on every column is within the lasso's, and which therefore bounds f* from below.

    The active-set method proposes the residual at the minimum. It is checked here, and shrunk if it pulls too hard,
    so the bound holds whatever was proposed. A pull that is right to the 12 digits that columns have counts as right.
    """

    def __init__(self, problem: Problem) -> None:
        from linfit.numerics.lasso import minimise

        self._problem = problem
        lasso = problem.lasso
        start = np.zeros(problem.size)
        w, residual, _ = minimise(
            problem.matrix, problem.target, problem.ridge, lasso, problem.lower, problem.upper, start
        )
        pull = residual @ problem.matrix - problem.ridge * w
        misfit = math.sqrt(residual @ residual + (problem.ridge * w) @ w)
        rounding = problem.column_sizes * (DEPENDENT * misfit + 16 * ROUNDING * np.linalg.norm(problem.target))
        rounding += np.sqrt(problem.ridge) * ROUNDING * (problem.column_sizes @ np.abs(w))  # what w's own rounding adds
        balanced = lasso * np.sign(np.where(w == 0, pull, w))
        pull = np.where(np.abs(pull - balanced) <= rounding, balanced, pull)

        unbounded = np.isinf(np.where(pull > 0, problem.upper, problem.lower))
        over = unbounded & (np.abs(pull) > lasso)
        shrink = float((lasso[over] / np.abs(pull[over])).min(initial=1.0))
        self._residual = shrink * residual
        self._w = shrink * w
        self._pull = np.where(unbounded, (shrink * pull).clip(-lasso, lasso), shrink * pull)
        # Where lasso·|w| − pull·w is least: at a bound if the pull beats the lasso, and otherwise nearest to zero.
        far = np.where(np.abs(self._pull) > lasso, np.copysign(np.inf, pull), 0.0)
        self._rest = far.clip(problem.lower, problem.upper)
        self.value = problem.value(w) - self.excess(w)

    def excess(self, w: Floats) -> float:
        """The duality gap f(w) − `value`, as a sum of terms that cannot cancel."""
        problem = self._problem
        unfitted = problem.residual(w) + self._residual
        apart = w - self._w
        misplaced = problem.lasso * (np.abs(w) - np.abs(self._rest)) - self._pull * (w - self._rest)
        return float(0.5 * (unfitted @ unfitted + (problem.ridge * apart) @ apart) + np.maximum(misplaced, 0).sum())


class QuadraticProblem(Problem):
    """The mean loss is ½|matrix·w − target|², so f is (SSE + ridge·|u|²)/2Σw + lasso·|u|₁ in scaled units."""

    loss: Squared = Squared()

    def value(self, w: Floats) -> float:
        residual = self.residual(w)
        return float(0.5 * (residual @ residual + (self.ridge * w) @ w) + self.lasso @ np.abs(w))

    def gradient(self, w: Floats) -> Floats:
        """The gradient of the smooth part of f."""
        return self.residual(w) @ self.matrix + self.ridge * w

    def certify(self, w: Floats, dual: Floats | None = None) -> Certificate:
        return self._gap.certify(w)

    def total_loss(self, w: Floats) -> float:
        return self.sse(w)

    def log_likelihood(self, w: Floats) -> float:
        return float(self.loss.log_likelihood(self.sse(w), self.summary))

    @set_up
    def gram(self) -> Floats:
        """matrixᵀ·matrix."""
        self._check_square_fits()
        return self.matrix.T @ self.matrix

    @cached_property
    def bread(self) -> Floats:
        """T such that σ²·TTᵀ is the covariance of the centred coefficients (the posterior's, under ridge)."""
        spread = self.open_inverse(self.triangular[0]) if self.constraints else self.inverse_factor
        return self.coordinates.centred_change(spread) / math.sqrt(self.sse_unit)

    @cached_property
    def _gap(self) -> QuadraticGap:
        return QuadraticGap(self)


@dataclass(frozen=True, eq=False)
class _Squares:
    """Σ weight·r·x and then Σ weight·r², where r = x·w − y, or x·w alone without the target."""

    w: Floats
    with_target: bool

    def map(self, rows: Rows) -> Floats:
        residuals = rows.x @ self.w - rows.y if self.with_target else rows.x @ self.w
        weighted = rows.weights * residuals
        return np.append(rows.moment(weighted), weighted @ residuals)

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second


class RowQuadraticProblem(QuadraticProblem):
    """A run's values, gradients and curvatures come from the rows. The referee still has the summary."""

    on_rows = True
    _last: tuple[Floats, Work[Floats]] | None = None

    def value(self, w: Floats) -> float:
        if not is_metered():
            return super().value(w)
        return float(0.5 * (self._means(w)[-1] + (self.ridge * w) @ w) + self.lasso @ np.abs(w))

    def gradient(self, w: Floats) -> Floats:
        if not is_metered():
            return super().gradient(w)
        gradient: Floats = self._means(w)[:-1] + self.ridge * w
        if self.intercept and not self.textbook:
            gradient[0] = w[0]  # centred columns sum to zero; AdaGrad would magnify the rounding of that sum
        return gradient

    def curvature_along(self, direction: Floats) -> float:
        squares = self.reduce(_Squares(direction, with_target=False))[-1]
        return float(squares / self.summary.count + (self.ridge * direction) @ direction)

    def _means(self, w: Floats) -> Floats:
        if self._last is None or not np.array_equal(self._last[0], w):
            self._last = (w.copy(), Work(lambda: self.reduce(_Squares(w, with_target=True)) / self.summary.count))
        return self._last[1].use()
