"""Decide whether a likelihood has a maximum.

It has none exactly if some direction d, which no penalty or bound blocks, never worsens a row's fit and betters one
for ever: x·d ≥ 0 where y is at the top of its range, x·d ≤ 0 where y is at the bottom, x·d = 0 elsewhere, and not all
are 0. Those directions form a cone. The sum c of the rows, each signed by its side, has c·d > 0 for all of them, so
the data are separated exactly if c's projection on the cone is not zero.

That projection is a least squares problem with bounds. It is solved for a few rows, and passes over the data add the
rows that its answer violates until there are none.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linfit.numerics.linalg import Floats, Integers, Mask, lengths
from linfit.objectives.likelihood_loss import LikelihoodLoss
from linfit.objectives.rows import Rows

if TYPE_CHECKING:
    from linfit.objectives.likelihood import LikelihoodProblem

_TIE = 1e-13  # an overlap this small, beside the numbers as they were written, is only their rounding
_LOOSEST_TIE = 1e-9
_CLEAR = 100  # times a tie
_ADDED_ROWS = 100  # in each pass, and two more for each coefficient
_MOST_SUMS = 5
_UNUSED = 1e-9  # of a direction of length 1


def _sides(loss: LikelihoodLoss, y: Floats) -> Floats:
    """1 at the top of the range, −1 at the bottom, and 0 inside."""
    least, greatest = loss.family.mean_range
    return np.where(y >= greatest, 1.0, np.where(y <= least, -1.0, 0.0))


class _Sides(NamedTuple):
    signed_sum: Floats
    least_above: Floats  # of each column, in the rows whose predictor must not fall; then likewise
    greatest_above: Floats
    least_below: Floats
    greatest_below: Floats


@dataclass(frozen=True)
class _SidesPass:
    loss: LikelihoodLoss

    def map(self, rows: Rows) -> _Sides:
        sides = _sides(self.loss, rows.y)
        above = rows.x[sides >= 0]
        below = rows.x[sides <= 0]
        return _Sides(
            rows.moment(sides),
            above.min(axis=0, initial=np.inf),
            above.max(axis=0, initial=-np.inf),
            below.min(axis=0, initial=np.inf),
            below.max(axis=0, initial=-np.inf),
        )

    def merge(self, first: _Sides, second: _Sides) -> _Sides:
        return _Sides(
            first.signed_sum + second.signed_sum,
            np.minimum(first.least_above, second.least_above),
            np.maximum(first.greatest_above, second.greatest_above),
            np.minimum(first.least_below, second.least_below),
            np.maximum(first.greatest_below, second.greatest_below),
        )


class _Violations(NamedTuple):
    rows: Floats  # of length 1, each signed so that row·d must not be negative
    margins: Floats  # row·d
    widest: float  # the greatest margin of any row


@dataclass(frozen=True, eq=False)
class _ViolationsPass:
    """The rows that a direction of length 1 violates most. Of equal rows, one is enough."""

    loss: LikelihoodLoss
    direction: Floats
    tie: float

    def map(self, rows: Rows) -> _Violations:
        moves = rows.x @ self.direction
        sides = _sides(self.loss, rows.y)
        sides = np.where(sides == 0, -np.sign(moves), sides)
        sizes = lengths(rows.x, axis=1)
        sizes[sizes == 0] = 1
        margins = sides * moves / sizes
        violated = np.flatnonzero(margins < -self.tie)
        worst = violated[self._worst(margins[violated])]
        signed = rows.x[worst] * (sides[worst] / sizes[worst])[:, None]
        return _Violations(signed, margins[worst], float(margins.max(initial=0)))

    def merge(self, first: _Violations, second: _Violations) -> _Violations:
        margins = np.concatenate([first.margins, second.margins])
        worst = self._worst(margins)
        return _Violations(
            np.vstack([first.rows, second.rows])[worst], margins[worst], max(first.widest, second.widest)
        )

    def _worst(self, margins: Floats) -> Integers:
        return np.unique(margins, return_index=True)[1][: _ADDED_ROWS + 2 * len(self.direction)]


class SeparationSearch:
    """Finds separating directions among chosen coordinates. The rows that one search collects serve the next."""

    def __init__(self, problem: LikelihoodProblem) -> None:
        self._problem = problem
        self._may_rise = (problem.ridge == 0) & (problem.lasso == 0) & np.isinf(problem.upper)
        self._may_fall = (problem.ridge == 0) & (problem.lasso == 0) & np.isinf(problem.lower)
        self.free: Mask = self._may_rise | self._may_fall
        coordinates = problem.coordinates
        shift = float(np.abs(coordinates.origin / coordinates.scale).max(initial=0))
        self._tie = min(_TIE * (1 + shift), _LOOSEST_TIE)
        self._sides = problem.reduce(_SidesPass(problem.loss))
        one_way = np.flatnonzero(self._may_rise != self._may_fall)
        self._rows = np.zeros((len(one_way), problem.size))
        self._rows[np.arange(len(one_way)), one_way] = np.where(self._may_rise[one_way], 1, -1)

    @property
    def alone(self) -> Mask:
        """The coordinates that separate the data with no help but the intercept's."""
        sides = self._sides
        if self._problem.intercept:
            rising = sides.greatest_below <= sides.least_above
            falling = sides.greatest_above <= sides.least_below
            least = np.minimum(sides.least_above, sides.least_below)
            varies = least < np.maximum(sides.greatest_above, sides.greatest_below)
        else:
            rising = (sides.greatest_below <= 0) & (sides.least_above >= 0)
            falling = (sides.greatest_above <= 0) & (sides.least_below >= 0)
            varies = sides.signed_sum != 0
        found: Mask = varies & ((rising & self._may_rise) | (falling & self._may_fall))
        return found

    def direction(self, among: Mask) -> Floats | None:
        """A separating direction that moves only these coordinates, if there is one.

        Ties leave a trace of c in its projection even when that should be zero. Projecting again removes a trace, and
        leaves a true direction as it is.
        """
        signed_sum = self._sides.signed_sum * among
        while True:
            first = self._projected(signed_sum, among)
            second = self._projected(first, among)
            length = float(np.linalg.norm(second))
            if length <= np.linalg.norm(first) / 2:
                return None
            check = self._problem.reduce(_ViolationsPass(self._problem.loss, second / length, 4 * self._tie))
            known = {row.tobytes() for row in self._rows}
            new = [row for row in check.rows if row.tobytes() not in known]
            if not new:
                return second / length if not len(check.rows) and check.widest > _CLEAR * self._tie else None
            self._rows = np.vstack([self._rows, *new])

    def _projected(self, vector: Floats, among: Mask) -> Floats:
        """On the cone of the rows collected so far. A lasso on their multipliers forgives each of them a tie."""
        from linfit.numerics.lasso import minimise

        count = len(self._rows)
        if not count or not vector.any():
            return vector
        zeros = np.zeros(count)
        forgiven = np.full(count, self._tie * np.linalg.norm(vector))
        nearest = minimise(self._rows[:, among].T, -vector[among], zeros, forgiven, zeros, zeros + np.inf, zeros)
        projection = np.zeros(len(vector))
        projection[among] = -nearest.residual
        return projection


@dataclass(frozen=True)
class Separation:
    """Columns are counted as in the summary, without the intercept, which may always take part.

    There are none if the intercept is enough, because every target is at the same end of its range.
    """

    alone: tuple[int, ...]  # each separates the data by itself
    together: tuple[tuple[int, ...], ...]  # a weighted sum of each set does, and needs all of the set

    @property
    def columns(self) -> list[int]:
        return sorted({*self.alone, *(column for each in self.together for column in each)})


def separation(problem: LikelihoodProblem) -> Separation | None:
    """Ask after every run, whatever its status. It costs nothing if the run has proved that the minimum exists."""
    if problem.has_minimum():
        return None
    search = SeparationSearch(problem)
    first = int(problem.intercept)
    intercept = np.arange(problem.size) < first
    if search.direction(intercept) is not None:
        return Separation((), ())
    alone = search.alone
    left = search.free & ~alone
    together: list[tuple[int, ...]] = []
    while len(together) < _MOST_SUMS and (direction := search.direction(left)) is not None:
        needed = _needed(search, direction, intercept)
        together.append(tuple((np.flatnonzero(needed) - first).tolist()))
        left &= ~needed
    return Separation(tuple((np.flatnonzero(alone) - first).tolist()), tuple(together))


def _needed(search: SeparationSearch, direction: Floats, intercept: Mask) -> Mask:
    """Slopes that separate the data, of which none can be spared. The least used are tried first, many at a time."""
    kept = (np.abs(direction) > _UNUSED) & ~intercept
    untried = [int(each) for each in np.argsort(np.abs(direction)) if kept[each]]
    at_once = max(len(untried) // 2, 1)
    while untried:
        fewer = kept.copy()
        fewer[untried[:at_once]] = False
        if search.direction(fewer | intercept) is not None:
            kept = fewer
            del untried[:at_once]
        elif at_once == 1:
            del untried[0]
        else:
            at_once //= 2
    return kept
