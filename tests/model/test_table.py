"""Saved models side by side, and the tests between them."""

import copy
import json
import re
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats

import linfit

RELEASED = Path(__file__).parent.parent / "released" / "format-1"


def save(name, frame, formula, **options):
    with warnings.catch_warnings(action="ignore"):
        linfit.fit(frame, formula=formula, **options).save(f"{name}.json")


@pytest.fixture
def compared(cli, table):
    """The tests and the messages of a table of two formulas, with options for both or for the second."""

    def run(first, second, other_rows=None, second_only=None, **options):
        save("s", table, first, **options)
        save("l", table if other_rows is None else other_rows, second, **{**options, **(second_only or {})})
        result = cli("table s.json l.json --format json")
        return result.json["tests"], result.err

    return run


@pytest.mark.parametrize(
    ("smaller", "larger", "options"),
    [
        ("y ~ 1", "y ~ a + g", {}),
        ("y ~ a", "y ~ g * a + c", {"weights": "w"}),
        ("y ~ a:c", "y ~ c * a", {}),
        ("y ~ a + I(a**2)", "y ~ a + I(a**2) + I(a**3)", {}),
        ("y ~ 0 + a", "y ~ a + b", {}),
        ("y ~ a", "y ~ 0 + g + a", {}),
        ("y ~ g", "y ~ g + b", {"second_only": {"reference": "g=west"}}),
        ("y ~ a + b", "y ~ a + I(a + b) + b + c", {}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*rank")
def test_nested_least_squares_fits_get_the_f_test(compared, table, smaller, larger, options):
    weights = table.w if "weights" in options else 1.0
    first, second = (smf.wls(each, table, weights=weights).fit() for each in (smaller, larger))
    f, p_value, df = second.compare_f_test(first)
    (test,), said = compared(smaller, larger, **options)
    assert (test["smaller"], test["larger"], test["method"], said) == ("s", "l", "F", "")
    assert [test["f"], test["p_value"], test["df"], test["df_residual"]] == approx([f, p_value, df, second.df_resid])


@pytest.mark.parametrize(("smaller", "dummies"), [("y ~ a | g", "y ~ a + g"), ("y ~ a", "y ~ a")])
def test_absorbed_effects_count_as_their_dummies(compared, table, smaller, dummies):
    f, p_value, _ = smf.ols("y ~ a + b + g", table).fit().compare_f_test(smf.ols(dummies, table).fit())
    (test,), _ = compared(smaller, "y ~ a + b | g")
    assert [test["f"], test["p_value"]] == approx([f, p_value])


@pytest.mark.parametrize(("loss", "family"), [("logistic", sm.families.Binomial()), ("poisson", sm.families.Poisson())])
def test_likelihood_fits_get_the_likelihood_ratio(compared, table, loss, family):
    table["k"] = (table.h == "yes").astype(int)
    first, second = (smf.glm(each, table, family=family).fit() for each in ("k ~ a", "k ~ a + y + g"))
    ratio = first.deviance - second.deviance
    (test,), said = compared("k ~ a", "k ~ a + y + g", loss=loss)
    assert (test["method"], said) == ("likelihood ratio", "")
    assert [test["chi_squared"], test["p_value"]] == approx([ratio, stats.chi2.sf(ratio, 3)])


def test_overdispersion_is_a_warning_on_the_likelihood_ratio(compared):
    assert "overdispersion" in compared("I(9 * (c > 4000)) ~ a", "I(9 * (c > 4000)) ~ a + b", loss="poisson")[1]


@pytest.mark.parametrize("kind", ["hc3", "cluster"])
def test_other_errors_get_walds_test(compared, table, kind):
    theirs = {"cov_kwds": {"groups": pd.factorize(table.site)[0]}} if kind == "cluster" else {}
    fitted = smf.ols("y ~ a + I(a**2) + b", table).fit(cov_type=kind, use_t=True, **theirs)
    expected = fitted.f_test(np.eye(4)[2:])
    (test,), _ = compared("y ~ a", "y ~ poly(a, 2) + b", **({"cluster": "site"} if theirs else {"se": kind}))
    assert test["method"] == "Wald"
    assert [test["f"], test["p_value"]] == approx([expected.fvalue, expected.pvalue])


@pytest.mark.parametrize(
    ("smaller", "larger", "options"),
    [("y ~ a", "y ~ a + b", {"loss": "huber"}), ("y ~ 1 | a ~ c", "y ~ b | a ~ c", {})],
)
def test_a_wald_test_of_one_term_is_its_t_test(compared, smaller, larger, options):
    (test,), _ = compared(smaller, larger, **options)
    assert test["p_value"] == approx(linfit.load("l.json").table().p_value["b"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ridge": 1}, "penalised"),
        ({"bayes": True}, "evidence"),
        ({"nonnegative": True}, "constraints"),
        ({"solver": "gd", "max_iter": 1}, "did not converge"),
        ({"solver": "gd", "tol": 1e-2}, "--tol"),
        ({"cluster": "h"}, "singular"),
        ({"weights": "w"}, "same target, weights and loss"),
        ({"loss": "huber"}, "same target, weights and loss"),
    ],
)
def test_no_test_is_given_that_is_not_valid(compared, options, words):
    tests, said = compared("y ~ a", "y ~ a + b + c", second_only=options)
    assert tests == []
    assert words in said


@pytest.mark.parametrize(
    "larger", ["y ~ b | a ~ c", "y ~ b + c", "y ~ a", "y ~ log(a) + b", "c ~ a + b", "y ~ 0 + a + b + c"]
)
def test_models_that_are_not_nested_get_no_test(compared, larger):
    assert compared("y ~ a", larger)[0] == []


@pytest.mark.parametrize(
    "changed",
    [
        lambda frame: frame[1:],
        lambda frame: pd.concat([frame[1:], frame[5:6]]),
        lambda frame: frame.assign(y=frame.y * 1.000001),
        lambda frame: frame.assign(a=frame.a.mask(frame.index == 0, frame.a.median())),
    ],
)
def test_other_rows_or_values_are_a_warning(compared, table, changed):
    tests, said = compared("y ~ a", "y ~ a + b", other_rows=changed(table))
    assert tests == []
    assert re.match("warning: .*different rows", said)


def test_the_order_of_rows_does_not_matter(compared, table):
    tests, said = compared("y ~ a + g", "y ~ a + g + b", other_rows=table[::-1])
    assert (len(tests), said) == (1, "")


def test_a_sequence_is_tested_step_by_step_in_any_order_and_within_groups(cli, table):
    for name, formula in {"one": "y ~ a", "two": "y ~ a + b", "three": "y ~ a + b + c"}.items():
        save(name, table, formula, by="h")
    result = cli("table three.json one.json two.json --format json")
    steps = {
        (f"{first}: {h}", f"{second}: {h}") for first, second in [("one", "two"), ("two", "three")] for h in table.h
    }
    assert {(test["smaller"], test["larger"]) for test in result.json["tests"]} == steps
    assert result.json["models"]["one"] == linfit.load("one.json").record
    assert result.err == ""


def test_every_format_shows_the_estimates(cli, table):
    table["x_1"] = table.b
    save("s", table, "y ~ a")
    save("l", table, "y ~ a + x_1 | g", cluster="site")
    row = linfit.load("l.json").table().loc["a"]
    shown = cli("table s.json l.json --stars --digits 3").out
    assert re.search(rf"\na .* {row.estimate:.3g}\*\*\*\n .* \({row.std_error:.3g}\)\n", shown)
    assert re.search(r"Absorbed: g +no +yes\n", shown)
    assert re.search(r"Std. errors +classical +by site\n", shown)
    assert max(map(len, shown.splitlines())) <= 80
    latex = cli("table s.json l.json --stars --digits 3 --format latex").out
    assert f"${row.estimate:.3g}$$^{{***}}$" in latex
    assert "\\hline\nRows" in latex
    assert "| x\\_1 |" in cli("table s.json l.json --format markdown").out
    cells = cli("table s.json l.json --format csv").csv.set_index(["term", "statistic"])
    assert float(cells.loc[("a", "std_error"), "l"]) == row.std_error


def test_a_term_that_is_not_estimable_has_a_mark_and_no_stars(cli, table):
    save("m", table, "y ~ a + I(2 * a)")
    assert re.search(r"\na +[\d.]+†\n", cli("table m.json --stars").out)


def test_keep_takes_terms_and_columns_in_order(cli, table):
    save("m", table, "y ~ a + ns(c, 2) + g")
    terms = cli("table m.json --keep g,a --keep c --format csv").csv.query("statistic == 'estimate'").term
    assert list(terms[:3]) == ["g[south]", "g[west]", "a"]
    assert list(terms[3:]) == [name for name in linfit.load("m.json").coefficients if name.startswith("ns")]
    assert 'Did you mean "Intercept"' in cli.error("table m.json --keep Intrcept")


def test_equal_stems_are_told_apart(cli, table):
    for folder in ("old", "new"):
        Path(folder).mkdir()
        save(f"{folder}/m", table, "y ~ a")
    found = cli("table old/m.json new/m.json new/m.json - --format json", stdin=Path("old/m.json").read_bytes())
    assert list(found.json["models"]) == ["old/m", "new/m", "new/m_2", "stdin"]


def test_all_released_models_share_one_table(cli):
    shutil.copytree(RELEASED, "released")
    shown = cli("table 'released/*.json' --stars").out
    assert all(path.stem in shown for path in RELEASED.glob("*.json"))


def test_a_plot(cli, table):
    save("first", table, "y ~ a")
    save("second", table, "y ~ a + g")
    drawn = cli("table first.json second.json --plot - --format csv").err
    assert all(word in drawn for word in ("first", "second", "g[west]"))


def test_a_damaged_record_gets_a_message(cli, table):
    save("s", table, "y ~ a")
    save("l", table, "y ~ a + b")
    document = json.loads(Path("l.json").read_text())
    for section in ("rows", "model", "statistics", "coefficients"):
        for key in document["record"][section]:
            for value in (None, "text", -1):
                damaged = copy.deepcopy(document)
                damaged["record"][section][key] = value
                Path("d.json").write_text(json.dumps(damaged))
                result = cli("table s.json d.json", status=None)
                assert result.status == 0 or result.err.startswith("error: d.json is damaged"), (key, value)


def test_labels_decimals_and_ratios_make_a_table_fit_to_print(cli, table):
    found = cli.fit("t.csv -f 'h ~ a * g' --loss logistic --save m1.json")["ratios"]["a:g[west]"]
    line = "table m1.json --ratios --decimals 2 --label a=Age --label 'g[west]=In the West' --label g=Region"
    lines = cli(f"{line} --label 'm1=(1)' --label h=Answer --format markdown").out.splitlines()
    place = lines.index(f"| Age × In the West | {found['estimate']:.2f} |")
    assert lines[place + 1] == f"|  | \\[{found['lower']:.2f}, {found['upper']:.2f}\\] |"
    assert {"| Term | (1) |", "**Logistic regression: Answer = yes**", "| Rows | 240 |"} <= set(lines)
    assert "Odds ratios, with 95% intervals in brackets." in lines
    assert any(each.startswith("| Region\\[south\\] |") for each in lines)
    assert f"Age × In the West,ratio,{found['estimate']:.2f}" in cli(f"{line} --format csv").out


def test_printing_options_that_would_mislead(cli, table):
    cli("fit t.csv -t y -x a,c --save m.json")
    assert "means nothing" in cli.error("table m.json --ratios")
    assert 'no "aa"' in cli.error("table m.json --label aa=Age")
    assert "two terms" in cli.error("table m.json --label a=X --label c=X", status=2)
    shown = cli("table m.json --decimals 2")
    assert '"c" shows as 0' in shown.err
    assert "-0.00" not in shown.out
