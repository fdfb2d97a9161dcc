"""Penalties as problems, and ranking by counts."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import linfit


@pytest.mark.filterwarnings("ignore::linfit.LinfitWarning")
@pytest.mark.parametrize("loss", ["squared", "logistic", "negbin"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nonnegative": True},
        {"unpenalized": "x1"},
        {"no_standardize": True, "weights": "w"},
        {"no_intercept": True},
    ],
    ids=str,
)
def test_all_of_the_largest_lasso_is_the_least_that_zeroes_every_slope(loss, options):
    frame = linfit.simulate(rows=200, columns=4, loss=loss, seed=2)
    frame = frame.assign(x2=5 * frame.x2 + 1, w=np.arange(200) % 3 + 1)

    def fit(lasso):
        model = linfit.fit(frame, formula="y ~ x1 + x2 + x3 + x4", loss=loss, lasso=lasso, **options)
        free = ("Intercept", options.get("unpenalized"))
        return model.record["penalty"]["lasso"], max(abs(v) for k, v in model.coefficients.items() if k not in free)

    (whole, none), (less, some) = fit("100%"), fit("99%")
    assert none < 1e-9 < 1e-5 < some
    assert less == approx(0.99 * whole)


def test_a_share_is_of_the_largest_covariance(cli, table):
    largest = max(abs(np.cov(table[name], table.y, ddof=0)[0, 1]) / table[name].std(ddof=0) for name in "abc")
    for more in ("", "--ridge cv", "--folds 3"):
        assert cli.fit(f"t.csv -t y -x a,b,c --lasso 10% {more}")["penalty"]["lasso"] == approx(largest / 10)
    assert "--ridge cannot be 10%" in cli.error("fit t.csv -t y --ridge 10%", status=2)
    assert "number" in cli.error("fit t.csv -t y -x a,b --lasso 10% --constraint 'a >= 1'", status=2)


@pytest.mark.parametrize("model", ["-t y -x a,b,c", "-t h -x a,b,y --loss logistic"])
def test_each_swept_penalty_is_a_problem_even_from_a_pipe(cli, table, model):
    line = f"compare - {model} -s newton,saga --sweep lasso=0,1%..100%:2 --sweep ridge=0,7 --format json"
    race = cli(f"{line} --panel penalty --plot p.png", stdin=Path("t.csv").read_text()).json
    assert len(race["problems"]) == 6
    for problem, run in zip(race["problems"], race["runs"][::2], strict=True):
        alone = cli.fit(f"t.csv {model} --lasso {problem['settings']['lasso']} --ridge {problem['settings']['ridge']}")
        assert run["problem"] == problem["name"]
        assert run["coefficients"] == approx({k: v["estimate"] for k, v in alone["coefficients"].items()}, abs=1e-9)
    assert race["problems"][3]["name"] == "-, lasso=1%, ridge=7"


def test_a_suites_own_penalty_is_not_swept(cli):
    problem = '[[problem]]\ndata = "humidity.csv"\ntarget = "H"\n'
    Path("s.toml").write_text(f"{problem}ridge = 5\n{problem}")
    race = cli("compare --suite s.toml -s qr --sweep ridge=1,2 --format json").json
    assert [each["penalty"]["ridge"] for each in race["problems"]] == [5, 1, 2]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--sweep lasso=1,2 --lasso 1", "drop one"),
        ("--sweep lasso=cv", "--lasso cv"),
        ("--sweep lasso=1..9%", "both ends"),
        ("--sweep ridge=-1", "0 or more"),
    ],
)
def test_faults_in_a_sweep_of_penalties(cli, flags, words):
    assert words in cli.error(f"compare humidity.csv -t H {flags}", status=2)


@pytest.mark.parametrize("rank", ["passes", "iterations"])
def test_a_count_decides_the_order(cli, rank):
    line = (
        f"compare penguins.csv -t sex -x body_mass_g,bill_depth_mm --loss logistic -s gd,svrg,lbfgs,saga --rank {rank}"
    )
    race = cli(f"{line} --each --format json").json
    counts = {run["solver"]: run["finish"][rank] for run in race["runs"]}
    least = min(counts.values())
    assert (race["problems"][0]["rank"], counts[race["problems"][0]["winner"]]) == (rank, least)
    assert {each["solver"]: each["relative_time"] for each in race["ranking"]} == approx(
        {solver: count / least for solver, count in counts.items()}
    )
    shown = [counts[row.split()[0]] for row in cli(line).out.splitlines()[4:8]]
    assert shown == sorted(counts.values())


def test_a_count_is_not_cut_short_by_the_clock_unasked(cli):
    line = "compare ill_conditioned.csv -t price -s gd --rank iterations"
    assert "another machine" in cli(f"{line} --max-seconds 1e-4").err
    assert "Level with it: svd" in " ".join(cli(f"{line} -s qr,svd").out.split())
