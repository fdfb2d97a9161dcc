"""Standard errors, tests and intervals from coefficients and a factor of their covariance."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import special

from linfit.numerics.linalg import Floats, back_substitute, lengths, triangle

FIELDS = ("estimate", "std_error", "t", "p_value", "lower", "upper")
_SINGULAR = 1e-13


@lru_cache(1024)
def critical_value(level: float, df: float) -> float:
    tail = (1 - level) / 2
    return -float(special.ndtri(tail) if math.isinf(df) else special.stdtrit(df, tail))


def coefficient_table(
    names: Sequence[str], values: Floats, factor: Floats | None, df: float, level: float
) -> dict[str, dict[str, float]]:
    """An infinite `df` marks a posterior, which has intervals but no tests."""
    table = np.full((len(FIELDS), len(values)), np.nan)
    table[0] = values
    if factor is not None:
        table[1] = errors = lengths(factor, axis=1)
        if not math.isinf(df):
            table[2] = values / np.where(errors > 0, errors, np.nan)
            table[3] = 2 * special.stdtr(df, -np.abs(table[2]))
        reach = critical_value(level, df) * errors
        table[4], table[5] = values - reach, values + reach
    return {name: dict(zip(FIELDS, row, strict=True)) for name, row in zip(names, table.T.tolist(), strict=True)}


def wald(values: Floats, factor: Floats, tested: Sequence[int], given: Sequence[int] = ()) -> float:
    """bᵀV⁻¹b for the tested coefficients, beyond what the given ones account for. NaN if V is singular."""
    rows = [*given, *tested]
    upper = triangle(factor[rows].T)
    if len(upper) < len(rows) or not (np.abs(upper.diagonal()) > _SINGULAR * lengths(upper)).all():
        return math.nan
    scores = back_substitute(upper, values[rows], transposed=True)[len(given) :]
    return float(scores @ scores)


def f_tail(statistic: float, df: float, df_residual: float) -> float:
    return float(special.fdtrc(df, df_residual, statistic))


def chi_squared_tail(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, statistic))
