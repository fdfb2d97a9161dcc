import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import linfit
from linfit.solvers import OutsideSolver, Unsupported

MINE = """
import numpy as np
from linfit.solvers import OutsideSolver

class Exact(OutsideSolver):
    def solve(self, task, budget):
        print("chatter")
        w = np.linalg.lstsq(np.c_[np.ones(len(task.y)), task.x], task.y, rcond=None)[0]
        task.x[:] = 0
        return w[0], w[1:]

class Lazy(OutsideSolver):
    def solve(self, task, budget):
        return 0.0, np.zeros(task.x.shape[1])

class Broken(OutsideSolver):
    def solve(self, task, budget):
        raise RuntimeError("no luck")

class Short(OutsideSolver):
    def solve(self, task, budget):
        return 0.0, np.zeros(1)
"""


def problem(loss):
    """Columns of unequal scale, with weights and an offset."""
    frame = linfit.simulate(rows=300, columns=3, loss=loss, seed=3)
    random = np.random.default_rng(0)
    return frame.assign(x1=3 * frame.x1 + 2, w=random.integers(1, 4, 300), o=random.normal(0, 0.3, 300))


CASES = [
    *[(f"sklearn:solver={name}", "squared", {"ridge": 30}) for name in ("cholesky", "svd", "lsqr", "sparse_cg")],
    *[(f"sklearn:solver={name}", "squared", {"ridge": 30}) for name in ("saga", "lbfgs", "newton-cholesky", "cd")],
    ("sklearn", "squared", {}),
    ("sklearn", "squared", {"nonnegative": True}),
    ("sklearn", "squared", {"offset": "o", "ridge": 3}),
    ("sklearn", "squared", {"lasso": 0.3, "ridge": 30}),
    ("sklearn", "squared", {"lasso": 0.3, "ridge": 30, "no_standardize": True}),
    ("sklearn", "squared", {"lasso": 0.3, "no_intercept": True}),
    ("sklearn", "squared", {"lasso": 0.3, "textbook": True}),
    ("sklearn:precompute=true", "squared", {"lasso": "10%", "nonnegative": True}),
    *[(f"sklearn:solver={name}", "logistic", {"ridge": 30}) for name in ("lbfgs", "newton-cg", "newton-cholesky")],
    ("sklearn", "logistic", {}),
    ("sklearn", "logistic", {"lasso": 0.02, "ridge": 10}),
    ("sklearn:solver=liblinear", "logistic", {"lasso": 0.02, "no_intercept": True}),
    ("sklearn", "poisson", {"ridge": 100, "offset": "o"}),
    ("sklearn", "gamma", {"ridge": 100, "offset": "o"}),
    ("sklearn", "quantile", {"quantile": 0.8}),
    ("sklearn", "absolute", {"no_intercept": True}),
    *[(f"scipy:method={name}", "squared", {"ridge": 30}) for name in ("BFGS", "CG", "Newton-CG", "trust-ncg", "TNC")],
    *[(f"scipy:method={name}", "logistic", {"ridge": 30}) for name in ("SLSQP", "Nelder-Mead", "Powell")],
    *[("scipy", loss, {}) for loss in ("squared", "probit", "negbin", "huber")],
    ("scipy", "poisson", {"nonnegative": True, "offset": "o", "ridge": 50, "unpenalized": "x2"}),
]


@pytest.mark.filterwarnings("ignore::linfit.LinfitWarning")
@pytest.mark.parametrize(("solver", "loss", "options"), CASES, ids=str)
def test_each_reaches_our_optimum(solver, loss, options):
    data, given = problem(loss), {"target": "y", "features": "x1,x2,x3", "weights": "w", "loss": loss, **options}
    (run,) = linfit.compare(data, solver=solver, finish=1e-9, rank="iterations", **given).runs
    assert run["finish"], run
    assert run["coefficients"] == approx(linfit.fit(data, **given).coefficients, abs=2e-3)


def test_shares_become_two_weighted_rows():
    data = problem("logistic").assign(
        y=lambda frame: np.minimum(frame.y + 1, frame.w) / (frame.w + 1), w=lambda f: f.w + 1
    )
    given = {"target": "y", "features": "x1,x2", "weights": "w", "loss": "logistic", "ridge": 5}
    assert linfit.fit(data, solver="sklearn", **given).coefficients == approx(
        linfit.fit(data, **given).coefficients, abs=1e-5
    )


@pytest.mark.parametrize(
    ("solver", "flags", "reason"),
    [
        ("scipy", "--lasso 0.1", "cannot take a lasso"),
        ("scipy:method=CG", "--nonnegative", "CG takes no bounds"),
        ("sklearn", "--loss huber", "cannot take huber loss"),
        ("sklearn:solver=saga", "--lasso 0.1", "are cd and sgd"),
        ("sklearn", "--ridge 1 --unpenalized a", "unpenalised"),
        ("sklearn", "--constraint 'a <= 0.1'", "--nonnegative"),
        ("sklearn", "--memory 1kb", "Raise --memory"),
        ("sklearn:solver=lbfgs", "--rank passes", "how often it reads the rows"),
    ],
)
def test_one_that_cannot_take_the_objective_is_skipped_with_the_reason(cli, table, solver, flags, reason):
    theirs, ours = cli(f"compare t.csv -t y -x a,b -s {solver} -s newton {flags} --format json").json["runs"]
    assert (theirs["status"], theirs.get("failed"), bool(ours["finish"])) == ("skipped", None, True)
    assert reason in theirs["reason"]
    if "--rank" not in flags:
        assert reason in cli.error(f"fit t.csv -t y -x a,b -s {solver} {flags}", status=2)


def test_a_users_solvers_are_refereed_and_fail_alone(cli, table):
    Path("mine.py").write_text(MINE)
    line = "compare t.csv -t y -x a,b -s cg " + " ".join(
        f"-s mine.py:{k}" for k in ("Exact", "Lazy", "Broken", "Short")
    )
    cg, exact, lazy, broken, short = cli(f"{line} --format json").json["runs"]
    assert exact["coefficients"] == approx(cg["coefficients"])
    assert (exact["finish"]["iterations"], exact["finish"]["passes"]) == (1, None)
    assert (set(exact["set_up"]), set(cg["set_up"])) == ({"rows"}, {"summary"})
    assert (lazy["status"], lazy["finish"]) == ("stalled", None)
    assert "no luck" in broken["reason"]
    assert "2 slopes" in short["reason"]
    assert "mine.py:Lazy (stalled" in cli(f"{line} --details --plot race.png --panel time,iterations,paths").out


def calling(code):
    return MINE.replace('raise RuntimeError("no luck")', f"import os, signal, sys; {code}")


@pytest.mark.parametrize("given", ["", "0", "3", "'no licence'"])
def test_a_solver_that_exits_has_failed(cli, given):
    Path("mine.py").write_text(calling(f"sys.exit({given})"))
    Path("script.py").write_text(f"import sys; sys.exit({given})")
    qr, broken = cli("compare humidity.csv -t H -s qr -s mine.py:Broken --format json").json["runs"]
    assert (qr["status"], broken["failed"]) == ("converged", True)
    assert "mine.py:Broken failed: SystemExit" in cli.error("fit humidity.csv -t H -s mine.py:Broken")
    assert "failed to load: SystemExit" in cli.error("fit humidity.csv -t H -s script.py:Any")


def test_a_signal_inside_a_solver_ends_the_race(cli):
    Path("mine.py").write_text(calling("os.kill(os.getpid(), signal.SIGTERM)"))
    line = "-m linfit compare humidity.csv -t H -s mine.py:Broken -s qr"
    done = subprocess.run([sys.executable, *line.split()], capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (143, b"", b"")


@dataclass(frozen=True)
class Descent(OutsideSolver):
    size: float = 0.1

    def solve(self, task, budget):
        if task.loss != "squared":
            raise Unsupported("it knows only squares")
        slopes = np.zeros(task.x.shape[1])
        for _ in range(budget):
            slopes -= self.size * (task.weights * (task.x @ slopes - task.y)) @ task.x / len(task.y)
        return 0.0, slopes


@pytest.mark.parametrize("size", [0.5, 0.05])
def test_it_is_charged_the_least_budget_that_finishes(size):
    solvers = [Descent(size), f"gd:learning_rate={size}"]
    theirs, ours = linfit.compare(problem("squared"), formula="y ~ x1 + x2 + x3", solver=solvers).runs
    assert ours["finish"]["iterations"] <= theirs["finish"]["iterations"] <= 1.02 * ours["finish"]["iterations"]
    assert theirs["finish"]["seconds"] == approx(theirs["total_seconds"], rel=2)


def test_a_users_solver_may_decline_and_is_given_no_offset_unasked():
    given = {"formula": "y ~ x1", "loss": "poisson", "solver": Descent()}
    assert "only squares" in linfit.compare(problem("poisson"), **given).runs[0]["reason"]
    assert "no offset" in linfit.compare(problem("poisson"), offset="o", **given).runs[0]["reason"]


def test_the_default_race_loads_no_outside_library(cli):
    program = (
        "import sys, linfit; race = linfit.compare('humidity.csv', target='H');"
        "print([name for name in ('sklearn', 'scipy.optimize') if name in sys.modules], 'sklearn' in str(race))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[] False"


def test_without_scikit_learn_the_message_names_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.linear_model", None)
    theirs, ours = cli("compare humidity.csv -t H -s sklearn,qr --format json").json["runs"]
    assert "scikit-learn>=" in theirs["reason"]
    assert ours["finish"]
