"""What every loss offers, and the kinds of loss that need the rows themselves."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from linfit.numerics.linalg import Floats


@dataclass(frozen=True)
class Loss(ABC):
    """What a fit minimises, summed over the rows."""

    name: ClassVar[str]
    rowwise: ClassVar[bool] = True  # whether it needs the rows, and not only their summary
    smooth: ClassVar[bool] = True  # whether it has a gradient everywhere
    likelihood_name: ClassVar[str | None] = None  # of the noise that makes it a likelihood, unless that is obvious

    @property
    @abstractmethod
    def title(self) -> str:
        """What reports call a fit with this loss."""

    def inverse_link(self, predictor: Floats) -> Floats:
        """The prediction for a value of the linear predictor."""
        return predictor


@dataclass(frozen=True)
class RobustLoss(Loss):
    """A function ρ of the residual that grows only linearly far from zero. `scale` is that of the residuals."""

    weight_power: ClassVar[float]  # a weight w multiplies its row by this power of w
    degree: ClassVar[int]  # ρ(c·r) at the scale c·s is this power of c times ρ(r) at the scale s
    reported_multiple: ClassVar[float] = 1.0  # of Σρ, which reports show as the loss

    @abstractmethod
    def score(self, residuals: Floats, scale: float) -> Floats:
        """ρ′ at each residual."""

    @abstractmethod
    def score_range(self, scale: float) -> tuple[float, float]:
        """The least and greatest values of ρ′."""

    @abstractmethod
    def dual_value(self, scores: Floats, residuals: Floats) -> float:
        """Σ(d·r − ρ*(d)) for scores d in their range. It is at most Σρ(r), and equals that at d = ρ′(r)."""

    @abstractmethod
    def log_likelihood(self, mean_loss: float, count: int) -> float:
        """Of rows of weight 1, at the best scale of the noise. NaN if there is none."""
