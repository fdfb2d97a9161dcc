"""The Poisson family: counts whose variance is their mean."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.families import Family, stirling_remainder
from linfit.objectives.links import Log


def _derivative(t: Floats, y: Floats, constant: float) -> Floats:
    return np.exp(t) - y


@dataclass(frozen=True)
class Poisson(Family):
    """ψ(t) = exp t − yt. A weight multiplies its row's log-likelihood, as in R's glm."""

    usual_link = Log()
    mean_range = (0.0, math.inf)
    requirement = "0 or more"
    mean_name = "count"
    ratio_name = "rate ratio"
    canonical = True
    glmnet = "poisson"
    scikit_learn = "PoissonRegressor"
    row_derivative = _derivative

    def variance(self, mean: Floats) -> Floats:
        return mean

    def draw(self, mean: Floats, noise: float, random: np.random.Generator) -> Floats:
        return random.poisson(np.minimum(mean, 1e18)).astype(float)

    def information(self, t: Floats) -> Floats:
        return self.usual_link.mean(t)

    def unit_deviance(self, t: Floats, y: Floats) -> Floats:
        """2y(exp m − 1 − m) with m = t − log y, which does not cancel when μ is near a large y."""
        positive = y > 0
        miss = t - np.log(np.where(positive, y, 1.0))
        with np.errstate(over="ignore", invalid="ignore"):
            return 2 * np.where(positive, y * (np.expm1(miss) - miss), np.exp(t))

    def saturated_log_likelihoods(self, y: Floats, weights: Floats) -> Floats:
        """A rate has none, though with its exposure as the weight it has the count's estimates and errors."""
        return np.where(y % 1 == 0, -weights * stirling_remainder(y), np.nan)
