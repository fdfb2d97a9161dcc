"""What a penalty, a prior or constraints did to a fit."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit.estimation.posterior import Posterior
from linfit.numerics.linalg import Floats, Integers, Mask, lengths
from linfit.numerics.row_space import RowSpace
from linfit.objectives.constraints import SLACK, Bounds
from linfit.objectives.problem import Problem, has_likelihood

_FLAT = 1e-10  # of the largest singular value


def scikit_learn(problem: Problem) -> str | None:
    estimator = _estimator(problem) if _is_plain(problem) and not _has_offset(problem) else None
    if estimator is None:
        return None
    name, arguments = estimator
    call = f"{name}({arguments}{'' if problem.intercept else ', fit_intercept=False'})"
    if not problem.penalty.standardize:
        return call
    return f"make_pipeline(StandardScaler({'' if problem.intercept else 'with_mean=False'}), {call})"


def glmnet(problem: Problem) -> str | None:
    """Under squared loss, glmnet scales the target to unit variance before it applies the ridge."""
    if not _is_plain(problem):
        return None
    penalty = problem.penalty
    summary = problem.summary
    ridge = penalty.ridge / summary.weight
    arguments = ["x", "y"]
    if has_likelihood(problem):
        if not (problem.loss.usual and problem.loss.family.glmnet):
            return None
        arguments.append(f'family="{problem.loss.family.glmnet}"')
    else:
        rows = summary.factor if problem.intercept else summary.about(0 * summary.mean)
        ridge *= float(lengths(rows[:, -1:])[0]) / math.sqrt(summary.weight)
    total = penalty.lasso + ridge
    arguments += [f"alpha={penalty.lasso / total if total else 0:.10g}", f"lambda={total:.10g}"]
    if _has_offset(problem):
        arguments.append("offset=offset")
    if not penalty.standardize:
        arguments.append("standardize=FALSE")
    if not problem.intercept:
        arguments.append("intercept=FALSE")
    return f"glmnet({', '.join(arguments)})"


def _estimator(problem: Problem) -> tuple[str, str] | None:
    """scikit-learn's class, and its arguments."""
    penalty = problem.penalty
    lasso = penalty.lasso
    ridge = penalty.ridge / problem.summary.weight
    if not has_likelihood(problem):
        if lasso and ridge:
            return "ElasticNet", f"alpha={lasso + ridge:.10g}, l1_ratio={lasso / (lasso + ridge):.10g}"
        return ("Lasso", f"alpha={lasso:.10g}") if lasso else ("Ridge", f"alpha={penalty.ridge:.10g}")
    name = problem.loss.family.scikit_learn
    if name is None or not problem.loss.usual:
        return None
    if not problem.loss.family.two_classes:
        return None if lasso else (name, f"alpha={ridge:.10g}")
    has_shares = problem.profile.saturated_log_likelihood != 0
    if has_shares or not lasso + ridge:
        return None
    arguments = f"C={1 / (problem.summary.weight * (lasso + ridge)):.10g}"
    if lasso:
        arguments += f', l1_ratio={lasso / (lasso + ridge):.10g}, solver="saga"'
    return name, arguments


def _is_plain(problem: Problem) -> bool:
    exempt = problem.penalty.exempt
    return not problem.constraints and (exempt is None or not exempt.any())


def _has_offset(problem: Problem) -> bool:
    return has_likelihood(problem) and bool(problem.profile.least_offset or problem.profile.greatest_offset)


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
        scikit_learn(problem),
        glmnet(problem),
    )


def describe_prior(problem: Problem, w: Floats, posterior: Posterior, by_evidence: list[str]) -> Prior:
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
    if has_likelihood(problem):
        return problem.value(w) - problem.profile.saturated_log_likelihood / problem.summary.weight
    if problem.loss.rowwise:
        return problem.total_loss(w) / problem.summary.weight
    return problem.value(w) * problem.coordinates.target_scale**2


@dataclass(frozen=True)
class ConstraintEffect:
    text: str
    active: bool
    multiplier: float


class _Inequalities(NamedTuple):
    """An equality is two of them."""

    owners: Integers  # the constraint that each comes from
    binding: Mask
    pressures: Floats  # the change in f per unit rise of the constraint's bound


def describe_constraints(problem: Problem, w: Floats, converged: bool) -> list[ConstraintEffect]:
    """A multiplier is the change in the least SSE or deviance (plus 2n times any penalty) per unit of the bound."""
    gradient = problem.gradient(w) + np.where(w < 0, -problem.lasso, problem.lasso) if converged else None
    price = _of_region if "constraints" in problem.needs else _of_bounds
    owners, binding, pressures = price(problem, w, gradient)
    count = len(problem.constraints)
    active = np.bincount(owners, binding, count) > 0
    prices = 2 * problem.sse_unit * np.bincount(owners, pressures, count) + 0.0
    texts = [each.text for each in problem.constraints]
    return [ConstraintEffect(*each) for each in zip(texts, active.tolist(), prices.tolist(), strict=True)]


def _of_region(problem: Problem, w: Floats, gradient: Floats | None) -> _Inequalities:
    region = problem.region
    pressures: Floats = np.full(len(region.rows), np.nan)
    if gradient is not None:
        pressures = region.pressures(w, gradient, problem.triangular[0]) * region.signs
    return _Inequalities(np.array(region.owners), region.slack(w) <= SLACK, pressures)


def _of_bounds(problem: Problem, w: Floats, gradient: Floats | None) -> _Inequalities:
    """A bound that binds bears the whole gradient of its slope, unless an equal bound before it already does."""
    bounds = Bounds.of(problem.constraints)
    places = bounds.slopes + problem.intercept
    units = problem.coordinates.slope_units[bounds.slopes]
    edges = bounds.edges / units
    binding = np.abs(w[places] - edges) <= SLACK * (np.abs(w[places]) + np.abs(edges))
    if gradient is None:
        return _Inequalities(bounds.owners, binding, np.full(len(places), np.nan))
    pressed = np.flatnonzero(binding & ((gradient[places] > 0) == bounds.from_below))
    pressed = pressed[np.unique(places[pressed], return_index=True)[1]]
    pressures = np.zeros(len(places))
    pressures[pressed] = (gradient[places] / (units * bounds.weights))[pressed]
    return _Inequalities(bounds.owners, binding, pressures)
