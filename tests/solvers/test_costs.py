"""What the driver charges a run, and what it keeps of it."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from problems import make, sample, solve
from pytest import approx

from linfit.objectives.penalty import Penalty
from linfit.solvers import Solver, Step
from linfit.solvers import _registry as registry

DATA = sample("squared", count=60)


@pytest.fixture
def clock(monkeypatch):
    """Time stands still, except for what a test adds to it."""
    now = [0.0]
    for module in ("objectives.meter", "solvers._driver"):
        monkeypatch.setattr(f"linfit.{module}.perf_counter", lambda: now[0])

    def slowed(owner, name, seconds):
        function = getattr(owner, name)

        def slow(*arguments):
            now[0] += seconds
            return function(*arguments)

        monkeypatch.setattr(owner, name, slow)

    return slowed


def test_every_run_that_uses_the_spectrum_pays_for_it_and_no_other_does(clock):
    clock(np.linalg, "eigvalsh", 7)
    problem = make("squared", *DATA)
    runs = [solve(problem, name) for name in ("momentum", "gd", "lbfgs", "qr")]
    runs += [solve(problem, f"{name}:learning_rate=0.01", max_iter=3) for name in ("gd", "momentum", "sgd")]
    assert [sum(run.set_up.values()) for run in runs] == [7, 7, 0, 0, 0, 0, 0]
    assert not any(run.seconds for run in runs)


def test_refereeing_does_not_spend_the_time_limit(clock):
    problem = make("squared", *DATA)
    clock(problem, "certify", 100)
    assert solve(problem, "gd", max_seconds=5).converged
    clock(problem, "proximal", 1)
    run = solve(problem, "gd", max_seconds=5)
    assert run.out_of_time and (run.iterations, run.seconds) == (5, 5)


@dataclass(frozen=True)
class Plain(Solver):
    declared: int = 0

    def steps(self, problem, start, random):
        w = start
        while True:
            w = w - 0.5 * problem.gradient(w)
            yield Step(w, passes=self.declared)


def test_a_plug_in_for_one_loss_has_the_usual_tolerance(monkeypatch):
    monkeypatch.setattr(Plain, "accepts", frozenset({"logistic"}))
    run = solve(make("logistic", *sample("logistic")), Plain())
    assert run.converged and run.tolerance == 1e-12


def test_a_pass_that_the_referee_made_first_is_still_charged(clock):
    problem = make("logistic", *sample("logistic"))
    clock(problem, "reduce", 1)
    run = solve(problem, Plain(), max_iter=9)
    assert (run.passes, run.seconds) == (9, 9)


@pytest.mark.parametrize(("loss", "declared", "each"), [("squared", 0, 0), ("squared", 2, 2), ("logistic", 1, 1)])
def test_declared_passes_count_but_not_twice(loss, declared, each):
    assert solve(make(loss, *sample(loss)), Plain(declared), max_iter=5).passes == 5 * each


@pytest.mark.parametrize("name", ["gd", "momentum", "nesterov", "adagrad", "adam", "cd", "lbfgs", "cg"])
def test_on_rows_each_gradient_costs_a_pass_and_the_iterates_are_the_same(name):
    runs = [solve(make("squared", *DATA, penalty=Penalty(ridge=2), on_rows=on), name, tol=1e-9) for on in (False, True)]
    assert np.array(runs[1].trace.path) == approx(np.array(runs[0].trace.path), abs=1e-9)
    assert runs[0].passes == 0
    assert runs[1].iterations <= runs[1].passes <= (2 if name == "cg" else 1) * runs[1].iterations + 2


@pytest.mark.parametrize(("loss", "name"), [("squared", "gd"), ("squared", "saga"), ("poisson", "newton")])
def test_the_finish_is_the_first_iterate_within_its_gap(loss, name):
    problem = make(loss, *sample(loss))
    run = solve(problem, name, finish_gap=1e-3)
    gaps = np.array(run.trace.values) / run.value - 1
    first = int((gaps <= 1e-3).argmax())
    assert run.finish == (first, run.trace.passes[first], run.trace.points[first].seconds)
    assert 0 < first < run.iterations
    assert run.trace.points[0].gap == approx(gaps[0])


def test_a_run_goes_on_to_a_finish_beyond_its_usual_tolerance():
    assert solve(make("squared", *DATA), "sgd", finish_gap=1e-7).finish is not None


BATCHED = [f"{name}:batch_size=7" for name in ("momentum", "nesterov", "adagrad", "adam")]


@pytest.mark.parametrize(
    "specification",
    [
        "gd",
        "gd:schedule=decay",
        "momentum",
        "nesterov",
        "adagrad",
        "adam",
        "sgd",
        "minibatch",
        "saga",
        "svrg",
        *BATCHED,
    ],
)
def test_the_resolved_options_repeat_the_run(specification):
    problem = make("squared", *DATA)
    solver = registry.build(specification, {})[1]
    options = solver.resolved(problem)
    assert options["learning_rate"] > 0
    assert solve(problem, type(solver)(**options), max_iter=6).w == approx(solve(problem, solver, max_iter=6).w)


@pytest.mark.parametrize("name", ["gd", "momentum", "nesterov", "sgd"])
def test_the_decay_constant_sets_the_schedule(name):
    run = solve(make("squared", *DATA), f"{name}:learning_rate=0.01,decay=0.5", max_iter=3)
    assert [point.learning_rate for point in run.trace.points[1:]] == approx([0.01, 0.01 / 1.5, 0.01 / 2])


def test_only_linear_solvers_have_a_rate():
    problem = make("squared", *DATA)
    descent = solve(problem, "gd")
    assert 0.8 < descent.observed_rate / registry.build("gd", {})[1].predicted_rate(problem) <= 1
    assert 0 < solve(problem, "saga").observed_rate < 1
    noisy = solve(problem, "sgd")
    assert noisy.observed_rate is None and noisy.trace.observed_power > 0.5


def test_a_large_model_keeps_only_the_iterates_asked_for():
    run = solve(make("squared", *sample("squared", width=12)), "gd", kept_steps=3)
    assert len(run.trace.path) == 4 < run.iterations


def test_each_update_of_a_small_stochastic_run_is_kept():
    x = np.array([1.0, 2.0, 4.0])
    y = np.array([2.0, 3.0, 9.0])
    run = solve(make("squared", x, y, textbook=True), "sgd:learning_rate=0.01", max_iter=2)
    w = np.zeros(2)
    for update, i in zip(run.trace.updates, itertools.chain(range(3), range(3)), strict=True):
        w = w - 0.01 * (w[0] + w[1] * x[i] - y[i]) * np.array([1, x[i]])
        assert update.w == approx(w) and update.rows.tolist() == [i]
