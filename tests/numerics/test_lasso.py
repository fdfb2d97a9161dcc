"""The active-set method on awkward matrices, judged by the optimality conditions and by exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import lsq_linear

from linfit.numerics.lasso import ActiveSet, minimise


def awkward(seed):
    """Any shape, with equal, dependent, nearly equal and empty columns, ties, and every kind of bound."""
    random = np.random.default_rng(seed)
    height, width = random.integers(1, 14), random.choice([1, 3, 6, 12, 60])
    whole = random.random() < 0.3
    matrix = random.integers(-1, 2, (height, width)) * 1.0 if whole else random.normal(size=(height, width))
    for _ in range(random.integers(4)):
        a, b, c = random.integers(width, size=3)
        twin = matrix[:, a] + 1e-6 * random.normal(size=height)
        matrix[:, c] = [matrix[:, a], -matrix[:, a], matrix[:, a] + matrix[:, b], twin, 0 * twin][random.integers(5)]
    target = matrix[:, 0] - matrix[:, -1] + random.choice([0, 1]) * random.integers(-3, 4, height)
    if random.random() < 0.3:
        matrix *= 10 ** random.uniform(-3, 3, width)
    penalised = random.random(width) < 0.85
    ridge = random.choice([0, 0, 1e-6, 0.5]) * penalised
    lasso = random.choice([0, 1e-8, 0.01, 1]) * penalised
    lower = random.choice([-np.inf, -0.3, 0, 0.2], width) if seed % 2 else np.full(width, -np.inf)
    upper = random.choice([np.inf, np.inf, 0.2, 1], width) if seed % 2 else np.full(width, np.inf)
    return matrix, target, ridge, lasso, lower, upper, random.choice([0, 1]) * random.normal(size=width)


def check_optimal(matrix, target, ridge, lasso, lower, upper, found):
    w = found.w
    sizes = np.sqrt((matrix**2).sum(axis=0) + ridge)
    scale = np.linalg.norm(target) + sizes @ np.abs(w)
    assert found.settled
    assert ((lower <= w) & (w <= upper)).all()
    assert found.residual == approx(target - matrix @ w, abs=1e-9 * scale)
    pull = found.residual @ matrix - ridge * w
    slack = 1e-11 * sizes * np.sqrt(found.residual @ found.residual + ridge @ w**2)
    slack += (1e-25 * sizes + 1e-14 * np.sqrt(ridge)) * scale
    assert ((pull <= np.where(w < 0, -lasso, lasso) + slack) | (w == upper)).all()
    assert ((pull >= np.where(w > 0, lasso, -lasso) - slack) | (w == lower)).all()


@pytest.mark.parametrize("batch", range(3))
def test_the_optimality_conditions_hold(batch):
    for seed in range(100 * batch, 100 * batch + 100):
        *problem, start = awkward(seed)
        check_optimal(*problem, minimise(*problem, start))


@pytest.mark.parametrize("seed", range(20))
def test_a_search_can_go_on_to_other_penalties(seed):
    matrix, target, ridge, lasso, lower, upper, start = awkward(seed)
    search = ActiveSet(matrix, target, ridge, lower, upper, start)
    for factor in (100, 10, 1, 0.01, 30):
        search.scale_ridge(0.25)
        ridge = 0.25 * ridge
        check_optimal(matrix, target, ridge, factor * lasso, lower, upper, search.minimise(factor * lasso))


def test_bounds_alone_match_scipy():
    random = np.random.default_rng(0)
    matrix, target, zeros = random.normal(size=(60, 40)), random.normal(size=60), np.zeros(40)
    found = minimise(matrix, target, zeros, zeros, zeros - 0.05, zeros + 0.1, zeros)
    assert found.w == approx(lsq_linear(matrix, target, (-0.05, 0.1), method="bvls", tol=1e-14).x, abs=1e-12)


def test_nearly_equal_columns_are_right_by_exact_arithmetic():
    random = np.random.default_rng(0)
    first, apart = random.normal(size=(2, 30))
    matrix, target = np.column_stack([first, first + 1e-5 * apart]), apart + 0.1 * random.normal(size=30)
    zeros = np.zeros(2)
    found = minimise(matrix, target, zeros, zeros + 1e-7, zeros - np.inf, zeros + np.inf, zeros)
    a, b, y = (np.array([Fraction(value) for value in each]) for each in (*matrix.T, target))
    on_a, on_b = a @ y + Fraction(1e-7), b @ y - Fraction(1e-7)
    determinant = (a @ a) * (b @ b) - (a @ b) ** 2
    exact = [((b @ b) * on_a - (a @ b) * on_b) / determinant, ((a @ a) * on_b - (a @ b) * on_a) / determinant]
    assert exact[0] < 0 < exact[1]
    assert found.w == approx([float(each) for each in exact], rel=1e-10)
