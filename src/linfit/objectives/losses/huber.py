"""Huber's loss: squared for small residuals, and absolute for large ones."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.losses.base import RobustLoss

HUBER_K = 1.345


def _derivative(predictor: Floats, y: Floats, edge: float) -> Floats:
    return np.minimum(np.maximum(predictor - y, -edge), edge)


@dataclass(frozen=True)
class Huber(RobustLoss):
    """ρ(e) = e²/2 up to k = 1.345·scale, and k|e| − k²/2 beyond, where e = √w·r as in MASS::rlm."""

    name = "huber"
    weight_power = 0.5
    degree = 2
    row_derivative = _derivative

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
