"""The t and F distributions, against exact sums and SciPy."""

from decimal import MIN_EMIN, Decimal, localcontext

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from linfit.numerics.beta import f_tail, t_quantile

DEGREES = [1, 2, 3, 7.5, 30, 99, 101, 5000, 2e6, 1e10]


def exact_tail(statistic, df, df_residual):
    """For an even `df` it is a finite sum."""
    with localcontext(prec=60, Emin=MIN_EMIN):
        a = Decimal(df_residual) / 2
        x = 1 / (1 + Decimal(statistic) * df / (2 * a))
        term = total = x**a
        for j in range(1, df // 2):
            term *= (a + j - 1) / j * (1 - x)
            total += term
        return float(total)


@pytest.mark.parametrize("df_residual", DEGREES)
def test_tails(df_residual):
    for df in (2, 40, 1000):
        statistics = np.append(np.geomspace(1e-12, 1e4, 30), [0.9, 1, 1.1, 1e30])
        expected = [exact_tail(each, df, df_residual) for each in statistics]
        assert [f_tail(each, df, df_residual) for each in statistics] == approx(expected, rel=5e-12, abs=1e-290)
    t = np.geomspace(0.01, 30, 40)
    assert [f_tail(each**2, 1, df_residual) for each in t] == approx(2 * stats.t.sf(t, df_residual), rel=1e-12, abs=0)


@pytest.mark.parametrize("df", DEGREES)
def test_quantiles(df):
    for outside in (1e-15, 1e-6, 0.01, 0.05, 0.5, 0.999):
        assert t_quantile(df, outside) == approx(stats.t.isf(outside / 2, df), rel=1e-11)


def test_the_ends_and_what_is_undefined():
    assert (f_tail(0, 3, 5), f_tail(np.inf, 3, 5)) == (1, 0)
    assert np.isnan([f_tail(np.nan, 1, 5), f_tail(2, 0, 5), f_tail(2, 1, 0), t_quantile(0, 0.05)]).all()
