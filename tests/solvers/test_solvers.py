"""The contract that every discovered solver meets, and the driver's verdicts."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from records import column
from scipy.optimize import linprog, minimize

from linfit.solvers import _registry as registry

OBJECTIVES = {
    "squared": "",
    "ridge": "--ridge 30",
    "lasso": "--lasso 0.4",
    "bounds": "--nonnegative",
    "constraints": "--constraint 'a + 10*b >= 0'",
    "absolute": "--loss absolute",
    "quantile": "--loss quantile --quantile 0.8",
    "huber": "--loss huber",
}
# Every pairing is solved in test_every_loss.py. These go through the command line.
PAIRINGS = [(name, "squared") for name in registry.names()] + [
    (name, objective) for name in ("qr", "gd", "interior", "irls") for objective in OBJECTIVES if objective != "squared"
]


def excess(objective, frame, record):
    """How far above the minimum the coefficients are, by SciPy's general optimisers."""
    x, y, w = frame[["a", "b", "c"]].to_numpy(), frame.y.to_numpy(), frame.w.to_numpy()
    mean = np.average(x, 0, w)
    spread = np.sqrt(np.average((x - mean) ** 2, 0, w))
    z, found = np.column_stack([np.ones(len(y)), (x - mean) / spread]), column(record)
    found = np.append(found[0] + mean @ found[1:], found[1:] * spread)
    if objective in ("absolute", "quantile"):
        q, residual = 0.8 if objective == "quantile" else 0.5, y - z @ found
        dual = linprog(-y, A_eq=z.T, b_eq=np.zeros(4), bounds=np.column_stack([(q - 1) * w, q * w]))
        return w @ (residual * (q - (residual < 0))) / -dual.fun - 1

    def loss(v):
        r = np.sqrt(w) * (y - z @ v)
        if objective == "huber":
            edge = 1.345 * np.median(np.sqrt(w) * np.abs(y - z @ found)) / 0.6745
            return r.clip(-edge, edge) @ (r - r.clip(-edge, edge) / 2)
        return (r @ r + 30 * (objective == "ridge") * v[1:] @ v[1:]) / (2 * w.sum()) + 0.4 * (
            objective == "lasso"
        ) * abs(v[1:]).sum()

    limits = {"bounds": lambda v: v[1:], "constraints": lambda v: (v[1:] / spread) @ [1, 10, 0]}
    constraints = [{"type": "ineq", "fun": limits[objective]}] if objective in limits else []
    assert all(np.min(each["fun"](found)) >= -1e-9 for each in constraints)
    best = minimize(loss, np.append(y.mean(), np.ones(3)), method="SLSQP", constraints=constraints, tol=1e-14)
    return loss(found) / best.fun - 1


@pytest.mark.parametrize(("name", "objective"), PAIRINGS)
def test_every_solver_reaches_the_optimum_untuned_or_refuses(cli, table, name, objective):
    line = f"t.csv -t y -x a,b,c -w w -s {name} {OBJECTIVES[objective]}"
    if objective not in registry.find(name)[1].accepts:
        assert "; use " in cli.error(f"fit {line}", status=2)
        return
    first, second = cli.fit(line), cli.fit(line)
    assert first["coefficients"] == second["coefficients"]
    assert excess(objective, table, first) <= max(first["solver"]["gap"] * 1.01, 1e-9) <= 1.1e-6


@pytest.mark.parametrize("name", ["momentum", "nesterov", "adagrad", "adam"])
def test_a_batch_size_makes_a_solver_stochastic(cli, table, name):
    record = cli.fit(f"t.csv -t y -x a,b,c -w w -s {name} --batch-size 8")
    assert record["solver"]["passes"] == record["solver"]["iterations"] + 1
    assert excess("squared", table, record) <= 1e-6


def by_hand(name, x, y, rate):
    w, before, v, s, t = np.zeros(2), np.zeros(2), 0, 0, 0
    size = {"sgd": 1, "minibatch": 3}.get(name, len(y))
    for rows in [slice(first, first + size) for first in range(0, len(y), size)] * 4:
        at = w + 0.8 * (w - before) if name == "nesterov" else w
        g, t, before = x[rows].T @ (x[rows] @ at - y[rows]) / len(y[rows]), t + 1, w
        if name == "cd":
            w = np.array([(y - w[1] * x[:, 1]).mean(), w[1]])
            w[1] = x[:, 1] @ (y - w[0]) / (x[:, 1] @ x[:, 1])
        elif name == "momentum":
            v = 0.8 * v + g
            w = w - rate * v
        elif name == "adagrad":
            s = s + g * g
            w = w - rate * g / (np.sqrt(s) + 1e-8)
        elif name == "adam":
            v, s = 0.9 * v + 0.1 * g, 0.999 * s + 0.001 * g * g
            w = w - rate * v / (1 - 0.9**t) / (np.sqrt(s / (1 - 0.999**t)) + 1e-8)
        else:
            w = at - rate * g
    return w


@pytest.mark.parametrize("name", ["gd", "momentum", "nesterov", "adagrad", "adam", "sgd", "minibatch", "cd"])
def test_textbook_runs_the_rule_as_printed(cli, name):
    frame = pd.read_csv("humidity.csv")
    options = {"momentum": "--momentum 0.8", "nesterov": "--momentum 0.8", "minibatch": "--batch-size 3"}.get(name, "")
    options += " --learning-rate 0.0001" * (name != "cd")
    record = cli.fit(f"humidity.csv -t H -s {name} --textbook --max-iter 4 {options}", status=3)
    x = np.column_stack([np.ones(10), frame["T"]])
    assert column(record) == approx(by_hand(name, x, frame.H.to_numpy(), 1e-4), rel=1e-9)
    assert np.isnan(column(record, "p_value")).all()


@pytest.mark.parametrize("schedule", ["constant", "decay", "line-search"])
@pytest.mark.parametrize("stop", ["gap", "gradient", "step", "loss"])
def test_schedules_and_stop_rules_converge(cli, table, schedule, stop):
    record = cli.fit(f"t.csv -t y -x a,b,c -w w -s gd --schedule {schedule} --stop {stop}")
    assert excess("squared", table, record) < 1e-10


@pytest.mark.parametrize(("norm", "order"), [("l1", 1), ("l2", 2), ("max", np.inf)])
def test_a_run_stops_at_the_first_gradient_below_the_tolerance(cli, norm, order):
    line = f"fit humidity.csv -t H -s momentum --textbook --stop gradient --norm {norm} --tol 0.5 --trace -"
    trace, frame = cli(line).csv, pd.read_csv("humidity.csv")
    assert trace.gradient_norm[0] == approx(np.linalg.norm([frame.H.mean(), (frame.H * frame["T"]).mean()], order))
    assert trace.gradient_norm.iloc[-1] <= 0.5 < trace.gradient_norm.iloc[:-1].min()


def test_a_loose_stop_rule_is_not_mistaken_for_the_optimum(cli):
    assert "met its stop rule, but" in cli("fit humidity.csv -t H -s gd --textbook --stop loss --tol 1e-3 -q").err


@pytest.mark.parametrize("start", ["20,0.5,0.01", "Intercept=20,T=0.5,T^2=0.01"])
def test_init_is_in_the_columns_own_units(cli, start):
    frame = pd.read_csv("humidity.csv")
    first = cli.fit(f"humidity.csv -t H --poly T=2 -s gd --init {start}")["solver"]["convergence"][0]
    assert first["sse"] == approx(((frame.H - 20 - 0.5 * frame["T"] - 0.01 * frame["T"] ** 2) ** 2).sum())


def test_seeds_differ_and_where_rows_are_kept_does_not(cli, table, chunked, monkeypatch):
    chunked(2000)
    for name, size in (("SEGMENT_BYTES", 1000), ("LOAD_BYTES", 1000), ("LEAST_SLICE_BYTES", 50)):
        monkeypatch.setattr(f"linfit.objectives.row_store.{name}", size)
    table.sort_values("y").to_csv("sorted.csv", index=False)
    fits = [cli.fit(f"sorted.csv -t y -x a,b,c -w w -s sgd {more}") for more in ("", "--memory 1KB", "--seed 1")]
    assert fits[0]["coefficients"] == fits[1]["coefficients"] != fits[2]["coefficients"]
    assert excess("squared", table, fits[1]) <= 1e-6


def test_divergence_exits_3_with_the_stable_rate_and_saves_nothing(cli):
    cli("fit humidity.csv -t T --save m.json")
    earlier = Path("m.json").read_text()
    result = cli("fit humidity.csv -t H -s gd --textbook --learning-rate 1 --save m.json", status=3)
    assert "NOT CONVERGED" in result.out
    assert all(words in result.err for words in ("0.000371", '"T"', "--learning-rate"))
    assert Path("m.json").read_text() == earlier


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-s simplex", "qr, normal, svd"),
        ("-s gd:beta=1", "learning_rate, schedule and decay"),
        ("-s gd:learning_rate=-1", "above 0"),
        ("-s momentum --momentum 1", "below 1"),
        ("-s sgd --schedule line-search", "constant and decay"),
        ("--learning-rate 0.1", "no option of qr"),
        ("-s gd -s cd", "linfit compare"),
        ("-s gd --init 1,2,3", "each of 2 terms"),
    ],
)
def test_wrong_solver_options_list_the_valid_ones(cli, options, words):
    assert words in cli.error(f"fit humidity.csv -t H {options}", status=2)


PLUG_IN = """
from dataclasses import dataclass
from linfit.solvers import Solver, Step

@dataclass(frozen=True)
class Exact(Solver):
    rule = "w ← w − share·αg"
    share: float = 1.0

    def steps(self, problem, start, random):
        w = start
        while True:
            g = problem.gradient(w)
            w = w - self.share * (g @ g) / problem.curvature_along(g) * g
            yield Step(w)
"""


def test_a_plug_in_is_found_and_a_broken_one_fails_only_when_chosen(cli, tmp_path, monkeypatch):
    folder = tmp_path / "site" / "tiny-1.0.dist-info"
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text("[linfit.solvers]\nexact = tiny:Exact\nbroken = absent:Solver\n")
    (folder.parent / "tiny.py").write_text(PLUG_IN, encoding="utf-8")
    monkeypatch.syspath_prepend(folder.parent)
    monkeypatch.delitem(sys.modules, "tiny", raising=False)
    assert column(cli.fit("humidity.csv -t H -s exact:share=0.5")) == approx([25.29925, 0.771556], rel=1e-4)
    assert "share·αg" in cli("solvers").out
    statuses = {run["solver"]: run["status"] for run in cli("compare humidity.csv -t H --format json").json["runs"]}
    assert (statuses["exact"], statuses["broken"]) == ("converged", "skipped")
    assert "failed to load" in cli.error("fit humidity.csv -t H -s broken")


@pytest.mark.parametrize("options", ["-s sgd --tol 0.1", "-s gd", "--loss huber"])
def test_an_exact_fit_gets_no_tests_made_of_the_solvers_own_error(cli, options):
    rows = "".join(f"{a},{a * a},{1 + 2 * a}\n" for a in range(12))
    record = cli.fit(f"- -t y {options}", stdin=f"a,b,y\n{rows}")
    assert column(record) == approx([1, 2, 0], abs=1e-4)
    assert np.isnan(column(record, "p_value")).all()
