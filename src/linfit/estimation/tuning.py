"""Settle a group's penalty by cross-validation or from the posterior, and measure held-out error."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING, Protocol

import numpy as np

from linfit.errors import DataError, Note, UsageError, counted, listed, note, quoted, warning
from linfit.estimation.group_problem import GroupProblem
from linfit.numerics.linalg import Floats
from linfit.objectives.constraints import Bounds
from linfit.objectives.penalty import Penalty
from linfit.options.objective import ObjectiveOptions
from linfit.reading.source import Source

if TYPE_CHECKING:
    from linfit.estimation.posterior import Posterior
    from linfit.estimation.summary_paths import Curve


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
    one_se: PathPoint | None = field(default=None, metadata={"key": "1se"})
    path: list[PathPoint] | None = None
    deviance: float | None = None


@dataclass(frozen=True, eq=False)
class Tuning:
    """A problem whose penalty is settled, and how it was."""

    problem: GroupProblem
    validation: CrossValidation | None = None
    slopes: Floats | None = None  # along the path, a column for each penalty
    posterior: Posterior | None = None
    notes: list[Note] = field(default_factory=list)


def tune(problem: GroupProblem, options: ObjectiveOptions, source: Source) -> Tuning:
    """Of least squares, from its summaries."""
    if options.validated:
        check_folds(problem, options)
    if options.tuned or options.lasso_share:
        problem.for_solver()  # which refuses bounds that contradict each other
    if share := options.lasso_share:
        from linfit.estimation.summary_paths import PathProblem

        terms = problem.terms
        whole = PathProblem(terms.summary, terms.intercept, problem.penalty, problem.constraints)
        problem = with_lasso_share(problem, share, whole.largest_lasso)
    tuning = _by_posterior(problem, options) if options.bayes else Tuning(problem)
    if not options.validated:
        return tuning
    from linfit.estimation import summary_paths

    return validate(tuning, summary_paths.SummaryPaths(tuning.problem, options, source), options)


def with_lasso_share(problem: GroupProblem, share: float, largest: Callable[[], float]) -> GroupProblem:
    """`largest` finds the least lasso at which every slope is zero."""
    penalised = problem.penalty.units_of(problem.terms.summary) > 0
    lower, upper = Bounds.of(problem.constraints).limits(len(penalised))
    if ((lower > 0) | (upper < 0))[penalised].any() or np.isfinite([lower, upper])[:, ~penalised].any():
        raise UsageError(
            "--lasso as a share needs bounds that let each slope be 0, on penalised terms only. Give a number instead."
        )
    if not penalised.any():
        raise DataError("--lasso has no term to penalise.")
    return replace(problem, penalty=problem.penalty.with_strength("lasso", share * largest()))


def check_folds(problem: GroupProblem, options: ObjectiveOptions) -> None:
    data = problem.terms.data
    if data.rows.sample_size < (options.folds or 2) or len(data.folds) < 2:
        rows = counted(data.rows.sample_size, "row")
        parts = counted(options.folds or len(data.folds), "fold")
        raise DataError(f"cannot cross-validate {rows} in {parts}: it takes at least 2 folds, each with a row.")
    if options.tuned and not problem.penalty.units_of(problem.terms.summary).any():
        raise DataError(f"--{options.tuned} cv has no term to penalise.")


class Paths(Protocol):
    """Fits a problem without each of its folds."""

    def grid(self, name: str) -> Floats:
        """Strengths of the "lasso" or the "ridge", from the largest."""

    def curve(self, penalties: Sequence[Penalty]) -> Curve: ...


def validate(tuning: Tuning, paths: Paths, options: ObjectiveOptions) -> Tuning:
    """Measure the held-out error, along the path of the penalty that is to be chosen if there is one."""
    problem, name = tuning.problem, options.tuned
    grid = paths.grid(name).tolist() if name else [math.nan]
    curve = paths.curve([problem.penalty.with_strength(name, each) if name else problem.penalty for each in grid])
    errors = curve.errors.mean(axis=0)
    del grid[len(errors) :]
    spreads = curve.errors.std(axis=0, ddof=1) / math.sqrt(len(curve.errors))
    columns = zip(grid, errors.tolist(), spreads.tolist(), np.count_nonzero(curve.slopes, axis=0).tolist(), strict=True)
    path = [_point(*each, by_deviance=problem.loss.rowwise) for each in columns]
    from linfit.estimation import summary_paths

    notes = list(summary_paths.unseen_levels(problem.terms.data))
    if not curve.settled:
        notes.append(warning("the fits to some folds did not converge, so the held-out error is approximate."))
    separated = compress(
        problem.terms.data.folds, (problem.loss.rowwise and np.isnan(row).any() for row in curve.errors)
    )
    if lost := [quoted(fold.lstrip("0") or "0") for fold in separated]:
        if name:
            raise DataError(
                f"without fold {listed(lost)}, the intercept and the unpenalised terms separate the rows, so there is "
                "no fit to validate. That is so if it holds every event. Give the penalty as a number, or try more "
                "--folds or fewer --unpenalized terms."
            )
        notes.append(
            warning(
                f"without fold {listed(lost)} the rows are separated, so there is no held-out deviance. Add --ridge."
            )
        )
    if not name:
        return replace(tuning, validation=_validation(curve, path[0]), notes=notes)
    least = int(errors.argmin())
    best, simplest = path[least], path[int((errors <= errors[least] + spreads[least]).argmax())]
    rule = options.cv_rule or "min"
    chosen = best if rule == "min" else simplest
    if best is path[-1]:
        text = f"the least {name} on the path did best, so a smaller one, or none, may do better. Try it with --folds."
        notes.append(warning(text) if errors[-1] < _STILL_FALLING * errors[-10] else note(text))
    result = replace(_validation(curve, chosen), parameter=name, rule=rule, min=best, one_se=simplest, path=path)
    problem = replace(problem, penalty=problem.penalty.with_strength(name, chosen.penalty))
    return Tuning(problem, result, curve.slopes, notes=notes)


def _validation(curve: Curve, point: PathPoint) -> CrossValidation:
    return CrossValidation(len(curve.errors), point.mse, point.std_error, point.rmse, deviance=point.deviance)


def _point(penalty: float, error: float, std_error: float, nonzero: int, by_deviance: bool) -> PathPoint:
    if by_deviance:
        return PathPoint(penalty, math.nan, std_error, math.nan, nonzero, error)
    return PathPoint(penalty, error, std_error, math.sqrt(error), nonzero)


def _by_posterior(problem: GroupProblem, options: ObjectiveOptions) -> Tuning:
    summary = problem.terms.summary
    units = problem.penalty.units_of(summary)
    from linfit.estimation.posterior import Posterior

    found = Posterior.of(summary, problem.terms.intercept, units, options.prior_sd, options.noise_sd)
    return Tuning(replace(problem, penalty=replace(problem.penalty, ridge=found.ridge)), posterior=found)
