"""What a penalty did to a fit, and the settings that give the same fit elsewhere."""

import math
from typing import Any

import numpy as np

from linfit.numerics.linalg import Floats, lengths
from linfit.objectives.problem import Problem


def effective_df(problem: Problem, w: Floats) -> float:
    """The trace of the hat matrix, on the coefficients that a lasso or a bound has left free."""
    free = ((problem.lasso == 0) | (w != 0)) & (problem.lower < w) & (w < problem.upper)
    if "constraints" in problem.needs or not np.isfinite(w).all():
        return math.nan
    if not free.any():
        return 0.0
    left, values, _ = np.linalg.svd(problem.stacked[:, :-1][:, free], full_matrices=False)
    return float((left[: len(problem.matrix), values > 1e-10 * values[0]] ** 2).sum())


def describe(problem: Problem, w: Floats) -> dict[str, Any]:
    penalty, summary = problem.penalty, problem.summary
    slopes = problem.coordinates.centred(w)[1:]
    scaled = slopes * penalty.units_of(summary)
    return {
        "ridge": penalty.ridge,
        "lasso": penalty.lasso,
        "standardize": penalty.standardize,
        "objective": problem.value(w) * problem.sse_unit / summary.weight,
        "l1_norm": float(np.abs(scaled).sum()),
        "l2_norm": math.hypot(*scaled.tolist()),
        "nonzero": int(np.count_nonzero(slopes)),
        "effective_df": effective_df(problem, w),
        **_equivalents(problem),
    }


def _equivalents(problem: Problem) -> dict[str, str | None]:
    """glmnet scales the target to unit variance before it applies the ridge part of its penalty."""
    penalty, summary = problem.penalty, problem.summary
    if problem.constraints or (penalty.exempt is not None and penalty.exempt.any()):
        return {"scikit_learn": None, "glmnet": None}
    lasso, ridge = penalty.lasso, penalty.ridge / summary.weight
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
    return {"scikit_learn": call, "glmnet": f"glmnet(x, y, alpha={share:.10g}, lambda={total:.10g}{rest})"}
