"""Damped Newton steps, for the `newton` solver, for the referee and for cross-validation."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from linfit.numerics.linalg import EPSILON, Floats, back_substitute, triangle
from linfit.numerics.row_space import RowSpace
from linfit.objectives.problem import Expansion, Problem

_ARMIJO = 1e-4
_FLATTENED = 0.5
_SAME_VALUE = 1e-6
_HALVINGS = 60
_LONGEST_MOVE = 20  # of the linear predictor, beyond its own size


class NewtonStep(NamedTuple):
    """The minimum of an expansion, under the lasso and within the constraints."""

    goal: Floats
    move: Floats
    curvature: float  # dᵀHd for the move d
    gain: float  # how far f falls, if the expansion is right
    exact: bool  # whether the minimum was found


def newton_step(problem: Problem, expansion: Expansion) -> NewtonStep:
    w = expansion.w
    if "constraints" in problem.needs:
        goal = _within_region(problem, expansion, expansion.gradient)
        curvature = expansion.curvature_along(goal - w)
        gain = max(-float(expansion.gradient @ (goal - w)) - curvature / 2, curvature / 2)
        return NewtonStep(goal, goal - w, curvature, gain, problem.region.holds(w))
    if problem.smooth and not problem.singular and expansion.is_invertible_triangle:
        move = -back_substitute(expansion.matrix, expansion.scaled_gradient)
        curvature = float(expansion.scaled_gradient @ expansion.scaled_gradient)
        return NewtonStep(w + move, move, curvature, curvature / 2, True)
    if problem.smooth and not problem.singular and expansion.ridge is not None:
        move = -RowSpace.of(expansion.matrix, expansion.ridge).solve(expansion.gradient)
        curvature = expansion.curvature_along(move)
        return NewtonStep(w + move, move, curvature, curvature / 2, True)
    from linfit.numerics.lasso import minimise

    target = expansion.matrix @ w - expansion.scaled_gradient
    found = minimise(expansion.matrix, target, expansion.diagonal, problem.lasso, problem.lower, problem.upper, w)
    move = found.w - w
    curvature = expansion.curvature_along(move)
    slope = float(expansion.gradient @ move + problem.lasso @ (np.abs(found.w) - np.abs(w)))
    # At the minimum the gain is at least half the curvature, which rounding in the slope can hide.
    return NewtonStep(found.w, move, curvature, max(-slope - curvature / 2, curvature / 2), found.settled)


def _within_region(problem: Problem, expansion: Expansion, gradient: Floats) -> Floats:
    upper = triangle(expansion.factor)
    target = upper @ expansion.w - back_substitute(upper, gradient, transposed=True)
    return problem.snap(problem.region.least_squares(upper, target))


def newton_iterates(problem: Problem, w: Floats) -> Iterator[tuple[Floats, float]]:
    """Each iterate, and the share of the full step that led to it. Ends if no step goes downhill."""
    return damped_iterates(problem, w, lambda expansion: newton_step(problem, expansion).goal)


def damped_iterates(
    problem: Problem, w: Floats, propose: Callable[[Expansion], Floats]
) -> Iterator[tuple[Floats, float]]:
    """Move toward the point that is proposed from each expansion, as far as f keeps falling."""
    expansion = problem.expansion(w)
    if "constraints" in problem.needs and not problem.region.holds(w):
        w = _within_region(problem, expansion, np.zeros(len(w)))
        expansion = problem.expansion(w)
    while expansion.is_finite:
        value = problem.value(w)
        goal = propose(expansion)
        first_rate = _safe_rate(problem, w, goal - w)
        # Most steps are taken whole, and then one pass gives the value there and the next expansion.
        following = problem.expansion(toward(w, goal, first_rate))
        rate = backtrack(problem, w, value, expansion.gradient, goal, first_rate)
        if rate is None:
            return
        w = toward(w, goal, rate)
        expansion = following if rate == first_rate else problem.expansion(w)
        yield w, rate


def toward(w: Floats, goal: Floats, rate: float) -> Floats:
    """The point this share of the way. The whole way keeps the goal's zeros and bounds exactly."""
    return goal if rate == 1 else (w + rate * (goal - w)).clip(np.minimum(w, goal), np.maximum(w, goal))


def longest_rate(problem: Problem, w: Floats, move: Floats) -> float:
    """1, unless that would move a typical row so far that many halvings would follow."""
    if not problem.loss.rowwise:
        return 1.0
    allowed = _LONGEST_MOVE + float(np.linalg.norm(problem.matrix @ w))
    return allowed / max(float(np.linalg.norm(problem.matrix @ move)), allowed)


def _safe_rate(problem: Problem, w: Floats, move: Floats) -> float:
    """The same for every row. The rows of a rare level could otherwise land where the loss has no curvature left."""
    rate = longest_rate(problem, w, move)
    most = math.sqrt(problem.summary.count) * float(np.linalg.norm(problem.matrix @ move))
    if not problem.loss.rowwise or rate * most <= _LONGEST_MOVE:
        return rate
    largest, largest_move = problem.reach(w, move).tolist()
    allowed = _LONGEST_MOVE + largest
    return min(rate, allowed / max(largest_move, allowed))


def backtrack(
    problem: Problem, w: Floats, value: float, gradient: Floats, goal: Floats, rate: float = 1.0
) -> float | None:
    """Halve a share of the way to `goal` until f is lower there. `value` and `gradient` are those at w.

    Near the minimum, rounding hides the fall in f, so its slope decides, as in Hager and Zhang's approximate Wolfe
    conditions. A convex f that still slopes down has fallen all the way.
    """
    move = goal - w
    first_slope = float(gradient @ move + problem.lasso @ (np.abs(goal) - np.abs(w)))
    for _ in range(_HALVINGS):
        trial = toward(w, goal, rate)
        found = problem.value(trial)
        if found <= value + _ARMIJO * rate * first_slope:
            return rate
        if np.isfinite(found):
            arriving_signs = np.where(trial == 0, np.sign(w), np.sign(trial))
            slope = float((problem.gradient(trial) + problem.lasso * arriving_signs) @ move)
            level = found <= value * (1 + _SAME_VALUE) + EPSILON
            if slope <= 0 or (level and slope <= _FLATTENED * abs(first_slope)):
                return rate
        rate /= 2
    return None
