"""Sweeps, suites, and solvers of one's own."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from pytest import approx

import linfit
from linfit.solvers import Solver, Step
from linfit.solvers.gd import GradientDescent

RACE = "compare humidity.csv -t H"
SUITE = """
[[problem]]
name = "wet"
data = "../humidity.csv"
target = "H"
[[problem]]
name = "birds"
data = "../penguins.csv"
formula = "sex ~ body_mass_g"
loss = "logistic"
ridge = 2
[[problem]]
name = "lost"
data = "nowhere.csv"
target = "y"
"""
MINE = """
from dataclasses import dataclass
from linfit.solvers import Solver, Step

@dataclass(frozen=True)
class Plain(Solver):
    size: float = 0.5

    def steps(self, problem, w, random):
        while True:
            w = w - self.size * problem.gradient(w)
            yield Step(w, self.size)
"""


@dataclass(frozen=True)
class Halfway(Solver):
    def steps(self, problem, w, random):
        while True:
            w = w - 0.5 * problem.gradient(w)
            yield Step(w, 0.5)


def labels(cli, flags):
    return [run["solver"] for run in cli(f"{RACE} {flags} --max-iter 1 --format json").json["runs"]]


def test_a_list_of_solvers_may_carry_options(cli):
    expected = ["qr", "adam:beta1=0.5,epsilon=0.1", "gd", "momentum:momentum=0.1"]
    assert labels(cli, f"-s {','.join(expected)}") == expected


def test_each_solver_is_swept_over_the_options_that_it_has_and_was_not_given(cli):
    found = labels(cli, "-s qr,gd,momentum,nesterov:momentum=0 --sweep learning_rate=0.1,0.2 --sweep momentum=0.3,0.4")
    assert found == [
        "qr",
        *(f"gd:learning_rate={rate}" for rate in (0.1, 0.2)),
        *(f"momentum:learning_rate={rate},momentum={beta}" for rate in (0.1, 0.2) for beta in (0.3, 0.4)),
        *(f"nesterov:momentum=0,learning_rate={rate}" for rate in (0.1, 0.2)),
    ]


@pytest.mark.parametrize(
    ("sweep", "values"),
    [
        ("learning_rate=1e-6..1", [1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1]),
        ("momentum=0.1..0.9:3", [0.1, 0.5, 0.9]),
        ("batch_size=1..4", [1, 2, 3, 4]),
    ],
)
def test_ranges(cli, sweep, values):
    assert [float(label.partition("=")[2]) for label in labels(cli, f"-s momentum --sweep {sweep}")] == values


def test_the_best_setting_is_named(cli):
    out = cli(f"{RACE} -s gd --sweep learning_rate=0.001,0.9,50 --max-iter 20").out
    assert "The best setting of gd is learning_rate=0.9." in out
    assert "diverged" in out


def test_a_value_that_suits_only_some_solvers_skips_the_others(cli):
    runs = cli(f"{RACE} -s gd,adam --sweep schedule=line-search --format json").json["runs"]
    assert [run["status"] for run in runs] == ["converged", "skipped"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-s gd --sweep speed=1,2", "learning_rate, schedule, decay, ridge and lasso"),
        ("-s gd --sweep learning_rate", "needs values"),
        ("-s gd --sweep learning_rate=1,-1", "above 0"),
        ("-s gd --sweep learning_rate=2..1", "LOW..HIGH"),
        ("-s gd --sweep learning_rate=1,2 --learning-rate 3", "does not go with"),
        ("-s gd --sweep learning_rate=1..2:999999999", "the limit is 1,000"),
        ("-s momentum --sweep learning_rate=1..9:40 --sweep momentum=0..0.9:40", "1,600 runs"),
    ],
)
def test_bad_sweeps_are_refused_before_any_data_is_read(cli, flags, words):
    assert words in cli.error(f"compare absent.csv -t H {flags}", 2)


def test_a_suite_gives_each_problem_its_own_model(cli):
    Path("sub").mkdir()
    Path("sub/s.toml").write_text(SUITE)
    record = cli("compare --suite sub/s.toml -s qr,lbfgs --format json").json
    problems = [(each["name"], each["loss"], each["penalty"]["ridge"]) for each in record["problems"]]
    assert problems == [("wet", "squared", 0), ("birds", "logistic", 2)]
    assert [(row["solver"], row["finished"], row["files"]) for row in record["ranking"]] == [
        ("lbfgs", 2, 2),
        ("qr", 1, 1),
    ]
    seconds = {run["solver"]: run["finish"]["seconds"] for run in record["runs"] if run["problem"] == "wet"}
    assert record["ranking"][0]["ratios"] == {"wet": approx(seconds["lbfgs"] / min(seconds.values())), "birds": 1}
    assert "would overwrite an input" in cli.error("compare --suite sub/s.toml --trace humidity.csv", 2)
    with pytest.warns(linfit.errors.LinfitWarning, match="lost"):
        assert len(linfit.compare(suite=Path("sub/s.toml"), solver="newton").runs) == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[problem]]\ndata = "a.csv"\ntarget = "H"\nsolver = "./mine.py:Plain"', "Choose from name, data"),
        ('[[problem]]\ndata = "a.csv"\ntarget = "H"\nscheduler = "local"', 'no key "scheduler"'),
        ('[[problem]]\ndata = "a.csv"\ntarget = "H"\nloss = 3', "problem 1: --loss"),
        ('[[problem]]\ndata = "a.csv"', "--target"),
        ('[[problem]]\ntarget = "H"', '"data"'),
        ("[[problems]]", "only [[problem]]"),
        ("", "needs a [[problem]]"),
        ("data = ", "not valid TOML"),
    ],
)
def test_bad_suites(cli, text, words):
    Path("s.toml").write_text(text)
    assert words in cli.error("compare --suite s.toml", 2)


def test_a_solver_from_a_file(cli):
    Path("mine.py").write_text(MINE)
    slow, exact = cli(f"{RACE} -s ./mine.py:Plain,./mine.py:Plain:size=1 --format json").json["runs"]
    assert (slow["status"], exact["iterations"]) == ("converged", 1)
    assert slow["observed_rate"] == approx(0.25)
    assert cli.fit("humidity.csv -t H -s ./mine.py:Plain")["statistics"]["sse"] == approx(744.677216)
    assert "./mine.py:Plain" in cli.error(f"{RACE} -s ./mine.py:Other", 2)
    assert "no file" in cli.error(f"{RACE} -s ./absent.py:Plain", 2)
    Path("broken.py").write_text("1 +")
    assert "SyntaxError" in cli.error(f"{RACE} -s ./broken.py:Plain")


def test_solver_objects(cli):
    solvers = [Halfway(), GradientDescent(), "qr"]
    race = linfit.compare("humidity.csv", "H", solver=solvers, sweep={"learning_rate": [0.5, 1.0]})
    found = {run["solver"]: run["iterations"] for run in race.runs}
    assert list(found) == ["Halfway", "gd:learning_rate=0.5", "gd:learning_rate=1.0", "qr"]
    assert found["Halfway"] == found["gd:learning_rate=0.5"]
    assert linfit.fit("humidity.csv", "H", solver=Halfway()).record["solver"]["name"] == "Halfway"
