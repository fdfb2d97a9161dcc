"""Exact least squares under a lasso, a ridge and bounds, by an active-set method.

The objective is ½|matrix·w − target|² + ½ Σ ridge·w² + Σ lasso·|w|, for lower ≤ w ≤ upper. Once it is known which
coordinates are held at zero or at a bound, and the signs of the others, it is a quadratic that QR minimises. The method
searches for that active set, and goes downhill at every step. It never forms matrixᵀ·matrix.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from linfit.numerics.linalg import EPSILON, Floats, Integers, back_substitute, lengths
from linfit.numerics.subset import Subset

_GUESSES = 8
_ROUNDING = 4 * EPSILON
_TIE = 1e-12  # two ways to the same fit are equally good if their penalties agree to this share
_MOST_RETURNS = 10  # a search that goes round in more circles than this has failed
_FEW = 8  # coordinates that may always enter together, and that leave one by one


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
        while returns <= _MOST_RETURNS:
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
            _, move, failed = lapack.dposv(hessian[free][:, free].T, right, overwrite_a=True)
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
