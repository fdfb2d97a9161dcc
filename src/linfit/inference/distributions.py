"""The distributions from which tests and intervals are read."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from linfit.numerics.linalg import Floats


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
    def joint_p_value(self, chi_squared: float, df: int) -> float:
        """Of a Wald statistic on `df` estimates."""


@dataclass(frozen=True)
class StudentT(Distribution):
    """For a variance that was estimated. Joint tests are F tests."""

    df: float

    def critical_value(self, level: float) -> float:
        return _t_quantile(self.df, (1 - level) / 2)

    def interval(self, level: float, errors: Floats, root: Floats, noise: Floats | float) -> tuple[Floats, Floats]:
        reach = self.critical_value(level) * errors
        return -reach, reach

    def p_values(self, statistics: Floats) -> Floats:
        result: Floats = 2 * special.stdtr(self.df, -np.abs(statistics))
        return result

    def joint_p_value(self, chi_squared: float, df: int) -> float:
        return f_tail(chi_squared / df, df, self.df) if df else math.nan


@dataclass(frozen=True)
class Normal(Distribution):
    """For a variance that the model fixes. Joint tests are χ² tests."""

    def interval(self, level: float, errors: Floats, root: Floats, noise: Floats | float) -> tuple[Floats, Floats]:
        reach = -float(special.ndtri((1 - level) / 2)) * errors
        return -reach, reach

    def p_values(self, statistics: Floats) -> Floats:
        result: Floats = 2 * special.ndtr(-np.abs(statistics))
        return result

    def joint_p_value(self, chi_squared: float, df: int) -> float:
        return chi_squared_tail(chi_squared, df) if df else math.nan


def f_tail(statistic: float, df: float, df_residual: float) -> float:
    return float(special.fdtrc(df, df_residual, statistic))


def chi_squared_tail(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, statistic))


@lru_cache(1024)
def _t_quantile(df: float, tail: float) -> float:
    return -float(special.stdtrit(df, tail))
