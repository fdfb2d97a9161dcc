"""What a penalty did to a fit, and the settings that give the same fit elsewhere."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.estimation.evidence import Evidence
from linfit.numerics.linalg import Floats, lengths
from linfit.numerics.row_space import RowSpace
from linfit.objectives.problem import Problem
from linfit.options.objective import ObjectiveOptions


@dataclass(frozen=True)
class Shrinkage:
    """A penalty, the size of the slopes in its units, and the calls that give the same fit elsewhere."""

    ridge: float
    lasso: float
    standardize: bool
    objective: float
    l1_norm: float
    l2_norm: float
    nonzero: int
    effective_df: float
    scikit_learn: str | None
    glmnet: str | None


@dataclass(frozen=True)
class Prior:
    """The scales of a Bayesian fit. `by_evidence` names those that were not given."""

    prior_sd: float
    noise_sd: float
    log_evidence: float
    ridge: float
    standardize: bool
    by_evidence: list[str]
    effective_df: float


def effective_df(problem: Problem, w: Floats) -> float:
    """The trace of the hat matrix, on the coefficients that a lasso or a bound has left free."""
    free = ((problem.lasso == 0) | (w != 0)) & (problem.lower < w) & (w < problem.upper)
    if "constraints" in problem.needs or not np.isfinite(w).all():
        return math.nan
    if not free.any():
        return 0.0
    columns: Floats = problem.matrix[:, free]
    ridge = problem.ridge[free]
    if ridge.any() and len(ridge) > len(columns):
        columns = RowSpace.of(columns, ridge).stacked
    elif ridge.any():
        columns = np.vstack([columns, np.diag(np.sqrt(ridge))])
    sizes = lengths(columns)
    left, values, _ = np.linalg.svd(columns / np.where(sizes > 0, sizes, 1), full_matrices=False)
    return float((left[: len(problem.matrix), values > 1e-10 * values[0]] ** 2).sum())


def describe(problem: Problem, w: Floats) -> Shrinkage:
    penalty = problem.penalty
    summary = problem.summary
    slopes = problem.coordinates.centred(w)[1:]
    scaled = slopes * penalty.units_of(summary)
    return Shrinkage(
        penalty.ridge,
        penalty.lasso,
        penalty.standardize,
        problem.value(w) * problem.sse_unit / summary.weight,
        float(np.abs(scaled).sum()),
        math.hypot(*scaled.tolist()),
        int(np.count_nonzero(slopes)),
        effective_df(problem, w),
        *_equivalents(problem),
    )


def describe_prior(problem: Problem, w: Floats, evidence: Evidence, options: ObjectiveOptions) -> Prior:
    by_evidence = [name for name in ("prior_sd", "noise_sd") if getattr(options, name) is None]
    return Prior(
        evidence.prior_sd,
        evidence.noise_sd,
        evidence.log_evidence,
        evidence.ridge,
        problem.penalty.standardize,
        by_evidence,
        effective_df(problem, w),
    )


def _equivalents(problem: Problem) -> tuple[str | None, str | None]:
    """glmnet scales the target to unit variance before it applies the ridge part of its penalty."""
    penalty = problem.penalty
    summary = problem.summary
    if problem.constraints or (penalty.exempt is not None and penalty.exempt.any()):
        return None, None
    lasso = penalty.lasso
    ridge = penalty.ridge / summary.weight
    rest = "" if problem.intercept else ", fit_intercept=False"
    if lasso and ridge:
        call = f"ElasticNet(alpha={lasso + ridge:.10g}, l1_ratio={lasso / (lasso + ridge):.10g}{rest})"
    else:
        call = f"Lasso(alpha={lasso:.10g}{rest})" if lasso else f"Ridge(alpha={penalty.ridge:.10g}{rest})"
    if penalty.standardize:
        call = f"make_pipeline(StandardScaler({'' if problem.intercept else 'with_mean=False'}), {call})"
    rows = summary.factor if problem.intercept else summary.about(0 * summary.mean)
    total = lasso + ridge * float(lengths(rows)[-1]) / math.sqrt(summary.weight)
    rest = ("" if penalty.standardize else ", standardize=FALSE") + ("" if problem.intercept else ", intercept=FALSE")
    share = lasso / total if total else 0
    return call, f"glmnet(x, y, alpha={share:.10g}, lambda={total:.10g}{rest})"
