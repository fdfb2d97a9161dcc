"""Quantile regression as a linear program, and the proof that its dual gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.numerics.linalg import Floats, Mask, lengths, triangle
from linfit.objectives.certificate import ROUNDING
from linfit.objectives.losses.quantile import Quantile
from linfit.objectives.robust_rows import WeightedRows, weighted_gram

_FLAT = 1e-13


@dataclass(frozen=True)
class Proof:
    """The summed loss at v is at most `excess` above its minimum."""

    v: Floats
    excess: float


@dataclass(frozen=True)
class Program:
    """Minimise Σρ(y − Xv). Its dual is to maximise yᵀd, subject to Xᵀd = 0 and q − 1 ≤ d ≤ q.

    X stays in its store, but solving the program takes memory for a few dozen numbers a row.
    """

    rows: WeightedRows
    loss: Quantile

    def times(self, v: Floats) -> Floats:
        """Xv."""
        return np.concatenate([x @ v for x, _ in self._segments()])

    def transposed_times(self, values: Floats) -> Floats:
        """Xᵀ·values."""
        return sum((values[span] @ x for x, span in self._segments()), np.zeros(self.rows.size))

    def gram(self, weights: Floats) -> Floats:
        """Xᵀ·diag(weights)·X."""
        parts = (weighted_gram(x, weights[span]) for x, span in self._segments())
        return sum(parts, np.zeros((self.rows.size, self.rows.size)))

    def residuals(self, v: Floats) -> Floats:
        return self._y - self.times(v)

    def rounding(self, v: Floats) -> float:
        """The error that rounding alone leaves in the summed loss."""
        return ROUNDING * float(self._row_lengths.sum() * np.linalg.norm(v))

    def excess(self, v: Floats, dual: Floats) -> float:
        """The duality gap, for a feasible dual point. Zero is one too, and is the best for an exact fit."""
        residuals = self.residuals(v)
        scores = self.loss.score(residuals)
        return min(self.loss.duality_gap(scores, dual, residuals), self.loss.dual_value(scores, residuals))

    def feasible(self, dual: Floats) -> Floats:
        """A feasible dual point near this one.

        Values at an end of their range stay there if they can, since an outlier would magnify the least change.
        """
        low, high = self.loss.score_range()
        dual = dual.clip(low, high)
        if self._is_balanced(dual):
            return dual
        moved = self._balanced(dual, np.minimum(dual - low, high - dual)).clip(low, high)
        if self._is_balanced(moved):
            return moved
        moved = self._balanced(dual, np.ones(len(dual)))
        return moved / max(1.0, float(moved.max()) / high, float(moved.min()) / low)

    def through(self, on_line: Mask, v: Floats, dual: Floats) -> tuple[Floats, Floats]:
        """The nearest v that fits these rows exactly, and the dual point that is optimal if they are the right rows."""
        residuals = self.residuals(v)
        reduced: Floats = np.zeros((0, self.rows.size + 1))
        for x, span in self._segments():
            chosen = on_line[span]
            reduced = triangle(np.vstack([reduced, np.column_stack([x[chosen], residuals[span][chosen]])]))
        v = v + np.linalg.lstsq(reduced[:, :-1], reduced[:, -1], rcond=_FLAT)[0]
        dual = np.where(on_line, dual, self.loss.score(self.residuals(v)))
        return v, self.feasible(dual)

    @cached_property
    def _row_lengths(self) -> Floats:
        return np.concatenate([lengths(x, axis=1) for x, _ in self._segments()])

    @cached_property
    def _y(self) -> Floats:
        return np.concatenate([y for _, y in self.rows])

    def _segments(self) -> Iterator[tuple[Floats, slice]]:
        first = 0
        for table in self.rows.tables():
            yield table[:, :-2], slice(first, first + len(table))
            first += len(table)

    def _is_balanced(self, dual: Floats) -> bool:
        """Whether Xᵀd = 0, to rounding."""
        return bool(np.linalg.norm(self.transposed_times(dual)) <= 2 * ROUNDING * (np.abs(dual) @ self._row_lengths))

    def _balanced(self, dual: Floats, freedom: Floats) -> Floats:
        """The nearest d with Xᵀd = 0, where each row moves in proportion to its freedom. The second turn refines."""
        gram = self.gram(freedom)
        for _ in range(2):
            dual = dual - freedom * self.times(np.linalg.lstsq(gram, self.transposed_times(dual))[0])
        return dual
