"""Separation is decided as a linear program decides it, and blamed on the terms that cause it."""

import numpy as np
import pytest
from problems import make, sample, solve
from scipy.optimize import linprog

from linfit.objectives.constraints import Constraint
from linfit.objectives.penalty import Penalty
from linfit.objectives.separation import Separation, separation


def found(loss, x, y, solver="newton", start=None, **options):
    problem = make(loss, x, y, **options)
    solution = solve(problem, solver, start)
    verdict = separation(problem)
    assert solution.converged == (verdict is None)
    assert verdict is None or solution.iterations <= 10
    return verdict


def by_linear_program(loss, x, y, intercept):
    columns = np.column_stack([np.ones(len(y)), x]) if intercept else x
    sides = np.where(y == 0, -1, (y == 1) & (loss == "logistic"))
    signed = columns * sides[:, None]
    inside = columns[sides == 0]
    best = linprog(-signed.sum(axis=0), -signed, np.zeros(len(y)), inside, np.zeros(len(inside)), bounds=(-1, 1))
    return best.fun < -1e-7


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_small_tables_full_of_ties_agree_with_a_linear_program(loss):
    random = np.random.default_rng(0)
    verdicts = []
    while len(verdicts) < 60:
        count = random.integers(5, 14)
        intercept = random.random() < 0.7
        whole = random.integers(-1, 2, (count, random.integers(1, 4))).astype(float)
        y = random.integers(0, 2, count) if loss == "logistic" else random.poisson(0.4, count)
        if np.linalg.matrix_rank(np.column_stack([np.ones(count), whole])) <= whole.shape[1]:
            continue
        verdict = found(loss, whole * 0.1 + 1990.3 * intercept, y, intercept=intercept)
        verdicts.append(verdict is not None)
        assert verdicts[-1] == by_linear_program(loss, whole, y, intercept)
        for columns in [(column,) for column in verdict.alone] + list(verdict.together) if verdict else []:
            assert by_linear_program(loss, whole[:, columns], y, intercept)
    assert 10 < sum(verdicts) < 50


@pytest.mark.parametrize("solver", ["newton", "gd", "sgd"])
def test_one_column_among_many_is_named_and_no_solver_spins(solver):
    x, _, _ = sample("logistic", width=6)
    assert found("logistic", x, x[:, 4] > np.median(x[:, 4]), solver) == Separation((4,), ())


@pytest.mark.parametrize("remote", [False, True])
def test_a_sum_of_terms_is_named_without_the_bystanders(remote):
    x = np.random.default_rng(1).normal(size=(3000, 9))
    assert found("logistic", x, x[:, 2] - 3 * x[:, 7] > 0.2, remote=remote) == Separation((), ((2, 7),))


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_every_level_with_no_events_is_named(loss):
    x, y, _ = sample(loss, count=600)
    level = np.arange(600) % 6
    dummies = level[:, None] == np.arange(1, 6)
    assert found(loss, np.column_stack([x, dummies]), y * ~np.isin(level, (2, 5))).columns == [4, 7]
    assert found(loss, np.column_stack([x, dummies]), y * (level != 0)).columns == [3, 4, 5, 6, 7]


def test_one_separated_row_among_many_is_found():
    x, y, _ = sample("logistic", count=30_000)
    rare = np.arange(len(y)) == 77
    assert found("logistic", np.column_stack([x, x[:, 0] + rare]), y) == Separation((), ((0, 3),))


@pytest.mark.parametrize("overlap", [1e-3, 1e-9])
def test_the_least_overlap_has_an_estimate(overlap):
    x = np.array([1, 2, 3 + overlap, 3, 4, 5])
    assert found("logistic", x, [0, 0, 0, 1, 1, 1]) is None


def test_only_unpenalised_and_unbounded_directions_count():
    x, _, _ = sample("logistic")
    y = x[:, 1] > np.median(x[:, 1])
    assert found("logistic", x, y, penalty=Penalty(ridge=1e-6)) is None
    assert found("logistic", x, y, penalty=Penalty(lasso=1e-4, exempt=np.array([True, False, True]))) is None
    assert found("logistic", x, y, penalty=Penalty(ridge=1, exempt=np.array([False, True, False]))).columns == [1]
    for sense, verdict in (("<=", None), (">=", Separation((1,), ()))):
        assert found("logistic", x, y, constraints=[Constraint("", np.eye(4)[2], sense, 0.0)]) == verdict


@pytest.mark.parametrize(("loss", "value"), [("logistic", 0), ("logistic", 1), ("poisson", 0)])
def test_a_target_that_is_all_at_one_end_blames_no_column(loss, value):
    assert found(loss, np.arange(6), np.full(6, value), penalty=Penalty(ridge=1)) == Separation((), ())


@pytest.mark.parametrize("distance", [20, 60, 2000])
def test_a_start_where_the_loss_is_flat_to_rounding_is_not_taken_for_a_minimum(distance):
    x = np.array([0, 0, 0, 0, 1, 1])
    y = np.array([1, 2, 0, 3, 0, 0])
    start = make("poisson", x, y).coordinates.point(np.array([np.log(1.5) - distance / 3, -distance]))
    assert found("poisson", x, y, start=start) == Separation((0,), ())
