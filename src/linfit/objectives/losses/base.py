"""What every loss offers, and the kinds of loss that need the rows themselves."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from linfit.numerics.linalg import Floats

# derivative(predictor, y, constant), written so that it runs on arrays and also compiles for single numbers.
Derivative = Callable[[Floats, Floats, float], Floats]


@dataclass(frozen=True)
class Loss(ABC):
    """What a fit minimises, summed over the rows."""

    name: ClassVar[str]
    rowwise: ClassVar[bool] = True  # whether it needs the rows, and not only their summary
    smooth: ClassVar[bool] = True  # whether it has a gradient everywhere
    likelihood_name: ClassVar[str | None] = None  # of the noise that makes it a likelihood, unless that is obvious
    row_derivative: ClassVar[Derivative]

    @property
    @abstractmethod
    def title(self) -> str:
        """What reports call a fit with this loss."""

    @property
    def constant(self) -> float:
        """The number that `row_derivative` needs beside the row, if any."""
        return 0.0

    @property
    def ratio_name(self) -> str | None:
        """Of exp(coefficient), if that means anything."""
        return None

    @property
    def scalar_derivative(self) -> Derivative:
        """`derivative` as a plain function, for compiled loops."""
        return type(self).row_derivative

    def derivative(self, predictor: Floats, y: Floats) -> Floats:
        """Of each row's loss with respect to its linear predictor. At a kink, one of the slopes there."""
        with np.errstate(over="ignore"):
            return type(self).row_derivative(predictor, y, self.constant)

    def curvature_bound(self, predictor: Floats, y: Floats) -> Floats | float:
        """The most that each row's loss curves between this predictor and the one that fits the row exactly."""
        return 1.0

    def inverse_link(self, predictor: Floats) -> Floats:
        """The prediction for a value of the linear predictor."""
        return predictor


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
