"""Races: who runs, what each is charged, and who wins."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import linfit
from linfit.solvers import _registry as registry


def runs(cli, line):
    return cli(f"compare {line} --format json").json["runs"]


def test_the_default_race_holds_every_solver_of_the_objective(cli, monkeypatch):
    monkeypatch.setattr("linfit.race.timing.REPEAT_SECONDS", 0)
    found = runs(cli, "penguins.csv -t body_mass_g")
    assert [run["solver"] for run in found] == registry.accepting(frozenset({"squared"}))
    assert [run["sse"] for run in found] == approx([26517018.12] * len(found), rel=1.1e-6)
    proximal = ["active-set", "cd", "gd", "nesterov", "newton", "saga", "svrg", "subgradient"]
    assert [run["solver"] for run in runs(cli, "humidity.csv -t H --lasso 1")] == proximal


def test_failures_are_rows_with_reasons_in_the_order_asked(cli):
    found = runs(cli, "humidity.csv -t H --lasso 1 -s gd:learning_rate=50 -s qr -s cd -s nesterov:batch_size=2")
    assert [run["status"] for run in found] == ["diverged", "skipped", "converged", "skipped"]
    assert "cannot take a lasso" in found[1]["reason"]


def test_observed_rates_match_theory_and_slowness_blames_the_columns(cli):
    gd, momentum = runs(cli, "ill_conditioned.csv -t price -s gd -s momentum")
    r = pd.read_csv("ill_conditioned.csv").corr().area.rooms  # the scaled eigenvalues are 1 ± r
    assert gd["predicted_rate"] == approx((1 - gd["learning_rate"] * (1 - r)) ** 2)
    assert gd["observed_rate"] == approx(gd["predicted_rate"], rel=1e-6)
    assert momentum["observed_rate"] == approx(momentum["predicted_rate"], rel=0.02)
    assert '"area"' in gd["explanation"]
    assert '"rooms"' in gd["explanation"]


def test_max_seconds_ends_a_hopeless_run_and_its_trace_stays_small(cli):
    (run,) = runs(cli, "penguins.csv -t body_mass_g -s gd --textbook --max-seconds 0.2 --trace t.csv")
    assert (run["status"], run["reason"]) == ("max_iter", "it used all its time")
    trace = pd.read_csv("t.csv")
    assert trace.iteration.iloc[-1] == run["iterations"]
    assert len(trace) < 2000


def test_repeat_gives_the_range_over_successive_seeds(cli):
    single = sorted(runs(cli, f"humidity.csv -t H -s sgd --seed {seed}")[0]["iterations"] for seed in (5, 6, 7))
    (run,) = runs(cli, "humidity.csv -t H -s sgd --seed 5 --repeat 3")
    assert list(run["repeats"]["iterations"].values()) == single


def test_each_ranks_solvers_and_survives_a_bad_file(cli):
    Path("bad.csv").write_text("T,H\n1,2\n2,3,4\n")
    Path("few.csv").write_text("T,H\n1,2\n2,3\n4,4\n")
    line = "compare humidity.csv bad.csv few.csv -t H --each -s gd:learning_rate=9 -s qr"
    record = cli(f"{line} --format json").json
    assert [(row["solver"], row["converged"]) for row in record["ranking"]] == [("qr", 2), ("gd:learning_rate=9", 0)]
    assert [row["files"] for row in record["ranking"]] == [2, 2]
    assert "bad.csv line 3" in record["runs"][2]["reason"]
    assert "Ranking" in cli(line).out
    assert cli(f"{line} --format csv").csv.file.tolist() == sorted(
        ["humidity.csv", "bad.csv", "few.csv"] * 2, key=line.index
    )


def test_runs_are_ranked_at_one_finish_line_by_their_whole_cost(cli):
    record = cli(
        "compare penguins.csv -t body_mass_g -s qr,momentum,sgd --finish 1e-4 --format json --trace t.csv"
    ).json
    qr, momentum, sgd = record["runs"]
    trace = pd.read_csv("t.csv")
    for run in record["runs"]:
        own = trace[trace.solver == run["solver"]]
        crossed = own[own.iteration > own.iteration[own.gap > 1e-4].max()].iloc[0]
        assert (run["finish"]["iterations"], run["finish"]["passes"]) == (crossed.iteration, crossed.passes)
        assert run["finish"]["seconds"] == approx(sum(run["set_up"].values()) + crossed.seconds)
        assert run["total_seconds"] == approx(sum(run["set_up"].values()) + run["seconds"])
        assert run["timing"]["min"] <= run["finish"]["seconds"] <= run["timing"]["max"]
    assert qr["set_up"]["summary"] == sgd["set_up"]["summary"] > 0
    assert ["spectrum" in run["set_up"] for run in (qr, momentum)] == [False, True]
    assert ["rows" in run["set_up"] for run in (qr, momentum, sgd)] == [False, False, True]
    assert record["problems"][0]["winner"] == min(record["runs"], key=lambda run: run["finish"]["seconds"])["solver"]


@pytest.mark.parametrize(("flags", "gap"), [("", 1e-6), ("--tol 1e-3", 1e-3), ("--stop step --tol 1e-9", 1e-6)])
def test_the_finish_line_follows_a_tolerance_only_if_that_is_a_gap(cli, flags, gap):
    assert cli(f"compare humidity.csv -t H -s gd {flags} --format json").json["problems"][0]["finish_gap"] == gap


def test_on_rows_each_gradient_costs_a_pass(cli):
    (on_summary,) = runs(cli, "penguins.csv -t body_mass_g -s nesterov")
    (on_rows,) = runs(cli, "penguins.csv -t body_mass_g -s nesterov --on rows")
    assert on_rows["iterations"] == approx(on_summary["iterations"], abs=1)
    assert on_summary["passes"] == 1
    assert on_rows["passes"] - on_rows["iterations"] in (1, 2)


def test_the_record_is_enough_to_repeat_a_run(cli):
    record = cli("compare penguins.csv -t body_mass_g -x sex,year -s minibatch --repeat 2 --seed 4 --format json").json
    (run,) = record["runs"]
    (problem,) = record["problems"]
    options = ",".join(f"{key}={value}" for key, value in run["options"].items())
    for seed in run["repeats"]["seeds"]:
        settings = problem["settings"] | {"seed": seed["seed"], "repeat": 1, "tol": run["tolerance"]}
        (again,) = linfit.compare(problem["file"], solver=f"minibatch:{options}", **settings).runs
        assert (again["iterations"], again["gap"]) == (seed["iterations"], seed["gap"])


def test_the_objective_is_the_mean_loss_plus_the_penalties(cli):
    frame = pd.read_csv("penguins.csv").dropna(subset=["sex", "body_mass_g"])
    x = frame.body_mass_g
    line = "penguins.csv -t sex -x body_mass_g --loss logistic --ridge 3 --lasso 0.01 -s newton"
    (run,) = runs(cli, line)
    intercept, slope = run["coefficients"].values()
    predictor = intercept + slope * x
    loss = (np.logaddexp(0, predictor) - (frame.sex == "male") * predictor).sum()
    u = slope * x.std(ddof=0)
    assert run["objective"] == approx((loss + 3 * u**2 / 2) / len(x) + 0.01 * abs(u))
    assert "Objective" in cli(f"compare {line}").out


def test_separated_data_has_no_race(cli):
    Path("s.csv").write_text("x,y\n1,0\n2,0\n3,1\n4,1\n")
    assert "separation" in cli.error("compare s.csv -t y --loss logistic")


def test_the_report_names_a_winner_and_folds_equal_reasons(cli):
    line = "compare humidity.csv -t H --lasso 1 -s qr,svd,cg,cd,gd:learning_rate=50"
    text = " ".join(cli(line).out.split())
    assert "cd won" in text
    assert "Skipped qr, svd and cg: cannot take a lasso" in text
    assert "Whole runs" not in text
    assert "Whole runs" in cli(f"{line} --details").out


def test_the_columns_of_every_race_come_first(cli):
    columns = list(cli("compare humidity.csv -t H -s qr,gd --format csv").csv)
    assert columns[-3:] == ["finish_seconds", "coefficient[Intercept]", "coefficient[T]"]
