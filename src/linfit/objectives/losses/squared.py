"""Squared loss: least squares, or maximum likelihood under Gaussian noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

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

    @staticmethod
    def log_likelihood(sse: Any, summary: Summary) -> Any:
        """Gaussian at σ² = SSE/n: −n/2·(log 2πσ² + 1) + ½ Σ log wᵢ. NaN if unbounded."""
        count = summary.count
        log_sse = np.log(np.where((sse > 0) & (sse < np.inf), sse, np.nan))
        return -count / 2 * (np.log(2 * np.pi / count) + log_sse + 1) + summary.log_weight / 2
