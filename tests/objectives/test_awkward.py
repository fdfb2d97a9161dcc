"""Weights, factors, penalties and constraints, crossed on small awkward tables: right, or refused for a true reason."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import linprog, lsq_linear


@dataclass
class Example:
    frame: pd.DataFrame
    terms: pd.DataFrame  # the model matrix, with the intercept's column if there is one
    weights: np.ndarray
    ridge: float
    lasso: float
    standardize: bool
    exempt: list[str]
    constraints: list[tuple[dict[str, float], str, float]]
    line: str  # the command, without the penalty


def example(seed):
    random = np.random.default_rng(seed)
    rows = random.choice([5, 9, 30])
    a, b, noise = random.normal(size=(3, rows))
    year = random.permutation(np.arange(1990.0, 2025))[:rows]
    extras = [
        {"twin": a + 1e-5 * noise},
        {"total": a + 2 * b},
        {"copy": -a},
        {"fixed": np.full(rows, 0.1)},
        {"year": year, "square": year**2, "cube": year**3},
        {"big": 1e6 * random.normal(size=rows), "tiny": 1e-4 * random.normal(size=rows)},
        {f"x{j}": random.normal(size=rows) for j in range(40)},
    ]
    terms = pd.DataFrame({"a": a, "b": b})
    for choice in random.choice(len(extras), random.integers(3), replace=False):
        terms = terms.assign(**extras[choice])
    frame = terms.copy()
    intercept = random.random() < 0.8
    if random.random() < 0.4:
        frame["g"] = ["p", "q", "r", *random.choice(["p", "q"], rows - 3)]
        terms = terms.assign(**{f"g[{level}]": 1.0 * (frame.g == level) for level in "pqr"[intercept:]})
    flags = [f"-x {','.join(frame)}"]
    frame["y"] = 3 + a - 2 * b + random.choice([0, 0.01, 1]) * noise
    frame["w"] = 10 ** random.uniform(-2, 2, rows) if random.random() < 0.5 else 1.0
    frame["k"] = np.arange(rows) % 3

    ridge, lasso = [(0, 0), (2, 0), (1e-4, 0), (0, 0.3), (0, 1e-3), (0, 1e-7), (2, 0.05)][random.integers(7)]
    standardize = random.random() < 0.6
    exempt = list(random.choice(terms.columns, random.choice([0, 0, 1, 2]), replace=False)) if ridge or lasso else []
    limits = [
        ({"a": 1}, "<=", 0.5),
        ({"a": 1}, ">=", 0.75),
        ({"b": 2}, "=", -1),
        ({"a": 1, "b": 1}, ">=", 0.5),
        ({"a": 1, "b": -3}, "=", 2),
    ]
    constraints = [limits[each] for each in random.choice(5, random.choice([0, 0, 1, 2]), replace=False)]
    for weights, sense, bound in constraints:
        flags.append(f"--constraint '{' '.join(f'{w:+}*{name}' for name, w in weights.items())} {sense} {bound}'")
    if random.random() < 0.2:
        flags.append("--nonnegative")
        constraints += [({name: 1}, ">=", 0) for name in terms]
    flags += [f"--unpenalized '{name}'" for name in exempt]
    if not standardize:
        flags.append("--no-standardize")
    if intercept:
        terms.insert(0, "Intercept", 1.0)
    else:
        flags.append("--no-intercept")
    frame.to_csv("e.csv", index=False)
    line = f"e.csv -t y -w w {' '.join(flags)}"
    return Example(frame, terms, frame.w.to_numpy(), ridge, lasso, standardize, exempt, constraints, line)


def inequalities(case):
    """The constraints as rows·coefficients ≥ floors."""
    signed = [
        ([sign * weights.get(name, 0) for name in case.terms], sign * bound)
        for weights, sense, bound in case.constraints
        for sign in {">=": [1], "<=": [-1], "=": [1, -1]}[sense]
    ]
    return np.array([row for row, _ in signed]).reshape(-1, case.terms.shape[1]), np.array([b for _, b in signed])


def check_refusal(case, message):
    if "together" in message:
        rows, floors = inequalities(case)
        assert linprog(0 * rows[0], A_ub=-rows, b_ub=-floors, bounds=(None, None)).status == 2
    elif "no single meaning" in message:
        open_terms = case.terms[[*case.exempt, *case.terms.filter(["Intercept"])]] if case.ridge or case.lasso else None
        x = (case.terms if open_terms is None else open_terms).to_numpy()
        assert np.linalg.matrix_rank(x / np.linalg.norm(x, axis=0), tol=1e-11) < x.shape[1]
    else:
        assert "several terms" in message or "single slopes" in message
        assert any(len(weights) > 1 for weights, _, _ in case.constraints)


def check_optimal(case, record):
    """The gradient must be balanced by the lasso's subgradient and by forces from the constraints that bind."""
    x, y, share = case.terms.to_numpy(), case.frame.y.to_numpy(), case.weights / case.weights.sum()
    found = np.array([record["coefficients"].get(name, {"estimate": 0})["estimate"] for name in case.terms])
    deviation = np.sqrt(share @ (x - share @ x) ** 2)
    sizes = np.sqrt(share @ x**2)
    units = np.where(deviation > 1e-12 * sizes, deviation, sizes) if case.standardize else np.ones(len(found))
    units[case.terms.columns.isin(["Intercept", *case.exempt])] = 0
    gradient = (share * (x @ found - y)) @ x + case.ridge / case.weights.sum() * units**2 * found
    gradient += case.lasso * units * np.sign(found)

    rows, floors = inequalities(case)
    scale = np.sqrt(share @ y**2) + sizes @ np.abs(found)
    slack = (rows @ found - floors) / (np.abs(rows) @ (scale / sizes))
    assert (slack > -1e-11).all()
    kinks = np.diag(case.lasso * units)[(found == 0) & (case.lasso * units > 0)]
    forces = np.vstack([kinks, rows[slack < 1e-11]]).T / sizes[:, None]
    unbalanced = gradient / sizes
    if forces.size:
        lower = np.append(np.full(len(kinks), -1), np.zeros(forces.shape[1] - len(kinks)))
        bounds = (lower, np.where(lower < 0, 1, np.inf))
        lengths = np.linalg.norm(forces, axis=0)
        unbalanced = lsq_linear(forces / lengths, unbalanced, bounds * lengths, method="bvls", tol=1e-15).fun
    assert np.abs(unbalanced).max() <= 1e-11 * scale


@pytest.mark.parametrize("seed", range(50))
def test_a_fit_is_optimal_or_truly_refused(cli, seed):
    case = example(seed)
    result = cli(f"fit {case.line} --ridge {case.ridge} --lasso {case.lasso} --format json", status=None)
    if result.status in (1, 2):
        check_refusal(case, result.err)
        return
    assert result.json["solver"]["status"] == "converged"
    check_optimal(case, result.json)


@pytest.mark.parametrize("seed", range(1000, 1014))
def test_a_path_has_the_errors_of_single_fits(cli, seed):
    case = example(seed)
    name, other = ("lasso", f"--ridge {case.ridge}") if seed % 2 else ("ridge", f"--lasso {case.lasso}")
    line = f"{case.line} {other} --fold-column k"
    result = cli(f"fit {line} --{name} cv --format json", status=None)
    if "no term to penalise" in result.err:
        assert set(case.terms) - {"Intercept", "fixed"} <= set(case.exempt)
        return
    if result.status in (1, 2):
        check_refusal(case, result.err)
        return
    assert result.json["solver"]["status"] == "converged"
    assert "settle" not in result.err
    setattr(case, name, result.json["penalty"][name])
    check_optimal(case, result.json)
    point = result.json["cross_validation"]["path"][seed * 37 % 100]
    single = cli.fit(f"{line} --{name} {point['penalty']}")
    assert point["mse"] == approx(single["cross_validation"]["mse"], rel=1e-6, abs=1e-15)
