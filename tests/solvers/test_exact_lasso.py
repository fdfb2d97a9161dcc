"""The default lasso, against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from records import column


def solved(matrix, right):
    table = np.column_stack([matrix, right])
    for pivot in range(len(table)):
        table[pivot] /= table[pivot, pivot]
        others = np.arange(len(table)) != pivot
        table[others] -= np.outer(table[others, pivot], table[pivot])
    return table[:, -1]


@pytest.mark.parametrize("lasso", [1e-1, 1e-4, 1e-7, 1e-10])
def test_a_cubic_in_calendar_year(cli, lasso):
    random = np.random.default_rng(0)
    year = random.integers(1990, 2025, 40)
    y = ((year - 2005) ** 3 / 500 + random.normal(size=40)).round(2)
    pd.DataFrame({"year": year, "y": y}).to_csv("d.csv", index=False)
    record = cli.fit(f"d.csv -t y --poly year=3 --lasso {lasso}")
    found = column(record)

    x = np.array([[Fraction(int(each)) ** power for power in range(4)] for each in year])
    target = np.array([Fraction(each) for each in y])
    limits = np.array([Fraction(each) for each in 40 * lasso * x.astype(float).std(axis=0)])
    on = found != 0
    exact = solved(x[:, on].T @ x[:, on], target @ x[:, on] - limits[on] * np.sign(found[on]).astype(int))
    assert (abs((target - x[:, on] @ exact) @ x) <= limits).all()
    assert found[on] == approx(exact.astype(float), rel=1e-9)
    assert (record["solver"]["name"], record["solver"]["status"]) == ("active-set", "converged")


def test_a_term_that_has_only_just_entered_is_not_missed(cli, table):
    line = "t.csv -t y -x a,b,c"
    largest = cli.fit(f"{line} --lasso cv")["cross_validation"]["path"][0]["penalty"]
    assert not column(cli.fit(f"{line} --lasso {largest}"))[1:].any()
    found = column(cli.fit(f"{line} --lasso {largest * (1 - 1e-8)}"))
    assert found[1:] == approx([1e-8 * largest / table.a.std(ddof=0), 0, 0], rel=1e-6, abs=0)


@pytest.mark.parametrize(
    "options", ["--tol 1e-14", "--max-iter 5", "--init random", "--init 1,2,3,4", "--stop step", "--textbook"]
)
def test_it_takes_the_options_of_an_iterative_solver(cli, table, options):
    line = "t.csv -t y -x a,b,c --lasso 0.4"
    assert column(cli.fit(f"{line} {options}")) == approx(column(cli.fit(line)), rel=1e-11, abs=0)
