"""Certify how far a least squares objective is above its minimum."""

import math

import numpy as np

from linfit.numerics.linalg import Floats, lengths
from linfit.objectives.certificate import FLOOR, ROUNDING, Certificate
from linfit.objectives.constraints import SLACK
from linfit.objectives.problem import Problem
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
        from linfit.numerics.active_set import minimise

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
