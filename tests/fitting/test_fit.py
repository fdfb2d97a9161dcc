"""Plain least squares, against statsmodels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from records import by_term, column, renamed


def assert_agrees(record, reference):
    intervals, stats = reference.conf_int(), record["statistics"]
    pairs = {"estimate": reference.params, "std_error": reference.bse, "t": reference.tvalues}
    for key, values in (pairs | {"p_value": reference.pvalues, "lower": intervals[0], "upper": intervals[1]}).items():
        assert by_term(record, key) == approx(renamed(values), rel=1e-7, abs=0), key
    expected = {
        "sse": reference.ssr,
        "log_likelihood": reference.llf,
        "sigma": np.sqrt(reference.scale),
        "sigma_mle": np.sqrt(reference.ssr / reference.nobs),
        "r_squared": reference.rsquared,
        "adj_r_squared": reference.rsquared_adj,
        "aic": reference.aic + 2,  # statsmodels does not count σ
        "bic": reference.bic + np.log(reference.nobs),
        "f_statistic": reference.fvalue,
        "f_p_value": reference.f_pvalue,
        "df_residual": reference.df_resid,
    }
    assert {key: stats[key] for key in expected} == approx(expected, rel=1e-7, abs=0)


def test_penguins_agree_with_statsmodels(cli):
    frame = pd.read_csv("penguins.csv")
    record = cli.fit("penguins.csv -t body_mass_g")
    assert_agrees(record, smf.ols("body_mass_g ~ " + "+".join(frame.columns.drop("body_mass_g")), frame).fit())
    assert record["rows"] == {"read": 344, "used": 333, "missing": 11, "zero_weight": 0}
    assert '"sex" (11)' in record["notes"][0]


@pytest.mark.parametrize("size", [300, 1 << 21])
@pytest.mark.parametrize("terms", ["a + b + g", "a + b - 1", "a * g + h", "g * h + c", "a + a:g", "g / a"])
def test_weighted_fits_agree_with_statsmodels_in_any_chunks(cli, table, chunked, size, terms):
    chunked(size)
    assert_agrees(cli.fit(f"t.csv -f 'y ~ {terms}' -w w"), smf.wls(f"y ~ {terms}", table, weights=table.w).fit())


def test_rows_of_weight_zero_count_for_nothing(cli, table):
    table.assign(w=table.w * (table.g != "north")).to_csv("zero.csv", index=False)
    record, rest = cli.fit("zero.csv -t y -x a,g -w w"), table[table.g != "north"]
    assert_agrees(record, smf.wls("y ~ a + g", rest, weights=rest.w).fit())
    assert record["rows"]["zero_weight"] == len(table) - len(rest)


def test_a_reference_level_first_seen_on_the_last_line_is_still_the_reference(cli, table, chunked):
    chunked(500)
    table.loc[len(table) - 1, ["g", "h"]] = ["east", "maybe"]
    table.to_csv("late.csv", index=False)
    record = cli.fit("late.csv -t y -x a,g,h")
    assert list(record["coefficients"]) == ["Intercept", "a", "g[north]", "g[south]", "g[west]", "h[no]"]
    assert record["dropped"] == ["h[yes]"]
    assert record["statistics"]["sse"] == approx(smf.ols("y ~ a + g + h", table[:-1]).fit().ssr)


def test_parts_are_matched_by_name_and_threads_change_no_digit(cli, table, chunked):
    chunked(700)
    table[:100].to_csv("p1.csv", index=False)
    table[100:][table.columns[::-1]].to_csv("p2.csv", index=False, sep=";", decimal=",")
    one, many = (cli.fit(f"'p?.csv' -t y -x a,b,g --jobs {jobs}") for jobs in (1, 5))
    assert one["coefficients"] == many["coefficients"]
    assert_agrees(one, smf.ols("y ~ a + b + g", table).fit())


def test_reference_categorical_exclude_and_no_intercept(cli, table):
    record = cli.fit("t.csv -t y --exclude site,w,b,c,h --categorical fold --reference g=west")
    reference = smf.ols("y ~ a + C(g, Treatment('west')) + C(fold)", table).fit()
    assert by_term(record)["g[north]"] == approx(reference.params["C(g, Treatment('west'))[T.north]"])
    assert by_term(record)["fold[5]"] == approx(reference.params["C(fold)[T.5]"])
    assert by_term(cli.fit("t.csv -t y -x g --no-intercept")) == approx(
        {f"g[{k}]": v for k, v in table.groupby("g").y.mean().items()}
    )


def test_a_dependence_hidden_in_timestamps_is_named(cli):
    random = np.random.default_rng(0)
    start, duration = 1.7e9 + random.integers(0, 10**6, 30) / 10, random.integers(10, 900, 30) / 10
    frame = pd.DataFrame({"start": start, "end": (start + duration).round(1), "duration": duration})
    frame.assign(constant=0.1, y=duration + random.normal(size=30)).to_csv("d.csv", index=False)
    record = cli.fit("d.csv -t y")
    assert record["dropped"] == ["duration", "constant"]
    assert '"duration" depends exactly on "start" and "end"' in record["notes"][0]
    assert record["curvature"]["convexity"] == "convex"


def test_more_terms_than_rows_is_said_and_leaves_nulls(cli):
    record = cli.fit("- -t y", stdin="a,b,c,y\n1,5,2,3\n2,1,7,4\n4,2,1,9\n")
    assert "more terms (4) than rows (3)" in record["notes"][0]
    assert np.isnan(column(record, "std_error")).all()
    assert record["statistics"]["sigma"] is None


def test_a_constant_target_has_no_r_squared(cli):
    record = cli.fit("- -t y", stdin="x,y\n1,0.1\n2,0.1\n4,0.1\n")
    assert record["statistics"]["r_squared"] is None
    assert column(record) == approx([0.1, 0], abs=1e-15)


def test_curvature_is_that_of_the_raw_hessian(cli, table):
    x = np.column_stack([np.ones(len(table)), table.a, table.a**2, table.b])
    values = np.linalg.svd(x, compute_uv=False) ** 2 / len(x)
    shape = cli.fit("t.csv -t y -x a,b --poly a=2")["curvature"]
    assert shape["condition_number"] == approx(values[0] / values[-1], rel=1e-7)
    assert shape["stable_learning_rate"] == approx(2 / values[0])


def test_the_report_fits_80_columns_and_never_cuts(cli, monkeypatch):
    assert max(map(len, cli("fit penguins.csv -t body_mass_g -s gd --anova --diagnostics").out.splitlines())) <= 80
    assert "H = 25.2992 + 0.771556 T" in cli("fit humidity.csv -t H").out
    monkeypatch.setenv("COLUMNS", "20")
    name = "[bold]a very long name indeed[/bold]"
    Path("n.csv").write_text(f"{name},y\n1000000,2\n2000000,3\n4000000,4\n")
    out = cli("fit n.csv -t y").out
    assert f"{name}  6.42857e-07" in out
    assert "…" not in out
