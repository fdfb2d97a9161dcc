"""The passes over the rows that a likelihood fit makes. Each is a map and merge that can be pickled."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from linfit.design.blocks import Block, Pass
from linfit.numerics.linalg import Floats, triangle, weighted_gram
from linfit.objectives.likelihood_loss import LikelihoodLoss
from linfit.objectives.rows import Encoder, RowPass, Rows
from linfit.summary.summary import Summary

_ROUNDED = 1e-3  # by which a count may be off, when it comes from a share of a few digits
_LEAST_CURVATURE = 1e-12  # of a row's derivative, where that is divided by the curvature's root
_SETTLED = 1e-9  # an error in the level enters the deviance as its square
_MOST_PASSES = 100
_LONGEST_STEP = 5
Result = TypeVar("Result")


class Reducer(Protocol):
    """Runs a pass over all blocks of the data, wherever they are."""

    def __call__(self, block_pass: Pass[Result], /) -> Result: ...


def likelihood_table(encoder: Encoder, block: Block) -> Floats:
    """[x, y, weight], and then [offset, fold, count] if the block has any of those."""
    counts = block.counts
    plain = block.offset is None and block.folds is None and counts is None
    table = encoder.table(block, spare_columns=0 if plain else 3)
    table[:, encoder.size] = block.y
    if not plain:
        table[:, -3] = 0 if block.offset is None else block.offset
        table[:, -2] = 0 if block.folds is None else block.folds
        table[:, -1] = 1 if counts is None else counts
    return table


def likelihood_rows(table: Floats, size: int, origin: float) -> Rows:
    """`origin` is the linear predictor at w = 0, without the offset."""
    y, weights, *spare = table[:, size:].T.copy()
    if not spare:
        return Rows(table, size, y, weights, np.full(len(y), origin))
    offset, folds, counts = spare
    return Rows(table, size, y, weights, offset + origin, folds, counts)


@dataclass(frozen=True)
class OnBlocks(Generic[Result]):
    """A pass over encoded rows, as a pass over the blocks that they are made from."""

    row_pass: RowPass[Result]
    encoder: Encoder

    def map(self, block: Block) -> Result:
        encoder = self.encoder
        rows = likelihood_rows(likelihood_table(encoder, block), encoder.size, encoder.coordinates.target_origin)
        with np.errstate(all="ignore"):
            return self.row_pass.map(rows)

    def merge(self, first: Result, second: Result) -> Result:
        with np.errstate(all="ignore"):
            return self.row_pass.merge(first, second)


class Profile(NamedTuple):
    """What the rows say before any fit. Weights average 1."""

    least_offset: float
    greatest_offset: float
    least_weight: float
    saturated_log_likelihood: float
    whole: bool  # whether events, and any trials, are whole numbers. If not, the loss is no likelihood


@dataclass(frozen=True)
class ProfilePass:
    loss: LikelihoodLoss
    mean_weight: float

    def map(self, rows: Rows) -> Profile:
        family = self.loss.family
        repeats = np.ones(len(rows)) if rows.counts is None else rows.counts
        weights = rows.weights * self.mean_weight / repeats
        counts = np.reshape(family.counts(rows.y, weights), (-1, len(rows)))
        return Profile(
            float(rows.offset.min(initial=np.inf)),
            float(rows.offset.max(initial=-np.inf)),
            float(rows.weights.min(initial=np.inf)),
            float(repeats @ family.saturated_log_likelihoods(rows.y, weights)),
            bool((np.abs(counts - counts.round()) <= _ROUNDED * np.minimum(counts, 1 + _ROUNDED * weights)).all()),
        )

    def merge(self, first: Profile, second: Profile) -> Profile:
        return Profile(
            min(first.least_offset, second.least_offset),
            max(first.greatest_offset, second.greatest_offset),
            min(first.least_weight, second.least_weight),
            first.saturated_log_likelihood + second.saturated_log_likelihood,
            first.whole and second.whole,
        )


@dataclass(frozen=True)
class LevelPass:
    """Weighted sums of μ, μ′, φ′ and φ″, where the predictor is `level` plus the offset."""

    loss: LikelihoodLoss
    level: float

    def map(self, rows: Rows) -> Floats:
        predictor = rows.offset + self.level
        link = self.loss.link
        losses = self.loss.at(predictor, rows.y)
        columns = [link.mean(predictor), np.exp(link.logs(predictor)[2]), losses.derivative, losses.curvature]
        return np.array(columns) @ rows.weights

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second


class Detail(IntEnum):
    """How much an evaluation finds out. Each serves in place of those before it."""

    GRADIENT = 0
    GRAM = 1  # the Hessian itself: quick, but with half the digits when it is ill-conditioned
    FACTOR = 2  # the Hessian's factor, by QR


class Sums(NamedTuple):
    """Weighted sums over rows at one point, with no penalty."""

    weight: float
    deviance: float
    gradient: Floats
    second_order: Floats  # XᵀWVX, or [U | z] with UᵀU equal to that and Uᵀz the gradient, or nothing


@dataclass(frozen=True, eq=False)
class Evaluation:
    loss: LikelihoodLoss
    w: Floats
    detail: Detail
    expected: bool = False  # whether the Hessian is the expected one, which is Fisher's information

    def map(self, rows: Rows) -> Sums:
        losses = self.loss.at(rows.predictor(self.w), rows.y)
        misfit = losses.derivative
        scores = rows.weights * misfit
        sums = Sums(float(rows.weights.sum()), float(rows.weights @ losses.deviance), rows.moment(scores), np.zeros(0))
        if self.detail is Detail.GRADIENT:
            return sums
        curvature = losses.information if self.expected else losses.curvature
        if self.detail is Detail.GRAM:
            return sums._replace(second_order=weighted_gram(rows.x, rows.weights * curvature))
        roots = np.sqrt(rows.weights * np.maximum(curvature, _LEAST_CURVATURE * np.abs(misfit)))
        scaled = np.empty((len(rows), rows.size + 1), order="F")
        scaled[:, :-1] = rows.x * roots[:, None]
        scaled[:, -1] = np.where(roots > 0, scores / roots, 0)
        return sums._replace(second_order=_shortened(scaled))

    def merge(self, first: Sums, second: Sums) -> Sums:
        if self.detail is Detail.FACTOR:
            second_order = _shortened(np.vstack([first.second_order, second.second_order]))
        else:
            second_order = first.second_order + second.second_order
        return Sums(
            first.weight + second.weight,
            first.deviance + second.deviance,
            first.gradient + second.gradient,
            second_order,
        )


@dataclass(frozen=True, eq=False)
class ShapePass:
    loss: LikelihoodLoss
    w: Floats

    def map(self, rows: Rows) -> Floats:
        return self.loss.family.shape_sums(rows.predictor(self.w), rows.y, rows.weights)

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second


@dataclass(frozen=True, eq=False)
class Misfit:
    """Σ weight·(y − μ)², and Pearson's χ²."""

    loss: LikelihoodLoss
    w: Floats

    def map(self, rows: Rows) -> Floats:
        predictor = rows.predictor(self.w)
        residuals = [rows.y - self.loss.inverse_link(predictor), self.loss.at(predictor, rows.y).pearson]
        return np.square(residuals) @ rows.weights

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second


def _shortened(rows: Floats) -> Floats:
    """Rows with the same sums of squares and products, and no more of them than columns."""
    return triangle(rows, overwrite=True) if len(rows) > rows.shape[1] else rows


def null_level(
    loss: LikelihoodLoss, summary: Summary, profile: Profile, reduce: Callable[[LevelPass], Floats]
) -> float:
    """The intercept at which the fitted means average the target's mean, by Newton's method on the link's scale.

    That takes one step under a log link, and none without an offset. Under a link that is not canonical, an offset
    makes it only a start.
    """
    link = loss.link
    goal = float(link.predictor(summary.mean[-1:].clip(*loss.family.mean_range))[0])
    if not math.isfinite(goal):  # every target is at one end of the range, which no intercept reaches
        return 0.0

    def to_the_mean(level: float) -> float:
        mean, slope, _, _ = reduce(LevelPass(loss, level))[:, None] / summary.count
        average = link.predictor(mean)
        return float(((goal - average) * np.exp(link.logs(average)[2]) / slope)[0])

    def to_the_minimum(level: float) -> float:
        _, _, derivative, curvature = reduce(LevelPass(loss, level))
        return float(np.clip(-derivative / curvature, -_LONGEST_STEP, _LONGEST_STEP))

    low, high = goal - profile.greatest_offset, goal - profile.least_offset
    level = _root(to_the_mean, low, low, high)
    return level if loss.canonical or low == high else _root(to_the_minimum, level, -math.inf, math.inf)


@np.errstate(all="ignore")
def _root(newton_step: Callable[[float], float], level: float, low: float, high: float) -> float:
    """Bisection keeps the steps safe."""
    for _ in range(_MOST_PASSES):
        if high - low <= _SETTLED:
            break
        step = newton_step(level)
        if abs(step) <= _SETTLED:
            return level + step
        low, high = (level, high) if step > 0 or (math.isnan(step) and level < 0) else (low, level)
        level = level + step if low < level + step < high else (low + high) / 2
    return level
