"""Two-stage least squares, against its textbook formulas."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from records import column


@pytest.fixture
def market(table):
    random = np.random.default_rng(3)
    shock, table["z"], table["v"] = random.normal(size=(3, len(table)))
    table["p"] = 2 * table.z + table.v + shock + 0.1 * table.a
    table["y"] += -2 * table.p + 3 * shock
    table.to_csv("t.csv", index=False)
    return table


@pytest.mark.parametrize("errors", ["", "--se hc1", "--cluster site", "--se hac --lags 2"])
@pytest.mark.parametrize("form", ["a", "a - 1", "a | g"])
@pytest.mark.parametrize("weighted", [False, True])
def test_estimates_errors_and_tests(cli, market, chunked, errors, form, weighted):
    chunked(8000)
    record = cli.fit(f"t.csv -f 'y ~ {form} | p ~ z + v' {errors} {'-w w' * weighted} --save m.json")
    root = np.sqrt(market.w.to_numpy() if weighted else np.ones(len(market)))[:, None]
    constant = {"a": [root**0], "a - 1": [], "a | g": [pd.get_dummies(market.g)]}[form]
    exogenous = np.column_stack([*constant, market.a]) * root
    x = np.column_stack([exogenous, market[["p"]] * root])
    z = np.column_stack([exogenous, market[["z", "v"]] * root])
    y = market.y.to_numpy() * root[:, 0]

    def fitted(columns, target):
        return columns @ np.linalg.lstsq(columns, target)[0]

    projected = fitted(z, x)
    bread = np.linalg.inv(projected.T @ projected)
    slopes = bread @ projected.T @ y
    residuals = y - x @ slopes
    n, k = x.shape
    scores = projected * residuals[:, None]
    sums = pd.DataFrame(scores).groupby(market.site).sum().to_numpy()
    kernel = np.maximum(1 - np.abs(np.subtract.outer(range(n), range(n))) / 3, 0)
    meat = {
        "": residuals @ residuals / n * projected.T @ projected,
        "--se hc1": scores.T @ scores,
        "--cluster site": sums.T @ sums * len(sums) / (len(sums) - 1) * (n - 1) / n,
        "--se hac --lags 2": scores.T @ kernel @ scores,
    }[errors]
    assert column(record)[-2:] == approx(slopes[-2:])
    assert column(record, "std_error")[-2:] == approx(np.sqrt(np.diag(bread @ meat @ bread) * n / (n - k))[-2:])
    full, restricted = (np.sum((x[:, -1] - fitted(each, x[:, -1])) ** 2) for each in (z, exogenous))
    assert record["first_stage"]["p"]["classical_f"] == approx((restricted - full) / 2 / (full / (n - z.shape[1])))
    if not errors:
        share = np.sum(fitted(z, residuals) ** 2) / (residuals @ residuals)
        assert record["sargan"]["statistic"] == approx((n - 3 * ("g" in form)) * share)
    scored = cli("predict m.json -", stdin=market[["a", "g", "p"]].to_csv(index=False)).csv.prediction
    assert scored.tolist() == approx(x @ slopes / root[:, 0])


@pytest.mark.parametrize("solver", ["cg", "sgd"])
def test_other_solvers_take_the_projected_problem(cli, market, solver):
    line = "t.csv -f 'y ~ a | p ~ z'"
    assert column(cli.fit(f"{line} -s {solver}")) == approx(column(cli.fit(line)), rel=5e-3)


def test_weak_instruments_are_pointed_out(cli, market):
    assert "weak" not in cli("fit t.csv -f 'y ~ a | p ~ z'").err
    assert 'weak for "p"' in cli("fit t.csv -f 'y ~ a | p ~ w'").err
    market.assign(q=market.p + market.w).to_csv("t.csv", index=False)
    assert "Cragg-Donald" in cli("fit t.csv -f 'y ~ a | p + q ~ z + v'").err


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("-f 'y ~ 1 | p + a ~ z'", 1, "too few instruments: 1 for 2"),
        ("-f 'y ~ a | p ~ I(2*a)'", 1, '"I(2*a)" cannot serve'),
        ("-f 'y ~ a + z | p ~ z'", 2, '"z" is both an exogenous term and an instrument'),
        ("-f 'y ~ a | p ~ p'", 2, '"p" is both an endogenous term and an instrument'),
        ("-f 'y ~ a | p ~ z' --loss huber", 2, "--loss huber does not go with instruments"),
        ("-f 'y ~ a | p ~ z' --ridge 1", 2, "--ridge does not go with instruments"),
    ],
)
def test_a_model_that_is_not_identified_is_refused(cli, market, line, status, words):
    assert words in cli.error(f"fit t.csv {line}", status=status)
