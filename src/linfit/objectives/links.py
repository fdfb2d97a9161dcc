"""Links: how the mean μ of the target follows from the linear predictor η."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from linfit.numerics.linalg import Floats

_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Link(ABC):
    """Its static methods are also compiled for single numbers, for the stochastic solvers."""

    scale: ClassVar[str]  # what reports call η
    # Of a row's loss φ, when the link is not its family's usual one: bounds on φ″, and on |φ‴|/φ″.
    most_curvature: ClassVar[float] = math.inf
    steepness: ClassVar[float] = 1.0

    @abstractmethod
    def predictor(self, mean: Floats) -> Floats:
        """η."""

    @abstractmethod
    def mean(self, predictor: Floats) -> Floats:
        """μ."""

    @abstractmethod
    def bend(self, predictor: Floats) -> Floats:
        """μ″/μ′."""

    @staticmethod
    @abstractmethod
    def logs(predictor: Any) -> tuple[Any, Any, Any]:
        """log μ, log(1 − μ) and log μ′, which keep their digits far out in the tails."""

    @property
    def row_logs(self) -> Any:
        """`logs`, in a form that numba can compile."""
        return self.logs

    @staticmethod
    def from_logs(log_mean: Any, log_complement: Any) -> Any:
        """η. Only a family's usual link needs it."""
        raise NotImplementedError


class Log(Link):
    scale = "log mean"

    @np.errstate(divide="ignore")
    def predictor(self, mean: Floats) -> Floats:
        return np.log(mean)

    @np.errstate(over="ignore")
    def mean(self, predictor: Floats) -> Floats:
        return np.exp(predictor)

    def bend(self, predictor: Floats) -> Floats:
        return np.ones_like(predictor)

    @staticmethod
    def logs(predictor: Any) -> tuple[Any, Any, Any]:
        return predictor, np.log(-np.expm1(predictor)), predictor

    @staticmethod
    def from_logs(log_mean: Any, log_complement: Any) -> Any:
        return log_mean


class Logit(Link):
    scale = "log odds"

    @np.errstate(divide="ignore")
    def predictor(self, mean: Floats) -> Floats:
        log_odds: Floats = np.log(mean) - np.log1p(-mean)
        return log_odds

    @np.errstate(over="ignore")
    def mean(self, predictor: Floats) -> Floats:
        mean: Floats = 1 / (1 + np.exp(-predictor))
        return mean

    def bend(self, predictor: Floats) -> Floats:
        return -np.tanh(predictor / 2)

    @staticmethod
    def logs(predictor: Any) -> tuple[Any, Any, Any]:
        log_mean = -np.logaddexp(0.0, -predictor)
        log_complement = -np.logaddexp(0.0, predictor)
        return log_mean, log_complement, log_mean + log_complement

    @staticmethod
    def from_logs(log_mean: Any, log_complement: Any) -> Any:
        return log_mean - log_complement


class Probit(Link):
    """μ = Φ(η), the normal distribution function."""

    scale = "probit"
    most_curvature = 1.0
    steepness = 40.0  # the ratio is about |η|, and φ″ is zero in double precision before that reaches 40

    def predictor(self, mean: Floats) -> Floats:
        from scipy.special import ndtri

        return np.asarray(ndtri(mean))

    def mean(self, predictor: Floats) -> Floats:
        from scipy.special import ndtr

        return np.asarray(ndtr(predictor))

    def bend(self, predictor: Floats) -> Floats:
        return -predictor

    @staticmethod
    def logs(predictor: Any) -> tuple[Any, Any, Any]:
        from scipy.special import log_ndtr

        return log_ndtr(predictor), log_ndtr(-predictor), -predictor * predictor / 2 - _LOG_ROOT_2PI

    @property
    def row_logs(self) -> Any:
        return _probit_logs


def _probit_logs(predictor: float) -> tuple[float, float, float]:
    """numba cannot call SciPy. Where erfc underflows, the tail comes from Laplace's continued fraction."""
    z = abs(predictor)
    log_slope = -z * z / 2 - _LOG_ROOT_2PI
    if z < 37:
        log_tail = math.log(math.erfc(z / math.sqrt(2)) / 2)
    else:
        log_tail = log_slope - math.log(z + 1 / (z + 2 / (z + 3 / (z + 4 / z))))
    log_rest = math.log1p(-math.exp(log_tail))
    return (log_rest, log_tail, log_slope) if predictor > 0 else (log_tail, log_rest, log_slope)
