"""Absolute, quantile and Huber losses: objectives that need the rows themselves."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from linfit.design.blocks import Block
from linfit.numerics.linalg import EPSILON, Floats, back_substitute, lengths
from linfit.objectives.meter import Work
from linfit.objectives.problem import FLOOR, ROUNDING, Certificate, Expansion, Problem
from linfit.objectives.quantile_gap import QuantileGap
from linfit.objectives.robust_losses import HUBER_K, Huber, Quantile, RobustLoss
from linfit.objectives.robust_rows import LEAST_SCALE, NOISE_MARGIN, Residuals, WeightedRows
from linfit.objectives.row_store import RowStore, SpillStore
from linfit.objectives.rows import Rows
from linfit.summary.summary import Summary

_MOST_TARGETS = 500_000  # that are looked at to centre and scale the target
_FEW_TARGETS = 4
_OUTLIER_CURVATURE = 1e-4  # in place of 0, so that a term whose rows are all outliers still has a Newton step
_OUTLYING = 100  # times the typical residual
_FLAT = 1e-12


class RobustProblem(Problem):
    """Minimise Σ ρ(yᵢ − xᵢ·v) over stored rows, where v = `whiten`(w).

    Rows are whitened, so that their Gram matrix is near the identity whatever the data's conditioning.
    A weight multiplies its row: by √w for Huber, as in MASS::rlm, and by w otherwise, as in quantreg.
    """

    loss: RobustLoss
    weighted_rows: WeightedRows
    on_rows = True

    def __init__(self, summary: Summary, intercept: bool, loss: RobustLoss) -> None:
        super().__init__(summary, intercept)
        self.loss = loss
        self.held: Huber | None = None  # the loss at one scale, once that no longer follows the residuals
        self._last: tuple[Floats, Work[tuple[Residuals, RobustLoss]]] | None = None

    @property
    def residual_unit(self) -> float:
        """A stored row's residual times this is the weighted residual in the target's units."""
        mean_weight = self.summary.weight / self.summary.count
        return self.coordinates.target_scale * float(mean_weight**self.loss.weight_power)

    def new_store(self, spill: SpillStore, threads: int = 1) -> RowStore:
        self._spill = spill
        return super().new_store(spill, threads)

    def encode(self, block: Block) -> Floats:
        """The target stays as it is until `take_rows` has seen all of it."""
        rows = super().encode(block)
        rows[:, -1] **= self.loss.weight_power
        whitened = back_substitute(self.triangular[0], rows[:, :-2].T, transposed=True).T
        np.multiply(whitened, rows[:, -1:], out=rows[:, :-2])
        rows[:, -2] = block.y
        return rows

    def take_rows(self, rows: RowStore) -> None:
        """Centre and scale the target by medians. One gross outlier would swamp its mean and deviation."""
        self.rows = rows
        stride = -(-rows.count // _MOST_TARGETS)
        y = np.concatenate([table[::stride, -2].copy() for table in rows.segments()])
        origin = float(np.median(y)) if self.intercept else 0.0
        scale = _typical_spread(y, origin) or self.coordinates.target_scale
        self.coordinates = replace(self.coordinates, target_origin=origin, target_scale=scale)
        self.weighted_rows = WeightedRows(rows, self._spill, self.size, origin, scale)
        moments = self.summary.about(np.append(self.coordinates.origin, origin))
        self.target = moments[:, -1] / math.sqrt(self.sse_unit)

    def hold_scale(self, w: Floats) -> None:
        """At that of these residuals. From then on f is one function, and `gradient` is its gradient."""
        self.held = Huber(HUBER_K * self.misfit(w).scale)
        self._last = None

    def whiten(self, w: Floats) -> Floats:
        return self.triangular[0] @ w

    def unwhiten(self, v: Floats) -> Floats:
        """By substitution, as in `encode`: multiplying by the inverse would magnify rounding in the residuals."""
        return back_substitute(self.triangular[0], v)

    def misfit(self, w: Floats) -> Residuals:
        """The weighted residuals."""
        return self._at(w)[0]

    def residual_scale(self, w: Floats) -> float:
        """Huber's scale, in the target's units."""
        return self.misfit(w).scale * self.residual_unit

    def noise(self, w: Floats) -> float:
        """The error that rounding leaves in a typical residual."""
        return EPSILON * float(self.column_sizes @ np.abs(w))

    def loss_at(self, w: Floats) -> RobustLoss:
        return self._at(w)[1]

    def value(self, w: Floats) -> float:
        return self.misfit(w).mean(self.loss_at(w).total)

    def total_loss(self, w: Floats) -> float:
        return self.value(w) * self.rows.count * self.residual_unit**self.loss.degree * self.loss.reported_multiple

    def log_likelihood(self, w: Floats) -> float:
        value = self.value(w)
        if value <= max(LEAST_SCALE, NOISE_MARGIN * self.noise(w)):
            return math.nan
        return self.loss.log_likelihood(value * self.residual_unit, self.summary.count) + self.summary.log_weight

    def gradient(self, w: Floats) -> Floats:
        return -self.misfit(w).moment(self.loss_at(w).score) @ self.triangular[0] / self.rows.count

    def expansion(self, w: Floats) -> Expansion:
        """With the scale held fixed."""
        loss = self.loss_at(w)
        gram, moment = self.misfit(w).normal_equations(
            lambda residuals: np.maximum(loss.curvature(residuals), _OUTLIER_CURVATURE), loss.score
        )
        root = np.linalg.cholesky(gram / self.rows.count).T
        scaled_gradient = back_substitute(root, -moment / self.rows.count, transposed=True)
        return Expansion(w, root @ self.triangular[0], scaled_gradient)

    @cached_property
    def quantile_gap(self) -> QuantileGap:
        assert isinstance(self.loss, Quantile)
        return QuantileGap(self.weighted_rows, self.loss)

    def prepare_referee(self) -> None:
        if isinstance(self.loss, Quantile):
            self.quantile_gap.begin_run()

    def certify(self, w: Floats, dual: Floats | None = None) -> Certificate:
        residuals, loss = self._at(w)
        if isinstance(loss, Huber):
            return certify(loss, residuals, self.noise(w))
        return self.quantile_gap.certify(residuals, self.noise(w), dual)

    def _at(self, w: Floats) -> tuple[Residuals, RobustLoss]:
        """The residuals, and the loss at their scale. The last are kept, since a value and a gradient need both."""

        def evaluate() -> tuple[Residuals, RobustLoss]:
            residuals = Residuals(self.weighted_rows, self.whiten(w))
            if not isinstance(self.loss, Huber):
                return residuals, self.loss
            return residuals, self.held or Huber(HUBER_K * residuals.scale)

        if self._last is None or not np.array_equal(self._last[0], w):
            self._last = (w.copy(), Work(evaluate))
        return self._last[1].use()

    def _decode(self, table: Floats) -> Rows:
        """Each row's weight is already in its x and its y."""
        y = self.weighted_rows.targets(table)
        return Rows(table[:, :-2] @ self.triangular[0], self.size, y, np.ones(len(y)), np.zeros(len(y)))


def _typical_spread(y: Floats, origin: float) -> float:
    """The median distance from the origin, or if that is 0, a small one of the others. They may all be outliers."""
    distances = np.abs(y - origin)
    median = float(np.quantile(distances, 0.5, method="lower"))
    others = distances[distances > 0]
    if median or not len(others):
        return median
    if len(others) <= _FEW_TARGETS:
        return min(float(others.min()), abs(origin) or 1.0)
    return float(np.quantile(others, 0.25, method="lower"))


def certify(loss: Huber, residuals: Residuals, noise: float) -> Certificate:
    """The duality gap, with outliers drawn in. A point is exact if only rounding is left in its estimating equations.

    Drawing them in leaves the minimiser where it is, and stops one of them from hiding all other rows' share of the
    gap. The dual point is the scores, projected on to Xᵀd = 0 and shrunk into their range. `noise` is the rounding
    error in a residual, and sets the least gap that can be proved.
    """
    rows = residuals.rows
    value = residuals.mean(loss.total)
    if not math.isfinite(value):
        return Certificate(value, math.inf, False)
    gram, imbalance = residuals.normal_equations(loss.curvature, loss.score)
    move = np.linalg.lstsq(gram, imbalance, rcond=_FLAT)[0]
    # Moving only the rows that curve makes the gap second-order in the error, where those rows can do it alone.
    allowed = ROUNDING * (loss.edge * rows.count + lengths(gram) @ np.abs(move))
    only_curved = np.linalg.norm(gram @ move - imbalance) <= allowed
    if not only_curved:
        move = np.linalg.solve(rows.gram, imbalance)
    reach = max(_OUTLYING * loss.edge / HUBER_K, 1)

    def dual(x: Floats, each: Floats) -> Floats:
        return loss.score(each) - (x @ move) * (loss.curvature(each) if only_curved else 1)

    def value_and_gap(x: Floats, each: Floats) -> Floats:
        tamed = each.clip(-reach, reach)
        return np.array([loss.total(tamed), loss.duality_gap(loss.score(tamed), dual(x, each) / shrinkage, tamed)])

    shrinkage = max(1.0, residuals.greatest(lambda x, each: np.abs(dual(x, each)).max()) / loss.edge)
    tamed_value, excess = residuals.summed(value_and_gap) / rows.count
    excess = max(min(excess, tamed_value), noise * min(noise / 2, loss.edge))
    exact = bool(np.linalg.norm(imbalance) <= NOISE_MARGIN * (noise + EPSILON * loss.edge) * rows.count)
    fits_every_row = exact and value <= (NOISE_MARGIN * noise) ** 2
    yardstick = 1.0 if fits_every_row else max(tamed_value - excess, FLOOR / 2)  # 1 is the typical spread of y
    return Certificate(value, float(excess / yardstick), exact)
