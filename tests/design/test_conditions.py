"""--where, --holdout and conditions in terms give what filtering in pandas gives."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from records import by_term, column

import linfit


@pytest.fixture
def rows(table):
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(table)), "D")
    table["open"] = table.h == "yes"
    table.loc[::9, "c"] = np.nan
    table.to_csv("t.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ("a > 50", "a > 50"),
        ("40 <= a < 60", "40 <= a < 60"),
        ("g == 'west' or not a - 2*w > 45 and h != \"no\"", "g == 'west' or (a - 2*w <= 45 and h != 'no')"),
        ("g in ('north', 'south') & fold not in (1, 2)", "g != 'west' and fold > 2"),
        ("site < 's2'", "site < 's2'"),
        ("not c > 3000", "c <= 3000"),
        ("c > 3000 or a > 55", "c > 3000 or a > 55"),
        ("day >= '2024-03-01' and day < 2024-06-01", "'2024-03-01' <= day < '2024-06-01'"),
        ("open", "open"),
        ("open == false", "not open"),
        ("log(a)^2 > 15", "a > exp(sqrt(15))"),
    ],
)
def test_where_keeps_the_rows_that_pandas_keeps(rows, chunked, condition, query):
    chunked(3000)
    kept = rows.query(query)
    record = linfit.fit("t.csv", "y", features="a,b", where=condition).record
    assert column(record) == approx(np.array(smf.ols("y ~ a + b", kept).fit().params))
    assert (record["rows"]["read"], record["rows"]["filtered"]) == (len(rows), len(rows) - len(kept))


def test_a_stray_cell_matters_only_in_a_row_that_may_be_kept(cli):
    text = "k,x,y\n" + "".join(f"a,{x},{x * x}\n" for x in range(8)) + "b,oops,3\n" * 20
    assert cli.fit("- -t y -x x --where 'k == \"a\"'", stdin=text)["rows"]["used"] == 8
    text = text.replace("b,oops,3\n" * 19, "")
    assert cli.fit("- -t y -x x --where 'x > 1' --where 'k == \"a\"'", stdin=text)["rows"]["used"] == 6
    assert 'line 10: column "x" holds "oops"' in cli.error("fit - -t y -x x --where 'x > 1'", stdin=text)


@pytest.mark.parametrize(
    ("condition", "status", "words"),
    [
        ("aa > 1", 1, 'at character 1 ("aa"): t.csv has no column "aa". Did you mean "a"?'),
        ("g == west", 1, "Text goes in quotes"),
        ("g > 1", 1, 'compares the text in "g" with a number'),
        ('a == "1"', 1, 'compares the numbers in "a" with text'),
        ("day > 2024", 1, "compares dates with a number"),
        ('day > "soon"', 1, "holds dates, and this is none"),
        ("a > 1e9", 1, "no row of t.csv meets --where"),
        ("a + 1", 2, "needs a comparison"),
        ("a >", 2, "at its end"),
        ('g == "west', 2, "quote is not closed"),
        ('open("ran", "w")', 2, "cannot be used there"),
        ("(" * 41 + "a > 1" + ")" * 41, 2, "nest deeper"),
        ("not " * 300 + "a > 1", 2, "limit of 200"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_condition_is_one_clear_error(cli, rows, condition, status, words):
    assert words in cli.error(f"fit t.csv -t y -x a --where '{condition}'", status=status)
    assert not os.path.exists("ran")


def test_held_out_rows_are_scored_by_their_own_groups_fit(cli, rows):
    record = cli.fit("t.csv -t y -x a,b --by g --where 'a > 35' --holdout 'fold == 1'")
    for label, own in rows[rows.a > 35].groupby("g"):
        held_out = own[own.fold == 1]
        errors = held_out.y - smf.ols("y ~ a + b", own[own.fold != 1]).fit().predict(held_out)
        figures = [
            len(errors),
            np.sqrt((errors**2).mean()),
            errors.abs().mean(),
            1 - (errors**2).mean() / held_out.y.var(ddof=0),
        ]
        assert list(record["groups"][label]["holdout"].values()) == approx(figures)
        assert record["groups"][label]["rows"]["held_out"] == len(held_out)
    assert "meets --holdout" in cli.error("fit t.csv -t y -x a --holdout 'a < 0'")
    assert "leaves no row" in cli.error("fit t.csv -t y -x a --holdout 'a > 0'")


def test_conditions_are_terms_and_weights_are_expressions(cli, rows):
    record = cli.fit("t.csv -f 'y ~ I(a > 50) + I(g == \"west\"):b + factor(h)' -w 'I(1/a^2)' --save m.json")
    rows = rows.assign(high=(rows.a > 50) * 1.0, west=(rows.g == "west") * rows.b)
    reference = smf.wls("y ~ high + west + h", rows, weights=1 / rows.a**2).fit()
    assert by_term(record)["I(a > 50)"] == approx(reference.params["high"])
    bounds = reference.get_prediction(rows, weights=1 / rows.a**2).summary_frame()
    assert cli("predict m.json t.csv --interval prediction").csv.upper.tolist() == approx(bounds.obs_ci_upper.tolist())


def test_predict_writes_only_the_rows_that_where_keeps(cli, rows):
    cli("fit t.csv -t y -x a --save m.json")
    everything = cli("predict m.json t.csv").csv
    pd.testing.assert_frame_equal(
        cli("predict m.json t.csv --where 'g == \"west\"'").csv,
        everything[everything.g == "west"].reset_index(drop=True),
    )
    assert "meets --where" in cli.error("predict m.json t.csv --where 'a < 0'")


def test_at_scores_the_grid_of_its_lists_and_ranges(cli, rows):
    rows.assign(g=rows.g.replace("west", "west, far")).to_csv("t.csv", index=False)
    cli("fit t.csv -t y -x a,g,day --save m.json")
    found = cli(
        "predict m.json --at a=0.1..0.3:0.1,7 --at g=north,south --at 'g=west, far' --at day=2024-02-28..2024-03-01"
    ).csv
    assert found.a.unique().tolist() == [0.1, 0.2, 0.3, 7]
    assert (len(found), found.g.nunique(), found.day[1]) == (36, 3, "2024-02-29")
    Path("grid.csv").write_text(found.drop(columns="prediction").to_csv(index=False))
    assert found.prediction.tolist() == approx(cli("predict m.json grid.csv").csv.prediction.tolist())
    assert "one number or a list" in cli.error("predict m.json --at a=1,077.5,g=north,day=2024-01-01", status=2)
    assert "LOW..HIGH" in cli.error("predict m.json --at a=3..1,g=north,day=2024-01-01", status=2)
    assert "the limit" in cli.error("predict m.json --at a=0..1e9:1,g=north,day=2024-01-01", status=2)
