"""Absolute, quantile and Huber losses: objectives that need the rows themselves."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from linfit.design.block import Block
from linfit.numerics.linalg import Floats, lengths
from linfit.objectives.certificate import FLOOR, ROUNDING, Certificate
from linfit.objectives.losses.base import RobustLoss
from linfit.objectives.problem import Problem
from linfit.objectives.row_store import RowStore
from linfit.summary.summary import Summary

_OUTLYING = 100  # times the typical residual
_NORMAL_MAD = 0.6745
_LEAST_SCALE = 1e-13  # of the typical spread of y; the MAD is zero once half of the rows fit exactly


class RobustProblem(Problem):
    """Minimise Σ ρ(yᵢ − xᵢ·v) over stored rows, where v = `whiten`(w).

    Rows are whitened, so that their Gram matrix is near the identity whatever the data's conditioning.
    A weight multiplies its row: by √w for Huber, as in MASS::rlm, and by w otherwise, as in quantreg.
    """

    loss: RobustLoss

    def __init__(self, summary: Summary, intercept: bool, loss: RobustLoss) -> None:
        super().__init__(summary, intercept)
        self.loss = loss

    @property
    def residual_unit(self) -> float:
        """A stored row's residual times this is the weighted residual in the target's units."""
        mean_weight = self.summary.weight / self.summary.count
        return self.coordinates.target_scale * float(mean_weight**self.loss.weight_power)

    def encode(self, block: Block) -> Floats:
        """The target stays as it is until `take_rows` has seen all of it."""
        rows = super().encode(block)
        rows[:, -1] **= self.loss.weight_power
        rows[:, :-2], rows[:, -2] = rows[:, :-2] @ self.inverse_factor * rows[:, -1:], block.y
        return rows

    def take_rows(self, rows: RowStore) -> None:
        """Centre and scale the target by medians. One gross outlier would swamp its mean and deviation."""
        self.rows = rows
        y, weights = np.concatenate([each[:, -2:].copy() for each in rows.segments()]).T
        origin = float(np.median(y)) if self.intercept else 0.0
        distances = np.abs(y - origin)
        scale = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        self.coordinates = replace(self.coordinates, target_origin=origin, target_scale=scale)
        self.response: Floats = (y - origin) / scale * weights
        moments = self.summary.about(np.append(self.coordinates.origin, origin))
        self.target = moments[:, -1] / math.sqrt(self.sse_unit)

    def whiten(self, w: Floats) -> Floats:
        return self.triangular[0] @ w

    def unwhiten(self, v: Floats) -> Floats:
        return self.inverse_factor @ v

    def times(self, v: Floats) -> Floats:
        """Xv."""
        return np.concatenate([x @ v for x, _ in self._features()])

    def transposed_times(self, values: Floats) -> Floats:
        """Xᵀ·values."""
        return sum((values[span] @ x for x, span in self._features()), np.zeros(self.size))

    def gram(self, weights: Floats) -> Floats:
        """Xᵀ·diag(weights)·X, for weights that are not negative."""
        total = np.zeros((self.size, self.size))
        for x, span in self._features():
            scaled = x * np.sqrt(weights[span])[:, None]
            total += scaled.T @ scaled
        return total

    @cached_property
    def plain_gram(self) -> Floats:
        return self.gram(np.ones(self.rows.count))

    def misfit(self, w: Floats) -> Floats:
        return self.response - self.times(self.whiten(w))

    def scale(self, misfit: Floats) -> float:
        """Huber's scale: the median absolute residual, made consistent for Gaussian noise."""
        return max(float(np.median(np.abs(misfit))) / _NORMAL_MAD, _LEAST_SCALE)

    def score(self, misfit: Floats) -> Floats:
        """ρ′ at each residual."""
        return self.loss.score(misfit, self.scale(misfit))

    def mean_loss(self, misfit: Floats) -> float:
        return self.loss.dual_value(self.score(misfit), misfit) / len(misfit)

    def value(self, w: Floats) -> float:
        return self.mean_loss(self.misfit(w))

    def total_loss(self, w: Floats) -> float:
        return self.value(w) * self.rows.count * self.residual_unit**self.loss.degree * self.loss.reported_multiple

    def log_likelihood(self, w: Floats) -> float:
        value = self.value(w)
        if value <= _LEAST_SCALE:
            return math.nan
        return self.loss.log_likelihood(value * self.residual_unit, self.summary.count) + self.summary.log_weight

    def gradient(self, w: Floats) -> Floats:
        return -self.transposed_times(self.score(self.misfit(w))) @ self.triangular[0] / self.rows.count

    def certify(self, w: Floats, dual: Floats | None = None) -> Certificate:
        """The duality gap, with outliers drawn in.

        Drawing them in leaves the minimiser where it is, and stops one of them from hiding all other rows'
        share of the gap. The dual point is projected onto Xᵀd = 0 and shrunk into its box.
        """
        misfit = self.misfit(w)
        scale = self.scale(misfit)
        reach = _OUTLYING * max(scale, 1 / _OUTLYING)
        tamed = misfit.clip(-reach, reach)
        value = self.mean_loss(tamed)
        dual = self.score(tamed) if dual is None or self.loss.smooth else dual
        dual = dual - self.times(np.linalg.solve(self.plain_gram, self.transposed_times(dual)))
        low, high = self.loss.score_range(scale)
        dual = dual / max(1.0, dual.max() / high, dual.min() / low)
        excess = min(max(value - self.loss.dual_value(dual, tamed) / len(tamed), 0.0), value)
        noise = ROUNDING * float(lengths(self.matrix) @ np.abs(w))
        least = max(value - excess, (FLOOR / 2) ** (self.loss.degree / 2))
        return Certificate(self.mean_loss(misfit), excess / least, excess <= noise**self.loss.degree)

    def _features(self) -> Iterator[tuple[Floats, slice]]:
        first = 0
        for rows in self.rows.segments():
            yield rows[:, :-2], slice(first, first + len(rows))
            first += len(rows)
