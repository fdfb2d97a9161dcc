"""More terms than rows: the same figures as dense algebra gives, without a matrix of terms × terms."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from records import column
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit

from linfit import limits
from linfit.summary.rank import under_penalty


def write(rows, width):
    random = np.random.default_rng(0)
    x = (random.normal(size=(rows, width)) * random.uniform(0.5, 3, width) + 1).round(3)
    y = x[:, :3] @ [2, -1, 1] + random.normal(size=rows)
    pd.DataFrame(x).add_prefix("x").assign(y=y, k=np.arange(rows) % 3).to_csv("w.csv", index=False)
    return x, y


@pytest.mark.parametrize("solver", ["qr", "svd", "normal", "cg", "active-set"])
def test_a_ridge_and_its_curvature(cli, solver):
    x, y = write(10, 60)
    record = cli.fit(f"w.csv -f 'y ~ . - k' --ridge 3 --no-standardize --unpenalized x1 -s {solver}")
    design = np.column_stack([np.ones(10), x])
    hessian = design.T @ design + 3 * np.diag([0, 1, 0, *np.ones(58)])
    assert column(record) == approx(np.linalg.solve(hessian, y @ design), abs=1e-5 if solver == "cg" else 1e-10)
    assert record["penalty"]["effective_df"] == approx(np.trace(np.linalg.solve(hessian, design.T @ design)))
    found = record["curvature"]
    assert [found["least_eigenvalue"], found["largest_eigenvalue"]] == approx(np.linalg.eigvalsh(hessian)[[0, -1]] / 10)


def test_a_cross_validated_lasso_matches_scikit_learn(cli):
    x, y = write(15, 40)
    record = cli.fit("w.csv -t y --lasso cv --fold-column k --no-standardize")
    peer = LassoCV(cv=PredefinedSplit(np.arange(15) % 3), tol=1e-13, max_iter=10**6).fit(x, y)
    assert [each["mse"] for each in record["cross_validation"]["path"]] == approx(peer.mse_path_.mean(axis=1))
    assert column(record)[1:] == approx(peer.coef_, abs=1e-7)


@pytest.mark.parametrize("options", ["--lasso 0.1 --nonnegative", "--ridge cv"])
def test_no_matrix_of_terms_by_terms_is_made(cli, monkeypatch, options):
    def traced(*arguments):
        tracemalloc.start()  # once the file is read
        return under_penalty(*arguments)

    line = f"fit w.csv -t y --fold-column k {options} --format csv"
    write(6, 120)
    cli(line)  # so that imports are not counted
    write(6, 1200)
    monkeypatch.setattr("linfit.estimation.terms.under_penalty", traced)
    monkeypatch.setattr("linfit.reading.threads.LARGE_BLOCK", 0)
    try:
        cli(line)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0 < peak < 8 * 1200**2


@pytest.mark.parametrize("options", ["--bayes", "--ridge 1 --constraint 'x0 + x1 <= 1'"])
def test_what_needs_such_a_matrix_is_refused_past_the_limit(cli, monkeypatch, options):
    write(6, 30)
    monkeypatch.setattr(limits, "TERMS", 20)
    assert "limit" in cli.error(f"fit w.csv -t y {options}")
