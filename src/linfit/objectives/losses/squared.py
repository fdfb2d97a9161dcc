"""Squared loss: least squares, or maximum likelihood under Gaussian noise."""

import math
from dataclasses import dataclass

from linfit.numerics.linalg import Floats
from linfit.objectives.losses.base import Loss
from linfit.summary.summary import Summary


def _derivative(predictor: Floats, y: Floats, constant: float) -> Floats:
    return predictor - y


@dataclass(frozen=True)
class Squared(Loss):
    """Half the squared residual."""

    name = "squared"
    rowwise = False
    row_derivative = _derivative

    @property
    def title(self) -> str:
        return "Least squares"

    def log_likelihood(self, sse: float, summary: Summary) -> float:
        """Gaussian at σ² = SSE/n: −n/2·(log 2πσ² + 1) + ½ Σ log wᵢ. NaN if unbounded."""
        if not 0 < sse < math.inf:
            return math.nan
        count = summary.count
        return -count / 2 * (math.log(2 * math.pi / count) + math.log(sse) + 1) + summary.log_weight / 2
