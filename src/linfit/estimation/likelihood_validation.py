"""Cross-validation of likelihood fits, by the held-out rows' weighted mean deviance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linfit.errors import DataError
from linfit.estimation.paths import STEPS, PathProblem
from linfit.estimation.validation import Curve, splits
from linfit.numerics.linalg import Floats, Mask
from linfit.objectives.certificate import NoMinimum
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.likelihood_parts import HeldOutDeviance
from linfit.objectives.penalty import Penalty
from linfit.summary.rank import DEPENDENT, dependences
from linfit.summary.summary import Summary

_GAP = 1e-15  # a held-out deviance then has about eight good digits
_LASSO_RANGE = 1e-3


@dataclass(frozen=True)
class HeldOut:
    errors: Floats  # of each fold; NaN if the other folds are separated
    settled: bool  # whether all the other fits converged
    separated: tuple[int, ...]  # the folds, counted from 0, without which the estimate does not exist


def held_out_deviances(problem: LikelihoodProblem, folds: Sequence[Summary], start: Floats | None = None) -> HeldOut:
    """At the problem's own penalty. The fit to all rows is a good `start`."""
    errors = np.full(len(folds), np.nan)
    settled = True
    separated = []
    for fold, split in enumerate(splits(folds)):
        try:
            points, found = _path(problem, split.training, fold, [problem.penalty], start)
        except NoMinimum:
            separated.append(fold)
        else:
            errors[fold] = _held_out(problem, points, fold)[0]
            settled &= found
    return HeldOut(errors, settled, tuple(separated))


def tune(problem: LikelihoodProblem, folds: Sequence[Summary], name: str) -> Curve:
    """Cross-validate the path of the "lasso" or the "ridge". Each training split is standardised on its own rows.

    Raises `NoMinimum` if the unpenalised terms separate all the rows.
    """
    grid = _lasso_grid(problem) if name == "lasso" else _ridge_grid(problem)
    penalties = [problem.penalty.with_strength(name, strength) for strength in grid.tolist()]
    whole, settled = _path(problem, problem.summary, None, penalties)
    errors = []
    for fold, split in enumerate(splits(folds)):
        try:
            points, found = _path(problem, split.training, fold, penalties)
        except NoMinimum:
            raise DataError(
                f"without fold {fold + 1}, the intercept and the unpenalised terms separate the rows, so there is no "
                "fit to validate. Use more --folds, penalise those terms, or give the penalty as a number."
            ) from None
        errors.append(_held_out(problem, points, fold))
        settled &= found
    return Curve(grid, np.array(errors), problem.coordinates.centred_change(whole)[1:], settled)


def _path(
    problem: LikelihoodProblem,
    training: Summary,
    fold: int | None,
    penalties: Sequence[Penalty],
    start: Floats | None = None,
) -> tuple[Floats, bool]:
    """A column for each penalty's fit, which starts from the one before, and whether all of them converged."""
    idle, dependent = _idle_columns(training, problem.intercept, penalties[0])
    singular = bool(idle.any()) or (dependent and not penalties[0].ridge)
    part = problem.without_fold(fold).holding(idle, singular)
    points = np.empty((problem.size, len(penalties)))
    settled = True
    for step, penalty in enumerate(penalties):
        part = part.with_penalty(penalty, training)
        start, found = part.minimum(start, _GAP)
        points[:, step] = start
        settled &= found
    return points, settled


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


def _held_out(problem: LikelihoodProblem, points: Floats, fold: int) -> Floats:
    sums = problem.reduce(HeldOutDeviance(problem.loss, points, fold))
    errors: Floats = sums[:-1] / sums[-1]
    return errors


def _lasso_grid(problem: LikelihoodProblem) -> Floats:
    """It starts at the least lasso that leaves all penalised slopes at zero, as in glmnet."""
    first = int(problem.intercept)
    units = problem.penalty.units_of(problem.summary)
    penalised = units > 0
    unpenalised = problem.with_penalty(replace(problem.penalty, lasso=0.0), problem.summary)
    w, _ = unpenalised.holding(penalised, singular=True).minimum()  # only the grid depends on it
    pulls = np.abs(unpenalised.gradient(w)[first:] * problem.coordinates.scale)[penalised] / units[penalised]
    return (float(pulls.max(initial=0)) or 1.0) * np.geomspace(1, _LASSO_RANGE, STEPS)


def _ridge_grid(problem: LikelihoodProblem) -> Floats:
    """That of least squares, times the curvature at the target's mean: it spans the Hessian's spectrum at the start."""
    unbounded = np.full(problem.size - int(problem.intercept), np.inf)
    grid = PathProblem(problem.summary, problem.intercept, problem.penalty, -unbounded, unbounded).grid("ridge")
    return grid * problem.loss.typical_curvature(float(problem.summary.mean[-1]))
