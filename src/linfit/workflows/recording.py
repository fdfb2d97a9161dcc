"""Write down a finished attempt as the record that every output format reads."""

import math

import numpy as np

from linfit.design.design import distinct
from linfit.errors import Caution
from linfit.inference import anova, curvature, goodness, restriction, shrinkage, wald
from linfit.numerics.linalg import Floats
from linfit.objectives.losses.squared import Squared
from linfit.objectives.problem import Problem
from linfit.objectives.robust import RobustProblem
from linfit.options.fitting import FitOptions
from linfit.results.model import Record
from linfit.workflows import solving
from linfit.workflows.attempt import Attempt
from linfit.workflows.case import Case

_GAUSSIAN_ONLY = ("sigma", "sigma_mle", "r_squared", "adj_r_squared")
_PINNED = 1e-11  # what rounding leaves of the error of an intercept that constraints fix
_PERFECT = 1e-24  # of the total sum of squares


def skipped(target: str, rows: Record, reason: str) -> Record:
    """The record of a group or file that could not be fitted."""
    solver = {
        "name": None,
        "status": "skipped",
        "reason": reason,
        "iterations": 0,
        "seconds": 0.0,
        "gap": None,
    }
    empty: Record = {
        "dropped": [],
        "notes": [Caution(reason)],
        "coefficients": {},
        "statistics": {},
        "curvature": {},
    }
    return {"target": target, "rows": rows, **empty, "solver": solver}


def shape(case: Case, scaled: Problem) -> Record:
    flat = bool(case.removed if case.penalty.ridge else case.dependences)
    return curvature.describe(scaled, case.raw, flat)


def record(attempt: Attempt, options: FitOptions) -> Record:
    case, estimate, problem, solution = attempt.case, attempt.estimate, attempt.problem, attempt.solution
    design, first = case.study.design, int(not problem.intercept)
    values = case.basis.coefficients(estimate.line, estimate.low)
    factor = None if estimate.factor is None else case.basis.coefficients(estimate.factor)
    if case.constraints and factor is not None and estimate.factor is not None:
        factor[0] *= np.abs(factor[0]).sum() > _PINNED * np.abs(estimate.factor[0]).sum()
    if factor is None and options.given("level"):
        case.notes.append("--level had no effect: this fit has no intervals.")
    table = wald.coefficient_table(
        case.labels, values[first:], None if factor is None else factor[first:], estimate.df, options.level
    )
    sandwich = "cluster" if options.cluster else options.se if options.se != "classical" else None
    methods = {"squared": sandwich or ("posterior" if options.bayes else "classical"), "huber": "huber"}
    found: Record = {
        "target": design.response.name,
        "rows": case.rows,
        "dropped": case.dropped,
        "notes": case.notes,
        "model": {
            "intercept": design.intercept,
            "weights": design.weights,
            "loss": options.loss,
            "quantile": getattr(problem.loss, "quantile", None) if options.loss == "quantile" else None,
            "std_errors": None if factor is None else methods.get(options.loss, "nid"),
            "level": options.level,
        },
        "coefficients": table,
        "statistics": _statistics(attempt, values[1:], factor, bool(sandwich)),
        "curvature": shape(case, attempt.scaled),
        "solver": {"name": attempt.entry.name, **solving.describe(problem, attempt.entry, solution)}
        | {"textbook": problem.textbook, "refined": attempt.refined},
    }
    if options.bayes:
        case.sections["bayes"]["effective_df"] = shrinkage.effective_df(problem, solution.w)
    elif case.shrunk:
        found["penalty"] = shrinkage.describe(problem, solution.w)
    if case.constraints:
        found["constraints"] = restriction.describe(problem, solution.w, attempt.converged)
    if options.anova and factor is not None:
        found["anova"] = _anova(attempt, values[1:], factor[1:], bool(sandwich))
    elif options.anova:
        case.notes.append(Caution("--anova needs a converged fit with standard errors."))
    return found | case.sections


def _statistics(attempt: Attempt, slopes: Floats, factor: Floats | None, sandwich: bool) -> Record:
    case, estimate, problem, w = attempt.case, attempt.estimate, attempt.problem, attempt.solution.w
    robust = isinstance(problem, RobustProblem)
    parameters = problem.size if robust and attempt.converged else math.nan
    parameters = parameters if estimate.unit is None else estimate.unit.shape[1]
    likelihood = problem.log_likelihood(w) if robust else Squared().log_likelihood(estimate.sse, case.summary)
    found = goodness.statistics(
        case.summary, problem.intercept, estimate.sse, likelihood, slopes, parameters, attempt.ordinary
    )
    if isinstance(problem, RobustProblem):
        found |= dict.fromkeys(_GAUSSIAN_ONLY, math.nan) | {"loss": problem.total_loss(w)}
        if problem.loss.name == "huber":
            found["scale"] = problem.scale(problem.misfit(w)) * problem.residual_unit
    if sandwich and len(slopes):
        tested = estimate.factor is not None and len(slopes) <= estimate.df
        chi = (
            wald.wald(estimate.line, estimate.factor, range(1, len(slopes) + 1))
            if tested and estimate.factor is not None
            else math.nan
        )
        found["f_statistic"] = chi / len(slopes)
        found["f_p_value"] = wald.f_tail(found["f_statistic"], len(slopes), estimate.df)
    total = goodness.total_squares(case.summary, problem.intercept)
    if math.isnan(total):
        case.notes.append(Caution("the target is constant, so there is nothing to explain."))
    elif parameters == case.summary.count:
        case.notes.append(Caution("no degrees of freedom are left, so errors, tests and intervals are undefined."))
    elif attempt.ordinary and estimate.sse <= _PERFECT * total:
        case.notes.append(
            Caution("the fit is perfect to rounding. Check that no feature was computed from the target.")
        )
    return found


def _anova(attempt: Attempt, slopes: Floats, factor: Floats, sandwich: bool) -> Record:
    case, design, variance = attempt.case, attempt.case.study.design, attempt.estimate.sigma**2
    refit = bool(case.removed) and not sandwich
    effects: dict[frozenset[int], list[int]] = {frozenset(effect): [] for effect in design.effects}
    for column, term in enumerate(case.all_terms if refit else case.terms):
        effects[frozenset(place for place, _ in term)].append(column)
    test = anova.by_refitting(case.full, design.intercept, variance) if refit else anova.by_covariance(slopes, factor)
    rows = anova.type_two(effects, test, math.nan if sandwich else variance, attempt.estimate.df)
    return dict(zip(distinct(map(design.effect_name, design.effects)), rows, strict=True))
