"""The covariance of a fit's coefficients, with the distribution that goes with it."""

import math
from dataclasses import dataclass, field

import numpy as np

from linfit.estimation.estimate import Estimate
from linfit.inference.distributions import Distribution, StudentT
from linfit.notes import Note
from linfit.numerics.linalg import Floats


@dataclass(frozen=True)
class Covariance:
    """root·rootᵀ is the covariance of the centred coefficients."""

    kind: str  # as `std_errors` names it
    root: Floats
    distribution: Distribution
    sigma: float = math.nan  # the noise of a new row of weight 1, if the model has one
    sandwich: bool = False  # whether it is estimated from the rows' scores
    floor: Floats | None = None  # of a sandwich: the root of a covariance below which its errors mean nothing

    @classmethod
    def classical(cls, estimate: Estimate) -> "Covariance":
        """For noise of one variance, which is estimated."""
        root = np.expand_dims(estimate.sigma, (-2, -1)) * estimate.bread
        return cls("classical", root, StudentT(estimate.df), estimate.sigma)


@dataclass(frozen=True)
class Uncertainty:
    """A fit's covariance if one is valid, and what there is to say of it."""

    covariance: Covariance | None
    notes: list[Note] = field(default_factory=list)
    clusters: dict[str, int] | None = None  # how many each cluster column has
    lags: int | None = None
    times_repeat: bool = False  # within one series
    repaired: bool = False  # whether negative eigenvalues were set to 0
