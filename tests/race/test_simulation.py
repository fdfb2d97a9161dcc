from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import linfit
from linfit.options.objective import LOSSES


@pytest.mark.parametrize(
    ("rows", "columns", "condition"), [(12, 10, 1e4), (50, 2, 1), (90_001, 7, 30), (300, 80, 1e11)]
)
def test_the_condition_number_is_the_one_asked_for(rows, columns, condition):
    frame = linfit.simulate(rows=rows, columns=columns, condition=condition, seed=rows)
    x = frame.drop(columns="y").to_numpy()
    assert x.shape == (rows, columns)
    assert np.linalg.cond((x - x.mean(axis=0)) / x.std(axis=0)) ** 2 == approx(condition, rel=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_fit_recovers_the_true_coefficients(loss):
    frame = linfit.simulate(rows=20_000, columns=4, nonzero=2, noise=0.5, loss=loss)
    truth = pd.Series(frame.attrs["coefficients"])
    model = linfit.fit(frame, target="y", loss=loss)
    table = model.table()
    assert (truth[1:] != 0).tolist() == (table.p_value[1:] < 1e-5).tolist()
    assert (truth[1:] != 0).sum() == 2
    assert ((table.estimate - truth) / table.std_error).abs().max() < 4
    noise = {"squared": ("sigma", 0.5), "gamma": ("dispersion", 0.25), "negbin": ("theta", 4)}
    if loss in noise:
        assert model.record["statistics"][noise[loss][0]] == approx(noise[loss][1], rel=0.1)


def test_the_command_writes_what_python_returns_and_says_the_truth(cli):
    made = cli("simulate --rows 30 --columns 3 --nonzero 1 --noise 0 --seed 4")
    assert made.csv.to_numpy() == approx(linfit.simulate(rows=30, columns=3, nonzero=1, noise=0, seed=4).to_numpy())
    found = cli.fit("- -t y", stdin=made.out)["coefficients"]
    said = ", ".join(f"{name} {row['estimate']:g}" for name, row in found.items() if abs(row["estimate"]) > 1e-9)
    assert f"{said}. The other slopes are 0." in " ".join(made.err.split())
    assert made.out == cli("simulate --rows 30 --columns 3 --nonzero 1 --noise 0 --seed 4").out
    assert made.out != cli("simulate --rows 30 --columns 3 --nonzero 1 --noise 0 --seed 5").out


def test_it_replaces_only_its_own_files(cli):
    cli("simulate -o made.csv")
    cli("simulate --rows 7 --columns 9 -o made.csv")
    assert pd.read_csv("made.csv").shape == (7, 10)
    Path("mine.csv").write_text("x1,y\n1.5,2\n")
    assert "would overwrite" in cli.error("simulate -o mine.csv", status=2)


@pytest.mark.parametrize(
    "flags", ["--nonzero 6", "--columns 1 --condition 5", "--condition 0.5", "--loss poisson --noise 0", "-o a.xlsx"]
)
def test_what_cannot_be_made_is_refused(cli, flags):
    assert flags.split()[-2] in cli.error(f"simulate {flags}", status=2)


def test_a_suite_of_made_problems_shows_how_cost_grows_with_conditioning(cli):
    problem = "[[problem]]\nsimulate = {{rows = 400, columns = 150, condition = {}}}\n"
    Path("s.toml").write_text(problem.format(10) + problem.format(1000))
    race = cli(
        "compare --suite s.toml -s gd,momentum --rank iterations --panel condition --plot c.svg --format json"
    ).json
    assert [each["condition_number"] for each in race["problems"]] == approx([10, 1000])
    gd, momentum = np.log10([run["finish"]["iterations"] for run in race["runs"]]).reshape(2, 2).T
    assert (np.diff(gd)[0] / 2, np.diff(momentum)[0] / 2) == approx((1, 0.5), abs=0.12)
    assert "slope of √κ" in Path("c.svg").read_text()
    again = cli(race["problems"][0]["name"]).out
    assert cli.fit("- -t y", stdin=again)["statistics"]["sse"] == approx(race["runs"][0]["sse"])
