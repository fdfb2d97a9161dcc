"""Absolute, quantile and Huber losses: objectives that need the rows themselves."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from linfit.design.block import Block
from linfit.numerics.linalg import Floats, Mask, back_substitute, lengths
from linfit.objectives.certificate import FLOOR, ROUNDING, Certificate
from linfit.objectives.expansion import Expansion
from linfit.objectives.losses.base import Loss, RobustLoss
from linfit.objectives.meter import Work, count_passes
from linfit.objectives.problem import Problem
from linfit.objectives.row_store import RowStore
from linfit.objectives.rows import Rows
from linfit.summary.summary import Summary

_OUTLYING = 100  # times the typical residual
_NORMAL_MAD = 0.6745
_LEAST_SCALE = 1e-13  # of the typical spread of y; the MAD is zero once half of the rows fit exactly
_FLAT = 1e-12
_OUTLIER_CURVATURE = 1e-4  # in place of 0, so that a term whose rows are all outliers still has a Newton step


class RobustProblem(Problem):
    """Minimise Σ ρ(yᵢ − xᵢ·v) over stored rows, where v = `whiten`(w).

    Rows are whitened, so that their Gram matrix is near the identity whatever the data's conditioning.
    A weight multiplies its row: by √w for Huber, as in MASS::rlm, and by w otherwise, as in quantreg.
    """

    loss: RobustLoss
    on_rows = True

    def __init__(self, summary: Summary, intercept: bool, loss: RobustLoss) -> None:
        super().__init__(summary, intercept)
        self.loss = loss
        self._last: tuple[Floats, Work[Floats]] | None = None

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
        """The weighted residuals. The last are kept, since a value and a gradient both need them."""
        if self._last is None or not np.array_equal(self._last[0], w):
            self._last = (w.copy(), Work(lambda: self.response - self.times(self.whiten(w))))
        return self._last[1].use()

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

    def loss_at(self, w: Floats) -> Loss:
        return self.loss.at_scale(self.scale(self.misfit(w)))

    def expansion(self, w: Floats) -> Expansion:
        """With the scale held fixed. Only the rows whose score is inside its range curve."""
        misfit = self.misfit(w)
        low, high = self.loss.score_range(self.scale(misfit))
        curvature = np.where((low <= misfit) & (misfit <= high), 1.0, _OUTLIER_CURVATURE)
        factor = np.linalg.cholesky(self.gram(curvature) / self.rows.count).T @ self.triangular[0]
        return Expansion(w, factor, back_substitute(factor, self.gradient(w), transposed=True))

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
        scores = self.loss.score(tamed, scale)
        low, high = self.loss.score_range(scale)
        if self.loss.smooth:
            dual = self._balanced(scores, (low < scores) & (scores < high))
        else:
            dual = self._balanced(scores if dual is None else dual)
        dual = dual / max(1.0, dual.max() / high, dual.min() / low)
        excess = min(max(self.loss.duality_gap(scores, dual, tamed) / len(tamed), 0.0), value)
        noise = ROUNDING * float(lengths(self.matrix) @ np.abs(w))
        least = max(value - excess, (FLOOR / 2) ** (self.loss.degree / 2))
        return Certificate(self.mean_loss(misfit), excess / least, excess <= noise**self.loss.degree)

    def _balanced(self, dual: Floats, movable: Mask | None = None) -> Floats:
        """The nearest d with Xᵀd = 0. Moving only the rows that curve makes the gap second-order in the error."""
        imbalance = self.transposed_times(dual)
        if movable is not None:
            gram = self.gram(movable.astype(float))
            move = np.linalg.lstsq(gram, imbalance, rcond=_FLAT)[0]
            if np.linalg.norm(gram @ move - imbalance) <= ROUNDING * (np.abs(dual).sum() + lengths(gram) @ abs(move)):
                return dual - movable * self.times(move)
        return dual - self.times(np.linalg.solve(self.plain_gram, imbalance))

    def _decode(self, table: Floats) -> Rows:
        """Each row's weight is already in its x, so it goes into its y too."""
        coordinates = self.coordinates
        y = (table[:, -2] - coordinates.target_origin) / coordinates.target_scale * table[:, -1]
        return Rows(table[:, :-2] @ self.triangular[0], self.size, y, np.ones(len(y)), np.zeros(len(y)))

    def _features(self) -> Iterator[tuple[Floats, slice]]:
        count_passes(1)
        first = 0
        for rows in self.rows.segments():
            yield rows[:, :-2], slice(first, first + len(rows))
            first += len(rows)
