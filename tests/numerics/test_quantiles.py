"""Quantiles in bounded memory, against NumPy's."""

from functools import partial

import numpy as np
import pytest
from pytest import approx

from linfit.numerics import quantiles


@pytest.mark.parametrize("seed", range(12))
def test_quantiles_are_exact_however_few_numbers_are_held(monkeypatch, seed):
    monkeypatch.setattr(quantiles, "MOST_HELD", 5)
    random = np.random.default_rng(seed)
    count = 100 + seed % 2
    values = [
        10 ** random.uniform(-300, 300, count),
        1 + 1e-15 * random.random(count),
        np.arange(count) % 2 * 3.0,
    ][seed % 3]
    chunks = partial(np.array_split, values, 7)
    for share in (0, 0.3, 0.5, 1):
        assert quantiles.quantile_of(chunks, count, share) == approx(np.quantile(values, share), rel=3e-16, abs=0)
