"""Absorbed effects and clustered errors from the command line, against fits with a column for every level."""

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from pytest import approx
from records import column

from linfit.estimation.absorption import equations


@pytest.fixture
def panel(cli, chunked):
    """Workers in states, who move between the firms of one of two islands. Some rows are singletons."""
    chunked(4000)
    random = np.random.default_rng(0)
    worker = np.concatenate([np.repeat(np.arange(40), 7), [40, 41, 41]])
    rows = len(worker)
    firm = random.integers(4, size=rows) + 4 * (worker >= 20)
    firm[-1] = 99  # which leaves the row before it alone in turn
    frame = pd.DataFrame({"worker": worker, "firm": firm, "year": np.arange(rows) % 7, "state": worker // 4})
    frame["island"] = (worker >= 20) * 1
    frame["shock"] = random.integers(9, size=rows)
    frame["x"] = random.normal(size=rows) + firm % 4
    frame["z"] = random.normal(size=rows) + 1e6
    frame["w"] = random.uniform(0.2, 5, rows)
    frame["kind"] = np.where(np.arange(rows) < 200, "a", random.choice(["a", "b"], rows))
    frame["y"] = frame.x - (frame.z - 1e6) + np.sin(worker) + firm % 3 + random.normal(size=rows)
    frame.to_csv("d.csv", index=False)
    return frame


class Explicit:
    """Least squares of y on x, z and indicators, without the singletons."""

    def __init__(self, frame, factors, weights=None):
        factors = [factor.split(":") for factor in factors]
        while (alone := np.any([~frame.duplicated(factor, keep=False) for factor in factors], axis=0)).any():
            frame = frame[~alone]
        self.frame = frame
        codes = [frame.groupby(factor).ngroup().to_numpy() for factor in factors]
        self.levels = [each.max() + 1 for each in codes]
        self.root = np.sqrt(frame[weights].to_numpy()) if weights else np.ones(len(frame))
        indicators = np.hstack([np.eye(each.max() + 1)[each] for each in codes]) * self.root[:, None]
        columns = (frame[["x", "z", "y"]].to_numpy() - [0, 1e6, 0]) * self.root[:, None]
        within = columns - indicators @ np.linalg.lstsq(indicators, columns, rcond=1e-10)[0]
        self.x, self.y = within[:, :2], within[:, 2]
        self.slopes = np.linalg.lstsq(self.x, self.y)[0]
        self.residuals = self.y - self.x @ self.slopes
        self.bread = np.linalg.inv(self.x.T @ self.x)
        self.df = len(frame) - 2 - np.linalg.matrix_rank(indicators)

    def classical(self):
        return np.sqrt(self.bread.diagonal() * (self.residuals @ self.residuals) / self.df)

    def sandwich(self, clusters):
        sums = pd.DataFrame(self.x * self.residuals[:, None], self.frame.index).groupby(clusters).sum().to_numpy()
        return self.bread @ sums.T @ sums @ self.bread

    def clustered(self, names, parameters):
        columns = [self.frame[name] for name in names]
        covariance = sum(map(self.sandwich, columns)) - (self.sandwich(columns) if len(names) > 1 else 0)
        values, vectors = scipy.linalg.eigh(covariance, self.bread)
        covariance = self.bread @ vectors * np.maximum(values, 0) @ vectors.T @ self.bread
        fewest = min(each.nunique() for each in columns)
        count = len(self.frame)
        return np.sqrt(covariance.diagonal() * fewest / (fewest - 1) * (count - 1) / (count - parameters))


def assert_same_fit(record, expected):
    sse = expected.residuals @ expected.residuals
    assert column(record) == approx(expected.slopes, rel=1e-9)
    assert column(record, "std_error") == approx(expected.classical(), rel=1e-9)
    assert list(record["absorbed"].values()) == expected.levels
    assert record["rows"]["used"] == len(expected.frame)
    figures = [record["statistics"][key] for key in ("df_residual", "sse", "within_r_squared")]
    assert figures == approx([expected.df, sse, 1 - sse / (expected.y @ expected.y)], rel=1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("factors", ["worker", "firm,worker", "worker,state", "worker,firm,year", "worker,state:year"])
def test_absorbing_equals_the_fit_with_indicators(cli, panel, factors, weights):
    record = cli.fit(f"d.csv -t y -x x,z --absorb {factors}" + (" -w w" if weights else ""))
    expected = Explicit(panel, factors.split(","), weights)
    assert_same_fit(record, expected)
    assert record["rows"]["singletons"] == len(panel) - len(expected.frame) > 0
    y, w = expected.frame.y, expected.root**2
    total = w @ (y - np.average(y, weights=w)) ** 2
    assert record["statistics"]["r_squared"] == approx(1 - record["statistics"]["sse"] / total, rel=1e-9)


def test_each_group_absorbs_its_own_effects_among_the_rows_that_are_kept(cli, panel):
    groups = cli.fit("d.csv -f 'y ~ x + z | worker + firm' --by island --where 'x > 0.5' -w w")["groups"]
    assert list(groups) == ["0", "1"]
    for label, rows in panel[panel.x > 0.5].groupby("island"):
        assert_same_fit(groups[str(label)], Explicit(rows, ["worker", "firm"], "w"))


# K is the 2 slopes and the effects that are not nested, as fixest 0.14 counts them: 41 workers, 11 states and 7 years.
@pytest.mark.parametrize(
    ("factors", "clusters", "parameters"),
    [
        ("worker,year", "worker", 9),
        ("worker,year", "state", 9),
        ("worker,year", "shock", 49),
        ("worker,year", "worker,year", 3),
        ("worker,year", "shock,state", 9),
        ("worker,state:year", "state", 3),
        ("worker,state,year", "state", 9),
    ],
)
def test_clustered_errors_do_not_count_nested_effects(cli, panel, factors, clusters, parameters):
    record = cli.fit(f"d.csv -t y -x x,z -w w --absorb {factors} --cluster {clusters}")
    expected = Explicit(panel, factors.split(","), "w")
    assert column(record, "std_error") == approx(expected.clustered(clusters.split(","), parameters), rel=1e-8)
    assert record["clusters"] == min(expected.frame[name].nunique() for name in clusters.split(","))


def test_robust_errors_count_every_effect(cli, panel):
    expected = Explicit(panel, ["worker", "firm"])
    covariance = expected.sandwich(expected.frame.index) * len(expected.frame) / expected.df
    record = cli.fit("d.csv -f 'y ~ x + z | worker + firm' --se hc1")
    assert column(record, "std_error") == approx(np.sqrt(covariance.diagonal()), rel=1e-8)


def test_terms_that_the_effects_absorb_are_dropped_and_named(cli, panel):
    panel.assign(age=panel.year + panel.worker / 7, shifted=panel.x + panel.firm / 3).to_csv("d.csv", index=False)
    record = cli.fit("d.csv -f 'y ~ state + x + age + z + shifted | worker + firm + year'")
    assert record["dropped"] == ["state", "age", "shifted"]
    assert_same_fit(record, Explicit(panel, ["worker", "firm", "year"]))


def test_a_factor_whose_level_first_appears_late_is_a_term_beside_the_effects(cli, panel):
    panel[:280].to_csv("d.csv", index=False)
    absorbed = cli.fit("d.csv -f 'y ~ x * kind | worker + year'")["coefficients"]
    explicit = cli.fit("d.csv -f 'y ~ x * kind + C(worker) + C(year)'")["coefficients"]
    assert len(absorbed) == 3
    for name, row in absorbed.items():
        assert row == approx(explicit[name], rel=1e-9)


def test_saved_effects_predict_only_what_is_identified(cli, panel):
    cli.fit("d.csv -f 'y ~ x + z | worker + firm' -w w --save m.json")
    expected = Explicit(panel, ["worker", "firm"], "w")
    predictions = cli("predict m.json d.csv").csv.prediction.to_numpy()
    assert predictions[:280] == approx(expected.frame.y - expected.residuals / expected.root, abs=1e-8)
    assert np.isnan(predictions[280:]).all()
    panel[:2].assign(firm=[5, 77]).to_csv("new.csv", index=False)
    assert "no training rows connect (1)" in cli("predict m.json new.csv", status=1).err


def test_an_extreme_singleton_changes_nothing(cli, panel):
    panel.loc[280, ["x", "y"]] = 1e17
    panel.to_csv("d.csv", index=False)
    assert_same_fit(cli.fit("d.csv -f 'y ~ x + z | worker + firm'"), Explicit(panel, ["worker", "firm"]))


def test_only_singletons_are_refused(cli, panel):
    assert "singletons" in cli.error("fit d.csv -f 'y ~ x | worker:year'")


def test_effects_that_do_not_converge_end_in_status_three(cli, panel, monkeypatch):
    monkeypatch.setattr(equations, "DIAGONAL_ROUNDS", (1,))
    monkeypatch.setattr(equations, "MOST_FORMING", -1)
    assert "did not converge" in cli("fit d.csv -f 'y ~ x | worker + firm + year'", status=3).err
