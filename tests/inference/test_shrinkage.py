"""What is said of penalised and bounded fits."""

import ast

import numpy as np
import pytest
from problems import make, solve
from pytest import approx
from scipy import stats
from scipy.special import expit
from sklearn import linear_model

from linfit.inference import shrinkage
from linfit.objectives.penalty import Penalty


@pytest.mark.parametrize(("loss", "lasso"), [("logistic", 0), ("logistic", 0.05), ("poisson", 0)])
def test_a_penalised_likelihood(loss, lasso):
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 3))
    mean_of = expit if loss == "logistic" else np.exp
    y = random.binomial(1, expit(x[:, 0])) if loss == "logistic" else random.poisson(np.exp(x[:, 0]))
    problem = make(loss, x, y, penalty=Penalty(4, lasso, standardize=False))
    w = solve(problem).w
    found = shrinkage.describe(problem, w)
    level, *slopes = problem.coordinates.centred(w)
    mean = mean_of(level + (x - x.mean(axis=0)) @ slopes)

    family = stats.bernoulli(mean) if loss == "logistic" else stats.poisson(mean)
    penalty = 4 * np.dot(slopes, slopes) / 160 + lasso * np.abs(slopes).sum()
    assert found.objective == approx(penalty - family.logpmf(y).mean())
    design = np.column_stack([np.ones(80), x[:, np.flatnonzero(slopes)]])
    information = (design.T * family.var()) @ design
    ridge = 4 * np.diag(np.arange(len(information)) > 0)
    assert found.effective_df == approx(np.trace(np.linalg.solve(information + ridge, information)))

    call = ast.parse(found.scikit_learn, mode="eval").body
    arguments = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
    peer = getattr(linear_model, call.func.id)(**arguments, tol=1e-10, max_iter=10**5)
    if lasso and peer.get_params().get("penalty") == "l2":  # older versions ignore l1_ratio without this
        peer.set_params(penalty="elasticnet")
    assert peer.fit(x, y).coef_.ravel() == approx(slopes, abs=1e-5)


@pytest.mark.parametrize("penalty", ["", "--ridge 5 --lasso 0.1"])
@pytest.mark.parametrize(("side", "bound"), [("2*a <=", 1), ("-a <=", -1), ("a =", 0.2), ("a >=", 0.1)])
def test_a_bounds_multiplier_is_the_price_of_moving_it(cli, table, side, bound, penalty):
    def fit(value):
        record = cli.fit(f"t.csv -t y -x a,b {penalty} --constraint='{side} {value}'")
        total = 2 * len(table) * record["penalty"]["objective"] if penalty else record["statistics"]["sse"]
        return total, record["constraints"][0]

    rise = (fit(bound + 1e-3)[0] - fit(bound - 1e-3)[0]) / 2e-3
    effect = fit(bound)[1]
    assert effect["multiplier"] == approx(rise, rel=1e-6, abs=1e-6)
    assert effect["active"] == (abs(rise) > 1e-6)
