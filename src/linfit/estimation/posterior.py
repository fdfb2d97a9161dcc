"""The posterior of Bayesian regression, integrated over each scale that is not given.

The slopes, times their units, are N(0, g²σ²), and the other coefficients are flat. g is half-Cauchy, and p(σ) ∝ 1/σ.
Given g, the posterior is Student's t about a ridge fit, or Gaussian if σ is then known. So it is a mixture over g.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from linfit import limits
from linfit.errors import DataError
from linfit.numerics.linalg import EPSILON, Floats, inverse, triangle
from linfit.summary.rank import DEPENDENT
from linfit.summary.summary import Summary

_REACH = 45.0  # in log g, beyond the values at which the data or the prior change anything
_NEGLIGIBLE = 21.0  # below the greatest log density
_SEARCHED = 1500  # values of g
_STEP = 0.3  # in log g, between the mixture's components, of which there are at least
_LEAST_COMPONENTS = 40


@dataclass(frozen=True, eq=False)
class Posterior:
    """The centred coefficients are `directions` times some parts, which are uncorrelated for each value of g."""

    prior_sd: float  # these three are posterior medians
    noise_sd: float
    ridge: float  # 1/g²
    log_evidence: float
    directions: Floats
    eigenvalues: Floats  # of the last parts, which are shrunk; the others are not
    weights: Floats  # of each value of g, as are the next three
    ridges: Floats
    noise_variances: Floats
    means: Floats  # of the parts, less those at `ridge`
    df: float  # infinite if the components are Gaussian
    cauchy_scale: float | None  # of g's prior, unless the prior's sd was given
    noise_given: bool

    @classmethod
    def of(
        cls, summary: Summary, intercept: bool, units: Floats, prior_sd: float | None, noise_sd: float | None
    ) -> "Posterior":
        """A slope of unit 0 is flat, with density 1."""
        model = _Model.of(summary, intercept, units, prior_sd, noise_sd)
        if prior_sd and noise_sd:
            logs = np.array([math.log(prior_sd) - math.log(noise_sd)])
            medians, step = (prior_sd, noise_sd, (noise_sd / prior_sd) ** 2), 1.0
        else:
            low, high = model.support()
            logs, step = np.linspace(low, high, max(_LEAST_COMPONENTS, math.ceil((high - low) / _STEP)), retstep=True)
            medians = model.medians(np.linspace(low, high, _SEARCHED))
        density, variances = model.at(logs)
        total = float(special.logsumexp(density))
        ridges = np.exp(-2 * logs)
        means = model.pulls / (model.eigenvalues + ridges[:, None]) - model.pulls / (model.eigenvalues + medians[2])
        df = math.inf if prior_sd or noise_sd else model.freedom
        return cls(
            *medians,
            total + math.log(step),
            model.directions,
            model.eigenvalues,
            np.exp(density - total),
            ridges,
            variances / (1 - 2 / df),
            np.pad(means, [(0, 0), (model.directions.shape[1] - len(model.pulls), 0)]),
            df,
            None if prior_sd else model.cauchy_scale,
            noise_sd is not None,
        )

    @property
    def shift(self) -> Floats:
        """From the ridge fit at `ridge`, which a solver finds, to the posterior mean."""
        return self.directions @ (self.weights @ self.means)


class _Conditional(NamedTuple):
    """At each value of log g."""

    log_density: Floats  # of the target and log g together
    variances: Floats  # σ², or S(g)/m if it is integrated out


@dataclass(frozen=True, eq=False)
class _Model:
    """Integrating the flat coefficients out leaves m rows, singular values d, and projections c of the target.

    The least penalised sum of squares is then S(g) = rest + Σ c²/(1 + g²d²).
    """

    freedom: int  # m
    eigenvalues: Floats  # d²
    projections: Floats  # c
    rest: float
    constant: float  # in −2·log density
    directions: Floats
    cauchy_scale: float
    prior_sd: float | None
    noise_sd: float | None

    @classmethod
    def of(
        cls, summary: Summary, intercept: bool, units: Floats, prior_sd: float | None, noise_sd: float | None
    ) -> "_Model":
        if len(units) > limits.TERMS:
            raise DataError(f"{len(units):,} terms are past the limit of {limits.TERMS:,} for --bayes. Use --ridge.")
        flat = np.flatnonzero(units == 0)
        shrunk = np.flatnonzero(units)
        rows = summary.factor if intercept else summary.about(0 * summary.mean)
        upper = triangle(rows[:, [*flat, *shrunk, -1]])
        size = len(flat)
        freedom = summary.observations - intercept - size
        target = upper[size:, -1]
        if not len(shrunk) or freedom < 1 or not target.any():
            raise DataError("--bayes needs a slope to put its prior on, and rows whose targets differ.")
        columns = upper[size:, size:-1] / units[shrunk]
        left, values, right = np.linalg.svd(columns, full_matrices=len(columns) < len(shrunk))
        sizes = np.sqrt(summary.weight) * np.hypot(summary.mean, summary.deviation)[shrunk] / units[shrunk]
        real = (values > DEPENDENT * (np.abs(right[: len(values)]) @ sizes)) & (np.arange(len(values)) < freedom)
        _check_proper(freedom, int(real.sum()), len(shrunk), prior_sd, noise_sd)
        projections = (target @ left) * real
        rest = max(float(np.sum((target - left @ projections) ** 2)), EPSILON**2 * float(target @ target))

        directions = np.zeros((len(summary.mean), intercept + len(units)))
        directions[0, : int(intercept)] = 1 / math.sqrt(summary.weight)
        moves = right.T / units[shrunk, None]
        directions[1 + shrunk, intercept + size :] = moves
        if size:
            answered = np.column_stack([np.eye(size), -upper[:size, size:-1] @ moves])
            directions[1 + flat, int(intercept) :] = inverse(upper[:size, :size]) @ answered
        spreads = np.where(summary.deviation > 0, summary.deviation, np.abs(summary.mean))[shrunk] / units[shrunk]
        volume = 2 * np.log(np.abs(upper.diagonal()[:size])).sum() + intercept * math.log(summary.weight)
        missing = (0, len(shrunk) - len(values))
        return cls(
            freedom,
            np.pad(values * real, missing) ** 2,
            np.pad(projections, missing),
            rest if real.sum() < freedom else 0.0,
            volume - summary.log_weight,
            directions,
            1 / math.sqrt(float(np.mean(spreads**2)) * summary.weight / summary.observations),
            prior_sd,
            noise_sd,
        )

    @property
    def pulls(self) -> Floats:
        """d·c, which a ridge fit divides by d² + 1/g²."""
        return np.sqrt(self.eigenvalues) * self.projections

    def at(self, logs: Floats) -> _Conditional:
        half = self.freedom / 2
        ratios = self.eigenvalues * np.exp(2 * logs)[:, None]
        misfit = self.rest + (self.projections**2 / (1 + ratios)).sum(axis=1)
        density = -(self.constant + np.log1p(ratios).sum(axis=1)) / 2
        if self.prior_sd is None:
            excess = logs - math.log(self.cauchy_scale)
            density += math.log(2 / math.pi) - np.logaddexp(excess, -excess)
        if self.noise_sd is not None:
            variances: Floats = np.full(len(logs), self.noise_sd**2)
        elif self.prior_sd is not None:
            variances = self.prior_sd**2 * np.exp(-2 * logs)
        else:
            density += math.lgamma(half) - math.log(2) - half * np.log(math.pi * misfit)
            return _Conditional(density, misfit / self.freedom)
        return _Conditional(density - half * np.log(2 * math.pi * variances) - misfit / variances / 2, variances)

    def support(self) -> tuple[float, float]:
        """The values of log g between which the density is not negligible. A narrow peak takes several searches."""
        spread = math.sqrt((self.rest + self.projections @ self.projections) / self.freedom)
        marks = [self.cauchy_scale, *self.eigenvalues[self.eigenvalues > 0] ** -0.5]
        if self.prior_sd or self.noise_sd:
            marks.append(self.prior_sd / spread if self.prior_sd else self.cauchy_scale * spread / (self.noise_sd or 1))
        low, high = math.log(min(marks)) - _REACH, math.log(max(marks)) + _REACH
        while True:
            logs = np.linspace(low, high, _SEARCHED)
            density = self.at(logs).log_density
            kept = np.flatnonzero(density >= density.max() - _NEGLIGIBLE)
            low, high = float(logs[max(kept[0] - 1, 0)]), float(logs[min(kept[-1] + 1, _SEARCHED - 1)])
            if kept[-1] - kept[0] > _LEAST_COMPONENTS:
                return low, high

    def medians(self, logs: Floats) -> tuple[float, float, float]:
        """Of gσ, σ and 1/g², from a fine grid."""
        density, variances = self.at(logs)
        weights = special.softmax(density)
        shares = weights.cumsum() - weights / 2
        middle = float(np.interp(0.5, shares, logs))
        if self.prior_sd or self.noise_sd:
            noise = self.noise_sd or (self.prior_sd or 1) / math.exp(middle)
            return self.prior_sd or noise * math.exp(middle), noise, math.exp(-2 * middle)
        chances = (np.arange(_SEARCHED) + 0.5) / _SEARCHED
        draws = -np.log(special.chdtri(self.freedom, chances) / self.freedom) / 2  # of log σ about each centre
        centres = np.log(variances) / 2  # they fall with g, and g times them rises
        prior = _median(lambda x: np.interp(x - draws, logs + centres, shares), logs + centres, draws)
        noise = _median(lambda x: 1 - np.interp(draws - x, -centres, shares), centres, draws)
        return math.exp(prior), math.exp(noise), math.exp(-2 * middle)


def _median(shares_below: Callable[[float], Floats], first: Floats, second: Floats) -> float:
    """Of the sum of two independent variables, which take these values."""
    from scipy.optimize import brentq

    ends = first.min() + second.min() - 1, first.max() + second.max() + 1
    return float(brentq(lambda x: shares_below(x).mean() - 0.5, *ends))


def _check_proper(freedom: int, rank: int, slopes: int, prior_sd: float | None, noise_sd: float | None) -> None:
    """Refuse a posterior that does not exist, or that has no finite variance."""
    if noise_sd is None and (rank == freedom if prior_sd else freedom < 3):
        raise DataError("there are too few rows for --bayes to learn the noise. Give --noise-sd.")
    if prior_sd is None and rank < min(slopes, 2):
        raise DataError("the terms are too alike for --bayes to learn the size of their slopes. Give --prior-sd.")
