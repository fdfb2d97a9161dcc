"""How well a model fits: SSE, likelihood, R², information criteria and the overall test."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import singledispatch

from linfit.estimation.group_fit import GroupFit
from linfit.inference.covariance import Covariance
from linfit.inference.distributions import f_tail
from linfit.inference.wald import Estimates
from linfit.notes import Note, warning
from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.objectives.quadratic import QuadraticProblem
from linfit.objectives.robust import RobustProblem
from linfit.summary.summary import Summary

_NO_SPREAD = 1e-15
_PERFECT = 1e-24  # of the total sum of squares


@dataclass(frozen=True)
class Statistics:
    """A figure that is not valid for a fit is NaN. One that its loss or its model does not have is None."""

    sse: float
    log_likelihood: float
    sigma: float
    sigma_mle: float
    r_squared: float
    adj_r_squared: float
    aic: float
    bic: float
    f_statistic: float
    f_p_value: float
    df_model: float
    df_residual: float
    l1_norm: float
    l2_norm: float
    loss: float
    scale: float | None = None


def total_squares(summary: Summary, intercept: bool) -> float:
    """About the mean, or without an intercept about zero. NaN if the target does not vary."""
    target = summary.factor[:, -1]
    level = summary.weight * float(summary.mean[-1]) ** 2
    total = float(target @ target) + (0 if intercept else level)
    return total if total > _NO_SPREAD**2 * level else math.nan


def statistics(fit: GroupFit, slopes: Floats, covariance: Covariance | None, wald: bool) -> Statistics:
    """With `wald`, the test that all slopes are 0 uses the covariance, and not sums of squares."""
    found = _of_problem(fit.problem, fit, slopes)
    if not (wald and len(slopes)):
        return found
    chi_squared = Estimates(fit.estimate.centred, covariance).rows(slice(1, None)).wald()
    if covariance is None or len(slopes) > getattr(covariance.distribution, "df", math.inf):
        return replace(found, f_statistic=math.nan, f_p_value=math.nan)
    p_value = covariance.distribution.joint_p_value(chi_squared, len(slopes))
    return replace(found, f_statistic=chi_squared / len(slopes), f_p_value=p_value)


def notes(fit: GroupFit, found: Statistics) -> Iterator[Note]:
    total = total_squares(fit.terms.summary, fit.terms.intercept)
    if math.isnan(total):
        yield warning("the target is constant, so there is nothing to explain.")
    elif found.df_residual == 0:
        yield warning("no degrees of freedom are left, so errors, tests and intervals are undefined.")
    elif fit.ordinary and found.sse <= _PERFECT * total:
        yield warning("the fit is perfect to rounding. Check that no feature was computed from the target.")


def _common(fit: GroupFit, slopes: Floats, log_likelihood: float, parameters: float, more: int) -> Statistics:
    """The figures that every loss has. The likelihood has `more` parameters than the coefficients."""
    count = fit.estimate.count
    return Statistics(
        sse=fit.estimate.sse,
        log_likelihood=log_likelihood,
        sigma=math.nan,
        sigma_mle=math.nan,
        r_squared=math.nan,
        adj_r_squared=math.nan,
        aic=2 * (parameters + more) - 2 * log_likelihood,
        bic=math.log(count) * (parameters + more) - 2 * log_likelihood,
        f_statistic=math.nan,
        f_p_value=math.nan,
        df_model=parameters - fit.terms.intercept - fit.estimate.absorbed,
        df_residual=count - parameters,
        l1_norm=float(abs(slopes).sum()),
        l2_norm=math.hypot(*slopes.tolist()),
        loss=fit.estimate.sse,
    )


@singledispatch
def _of_problem(problem: Problem, fit: GroupFit, slopes: Floats) -> Statistics:
    raise NotImplementedError(type(problem))


@_of_problem.register
def _least_squares(problem: QuadraticProblem, fit: GroupFit, slopes: Floats) -> Statistics:
    estimate = fit.estimate
    sse = estimate.sse
    found = _common(fit, slopes, problem.loss.log_likelihood(sse, problem.summary), estimate.parameters, more=1)
    total = total_squares(problem.summary, problem.intercept)
    variance = sse / estimate.df if estimate.df > 0 else math.nan
    f = math.nan
    if fit.ordinary and found.df_model and variance and total > 0:
        f = max(total - sse, 0) / found.df_model / variance
    explains_nothing = fit.ordinary and not found.df_model and not math.isnan(total)
    return replace(
        found,
        sigma=math.sqrt(variance),
        sigma_mle=math.sqrt(sse / estimate.count),
        r_squared=0.0 if explains_nothing else 1 - sse / total,
        adj_r_squared=1 - variance / total * (estimate.count - problem.intercept),
        f_statistic=f,
        f_p_value=f_tail(f, found.df_model, estimate.df),
    )


@_of_problem.register
def _robust(problem: RobustProblem, fit: GroupFit, slopes: Floats) -> Statistics:
    w = fit.solution.w
    found = _common(fit, slopes, problem.log_likelihood(w), problem.size if fit.converged else math.nan, more=1)
    scale = problem.scale(problem.misfit(w)) * problem.residual_unit if problem.loss.smooth else None
    return replace(found, loss=problem.total_loss(w), scale=scale)
