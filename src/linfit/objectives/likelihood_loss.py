"""The loss of a generalised linear model: any family, under any link."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.families import Family
from linfit.objectives.links import Link
from linfit.objectives.losses import Derivative, Loss

_TITLES = {"negbin": "negative binomial"}


@dataclass(frozen=True)
class LikelihoodLoss(Loss):
    """φ(η) = ψ(t). The link takes the linear predictor η to a mean, and the family's usual link takes that to t."""

    name: str  # type: ignore[misc]
    family: Family
    link: Link

    @property
    def title(self) -> str:
        return f"{_TITLES.get(self.name, self.name).capitalize()} regression"

    @property
    def usual(self) -> bool:
        """Whether t is η."""
        return type(self.link) is type(self.family.usual_link)

    @property
    def canonical(self) -> bool:
        """Whether φ′ is μ − y, so that φ″ is the information."""
        return self.usual and self.family.canonical

    @property
    def ratio_name(self) -> str | None:
        return self.family.ratio_name if self.usual else None

    @property
    def steepness(self) -> float:
        """A bound on |φ‴|/φ″."""
        return 1.0 if self.usual else self.link.steepness

    @property
    def constant(self) -> float:
        return self.family.constant

    @property
    def scalar_derivative(self) -> Derivative:
        derivative = type(self.family).row_derivative
        return derivative if self.usual else _chained(derivative, type(self.family.usual_link), self.link.row_logs)

    def with_shape(self, shape: float | None) -> "LikelihoodLoss":
        return self if shape is None else replace(self, family=self.family.with_shape(shape))

    def at(self, predictor: Floats, y: Floats) -> "RowLosses":
        return RowLosses(self, predictor, y) if self.usual else _RelinkedLosses(self, predictor, y)

    def derivative(self, predictor: Floats, y: Floats) -> Floats:
        return self.at(predictor, y).derivative

    def curvature_bound(self, predictor: Floats, y: Floats) -> Floats | float:
        return self.family.curvature_bound(predictor, y) if self.usual else self.link.most_curvature

    def inverse_link(self, predictor: Floats) -> Floats:
        return self.link.mean(predictor)

    def typical_curvature(self, mean: float) -> float:
        """The information of a row that has this mean, or 1 at an end of the range."""
        means = np.array([mean])
        least, greatest = self.family.mean_range
        return float(self.at(self.link.predictor(means), means).information[0]) if least < mean < greatest else 1.0


class RowLosses:
    """Each row's loss, for a weight of 1, at its linear predictor. The predictors may have a leading axis."""

    def __init__(self, loss: LikelihoodLoss, predictor: Floats, y: Floats) -> None:
        self._family = loss.family
        self._t = predictor
        self._y = y

    @property
    def deviance(self) -> Floats:
        return self._family.unit_deviance(self._t, self._y)

    @property
    @np.errstate(over="ignore")
    def derivative(self) -> Floats:
        """φ′, which is the score with its sign changed."""
        return type(self._family).row_derivative(self._t, self._y, self._family.constant)

    @property
    def curvature(self) -> Floats:
        """φ″, for Newton's steps."""
        return self._family.curvature(self._t, self._y)

    @property
    def information(self) -> Floats:
        """The expected φ″, for standard errors."""
        return self._family.information(self._t)

    @property
    @np.errstate(over="ignore", divide="ignore", invalid="ignore")
    def pearson(self) -> Floats:
        """(y − μ)/√variance."""
        derivative = type(self._family).row_derivative(self._t, self._y, self._family.constant)
        return np.where(derivative == 0, 0.0, -derivative / np.sqrt(self._family.information(self._t)))


class _RelinkedLosses(RowLosses):
    """Under another link than the usual one, by the chain rule."""

    def __init__(self, loss: LikelihoodLoss, predictor: Floats, y: Floats) -> None:
        log_mean, log_complement, self._log_slope = loss.link.logs(predictor)
        super().__init__(loss, loss.family.usual_link.from_logs(log_mean, log_complement), y)
        self._link = loss.link
        self._predictor = predictor

    @cached_property
    def _slope(self) -> Floats:
        """dt/dη."""
        slope: Floats = np.exp(self._log_slope - self._family.usual_link.logs(self._t)[2])
        return slope

    @property
    def derivative(self) -> Floats:
        return super().derivative * self._slope

    @property
    def curvature(self) -> Floats:
        bend = self._link.bend(self._predictor) - self._family.usual_link.bend(self._t) * self._slope
        return np.maximum(super().curvature * self._slope**2 + self.derivative * bend, 0.0)

    @property
    def information(self) -> Floats:
        return super().information * self._slope**2


@cache
def _chained(derivative: Derivative, usual: type[Link], logs: Any) -> Derivative:
    """The same derivative for single numbers."""
    from numba import njit

    jit = njit(error_model="numpy")
    of_family, of_link, of_usual, from_logs = map(jit, (derivative, logs, usual.logs, usual.from_logs))

    def chained(predictor: Floats, y: Floats, constant: float) -> Any:
        log_mean, log_complement, log_slope = of_link(predictor)
        t = from_logs(log_mean, log_complement)
        return of_family(t, y, constant) * np.exp(log_slope - of_usual(t)[2])

    return chained
