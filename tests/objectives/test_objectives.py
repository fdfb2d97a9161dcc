"""Penalties, priors, constraints and robust losses: peers' answers, and optimality conditions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from records import column
from scipy import stats
from scipy.optimize import linprog
from sklearn.linear_model import ElasticNet, Lasso, LassoCV, LinearRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FEATURES = ["a", "b", "c"]
LINE = "t.csv -t y -x a,b,c"
TIGHT = {"tol": 1e-13, "max_iter": 10**6}


def some_problem(seed, rows, width):
    random = np.random.default_rng(seed)
    x = (random.normal(size=(rows, width)) + random.normal(size=(rows, 1))) * 10 ** random.uniform(-2, 2, width) + 3
    y = (x / x.std(axis=0))[:, :3] @ [2, -1, 1] + random.normal(size=rows)
    x[:, -1] = 2 * x[:, 0] if seed % 2 and rows < 40 else x[:, -1]
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv("p.csv", index=False)
    return x, y


@pytest.mark.parametrize(("ridge", "lasso"), [(25, 0), (0, 0.3), (25, 0.3)])
@pytest.mark.parametrize("standardize", [True, False])
def test_penalties_match_scikit_learn_with_the_settings_printed(cli, table, ridge, lasso, standardize):
    record = cli.fit(f"{LINE} -w w --ridge {ridge} --lasso {lasso} {'' if standardize else '--no-standardize'}")
    alpha = lasso + ridge / table.w.sum()
    peer = ElasticNet(alpha, l1_ratio=lasso / alpha, **TIGHT) if lasso else Ridge(ridge)
    scaler = StandardScaler(with_std=standardize).fit(table[FEATURES], sample_weight=table.w)
    peer.fit(scaler.transform(table[FEATURES]), table.y, sample_weight=table.w)
    assert column(record)[1:] == approx(peer.coef_ / (scaler.scale_ if standardize else 1), rel=1e-5, abs=0)
    assert f"alpha={peer.alpha:.10g}" in record["penalty"]["scikit_learn"]
    assert np.isnan(column(record, "p_value")).all()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("rows", "width"), [(30, 6), (12, 30)])
@pytest.mark.parametrize("solver", ["cd", "nesterov"])
def test_a_lasso_meets_its_optimality_conditions(cli, seed, rows, width, solver):
    x, y = some_problem(seed, rows, width)
    record = cli.fit(f"p.csv -t y --lasso 0.1 --unpenalized x1 -s {solver}")
    found = column(record)
    residual, slopes = y - found[0] - x @ found[1:], found[1:]
    pull, limit = residual @ (x - x.mean(axis=0)) / x.std(axis=0) / rows, 0.1 * (np.arange(width) != 1)
    assert record["dropped"] == []
    assert residual.mean() == approx(0, abs=1e-5)
    assert pull[slopes != 0] == approx((limit * np.sign(slopes))[slopes != 0], abs=1e-5)
    assert (np.abs(pull) <= limit + 1e-5).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_ridge_with_more_terms_than_rows(cli, seed):
    x, y = some_problem(seed, 12, 30)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    shrunk = np.linalg.solve(z.T @ z + 2 * np.eye(30), z.T)
    record = cli.fit("p.csv -t y --ridge 2")
    assert column(record)[1:] == approx(shrunk @ y / x.std(axis=0))
    assert record["penalty"]["effective_df"] == approx(1 + np.trace(z @ shrunk))


@pytest.mark.parametrize("seed", range(10))
def test_constraints_meet_their_optimality_conditions(cli, seed):
    x, y = some_problem(seed, 40, 4)
    random = np.random.default_rng(seed)
    rows, bounds, senses = (
        random.normal(size=(3, 5)).round(2),
        random.normal(size=3).round(2),
        random.choice(["<=", ">=", "="], 3),
    )
    sides = [
        " ".join(f"{weight:+}*{name}" for weight, name in zip(row, ["Intercept", "x0", "x1", "x2", "x3"], strict=True))
        for row in rows
    ]
    record = cli.fit(
        "p.csv -t y " + " ".join(f"--constraint='{a} {b} {c}'" for a, b, c in zip(sides, senses, bounds, strict=True))
    )
    found, design = column(record), sm.add_constant(x)
    prices, over = np.array([each["multiplier"] for each in record["constraints"]]), rows @ found - bounds
    assert 2 * design.T @ (design @ found - y) == approx(prices @ rows, rel=1e-6, abs=1e-6)
    for sense, price, excess, each in zip(senses, prices, over, record["constraints"], strict=True):
        sign = {"<=": -1, ">=": 1, "=": 0}[sense]
        assert sign * price >= 0
        assert excess == approx(0, abs=1e-8) if each["active"] else (price == 0 and sign * excess > 0)


def test_an_equality_keeps_valid_errors_and_an_inequality_does_not(cli, table):
    reference = sm.OLS(table.y - table.c, sm.add_constant(np.column_stack([table.a - table.c, table.b]))).fit()
    assert column(cli.fit(f"{LINE} --constraint 'a = 1 - c'"), "std_error")[:3] == approx(np.array(reference.bse))
    record = cli.fit(f"{LINE} --nonnegative")
    assert column(record)[1:] == approx(
        LinearRegression(positive=True).fit(table[FEATURES], table.y).coef_, rel=1e-9, abs=0
    )
    assert np.isnan(column(record, "std_error")).all()


def test_lasso_cv_matches_scikit_learn_on_the_same_folds_and_grid(cli):
    x, y = some_problem(0, 90, 8)
    folds = np.arange(90) % 4
    pd.read_csv("p.csv").assign(k=folds).to_csv("p.csv", index=False)
    peer = LassoCV(cv=PredefinedSplit(folds), **TIGHT).fit(x, y)
    record = cli.fit("p.csv -t y --lasso cv --fold-column k --no-standardize")
    path = pd.DataFrame(record["cross_validation"]["path"])
    assert path.penalty.tolist() == approx(peer.alphas_)
    assert path.mse.tolist() == approx(peer.mse_path_.mean(axis=1))
    assert column(record)[1:] == approx(peer.coef_, rel=1e-4)


@pytest.mark.parametrize("name", ["lasso", "ridge"])
def test_each_training_split_is_standardised_alone(cli, table, name):
    record = cli.fit(f"{LINE} --{name} cv --fold-column fold --cv-rule 1se")
    found = record["cross_validation"]
    for point in found["path"][::20]:
        peer = make_pipeline(
            StandardScaler(), Lasso(point["penalty"], **TIGHT) if name == "lasso" else Ridge(point["penalty"])
        )
        errors = -cross_val_score(
            peer, table[FEATURES], table.y, cv=PredefinedSplit(table.fold), scoring="neg_mean_squared_error"
        )
        assert (point["mse"], point["std_error"]) == approx((errors.mean(), stats.sem(errors)))
    within = [
        each["penalty"] for each in found["path"] if each["mse"] <= found["min"]["mse"] + found["min"]["std_error"]
    ]
    assert record["penalty"][name] == max(within) > found["min"]["penalty"]


def test_one_fold_for_each_row_gives_the_leave_one_out_error(cli):
    record = cli.fit("humidity.csv -t H --folds 10 --diagnostics")
    assert record["cross_validation"]["rmse"] == approx(record["diagnostics"]["loo_rmse"])


def test_random_folds_follow_the_seed(cli, table):
    errors = [cli.fit(f"{LINE} --ridge cv --seed {seed}")["cross_validation"]["mse"] for seed in (1, 1, 2)]
    assert errors[0] == errors[1] != errors[2]


def test_the_posterior_its_evidence_and_its_predictions(cli, table):
    record = cli.fit("t.csv -t y -x a,b -w w --bayes --prior-sd 0.5 --noise-sd 3 --no-standardize --save m.json")
    x, w = sm.add_constant(table[["a", "b"]].to_numpy()), table.w.to_numpy()
    covariance = np.linalg.inv((x.T * w) @ x / 9 + np.diag([0, 4, 4]))
    mean = covariance @ (x.T * w) @ table.y / 9
    assert column(record) == approx(mean)
    assert column(record, "upper") == approx(mean + stats.norm.ppf(0.975) * np.sqrt(covariance.diagonal()))
    assert column(cli.fit(f"t.csv -t y -x a,b -w w --no-standardize --ridge {record['bayes']['ridge']}")) == approx(
        mean
    )
    wide = 1e4  # a flat prior is the limit of a wide one, times its density
    marginal = np.diag(9 / w) + x @ np.diag([wide**2, 0.25, 0.25]) @ x.T
    evidence = stats.multivariate_normal.logpdf(
        table.y, cov=stats.Covariance.from_cholesky(np.linalg.cholesky(marginal))
    )
    assert record["bayes"]["log_evidence"] == approx(evidence - stats.norm.logpdf(0, scale=wide), abs=1e-3)
    upper = cli("predict m.json t.csv --interval prediction").csv.upper[0]
    assert upper == approx(x[0] @ mean + stats.norm.ppf(0.975) * np.sqrt(9 / w[0] + x[0] @ covariance @ x[0]))


def test_huber_matches_statsmodels(cli, table):
    reference, record = (
        sm.RLM(table.y, sm.add_constant(table[FEATURES])).fit(tol=1e-12),
        cli.fit(f"{LINE} --loss huber"),
    )
    assert column(record) == approx(np.array(reference.params), rel=1e-3)
    assert column(record, "std_error") == approx(np.array(reference.bse), rel=1e-3)
    assert record["statistics"]["log_likelihood"] is None


def test_quantile_errors_are_the_sandwich_of_two_neighbouring_fits(cli, table):
    x, y, count, z = sm.add_constant(table[FEATURES].to_numpy()), table.y.to_numpy(), len(table), stats.norm.ppf(0.7)

    def solve(q):
        return -linprog(-y, A_eq=x.T, b_eq=np.zeros(4), bounds=(q - 1, q)).eqlin.marginals

    h = (stats.norm.ppf(0.975) ** 2 * 1.5 * stats.norm.pdf(z) ** 2 / (2 * z * z + 1) / count) ** (1 / 3)
    bread = np.linalg.inv((x.T * np.maximum(2 * h / (x @ (solve(0.7 + h) - solve(0.7 - h))), 0)) @ x)
    record, residual = cli.fit(f"{LINE} --loss quantile --quantile 0.7"), y - x @ solve(0.7)
    assert column(record, "std_error") == approx(np.sqrt(0.21 * (bread @ x.T @ x @ bread).diagonal()), rel=1e-4)
    loss = residual @ (0.7 - (residual < 0))
    assert record["statistics"]["loss"] == approx(loss, rel=1e-9)
    assert record["statistics"]["log_likelihood"] == approx(count * np.log(0.21 * count / loss) - count)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--ridge -1", 2, "0 or more"),
        ("--loss quantile --quantile 1", 2, "between 0 and 1"),
        ("--lasso 1 --se hc1", 2, "--bayes"),
        ("--lasso 1 --bayes", 2, "--prior-sd"),
        ("--loss huber --ridge 1", 2, "--loss squared"),
        ("--prior-sd 1", 2, "needs --bayes"),
        ("--lasso 1 --constraint 'a + b <= 1'", 2, "Use --ridge"),
        ("--constraint 'a < 1'", 2, "<="),
        ("--constraint 'a*b <= 1'", 2, "sum of terms"),
        ("--constraint 'aa <= 1'", 1, 'no term "aa"'),
        (
            "--constraint 'a + b >= 3' --constraint 'a <= 1' --constraint 'b <= 1' --constraint 'c <= 1'",
            1,
            '"a + b >= 3", "a <= 1" and "b <= 1" together',
        ),
        ("--folds 500", 1, "240 rows in 500 folds"),
    ],
)
def test_what_makes_no_sense_is_refused(cli, table, options, status, words):
    assert words in cli.error(f"fit {LINE} {options}", status=status)


@pytest.mark.parametrize("loss", ["huber", "absolute", "quantile --quantile 0.8"])
def test_a_robust_fit_does_not_care_how_gross_an_outlier_is(cli, table, loss):
    records = []
    for outlier in (1e3, 1e15):
        table.assign(y=table.y.mask(table.index == 7, outlier)).to_csv("o.csv", index=False)
        records.append(cli.fit(f"o.csv -t y -x a,b --loss {loss}"))
    for key in ("estimate", "std_error"):
        assert column(records[1], key) == approx(column(records[0], key), rel=1e-5)


@pytest.mark.parametrize("name", ["lasso", "ridge"])
def test_cross_validation_survives_a_dominant_row_and_mixed_units(cli, table, name):
    table.assign(a=table.a.mask(table.index == 7, 1e9), c=table.c * 1e4).to_csv("o.csv", index=False)
    line = "o.csv -t y -x a,b,c --fold-column fold --no-standardize"
    last = cli.fit(f"{line} --{name} cv")["cross_validation"]["path"][-1]
    assert last["mse"] == approx(cli.fit(f"{line} --{name} {last['penalty']}")["cross_validation"]["mse"], rel=1e-5)
    assert name == "lasso" or last["penalty"] < 1e-3 * len(table) * table.b.var()


def test_a_fixed_intercept_has_no_test(cli, table):
    row = cli.fit(f"{LINE} --constraint Intercept=1")["coefficients"]["Intercept"]
    assert (row["estimate"], row["std_error"], row["p_value"]) == (approx(1), 0, None)


def test_a_ridge_too_weak_for_dependent_columns_is_warned_of(cli, table):
    assert "too weak" in cli("fit t.csv -f 'y ~ a + I(2 * a)' --ridge 1e-18").err
