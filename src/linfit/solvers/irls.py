"""Iteratively reweighted least squares, for Huber's loss."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import EPSILON, Floats
from linfit.objectives.problem import ROUNDING, Problem
from linfit.objectives.robust import RobustProblem
from linfit.objectives.robust_losses import HUBER_K, Huber
from linfit.objectives.robust_rows import LEAST_SCALE, Residuals
from linfit.solvers._solver import Solver, Step

_PLAIN_ITERATIONS = 30
_MANY_ROWS = 1000  # for each coefficient
_MOST_RELAXATION = 1.5
_STRIDE = 1.25  # the factor between trial scales; a longer one could pass over the nearest root
_LONGEST_STRIDE = 30  # while the residuals shrink in proportion to the scale, and so no root is near
_PROPORTIONAL = 1e-3
_MOST_NEWTON_STEPS = 50
_DAMPING = 1e-12  # gives Newton's method a step in directions in which no row curves
_LEVEL = 1e-6  # of the slope at the start of a step


@dataclass(frozen=True)
class Reweighting(Solver):
    """Reweighting can crawl or circle, so a run that outlasts its usual length is finished by a search for s."""

    rule = "s ← MAD(r); w ← least squares with weights min(1, 1.345s/|r|)"
    accepts = frozenset({"huber"})
    rank = 140

    def steps(self, problem: Problem, start: Floats, random: np.random.Generator) -> Iterator[Step]:
        assert isinstance(problem, RobustProblem)
        residuals = problem.misfit(start)
        v = residuals.v + np.linalg.solve(residuals.rows.gram, residuals.moment(lambda each: each))
        w = problem.unwhiten(v)
        yield Step(w)
        while True:
            for _ in range(_PLAIN_ITERATIONS):
                loss = problem.loss_at(w)
                assert isinstance(loss, Huber)
                residuals = problem.misfit(w)
                move = np.linalg.lstsq(*residuals.normal_equations(loss.weight, loss.score))[0]
                w = w + problem.unwhiten(move * (1 if problem.textbook else _relaxation(loss, residuals)))
                yield Step(w)
            for v in () if problem.held else scale_search(problem.misfit(w)):
                w = problem.unwhiten(v)
                yield Step(w)


def _relaxation(loss: Huber, residuals: Residuals) -> float:
    """On many rows, Newton's step is nearly this multiple of the reweighted one. Any below 2 still goes downhill."""
    if residuals.rows.count < _MANY_ROWS * residuals.rows.size:
        return 1.0
    weight = residuals.mean(lambda each: loss.weight(each).sum())
    return weight / max(residuals.mean(lambda each: loss.curvature(each).sum()), weight / _MOST_RELAXATION)


def scale_search(start: Residuals) -> Iterator[Floats]:
    """The fit at each trial scale, going the way that reweighting would. The last is at the root."""
    scale = start.scale
    fit = _fit_at(scale, start)
    drift = np.zeros(len(fit.v))  # of the fit, for each unit of scale
    stride = _STRIDE
    while True:
        yield fit.v
        ratio = fit.scale / scale
        next_scale = max(scale / stride, LEAST_SCALE) if ratio < 1 else scale * stride
        next_fit = _fit_at(next_scale, Residuals(fit.rows, fit.v + drift * (next_scale - scale)))
        next_ratio = next_fit.scale / next_scale
        drift = (next_fit.v - fit.v) / (next_scale - scale)
        if not (ratio - 1) * (next_ratio - 1) > 0:
            break
        proportional = math.isclose(ratio - 1, next_ratio - 1, rel_tol=_PROPORTIONAL)
        stride = min(stride**2, _LONGEST_STRIDE) if proportional else _STRIDE
        scale = next_scale
        fit = next_fit
    ends = {scale: fit, next_scale: next_fit}

    def fit_between(trial: float) -> Residuals:
        return ends.get(trial) or _fit_at(trial, Residuals(fit.rows, fit.v + drift * (trial - scale)))

    yield fit_between(_root(lambda trial: fit_between(trial).scale - trial, scale, next_scale)).v


def _fit_at(scale: float, residuals: Residuals) -> Residuals:
    """Minimise the loss at a fixed scale, by Newton's method with exact line searches."""
    loss = Huber(HUBER_K * scale)
    rows = residuals.rows
    for _ in range(_MOST_NEWTON_STEPS):
        gram, moment = residuals.normal_equations(loss.curvature, loss.score)
        if np.linalg.norm(moment) <= EPSILON * rows.count * (np.linalg.norm(residuals.v) + loss.edge):
            break
        move = np.linalg.solve(gram + _DAMPING * rows.count * np.eye(rows.size), moment)
        v = residuals.v + _best_rate(loss, residuals, move, float(moment @ move)) * move
        if np.array_equal(v, residuals.v):
            break
        residuals = Residuals(rows, v)
    return residuals


def _best_rate(loss: Huber, residuals: Residuals, move: Floats, first_descent: float) -> float:
    """The multiple of the move at which the loss stops falling."""

    def descent(rate: float) -> float:
        return float(residuals.summed(lambda x, each: loss.score(each - rate * (change := x @ move)) @ change))

    rate = 1.0
    while (found := descent(rate)) > _LEVEL * first_descent:
        rate *= 4
    return rate if found >= -_LEVEL * first_descent or descent(0) <= 0 else _root(descent, 0, rate)


def _root(function: Callable[[float], float], first: float, second: float) -> float:
    """Between two points at which the function's signs differ. The referee judges what comes of it."""
    from scipy.optimize import brentq

    return float(brentq(function, first, second, xtol=1e-300, rtol=ROUNDING, maxiter=200, disp=False))
