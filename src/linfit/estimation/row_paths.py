"""Penalty paths of a likelihood fit. The folds are a leading axis, so that one pass over the rows serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linfit.estimation.summary_paths import LASSO_RANGE, STEPS, Curve, PathProblem, splits, strongest_pull
from linfit.numerics.lasso import minimise_quadratic
from linfit.numerics.linalg import Floats, Integers, Mask, weighted_gram
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.likelihood_loss import LikelihoodLoss
from linfit.objectives.penalty import Penalty
from linfit.objectives.problem import NoMinimum
from linfit.objectives.rows import Rows
from linfit.reading.source import Progress
from linfit.reading.threads import one_blas_thread
from linfit.summary.rank import DEPENDENT, dependences
from linfit.summary.summary import Summary

_LAST_GAIN = 1e-11  # of the objective. So short a step is not evaluated: the gradient gives its held-out deviance
_LAST_FRESH_GAIN = 3e-8  # the same under a Hessian from that very point, if many rows stand behind each column
_MANY_ROWS = 100
_GAP = 1e-15  # of the certified search
_SPENT = 0.01  # of the null deviance, below which the path ends
_LEAST_STEPS = 10
_MOST_STEPS = 15  # at one penalty. A fit that needs more, as a separated one does, is left to the certified search
_FAR = 1e-5  # a step that gains more than this share of the objective calls for new curvature
_SLOW = 1e-2  # and so does one that gains more than this share of the step before
_NEARLY_ACTIVE = 0.97  # of the lasso: a gradient that brings a column into the working set
_MOST_CURVATURES = 1 << 24  # numbers, over all fits
_FLOOR = 1e-6  # of the null loss: below it, the objective is not what a gain is measured against
_FEW_COLUMNS = 32  # whose products are then formed once for all the fits
_DAMPING = 1e-10  # of a lasso's columns, which may be dependent


def largest_lasso(problem: LikelihoodProblem, shaped: bool = True) -> float:
    """The least at which every penalised slope is zero. Unless it is `shaped`, the shape is that of such a fit."""
    units = problem.penalty.units_of(problem.summary)
    penalised = units > 0
    held = problem.with_penalty(replace(problem.penalty, lasso=0.0), problem.summary).holding(penalised, singular=True)
    held = held if shaped else held.with_best_shape()
    places = np.flatnonzero(penalised) + problem.intercept
    pulls = -held.gradient(held.minimum().w)[places] * problem.coordinates.scale[penalised] / units[penalised]
    return strongest_pull(pulls, problem.lower[places], problem.upper[places])


class RowPaths:
    """The fits without each fold, and last the fit to all rows. Each is standardised on its own rows."""

    def __init__(self, problem: LikelihoodProblem, folds: Sequence[Summary], progress: Progress | None = None) -> None:
        self._problem = problem
        self._progress = progress
        self._folds = folds

    def grid(self, name: str) -> Floats:
        """A lasso's starts where all slopes are zero. A ridge's is that of least squares, times the usual curvature."""
        problem = self._problem
        summary = problem.summary
        if name == "ridge":
            curvature = problem.loss.typical_curvature(float(summary.mean[-1]))
            return PathProblem(summary, problem.intercept, problem.penalty).grid(name) * curvature
        return largest_lasso(problem) * np.geomspace(1, LASSO_RANGE, STEPS)

    @one_blas_thread()  # its matrices are too small to share out
    def curve(self, penalties: Sequence[Penalty]) -> Curve:
        """Each fit starts from its point at the penalty before. Raises `NoMinimum` if all the rows are separated."""
        problem = self._problem
        start = problem.with_penalty(penalties[0], problem.summary).minimum().w
        fits = [
            _Fit(problem, each.training, fold, penalties[0], start) for fold, each in enumerate(splits(self._folds))
        ]
        whole = _Fit(problem, problem.summary, None, penalties[0], start)
        alive = [*fits, whole]
        self._evaluate(alive)
        errors = np.full((len(fits), len(penalties)), np.nan)
        points = np.empty((problem.size, len(penalties)))
        settled = True
        for step, penalty in enumerate(penalties):
            if self._progress:
                self._progress("cross-validating", step / len(penalties))
            for fit in self._descend(alive, penalty):
                try:
                    settled &= fit.search(penalty)
                    self._evaluate([fit])
                except NoMinimum:
                    alive.remove(fit)
            errors[:, step] = [fit.held_out if fit in alive else np.nan for fit in fits]
            points[:, step] = whole.minimum
            if whole.loss < _SPENT * problem.null_loss and step >= _LEAST_STEPS:
                errors, points = errors[:, : step + 1], points[:, : step + 1]
                break
        return Curve(errors, problem.coordinates.centred_change(points)[1:], settled)

    def _descend(self, fits: Sequence["_Fit"], penalty: Penalty) -> list["_Fit"]:
        """Newton's method on all the fits at once. Gives those that it leaves unfinished."""
        for fit in fits:
            fit.begin(penalty)
        moving = list(fits)
        for _ in range(_MOST_STEPS):
            moving = [fit for fit in moving if fit.step(_MOST_CURVATURES // len(fits))]
            if not moving:
                break
            self._evaluate(moving)
        return [fit for fit in fits if not fit.done]

    def _evaluate(self, fits: Sequence["_Fit"]) -> None:
        folds = np.array([-1 if fit.fold is None else fit.fold for fit in fits])
        wanted = [fit.columns if fit.hessian is None else None for fit in fits]
        sums = self._problem.reduce(_Pass(self._problem.loss, np.array([fit.w for fit in fits]), folds, wanted))
        for place, fit in enumerate(fits):
            fit.take(sums.training[place], sums.held_out[place], sums.hessians[place])


class _Fit:
    """One training split's point, with the gradient there, and a Hessian on a working set of columns from nearby."""

    def __init__(
        self, problem: LikelihoodProblem, training: Summary, fold: int | None, penalty: Penalty, start: Floats
    ) -> None:
        idle, dependent = _idle_columns(training, problem.intercept, penalty)
        singular = bool(idle.any()) or (dependent and not penalty.ridge)
        self._problem = problem.without_fold(fold).holding(idle, singular)
        self._units = problem.penalty_units(training)
        self._weight = training.weight
        self._rows = training.count
        self.fold = fold
        self.w = start.clip(self._problem.lower, self._problem.upper)
        self.columns: Integers = np.zeros(0, int)
        self.hessian: Floats | None = None

    def take(self, training: Floats, held_out: Floats, hessian: Floats | None) -> None:
        """The sums of a pass at its point."""
        self.loss = float(training[1] / (2 * training[0]))
        self._gradient = training[2:] / training[0]
        held_out = held_out / (held_out[0] or np.nan)
        self.held_out = self._held_out = float(held_out[1])
        self._held_out_gradient = 2 * held_out[2:]
        self.minimum = self.w
        self._is_fresh = hessian is not None
        if hessian is not None:
            self.hessian = hessian / training[0]

    def begin(self, penalty: Penalty) -> None:
        self._ridge = penalty.ridge / self._weight * self._units**2
        self._lasso = penalty.lasso * self._units
        self._before = (self.w, np.inf, np.inf)  # the last point, its objective, and what the step from it was to gain
        self.done = False

    def step(self, most_cells: int) -> bool:
        """Whether it has moved, or needs new curvature, and so needs another pass."""
        problem, w, columns = self._problem, self.w, self.columns
        value = self.loss + float((0.5 * self._ridge * w) @ w + self._lasso @ np.abs(w))
        last_w, last_value, last_gain = self._before
        if not value <= last_value * (1 + 1e-12):
            self.w, self.hessian = (w + last_w) / 2, None
            return True
        gradient = self._gradient + self._ridge * w
        pull = np.abs(gradient) * np.where(gradient < 0, problem.upper > w, problem.lower < w)
        pulled = (w != 0) | (pull > self._lasso)
        pulled[columns] = False
        assert self.hessian is not None
        hessian = self.hessian.copy()
        hessian.flat[:: len(columns) + 1] += self._ridge[columns] + _DAMPING * (self._lasso[columns] > 0)
        limits = (self._lasso[columns], problem.lower[columns], problem.upper[columns])
        found = minimise_quadratic(hessian, gradient[columns], w[columns], *limits)
        if found is None:
            return False
        goal, gain = found
        scale = max(value, _FLOOR * problem.null_loss)
        sure = self._is_fresh and self._rows > _MANY_ROWS * len(columns)
        if gain <= (_LAST_FRESH_GAIN if sure else _LAST_GAIN) * scale and not pulled.any():
            self.held_out = self._held_out + float(self._held_out_gradient[columns] @ (goal - w[columns]))
            self.minimum = w.copy()
            self.minimum[columns] = goal
            self.done = True
            return False
        self._before = (w, value, gain)
        self.w = w.copy()
        self.w[columns] = goal
        if pulled.any() or last_gain == np.inf or gain > min(_FAR * scale, _SLOW * last_gain):
            wanted = (self.w != 0) | (pull > _NEARLY_ACTIVE * self._lasso)
            return self._work_on(np.flatnonzero(wanted), most_cells)
        return True

    def search(self, penalty: Penalty) -> bool:
        """By the problem's own search, which proves its gap or raises `NoMinimum`. Gives whether it settled."""
        start, value, _ = self._before
        self._problem = self._problem.with_units(penalty, self._units, self._weight)
        self.w, settled = self._problem.minimum(start if np.isfinite(value) else self.w, _GAP)
        self.columns, self.hessian = np.zeros(0, int), None
        return settled

    def _work_on(self, columns: Integers, most_cells: int) -> bool:
        if len(columns) ** 2 > most_cells or len(columns) > 2 * self._rows:
            return False
        self.columns, self.hessian = columns, None
        return True


class _Sums(NamedTuple):
    """Each has a row for each fit."""

    training: Floats  # the weight, the deviance, and the gradient of half of it
    held_out: Floats
    hessians: Sequence[Floats | None]


@dataclass(frozen=True, eq=False)
class _Pass:
    loss: LikelihoodLoss
    points: Floats
    folds: Integers  # that each fit leaves out
    columns: Sequence[Integers | None]  # on which each wants its Hessian

    def map(self, rows: Rows) -> _Sums:
        losses = self.loss.at(self.points @ rows.x.T + rows.offset, rows.y)
        assert rows.folds is not None
        weights = rows.weights * (rows.folds != self.folds[:, None])
        wanted = any(each is not None for each in self.columns)
        hessians = self._hessians(rows.x, weights * losses.curvature) if wanted else [None] * len(self.folds)
        deviances, derivatives = losses.deviance, losses.derivative
        training, held_out = (
            np.column_stack([each.sum(axis=1), np.vecdot(each, deviances), (each * derivatives) @ rows.x])
            for each in (weights, rows.weights - weights)
        )
        return _Sums(training, held_out, hessians)

    def _hessians(self, x: Floats, weights: Floats) -> Sequence[Floats | None]:
        used = np.unique(np.concatenate([each for each in self.columns if each is not None]))
        by_column = np.ascontiguousarray(x.T[used])
        places = [None if each is None else used.searchsorted(each) for each in self.columns]
        if len(used) > _FEW_COLUMNS:
            return [
                None if own is None else weighted_gram(by_column[own].T, each)
                for own, each in zip(places, weights, strict=True)
            ]
        every = np.empty((len(weights), len(used), len(used)))
        for first, column in enumerate(by_column):
            every[:, first, first:] = every[:, first:, first] = weights @ (by_column[first:] * column).T
        return [None if own is None else each[np.ix_(own, own)] for own, each in zip(places, every, strict=True)]

    def merge(self, first: _Sums, second: _Sums) -> _Sums:
        hessians = [
            a if a is None or b is None else a + b for a, b in zip(first.hessians, second.hessians, strict=True)
        ]
        return _Sums(first.training + second.training, first.held_out + second.held_out, hessians)


def _idle_columns(training: Summary, intercept: bool, penalty: Penalty) -> tuple[Mask, bool]:
    """The columns whose slopes a split cannot determine, which stay at zero, and whether any column is dependent."""
    mean = training.mean[:-1]
    constant = training.deviation[:-1] <= DEPENDENT * np.abs(mean)
    idle = constant if intercept else constant & (mean == 0)
    unpenalised = penalty.units_of(training) == 0 if penalty.ridge or penalty.lasso else np.ones(len(mean), bool)
    free = np.flatnonzero(unpenalised & ~idle)
    if len(free):
        idle[free[[each.column for each in dependences(training.columns(free.tolist()), intercept)]]] = True
    return idle, len(mean) >= training.count or bool(dependences(training, intercept))
