"""The objective, in the coordinates on which solvers iterate."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from linfit.core.constraints import Constraint, Region
from linfit.core.linalg import Floats, inverse, lengths, triangle
from linfit.core.penalty import Penalty
from linfit.core.rows import Block, RowStore
from linfit.core.spectrum import Spectrum
from linfit.core.summary import Summary


class Problem:
    """Minimise f(w) = ½|matrix·w − target|² + ½ Σ ridge·w² + Σ lasso·|w|, for lower ≤ w ≤ upper.

    That is (SSE + ridge·|u|²)/2n + lasso·|u|₁ on centred and scaled columns, intercept first, where n is
    the total weight. With `textbook` the columns stay raw. `line` turns w into [level, slopes], the fitted
    value at `centre` and the slopes in the columns' own units.
    """

    loss = "squared"
    rows: RowStore  # taken before a solver that reads rows starts

    def __init__(
        self,
        summary: Summary,
        intercept: bool = True,
        penalty: Penalty | None = None,
        constraints: Sequence[Constraint] = (),
        textbook: bool = False,
        singular: bool = False,
    ) -> None:
        self.summary, self.intercept, self.textbook = summary, intercept, textbook
        self.penalty, self.constraints = Penalty() if penalty is None else penalty, constraints
        self.singular = singular and not self.penalty.ridge
        width, first = len(summary.mean) - 1, int(intercept)
        self.size = width + first
        self.centre = summary.mean[:-1] if intercept else np.zeros(width)
        self._origin = summary.mean.copy() if intercept and not textbook else np.zeros(width + 1)
        moments = summary.about(self._origin) / math.sqrt(summary.weight)
        units = self.penalty.units_of(summary) if self.penalty.ridge or self.penalty.lasso else np.zeros(width)
        ridge = self.penalty.ridge / summary.weight * units**2
        scale = np.ones(width + 1) if textbook else np.hypot(lengths(moments), np.sqrt(np.append(ridge, 0)))
        scale[scale == 0] = 1
        self._scale, self._unit = scale, float(scale[-1])
        self.matrix = np.zeros((len(moments), self.size))
        self.matrix[0, :first] = 1
        self.matrix[:, first:] = moments[:, :-1] / scale[:-1]
        self.target: Floats = moments[:, -1] / self._unit
        self.ridge, self.lasso = np.zeros((2, self.size))
        self.ridge[first:] = ridge / scale[:-1] ** 2
        self.lasso[first:] = self.penalty.lasso * units / (scale[:-1] * self._unit)
        self.lower, self.upper = np.full(self.size, -np.inf), np.full(self.size, np.inf)
        for constraint in constraints:
            self._bound(constraint)
        self.smooth = not (constraints or self.penalty.lasso)

    def take_rows(self, rows: RowStore) -> None:
        """Keep all of the data's rows, as `encode` wrote them."""
        self.rows = rows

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
        return frozenset([self.loss, *(name for name, there in present.items() if there)])

    def residual(self, w: Floats) -> Floats:
        return self.matrix @ w - self.target

    def value(self, w: Floats) -> float:
        residual = self.residual(w)
        return float(0.5 * (residual @ residual + (self.ridge * w) @ w) + self.lasso @ np.abs(w))

    def gradient(self, w: Floats) -> Floats:
        """The gradient of the smooth part of f."""
        return self.residual(w) @ self.matrix + self.ridge * w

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
        return np.vstack([data, np.column_stack([np.diag(np.sqrt(self.ridge)), np.zeros(self.size)])])

    @cached_property
    def _reduced(self) -> Floats:
        return triangle(self.stacked)

    @cached_property
    def triangular(self) -> tuple[Floats, Floats]:
        """U and t such that the smooth part is ½|Uw − t|² + `least_smooth_value`. UᵀU is the Hessian."""
        return self._reduced[: self.size, :-1].copy(), self._reduced[: self.size, -1].copy()

    @property
    def least_smooth_value(self) -> float:
        left = self._reduced[self.size :, -1]
        return 0.5 * float(left @ left)

    @cached_property
    def inverse_factor(self) -> Floats:
        """U⁻¹, which exists unless the problem is singular."""
        return inverse(self.triangular[0])

    @cached_property
    def spectrum(self) -> Spectrum:
        """The extreme eigenvalues of the Hessian."""
        return Spectrum.of(self.triangular[0], None if self.singular else self.inverse_factor)

    @cached_property
    def region(self) -> Region:
        """The constraints in these coordinates."""
        plain = np.eye(len(self.centre) + 1)
        plain[0, 1:] = -self.centre
        return Region.of(self.constraints, plain @ self.jacobian, plain @ self.line(np.zeros(self.size)))

    @cached_property
    def jacobian(self) -> Floats:
        """d line / d w."""
        first = int(self.intercept)
        jacobian = np.diag(self._unit / np.append(1.0, self._scale[:-1]))
        jacobian[0, 1:] = (self.centre - self._origin[:-1]) * jacobian.diagonal()[1:]
        return jacobian[:, 1 - first :]

    @cached_property
    def unit_covariance(self) -> Floats:
        """T such that σ²·TTᵀ is the covariance of the least squares line (the posterior's, under ridge)."""
        return self.jacobian @ self.inverse_factor / math.sqrt(self.sse_unit)

    @property
    def sse_unit(self) -> float:
        """SSE = sse_unit·|matrix·w − target|²."""
        return self.summary.weight * self._unit**2

    @property
    def least_sse(self) -> float:
        """Of a problem with no penalty or constraint."""
        return 2 * self.least_smooth_value * self.sse_unit

    def sse(self, w: Floats) -> float:
        residual = self.residual(w)
        return self.sse_unit * float(residual @ residual)

    def line(self, w: Floats) -> Floats:
        line = self.jacobian @ w + 0.0  # adding zero turns −0 into 0
        line[0] += self._origin[-1]
        return line

    def point(self, line: Floats) -> Floats:
        """The inverse of `line`."""
        slopes = line[1:] * self._scale[:-1] / self._unit
        level = (line[0] - self._origin[-1] - (self.centre - self._origin[:-1]) @ line[1:]) / self._unit
        return np.append(level, slopes) if self.intercept else slopes

    def encode(self, block: Block) -> Floats:
        """Rows [x, y, weight] in these coordinates. The mean of weight·(x·w − y)·x is the data's gradient."""
        first = int(self.intercept)
        rows = np.empty((len(block.y), self.size + 2))
        rows[:, :first] = 1
        rows[:, first:-2] = (block.x - self._origin[:-1]) / self._scale[:-1]
        rows[:, -2] = (block.y - self._origin[-1]) / self._unit
        rows[:, -1] = block.weights * (self.summary.count / self.summary.weight)
        return rows

    def _bound(self, constraint: Constraint) -> None:
        slope = constraint.bounded_slope
        if slope is None:
            return
        weight, index = constraint.weights[slope + 1], slope + self.intercept
        edge = constraint.bound / weight * self._scale[slope] / self._unit
        for sign in constraint.signs:
            if sign * weight > 0:
                self.lower[index] = max(self.lower[index], edge)
            else:
                self.upper[index] = min(self.upper[index], edge)
