"""What every loss offers, and squared loss."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeGuard

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.options.objective import LIKELIHOODS
from linfit.summary.summary import Summary

if TYPE_CHECKING:
    from linfit.objectives.likelihood_loss import LikelihoodLoss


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

    def with_shape(self, shape: float | None) -> Loss:
        """At an estimate of its family's shape, if it has one."""
        return self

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


def is_likelihood(loss: Loss) -> TypeGuard[LikelihoodLoss]:
    """Whether it has a family and a link. Unlike `isinstance`, this loads no code that least squares can do without."""
    return loss.name in LIKELIHOODS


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
        count = summary.observations
        log_sse = np.log(np.where((sse > 0) & (sse < np.inf), sse, np.nan))
        return -count / 2 * (np.log(2 * np.pi / count) + log_sse + 1) + summary.log_weight / 2
