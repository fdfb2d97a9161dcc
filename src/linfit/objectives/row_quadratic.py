"""Least squares as if it had no summary, so that a race can charge each gradient a pass over the rows."""

from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.meter import Work, is_metered
from linfit.objectives.quadratic import QuadraticProblem
from linfit.objectives.rows import Rows


@dataclass(frozen=True)
class _Squares:
    """Σ weight·r·x and then Σ weight·r², where r = x·w − y, or x·w alone without the target."""

    w: Floats
    with_target: bool

    def map(self, rows: Rows) -> Floats:
        residuals = rows.x @ self.w - rows.y if self.with_target else rows.x @ self.w
        weighted = rows.weights * residuals
        return np.append(weighted @ rows.x, weighted @ residuals)

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second


class RowQuadraticProblem(QuadraticProblem):
    """A run's values, gradients and curvatures come from the rows. The referee still has the summary."""

    on_rows = True
    _last: tuple[Floats, Work[Floats]] | None = None

    def value(self, w: Floats) -> float:
        if not is_metered():
            return super().value(w)
        return float(0.5 * (self._means(w)[-1] + (self.ridge * w) @ w) + self.lasso @ np.abs(w))

    def gradient(self, w: Floats) -> Floats:
        if not is_metered():
            return super().gradient(w)
        gradient: Floats = self._means(w)[:-1] + self.ridge * w
        if self.intercept and not self.textbook:
            gradient[0] = w[0]  # centred columns sum to zero; AdaGrad would magnify the rounding of that sum
        return gradient

    def curvature_along(self, direction: Floats) -> float:
        squares = self.reduce(_Squares(direction, with_target=False))[-1]
        return float(squares / self.summary.count + (self.ridge * direction) @ direction)

    def _means(self, w: Floats) -> Floats:
        if self._last is None or not np.array_equal(self._last[0], w):
            self._last = (w.copy(), Work(lambda: self.reduce(_Squares(w, with_target=True)) / self.summary.count))
        return self._last[1].use()
