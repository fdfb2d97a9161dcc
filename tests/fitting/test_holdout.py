"""A random --holdout, and predict --metrics."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics

import linfit


def held(cli, flags):
    cli(f"fit t.csv -t y {flags} --residuals r.csv")
    return pd.read_csv("r.csv").fitted.isna().to_numpy()


@pytest.mark.parametrize("share", [1, 20, 33, 50, 85])
def test_the_share_is_exact_and_is_what_is_scored(cli, table, share):
    rows = held(cli, f"-x a --holdout {share}%")
    assert rows.sum() == round(2.4 * share)
    slope, intercept = np.polyfit(table.a[~rows], table.y[~rows], 1)
    found = cli.fit(f"t.csv -t y -x a --holdout {share}%")["holdout"]
    assert found["mae"] == approx((table.y - intercept - slope * table.a)[rows].abs().mean())


def test_the_rows_depend_only_on_the_seed(cli, table, chunked):
    first = held(cli, "-x a --holdout 20% --seed 3")
    expected = cli.fit("t.csv -t y -x a --holdout 20% --seed 3")["holdout"]
    chunked(900)
    assert (held(cli, "-x b,g --holdout 20% --seed 3") == first).all()
    assert (held(cli, "-x a --holdout 20% --seed 4") != first).any()
    assert linfit.fit(table, target="y", features="a", holdout="20%", seed=3).record["holdout"] == approx(expected)
    assert cli.fit("- -t y -x a --holdout 20% --seed 3", stdin=Path("t.csv").read_text())["holdout"] == approx(expected)


def test_every_row_is_about_as_likely():
    rows = pd.DataFrame({"y": 2.0 ** np.arange(10)})
    times = np.zeros(10)
    for seed in range(200):
        mean = linfit.fit(rows, formula="y ~ 1", holdout="30%", seed=seed).coefficients["Intercept"]
        times += [not round(7 * mean) >> place & 1 for place in range(10)]
    assert times == approx(np.full(10, 60), abs=22)


def test_whole_clusters_are_held_out_of_the_rows_that_where_keeps(cli, table):
    rows = held(cli, "-x a --cluster site --holdout 25%")
    assert table.site[rows].nunique() == 10
    assert set(table.site[rows]).isdisjoint(table.site[~rows])
    counts = cli.fit("t.csv -t y -x a --where 'a > 50' --holdout 25%")["rows"]
    assert counts["held_out"] == round((table.a > 50).sum() / 4)


@pytest.mark.parametrize("flags", ["0%", "100%", "x%", "20% --holdout 'a > 1'", "20% --frequency fold"])
def test_shares_that_cannot_be_drawn(cli, table, flags):
    assert "--holdout" in cli.error(f"fit t.csv -t y -x a --holdout {flags}", status=2)


def test_metrics_are_scikit_learns(cli, table):
    cli("fit t.csv -t h -x a,y --loss logistic --save m.json")
    scores, events = cli("predict m.json t.csv --metrics a.json").csv.prediction, table.h == "yes"
    found = cli("predict m.json t.csv --metrics -").json
    assert found == json.loads(Path("a.json").read_text()) == linfit.load("m.json").metrics("t.csv")
    assert (found["auc"], found["log_loss"]) == approx(
        (metrics.roc_auc_score(events, scores), metrics.log_loss(events, scores))
    )
    assert cli("predict m.json t.csv --metrics - -o p.csv").json == found
    assert len(pd.read_csv("p.csv")) == 240


def test_a_gate_never_passes_on_no_evidence(cli):
    cli("fit humidity.csv -t H --save m.json")
    assert 'lacks "H"' in cli.error("predict m.json - --metrics -", stdin="T\n70\n")
    assert "no metrics" in cli.error("predict m.json - --metrics -", stdin="T,H\n70,\n")
    assert "line 4" in cli.error("predict m.json - --metrics -", stdin="T,H\n70,80\n71,80\n72,8o\n")
    assert "would overwrite" in cli.error("predict m.json humidity.csv --metrics penguins.csv", status=2)
