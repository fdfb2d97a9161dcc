"""Credible intervals from a posterior that is a mixture of t distributions, one for each strength of the prior."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from linfit.estimation.posterior import Posterior
from linfit.inference.distributions import Distribution, JointTest
from linfit.inference.wald import Covariance
from linfit.numerics.linalg import Floats, Integers

_ALIKE = 1e-5  # components whose mixture has less skewness and extra kurtosis than this count as one
_ROWS = 4096  # that are solved at a time


@dataclass(frozen=True)
class Mixture(Distribution):
    """It has intervals, but no tests.

    The root of its covariance has a column for each uncorrelated part of the coefficients, of which the last have the
    `eigenvalues`. Then it has a column for each component: that one's mean less the mixture's, times √weight.
    """

    weights: Floats
    ridges: Floats
    noise_variances: Floats
    eigenvalues: Floats
    df: float  # infinite if the components are Gaussian

    def variances(self, parts: int) -> Floats:
        """Of each part, in a row for each component."""
        shrunk = 1 / (self.eigenvalues + self.ridges[:, None])
        return self.noise_variances[:, None] * np.pad(shrunk, [(0, 0), (parts - shrunk.shape[1], 0)], constant_values=1)

    def interval(self, level: float, errors: Floats, root: Floats, noise: Floats | float) -> tuple[Floats, Floats]:
        tail = (1 - level) / 2
        ends = np.outer([1, -1], errors) * special.stdtrit(self.df, tail) * self._unit
        parts = root.shape[1] - len(self.weights)
        shares = self.variances(parts)
        shares /= self.weights @ shares
        noises = np.broadcast_to(noise, len(root))
        known = np.flatnonzero(errors > 0)
        for rows in np.split(known, range(_ROWS, len(known), _ROWS)):
            size = errors[rows, None]
            means = root[rows, parts:] / size / np.sqrt(self.weights)
            variances = (root[rows, :parts] / size) ** 2 @ shares.T + noises[
                rows, None
            ] / size**2 * self.noise_variances
            skewness = (means * (means**2 + 3 * variances)) @ self.weights
            kurtosis = (means**2 + variances - 1) ** 2 @ self.weights
            mixed = np.abs(skewness) + kurtosis > _ALIKE
            if mixed.any():
                scales = np.sqrt(variances[mixed]) * self._unit
                for end, sign in zip(ends, (1, -1), strict=True):
                    end[rows[mixed]] = sign * errors[rows[mixed]] * self._quantiles(sign * means[mixed], scales, tail)
        return ends[0], ends[1]

    def p_values(self, statistics: Floats) -> Floats:
        return np.full(len(statistics), np.nan)

    def test(self, chi_squared: float, df: float) -> JointTest:
        return JointTest(math.nan, None, math.nan)

    @cached_property
    def _unit(self) -> float:
        """The scale of a t distribution of variance 1."""
        return math.sqrt(1 - 2 / self.df)

    def _quantiles(self, means: Floats, scales: Floats, tail: float) -> Floats:
        """Of mixtures with mean 0 and variance 1, which Cantelli's inequality brackets."""
        from scipy.optimize.elementwise import find_root

        def excess(x: Floats, rows: Integers) -> Floats:
            below = special.stdtr(self.df, (x[:, None] - means[rows]) / scales[rows]) @ self.weights
            found: Floats = special.ndtri(below.clip(1e-300, 1 - 1e-16)) - special.ndtri(tail)  # nearly straight
            return found

        bracket = (-1 / math.sqrt(tail), 1.01)
        found: Floats = find_root(excess, bracket, args=(np.arange(len(means)),), tolerances={"xatol": 1e-9}).x
        return found


def posterior_covariance(posterior: Posterior) -> Covariance:
    weights = posterior.weights
    mixture = _mixture(posterior)
    directions = posterior.directions
    within = directions * np.sqrt(weights @ mixture.variances(directions.shape[1]))
    between = directions @ (posterior.means - weights @ posterior.means).T * np.sqrt(weights)
    return Covariance("posterior", np.hstack([within, between]), mixture, math.sqrt(weights @ mixture.noise_variances))


def posterior_draws(posterior: Posterior, count: int, random: np.random.Generator) -> Floats:
    """Of the centred coefficients less their mean, in a column for each."""
    mixture, directions = _mixture(posterior), posterior.directions
    chosen = random.choice(len(posterior.weights), count, p=posterior.weights)
    noise = random.standard_normal((count, directions.shape[1])) * np.sqrt(
        mixture.variances(directions.shape[1])[chosen]
    )
    if posterior.df < math.inf:
        noise *= np.sqrt((posterior.df - 2) / random.chisquare(posterior.df, (count, 1)))
    return directions @ (posterior.means[chosen] - posterior.weights @ posterior.means + noise).T


def posterior_density(posterior: Posterior, form: Floats, values: Floats) -> Floats:
    """Of form·(the centred coefficients less their mean), at these values."""
    from scipy.stats import t

    parts = form @ posterior.directions
    means = (posterior.means - posterior.weights @ posterior.means) @ parts
    scales = np.sqrt(_mixture(posterior).variances(len(parts)) @ parts**2 * (1 - 2 / posterior.df))
    density: Floats = t.pdf(values[:, None], posterior.df, means, scales) @ posterior.weights
    return density


def _mixture(posterior: Posterior) -> Mixture:
    return Mixture(posterior.weights, posterior.ridges, posterior.noise_variances, posterior.eigenvalues, posterior.df)
