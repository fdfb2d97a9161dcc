"""Cross-validation by deviance, against fits to each split's own rows."""

import numpy as np
import pytest
from problems import coefficients, make, sample, solve, summary_of
from pytest import approx
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from linfit.estimation.row_paths import RowPaths
from linfit.objectives.build import loss_named
from linfit.objectives.penalty import Penalty

FOLDS = np.arange(120) % 3


def summaries(x, y, weights):
    return [summary_of(x[fold == FOLDS], y[fold == FOLDS], weights[fold == FOLDS]) for fold in range(3)]


def by_refitting(loss, x, y, weights, offset, penalty, fold):
    held = fold == FOLDS
    varies = np.ptp(x[~held], axis=0) > 0
    problem = make(loss, x[~held][:, varies], y[~held], weights[~held], offset[~held], penalty=penalty)
    found = coefficients(problem, solve(problem).w)
    predictor = found[0] + x[held][:, varies] @ found[1:] + offset[held]
    return np.average(loss_named(loss).at(predictor, y[held]).deviance, weights=weights[held])


def test_a_fixed_ridge_agrees_with_scikit_learn():
    x, y, weights = sample("logistic", count=120)
    problem = make("logistic", x, y, weights, folds=FOLDS, penalty=Penalty(ridge=2, standardize=False), remote=True)
    found = RowPaths(problem, summaries(x, y, weights)).curve([problem.penalty])
    for fold in range(3):
        held = fold == FOLDS
        model = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(x[~held], y[~held], weights[~held])
        expected = 2 * log_loss(y[held], model.predict_proba(x[held]), sample_weight=weights[held])
        assert found.errors[fold, 0] == approx(expected, rel=1e-7)
    assert found.settled


@pytest.mark.parametrize(("loss", "name"), [("logistic", "lasso"), ("poisson", "ridge"), ("probit", "lasso")])
def test_a_path_standardises_each_split_on_its_own_rows(loss, name):
    x, y, weights = sample(loss, count=120)
    x = np.column_stack([x, np.isin(np.arange(120), (0, 3, 6))])  # constant without the first fold
    offset = np.linspace(-0.5, 0.5, 120)
    penalty = Penalty(exempt=np.array([False, False, True, False])).with_strength(name, 1e-8)
    problem = make(loss, x, y, weights, offset, FOLDS, penalty=penalty)
    paths = RowPaths(problem, summaries(x, y, weights))
    penalties = [penalty.with_strength(name, each) for each in paths.grid(name)]
    curve = paths.curve(penalties)
    assert curve.settled
    for step in (1, 40, 99):
        chosen = penalties[step]
        whole = make(loss, x, y, weights, offset, penalty=chosen)
        assert curve.slopes[:, step] == approx(coefficients(whole, solve(whole).w)[1:], rel=1e-4, abs=1e-9)
        for fold in range(3):
            own = Penalty(chosen.ridge, chosen.lasso, exempt=chosen.exempt[: 3 + bool(fold)])
            assert curve.errors[fold, step] == approx(by_refitting(loss, x, y, weights, offset, own, fold), rel=1e-6)
    if name == "lasso":
        assert np.abs(curve.slopes[[0, 1, 3], 0]).max() < 1e-9 < np.abs(curve.slopes[[0, 1, 3], 1]).max()


def test_a_split_that_is_separated_is_reported():
    x, y, weights = sample("logistic", count=120)
    y[:3] = 1, 0, 0
    x = np.column_stack([x, np.arange(120) < 3])
    found = RowPaths(make("logistic", x, y, weights, folds=FOLDS), summaries(x, y, weights)).curve([Penalty()])
    assert np.isnan(found.errors[:, 0]).tolist() == [True, False, False]


@pytest.mark.parametrize("penalty", [Penalty(lasso=1e-8), Penalty(ridge=1e-8), Penalty(ridge=2, lasso=1e-8)], ids=str)
def test_a_path_with_more_terms_than_rows(penalty):
    x, y, weights = sample("logistic", count=120, width=200)
    name = "lasso" if penalty.lasso else "ridge"
    paths = RowPaths(make("logistic", x, y, weights, folds=FOLDS, penalty=penalty), summaries(x, y, weights))
    penalties = [penalty.with_strength(name, each) for each in paths.grid(name)[:70:3]]
    curve = paths.curve(penalties)
    assert curve.settled
    for step in (3, curve.errors.shape[1] - 1):
        expected = by_refitting("logistic", x, y, weights, np.zeros(120), penalties[step], 1)
        assert curve.errors[1, step] == approx(expected, rel=1e-6)
