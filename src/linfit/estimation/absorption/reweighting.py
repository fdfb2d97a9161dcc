"""Absorb effects under a likelihood: least squares on a working target, repeated until the linear predictor is still.

The effects are then held. They join the offset, and the terms are demeaned under the rows' information. That leaves an
ordinary likelihood problem, with the slopes and the errors of the fit that has every indicator.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from linfit.design.blocks import Block
from linfit.design.columns import factors_of
from linfit.errors import DataError
from linfit.estimation.absorption.effects import ColumnEffects
from linfit.estimation.absorption.panel import Panel, Segment
from linfit.estimation.absorption.tabulation import Tabulation
from linfit.estimation.absorption.within import Absorbed, Absorption, within_data
from linfit.estimation.group_problem import GroupProblem
from linfit.estimation.summary_paths import minimum
from linfit.numerics.linalg import Floats, Integers, Mask
from linfit.objectives.families import is_settled
from linfit.objectives.likelihood_loss import LikelihoodLoss
from linfit.objectives.losses import Squared
from linfit.objectives.row_store import SpillStore
from linfit.summary.dataset import Dataset, GroupData
from linfit.summary.levels import LevelIndex, locate
from linfit.summary.summary import Summary

MOST_STEPS = 300
_ROUGH_STEPS = 12  # in which the search for the effects stops early
_ROUGH = 1e-2  # of what it had left to find
_NEARLY_STILL = 3e-4  # a step that moves no predictor by more leaves an error that is below the next
_STILL = 1e-5
_TIE = 1e-6  # a move that counts as none, beside those of separated rows, which fall by about 1 in each step
_FALLING = 1e-3
_LEAST_CURVATURE = 1e-100
# How far a working target may lie from its predictor, in an ordinary step and a last one. More would swamp the rest.
_FARTHEST = (1e4, 1e8)

Pose = Callable[[GroupData], GroupProblem]  # gives some data their terms, penalty and constraints


def reweight(
    dataset: Dataset, groups: Mapping[str, GroupData], loss: LikelihoodLoss, pose: Pose, memory: int
) -> tuple[dict[str, tuple[GroupData, Absorption]], dict[str, DataError]]:
    """As `absorb` does for least squares. It takes one pass, which stores the rows on this machine."""
    found = {}
    failures = {}
    with closing(SpillStore(memory)) as spill:
        for label, panel in Panel.of(dataset, groups, spill).items():
            try:
                found[label] = _Fit(groups[label], panel, loss, pose).run(dataset.source.progress)
            except DataError as error:
                failures[label] = error
    return found, failures


@dataclass(frozen=True, eq=False)
class _Point:
    """A linear predictor without the offset, or a change in one."""

    effects: Sequence[Floats]
    slopes: Floats  # of the terms less their means

    def at(self, x: Floats, codes: Integers) -> Floats:
        total = x @ self.slopes
        for effects, found in zip(self.effects, codes, strict=True):
            total += effects.take(found)
        return total

    def plus(self, share: float, other: "_Point") -> "_Point":
        effects = [own + share * theirs for own, theirs in zip(self.effects, other.effects, strict=True)]
        return _Point(effects, self.slopes + share * other.slopes)


class _Judged(NamedTuple):
    """What a pass shows of the step that led to its point."""

    deviances: Floats  # after the step, and before it
    shape: Floats
    squares: Floats  # Σwz² of each working column
    reach: Floats  # the greatest rise of a predictor, the greatest fall, and the greatest fall where y is not 0


class _Fit:
    """Newton's method on the slopes and the effects together."""

    _effects: ColumnEffects | None

    def __init__(self, data: GroupData, panel: Panel, loss: LikelihoodLoss, pose: Pose) -> None:
        self._data = data
        self._panel = panel
        self._loss = loss
        self._pose = pose
        self._restart()

    def run(self, progress: Callable[[str, float], None]) -> tuple[GroupData, Absorption]:
        closing_in = False  # so that the next step is exact, and under the information, and may be the last
        for step in range(1, MOST_STEPS + 1):
            progress(f"reweighting: step {step}", math.nan)
            tabulation, judged = self._tabulate(closing_in)
            if self._overshoots(judged):
                continue
            rise, fall, fall_of_counts = judged.reach.tolist()
            if max(rise, fall_of_counts) <= _TIE and fall > 100 * _FALLING:
                self._drop_separated()
                continue
            share = 0.0 if closing_in or step > _ROUGH_STEPS else _ROUGH
            origin = np.append(self._panel.origin, 0.0)
            self._effects = ColumnEffects.solved(tabulation, origin, judged.squares, self._effects, share)
            within = self._advance(self._effects, closing_in)
            family = self._loss.family.better_shape(judged.shape) if step > 1 else self._loss.family
            settled = is_settled(self._loss.family, family, 1e-7)
            if closing_in and settled and self._reach() <= _STILL:
                return self._held(within)
            closing_in = settled and self._reach() <= _NEARLY_STILL
            self._loss = replace(self._loss, family=family)
        raise DataError(
            f"the absorbed effects did not settle in {MOST_STEPS} steps. Look for extreme values of the target, "
            "or write the factors as terms, as in C(NAME)."
        )

    def _restart(self, kept: Callable[[Segment], Mask] | None = None) -> None:
        self._panel.prune(kept)
        self._point: _Point | None = None
        self._move: _Point | None = None
        self._effects = None

    def _working(self, rows: Segment, expected: bool) -> tuple[Floats, Floats, Floats]:
        """The linear predictor, and Newton's weights and columns. The start is halfway from each target to the mean."""
        if self._point is None:
            predictor = self._loss.link.predictor((rows.y + self._data.summary.mean[-1]) / 2)
        else:
            predictor = self._point.at(rows.x, rows.codes) + rows.offset
        losses = self._loss.at(predictor, rows.y)
        curvature = losses.information if expected or self._point is None else losses.curvature
        curvature = np.maximum(curvature, np.abs(losses.derivative) / _FARTHEST[expected] + _LEAST_CURVATURE)
        target = predictor - rows.offset - losses.derivative / curvature
        return predictor, rows.weights * curvature, np.vstack([rows.x.T, target]).T

    def _tabulate(self, expected: bool) -> tuple[Tabulation, _Judged]:
        def work(rows: Segment) -> tuple[Floats, Floats, _Judged]:
            predictor, weights, columns = self._working(rows, expected)
            deviances, reach = np.zeros(2), np.full(3, np.inf)
            if self._move is not None:
                moves = self._move.at(rows.x, rows.codes)
                deviances = self._loss.at(np.array([predictor, predictor - moves]), rows.y).deviance @ rows.weights
                reach = np.array([each.max() for each in (moves, -moves, -moves * (rows.y != 0))])
            shape = self._loss.family.shape_sums(predictor, rows.y, rows.weights)
            return weights, columns, _Judged(deviances, shape, weights @ np.square(columns), reach)

        tabulation, parts = self._panel.tabulate(work)
        *sums, reaches = zip(*parts, strict=True)
        deviances, shape, squares = (np.sum(each, axis=0) for each in sums)
        return tabulation, _Judged(deviances, shape, squares, np.max(reaches, axis=0))

    def _overshoots(self, judged: _Judged) -> bool:
        """Whether the last step raised the objective. If so, it is halved."""
        point, move = self._point, self._move
        if point is None or move is None:
            return False
        after, before = judged.deviances + np.array([self._penalty(point), self._penalty(point.plus(-1, move))])
        if after <= before * (1 + 1e-9) + 1e-12 * self._data.summary.weight:
            return False
        self._point, self._move = point.plus(-0.5, move), move.plus(-0.5, move)
        return True

    def _penalty(self, point: _Point) -> float:
        """In the deviance's units."""
        terms, penalty = self._posed.terms, self._posed.penalty
        sizes = np.abs(point.slopes[terms.kept]) * penalty.units_of(terms.summary)
        return float(penalty.ridge * sizes @ sizes + 2 * self._weight * penalty.lasso * sizes.sum())

    def _advance(self, effects: ColumnEffects, expected: bool) -> GroupData:
        """To the minimum of the working least squares problem, whose data it gives."""

        def summarised(rows: Segment) -> tuple[Summary, float]:
            _, weights, columns = self._working(rows, expected)
            return Summary.of(columns - effects.fitted(rows.codes), weights), float(rows.weights.sum())

        summaries, weights = zip(*self._panel.map(summarised), strict=True)
        within = within_data(self._data, effects, Summary.merged(summaries))
        self._weight = sum(weights)
        self._posed = self._pose(within)
        lasso = self._posed.penalty.lasso * self._weight / within.summary.weight
        squares = replace(self._posed, loss=Squared(), penalty=replace(self._posed.penalty, lasso=lasso))
        slopes = np.zeros(len(within.terms))
        slopes[squares.terms.kept] = minimum(squares.for_solver())[0][1:]
        point = _Point([each @ np.append(-slopes, 1) for each in effects.effects], slopes)
        self._move = None if self._point is None else point.plus(-1, self._point)
        self._point = point
        return within

    def _reach(self) -> float:
        """The most that the last step moved any predictor."""
        move = self._move
        if move is None or np.abs(move.slopes * self._posed.terms.data.summary.deviation[:-1]).max() > 1e-2:
            return math.inf
        return max(self._panel.map(lambda rows: float(np.abs(move.at(rows.x, rows.codes)).max())))

    def _drop_separated(self) -> None:
        """A move that lowers the predictors of some zeros, and changes no other, proves those zeros separated."""
        assert self._move is not None
        test = _NotSeparated(self._data.design.absorbed, self._panel.indexes, self._panel.origin, self._move)
        self._data = replace(self._data, blocks=self._data.blocks.then(test))
        self._restart(lambda rows: test.holds(rows.x, rows.codes))

    def _held(self, within: GroupData) -> tuple[GroupData, Absorption]:
        effects = self._effects
        assert effects is not None and within.noise is not None
        real: Any = within.summary.factor[:, :-1].any(axis=0)

        def summarised(rows: Segment) -> tuple[Summary, float]:
            x = (rows.x - effects.fitted(rows.codes)[:, :-1]) * real
            return Summary.of(np.vstack([x.T, rows.y]).T, rows.weights), float(rows.shares.sum())

        summaries, shares = zip(*self._panel.map(summarised), strict=True)
        summary, used, singletons = Summary.merged(summaries), round(sum(shares)), self._panel.singletons
        rows = self._data.rows
        rows = replace(rows, used=used, singletons=singletons, separated=rows.used - used - singletons)
        data = replace(
            within,
            rows=replace(rows, observations=rows.observations and summary.count),
            summary=summary,
            folds=dict.fromkeys(within.folds, summary),
            blocks=self._data.blocks.then(_Held(within.design.absorbed, effects, real)),
            noise=within.noise * math.sqrt(summary.weight / within.summary.weight),
        )
        return data, Absorption(replace(effects, singletons=singletons), self._data, math.nan, self._loss.family.shape)


@dataclass(frozen=True, eq=False)
class _NotSeparated:
    absorbed: Absorbed
    indexes: Sequence[LevelIndex]
    origin: Floats
    move: _Point

    def holds(self, x: Floats, codes: Integers) -> Mask:
        return self.move.at(x, codes) > -_FALLING

    def __call__(self, block: Block) -> Block:
        known, codes = locate(self.indexes, factors_of(block.levels, self.absorbed))
        return block.take(np.flatnonzero(known)[self.holds(block.x[known] - self.origin, codes)])


@dataclass(frozen=True, eq=False)
class _Held:
    """Demeans the terms, and adds the effects on the working target to the offset."""

    absorbed: Absorbed
    effects: ColumnEffects
    real: Mask  # whether the effects leave anything of each term

    def __call__(self, block: Block) -> Block:
        kept, codes = self.effects.locate(factors_of(block.levels, self.absorbed))
        block = block if kept.all() else block.take(np.flatnonzero(kept))
        fitted = self.effects.fitted(codes)
        x = (block.x - self.effects.origin[:-1] - fitted[:, :-1]) * self.real
        return replace(block, x=x, offset=fitted[:, -1] + (0 if block.offset is None else block.offset))
