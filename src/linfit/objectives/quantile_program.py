"""Quantile regression on rows in memory, as a linear program, and the proof that its dual gives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.numerics.linalg import Floats, Mask, lengths
from linfit.objectives.certificate import ROUNDING
from linfit.objectives.losses.quantile import Quantile
from linfit.objectives.meter import count_passes
from linfit.objectives.robust_rows import WeightedRows, weighted_gram


@dataclass(frozen=True)
class Proof:
    """The summed loss at v is at most `excess` above its minimum."""

    v: Floats
    excess: float


@dataclass(frozen=True)
class Program:
    """Minimise Σρ(y − Xv). Its dual is to maximise yᵀd, subject to Xᵀd = 0 and q − 1 ≤ d ≤ q."""

    x: Floats
    y: Floats
    loss: Quantile
    share: float  # of all of the problem's rows

    @classmethod
    def of(cls, rows: WeightedRows, loss: Quantile) -> "Program":
        features, targets = zip(*rows, strict=True)
        return cls(np.concatenate(features), np.concatenate(targets), loss, rows.share)

    def residuals(self, v: Floats) -> Floats:
        return self.y - self.x @ v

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
        count_passes(3 * self.share)
        v = v + np.linalg.lstsq(self.x[on_line], self.residuals(v)[on_line])[0]
        dual = np.where(on_line, dual, self.loss.score(self.residuals(v)))
        return v, self.feasible(dual)

    @cached_property
    def _row_lengths(self) -> Floats:
        return lengths(self.x, axis=1)

    def _is_balanced(self, dual: Floats) -> bool:
        """Whether Xᵀd = 0, to rounding."""
        return bool(np.linalg.norm(dual @ self.x) <= 2 * ROUNDING * (np.abs(dual) @ self._row_lengths))

    def _balanced(self, dual: Floats, freedom: Floats) -> Floats:
        """The nearest d with Xᵀd = 0, where each row moves in proportion to its freedom. The second turn refines."""
        gram = weighted_gram(self.x, freedom)
        for _ in range(2):
            dual = dual - freedom * (self.x @ np.linalg.lstsq(gram, dual @ self.x)[0])
        return dual
