"""The check loss, whose minimiser is a conditional quantile."""

import math
from dataclasses import dataclass

from linfit.numerics.linalg import Floats
from linfit.objectives.losses.base import RobustLoss


def _derivative(predictor: Floats, y: Floats, quantile: float) -> Floats:
    return (predictor > y) - quantile


@dataclass(frozen=True)
class Quantile(RobustLoss):
    """ρ(r) = r·(q − [r < 0]). A weight multiplies it, as in quantreg."""

    name = "quantile"
    smooth = False
    likelihood_name = "asym. Laplace"
    weight_power = 1.0
    degree = 1
    row_derivative = _derivative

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
