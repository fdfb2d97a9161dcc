"""The numbers in an animation. browser_tests/ checks that the page draws them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx


def stages(cli, line, status=0):
    cli(f"{line} --animate a.html", status=status)
    return json.loads(re.search(r'id="stages">(.*?)</script>', Path("a.html").read_text(encoding="utf-8"))[1])


def test_moments_are_those_of_the_rule_by_hand(cli):
    line = "fit humidity.csv -t H -s gd --textbook --learning-rate 0.0001 --max-iter 5"
    (stage,) = stages(cli, line, status=3)
    (run,) = stage["runs"]
    rows = pd.read_csv("humidity.csv")
    x, w = np.column_stack([np.ones(10), rows["T"]]), np.zeros(2)
    for position, arrow, fit in zip(run["positions"], run["arrows"], run["fits"], strict=True):
        gradient = x.T @ (x @ w - rows.H) / 10
        assert position == approx(w, rel=1e-5)
        assert fit == approx(w[0] + w[1] * np.array(stage["fitX"]), rel=1e-5)
        move = np.subtract(arrow, position)
        assert move / np.linalg.norm(move) == approx(-gradient / np.linalg.norm(gradient), abs=1e-3)
        w = w - 0.0001 * gradient


@pytest.mark.parametrize("solver", ["sgd", "saga", "svrg", "minibatch:batch_size=4"])
def test_an_epoch_marks_every_row_once(cli, chunked, solver):
    chunked(20)
    (stage,) = stages(cli, f"fit humidity.csv -t H -s {solver}")
    (run,) = stage["runs"]
    for epoch in (1, 2):
        used = [row for at, rows in zip(run["at"], run["rows"], strict=True) if epoch - 1 < at <= epoch for row in rows]
        assert sorted(used) == list(range(10))
    if solver == "sgd":  # a step is along its row's (1, x)
        t = pd.read_csv("humidity.csv")["T"]
        moves = np.diff(run["positions"][:11], axis=0)
        assert moves[:, 1] == approx(
            moves[:, 0] * ((t - t.mean()) / t.std(ddof=0))[np.ravel(run["rows"][1:11])], abs=1e-4
        )
    assert run["at"] == sorted(set(run["at"]))
    assert run["coefficients"][-1] == approx([25.2992, 0.771556], rel=1e-2)


@pytest.mark.parametrize("model", ["-t h -x a --loss logistic", "-t y -x a --loss huber", "-t y -x a,b --offset w"])
def test_the_last_moment_is_the_fit(cli, table, model):
    (stage,) = stages(cli, f"fit t.csv {model} -s lbfgs --tol 1e-9")
    found = [row["estimate"] for row in cli.fit(f"t.csv {model}")["coefficients"].values()]
    x, last = np.array(stage["fitX"]), stage["runs"][0]["fits"][-1]
    predictor = found[0] + found[1] * x if stage["isCurve"] else x
    assert last == approx(1 / (1 + np.exp(-predictor)) if "logistic" in model else predictor, rel=1e-3)


def test_the_largest_sweep_stays_under_ten_megabytes(cli):
    sweep = "--sweep learning_rate=0.01..0.02:40 --sweep momentum=0..0.5:25"
    (stage,) = stages(cli, f"compare humidity.csv -t H --poly T=2 -s momentum --max-iter 12 {sweep}")
    assert len(stage["runs"]) == 1000
    assert Path("a.html").stat().st_size < 10_000_000


def test_a_gif_moves_and_only_an_animation_is_replaced(cli):
    for _ in range(2):
        cli("compare humidity.csv -t H -s gd,cd --max-iter 12 --textbook --animate a.gif")
    assert Image.open("a.gif").n_frames > 12
    Path("mine.html").write_text("<!DOCTYPE html>\n<html>mine")
    assert "not an animation" in cli.error("fit humidity.csv -t H --animate mine.html", status=2)
    assert ".html or .gif" in cli.error("fit humidity.csv -t H --animate a.mp4", status=2)
    assert "little moves" in cli("fit humidity.csv -t H --animate a.html").err
