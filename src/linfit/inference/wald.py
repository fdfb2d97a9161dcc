"""Standard errors, intervals and tests for linear combinations of coefficients: the one routine behind them all."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from linfit.errors import Note
from linfit.estimation.estimate import Estimate
from linfit.inference.distributions import Distribution, StudentT
from linfit.numerics.linalg import Floats, back_substitute, diagonal, lengths, triangle
from linfit.numerics.stacks import take

_SINGULAR = 1e-13


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """A fit's covariance if one is valid, and what there is to say of it."""

    covariance: Covariance | None
    notes: list[Note] = field(default_factory=list)
    clusters: dict[str, int] | None = None  # how many each cluster column has
    lags: int | None = None
    times_repeat: bool = False  # within one series
    repaired: bool = False  # whether negative eigenvalues were set to 0
    scoring: Estimate | None = None  # a robust fit's estimate, with the scores and the bread that sandwiches need


@dataclass(frozen=True)
class Inferred:
    """An estimate with its test against zero and its interval. Figures that are not valid are NaN."""

    estimate: float
    std_error: float
    t: float
    p_value: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class Estimates:
    """Some estimates and their joint covariance, whose root has a row for each."""

    values: Floats
    covariance: Covariance | None

    @classmethod
    def of_rows(
        cls, centred: Floats, centre: Floats, covariance: Covariance | None, x: Floats, offset: Floats | float = 0.0
    ) -> "Estimates":
        """The linear predictor of each row of x."""
        return cls(centred, covariance).combined(np.column_stack([np.ones(len(x)), x - centre]), -offset)

    def mapped(self, linear: Callable[[Floats], Floats], values: Floats | None = None) -> "Estimates":
        """Under a linear map of a vector, or of each column of a matrix. `values` may be a more exact image."""
        covariance = self.covariance
        if covariance is not None:
            floor = None if covariance.floor is None else linear(covariance.floor)
            covariance = replace(covariance, root=linear(covariance.root), floor=floor)
        return Estimates(linear(self.values) if values is None else values, covariance)

    def combined(self, weights: Floats, constants: Floats | float = 0.0) -> "Estimates":
        """weights·estimates − constants."""
        return self.mapped(lambda each: weights @ each, weights @ self.values - constants)

    def rows(self, chosen: Sequence[int] | slice) -> "Estimates":
        places = chosen if isinstance(chosen, slice) else list(chosen)
        return self.mapped(lambda each: each[..., places, :], self.values[..., places])

    @property
    def std_errors(self) -> Floats:
        """NaN where the variance is zero by construction."""
        if self.covariance is None:
            return np.full(self.values.shape, np.nan)
        errors = lengths(self.covariance.root, axis=1)
        if self.covariance.floor is None:
            return errors
        return np.where(errors < lengths(self.covariance.floor, axis=1), np.nan, errors)

    def interval(self, level: float, noise: Floats | None = None) -> tuple[Floats, Floats]:
        """The ends, less the estimates. With `noise`, of new rows whose own variance is that multiple of σ²."""
        errors = self.std_errors
        covariance = self.covariance
        if covariance is None:
            return errors, errors
        if noise is not None:
            errors = np.hypot(errors, covariance.sigma * np.sqrt(noise))
        return covariance.distribution.interval(level, errors, covariance.root, 0.0 if noise is None else noise)

    def table(self, level: float) -> list[Inferred]:
        p_values = errors = self.std_errors
        if self.covariance is not None:
            p_values = self.covariance.distribution.p_values(self.values / np.where(errors > 0, errors, np.nan))
        statistics = self.values / np.where(np.isnan(p_values), np.nan, errors)
        columns = [self.values, errors, statistics, p_values, *(self.values + end for end in self.interval(level))]
        rows = np.moveaxis(np.array(columns), -1, 0)
        return [Inferred(*row) for row in (rows.tolist() if self.values.ndim == 1 else rows)]

    def wald(self, given: int = 0) -> float:
        """bᵀV⁻¹b, beyond what the first `given` estimates account for. NaN if V is singular."""
        if self.covariance is None:
            return math.nan
        upper = triangle(self.covariance.root.mT)
        if upper.shape[-2] < upper.shape[-1] or not (np.abs(diagonal(upper)) > _SINGULAR * lengths(upper)).all():
            return math.nan
        floor = self.covariance.floor
        if floor is not None and np.linalg.norm(back_substitute(upper, floor, transposed=True), 2) > 1:
            return math.nan
        scores = back_substitute(upper, self.values, transposed=True)[..., given:]
        statistic: float = take(np.vecdot(scores, scores), ())
        return statistic
