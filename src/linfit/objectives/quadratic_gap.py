"""Certify how far a least squares objective is above its minimum."""

import math

import numpy as np

from linfit.numerics.linalg import Floats, lengths
from linfit.objectives.certificate import FLOOR, ROUNDING, Certificate
from linfit.objectives.constraints import SLACK
from linfit.objectives.problem import Problem


class QuadraticGap:
    """The gap is exact for a smooth problem, and an upper bound under a lasso or constraints."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        summary = problem.summary
        spread = float(lengths(summary.factor)[-1]) if problem.intercept else 0.0
        baseline = spread**2 / problem.sse_unit or float(problem.target @ problem.target) or 1.0
        self._floor = FLOOR * baseline / 2
        self._norms = lengths(problem.stacked[:, :-1])
        # Without its lasso or constraints the problem has a lower minimum, which bounds f* from below.
        self._relaxed = 0.0 if problem.singular else problem.least_smooth_value
        self._general = "constraints" in problem.needs

    def certify(self, w: Floats) -> Certificate:
        problem = self._problem
        noise = ROUNDING * float(self._norms @ np.abs(w))
        if problem.smooth and not problem.singular:
            upper, target = problem.triangular
            distance = upper @ w - target
            excess = 0.5 * float(distance @ distance)
            least = self._relaxed
            return Certificate(least + excess, excess / max(least, self._floor), excess <= noise * noise)
        value = problem.value(w)
        excess = self._by_duality(w, noise) if problem.singular else self._by_curvature(w)
        least = max(value - excess, self._floor, self._relaxed)
        return Certificate(value, excess / least, excess <= noise * noise)

    def _by_curvature(self, w: Floats) -> float:
        """f(w) − f* ≤ ½ sᵀH⁻¹s for any subgradient s, because f curves at least as much as H."""
        problem = self._problem
        slope = problem.subgradient(w)
        if self._general:
            region, gradient = problem.region, problem.gradient(w)
            if region.slack(w).min() < -SLACK:
                return math.inf
            slope = gradient - region.pressures(w, gradient, problem.triangular[0]) @ region.rows
        scaled = slope @ problem.inverse_factor
        return 0.5 * float(scaled @ scaled)

    def _by_duality(self, w: Floats, noise: float) -> float:
        """The lasso's duality gap, at the residual made feasible by projecting and shrinking it."""
        problem = self._problem
        residual = dual = -problem.residual(w)
        free = (problem.lasso == 0) & (problem.lower < w) & (w < problem.upper)
        if free.any():
            basis = np.linalg.qr(problem.matrix[:, free])[0]
            dual = residual - basis @ (residual @ basis)
        pull = np.where(free, 0.0, dual @ problem.matrix)
        endless = np.isinf(np.where(pull > 0, problem.upper, problem.lower))
        slack = self._norms * (noise + ROUNDING * math.sqrt(float(problem.target @ problem.target)))
        over = endless & (np.abs(pull) > problem.lasso + slack)
        shrink = float((problem.lasso[over] / np.abs(pull[over])).min(initial=1.0))
        pull = shrink * pull
        # The conjugate of lasso·|w| on an interval is attained at an end of it, or at the kink.
        kink = np.clip(0.0, problem.lower, problem.upper)
        ends = [np.where(np.isinf(edge), kink, edge) for edge in (problem.lower, problem.upper, kink)]
        conjugate = np.max([pull * end - problem.lasso * np.abs(end) for end in ends], axis=0)
        mismatch = problem.lasso * np.abs(w) - pull * w + conjugate - slack * np.abs(w)
        left = residual - shrink * dual
        return 0.5 * float(left @ left) + float(np.maximum(mismatch, 0).sum())
