"""Splines span what truncated powers span, and random folds depend on the rows alone."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import linfit
from linfit.design.design import terms_in_reading_order


def truncated_powers(kind, x, knots):
    """The textbook bases. `knots` includes both ends of the range."""
    cubes = [np.maximum(x - knot, 0) ** 3 for knot in knots]
    if kind == "bs":
        return np.column_stack([x**0, x, x**2, x**3, *cubes[1:-1]])
    d = [(cube - cubes[-1]) / (knots[-1] - knot) for cube, knot in zip(cubes[:-1], knots[:-1], strict=True)]
    return np.column_stack([x**0, x, *(each - d[-1] for each in d[:-1])])


@pytest.mark.parametrize(
    ("kind", "setting", "inner"),
    [("ns", "4", 3), ("ns", "df=1", 0), ("bs", "5", 2), ("ns", "knots=(45, 55)", None), ("bs", "knots=50", None)],
)
def test_a_saved_spline_predicts_as_the_textbook_basis_does(cli, table, chunked, kind, setting, inner):
    chunked(2000)
    cli(f"fit t.csv -f 'y ~ {kind}(a, {setting})' --save m.json")
    a = table.a.to_numpy()
    given = [45, 55] if kind == "ns" else [50]
    knots = np.array([a.min(), *given, a.max()]) if inner is None else np.quantile(a, np.linspace(0, 1, inner + 2))
    slopes = np.linalg.lstsq(truncated_powers(kind, a - 50, knots - 50), table.y)[0]
    new = np.linspace(0, 100, 21)
    found = linfit.load("m.json").predict(pd.DataFrame({"a": new})).prediction
    assert found.tolist() == approx(truncated_powers(kind, new - 50, knots - 50) @ slopes)


def test_beyond_the_sample_size_knots_come_from_a_seeded_sample(cli, table, chunked, monkeypatch):
    chunked(2000)
    monkeypatch.setattr("linfit.design.learning.SAMPLE_ROWS", 100)
    saved = [
        json.loads(cli(f"fit t.csv -f 'y ~ ns(a, 2)' --seed {seed} --save -").out)["design"]["variables"][0]
        for seed in (0, 0, 1)
    ]
    assert saved[0] == saved[1] != saved[2]
    assert saved[0]["boundary"] == approx([table.a.min(), table.a.max()])
    assert table.a.quantile(0.35) < saved[0]["knots"][0] < table.a.quantile(0.65)


@pytest.mark.parametrize(
    ("term", "status", "words"),
    [
        ("bs(a, 2)", 2, "from 3 to 200"),
        ("ns(a)", 2, "ns(x, df)"),
        ("ns(a, knots=500)", 1, "inside its range"),
        ("ns(0*a, 2)", 1, "one value"),
    ],
)
def test_a_spline_that_cannot_be_made_says_why(cli, table, term, status, words):
    assert words in cli.error(f"fit t.csv -f 'y ~ {term}'", status=status)


def test_random_folds_do_not_depend_on_files_or_chunks(cli, table, chunked):
    def errors(files):
        groups = cli.fit(f"{files} -t y -x a,b --by g --folds 7")["groups"]
        return [group["cross_validation"]["mse"] for group in groups.values()]

    whole = errors("t.csv")
    table[:37].to_csv("first.csv", index=False)
    table[37:].to_csv("second.csv", index=False)
    chunked(500)
    assert errors("first.csv second.csv") == approx(whole, rel=1e-11)
    assert errors("t.csv --seed 1") != approx(whole)


def test_tables_list_numeric_levels_in_numeric_order(cli):
    names = ["x", "a[10]:b[u]", "a[2]:b[u]", "a[10]:b[v]", "a[2]:b[v]", "c[b10]", "c[b2]"]
    assert terms_in_reading_order(names) == [
        "x",
        "a[2]:b[u]",
        "a[10]:b[u]",
        "a[2]:b[v]",
        "a[10]:b[v]",
        "c[b10]",
        "c[b2]",
    ]
    Path("d.csv").write_text("d,y\n" + "".join(f"{d},{d + k}\n" for d in (1, 2, 10) for k in (0, 1)))
    out = cli("fit d.csv -f 'y ~ C(d)'").out
    assert out.index("d[2]") < out.index("d[10]")


def test_spaces_after_a_formula_change_nothing(cli, table):
    assert list(cli.fit(f"t.csv -f 'y ~ a{' ' * 19_995}'")["coefficients"]) == ["Intercept", "a"]


@pytest.mark.parametrize(("written", "asked"), [("{}.0", "2"), ("{}", "2.0"), ("{}.50", "2.5")])
def test_a_reference_level_may_be_spelt_as_another_program_writes_it(cli, table, written, asked):
    table.assign(fold=table.fold.map(written.format)).to_csv("t.csv", index=False)
    found = cli.fit(f"t.csv -f 'y ~ C(fold)' --reference fold={asked}")["coefficients"]
    assert found["Intercept"]["estimate"] == approx(table.y[table.fold == 2].mean())


def test_a_code_with_a_leading_zero_is_only_itself(cli, table):
    table.assign(fold=table.fold.map("0{}".format)).to_csv("t.csv", index=False)
    assert '"02"' in cli.error("fit t.csv -f 'y ~ C(fold)' --reference fold=2")
