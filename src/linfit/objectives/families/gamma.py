"""The gamma family: positive amounts, such as costs, whose spread is in proportion to their mean."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats, Mask
from linfit.objectives.families import Family, stirling_remainder
from linfit.objectives.links import Log


def _derivative(t: Floats, y: Floats, constant: float) -> Floats:
    return 1 - y * np.exp(-t)


@dataclass(frozen=True)
class Gamma(Family):
    """ψ(t) = y·exp(−t) + t."""

    usual_link = Log()
    mean_range = (0.0, math.inf)
    requirement = "numbers above 0. For amounts that can be 0, use --loss poisson --se hc1"
    mean_name = "amount"
    ratio_name = "mean ratio"
    dispersed = True
    scikit_learn = "GammaRegressor"
    row_derivative = _derivative

    def variance(self, mean: Floats) -> Floats:
        return mean**2

    def draw(self, mean: Floats, noise: float, random: np.random.Generator) -> Floats:
        return np.maximum(random.gamma(noise**-2, mean * noise**2), 1e-100)

    def information(self, t: Floats) -> Floats:
        return np.ones_like(t)

    @np.errstate(over="ignore")
    def curvature(self, t: Floats, y: Floats) -> Floats:
        return y * np.exp(-t)

    @np.errstate(over="ignore", invalid="ignore")
    def unit_deviance(self, t: Floats, y: Floats) -> Floats:
        miss = np.log(y) - t
        deviance: Floats = 2 * (np.expm1(miss) - miss)
        return deviance

    def saturated_log_likelihoods(self, y: Floats, weights: Floats) -> Floats:
        """Without the part that depends on the dispersion."""
        return -weights * np.log(y)

    def log_likelihood(self, saturated: float, deviance: float, weight: float) -> float:
        """As in R, at the dispersion deviance/Σw."""
        if not 0 < deviance < math.inf:
            return math.nan
        shape = weight / deviance
        return saturated + weight * (math.log(shape) - float(stirling_remainder(np.array([shape]))[0]) - 0.5)

    def counts(self, y: Floats, weights: Floats) -> list[Floats]:
        return []

    def invalid(self, y: Floats) -> Mask:
        return y <= 0
