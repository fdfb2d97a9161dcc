"""The estimators work where scikit-learn's own do, and agree with them."""

import copy
import runpy
import sys

import numpy as np
import pytest
from pytest import approx
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import linfit

NUMBERS = ["a", "b", "c"]


@pytest.mark.parametrize("as_array", [False, True])
def test_weighted_least_squares(table, as_array):
    features = table[NUMBERS].to_numpy() if as_array else table[NUMBERS]
    ours, theirs = (each.fit(features, table.y, table.w) for each in (linfit.Regressor(), LinearRegression(tol=1e-14)))
    assert is_regressor(ours)
    assert [ours.intercept_, *ours.coef_] == approx([theirs.intercept_, *theirs.coef_])
    assert copy.deepcopy(ours).predict(features) == approx(theirs.predict(features))
    assert ours.score(features, table.y, table.w) == approx(theirs.score(features, table.y, table.w))
    assert hasattr(ours, "feature_names_in_") != as_array
    assert as_array or list(features) == NUMBERS


def test_a_search_over_a_pipeline(table):
    def search(estimator, name):
        pipeline = make_pipeline(StandardScaler(), estimator)
        grid = {f"{pipeline.steps[-1][0]}__{name}": np.array([0.01, 0.3, 3])}
        return GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(table[NUMBERS], table.y)

    ours, theirs = search(linfit.Regressor(), "lasso"), search(Lasso(tol=1e-12), "alpha")
    assert ours.cv_results_["mean_test_score"] == approx(theirs.cv_results_["mean_test_score"])
    assert ours.predict(table[NUMBERS]) == approx(theirs.predict(table[NUMBERS]))


def test_sparse_features_and_a_clone(table):
    ours = clone(make_pipeline(OneHotEncoder(), linfit.Regressor(ridge=2, no_standardize=True)))
    theirs = make_pipeline(OneHotEncoder(sparse_output=False), Ridge(2))
    scores = [cross_val_score(each, table[["g", "h"]], table.y, cv=3) for each in (ours, theirs)]
    assert scores[0] == approx(scores[1])


def test_a_formula_on_a_frame_that_has_its_own_y(table):
    shuffled = table.sample(frac=1, random_state=0)
    estimator = linfit.Regressor(formula="y * h").fit(shuffled, shuffled.a.reset_index(drop=True))
    expected = linfit.fit(table, formula="a ~ y * h")
    assert estimator.model_.coefficients == approx(expected.coefficients)
    assert estimator.predict(table[["h", "y"]]) == approx(expected.predict(table).prediction.to_numpy())


@pytest.mark.filterwarnings("ignore::linfit.LinfitWarning")
def test_a_dependent_column_keeps_its_place(table):
    features = np.column_stack([table.a, 2 * table.a, table.c])
    estimator = linfit.Regressor().fit(features, table.y)
    assert estimator.intercept_ + features @ estimator.coef_ == approx(estimator.predict(features))


@pytest.mark.parametrize("scoring", [None, "roc_auc", "neg_log_loss"])
def test_a_classifier(table, scoring):
    ours = linfit.Classifier(ridge=0.5, no_standardize=True)
    theirs = LogisticRegression(C=2, solver="newton-cholesky", tol=1e-12)
    scores = [
        cross_val_score(make_pipeline(StandardScaler(), each), table[["a", "y"]], table.h, scoring=scoring, cv=3)
        for each in (ours, theirs)
    ]
    assert is_classifier(ours)
    assert scores[0] == approx(scores[1])


def test_misuse_is_refused(table):
    features = table[NUMBERS].to_numpy()
    fitted = linfit.Regressor().fit(features, table.y)
    for words, call in {
        "not fitted": lambda: linfit.Regressor().predict(features),
        'Did you mean "lasso"': lambda: fitted.set_params(laso=1),
        "right side": lambda: linfit.Regressor(formula="y ~ a").fit(table, table.y),
        "has 2 features": lambda: fitted.predict(features[:, :2]),
        "two classes": lambda: linfit.Classifier().fit(features, table.g),
        "reshape": lambda: fitted.predict(features[:, 0]),
        "one value for each": lambda: linfit.Regressor().fit(features, table.y[1:]),
        "missing": lambda: fitted.predict(features * [1, np.nan, 1]),
    }.items():
        with pytest.raises(linfit.LinfitError, match=words):
            call()


def test_scikit_learn_is_not_needed(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("sklearn")]:
        monkeypatch.setitem(sys.modules, name, None)
    regressor = runpy.run_path(sys.modules[linfit.Regressor.__module__].__file__)["Regressor"]
    assert regressor().fit([[1], [2], [4]], [1, 4, 7]).predict([[7 / 3]]) == approx([4])


def test_a_classifiers_estimates_have_the_shapes_of_scikit_learns(table):
    features = table[["a", "w"]]
    ours = linfit.Classifier().fit(features, table.h)
    theirs = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(features, table.h)
    assert ours.coef_ == approx(theirs.coef_)
    assert ours.intercept_ == approx(theirs.intercept_)


def test_a_fold_that_lacks_a_rare_column_is_still_scored(table):
    features = table[["a"]].assign(rare=(table.index == 0) * 1.0)
    with pytest.warns(linfit.LinfitWarning) as caught:
        found = linfit.Regressor().fit(features[1:], table.y[1:]).predict(features)
    assert any("1 row cannot be estimated" in str(each.message) for each in caught)
    assert found == approx(np.polyval(np.polyfit(table.a[1:], table.y[1:], 1), table.a))
