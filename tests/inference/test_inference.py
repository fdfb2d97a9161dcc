"""Robust errors, analysis of variance, diagnostics and groups, against statsmodels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from records import by_term, column, renamed
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import OLSInfluence, variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson, jarque_bera


@pytest.fixture(autouse=True)
def small_chunks(chunked):
    chunked(3000)


@pytest.mark.parametrize("kind", ["hc0", "hc1", "hc2", "hc3", "cluster"])
def test_sandwich_errors(cli, table, kind):
    more = {"cov_kwds": {"groups": table.site.factorize()[0]}} if kind == "cluster" else {}
    reference = smf.wls("y ~ a + b + g", table, weights=table.w).fit(cov_type=kind, use_t=True, **more)
    record = cli.fit(f"t.csv -t y -x a,b,g -w w --level 0.9 {'--cluster site' if more else f'--se {kind}'}")
    assert by_term(record, "std_error") == approx(renamed(reference.bse))
    assert by_term(record, "lower") == approx(renamed(reference.conf_int(0.1)[0]))
    assert record["statistics"]["f_statistic"] == approx(reference.fvalue)


def test_few_clusters_and_full_leverage_are_warned_of(cli, table):
    assert "only 3 clusters" in cli("fit t.csv -t y -x a --cluster g -q").err
    record = cli.fit("- -t y --se hc3", stdin="g,y\na,1\na,2\na,4\nb,5\n")
    assert np.isnan(column(record, "std_error")).all()
    assert "leverage 1" in record["notes"][0]


@pytest.mark.parametrize("terms", ["a + g + h", "a * g + h", "g * h * a", "a + I(a**2) + g"])
def test_type_two_anova(cli, table, terms):
    reference = sm.stats.anova_lm(smf.ols(f"y ~ {terms}", table).fit(), typ=2).drop("Residual")
    found = cli.fit(f"t.csv -f 'y ~ {terms}' --anova")["anova"]
    assert len(found) == len(reference)
    for name, row in reference.iterrows():
        expected = {"df": row.df, "sum_sq": row.sum_sq, "f": row.F, "p_value": row["PR(>F)"]}
        assert found[name.replace(" ", "")] == approx(expected | {"mean_sq": row.sum_sq / row.df}, rel=1e-6)


def test_anova_of_nested_factors_compares_models(cli, table):
    table.assign(region=table.site.str.len().map({2: "p", 3: "q"})).to_csv("n.csv", index=False)
    found = cli.fit("n.csv -t y -x region,site --anova")["anova"]
    assert (found["region"]["df"], found["site"]["df"]) == (0, 38)
    gain = smf.ols("y ~ site.str.len()", table).fit().ssr - smf.ols("y ~ site", table).fit().ssr
    assert found["site"]["sum_sq"] == approx(gain)


def test_diagnostics(cli, table):
    fit = smf.ols("y ~ a + I(a**2) + b", table).fit()
    found, influence, x = (
        cli.fit("t.csv -t y -x a,b --poly a=2 --diagnostics")["diagnostics"],
        OLSInfluence(fit),
        fit.model.exog,
    )
    assert list(found["vif"].values()) == approx([variance_inflation_factor(x, j) for j in (1, 2, 3)])
    assert found["durbin_watson"] == approx(durbin_watson(fit.resid))
    assert [found["breusch_pagan"][key] for key in ("statistic", "p_value")] == approx(
        het_breuschpagan(fit.resid, x)[:2]
    )
    assert list(found["jarque_bera"].values()) == approx(jarque_bera(fit.resid))
    assert found["loo_rmse"] == approx(np.sqrt(influence.ess_press / len(table)))
    assert [row["line"] - 2 for row in found["influential"]] == influence.cooks_distance[0].nlargest(5).index.tolist()
    assert set(found["findings"]) == {"vif", "breusch_pagan"}


def test_residuals_have_a_row_for_each_input_row(cli):
    cli("fit penguins.csv -t body_mass_g -x bill_length_mm,sex --residuals r.csv")
    found, fit = pd.read_csv("r.csv"), smf.ols("body_mass_g ~ bill_length_mm + sex", pd.read_csv("penguins.csv")).fit()
    assert found.line.tolist() == list(range(2, 346))
    used, influence = found.dropna(), OLSInfluence(fit)
    assert used.index.tolist() == fit.resid.index.tolist()
    expected = np.column_stack([fit.fittedvalues, fit.resid, influence.hat_matrix_diag, influence.cooks_distance[0]])
    assert used.iloc[:, 2:].to_numpy() == approx(expected)


@pytest.mark.parametrize(
    "options", ["", "--se hc2 --anova", "--lasso 0.2", "--bayes", "--loss huber", "--ridge cv --fold-column fold"]
)
def test_each_group_is_fitted_and_scored_as_if_alone(cli, table, options):
    groups = cli.fit(f"t.csv -t y -x a,b,h --by g {options} --save all.json")["groups"]
    scored = cli("predict all.json t.csv").csv
    assert list(groups) == ["north", "south", "west"]
    for label, rows in table.groupby("g"):
        rows.to_csv("one.csv", index=False)
        alone = cli.fit(f"one.csv -t y -x a,b,h {options} --save one.json")
        for key in ("estimate", "std_error"):
            assert column(groups[label], key) == approx(column(alone, key), rel=1e-6, nan_ok=True)
        assert scored.prediction[rows.index].tolist() == approx(cli("predict one.json one.csv").csv.prediction.tolist())


def test_a_group_too_small_does_not_stop_the_others(cli):
    text = "g,x,y\na,1,2\na,2,4\na,3,7\nb,1,1\nc,,1\n"
    groups = cli.fit("- -t y --by g --save m.json", stdin=text)["groups"]
    assert [each["solver"]["status"] for each in groups.values()] == ["converged", "skipped", "skipped"]
    assert "too few rows" in groups["b"]["notes"][0]
    assert cli("predict m.json -", stdin=text).csv.prediction.isna().tolist() == [False] * 3 + [True] * 2


def test_each_file_is_fitted_alone(cli):
    Path("few.csv").write_text("T,H\n1,2\n2,4\n3,6\n")
    Path("bad.csv").write_text("T,H\n1,2\n2,4,1\n")
    groups = cli.fit("humidity.csv few.csv bad.csv -t H --each", status=1)["groups"]
    assert [by_term(groups[name]).get("T") for name in groups] == approx([0.7715561, 2, None])


def test_a_group_with_another_reference_level_is_pointed_out(cli, table):
    table[(table.h == "no") | (table.g != "north")].to_csv("d.csv", index=False)
    assert (
        'h "yes": g[north] is absent, so the reference level here is "south"'
        in cli("fit d.csv -t y -x g --by h -q").err
    )
