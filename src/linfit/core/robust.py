"""Absolute, quantile and Huber losses: objectives that need the rows themselves."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from linfit.core.linalg import Floats
from linfit.core.problem import Problem
from linfit.core.rows import Block, RowStore
from linfit.core.summary import Summary

HUBER_K = 1.345
_NORMAL_MAD = 0.6745
_LEAST_SCALE = 1e-13  # of the typical spread of y; the MAD is zero once half of the rows fit exactly


class RobustProblem(Problem):
    """Minimise Σ ρ(yᵢ − xᵢ·v) over stored rows, where v = `whiten`(w).

    Rows are whitened, so that their Gram matrix is near the identity whatever the data's conditioning.
    A weight multiplies its row: by √w for Huber, as in MASS::rlm, and by w otherwise, as in quantreg.
    """

    def __init__(self, summary: Summary, intercept: bool, loss: str, quantile: float = 0.5) -> None:
        super().__init__(summary, intercept)
        self.loss, self.quantile = loss, quantile
        self._power = 0.5 if loss == "huber" else 1.0

    @property
    def residual_unit(self) -> float:
        """A stored row's residual times this is the weighted residual in the target's units."""
        return self._unit * float((self.summary.weight / self.summary.count) ** self._power)

    def encode(self, block: Block) -> Floats:
        """The target stays as it is until `take_rows` has seen all of it."""
        rows = super().encode(block)
        rows[:, -1] **= self._power
        rows[:, :-2], rows[:, -2] = rows[:, :-2] @ self.inverse_factor * rows[:, -1:], block.y
        return rows

    def take_rows(self, rows: RowStore) -> None:
        """Centre and scale the target by medians. One gross outlier would swamp its mean and deviation."""
        self.rows = rows
        y, weights = np.concatenate([each[:, -2:].copy() for each in rows.segments()]).T
        self._origin[-1] = np.median(y) if self.intercept else 0.0
        distances = np.abs(y - self._origin[-1])
        self._unit = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        self.response: Floats = (y - self._origin[-1]) / self._unit * weights
        self.target = self.summary.about(self._origin)[:, -1] / math.sqrt(self.sse_unit)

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
        if self.loss == "huber":
            edge = HUBER_K * self.scale(misfit)
            return misfit.clip(-edge, edge)
        return self.quantile - (misfit < 0)

    def mean_loss(self, misfit: Floats) -> float:
        score = self.score(misfit)
        return float(score @ (misfit - score / 2 if self.loss == "huber" else misfit)) / len(misfit)

    def value(self, w: Floats) -> float:
        return self.mean_loss(self.misfit(w))

    def total_loss(self, w: Floats) -> float:
        """The summed loss in the data's units. |r| is twice the check loss at the median."""
        unit = self.residual_unit**2 if self.loss == "huber" else self.residual_unit
        return self.value(w) * self.rows.count * unit * (2 if self.loss == "absolute" else 1)

    def log_likelihood(self, w: Floats) -> float:
        """Asymmetric Laplace at its best scale, which is Laplace at the median. Huber's loss has none."""
        count, tau = self.summary.count, self.quantile
        check = self.value(w) * self.residual_unit
        if self.loss == "huber" or check <= _LEAST_SCALE * self.residual_unit:
            return math.nan
        return count * (math.log(tau * (1 - tau)) - 1 - math.log(check)) + self.summary.log_weight

    def subgradient(self, w: Floats) -> Floats:
        return -self.transposed_times(self.score(self.misfit(w))) / self.rows.count

    def _features(self) -> Iterator[tuple[Floats, slice]]:
        first = 0
        for rows in self.rows.segments():
            yield rows[:, :-2], slice(first, first + len(rows))
            first += len(rows)
