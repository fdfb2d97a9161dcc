"""Absorbed effects under a likelihood, against the fit with every indicator and a linear program for separation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from records import by_term, column
from scipy.optimize import linprog


def sparse_counts(seed, count=90):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame({"x": random.normal(size=count), "d": 1.0 * (random.random(count) < 0.06)})
    rows["a"], rows["b"] = random.integers(18, size=count), random.integers(7, size=count)
    rows["y"] = random.poisson(np.exp(0.5 * rows.x - 1.5 * rows.d + random.normal(size=18)[rows.a] - 0.4))
    return rows


def indicators(rows, terms=("x", "d")):
    return np.hstack([rows[list(terms)], pd.get_dummies(rows[["a", "b"]].astype(str)).to_numpy(float)])


def separated(rows):
    """The zeros that some direction can lower, while it raises none and moves no other row."""
    x, zero = indicators(rows), (rows.y == 0).to_numpy()
    count, width = zero.sum(), x.shape[1]
    found = linprog(
        np.append(np.zeros(width), -np.ones(count)),
        np.hstack([x[zero], np.eye(count)]),
        np.zeros(count),
        np.hstack([x[~zero], np.zeros((len(x) - count, count))]),
        np.zeros(len(x) - count),
        [(None, None)] * width + [(0, 1)] * count,
    )
    return rows.index[zero][found.x[width:] > 0.5]


@pytest.mark.parametrize("seed", range(25))
def test_separated_rows_are_left_out_and_the_rest_fit_as_with_indicators(cli, seed):
    rows = sparse_counts(seed)
    rows.to_csv("d.csv", index=False)
    record = cli.fit(f"d.csv -f 'y ~ x + d | a + b' --loss poisson --save m.json {'--memory 1KB' * (seed % 2)}")
    gone = separated(rows)
    kept = rows.drop(gone)
    expected = sm.GLM(kept.y, indicators(kept), sm.families.Poisson()).fit(tol=1e-12)
    counts = record["rows"]
    assert (counts["separated"], counts["used"] + counts["singletons"]) == (len(gone), len(kept))
    assert by_term(record)["x"] == approx(expected.params.iloc[0], rel=1e-7)
    assert by_term(record, "std_error")["x"] == approx(expected.bse.iloc[0], rel=1e-6)
    assert record["statistics"]["deviance"] == approx(expected.deviance)
    assert record["statistics"]["df_residual"] == expected.df_resid
    scored = cli("predict m.json d.csv").csv.prediction
    assert scored[gone].isna().all()
    assert scored.dropna().tolist() == approx(expected.mu[kept.index.get_indexer(scored.dropna().index)], rel=1e-6)


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
def test_a_penalty_and_a_bound_leave_the_effects_alone(cli, solver):
    rows = sparse_counts(1, count=600)
    rows.to_csv("d.csv", index=False)
    more = "--lasso 0.01 --constraint 'x <= 0.3'" * (solver == "newton")
    line = f"--loss poisson --ridge 5 --no-standardize {more}"
    expected = cli.fit(f"d.csv -f 'y ~ x + d + C(a) + C(b)' --unpenalized a,b {line}")
    assert column(cli.fit(f"d.csv -f 'y ~ x + d | a + b' {line} -s {solver}")) == approx(
        column(expected)[1:3], rel=2e-3 if solver == "lbfgs" else 1e-6
    )


def test_groups_and_frequencies(cli):
    rows = sparse_counts(2, count=400).assign(n=np.arange(400) % 3, g=np.arange(400) % 2)
    rows.to_csv("d.csv", index=False)
    line = "-f 'y ~ x | a + b' --loss poisson --cluster a"
    for label, record in cli.fit(f"d.csv {line} --by g --frequency n")["groups"].items():
        own = rows[rows.g == int(label)]
        expected = cli.fit(f"- {line}", stdin=own.loc[own.index.repeat(own.n)].to_csv(index=False))
        assert record["coefficients"]["x"]["std_error"] == approx(expected["coefficients"]["x"]["std_error"])
        counts = record["rows"]
        assert counts["observations"] == expected["rows"]["used"]
        assert counts["used"] + counts["separated"] + counts["singletons"] == (own.n > 0).sum()


def test_counts_that_are_all_zero_are_refused(cli):
    sparse_counts(0).assign(y=0).to_csv("d.csv", index=False)
    assert "all 0" in cli.error("fit d.csv -f 'y ~ x | a' --loss poisson")


@pytest.mark.parametrize("kind", ["skewed amounts", "one vast count", "vast counts"])
def test_extreme_targets_fit_as_with_indicators(cli, kind):
    rows = sparse_counts(3, count=300)
    random, mean = np.random.default_rng(0), np.exp(0.5 * rows.x)
    loss, rows["y"] = {
        "skewed amounts": ("gamma", mean * random.gamma(0.05, 1, 300)),
        "one vast count": ("poisson", np.where(rows.index == 5, 1e6, 1 + rows.y)),
        "vast counts": ("negbin", random.poisson(1e7 * mean * random.gamma(1e8, 1e-8, 300))),
    }[kind]
    rows.to_csv("d.csv", index=False)
    found, expected = (cli.fit(f"d.csv -f 'y ~ x {end}' --loss {loss}") for end in ("| a + b", "+ C(a) + C(b)"))
    for key in ("estimate", "std_error"):
        assert by_term(found, key)["x"] == approx(by_term(expected, key)["x"], rel=1e-5)
