"""Generalised linear models: a negative log-likelihood, summed over the rows."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self, TypeVar

import numpy as np

from linfit.design.blocks import Block
from linfit.errors import DataError
from linfit.numerics.linalg import Floats, Mask, back_substitute, inverse, lengths, triangle
from linfit.objectives.constraints import Constraint
from linfit.objectives.families import is_settled
from linfit.objectives.likelihood_gap import LikelihoodGap, Minimum
from linfit.objectives.likelihood_loss import LikelihoodLoss
from linfit.objectives.likelihood_passes import (
    Detail,
    Evaluation,
    Misfit,
    OnBlocks,
    ProfilePass,
    Reducer,
    ShapePass,
    Sums,
    likelihood_rows,
    likelihood_table,
    null_level,
)
from linfit.objectives.meter import Work, count_passes
from linfit.objectives.penalty import Penalty
from linfit.objectives.problem import NEWTON_GAP, Certificate, Expansion, NoMinimum, Problem
from linfit.objectives.row_store import RowStore, SpillStore
from linfit.objectives.rows import Encoder, RowPass, Rows, WithoutFold
from linfit.summary.summary import Summary

_MOST_SHAPE_STEPS = 200
_REFEREE_GAP = 1e-18
_MOST_INFLATION = 1e5  # of a variance; beyond it, a Gram matrix leaves fewer than ten good digits
_STRIDE = 20
LEAST_SAMPLE = 5000
_ROWS_PER_TERM = 100
_MOST_SAMPLE_BYTES = 32 << 20
_SAMPLE_GAP = 1e-5
Result = TypeVar("Result")


class _Evaluated(NamedTuple):
    w: Floats
    detail: Detail
    sums: Work[Sums]


class LikelihoodProblem(Problem):
    """The mean loss is deviance/2Σw, which is the negative log-likelihood over Σw, less a constant.

    The target keeps its units, and w = 0 is the fit with no slopes, unless `textbook`. The problem is ready once it has
    been given its rows by `take_rows`, or a way to reach them by `take_reducer`.
    """

    loss: LikelihoodLoss
    null_deviance: float  # of the fit with no slopes, which keeps the offset, and the intercept if there is one
    null_loss: float  # f there
    on_rows = True

    def __init__(
        self,
        loss: LikelihoodLoss,
        summary: Summary,
        intercept: bool = True,
        penalty: Penalty | None = None,
        constraints: Sequence[Constraint] = (),
        textbook: bool = False,
        singular: bool = False,
    ) -> None:
        super().__init__(summary, intercept, penalty, constraints, textbook, singular)
        self.loss = loss
        target_scale = self.coordinates.target_scale
        self.coordinates = replace(self.coordinates, target_origin=0.0, target_scale=1.0)
        self.lasso = self.lasso * target_scale
        self.lower = self.lower * target_scale
        self.upper = self.upper * target_scale
        self._mean_weight = summary.weight / summary.count
        self._reducer: Reducer | None = None
        self._last: _Evaluated | None = None
        self._expanded: Expansion | None = None
        self._misfits: tuple[Floats, Floats] | None = None
        self._left_out: int | None = None
        self._detail = Detail.FACTOR if self.singular or self.wide else Detail.GRAM
        self._gap = LikelihoodGap(self)

    def encode(self, block: Block) -> Floats:
        return likelihood_table(Encoder(self.coordinates, self._mean_weight), block)

    def take_rows(self, rows: RowStore) -> None:
        self.rows = rows
        self._reducer = None
        self._fit_null_model()

    def take_reducer(self, reducer: Reducer) -> None:
        """Make every pass through `reducer`. Only stochastic solvers need the rows themselves."""
        self._reducer = reducer
        self._fit_null_model()

    @property
    def has_rows(self) -> bool:
        return self._reducer is None

    def on_sample(self, rows: RowStore) -> Self:
        """The same mean loss and penalty, over some of the rows."""
        other = self._copy()
        other.rows = rows
        other._last = None
        return other

    def without_fold(self, fold: int | None) -> Self:
        """The mean loss is over the other folds' rows. The coordinates stay those of all rows."""
        other = self._copy()
        other._left_out = fold
        other._last = None
        return other

    def penalty_units(self, summary: Summary) -> Floats:
        """Those of each coordinate, on the rows of a summary."""
        return np.append(np.zeros(int(self.intercept)), self.penalty.units_of(summary) / self.coordinates.scale)

    def with_penalty(self, penalty: Penalty, summary: Summary) -> Self:
        """Other strengths, measured by the summary of the rows that are in use."""
        return self.with_units(penalty, self.penalty_units(summary), summary.weight)

    def with_units(self, penalty: Penalty, units: Floats, weight: float) -> Self:
        other = self._copy()
        other.penalty = penalty
        other.ridge = penalty.ridge / weight * units**2
        other.lasso = penalty.lasso * units
        other.smooth = not (penalty.lasso or np.isfinite([self.lower, self.upper]).any())
        if np.array_equal(self.ridge + self.lasso > 0, other.ridge + other.lasso > 0):
            other._gap.exists = self._gap.exists
        return other

    def with_best_shape(self, w: Floats | None = None) -> Self:
        """With its family's shape estimated, in turn with the coefficients unless those are held at w."""
        other, point = self, w
        for _ in range(_MOST_SHAPE_STEPS):
            point = other.minimum(point).w if w is None else w
            before = other.loss.family
            family = before.better_shape(other.reduce(ShapePass(other.loss, point)))
            other = other._copy()
            other._gap.exists = True if w is None else None
            other.loss, other._last = replace(self.loss, family=family), None
            if is_settled(before, family):
                other._fit_null_model()
                return other
        raise DataError("the estimate of theta does not settle. Use --loss poisson --se hc1.")

    def holding(self, columns: Mask, singular: bool) -> Self:
        """With these slopes held as near zero as their bounds allow. `singular` says if the Hessian may be."""
        other = self._copy()
        held = np.append(np.zeros(int(self.intercept), bool), columns)
        values = np.clip(0.0, self.lower, self.upper)
        other.lower = np.where(held, values, self.lower)
        other.upper = np.where(held, values, self.upper)
        other.smooth = self.smooth and not held.any()
        other.singular = singular
        other._detail = Detail.FACTOR if singular or self.wide else Detail.GRAM
        return other

    def reduce(self, row_pass: RowPass[Result]) -> Result:
        if self._left_out is not None:
            row_pass = WithoutFold(row_pass, self._left_out)
        if self._reducer is None:
            return super().reduce(row_pass)
        count_passes(1)
        return self._reducer(OnBlocks(row_pass, Encoder(self.coordinates, self._mean_weight)))

    def value(self, w: Floats) -> float:
        sums = self._sums(w)
        return sums.deviance / (2 * sums.weight) + float(0.5 * (self.ridge * w) @ w + self.lasso @ np.abs(w))

    def gradient(self, w: Floats) -> Floats:
        sums = self._sums(w)
        return sums.gradient / sums.weight + self.ridge * w

    def expansion(self, w: Floats) -> Expansion:
        self._sums(w, self._detail)  # so that a run pays for the pass, even if the referee made it
        if self._expanded is None or not np.array_equal(self._expanded.w, w):
            self._expanded = self._expand(w.copy())
        return self._expanded

    def has_expansion(self, w: Floats) -> bool:
        """Whether `expansion` would need no further pass."""
        return self._last is not None and self._last.detail >= self._detail and np.array_equal(self._last.w, w)

    def curvature_along(self, direction: Floats) -> float:
        """At the point that was last evaluated."""
        return self.expansion(np.zeros(self.size) if self._last is None else self._last.w).curvature_along(direction)

    def prepare_referee(self) -> None:
        if self._gap.best is None or self._gap.best.excess > _REFEREE_GAP * self._gap.best.value:
            self.minimum()

    def minimum(self, start: Floats | None = None, gap: float = NEWTON_GAP) -> Minimum:
        """By Newton's method, for the referee and for fits within a fit. Raises `NoMinimum` if there is none."""
        return self._gap.find_minimum(self.proximal(np.zeros(self.size) if start is None else start, 0), gap)

    def has_minimum(self) -> bool:
        """Whether the data are free of separation. A certified gap has usually proved it already."""
        return self._gap.has_minimum()

    def certify(self, w: Floats, dual: Floats | None = None) -> Certificate:
        return self._gap.certify(w)

    def deviance(self, w: Floats) -> float:
        return self._mean_weight * self._sums(w).deviance

    def total_loss(self, w: Floats) -> float:
        return self.deviance(w)

    def log_likelihood(self, w: Floats) -> float:
        if not self.profile.whole:
            return math.nan
        return self.loss.family.log_likelihood(
            self.profile.saturated_log_likelihood, self.deviance(w), self.summary.weight
        )

    def pearson_chi_squared(self, w: Floats) -> float:
        return float(self._misfit(w)[1])

    def sse(self, w: Floats) -> float:
        """Σ weight·(y − μ)²."""
        return float(self._misfit(w)[0])

    def bread_at(self, w: Floats) -> Floats:
        """T such that TTᵀ is the inverse of Fisher's information on the centred coefficients. There is no penalty."""
        if self.loss.canonical:
            factor = self.expansion(w).factor
        else:
            sums = self.reduce(Evaluation(self.loss, w, Detail.FACTOR, expected=True))
            factor = triangle(sums.second_order)[: self.size, :-1] / math.sqrt(sums.weight)
        return self.coordinates.centred_change(self.open_inverse(factor)) / math.sqrt(self.summary.weight)

    def _misfit(self, w: Floats) -> Floats:
        if self._misfits is None or not np.array_equal(self._misfits[0], w):
            self._misfits = (w.copy(), self._mean_weight * self.reduce(Misfit(self.loss, w)))
        return self._misfits[1]

    def _expand(self, w: Floats) -> Expansion:
        """From the Gram matrix, until that first proves ill-conditioned. From then on by QR."""
        sums = self._sums(w, self._detail)
        if not np.isfinite(sums.second_order).all():
            return Expansion(w, np.full((1, self.size), np.nan), np.full(1, np.nan))
        if self._detail is Detail.GRAM:
            factor = _accurate_factor(sums.second_order / sums.weight + np.diag(self.ridge))
            if factor is None:
                self._detail = Detail.FACTOR
                return self._expand(w)
        else:
            both = sums.second_order / math.sqrt(sums.weight)
            if self.wide and self.ridge.any():
                return Expansion(w, both[:, :-1], both[:, -1], self.ridge)
            if self.ridge.any() or not self.singular:
                roots = np.sqrt(self.ridge)
                both = triangle(np.vstack([both, np.column_stack([np.diag(roots), roots * w])]))[: self.size]
            factor = both[:, :-1]
            if self.singular or not factor.diagonal().all():
                return Expansion(w, factor, both[:, -1])
        return Expansion(w, factor, back_substitute(factor, self.gradient(w), transposed=True))

    def _copy(self) -> Self:
        """To be changed. Sums over the rows are kept, and nothing that depends on the penalty."""
        other = copy.copy(self)
        other._expanded = other._misfits = None
        other._gap = LikelihoodGap(other)
        return other

    def _fit_null_model(self) -> None:
        self.coordinates = replace(self.coordinates, target_origin=0.0)
        self.profile = self.reduce(ProfilePass(self.loss, self._mean_weight))
        level = null_level(self.loss, self.summary, self.profile, self.reduce) if self.intercept else 0.0
        if not self.textbook:
            self.coordinates = replace(self.coordinates, target_origin=level)
        null = np.zeros(self.size)
        null[: int(self.intercept)] = level - self.coordinates.target_origin
        self._last = None
        Problem.region.forget(self)  # which was stated for the former origin
        self.null_deviance = self.deviance(null)
        self.null_loss = self.null_deviance / (2 * self.summary.weight)

    def _decode(self, table: Floats) -> Rows:
        return likelihood_rows(table, self.size, self.coordinates.target_origin)

    def _sums(self, w: Floats, detail: Detail = Detail.GRADIENT) -> Sums:
        """One pass serves every question about a point, so the last is kept. A run pays only for what it needs."""
        last = self._last
        serves = last is not None and (last.detail == detail or (last.detail > detail and last.sums.is_paid))
        if last is None or not serves or not np.array_equal(last.w, w):
            evaluation = Evaluation(self.loss, w.copy(), detail)
            last = self._last = _Evaluated(evaluation.w, detail, Work(lambda: self.reduce(evaluation)))
        return last.sums.use()


def _accurate_factor(hessian: Floats) -> Floats | None:
    """Cholesky's factor, unless the Hessian is too ill-conditioned for its rounding errors."""
    try:
        factor: Floats = np.linalg.cholesky(hessian).T
    except np.linalg.LinAlgError:
        return None
    inflation = hessian.diagonal() * lengths(inverse(factor), axis=1) ** 2
    return factor if inflation.max(initial=0) <= _MOST_INFLATION else None


def sample_fit(problem: LikelihoodProblem) -> Floats | None:
    """The fit to every twentieth row or fewer, if the rows are at hand and so many that this saves passes."""
    if not problem.has_rows or problem.singular:
        return None
    count = problem.summary.count
    stride = max(_STRIDE, count * problem.rows.width * 8 // _MOST_SAMPLE_BYTES + 1)
    if count // stride < max(LEAST_SAMPLE, _ROWS_PER_TERM * problem.size):
        return None
    store = RowStore(SpillStore(2 * _MOST_SAMPLE_BYTES), mixed=False)
    store.append(np.concatenate([table[::stride].copy() for table in problem.rows.segments()]))
    store.seal()
    count_passes(1 / stride)
    try:
        w, settled = problem.on_sample(store).minimum(gap=_SAMPLE_GAP)
    except NoMinimum:  # a rare level can be separated in the sample alone
        return None
    return w if settled else None
