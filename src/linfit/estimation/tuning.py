"""Settle a group's penalty by cross-validation or from the posterior, and measure held-out error."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from linfit.errors import DataError, UsageError, counted
from linfit.estimation import folds, validation
from linfit.estimation.group_problem import GroupProblem
from linfit.estimation.posterior import Posterior
from linfit.estimation.terms import KeptTerms
from linfit.estimation.validation import Curve
from linfit.notes import Note, note, warning
from linfit.numerics.linalg import Floats
from linfit.options.objective import ObjectiveOptions

_STILL_FALLING = 0.99  # over the last tenth of the path


@dataclass(frozen=True)
class PathPoint:
    """The held-out error at one penalty."""

    penalty: float
    mse: float
    std_error: float
    rmse: float
    nonzero: int
    deviance: float | None = None  # the mean deviance, which a likelihood fit has in place of the MSE


@dataclass(frozen=True)
class CrossValidation:
    """The held-out error of the fit, and the path along which its penalty was chosen, if it was."""

    folds: int
    mse: float
    std_error: float
    rmse: float
    parameter: str | None = None
    rule: str | None = None
    min: PathPoint | None = None
    one_se: PathPoint | None = None
    path: list[PathPoint] | None = None
    deviance: float | None = None

    @classmethod
    def of(cls, errors: Floats, by_deviance: bool = False) -> "CrossValidation":
        """From each fold's error."""
        point = _point(
            math.nan, float(errors.mean()), float(errors.std(ddof=1)) / math.sqrt(len(errors)), 0, by_deviance
        )
        return cls(len(errors), point.mse, point.std_error, point.rmse, deviance=point.deviance)


@dataclass(frozen=True)
class Tuning:
    """A problem whose penalty is settled, and how it was."""

    problem: GroupProblem
    validation: CrossValidation | None = None
    curve: Curve | None = None
    posterior: Posterior | None = None
    notes: list[Note] = field(default_factory=list)


def tune(problem: GroupProblem, options: ObjectiveOptions, threads: int) -> Tuning:
    if not (options.fold_count or options.fold_column):
        return _by_posterior(problem, options) if options.bayes else Tuning(problem)
    check_folds(problem, options)
    if options.tuned:
        tuning = _by_validation(problem, options.tuned, options.cv_rule or "min", threads)
    else:
        tuning = _validated(_by_posterior(problem, options) if options.bayes else Tuning(problem), options)
    return replace(tuning, notes=[*tuning.notes, *fold_notes(problem.terms)])


def fold_notes(terms: KeptTerms) -> list[Note]:
    """What any cross-validation of these terms must say, whatever its loss."""
    return list(folds.unseen_levels(terms.data))


def check_folds(problem: GroupProblem, options: ObjectiveOptions) -> None:
    data = problem.terms.data
    if data.rows.used < (options.folds or 2) or len(data.folds) < 2:
        rows = counted(data.rows.used, "row")
        parts = counted(options.folds or len(data.folds), "fold")
        raise DataError(f"cannot cross-validate {rows} in {parts}: it takes at least 2 folds, each with a row.")


def _by_posterior(problem: GroupProblem, options: ObjectiveOptions) -> Tuning:
    summary = problem.terms.summary
    units = problem.penalty.units_of(summary)
    found = Posterior.of(summary, problem.terms.intercept, units, options.prior_sd, options.noise_sd)
    return Tuning(replace(problem, penalty=replace(problem.penalty, ridge=found.ridge)), posterior=found)


def _by_validation(problem: GroupProblem, name: str, rule: str, threads: int) -> Tuning:
    scaled = problem.for_solver()
    if "constraints" in scaled.needs:
        raise UsageError(f"--{name} cv takes only constraints on single slopes. Give --{name} a number.")
    if not problem.penalty.units_of(problem.terms.summary).any():
        raise DataError(f"--{name} cv has no term to penalise.")
    return along_path(problem, validation.tune(scaled, problem.terms.folds, name, threads), name, rule)


def _point(penalty: float, error: float, std_error: float, nonzero: int, by_deviance: bool) -> PathPoint:
    if by_deviance:
        return PathPoint(penalty, math.nan, std_error, math.nan, nonzero, error)
    return PathPoint(penalty, error, std_error, math.sqrt(error), nonzero)


def along_path(problem: GroupProblem, curve: Curve, name: str, rule: str, by_deviance: bool = False) -> Tuning:
    """The problem at the penalty that the rule chooses on a cross-validated path."""
    columns = (curve.grid, curve.mean, curve.standard_error, np.count_nonzero(curve.slopes, axis=0))
    path = [
        _point(a, b, c, d, by_deviance) for a, b, c, d in zip(*(column.tolist() for column in columns), strict=True)
    ]
    chosen = path[curve.choice(rule)]
    best = path[curve.choice("min")]
    simplest = path[curve.choice("1se")]
    figures = (chosen.mse, chosen.std_error, chosen.rmse)
    result = CrossValidation(len(curve.errors), *figures, name, rule, best, simplest, path, chosen.deviance)
    notes = []
    if best is path[-1]:
        text = f"the least {name} on the path did best, so a smaller one, or none, may do better. Try it with --folds."
        notes.append(warning(text) if curve.mean[-1] < _STILL_FALLING * curve.mean[-10] else note(text))
    if not curve.settled:
        notes.append(warning("some fits along the path did not settle, so its errors are approximate."))
    penalty = problem.penalty.with_strength(name, chosen.penalty)
    return Tuning(replace(problem, penalty=penalty), result, curve, notes=notes)


def _validated(tuning: Tuning, options: ObjectiveOptions) -> Tuning:
    errors, settled = folds.held_out_errors(tuning.problem, options)
    notes = list(tuning.notes)
    if not settled:
        notes.append(warning("the fits to some folds did not converge, so the held-out error may be wrong."))
    return replace(tuning, validation=CrossValidation.of(errors), notes=notes)
