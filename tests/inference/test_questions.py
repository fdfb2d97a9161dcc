"""Wald tests, marginal means and serially correlated errors, against statsmodels and SciPy."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from records import column
from scipy import stats


@pytest.mark.parametrize("se", ["classical", "hc3"])
def test_joint_tests_and_sums(cli, table, se):
    line = (
        "t.csv -f 'y ~ g + a + I(a^2) + b' --test 'g[south] = 0, g[west]' --test '2*(a + I(a^2)) - 1 = b/100' --se "
        + se
    )
    joint, single = cli.fit(line)["tests"]
    reference = smf.ols("y ~ g + a + I(a**2) + b", table).fit(
        cov_type="HC3" if se == "hc3" else "nonrobust", use_t=True
    )
    test = reference.f_test(np.eye(6)[1:3])
    assert [joint["df"], joint["f"], joint["p_value"], joint["estimate"]] == approx([2, test.fvalue, test.pvalue, None])
    test = reference.t_test(([0, 0, 0, 2, 2, -0.01], [1]))
    expected = [test.effect[0] - 1, test.sd[0, 0], float(test.pvalue), test.conf_int()[0, 1] - 1]
    assert [single[key] for key in ("estimate", "std_error", "p_value", "upper")] == approx(expected)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--test 'aa = 0'", 1, 'no term "aa". Did you mean "a"?'),
        ("--test 'a > 0'", 2, "takes equations"),
        ("--test 'a = 0, 2*a = 1'", 2, "repeats or contradicts"),
        ("--test a --lasso 1", 2, "--test does not go with --lasso"),
        ("--means a", 1, 'no factor "a"'),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(cli, table, flags, status, words):
    assert words in cli.error(f"fit t.csv -t y -x a,g {flags}", status=status)


def test_means_of_one_factor_are_tukeys(cli, table):
    found = cli.fit("t.csv -t y -x g --means g")["means"]["g"]
    reference = stats.tukey_hsd(*(rows.y for _, rows in table.groupby("g")))
    assert [row["estimate"] for row in found["levels"].values()] == approx(table.groupby("g").y.mean().tolist())
    assert list(found["pairs"]) == ["north - south", "north - west", "south - west"]
    assert [row["p_value"] for row in found["pairs"].values()] == approx(
        reference.pvalue[np.triu_indices(3, 1)], rel=1e-5
    )


def test_means_average_over_the_reference_grid(cli, table, chunked):
    chunked(2000)
    table["odd"] = table.fold % 2
    table.to_csv("t.csv", index=False)
    found = cli.fit("t.csv -f 'y ~ g * h + log(a) * odd + poly(c, 2)' --means g")["means"]["g"]["levels"]
    table["c"] /= 1000
    reference = smf.ols("y ~ g * h + np.log(a) * odd + c + I(c**2)", table).fit()
    for level, row in found.items():
        grid = pd.DataFrame(itertools.product([level], ["no", "yes"], [0, 1]), columns=["g", "h", "odd"])
        weights = reference.get_prediction(grid.assign(a=table.a.mean(), c=table.c.mean()))
        assert row["estimate"] == approx(weights.predicted_mean.mean())


def test_a_mean_over_an_empty_cell_is_refused(cli, table):
    message = cli.error("fit t.csv -f 'y ~ g * h' --means g --where 'g != \"north\" or h == \"yes\"'")
    assert 'not estimable for "north"' in message


def test_the_anova_table_has_mean_squares_and_the_residual_row(cli, table):
    reference = sm.stats.anova_lm(smf.ols("y ~ g + a", table).fit(), typ=2)
    assert cli.fit("t.csv -t y -x g,a --anova")["anova"]["g"]["mean_sq"] == approx(reference.sum_sq["g"] / 2)
    last = next(line for line in cli("fit t.csv -t y -x g,a --anova").out.splitlines() if line.startswith("Residuals"))
    squares = reference.sum_sq["Residual"]
    assert list(map(float, last.split()[1:])) == approx([236, squares, squares / 236], rel=1e-5)


@pytest.mark.parametrize("lags", [0, 3, 40, None])
def test_newey_west_errors_do_not_depend_on_chunks(cli, table, chunked, lags):
    chunked(1500)
    record = cli.fit(f"t.csv -t y -x a,b -w w --se hac {'' if lags is None else f'--lags {lags}'}")
    settings = {"maxlags": 4 if lags is None else lags, "use_correction": True}
    reference = smf.wls("y ~ a + b", table, weights=table.w).fit(cov_type="HAC", cov_kwds=settings)
    assert column(record, "std_error") == approx(np.array(reference.bse))
    assert record["model"]["lags"] == settings["maxlags"]
