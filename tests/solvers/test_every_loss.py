"""The contract: untuned, every solver reaches the optimum of every objective that it accepts."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from problems import coefficients, make, sample, solve
from pytest import approx
from scipy.optimize import linprog, minimize
from scipy.special import log_ndtr

from linfit.objectives.build import loss_named
from linfit.objectives.constraints import Constraint
from linfit.objectives.penalty import Penalty
from linfit.solvers import ALL_LOSSES, SMOOTH_LOSSES, Solver, Step
from linfit.solvers import _registry as registry

OWN = [name for name, kind in registry.built_in().items() if kind.stepped]
SOLVERS = [*OWN, *(f"{name}:batch_size=8" for name in ("momentum", "nesterov", "adagrad", "adam"))]
PENALISED = [(loss, extra) for loss in ("squared", "logistic", "poisson") for extra in ("ridge", "lasso", "bounds")]
OBJECTIVES = [(loss, None) for loss in sorted(ALL_LOSSES)] + PENALISED
PAIRINGS = [
    (solver, loss, extra)
    for solver in SOLVERS
    for loss, extra in OBJECTIVES
    if {loss, extra or loss} <= registry.build(solver, {})[1].takes
]
ROW_LOSSES = {
    "squared": lambda predictor, y: (y - predictor) ** 2 / 2,
    "logistic": lambda predictor, y: np.logaddexp(0, predictor) - y * predictor,
    "probit": lambda predictor, y: -log_ndtr((2 * y - 1) * predictor),
    "gamma": lambda predictor, y: y * np.exp(-predictor) + predictor - np.log(y) - 1,
    "negbin": lambda predictor, y: (
        (y + 1) * (np.logaddexp(0, predictor) - np.log1p(y)) - y * (predictor - np.log(np.maximum(y, 1)))
    ),
    "poisson": lambda predictor, y: np.exp(predictor) - y - y * (predictor - np.log(np.maximum(y, 1))),
}


def problem_of(loss, extra=None, **more):
    options = {
        None: {},
        "ridge": {"penalty": Penalty(ridge=30)},
        "lasso": {"penalty": Penalty(lasso=0.04)},
        "bounds": {"constraints": [Constraint("", np.eye(4)[j], ">=", 0.0) for j in (1, 2, 3)]},
    }[extra]
    return make(loss_named(loss, 0.8 if loss == "quantile" else None), *sample(loss), **options, **more)


@cache
def standardised(loss):
    x, y, weights = sample(loss)
    mean = np.average(x, 0, weights)
    spread = np.sqrt(np.average((x - mean) ** 2, 0, weights))
    return np.column_stack([np.ones(len(y)), (x - mean) / spread]), y, weights, mean, spread


def objective(loss, extra, v):
    z, y, weights, _, _ = standardised(loss)
    total = weights @ ROW_LOSSES[loss](z @ v, y) + (15 * v[1:] @ v[1:] if extra == "ridge" else 0)
    return total / weights.sum() + (0.04 * np.abs(v[1:]).sum() if extra == "lasso" else 0)


@cache
def least(loss, extra):
    """By SciPy, with each coefficient split into its positive and negative parts, which makes a lasso smooth."""

    def split(parts):
        lasso = 0.04 * (parts[1:4].sum() + parts[5:].sum()) if extra == "lasso" else 0
        return objective(loss, None if extra == "lasso" else extra, parts[:4] - parts[4:]) + lasso

    bounds = [(0, None)] * 5 + [(0, 0 if extra == "bounds" else None)] * 3
    return minimize(split, np.full(8, 0.1), method="SLSQP", bounds=bounds, tol=1e-15).fun


def excess(loss, extra, found):
    z, y, weights, mean, spread = standardised(loss)
    v = np.append(found[0] + mean @ found[1:], found[1:] * spread)
    if loss in ("absolute", "quantile"):
        q = 0.8 if loss == "quantile" else 0.5
        residual = y - z @ v
        dual = linprog(-y, A_eq=z.T, b_eq=np.zeros(4), bounds=np.column_stack([(q - 1) * weights, q * weights]))
        return weights @ (residual * (q - (residual < 0))) / -dual.fun - 1
    if loss == "huber":
        edge = 1.345 * np.median(np.sqrt(weights) * np.abs(y - z @ v)) / 0.6745

        def huber(u):
            residual = np.sqrt(weights) * (y - z @ u)
            return residual.clip(-edge, edge) @ (residual - residual.clip(-edge, edge) / 2)

        return huber(v) / minimize(huber, v, tol=1e-12).fun - 1
    assert extra != "bounds" or found[1:].min() >= 0
    return objective(loss, extra, v) / least(loss, extra) - 1


@pytest.mark.parametrize(("solver", "loss", "extra"), PAIRINGS)
def test_every_solver_reaches_the_optimum_untuned(solver, loss, extra):
    problem = problem_of(loss, extra)
    solution = solve(problem, solver)
    limit = min(1.01 * solution.gap, 1.1 * max(solution.tolerance, 1e-6))
    assert solution.converged
    assert -1e-9 < excess(loss, extra, coefficients(problem, solution.w)) <= limit + 1e-11


@pytest.mark.parametrize("loss", sorted(SMOOTH_LOSSES))
@pytest.mark.parametrize("solver", ["gd:schedule=line-search", "gd:schedule=decay"])
def test_schedules_work_on_every_smooth_loss(solver, loss):
    problem = problem_of(loss)
    solution = solve(problem, solver, tol=1e-8)
    assert solution.converged and excess(loss, None, coefficients(problem, solution.w)) <= 1e-8


@pytest.mark.parametrize("solver", ["gd", "momentum", "nesterov", "adam", "lbfgs", "cd", "saga"])
def test_curvature_that_grows_a_hundredfold_is_followed(solver):
    """The few rows with large x hold nearly all of the counts, which the curvature at the start does not show."""
    random = np.random.default_rng(5)
    x = random.exponential(size=150)
    problem = make("poisson", x, random.poisson(np.exp(1.5 * x)))
    solution = solve(problem, solver, tol=1e-7)
    assert solution.converged and solution.w == approx(solve(problem).w, abs=2e-3)


@pytest.mark.parametrize("solver", sorted({solver for solver, loss, _ in PAIRINGS if loss == "poisson"}))
def test_a_start_where_the_loss_overflows_ends_the_run_at_once(solver):
    solution = solve(problem_of("poisson"), solver, start=np.array([900.0, 0, 0, 0]))
    assert (solution.status, solution.reason) == ("stalled", "the loss overflows at its starting point")


@dataclass(frozen=True)
class PlugInSaga(Solver):
    """The manual's example, which uses only the documented interface."""

    accepts = SMOOTH_LOSSES | {"ridge", "lasso"}
    stochastic = True

    def steps(self, problem, start, random):
        w = start
        memory = np.zeros(problem.summary.count)
        mean = np.zeros(problem.size)
        rate = 1 / (3 * (problem.row_curvature_at(w) + problem.ridge.max()))
        while True:
            for batch in problem.batches(w, 4, random):
                derivatives = batch.derivatives(w)
                change = (derivatives - memory[batch.index]) @ batch.x
                w = problem.proximal(w - rate * (change / len(batch.x) + mean + problem.ridge * w), rate)
                mean += change / len(memory)
                memory[batch.index] = derivatives
            yield Step(w, rate)


@pytest.mark.parametrize(("loss", "extra"), [("squared", "lasso"), ("logistic", "ridge")])
def test_saga_needs_only_the_documented_rows(loss, extra):
    problem = problem_of(loss, extra)
    solution = solve(problem, PlugInSaga(), tol=1e-9)
    assert excess(loss, extra, coefficients(problem, solution.w)) <= 1e-9
    assert solution.passes == solution.iterations + 1


@pytest.mark.parametrize("loss", sorted(ALL_LOSSES))
def test_the_rows_gradients_average_to_the_gradient_of_the_loss_in_hand(loss):
    problem = problem_of(loss)
    w = np.array([0.1, 0.2, -0.3, 0.05])
    batches = list(problem.batches(w, 64, np.random.default_rng(0)))
    assert sorted(np.concatenate([batch.index for batch in batches])) == list(range(200))
    assert sum(batch.derivatives(w) @ batch.x for batch in batches) / 200 == approx(problem.gradient(w))
    if loss != "huber":  # whose scale moves with w
        slopes = [(problem.value(w + move) - problem.value(w - move)) / 2e-7 for move in 1e-7 * np.eye(4)]
        assert problem.gradient(w) == approx(slopes, abs=1e-6)
