"""Certify how far an iterate's objective is above the minimum."""

import math
from typing import NamedTuple

import numpy as np

from linfit.core.constraints import SLACK
from linfit.core.linalg import EPSILON, Floats, lengths
from linfit.core.problem import Problem
from linfit.core.robust import HUBER_K, RobustProblem
from linfit.core.solver import Step

FLOOR = 1e-10  # an exact fit has f* = 0, so gaps are relative to at least this share of f with no slopes
_OUTLYING = 100  # times the typical residual
_ROUNDING = 4 * EPSILON


class Verdict(NamedTuple):
    value: float
    gap: float
    exact: bool  # the excess is no more than rounding w to doubles would cause


class Referee:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        summary = problem.summary
        spread = float(lengths(summary.factor)[-1]) if problem.intercept else 0.0
        baseline = spread**2 / problem.sse_unit or float(problem.target @ problem.target) or 1.0
        self._floor = FLOOR * (1.0 if isinstance(problem, RobustProblem) else baseline) / 2
        self._norms = lengths(problem.stacked[:, :-1])
        # Without its lasso or constraints the problem has a lower minimum, which bounds f* from below.
        unrelated = problem.singular or isinstance(problem, RobustProblem)
        self._relaxed = 0.0 if unrelated else problem.least_smooth_value
        self._general = "constraints" in problem.needs

    def judge(self, step: Step) -> Verdict:
        problem, w = self._problem, step.w
        noise = _ROUNDING * float(self._norms @ np.abs(w))
        if isinstance(problem, RobustProblem):
            value, tamed, excess = self._robust(problem, step)
            power = 2 if problem.loss == "huber" else 1
            return Verdict(value, excess / max(tamed - excess, self._floor ** (power / 2)), excess <= noise**power)
        if problem.smooth and not problem.singular:
            upper, target = problem.triangular
            distance = upper @ w - target
            excess = 0.5 * float(distance @ distance)
            least = self._relaxed
            return Verdict(least + excess, excess / max(least, self._floor), excess <= noise * noise)
        value = problem.value(w)
        excess = self._by_duality(w, noise) if problem.singular else self._by_curvature(w)
        least = max(value - excess, self._floor, self._relaxed)
        return Verdict(value, excess / least, excess <= noise * noise)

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
        slack = self._norms * (noise + _ROUNDING * math.sqrt(float(problem.target @ problem.target)))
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

    def _robust(self, problem: RobustProblem, step: Step) -> tuple[float, float, float]:
        """The loss; and with outliers drawn in, the loss again and its duality gap.

        Drawing them in leaves the minimiser where it is, and stops one of them from hiding all other rows'
        share of the gap. The dual point is projected onto Xᵀd = 0 and shrunk into its box.
        """
        misfit = problem.misfit(step.w)
        whole, reach = problem.mean_loss(misfit), _OUTLYING * max(problem.scale(misfit), 1 / _OUTLYING)
        misfit = misfit.clip(-reach, reach)
        value, huber = problem.mean_loss(misfit), problem.loss == "huber"
        dual = problem.score(misfit) if huber or step.dual is None else step.dual
        dual = dual - problem.times(np.linalg.solve(problem.plain_gram, problem.transposed_times(dual)))
        high = HUBER_K * problem.scale(misfit) if huber else problem.quantile
        low = -high if huber else high - 1
        dual = dual / max(1.0, dual.max() / high, dual.min() / low)
        bound = float(dual @ (misfit - dual / 2 if huber else misfit)) / len(misfit)
        return whole, value, min(max(value - bound, 0.0), value)
