"""The distributions from which tests and intervals are read."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit.numerics.beta import f_tail, t_quantile
from linfit.numerics.linalg import Floats


class JointTest(NamedTuple):
    """An F test if the variance was estimated, and otherwise a χ² test."""

    f: float
    chi_squared: float | None
    p_value: float


@dataclass(frozen=True)
class Distribution(ABC):
    """Of an estimate's error, in units of its standard error."""

    @abstractmethod
    def interval(self, level: float, errors: Floats, root: Floats, noise: Floats | float) -> tuple[Floats, Floats]:
        """The ends of the central intervals with this coverage, less the estimates.

        `root` has each estimate's row of the covariance's root. `noise` is the variance, as a multiple of σ², of a new
        row's noise that is included in the `errors`.
        """

    @abstractmethod
    def p_values(self, statistics: Floats) -> Floats:
        """Two-sided."""

    @abstractmethod
    def test(self, chi_squared: float, df: float) -> JointTest:
        """Of `df` restrictions, from a Wald statistic or from the fall in the loss over the noise's variance."""


@dataclass(frozen=True)
class StudentT(Distribution):
    """For a variance that was estimated. Joint tests are F tests."""

    df: float

    def interval(self, level: float, errors: Floats, root: Floats, noise: Floats | float) -> tuple[Floats, Floats]:
        distinct, places = np.unique(self.df, return_inverse=True)
        reach = np.array([t_quantile(df, 1 - level) for df in distinct.tolist()])[places, None] * errors
        return -reach, reach

    def p_values(self, statistics: Floats) -> Floats:
        if statistics.ndim == 1:
            return np.array([f_tail(t * t, 1, self.df) for t in statistics.tolist()])
        from scipy import special

        result: Floats = 2 * special.stdtr(np.expand_dims(self.df, -1), -np.abs(statistics))
        return result

    def test(self, chi_squared: float, df: float) -> JointTest:
        f = chi_squared / (df or math.nan)
        if not np.ndim(f):
            return JointTest(f, None, f_tail(float(f), df, self.df))
        from scipy import special

        return JointTest(f, None, special.fdtrc(df, self.df, f))


@dataclass(frozen=True)
class Normal(Distribution):
    """For a variance that the model fixes. Joint tests are χ² tests."""

    def interval(self, level: float, errors: Floats, root: Floats, noise: Floats | float) -> tuple[Floats, Floats]:
        from scipy import special

        reach = -float(special.ndtri((1 - level) / 2)) * errors
        return -reach, reach

    def p_values(self, statistics: Floats) -> Floats:
        from scipy import special

        result: Floats = 2 * special.ndtr(-np.abs(statistics))
        return result

    def test(self, chi_squared: float, df: float) -> JointTest:
        return JointTest(math.nan, chi_squared, chi_squared_tail(chi_squared, df) if df else math.nan)


def chi_squared_tail(statistic: float, df: float) -> float:
    from scipy import special

    return float(special.chdtrc(df, statistic))
