"""Certify how far a likelihood objective is above its minimum.

Let d be the Newton step from w, and let it move no row's linear predictor by more than ν/M, where |φ‴| ≤ Mφ″ and
ν < 1. The rows' derivatives, moved along d to first order, are a feasible point of the dual problem. So

    f(w) − f* ≤ (the gain that the step predicts) + ν·dᵀHd/2.

A dual point strictly inside its domain also proves that the minimum exists.
"""

import math
import weakref
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats, triangle
from linfit.objectives.newton_steps import NewtonStep, damped_iterates, newton_step
from linfit.objectives.problem import FLOOR, ROUNDING, Certificate, Expansion, NoMinimum, only_rounding_is_left
from linfit.objectives.separation import SeparationSearch

if TYPE_CHECKING:
    from linfit.objectives.likelihood import LikelihoodProblem

_LARGEST_MOVE = 0.5  # ν; it is at least 1 if there is no minimum
_NEAR = 0.01  # a move of the predictors within which an expansion bounds f to 1%
_SMALL_GAIN = 1e-12  # of the null model's loss
_MOST_ITERATIONS = 200
_SUSPECT_ITERATIONS = 8
_FLAT = 1e-4  # of the root of the usual curvature


class _Best(NamedTuple):
    """The point with the least proven excess f − f*."""

    expansion: Expansion
    value: float
    excess: float


class Minimum(NamedTuple):
    w: Floats
    settled: bool  # whether it is certified to be within the gap that was asked for


class LikelihoodGap:
    """A point whose Hessian is at hand is judged by its own Newton step, and any other against the best such point.

    When Newton's steps are slow to prove that there is a minimum, it decides that directly, and may raise `NoMinimum`.
    """

    def __init__(self, problem: "LikelihoodProblem") -> None:
        self._problem: LikelihoodProblem = weakref.proxy(problem)  # or a path's many copies would await collection
        self.exists: bool | None = None  # whether there is a minimum, once that is known
        self.best: _Best | None = None
        self._failed_proofs = 0
        self._last_step: tuple[Expansion, NewtonStep] | None = None

    def has_minimum(self) -> bool:
        if self.exists is None:
            search = SeparationSearch(self._problem)
            self.exists = not search.alone.any() and search.direction(search.free) is None
        return self.exists

    def find_minimum(self, w: Floats, gap: float) -> Minimum:
        """By Newton's method."""
        found = math.inf
        with np.errstate(all="ignore"):
            iterates = damped_iterates(self._problem, w, lambda expansion: self._step(expansion).goal)
            for w, _ in islice(iterates, _MOST_ITERATIONS):
                before = found
                found = self.certify(w).gap
                if found <= gap or only_rounding_is_left(before, found):
                    return Minimum(w, True)
        self._require_minimum()
        return Minimum(w, False)

    def certify(self, w: Floats) -> Certificate:
        problem = self._problem
        value = problem.value(w)
        if not math.isfinite(value) or (w < problem.lower).any() or (w > problem.upper).any():
            return Certificate(value, math.inf, False)
        if "constraints" in problem.needs and not problem.region.holds(w):
            return Certificate(value, math.inf, False)
        excess = self._by_own_step(w, value) if problem.has_expansion(w) else math.inf
        if self.best is None:
            return Certificate(value, math.inf, False)
        excess = min(excess, self._against_best(self.best, w, value))
        least = self.best.value - self.best.excess
        floor = FLOOR * (problem.null_loss or 1.0)
        return Certificate(value, excess / max(least, floor), False, least)

    def _by_own_step(self, w: Floats, value: float) -> float:
        problem = self._problem
        expansion = problem.expansion(w)
        if not expansion.is_finite:
            return math.inf
        step = self._step(expansion)
        largest_move = self._move_bound(step.move)
        if largest_move > _LARGEST_MOVE and step.gain <= _SMALL_GAIN * problem.null_loss:
            largest_move = problem.loss.steepness * float(problem.reach(step.move)[0])
        if not (step.exact and largest_move <= _LARGEST_MOVE):
            self._failed_proofs += 1
            if self._failed_proofs >= _SUSPECT_ITERATIONS:
                self._require_minimum()
            return math.inf
        if self.exists is None and self._is_curved(expansion):
            self.exists = True
        self._require_minimum()
        excess = step.gain + largest_move * step.curvature / 2
        if self.best is None or excess < self.best.excess:
            self.best = _Best(expansion, value, excess)
        return excess

    def _require_minimum(self) -> None:
        if not self.has_minimum():
            raise NoMinimum("the data are separated, so the loss has no minimum")

    def _is_curved(self, expansion: Expansion) -> bool:
        """Whether every unpenalised direction keeps enough curvature for rounding not to hide its Newton step."""
        problem = self._problem
        free = (problem.ridge == 0) & (problem.lasso == 0) & (problem.lower < problem.upper)
        fitted = np.abs(triangle(expansion.matrix[:, free]).diagonal())
        plain = np.abs(triangle(problem.matrix[:, free]).diagonal())
        typical = math.sqrt(problem.loss.typical_curvature(float(problem.summary.mean[-1])))
        return len(fitted) == len(plain) == free.sum() and bool((fitted > _FLAT * typical * plain).all())

    def _step(self, expansion: Expansion) -> NewtonStep:
        if self._last_step is None or self._last_step[0] is not expansion:
            self._last_step = (expansion, newton_step(self._problem, expansion))
        return self._last_step[1]

    def _against_best(self, best: _Best, w: Floats, value: float) -> float:
        """Near the best point, its expansion bounds f(w) from above without the rounding of a difference of values."""
        expansion = best.expansion
        move = w - expansion.w
        largest_move = self._move_bound(move)
        if largest_move > _NEAR:
            return max(value - best.value, ROUNDING * value) + best.excess
        slope = float(expansion.gradient @ move + self._problem.lasso @ (np.abs(w) - np.abs(expansion.w)))
        return max(slope + math.exp(largest_move) * expansion.curvature_along(move) / 2 + best.excess, 0.0)

    def _move_bound(self, move: Floats) -> float:
        """No row's weighted squared move exceeds the sum of them all, which the summary gives."""
        problem = self._problem
        typical = problem.loss.steepness * float(np.linalg.norm(problem.matrix @ move))
        return typical * math.sqrt(problem.summary.count / problem.profile.least_weight)
