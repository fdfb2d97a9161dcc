"""Families: how the target varies about its mean. Each is one file, which holds the class of the same name."""

import math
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
    dispersed: ClassVar[bool] = False  # whether the variance has a factor, which Pearson's χ² estimates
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
    def draw(self, mean: Floats, noise: float, random: np.random.Generator) -> Floats:
        """Random targets. If the mean leaves the variance open, `noise` is the free part's spread over the mean."""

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
    def saturated_log_likelihoods(self, y: Floats, weights: Floats) -> Floats:
        """Of each row, under the model that fits it exactly."""

    def log_likelihood(self, saturated: float, deviance: float, weight: float) -> float:
        """Of all rows, from their sums."""
        return saturated - deviance / 2

    def counts(self, y: Floats, weights: Floats) -> list[Floats]:
        """What must be whole numbers if there is to be a likelihood."""
        return [weights * y]

    @property
    def shape(self) -> float | None:
        """A parameter that is estimated beside the coefficients, if the family has one."""
        return None

    def with_shape(self, shape: float) -> "Family":
        return self

    def shape_sums(self, t: Floats, y: Floats, weights: Floats) -> Floats:
        """What `better_shape` needs of some rows. The sums of several runs of rows add."""
        return np.zeros(0)

    def better_shape(self, sums: Floats) -> "Family":
        """After one step toward the shape of greatest likelihood."""
        return self

    def invalid(self, y: Floats) -> Mask:
        """The targets that break the `requirement`."""
        least, greatest = self.mean_range
        return (y < least) | (y > greatest)


def is_settled(before: Family, after: Family, tolerance: float = 1e-9) -> bool:
    """Whether a step left the shape where it was."""
    return math.isclose(before.shape or 0, after.shape or 0, rel_tol=tolerance)


def stirling_remainder(counts: Floats) -> Floats:
    """log n! − (n log n − n), for any n of 0 or more. For large n that difference cancels, so its series is used."""
    from scipy.special import gammaln, xlogy

    remainder: Floats = gammaln(counts + 1) - xlogy(counts, counts) + counts
    large = counts >= _LARGE
    reciprocal = 1 / counts[large]
    remainder[large] = np.log(2 * np.pi / reciprocal) / 2 + reciprocal / 12 - reciprocal**3 / 360
    return remainder
