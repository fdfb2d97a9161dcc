"""How well a model fits: SSE, likelihood, R², information criteria and the overall test."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from linfit import limits
from linfit.errors import Note, note, quoted, warning
from linfit.estimation.estimate import Estimate
from linfit.estimation.solving import GroupFit
from linfit.inference.distributions import JointTest, Normal, StudentT, chi_squared_tail
from linfit.inference.wald import Covariance, Estimates
from linfit.numerics.linalg import Floats
from linfit.numerics.stacks import take
from linfit.objectives.losses import Squared
from linfit.objectives.problem import Problem, has_likelihood
from linfit.objectives.quadratic import QuadraticProblem
from linfit.summary.summary import Summary

if TYPE_CHECKING:
    from linfit.objectives.likelihood import LikelihoodProblem


_NO_SPREAD = 1e-15
_OVERDISPERSED = 1.1
_SIGNIFICANT = 0.01
_MANY_LEVELS = 10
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
    deviance: float | None = None
    null_deviance: float | None = None
    dispersion: float | None = None  # Pearson's χ² over the residual degrees of freedom
    chi_squared: float | None = None  # the test that all slopes are 0, for a likelihood that has no F
    chi_squared_p_value: float | None = None
    within_r_squared: float | None = None
    theta: float | None = None  # of the negative binomial


def total_squares(summary: Summary, intercept: bool) -> Any:
    """About the mean, or without an intercept about zero. NaN if the target does not vary."""
    target = summary.factor[..., -1]
    level = summary.weight * summary.mean[..., -1] ** 2
    total = np.vecdot(target, target) + (0 if intercept else level)
    return take(np.where(total > _NO_SPREAD**2 * level, total, np.nan), ())


def statistics(fit: GroupFit, slopes: Floats, covariance: Covariance | None, wald: bool) -> Statistics:
    """With `wald`, the test that all slopes are 0 uses the covariance, and not sums of squares."""
    problem = fit.problem
    if has_likelihood(problem):
        found = _likelihood(problem, fit, slopes)
    else:
        found = _robust(problem, fit, slopes) if problem.loss.rowwise else _least_squares(problem, fit, slopes)
    return with_wald_test(found, fit.estimate, covariance) if wald and len(slopes) else found


def with_wald_test(found: Statistics, estimate: Estimate, covariance: Covariance | None) -> Statistics:
    slopes = Estimates(estimate.centred, covariance).rows(slice(1, None))
    distribution = covariance.distribution if covariance else Normal() if found.chi_squared is not None else StudentT(1)
    return _tested(found, distribution.test(slopes.wald(), slopes.values.shape[-1]))


def _tested(found: Statistics, test: JointTest) -> Statistics:
    if test.chi_squared is None:
        return replace(found, f_statistic=test.f, f_p_value=test.p_value)
    return replace(found, chi_squared=test.chi_squared, chi_squared_p_value=test.p_value)


def notes(fit: GroupFit, found: Statistics, covariance: Covariance | None) -> Iterator[Note]:
    total = total_squares(fit.terms.summary, fit.terms.intercept)
    if math.isnan(total):
        cause = "the absorbed effects fit the target exactly" if fit.absorption else "the target is constant"
        yield warning(f"{cause}, so there is nothing to explain.")
    elif found.df_residual <= 0 and covariance is None:
        yield warning("no degrees of freedom are left, so errors, tests and intervals are undefined.")
    elif fit.ordinary and found.sse <= _PERFECT * total:
        yield warning("the fit is perfect to rounding. Check that no feature was computed from the target.")
    overall = found.f_statistic if found.chi_squared is None else found.chi_squared
    if covariance and covariance.floor is not None and found.df_model and math.isnan(overall):
        yield warning("there is no joint test of all slopes, because their covariance is singular.")
    if found.theta == math.inf:
        cause = "the counts vary no more than Poisson's, so " * (
            has_likelihood(fit.problem) and fit.problem.profile.whole
        )
        yield note(f"{cause}theta is infinite, and this is the Poisson fit.")
    if covariance and not covariance.sandwich and math.isnan(covariance.sigma) and _overdispersed(found):
        assert found.dispersion is not None
        yield warning(
            f"the target varies {found.dispersion:.3g} times as much as the model allows (overdispersion), so the "
            f"errors run too small. Use {'--loss negbin, or ' * (fit.group.loss.name == 'poisson')}--se hc1."
        )
    if has_likelihood(fit.problem) and not fit.problem.profile.whole:
        two_classes = fit.problem.loss.family.two_classes
        counts = "events or trials" if two_classes else "counts or weighted counts"
        rate = "" if two_classes else " For a rate, fit the count with --offset 'log(EXPOSURE)'."
        errors = ", and the errors are hc1" if covariance and covariance.kind == "hc1" else ""
        yield note(f"some {counts} are not whole numbers, so there is no likelihood{errors}.{rate}")
    elif covariance and not covariance.sandwich and _weighs_classes(fit):
        yield note(
            f"each weight counts as so many trials, {fit.terms.summary.weight:,.0f} in all. For survey weights, which "
            "count no trials, pass --se hc1."
        )
    yield from _small_level_notes(fit)
    if isinstance(fit.problem, QuadraticProblem) and is_binary(fit):
        yield note(
            "the target is 0 or 1, so fitted values may leave that range. For probabilities, use --loss logistic."
        )


def _small_level_notes(fit: GroupFit) -> Iterator[Note]:
    """Each level's effect is then so uncertain that it biases all the others, however many levels there are."""
    data = fit.terms.data
    if not (has_likelihood(fit.problem) and fit.problem.loss.family.two_classes) or fit.terms.shrunk:
        return
    for place, levels in data.levels.items():
        trials = max(data.summary.weight, data.summary.observations) / len(levels)
        if len(levels) >= _MANY_LEVELS and trials < limits.ROWS_PER_LOGISTIC_LEVEL and (place,) in data.design.effects:
            yield warning(
                f"{quoted(data.design.variables[place].name)} has only {trials:.3g} rows for each level, so the "
                "slopes are biased away from 0: for pairs they double. Under --loss squared they are not."
            )


def _weighs_classes(fit: GroupFit) -> bool:
    binomial = has_likelihood(fit.problem) and fit.problem.loss.family.two_classes
    return binomial and fit.terms.data.design.weights is not None and is_binary(fit)


def _overdispersed(found: Statistics) -> bool:
    if found.dispersion is None or not found.dispersion > _OVERDISPERSED:
        return False
    return chi_squared_tail(found.dispersion * found.df_residual, found.df_residual) < _SIGNIFICANT


def is_binary(fit: GroupFit) -> bool:
    """Of all targets from 0 to 1 with a mean m, only those vary by as much as m(1 − m)."""
    summary = fit.terms.data.summary
    mean = float(summary.mean[-1])
    plain = fit.absorption is None and fit.instrumentation is None
    return plain and 0 < mean < 1 and math.isclose(summary.deviation[-1] ** 2, mean * (1 - mean), rel_tol=1e-12)


def _common(
    estimate: Estimate, intercept: bool, slopes: Floats, log_likelihood: float, parameters: float, more: int
) -> Statistics:
    """The figures that every loss has. The likelihood has `more` parameters than the coefficients."""
    count = estimate.count
    found = Statistics(
        sse=estimate.sse,
        log_likelihood=log_likelihood,
        sigma=math.nan,
        sigma_mle=math.nan,
        r_squared=math.nan,
        adj_r_squared=math.nan,
        aic=2 * (parameters + more) - 2 * log_likelihood,
        bic=np.log(count) * (parameters + more) - 2 * log_likelihood,
        f_statistic=math.nan,
        f_p_value=math.nan,
        df_model=parameters - intercept - estimate.absorbed,
        df_residual=count - parameters,
        l1_norm=abs(slopes).sum(axis=-1),
        l2_norm=np.hypot.reduce(slopes, -1, initial=0),
        loss=estimate.sse,
    )
    return take(found, ())


@np.errstate(all="ignore")
def of_least_squares(
    summary: Summary, estimate: Estimate, intercept: bool, slopes: Floats, ordinary: bool
) -> Statistics:
    """Of one fit or of a stack. Only `ordinary` ones, which are plain least squares and solved, have an F."""
    sse = estimate.sse
    found = _common(estimate, intercept, slopes, Squared.log_likelihood(sse, summary), estimate.parameters, more=1)
    total = total_squares(summary, intercept)
    variance = np.square(estimate.sigma)
    explained: Any = np.where(ordinary & (variance > 0), np.maximum(total - sse, 0) / variance, np.nan)
    found = replace(
        _tested(found, StudentT(estimate.df).test(explained, found.df_model)),
        sigma=estimate.sigma,
        sigma_mle=np.sqrt(sse / estimate.count),
        r_squared=0 * total if ordinary and not found.df_model else 1 - sse / total,
        adj_r_squared=1 - variance / total * (estimate.count - intercept),
    )
    return take(found, ())


def _least_squares(problem: Problem, fit: GroupFit, slopes: Floats) -> Statistics:
    found = of_least_squares(problem.summary, fit.estimate, problem.intercept, slopes, fit.ordinary)
    if fit.absorption is not None:
        whole = fit.absorption.total_squares or math.nan
        adjusted = 1 - found.sigma**2 / whole * (fit.estimate.count - 1)
        found = replace(
            found, r_squared=1 - found.sse / whole, adj_r_squared=adjusted, within_r_squared=found.r_squared
        )
    if fit.instrumentation is not None:  # two-stage least squares maximises no likelihood
        found = replace(found, log_likelihood=math.nan, aic=math.nan, bic=math.nan)
    return found


def _likelihood(problem: LikelihoodProblem, fit: GroupFit, slopes: Floats) -> Statistics:
    """The overall test is the likelihood ratio's. Rows of two classes cannot be overdispersed."""
    w, estimate, family = fit.solution.w, fit.estimate, problem.loss.family
    more = family.dispersed or family.shape is not None
    found = _common(estimate, problem.intercept, slopes, problem.log_likelihood(w), estimate.parameters, more)
    deviance = problem.deviance(w)
    null_deviance = math.nan if fit.absorption else problem.null_deviance
    dispersion = None
    if not (family.two_classes and is_binary(fit)):
        dispersion = problem.pearson_chi_squared(w) / found.df_residual if found.df_residual > 0 else math.nan
    fall = max(null_deviance - deviance, 0) if found.df_model > 0 and not problem.constraints else math.nan
    found = replace(
        found, loss=deviance, deviance=deviance, null_deviance=null_deviance, dispersion=dispersion, theta=family.shape
    )
    if family.dispersed:
        return _tested(found, StudentT(estimate.df).test(fall / (dispersion or math.nan), found.df_model))
    return _tested(found, Normal().test(fall, found.df_model))


def _robust(problem: Problem, fit: GroupFit, slopes: Floats) -> Statistics:
    w = fit.solution.w
    from linfit.objectives.robust import RobustProblem

    assert isinstance(problem, RobustProblem)
    parameters = problem.size if fit.converged else math.nan
    found = _common(fit.estimate, problem.intercept, slopes, problem.log_likelihood(w), parameters, more=1)
    scale = problem.residual_scale(w) if problem.loss.smooth else None
    return replace(found, loss=problem.total_loss(w), scale=scale)
