"""Functions of the coefficients: nonlinear tests, margins, and means of combinations."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from statsmodels.stats.multicomp import pairwise_tukeyhsd
from statsmodels.tools.numdiff import approx_fprime

import linfit
from linfit.options.objective import LOSSES


def delta(function, model):
    """Its estimate and error, by numerical derivatives."""
    b, v = pd.Series(model.coefficients), model.covariance().to_numpy()
    steps = np.sqrt(v.diagonal())
    gradient = approx_fprime(0 * steps, lambda move: function(b + move * steps), 1e-5, centered=True).ravel() / steps
    return function(b), np.sqrt(gradient @ v @ gradient)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("-a / (2*a^2)", lambda b: -b["a"] / 2 / b["a^2"]),
        ("exp(g[west]) = 2", lambda b: np.exp(b["g[west]"]) - 2),
        ("`log(c)` * a", lambda b: b["log(c)"] * b["a"]),
        ("log(c) - sqrt(abs(a))", lambda b: b["log(c)"] - abs(b["a"]) ** 0.5),
        ("g[west]^2 + (a)**3", lambda b: b["g[west]"] ** 2 + b["a"] ** 3),
        ("log10(g[west]) + 2^a", lambda b: np.log10(b["g[west]"]) + 2 ** b["a"]),
    ],
)
@pytest.mark.filterwarnings("ignore::linfit.LinfitWarning")
def test_the_delta_method(table, text, function):
    model = linfit.fit(table, formula="y ~ poly(a, 2) + log(c) + g", se="hc1", test=text)
    (found,) = model.record["tests"]
    assert (found["estimate"], found["std_error"]) == approx(delta(function, model), rel=1e-6)


def test_doubtful_functions_are_refused_or_warned_of(cli, table):
    line = "fit t.csv -f 'y ~ poly(a, 2) + c + g' --test"
    assert 'no term "a^3"' in cli.error(f"{line} 'a^3 = 0'")
    assert "undefined" in cli.error(f"{line} 'log(-g[west])'")
    assert "may well be 0" in cli(f"{line} 'a / c'").err
    assert "may well be 0" not in cli(f"{line} 'c / g[west]'").err
    assert "sum of terms" in cli.error("fit t.csv -t y -x a,c --constraint 'a * c <= 1'", status=2)


@pytest.mark.filterwarnings("ignore::linfit.LinfitWarning")
@pytest.mark.parametrize("errors", [{}, {"se": "hc1"}, {"cluster": "site"}, {"se": "hac"}], ids=str)
@pytest.mark.parametrize("loss", LOSSES)
def test_margins_are_mean_changes_of_the_prediction(table, loss, errors):
    binary = loss in ("logistic", "probit")
    rows = table.assign(y=1 * (table.y > 68) if binary else (table.y / 5).round() ** 2)
    model = linfit.fit(rows, formula="y ~ a * h + I(a^2) + sqrt(c)", loss=loss, offset="log(a)/9", **errors)
    link = {"logistic": sm.families.links.Logit(), "probit": sm.families.links.Probit()}.get(loss)
    mean = link.inverse if binary else np.exp if loss in ("poisson", "negbin", "gamma") else lambda each: each

    def predicted(b, a=rows.a, yes=rows.h == "yes"):
        linear = b["Intercept"] + b["a"] * a + b["I(a^2)"] * a * a + (b["h[yes]"] + b["a:h[yes]"] * a) * yes
        return mean(linear + b["sqrt(c)"] * rows.c**0.5 + np.log(a) / 9).mean()

    found = model.margins("a", "h")[["estimate", "std_error"]]
    slope = delta(lambda b: (predicted(b, rows.a + 1e-2) - predicted(b, rows.a - 1e-2)) / 2e-2, model)
    assert tuple(found.loc["a"]) == approx(slope, rel=1e-4)
    assert tuple(found.loc["h[yes]"]) == approx(
        delta(lambda b: predicted(b, yes=1) - predicted(b, yes=0), model), rel=1e-4
    )


def test_margins_match_statsmodels_in_chunks_and_from_counts(cli, table, chunked):
    chunked(2000)
    rows = table.assign(e=1 * (table.h == "yes"))
    rows.to_csv("t.csv", index=False)
    found = cli.fit("t.csv -t e -x a,y --loss logistic --frequency fold --margins a,y")["margins"]
    theirs = smf.logit("e ~ a + y", rows.loc[rows.index.repeat(rows.fold)]).fit(disp=0).get_margeff()
    assert [row["estimate"] for row in found.values()] == approx(theirs.margeff)
    assert [row["std_error"] for row in found.values()] == approx(theirs.margeff_se, rel=1e-5)


@pytest.mark.parametrize("term", ["ns(a, 4)", "bs(a, 5)", "poly(log(a), 3)"])
def test_margins_pass_through_splines(table, term):
    model = linfit.fit(table, formula=f"y ~ {term} * h")
    up, down = (model.predict(table.assign(a=table.a + move)).prediction for move in (1e-4, -1e-4))
    assert model.margins("a").estimate["a"] == approx((up - down).mean() / 2e-4)


def test_margins_follow_derived_columns_and_absorbed_effects(cli, table):
    plain = cli.fit("t.csv -f 'y ~ poly(a, 2) + g + I(c * (g == \"west\"))' --margins a,g")["margins"]
    derived = cli.fit("t.csv --let a2=a^2 --let 'cw=c*(g==\"west\")' -t y -x a,a2,g,cw --margins a,g")["margins"]
    absorbed = cli.fit("t.csv -f 'y ~ poly(a, 2) + I(c * (g == \"west\")) | g' --margins a")["margins"]
    assert derived == {name: approx(row) for name, row in plain.items()}
    assert absorbed["a"] == approx(plain["a"])


def test_means_follow_columns_that_are_derived_from_other_features(cli, table):
    plain = cli.fit("t.csv -f 'y ~ a + I(a^2) + I(a^2 * (g == \"west\")) + g + h' --means g --means h")["means"]
    lets = "--let a2=a^2 --let 'aw=a2*(g==\"west\")'"
    derived = cli.fit(f"t.csv {lets} -f 'y ~ a + a2 + aw + g + h' --means g --means h")["means"]
    for factor in "gh":
        assert derived[factor]["levels"] == {name: approx(row) for name, row in plain[factor]["levels"].items()}


def test_a_hint_names_the_terms_of_a_product(cli, table):
    assert '"a:g[south]" and "a:g[west]"?' in cli.error("fit t.csv -f 'y ~ a * g' --test 'a:g = 0'")


def test_margins_that_mean_nothing_are_refused(cli, table):
    assert "not estimable" in cli.error("fit t.csv --let d=2*a -t y -x a,d --margins d")
    assert "only steps" in cli.error("fit t.csv -f 'y ~ I(a > 50)' --margins a")
    assert "jumps" in cli("fit t.csv -f 'y ~ a + I(a > 50)' --margins a").err
    assert "C(NAME)" in cli.error("fit t.csv -f 'fold ~ a | g' --loss poisson --margins a", status=2)
    assert "no number or factor" in cli.error("fit t.csv -t y -x a --margins b")


def test_combinations_have_tukeys_intervals(cli, table):
    found = cli.fit("t.csv -f 'y ~ g * h' --means g:h")["means"]["g:h"]
    cells = table.g + ":" + table.h
    assert {name: row["estimate"] for name, row in found["levels"].items()} == approx(
        table.y.groupby(cells).mean().to_dict()
    )
    theirs = pairwise_tukeyhsd(table.y, cells)
    assert sorted(row["upper"] - row["lower"] for row in found["pairs"].values()) == approx(
        sorted(np.ptp(theirs.confint, axis=1))
    )
    assert (
        len(
            cli.fit("t.csv -f 'y ~ g * h' --means g:h --where 'g != \"west\" or h == \"no\"'")["means"]["g:h"]["levels"]
        )
        == 5
    )


@pytest.mark.parametrize("formula", ["y ~ g + strain", "y ~ g / kind"])
def test_nested_factors_average_over_the_levels_that_occur(cli, table, chunked, formula):
    chunked(1500)
    kind = table.fold % table.g.map({"north": 2, "south": 3, "west": 5})
    rows = table.assign(kind="k" + kind.astype(str), strain=table.g + kind.astype(str))
    rows.to_csv("t.csv", index=False)
    found = cli.fit(f"t.csv -f '{formula}' --means g")["means"]["g"]["levels"]
    expected = rows.groupby(["g", "kind"]).y.mean().groupby("g").mean()
    assert {name: row["estimate"] for name, row in found.items()} == approx(expected.to_dict())


@pytest.mark.filterwarnings("ignore::linfit.LinfitWarning")
@pytest.mark.parametrize("options", [{"loss": "gamma", "cluster": "site"}, {"by": "fold"}, {"weights": "w"}], ids=str)
def test_a_loaded_model_answers_as_the_fit_did(table, options):
    given = {"formula": "y ~ poly(a, 2) + g + h + b + I(2 * b) + I(c > 4000)", **options}
    asked = linfit.fit(table, test="a / g[west]", means="g", margins="a", **given).record
    asked = asked["groups"]["1"] if "by" in options else asked
    model = linfit.fit(table, **given)
    table["a"] = 0.0
    model.save("m.json")
    key = (lambda name: ("1", name)) if "by" in options else str
    assert model.margins("a").loc[key("a")].to_dict() == approx(asked["margins"]["a"])
    for each in (model, linfit.load("m.json"), pickle.loads(pickle.dumps(model))):  # noqa: S301
        assert each.test("a / g[west]").loc[key("a / g[west]")].std_error == approx(asked["tests"][0]["std_error"])
        assert each.means("g").loc[key("west")].to_dict() == approx(asked["means"]["g"]["levels"]["west"])
        assert each.means("g", pairs=True).loc[key("north - west")].to_dict() == approx(
            asked["means"]["g"]["pairs"]["north - west"]
        )
        with pytest.raises(linfit.DataError, match="not estimable"):
            each.test("b")
    with pytest.raises(linfit.UsageError, match="saved model"):
        linfit.load("m.json").margins("a")


@pytest.mark.parametrize(("model", "term"), [("", "I(a^2)"), ("", "I(a*a)"), ("--let q=a^2", "q")])
def test_a_power_that_may_mean_a_term_is_refused(cli, table, model, term):
    line = f"t.csv {model} -f 'y ~ a + {term}' --test"
    assert f"Write {term} for that term, or a*a" in cli.error(f"fit {line} '-a / (2*a^2)'", status=2)
    square, slope, _ = np.polyfit(table.a, table.y, 2)
    assert cli.fit(f"{line} '-a / (2*{term})'")["tests"][0]["estimate"] == approx(-slope / 2 / square)
    assert cli.fit(f"{line} 'a*a'")["tests"][0]["estimate"] == approx(slope**2)


def test_what_absorbed_effects_would_falsify_is_refused(cli, table):
    assert "C(NAME)" in cli.error("fit t.csv -f 'y ~ a:g | g' --margins g", status=2)
    assert "whole clusters" in cli.error("fit t.csv -f 'y ~ a | site' --cluster site --holdout 20%", status=2)


def test_a_derived_column_does_not_hide_an_endogenous_one(cli, table):
    assert 'taken as exogenous: "q"' in cli("fit t.csv --let q=a^2 -f 'y ~ q | a ~ b'").err
