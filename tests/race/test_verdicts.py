"""What a race may claim: who finished, who won, and why a run was slow."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import QuantileRegressor

import linfit
from linfit.solvers import SMOOTH_LOSSES, Solver, Step

SWINGING = "momentum:learning_rate=0.02,momentum=0.999"


@pytest.mark.parametrize("flags", ["", "--tol 1e-6", "--tol 1e-3", "--max-iter 55"])
def test_swinging_through_the_line_is_not_finishing(cli, flags):
    run = cli(f"compare humidity.csv -t H -s {SWINGING} --max-iter 400 {flags} --format json").json["runs"][0]
    assert run["finish"] is None
    assert "momentum 0.999" in run["explanation"]
    assert "learning rate" not in run["explanation"]


def test_the_finish_is_the_last_crossing(cli):
    line = "compare humidity.csv -t H -s momentum:learning_rate=0.02,momentum=0.95 --finish 1e-3"
    trace = cli(f"{line} --trace -").csv
    outside = trace.iteration[trace.gap > 1e-3]
    assert (outside.diff() > 1).any()
    assert cli(f"{line} --format json").json["runs"][0]["finish"]["iterations"] == outside.max() + 1


@pytest.mark.parametrize(("rate", "momentum"), [(1, 0.5), (1, 0.9), (0.1, 0.998), (0.02, 0.999)])
def test_a_heavy_ball_finishes_where_its_own_recurrence_does(cli, rate, momentum):
    """It may land on the minimum and fly on, and a lucky gap must not make it look stalled."""
    r_squared = pd.read_csv("humidity.csv").corr().iloc[0, 1] ** 2
    error, velocity, outside = 1.0, 0.0, 0
    for iteration in range(1, 40_000):
        velocity = momentum * velocity + error
        error -= rate * velocity
        outside = iteration if error**2 * r_squared / (1 - r_squared) > 1e-6 else outside
    line = f"compare humidity.csv -t H -s momentum:learning_rate={rate},momentum={momentum} --rank iterations"
    assert cli(f"{line} --max-iter 40000 --format json").json["runs"][0]["finish"]["iterations"] == outside + 1


def test_an_outside_solver_that_cannot_take_the_start_is_skipped(cli):
    run = cli("compare humidity.csv -t H -s sklearn --init 1,2 --format json").json["runs"][0]
    assert run["status"] == "skipped"
    assert "--init" in run["reason"]


def test_highs_is_charged_the_iterations_that_it_reports(cli, table):
    run = cli("compare t.csv -t y -x a,c --loss absolute -s sklearn --rank iterations --format json").json["runs"][0]
    own = QuantileRegressor(alpha=0).fit(table[["a", "c"]], table.y).n_iter_
    assert run["finish"]["iterations"] == approx(own, rel=0.5)


def test_wins_break_a_tie_in_the_ranking(cli):
    line = "compare humidity.csv -t H -s sklearn:solver=cd -s cd --sweep ridge=1,10 --rank iterations --format json"
    first, second = cli(line).json["ranking"]
    assert first["relative_time"] == second["relative_time"]
    assert first["wins"] >= second["wins"]


def test_nobody_wins_from_the_optimum(cli):
    line = "compare humidity.csv -t H --lasso 1000 -s cd,gd"
    assert cli(f"{line} --format json").json["problems"][0]["winner"] is None
    assert "no winner" in " ".join(cli(line).out.split())


def test_a_first_call_is_not_charged(cli):
    delays = [0.3]

    @dataclass(frozen=True)
    class Compiling(Solver):
        def steps(self, problem, w, random):
            while True:
                time.sleep(delays.pop() if delays else 0)
                w = w - problem.gradient(w)
                yield Step(w)

    run = linfit.compare("humidity.csv", target="H", solver=Compiling()).runs[0]
    assert run["setup_seconds"] >= 0.3 > run["seconds"]


@pytest.mark.parametrize("command", [linfit.fit, linfit.compare])
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", "huber", "absolute", "quantile"])
def test_the_gradient_is_that_of_the_value(cli, table, command, loss):
    pairs = []

    @dataclass(frozen=True)
    class Probing(Solver):
        accepts = SMOOTH_LOSSES | {"absolute", "quantile"}

        def steps(self, problem, w, random):
            point, move = random.normal(size=(2, len(w))) * [[0.3], [1e-7]]
            pairs.append(
                (problem.value(point + move) - problem.value(point - move), 2 * problem.gradient(point) @ move)
            )
            yield Step(w)

    formula = "I(y > 70) ~ a + g" if loss == "logistic" else "y ~ a + g"
    with pytest.warns(linfit.LinfitWarning) if command is linfit.fit else nullcontext():
        command(table, formula=formula, weights="w", loss=loss, solver=Probing())
    assert pairs[0][0] == approx(pairs[0][1], rel=1e-5, abs=0)


def test_step_sizes_are_ranked_by_their_iterations(cli):
    line = "compare humidity.csv -t H -s gd --sweep learning_rate="
    assert "best setting of gd is learning_rate=0.9." in cli(f"{line}0.7,0.8,0.9,1.2").out
    assert "No one setting" in cli(f"{line}0.7,0.9,1.1").out


def test_a_solver_that_cannot_take_a_problem_has_not_failed_it(cli):
    problem = '[[problem]]\nname = "{}"\ndata = "humidity.csv"\ntarget = "H"\n{}\n'
    Path("s.toml").write_text(problem.format("plain", "") + problem.format("lasso", "lasso = 1"))
    ranking = cli("compare --suite s.toml -s gd:learning_rate=0.001,qr --max-iter 20000 --format json").json["ranking"]
    assert [(each["solver"], each["finished"], each["files"], each["skipped"]) for each in ranking][:1] == [
        ("qr", 1, 1, 1)
    ]


def test_subgradient_descent_takes_no_proximal_step(cli):
    line = "humidity.csv -t H --lasso 20 --init 80,0.01 --learning-rate 0.1 --max-iter 1"
    slopes = [
        cli.fit(f"{line} -s {name}", status=None)["coefficients"]["T"]["estimate"] for name in ("gd", "subgradient")
    ]
    assert slopes[0] == 0 > slopes[1]


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_only_a_default_step_pays_for_eigenvalues(cli, loss):
    runs = cli(f"compare humidity.csv -t H --loss {loss} -s gd,gd:learning_rate=0.01 --format json").json["runs"]
    assert ["eigenvalue_seconds" in run for run in runs] == [True, False]


@pytest.mark.parametrize(("lasso", "closed"), [(0, False), (40, False), (44, True)])
def test_a_valley_is_blamed_unless_a_lasso_has_closed_it(cli, lasso, closed):
    line = "compare ill_conditioned.csv -t price -s gd:learning_rate=0.001 --max-iter 3000 --format json"
    (run,) = cli(f"{line} --lasso {lasso}").json["runs"]
    assert (run["coefficients"]["rooms"] == 0) == closed
    assert ("condition number" not in run["explanation"]) == closed


def test_a_small_stochastic_fit_earns_more_digits(cli):
    assert "H = 25.3 + 0.772 T" in cli("fit humidity.csv -t H -s sgd").out
    assert cli.fit("humidity.csv -t H -s sgd --tol 1e-6")["solver"]["iterations"] < 500
