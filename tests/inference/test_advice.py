"""Explanations are true, and following each piece of advice helps."""

import re

import pytest
from pytest import approx

import linfit
from linfit.solvers import Solver, Step

MASS = {"target": "body_mass_g", "features": "bill_length_mm,flipper_length_mm"}
SEX = {"target": "sex", "features": "bill_depth_mm,body_mass_g", "loss": "logistic"}
SOLVER_OPTIONS = ("learning_rate", "schedule", "decay", "batch_size")


def run_of(options):
    return linfit.compare("penguins.csv", **options).runs[0]


def followed(options, remedy):
    """The options after one piece of advice."""
    if found := re.match(r"dropping --([\w-]+)", remedy):
        name = found[1].replace("-", "_")
        assert name in options
        return {key: value for key, value in options.items() if key != name}
    if found := re.fullmatch(r"a larger --([\w-]+)", remedy):
        name = found[1].replace("-", "_")
        return options | {name: 8 * options[name]}
    flags = dict(re.findall(r"--(\w+) (\S+)", remedy))
    assert flags
    if "solver" in flags:
        return {key: value for key, value in options.items() if key not in SOLVER_OPTIONS} | flags
    return options | {key: float(value) if key == "tol" else value for key, value in flags.items()}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (MASS | {"solver": "gd", "learning_rate": 1e-3}, "too small"),
        (MASS | {"solver": "gd", "learning_rate": 5.0}, "steepest along"),
        (MASS | {"solver": "gd", "learning_rate": 1.2}, "overshoot"),
        (MASS | {"solver": "gd", "decay": 5.0}, "has decayed"),
        (MASS | {"solver": "gd", "textbook": True}, "narrow valley"),
        (MASS | {"solver": "momentum", "learning_rate": 9.0}, "steepest along"),
        (MASS | {"solver": "adam", "learning_rate": 1e-4}, "too small"),
        (MASS | {"solver": "sgd", "learning_rate": 1e-6}, "too small"),
        (MASS | {"solver": "sgd", "learning_rate": 0.15}, "noise"),
        (MASS | {"solver": "sgd", "learning_rate": 3.0}, "one row"),
        (MASS | {"solver": "minibatch", "learning_rate": 1e-4}, "too small"),
        (MASS | {"solver": "saga", "learning_rate": 1e-5}, "too small"),
        (MASS | {"solver": "gd", "learning_rate": 1e-3, "lasso": 10}, "too small"),
        (MASS | {"solver": "gd", "learning_rate": 1e-3, "loss": "huber"}, "too small"),
        (MASS | {"solver": "subgradient", "learning_rate": 1e-4, "loss": "absolute"}, "kinks"),
        (SEX | {"solver": "gd", "learning_rate": 0.01}, "too small"),
        (SEX | {"solver": "gd", "learning_rate": 300.0}, "overshoot"),
        (SEX | {"solver": "sgd", "learning_rate": 0.5}, "noise"),
    ],
)
def test_following_each_piece_of_advice_helps(cli, monkeypatch, options, cause):
    monkeypatch.setattr("linfit.race.timing.REPEAT_SECONDS", 0)
    options = options | {"max_iter": 30}
    run = run_of(options)
    causes, _, remedies = run["explanation"].partition("Try ")
    assert cause in causes
    assert ("noise" in causes) == (cause == "noise")
    for remedy in remedies.rstrip(".").split(", or "):
        after = run_of(followed(options, remedy))
        assert after["status"] == "converged" or after["gap"] < (run["gap"] or float("inf")), remedy


@pytest.mark.parametrize("solver", ["gd", "momentum", "nesterov", "sgd", "minibatch"])
def test_a_stable_limit_follows_from_the_curvature_beside_it(cli, solver):
    run = run_of(MASS | {"solver": solver, "learning_rate": 50.0})
    numerator, curvature, limit = map(float, re.search(r"below (\S+)/(\S+) = (\S+),", run["explanation"]).groups())
    assert f" {curvature:.3g}" in run["explanation"].partition(" so ")[0]
    assert numerator / curvature == approx(limit, rel=0.01)
    assert run_of(MASS | {"solver": solver, "learning_rate": 0.98 * limit, "max_iter": 200})["status"] != "diverged"


class Stuck(Solver):
    def steps(self, problem, start, random):
        yield Step(start)


def test_more_iterations_are_not_offered_for_a_stall_or_a_time_limit(cli):
    stalled = run_of(MASS | {"solver": Stuck()})
    timed_out = run_of(MASS | {"solver": "gd", "textbook": True, "max_seconds": 0.01})
    assert (stalled["status"], stalled["explanation"]) == ("stalled", "Try --solver qr.")
    assert "--max-seconds" in timed_out["explanation"]
    assert "--max-iter" not in timed_out["explanation"]


def test_only_linear_convergence_is_given_a_factor_and_a_bound_is_no_prediction(cli):
    def said(solver):
        return " ".join(cli(f"fit penguins.csv -t body_mass_g -s {solver}").out.split())

    assert "multiplied" not in said("sgd")
    assert "theory's worst case" in said("cg")
    assert "theory predicts" in said("gd")


def test_a_loose_stop_rule_is_not_taken_for_the_rounding_floor(cli):
    assert "lower --tol" in cli("fit penguins.csv -t body_mass_g -s gd --stop step --tol 0.1").err
