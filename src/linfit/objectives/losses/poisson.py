"""Poisson loss: maximum likelihood for counts whose logarithm of the mean is linear."""

import math

import numpy as np

from linfit.frozen import frozen
from linfit.numerics.factorials import stirling_remainder
from linfit.numerics.linalg import Floats
from linfit.objectives.losses.base import LikelihoodLoss


def _derivative(predictor: Floats, y: Floats, constant: float) -> Floats:
    return np.exp(predictor) - y


@frozen
class Poisson(LikelihoodLoss):
    """φ(η) = exp η − yη. A weight multiplies its row's log-likelihood, as in R's glm."""

    name = "poisson"
    requirement = "0 or more"
    ratio_name = "rate ratio"
    mean_range = (0.0, math.inf)
    row_derivative = _derivative

    @property
    def title(self) -> str:
        return "Poisson regression"

    def link(self, mean: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(mean)

    def inverse_link(self, predictor: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(predictor)

    def curvature(self, predictor: Floats) -> Floats:
        return self.inverse_link(predictor)

    def curvature_bound(self, predictor: Floats, y: Floats) -> Floats:
        return np.maximum(self.inverse_link(predictor), y)

    def variance(self, mean: Floats) -> Floats:
        return mean

    def unit_deviance(self, predictor: Floats, y: Floats) -> Floats:
        """2y(exp t − 1 − t) with t = η − log y, which does not cancel when μ is near a large y."""
        positive = y > 0
        miss = predictor - np.log(np.where(positive, y, 1.0))
        with np.errstate(over="ignore", invalid="ignore"):
            return 2 * np.where(positive, y * (np.expm1(miss) - miss), np.exp(predictor))

    def saturated_log_likelihood(self, y: Floats, weights: Floats) -> float:
        """The gamma function extends y! to targets that are not whole."""
        return -float(weights @ stirling_remainder(y))
