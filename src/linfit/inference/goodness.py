"""How well a line fits: SSE, likelihood, R², information criteria and the overall F test."""

import math

from linfit.inference.wald import f_tail
from linfit.numerics.linalg import Floats
from linfit.summary.summary import Summary

_NO_SPREAD = 1e-15


def total_squares(summary: Summary, intercept: bool) -> float:
    """About the mean, or without an intercept about zero. NaN if the target does not vary."""
    target, level = summary.factor[:, -1], summary.weight * float(summary.mean[-1]) ** 2
    total = float(target @ target) + (0 if intercept else level)
    return total if total > _NO_SPREAD**2 * level else math.nan


def statistics(
    summary: Summary,
    intercept: bool,
    sse: float,
    log_likelihood: float,
    slopes: Floats,
    parameters: float,
    testable: bool,
) -> dict[str, float]:
    """`parameters` counts the free coefficients, or is NaN where no such count is valid."""
    count, total = summary.count, total_squares(summary, intercept)
    df, df_model = count - parameters, parameters - intercept
    variance = sse / df if df > 0 else math.nan
    f = max(total - sse, 0) / df_model / variance if testable and df_model and variance and total > 0 else math.nan
    return {
        "sse": sse,
        "log_likelihood": log_likelihood,
        "sigma": math.sqrt(variance),
        "sigma_mle": math.sqrt(sse / count),
        "r_squared": 1 - sse / total if df_model or math.isnan(total) or not testable else 0.0,
        "adj_r_squared": 1 - variance / total * (count - intercept),
        "aic": 2 * (parameters + 1) - 2 * log_likelihood,
        "bic": math.log(count) * (parameters + 1) - 2 * log_likelihood,
        "f_statistic": f,
        "f_p_value": f_tail(f, df_model, df),
        "df_model": df_model,
        "df_residual": df,
        "l1_norm": float(abs(slopes).sum()),
        "l2_norm": math.hypot(*slopes.tolist()),
        "loss": sse,
    }
