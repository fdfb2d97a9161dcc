"""Choose the prior and noise scales of Bayesian regression by their evidence."""

import math
from typing import NamedTuple

import numpy as np

from linfit.errors import DataError
from linfit.frozen import frozen
from linfit.numerics.linalg import Floats, triangle
from linfit.summary.summary import Summary

_REACH = 30.0  # the search covers log(σ²/τ²) this far beyond the data's eigenvalues
_HALVINGS = 55


class Evidence(NamedTuple):
    prior_sd: float
    noise_sd: float
    log_evidence: float
    edge: str | None  # "prior" or "noise", if the evidence is greatest as that scale tends to zero

    @property
    def ridge(self) -> float:
        return (self.noise_sd / self.prior_sd) ** 2


def maximise(
    summary: Summary, intercept: bool, units: Floats, prior_sd: float | None, noise_sd: float | None
) -> Evidence:
    """Slopes times `units` are N(0, τ²); the intercept and slopes of unit 0 are flat, with density 1."""
    profile = _Profile.of(summary, intercept, units, prior_sd, noise_sd)
    if prior_sd and noise_sd:
        log_ridge = 2 * (math.log(noise_sd) - math.log(prior_sd))
        edge = None
    else:
        log_ridge, edge = profile.peak()
    found = profile.at(np.array([log_ridge]))
    noise = noise_sd or math.sqrt(found.variance[0])
    return Evidence(prior_sd or noise * math.exp(-log_ridge / 2), noise, float(found.log_evidence[0]), edge)


class _Values(NamedTuple):
    log_evidence: Floats
    slope: Floats  # of the log evidence in log λ
    variance: Floats  # σ²


@frozen
class _Profile:
    """The evidence as a function of the ridge λ = σ²/τ², with σ at its best if neither scale is given.

    Integrating the flat coefficients out leaves m rows, singular values s and projections c of the target. Then
    −2·log evidence is m·log 2πσ² + Σ log(1 + s²/λ) + (rest + Σ c²/(1 + s²/λ))/σ², plus a constant.
    """

    freedom: int  # m
    squares: Floats  # s²
    shares: Floats  # c²
    rest: float
    constant: float
    prior_sd: float | None
    noise_sd: float | None

    @classmethod
    def of(
        cls, summary: Summary, intercept: bool, units: Floats, prior_sd: float | None, noise_sd: float | None
    ) -> "_Profile":
        flat = np.flatnonzero(units == 0)
        shrunk = np.flatnonzero(units)
        rows = summary.factor if intercept else summary.about(0 * summary.mean)
        upper = triangle(rows[:, [*flat, *shrunk, -1]])
        freedom = summary.count - intercept - len(flat)
        target = upper[len(flat) :, -1]
        if not len(shrunk) or freedom < 1 or not target.any():
            raise DataError("--bayes needs a slope to put its prior on, and a target that still varies.")
        left, values, _ = np.linalg.svd(upper[len(flat) :, len(flat) : -1] / units[shrunk], full_matrices=False)
        projections = target @ left
        rest = float(np.sum((target - left @ projections) ** 2))
        flat_volume = 2 * np.log(np.abs(upper.diagonal()[: len(flat)])).sum() + intercept * math.log(summary.weight)
        return cls(freedom, values**2, projections**2, rest, flat_volume - summary.log_weight, prior_sd, noise_sd)

    def at(self, log_ridges: Floats) -> _Values:
        ratios = self.squares / np.exp(log_ridges)[:, None]
        misfits = self.shares / (1 + ratios)
        misfit = self.rest + misfits.sum(axis=1)
        if self.noise_sd is not None:
            variance: Floats = np.full(len(log_ridges), self.noise_sd**2)
        elif self.prior_sd is not None:
            variance = self.prior_sd**2 * np.exp(log_ridges)
        else:
            variance = misfit / self.freedom
        deviance = self.freedom * np.log(2 * math.pi * variance) + np.log1p(ratios).sum(axis=1) + misfit / variance
        slope = (ratios / (1 + ratios) * (1 - misfits / variance[:, None])).sum(axis=1)
        if self.prior_sd and not self.noise_sd:  # then σ² moves with λ
            slope += misfit / variance - self.freedom
        return _Values(-(self.constant + deviance) / 2, slope / 2, variance)

    def peak(self) -> tuple[float, str | None]:
        """The best log λ, and the scale that tends to zero there, if one does."""
        marks = np.log(self.squares[self.squares > 1e-24 * self.squares[0]]).tolist()
        if self.prior_sd is not None:
            marks.append(math.log((self.rest + self.shares.sum()) / self.freedom) - 2 * math.log(self.prior_sd))
        grid = np.linspace(min(marks) - _REACH, max(marks) + _REACH / 2, 500)
        scores = self.at(grid).log_evidence
        near = scores >= scores.max() - 1e-9
        edge = "prior" if near[-1] else "noise" if near[0] else None
        best = int(scores.argmax())
        low = grid[max(best - 1, 0)]
        high = grid[min(best + 1, len(grid) - 1)]
        for _ in range(_HALVINGS):  # on the slope, because the height of a flat peak places it to only 8 digits
            middle = (low + high) / 2
            if self.at(np.array([middle])).slope[0] > 0:
                low = middle
            else:
                high = middle
        return float(low + high) / 2, edge
