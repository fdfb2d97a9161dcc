"""The negative binomial family: counts with the variance μ + μ²/θ, which is more than Poisson's."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import EPSILON, Floats
from linfit.objectives.families import Family, stirling_remainder
from linfit.objectives.links import Log

_INFINITE = 1e100  # stands for θ = ∞ in the formulas, which then are Poisson's
_NEGLIGIBLE = 1e-4  # of μ/θ, which is the share that θ adds to the variance
_NUDGE = 1e-3  # of log θ, over which the score's slope is measured
_LONGEST_STEP = 2.0
_NO_GAIN = 1e-19  # in log-likelihood, for each row


def _derivative(t: Floats, y: Floats, theta: float) -> Floats:
    misfit: Floats = theta / (1 + theta * np.exp(-t)) - y / (1 + np.exp(t) / theta)
    return misfit


def _shape_score(mean: Floats, y: Floats, theta: float) -> Floats:
    """The log-likelihood's derivative in log θ. Its usual form cancels where θ is large, so series are used there."""
    u = (y - mean) / (mean + theta)
    series = u * u * (-1 / 2 + u * (1 / 3 + u * (-1 / 4 + u / 5)))
    misfit = np.where(np.abs(u) < 1e-3, series, np.log1p(np.maximum(u, EPSILON - 1)) - u)
    return theta * (_digamma_less_log(y + theta) - _digamma_less_log(np.array(theta)) + misfit)


def _digamma_less_log(z: Floats) -> Floats:
    from scipy.special import digamma

    square = z**-2
    return np.where(
        z < 100, digamma(z) - np.log(z), -1 / (2 * z) - square * (1 / 12 - square * (1 / 120 - square / 252))
    )


@dataclass(frozen=True)
class Negbin(Family):
    """ψ(t) = (y + θ)·log(θ + exp t) − yt. A weight multiplies its row's log-likelihood."""

    usual_link = Log()
    mean_range = (0.0, math.inf)
    requirement = "0 or more"
    mean_name = "count"
    ratio_name = "rate ratio"
    row_derivative = _derivative

    theta: float = 1.0

    @property
    def constant(self) -> float:
        return min(self.theta, _INFINITE)

    def counts(self, y: Floats, weights: Floats) -> list[Floats]:
        """A rate's weight cannot stand for its exposure here, as it can under Poisson's variance."""
        return [y, weights * y]

    def variance(self, mean: Floats) -> Floats:
        return mean + mean**2 / self.theta

    def draw(self, mean: Floats, noise: float, random: np.random.Generator) -> Floats:
        return random.poisson(random.gamma(noise**-2, mean * noise**2)).astype(float)

    @np.errstate(over="ignore")
    def information(self, t: Floats) -> Floats:
        information: Floats = 1 / (np.exp(-t) + 1 / self.constant)
        return information

    @np.errstate(over="ignore")
    def curvature(self, t: Floats, y: Floats) -> Floats:
        theta = self.constant
        curvature: Floats = self.information(t) * (theta + y) / (theta + np.exp(t))
        return curvature

    def curvature_bound(self, t: Floats, y: Floats) -> Floats:
        theta = self.constant
        bound: Floats = np.minimum((theta + y) / 4, np.maximum(self.usual_link.mean(t), y) * (1 + y / theta))
        return bound

    @np.errstate(over="ignore", invalid="ignore")
    def unit_deviance(self, t: Floats, y: Floats) -> Floats:
        theta = self.constant
        positive = y > 0
        miss = t - np.log(np.where(positive, y, 1.0))
        excess = np.where(positive, y * np.expm1(miss), np.exp(t))  # μ − y
        half: Floats = (y + theta) * np.log1p(excess / (y + theta)) - y * miss
        return 2 * np.maximum(half, 0.0)

    def saturated_log_likelihoods(self, y: Floats, weights: Floats) -> Floats:
        theta = self.constant
        remainders = stirling_remainder(y + theta) - stirling_remainder(np.array([theta])) - stirling_remainder(y)
        found: Floats = weights * (remainders - np.log1p(y / theta))
        return found

    @property
    def shape(self) -> float:
        return self.theta

    def with_shape(self, shape: float) -> "Negbin":
        return Negbin(math.inf if math.isnan(shape) else shape)  # JSON holds infinity as null

    def shape_sums(self, t: Floats, y: Floats, weights: Floats) -> Floats:
        """The score of log θ, here and a little further on; and then Σwμ and Σw."""
        mean = self.usual_link.mean(t)
        scores = (_shape_score(mean, y, theta) for theta in (self.constant, self.constant * math.exp(_NUDGE)))
        return np.array([*scores, mean, np.ones(len(y))]) @ weights

    def better_shape(self, sums: Floats) -> "Negbin":
        """By Newton's method on log θ. Counts that vary no more than Poisson's send θ to infinity."""
        score, further, total, weight = sums.tolist()
        if self.theta == math.inf or (score > 0 and total / weight < _NEGLIGIBLE * self.theta):
            return Negbin(math.inf)
        step = _NUDGE * score / (score - further) if further < score else math.copysign(math.inf, score)
        if abs(score * step) < _NO_GAIN * weight:
            return self
        return Negbin(self.theta * math.exp(min(max(step, -_LONGEST_STEP), _LONGEST_STEP)))
