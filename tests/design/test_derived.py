"""--let gives what a file with that column would give."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import linfit

LETS = "--let 'r=a/c' --let 'big = a > 50' --let 'north=g == \"north\"' --let 'r2=sqrt(r) + big' --let 'z=y - a'"


@pytest.fixture
def written(table):
    table.loc[[3, 9], "a"] = np.nan
    table.to_csv("t.csv", index=False)
    big = (table.a > 50).astype("Int64").mask(table.a.isna())
    r = table.a / table.c
    full = table.assign(r=r, big=big, north=1 * (table.g == "north"), r2=np.sqrt(r) + big, z=table.y - table.a)
    full.to_csv("full.csv", index=False)
    return full


def figures(result):
    fits = result.get("groups", {"": result}).values()
    return [fit["rows"]["used"] for fit in fits] + [
        row[key] for fit in fits for row in fit["coefficients"].values() for key in ("estimate", "std_error")
    ]


@pytest.mark.parametrize(
    "model",
    [
        "-t z -x r,b",
        "-f 'log(r2) ~ ns(z, 3) + C(north) * b'",
        "-t y -x r --poly r=3 -w r2",
        "-t y -x b --where 'r2 > 1 and north == 0' --holdout 'r > 0.03'",
        "-t big -x c,north --loss logistic --offset r",
        "-t y -x b --by big",
        "-t y -x b,r --absorb big --cluster site",
        "-t y -x b,big --categorical big --reference big=1 --cluster north",
        "-t y -x r2 --scheduler local --jobs 1",
    ],
)
def test_it_stands_wherever_a_column_may(cli, written, chunked, model):
    chunked(3000)
    assert figures(cli.fit(f"t.csv {LETS} {model} --save a.json")) == approx(
        figures(cli.fit(f"full.csv {model} --save b.json"))
    )
    expected = cli("predict b.json full.csv").csv.prediction
    assert cli("predict a.json t.csv").csv.prediction.tolist() == approx(expected.tolist(), nan_ok=True)


def test_default_features_do_not_leak_the_target(cli, table):
    found = cli.fit("t.csv --let 'z=y-a' --let 'leak=y*c' --let 'r=b/c' -t z --exclude g,h,site,fold,w")
    assert list(found["coefficients"]) == ["Intercept", "b", "c", "r"]
    assert "is the target" in cli.error("fit t.csv --let 'leak=y*c' -t y -x leak", status=2)


def test_predict_derives_it_again_or_takes_it_as_given(cli, table):
    slope = cli.fit("t.csv --let 'r=a/c' -t y -x r --save m.json")["coefficients"]
    expected = approx([slope["Intercept"]["estimate"] + 0.5 * slope["r"]["estimate"]])
    for given in ("--at a=1,c=2", "--at r=0.5"):
        assert cli(f"predict m.json {given}").csv.prediction.tolist() == expected
    for text in ("r\n0.5\n", "a,c,r\n1,2,77\n", "a;c\n1,5;3\n"):
        assert cli("predict m.json -", stdin=text).csv.prediction.tolist() == expected
    assert len(cli("predict m.json t.csv --where 'r > 0.02'").csv) == (table.a / table.c > 0.02).sum()
    assert 'a value for "c"' in cli.error("predict m.json --at a=1")
    assert "both" in cli.error("predict m.json --at a=1,c=2,r=3", status=2)
    model = linfit.fit(table, target="y", features="r", let={"r": "a/c"})
    assert model.predict(pd.DataFrame({"a": [1], "c": [2]})).prediction.tolist() == expected


def test_its_inputs_are_checked_and_rows_left_out_do_no_harm(cli):
    rows = "".join(f"{x},{x % 3 + 1},{x * x}\n" for x in range(1, 12))
    Path("t.csv").write_text(f"a,b,y\n{rows}5,0,1\n")
    assert 'line 13: r is undefined where column "a" holds 5 and column "b" holds 0' in cli.error(
        "fit t.csv --let r=a/b -t y -x r"
    )
    assert cli.fit("t.csv --let r=a/b -t y -x r --where 'b > 0'")["rows"]["used"] == 11
    Path("t.csv").write_text(f"a,b,y\n{rows}-999,1,1\n")
    for use in ("-x r", "-x b --where 'r < 9'"):
        assert "--na a=-999" in cli.error(f"fit t.csv --let r=a/b -t y {use}")
    assert cli.fit("t.csv --let r=a/b -t y -x r --na a=-999")["rows"]["used"] == 11


@pytest.mark.parametrize(
    ("let", "words", "status"),
    [
        ("a/c", "a name, = and", 2),
        ("a==c", "a name, = and", 2),
        ("a=c*2", "already", 1),
        ("r=g*2", "holds text", 1),
        ("r=r+1", 'no column "r"', 1),
        ("r=3", "holds no column", 2),
        ("r=__import__(a)", "cannot be used", 2),
    ],
)
def test_faults(cli, table, let, words, status):
    assert words in cli.error(f"fit t.csv --let '{let}' -t y -x b", status=status)


def test_a_model_whose_columns_go_in_a_circle_is_damaged(cli, table):
    cli("fit t.csv --let r=a/c -t y -x r --save m.json")
    saved = json.loads(Path("m.json").read_text())
    next(each for each in saved["design"]["columns"] if each["name"] == "r")["expression"] = ["column", "r"]
    Path("m.json").write_text(json.dumps(saved))
    assert "damaged" in cli.error("predict m.json t.csv")


def test_a_derived_column_serves_as_what_it_is_made_of(cli, table):
    assert cli.fit("t.csv --let 'big=a>50' -t y -x c --where big")["rows"]["used"] == (table.a > 50).sum()
    cli.fit("t.csv --let 'ly=log(y)' -t ly -x a --save derived.json")
    ratio = np.exp(np.polyfit(table.a, np.log(table.y), 1)[0])
    assert f"{ratio:.5f}" in cli("table derived.json --ratios").out


def test_a_derived_column_that_cannot_move_alone_has_no_margin(cli, table):
    assert 'use "a"' in cli.error("fit t.csv --let d=a-50 -f 'y ~ d + I(a^2)' --margins d")
    found = cli.fit("t.csv --let r=c/a -f 'y ~ r + a' --margins r")
    assert found["margins"]["r"]["estimate"] == approx(found["coefficients"]["r"]["estimate"])


def test_predict_says_when_it_passes_over_a_column_of_a_derived_name(cli, table):
    cli.fit("t.csv --let r=c/a -t y -x r --save m.json")
    table.assign(r=0).to_csv("new.csv", index=False)
    assert 'derived "r" again' in cli("predict m.json new.csv").err
