"""Exact least squares under a lasso, a ridge and bounds, by an active-set method.

The objective is ½|matrix·w − target|² + ½ Σ ridge·w² + Σ lasso·|w|, for lower ≤ w ≤ upper. Once it is known which
coordinates are held at zero or at a bound, and the signs of the others, it is a quadratic that QR minimises. The method
searches for that active set, and goes downhill at every step. It never forms matrixᵀ·matrix.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack, qr_delete

from linfit.numerics.linalg import EPSILON, Floats, Integers, back_substitute, inverse, lengths
from linfit.numerics.row_space import RowSpace, orthogonal_factors

_GUESSES = 8
_ROUNDING = 4 * EPSILON
_TIE = 1e-12  # two ways to the same fit are equally good if their penalties agree to this share
MOST_RETURNS = 10  # a search that goes round in more circles than this has failed
_FEW = 8  # coordinates that may always enter together, and that leave one by one
_DEPENDENT = 1e-13  # of a column's length: what rounding leaves of it outside a span that holds it
_ORTHOGONAL = 0.5  # a projection that keeps this share of a column's length needs no second pass
_CANCELLED = 1 / 16  # a residual below this share of the target is projected twice
_FACTORED = 4  # columns with a ridge for each row, beyond which the row space is quicker
_REFINEMENTS = 2
_SPARE = -1


class Minimum(NamedTuple):
    w: Floats
    residual: Floats  # target − matrix·w, without the rounding errors that a large w would put in it
    settled: bool  # whether the optimality conditions hold to rounding


def minimise(
    matrix: Floats, target: Floats, ridge: Floats, lasso: Floats, lower: Floats, upper: Floats, start: Floats
) -> Minimum:
    """The matrix may have any shape and rank. A start near the answer saves work, and need not be within bounds."""
    return ActiveSet(matrix, target, ridge, lower, upper, start).minimise(lasso)


class ActiveSet:
    """A search that keeps its point and its factorisation from one penalty to the next, as a path needs."""

    def __init__(
        self, matrix: Floats, target: Floats, ridge: Floats, lower: Floats, upper: Floats, start: Floats
    ) -> None:
        self._matrix = matrix
        self._target = target
        self._lower = lower
        self._upper = upper
        self._lengths = lengths(matrix)
        self._set_ridge(ridge)
        self._target_size = float(np.linalg.norm(target))
        self._residual = target
        self._settled = False

        start = start.clip(lower, upper)
        self._active = Subset(matrix, ridge)
        self._active.add(np.flatnonzero((start != 0) & (lower < start) & (start < upper)))
        self._w: Floats = np.where((start == lower) | (start == upper), start, np.clip(0.0, lower, upper))
        self._w[self._active.columns] = start[self._active.columns]
        self._signs = np.sign(self._w)  # of the active coordinates, even while one is still zero

    def minimise(self, lasso: Floats) -> Minimum:
        for _ in self._search(lasso):
            pass
        return Minimum(self._point(lasso), self._residual, self._settled)

    def scale_ridge(self, factor: float) -> None:
        """Multiply the ridge by a factor that is not far from 1, as from one penalty of a path to the next."""
        self._set_ridge(factor * self._ridge)
        self._active.scale_ridge(factor)

    def steps(self, lasso: Floats) -> Iterator[Floats]:
        """Yield the minimum on each active set in turn. The last is the answer."""
        for _ in self._search(lasso):
            yield self._point(lasso)

    def _set_ridge(self, ridge: Floats) -> None:
        self._ridge = ridge
        sizes = np.hypot(self._lengths, np.sqrt(ridge))
        self._sizes = np.where(sizes > 0, sizes, 1.0)

    def _search(self, lasso: Floats) -> Iterator[None]:
        self._settled = False
        visited: set[int] = set()
        returns = 0
        while returns <= MOST_RETURNS:
            self._descend(lasso)
            yield
            gains, directions = self._gains(lasso)
            # Only rounding can lead back to an active set, so each return widens the gains that are overlooked.
            state = self._state()
            if state in visited:
                returns += 1
            visited.add(state)
            entering = np.flatnonzero(gains > self._negligible_gain(returns))
            if not len(entering):
                self._settled = bool(np.isfinite(gains).all())
                return
            entering = entering[np.argsort(-gains[entering], kind="stable")]
            self._signs[entering] = np.where(self._w[entering] == 0, directions[entering], np.sign(self._w[entering]))
            if not self._active.add(entering[: self._room()]):
                self._exchange(int(entering[0]), float(directions[entering[0]]), lasso)

    def _point(self, lasso: Floats) -> Floats:
        """A copy of w, in which a coordinate that only rounding keeps from zero or a bound is exactly there."""
        active = self._active.columns
        rounding = _ROUNDING * self._target_size / self._sizes[active]
        w = self._w.copy()
        for limit in self._limits(active, lasso):
            near = np.abs(w[active] - limit) <= rounding
            w[active[near]] = limit[near]
        return w + 0.0  # adding zero turns −0 into 0

    def _gains(self, lasso: Floats) -> tuple[Floats, Floats]:
        """How fast the objective falls as each held coordinate moves the better way, and which way that is."""
        w = self._w
        pull = self._residual @ self._matrix - self._ridge * w - lasso * np.sign(w)
        gains = (np.abs(pull) - lasso * (w == 0)) / self._sizes
        gains[np.where(pull > 0, w >= self._upper, w <= self._lower)] = 0
        gains[self._active.columns] = 0
        return gains, np.sign(pull)

    def _negligible_gain(self, returns: int) -> float:
        if returns:
            return 2.0**returns * EPSILON * (self._target_size + float(self._sizes @ np.abs(self._w)))
        misfit = float(np.sqrt(self._residual @ self._residual + (self._ridge * self._w) @ self._w))
        return _ROUNDING * (4 * misfit + _ROUNDING * self._target_size)

    def _state(self) -> int:
        pattern = np.sign(self._w).astype(np.int8) + 3 * (self._w == self._upper).astype(np.int8)
        pattern[self._active.columns] += 6
        return hash(pattern.tobytes())

    def _room(self) -> int:
        """How many may enter together. If all that gain did, most would soon leave again."""
        height = len(self._matrix)
        count = len(self._active.columns)
        if len(self._w) <= height:
            return max(count, _FEW**2)
        if count >= height:
            return count - height + 1
        return min(max(count // 2, _FEW), height - count)

    def _descend(self, lasso: Floats) -> None:
        """Move to the minimum on the active set, and hold each coordinate that reaches zero or a bound on the way."""
        while True:
            active = self._active.columns
            held = self._w.copy()
            held[active] = 0
            nonzero = np.flatnonzero(held)
            target = self._target - self._matrix[:, nonzero] @ held[nonzero]
            best, self._residual = self._active.fit(target, lasso[active] * self._signs[active])
            low, high = self._limits(active, lasso)
            stopped = np.flatnonzero((best < low) | (best > high))
            if not len(stopped):
                self._w[active] = best
                return

            here = self._w[active]
            move = best - here
            edges = best.clip(low, high)[stopped]
            shares = (edges - here[stopped]) / move[stopped]
            share = float(shares.min())
            if share > 0 and len(shares) > _FEW:
                share = self._longer_share(np.sort(shares), move, target, lasso)
            moved = (here + share * move).clip(low, high)
            reached = shares <= share
            moved[stopped[reached]] = edges[reached]
            self._w[active] = moved
            self._active.remove(stopped[reached])

    def _longer_share(self, shares: Floats, move: Floats, target: Floats, lasso: Floats) -> float:
        """A share of the move that stops many coordinates at their limits and still goes downhill, if any does."""
        active = self._active.columns
        columns = self._matrix[:, active]
        low, high = self._limits(active, lasso)

        def value(share: float) -> float:
            w = (self._w[active] + share * move).clip(low, high)
            residual = target - columns @ w
            return float(0.5 * (residual @ residual + (self._ridge[active] * w) @ w) + lasso[active] @ np.abs(w))

        first = value(shares[0])
        count = len(shares)
        while count > 1 and not value(shares[count - 1]) < first:
            count //= 2
        return float(shares[count - 1])

    def _exchange(self, column: int, direction: float, lasso: Floats) -> None:
        """Trade a column for those that it depends on. The fit stays, and the penalty falls until one must be held."""
        movers = np.append(self._active.columns, column)
        move = direction * np.append(-self._active.combination(column), 1.0)
        effects = np.abs(move) * self._sizes[movers]
        move[effects < _TIE * effects.max()] = 0
        costs = lasso[movers] * self._signs[movers] * move
        if costs.sum() >= -_ROUNDING * np.abs(costs).sum():
            return
        low, high = self._limits(movers, lasso)
        edges = np.where(move > 0, high, low)
        distances = np.divide(edges - self._w[movers], move, out=np.full(len(move), np.inf), where=move != 0)
        first = int(distances.argmin())
        self._w[movers] = (self._w[movers] + distances[first] * move).clip(low, high)
        self._w[movers[first]] = edges[first]
        if movers[first] != column:
            self._active.remove(np.array([first]))
            self._active.add(movers[-1:])

    def _limits(self, columns: Integers, lasso: Floats) -> tuple[Floats, Floats]:
        """The range in which each coordinate's penalty is smooth: its bounds, cut at zero under a lasso."""
        sides = self._signs[columns] * lasso[columns]
        low = np.maximum(self._lower[columns], np.where(sides > 0, 0, -np.inf))
        high = np.minimum(self._upper[columns], np.where(sides < 0, 0, np.inf))
        return low, high


def minimise_quadratic(
    hessian: Floats, gradient: Floats, w: Floats, lasso: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, float] | None:
    """The same for a quadratic that is given by its gradient at w: its minimum, and the fall to it.

    Near the minimum, a proximal step foresees which coordinates are free, and one solve on those confirms it. None if
    the Hessian is not positive definite.
    """
    curvatures = hessian.diagonal()
    if not (curvatures > 0).all() or not np.isfinite(curvatures).all():
        return None
    goal, slopes, pattern = w, gradient, None
    for _ in range(_GUESSES):
        moved = goal - slopes / curvatures
        guess = (moved - moved.clip(-lasso / curvatures, lasso / curvatures)).clip(lower, upper)
        free = ((guess != 0) | (lasso == 0)) & (lower < guess) & (guess < upper)
        guessed = np.where(free, np.sign(guess) * (lasso > 0), guess).tobytes() + free.tobytes()
        if guessed == pattern:
            break
        pattern = guessed
        goal = np.where(free, w, guess)
        if free.any():
            right = (gradient + hessian @ (goal - w) + lasso * np.sign(guess))[free]
            _, move, failed = lapack.dposv(hessian.compress(free, 0).compress(free, 1).T, right, overwrite_a=True)
            if failed:
                return None
            goal[free] -= move
        slopes = gradient + hessian @ (goal - w)
    else:
        factor, failed = lapack.dpotrf(hessian)
        if failed:
            return None
        target = factor @ w - back_substitute(factor, gradient, transposed=True)
        goal = minimise(factor, target, np.zeros(len(w)), lasso, lower, upper, w).w
    move = goal - w
    half = float(move @ hessian @ move) / 2
    return goal, max(-float(gradient @ move + lasso @ (np.abs(goal) - np.abs(w))) - half, half)


class SubsetFit(NamedTuple):
    coefficients: Floats  # in the order of the subset's columns
    residual: Floats  # target − fit, without the rounding errors that large coefficients would put in it


class Subset:
    """Linearly independent columns of a matrix, with a QR factorisation that is updated as they come and go.

    A column with a ridge has a row of its own below the matrix, so it is independent of all others. Since there can be
    far more such columns than rows, only some are factored, and a subset with more is solved in its row space.
    """

    def __init__(self, matrix: Floats, ridge: Floats) -> None:
        self._matrix = matrix
        self._ridge = ridge
        height, width = matrix.shape
        ridged = int(np.count_nonzero(ridge))
        ridge_rows = min(ridged, _FACTORED * height)
        capacity = ridge_rows + min(width - ridged, height)
        self._q = np.zeros((height + ridge_rows, capacity), order="F")
        self._r = np.zeros((capacity, capacity), order="F")
        self._ridge_row_owners: Integers = np.full(ridge_rows, _SPARE)
        self._factored: Integers = np.zeros(0, int)
        self._unfactored: Integers = np.zeros(0, int)

    @property
    def columns(self) -> Integers:
        return np.concatenate([self._factored, self._unfactored])

    def add(self, columns: Integers) -> int:
        """Take these columns in order, up to the first that depends on the others. Return how many were taken."""
        ridged = self._ridge[columns] > 0
        spare_rows = np.flatnonzero(self._ridge_row_owners == _SPARE)
        overflows = ridged & (ridged.cumsum() > len(spare_rows))
        self._unfactored = np.concatenate([self._unfactored, columns[overflows]])
        room = len(self._r) - len(self._factored)
        return int(overflows.sum()) + self._factor(columns[~overflows][:room], spare_rows)

    def remove(self, places: Integers) -> None:
        """Let go of the columns at these ascending places in `columns`."""
        count = len(self._factored)
        self._unfactored = np.delete(self._unfactored, places[places >= count] - count)
        places = places[places < count]
        for place in places[::-1].tolist():
            self._ridge_row_owners[self._ridge_row_owners == self._factored[place]] = _SPARE
            if place < count - 1:
                q, r = qr_delete(self._q[:, :count], self._r[:count, :count], place, 1, "col", True, False)
                self._q[:, : count - 1] = q[:, : count - 1]
                self._r[: count - 1, : count - 1] = r[: count - 1]
            count -= 1
        self._factored = np.delete(self._factored, places)

    def scale_ridge(self, factor: float) -> None:
        """By a factor near 1. Q with its ridge rows scaled is nearly orthogonal, and Cholesky's method mends it."""
        self._ridge = factor * self._ridge
        count = len(self._factored)
        if not count:
            return
        q = self._q[:, :count]
        q[len(self._matrix) :] *= math.sqrt(factor)
        correction = lapack.dpotrf(q.T @ q)[0]
        q[:] = blas.dtrmm(1.0, inverse(correction), q, side=1, overwrite_b=True)
        self._r[:count, :count] = blas.dtrmm(1.0, correction, self._r[:count, :count])

    def combination(self, column: int) -> Floats:
        """The weights with which the subset's columns add up to one that depends on them."""
        along = self._matrix[:, column] @ self._q[: len(self._matrix), : len(self._factored)]
        return np.concatenate([self._solve(along), np.zeros(len(self._unfactored))])

    def fit(self, target: Floats, slope: Floats) -> SubsetFit:
        """Minimise ½|Aw − target|² + ½ Σ ridge·w² + slope·w, where A is the subset's columns."""
        if len(self._unfactored):
            columns = self.columns
            return ridge_fit(self._matrix[:, columns], target, self._ridge[columns], slope)
        q = self._q[:, : len(self._factored)]
        height = len(target)
        held_back = self._solve(slope, transposed=True)
        fitted = target @ q[:height] - held_back
        residual = -(q @ fitted)
        residual[:height] += target
        if residual @ residual < _CANCELLED**2 * (target @ target):
            residual -= q @ (residual @ q - held_back)
        return SubsetFit(self._solve(fitted), residual[:height])

    def _solve(self, right: Floats, transposed: bool = False) -> Floats:
        """By R. LAPACK takes whole columns of the store as they lie, where a square corner would be copied."""
        if not len(right):
            return right
        solution: Floats = lapack.dtrtrs(self._r[:, : len(right)], right, trans=int(transposed))[0]
        return solution

    def _factor(self, columns: Integers, spare_rows: Integers) -> int:
        """Extend Q and R by block Gram-Schmidt, with a second pass where the first one cancels."""
        if not len(columns):
            return 0
        height = len(self._matrix)
        old = len(self._factored)
        ridged = np.flatnonzero(self._ridge[columns])
        block = np.zeros((len(self._q), len(columns)), order="F")
        block[:height] = self._matrix[:, columns]
        block[height + spare_rows[: len(ridged)], ridged] = np.sqrt(self._ridge[columns[ridged]])
        sizes = lengths(block)

        q = self._q[:, :old]
        along = q.T @ block
        new_q, new_r = orthogonal_factors(block - q @ along)
        if old and (np.abs(new_r.diagonal()) < _ORTHOGONAL * sizes).any():
            again = q.T @ new_q
            new_q, correction = orthogonal_factors(new_q - q @ again)
            along += again @ new_r
            new_r = correction @ new_r

        independent = np.abs(new_r.diagonal()) > _DEPENDENT * sizes
        taken = len(columns) if independent.all() else int(independent.argmin())
        new = slice(old, old + taken)
        self._q[:, new] = new_q[:, :taken]
        self._r[:old, new] = along[:, :taken]
        self._r[new, :old] = 0
        self._r[new, new] = new_r[:taken, :taken]
        self._factored = np.concatenate([self._factored, columns[:taken]])
        ridged = ridged[ridged < taken]
        self._ridge_row_owners[spare_rows[: len(ridged)]] = columns[ridged]
        return taken


def ridge_fit(matrix: Floats, target: Floats, ridge: Floats, slope: Floats) -> SubsetFit:
    """Minimise ½|matrix·w − target|² + ½ Σ ridge·w² + slope·w, in memory proportional to the matrix's."""
    space = RowSpace.of(matrix, ridge)
    reduced = Subset(space.matrix, space.ridge)
    reduced.add(np.arange(len(space.ridge)))
    columns = reduced.columns

    def solve(target: Floats, slope: Floats) -> SubsetFit:
        centre = np.zeros(len(ridge))  # where the penalty alone is least
        centre[space.ridged] = -slope[space.ridged] / ridge[space.ridged]
        reduced_slope = np.concatenate([slope[space.plain], np.zeros(space.basis.shape[1])])
        fit = reduced.fit(target - matrix @ centre, reduced_slope[columns])
        point = np.zeros(len(space.ridge))
        point[columns] = fit.coefficients
        return SubsetFit(centre + space.expanded(point), fit.residual)

    w, residual = solve(target, slope)
    # Under a faint ridge the centre is far away, and coming back from it loses digits that refinement regains.
    for _ in range(_REFINEMENTS):
        move, change = solve(target - matrix @ w - residual, slope + ridge * w - residual @ matrix)
        w = w + move
        residual = residual + change
    return SubsetFit(w, residual)
