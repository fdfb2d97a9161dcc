"""The manual's table of losses and features: each cell agrees with an independent answer, or is refused unread."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from pytest import approx
from records import column
from references import Fit, matrix

PAGE = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
HEADER, _, *LINES = (
    line.strip("| ").split(" | ") for line in re.search(r"(?m)^\| Feature .*\n(\|.*\n)+", PAGE)[0].splitlines()
)
CELLS = [
    (loss, feature[0].upper() + feature[1:], cell == "Yes")
    for features, *cells in LINES
    for feature in features.split(", ")
    for losses, cell in zip(HEADER[1:], cells, strict=True)
    for loss in re.findall(r"`(\w+)`", losses)
]
TARGETS = {"logistic": "won", "probit": "won", "poisson": "visits", "negbin": "visits", "gamma": "cost"}
REFUSED_FLAGS = {
    "Absorbed effects": ["--absorb site"],
    "Penalties": ["--ridge 1", "--lasso 0.1"],
    "Cross-validation": ["--folds 3", "--fold-column fold"],
    "Constraints": ["--nonnegative", "--constraint 'a + b = 1'"],
    "Diagnostics": ["--diagnostics"],
}


@pytest.fixture
def rows(cli, chunked, loss):
    chunked(12_000)
    random, count = np.random.default_rng(3), 300
    rows = pd.DataFrame({name: random.normal(size=count) for name in "ab"})
    rows["g"] = random.choice(["u", "v", "w"], count)
    for name, kinds in {"site": 12, "half": 2, "fold": 3, "w": 3, "n": 4}.items():
        rows[name] = random.integers(kinds, size=count) + (name == "w")
    rows["o"] = random.uniform(-0.4, 0.4, count)
    predictor = 0.5 * rows.a - 0.3 * rows.b + 0.4 * (rows.g == "v") + rows.site / 20 + rows.o
    rows["y"] = 100 * (predictor + random.standard_t(4, count))
    rows["won"] = (random.logistic(size=count) < predictor) * 1
    rows["visits"] = random.poisson(np.exp(predictor + 1) * random.gamma(2, 0.5, count))
    rows["cost"] = np.exp(predictor) * random.gamma(3, 50, count)
    if loss not in TARGETS:  # whole weights would leave a median more than one solution
        rows["w"] = random.uniform(1, 3, count)
    rows.to_csv("d.csv", index=False)
    return rows


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None) as made:
        yield made.scheduler_address


class Case:
    """One loss on the rows. Each method checks one line of the table."""

    def __init__(self, cli, rows, loss, request):
        self.cli, self.rows, self.loss, self.request = cli, rows, loss, request
        self.target = TARGETS.get(loss, "y")
        self.options = f"-f '{self.target} ~ a + b + g' --loss {loss}" + " --quantile 0.7071" * (loss == "quantile")

    def fit(self, flags="", files="d.csv"):
        return self.cli.fit(f"{files} {self.options} {flags}")

    def reference(self, rows=None, x=None, **more):
        rows = self.rows if rows is None else rows
        return Fit(self.loss, matrix(rows) if x is None else x, rows[self.target].to_numpy(float), **more)

    def agree(self, record, expected, places=slice(None)):
        assert column(record) == approx(expected.coefficients[places], rel=2e-6, abs=1e-8)
        assert column(record, "std_error") == approx(np.sqrt(expected.covariance.diagonal())[places], rel=1e-5)
        for name, value in expected.statistics.items():
            assert record["statistics"][name] == approx(value, rel=1e-5), name

    def weights(self):
        self.agree(self.fit("-w w"), self.reference(weights=self.rows.w.to_numpy(float)))

    def frequency(self):
        expanded = self.rows.loc[self.rows.index.repeat(self.rows.n)]
        expanded.to_csv("e.csv", index=False)
        self.agree(self.fit("--frequency n"), self.reference(expanded))
        for flags in ("-w w --se hc3 --holdout 'site == 3' --anova", "--cluster site", "--se hac --means g"):
            found, expected = self.fit(f"--frequency n {flags}"), self.fit(flags, "e.csv")
            assert found["rows"]["observations"] == expected["rows"]["used"]
            assert found["rows"]["read"] == len(self.rows)
            for key in ("coefficients", "statistics", "holdout", "anova", "means"):
                own, theirs = (
                    pd.json_normalize(each.get(key, {})).filter(regex="(?<!bound)$") for each in (found, expected)
                )
                pd.testing.assert_frame_equal(own, theirs, rtol=1e-6, check_dtype=False)

    def offset(self):
        expected = self.reference(offset=self.rows.o.to_numpy())
        self.agree(self.fit("--offset o --save m.json --residuals r.csv"), expected)
        assert self.cli("predict m.json d.csv").csv.prediction.tolist() == approx(expected.fitted, rel=1e-5)
        assert pd.read_csv("r.csv").fitted.tolist() == approx(expected.fitted, rel=1e-5)

    def groups(self):
        for label, record in self.fit("--by half")["groups"].items():
            self.agree(record, self.reference(self.rows[self.rows.half == int(label)]))

    def absorbed_effects(self):
        dummies = pd.get_dummies(self.rows[["site", "fold"]].astype(str), drop_first=True).to_numpy(float)
        more = {"weights": self.rows.w.to_numpy(float), "offset": self.rows.o.to_numpy()}
        expected = self.reference(x=np.hstack([matrix(self.rows), dummies]), **more)
        expected.statistics.pop("null_deviance", None)
        self.agree(self.fit("--absorb site,fold -w w --offset o --save m.json"), expected, slice(1, 5))
        assert self.cli("predict m.json d.csv").csv.prediction.tolist() == approx(expected.fitted, rel=1e-5)
        errors = column(self.fit("--absorb site,fold -w w --offset o --se hc0"), "std_error")
        assert errors == approx(expected.sandwich()[1:5], rel=1e-5)

    def robust_errors(self):
        expected = self.reference(weights=self.rows.w.to_numpy(float))
        kinds = {"hc0": 1, "hc1": 300 / 295, "hc2": 1 / (1 - expected.leverage), "hc3": (1 - expected.leverage) ** -2}
        for kind, factors in kinds.items():
            errors = column(self.fit(f"-w w --se {kind}"), "std_error")
            assert errors == approx(expected.sandwich(np.eye(300) * factors), rel=1e-5)

    def clustered_errors(self):
        together = (
            np.equal.outer(*[self.rows.site.to_numpy()] * 2) * 12 / 11 * (1 if self.loss in TARGETS else 299 / 295)
        )
        assert column(self.fit("--cluster site"), "std_error") == approx(self.reference().sandwich(together), rel=1e-5)

    def newey_west_errors(self):
        kernel = np.maximum(1 - np.abs(np.subtract.outer(range(300), range(300))) / 4, 0) * 300 / 295
        assert column(self.fit("--se hac --lags 3"), "std_error") == approx(self.reference().sandwich(kernel), rel=1e-5)

    def penalties(self):
        """The optimality conditions hold."""
        x = matrix(self.rows)
        lasso = 5 if self.loss == "squared" else 0.04
        record = self.fit(f"--ridge 6 --lasso {lasso}")
        found = column(record)
        at = self.reference(coefficients=found, theta=record["statistics"].get("theta"))
        pulls = (at.scores @ x - 6 * x.var(axis=0) * found) / 300
        limits = lasso * x.std(axis=0)
        assert pulls[found != 0] == approx((limits * np.sign(found))[found != 0], abs=1e-8)
        assert (np.abs(pulls) <= limits + 1e-8).all() and np.count_nonzero(found) > 1

    def cross_validation(self):
        record = self.fit("--fold-column fold")
        theta = record["statistics"].get("theta")
        errors = []
        for fold in range(3):
            trained = self.reference(self.rows[self.rows.fold != fold], theta=theta).coefficients
            errors.append(
                self.reference(self.rows[self.rows.fold == fold], coefficients=trained, theta=theta).mean_deviance
            )
        found = record["cross_validation"]
        assert found.get("deviance", found["mse"]) == approx(np.mean(errors), rel=1e-6)
        path = self.fit("--fold-column fold --lasso cv")["cross_validation"]["path"]
        assert path[-1].get("deviance", path[-1]["mse"]) == approx(np.mean(errors), rel=0.02)

    def constraints(self):
        x = matrix(self.rows)
        merged = np.column_stack([x[:, 0], x[:, 1] - x[:, 2], x[:, 3:]])
        expected = self.reference(x=merged, offset=0.5 * x[:, 2])
        record = self.fit("--constraint 'a + b = 0.5'")
        assert np.delete(column(record), 2) == approx(expected.coefficients, rel=1e-6)
        assert np.delete(column(record, "std_error"), 2) == approx(np.sqrt(expected.covariance.diagonal()), rel=1e-5)
        bounded = column(self.fit("--constraint 'b >= 0' --constraint 'a + b <= 1000'"))
        assert np.delete(bounded, 2) == approx(self.reference(x=np.delete(x, 2, 1)).coefficients, rel=1e-6)

    def tests(self):
        expected = self.reference()
        wald = expected.coefficients[3:] @ np.linalg.solve(expected.covariance[3:, 3:], expected.coefficients[3:])
        record = self.fit("--test 'g[v], g[w]' --anova")
        test, effect = record["tests"][0], record["anova"]["g"]
        assert (test.get("chi_squared") or 2 * test["f"]) == approx(wald, rel=1e-5)
        if self.loss in TARGETS:
            smaller = self.reference(x=matrix(self.rows)[:, :3], theta=expected.theta)
            wald = 300 * (smaller.mean_deviance - expected.mean_deviance) / expected.dispersion
        assert (effect.get("chi_squared") or 2 * effect["f"]) == approx(wald, rel=1e-5)

    def means(self):
        expected = self.reference()
        row = np.array([1, self.rows.a.mean(), self.rows.b.mean(), 1, 0])
        found = self.fit("--means g")["means"]["g"]["levels"]["v"]
        assert found["estimate"] == approx(row @ expected.coefficients, rel=1e-5)
        assert found["std_error"] == approx(math.sqrt(row @ expected.covariance @ row), rel=1e-5)

    def margins(self):
        expected = self.reference()
        up, down = (
            self.reference(
                self.rows.assign(a=self.rows.a + step), coefficients=expected.coefficients, theta=expected.theta
            )
            for step in (1e-4, -1e-4)
        )
        found = self.fit("--margins a")["margins"]["a"]["estimate"]
        assert found == approx((up.fitted - down.fitted).mean() / 2e-4, rel=1e-5)

    def holdout(self):
        trained = self.reference(self.rows[self.rows.fold > 0])
        held = self.reference(self.rows[self.rows.fold == 0], coefficients=trained.coefficients, theta=trained.theta)
        found = self.fit("--holdout 'fold == 0'")["holdout"]
        assert found["mae"] == approx(np.abs(held.y - held.fitted).mean(), rel=1e-5)
        if self.loss in TARGETS:
            assert found["deviance"] == approx(held.mean_deviance * len(held.y), rel=1e-5)

    def diagnostics(self):
        expected = self.reference()
        found = self.fit("--diagnostics --residuals r.csv")["diagnostics"]
        leverage = expected.leverage
        cooks = expected.pearson**2 / expected.dispersion * leverage / (5 * (1 - leverage) ** 2)
        assert [row["line"] - 2 for row in found["influential"]] == np.argsort(-cooks)[:5].tolist()
        residuals = pd.read_csv("r.csv")
        assert residuals[["leverage", "cooks_distance"]].to_numpy() == approx(
            np.column_stack([leverage, cooks]), rel=1e-4
        )
        if self.loss in TARGETS:
            assert residuals.deviance_residual.tolist() == approx(expected.deviance_residuals, rel=1e-4)
            assert found["deviance_residuals"]["least"] == approx(expected.deviance_residuals.min(), rel=1e-5)
            assert found["dispersion"]["statistic"] == approx(expected.pearson @ expected.pearson / 295, rel=1e-5)

    def save_and_predict(self):
        expected = self.reference()
        self.fit("--save m.json")
        scored = self.cli("predict m.json d.csv --interval confidence").csv
        assert scored.prediction.tolist() == approx(expected.fitted, rel=1e-5)
        assert scored.upper.tolist() == approx(expected.upper_ends, rel=1e-4)

    def several_files(self):
        self.rows[:100].to_csv("first.csv", index=False)
        self.rows[100:].to_parquet("second.parquet")
        self.agree(self.fit(files="first.csv second.parquet"), self.reference())

    def dask(self):
        self.agree(self.fit(f"--scheduler {self.request.getfixturevalue('cluster')}"), self.reference())


def test_the_table_has_every_loss(cli):
    offered = re.search(r"Choose from (.*)\.", cli.error("fit humidity.csv -t H --loss none", status=2))[1]
    assert {loss for loss, _, _ in CELLS} == set(re.split(", | and ", offered))


@pytest.mark.parametrize(("loss", "feature", "works"), CELLS)
def test_cell(cli, rows, request, loss, feature, works):
    case = Case(cli, rows, loss, request)
    if works:
        getattr(case, re.sub(r"\W", "_", feature.lower()))()
        return
    Path("unreadable.csv").write_bytes(b"\xff\0\0")
    for flags in REFUSED_FLAGS[feature]:
        assert re.search(r"does not go with .*: \w", cli.error(f"fit unreadable.csv {case.options} {flags}", status=2))
