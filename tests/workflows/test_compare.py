"""Races, and their pictures."""

from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

from linfit.solvers import _registry as registry


def runs(cli, line):
    return cli(f"compare {line} --format json").json["runs"]


def test_the_default_race_holds_every_solver_of_the_objective(cli):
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
    assert "bad.csv line 3" in record["runs"][2]["reason"]
    assert "Ranking" in cli(line).out
    assert cli(f"{line} --format csv").csv.file.tolist() == sorted(
        ["humidity.csv", "bad.csv", "few.csv"] * 2, key=line.index
    )


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_pictures_take_the_format_of_their_name(cli, suffix, magic):
    cli(f"compare humidity.csv -t H -s gd:learning_rate=50 -s cd -s sgd --plot race.{suffix}")
    assert Path(f"race.{suffix}").read_bytes().startswith(magic)


@pytest.mark.parametrize(
    ("line", "titles"),
    [
        ("compare humidity.csv -t H", ["Gap by iteration", "Gap by time", "Paths over the loss"]),
        ("fit humidity.csv -t H -s sgd", ["Data and fit", "Gap by iteration"]),
        ("fit t.csv -t y -x a,b --diagnostics", ["Observed against fitted", "Normal Q-Q", "against leverage"]),
        ("fit t.csv -t y -x a,b --lasso cv", ["Path of the slopes", "Held-out error"]),
        ("fit t.csv -t y --poly a=2 -x a --by g", ["north: Data and fit", "west: Data and fit"]),
    ],
)
def test_the_terminal_and_files_show_the_same_panels(cli, table, line, titles):
    out = cli(f"{line} --plot -").out
    cli(f"{line} --plot p.svg")
    assert any("\u2800" < mark <= "\u28ff" for mark in out)
    assert max(map(len, out.splitlines())) <= 80
    assert all(title in out and title in Path("p.svg").read_text(encoding="utf-8") for title in titles)


def test_a_terminal_plot_stays_out_of_json(cli):
    result = cli("fit humidity.csv -t H --plot - --format json")
    assert result.json["target"] == "H"
    assert "Data and fit" in result.err
