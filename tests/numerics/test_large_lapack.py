"""The routines that release the GIL give what SciPy's wrappers give."""

import numpy as np
import pytest
from pytest import approx

from linfit.numerics import linalg


@pytest.mark.parametrize("order", "CF")
def test_large_and_small_triangles_agree(order, monkeypatch):
    random = np.random.default_rng(0)
    upper = np.array(linalg.triangle(random.normal(size=(90, 40))), order=order)
    rows = np.array(random.normal(size=(7, 40)), order=order)
    before = upper.copy(), rows.copy()

    def results():
        return [
            linalg.extended(upper, rows, triangular=False),
            linalg.extended(upper, np.triu(rows), triangular=True),
            linalg.extended(upper, upper, triangular=True),
            linalg.inverse(upper),
            linalg.back_substitute(upper, rows.T),
            linalg.back_substitute(upper, rows[0], transposed=True),
        ]

    expected = results()
    monkeypatch.setattr(linalg, "_LARGE", 1)
    for found, each in zip(results(), expected, strict=True):
        assert found == approx(each, rel=1e-12, abs=1e-14)
    assert np.array_equal(upper, before[0])
    assert np.array_equal(rows, before[1])
