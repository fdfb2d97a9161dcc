"""Bayesian regression, against a posterior that is summed over a grid of both scales from the rows themselves."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats

import linfit


@pytest.fixture
def frame(cli):
    random = np.random.default_rng(4)
    found = pd.DataFrame(random.normal(size=(14, 3)) * [1, 20, 0.1] + 5, columns=list("abc"))
    found["y"] = 0.6 * found.a + 3 * found.c + random.normal(size=14)
    found.to_csv("d.csv", index=False)
    return found


class Grid:
    """Gaussian posteriors of [intercept, a, b, c], one for each pair of scales."""

    def __init__(self, frame, prior_sd=None, noise_sd=None, flat=(), standardize=True):
        x = np.column_stack([np.ones(len(frame)), frame[list("abc")]])
        shrunk = np.array([False, *(name not in flat for name in "abc")])
        units = np.where(standardize, x.std(axis=0), 1) * shrunk
        scale = 1 if standardize else np.mean(x.var(axis=0)[shrunk]) ** -0.5
        taus = [prior_sd] if prior_sd else np.geomspace(1e-8, 1e4, 240)
        sigmas = [noise_sd] if noise_sd else np.geomspace(0.2, 20, 120)
        self.tau, self.sigma = (each.ravel() for each in np.meshgrid(taus, sigmas))
        precision = x.T @ x / self.sigma[:, None, None] ** 2 + np.diag(units**2) / self.tau[:, None, None] ** 2
        self.covariances = np.linalg.inv(precision)
        self.means = self.covariances @ (x.T @ frame.y) / self.sigma[:, None] ** 2
        misfit = ((self.means @ x.T - frame.y.to_numpy()) ** 2).sum(axis=1) / self.sigma**2
        misfit += ((self.means * units) ** 2).sum(axis=1) / self.tau**2
        logs = (
            -(misfit + np.linalg.slogdet(precision)[1]) / 2 - 14 * np.log(self.sigma) - shrunk.sum() * np.log(self.tau)
        )
        g = self.tau / self.sigma / scale
        self.weights = np.exp(logs - logs.max()) * (1 if prior_sd else g / (1 + g * g))
        self.weights /= self.weights.sum()

    def of(self, row, noise=0):
        """The mean, the standard deviation and the central 95% of a linear function."""
        means = self.means @ row
        sds = np.sqrt(self.covariances @ row @ row + noise * self.sigma**2)
        mean = self.weights @ means
        ends = [
            optimize.brentq(lambda x, p=p: self.weights @ stats.norm.cdf(x, means, sds) - p, -1e3, 1e3)
            for p in (0.025, 0.975)
        ]
        return [mean, np.sqrt(self.weights @ (sds**2 + (means - mean) ** 2)), *ends]

    def median(self, values):
        distinct, places = np.unique(values, return_inverse=True)
        weights = np.bincount(places, self.weights)
        return np.exp(np.interp(0.5, weights.cumsum() - weights / 2, np.log(distinct)))


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("", {}),
        ("--noise-sd 0.8", {"noise_sd": 0.8}),
        ("--prior-sd 0.3", {"prior_sd": 0.3}),
        ("--unpenalized b", {"flat": "b"}),
        ("--no-standardize", {"standardize": False}),
        ("-s cg", {}),
    ],
)
def test_coefficients_scales_and_saved_predictions(cli, frame, flags, settings):
    grid = Grid(frame, **settings)
    record = cli.fit(f"d.csv -t y --bayes --save m.json {flags}")
    for row, found in zip(np.eye(4), record["coefficients"].values(), strict=True):
        assert [found[key] for key in ("estimate", "std_error", "lower", "upper")] == approx(grid.of(row), rel=1e-4)
    assert record["bayes"]["prior_sd"] == approx(grid.median(grid.tau), rel=5e-3)
    assert record["bayes"]["noise_sd"] == approx(grid.median(grid.sigma), rel=5e-3)
    for noise, interval in enumerate(["confidence", "prediction"]):
        found = cli(f"predict m.json --at a=8 --at b=0 --at c=5 --interval {interval} --no-inputs").csv.iloc[0]
        assert found.tolist() == approx(np.delete(grid.of(np.array([1, 8, 0, 5]), noise), 1), rel=1e-4)


def test_the_size_of_the_weights_does_not_matter(frame):
    tables = [linfit.fit(frame.assign(w=size), target="y", weights="w", bayes=True).table() for size in (1, 1e4)]
    assert tables[0].upper.tolist() == approx(tables[1].upper.tolist())


def test_many_rows_give_the_intervals_of_least_squares():
    x, noise = np.random.default_rng(0).normal(size=(2, 50_000))
    frame = pd.DataFrame({"x": x, "y": x + noise})
    plain, bayes = (linfit.fit(frame, target="y", bayes=each) for each in (False, True))
    assert bayes.table().lower.tolist() == approx(plain.table().lower.tolist(), abs=1e-4)
    assert bayes.predict(frame, interval="prediction").upper.tolist() == approx(
        plain.predict(frame, interval="prediction").upper.tolist(), abs=1e-3
    )


def test_a_posterior_with_no_variance_is_refused(cli, frame):
    assert "--noise-sd" in cli.error("fit - -t y --bayes", stdin="x,y\n1,2\n2,3\n4,4\n")
    assert "--prior-sd" in cli.error("fit d.csv -f 'y ~ a + I(2 * a)' --bayes")
