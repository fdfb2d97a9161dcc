"""What a penalty or a prior did to a fit."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.estimation.posterior import Posterior
from linfit.inference import equivalents
from linfit.numerics.linalg import Floats, lengths
from linfit.numerics.row_space import RowSpace
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.problem import Problem
from linfit.options.objective import ObjectiveOptions

_FLAT = 1e-10  # of the largest singular value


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
    """The scales of a Bayesian fit. `by_evidence` names those that were not given, which are posterior medians."""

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
    ridge = problem.ridge[free]
    if problem.loss.rowwise:  # its Hessian has the working weights
        factor = problem.expansion(w).factor[:, free]
    elif ridge.any() and len(ridge) > len(problem.matrix):
        space = RowSpace.of(problem.matrix[:, free], ridge)
        factor = space.stacked
        ridge = space.ridge
    else:
        factor = (
            np.vstack([problem.matrix[:, free], np.diag(np.sqrt(ridge))]) if ridge.any() else problem.matrix[:, free]
        )
    return _trace(factor, ridge) if np.isfinite(factor).all() else math.nan


def _trace(factor: Floats, ridge: Floats) -> float:
    """tr H⁺(H − diag(ridge)) for H = factorᵀ·factor: its rank, less what the ridge takes."""
    sizes = lengths(factor)
    sizes[sizes == 0] = 1
    _, values, directions = np.linalg.svd(factor / sizes, full_matrices=False)
    real = values > _FLAT * values[0]
    taken = directions[real] * (np.sqrt(ridge) / sizes) / values[real, None]
    return max(float(real.sum() - (taken**2).sum()), 0.0)


def describe(problem: Problem, w: Floats) -> Shrinkage:
    penalty = problem.penalty
    summary = problem.summary
    slopes = problem.coordinates.centred(w)[1:]
    scaled = slopes * penalty.units_of(summary)
    return Shrinkage(
        penalty.ridge,
        penalty.lasso,
        penalty.standardize,
        objective(problem, w),
        float(np.abs(scaled).sum()),
        math.hypot(*scaled.tolist()),
        int(np.count_nonzero(slopes)),
        effective_df(problem, w),
        equivalents.scikit_learn(problem),
        equivalents.glmnet(problem),
    )


def describe_prior(problem: Problem, w: Floats, posterior: Posterior, options: ObjectiveOptions) -> Prior:
    by_evidence = [name for name in ("prior_sd", "noise_sd") if getattr(options, name) is None]
    return Prior(
        posterior.prior_sd,
        posterior.noise_sd,
        posterior.log_evidence,
        posterior.ridge,
        problem.penalty.standardize,
        by_evidence,
        effective_df(problem, w),
    )


def objective(problem: Problem, w: Floats) -> float:
    """f in the data's units. A solver's f leaves out the part of a log-likelihood that no fit can change."""
    if isinstance(problem, LikelihoodProblem):
        return problem.value(w) - problem.profile.saturated_log_likelihood / problem.summary.weight
    if problem.loss.rowwise:
        return problem.total_loss(w) / problem.summary.weight
    return problem.value(w) * problem.coordinates.target_scale**2
