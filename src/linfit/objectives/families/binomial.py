"""The binomial family: a yes-or-no target, or the share of events in some trials."""

from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.families import Family, stirling_remainder
from linfit.objectives.links import Logit


def _derivative(t: Floats, y: Floats, constant: float) -> Floats:
    """μ − y, as (1 − y)μ − y(1 − μ), which keeps its digits when μ is near 1."""
    misfit: Floats = (1 - y) / (1 + np.exp(-t)) - y / (1 + np.exp(t))
    return misfit


@dataclass(frozen=True)
class Binomial(Family):
    """ψ(t) = log(1 + exp t) − yt. A weight is a number of trials, as in R's glm."""

    usual_link = Logit()
    mean_range = (0.0, 1.0)
    requirement = (
        "two classes, or shares from 0 to 1. If it has two classes, name the one that counts as 1 with --event"
    )
    mean_name = "probability"
    ratio_name = "odds ratio"
    two_classes = True
    canonical = True
    glmnet = "binomial"
    scikit_learn = "LogisticRegression"
    row_derivative = _derivative

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def draw(self, mean: Floats, noise: float, random: np.random.Generator) -> Floats:
        return random.binomial(1, mean).astype(float)

    def information(self, t: Floats) -> Floats:
        odds: Floats = np.exp(-np.abs(t))  # of the less likely class
        return odds / (1 + odds) ** 2

    def curvature_bound(self, t: Floats, y: Floats) -> float:
        return 0.25

    def unit_deviance(self, t: Floats, y: Floats) -> Floats:
        half: Floats = np.log1p(np.exp(-np.abs(t))) + ((t > 0) - y) * t
        shares = (y > 0) & (y < 1)
        if shares.any():
            half[..., shares] = self._divergence(t[..., shares], y[shares])
        return 2 * half

    def saturated_log_likelihoods(self, y: Floats, weights: Floats) -> Floats:
        """With the binomial coefficient, which the gamma function extends to counts that are not whole."""
        found = np.zeros(len(y))
        if (shares := (y > 0) & (y < 1)).any():
            trials = weights[shares]
            events = trials * y[shares]
            found[shares] = (
                stirling_remainder(trials) - stirling_remainder(events) - stirling_remainder(trials - events)
            )
        return found

    def counts(self, y: Floats, weights: Floats) -> list[Floats]:
        return [weights * y, weights]

    def _divergence(self, t: Floats, y: Floats) -> Floats:
        """Half the deviance of shares inside (0, 1), in a form that does not cancel when μ is near y."""
        miss = t - self.usual_link.predictor(y)
        share = np.where(miss > 0, 1 - y, y)
        distance = np.abs(miss)
        divergence: Floats = np.log1p(share * np.expm1(-distance)) + share * distance
        return np.maximum(divergence, 0.0)
