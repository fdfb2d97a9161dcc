"""Every pair of features gives the right answer or a clear refusal, and no flag is ignored in silence."""

import json
import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from records import column

from linfit.cli.flags import FitOutput
from linfit.options.fitting import FitOptions
from linfit.options.flag import flags_of, spelled

FEATURES = {
    "weights": "-w w",
    "formula": "",
    "stdin": "",
    "by": "--by h",
    "origin": "--no-intercept",
    "ridge": "--ridge 20",
    "lasso": "--lasso 0.3",
    "cv": "--ridge cv",
    "bayes": "--bayes",
    "bounds": "--nonnegative",
    "huber": "--loss huber",
    "median": "--loss absolute",
    "sgd": "-s sgd",
    "nesterov": "-s nesterov",
    "hc3": "--se hc3",
    "checks": "--anova --diagnostics",
    "folds": "--folds 4",
}
PENALTIES, ROBUST, TESTS = ("ridge", "lasso", "cv"), ("huber", "median"), ("hc3", "checks")
REFUSED = [
    (ROBUST, (*PENALTIES, "bayes", "bounds", "sgd", "nesterov", "folds", *TESTS)),
    (("bayes",), (*PENALTIES, "bounds")),
    (TESTS, (*PENALTIES, "bayes", "bounds")),
    (("sgd",), ("lasso", "bounds")),
]
SAME_FLAG = [{"ridge", "cv"}, {"huber", "median"}, {"sgd", "nesterov"}]
BASE = ("weights", "formula", "stdin", "by")
CASES = [pair for pair in combinations(FEATURES, 2) if set(pair) not in SAME_FLAG]
CASES += [
    (*BASE, objective, *solver) for objective in (*PENALTIES, "bayes", "bounds") for solver in ((), ("nesterov",))
]


def check_optimal(record, rows, chosen):
    """Returns the fitted values, once no small move of any coefficient lowers the objective."""
    x = np.column_stack([np.ones(len(rows)), np.log(rows.a) if "formula" in chosen else rows.a, rows.b])[
        :, "origin" in chosen :
    ]
    w, y, found = rows.w.to_numpy() if "weights" in chosen else np.ones(len(rows)), rows.y.to_numpy(), column(record)
    spread = np.sqrt(np.average((x - np.average(x, 0, w)) ** 2, 0, w))
    penalty = record.get("penalty") or record.get("bayes") or {}

    def objective(b):
        r = y - x @ b
        if "huber" in chosen:
            edge = 1.345 * record["statistics"]["scale"]
            return (clipped := (np.sqrt(w) * r).clip(-edge, edge)) @ (np.sqrt(w) * r - clipped / 2)
        if "median" in chosen:
            return w @ np.abs(r)
        ridge = penalty.get("ridge", 0) * (b * spread) @ (b * spread)
        return (w @ r**2 + ridge) / (2 * w.sum()) + penalty.get("lasso", 0) * np.abs(b * spread).sum()

    whitening = np.linalg.inv(np.linalg.qr(x, "r")).T * np.sqrt(len(y))
    for move in np.vstack([np.diag(1 / np.abs(x).mean(axis=0)), whitening]):
        for moved in (found + 0.02 * move, found - 0.02 * move):
            assert ("bounds" in chosen and moved[-2:].min() < 0) or objective(moved) >= objective(found) * (1 - 1.1e-6)
    assert "bounds" not in chosen or found[-2:].min() >= 0
    return x @ found


@pytest.mark.parametrize("chosen", CASES, ids="+".join)
def test_pairings(cli, table, chosen):
    terms = "-f 'y ~ log(a) + b'" if "formula" in chosen else "-t y -x a,b"
    line = f"fit {'-' if 'stdin' in chosen else 't.csv'} {terms} {' '.join(map(FEATURES.get, chosen))}"
    data = Path("t.csv").read_bytes()
    if any(set(chosen) & set(these) and set(chosen) & set(those) for these, those in REFUSED):
        assert re.search("does not go with|cannot take", cli.error(line, status=2, stdin=data))
        return
    record = cli(f"{line} --format json --save m.json", stdin=data).json
    scored = cli("predict m.json t.csv").csv.prediction
    for label, own in record.get("groups", {"": record}).items():
        rows = table[table.h == label] if label else table
        assert scored[rows.index].tolist() == approx(check_optimal(own, rows, chosen))
    form = ("table", "csv", "markdown", "latex")[CASES.index(chosen) % 4]
    assert f"{abs(column(own)[-2]):.4g}".partition("e")[0] in cli(f"{line} --format {form} --digits 4", stdin=data).out


FLAG_VALUES = {
    "delimiter": ";", "decimal": ",", "thousands": ".", "encoding": "utf-16", "skip_rows": "1", "sheet": "1",
    "date_format": "%d.%m.%Y", "na": "male", "not_na": "NA", "missing": "error", "scheduler": "nowhere://",
    "target": "year", "features": "sex", "exclude": "sex", "categorical": "year", "reference": "sex=male",
    "poly": "year=2", "formula": "~ sex", "weights": "year", "ridge": "1", "lasso": "1", "unpenalized": "sex",
    "folds": "3", "fold_column": "year", "cv_rule": "1se", "prior_sd": "1", "noise_sd": "1", "constraint": "year=0",
    "loss": "huber", "quantile": "0.3", "solver": "cg", "learning_rate": "0.1", "schedule": "decay",
    "momentum": "0.5", "batch_size": "2", "max_iter": "5", "tol": "0.1", "stop": "step", "norm": "l1",
    "init": "random", "seed": "3", "memory": "1GB", "by": "sex", "se": "hc1", "cluster": "island", "level": "0.5",
    "format": "csv", "digits": "3", "trace": "-", "plot": "-", "save": "-", "residuals": "-",
}  # fmt: skip


@pytest.mark.parametrize("name", sorted({*flags_of(FitOptions), *flags_of(FitOutput)} - {"jobs"}))
def test_no_flag_is_ignored_in_silence(cli, name):
    def outcome(more):
        result = cli(f"fit penguins.csv -t body_mass_g --format json {more}", status=None)
        return re.sub(r'"seconds": [^,]*', "", result.out), result.err

    assert outcome(f"{spelled(name)} {json.dumps(FLAG_VALUES[name]) if name in FLAG_VALUES else ''}") != outcome("")
