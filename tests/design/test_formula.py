"""Formulas mean what they mean in R, and never run."""

import os

import numpy as np
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from records import column


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ log(a) * h + b", "Intercept log(a) h[yes] b log(a):h[yes]"),
        ("y ~ h:a + a", "Intercept a h[yes]:a"),
        ("y ~ a:h", "Intercept a:h[no] a:h[yes]"),
        ("y ~ h + g - 1", "h[no] h[yes] g[south] g[west]"),
        ("y ~ 0 + a", "a"),
        ("y ~ -1 + a", "a"),
        ("y ~ a + -1", "a"),
        ("y ~ 1", "Intercept"),
        ("y ~ (a + b + c)^2 - a:c", "Intercept a b c a:b b:c"),
        ("y ~ . - site - g - FOLD - w", "Intercept a b c h[yes]"),
        ("y ~ poly(a, 2) + I(b^2) + `c`", "Intercept a a^2 I(b^2) c"),
        ("y ~ C(fold)", "Intercept fold[2] fold[3] fold[4] fold[5]"),
    ],
)
def test_terms_are_named_and_ordered_as_in_r(cli, table, formula, terms):
    assert list(cli.fit(f"t.csv -f '{formula}'")["coefficients"]) == terms.split()


@pytest.mark.parametrize(("right", "terms"), [(". - 1 + a", "a"), ("a - .", "Intercept a"), ("a * .", "Intercept a")])
def test_a_dot_that_stands_for_no_column_leaves_the_intercept_alone(cli, table, right, terms):
    others = ",".join(table.columns.drop("y"))
    assert list(cli.fit(f"t.csv -f 'y ~ {right}' --exclude {others}")["coefficients"]) == terms.split()


@pytest.mark.parametrize("name", ["log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos"])
def test_functions_and_arithmetic(cli, table, name):
    reference = smf.ols(f"np.log(y) ~ np.{name}(w) + I(-a**2 / (c + 1e3) * 2)", table, eval_env=0).fit()
    assert column(cli.fit(f"t.csv -f 'log(y) ~ {name}(w) + I(-a^2 / (c + 1e3) * 2)'")) == approx(
        np.array(reference.params)
    )


@pytest.mark.parametrize(
    "formula",
    [
        'y ~ I(open("ran", "w"))',
        'y ~ {__import__("os").mkdir("ran")}',
        "y ~ I(a if b else c)",
        "y ~ I(a[0])",
        "y ~ log(a, 2)",
        "y ~ a^2",
        "y ~ 2*a",
        "y ~ a + (b - 1)",
        "y ~ (0 + a)",
        "y ~ a * 1",
        "y ~ a - -b",
        "y ~ a * b + -b",
        "y ~ a b",
        "y ~ a +",
        "y ~ (a",
        "y ~ a ~ b",
        "y ~ poly(a, 99)",
        "y ~ a | log(b)",
        "y ~ y",
        "y ~ 0",
        "y ~ " + "(" * 50 + "a" + ")" * 50,
        "y ~ (" + " + ".join(f"x{each}" for each in range(40)) + ")^30",
        "y ~ " + "a + " * 6000 + "a",
    ],
    ids=lambda text: text[:30],
)
def test_anything_else_is_wrong_usage(cli, table, formula):
    cli.error(f"fit t.csv -f '{formula}'", status=2)
    assert not os.path.exists("ran")


def test_the_log_of_zero_is_an_error_with_its_line(cli):
    message = cli.error("fit - -f 'y ~ log(x)'", stdin="x,y\n1,2\n-1,\n0,3\n4,4\n")
    assert 'line 4: log(x) is undefined where column "x" holds 0' in message
