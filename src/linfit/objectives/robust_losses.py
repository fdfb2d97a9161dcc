"""Losses that grow only linearly far from zero: Huber's, the quantile's and absolute loss."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.losses import Loss

HUBER_K = 1.345


@dataclass(frozen=True)
class RobustLoss(Loss):
    """A function ρ of the residual that grows only linearly far from zero."""

    weight_power: ClassVar[float]  # a weight w multiplies its row by this power of w
    degree: ClassVar[int]  # ρ(c·r) at the scale c·s is this power of c times ρ(r) at the scale s
    reported_multiple: ClassVar[float] = 1.0  # of Σρ, which reports show as the loss

    def score(self, residuals: Floats) -> Floats:
        """ρ′ at each residual."""
        return -type(self).row_derivative(np.zeros(1), residuals, self.constant)

    def curvature(self, residuals: Floats) -> Floats:
        """ρ″ at each residual, away from any kink."""
        return np.zeros(len(residuals))

    def total(self, residuals: Floats) -> float:
        """Σρ."""
        return self.dual_value(self.score(residuals), residuals)

    @abstractmethod
    def dual_value(self, scores: Floats, residuals: Floats) -> float:
        """Σ(d·r − ρ*(d)) for scores d in their range. It is at most Σρ(r), and equals that at d = ρ′(r)."""

    @abstractmethod
    def duality_gap(self, scores: Floats, dual: Floats, residuals: Floats) -> float:
        """The dual value of the residuals' own scores less that of `dual`, without the rounding of a difference."""

    @abstractmethod
    def log_likelihood(self, mean_loss: float, count: int) -> float:
        """Of rows of weight 1, at the best scale of the noise. NaN if there is none."""


def _huber_derivative(predictor: Floats, y: Floats, edge: float) -> Floats:
    return np.minimum(np.maximum(predictor - y, -edge), edge)


@dataclass(frozen=True)
class Huber(RobustLoss):
    """ρ(e) = e²/2 up to k = 1.345·scale, and k|e| − k²/2 beyond, where e = √w·r as in MASS::rlm."""

    name = "huber"
    weight_power = 0.5
    degree = 2
    row_derivative = _huber_derivative

    edge: float = HUBER_K  # k

    @property
    def title(self) -> str:
        return "Huber"

    @property
    def constant(self) -> float:
        return self.edge

    def curvature(self, residuals: Floats) -> Floats:
        return (np.abs(residuals) <= self.edge).astype(float)

    def weight(self, residuals: Floats) -> Floats:
        """ρ′(e)/e."""
        return self.edge / np.maximum(np.abs(residuals), self.edge)

    def dual_value(self, scores: Floats, residuals: Floats) -> float:
        return float(scores @ (residuals - scores / 2))

    def duality_gap(self, scores: Floats, dual: Floats, residuals: Floats) -> float:
        change = scores - dual
        return float(change @ (residuals - scores + change / 2))

    def log_likelihood(self, mean_loss: float, count: int) -> float:
        return math.nan


def _quantile_derivative(predictor: Floats, y: Floats, quantile: float) -> Floats:
    return (predictor > y) - quantile


@dataclass(frozen=True)
class Quantile(RobustLoss):
    """ρ(r) = r·(q − [r < 0]). A weight multiplies it, as in quantreg."""

    name = "quantile"
    smooth = False
    likelihood_name = "asym. Laplace"
    weight_power = 1.0
    degree = 1
    row_derivative = _quantile_derivative

    quantile: float = 0.5

    @property
    def title(self) -> str:
        return f"Quantile {self.quantile}"

    @property
    def constant(self) -> float:
        return self.quantile

    def score_range(self) -> tuple[float, float]:
        """The least and greatest values of ρ′."""
        return self.quantile - 1, self.quantile

    def dual_value(self, scores: Floats, residuals: Floats) -> float:
        return float(scores @ residuals)

    def duality_gap(self, scores: Floats, dual: Floats, residuals: Floats) -> float:
        return float((scores - dual) @ residuals)

    def log_likelihood(self, mean_loss: float, count: int) -> float:
        return count * (math.log(self.quantile * (1 - self.quantile)) - 1 - math.log(mean_loss))


@dataclass(frozen=True)
class Absolute(Quantile):
    """|r| is twice the check loss at the median."""

    name = "absolute"
    likelihood_name = "Laplace"
    reported_multiple = 2.0

    @property
    def title(self) -> str:
        return "Least absolute deviations"
