"""Ill-conditioned problems, against exact rational arithmetic on the same doubles."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from records import column


def exact(rows, targets, weights=None):
    """Coefficients and standard errors, by Gauss-Jordan elimination on the normal equations."""
    x = np.array([[Fraction(1), *map(Fraction, row)] for row in rows])
    y, size = np.array([Fraction(each) for each in targets]), x.shape[1]
    w = np.array([Fraction(each) for each in ([1] * len(y) if weights is None else weights)])
    system = np.column_stack([(x.T * w) @ x, np.eye(size, dtype=int).astype(object), (x.T * w) @ y])
    for pivot in range(size):
        system[pivot] /= system[pivot, pivot]
        for other in set(range(size)) - {pivot}:
            system[other] -= system[other, pivot] * system[pivot]
    variance = (w * (y - x @ system[:, -1]) ** 2).sum() / (len(y) - size)
    return system[:, -1], [math.sqrt(variance * system[j, size + j]) for j in range(size)]


def assert_thirteen_digits(record, coefficients, errors):
    assert record["dropped"] == []
    assert column(record) == approx(coefficients.astype(float), rel=1e-13, abs=0)
    assert column(record, "std_error") == approx(errors, rel=1e-13, abs=0)


@pytest.mark.parametrize("seed", range(6))
def test_nearly_dependent_columns(cli, chunked, seed):
    chunked(1000)
    random = np.random.default_rng(seed)
    mixing = np.linalg.qr(random.normal(size=(5, 5)))[0] * np.geomspace(1, 1e-8, 5)[:, None]
    x = (random.normal(size=(40, 5)) @ mixing + random.normal(0, 5, 5)) * 10.0 ** random.integers(-6, 7, 5)
    y, w = random.normal(size=40), random.uniform(0.1, 9, 40)
    pd.DataFrame(x, columns=list("abcde")).assign(y=y, w=w).to_csv("d.csv", index=False)
    record = cli.fit("d.csv -t y -w w")
    assert_thirteen_digits(record, *exact(x.tolist(), y, w))
    assert "nearly dependent" in record["notes"][0]


@pytest.mark.parametrize(
    ("low", "high", "degree", "terms"),
    [
        (-9, -3, 10, "-t y --poly x=10"),
        (1990, 2020, 5, "-t y --poly x=5"),
        (1990, 2020, 5, "-f 'y ~ x + I(x^2) + I(x^3) + I(x^4) + I(x^5)'"),
        (0, 20, 7, "-f 'y ~ poly(x, 7)'"),
    ],
)
def test_polynomials_fit_and_predict_from_the_saved_model(cli, low, high, degree, terms):
    random = np.random.default_rng(degree)
    x, y = random.uniform(low, high, 50), random.normal(size=50)
    pd.DataFrame({"x": x, "y": y}).to_csv("d.csv", index=False)
    powers = [[Fraction(each) ** k for k in range(1, degree + 1)] for each in x]
    coefficients, errors = exact(powers, y)
    assert_thirteen_digits(cli.fit(f"d.csv {terms} --save m.json"), coefficients, errors)
    fitted = (coefficients[0] + np.array(powers) @ coefficients[1:]).astype(float)
    assert cli("predict m.json d.csv").csv.prediction.tolist() == approx(fitted, abs=1e-9)


def test_powers_that_cannot_be_shifted(cli):
    random = np.random.default_rng(3)
    x, z, y = random.uniform(100, 101, 30), random.uniform(1, 2, 30), random.normal(size=30)
    pd.DataFrame({"x": x, "z": z, "y": y}).to_csv("d.csv", index=False)
    rows = [
        [Fraction(a) ** 2, Fraction(a) ** 3, Fraction(a) ** 4, Fraction(a) * Fraction(b)]
        for a, b in zip(x, z, strict=True)
    ]
    assert_thirteen_digits(cli.fit("d.csv -f 'y ~ I(x^2) + I(x^3) + I(x^4) + x:z'"), *exact(rows, y))


def test_a_polynomial_whose_first_power_is_dropped_keeps_its_meaning(cli):
    random = np.random.default_rng(4)
    x, y = random.integers(1, 30, 25).astype(float), random.normal(size=25)
    pd.DataFrame({"twice": 2 * x, "x": x, "y": y}).to_csv("d.csv", index=False)
    record = cli.fit("d.csv -t y --poly x=2")
    assert record["dropped"] == ["x"]
    assert column(record) == approx(exact(np.column_stack([2 * x, x * x]).tolist(), y)[0].astype(float))


def test_an_exact_fit_has_errors_of_zero(cli):
    rows = "".join(f"{x},{sum(x**k for k in range(6))}\n" for x in range(21))
    record = cli.fit("- -t y --poly x=5", stdin=f"x,y\n{rows}")
    assert column(record).tolist() == [1] * 6
    assert column(record, "std_error").tolist() == [0] * 6


@pytest.mark.parametrize(("scale", "passes"), [(1.0, False), (1e-6, True)])
def test_large_data_is_refined_only_if_its_conditioning_calls_for_it(cli, scale, passes):
    a, b, y = np.random.default_rng(0).normal(size=(3, 80_000))
    pd.DataFrame({"a": a, "b": a + scale * b, "y": y}).to_parquet("d.parquet")
    assert cli.fit("d.parquet -t y")["solver"]["refined"] is passes


@pytest.mark.parametrize("formula", ["poly(x, 5) * g", "poly(x, 5) + g - 1"])
def test_a_quintic_in_calendar_year_beside_a_factor(cli, formula):
    x, g, y = np.arange(1981, 2021), np.arange(40) % 2, np.random.default_rng(5).normal(size=40)
    pd.DataFrame({"x": x, "g": np.array(["u", "v"])[g], "y": y}).to_csv("d.csv", index=False)
    powers = [[year**k for k in range(1, 6)] for year in x.tolist()]
    rows = [[*row, v, *(v * each for each in row if "*" in formula)] for row, v in zip(powers, g.tolist(), strict=True)]
    found, expected = column(cli.fit(f"d.csv -f 'y ~ {formula}'")), exact(rows, y)[0]
    expected = expected if "*" in formula else np.array([*expected[1:6], expected[0], expected[0] + expected[6]])
    assert found == approx(expected.astype(float), rel=1e-13, abs=0)
