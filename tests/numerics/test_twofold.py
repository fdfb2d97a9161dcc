"""Twofold arithmetic against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest

from linfit.numerics import twofold

fractions = np.vectorize(Fraction, otypes=[object])


def exact(pair):
    return fractions(pair.high) + fractions(pair.low)


def some_pair(random, shape, decades=8):
    high = random.normal(size=shape) * 10 ** random.uniform(-decades, decades, shape)
    return twofold.exact_sum(high, 1e-17 * high * random.normal(size=shape))


def test_a_sum_and_its_rounding_error_are_exact():
    random = np.random.default_rng(0)
    a, b = (some_pair(random, 200).high for _ in range(2))
    assert (exact(twofold.exact_sum(a, b)) == fractions(a) + fractions(b)).all()


def test_sums_and_products_of_pairs_have_thirty_digits():
    random = np.random.default_rng(1)
    a, b = (some_pair(random, 200) for _ in range(2))
    assert (abs(exact(twofold.add(a, b)) - exact(a) - exact(b)) <= 1e-30 * (abs(a.high) + abs(b.high))).all()
    assert (abs(exact(twofold.multiply(a, b)) - exact(a) * exact(b)) <= 1e-30 * abs(a.high * b.high)).all()


@pytest.mark.parametrize("inner", [1, 7, 300])
def test_a_matrix_product_keeps_what_cancels_in_double_precision(inner):
    random = np.random.default_rng(inner)
    units = 2.0 ** random.integers(-40, 40, inner)
    a = twofold.Pair(*(part * units for part in some_pair(random, (3, inner), decades=1)))
    b = twofold.Pair(*(part / units[:, None] for part in some_pair(random, (inner, 2), decades=1)))
    error = exact(twofold.matmul(a, b)) - exact(a) @ exact(b)
    assert (abs(error) <= 1e-26 * (abs(a.high) @ abs(b.high))).all()
