"""The objective that solvers see, whatever its loss."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

import numpy as np

from linfit import limits
from linfit.errors import DataError
from linfit.numerics.linalg import EPSILON, Floats, inverse, lengths, triangle
from linfit.numerics.row_space import RowSpace
from linfit.numerics.spectrum import Spectrum
from linfit.objectives.constraints import Bounds, Constraint, Region
from linfit.objectives.coordinates import Coordinates
from linfit.objectives.losses import Loss, is_likelihood
from linfit.objectives.meter import set_up
from linfit.objectives.penalty import Penalty
from linfit.objectives.rows import RowAccess
from linfit.summary.summary import Summary

_QUADRATIC_GAP = 1e-9  # below it, each of Newton's steps gains many digits

_PINNED = 1e-13
NEWTON_GAP = 1e-22  # leaves about eleven digits in the coefficients, and costs Newton's method at most one more step

if TYPE_CHECKING:
    from linfit.objectives.likelihood import LikelihoodProblem


FLOOR = 1e-10  # an exact fit has f* = 0, so gaps are relative to at least this share of f with no slopes
ROUNDING = 4 * EPSILON


class Certificate(NamedTuple):
    """The objective's value at a point, and an upper bound on its gap (f − f*)/f*."""

    value: float
    gap: float
    exact: bool  # the excess is no more than rounding would cause
    least: float = 0.0  # a lower bound on f*, if it can tighten the gaps of earlier points


class NoMinimum(Exception):
    """Raised by a referee that has proved that the objective falls for ever along some direction."""


@dataclass(frozen=True, eq=False)
class Expansion:
    """After a move d from w, the smooth part has changed by about zᵀAd + ½|Ad|², and by the change in ½ Σ ridge·w².

    A is the `matrix` and z the `scaled_gradient`. A is a triangle that holds the ridge too, unless the problem is
    singular or has more terms than rows. Only in that last case is a `ridge` kept apart.
    """

    w: Floats
    matrix: Floats
    scaled_gradient: Floats
    ridge: Floats | None = None

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.matrix).all())

    @property
    def is_invertible_triangle(self) -> bool:
        return self.ridge is None and len(self.matrix) == len(self.w) and bool(self.matrix.diagonal().all())

    @property
    def diagonal(self) -> Floats:
        """What the Hessian has beyond AᵀA."""
        return np.zeros(len(self.w)) if self.ridge is None else self.ridge

    @cached_property
    def gradient(self) -> Floats:
        return self.scaled_gradient @ self.matrix + self.diagonal * self.w

    @cached_property
    def factor(self) -> Floats:
        """U such that UᵀU is the Hessian."""
        return self.matrix if self.ridge is None else triangle(np.vstack([self.matrix, np.diag(np.sqrt(self.ridge))]))

    @property
    def hessian(self) -> Floats:
        return self.matrix.T @ self.matrix + np.diag(self.diagonal)

    def curvature_along(self, move: Floats) -> float:
        image = self.matrix @ move
        return float(image @ image + (self.diagonal * move) @ move)


class Squares(NamedTuple):
    """A problem's smooth part as ½|columns·v − target|², with no more columns than rows."""

    columns: Floats
    target: Floats
    point: Callable[[Floats], Floats]  # the w that a v stands for


class Problem(RowAccess, ABC):
    """Minimise f(w) = mean loss + ½ Σ ridge·w² + Σ lasso·|w|, for lower ≤ w ≤ upper.

    w is on centred and scaled columns, intercept first, or with `textbook` on raw ones; see `coordinates`.
    The loss is a quadratic on the summary, or a sum over `rows`. In both forms, `matrix` and `target` are a small
    table with the data's least squares solution, and so describe the geometry of the columns.
    """

    loss: Loss

    def __init__(
        self,
        summary: Summary,
        intercept: bool = True,
        penalty: Penalty | None = None,
        constraints: Sequence[Constraint] = (),
        textbook: bool = False,
        singular: bool = False,
    ) -> None:
        self.summary = summary
        self.intercept = intercept
        self.penalty = penalty or Penalty()
        self.constraints = constraints
        self.textbook = textbook
        self.singular = singular and not self.penalty.ridge
        self.smooth = not (constraints or self.penalty.lasso)
        width = len(summary.mean) - 1
        first = int(intercept)
        self.size = width + first

        origin = summary.mean if intercept and not textbook else np.zeros(width + 1)
        moments = summary.about(origin) / math.sqrt(summary.weight)
        units = self.penalty.units_of(summary) if self.penalty.ridge or self.penalty.lasso else np.zeros(width)
        ridge = self.penalty.ridge / summary.weight * units**2
        scale = np.ones(width + 1) if textbook else np.hypot(lengths(moments), np.sqrt(np.append(ridge, 0)))
        scale[scale == 0] = 1
        centre = summary.mean[:-1] if intercept else np.zeros(width)
        self.coordinates = Coordinates(intercept, centre, origin[:-1], scale[:-1], float(origin[-1]), float(scale[-1]))

        self.matrix = np.zeros((len(moments), self.size), order="F")
        self.matrix[0, :first] = 1
        np.divide(moments[:, :-1], scale[:-1], out=self.matrix[:, first:])
        self.target: Floats = moments[:, -1] / scale[-1]
        self.ridge = np.append(np.zeros(first), ridge / scale[:-1] ** 2)
        self.lasso = np.append(np.zeros(first), self.penalty.lasso * units / (scale[:-1] * scale[-1]))
        self.lower = np.full(self.size, -np.inf)
        self.upper = np.full(self.size, np.inf)
        if constraints:
            lower, upper = Bounds.of(constraints).limits(width)
            self.lower[first:] = lower / self.coordinates.slope_units
            self.upper[first:] = upper / self.coordinates.slope_units

    @abstractmethod
    def value(self, w: Floats) -> float:
        """f(w)."""

    @abstractmethod
    def gradient(self, w: Floats) -> Floats:
        """The gradient of the loss and the ridge, or a subgradient where the loss has a kink."""

    @abstractmethod
    def certify(self, w: Floats, dual: Floats | None = None) -> Certificate:
        """For the driver: how far w is from the minimum. `dual` is the evidence that a solver offers, if any."""

    @abstractmethod
    def total_loss(self, w: Floats) -> float:
        """The loss summed over the rows, in the data's units and without the penalty."""

    @abstractmethod
    def log_likelihood(self, w: Floats) -> float:
        """NaN if the loss has none, or if it is unbounded."""

    def expansion(self, w: Floats) -> Expansion:
        """The smooth part of f to second order at w."""
        upper, target = self.triangular
        return Expansion(w, upper, upper @ w - target)

    def prepare_referee(self) -> None:
        """Do what `certify` needs in order to judge a solver that never asks for the Hessian."""

    @property
    def needs(self) -> frozenset[str]:
        """What a solver must accept to take this problem."""
        simple = [each.bounded_slope is not None for each in self.constraints]
        present = {
            "ridge": self.penalty.ridge,
            "lasso": self.penalty.lasso,
            "bounds": any(simple),
            "constraints": not all(simple),
        }
        return frozenset([self.loss.name, *(name for name, there in present.items() if there)])

    def check_feasible(self) -> None:
        """Refuse constraints that contradict each other."""
        if "constraints" in self.needs:
            self._check_square_fits()
            self.region.check_feasible()
        else:
            Bounds.of(self.constraints).check_feasible(self.size - self.intercept)

    @property
    def wide(self) -> bool:
        """Whether there are more terms than rows, so that a matrix of terms × terms would outgrow the data."""
        return self.size > len(self.matrix)

    @cached_property
    def column_sizes(self) -> Floats:
        """The square roots of the Hessian's diagonal."""
        return np.hypot(lengths(self.matrix), np.sqrt(self.ridge))

    def residual(self, w: Floats) -> Floats:
        return self.matrix @ w - self.target

    def subgradient(self, w: Floats) -> Floats:
        """The shortest subgradient of f within the bounds: zero exactly at the minimum."""
        gradient = self.gradient(w)
        if self.smooth:
            return gradient
        least = np.where(w <= self.lower, -np.inf, gradient + np.where(w > 0, self.lasso, -self.lasso))
        most = np.where(w >= self.upper, np.inf, gradient + np.where(w < 0, -self.lasso, self.lasso))
        return np.minimum(np.maximum(least, 0.0), most)

    def curvature_along(self, direction: Floats) -> float:
        """dᵀHd, where H is the Hessian of the smooth part."""
        image = self.matrix @ direction
        return float(image @ image + (self.ridge * direction) @ direction)

    def proximal(self, w: Floats, rate: float) -> Floats:
        """Soft-threshold by rate·lasso, then clip to the bounds."""
        if self.smooth:
            return w
        shrink = rate * self.lasso
        shrunk: Floats = w - w.clip(-shrink, shrink)
        return shrunk.clip(self.lower, self.upper, out=shrunk)

    def snap(self, w: Floats) -> Floats:
        """Put coordinates that lie within rounding of a bound exactly on it."""
        near = 1e-13 * np.abs(w).max(initial=0)
        return np.where(w <= self.lower + near, self.lower, np.where(w >= self.upper - near, self.upper, w))

    @cached_property
    def stacked(self) -> Floats:
        """[matrix | target] with the ridge as extra rows, so that the smooth part is a sum of squares."""
        data = np.column_stack([self.matrix, self.target])
        if not self.penalty.ridge:
            return data
        self._check_square_fits()
        return np.vstack([data, np.column_stack([np.diag(np.sqrt(self.ridge)), np.zeros(self.size)])])

    @set_up
    def squares(self) -> Squares:
        """What a closed form solves. A wide ridge is solved in its row space."""
        if not self.wide:
            return Squares(self.stacked[:, :-1], self.stacked[:, -1], lambda w: w)
        space = RowSpace.of(self.matrix, self.ridge)
        return Squares(space.stacked, np.append(self.target, np.zeros(len(space.ridge))), space.expanded)

    @set_up
    def _reduced(self) -> Floats:
        return triangle(self.stacked)

    @set_up
    def triangular(self) -> tuple[Floats, Floats]:
        """U and t such that the smooth part is ½|Uw − t|² + `least_smooth_value`. UᵀU is the Hessian."""
        return self._reduced[: self.size, :-1].copy(), self._reduced[: self.size, -1].copy()

    @property
    def least_smooth_value(self) -> float:
        left = self._reduced[self.size :, -1]
        return 0.5 * float(left @ left)

    @set_up
    def inverse_factor(self) -> Floats:
        """U⁻¹, which exists unless the problem is singular."""
        return inverse(self.triangular[0])

    @set_up
    def spectrum(self) -> Spectrum:
        """The extreme eigenvalues of the Hessian."""
        if self.singular:
            return Spectrum.of(self.matrix, None)
        if self.wide:
            return Spectrum.of_wide(self.matrix, self.ridge)
        return Spectrum.of(self.triangular[0], self.inverse_factor)

    @set_up
    def region(self) -> Region:
        """The constraints in these coordinates."""
        return Region.of(self.constraints, self.coordinates)

    @property
    def has_errors(self) -> bool:
        """Whether its minimum has a classical covariance: under no penalty, and no constraints but equalities."""
        return not (self.penalty.ridge or self.penalty.lasso) and all(each.sense == "=" for each in self.constraints)

    def open_inverse(self, factor: Floats) -> Floats:
        """T such that TTᵀ inverts factorᵀ·factor along the moves that the equalities leave open."""
        if not self.constraints:
            return inverse(factor)
        moves = self.region.directions(range(len(self.region.rows)))
        moves[lengths(moves, axis=1) < _PINNED] = 0
        return moves @ inverse(triangle(factor @ moves)) if moves.size else moves

    @property
    def sse_unit(self) -> float:
        """SSE = sse_unit·|matrix·w − target|²."""
        return self.summary.weight * self.coordinates.target_scale**2

    @property
    def least_sse(self) -> float:
        """Of a problem with no penalty or constraint."""
        return 2 * self.least_smooth_value * self.sse_unit

    def sse(self, w: Floats) -> float:
        residual = self.residual(w)
        return self.sse_unit * float(residual @ residual)

    def _check_square_fits(self) -> None:
        terms = self.size - self.intercept
        if self.wide and terms > limits.TERMS:
            raise DataError(
                f"{terms:,} terms are past the limit of {limits.TERMS:,} for constraints on several terms and "
                "solvers that need the whole Hessian. Use --ridge or --lasso, with the default solver."
            )


def has_likelihood(problem: Problem) -> TypeGuard[LikelihoodProblem]:
    return is_likelihood(problem.loss)


def only_rounding_is_left(earlier_gap: float, gap: float) -> bool:
    """Of two iterates of Newton's method in a row."""
    return earlier_gap <= gap <= _QUADRATIC_GAP
