"""Every pair of features gives the right answer, or a refusal that names them."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from records import by_term, column
from scipy.special import expit, log_ndtr, ndtr

FEATURES = {
    "weights": "-w w",
    "formula": "",
    "stdin": "",
    "by": "--by h",
    "origin": "--no-intercept",
    "ridge": "--ridge 20",
    "lasso": "--lasso 0.03",
    "cv": "--ridge cv --folds 3",
    "bayes": "--bayes --prior-sd 2 --noise-sd 3",
    "bounds": "--nonnegative",
    "huber": "--loss huber",
    "median": "--loss absolute",
    "sgd": "-s sgd",
    "nesterov": "-s nesterov",
    "hc3": "--se hc3",
    "checks": "--anova --diagnostics",
    "folds": "--folds 3",
    "where": "--where 'c > 900'",
    "holdout": "--holdout 'fold == 1'",
    "logistic": "--loss logistic",
    "probit": "--loss probit",
    "poisson": "--loss poisson --offset 'log(c) / 9'",
    "absorb": "--absorb g",
    "instruments": "",
    "hac": "--se hac --lags 2",
    "clusters": "--cluster site,fold",
    "test": "--test 'b = 0'",
}
PENALTIES = ("ridge", "lasso", "cv")
ROBUST = ("huber", "median")
LIKELIHOODS = ("logistic", "probit", "poisson")
ERRORS = ("hc3", "hac", "clusters", "checks")
REFUSED = [
    (ROBUST, (*PENALTIES, "bayes", "bounds", "folds", "checks")),
    (("median",), ("sgd", "nesterov")),
    (("bayes",), (*PENALTIES, "bounds", "test", *LIKELIHOODS)),
    (ERRORS, (*PENALTIES, "bayes", "bounds")),
    (("test",), PENALTIES),
    (("sgd",), ("lasso", "bounds")),
    (("clusters",), ("hc3", "hac")),
    (("absorb", "instruments"), (*ROBUST, "logistic", "probit", *PENALTIES, "bayes", "folds", "checks")),
    (("absorb",), ("hc3",)),
    (("instruments",), ("bounds", "poisson")),
]
SAME_FLAG = [{"ridge", "cv"}, {"cv", "folds"}, {*ROBUST, *LIKELIHOODS}, {"sgd", "nesterov"}, {"hc3", "hac"}]
BASE = ("weights", "formula", "stdin", "by", "where")
CHECKED_ELSEWHERE = [{"absorb", "poisson"}]
CASES = [
    pair for pair in combinations(FEATURES, 2) if not any(set(pair) <= each for each in SAME_FLAG + CHECKED_ELSEWHERE)
]
CASES += [(*BASE, objective, "nesterov") for objective in (*PENALTIES, "bayes", "bounds", "absorb", *LIKELIHOODS)]
CASES += [(*BASE, "absorb", "instruments", "clusters", "holdout", "test")]


class Reference:
    """The objective that some features ask for, on one group's rows."""

    def __init__(self, rows, chosen):
        self.chosen = chosen
        self.w = rows.w.to_numpy() if "weights" in chosen else np.ones(len(rows))
        constant = [] if {"origin", "absorb"} & set(chosen) else [np.ones(len(rows))]
        self.x = self.within(
            rows, np.column_stack([*constant, np.log(rows.a) if "formula" in chosen else rows.a, rows.b])
        )
        self.y = self.within(rows, rows[[target_of(chosen)]].to_numpy(float))[:, 0]
        self.offset = np.log(rows.c.to_numpy()) / 9 if "poisson" in chosen else 0
        self.effects = rows[target_of(chosen)].to_numpy() - self.y
        self.solved = self.x
        if "instruments" in chosen:
            self.solved = self.projected(
                np.column_stack([self.x[:, :-1], self.within(rows, rows[["z"]].to_numpy())]), self.x
            )

    def projected(self, onto, columns):
        root = np.sqrt(self.w)[:, None]
        return onto @ np.linalg.lstsq(onto * root, columns * root)[0]

    def within(self, rows, columns):
        levels = np.equal.outer(rows.g.to_numpy(), rows.g.unique().tolist()).astype(float)
        return columns - self.projected(levels, columns) if "absorb" in self.chosen else columns

    def predictions(self, b):
        predictor = self.x @ b + self.offset + self.effects
        inverses = {"logistic": expit, "probit": ndtr, "poisson": np.exp}
        return next((inverse(predictor) for name, inverse in inverses.items() if name in self.chosen), predictor)

    def objective(self, b, record):
        chosen, w, y = self.chosen, self.w, self.y
        predictor = self.solved @ b + self.offset
        r = y - predictor
        if "huber" in chosen:
            edge = 1.345 * record["statistics"]["scale"]
            return (clipped := (np.sqrt(w) * r).clip(-edge, edge)) @ (np.sqrt(w) * r - clipped / 2)
        if "median" in chosen:
            return w @ np.abs(r)
        loss = r**2 / 2
        if "logistic" in chosen:
            loss = np.logaddexp(0, predictor) - y * predictor
        if "probit" in chosen:
            loss = -log_ndtr((2 * y - 1) * predictor)
        if "poisson" in chosen:
            loss = np.exp(predictor) - y * (predictor - np.log(np.maximum(y, 1)) + 1)
        penalty = record.get("penalty") or record.get("bayes") or {}
        u = b * np.sqrt(np.average((self.x - np.average(self.x, 0, w)) ** 2, 0, w))
        return (w @ loss + penalty.get("ridge", 0) * u @ u / 2) / w.sum() + penalty.get("lasso", 0) * np.abs(u).sum()

    def check_optimal(self, record):
        """No small move of any coefficient lowers the objective."""
        found = column(record)
        bounded = "bounds" in self.chosen
        assert not bounded or found[-2:].min() >= 0
        whitening = np.linalg.inv(np.linalg.qr(self.solved, "r")).T * np.sqrt(len(self.y))
        least = self.objective(found, record) * (1 - 1.1e-6)
        for move in np.vstack([np.diag(1 / np.abs(self.x).mean(axis=0)), whitening]):
            for moved in (found + 0.02 * move, found - 0.02 * move):
                assert (bounded and moved[-2:].min() < 0) or self.objective(moved, record) >= least


def target_of(chosen):
    return "won" if {"logistic", "probit"} & set(chosen) else "count" if "poisson" in chosen else "y"


@pytest.mark.parametrize("chosen", CASES, ids="+".join)
def test_pairings(cli, table, chosen):
    noise = np.random.default_rng(2).normal(size=len(table))
    table = table.assign(
        z=table.b + 0.01 * noise, won=(table.y + 9 * noise > 70) * 1, count=(table.y / 20 + noise).round().clip(0)
    )
    table.to_csv("t.csv", index=False)
    first = "log(a)" if "formula" in chosen else "a"
    terms = f"-f '{target_of(chosen)} ~ {first} {'| b ~ z' if 'instruments' in chosen else '+ b'}'"
    terms = terms if {"formula", "instruments"} & set(chosen) else f"-t {target_of(chosen)} -x a,b"
    line = f"fit {'-' if 'stdin' in chosen else 't.csv'} {terms} {' '.join(map(FEATURES.get, chosen))}"
    data = Path("t.csv").read_bytes()
    if any(set(chosen) & set(these) and set(chosen) & set(those) for these, those in REFUSED):
        assert re.search(r"--[a-z].* does not go with|cannot take", cli.error(line, status=2, stdin=data))
        return
    record = cli(f"{line} --format json --save m.json", stdin=data).json
    scored = cli("predict m.json t.csv --no-inputs").csv.prediction
    used = table[((table.c > 900) | ("where" not in chosen)) & ((table.fold != 1) | ("holdout" not in chosen))]
    for label, own in record.get("groups", {"": record}).items():
        rows = used[used.h == label] if label else used
        reference = Reference(rows, chosen)
        reference.check_optimal(own)
        assert scored[rows.index].tolist() == approx(reference.predictions(column(own)))
        assert ("holdout" in own) == ("holdout" in chosen)
        if "test" in chosen and "bounds" not in chosen:
            assert own["tests"][0]["p_value"] == approx(by_term(own, "p_value")["b"])
    if CASES.index(chosen) % 3 == 0:
        form = ("table", "csv", "markdown", "latex")[CASES.index(chosen) // 3 % 4]
        shown = cli(f"{line} --format {form} --digits 4", stdin=data).out
        assert f"{abs(column(own)[-2]):.4g}".partition("e")[0] in shown
