"""Logistic loss: maximum likelihood for a yes-or-no target, or for the share of events in some trials."""

import numpy as np

from linfit.frozen import frozen
from linfit.numerics.factorials import stirling_remainder
from linfit.numerics.linalg import Floats
from linfit.objectives.losses.base import LikelihoodLoss


def _derivative(predictor: Floats, y: Floats, constant: float) -> Floats:
    """μ − y, as (1 − y)μ − y(1 − μ), which keeps its digits when μ is near 1."""
    misfit: Floats = (1 - y) / (1 + np.exp(-predictor)) - y / (1 + np.exp(predictor))
    return misfit


@frozen
class Logistic(LikelihoodLoss):
    """φ(η) = log(1 + exp η) − yη. A weight is a number of trials, as in R's glm."""

    name = "logistic"
    requirement = (
        "two classes, or shares from 0 to 1. If it has two classes, name the one that counts as 1 with --event"
    )
    ratio_name = "odds ratio"
    two_classes = True
    mean_range = (0.0, 1.0)
    row_derivative = _derivative

    @property
    def title(self) -> str:
        return "Logistic regression"

    def link(self, mean: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            log_odds: Floats = np.log(mean) - np.log1p(-mean)
            return log_odds

    def inverse_link(self, predictor: Floats) -> Floats:
        with np.errstate(over="ignore"):
            mean: Floats = 1 / (1 + np.exp(-predictor))
            return mean

    def curvature(self, predictor: Floats) -> Floats:
        odds: Floats = np.exp(-np.abs(predictor))  # of the less likely class
        return odds / (1 + odds) ** 2

    def curvature_bound(self, predictor: Floats, y: Floats) -> float:
        return 0.25

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def unit_deviance(self, predictor: Floats, y: Floats) -> Floats:
        half: Floats = np.log1p(np.exp(-np.abs(predictor))) + ((predictor > 0) - y) * predictor
        shares = (y > 0) & (y < 1)
        if shares.any():
            half[shares] = self._divergence(predictor[shares], y[shares])
        return 2 * half

    def saturated_log_likelihood(self, y: Floats, weights: Floats) -> float:
        """Binomial, with its coefficient, which the gamma function extends to counts that are not whole."""
        shares = (y > 0) & (y < 1)
        if not shares.any():
            return 0.0
        trials = weights[shares]
        events = trials * y[shares]
        terms = stirling_remainder(trials) - stirling_remainder(events) - stirling_remainder(trials - events)
        return float(terms.sum())

    def _divergence(self, predictor: Floats, y: Floats) -> Floats:
        """Half the deviance of shares inside (0, 1), in a form that does not cancel when μ is near y."""
        miss = predictor - self.link(y)
        share = np.where(miss > 0, 1 - y, y)
        distance = np.abs(miss)
        divergence: Floats = np.log1p(share * np.expm1(-distance)) + share * distance
        return np.maximum(divergence, 0.0)
