"""The default solvers of the robust losses finish, and are right, on awkward problems both small and long."""

from dataclasses import dataclass

import numpy as np
import pytest
from awkward import awkward
from problems import coefficients, make, sample, solve
from pytest import approx
from scipy.optimize import linprog

from linfit.numerics import quantiles
from linfit.objectives import quantile_gap, robust_rows
from linfit.objectives.robust_losses import Quantile
from linfit.solvers import Solver, Step

QUANTILES = [0.5, 0.25, 0.9, 0.01, 1 / 3]


def residuals_and_rounding(data, found):
    rounding = 1e-12 * (np.abs(data.design) @ np.abs(found)).max()
    return data.y - data.design @ found, rounding + 1e-11


def room_to_improve(design, residuals, weights, quantile):
    """The most by which any move lowers the loss, by SciPy, with gross residuals drawn in to keep it accurate."""
    drawn_in = residuals.clip(-100, 100)
    bounds = np.outer(weights, [quantile - 1, quantile])
    dual = linprog(-drawn_in, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=bounds)
    return weights @ (drawn_in * (quantile - (drawn_in < 0))) + dual.fun


def fitted(loss, solver, data):
    problem = make(loss, data.x, data.y, data.weights, intercept=data.intercept)
    solution = solve(problem, solver, max_iter=200)
    assert solution.converged
    return coefficients(problem, solution.w)[0 if data.intercept else 1 :]


@pytest.mark.parametrize("seeds", np.arange(150).reshape(5, -1))
def test_small_quantile_fits_reach_the_minimum_of_the_linear_program(seeds):
    for seed in seeds:
        data = awkward(seed)
        quantile = QUANTILES[seed % 5]
        residuals, rounding = residuals_and_rounding(data, fitted(Quantile(quantile), "interior", data))
        room = room_to_improve(data.design, residuals, data.weights, quantile)
        assert room <= (1e-9 + rounding) * data.weights.sum(), seed


@pytest.mark.parametrize("seeds", np.arange(100).reshape(5, -1))
def test_small_huber_fits_solve_the_estimating_equations(seeds):
    for seed in seeds:
        data = awkward(seed)
        residuals, rounding = residuals_and_rounding(data, fitted("huber", "irls", data))
        roots = np.sqrt(data.weights / data.weights.mean())
        edge = 1.345 * np.median(roots * np.abs(residuals)) / 0.6745
        basis = np.linalg.qr(data.design * roots[:, None])[0]
        assert np.abs((roots * residuals).clip(-edge, edge) @ basis).max() <= 1e-9 * edge + 10 * rounding, seed


def test_the_search_for_hubers_scale_ends_where_reweighting_would():
    searched = 0
    for seed in range(200, 220):
        data = awkward(seed)
        problem = make("huber", data.x, data.y, intercept=data.intercept)
        solution = solve(problem, "irls")
        if solution.iterations <= 31 or np.abs(data.y).max() > 1e4:
            continue
        searched += 1
        roots = np.ones(len(data.y))
        for _ in range(500):
            residuals = data.y - data.design @ np.linalg.lstsq(data.design * roots[:, None], data.y * roots)[0]
            scale = max(np.median(np.abs(residuals)) / 0.6745, 1e-10)
            roots = np.sqrt(1.345 * scale / np.maximum(np.abs(residuals), 1.345 * scale))
        assert problem.residual_scale(solution.w) == approx(scale, rel=1e-6, abs=1e-8), seed
    assert searched >= 3


def test_a_gap_is_never_less_than_rounding_allows():
    """One row has a level to itself and a target of 1e15, so the other rows' fit has no digits left."""
    x = np.column_stack([np.arange(9), np.arange(9) == 4])
    y = np.array([0.3, 1.1, 1.8, 3.4, 1e15, 4.7, 6.2, 7.1, 7.6])
    assert solve(make("absolute", x, y), "interior").gap > 1e-4
    assert solve(make("huber", x, y), "irls").gap > 1e-4


@pytest.mark.parametrize(("loss", "solver"), [("huber", "irls"), ("absolute", "interior")])
def test_a_fit_through_every_row_has_a_small_gap_even_if_one_is_an_outlier(loss, solver):
    assert solve(make(loss, [[1, 2], [2, 7], [4, 1]], [1, 2, 1e9]), solver).gap < 1e-6


def test_heavy_rows_of_nearly_dependent_columns_are_fitted_to_rounding():
    data = awkward(3449)
    residuals, _ = residuals_and_rounding(data, fitted(Quantile(1 / 3), "interior", data))
    assert room_to_improve(data.design, residuals, data.weights, 1 / 3) < 1e-9 * data.weights.sum()


def long_table(kind, count=4000):
    random = np.random.default_rng(1)
    x = random.normal(size=(count, 2))
    y = x @ [1, 2] + random.standard_t(2, count)
    weights = np.ones(count)
    if kind == "uneven noise":
        y = np.exp(2 * x[:, 1]) * random.normal(size=count)
    elif kind == "ties":
        x = x.round()
        y = y.round()
    elif kind == "zeros":
        y = np.maximum(y - 1, 0)
    elif kind == "rare level":
        x[:, 1] = np.arange(count) < 3
        y[:3] += 1000
    elif kind == "weights":
        weights = 10 ** random.uniform(-2, 2, count)
    elif kind == "outliers":
        y[:2] = 1e15, -1e9
    order = y.argsort()
    return x[order], y[order], weights[order]


@pytest.mark.parametrize("quantile", [0.5, 0.98])
@pytest.mark.parametrize("kind", ["uneven noise", "ties", "zeros", "rare level", "weights", "outliers"])
@pytest.mark.parametrize("standard_errors", [5, 0.5], ids=["usual band", "too narrow a band"])
def test_folding_rows_changes_nothing(monkeypatch, kind, quantile, standard_errors):
    monkeypatch.setattr(quantile_gap, "LEAST_ROWS", 400)
    monkeypatch.setattr(quantile_gap, "STANDARD_ERRORS", standard_errors)
    x, y, weights = long_table(kind)
    problem = make(Quantile(quantile), x, y, weights, memory=0)
    assert quantile_gap.is_worth_folding(problem.weighted_rows, problem.loss)
    solution = solve(problem, "interior")
    design = np.column_stack([np.ones(len(y)), x])
    residuals = y - design @ coefficients(problem, solution.w)
    assert solution.converged and room_to_improve(design, residuals, weights, quantile) < 1e-10 * weights.sum()


@pytest.mark.parametrize("kind", ["weights", "ties"])
def test_only_a_small_share_of_many_rows_is_held_at_once(monkeypatch, kind):
    heights = []
    optimum = quantile_gap.optimum
    monkeypatch.setattr(
        quantile_gap, "optimum", lambda program, v: heights.append(program.rows.count) or optimum(program, v)
    )
    assert solve(make("absolute", *long_table(kind, 400_000)), "interior").converged
    assert max(heights) < 25_000


@pytest.mark.parametrize(("loss", "solver"), [("huber", "irls"), ("absolute", "interior")])
def test_residuals_that_are_too_many_to_hold_give_the_same_fit(monkeypatch, loss, solver):
    held = solve(make(loss, *sample(loss)), solver)
    monkeypatch.setattr(robust_rows, "MOST_HELD", 10)
    monkeypatch.setattr(quantiles, "MOST_HELD", 10)
    assert solve(make(loss, *sample(loss), memory=0), solver).w.tolist() == held.w.tolist()


@dataclass(frozen=True)
class Stays(Solver):
    """At its start, with a dual point that is not feasible, or with none."""

    accepts = frozenset({"quantile"})
    dual: float | None = None

    def steps(self, problem, start, random):
        yield Step(start, dual=None if self.dual is None else np.full(problem.summary.count, self.dual))


@pytest.mark.parametrize("dual", [None, 0.8, 5.0])
def test_a_gap_bounds_the_true_one_whatever_a_solver_offers(dual):
    x, y, weights = sample("quantile")
    problem = make(Quantile(0.8), x, y, weights)
    best = solve(problem, "interior")
    solution = solve(problem, Stays(dual), start=best.w + 0.01)
    truth = solution.value / best.value - 1
    assert not solution.converged and solution.gap >= truth * (1 - 1e-9)
    assert dual is not None or solution.gap == approx(truth, rel=0.1)


@pytest.mark.parametrize("rule", ["step", "loss"])
def test_the_interior_point_method_meets_other_stop_rules(rule):
    assert solve(make("absolute", *sample("absolute")), "interior", rule=rule).converged


@pytest.mark.parametrize("tails", [1, 30])
def test_huber_on_many_rows_solves_its_equations_in_few_steps(cli, tails):
    random = np.random.default_rng(tails)
    x = random.normal(size=(20_000, 2))
    y = x @ [1, 2] + random.standard_t(tails, len(x))
    np.savetxt("d.csv", np.column_stack([x, y]), delimiter=",", header="a,b,y", comments="")
    found = cli.fit("d.csv -t y --loss huber")
    design = np.column_stack([np.ones(len(x)), x])
    residuals = y - design @ [each["estimate"] for each in found["coefficients"].values()]
    edge = 1.345 * np.median(np.abs(residuals)) / 0.6745
    assert residuals.clip(-edge, edge) @ design / len(x) == approx(0, abs=1e-9)
    assert found["solver"]["iterations"] <= (12 if tails == 1 else 8)
