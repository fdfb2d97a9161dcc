"""Scoring new rows, and the model file."""

import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx


@pytest.fixture
def model(cli, table):
    cli("fit t.csv -t y -x a,g --save m.json")
    return smf.ols("y ~ a + g", table).fit()


@pytest.mark.parametrize(("interval", "prefix"), [("confidence", "mean"), ("prediction", "obs")])
def test_intervals_agree_with_statsmodels(cli, table, model, chunked, interval, prefix):
    chunked(2000)
    result = cli(f"predict m.json t.csv --interval {interval} --level 0.8 --no-inputs")
    expected = model.get_prediction().summary_frame(0.2)[["mean", f"{prefix}_ci_lower", f"{prefix}_ci_upper"]]
    assert result.csv.to_numpy() == approx(expected.to_numpy())
    assert (
        f"RMSE {np.sqrt(model.ssr / 240):.6g}, MAE {model.resid.abs().mean():.6g}, R² {model.rsquared:.6g}"
        in result.err
    )


def test_one_row_out_for_each_row_in_with_its_text_unchanged(cli, model):
    lines = ["G,note,a", 'west,"007, x",50.00', "west,,", "moon,=1+1,50", "west,,5e2"]
    result = cli("predict m.json - --no-escape-formulas", stdin="\r\n".join(lines))
    assert [line.rpartition(",")[0] for line in result.out.splitlines()] == lines
    expected = model.predict(pd.DataFrame({"a": [50, 500], "g": "west"}))
    assert result.csv.prediction.tolist() == approx([expected[0], np.nan, np.nan, expected[1]], nan_ok=True)
    assert all(words in result.err for words in ('missing values in "a" (1)', '"moon" in "g"', "1 row outside"))
    assert "'=1+1" in cli("predict m.json -", stdin="\n".join(lines)).out
    assert len(cli("predict m.json - --no-inputs", stdin="\n".join(lines)).csv) == 4
    assert "line 3" in cli.error("predict m.json - --missing error", stdin="\n".join(lines))


def test_a_blank_line_in_a_single_column_is_a_missing_value(cli):
    cli("fit humidity.csv -t H --save m.json")
    assert cli("predict m.json -", stdin="T\n70\n\n80\n\n").csv.prediction.isna().tolist() == [False, True, False]


def test_new_rows_are_read_with_the_models_types(cli):
    cli("fit - -t y --categorical k --save m.json", stdin="k,on,y\n02,TRUE,1\n2,TRUE,5\n02,FALSE,2\n2,FALSE,6\n")
    assert cli("predict m.json -", stdin="k,on\n02,true\n2,False\n").csv.prediction.tolist() == approx([1, 6])
    cli("fit - -t y --save m.json", stdin="day,y\n13/01/2024,13\n20/01/2024,20\n25/01/2024,25\n")
    for day in ("01/02/2024", "2024-02-01", "1 Feb 2024"):
        assert cli(f"predict m.json --at 'day={day}'").csv.prediction[0] == approx(32)


def test_at_scores_one_point(cli, model):
    expected = model.predict(pd.DataFrame({"a": [40], "g": "south"}))[0]
    assert cli("predict m.json --at a=40 --at g=south --format json").json == [
        {"a": "40", "g": "south", "prediction": approx(expected)}
    ]
    assert '"g"' in cli.error("predict m.json --at a=40")
    assert '"moon"' in cli.error("predict m.json --at a=40,g=moon")
    assert '"a"' in cli.error("predict m.json -", stdin="g,b\nwest,1\n")


def test_notes_on_scale_names_and_broken_dependence(cli, table):
    cli("fit - -f 'log(y) ~ c + k' --save m.json", stdin="c,k,y\n1,274.15,2\n2,275.15,3\n4,277.15,9\n5,278.15,9\n")
    assert "break the dependence" not in cli("predict m.json -", stdin="c,k\n3,276.15\n").err
    result = cli("predict m.json -", stdin="c,k,prediction\n3,280,1\n3,276.15,1\n")
    assert "on the scale of log(y)" in result.err
    assert "break the dependence" in result.err
    assert result.out.startswith("c,k,prediction,prediction_2\n")


def test_intervals_that_are_not_valid_are_refused(cli, table):
    cli("fit t.csv -t y -x a --lasso 1 --save m.json")
    assert "--bayes" in cli.error("predict m.json t.csv --interval confidence")


def test_a_cut_newer_or_foreign_file_is_refused_by_name(cli, model):
    text = Path("m.json").read_text()
    for content, words in (
        (text[:99], "damaged"),
        (text.replace('"version": 3', '"version": 4'), "Upgrade"),
        ("{}", "not a"),
    ):
        Path("bad.json").write_text(content)
        message = cli.error("predict bad.json t.csv")
        assert "bad.json" in message
        assert words in message
    assert "model comes first" in cli.error("predict t.csv m.json")


def test_no_damage_to_a_model_gives_a_traceback(cli, table):
    cli("fit t.csv -f 'log(y) ~ poly(a, 2) + g * sqrt(c) + I(2 * a)' --by h -w w --save m.json")
    chance, refused = random.Random(0), 0
    for _ in range(300):
        document = json.loads(Path("m.json").read_text())
        holder, key = document, chance.choice(["design", "design", "fits", "fits", "level"])
        while isinstance(holder[key], dict | list) and holder[key] and chance.random() < 0.85:
            holder = holder[key]
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = chance.choice([None, "x", -1, 99, 0.5, 10**400, 1e308, [], {}, [[]], True, ["exec", ["column"]]])
        Path("bad.json").write_text(json.dumps(document))
        refused += cli("predict bad.json t.csv --interval prediction", status=None).status == 1
    assert refused > 200


def test_a_model_remembers_that_it_did_not_converge(cli, table):
    cli("fit t.csv -t y -x a,b -s gd --max-iter 1 --save m.json", status=3)
    assert "did not converge" in cli("predict m.json t.csv -q").err


def test_the_header_is_copied_as_it_is_written(cli, model):
    assert cli("predict m.json -", stdin=",a,g\n0,50,west\n").out.startswith(",a,g,prediction\n")


def test_written_effects_and_slopes_add_up_to_the_predictions(cli, table):
    slope = cli.fit("t.csv -f 'y ~ a | site + g:h' --save m.json --effects e.csv")["coefficients"]["a"]["estimate"]
    effects = pd.read_csv("e.csv").set_index(["factor", "level"]).effect
    expected = slope * table.a + table.site.map(effects["site"]) + (table.g + ":" + table.h).map(effects["g:h"])
    assert cli("predict m.json t.csv").csv.prediction.tolist() == approx(expected.tolist(), nan_ok=True)
    assert "--effects needs --absorb" in cli.error("fit t.csv -t y --effects e.csv", status=2)


@pytest.mark.parametrize(("written", "unit"), [("{}%", 0.01), ("${}.00", 1)])
def test_a_model_of_formatted_numbers_takes_typed_ones(cli, written, unit):
    x, y = np.array([10, 20, 40, 70]), np.array([1, 3, 4, 9])
    pd.DataFrame({"x": map(written.format, x), "y": y}).to_csv("d.csv", index=False)
    cli.fit("d.csv -t y --save m.json")
    pd.DataFrame({"x": x * float(unit)}).to_parquet("new.parquet")
    assert cli("predict m.json new.parquet").csv.prediction.to_numpy() == approx(np.polyval(np.polyfit(x, y, 1), x))
