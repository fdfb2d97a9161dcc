"""The tails of the t and F distributions, for single numbers.

SciPy has them, and serves stacks of fits. But loading it would take a third of a small fit's time.
"""

import math
from functools import lru_cache

_STIRLING = 50  # from which the series for log Γ is exact to rounding
_NORMAL = 1e18  # degrees of freedom that are as good as infinite
_MOST_TERMS = 100_000


def f_tail(statistic: float, df: float, df_residual: float) -> float:
    """P(F > statistic). With `df` 1 and the square of t, it is t's two-sided p-value."""
    if not (statistic >= 0 and df > 0 and df_residual > 0):
        return math.nan
    df_residual = min(df_residual, _NORMAL)
    odds = statistic * df / df_residual
    if odds in (0, math.inf):
        return float(odds == 0)
    return math.exp(_log_beta_tail(df_residual / 2, df / 2, odds)[0])


@lru_cache(1024)
def t_quantile(df: float, outside: float) -> float:
    """The t that |T| exceeds with this probability. Newton's method is safe on the concave logarithms."""
    if not df >= 1:
        return math.nan
    if outside >= 1:
        return 0.0
    df = min(df, _NORMAL)
    t = math.sqrt(-2 * math.log(outside))
    step = math.inf
    while abs(step) > 1e-9:
        log_tail, log_density = _log_beta_tail(df / 2, 0.5, t * t / df)
        step = (log_tail - math.log(outside)) * math.exp(log_tail - log_density) / 2
        t *= math.exp(step)
    return t


def _log_beta_tail(a: float, b: float, odds: float) -> tuple[float, float]:
    """The logarithms of Iₓ(a, b) and of xᵃ(1 − x)ᵇ/B(a, b), where x = 1/(1 + odds)."""
    x, y = 1 / (1 + odds), odds / (1 + odds)
    log_x = -math.log1p(odds)
    log_y = math.log(y) if odds < 1 else -math.log1p(1 / odds)
    log_density = a * log_x + b * log_y - _log_beta(max(a, b), min(a, b))
    if (a + 1) * y > (b + 1) * x:
        return log_density - math.log(_fraction(a, b, x, y)), log_density
    return math.log1p(-math.exp(log_density) / _fraction(b, a, y, x)), log_density


def _log_beta(large: float, small: float) -> float:
    if large < _STIRLING:
        return math.lgamma(large) + math.lgamma(small) - math.lgamma(large + small)
    total = large + small
    rise = (large - 0.5) * math.log1p(small / large) + small * (math.log(total) - 1) + _series(total) - _series(large)
    return math.lgamma(small) - rise


def _series(z: float) -> float:
    return 1 / (12 * z) - 1 / (360 * z**3) + 1 / (1260 * z**5)


def _fraction(a: float, b: float, x: float, y: float) -> float:
    """DiDonato and Morris's continued fraction, which does not cancel when x is near 1, by Lentz's method."""
    lead = a * y - b * x + 1
    value = ratio = a * lead / (a + 1)
    inverse = 0.0
    for m in range(1, _MOST_TERMS):
        below = a + 2 * m - 1
        numerator = (a + m - 1) * (a + b + m - 1) * m * (b - m) * (x / below) ** 2
        denominator = m + m * (b - m) * x / below + (a + m) * (lead + m * (1 + y)) / (below + 2)
        inverse = 1 / (denominator + numerator * inverse)
        ratio = denominator + numerator / ratio
        value *= ratio * inverse
        if abs(ratio * inverse - 1) < 4e-16:
            break
    return value
