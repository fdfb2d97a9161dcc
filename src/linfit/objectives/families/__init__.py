"""Families: how the target varies about its mean. Each is one file, which holds the class of the same name."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from linfit.numerics.linalg import Floats, Mask
from linfit.objectives.links import Link
from linfit.objectives.losses import Derivative

_LARGE = 200


@dataclass(frozen=True)
class Family(ABC):
    """A row's negative log-likelihood ψ(t), where t is the mean on the scale of the `usual_link`.

    The proof of convergence needs |ψ‴| ≤ ψ″.
    """

    usual_link: ClassVar[Link]
    mean_range: ClassVar[tuple[float, float]]  # the mean nears its ends only as t grows without bound
    requirement: ClassVar[str]  # completes "the target must be …"
    mean_name: ClassVar[str]
    ratio_name: ClassVar[str]  # of exp(coefficient)
    two_classes: ClassVar[bool] = False  # whether a target of two levels is taken as 0 and 1
    canonical: ClassVar[bool] = False  # whether ψ′ is μ − y, so that ψ″ is the information
    glmnet: ClassVar[str | None] = None  # its name there
    scikit_learn: ClassVar[str | None] = None  # the class that fits it there
    row_derivative: ClassVar[Derivative]  # ψ′

    @property
    def constant(self) -> float:
        """The number that `row_derivative` needs beside the row, if any."""
        return 0.0

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """Of a target of weight 1."""

    @abstractmethod
    def information(self, t: Floats) -> Floats:
        """The expected ψ″, which is (dμ/dt)²/variance."""

    def curvature(self, t: Floats, y: Floats) -> Floats:
        """ψ″. A family that is not canonical must give its own."""
        return self.information(t)

    def curvature_bound(self, t: Floats, y: Floats) -> Floats | float:
        """The most that ψ″ is between t and the value that fits the row exactly."""
        return np.maximum(self.curvature(t, y), self.information(self.usual_link.predictor(y)))

    @abstractmethod
    def unit_deviance(self, t: Floats, y: Floats) -> Floats:
        """2(ψ(t) − min ψ) for each row of weight 1."""

    @abstractmethod
    def saturated_log_likelihood(self, y: Floats, weights: Floats) -> float:
        """Of the model that fits every row exactly."""

    def invalid(self, y: Floats) -> Mask:
        """The targets that break the `requirement`."""
        least, greatest = self.mean_range
        return (y < least) | (y > greatest)


def stirling_remainder(counts: Floats) -> Floats:
    """log n! − (n log n − n), for any n of 0 or more. For large n that difference cancels, so its series is used."""
    from scipy.special import gammaln, xlogy

    remainder: Floats = gammaln(counts + 1) - xlogy(counts, counts) + counts
    large = counts >= _LARGE
    reciprocal = 1 / counts[large]
    remainder[large] = np.log(2 * np.pi / reciprocal) / 2 + reciprocal / 12 - reciprocal**3 / 360
    return remainder
