"""scikit-learn's own checks of an estimator."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from sklearn.utils.estimator_checks import parametrize_with_checks

import linfit


def inapplicable(estimator):
    return {"check_do_not_raise_errors_in_init_or_set_params": "it passes options=, and unknown keywords are refused"}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [linfit.Regressor(), linfit.Classifier()], expected_failed_checks=inapplicable, xfail_strict=True
)
def test_estimator(estimator, check):
    check(estimator)


def test_separated_classes_get_a_boundary_and_a_warning_unless_a_penalty_was_chosen():
    x, y = np.arange(6.0)[:, None], list("aaabbb")
    with pytest.warns(linfit.LinfitWarning, match="separated"):
        assert linfit.Classifier().fit(x, y).predict(x).tolist() == y
    with pytest.raises(linfit.DataError, match="separation"):
        linfit.Classifier(ridge=0).fit(x, y)


@pytest.mark.parametrize("kind", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_tables_go_by_name(table, kind):
    x = table[["a", "g", "c"]]
    expected = linfit.Regressor().fit(x, table.y).predict(x)
    assert linfit.Regressor().fit(kind(x), table.y).predict(kind(x[["c", "a", "g"]])) == approx(expected)
    model = linfit.fit(kind(table), formula="y ~ a + g + c")
    assert model.predict(kind(x[["g", "c", "a"]])).prediction.tolist() == approx(expected)
    assert model.metrics(kind(table))["rows"] == 240
