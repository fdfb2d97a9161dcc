"""Likelihood problems, against statsmodels, scikit-learn and extended precision."""

import math
from decimal import Decimal

import numpy as np
import pytest
import statsmodels.api as sm
from problems import coefficients, make, sample, solve
from pytest import approx
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from linfit.objectives.build import loss_named
from linfit.objectives.constraints import Constraint
from linfit.objectives.penalty import Penalty

FAMILIES = {
    "logistic": sm.families.Binomial(),
    "probit": sm.families.Binomial(sm.families.links.Probit()),
    "poisson": sm.families.Poisson(),
}
LOSSES = list(FAMILIES)


def glm(loss, columns, y, weights, offset=None):
    return sm.GLM(y, columns, FAMILIES[loss], offset=offset, var_weights=weights).fit(
        tol=1e-13, tol_criterion="params", maxiter=40
    )


def standard_errors(problem, w):
    bread = problem.bread_at(w)
    bread[0] -= problem.coordinates.centre @ bread[1:]
    return np.linalg.norm(bread, axis=1)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "how", [{}, {"remote": True}, {"memory": 0}, {"textbook": True}, {"intercept": False}], ids=str
)
def test_every_figure_agrees_with_statsmodels(loss, how):
    x, y, weights = sample(loss)
    offset = np.random.default_rng(1).normal(0.5, 1, len(y))
    problem = make(loss, x, y, weights, offset, **how)
    solution = solve(problem)
    w = solution.w
    first = 1 - problem.intercept
    expected = glm(loss, sm.add_constant(x)[:, first:], y, weights, offset)
    assert solution.converged
    assert coefficients(problem, w)[first:] == approx(expected.params, rel=1e-10)
    assert standard_errors(problem, w)[first:] == approx(expected.bse, rel=1e-7)
    assert problem.deviance(w) == approx(expected.deviance, rel=1e-12)
    assert problem.log_likelihood(w) == approx(expected.llf, rel=1e-12)
    assert problem.pearson_chi_squared(w) == approx(expected.pearson_chi2, rel=1e-9)
    assert problem.sse(w) == approx(weights @ (y - expected.mu) ** 2, rel=1e-9)
    null = glm(loss, np.ones(len(y)), y, weights, offset).mu if problem.intercept else FAMILIES[loss].fitted(offset)
    assert problem.null_deviance == approx(FAMILIES[loss].deviance(y, null, weights), rel=1e-12)


def test_shares_with_trials_are_binomial_counts():
    x, _, _ = sample("logistic", count=30)
    random = np.random.default_rng(2)
    trials = random.integers(1, 12, 30).astype(float)
    events = random.binomial(trials.astype(int), 0.4)
    problem = make("logistic", x, events / trials, trials)
    w = solve(problem).w
    expected = sm.GLM(np.column_stack([events, trials - events]), sm.add_constant(x), sm.families.Binomial()).fit()
    assert coefficients(problem, w) == approx(expected.params, rel=1e-8)
    assert (problem.deviance(w), problem.log_likelihood(w)) == approx((expected.deviance, expected.llf), rel=1e-12)


@pytest.mark.parametrize("loss", LOSSES)
def test_nearly_dependent_columns_keep_their_digits(loss):
    """The columns are an exact change of well-conditioned ones, whose fit gives the answer."""
    x, y, _ = sample(loss, width=2)
    x = np.round(x / x.std(axis=0) * 1024) / 1024
    expected = glm(loss, sm.add_constant(x), y, None)
    problem = make(loss, np.column_stack([x[:, 0], x[:, 0] + x[:, 1] / 2**20]), y)
    solution = solve(problem)
    assert solution.converged
    assert coefficients(problem, solution.w)[2] == approx(expected.params[2] * 2**20, rel=1e-8)
    assert standard_errors(problem, solution.w)[2] == approx(expected.bse[2] * 2**20, rel=1e-7)


@pytest.mark.parametrize(("count", "width"), [(200, 3), (20, 50)])
def test_a_ridge_is_scikit_learns_inverse_c(count, width):
    x, y, weights = sample("logistic", count=count, width=width)
    problem = make("logistic", x, y, weights, penalty=Penalty(ridge=4, standardize=False))
    expected = LogisticRegression(C=0.25, solver="newton-cholesky", tol=1e-13).fit(x, y, weights)
    assert coefficients(problem, solve(problem).w) == approx([*expected.intercept_, *expected.coef_[0]], rel=1e-7)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("width", [5, 60])
def test_a_lasso_meets_its_optimality_conditions(loss, width):
    x, y, weights = sample(loss, count=40, width=width)
    x = np.column_stack([x, x[:, 0]])
    problem = make(loss, x, y, weights, penalty=Penalty(lasso=0.04), singular=True)
    solution = solve(problem)
    found = coefficients(problem, solution.w)
    deviations = np.sqrt(np.cov(x.T, aweights=weights, ddof=0).diagonal())
    pulls = sm.GLM(y, sm.add_constant(x), FAMILIES[loss], var_weights=weights).score_factor(found, 1) / weights.sum()
    active = found[1:] != 0
    assert solution.converged and 0 < active.sum() <= width
    assert pulls.sum() == approx(0, abs=1e-11)
    assert (pulls @ x / deviations)[active] == approx(0.04 * np.sign(found[1:][active]), rel=1e-8)
    assert np.abs(pulls @ x / deviations).max() <= 0.04 * (1 + 1e-8)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("penalty", [Penalty(), Penalty(lasso=0.03), Penalty(ridge=9)], ids=["none", "lasso", "ridge"])
@pytest.mark.parametrize("own_hessian", [False, True])
def test_the_gap_is_an_upper_bound_and_a_close_one(loss, penalty, own_hessian):
    data = sample(loss, count=60)
    solved = make(loss, *data, penalty=penalty)
    best = solve(solved).w
    least = solved.value(best)
    for distance in (1, 0.1, 1e-2, 1e-3, 1e-5):
        w = best + distance * np.random.default_rng(3).normal(size=4)
        problem = make(loss, *data, penalty=penalty)
        if own_hessian:
            problem.expansion(w)
        else:
            problem.prepare_referee()
        gap = problem.certify(w).gap
        true = solved.value(w) / least - 1
        assert true <= gap + 1e-15 * (1 + gap)
        assert gap <= 1.1 * true or distance * problem.loss.steepness > 1e-3


@pytest.mark.parametrize(
    ("loss", "y", "trials"), [("poisson", [3, 7], 1), ("poisson", [3e12, 1], 1), ("logistic", [0.2, 0.999], 1000)]
)
def test_an_exact_fit_converges(loss, y, trials):
    problem = make(loss, [0, 1], y, np.full(2, float(trials)))
    solution = solve(problem)
    links = loss_named(loss).link.predictor(np.array(y, float))
    assert solution.converged
    assert coefficients(problem, solution.w) == approx([links[0], links[1] - links[0]], rel=1e-9)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_rare_level_among_rare_events_is_not_overshot(loss):
    y = np.zeros(4000)
    y[[0, 1, 10, 11]] = 1
    problem = make(loss, np.arange(4000) < 4, y)
    solution = solve(problem)
    links = loss_named(loss).link.predictor(np.array([2 / 3996, 0.5]))
    assert solution.converged and solution.iterations < 15
    assert coefficients(problem, solution.w) == approx([links[0], links[1] - links[0]], rel=1e-10)


def test_many_rows_start_from_a_sample_and_end_at_the_same_fit(monkeypatch):
    monkeypatch.setattr("linfit.objectives.likelihood.LEAST_SAMPLE", 500)
    monkeypatch.setattr("linfit.objectives.row_store.SEGMENT_BYTES", 100_000)
    data = sample("logistic", count=20_000)
    local = solve(make("logistic", *data))
    remote = solve(make("logistic", *data, remote=True))
    assert local.w == approx(remote.w, abs=1e-11)
    assert local.iterations <= remote.iterations and local.trace.points[1].gap != remote.trace.points[1].gap


@pytest.mark.parametrize("solver", ["cd", "nesterov", "saga"])
def test_an_elastic_net_with_more_terms_than_rows(solver):
    problem = make("logistic", *sample("logistic", count=12, width=20), penalty=Penalty(ridge=3, lasso=0.05))
    solution = solve(problem, solver)
    assert solution.converged
    assert np.abs(problem.subgradient(solution.w)).max() < 1e-5


@pytest.mark.parametrize("count", [0, 3, 199, 200, 5000])
def test_the_saturated_likelihood_is_that_of_exact_arithmetic(count):
    poisson = Decimal(count**count).ln() - count - Decimal(math.factorial(count)).ln()
    binomial = (math.comb(4 * count, count) * Decimal(3) ** (3 * count) / Decimal(4) ** (4 * count)).ln()
    for loss, y, weight, exact in (("poisson", count, 1, poisson), ("logistic", 0.25, 4 * count, binomial)):
        found = loss_named(loss).family.saturated_log_likelihoods(np.array([y], float), np.array([weight], float))[0]
        assert found == approx(float(exact), rel=2e-13)


def test_a_point_outside_its_bounds_is_never_certified():
    data = sample("logistic")
    problem = make("logistic", *data, constraints=[Constraint("", np.eye(4)[2], ">=", 0.0)])
    problem.prepare_referee()
    assert problem.certify(solve(make("logistic", *data)).w).gap == math.inf


def test_a_far_start_is_damped():
    problem = make("poisson", *sample("poisson"))
    assert solve(problem, start=np.full(4, -6.0)).w == approx(solve(problem).w, abs=1e-10)


@pytest.mark.parametrize(("loss", "invalid"), [("logistic", [1, 0, 0, 0, 1]), ("poisson", [1, 0, 0, 0, 0])])
def test_invalid_targets(loss, invalid):
    assert loss_named(loss).family.invalid(np.array([-0.1, 0, 0.5, 1, 2])).tolist() == invalid


def test_a_probit_row_keeps_its_digits_far_out_and_when_compiled():
    loss = loss_named("probit")
    predictor = np.linspace(-60, 60, 49)
    mills = np.exp(norm.logpdf(predictor) - norm.logcdf(predictor))
    losses = loss.at(predictor, np.ones(49))
    assert losses.deviance == approx(-2 * norm.logcdf(predictor), rel=1e-12, abs=1e-300)
    assert losses.derivative == approx(-mills, rel=1e-11, abs=1e-300)
    assert losses.curvature == approx(mills * (mills + predictor), rel=1e-8, abs=1e-300)
    assert [loss.scalar_derivative(each, 1.0, 0.0) for each in predictor] == approx(-mills, rel=1e-10, abs=1e-300)
